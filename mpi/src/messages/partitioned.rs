//! Partitioned communication: a buffer that moves piece by piece, as threads finish the pieces.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;

use headway_engine::{self as engine, Buffer, Pairing};

use super::envelope::Status;
use crate::communicator::Communicator;
use crate::datatype::{Element, Readable, Writable};
use crate::error::{Result, error};
use crate::requests::{Request, Unwanted};

/// A partitioned send, at rest. It dereferences to its buffer.
///
/// It pairs with one [`PartitionedReceive`], in the order in which the two ranks prepare those with one tag. The
/// two have the same length, but may cut it differently.
///
/// ```
/// # let mpi = headway_mpi::init()?;
/// # let alone = mpi.alone();
/// let send = alone.prepare_partitioned_send(vec![0_u32; 12], 4, 0, 1)?;
/// let receive = alone.prepare_partitioned_receive(vec![0_u32; 12], 2, 0, 1)?;
/// let (mut sending, receiving) = (send.start()?, receive.start()?);
/// std::thread::scope(|threads| {
///     for mut partition in sending.partitions() {
///         threads.spawn(move || {
///             let value = partition.index() as u32;
///             partition.fill(value);
///             partition.ready();
///         });
///     }
/// });
/// let second = loop {
///     if let Some(values) = receiving.arrived(1)? {
///         break values;
///     }
/// };
/// assert_eq!(second, [2, 2, 2, 3, 3, 3]);
/// // Both come back, ready to be started again.
/// let (send, receive) = (sending.finish().wait()?, receiving.finish().wait()?);
/// assert_eq!(*send, *receive);
/// # Ok::<(), headway_mpi::Error>(())
/// ```
pub struct PartitionedSend<T> {
    end: Arc<engine::PartitionedSend>,
    data: Vec<T>,
    communicator: Communicator,
}

/// A partitioned receive, at rest. It dereferences to its buffer. See [`PartitionedSend`].
pub struct PartitionedReceive<T> {
    end: Arc<engine::PartitionedReceive>,
    data: Vec<T>,
    communicator: Communicator,
    received: Option<Status>,
}

/// A [`PartitionedSend`] that has been started.
///
/// If it is finished or dropped before every partition is ready, both ends get an error of the class `Request`.
#[must_use = "a send that is dropped before its partitions are ready fails"]
pub struct SendingPartitions<T: Element> {
    round: Round,
    cut: Cut<T>,
    request: Request<PartitionedSend<T>>,
}

/// A [`PartitionedReceive`] that has been started. If it is dropped, the data still arrives, and is thrown away.
#[must_use = "the data of a dropped receive is lost"]
pub struct ReceivingPartitions<T: Element> {
    end: Arc<engine::PartitionedReceive>,
    cut: Cut<T>,
    request: Request<PartitionedReceive<T>>,
}

/// One partition of a send, for one thread to fill. It dereferences to its elements.
#[must_use = "a partition is sent only once it is marked ready"]
pub struct Partition<'a, T> {
    end: &'a engine::PartitionedSend,
    index: u32,
    /// No reference, which would have to stay exclusive while `ready` lets other threads read them.
    elements: NonNull<[T]>,
    borrowed: PhantomData<&'a mut [T]>,
}

// SAFETY: it is an exclusive borrow of elements, which any thread may have.
unsafe impl<T: Element> Send for Partition<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Element> Sync for Partition<'_, T> {}

/// Gives up what is not ready when it is dropped.
struct Round(Arc<engine::PartitionedSend>);

impl Drop for Round {
    fn drop(&mut self) {
        self.0.give_up();
    }
}

/// Where the partitions of a vector lie, while a request owns it.
struct Cut<T> {
    first: NonNull<T>,
    each: usize,
}

// SAFETY: it only names memory.
unsafe impl<T: Element> Send for Cut<T> {}
// SAFETY: as above.
unsafe impl<T: Element> Sync for Cut<T> {}

