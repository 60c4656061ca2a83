//! What a poll does: reads what has come, takes new connections, and tends the links that need it.

use std::time::Duration;

use super::driver::Event;
use super::link::{BULK, Stage};
use super::{ALARM, Tcp};
use crate::{Error, Sink};

/// The first and the longest pause between looks at a link that is leaving. The kernel does not tell when
/// the last byte has been acknowledged.
pub(super) const FIRST_PAUSE: Duration = Duration::from_micros(250);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

impl Tcp {
    /// Has the next poll tend the link of `token`, and wakes a sleeper for that.
    pub(super) fn attend(&mut self, token: u64) {
        self.untended.push(token);
        if self.armed {
            self.alarm.set(Some(Duration::ZERO));
        }
    }

    /// Reads the hot link, if there is one, and tells whether anything came.
    #[inline]
    pub(super) fn read_hot(&mut self, sink: &mut dyn Sink) -> bool {
        self.heat.polled();
        let Some(link) = self.heat.hot.and_then(|token| self.links.get(token)) else { return false };
        if !link.receive(&mut self.room, sink) {
            return false;
        }
        self.heat.arrived(link.token);
        if link.has_just_ended() {
            self.untended.push(link.token);
        }
        true
    }

    /// Gives the hot link back to the driver, and takes the one that deserves it, if any.
    #[cold]
    pub(super) fn change_heat(&mut self) {
        if let Some(link) = self.heat.hot.take().and_then(|token| self.links.get(token))
            && let Some(Err(error)) = link.frames.socket().map(|socket| self.driver.add(socket, link.token))
        {
            link.fail(error);
            self.untended.push(link.token);
        }
        if self.armed {
            self.heat.cool();
        }
        self.heat.hot = self.heat.deserving();
        if let Some(link) = self.heat.hot.and_then(|token| self.links.get(token))
            && let Some(socket) = link.frames.socket()
        {
            self.driver.remove(socket, link.token);
        }
    }

    /// Asks the driver, and tells whether it had anything.
    pub(super) fn look(&mut self, sink: &mut dyn Sink) -> bool {
        let Self { driver, links, room, heat, untended, .. } = self;
        let (mut found, mut at_gate, mut alarmed) = (false, false, false);
        driver.look(&mut |event| {
            found = true;
            match event {
                Event::Gate => at_gate = true,
                Event::Other(ALARM) => alarmed = true,
                Event::Other(token) => untended.push(token),
                Event::Readable(token) | Event::Received(token, _) => {
                    let Some(link) = links.get(token) else { return };
                    match event {
                        Event::Received(_, received) => link.deliver(received, sink),
                        _ => _ = link.receive(room, sink),
                    }
                    heat.arrived(token);
                    untended.extend(link.has_just_ended().then_some(token));
                }
            }
        });
        if at_gate {
            self.admit();
        }
        if alarmed {
            self.pause = (2 * self.pause).min(LONGEST_PAUSE);
            self.see_off();
        }
        found
    }

    /// Takes the connections that the gate has made or given up.
    fn admit(&mut self) {
        for (call, outcome) in self.gate.poll().into_iter().filter(|(call, _)| call.purpose <= BULK) {
            let link = self.links.to(call.peer);
            if let Err(error) = outcome.and_then(|socket| link.adopt(call.purpose, socket, &mut self.driver))
            {
                link.fail(error);
            }
            self.untended.push(link.token);
        }
    }

    /// Tends the links that need it, and tells whether there were any.
    #[inline]
    pub(super) fn tend_all(&mut self, sink: &mut dyn Sink) -> bool {
        let any = !self.untended.is_empty();
        while let Some(token) = self.untended.pop() {
            self.tend(token, sink);
        }
        any
    }

    fn tend(&mut self, token: u64, sink: &mut dyn Sink) {
        let Some(link) = self.links.get(token).filter(|link| link.stage != Stage::Lost) else { return };
        if link.blocked {
            link.send();
        }
        link.move_bulk(&self.targets, &self.driver, sink);
        if let Err(error) = link.ask_for_room(&self.driver) {
            link.fail(error);
        }
        if link.doom.is_some() {
            // The trouble may have been met elsewhere, with the peer's last frames still unread.
            link.frames.hang_up();
            while link.receive(&mut self.room, sink) {}
        }
        if let Some(why) = link.doom.take() {
            link.end(&mut self.driver);
            if link.stage == Stage::InUse {
                link.stage = Stage::Lost;
                sink.lost(link.peer, Error(why));
            }
        } else if link.has_just_ended() {
            link.end_frames(&mut self.driver);
        }
        if self.leaving.contains(&token) {
            self.see_off();
        }
    }

    /// Ends the leaving links that have delivered all, and sets the alarm to look at the rest again.
    pub(super) fn see_off(&mut self) {
        self.leaving.retain(|&token| {
            let Some(link) = self.links.get(token) else { return false };
            if !link.is_delivered() {
                return true;
            }
            link.end(&mut self.driver);
            if link.stage == Stage::Forgotten {
                self.links.remove(token);
            }
            false
        });
        let waking = self.armed && !self.untended.is_empty();
        self.alarm.set(waking.then_some(Duration::ZERO).or((!self.leaving.is_empty()).then_some(self.pause)));
    }
}
