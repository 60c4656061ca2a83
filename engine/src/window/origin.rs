//! An origin's side of the frames: what it has yet to send to one target, and what it awaits from it.

use std::collections::VecDeque;
use std::ops::Range;

use headway_transport::{Buffer, Network, NoRoom, Peer};
use zerocopy::IntoBytes;

use super::frame::{Extent, Head, Kind};
use super::operator::WIDEST;
use super::outlet::{Access, Outlet};
use crate::core::{Core, Request};
use crate::error::{Error, ErrorKind};

/// The most bytes that are unanswered at a time, which bounds what a target keeps for one origin.
const UNANSWERED: usize = 4 << 20;
/// What a request counts for besides its bytes.
const OVERHEAD: usize = 256;

enum Queued {
    /// A short operand is copied into `short`, since its caller may have made it on the stack.
    Access { kind: Kind, access: Access, short: [u8; WIDEST], sent: usize },
    /// It needs no answer, but if it `counts` a flush confirms it.
    Notice { head: Head, counts: bool },
    /// Ends a part of the request once all before it has left, has been answered, and if `confirms` is served.
    Flush { request: Request, confirms: bool },
}

enum Awaited {
    Answer {
        result: Buffer,
        range: Range<usize>,
        weight: usize,
    },
    /// It is never first.
    Flush(Request),
}

/// Whether this rank's adapter may apply atomics at the target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lease {
    #[default]
    None,
    Asked,
    /// Asked for, but an accumulate has gone in frames since, which the adapter could overtake.
    Spoilt,
    Held,
    /// It goes back once the adapter's atomics are done.
    Ending,
}

/// Frames that a call waits for.
#[derive(Default)]
pub struct Signal {
    arrived: u32,
    pub waiter: Option<Request>,
}

pub const SIGNALS: [Kind; 3] = [Kind::Granted, Kind::Posted, Kind::Completed];

#[derive(Default)]
pub struct Origin {
    queue: VecDeque<Queued>,
    awaited: VecDeque<Awaited>,
    /// The weight of what is awaited, and of what has been sent since the last request with an answer.
    unanswered: usize,
    unconfirmed: usize,
    /// How many works have been posted, how many are complete, and how many must be for all atomics to be.
    posted: u64,
    completed: u64,
    atomics: u64,
    /// Flushes, each after the number of works that it waits for.
    after_works: VecDeque<(u64, Request)>,
    pub signals: [Signal; SIGNALS.len()],
    pub extent: Option<Extent>,
    pub lease: Lease,
    /// How many atomics go in frames before a lease is asked for again. It grows with each that is lost.
    pub patience: u32,
    lost_leases: u32,
    /// The operations since the last flush.
    pub burst: u32,
    /// For the next flush to report.
    refusal: Option<Error>,
    /// Why nothing more can be done.
    pub failure: Option<Error>,
}

/// Ends one of the parts of `request`, whose link counts them.
#[inline(always)]
pub fn end_part(core: &mut Core, request: Request, error: Option<Error>) {
    error.into_iter().for_each(|why| request.set_error(why));
    let parts = &request.body().link;
    if parts.replace(parts.get() - 1) == 1 {
        core.complete(request);
    }
}

fn part_of(request: Request) -> Request {
    request.body().link.update(|parts| parts + 1);
    request
}

impl Origin {
    pub fn backlog(&self) -> usize {
        self.queue.len()
    }

    /// Whether anything is under way that needs no call by the target's program.
    pub fn is_busy(&self) -> bool {
        !self.queue.is_empty() || !self.awaited.is_empty() || self.completed < self.posted
    }

    /// Whether a flush would find nothing to do or to report, and no call waits.
    pub fn is_settled(&self) -> bool {
        let waits = self.signals.iter().any(|signal| signal.waiter.is_some());
        !self.is_busy() && !waits && self.unconfirmed == 0 && self.refusal.is_none()
    }

    /// Whether [`send`](Self::send) may find something to write.
    pub fn has_frames(&self) -> bool {
        !self.queue.is_empty() || self.lease == Lease::Ending
    }

    /// Queues a request of the first six kinds.
    ///
    /// # Safety
    /// The buffers must stay valid until a flush that is queued later has ended.
    #[inline]
    pub unsafe fn push(&mut self, kind: Kind, access: Access) {
        let mut short = [0; WIDEST];
        if let Some(room) = short.get_mut(..access.operand.len()) {
            // SAFETY: the caller's promise, and `room` is as long.
            unsafe { access.operand.copy_to(&Buffer::contiguous(room.as_mut_ptr(), room.len()), room.len()) };
        }
        if matches!(kind, Kind::Accumulate | Kind::Fetch) {
            self.end_lease();
        }
        self.queue.push_back(Queued::Access { kind, access, short, sent: 0 });
    }

