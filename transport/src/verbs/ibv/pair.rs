//! A reliable-connected queue pair.

use std::io;
use std::mem::zeroed;
use std::ptr::null_mut;
use std::sync::Arc;

use super::sys::{
    self, ibv_access_flags as access, ibv_qp_attr_mask as mask, ibv_qp_state as state,
    ibv_send_flags as flag, ibv_wr_opcode as opcode,
};
use serde::{Deserialize, Serialize};

use super::device::floating_lid;
use super::{CompletionQueue, Domain, Handle, MemoryWindow, ReceiveQueue, Registration, status};
use crate::{Atomic, Region};

/// What one end tells the other about its queue pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PairAddress {
    pub pair: u32,
    /// Its first packet's number. A random one keeps out stray packets of an earlier connection.
    pub first_packet: u32,
    pub lid: u16,
    pub gid: [u8; 16],
    pub needs_gid: bool,
    pub mtu: u32,
    pub longest_message: u32,
    /// How many reads and atomics it serves at once.
    pub reads: u8,
}

impl PairAddress {
    /// The LID that leads to it from the port of `other`. Ports of one subnet may have different floating LIDs.
    fn lid_from(&self, other: &Self) -> u16 {
        let is_routed = self.gid[6..8] != other.gid[6..8];
        floating_lid(self.gid).filter(|_| is_routed).unwrap_or(self.lid)
    }
}

/// How this end reaches the fabric.
#[derive(Clone, Copy, Debug)]
pub struct Path {
    pub port: u8,
    /// An index in the port's table of partition keys.
    pub partition: u16,
    pub gid_index: u8,
    pub traffic_class: u8,
    pub service_level: u8,
    /// How many reads and atomics it starts at once.
    pub reads: u8,
    pub has_atomics: bool,
    /// A packet is sent again after 4.096 µs times two to this power.
    pub timeout_exponent: u8,
}

impl Path {
    /// How often a packet is sent in all. One more would mean "for ever" to soft-RoCE.
    pub const TRIES: u8 = 7;
}

/// A work request.
pub struct Request {
    pub id: u64,
    pub signalled: bool,
    pub work: Work,
}

/// What a work request does.
pub enum Work {
    /// Writes no bytes, which needs no key. The other end's card answers, and its process sees nothing.
    Empty,
    Send(Local),
    /// Sends a number in the message's header, with or without bytes.
    Immediate(u32, Option<Local>),
    /// Reads the other end's memory.
    Read(Local, Remote),
    /// Writes it.
    Write(Local, Remote),
    /// Changes an aligned word of it, and fetches its former value.
    Atomic(Local, Remote, Atomic),
}

/// The bytes at this end of a work request.
#[derive(Clone, Copy)]
pub struct Local {
    pub bytes: Region,
    /// What they are registered under. With none, they are sent inline: the post copies them, and they must be
    /// at most [`QueuePair::inline`].
    pub key: Option<u32>,
}

/// A place in the other end's registered memory.
#[derive(Clone, Copy)]
pub struct Remote {
    pub address: u64,
    pub key: u32,
}

/// One end of a connection. The other end may do to memory what the key that it names allows.
pub struct QueuePair {
    handle: Handle<sys::ibv_qp>,
    pub number: u32,
    /// The most bytes of an inline send.
    pub inline: usize,
    /// The most requests that it holds.
    pub depth: usize,
    _queues: (Arc<CompletionQueue>, Arc<ReceiveQueue>),
}

impl QueuePair {
    /// Makes one with as much of `depth` and of `inline` as the device grants.
    pub fn new(
        domain: &Domain,
        completions: &Arc<CompletionQueue>,
        receives: &Arc<ReceiveQueue>,
        mut depth: usize,
        mut inline: usize,
    ) -> io::Result<Self> {
        // No query tells what fits both together, so that is found by asking for less and less.
        loop {
            // SAFETY: the structure is plain numbers and pointers, and the queues outlive the pair.
            unsafe {
                let mut wanted: sys::ibv_qp_init_attr = zeroed();
                (wanted.send_cq, wanted.recv_cq) = (completions.handle.get(), completions.handle.get());
                wanted.srq = receives.handle.get();
                wanted.qp_type = sys::ibv_qp_type::IBV_QPT_RC;
                (wanted.cap.max_send_wr, wanted.cap.max_send_sge) = (depth as u32, 1);
                wanted.cap.max_inline_data = inline as u32;
                match Handle::new(sys::ibv_create_qp(domain.handle.get(), &mut wanted)) {
                    Ok(handle) => {
                        let (number, queues) =
                            ((*handle.get()).qp_num, (completions.clone(), receives.clone()));
                        // Some providers succeed with less than was asked.
                        let inline = inline.min(wanted.cap.max_inline_data as usize);
                        let depth = depth.min(wanted.cap.max_send_wr as usize);
                        return Ok(Self { handle, number, inline, depth, _queues: queues });
                    }
                    Err(_) if inline > 0 => inline = inline.saturating_sub(32),
                    Err(_) if depth >= 8 => depth /= 2,
                    Err(cause) => return Err(cause),
                }
            }
        }
    }

