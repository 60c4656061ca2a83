//! The calls that open and close epochs, and that complete operations.

use headway_sync::atomic::Ordering::{Relaxed, SeqCst};
use headway_sync::atomic::fence;
use headway_sync::lock;

use super::epoch::{Hold, Mode, State, out_of_turn};
use super::frame::{Claim, Kind};
use super::handle::Window;
use super::lock_word::Lock;
use crate::core::RequestId;
use crate::error::Result;

/// How often a neighbour's lock is tried before this rank queues for it: a few microseconds.
const TRIES: usize = 128;

impl Window {
    /// Does [`flush`](Self::flush) if that takes no more than a fence.
    #[inline(always)]
    pub fn try_flush(&self, rank: u32, confirms: bool) -> Option<()> {
        let part = self.common.part_in_run(rank).filter(|part| part.is_mapped && !part.header().is_dead())?;
        let epochs = &self.common.epochs;
        if !epochs.is_from(Mode::All) {
            headway_sync::cold_path();
            (epochs.is(Mode::Locks) && part.is_open.load(Relaxed)).then_some(())?;
        }
        self.pass_unattended()?;
        if confirms {
            fence(SeqCst);
        }
        Some(())
    }

    /// Waits until the operations on `rank`, or else on all ranks, have taken effect there if `confirms`, and
    /// else until their buffers are free. They must be locked.
    #[inline]
    pub fn flush(&self, rank: Option<u32>, confirms: bool) -> Result<()> {
        rank.map_or(Ok(()), |rank| self.check_rank(rank))?;
        self.common.epochs.require_lock(rank)?;
        self.complete(rank, confirms)
    }

    /// The same in any epoch or none.
    #[inline]
    pub fn complete(&self, rank: Option<u32>, confirms: bool) -> Result<()> {
        let part = rank.and_then(|rank| self.common.part(rank));
        fence(SeqCst);
        match self.is_all_mapped || part.is_some_and(|part| part.is_mapped) {
            true => self.attend(),
            false => self.settle(rank, confirms)?,
        }
        match rank {
            Some(_) => part.map_or(Ok(()), |part| self.check_alive(part)),
            None => self.check_neighbours(),
        }
    }

    /// A request that is complete when the buffers of the operations on `rank` so far are free.
    pub fn start_flush(&self, rank: Option<u32>) -> Result<RequestId> {
        let rank = rank.filter(|&rank| !self.common.part(rank).is_some_and(|part| part.is_mapped));
        self.start(Some(rank.as_slice()), |origin, request| origin.flush(request, false))
    }

    /// Orders this thread's loads and stores with the operations of other ranks.
    #[inline]
    pub fn sync(&self) {
        fence(SeqCst);
        self.attend();
    }

    fn hold(&self, state: &mut State, rank: u32, hold: Option<Hold>) {
        match hold {
            Some(hold) => state.holds.insert(rank, hold),
            None => state.holds.remove(&rank),
        };
        if let Some(part) = self.common.part(rank) {
            part.is_open.store(hold.is_some_and(|hold| hold != Hold::Changing), Relaxed);
        }
    }

    /// Ends the epoch on `rank`, and with the last the mode.
    fn let_go(&self, rank: u32) {
        let mut state = self.common.epochs.state();
        self.hold(&mut state, rank, None);
        if state.holds.is_empty() {
            self.common.epochs.set(&mut state, Mode::Closed);
        }
    }

    /// Opens an epoch on `rank`, once it has the `lock`. `None` is the promise that no lock conflicts.
    pub fn lock(&self, rank: u32, lock: Option<Lock>) -> Result<()> {
        self.check_rank(rank)?;
        let epochs = &self.common.epochs;
        let mut state = epochs.require_closed(Mode::Locks)?;
        if state.holds.contains_key(&rank) {
            return Err(out_of_turn(format_args!(
                "rank {rank} is locked already; call MPI_Win_unlock first"
            )));
        }
        epochs.set(&mut state, Mode::Locks);
        self.hold(&mut state, rank, Some(lock.map_or(Hold::Open, |_| Hold::Changing)));
        drop(state);
        let Some(lock) = lock else { return Ok(()) };
        self.acquire(rank, lock, false).inspect_err(|_| self.let_go(rank))?;
        self.hold(&mut epochs.state(), rank, Some(Hold::Locked(lock)));
        Ok(())
    }