    /// Sends the request `head` for one value to a neighbour, unless it would have to wait.
    ///
    /// # Safety
    /// The operand must be readable, and `old` null or valid for the value as in [`push`](Self::push).
    #[inline(always)]
    pub unsafe fn try_send(
        &mut self,
        network: &mut Network,
        peer: Peer,
        head: Head,
        operand: &Buffer,
        old: *mut u8,
    ) -> Option<()> {
        let has_room = self.unanswered < UNANSWERED && self.unconfirmed < UNANSWERED / 4;
        (has_room && self.queue.is_empty() && self.failure.is_none()).then_some(())?;
        // SAFETY: the caller's promise, and no frame limit is that short.
        unsafe { network.send_part(peer, head.as_bytes(), operand, 0..operand.len()) }.ok()?;
        let len = head.small as usize;
        self.unconfirmed += OVERHEAD + len;
        if !old.is_null() {
            self.await_answer(Buffer::contiguous(old, len), 0..len);
        }
        Some(())
    }

    pub fn notify(&mut self, head: Head, counts: bool) {
        self.queue.push_back(Queued::Notice { head, counts });
    }

    /// Makes `request` wait for all operations so far: until they have taken effect if `confirms`, else until
    /// their buffers are free.
    pub fn flush(&mut self, request: Request, confirms: bool) {
        self.burst = 0;
        if self.queue.is_empty() && self.unconfirmed == 0 && !self.awaited.is_empty() {
            self.awaited.push_back(Awaited::Flush(part_of(request)));
        } else {
            self.queue.push_back(Queued::Flush { request: part_of(request), confirms });
        }
        if self.completed < self.posted {
            self.after_works.push_back((self.posted, part_of(request)));
        }
    }

    /// Makes `request` wait for a frame of one of the [`SIGNALS`].
    pub fn expect(&mut self, kind: Kind, request: Request) {
        let signal = self.signal(kind);
        match signal.arrived.checked_sub(1) {
            Some(left) => signal.arrived = left,
            None => signal.waiter = Some(part_of(request)),
        }
    }

    fn signal(&mut self, kind: Kind) -> &mut Signal {
        &mut self.signals[SIGNALS.iter().position(|&it| it == kind).expect("it is a signal")]
    }

    pub fn on_signal(&mut self, core: &mut Core, kind: Kind, error: Option<Error>) {
        let signal = self.signal(kind);
        match signal.waiter.take() {
            Some(request) => end_part(core, request, error),
            None => signal.arrived = signal.arrived.saturating_add(1),
        }
    }

    pub fn on_posted(&mut self, is_atomic: bool) {
        self.posted += 1;
        if is_atomic {
            self.atomics = self.posted;
        }
    }

    pub fn on_completed(&mut self, core: &mut Core) {
        self.completed = self.posted.min(self.completed + 1);
        while let Some((_, request)) = self.after_works.pop_front_if(|(works, _)| *works <= self.completed) {
            end_part(core, request, None);
        }
    }

    pub fn on_leased(&mut self, is_given: bool) -> Option<()> {
        self.lease = match (self.lease, is_given) {
            (Lease::Asked, true) => Lease::Held,
            (Lease::Spoilt, true) => Lease::Ending,
            (Lease::Asked | Lease::Spoilt, false) => Lease::None,
            _ => return None,
        };
        if self.lease != Lease::Held {
            self.back_off();
        }
        Some(())
    }

    /// Starts no more atomics on the adapter.
    #[inline]
    pub fn end_lease(&mut self) {
        match self.lease {
            Lease::Asked => self.lease = Lease::Spoilt,
            Lease::Held => {
                self.lease = Lease::Ending;
                self.back_off();
            }
            _ => {}
        }
    }

    fn back_off(&mut self) {
        self.lost_leases = (self.lost_leases + 1).min(8);
        self.patience = 1 << (2 * self.lost_leases);
    }

