//! Polling: completions, and now and then the connector and the device's events. Sleeping on both.

use std::time::{Duration, Instant};

use super::Verbs;
use super::connect::CHECK_THE_FABRIC;
use super::ending::Ending;
use super::endpoint::Phase;
use super::ibv::{Completion, Event};
use super::inbox::Inbox;
use super::sender::Signal;
use super::slots::first_frame;
use crate::poller::Ready;
use crate::{Arm, Error, Flow, Sink};

/// Tokens in the epoll set. Those below are the numbers of endpoints.
pub const CONNECTOR: u64 = u64::MAX;
pub const CHANNEL: u64 = u64::MAX - 1;
pub const EVENTS: u64 = u64::MAX - 2;
pub const BELL: u64 = u64::MAX - 3;

impl Verbs {
    #[inline]
    pub(super) fn advance(&mut self, sink: &mut dyn Sink) -> bool {
        self.end_bursts();
        // Here rather than after the frames, so that an answer does not wait for it.
        self.refill();
        let mut moved = self.complete(sink);
        if self.event_pace.is_due(moved) {
            self.look();
        }
        if !self.operating.is_empty() {
            self.post_operations();
        }
        if self.news || !self.halted.is_empty() {
            moved |= self.report(sink);
            moved |= std::mem::take(&mut self.news);
        }
        moved
    }

    /// Reports verdicts and losses, and tells whether there was anything to do.
    #[cold]
    pub(super) fn report(&mut self, sink: &mut dyn Sink) -> bool {
        let mut moved = false;
        // Burying takes completions, which may bring more verdicts.
        loop {
            moved |= !self.verdicts.is_empty();
            self.verdicts.drain(..).for_each(|(peer, verdict)| sink.tried(peer, verdict));
            moved |= self.bury(sink);
            if self.verdicts.is_empty() {
                return moved;
            }
        }
    }

    #[inline]
    fn refill(&mut self) {
        if let Err(cause) = self.inbox.refill() {
            self.break_down(&cause);
        }
    }

    /// Whether completions wait in the batch.
    #[inline]
    fn fetch(&mut self) -> bool {
        self.adapter.completions.poll(&mut self.batch).unwrap_or_else(|cause| {
            self.break_down(&cause);
            false
        })
    }

    /// Handles one batch of completions, and tells whether there was one.
    #[inline]
    pub(super) fn complete(&mut self, sink: &mut dyn Sink) -> bool {
        let found = self.fetch();
        while let Some(completion) = self.batch.take() {
            // Soft-RoCE keeps the completions of a destroyed queue pair.
            let id = self.by_pair.get(&completion.pair).copied();
            if Inbox::owns(&completion) {
                self.deliver(id, &completion, sink);
            }
            match id {
                Some(id) if !completion.succeeded() => self.fail(id, &completion),
                Some(id) if !Inbox::owns(&completion) => self.sent(id, &completion, sink),
                _ => {}
            }
        }
        found
    }

    #[inline]
    fn deliver(&mut self, id: Option<usize>, completion: &Completion, sink: &mut dyn Sink) {
        // A frame that has overtaken the peer's last note says the same.
        if let Some(id) = id.filter(|&id| self.endpoints[id].phase == Phase::Proved)
            && completion.succeeded()
            && completion.immediate.is_none()
        {
            self.open(id);
        }
        // SAFETY: it is a receive, and a batch gives each completion once.
        let mut message = unsafe { self.inbox.take(completion) };
        let Some(id) = id else { return };
        if let Some(signal) = completion.immediate {
            if completion.succeeded() && signal == Signal::Farewell as u32 {
                self.hear_farewell(id);
            }
            return;
        }
        let Some(peer) = self.endpoints[id].peer else { return };
        while !message.is_empty() {
            match first_frame(message) {
                Some((frame, rest)) if sink.frame(peer, frame) != Flow::Malformed => message = rest,
                _ => {
                    self.halt(id, Error("it sent a malformed frame".into()));
                    self.endpoints[id].peer = None;
                    return;
                }
            }
        }
    }

    fn sent(&mut self, id: usize, completion: &Completion, sink: &mut dyn Sink) {
        let endpoint = &mut self.endpoints[id];
        endpoint.sender.finish(&mut self.outbox, completion.id, |report| report.to(sink));
        if endpoint.phase == Phase::Proving {
            self.proved(id);
        }
        self.take_leave(id);
    }

    #[cold]
    fn fail(&mut self, id: usize, completion: &Completion) {
        // The socket may know a better reason.
        self.hear(id);
        let (endpoint, choice, failure) = (&self.endpoints[id], &self.adapter.choice, completion.failure());
        if endpoint.is_halted() {
            return;
        }
        if endpoint.phase == Phase::Proving {
            // A peer whose own proof came through has more likely died than its port.
            let is_unanswered = completion.unanswered() && !endpoint.heard_proved;
            return self.end(id, Ending::Declined(self.unreached(id, &failure), is_unanswered));
        }
        let why = if completion.unanswered() {
            format!(
                "it does not answer on {choice} ({failure}); {CHECK_THE_FABRIC}, or raise HEADWAY_VERBS_TIMEOUT"
            )
        } else {
            format!("a work request failed on {choice}: {failure}")
        };
        self.halt(id, Error(why));
    }

    /// Attends to whatever makes the descriptor readable, but leaves a sleeper's wake-up in place.
    pub(super) fn look(&mut self) {
        for token in self.poller.look(&mut Ready::new()) {
            match token {
                CHANNEL | BELL if self.armed => {}
                CHANNEL => self.adapter.completions.take_notification(),
                BELL => self.bell.set(None),
                EVENTS => self.take_events(),
                CONNECTOR => {
                    self.poll_connector();
                    self.event_pace.expect_notes();
                }
                id if self.endpoints.get(id as usize).is_some_and(|it| it.phase == Phase::Open) => {
                    self.hear_knock(id as usize);
                }
                id => {
                    self.hear(id as usize);
                    self.event_pace.expect_notes();
                }
            }
        }
    }

    fn take_events(&mut self) {
        while self.broken.is_none()
            && let Some(event) = self.adapter.domain.device.next_event()
        {
            match event {
                Event::Fatal(name) => self.break_down(&name),
                Event::PairFailed(pair, name) => {
                    if let Some(&id) = self.by_pair.get(&pair) {
                        self.halt(
                            id,
                            Error(format!("its queue pair on {} failed: {name}", self.adapter.choice)),
                        );
                    }
                }
                Event::LastReceive(pair) => {
                    // A pair that failed by itself is halted when its completion or event is seen.
                    if let Some(&id) = self.by_pair.get(&pair).filter(|&&id| self.endpoints[id].is_halted()) {
                        self.endpoints[id].phase = Phase::Halted(Instant::now());
                        self.announce();
                    }
                }
                Event::Harmless => {}
            }
        }
    }

    /// Makes a change that no completion shows known to the next poll, and to a sleeper.
    pub(super) fn announce(&mut self) {
        self.news = true;
        if self.armed {
            self.bell.set(Some(Duration::ZERO));
        }
    }

    pub(super) fn prepare_sleep(&mut self) -> Arm {
        self.end_bursts();
        self.refill();
        self.post_operations();
        self.armed = true;
        if self.broken.is_none()
            && let Err(cause) = self.adapter.completions.notify()
        {
            self.break_down(&cause);
        }
        // What completed before the request for notification gives none.
        if self.fetch() || self.news {
            return Arm::Busy;
        }
        Arm::Armed(self.next_burial().map(|time| time.saturating_duration_since(Instant::now())))
    }
}