    fn enter(
        &self,
        next: state::Type,
        given: mask,
        fill: impl FnOnce(&mut sys::ibv_qp_attr),
    ) -> io::Result<()> {
        // SAFETY: the structure is plain numbers, and the pair is alive.
        unsafe {
            let mut attr: sys::ibv_qp_attr = zeroed();
            attr.qp_state = next;
            fill(&mut attr);
            status(sys::ibv_modify_qp(self.handle.get(), &mut attr, (given | mask::IBV_QP_STATE).0 as i32))
        }
    }

    /// Makes the pair ready to receive from `theirs` and to send to it.
    pub fn connect(&self, path: &Path, ours: &PairAddress, theirs: &PairAddress) -> io::Result<()> {
        /// The sender pauses 0.32 ms when the receiver has no buffer. The code 0 would mean 655 ms.
        const NO_BUFFER_PAUSE: u8 = 10;
        const FOR_EVER: u8 = 7;

        let given = mask::IBV_QP_PKEY_INDEX | mask::IBV_QP_PORT | mask::IBV_QP_ACCESS_FLAGS;
        self.enter(state::IBV_QPS_INIT, given, |attr| {
            (attr.pkey_index, attr.port_num) = (path.partition, path.port);
            attr.qp_access_flags = (access::IBV_ACCESS_REMOTE_READ | access::IBV_ACCESS_REMOTE_WRITE).0;
            attr.qp_access_flags |= if path.has_atomics { access::IBV_ACCESS_REMOTE_ATOMIC.0 } else { 0 };
        })?;

        let given = mask::IBV_QP_AV | mask::IBV_QP_PATH_MTU | mask::IBV_QP_DEST_QPN | mask::IBV_QP_RQ_PSN;
        let given = given | mask::IBV_QP_MAX_DEST_RD_ATOMIC | mask::IBV_QP_MIN_RNR_TIMER;
        self.enter(state::IBV_QPS_RTR, given, |attr| {
            attr.path_mtu = ours.mtu.min(theirs.mtu).max(256).ilog2() - 7;
            (attr.dest_qp_num, attr.rq_psn) = (theirs.pair, theirs.first_packet);
            (attr.max_dest_rd_atomic, attr.min_rnr_timer) = (ours.reads, NO_BUFFER_PAUSE);
            let route = &mut attr.ah_attr;
            route.dlid = theirs.lid_from(ours);
            (route.sl, route.port_num) = (path.service_level, path.port);
            if ours.needs_gid || theirs.needs_gid || ours.gid[..8] != theirs.gid[..8] {
                route.is_global = 1;
                (route.grh.dgid.raw, route.grh.sgid_index) = (theirs.gid, path.gid_index);
                (route.grh.hop_limit, route.grh.traffic_class) = (u8::MAX, path.traffic_class);
            }
        })?;

        let given = mask::IBV_QP_SQ_PSN | mask::IBV_QP_MAX_QP_RD_ATOMIC | mask::IBV_QP_TIMEOUT;
        self.enter(state::IBV_QPS_RTS, given | mask::IBV_QP_RETRY_CNT | mask::IBV_QP_RNR_RETRY, |attr| {
            (attr.sq_psn, attr.max_rd_atomic) = (ours.first_packet, path.reads.min(theirs.reads));
            (attr.timeout, attr.retry_cnt, attr.rnr_retry) =
                (path.timeout_exponent, Path::TRIES - 1, FOR_EVER);
        })
    }

