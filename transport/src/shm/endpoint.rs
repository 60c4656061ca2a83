//! The sending side: all that a rank keeps about one peer on its host.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use headway_sync::atomic::Ordering::Relaxed;
use headway_sync::prepare_write;
use zerocopy::IntoBytes;

use super::circle::Circle;
use super::hello::Hello;
use super::home::{Header, Home, Refusal};
use super::inbox::{self, Kind, Label};
use super::layout::{LONG, Size};
use super::lines::{LINE, STAMP, footprint};
use super::parcels::Kept;
use super::records;
use super::ring;
use super::segment::Segment;
use super::socket::Socket;
use super::status::Life;
use super::stores::Stores;
use crate::{Buffer, Error, Presence};

/// The longest frame that fits one cache line.
pub const ONE_LINE: usize = LINE as usize - STAMP;

/// Why a peer is lost that has not closed.
pub const DIED: &str = "its process ended without finalizing";

/// How often a small ring must be full before a larger one is asked for. One burst is not worth the memory.
const OVERFLOWS: u32 = 4;

/// The faults on pages of a peer's inbox that cost about as much as mapping all of it.
const FAULTS: u64 = 4;

/// The way to one peer.
pub struct ShmEndpoint {
    /// Without a ring of the peer's, this is a writer on its inbox that is never used.
    pub(super) ring: ring::Writer<Circle>,
    pub(super) records: records::Writer,
    /// The size of that ring.
    borrowed: Option<Size>,
    /// The longest frame that it takes; 0 without one.
    longest: usize,
    /// The bytes that the next frame is expected to take up: those of the last, unless that was long.
    expected: u64,
    /// How often a small ring has been full.
    overflows: u32,
    pub kept: Kept,
    pub stores: Stores,
    inbox: inbox::Writer<Circle>,
    /// The place reserved in the inbox.
    reserved: u64,
    /// How many of the inbox's pages have been written to, until they are all mapped.
    pages: u64,
    /// The number by which the peer knows this rank.
    writer: u16,
    /// What a guest must be told before anything else.
    hello: Option<Hello>,
    pub is_guest: bool,
    segment: Arc<Segment>,
    socket: Arc<Socket>,
    pid: Option<i32>,
    pub copies_forbidden: Arc<AtomicBool>,
    /// The circles above point into it.
    home: Home,
}

impl ShmEndpoint {
    /// The way to `home`, whose owner has started.
    pub fn open(
        segment: Arc<Segment>,
        home: Home,
        writer: impl FnOnce(&Header) -> Result<u16, Error>,
        hello: Option<Hello>,
        socket: Arc<Socket>,
    ) -> Result<Self, Error> {
        // SAFETY: the endpoint keeps the mapping.
        let inbox = unsafe { home.inbox() };
        Ok(Self {
            ring: ring::Writer::new(inbox),
            records: records::Writer::default(),
            borrowed: None,
            longest: 0,
            expected: 0,
            overflows: 0,
            kept: Kept::default(),
            stores: Stores::default(),
            inbox: inbox::Writer::new(inbox),
            reserved: 0,
            pages: 0,
            writer: writer(home.header())?,
            is_guest: hello.is_some(),
            hello,
            segment,
            socket,
            pid: None,
            copies_forbidden: Arc::default(),
            home,
        })
    }

    #[inline(always)]
    pub fn header(&self) -> &Header {
        self.home.header()
    }

    /// What the peer's program is doing.
    pub fn presence(&self) -> Presence {
        Presence::from_word(self.header().presence.load(Relaxed))
    }

    /// Whether the kernel has not refused a single copy with the peer.
    pub fn allows_copies(&self) -> bool {
        !self.copies_forbidden.load(Relaxed)
    }

    /// Starts to take the next line from the peer, which spins on it, for a frame that may follow at once.
    #[inline(always)]
    pub fn prepare_reply(&self) {
        self.ring.lines().prepare_write(self.records.next_line(self.ring.position()));
    }

    /// The lines that the next frame is likely to need, but for the first, on which the reader spins.
    #[inline(always)]
    pub fn next_lines(&self) -> impl Iterator<Item = *const u8> + Clone + use<> {
        let first = self.ring.lines().line(self.ring.position()).cast_const();
        (1..self.expected / LINE).map(move |line| first.wrapping_add((line * LINE) as usize))
    }

