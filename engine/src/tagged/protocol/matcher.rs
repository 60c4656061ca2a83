//! The lane's side of a context: where its receives and messages wait.

use std::sync::{Arc, OnceLock};

use headway_matching::exact::{self, Entry, Owner, Posters};
use headway_matching::{Ordered, Pattern};
use headway_sync::atomic::Ordering::Relaxed;
use headway_sync::atomic::{AtomicBool, AtomicU64};
use headway_transport::{Peer, SHORT};

use super::arrival::{Arrival, Payload, Summary};
use super::members::Members;
use crate::core::Request;
use crate::error::{Error, Result};
use crate::reporter::Reporter;

/// What threads use of a matcher without the lane.
#[derive(Default)]
pub struct Open {
    pub posters: OnceLock<Posters<Arrival>>,
    /// Whether threads post without the lane. It is set once, in the lane, by a release store that follows the
    /// move of all entries into the table.
    pub is_shared: AtomicBool,
    /// Credit for messages taken without the lane: a peer in the upper half, and bytes.
    pub owed: AtomicU64,
}

/// Whose death the network will notice.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Monitored {
    /// The senders that the waiting receives name. The next receive takes the general path, which ends this.
    #[default]
    Senders,
    /// Perhaps not those of the latest receives.
    Stale,
    Everybody,
}

/// Everything waits in `exact` if the matcher `is_exact`, else in `ordered`. One thread is served best by
/// queues, so only a matcher that `is_shared` becomes exact. Its neighbour in memory may be another lane's.
#[derive(Default)]
#[repr(align(64))]
pub struct Matcher {
    pub id: u32,
    pub is_exact: bool,
    /// Whether its assertions allow that.
    pub wants_exact: bool,
    /// Whether threads have come to post without the lane.
    pub is_shared: bool,
    /// Whether the straight line is open to receives. Only [`set`](Self::set) changes it and the next two.
    is_quick: bool,
    /// Whether receives must take the general path for good, as after the loss of a member.
    pub needs_care: bool,
    pub monitored: Monitored,
    pub ordered: Ordered<Request, Arrival>,
    exact: Option<Owner<Arrival>>,
    pub open: Arc<Open>,
    /// The first thread that posted since order was waived.
    poster: usize,
    /// Blocking probes, oldest first.
    pub probes: Vec<Request>,
    pub members: Members,
    pub name: String,
    /// Tells what the tags of an internal context stand for.
    pub reporter: Option<Arc<dyn Reporter>>,
}

fn request(token: u64) -> Option<Request> {
    // SAFETY: only requests' tokens are posted.
    unsafe { Request::from_token(token) }
}

impl Matcher {
    pub fn new(id: u32) -> Self {
        Self { id, ..Self::default() }
    }

    pub fn set(&mut self, needs_care: bool, monitored: Monitored) {
        (self.needs_care, self.monitored) = (needs_care, monitored);
        self.is_quick = !needs_care && monitored != Monitored::Senders && !self.is_exact;
    }

    fn use_table(&mut self, is_exact: bool) {
        self.is_exact = is_exact;
        self.set(self.needs_care, self.monitored);
    }

    /// Leaves a receive, if that takes only a few stores.
    #[inline(always)]
    pub fn try_leave(&mut self, pattern: Pattern, request: Request) -> bool {
        self.is_quick && self.ordered.try_leave_receive(pattern, request)
    }

    /// Takes the message for a receive, if it is short, needs no answer, and `take` accepts it.
    #[inline(always)]
    pub fn take_short_message(
        &mut self,
        pattern: Pattern,
        mut take: impl FnMut(&Summary, &[u8; SHORT]) -> bool,
    ) -> bool {
        let wanted = |Arrival { summary, payload }: &Arrival| matches!(payload, Payload::Short(bytes) if summary.send == 0 && take(summary, bytes));
        // A short payload owns nothing, and forgetting it spares the copy out of its place.
        self.is_quick && self.ordered.take_message_if(pattern, wanted).map(std::mem::forget).is_some()
    }

