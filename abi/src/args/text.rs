//! Strings.

use std::borrow::Cow;
use std::ffi::{CStr, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;

use super::pointers::null;
use crate::error::Result;

/// A string that the call reads, if it needs it: some count only at the root.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    /// Views a string that ends with a zero, or null, as an argument.
    pub fn of(start: *const u8) -> Self {
        Self(start.cast())
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn get<'a>(self) -> Result<Cow<'a, str>> {
        Ok(self.os_str()?.to_string_lossy())
    }

    /// The bytes as they are, for a path or a program's argument.
    pub fn os_str<'a>(self) -> Result<&'a OsStr> {
        if self.is_null() {
            return Err(null(&"a string argument"));
        }
        // SAFETY: the pointer is not null, and the caller of the export vouches for the terminator.
        Ok(OsStr::from_bytes(unsafe { CStr::from_ptr(self.0) }.to_bytes()))
    }
}

/// Room for a string that the call writes.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct TextOut(*mut u8);

impl TextOut {
    /// Views room for the longest result of a call as its argument.
    pub fn of(start: *mut u8) -> Self {
        Self(start)
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// Writes as much of `text` as fits in `capacity` bytes with a terminator, and returns that length.
    pub fn set(self, text: &str, capacity: c_int) -> Result<c_int> {
        let Ok(room) = usize::try_from(capacity.saturating_sub(1)) else { return Ok(0) };
        if self.0.is_null() {
            return Err(null(&"a string argument"));
        }
        let len = text.floor_char_boundary(room);
        // SAFETY: the caller of the export vouches for `capacity` bytes, which is more than `len`.
        unsafe {
            self.0.copy_from(text.as_ptr(), len);
            self.0.add(len).write(0);
        }
        Ok(len as c_int)
    }
}
