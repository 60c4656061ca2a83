//! Sleeping on all transports at once, with no lock held.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, OnceLock};
use std::task::Wake;
use std::time::Duration;

use headway_sync::Parker;
use headway_sync::atomic::Ordering::Relaxed;

use crate::Error;
use crate::poller::{Event, Interest, Poller, Ready};
use crate::shm::{Home, Socket};

/// What a rank's program is doing, as a hint to the peers on its host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// It computes, or nothing is known.
    Away,
    /// It waits, and so will take on work.
    Free,
    /// It waits, asleep.
    Asleep,
}

impl Presence {
    pub(crate) fn from_word(word: u32) -> Self {
        [Self::Away, Self::Free, Self::Asleep][word as usize % 3]
    }
}

/// The descriptors of a rank that has more than shared memory.
struct Descriptors {
    epoll: Poller,
    /// Written by this process's other threads. Only the sleeper reads it, so it misses none.
    event: Event,
}

/// Where one thread at a time sleeps after [`Network::arm`](crate::Network::arm).
pub struct Doorbell {
    home: Arc<Home>,
    socket: Option<Arc<Socket>>,
    descriptors: OnceLock<Descriptors>,
}

const EVENT: u64 = 0;
const SOCKET: u64 = 1;
const TRANSPORT: u64 = 2;

impl Doorbell {
    pub(crate) fn new(home: Arc<Home>, socket: Option<Arc<Socket>>) -> Self {
        Self { home, socket, descriptors: OnceLock::new() }
    }

    /// Makes every later sleep end when `descriptor` is readable, and ends any sleep under way.
    pub(crate) fn add(&self, descriptor: BorrowedFd<'_>) -> Result<(), Error> {
        if self.descriptors.get().is_none() {
            let (epoll, event) = (Poller::new()?, Event::new()?);
            epoll.add(&event, EVENT, Interest::IN)?;
            self.socket.iter().try_for_each(|socket| epoll.add(socket.as_fd(), SOCKET, Interest::IN))?;
            self.descriptors.get_or_init(|| Descriptors { epoll, event });
        }
        self.descriptors.get().map_or(Ok(()), |all| all.epoll.add(descriptor, TRANSPORT, Interest::IN))?;
        // A thread that has armed for the futex may be about to sleep on either.
        self.home.header().bell.ring();
        self.signal();
        Ok(())
    }

    /// Sleeps until a transport has work or the bell is rung, for `limit` at most. It may return early.
    pub fn sleep(&self, limit: Option<Duration>) {
        let Some(descriptors) = self.descriptors.get() else { return self.home.header().bell.sleep(limit) };
        for token in descriptors.epoll.wait(&mut Ready::new(), limit) {
            match (token, &self.socket) {
                (EVENT, _) => descriptors.event.clear(),
                (SOCKET, Some(socket)) => socket.drain(),
                _ => {}
            }
        }
    }

    /// Ends the sleep for which the network is armed, if it is.
    pub fn ring(&self) {
        if self.home.header().bell.ring() {
            self.signal();
        }
    }

    fn signal(&self) {
        if let Some(descriptors) = self.descriptors.get() {
            descriptors.event.signal();
        }
    }

    /// Where the helper thread rests between looks. A stalled peer wakes it there.
    pub fn helper(&self) -> &Parker {
        &self.home.header().helper
    }

    /// Tells peers what the program is doing.
    #[inline(always)]
    pub fn show(&self, presence: Presence) {
        self.home.header().presence.store(presence as u32, Relaxed);
    }

    /// What peers are told.
    #[inline]
    pub fn shown(&self) -> Presence {
        Presence::from_word(self.home.header().presence.load(Relaxed))
    }
}

/// Ends the sleep on descriptors that is under way, or else the next one.
impl Wake for Doorbell {
    fn wake(self: Arc<Self>) {
        self.signal();
    }
}
