//! Looking at a message before receiving it.

use std::fmt;
use std::sync::Arc;

use headway_engine::Engine;

use super::{Owned, Source, Status, Tag};
use crate::datatype::{DataMut, Element};
use crate::error::{Result, error};
use crate::{Communicator, Request};

/// A message that one thread has claimed, so that no other receive can take it.
///
/// Dropping it discards the message, and releases its sender.
#[must_use = "dropping a claimed message discards it"]
pub struct Message {
    engine: Arc<Engine>,
    claimed: headway_engine::Message,
    status: Status,
}

impl Communicator {
    /// Waits until a matching message can be received, and describes it.
    ///
    /// Another thread may receive it first; [`claim`](Self::claim) rules that out.
    pub fn probe(&self, source: impl Into<Source>, tag: impl Into<Tag>) -> Result<Status> {
        Status::of(self.context().probe(self.pattern(source, tag)?)?)
    }

    /// A [`probe`](Self::probe) that does not wait.
    pub fn try_probe(&self, source: impl Into<Source>, tag: impl Into<Tag>) -> Result<Option<Status>> {
        self.context().try_probe(self.pattern(source, tag)?)?.map(Status::of).transpose()
    }

    /// Waits for a matching message, and takes it out of reach of other receives (`MPI_Mprobe`).
    pub fn claim(&self, source: impl Into<Source>, tag: impl Into<Tag>) -> Result<Message> {
        self.wrap(self.context().claim(self.pattern(source, tag)?)?)
    }

    /// A [`claim`](Self::claim) that does not wait.
    pub fn try_claim(&self, source: impl Into<Source>, tag: impl Into<Tag>) -> Result<Option<Message>> {
        self.context().try_claim(self.pattern(source, tag)?)?.map(|claimed| self.wrap(claimed)).transpose()
    }

    /// Receives a message of any length.
    ///
    /// ```
    /// # let mpi = headway_mpi::init()?;
    /// # let alone = mpi.alone();
    /// let sending = alone.start_send(vec![1u16, 2, 3], 0, 5)?;
    /// let (values, status) = alone.receive_vec::<u16>(0, headway_mpi::Any)?;
    /// assert_eq!((values, status.tag()), (sending.wait()?, 5));
    /// # Ok::<(), headway_mpi::Error>(())
    /// ```
    pub fn receive_vec<T: Element>(
        &self,
        source: impl Into<Source>,
        tag: impl Into<Tag>,
    ) -> Result<(Vec<T>, Status)> {
        let message = self.claim(source, tag)?;
        let status = message.status();
        Ok((message.receive_vec()?, status))
    }

    fn wrap(&self, claimed: headway_engine::Message) -> Result<Message> {
        Ok(Message { engine: self.lane().clone(), status: Status::of(claimed.status())?, claimed })
    }
}

impl Message {
    /// Its source, tag and length.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Receives it into the start of `data`.
    pub fn receive(self, data: &mut (impl DataMut + ?Sized)) -> Result<Status> {
        // SAFETY: `data` is borrowed until the receive is complete.
        Status::of(unsafe { self.claimed.receive(data.buffer_mut()) })
    }

    /// Receives it into a new vector. It is an error, and the message is discarded, if its length is not
    /// a whole number of `T`.
    pub fn receive_vec<T: Element>(self) -> Result<Vec<T>> {
        let (bytes, name) = (self.status.bytes(), std::any::type_name::<T>());
        let count = self.status.count::<T>();
        let count = count
            .ok_or_else(|| error!(Type, "a message of {bytes} bytes is not a whole number of {name}"))?;
        let mut values = Vec::new();
        if values.try_reserve_exact(count).is_err() {
            self.claimed.give_back();
            return Err(error!(NoMemory, "no memory for a message of {bytes} bytes"));
        }
        // SAFETY: an element is valid whatever its bytes are.
        values.resize(count, unsafe { std::mem::zeroed() });
        self.receive(&mut values).map(|_| values)
    }

    /// Starts to receive it into the start of `data`.
    pub fn start_receive<B: Owned + DataMut>(self, mut data: B) -> Result<Request<(B, Status)>> {
        let buffer = data.buffer_mut();
        // SAFETY: the request keeps `data`, whose memory does not move, until the receive is complete.
        let id = unsafe { self.claimed.start_receive(buffer.clone()) }?;
        Ok(Request::receiving(&self.engine, id, data, buffer))
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Message").field(&self.status).finish()
    }
}