    /// Leaves a short message, if nothing but the ordered matcher need know, and gives the place for its bytes.
    #[inline(always)]
    pub fn leave_short_message(&mut self, summary: Summary) -> Option<&mut [u8; SHORT]> {
        if self.is_exact || !self.probes.is_empty() {
            return None;
        }
        let arrival =
            self.ordered.leave_message(summary.key, Arrival { summary, payload: Payload::Short([0; SHORT]) });
        let Payload::Short(bytes) = &mut arrival.payload else { unreachable!("it has just been made short") };
        Some(bytes)
    }

    /// Notes that `thread` posts. Tells whether threads are to post without the lane from now on, as they do once
    /// several post, or if the lane is `contended`.
    #[inline]
    pub fn becomes_shared(&mut self, thread: usize, contended: bool) -> bool {
        let becomes = self.wants_exact
            && !self.is_shared
            && (![0, thread].contains(&std::mem::replace(&mut self.poster, thread)) || contended);
        self.is_shared |= becomes;
        becomes
    }

    /// The receive for a message with this `key`.
    #[inline(always)]
    pub fn take_receive(&mut self, key: u64) -> Option<Request> {
        self.ordered.take_first_receive(key).or_else(|| {
            (self.is_exact || self.ordered.has_receives()).then(|| self.search_receives(key)).flatten()
        })
    }

    #[inline(never)]
    fn search_receives(&mut self, key: u64) -> Option<Request> {
        match self.exact.as_mut().filter(|_| self.is_exact) {
            // If the table is short of memory, `leave_message` deals with that.
            Some(table) => request(table.take_receive(key).ok()??),
            None => self.ordered.take_receive(key),
        }
    }

    /// Leaves a message, or returns it with a receive that was posted since [`take_receive`](Self::take_receive).
    #[inline(always)]
    pub fn leave_message(&mut self, mut arrival: Arrival) -> Option<(Request, Arrival)> {
        let key = arrival.summary.key;
        if let Some(table) = self.exact.as_mut().filter(|_| self.is_exact) {
            match table.deliver(key, arrival) {
                Ok(met) => return met.and_then(|(token, arrival)| Some((request(token)?, arrival))),
                Err((_, refused)) => arrival = refused,
            }
            self.make_ordered();
            if let Some(request) = self.ordered.take_receive(key) {
                return Some((request, arrival));
            }
        }
        self.ordered.leave_message(key, arrival);
        None
    }

    /// Takes the message for a receive, or else leaves the receive.
    #[inline(always)]
    pub fn post(&mut self, pattern: Pattern, request: Request) -> Result<Option<Arrival>> {
        let full = || Error::no_memory("another receive");
        if let Some(posters) = self.exact_for(pattern).and_then(|matcher| matcher.open.posters.get()) {
            return posters.post(pattern.bits(), request.token()).map_err(|_| full());
        }
        self.keep_order_for(pattern);
        let arrival = self.ordered.take_message(pattern);
        if arrival.is_none() {
            self.ordered.reserve_receive().map_err(|_| full())?;
            self.ordered.leave_receive(pattern, request);
        }
        Ok(arrival)
    }

    #[inline(always)]
    fn exact_for(&self, pattern: Pattern) -> Option<&Self> {
        (self.is_exact && pattern.bits() & (Pattern::ANY_SOURCE | Pattern::ANY_TAG) == 0).then_some(self)
    }

    /// A wildcard can get here if it raced with the assertion that forbids it.
    #[inline(always)]
    fn keep_order_for(&mut self, pattern: Pattern) {
        if self.is_exact && self.exact_for(pattern).is_none() {
            self.make_ordered();
        }
    }

    pub fn peek_message(&mut self, pattern: Pattern) -> Option<Summary> {
        self.keep_order_for(pattern);
        match self.exact.as_mut().filter(|_| self.is_exact) {
            Some(table) => table.peek(pattern.bits()).ok()?,
            None => self.ordered.peek_message(pattern).map(|arrival| arrival.summary),
        }
    }

