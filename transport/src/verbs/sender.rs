//! One connection's send queue: messages, reads, and which of them report their completion.
//!
//! A request keeps its place in the queue, and its slot, until a signalled request behind it has been
//! polled. So whenever a connection is at its share, a signalled request must be on its way; and when the
//! shared supply runs out, quiet connections post an empty signalled message, a *marker*.

use std::collections::VecDeque;
use std::io;
use std::mem::MaybeUninit;
use std::sync::Arc;

use super::ibv::{QueuePair, Registration, Request, Work};
use super::outbox::{Outbox, READS};
use super::slots::{PREFIX, SLOT};
use crate::{Committed, Region};

/// In a stream, one request in this many is signalled.
const SIGNAL_EVERY: usize = 32;

/// A transfer, or what is left of it to post.
pub struct Read {
    pub token: u64,
    pub into: Region,
    pub memory: Arc<Registration>,
    pub address: u64,
    pub remote_key: u32,
}

/// What a posted request holds until it is finished.
enum Held {
    Slot(u16),
    /// A piece of a read. The last piece has the transfer's token.
    Piece {
        token: Option<u64>,
        _memory: Arc<Registration>,
    },
}

/// Why there is no room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shortage {
    /// This connection has its share, and a completion will free some.
    Own,
    /// The connections together hold everything.
    Shared,
}

/// A slot in which frames gather.
#[derive(Clone, Copy)]
struct Message {
    slot: u16,
    len: usize,
}

pub struct Sender {
    /// Declared first, so that the card lets go of memory before that is deregistered.
    pub pair: QueuePair,
    /// The number of requests posted so far, which is the id of the last.
    posted: u64,
    /// The id of the last signalled request.
    signalled: u64,
    /// The id of the last request that is known to be finished.
    finished: u64,
    held: VecDeque<(u64, Held)>,
    slots: usize,
    /// The slots of the requests since the last signalled one.
    unsignalled_slots: usize,
    open: Option<Message>,
    /// Whether a frame has left since the last flush, so that the next ones gather.
    pub bursting: bool,
    waiting_reads: VecDeque<Read>,
    posted_reads: usize,
    /// The most bytes of one read.
    pub piece: usize,
    /// The first post that failed. The connection is then of no more use.
    pub refused: Option<io::Error>,
}

impl Sender {
    pub fn new(pair: QueuePair, outbox: &Outbox) -> Self {
        Self {
            pair,
            posted: 0,
            signalled: 0,
            finished: 0,
            held: VecDeque::with_capacity(outbox.slot_share + READS),
            slots: 0,
            unsignalled_slots: 0,
            open: None,
            bursting: false,
            waiting_reads: VecDeque::new(),
            posted_reads: 0,
            piece: 0,
            refused: None,
        }
    }

    /// Makes sure that [`room`](Self::room) has a place for a frame of `len` bytes.
    #[inline(always)]
    pub fn make_room(&mut self, outbox: &mut Outbox, len: usize) -> Result<(), Shortage> {
        if self.open.is_some_and(|message| message.len + PREFIX + len <= SLOT) {
            return Ok(());
        }
        self.post_open(outbox);
        if (self.posted - self.finished) as usize >= outbox.request_share {
            return Err(Shortage::Own);
        }
        if outbox.requests >= outbox.request_limit {
            return Err(Shortage::Shared);
        }
        let inline = PREFIX + len <= self.pair.inline;
        if inline && !self.bursting {
            return Ok(());
        }
        let slot = if self.slots < outbox.slot_share {
            outbox.free.pop().ok_or(Shortage::Shared)
        } else {
            Err(Shortage::Own)
        };
        match slot {
            Ok(slot) => {
                self.slots += 1;
                self.open = Some(Message { slot, len: 0 });
                Ok(())
            }
            Err(_) if inline => Ok(()),
            Err(shortage) => Err(shortage),
        }
    }

