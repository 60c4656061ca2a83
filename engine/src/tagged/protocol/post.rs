//! Matching in the lane: posting receives and probes, and leaving messages.

use headway_matching::Pattern;
use headway_sync::atomic::Ordering::Release;

use super::arrival::{Arrival, Payload, Summary};
use super::deliver::deliver;
use super::state::{CLAIMING, Tagged};
use crate::core::{Core, Request, cost};
use crate::error::{Error, Result};

/// The context and the pattern of a receive or a probe that has met no message.
#[inline(always)]
pub fn wanted(request: Request) -> (u32, Pattern) {
    (request.body().context.get(), Pattern::from_bits(request.body().key.get()))
}

impl Tagged {
    /// Matches a receive whose body is filled in, or leaves it to wait.
    #[inline]
    pub fn post(&mut self, core: &mut Core, request: Request) {
        let (context, pattern) = wanted(request);
        let matcher =
            self.matchers.for_receive(context).filter(|_| !core.is_stopped).ok_or_else(Error::stopped);
        match matcher.and_then(|matcher| matcher.post(pattern, request)) {
            Ok(Some(arrival)) => self.meet(core, request, arrival),
            Ok(None) => {
                self.note_posted(core, request);
                if core.has_losses {
                    self.fail_if_hopeless(core, request);
                }
            }
            Err(why) => core.fail(request, why),
        }
    }

    /// Takes a receive or a probe out of its matcher, and tells whether it was still there.
    pub fn unpost(&mut self, request: Request) -> bool {
        let (context, pattern) = wanted(request);
        self.matchers.get(context).is_some_and(|matcher| matcher.remove(pattern, request))
    }

    /// The oldest waiting message for `pattern`, and if `claiming` the message itself.
    pub fn look(
        &mut self,
        core: &Core,
        (context, pattern): (u32, Pattern),
        claiming: bool,
    ) -> Result<Option<(Summary, Option<Arrival>)>> {
        let matcher = self.matchers.get(context).ok_or_else(Error::stopped)?;
        let found = match claiming {
            true => matcher.take_message(pattern).map(|arrival| (arrival.summary, Some(arrival))),
            false => matcher.peek_message(pattern).map(|summary| (summary, None)),
        };
        if found.is_none() {
            self.check_hope(core, (context, pattern))?;
        }
        Ok(found)
    }

    /// Completes a probe whose body is filled in, or leaves it to wait.
    pub fn probe(&mut self, core: &mut Core, request: Request) {
        let body = request.body();
        match self.look(core, wanted(request), body.stage.get() == CLAIMING) {
            Ok(Some((summary, claimed))) => {
                body.key.set(summary.key);
                body.len.set(summary.len);
                if let Some(arrival) = claimed {
                    request.with_extra(|extra| extra.result = Some(Box::new(arrival)));
                }
                core.complete(request);
            }
            Ok(None) => self
                .matchers
                .for_receive(body.context.get())
                .into_iter()
                .for_each(|it| it.probes.push(request)),
            Err(why) => core.fail(request, why),
        }
    }

    /// Lets the waiting probes of `context` look again.
    #[cold]
    pub fn answer_probes(&mut self, core: &mut Core, context: u32) {
        let probes = self.matchers.get(context).map(|matcher| std::mem::take(&mut matcher.probes));
        probes.into_iter().flatten().for_each(|request| self.probe(core, request));
    }

    /// Leaves a message for which no receive was found.
    #[inline(always)]
    pub fn leave(&mut self, core: &mut Core, context: u32, arrival: Arrival) {
        let Some(matcher) = self.matchers.get(context) else { return self.discard(core, arrival) };
        let has_probes = !matcher.probes.is_empty();
        if let Some((request, arrival)) = matcher.leave_message(arrival) {
            self.meet(core, request, arrival);
        } else if has_probes | self.observer.is_present {
            self.gauge(core);
            self.answer_probes(core, context);
        }
    }

    /// Matches a message that no longer depends on its frame, or leaves it.
    pub fn arrive(&mut self, core: &mut Core, context: u32, arrival: Arrival) {
        match self.matchers.take_receive(context, arrival.summary.key) {
            Some(request) => self.meet(core, request, arrival),
            None => self.leave(core, context, arrival),
        }
    }

    /// Gives such a message to its receive.
    #[inline]
    pub fn meet(&mut self, core: &mut Core, request: Request, arrival: Arrival) {
        let summary = arrival.summary;
        if let Payload::Incoming(id) = arrival.payload {
            return self.meet_incoming(core, request, id);
        }
        self.note_met(core, request, &summary);
        match (arrival.bytes(), &arrival.payload) {
            (Some(bytes), _) => deliver(core, request, &summary, bytes),
            (None, &Payload::Remote(key)) => return self.pull(core, request, summary, key),
            (None, _) => core.fail(request, Error::no_memory("a message that arrived before its receive")),
        }
        acknowledge(core, &summary);
        core.unhold(summary.peer, cost(summary.len));
        self.store.recycle(arrival.payload);
    }

    /// Drops a message that nothing can receive any more. A sender that waits for the match can still withdraw it.
    pub fn discard(&mut self, core: &mut Core, Arrival { summary, payload }: Arrival) {
        self.discarded.extend((summary.send != 0).then_some((summary.peer, summary.send)));
        match payload {
            Payload::Incoming(id) => self.discard_incoming(core, id),
            Payload::Remote(_) => {}
            _ => core.unhold(summary.peer, cost(summary.len)),
        }
    }

    /// Ends the matcher `id` once no receive waits in it.
    pub fn close(&mut self, core: &mut Core, id: u32) {
        let Some(matcher) = self.matchers.close(id) else { return };
        if let (peer, owed @ 1..) = matcher.take_owed() {
            core.unhold(peer, owed);
        }
        matcher.ordered.into_entries().1.into_iter().for_each(|arrival| self.discard(core, arrival));
    }

    /// Notes that `thread` is about to post in the matcher `id`, whose lane may be `contended`.
    #[inline]
    pub fn note_poster(&mut self, core: &mut Core, id: u32, thread: usize, contended: bool) {
        if self.observer.tracer.is_none()
            && self.matchers.get(id).is_some_and(|matcher| matcher.becomes_shared(thread, contended))
        {
            self.set_exact(core, id, true);
            self.matchers.get(id).into_iter().for_each(|matcher| matcher.open.is_shared.store(true, Release));
        }
    }

    /// Notes whether a matcher may use the lock-free table. A shared one moves there or back, with all that waits in it.
    pub fn set_exact(&mut self, core: &mut Core, id: u32, exact: bool) {
        let Some(matcher) = self.matchers.get(id) else { return };
        matcher.wants_exact = exact;
        // Only the ordered matcher knows its lengths.
        if !exact || !matcher.is_shared || self.observer.levels.is_some() {
            return matcher.make_ordered();
        }
        let (receives, arrivals) = matcher.make_exact();
        receives.into_iter().for_each(|(_, request)| self.post(core, request));
        arrivals.into_iter().for_each(|arrival| self.leave(core, id, arrival));
    }
}

/// Tells a synchronous sender, whose payload came with its announcement, of the match.
#[inline(always)]
pub fn acknowledge(core: &mut Core, summary: &Summary) {
    if summary.send != 0 {
        core.decline(summary.peer, summary.send, summary.len);
    }
}
