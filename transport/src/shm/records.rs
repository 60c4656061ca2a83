//! Lines of a ring that several short messages share: a label, and after it records.
//!
//! A record is published as soon as it is written, by a new stamp that says how much of the line is in use. So none
//! waits for company, and yet a reader that lags fetches a line once for all. Nothing closes a line that has room
//! left: the reader leaves it when the next line is ready.

use std::ops::Range;

use headway_sync::atomic::AtomicU64;
use headway_sync::atomic::Ordering::{Acquire, Release};

use super::lines::{LINE, Lines, STAMP};
use super::ring;

/// Where the first record begins, after the stamp and the label.
const FIRST: u64 = STAMP as u64 + 8;

/// The most bytes of records in a line.
pub const RECORDS: usize = (LINE - FIRST) as usize;

/// What the stamp of a line of records counts for, besides its position and the bytes in use. No frame of such a
/// circle is as long, and a lap later it still lies behind the reader.
#[inline(always)]
pub fn kind(lines: &impl Lines) -> u64 {
    lines.size() / 8 * 3
}

/// Where a record goes.
#[derive(Clone, Copy)]
pub struct Place {
    pub position: u64,
    /// Whether it begins a line, which then needs its label too.
    pub is_first: bool,
}

/// The last line of records that a ring's writer has begun. A new ring needs a new one.
#[derive(Default)]
pub struct Writer {
    label: u64,
    /// The ring's [`kind`].
    kind: u64,
    /// The position after its last record.
    end: u64,
}

impl Writer {
    /// Where a record of `len` bytes, from 1 to [`RECORDS`], can go in place of a quick frame.
    #[inline(always)]
    pub fn reserve(&self, ring: &ring::Writer<impl Lines>, label: u64, len: usize) -> Option<Place> {
        let head = ring.reserve_quick()?;
        let is_first = label != self.label || !(len as u64..LINE).contains(&(head - self.end));
        Some(Place { position: if is_first { head + FIRST } else { self.end }, is_first })
    }

    /// Publishes the record just reserved. The caller has the `stamp` of its line at hand already.
    #[inline(always)]
    pub fn publish(
        &mut self,
        ring: &mut ring::Writer<impl Lines>,
        stamp: &AtomicU64,
        place: Place,
        label: u64,
        len: usize,
    ) {
        if place.is_first {
            (self.label, self.kind) = (label, kind(ring.lines()));
        }
        let end = place.position + len as u64;
        let word = end + self.kind;
        self.end = end;
        ring.spend_quick(place.is_first);
        stamp.store(word, Release);
    }

    /// The line that the next record is likely to go in, when the ring's writer is at `head`.
    #[inline(always)]
    pub fn next_line(&self, head: u64) -> u64 {
        if (1..=LINE - FIRST).contains(&(head - self.end)) { head - LINE } else { head }
    }
}

/// How far a ring's reader has come within its line.
#[derive(Clone, Copy, Default)]
pub struct Reader {
    /// What the line's stamp said when it was last read, or 0.
    seen: usize,
}

impl Reader {
    /// [`ring::Reader::peek`], unless that shows only records which have been read, and nothing follows them.
    #[inline(always)]
    pub fn peek(&self, ring: &ring::Reader<impl Lines>) -> Option<usize> {
        ring.peek().filter(|&word| word != self.seen || is_followed(ring))
    }

    /// The position of the next line that has new records, and where they lie in it. It stops at any other frame.
    #[inline(always)]
    pub fn next(&mut self, ring: &mut ring::Reader<impl Lines>) -> Option<(u64, Range<usize>)> {
        let kind = kind(ring.lines()) as usize;
        loop {
            let word = ring.peek()?;
            if word == kind + LINE as usize && self.seen == 0 {
                let line = ring.position();
                ring.advance(1);
                return Some((line, FIRST as usize..LINE as usize));
            }
            is_records(ring.lines(), word).then_some(())?;
            if word != self.seen {
                let (line, start) = (ring.position(), self.seen.saturating_sub(kind).max(FIRST as usize));
                self.seen = word;
                if word - kind == LINE as usize {
                    self.leave(ring);
                }
                return Some((line, start..word - kind));
            }
            is_followed(ring).then_some(())?;
            // A last record may have come between the two looks.
            if ring.peek() == Some(word) {
                self.leave(ring);
            }
        }
    }

    #[inline(always)]
    fn leave(&mut self, ring: &mut ring::Reader<impl Lines>) {
        self.seen = 0;
        ring.advance(1);
    }
}

/// Whether a `word` from [`ring::Reader::peek`] is that of a line of records.
#[inline(always)]
pub fn is_records(lines: &impl Lines, word: usize) -> bool {
    (FIRST + 1..=LINE).contains(&(word as u64).wrapping_sub(kind(lines)))
}

/// Whether the line after the reader's is ready.
#[inline(always)]
fn is_followed(ring: &ring::Reader<impl Lines>) -> bool {
    let next = ring.position() + LINE;
    ring.lines().stamp(next).load(Acquire).wrapping_sub(next) as i64 > 0
}