    pub fn allow_quick(&mut self, wanted: u64) -> u64 {
        if self.borrowed.is_some() { self.ring.allow_quick(wanted) } else { 0 }
    }

    #[inline]
    pub fn end_quick(&mut self) -> u64 {
        self.ring.end_quick()
    }

    #[inline(always)]
    fn reserve_in_ring(&mut self, len: usize) -> Option<u64> {
        if len <= self.longest { self.ring.reserve(len) } else { None }
    }

    /// Gives back a small ring of this `size`, which has no room for `len` bytes, and asks for the next.
    #[cold]
    fn outgrow(&mut self, size: Size, len: usize) -> bool {
        let is_full = len <= self.longest;
        let wish = match is_full {
            true if self.overflows % OVERFLOWS < OVERFLOWS - 1 => size,
            true => size.larger(),
            false => Size::for_frames(len),
        };
        let has_left = self.leave_ring(Some(wish));
        self.overflows += u32::from(has_left && is_full);
        has_left
    }

    /// Room for a frame, which is not empty. A small ring that has none is given back.
    #[inline]
    pub fn reserve(&mut self, len: usize) -> Option<&mut [MaybeUninit<u8>]> {
        let (circle, position) = if let Some(position) = self.reserve_in_ring(len) {
            (*self.ring.lines(), position)
        } else {
            if let Some(size) = self.borrowed {
                (size < Size::FULL && self.outgrow(size, len)).then_some(())?;
            }
            self.greet()?;
            let position = self.claim(len)?;
            self.note_pages(position, len);
            self.reserved = position;
            (*self.inbox.lines(), self.reserved)
        };
        // SAFETY: reserved just above; the caller keeps to the longest frame.
        Some(unsafe { circle.room(position, len) })
    }

    /// Counts the new pages of an inbox frame. With many writers, nearly each of their frames begins on one.
    #[inline]
    fn note_pages(&mut self, position: u64, len: usize) {
        if self.pages < FAULTS {
            let page = |position: u64| position >> 12;
            self.pages += page(position + len as u64) - page(position)
                + u64::from(page(position) != page(self.reserved));
            if self.pages >= FAULTS {
                self.home.map_inbox();
            }
        }
    }

    #[inline]
    pub fn commit(&mut self, len: usize) {
        if self.borrowed.is_some() {
            return self.commit_in_ring(len, 0);
        }
        self.inbox.publish(self.reserved, Label { len, writer: self.writer, kind: Kind::Frame });
        self.wake();
    }

    /// Where a frame of `len` bytes can go, if this rank has a ring with room for it.
    #[inline(always)]
    pub fn room_in_ring(&mut self, len: usize) -> Option<*mut u8> {
        let position = self.reserve_in_ring(len)?;
        // Sending the frame clears the next stamp.
        self.ring.lines().prepare_write(position + footprint(len));
        // SAFETY: reserved just above.
        Some(unsafe { self.ring.lines().room(position, len) }.as_mut_ptr().cast())
    }

    /// Sends the frame that has room in the ring. Its bytes lie there, or in the parcel with this `mark`.
    #[inline]
    pub fn commit_in_ring(&mut self, len: usize, mark: usize) {
        self.ring.publish(len, mark);
        self.expected = if len < LONG { footprint(len) } else { 0 };
        self.next_lines().for_each(prepare_write);
        self.wake_if_wary();
    }

    fn move_to(&mut self, circle: Circle) {
        self.ring.move_to(circle);
        (self.records, self.expected) = Default::default();
    }

    /// Goes back to the inbox, unless that has no room to say so.
    #[cold]
    fn leave_ring(&mut self, wish: Option<Size>) -> bool {
        let has_left = self.tell(Kind::Leave(wish));
        if has_left {
            self.move_to(*self.inbox.lines());
            (self.borrowed, self.longest) = (None, 0);
        }
        has_left
    }

    /// Sends `header` and then `part` of `buffer` as one frame, if this rank has a ring with room for it.
    ///
    /// # Safety
    /// That part must be readable, and `header` not empty.
    #[inline(always)]
    pub unsafe fn try_send(&mut self, header: &[u8], buffer: &Buffer, part: Range<usize>) -> bool {
        let len = header.len() + part.len();
        let Some(position) = self.reserve_in_ring(len) else { return false };
        // SAFETY: reserved just above, and the caller's promise.
        unsafe {
            let (start, payload) = self.ring.lines().room(position, len).split_at_mut(header.len());
            // The reader keeps taking the first line, so that is written last, and all at once.
            let (near, far) = payload.split_at_mut(ONE_LINE.saturating_sub(header.len()).min(part.len()));
            if !far.is_empty() {
                buffer.read(part.start + near.len(), far);
            }
            start.write_copy_of_slice(header);
            if !near.is_empty() {
                buffer.read(part.start, near);
            }
        }
        self.commit_in_ring(len, 0);
        true
    }