    pub fn take_message(&mut self, pattern: Pattern) -> Option<Arrival> {
        self.keep_order_for(pattern);
        match self.exact.as_mut().filter(|_| self.is_exact) {
            Some(table) => table.take_message(pattern.bits()).ok()?,
            None => self.ordered.take_message(pattern),
        }
    }

    pub fn remove_message(&mut self, key: u64, wanted: impl Fn(&Summary) -> bool) -> Option<Arrival> {
        if let Some(table) = self.exact.as_mut().filter(|_| self.is_exact) {
            match table.remove_message(key, &wanted) {
                Ok(arrival) => return arrival,
                Err(_) => self.make_ordered(),
            }
        }
        self.ordered.remove_message(key, |arrival| wanted(&arrival.summary))
    }

    /// Removes a receive or a probe, and tells whether it was still there.
    pub fn remove(&mut self, pattern: Pattern, request: Request) -> bool {
        if let Some(at) = self.probes.iter().position(|&probe| probe == request) {
            self.probes.remove(at);
            return true;
        }
        if let Some(table) = self.exact.as_mut().filter(|_| self.is_exact) {
            match table.remove_receive(pattern.bits(), request.token()) {
                Ok(removed) => return removed,
                Err(_) => self.make_ordered(),
            }
        }
        self.ordered.remove_receive(pattern, request)
    }

    /// The waiting receives and probes, and the waiting messages.
    pub fn contents(&mut self, with_messages: bool) -> (Vec<(Pattern, Request)>, Vec<Summary>) {
        let probes = self.probes.iter().map(|&probe| (Pattern::from_bits(probe.body().key.get()), probe));
        let mut receives: Vec<_> = self.ordered.receives().chain(probes).collect();
        let mut messages: Vec<_> =
            self.ordered.messages().take_while(|_| with_messages).map(|arrival| arrival.summary).collect();
        if let Some(table) = self.exact.as_mut().filter(|_| self.is_exact) {
            table.for_each(|key, entry| match entry {
                Entry::Receive(token) => {
                    receives.extend(request(token).map(|request| (Pattern::from_bits(key), request)))
                }
                Entry::Message(summary) => messages.extend(with_messages.then_some(summary)),
            });
        }
        (receives, messages)
    }

    /// Moves everything to the ordered matcher, messages in their order of arrival.
    #[cold]
    pub fn make_ordered(&mut self) {
        let Some(table) = self.exact.as_mut().filter(|_| self.is_exact) else { return };
        let mut arrivals = Vec::new();
        table.close(|key, entry| match entry {
            Entry::Receive(token) => request(token)
                .into_iter()
                .for_each(|it| self.ordered.leave_receive(Pattern::from_bits(key), it)),
            Entry::Message(arrival) => arrivals.push(arrival),
        });
        self.use_table(false);
        arrivals.sort_by_key(|arrival| arrival.summary.serial);
        for arrival in arrivals {
            self.ordered.leave_message(arrival.summary.key, arrival);
        }
    }

    /// Empties the matcher and makes it exact, unless a wildcard waits or memory is short. The caller
    /// must put back what this returns.
    pub fn make_exact(&mut self) -> (Vec<(Pattern, Request)>, Vec<Arrival>) {
        let has_wildcard =
            self.ordered.receives().any(|(pattern, _)| pattern.source().is_none() || pattern.tag().is_none());
        if self.is_exact || has_wildcard {
            return Default::default();
        }
        if self.exact.is_none()
            && let Ok((posters, owner)) = exact::new()
        {
            self.open.posters.get_or_init(|| posters);
            self.exact = Some(owner);
        }
        let is_open = self.exact.as_mut().is_some_and(|table| table.reopen().is_ok());
        self.use_table(is_open);
        if self.is_exact { std::mem::take(&mut self.ordered).into_entries() } else { Default::default() }
    }

    /// The credit that threads have gathered in `open`.
    pub fn take_owed(&self) -> (headway_transport::Peer, usize) {
        let owed = self.open.owed.swap(0, Relaxed);
        (Peer((owed >> 32) as u32), owed as u32 as usize)
    }
}
