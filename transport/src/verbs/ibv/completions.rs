//! A completion queue with its channel.

use std::io;
use std::os::fd::BorrowedFd;
use std::ptr::null_mut;
use std::sync::Arc;

use super::sys::{self, ibv_wc_status as outcome};
use super::{Domain, Handle, never_block, status, string};

struct Channel {
    handle: Handle<sys::ibv_comp_channel>,
    _domain: Arc<Domain>,
}

impl Drop for Channel {
    fn drop(&mut self) {
        // SAFETY: the queue that owns the channel has been destroyed.
        unsafe { sys::ibv_destroy_comp_channel(self.handle.get()) };
    }
}

/// Where finished work is reported. It must have room for all work that is posted: an overrun is fatal.
pub struct CompletionQueue {
    pub(super) handle: Handle<sys::ibv_cq>,
    channel: Channel,
}

/// One finished work request.
#[derive(Clone, Copy)]
pub struct Completion {
    pub id: u64,
    /// The number of its queue pair.
    pub pair: u32,
    /// The bytes received. It means nothing after a failure or for other work.
    pub len: u32,
    /// The number in the header of a message that was received. The same holds for it.
    pub immediate: Option<u32>,
    status: outcome::Type,
}

impl Completion {
    #[inline(always)]
    pub fn succeeded(&self) -> bool {
        self.status == outcome::IBV_WC_SUCCESS
    }

    /// Whether the other end stopped answering.
    pub fn unanswered(&self) -> bool {
        self.status == outcome::IBV_WC_RETRY_EXC_ERR
    }

    pub fn failure(&self) -> String {
        // SAFETY: the library names every value.
        unsafe { string(sys::ibv_wc_status_str(self.status)) }
    }
}

/// The completions of one poll that have not been taken yet.
pub struct Batch {
    entries: Box<[sys::ibv_wc; Self::MOST]>,
    waiting: std::ops::Range<usize>,
}

impl Batch {
    const MOST: usize = 16;

    pub fn new() -> Self {
        // SAFETY: a completion is plain numbers.
        Self { entries: Box::new(unsafe { std::mem::zeroed() }), waiting: 0..0 }
    }

    #[inline(always)]
    pub fn take(&mut self) -> Option<Completion> {
        let entry = &self.entries[self.waiting.next()?];
        let has_immediate = entry.wc_flags & sys::ibv_wc_flags::IBV_WC_WITH_IMM.0 != 0;
        // SAFETY: both views of the union are a plain number.
        let immediate =
            has_immediate.then(|| u32::from_be(unsafe { entry.imm_data_invalidated_rkey_union.imm_data }));
        Some(Completion {
            id: entry.wr_id,
            pair: entry.qp_num,
            len: entry.byte_len,
            immediate,
            status: entry.status,
        })
    }
}

impl CompletionQueue {
    /// `vector` picks the interrupt, modulo the number that the device has.
    pub fn new(domain: &Arc<Domain>, capacity: usize, vector: u32) -> io::Result<Arc<Self>> {
        let context = domain.device.context.get();
        // SAFETY: the context is open, and the channel outlives the queue.
        let queue = unsafe {
            let handle = Handle::new(sys::ibv_create_comp_channel(context))?;
            let channel = Channel { handle, _domain: domain.clone() };
            let vector = (vector % (*context).num_comp_vectors.max(1) as u32) as i32;
            let made = sys::ibv_create_cq(context, capacity as i32, null_mut(), channel.handle.get(), vector);
            Self { handle: Handle::new(made)?, channel }
        };
        never_block(queue.descriptor())?;
        Ok(Arc::new(queue))
    }

    /// How many completions the device has granted room for.
    pub fn capacity(&self) -> usize {
        // SAFETY: the queue is alive.
        unsafe { (*self.handle.get()).cqe as usize }
    }

    /// Fills `batch` if it is empty, and tells whether it now holds anything.
    #[inline]
    pub fn poll(&self, batch: &mut Batch) -> io::Result<bool> {
        if batch.waiting.is_empty() {
            // SAFETY: the batch has room for `MOST` entries.
            let found = unsafe {
                sys::ibv_poll_cq(self.handle.get(), Batch::MOST as i32, batch.entries.as_mut_ptr())
            };
            batch.waiting = 0..usize::try_from(found).map_err(|_| io::Error::from_raw_os_error(libc::EIO))?;
        }
        Ok(!batch.waiting.is_empty())
    }

    /// Has the next completion, but none that is there already, make the descriptor readable.
    pub fn notify(&self) -> io::Result<()> {
        // SAFETY: the queue is alive.
        status(unsafe { sys::ibv_req_notify_cq(self.handle.get(), 0) })
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        // SAFETY: the descriptor is open as long as the channel.
        unsafe { BorrowedFd::borrow_raw((*self.channel.handle.get()).fd) }
    }

    /// Takes one notification and acknowledges it, so that destroying the queue will not block.
    pub fn take_notification(&self) {
        let (mut queue, mut context) = (null_mut(), null_mut());
        // SAFETY: both outputs are writable, and the queue that comes back is this one.
        unsafe {
            if sys::ibv_get_cq_event(self.channel.handle.get(), &mut queue, &mut context) == 0 {
                sys::ibv_ack_cq_events(queue, 1);
            }
        }
    }
}

impl Drop for CompletionQueue {
    fn drop(&mut self) {
        // SAFETY: its queue pairs share ownership of it, and are gone.
        unsafe { sys::ibv_destroy_cq(self.handle.get()) };
    }
}