impl<T> Cut<T> {
    fn new(data: &mut Vec<T>, partitions: u32) -> Self {
        let first = NonNull::new(data.as_mut_ptr()).expect("a vector's pointer is never null");
        Self { first, each: data.len().checked_div(partitions as usize).unwrap_or(0) }
    }

    /// # Safety
    /// `index` must be that of a partition.
    unsafe fn get(&self, index: u32) -> NonNull<[T]> {
        // SAFETY: the caller's promise keeps it within the vector.
        NonNull::slice_from_raw_parts(unsafe { self.first.add(index as usize * self.each) }, self.each)
    }
}

/// The number of `partitions`, if `len` elements can be cut into so many.
fn checked_partitions(len: usize, partitions: usize) -> Result<u32> {
    let number = u32::try_from(partitions).ok().filter(|_| len.is_multiple_of(partitions));
    number.ok_or_else(|| {
        error!(Count, "{len} elements cannot be cut into {partitions} equal partitions, of at most 2^32 - 1")
    })
}

impl Communicator {
    /// Prepares to send `data`, cut into `partitions` of one length.
    pub fn prepare_partitioned_send<T: Element>(
        &self,
        data: Vec<T>,
        partitions: usize,
        destination: usize,
        tag: u32,
    ) -> Result<PartitionedSend<T>> {
        let partitions = checked_partitions(data.len(), partitions)?;
        let end = Arc::new(self.partitioned_send(data.buffer(), partitions, destination, tag)?);
        Ok(PartitionedSend { end, data, communicator: self.clone() })
    }

    /// Prepares to receive a partitioned send into `data`, cut into `partitions` of one length.
    pub fn prepare_partitioned_receive<T: Element>(
        &self,
        mut data: Vec<T>,
        partitions: usize,
        source: usize,
        tag: u32,
    ) -> Result<PartitionedReceive<T>> {
        let partitions = checked_partitions(data.len(), partitions)?;
        let end = Arc::new(self.partitioned_receive(data.buffer_mut(), partitions, source, tag)?);
        Ok(PartitionedReceive { end, data, communicator: self.clone(), received: None })
    }

    /// The sending end of `buffer`. The caller keeps this communicator for as long.
    pub(crate) fn partitioned_send(
        &self,
        buffer: Buffer,
        partitions: u32,
        to: usize,
        tag: u32,
    ) -> Result<engine::PartitionedSend> {
        self.pair(true, to, tag, |pairing| self.lane().partitioned_send(pairing, buffer, partitions))
    }

    /// The receiving end of `buffer`. The caller keeps this communicator for as long.
    pub(crate) fn partitioned_receive(
        &self,
        buffer: Buffer,
        partitions: u32,
        from: usize,
        tag: u32,
    ) -> Result<engine::PartitionedReceive> {
        self.pair(false, from, tag, |pairing| self.lane().partitioned_receive(pairing, buffer, partitions))
    }

    /// Makes the next end for this direction, rank and tag. One that fails takes no place in their order.
    fn pair<E>(
        &self,
        sends: bool,
        rank: usize,
        tag: u32,
        make: impl FnOnce(Pairing) -> engine::Result<E>,
    ) -> Result<E> {
        let (rank, context) = (self.address(rank, tag)?.rank, self.context());
        let member = context.members().get(rank as usize).expect("the rank has been checked");
        let communicator = self.name();
        let mut serials = self.serials();
        let serial = serials.entry((sends, rank, tag)).or_default();
        let contexts = (context.id(), member.context);
        let end = make(Pairing { peer: member.peer, rank, contexts, tag, serial: *serial, communicator })?;
        *serial += 1;
        Ok(end)
    }
}

