//! Taking connections in, without letting strangers use up descriptors or keep peers out.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustix::io::Errno;

use super::attempt::Origin;
use super::{Connector, LISTENER, handshake, socket};
use crate::poller::Interest;

/// The most connections that have proved nothing. Further ones wait in the kernel's queue.
const STRANGERS: usize = 128;
/// How long such a connection keeps its place when others wait for one.
const GRACE: Duration = Duration::from_millis(50);
/// How long it stays otherwise. A peer that is dropped for being slow dials again.
const STAY: Duration = Duration::from_secs(10);

impl Connector {
    fn strangers(&self) -> impl Iterator<Item = (Instant, usize)> {
        self.attempts.iter().filter_map(|(number, attempt)| match attempt.origin {
            Origin::Stranger { since } => Some((since, number)),
            _ => None,
        })
    }

    /// Takes some of the connections that wait at the listener of that number.
    pub(super) fn accept(&mut self, listener: usize, now: Instant) {
        self.keep_spare();
        for _ in 0..STRANGERS {
            if self.strangers().count() >= STRANGERS && !self.make_room(now) {
                return;
            }
            match socket::accept(&self.listeners.sockets[listener]) {
                Ok(socket) => {
                    if let Ok(number) = self.begin(socket, Origin::Stranger { since: now }) {
                        self.advance(number, now);
                    }
                }
                Err(Errno::AGAIN) => return,
                Err(Errno::MFILE | Errno::NFILE) if self.strangers().next().is_some() => {
                    if !self.make_room(now) {
                        return;
                    }
                }
                Err(why @ (Errno::MFILE | Errno::NFILE)) => return self.turn_away(listener, why, now),
                Err(Errno::CONNABORTED | Errno::INTR) => {}
                Err(_) => return self.pause(now),
            }
        }
    }

    /// Drops the oldest stranger if it has had its grace, and else stops accepting for a moment.
    fn make_room(&mut self, now: Instant) -> bool {
        let oldest = self.strangers().min().filter(|&(since, _)| since + GRACE <= now);
        match oldest {
            Some((_, number)) => self.abandon(number, &[]),
            None => self.pause(now),
        }
        oldest.is_some()
    }

    /// Spends the spare descriptor on telling a dialler that there is no other, so that it does not hang.
    fn turn_away(&mut self, listener: usize, why: Errno, now: Instant) {
        self.spare = None;
        let accepted = socket::accept(&self.listeners.sockets[listener]).map(|socket| {
            let _ = socket::send(&socket, &handshake::full_house());
            socket::end(socket);
        });
        self.keep_spare();
        // The kernel looks for a descriptor before it looks for a connection, so there may be none.
        if accepted != Err(Errno::AGAIN) {
            self.directory.turn_away(why.into());
        }
        if accepted.is_err() {
            self.pause(now);
        }
    }

    fn keep_spare(&mut self) {
        self.spare = self.spare.take().or_else(|| self.timer.as_fd().try_clone_to_owned().ok());
    }

    fn pause(&mut self, now: Instant) {
        self.paused_until = Some(now + GRACE);
        self.ask_listeners(Interest::empty());
    }

    fn ask_listeners(&self, interest: Interest) {
        for (number, listener) in self.listeners.sockets.iter().enumerate() {
            self.poller.change(listener, LISTENER + number as u64, interest);
        }
    }

    /// Drops the strangers that have stayed too long and ends a pause. Tells when to do so again.
    pub(super) fn tend_strangers(&mut self, now: Instant) -> Option<Instant> {
        for (_, number) in self.strangers().filter(|&(since, _)| since + STAY <= now).collect::<Vec<_>>() {
            self.abandon(number, &[]);
        }
        if self.paused_until.take_if(|until| *until <= now).is_some() {
            self.ask_listeners(Interest::IN);
        }
        self.strangers().map(|(since, _)| since + STAY).chain(self.paused_until).min()
    }
}
