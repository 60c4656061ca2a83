//! A run of lines of records, as a sink reads it.

use std::marker::PhantomData;

use super::circle::Circle;
use super::{records, ring};

/// The lines of records that are ready next in a ring: the label of each, and those of its records that are new.
#[derive(Clone)]
pub struct Records<'a> {
    pub(super) reader: ring::Reader<Circle>,
    pub(super) place: records::Reader,
    end: u64,
    poll: PhantomData<&'a [u8]>,
}

impl Records<'_> {
    /// Those from `place` in the line of `reader` on, up to the position `end`.
    #[inline(always)]
    pub(super) fn new(reader: ring::Reader<Circle>, place: records::Reader, end: u64) -> Self {
        Self { reader, place, end, poll: PhantomData }
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = (u64, &'a [u8]);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        (self.reader.position() < self.end).then_some(())?;
        let (line, part) = self.place.next(&mut self.reader)?;
        // SAFETY: the stamp says so, and the room is given back only after the sink has returned.
        Some(unsafe { self.reader.lines().records(line, part) })
    }
}
