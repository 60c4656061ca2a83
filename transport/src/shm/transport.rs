//! Shared memory as the contract sees it.

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use headway_settings::SingleCopy;
use headway_sync::atomic::Ordering::Relaxed;

use super::endpoint::ShmEndpoint;
use super::layout::MAX_FRAME;
use super::status::Life;
use super::{Shm, bulk};
use crate::{
    Access, Arm, Buffer, Bulk, Committed, Copy, Eager, Effort, Key, Limits, NoRoom, Peer, Plan, Presence,
    Rdma, Region, Remote, Sink, Started, Transfer, Transport, Verb, Work,
};

impl Transport for Shm {
    fn limits(&self) -> Limits {
        Limits { frame: MAX_FRAME, remote: Remote::Copy }
    }

    fn address(&self) -> Vec<u8> {
        Vec::new()
    }

    #[inline]
    fn reserve(&mut self, peer: Peer, len: usize) -> Result<&mut [MaybeUninit<u8>], NoRoom> {
        assert!((1..=MAX_FRAME).contains(&len));
        loop {
            match self.endpoint(peer).and_then(|endpoint| endpoint.reserve(len).ok_or(NoRoom::Full)) {
                // SAFETY: the same borrow, which the compiler cannot yet see end on the other branches.
                Ok(room) => return Ok(unsafe { &mut *std::ptr::from_mut(room) }),
                Err(why) if why == NoRoom::Lost => return Err(why),
                Err(why) => self.note_blocked(peer, len).then_some(()).ok_or(why)?,
            }
        }
    }

    #[inline]
    unsafe fn commit(&mut self, peer: Peer, len: usize) -> Committed {
        self.open_endpoint(peer).expect("the reservation opened it").commit(len);
        Committed::Gone
    }

    fn poll(&mut self, sink: &mut dyn Sink) -> bool {
        self.drain(sink)
    }

    unsafe fn expose(&mut self, peer: Peer, region: Region, _: Access, _: u64) -> Option<Key> {
        (self.planner.setting != SingleCopy::Never && self.endpoint(peer).ok()?.allows_copies())
            .then_some(())?;
        self.key(region.start)
    }

    fn conceal(&mut self, _: Key) {}

    unsafe fn transfer(&mut self, transfer: Transfer) -> Started {
        let Transfer { peer, access, key, offset, local, .. } = transfer;
        let Ok(endpoint) = self.endpoint(peer) else { return Started::Refused };
        let forbidden = endpoint.copies_forbidden.clone();
        match endpoint.pid() {
            Some(pid) if !forbidden.load(Relaxed) => {
                Started::ByCaller(Copy { pid, access, local, key, offset, forbidden })
            }
            _ => Started::Refused,
        }
    }

    fn rdma(&mut self) -> Option<&mut dyn Rdma> {
        Some(self)
    }

    fn eager(&mut self, peer: Peer, buffer: &Buffer) -> Eager {
        // Without an endpoint the first frame is refused, and the caller asks again.
        let _ = self.endpoint(peer);
        let endpoint = self.endpoints.get_mut(peer).and_then(Option::as_deref_mut);
        endpoint.map_or(Eager::Whole, |endpoint| bulk::eager(&self.planner, endpoint, buffer))
    }

    fn plan(&mut self, peer: Peer, bulk: &mut Bulk) -> Option<Plan> {
        if self.shared.as_ref().is_some_and(|shared| shared.ranks[usize::from(shared.index)] == peer) {
            let plan = Plan { read: if bulk.is_readable { bulk.len } else { 0 }, ..Plan::default() };
            return (bulk.effort != Effort::None).then_some(plan);
        }
        let _ = self.endpoint(peer);
        let endpoint = self.endpoints.get(peer).and_then(Option::as_deref);
        endpoint.map_or(Some(Plan::default()), |endpoint| bulk::plan(&mut self.planner, endpoint, bulk))
    }

    fn stream_piece(&self, len: usize) -> usize {
        bulk::stream_piece(len)
    }

    fn arrived(&mut self, plan: Plan, len: usize) {
        self.planner.record(plan, len);
    }

    fn prod(&mut self, peer: Peer) {
        if let Ok(endpoint) = self.endpoint(peer)
            && endpoint.presence() == Presence::Away
        {
            endpoint.header().helper.unpark();
        }
    }

    fn arm(&mut self) -> Arm {
        self.armed = true;
        self.calm.end();
        self.home.header().bell.arm(self.sleep, !self.rings.is_empty());
        let mut blocked = std::mem::take(&mut self.blocked);
        let waiting = blocked.len();
        blocked.retain(|&peer, &mut len| !self.want_room(peer, len));
        let busy = blocked.len() < waiting || !self.failed.is_empty() || self.has_frames();
        let is_unknown =
            blocked.keys().any(|&peer| self.open_endpoint(peer).is_some_and(|endpoint| !endpoint.is_known()));
        self.blocked = blocked;
        if busy { Arm::Busy } else { Arm::Armed(is_unknown.then_some(Duration::from_millis(1))) }
    }

    fn disarm(&mut self) {
        self.armed = false;
        self.home.header().bell.disarm();
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    fn check(&mut self, _: Instant, sink: &mut dyn Sink) {
        self.look_for_the_dead();
        self.look_for_ended_guests();
        self.review_parcels();
        if let Some(shared) = &self.shared {
            self.lending
                .unused()
                .into_iter()
                .for_each(|part| self.home.release(shared.segment.as_fd(), part));
        }
        if self.unfinished {
            self.drain(sink);
        }
    }

    fn monitor(&mut self, peer: Peer) {
        // The job's own ranks are all monitored. A guest is greeted, since only then can it refuse.
        if self.guests.as_ref().is_some_and(|guests| guests.contains(peer))
            && let Ok(endpoint) = self.endpoint(peer)
            && !endpoint.is_known()
            && endpoint.greet().is_some()
        {
            endpoint.wake();
        }
    }

    fn forget(&mut self, peer: Peer) {
        self.lost.remove(&peer);
        self.guests.iter_mut().for_each(|guests| guests.forget(peer));
    }

    fn close(&mut self) -> bool {
        self.end(Life::Closed);
        true
    }
}

impl Rdma for Shm {
    unsafe fn register(&mut self, region: Region) -> Option<Key> {
        (self.planner.setting != SingleCopy::Never).then(|| self.key(region.start))?
    }

    fn deregister(&mut self, _: Key) {}

    unsafe fn post(&mut self, peer: Peer, Work { key, offset, verb, token }: Work) -> Started {
        let (access, local) = match verb {
            Verb::Put(local) => (Access::Write, local),
            Verb::Get(local) => (Access::Read, local),
            Verb::Atomic { .. } => return Started::Refused,
        };
        // A peer that spins answers a short frame sooner than the kernel makes a copy.
        let is_spinning = |endpoint: &mut ShmEndpoint| endpoint.presence() == Presence::Free;
        if self.planner.setting == SingleCopy::Never
            || local.len < 8 << 10 && self.endpoint(peer).is_ok_and(is_spinning)
        {
            return Started::Refused;
        }
        // SAFETY: the caller's promise.
        unsafe { self.transfer(Transfer { peer, access, key, offset, local, token }) }
    }
}
