//! Sends.

use std::cell::Cell;

use headway_transport::{Buffer, Peer, SHORT};

use super::contexts::{Context, MAX_TAG, no_such_tag};
use crate::core::{Driver, EAGER_LIMIT, FreeList, Request, RequestId, cost};
use crate::error::Result;
use crate::lane::Lane;
use crate::tagged::protocol::{Address, send_quick};

/// When a send is complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendMode {
    /// When its buffer is free.
    Standard,
    /// When its receive has also been matched.
    Synchronous,
}

/// Sends on the general path between two polls. A rank that only sends must still learn of rings and credit.
const UNPOLLED: u32 = 32;

impl Context {
    /// A standard send that takes the straight line: no allocation, system call or locked instruction.
    /// It does nothing and returns `false` if anything at all is unusual, bad arguments included.
    ///
    /// # Safety
    /// `len` bytes from `bytes` must be readable.
    #[inline(always)]
    #[must_use]
    pub unsafe fn try_send(&self, to: u32, tag: u32, bytes: *const u8, len: usize) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.send_quick(to, tag, bytes, len, |_| Some(())) }.is_some()
    }

    /// Like [`try_send`](Self::try_send), and stores in `request` one that is complete already.
    ///
    /// # Safety
    /// As there.
    #[inline(always)]
    #[must_use]
    pub unsafe fn try_start_send(
        &self,
        to: u32,
        tag: u32,
        bytes: *const u8,
        len: usize,
        request: Option<&Cell<RequestId>>,
    ) -> bool {
        // SAFETY: the caller's promise.
        unsafe {
            self.send_quick(to, tag, bytes, len, |free| {
                request.and_then(|request| free.try_begin_complete().map(|id| request.set(id)))
            })
        }
        .is_some()
    }

    /// # Safety
    /// As for [`try_send`](Self::try_send).
    #[inline(always)]
    unsafe fn send_quick(
        &self,
        to: u32,
        tag: u32,
        bytes: *const u8,
        len: usize,
        prepare: impl FnOnce(&mut FreeList) -> Option<()>,
    ) -> Option<()> {
        if len > SHORT || tag > MAX_TAG {
            std::hint::cold_path();
            return None;
        }
        let member = *self.members.get(to as usize)?;
        let lane = &mut *self.engine.enter()?;
        let line = lane.network.reserve_quick(member.peer)?;
        prepare(&mut lane.core.free)?;
        // SAFETY: the caller's promise.
        unsafe { send_quick(line, member.context | self.plane, self.source | u64::from(tag), bytes, len) };
        Some(())
    }

    /// Sends, and returns when the send is complete.
    ///
    /// # Safety
    /// The buffer must be readable during the call.
    #[inline(always)]
    pub unsafe fn send(&self, to: u32, tag: u32, buffer: Buffer, mode: SendMode) -> Result<()> {
        let start = buffer.start().filter(|_| mode == SendMode::Standard);
        // SAFETY: the caller's promise, and the request is waited for.
        unsafe {
            if start.is_some_and(|start| self.try_send(to, tag, start, buffer.len())) {
                return Ok(());
            }
            self.start_any_send(to, tag, buffer, mode, true)?
                .map_or(Ok(()), |started| self.finish_send(started))
        }
    }

    #[inline(never)]
    fn finish_send(&self, (request, id): (Request, RequestId)) -> Result<()> {
        self.engine.wait_for(request);
        self.engine.release(id)?.into_result().map(drop)
    }

    /// Starts a send.
    ///
    /// # Safety
    /// The buffer must be readable until the request is complete.
    #[inline(always)]
    pub unsafe fn start_send(&self, to: u32, tag: u32, buffer: Buffer, mode: SendMode) -> Result<RequestId> {
        let (start, id) = (buffer.start().filter(|_| mode == SendMode::Standard), Cell::new(RequestId(0)));
        // SAFETY: the caller's promise.
        unsafe {
            if start.is_some_and(|start| self.try_start_send(to, tag, start, buffer.len(), Some(&id))) {
                return Ok(id.get());
            }
            Ok(self.start_any_send(to, tag, buffer, mode, false)?.map_or(RequestId(0), |(_, id)| id))
        }
    }

    /// # Safety
    /// As for [`start_send`](Self::start_send).
    #[inline(never)]
    unsafe fn start_any_send(
        &self,
        to: u32,
        tag: u32,
        buffer: Buffer,
        mode: SendMode,
        blocking: bool,
    ) -> Result<Option<(Request, RequestId)>> {
        let member = *self.members.get(to as usize).ok_or_else(|| self.no_such_rank(to))?;
        if tag > MAX_TAG {
            return Err(no_such_tag(tag));
        }
        let (peer, context, key) = (member.peer, member.context | self.plane, self.source | u64::from(tag));
        let address = Address { peer, context, key, is_synchronous: mode == SendMode::Synchronous };
        let lane = &mut *self.engine.lane(Driver::Starter);
        let (endpoint, needed) = (lane.core.peers.endpoint(peer), cost(buffer.len().min(EAGER_LIMIT)));
        lane.unpolled += 1;
        if endpoint.credit < needed || !endpoint.frames.is_empty() || lane.unpolled >= UNPOLLED {
            catch_up(lane, peer, needed);
        }
        let Lane { core, network, protocols, .. } = lane;
        // SAFETY: the caller's promise.
        let started =
            unsafe { protocols.tagged.start_send(core, network, (address, self.id), buffer, blocking) };
        lane.serve(Driver::Starter);
        started
    }
}

/// Does what may let a message to `peer` go eagerly, for which it lacks the `needed` credit or would have to queue.
#[inline(never)]
fn catch_up(lane: &mut Lane, peer: Peer, needed: usize) {
    lane.serve(Driver::Starter);
    lane.core.end_quick_sends(&mut lane.network, peer);
    if lane.unpolled >= UNPOLLED && lane.core.gathered.is_empty()
        || lane.core.peers.endpoint(peer).credit < needed
    {
        lane.pass(Driver::Starter, None);
        lane.core.end_quick_sends(&mut lane.network, peer);
    }
}
