//! A send and a receive at once, which cannot deadlock on each other.

use headway_engine::{Buffer, Pattern, RequestId, Runs, SendMode, Status as Outcome};

use super::{Destination, Owned, Source, Status, Tag};
use crate::datatype::{Data, DataMut, Readable};
use crate::error::{Result, error};
use crate::requests::{self, Unwanted};
use crate::{Communicator, Request};

/// A copy of the packed bytes of `buffer`.
///
/// # Safety
/// `buffer` must be readable.
pub(super) unsafe fn packed(buffer: &Buffer) -> Result<Vec<u8>> {
    let (mut bytes, len) = (Vec::new(), buffer.len());
    bytes
        .try_reserve_exact(len)
        .map_err(|_| error!(NoMemory, "no memory to copy a message of {len} bytes"))?;
    // SAFETY: the caller's promise; `read` fills all that it is given.
    unsafe {
        if len > 0 {
            buffer.read(0, &mut bytes.spare_capacity_mut()[..len]);
        }
        bytes.set_len(len);
    }
    Ok(bytes)
}

/// The two halves of an exchange. C may leave out either.
pub struct Exchange {
    /// What is sent, and where.
    pub outgoing: Option<(Buffer, Destination)>,
    /// Where to receive, and what.
    pub incoming: Option<(Buffer, Pattern)>,
    /// Whether the two buffers are the same memory.
    pub replaces: bool,
}

/// An exchange under way.
struct Halves {
    send: Option<RequestId>,
    receive: Option<RequestId>,
    /// What the send reads, if the receive overwrites the original.
    _copy: Vec<u8>,
}

fn joined(communicator: &Communicator, received: Outcome, sent: Option<Outcome>) -> Outcome {
    let error = received.error.or(sent.and_then(|sent| sent.error));
    Outcome { error, context: communicator.context().id(), ..received }
}

impl Exchange {
    /// Does both halves. The status is that of the receive, or else `otherwise`, with either's error.
    ///
    /// # Safety
    /// The outgoing buffer must be readable and the incoming one writable, until both halves end.
    pub unsafe fn run(self, communicator: &Communicator, otherwise: Outcome) -> Result<Outcome> {
        // SAFETY: the caller's promise; both halves are waited for, whatever becomes of either.
        let halves = unsafe { self.begin(communicator) }?;
        let wait = |id| communicator.lane().wait(id).unwrap_or_else(Outcome::failed);
        Ok(joined(communicator, halves.receive.map_or(otherwise, wait), halves.send.map(wait)))
    }

    /// Starts both halves as one request, whose status is that of [`run`](Self::run).
    ///
    /// # Safety
    /// As there.
    pub unsafe fn start(self, communicator: &Communicator, otherwise: Outcome) -> Result<RequestId> {
        let (engine, communicator) = (communicator.lane(), communicator.clone());
        // The engine runs a task up to its first wait at once, so the halves start in this call's turn.
        let both = async move {
            // SAFETY: the caller's promise; both halves are awaited, whatever becomes of either.
            let halves = match unsafe { self.begin(&communicator) } {
                Ok(halves) => halves,
                Err(error) => return Ok(joined(&communicator, Outcome::failed(error.into()), None)),
            };
            let (mut received, mut sent) = (otherwise, None);
            if let Some(receive) = halves.receive {
                received = communicator.lane().completion(receive).await;
            }
            if let Some(send) = halves.send {
                sent = Some(communicator.lane().completion(send).await);
            }
            Ok(joined(&communicator, received, sent))
        };
        Ok(engine.spawn(both, Runs::Anywhere)?)
    }

    unsafe fn begin(mut self, communicator: &Communicator) -> Result<Halves> {
        let (context, mut copy) = (communicator.context(), Vec::new());
        // SAFETY: the caller's promise. The copy lives in `Halves`, and an error leaves nothing in flight.
        unsafe {
            if let (true, Some((buffer, _)), Some(_)) = (self.replaces, &mut self.outgoing, &self.incoming) {
                copy = packed(buffer)?;
                *buffer = copy.buffer();
            }
            let receive = self
                .incoming
                .clone()
                .map(|(buffer, pattern)| context.start_receive(pattern, buffer))
                .transpose()?;
            let send = self
                .outgoing
                .map(|(buffer, to)| context.start_send(to.rank, to.tag, buffer, SendMode::Standard));
            if let (Some(Err(_)), Some(receive), Some((buffer, _))) = (&send, receive, self.incoming) {
                requests::give_back(communicator.lane(), receive, buffer);
            }
            Ok(Halves { send: send.transpose()?, receive, _copy: copy })
        }
    }
}

impl Communicator {
    /// Sends `outgoing` to a destination with a tag while receiving `incoming` from a source with a tag.
    ///
    /// ```
    /// let mpi = headway_mpi::init()?;
    /// let world = mpi.world();
    /// let (next, mut previous) = ((world.rank() + 1) % world.size(), 0usize);
    /// let status = world.exchange(&world.rank(), (next, 0), &mut previous, (headway_mpi::Any, 0))?;
    /// assert_eq!(previous, status.source());
    /// # Ok::<(), headway_mpi::Error>(())
    /// ```
    pub fn exchange(
        &self,
        outgoing: &(impl Data + ?Sized),
        to: (usize, u32),
        incoming: &mut (impl DataMut + ?Sized),
        from: (impl Into<Source>, impl Into<Tag>),
    ) -> Result<Status> {
        let exchange = self.describe(Some(outgoing.buffer()), to, incoming.buffer_mut(), from)?;
        // SAFETY: both buffers are borrowed until the exchange ends.
        Status::of(unsafe { exchange.run(self, Outcome::empty()) }?)
    }

    /// An [`exchange`](Self::exchange) in which what arrives replaces what leaves.
    pub fn exchange_in_place(
        &self,
        data: &mut (impl DataMut + ?Sized),
        to: (usize, u32),
        from: (impl Into<Source>, impl Into<Tag>),
    ) -> Result<Status> {
        let exchange = self.describe(None, to, data.buffer_mut(), from)?;
        // SAFETY: the buffer is borrowed until the exchange ends.
        Status::of(unsafe { exchange.run(self, Outcome::empty()) }?)
    }

    /// Starts an [`exchange`](Self::exchange). The request gives back both buffers, and cannot be cancelled.
    pub fn start_exchange<S: Owned, R: Owned + DataMut>(
        &self,
        outgoing: S,
        to: (usize, u32),
        mut incoming: R,
        from: (impl Into<Source>, impl Into<Tag>),
    ) -> Result<Request<(S, R, Status)>> {
        let exchange = self.describe(Some(outgoing.buffer()), to, incoming.buffer_mut(), from)?;
        // SAFETY: the request keeps both buffers, whose memory does not move, until the exchange ends.
        let id = unsafe { exchange.start(self, Outcome::empty()) }?;
        let kept = (outgoing, incoming, Status::BLANK);
        Ok(Request::keeping(self.lane(), id, kept, Unwanted::Finish, |kept, status| kept.2 = status))
    }

    fn describe(
        &self,
        outgoing: Option<Buffer>,
        (destination, send_tag): (usize, u32),
        incoming: Buffer,
        (source, receive_tag): (impl Into<Source>, impl Into<Tag>),
    ) -> Result<Exchange> {
        Ok(Exchange {
            replaces: outgoing.is_none(),
            outgoing: Some((
                outgoing.unwrap_or_else(|| incoming.clone()),
                self.address(destination, send_tag)?,
            )),
            incoming: Some((incoming, self.pattern(source, receive_tag)?)),
        })
    }
}
