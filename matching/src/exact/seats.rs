//! Seats: places for one receive each, which are filled by one swap and emptied by a plain store.
//!
//! The owner gives a seat to one key at a time, and *opens* it only while nothing waits under that key in the
//! directory. It closes the seat before it leaves a message there. So a poster that finds its seat open need look
//! no further. Posters change only open seats, so the owner empties a taken one with no locked instruction. Seats
//! never move, so nobody pins them.
//!
//! A seated receive is the oldest of its key: one that goes to the directory marks the seat, which keeps later ones off.
//!
//! Only [`Seat::try_sit`] and [`Seat::note_queued`] are for posters.

use headway_sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use headway_sync::atomic::{AtomicU64, fence};

use super::Refusal;
use crate::pattern::hash;

const SEATS: usize = if cfg!(loom) { 1 } else { 1024 };
const CLOSED: u64 = 0;
/// Beside a seat's key: receives with that key may wait in the directory.
const QUEUED: u64 = 1 << 31;

/// Whether `value` can stand for a receive in a seat. Receives with other tokens wait in the directory.
#[inline(always)]
fn is_token(value: u64) -> bool {
    value as i64 > 0
}

/// What an open seat holds. It names the key, so that a late poster cannot take a seat that has changed hands.
#[inline(always)]
fn open_to(key: u64) -> u64 {
    !key
}

#[derive(Default)]
#[repr(align(16))]
pub(super) struct Seat {
    /// [`CLOSED`], [`open_to`] its key, or a token. Sitting down releases the receive to the owner.
    place: AtomicU64,
    /// It changes only while the seat is closed, apart from [`QUEUED`].
    key: AtomicU64,
}

pub(super) struct Seats(Box<[Seat; SEATS]>);

impl Seats {
    pub fn new() -> Result<Self, Refusal> {
        let mut seats = Vec::new();
        seats.try_reserve_exact(SEATS).map_err(|_| Refusal::OutOfMemory)?;
        seats.resize_with(SEATS, Seat::default);
        seats.try_into().map(Self).map_err(|_| Refusal::OutOfMemory)
    }

    /// The one seat that `key` can have.
    #[inline(always)]
    pub fn of(&self, key: u64) -> &Seat {
        &self.0[hash(key) & (SEATS - 1)]
    }

    pub fn all(&self) -> impl Iterator<Item = &Seat> {
        self.0.iter()
    }
}

impl Seat {
    /// Leaves the receive `token` here, if the seat is open to it.
    #[inline(always)]
    pub fn try_sit(&self, key: u64, token: u64) -> bool {
        is_token(token)
            && self.key.load(Acquire) == key
            && self.place.load(Relaxed) == open_to(key)
            && self.place.compare_exchange(open_to(key), token, Release, Relaxed).is_ok()
    }

    /// Notes that a receive has just been left in the directory under `key`.
    #[inline]
    pub fn note_queued(&self, key: u64) {
        // With the fence in `assign`: either this sees the key, or the owner sees that receive.
        fence(SeqCst);
        if self.key.load(Relaxed) == key {
            let _ = self.key.compare_exchange(key, key | QUEUED, Relaxed, Relaxed);
        }
    }

    #[inline(always)]
    fn holder(&self) -> u64 {
        self.key.load(Relaxed) & !QUEUED
    }

    /// The key and the token of the receive that sits here.
    #[inline(always)]
    pub fn occupant(&self) -> Option<(u64, u64)> {
        Some((self.holder(), self.place.load(Acquire))).filter(|&(_, token)| is_token(token))
    }

    /// Takes the receive that sits here, if it has this `key` and is `wanted`. The seat is open again.
    #[inline(always)]
    pub fn take_if(&self, key: u64, wanted: impl FnOnce(u64) -> bool) -> Option<u64> {
        let (holder, token) = self.occupant()?;
        (holder == key && wanted(token)).then(|| self.open(key))?;
        Some(token)
    }

    /// Closes the seat if `key` has it, and takes the receive that sat there.
    #[inline]
    pub fn close(&self, key: u64) -> Option<u64> {
        (self.holder() == key).then(|| self.shut())?.map(|(_, token)| token)
    }

    /// Closes the seat, and takes its [`occupant`](Self::occupant).
    #[inline]
    pub fn shut(&self) -> Option<(u64, u64)> {
        let was = if self.place.load(Relaxed) == CLOSED { CLOSED } else { self.place.swap(CLOSED, Acquire) };
        is_token(was).then(|| (self.holder(), was))
    }

    /// Gives the seat to `key`, closed, if it is closed already, or if it is empty and the caller `evicts`.
    pub fn assign(&self, key: u64, evicts: bool) -> bool {
        let place = self.place.load(Relaxed);
        let is_free = place == CLOSED
            || evicts
                && !is_token(place)
                && self.place.compare_exchange(place, CLOSED, Relaxed, Relaxed).is_ok();
        if is_free {
            // A poster that sees the key without its mark also sees that the seat was closed.
            self.key.store(key, Release);
            fence(SeqCst);
        }
        is_free
    }

    /// Opens a seat that `key` has. No message may wait under it, nor, after [`assign`](Self::assign), a receive.
    #[inline(always)]
    pub fn open(&self, key: u64) {
        self.place.store(open_to(key), Relaxed);
    }
}
