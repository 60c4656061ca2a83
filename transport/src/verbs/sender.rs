//! One connection's send queue: messages, operations, and which of them report their completion.
//!
//! A request keeps its place in the queue, and its slot, until a signalled request behind it has been
//! polled. So whenever a connection is at its share, a signalled request must be on its way; and when the
//! shared supply runs out, quiet connections post a signalled write of no bytes, a *marker*.

use std::collections::VecDeque;
use std::io;
use std::mem::MaybeUninit;

use super::ibv::{Local, QueuePair, Request, Work};
use super::operation::{Operation, Piece, Report};
use super::outbox::Outbox;
use super::slots::{PREFIX, SLOT};
use crate::{Committed, Region};

/// In a stream, one request in this many is signalled.
const SIGNAL_EVERY: usize = 32;

/// The most pieces of operations that one connection has posted.
const PIECES: usize = 32;

/// The longest packet of any fabric.
const PACKET: usize = 4096;

/// A message for the transport itself. Its number travels in the header.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Signal {
    /// A full packet, since a switch with too small an MTU lets short ones through.
    Proof,
    /// You have all that I sent, and my end is no loss.
    Farewell,
}

/// What a posted request holds until it is finished.
enum Held {
    Slot(u16),
    Piece(Piece),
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
    /// No message is begun while there are this many requests.
    request_share: usize,
    /// No piece is posted while there are this many.
    piece_share: usize,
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
    waiting: VecDeque<Operation>,
    /// What waits for room. The queue is empty meanwhile, but for a marker.
    pub signal: Option<Signal>,
    /// How many pieces of operations are posted.
    pieces: usize,
    /// The most bytes of one.
    pub longest_piece: usize,
    /// The first post that failed. The connection is then of no more use.
    pub refused: Option<io::Error>,
}

impl Sender {
    /// A message, a piece and a marker.
    pub const SHALLOWEST: usize = 3;

    pub fn new(pair: QueuePair, outbox: &Outbox) -> Self {
        let piece_share = (pair.depth / 4).clamp(1, PIECES);
        Self {
            request_share: pair.depth - piece_share - 1,
            piece_share,
            pair,
            posted: 0,
            signalled: 0,
            finished: 0,
            held: VecDeque::with_capacity(outbox.slot_share + piece_share),
            slots: 0,
            unsignalled_slots: 0,
            open: None,
            bursting: false,
            waiting: VecDeque::new(),
            signal: None,
            pieces: 0,
            longest_piece: 0,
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
        if (self.posted - self.finished) as usize >= self.request_share {
            return Err(Shortage::Own);
        }
        if outbox.requests >= outbox.request_limit {
            return Err(Shortage::Shared);
        }
        let inline = PREFIX + len <= self.pair.inline;
        if inline && !self.bursting {
            return Ok(());
        }
        match self.take_slot(outbox) {
            Ok(slot) => {
                self.open = Some(Message { slot, len: 0 });
                Ok(())
            }
            Err(_) if inline => Ok(()),
            Err(shortage) => Err(shortage),
        }
    }

    /// Whether so many frames will find room one after another, each in a message of its own.
    pub fn has_room_for(&self, outbox: &Outbox, frames: usize) -> bool {
        let requests = frames + usize::from(self.open.is_some());
        (self.posted - self.finished) as usize + requests <= self.request_share
            && outbox.requests + requests <= outbox.request_limit
            && self.slots + frames <= outbox.slot_share
            && frames <= outbox.free.len()
    }

    #[inline(always)]
    fn take_slot(&mut self, outbox: &mut Outbox) -> Result<u16, Shortage> {
        if self.slots >= outbox.slot_share {
            return Err(Shortage::Own);
        }
        outbox.free.pop().inspect(|_| self.slots += 1).ok_or(Shortage::Shared)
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
                self.post(outbox, Work::Send(Local { bytes: from, key: None }), false);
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
            self.post(outbox, Work::Send(Local { bytes: from, key: None }), false);
            self.free(outbox, slot);
        } else {
            self.unsignalled_slots += 1;
            let signal = 2 * self.unsignalled_slots >= outbox.slot_share;
            self.post(outbox, Work::Send(Local { bytes: from, key: Some(outbox.slots.key()) }), signal);
            self.held.push_back((self.posted, Held::Slot(slot)));
        }
    }

