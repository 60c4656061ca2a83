//! Sends.

use std::cell::Cell;

use super::{Context, MAX_TAG, Member, no_such_tag};
use crate::buffer::SHORT;
use crate::progress::Driver;
use crate::protocol::{Address, cost, send_quick};
use crate::request::{FreeList, Request, RequestId};
use crate::{Buffer, Result};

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

    /// Like [`try_send`](Self::try_send) for a message of a few cache lines, and gives a request that is
    /// complete already if one is `wanted`.
    ///
    /// # Safety
    /// As there.
    #[inline(never)]
    unsafe fn try_send_medium(
        &self,
        to: u32,
        tag: u32,
        bytes: *const u8,
        len: usize,
        wanted: bool,
    ) -> Option<RequestId> {
        let member = *self.members.get(to as usize).filter(|_| tag <= MAX_TAG)?;
        let lane = &mut *self.engine.enter().filter(|lane| !wanted || !lane.core.free.is_empty())?;
        // SAFETY: the caller's promise.
        unsafe { lane.send_medium(self.address(member, tag, SendMode::Standard), bytes, len) }
            .then_some(())?;
        if wanted { lane.core.free.try_begin_complete() } else { Some(RequestId(0)) }
    }

    #[inline(always)]
    fn address(&self, member: Member, tag: u32, mode: SendMode) -> Address {
        let (peer, context, key) = (member.peer, member.context | self.plane, self.source | u64::from(tag));
        Address { peer, context, key, synchronous: mode == SendMode::Synchronous }
    }

    /// Sends, and returns when the send is complete.
    ///
    /// # Safety
    /// The buffer must be readable during the call.
    #[inline(always)]
    pub unsafe fn send(&self, to: u32, tag: u32, buffer: Buffer, mode: SendMode) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            if mode == SendMode::Standard
                && buffer.layout.is_none()
                && (self.try_send(to, tag, buffer.base, buffer.len)
                    || self.try_send_medium(to, tag, buffer.base, buffer.len, false).is_some())
            {
                return Ok(());
            }
            self.send_and_wait(to, tag, buffer, mode)
        }
    }

    /// Starts a send.
    ///
    /// # Safety
    /// The buffer must be readable until the request is complete.
    #[inline(always)]
    pub unsafe fn start_send(&self, to: u32, tag: u32, buffer: Buffer, mode: SendMode) -> Result<RequestId> {
        // SAFETY: the caller's promise.
        unsafe {
            let id = Cell::new(RequestId(0));
            if mode == SendMode::Standard && buffer.layout.is_none() {
                if self.try_start_send(to, tag, buffer.base, buffer.len, Some(&id)) {
                    return Ok(id.get());
                }
                if let Some(id) = self.try_send_medium(to, tag, buffer.base, buffer.len, true) {
                    return Ok(id);
                }
            }
            let started = self.start_any_send(to, tag, buffer, mode, false)?;
            Ok(started.map_or(RequestId(0), |(_, id)| id))
        }
    }

    /// # Safety
    /// As for [`send`](Self::send).
    #[inline(never)]
    unsafe fn send_and_wait(&self, to: u32, tag: u32, buffer: Buffer, mode: SendMode) -> Result<()> {
        // SAFETY: the request is waited for.
        let Some((request, id)) = (unsafe { self.start_any_send(to, tag, buffer, mode, true) })? else {
            return Ok(());
        };
        self.engine.wait_for(request);
        self.engine.release(id)?.into_result().map(drop)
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
        let (peer, address) = (member.peer, self.address(member, tag, mode));
        self.engine.with_lane(Driver::Starter, |lane| {
            // Returned credit may still wait there, and the message would have to queue behind it.
            if lane.core.peers.cold(peer).outbox.has_frames() {
                lane.serve(Driver::Starter);
            }
            lane.end_quick_sends(peer);
            let is_short_of_credit =
                lane.core.peers.cold(peer).account.credit < cost(buffer.len.min(64 << 10));
            lane.unpolled += 1;
            if lane.unpolled >= UNPOLLED && !lane.core.is_gathering() || is_short_of_credit {
                lane.pass(Driver::Starter, None);
                lane.end_quick_sends(peer);
            }
            // SAFETY: the caller's promise.
            let started = unsafe { lane.start_send(address, self.id, buffer, blocking) };
            lane.serve(Driver::Starter);
            started
        })
    }
}