    /// Completes the operations on `rank`, and ends that epoch even if they have failed.
    pub fn unlock(&self, rank: u32) -> Result<()> {
        self.check_rank(rank)?;
        let mut state = self.common.epochs.state();
        let hold = state.holds.get(&rank).copied().filter(|&hold| hold != Hold::Changing);
        let Some(hold) = hold.filter(|_| self.common.epochs.is(Mode::Locks)) else {
            return Err(out_of_turn(format_args!("rank {rank} has not been locked by MPI_Win_lock")));
        };
        self.hold(&mut state, rank, Some(Hold::Changing));
        drop(state);
        let outcome = self.complete(Some(rank), true).and(self.release(rank, hold));
        self.let_go(rank);
        outcome
    }

    fn acquire(&self, rank: u32, lock: Lock, is_late: bool) -> Result<()> {
        let (me, part) = (self.common.it.rank, self.common.part(rank));
        let counted = part.filter(|_| lock == Lock::Shared).map(|_| &self.common.own().header().shared_locks);
        part.map_or(Ok(()), |part| self.check_alive(part))?;
        counted.into_iter().for_each(|count| _ = count.fetch_add(1, Relaxed));
        let take = |_| part.is_some_and(|part| part.header().lock.try_take(lock, me)) || pause();
        if (0..if part.is_some() { TRIES } else { 0 }).any(take) {
            return Ok(());
        }
        let claim = match lock {
            Lock::Exclusive => Claim::Exclusive,
            Lock::Shared if is_late => Claim::Late,
            Lock::Shared => Claim::Shared,
        };
        let granted = self.start(Some(&[rank]), |origin, request| {
            origin.notify(self.head(Kind::Lock, me, claim as u64), false);
            origin.expect(Kind::Granted, request);
        });
        let outcome = granted.and_then(|id| self.finish(id));
        counted.into_iter().filter(|_| outcome.is_err()).for_each(|count| _ = count.fetch_sub(1, Relaxed));
        outcome
    }

    fn release(&self, rank: u32, hold: Hold) -> Result<()> {
        let Hold::Locked(lock) = hold else { return Ok(()) };
        let Some(part) = self.common.part(rank) else { return self.notify(rank, Kind::Unlock) };
        let has_queue = part.header().lock.release(lock, self.common.it.rank);
        if lock == Lock::Shared {
            self.common.own().header().shared_locks.fetch_sub(1, Relaxed);
        }
        if has_queue { self.notify(rank, Kind::Released) } else { Ok(()) }
    }

    /// Opens an epoch on all ranks, with shared locks unless the program promises that no lock conflicts.
    ///
    /// Locks are taken by rising rank, so that two such calls cannot wait for each other through the queues.
    pub fn lock_all(&self, takes_locks: bool) -> Result<()> {
        let (epochs, it) = (&self.common.epochs, &self.common.it);
        epochs.set(&mut *epochs.require_closed(Mode::Closed)?, Mode::Changing);
        let on_use = takes_locks && it.size > it.eager_locks;
        let everybody = 0..if takes_locks && !on_use { it.size } else { 0 };
        let neighbours = it.parts.iter().map(|part| part.rank).filter(|_| on_use);
        if let Err(why) = everybody.chain(neighbours).try_for_each(|rank| self.share(rank, false)) {
            return self.release_all().and(Err(why));
        }
        epochs.set(&mut epochs.state(), if on_use { Mode::AllOnUse } else { Mode::All });
        Ok(())
    }

    fn share(&self, rank: u32, is_late: bool) -> Result<()> {
        self.acquire(rank, Lock::Shared, is_late)?;
        self.common.epochs.state().holds.insert(rank, Hold::Locked(Lock::Shared));
        Ok(())
    }

    #[cold]
    pub(super) fn lock_on_use(&self, rank: u32) -> Result<()> {
        let _alone = lock(&self.locking);
        if self.common.epochs.admit(rank)? { self.share(rank, true) } else { Ok(()) }
    }

    /// Completes all operations, and ends the epoch of [`lock_all`](Self::lock_all) even if they have failed.
    pub fn unlock_all(&self) -> Result<()> {
        let mut state = self.common.epochs.state();
        if !self.common.epochs.is_from(Mode::All) {
            return Err(out_of_turn("the window has not been locked by MPI_Win_lock_all"));
        }
        self.common.epochs.set(&mut state, Mode::Changing);
        drop(state);
        self.complete(None, true).and(self.release_all())
    }

