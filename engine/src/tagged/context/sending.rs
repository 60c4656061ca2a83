//! Sends.

use std::cell::Cell;

use headway_sync::atomic::Ordering::Relaxed;
use headway_transport::{Buffer, SHORT};

use super::contexts::{Context, MAX_TAG, no_such_tag};
use crate::core::{Driver, EAGER_LIMIT, FreeList, RequestId, RequestName, Stage, cost};
use crate::error::Result;
use crate::lane::Lane;
use crate::tagged::protocol::{Address, Member, Refusal, reserve_packed, send_now, send_packed, send_quick};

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

/// No request has this id.
const NONE: RequestId = RequestId(0);

/// What a send on the straight line leaves its caller.
trait Receipt {
    /// Whether the caller is likelier to send more than to wait for an answer.
    const SENDS_MORE: bool;

    fn give(self, free: &mut FreeList) -> Option<()>;
}

struct NoRequest;

impl Receipt for NoRequest {
    const SENDS_MORE: bool = false;

    #[inline(always)]
    fn give(self, _: &mut FreeList) -> Option<()> {
        Some(())
    }
}

/// A request that is complete already.
impl<N: RequestName> Receipt for Option<&Cell<N>> {
    const SENDS_MORE: bool = true;

    #[inline(always)]
    fn give(self, free: &mut FreeList) -> Option<()> {
        self?.set(N::of(free.try_begin_complete()?));
        Some(())
    }
}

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
        unsafe { self.send_quick(to, tag, bytes, len, NoRequest) }.is_some()
    }

    /// Like [`try_send`](Self::try_send), and stores in `request` one that is complete already.
    ///
    /// # Safety
    /// As there.
    #[inline(always)]
    #[must_use]
    pub unsafe fn try_start_send<N: RequestName>(
        &self,
        to: u32,
        tag: u32,
        bytes: *const u8,
        len: usize,
        request: Option<&Cell<N>>,
    ) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.send_quick(to, tag, bytes, len, request) }.is_some()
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
        receipt: impl Receipt,
    ) -> Option<()> {
        if len > SHORT || tag > MAX_TAG {
            headway_sync::cold_path();
            return None;
        }
        // SAFETY: the caller's promise.
        unsafe {
            if to < self.plain_ranks.load(Relaxed) {
                return self.send_line(self.members.by_rule(to as usize), tag, bytes, len, receipt);
            }
            let (member, label) = (self.members.get(to as usize)?, self.label.load(Relaxed));
            if label == 0 {
                headway_sync::cold_path();
                return self.send_line(member, tag, bytes, len, receipt);
            }
            let lane = &mut *self.engine.enter()?;
            let record =
                reserve_packed(&mut lane.network, member.peer, label | u64::from(member.context), len)?;
            receipt.give(&mut lane.core.free)?;
            send_packed(record, tag, bytes, len);
        }
        Some(())
    }

    /// # Safety
    /// As for [`try_send`](Self::try_send), and the message must be short.
    #[inline(always)]
    unsafe fn send_line<R: Receipt>(
        &self,
        member: Member,
        tag: u32,
        bytes: *const u8,
        len: usize,
        receipt: R,
    ) -> Option<()> {
        let lane = &mut *self.engine.enter()?;
        let line = lane.network.reserve_quick(member.peer)?;
        receipt.give(&mut lane.core.free)?;
        if R::SENDS_MORE {
            line.expect_more();
        }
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
        // SAFETY: the caller's promise, and the request is waited for.
        unsafe {
            if is_short(&buffer, mode) && self.try_send(to, tag, buffer.base(), buffer.len()) {
                return Ok(());
            }
            match self.start_any_send::<true>(to, tag, &buffer, mode)? {
                NONE => Ok(()),
                id => self.finish_send(id),
            }
        }
    }

    #[inline(never)]
    fn finish_send(&self, id: RequestId) -> Result<()> {
        self.engine.wait_for(self.engine.requests.find(id)?);
        self.engine.release(id)?.into_result().map(drop)
    }

    /// Starts a send.
    ///
    /// # Safety
    /// The buffer must be readable until the request is complete.
    #[inline(always)]
    pub unsafe fn start_send(&self, to: u32, tag: u32, buffer: Buffer, mode: SendMode) -> Result<RequestId> {
        let id = Cell::new(NONE);
        // SAFETY: the caller's promise.
        unsafe {
            if is_short(&buffer, mode) && self.try_start_send(to, tag, buffer.base(), buffer.len(), Some(&id))
            {
                return Ok(id.get());
            }
            self.start_any_send::<false>(to, tag, &buffer, mode)
        }
    }

    /// Gives [`NONE`] if the caller is `BLOCKING` and the buffer is free already.
    ///
    /// # Safety
    /// As for [`start_send`](Self::start_send).
    #[inline(never)]
    unsafe fn start_any_send<const BLOCKING: bool>(
        &self,
        to: u32,
        tag: u32,
        buffer: &Buffer,
        mode: SendMode,
    ) -> Result<RequestId> {
        let member = self.members.get(to as usize).ok_or_else(|| self.no_such_rank(to))?;
        if tag > MAX_TAG {
            return Err(no_such_tag(tag));
        }
        let (peer, context, key) = (member.peer, member.context | self.plane, self.source | u64::from(tag));
        let address = Address { peer, context, key, is_synchronous: mode == SendMode::Synchronous };
        let lane = &mut *self.engine.lane(Driver::Starter);
        let Lane { core, network, unpolled, .. } = lane;
        if !BLOCKING {
            core.free.refill(&core.requests)?;
        }
        // SAFETY: the caller's promise.
        let id = match unsafe { send_now(core, network, address, buffer) } {
            // SAFETY: as above.
            Err(refusal) => return unsafe { self.queue_send(lane, address, buffer, refusal) },
            Ok(_) if BLOCKING => {
                network.flush();
                NONE
            }
            Ok(committed) => {
                let (request, id) = core.free.begin(&core.requests, 0)?;
                request.body().stage.set(Stage::ELSEWHERE);
                core.sent(request, committed);
                id
            }
        };
        if buffer.len() <= SHORT {
            core.allow_quick_sends(network, peer);
        }
        *unpolled += 1;
        if *unpolled >= UNPOLLED && core.gathered.is_empty() {
            poll(lane);
        }
        Ok(id)
    }

    /// # Safety
    /// As for [`start_send`](Self::start_send).
    #[inline(never)]
    unsafe fn queue_send(
        &self,
        lane: &mut Lane,
        address: Address,
        buffer: &Buffer,
        refusal: Refusal,
    ) -> Result<RequestId> {
        // They would overtake it, and may have the credit that it needs.
        lane.core.end_quick_sends(&mut lane.network, address.peer);
        let Lane { core, protocols, unpolled, .. } = lane;
        // SAFETY: the caller's promise.
        let id = unsafe { protocols.tagged.queue_send(core, (address, self.id), buffer.clone(), refusal) }?;
        *unpolled += 1;
        if core.peers.endpoint(address.peer).credit < cost(buffer.len().min(EAGER_LIMIT))
            || *unpolled >= UNPOLLED
        {
            poll(lane);
        } else {
            lane.serve(Driver::Starter);
        }
        Ok(id)
    }
}

#[inline(always)]
fn is_short(buffer: &Buffer, mode: SendMode) -> bool {
    buffer.len() <= SHORT && buffer.start().is_some() && mode == SendMode::Standard
}

#[inline(never)]
fn poll(lane: &mut Lane) {
    lane.pass(Driver::Starter, None);
}
