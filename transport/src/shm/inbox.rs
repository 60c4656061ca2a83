//! The many-writer inbox, through which every peer can reach a rank.
//!
//! Writers claim room by moving a shared head, and publish by a non-zero stamp. The reader clears the
//! first word of every line that it gives back.
//!
//! A writer may die between the two steps. So it first notes in a word of its own what it is about to claim,
//! by which the reader can pass over the gap.

use headway_sync::atomic::AtomicU64;
use headway_sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::layout::{Site, Size};
use super::lines::{LINE, Lines, STAMP, footprint};

/// What a stamp says: bits 0..20 the length, 20..24 the kind, 24..32 a ring's size, 32..48 the writer, 48..64 a
/// ring's start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label {
    pub len: usize,
    /// The number by which the reader knows the writer.
    pub writer: u16,
    pub kind: Kind,
}

/// What an entry is. Those that lend or return rings are empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Frame,
    /// A guest says who it is.
    Hello,
    /// "Use this ring of mine."
    Lend(Site),
    /// "My next frames are in that ring."
    Enter,
    /// "Give my ring back."
    Recall,
    /// "That ring has had my last frame, and I would like one of this size."
    Leave(Option<Size>),
}

impl Label {
    fn pack(self) -> u64 {
        let (kind, size, start) = match self.kind {
            Kind::Frame => (1, 0, 0),
            Kind::Lend(site) => (2, site.size.0, site.start),
            Kind::Enter => (3, 0, 0),
            Kind::Recall => (4, 0, 0),
            Kind::Leave(wish) => (5, wish.map_or(0, |size| size.0), 0),
            Kind::Hello => (6, 0, 0),
        };
        let ring = u64::from(size) << 24 | u64::from(start) << 48;
        self.len as u64 | kind << 20 | u64::from(self.writer) << 32 | ring
    }

    #[inline(always)]
    fn unpack(stamp: u64) -> Option<Self> {
        if stamp == 0 {
            return None;
        }
        let size = Size((stamp >> 24) as u8);
        let kind = match stamp >> 20 & 15 {
            2 => Kind::Lend(Site { start: (stamp >> 48) as u16, size }),
            3 => Kind::Enter,
            4 => Kind::Recall,
            5 => Kind::Leave((size.0 > 0).then_some(size)),
            6 => Kind::Hello,
            _ => Kind::Frame,
        };
        Some(Self { len: stamp as usize % (1 << 20), writer: (stamp >> 32) as u16, kind })
    }
}

/// The shared words of an inbox.
pub trait InboxLines: Lines {
    /// The end of the room claimed so far. Moving it publishes the writer's [`Claim`].
    fn head(&self) -> &AtomicU64;
}

/// The room that one writer last asked for: its first line in bits 16..64 and its lines in 0..16, or 0.
///
/// Only that writer stores to it. Each store releases the stamp of the entry that it claimed before.
#[derive(Default)]
#[repr(transparent)]
pub struct Claim(AtomicU64);

impl Claim {
    fn set(&self, position: u64, bytes: u64) {
        self.0.store((position / LINE) << 16 | (bytes / LINE), Release);
    }

    /// The bytes that it asks for at `position`, if any.
    fn at(&self, position: u64) -> Option<u64> {
        let lines = self.0.load(Acquire) ^ (position / LINE) << 16;
        (1..1 << 16).contains(&lines).then(|| lines * LINE)
    }
}

/// One writer's end.
pub struct Writer<L> {
    lines: L,
    /// The tail as last read.
    tail: u64,
}

impl<L: InboxLines> Writer<L> {
    pub fn new(lines: L) -> Self {
        Self { lines, tail: 0 }
    }

    pub fn lines(&self) -> &L {
        &self.lines
    }

    fn fits(&mut self, end: u64) -> bool {
        if end > self.tail + self.lines.size() {
            self.tail = self.lines.tail().load(Acquire);
        }
        end <= self.tail + self.lines.size()
    }

    /// Whether a frame of `len` bytes would fit just now.
    pub fn has_room(&mut self, len: usize) -> bool {
        self.fits(self.lines.head().load(Relaxed) + footprint(len))
    }

    /// Claims room for `len` bytes. The reader waits there until [`publish`](Self::publish).
    pub fn reserve(&mut self, len: usize, claim: &Claim) -> Option<u64> {
        let mut head = self.lines.head().load(Relaxed);
        while self.fits(head + footprint(len)) {
            claim.set(head, footprint(len));
            match self.lines.head().compare_exchange(head, head + footprint(len), Release, Relaxed) {
                Ok(_) => return Some(head),
                Err(moved) => head = moved,
            }
            claim.set(0, 0);
        }
        None
    }

    pub fn publish(&self, position: u64, label: Label) {
        self.lines.stamp(position).store(label.pack(), Release);
    }
}

/// The owner's end.
pub struct Reader<L> {
    lines: L,
    tail: u64,
}

impl<L: Lines> Reader<L> {
    pub fn new(lines: L) -> Self {
        Self { lines, tail: 0 }
    }

    pub fn lines(&self) -> &L {
        &self.lines
    }

    /// The position of the next entry.
    #[inline(always)]
    pub fn position(&self) -> u64 {
        self.tail
    }

    /// The next entry, if it is ready.
    #[inline(always)]
    pub fn peek(&self) -> Option<Label> {
        Label::unpack(self.lines.stamp(self.tail).load(Acquire))
    }

    /// The length to [`advance`](Self::advance) by, if the next entry is one that a dead writer left unfinished.
    /// `claims` is by writer number.
    #[cold]
    pub fn gap(&self, claims: &[Claim], is_dead: impl Fn(u16) -> bool) -> Option<usize>
    where
        L: InboxLines,
    {
        (self.lines.head().load(Acquire) > self.tail).then_some(())?;
        // A writer that loses the race for this room notes it too, for a moment.
        let mut claims = (0..).zip(claims).filter_map(|(writer, claim)| Some((writer, claim.at(self.tail)?)));
        let (writer, bytes) = claims.next()?;
        let is_gap = is_dead(writer) && claims.all(|(other, its)| is_dead(other) && its == bytes);
        (is_gap && self.peek().is_none()).then(|| bytes as usize - STAMP)
    }

    /// Moves past the next entry and gives its room back.
    pub fn advance(&mut self, len: usize) {
        let next = self.tail + footprint(len);
        for position in (self.tail..next).step_by(LINE as usize) {
            self.lines.stamp(position).store(0, Relaxed);
        }
        self.tail = next;
        self.lines.tail().store(next, Release);
    }
}
