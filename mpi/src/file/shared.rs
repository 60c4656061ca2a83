//! What the ranks of a file share, in a window at rank 0: a pointer, and the lock of atomic mode.

use std::sync::Mutex;

use headway_engine::Buffer;
use headway_engine::window::Lock;

use super::disk::Direction;
use crate::error::Result;
use crate::op::change::Change;
use crate::window::parts::Flavor;
use crate::window::untyped::{At, Untyped};
use crate::{Communicator, Datatype, Info, Op, lock};

pub(super) struct Shared {
    pub window: Untyped,
    /// A rank has one epoch at a time.
    epoch: Mutex<()>,
}

impl Shared {
    /// *Collective.*
    pub fn new(parent: &Communicator) -> Result<Self> {
        let len = if parent.rank() == 0 { size_of::<u64>() } else { 0 };
        // SAFETY: no memory is given.
        let window = unsafe { Untyped::new(parent, Flavor::Allocated, len, 1, &Info::new()) }?;
        Ok(Self { window, epoch: Mutex::new(()) })
    }

    fn locked<T>(&self, kind: Lock, act: impl FnOnce() -> Result<T>) -> Result<T> {
        let _alone = lock(&self.epoch);
        self.window.lock(0, Some(kind))?;
        let (result, unlocked) = (act(), self.window.unlock(0));
        result.and_then(|value| Ok(unlocked.map(|()| value)?))
    }

    /// Runs `access` while no other rank writes, and for a write, while none reads.
    pub fn atomically<T>(&self, direction: Direction, access: impl FnOnce() -> Result<T>) -> Result<T> {
        self.locked(if direction == Direction::Read { Lock::Shared } else { Lock::Exclusive }, access)
    }

    /// Moves the pointer on, and tells where it stood.
    pub fn advance(&self, by: u64) -> Result<u64> {
        self.change(Change::require(&Op::SUM)?, by)
    }

    /// Sets the pointer, and tells where it stood.
    pub fn replace(&self, position: u64) -> Result<u64> {
        self.change(Change::REPLACE, position)
    }

    fn change(&self, change: Change, operand: u64) -> Result<u64> {
        let (mut old, datatype) = (0_u64, &Datatype::UINT64_T);
        let word = |at: *const u64| Some((Buffer::contiguous(at.cast(), size_of::<u64>()), datatype));
        let (operand, result) = (word(&raw const operand), word(&raw mut old));
        let at = At { rank: 0, displacement: 0, count: 1, datatype };
        // SAFETY: both words outlive the epoch.
        self.locked(Lock::Shared, || unsafe { self.window.accumulate(change, operand, result, at) })?;
        Ok(old)
    }
}
