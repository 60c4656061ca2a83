//! A send or a receive that is described once and started many times.

use std::ops::{Deref, DerefMut};

use headway_engine::{Buffer, Pattern, SendMode};

use super::{Destination, Owned, Source, Status, Tag};
use crate::datatype::DataMut;
use crate::requests::Unwanted;
use crate::{Communicator, Request, Result};

/// A prepared send or receive, at rest. It dereferences to its buffer.
///
/// ```
/// # let mpi = headway_mpi::init()?;
/// # let alone = mpi.alone();
/// let mut send = alone.prepare_send(vec![0u32], 0, 1)?;
/// let mut receive = alone.prepare_receive(vec![0u32], 0, 1)?;
/// for step in 0..3 {
///     send[0] = step;
///     let (sending, receiving) = (send.start()?, receive.start()?);
///     (send, receive) = (sending.wait()?, receiving.wait()?);
///     assert_eq!(receive[0], step);
/// }
/// # Ok::<(), headway_mpi::Error>(())
/// ```
pub struct Persistent<B> {
    communicator: Communicator,
    data: B,
    operation: Operation<B>,
    received: Option<Status>,
}

enum Operation<B> {
    Send(Destination),
    Receive(Pattern, fn(&mut B) -> Buffer),
}

impl Communicator {
    /// Prepares to send `data`.
    pub fn prepare_send<B: Owned>(&self, data: B, destination: usize, tag: u32) -> Result<Persistent<B>> {
        let operation = Operation::Send(self.address(destination, tag)?);
        Ok(Persistent { communicator: self.clone(), data, operation, received: None })
    }

    /// Prepares to receive into `data`.
    pub fn prepare_receive<B: Owned + DataMut>(
        &self,
        data: B,
        source: impl Into<Source>,
        tag: impl Into<Tag>,
    ) -> Result<Persistent<B>> {
        let operation = Operation::Receive(self.pattern(source, tag)?, B::buffer_mut);
        Ok(Persistent { communicator: self.clone(), data, operation, received: None })
    }
}

impl<B: Owned> Persistent<B> {
    /// Starts the operation. The request gives it back, ready to be started again.
    pub fn start(mut self) -> Result<Request<Self>> {
        let (engine, context) = (self.communicator.lane().clone(), self.communicator.context());
        match self.operation {
            Operation::Send(to) => {
                // SAFETY: the request keeps the data, whose memory does not move, until it is complete.
                let id =
                    unsafe { context.start_send(to.rank, to.tag, self.data.buffer(), SendMode::Standard) }?;
                Ok(Request::new(&engine, id, self))
            }
            Operation::Receive(pattern, buffer) => {
                let buffer = buffer(&mut self.data);
                // SAFETY: as above.
                let id = unsafe { context.start_receive(pattern, buffer.clone()) }?;
                Ok(Request::keeping(&engine, id, self, Unwanted::GiveBack(buffer), |this, status| {
                    this.received = Some(status)
                }))
            }
        }
    }

    /// The status of the last message received.
    pub fn status(&self) -> Option<Status> {
        self.received
    }

    /// The buffer, for good.
    pub fn into_inner(self) -> B {
        self.data
    }
}

impl<B> Deref for Persistent<B> {
    type Target = B;

    fn deref(&self) -> &B {
        &self.data
    }
}

impl<B> DerefMut for Persistent<B> {
    fn deref_mut(&mut self) -> &mut B {
        &mut self.data
    }
}