    /// The place that [`make_room`](Self::make_room) found.
    #[inline(always)]
    pub fn room<'a>(&self, outbox: &'a mut Outbox, len: usize) -> &'a mut [MaybeUninit<u8>] {
        let prefix = match self.open {
            Some(message) => {
                outbox.slots.region(message.slot, message.len + PREFIX + len).start.wrapping_add(message.len)
            }
            None => outbox.scratch[..PREFIX + len].as_mut_ptr(),
        };
        // SAFETY: both places were checked to hold the prefix and the frame, and the card uses neither.
        unsafe {
            prefix.cast::<[u8; PREFIX]>().write((len as u16).to_le_bytes());
            std::slice::from_raw_parts_mut(prefix.add(PREFIX).cast(), len)
        }
    }

    /// Sends the frame that was written to [`room`](Self::room), or lets it wait for company.
    #[inline(always)]
    pub fn commit(&mut self, outbox: &mut Outbox, len: usize) -> Committed {
        outbox.counts.frames += 1;
        match &mut self.open {
            Some(message) => {
                message.len += PREFIX + len;
                if self.bursting && message.len < SLOT / 2 {
                    return Committed::Gathered;
                }
                self.post_open(outbox);
            }
            None => {
                let from = Region { start: outbox.scratch.as_mut_ptr(), len: PREFIX + len };
                self.post(outbox, Work::Inline(from), false);
            }
        }
        Committed::Gone
    }

    /// Sends the frames that have gathered.
    #[inline]
    pub fn post_open(&mut self, outbox: &mut Outbox) {
        let Some(Message { slot, len }) = self.open.take() else { return };
        let from = outbox.slots.region(slot, len);
        if len <= self.pair.inline {
            self.post(outbox, Work::Inline(from), false);
            self.free(outbox, slot);
        } else {
            self.unsignalled_slots += 1;
            let signal = 2 * self.unsignalled_slots >= outbox.slot_share;
            self.post(outbox, Work::Send { from, key: outbox.slots.key() }, signal);
            self.held.push_back((self.posted, Held::Slot(slot)));
        }
    }

    #[inline(always)]
    fn post(&mut self, outbox: &mut Outbox, work: Work, must_signal: bool) {
        self.posted += 1;
        outbox.requests += 1;
        outbox.counts.work_requests += 1;
        let due = (self.posted - self.signalled) as usize >= SIGNAL_EVERY.min(outbox.request_share);
        let signalled = must_signal || due;
        if signalled {
            (self.signalled, self.unsignalled_slots) = (self.posted, 0);
            outbox.counts.signalled += 1;
        }
        // What follows a refused request would arrive out of order.
        if self.refused.is_none() {
            // SAFETY: the callers keep a slot or a registration in `held` until the request is finished.
            self.refused = unsafe { self.pair.post(Request { id: self.posted, signalled, work }) }.err();
        }
    }

    fn free(&mut self, outbox: &mut Outbox, slot: u16) {
        self.slots -= 1;
        outbox.free.push(slot);
    }

    /// Makes sure that a completion will come if anything is unfinished.
    pub fn hasten(&mut self, outbox: &mut Outbox) {
        self.post_open(outbox);
        if self.signalled <= self.finished && self.finished < self.posted {
            self.post(outbox, Work::Empty, true);
        }
    }

    /// Whether the other end has acknowledged everything.
    pub fn is_drained(&self) -> bool {
        self.finished == self.posted && self.open.is_none() && self.waiting_reads.is_empty()
    }

    pub fn is_reading(&self) -> bool {
        self.posted_reads > 0 || !self.waiting_reads.is_empty()
    }

    /// # Safety
    /// The read's bytes must stay valid until its token is reported or this sender is dropped.
    pub unsafe fn queue_read(&mut self, read: Read) {
        self.waiting_reads.push_back(read);
    }

    /// Posts as many pieces of reads as there is room for, and tells whether some are left.
    pub fn post_reads(&mut self, outbox: &mut Outbox) -> bool {
        while self.posted_reads < READS && outbox.reads < outbox.read_limit {
            let Some(read) = self.waiting_reads.front_mut() else { break };
            let into = Region { len: read.into.len.min(self.piece), ..read.into };
            let work = Work::Read {
                into,
                key: read.memory.local_key,
                address: read.address,
                remote_key: read.remote_key,
            };
            read.into = Region { start: into.start.wrapping_add(into.len), len: read.into.len - into.len };
            read.address = read.address.wrapping_add(into.len as u64);
            let token = (read.into.len == 0).then_some(read.token);
            let held = Held::Piece { token, _memory: read.memory.clone() };
            if token.is_some() {
                self.waiting_reads.pop_front();
            }
            self.posted_reads += 1;
            outbox.reads += 1;
            outbox.counts.reads += 1;
            self.post(outbox, work, true);
            self.held.push_back((self.posted, held));
        }
        !self.waiting_reads.is_empty()
    }

    /// Takes note that all requests up to `id` are finished, and reports the transfers among them.
    pub fn finish(&mut self, outbox: &mut Outbox, id: u64, mut transferred: impl FnMut(u64)) {
        outbox.requests -= (id - self.finished) as usize;
        self.finished = id;
        while let Some((_, held)) = self.held.pop_front_if(|(request, _)| *request <= id) {
            match held {
                Held::Slot(slot) => self.free(outbox, slot),
                Held::Piece { token, _memory: memory } => {
                    self.posted_reads -= 1;
                    outbox.reads -= 1;
                    drop(memory);
                    token.map(&mut transferred);
                }
            }
        }
    }

    /// Gives back what the unfinished requests of a halted queue pair hold.
    pub fn abandon(mut self, outbox: &mut Outbox) {
        outbox.free.extend(self.open.map(|message| message.slot));
        self.finish(outbox, self.posted, |_| ());
    }
}
