//! Nonblocking calls whose requests own their buffers.

use std::sync::Arc;

use headway_engine::SendMode;

use super::{Source, Status, Tag};
use crate::datatype::{Data, DataMut, Datatype, Element, Readable};
use crate::{Communicator, Request, Result};

/// A buffer that a [`Request`] can own: a `Vec`, a [`Memory`](crate::Memory), or, to send one message to
/// many, an `Arc<[T]>`.
///
/// # Safety
/// The memory stays where it is, and stays valid, when the value is moved or forgotten.
pub unsafe trait Owned: Data + Send + 'static {}

// SAFETY: the elements are on the heap.
unsafe impl<T: Element> Owned for Vec<T> {}
// SAFETY: as above.
unsafe impl<T: Element> Owned for Arc<[T]> {}

// SAFETY: this is the slice's own description, and nobody can change a slice while it is shared.
unsafe impl<T: Element> Readable for Arc<[T]> {
    fn parts(&self) -> (*const u8, usize, &Datatype) {
        (**self).parts()
    }
}

impl Communicator {
    /// Starts to send `data`, which the request gives back.
    ///
    /// ```
    /// let mpi = headway_mpi::init()?;
    /// let world = mpi.world();
    /// let next = (world.rank() + 1) % world.size();
    /// let receiving = world.start_receive(vec![0u8; 1 << 20], headway_mpi::Any, 0)?;
    /// let sending = world.start_send(vec![7u8; 1 << 20], next, 0)?;
    /// // Both finish while the program computes here.
    /// let (received, _status) = receiving.wait()?;
    /// assert_eq!(received, sending.wait()?);
    /// # Ok::<(), headway_mpi::Error>(())
    /// ```
    pub fn start_send<B: Owned>(&self, data: B, destination: usize, tag: u32) -> Result<Request<B>> {
        self.start_send_in(SendMode::Standard, data, destination, tag)
    }

    /// Starts a send that is complete no sooner than a receive has matched it.
    pub fn start_send_synchronous<B: Owned>(
        &self,
        data: B,
        destination: usize,
        tag: u32,
    ) -> Result<Request<B>> {
        self.start_send_in(SendMode::Synchronous, data, destination, tag)
    }

    fn start_send_in<B: Owned>(
        &self,
        mode: SendMode,
        data: B,
        destination: usize,
        tag: u32,
    ) -> Result<Request<B>> {
        let to = self.address(destination, tag)?;
        // SAFETY: the request keeps `data`, whose memory does not move, until the send is complete.
        let id = unsafe { self.context().start_send(to.rank, to.tag, data.buffer(), mode) }?;
        Ok(Request::new(self.lane(), id, data))
    }

    /// Starts to receive into the start of `data`, which the request gives back at its full length.
    pub fn start_receive<B: Owned + DataMut>(
        &self,
        mut data: B,
        source: impl Into<Source>,
        tag: impl Into<Tag>,
    ) -> Result<Request<(B, Status)>> {
        let (pattern, buffer) = (self.pattern(source, tag)?, data.buffer_mut());
        // SAFETY: the request keeps `data`, whose memory does not move, until the receive is complete.
        let id = unsafe { self.context().start_receive(pattern, buffer.clone()) }?;
        Ok(Request::receiving(self.lane(), id, data, buffer))
    }
}
