//! One connection on its way through the handshake.

use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::time::Instant;

use rustix::io::Errno;

use super::call::Call;
use super::dial::Setback;
use super::handshake::{self, Failure, Handshake, Step};
use super::socket;

/// Who made a connection, and how far it has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    /// This process, by the dial's route of that number.
    Dialled { call: Call, route: usize, connected: bool },
    /// This process, only to learn whether the host at that route's address answers.
    Probe { call: Call, route: usize },
    /// Somebody who has proved nothing yet.
    Stranger { since: Instant },
    /// A peer, which has yet to confirm that it keeps this connection.
    Welcomed { call: Call },
}

/// Why an attempt ended.
#[derive(Clone, Copy, Debug)]
pub(super) enum Ended {
    Socket(Errno),
    Handshake(Failure),
}

impl Ended {
    /// What a dial should make of it.
    pub(super) fn setback(self) -> (Setback, String) {
        match self {
            Self::Handshake(failure @ Failure::Busy) => (Setback::Passing, failure.to_string()),
            Self::Handshake(failure) => (Setback::Absent, failure.to_string()),
            Self::Socket(errno) => {
                let setback = match errno {
                    Errno::CONNREFUSED | Errno::MFILE | Errno::NFILE => Setback::Absent,
                    Errno::TIMEDOUT => Setback::Silence,
                    Errno::AFNOSUPPORT => Setback::Lasting,
                    // This includes a hang-up: an acceptor drops a dialler that is slow to prove itself.
                    _ => Setback::Passing,
                };
                (setback, socket::explain(errno))
            }
        }
    }
}

pub(super) struct Attempt {
    pub(super) socket: OwnedFd,
    pub(super) origin: Origin,
    pub(super) handshake: Handshake,
}

impl Attempt {
    /// The call that this attempt serves, if that is known.
    pub(super) fn call(&self) -> Option<Call> {
        match self.origin {
            Origin::Dialled { call, .. } | Origin::Probe { call, .. } | Origin::Welcomed { call } => {
                Some(call)
            }
            Origin::Stranger { .. } => None,
        }
    }

    /// Sends what the handshake has to say after `outcome`. A new socket always has room for so little.
    pub(super) fn speak(&mut self, outcome: Result<Step, Failure>) -> Result<Step, Ended> {
        let output = self.handshake.take_output();
        let sent = if output.is_empty() { Ok(0) } else { socket::send(&self.socket, &output) };
        let step = outcome.map_err(Ended::Handshake)?;
        if sent.map_err(Ended::Socket)? < output.len() {
            return Err(Ended::Socket(Errno::NOBUFS));
        }
        Ok(step)
    }

    /// Goes as far as the bytes that have come allow.
    pub(super) fn advance(&mut self) -> Result<Step, Ended> {
        let mut room = [MaybeUninit::uninit(); handshake::LONGEST];
        let mut step = self.speak(Ok(Step::More))?;
        while step == Step::More {
            let room = &mut room[..self.handshake.wanted()];
            let bytes = socket::receive(&self.socket, room).map_err(Ended::Socket)?;
            if bytes.is_empty() {
                break;
            }
            let outcome = self.handshake.feed(bytes);
            step = self.speak(outcome)?;
        }
        Ok(step)
    }
}
