//! A shared receive queue.

use std::io;
use std::mem::zeroed;
use std::ptr::null_mut;
use std::sync::Arc;

use super::sys;
use super::{Domain, Handle, status};
use crate::Region;

/// Buffers that a message from any queue pair may fill.
pub struct ReceiveQueue {
    pub(super) handle: Handle<sys::ibv_srq>,
    /// How many buffers the device has granted room for.
    pub capacity: usize,
    _domain: Arc<Domain>,
}

impl ReceiveQueue {
    /// The most buffers that one post takes.
    pub const CHAIN: usize = 16;

    pub fn new(domain: &Arc<Domain>, capacity: usize) -> io::Result<Arc<Self>> {
        let attr = sys::ibv_srq_attr { max_wr: capacity as u32, max_sge: 1, srq_limit: 0 };
        let mut wanted = sys::ibv_srq_init_attr { srq_context: null_mut(), attr };
        // SAFETY: the domain is alive.
        let handle = Handle::new(unsafe { sys::ibv_create_srq(domain.handle.get(), &mut wanted) })?;
        Ok(Arc::new(Self { handle, capacity: wanted.attr.max_wr as usize, _domain: domain.clone() }))
    }

    /// Posts the first [`CHAIN`](Self::CHAIN) of `buffers`, each with its id, in one call.
    ///
    /// # Safety
    /// The buffers must be registered for writing under `key`, and be left alone until they complete.
    pub unsafe fn post(&self, buffers: impl Iterator<Item = (u64, Region)>, key: u32) -> io::Result<()> {
        // SAFETY: both are plain numbers and pointers.
        let mut chain: [(sys::ibv_recv_wr, sys::ibv_sge); Self::CHAIN] = unsafe { zeroed() };
        let mut first = null_mut();
        for ((request, part), (id, buffer)) in chain.iter_mut().zip(buffers) {
            *part = sys::ibv_sge { addr: buffer.start as u64, length: buffer.len as u32, lkey: key };
            *request = sys::ibv_recv_wr { wr_id: id, next: first, sg_list: part, num_sge: 1 };
            first = request;
        }
        // SAFETY: the chain lives through the call, and the caller answers for the buffers.
        status(unsafe { sys::ibv_post_srq_recv(self.handle.get(), first, &mut null_mut()) })
    }
}

impl Drop for ReceiveQueue {
    fn drop(&mut self) {
        // SAFETY: its queue pairs share ownership of it, and are gone.
        unsafe { sys::ibv_destroy_srq(self.handle.get()) };
    }
}
