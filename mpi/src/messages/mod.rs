//! Messages from one rank to another. This file has the blocking calls.

mod buffered;
mod envelope;
mod exchange;
mod owned;
mod partitioned;
mod persistent;
mod pool;
mod probe;

use headway_engine::{Pattern, SendMode};

pub use buffered::Buffering;
pub(crate) use envelope::checked_tag;
pub use envelope::{Any, Destination, MAX_TAG, Source, Status, Tag};
pub use exchange::Exchange;
pub use owned::Owned;
pub use partitioned::{
    Partition, PartitionedReceive, PartitionedSend, ReceivingPartitions, SendingPartitions,
};
pub use persistent::Persistent;
pub use pool::Capacity;
pub use pool::Pool;
pub use probe::Message;

use crate::Communicator;
use crate::datatype::{Data, DataMut};
use crate::error::{Error, Result, error};

impl Communicator {
    /// Sends `data`, and returns when it may be changed again. That may be only once it is received.
    ///
    /// ```
    /// use headway_mpi::Any;
    ///
    /// let mpi = headway_mpi::init()?;
    /// let world = mpi.world();
    /// if world.rank() == 0 {
    ///     for _ in 1..world.size() {
    ///         let mut values = [0.0f64; 8];
    ///         let status = world.receive(&mut values, Any, 7)?;
    ///         assert_eq!(status.count::<f64>(), Some(2));
    ///     }
    /// } else {
    ///     world.send(&[1.5f64, 2.5], 0, 7)?;
    /// }
    /// # Ok::<(), headway_mpi::Error>(())
    /// ```
    #[inline]
    pub fn send(&self, data: &(impl Data + ?Sized), destination: usize, tag: u32) -> Result {
        self.send_in(SendMode::Standard, data, destination, tag)
    }

    /// Sends `data`, and returns no sooner than a receive has matched it.
    #[inline]
    pub fn send_synchronous(&self, data: &(impl Data + ?Sized), destination: usize, tag: u32) -> Result {
        self.send_in(SendMode::Synchronous, data, destination, tag)
    }

    #[inline(always)]
    fn send_in(&self, mode: SendMode, data: &(impl Data + ?Sized), destination: usize, tag: u32) -> Result {
        let to = self.address(destination, tag)?;
        // SAFETY: `data` is borrowed until the send is complete.
        Ok(unsafe { self.context().send(to.rank, to.tag, data.buffer(), mode) }?)
    }

    /// Receives a message into the start of `data`.
    ///
    /// A longer message fills `data` and gives an error of the class
    /// [`Truncated`](crate::ErrorClass::Truncated).
    #[inline]
    pub fn receive(
        &self,
        data: &mut (impl DataMut + ?Sized),
        source: impl Into<Source>,
        tag: impl Into<Tag>,
    ) -> Result<Status> {
        let pattern = self.pattern(source, tag)?;
        // SAFETY: `data` is borrowed until the receive is complete.
        Status::of(unsafe { self.context().receive(pattern, data.buffer_mut()) })
    }
}

impl Communicator {
    #[inline(always)]
    pub(crate) fn address(&self, destination: usize, tag: u32) -> Result<Destination> {
        Ok(Destination { rank: self.partner(destination)?, tag: checked_tag(tag)? })
    }

    #[inline(always)]
    pub(crate) fn pattern(&self, source: impl Into<Source>, tag: impl Into<Tag>) -> Result<Pattern> {
        let source = source.into().0.map(|rank| self.partner(rank)).transpose()?;
        Ok(Pattern::new(source, tag.into().0.map(checked_tag).transpose()?))
    }

    #[inline(always)]
    fn partner(&self, rank: usize) -> Result<u32> {
        if rank < self.partners() { Ok(rank as u32) } else { Err(self.no_such_partner(rank)) }
    }

    #[cold]
    fn no_such_partner(&self, rank: usize) -> Error {
        error!(Rank, "rank {} named rank {rank}, but the ranks are 0 to {}", self.rank(), self.partners() - 1)
    }
}