    /// Whether `count` frames of `len` bytes in all can be reserved one after another, with no poll between.
    #[inline]
    pub fn has_room_for(&mut self, count: usize, len: usize) -> bool {
        len <= self.longest && self.ring.reserve(len + count * (STAMP + LINE as usize)).is_some()
    }

    /// Room for `len` bytes in the inbox.
    fn claim(&mut self, len: usize) -> Option<u64> {
        self.inbox.reserve(len, &self.home.header().claims[usize::from(self.writer)])
    }

    /// Tells a guest who this rank is, unless its inbox is full.
    #[inline]
    pub fn greet(&mut self) -> Option<()> {
        if let Some(hello) = self.hello {
            let len = size_of_val(&hello);
            let position = self.claim(len)?;
            // SAFETY: reserved just above.
            unsafe { self.inbox.lines().room(position, len) }.write_copy_of_slice(hello.as_bytes());
            self.inbox.publish(position, Label { len, writer: self.writer, kind: Kind::Hello });
            self.hello = None;
        }
        Some(())
    }

    /// Whether the peer knows this rank, and so can wake it.
    pub fn is_known(&self) -> bool {
        self.hello.is_none()
    }

    /// Wakes the peer if it sleeps. It cannot unwind, which spares the quick path a landing pad.
    #[cold]
    #[inline(never)]
    pub extern "C" fn wake(&self) {
        if self.header().bell.ring() {
            self.socket.wake(self.header().socket.load(Relaxed));
        }
    }

    /// Asks to be woken when there is room for `len` bytes, and tells whether there is already.
    pub fn want_room(&mut self, len: usize) -> bool {
        self.home.status().waiters.add(self.writer);
        self.reserve_in_ring(len).is_some() || self.borrowed < Some(Size::FULL) && self.inbox.has_room(len)
    }

    /// Sends an entry about rings, unless the inbox is full.
    pub fn tell(&mut self, kind: Kind) -> bool {
        let Some(position) = self.greet().and_then(|()| self.claim(0)) else { return false };
        self.inbox.publish(position, Label { len: 0, writer: self.writer, kind });
        self.wake();
        true
    }

    /// Acts on the peer's loan or recall of a ring, unless its inbox has no room for the answer.
    pub fn answer(&mut self, kind: Kind, has_heavy_fences: bool) -> bool {
        match (kind, self.borrowed) {
            (Kind::Lend(site), None) => {
                if !has_heavy_fences {
                    self.header().bell.insist_on_fences();
                }
                if !self.tell(Kind::Enter) {
                    return false;
                }
                self.home.map_ring(site);
                // SAFETY: the endpoint keeps the mapping.
                self.move_to(unsafe { self.home.ring(site) });
                (self.borrowed, self.longest) = (Some(site.size), site.size.longest());
                true
            }
            (Kind::Recall, Some(_)) => self.leave_ring(None),
            _ => true,
        }
    }

    /// The peer's process id, if it is running and in sight.
    pub fn pid(&mut self) -> Option<i32> {
        self.pid = self.pid.or_else(|| self.segment.holder(self.home.index));
        self.pid.filter(|&pid| pid > 0)
    }

    /// How the peer, a guest, has ended, if anybody has noticed that it has.
    pub fn ending(&self) -> Option<&'static str> {
        match (self.home.status().life(), self.refusal()) {
            (_, Some(Refusal::Full)) => Some(crate::error::PEER_IS_FULL),
            (_, Some(Refusal::Failed)) => Some("it has failed to map this process's memory; see `ulimit -v`"),
            (Life::Closed, _) => Some(crate::FINALIZED),
            (life, _) => (life == Life::Abandoned).then_some(DIED),
        }
    }

    /// Why the peer reads nothing of this rank's, if so.
    pub fn refusal(&self) -> Option<Refusal> {
        self.header().refusal(self.writer)
    }
}

impl Drop for ShmEndpoint {
    fn drop(&mut self) {
        if self.refusal().is_some() {
            self.header().free_number(self.writer);
        }
    }
}
