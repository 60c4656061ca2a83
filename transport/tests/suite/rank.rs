//! One rank of a test: a network, and a record of what its polls found.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use headway_transport::{Arm, Buffer, Error, Flow, Network, NoRoom, ONE_LINE, Peer, Sink};

/// Long enough for an emulated machine under load. A sleep this long means a lost wake-up.
const DEADLINE: Duration = Duration::from_secs(120);
/// A frame that the sink calls malformed.
pub const MALFORMED: &[u8] = b"malformed";

#[derive(Default)]
pub struct Seen {
    pub frames: VecDeque<(Peer, Vec<u8>)>,
    pub transferred: Vec<u64>,
    pub completed: Vec<u64>,
    pub landed: Vec<(u64, usize)>,
    pub lost: Vec<(Peer, Error)>,
}

impl Sink for Seen {
    fn frame(&mut self, peer: Peer, frame: &[u8]) -> Flow {
        assert!(self.lost.iter().all(|(lost, _)| *lost != peer), "a frame came from a lost peer");
        if frame == MALFORMED {
            return Flow::Malformed;
        }
        self.frames.push_back((peer, frame.to_vec()));
        if self.frames.len().is_multiple_of(7) { Flow::Enough } else { Flow::More }
    }

    fn transferred(&mut self, token: u64) {
        self.transferred.push(token);
    }

    fn completed(&mut self, token: u64) {
        self.completed.push(token);
    }

    fn landed(&mut self, token: u64, len: usize) {
        self.landed.push((token, len));
    }

    fn lost(&mut self, peer: Peer, why: Error) {
        self.lost.push((peer, why));
    }
}

pub struct Rank {
    pub me: u32,
    pub network: Network,
    pub seen: Seen,
    deadline: Instant,
}

/// Runs `body` on a thread for each network.
pub fn run(networks: Vec<Network>, body: impl Fn(Rank) + Sync) {
    let deadline = Instant::now() + DEADLINE;
    std::thread::scope(|scope| {
        for (me, network) in (0..).zip(networks) {
            let body = &body;
            scope.spawn(move || body(Rank { me, network, seen: Seen::default(), deadline }));
        }
    });
}

/// `len` bytes that depend on `seed` and on their place.
pub fn pattern(seed: usize, len: usize) -> Vec<u8> {
    (0..len).map(|at| (seed.wrapping_mul(31) + at * 7 + (at >> 8)) as u8).collect()
}

impl Rank {
    /// Polls until `done`, and sleeps with no timer whenever nothing moves.
    pub fn until(&mut self, mut done: impl FnMut(&mut Self) -> bool) {
        while !done(self) {
            self.network.flush();
            if !self.network.poll(&mut self.seen, false) && !done(self) {
                self.sleep(DEADLINE);
            }
            assert!(Instant::now() < self.deadline, "rank {} ran out of time", self.me);
        }
    }

    pub fn sleep(&mut self, longest: Duration) {
        if let Arm::Armed(limit) = self.network.arm() {
            self.network.doorbell().sleep(Some(limit.unwrap_or(longest).min(longest)));
        }
        self.network.disarm();
    }

    pub fn try_send(&mut self, peer: u32, frame: &[u8]) -> Result<(), NoRoom> {
        let fill = |room: &mut [std::mem::MaybeUninit<u8>]| {
            room.write_copy_of_slice(frame);
        };
        if frame.len() <= ONE_LINE
            && let Some(mut line) = self.network.reserve_quick(Peer(peer))
        {
            // SAFETY: the line has room for the frame.
            unsafe {
                line.room().copy_from(frame.as_ptr(), frame.len());
                line.commit(frame.len());
            }
            return Ok(());
        }
        match frame.split_at_checked(1).filter(|_| frame.len() % 2 == 1) {
            // SAFETY: the buffer is the frame's rest.
            Some((first, rest)) => unsafe {
                let buffer = Buffer::contiguous(rest.as_ptr(), rest.len());
                self.network.send_part(Peer(peer), first, &buffer, 0..rest.len())
            },
            // SAFETY: `fill` writes every byte.
            None => unsafe { self.network.send(Peer(peer), frame.len(), fill) },
        }?;
        self.network.end_quick(Peer(peer));
        self.network.allow_quick(Peer(peer), 500);
        Ok(())
    }

    pub fn send(&mut self, peer: u32, frame: &[u8]) {
        let mut sent = false;
        self.until(|rank| {
            sent = sent || rank.try_send(peer, frame).is_ok();
            sent
        });
    }

    pub fn receive(&mut self) -> (u32, Vec<u8>) {
        self.network.flush();
        self.until(|rank| !rank.seen.frames.is_empty());
        self.seen.frames.pop_front().map(|(peer, frame)| (peer.0, frame)).unwrap()
    }

    /// Polls and checks, as the engine's timer does, until a peer is lost.
    pub fn await_loss(&mut self) -> Peer {
        while self.seen.lost.is_empty() {
            self.network.check(Instant::now(), &mut self.seen);
            if !self.network.poll(&mut self.seen, false) && self.seen.lost.is_empty() {
                self.sleep(Duration::from_millis(20));
            }
            assert!(Instant::now() < self.deadline, "no peer was reported lost");
        }
        self.seen.lost[0].0
    }

    pub fn close_despite_losses(&mut self) {
        self.network.flush();
        self.until(|rank| rank.network.close());
    }

    pub fn close(mut self) {
        self.close_despite_losses();
        assert_eq!(self.seen.lost, []);
    }
}