    /// Stops all work. What is unfinished completes with an error.
    pub fn halt(&self) {
        // It fails only when the device has, and then the pair has stopped anyway.
        let _ = self.enter(state::IBV_QPS_ERR, mask(0), |_| ());
    }

    /// # Safety
    /// The request's bytes must be as its kind says, and unless they are inline must stay so until it or
    /// a later request has completed, or the pair is dropped.
    #[inline(always)]
    pub unsafe fn post(&self, request: Request) -> io::Result<()> {
        // SAFETY: the structure is plain numbers and pointers.
        let mut raw: sys::ibv_send_wr = unsafe { zeroed() };
        (raw.wr_id, raw.opcode) = (request.id, opcode::IBV_WR_SEND);
        raw.send_flags = if request.signalled { flag::IBV_SEND_SIGNALED.0 } else { 0 };
        let nothing = Local { bytes: Region { start: null_mut(), len: 0 }, key: Some(0) };
        let Local { bytes, key } = match request.work {
            Work::Empty => {
                raw.opcode = opcode::IBV_WR_RDMA_WRITE;
                nothing
            }
            Work::Send(from) => from,
            Work::Immediate(number, from) => {
                raw.opcode = opcode::IBV_WR_SEND_WITH_IMM;
                raw.imm_data_invalidated_rkey_union.imm_data = number.to_be();
                from.unwrap_or(nothing)
            }
            Work::Read(local, remote) | Work::Write(local, remote) => {
                let reads = matches!(request.work, Work::Read(..));
                raw.opcode = if reads { opcode::IBV_WR_RDMA_READ } else { opcode::IBV_WR_RDMA_WRITE };
                raw.wr.rdma = sys::rdma_t { remote_addr: remote.address, rkey: remote.key };
                local
            }
            Work::Atomic(old, remote, change) => {
                let (compare_add, swap);
                (raw.opcode, compare_add, swap) = match change {
                    Atomic::Add(addend) => (opcode::IBV_WR_ATOMIC_FETCH_AND_ADD, addend, 0),
                    Atomic::CompareSwap { expected, new } => {
                        (opcode::IBV_WR_ATOMIC_CMP_AND_SWP, expected, new)
                    }
                };
                raw.wr.atomic =
                    sys::atomic_t { remote_addr: remote.address, compare_add, swap, rkey: remote.key };
                old
            }
        };
        raw.send_flags |= if key.is_none() { flag::IBV_SEND_INLINE.0 } else { 0 };
        let mut part =
            sys::ibv_sge { addr: bytes.start as u64, length: bytes.len as u32, lkey: key.unwrap_or(0) };
        // To some cards a part of length 0 means 2 GiB.
        (raw.sg_list, raw.num_sge) = (&raw mut part, (bytes.len > 0).into());
        // SAFETY: the request lives through the call, and the caller answers for the bytes.
        status(unsafe { sys::ibv_post_send(self.handle.get(), &mut raw, &mut null_mut()) })
    }

    /// Posts a signalled request that opens `window` for reading on a region of a registration, or shuts it.
    ///
    /// # Safety
    /// The region must stay readable until the window is shut or dropped.
    pub unsafe fn bind(
        &self,
        window: &mut MemoryWindow,
        to: Option<(Arc<Registration>, Region)>,
    ) -> io::Result<()> {
        // SAFETY: the structure is plain numbers and pointers.
        let mut request: sys::ibv_mw_bind = unsafe { zeroed() };
        request.send_flags = flag::IBV_SEND_SIGNALED.0;
        if let Some((memory, region)) = to {
            (request.bind_info.addr, request.bind_info.length) = (region.start as u64, region.len as u64);
            request.bind_info.mw_access_flags = access::IBV_ACCESS_REMOTE_READ.0;
            window.memory = Some(memory);
        }
        // Soft-RoCE looks at the registration even when the length is 0.
        request.bind_info.mr = window.memory.as_ref().ok_or(io::ErrorKind::InvalidInput)?.handle.get();
        // SAFETY: all three objects are alive, and the window keeps the registration so.
        status(unsafe { sys::ibv_bind_mw(self.handle.get(), window.handle.get(), &mut request) })
    }
}

impl Drop for QueuePair {
    fn drop(&mut self) {
        // SAFETY: the pair is alive, and each of its events was acknowledged when it was taken.
        unsafe { sys::ibv_destroy_qp(self.handle.get()) };
    }
}
