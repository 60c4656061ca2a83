//! Sending on the straight line: one-line frames and records, whose room has been allowed ahead.

use headway_sync::prepare_write_at;

use super::endpoint::ShmEndpoint;
use super::lines::{LINE, STAMP};
use super::records::Place;

/// How far ahead of a quick frame a line is asked for. Stores take effect in order, so a run of them would otherwise wait
/// for each line in turn. Further ahead, the reader's processor takes the lines back before they are written.
const AHEAD: usize = 4 * LINE as usize;

/// Room for a frame of at most [`ONE_LINE`](crate::ONE_LINE) bytes.
pub struct Line<'a> {
    endpoint: &'a mut ShmEndpoint,
    start: *mut u8,
    position: u64,
}

impl Line<'_> {
    /// Where the frame goes.
    #[inline(always)]
    pub fn room(&mut self) -> *mut u8 {
        // SAFETY: the line is reserved.
        unsafe { self.start.add(STAMP) }
    }

    /// Gets ready for more frames soon. If an answer comes first, this has delayed the frame by a few nanoseconds.
    #[inline(always)]
    pub fn expect_more(&self) {
        prepare_write_at::<AHEAD>(self.start);
    }

    /// Sends the frame.
    ///
    /// # Safety
    /// Its `len` bytes, at least one, must have been written.
    #[inline(always)]
    pub unsafe fn commit(self, len: usize) {
        // SAFETY: a line begins with its stamp.
        self.endpoint.ring.publish_quick(unsafe { &*self.start.cast() }, self.position, len);
        self.endpoint.wake_if_wary();
    }
}

/// Room for a record, in a line that it shares with others of its label.
pub struct Record<'a> {
    endpoint: &'a mut ShmEndpoint,
    start: *mut u8,
    place: Place,
    label: u64,
    len: usize,
}

impl Record<'_> {
    /// Where the record goes.
    #[inline(always)]
    pub fn room(&mut self) -> *mut u8 {
        self.start
    }

    /// Sends the record.
    ///
    /// # Safety
    /// All its bytes must have been written, and be from 1 to [`RECORDS`](crate::RECORDS).
    #[inline(always)]
    pub unsafe fn commit(self) {
        let Self { endpoint, start, place, label, len } = self;
        if place.is_first {
            // SAFETY: the line is reserved, and its label lies just before its first record.
            unsafe { start.cast::<u64>().sub(1).write(label) };
            // Records use up lines more slowly than frames do.
            prepare_write_at::<{ AHEAD / 2 }>(start);
        }
        // SAFETY: a line is aligned to its size, and begins with its stamp.
        let stamp = unsafe { &*start.map_addr(|address| address & !(LINE as usize - 1)).cast() };
        endpoint.records.publish(&mut endpoint.ring, stamp, place, label, len);
        endpoint.wake_if_wary();
    }
}

impl ShmEndpoint {
    #[inline(always)]
    pub fn reserve_quick(&mut self) -> Option<Line<'_>> {
        let position = self.ring.reserve_quick()?;
        Some(Line { start: self.ring.lines().line(position), position, endpoint: self })
    }

    #[inline(always)]
    pub fn reserve_record(&mut self, label: u64, len: usize) -> Option<Record<'_>> {
        let place = self.records.reserve(&self.ring, label, len)?;
        Some(Record { start: self.ring.lines().line(place.position), place, label, len, endpoint: self })
    }

    #[inline(always)]
    pub fn wake_if_wary(&self) {
        if self.header().bell.is_wary() {
            self.wake();
        }
    }
}
