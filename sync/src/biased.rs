//! A lock that costs its usual holder two plain stores.
//!
//! The lock may be *granted* to one thread, which then enters with no locked instruction. Any other
//! thread takes an ordinary mutex, revokes the grant with a heavy fence, and waits for that thread to
//! leave. Whoever holds the mutex decides on the next grant.

use std::ops::{Deref, DerefMut};
use std::sync::TryLockError;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use crate::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::atomic::{AtomicBool, AtomicPtr};
use crate::fence::{self, Reach};
use crate::{Mutex, MutexGuard, UnsafeCell, lock, thread_id};

/// The first and the longest sleep of a thread that waits for a holder which does not run.
const NAPS: (Duration, Duration) = (Duration::from_micros(50), Duration::from_millis(4));

/// A thread's own flag. A revoked thread may still raise and lower its flag a moment later, so no two
/// threads share one, and a seat lives as long as the lock.
struct Seat {
    thread: usize,
    /// Written only by `thread`. Lowering it releases the value to the revoker's acquiring load.
    inside: AtomicBool,
}

#[derive(Default)]
struct Seats {
    #[expect(clippy::vec_box, reason = "seats must not move")]
    all: Vec<Box<CachePadded<Seat>>>,
    /// The last seat granted, until its thread has been seen outside.
    unsettled: Option<usize>,
    /// Whether the heavy fence has followed the revocation of `unsettled`.
    fenced: bool,
}

/// Mutual exclusion that can be biased to one thread.
pub struct BiasedLock<T> {
    /// The seat that may enter freely, or `nobody`. Only a holder of `seats` grants; anyone revokes.
    granted: AtomicPtr<Seat>,
    value: UnsafeCell<T>,
    nobody: Box<Seat>,
    can_grant: bool,
    seats: CachePadded<Mutex<Seats>>,
}

// SAFETY: the lock hands the value to one thread at a time.
unsafe impl<T: Send> Sync for BiasedLock<T> {}

/// The lock, held by the thread that it is granted to.
pub struct Owned<'a, T> {
    value: &'a mut T,
    seat: &'a Seat,
}

/// The lock, held through its mutex.
pub struct Shared<'a, T> {
    lock: &'a BiasedLock<T>,
    seats: MutexGuard<'a, Seats>,
    /// Whether taking it cost another thread its grant.
    pub revoked: bool,
}

impl<T> BiasedLock<T> {
    /// A lock granted to nobody. Where the kernel has no heavy fence it stays so.
    pub fn new(value: T) -> Self {
        let nobody = Box::new(Seat { thread: 0, inside: AtomicBool::new(false) });
        Self {
            granted: AtomicPtr::new(std::ptr::from_ref(&*nobody).cast_mut()),
            value: UnsafeCell::new(value),
            nobody,
            can_grant: fence::enable(Reach::Process),
            seats: CachePadded::default(),
        }
    }

    /// Enters if the lock is granted to this thread.
    ///
    /// # Safety
    /// This thread must not hold the lock already.
    #[inline(always)]
    pub unsafe fn enter(&self) -> Option<Owned<'_, T>> {
        let granted = self.granted.load(Acquire);
        // SAFETY: seats live as long as the lock.
        let seat = unsafe { &*granted };
        if seat.thread != thread_id() {
            return None;
        }
        seat.inside.store(true, Relaxed);
        fence::light();
        if self.granted.load(Relaxed) != granted {
            seat.inside.store(false, Release);
            return None;
        }
        // SAFETY: either a revoker's fence came first and the check above failed, or it sees `inside`.
        Some(Owned { value: self.value.with_mut(|value| unsafe { &mut *value }), seat })
    }

    /// Takes the lock, waiting for whoever holds it. It is then granted to nobody.
    pub fn lock(&self) -> Shared<'_, T> {
        let mut nap = NAPS.0;
        loop {
            let mut seats = lock(&self.seats);
            for tries in 0..128 {
                if let Some(revoked) = self.settle(&mut seats) {
                    return Shared { lock: self, seats, revoked };
                }
                if tries < 64 { crate::spin_loop() } else { crate::yield_now() }
            }
            // The holder has lost its CPU. It leaves with a plain store, so there is nothing to sleep on.
            drop(seats);
            std::thread::sleep(nap);
            nap = NAPS.1.min(2 * nap);
        }
    }

    /// Takes the lock unless another thread holds it.
    pub fn try_lock(&self) -> Option<Shared<'_, T>> {
        let mut seats = match self.seats.try_lock() {
            Ok(seats) => seats,
            Err(TryLockError::Poisoned(seats)) => seats.into_inner(),
            Err(TryLockError::WouldBlock) => return None,
        };
        let revoked = self.settle(&mut seats)?;
        Some(Shared { lock: self, seats, revoked })
    }

    /// Makes later calls of [`enter`](Self::enter) fail, until the next grant. It never waits.
    pub(crate) fn revoke(&self) {
        self.granted.store(std::ptr::from_ref(&*self.nobody).cast_mut(), Release);
    }

    /// Ends the last grant. Returns `None` while its thread is inside, else whether that was another thread.
    fn settle(&self, seats: &mut Seats) -> Option<bool> {
        let Some(index) = seats.unsettled else { return Some(false) };
        let seat = &seats.all[index];
        let other = seat.thread != thread_id();
        self.revoke();
        if other && !seats.fenced {
            fence::heavy(Reach::Process);
            seats.fenced = true;
        }
        if seat.inside.load(Acquire) {
            return None;
        }
        seats.unsettled = None;
        Some(other)
    }
}

impl<T> Shared<'_, T> {
    /// Grants the lock to this thread, from when this guard is dropped, if the kernel allows.
    pub fn grant(&mut self) {
        if !self.lock.can_grant {
            return;
        }
        let (seats, thread) = (&mut *self.seats, thread_id());
        let index = seats.all.iter().position(|seat| seat.thread == thread).unwrap_or_else(|| {
            seats.all.push(Box::new(CachePadded::new(Seat { thread, inside: AtomicBool::new(false) })));
            seats.all.len() - 1
        });
        (seats.unsettled, seats.fenced) = (Some(index), false);
        self.lock.granted.store(std::ptr::from_ref::<Seat>(&seats.all[index]).cast_mut(), Release);
    }
}

impl<T> Drop for Owned<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.seat.inside.store(false, Release);
    }
}

impl<T> Deref for Owned<'_, T> {
    type Target = T;
    #[inline(always)]
    fn deref(&self) -> &T {
        self.value
    }
}

impl<T> DerefMut for Owned<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        self.value
    }
}

impl<T> Deref for Shared<'_, T> {
    type Target = T;
    fn deref(&self) -> &T {
        // SAFETY: this thread holds the mutex, and the last grant is settled or its own.
        self.lock.value.with(|value| unsafe { &*value })
    }
}

impl<T> DerefMut for Shared<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as in `deref`.
        self.lock.value.with_mut(|value| unsafe { &mut *value })
    }
}
