//! Which targets this rank may access just now, and which calls may follow.

use std::collections::BTreeMap;
use std::fmt::Display;

use headway_sync::atomic::AtomicU8;
use headway_sync::atomic::Ordering::{Acquire, Release};
use headway_sync::{Mutex, MutexGuard, lock};

use super::lock_word::Lock;
use crate::core::RequestId;
use crate::error::{Error, ErrorKind, Result};

/// The kind of access epoch. From `Fenced` on, every neighbour may be accessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    Closed,
    /// After a fence, which opens an epoch only if an operation follows.
    AfterFence,
    Started,
    Locks,
    /// The locks of `All` are being taken or given back.
    Changing,
    Fenced,
    All,
    /// As `All`, but a rank that is no neighbour is locked when it is first accessed.
    AllOnUse,
}

/// What this rank has of one target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    /// Its lock is being taken or given back.
    Changing,
    Locked(Lock),
    /// It has posted, or the program has promised that no lock conflicts.
    Open,
}

#[derive(Default)]
pub struct State {
    pub holds: BTreeMap<u32, Hold>,
    /// Complete once all origins of the exposure epoch have completed.
    pub exposure: Option<RequestId>,
}

/// The mode changes only under the mutex, which is never held in a wait or on the way into the lane.
#[derive(Default)]
pub struct Epochs {
    mode: AtomicU8,
    state: Mutex<State>,
}

#[cold]
pub fn out_of_turn(why: impl Display) -> Error {
    Error::new(ErrorKind::Epoch, why)
}

impl Epochs {
    #[inline(always)]
    pub fn is_from(&self, mode: Mode) -> bool {
        self.mode.load(Acquire) >= mode as u8
    }

    #[inline(always)]
    pub fn is(&self, mode: Mode) -> bool {
        self.mode.load(Acquire) == mode as u8
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn set(&self, _state: &mut State, mode: Mode) {
        self.mode.store(mode as u8, Release);
    }

    /// The state, unless an access epoch is open whose mode is not `allowed`.
    pub fn require_closed(&self, allowed: Mode) -> Result<MutexGuard<'_, State>> {
        let state = self.state();
        if !self.is_from(Mode::Started) || self.is(allowed) {
            return Ok(state);
        }
        let (what, cure) = match () {
            () if self.is(Mode::Started) => ("an epoch of MPI_Win_start is open", "MPI_Win_complete"),
            () if self.is(Mode::Locks) => ("a rank is locked", "MPI_Win_unlock"),
            () if self.is(Mode::Fenced) => ("operations have followed the last fence", "MPI_Win_fence"),
            () => ("all ranks are locked", "MPI_Win_unlock_all"),
        };
        Err(out_of_turn(format_args!("{what} on the window; call {cure} first")))
    }

    /// Checks that `rank` may be accessed, and tells whether it must be locked first.
    pub fn admit(&self, rank: u32) -> Result<bool> {
        if self.is(Mode::Fenced) || self.is(Mode::All) {
            return Ok(false);
        }
        let mut state = self.state();
        if self.is(Mode::AfterFence) {
            self.set(&mut state, Mode::Fenced);
        }
        let is_held = state.holds.get(&rank).is_some_and(|&hold| hold != Hold::Changing);
        match is_held || self.is_from(Mode::Fenced) {
            true => Ok(!is_held && self.is(Mode::AllOnUse)),
            false => Err(out_of_turn(format_args!(
                "no epoch on the window includes rank {rank}; call MPI_Win_fence, MPI_Win_start or MPI_Win_lock first"
            ))),
        }
    }

    /// Checks that `rank`, or else any rank, is locked.
    pub fn require_lock(&self, rank: Option<u32>) -> Result<()> {
        let is_held = |rank| self.state().holds.get(&rank).is_some_and(|&hold| hold != Hold::Changing);
        if self.is_from(Mode::All) || self.is(Mode::Locks) && rank.is_none_or(is_held) {
            return Ok(());
        }
        let who =
            rank.map_or_else(|| "no rank of the window is".to_owned(), |rank| format!("rank {rank} is not"));
        Err(out_of_turn(format_args!("{who} locked; call MPI_Win_lock or MPI_Win_lock_all first")))
    }
}
