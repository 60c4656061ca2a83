//! Strings, which Fortran pads with blanks where C ends them with a zero.

use std::cell::Cell;

use super::sentinels::is_no_arguments;
use crate::prelude::*;

/// A string that the call reads.
pub struct Given(Vec<u8>);

impl Given {
    pub fn new(padded: Array<u8>, len: usize, keep_leading_blanks: bool) -> Self {
        let text = padded.slice(len).unwrap_or_default().trim_ascii_end();
        Self([if keep_leading_blanks { text } else { text.trim_ascii_start() }, b"\0"].concat())
    }

    pub fn c(&self) -> Text {
        Text::of(self.0.as_ptr())
    }

    /// String number `index` of an array of strings of `len` bytes.
    fn element(strings: Array<u8>, len: usize, index: usize) -> Self {
        Self::new(Array::of(strings.as_ptr().wrapping_add(index * len)), len, false)
    }
}

/// A string that the call may write.
pub struct Wanted(Vec<u8>);

/// No text starts with this byte.
const UNWRITTEN: u8 = 0xff;

impl Wanted {
    /// Room for the longest string that any call writes.
    pub fn new() -> Self {
        Self(vec![UNWRITTEN; MPI_MAX_LIBRARY_VERSION_STRING as usize])
    }

    pub fn c(&mut self) -> TextOut {
        TextOut::of(self.0.as_mut_ptr())
    }

    pub fn give(self, padded: ArrayOut<u8>, len: usize) {
        if self.0[0] != UNWRITTEN {
            let text = self.0.into_iter().take_while(|&byte| byte != 0).chain(std::iter::repeat(b' '));
            padded.slice(len).unwrap_or_default().iter_mut().zip(text).for_each(|(to, byte)| *to = byte);
        }
    }
}

/// The length of a string, which counts a terminator only in C. Zero asks for the length in both.
pub struct Room(Cell<c_int>);

impl Room {
    pub fn new(len: Out<c_int>) -> Self {
        Self(Cell::new(len.get().saturating_add((len.get() > 0).into())))
    }

    pub fn c(&self) -> Option<Out<'_, c_int>> {
        Some(&self.0)
    }

    pub fn give(self, len: Out<c_int>) {
        len.set(self.0.get() - c_int::from(self.0.get() > 0));
    }
}

/// A list of strings as C has them, ended by a null pointer.
pub struct List {
    _strings: Vec<Given>,
    pointers: Vec<Text>,
}

impl List {
    pub fn counted(strings: Array<u8>, len: usize, count: c_int) -> Self {
        Self::of((0..count.max(0) as usize).map(|index| Given::element(strings, len, index)))
    }

    /// The strings before the first blank one.
    pub fn ended(strings: Array<u8>, len: usize) -> Self {
        Self::row(strings, len, 0, 1)
    }

    pub fn c(&self) -> Array<Text> {
        Array::of(self.pointers.as_ptr())
    }

    /// One row of a matrix of strings, up to its first blank one.
    fn row(strings: Array<u8>, len: usize, row: usize, rows: usize) -> Self {
        let places =
            (row..).step_by(rows).take_while(|_| !strings.as_ptr().is_null() && !is_no_arguments(strings));
        Self::of(places.map(|index| Given::element(strings, len, index)).take_while(|text| text.0.len() > 1))
    }

    fn of(strings: impl Iterator<Item = Given>) -> Self {
        let strings: Vec<_> = strings.collect();
        let pointers = strings.iter().map(Given::c).chain([Text::of(std::ptr::null())]).collect();
        Self { _strings: strings, pointers }
    }
}

/// The arguments of several commands.
pub struct Lists {
    _lists: Vec<List>,
    pointers: Vec<Array<Text>>,
}

impl Lists {
    pub fn new(strings: Array<u8>, len: usize, count: c_int) -> Self {
        let rows = count.max(0) as usize;
        let lists: Vec<_> = (0..rows).map(|row| List::row(strings, len, row, rows)).collect();
        Self { pointers: lists.iter().map(List::c).collect(), _lists: lists }
    }

    pub fn c(&self) -> Array<Array<Text>> {
        Array::of(self.pointers.as_ptr())
    }
}