impl<T: Element> PartitionedSend<T> {
    /// Starts a round, in which no partition is ready yet.
    pub fn start(mut self) -> Result<SendingPartitions<T>> {
        let (cut, engine) =
            (Cut::new(&mut self.data, self.end.partitions()), self.communicator.lane().clone());
        // SAFETY: the request keeps the vector, and marking a partition ready ends the access to it.
        let id = unsafe { self.end.start() }?;
        Ok(SendingPartitions {
            round: Round(self.end.clone()),
            cut,
            request: Request::new(&engine, id, self),
        })
    }

    /// The buffer, for good.
    pub fn into_inner(self) -> Vec<T> {
        self.data
    }
}

impl<T: Element> SendingPartitions<T> {
    /// The partitions that are not ready yet, in order.
    pub fn partitions(&mut self) -> impl Iterator<Item = Partition<'_, T>> {
        let (end, cut) = (&*self.round.0, &self.cut);
        (0..end.partitions()).filter(|&index| !end.is_ready(index)).map(move |index| {
            // SAFETY: it is the index of one.
            Partition { end, index, elements: unsafe { cut.get(index) }, borrowed: PhantomData }
        })
    }

    /// The request for the end of the round, which gives the send back.
    pub fn finish(self) -> Request<PartitionedSend<T>> {
        self.request
    }
}

impl<T> Partition<'_, T> {
    /// Which of the send's partitions it is.
    pub fn index(&self) -> usize {
        self.index as usize
    }

    /// Lets it go. This never waits, for the receiver or for another thread.
    pub fn ready(self) {
        self.end.mark_ready(self.index..self.index + 1).expect("only its one holder marks a partition");
    }
}

impl<T: Element> PartitionedReceive<T> {
    /// Starts a round.
    pub fn start(mut self) -> Result<ReceivingPartitions<T>> {
        let (cut, engine) =
            (Cut::new(&mut self.data, self.end.partitions()), self.communicator.lane().clone());
        // SAFETY: the request keeps the vector, and only partitions that have arrived are shown.
        let (id, end) = (unsafe { self.end.start() }?, self.end.clone());
        let request = Request::keeping(&engine, id, self, Unwanted::Finish, |this, status| {
            this.received = Some(status)
        });
        Ok(ReceivingPartitions { end, cut, request })
    }

    /// The status of the last round.
    pub fn status(&self) -> Option<Status> {
        self.received
    }

    /// The buffer, for good.
    pub fn into_inner(self) -> Vec<T> {
        self.data
    }
}

impl<T: Element> ReceivingPartitions<T> {
    /// The elements of the partition `index`, if they have all arrived. If not, this drives progress once and looks
    /// again. Any number of threads may ask at once.
    pub fn arrived(&self, index: usize) -> Result<Option<&[T]>> {
        let partitions = self.end.partitions();
        let Some(index) = u32::try_from(index).ok().filter(|&index| index < partitions) else {
            return Err(error!(Argument, "there is no partition {index}: the receive has {partitions}"));
        };
        // SAFETY: it is the index of one, which nothing writes once it has arrived.
        Ok(self.end.has_arrived(index)?.then(|| unsafe { self.cut.get(index).as_ref() }))
    }

    /// The request for the end of the round, which gives the receive back.
    pub fn finish(self) -> Request<PartitionedReceive<T>> {
        self.request
    }
}

macro_rules! derefs_to_its_buffer {
    ($($end:ident)*) => {$(
        impl<T> Deref for $end<T> {
            type Target = [T];

            fn deref(&self) -> &[T] {
                &self.data
            }
        }

        impl<T> DerefMut for $end<T> {
            fn deref_mut(&mut self) -> &mut [T] {
                &mut self.data
            }
        }
    )*};
}

derefs_to_its_buffer!(PartitionedSend PartitionedReceive);

impl<T> Deref for Partition<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the elements are this one's alone until it is marked ready.
        unsafe { self.elements.as_ref() }
    }
}

impl<T> DerefMut for Partition<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as above.
        unsafe { self.elements.as_mut() }
    }
}