    /// Takes the answer to the oldest request that has one. `refusal` words the error, if it reports one.
    #[inline(always)]
    pub fn on_answer(&mut self, core: &mut Core, bytes: &[u8], refusal: Option<Error>) -> Option<()> {
        let Awaited::Answer { result, range, weight } = self.awaited.front()? else { return None };
        if bytes.len() != range.len() && !(bytes.is_empty() && refusal.is_some()) {
            return None;
        }
        if !bytes.is_empty() {
            // SAFETY: the promise made to `push`, and the range lies in the result.
            unsafe { result.write(range.start, bytes) };
        }
        self.unanswered -= weight;
        self.awaited.pop_front();
        if refusal.is_some() && self.refusal.is_none() {
            self.refusal = refusal;
        }
        while let Some(&Awaited::Flush(request)) = self.awaited.front() {
            self.awaited.pop_front();
            end_part(core, request, self.refusal.take());
        }
        Some(())
    }

    /// Writes frames until there are none, or the next must wait for an answer or a work.
    pub fn send(&mut self, core: &mut Core, to: &mut Outlet<'_>) -> Result<(), NoRoom> {
        if self.lease == Lease::Ending {
            if self.completed < self.atomics {
                return Ok(());
            }
            to.send(Head::new(to.window, Kind::Return, 0, 0))?;
            self.lease = Lease::None;
        }
        while self.unanswered < UNANSWERED
            && let Some(first) = self.queue.front_mut()
        {
            let must_confirm = matches!(first, Queued::Flush { confirms: true, .. }) && self.unconfirmed > 0;
            if must_confirm || self.unconfirmed >= UNANSWERED / 4 {
                to.send(Head::new(to.window, Kind::Flush, 0, 0))?;
                self.await_answer(Buffer::empty(), 0..0);
                continue;
            }
            match first {
                &mut Queued::Notice { head, counts } => {
                    to.send(head)?;
                    self.unconfirmed += usize::from(counts);
                }
                &mut Queued::Flush { request, .. } if self.awaited.is_empty() => {
                    end_part(core, request, self.refusal.take());
                }
                &mut Queued::Flush { request, .. } => self.awaited.push_back(Awaited::Flush(request)),
                Queued::Access { kind, access, short, sent } => {
                    // SAFETY: the promise made to `push`.
                    let range = unsafe { to.send_request(*kind, access, short, *sent) }?;
                    *sent = range.end;
                    let (is_whole, is_inquiry) =
                        (range.end == access.place.len, *kind as u8 >= Kind::Check as u8);
                    self.unconfirmed += OVERHEAD + if is_inquiry { 0 } else { range.len() };
                    if let Some(result) = access.result.clone() {
                        self.await_answer(result, if is_inquiry { 0..size_of::<Extent>() } else { range });
                    }
                    if !is_whole {
                        continue;
                    }
                }
            }
            self.queue.pop_front();
        }
        Ok(())
    }

    #[inline]
    fn await_answer(&mut self, result: Buffer, range: Range<usize>) {
        let weight = std::mem::take(&mut self.unconfirmed);
        self.unanswered += weight;
        self.awaited.push_back(Awaited::Answer { result, range, weight });
    }

    /// Ends all that is under way with `why`, as will all that follows. Only works may go on, unless
    /// `works_too`.
    pub fn fail(&mut self, core: &mut Core, why: &Error, works_too: bool) {
        let has_lost_some = self.is_busy() || self.unconfirmed > 0;
        let queued = self.queue.drain(..).filter_map(|it| match it {
            Queued::Flush { request, .. } => Some(request),
            _ => None,
        });
        let awaited = self.awaited.drain(..).filter_map(|it| match it {
            Awaited::Flush(request) => Some(request),
            Awaited::Answer { .. } => None,
        });
        let signals = self.signals.iter_mut().filter_map(|signal| signal.waiter.take());
        let works = self.after_works.drain(..if works_too { self.after_works.len() } else { 0 });
        let requests = queued.chain(awaited).chain(signals).chain(works.map(|(_, request)| request));
        requests.for_each(|request| end_part(core, request, Some(why.clone())));
        if works_too {
            self.completed = self.posted;
        }
        (self.unanswered, self.unconfirmed, self.lease) = (0, 0, Lease::None);
        self.refusal = self.refusal.take().or_else(|| has_lost_some.then(|| why.clone()));
        self.failure = Some(why.clone());
    }

    /// Has `request` report the failure, once any works are done.
    pub fn report_failure(&mut self, request: Request) {
        self.refusal = None;
        self.failure.clone().into_iter().for_each(|why| request.set_error(why));
        if self.completed < self.posted {
            self.after_works.push_back((self.posted, part_of(request)));
        }
    }
}

#[cold]
pub fn outside(rank: impl std::fmt::Display) -> Error {
    let why = format_args!(
        "an operation reached memory that {rank} has not attached to the window, and did nothing"
    );
    Error::new(ErrorKind::Range, why)
}
