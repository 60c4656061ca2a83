//! What a poll does: reads what has come, takes new connections, and tends the endpoints that need it.

use std::time::Duration;

use super::driver::Event;
use super::endpoint::{BULK, Stage};
use super::{ALARM, Tcp, sending};
use crate::{Error, Sink};

/// The first and the longest pause between looks at an endpoint that is leaving. The kernel does not tell when
/// the last byte has been acknowledged.
pub(super) const FIRST_PAUSE: Duration = Duration::from_micros(250);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

impl Tcp {
    /// Has the next poll tend the endpoint of `token`, and wakes a sleeper for that.
    pub(super) fn attend(&mut self, token: u64) {
        self.untended.push(token);
        if self.armed {
            self.alarm.set(Some(Duration::ZERO));
        }
    }

    /// Reads the busy endpoint, if there is one, and tells whether anything came.
    #[inline]
    pub(super) fn read_busy_endpoint(&mut self, sink: &mut dyn Sink) -> bool {
        self.busy_poll.polled();
        let Some(endpoint) = self.busy_poll.chosen.and_then(|token| self.endpoints.get(token)) else {
            return false;
        };
        if !endpoint.receive(&mut self.room, sink) {
            return false;
        }
        self.busy_poll.arrived(endpoint.token);
        self.owed.note(endpoint);
        if endpoint.has_just_ended() {
            self.untended.push(endpoint.token);
        }
        true
    }

    /// Gives the busy endpoint back to the driver, and takes the one that deserves it, if any.
    #[cold]
    pub(super) fn change_busy_endpoint(&mut self) {
        if let Some(endpoint) = self.busy_poll.chosen.take().and_then(|token| self.endpoints.get(token))
            && let Some(Err(error)) =
                endpoint.frames.socket().map(|socket| self.driver.add(socket, endpoint.token))
        {
            endpoint.fail(error);
            self.untended.push(endpoint.token);
        }
        if self.armed {
            self.busy_poll.end_streak();
        }
        self.busy_poll.chosen = self.busy_poll.deserving();
        if let Some(endpoint) = self.busy_poll.chosen.and_then(|token| self.endpoints.get(token))
            && let Some(socket) = endpoint.frames.socket()
        {
            self.driver.remove(socket, endpoint.token);
        }
    }

    /// Asks the driver, and tells whether it had anything.
    pub(super) fn look(&mut self, sink: &mut dyn Sink) -> bool {
        let Self { driver, endpoints, room, busy_poll, owed, untended, .. } = self;
        let (mut found, mut at_connector, mut alarmed) = (false, false, false);
        driver.look(&mut |event| {
            found = true;
            match event {
                Event::Connector => at_connector = true,
                Event::Other(ALARM) => alarmed = true,
                Event::Other(token) => untended.push(token),
                Event::Sent(token, outbox, sent) => {
                    untended.extend(sending::take_back(endpoints, token, outbox, sent));
                }
                Event::Readable(token) | Event::Received(token, _) => {
                    let Some(endpoint) = endpoints.get(token) else { return };
                    match event {
                        Event::Received(_, received) => endpoint.deliver(received, sink),
                        _ => _ = endpoint.receive(room, sink),
                    }
                    busy_poll.arrived(token);
                    owed.note(endpoint);
                    untended.extend(endpoint.has_just_ended().then_some(token));
                }
            }
        });
        if at_connector {
            self.admit();
        }
        if alarmed {
            self.pause = (2 * self.pause).min(LONGEST_PAUSE);
            self.see_off();
        }
        found
    }

    /// Takes the connections that the connector has made or given up.
    fn admit(&mut self) {
        for (call, outcome) in self.connector.poll().into_iter().filter(|(call, _)| call.purpose <= BULK) {
            let endpoint = self.endpoints.to(call.peer);
            if let Err(error) =
                outcome.and_then(|socket| endpoint.adopt(call.purpose, socket, &mut self.driver))
            {
                endpoint.fail(error);
            }
            self.untended.push(endpoint.token);
        }
    }

    /// Tends the endpoints that need it, and tells whether there were any.
    #[inline]
    pub(super) fn tend_all(&mut self, sink: &mut dyn Sink) -> bool {
        let any = !self.untended.is_empty();
        while let Some(token) = self.untended.pop() {
            self.tend(token, sink);
        }
        any
    }

    fn tend(&mut self, token: u64, sink: &mut dyn Sink) {
        let Some(endpoint) = self.endpoints.get(token).filter(|endpoint| endpoint.stage != Stage::Lost)
        else {
            return;
        };
        if endpoint.blocked {
            endpoint.send();
        }
        endpoint.move_bulk(&self.targets, &self.driver, sink);
        if let Err(error) = endpoint.ask_for_room(&self.driver) {
            endpoint.fail(error);
        }
        if endpoint.doom.is_some() {
            // The trouble may have been met elsewhere, with the peer's last frames still unread.
            endpoint.frames.hang_up();
            if self.driver.is_polling() && endpoint.is_reading() {
                // The ring reports them, and then the end.
                return;
            }
            while endpoint.receive(&mut self.room, sink) {}
        }
        if let Some(why) = endpoint.doom.take() {
            endpoint.end(&mut self.driver);
            if endpoint.stage == Stage::InUse {
                endpoint.stage = Stage::Lost;
                sink.lost(endpoint.peer, Error(why));
            }
        } else if endpoint.has_just_ended() {
            endpoint.end_frames(&mut self.driver);
        }
        if self.leaving.contains(&token) {
            self.see_off();
        }
    }

    /// Ends the leaving endpoints that have delivered all, and sets the alarm to look at the rest again.
    pub(super) fn see_off(&mut self) {
        self.leaving.retain(|&token| {
            let Some(endpoint) = self.endpoints.get(token) else { return false };
            if !endpoint.is_delivered() {
                return true;
            }
            endpoint.end(&mut self.driver);
            if endpoint.stage == Stage::Forgotten {
                self.endpoints.remove(token);
            }
            false
        });
        let waking = self.armed && !self.untended.is_empty();
        self.alarm.set(waking.then_some(Duration::ZERO).or((!self.leaving.is_empty()).then_some(self.pause)));
    }
}