    #[inline(always)]
    fn post(&mut self, outbox: &mut Outbox, work: Work, must_signal: bool) {
        self.posted += 1;
        outbox.requests += 1;
        outbox.counts.work_requests += 1;
        let due = (self.posted - self.signalled) as usize >= SIGNAL_EVERY.min(self.request_share);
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

    /// The id of a request that only the other end's card can finish, unless there is no room for one.
    pub fn probe(&mut self, outbox: &mut Outbox) -> Option<u64> {
        if self.has_finished(self.signalled) && outbox.requests < outbox.request_limit {
            self.post(outbox, Work::Empty, true);
        }
        Some(self.signalled).filter(|&id| !self.has_finished(id))
    }

    pub fn has_finished(&self, id: u64) -> bool {
        id <= self.finished
    }

    /// Posts the signal that waits, if there is one.
    pub fn post_signal(&mut self, outbox: &mut Outbox) -> Result<(), Shortage> {
        let Some(signal) = self.signal else { return Ok(()) };
        if outbox.requests >= outbox.request_limit {
            return Err(Shortage::Shared);
        }
        let slot = (signal == Signal::Proof).then(|| self.take_slot(outbox)).transpose()?;
        let padding = slot.map(|slot| {
            let bytes = outbox.slots.region(slot, PACKET);
            // SAFETY: the slot has just been taken. It may hold what was meant for another peer.
            unsafe { bytes.start.write_bytes(0, bytes.len) };
            Local { bytes, key: Some(outbox.slots.key()) }
        });
        self.post(outbox, Work::Immediate(signal as u32, padding), true);
        self.held.extend(slot.map(|slot| (self.posted, Held::Slot(slot))));
        self.signal = None;
        Ok(())
    }

    /// Whether the other end has acknowledged everything.
    pub fn is_drained(&self) -> bool {
        self.finished == self.posted && self.open.is_none() && !self.has_waiting()
    }

    /// Whether an operation is unfinished.
    pub fn is_operating(&self) -> bool {
        self.pieces > 0 || !self.waiting.is_empty()
    }

    /// Whether a signal or an operation is not all posted.
    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty() || self.signal.is_some()
    }

    /// # Safety
    /// The operation's local bytes must stay valid until it is reported or this sender is dropped.
    pub unsafe fn queue(&mut self, operation: Operation) {
        self.waiting.push_back(operation);
    }

    /// Posts as many pieces of operations as there is room for. It fails if the next lacks a slot.
    pub fn post_operations(&mut self, outbox: &mut Outbox) -> Result<(), Shortage> {
        while self.pieces < self.piece_share && outbox.pieces < outbox.piece_limit {
            let Some(next) = self.waiting.front() else { break };
            let slot = match next.needs_slot(self.pair.inline) {
                // Gathered frames may hold the last slot, and give it back with no completion.
                true => Some(self.take_slot(outbox).inspect_err(|_| self.hasten(outbox))?),
                false => None,
            };
            // SAFETY: whoever queued it answers for its bytes, and the slot has just been taken.
            let (work, piece) = unsafe { self.waiting[0].split(self.longest_piece, &outbox.slots, slot) };
            self.waiting.pop_front_if(|_| piece.report.is_some());
            self.pieces += 1;
            outbox.pieces += 1;
            outbox.counts.pieces += 1;
            self.post(outbox, work, true);
            self.held.push_back((self.posted, Held::Piece(piece)));
        }
        Ok(())
    }

    /// Takes note that all requests up to `id` have succeeded, and reports the operations that end with them.
    pub fn finish(&mut self, outbox: &mut Outbox, id: u64, mut report: impl FnMut(Report)) {
        self.release(outbox, id, |piece, outbox| {
            // SAFETY: it has completed, and its operation has not been reported.
            unsafe { piece.deliver(&outbox.slots) };
            // The program may unmap the memory as soon as it is told, so the registration goes first.
            let ended = piece.report;
            drop(piece);
            ended.map(&mut report);
        });
    }

    fn release(&mut self, outbox: &mut Outbox, id: u64, mut end: impl FnMut(Piece, &Outbox)) {
        outbox.requests -= (id - self.finished) as usize;
        self.finished = id;
        while let Some((_, held)) = self.held.pop_front_if(|(request, _)| *request <= id) {
            match held {
                Held::Slot(slot) => self.free(outbox, slot),
                Held::Piece(piece) => {
                    self.pieces -= 1;
                    outbox.pieces -= 1;
                    piece.slot.into_iter().for_each(|slot| self.free(outbox, slot));
                    end(piece, outbox);
                }
            }
        }
    }

    /// Gives back what the unfinished requests of a halted queue pair hold.
    pub fn abandon(mut self, outbox: &mut Outbox) {
        outbox.free.extend(self.open.map(|message| message.slot));
        self.release(outbox, self.posted, |_, _| ());
    }
}