    fn release_all(&self) -> Result<()> {
        let epochs = &self.common.epochs;
        let holds = std::mem::take(&mut epochs.state().holds);
        let outcome =
            holds.into_iter().map(|(rank, hold)| self.release(rank, hold)).fold(Ok(()), Result::and);
        epochs.set(&mut epochs.state(), Mode::Closed);
        outcome
    }

    /// Completes all operations, has all ranks meet in `barrier`, and `opens` the next epoch or does not.
    pub fn fence(&self, opens: bool, barrier: impl FnOnce() -> Result<()>) -> Result<()> {
        let epochs = &self.common.epochs;
        require_no_exposure(&*epochs.require_closed(Mode::Fenced)?)?;
        let outcome = self.complete(None, true).and(barrier());
        epochs.set(&mut epochs.state(), if opens { Mode::AfterFence } else { Mode::Closed });
        outcome
    }

    /// Fails if any epoch is open.
    pub fn require_no_epoch(&self) -> Result<()> {
        require_no_exposure(&*self.common.epochs.require_closed(Mode::Closed)?)
    }

    /// Opens an exposure epoch for `origins`, and `tells` them unless they know.
    pub fn post(&self, origins: &[u32], tells: bool) -> Result<()> {
        require_no_exposure(&self.common.epochs.state())?;
        let id = self.start(Some(origins), |origin, request| {
            if tells {
                origin.notify(self.head(Kind::Posted, 0, 0), false);
            }
            origin.expect(Kind::Completed, request);
        })?;
        self.common.epochs.state().exposure = Some(id);
        Ok(())
    }

    /// Ends the exposure epoch once all its origins have completed, and tells whether they have. It waits for
    /// that if it `blocks`.
    pub fn end_exposure(&self, blocks: bool) -> Result<bool> {
        let exposure = self.common.epochs.state().exposure;
        let id = exposure.ok_or_else(|| out_of_turn("no exposure epoch is open; call MPI_Win_post first"))?;
        if !blocks && !self.engine.test(id)? {
            return Ok(false);
        }
        let outcome = self.finish(id);
        self.common.epochs.state().exposure = None;
        outcome.map(|()| true)
    }

    /// Opens an epoch on `targets`. It `waits` until they have posted, unless the program knows that they have.
    pub fn start_access(&self, targets: &[u32], waits: bool) -> Result<()> {
        let epochs = &self.common.epochs;
        epochs.set(&mut *epochs.require_closed(Mode::Closed)?, Mode::Started);
        if waits {
            let posted = self.start(Some(targets), |origin, request| origin.expect(Kind::Posted, request));
            posted
                .and_then(|id| self.finish(id))
                .inspect_err(|_| epochs.set(&mut epochs.state(), Mode::Closed))?;
        }
        let mut state = epochs.state();
        targets.iter().for_each(|&rank| self.hold(&mut state, rank, Some(Hold::Open)));
        Ok(())
    }

    /// Completes all operations, and ends the epoch of [`start_access`](Self::start_access) even if they have
    /// failed.
    pub fn end_access(&self) -> Result<()> {
        let epochs = &self.common.epochs;
        let mut state = epochs.state();
        if !epochs.is(Mode::Started) {
            return Err(out_of_turn("no epoch of MPI_Win_start is open on the window"));
        }
        let targets: Vec<_> = state.holds.keys().copied().collect();
        targets.iter().for_each(|&rank| self.hold(&mut state, rank, None));
        epochs.set(&mut state, Mode::Closed);
        drop(state);
        let completed = match self.is_all_mapped {
            true => Ok(()),
            false => self.settle(None, true),
        };
        let parts = targets.iter().filter_map(|&rank| self.common.part(rank));
        let completed = parts.map(|part| self.check_alive(part)).fold(completed, Result::and);
        targets.into_iter().map(|rank| self.notify(rank, Kind::Completed)).fold(completed, Result::and)
    }
}

fn pause() -> bool {
    headway_sync::spin_loop();
    false
}

fn require_no_exposure(state: &State) -> Result<()> {
    let refusal =
        |_| Err(out_of_turn("an epoch of MPI_Win_post is open on the window; call MPI_Win_wait first"));
    state.exposure.map_or(Ok(()), refusal)
}
