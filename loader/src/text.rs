//! Strings of bytes, with no help from the C library.

use std::ffi::c_char;

/// A path or a line, always with a zero after it. What does not fit is dropped.
pub struct Text {
    bytes: [u8; 8192],
    length: usize,
}

impl Text {
    pub const EMPTY: Self = Self { bytes: [0; _], length: 0 };

    pub fn set(&mut self, parts: &[&[u8]]) -> &mut Self {
        self.length = 0;
        parts.iter().fold(self, |text, part| text.push(part))
    }

    pub fn push(&mut self, part: &[u8]) -> &mut Self {
        for &byte in part {
            if let Some([place, end, ..]) = self.bytes.get_mut(self.length..) {
                (*place, *end) = (byte, 0);
                self.length += 1;
            }
        }
        self
    }

    pub fn push_number(&mut self, number: usize) -> &mut Self {
        if number >= 10 {
            self.push_number(number / 10);
        }
        self.push(&[b'0' + (number % 10) as u8])
    }

    pub fn bytes(&self) -> &[u8] {
        self.bytes.get(..self.length).unwrap_or_default()
    }

    pub fn as_ptr(&self) -> *const c_char {
        self.bytes.as_ptr().cast()
    }
}

/// # Safety
/// `start` must be a C string that outlives the result.
pub unsafe fn of_c_string<'a>(start: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(start.cast(), (0..).take_while(|&at| *start.add(at) != 0).count()) }
}

/// The rest of `text`, if it starts with `start`.
pub fn after<'a>(text: &'a [u8], start: &[u8]) -> Option<&'a [u8]> {
    text.get(start.len()..).filter(|_| text.iter().zip(start).all(|(a, b)| a == b))
}

/// The rest of `text`, if it ends with `end`.
pub fn before<'a>(text: &'a [u8], end: &[u8]) -> Option<&'a [u8]> {
    let (rest, last) = text.split_at_checked(text.len().checked_sub(end.len())?)?;
    after(last, end).map(|_| rest)
}

/// What follows the first `part` in `text`.
pub fn following<'a>(text: &'a [u8], part: &[u8]) -> Option<&'a [u8]> {
    (0..text.len()).find_map(|at| after(text.get(at..)?, part))
}

/// The decimal number with which `text` starts.
pub fn number(text: &[u8]) -> usize {
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit());
    digits.fold(0, |sum, digit| sum.saturating_mul(10).saturating_add(usize::from(digit - b'0')))
}
