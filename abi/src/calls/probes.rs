//! Probes, and the receives of the messages that matched probes take.

use std::sync::Arc;

use headway_mpi_internal::raw::{Message, RequestId};

use crate::args::envelope::pattern;
use crate::objects::outcome::Outcome;
use crate::objects::request::with_nobody;
use crate::prelude::*;
use crate::process;

/// Each with the communicator whose handler gets its errors.
static MESSAGES: HandleTable<(Message, CommHandle)> = HandleTable::new(HandleKind::Message);

pub fn mpi_probe(source: c_int, tag: c_int, comm: CommHandle, status: StatusOut) -> Result {
    let comm = comm.hold()?;
    status.set(match pattern(source, tag)? {
        Some(pattern) => (&comm.context().probe(pattern)?).into(),
        None => CStatus::NOBODY,
    });
    Ok(())
}

pub fn mpi_iprobe(
    source: c_int,
    tag: c_int,
    comm: CommHandle,
    flag: Out<c_int>,
    status: StatusOut,
) -> Result {
    let context = comm.get()?.context();
    let found = match pattern(source, tag)? {
        Some(pattern) => context.try_probe(pattern)?.as_ref().map(CStatus::from),
        None => Some(CStatus::NOBODY),
    };
    flag.set(found.inspect(|&found| status.set(found)).is_some().into());
    Ok(())
}

pub fn mpi_mprobe(
    source: c_int,
    tag: c_int,
    comm: CommHandle,
    message: Out<MessageHandle>,
    status: StatusOut,
) -> Result {
    let held = comm.hold()?;
    let claimed = pattern(source, tag)?.map(|pattern| held.context().claim(pattern)).transpose()?;
    hand_out(claimed, comm, message, status)
}

pub fn mpi_improbe(
    source: c_int,
    tag: c_int,
    comm: CommHandle,
    flag: Out<c_int>,
    message: Out<MessageHandle>,
    status: StatusOut,
) -> Result {
    let context = comm.get()?.context();
    let claimed = pattern(source, tag)?.map(|pattern| context.try_claim(pattern)).transpose()?;
    let none_yet = matches!(claimed, Some(None));
    flag.set((!none_yet).into());
    if none_yet {
        message.set(MPI_MESSAGE_NULL);
        return Ok(());
    }
    hand_out(claimed.flatten(), comm, message, status)
}

/// `None` is the message from `MPI_PROC_NULL`.
fn hand_out(
    claimed: Option<Message>,
    comm: CommHandle,
    message: Out<MessageHandle>,
    status: StatusOut,
) -> Result {
    status.set(claimed.as_ref().map_or(CStatus::NOBODY, |claimed| (&claimed.status()).into()));
    message
        .set(claimed.map_or(Ok(MPI_MESSAGE_NO_PROC), |claimed| {
            MESSAGES.insert((claimed, comm)).map(MessageHandle)
        })?);
    Ok(())
}

pub fn mpi_mrecv(
    buf: Address,
    count: impl Number,
    datatype: TypeHandle,
    message: Out<MessageHandle>,
    status: StatusOut,
) -> Result {
    let id = start(buf, count, datatype, message)?;
    Outcome::from(process::engine()?.wait(id)?).give(status)
}

pub fn mpi_imrecv(
    buf: Address,
    count: impl Number,
    datatype: TypeHandle,
    message: Out<MessageHandle>,
    request: Out<RequestHandle>,
) -> Result {
    request.set(start(buf, count, datatype, message)?.into());
    Ok(())
}

/// After a bad argument the message is still there to be received.
fn start(
    buf: Address,
    count: impl Number,
    datatype: TypeHandle,
    message: Out<MessageHandle>,
) -> Result<RequestId> {
    let handle = message.get();
    let comm = MESSAGES.get(handle.0).map_or(MPI_COMM_NULL, |(_, comm)| *comm);
    let buffer =
        count.count().and_then(|count| datatype.buffer(buf, count)).map_err(|failure| failure.on(comm))?;
    if handle == MPI_MESSAGE_NO_PROC {
        message.set(MPI_MESSAGE_NULL);
        return with_nobody();
    }
    let Some((claimed, _)) = MESSAGES.remove(handle.0).and_then(Arc::into_inner) else {
        return Err(fail!(MPI_ERR_REQUEST, "{:#x} is not a message, or has been received already", handle.0));
    };
    message.set(MPI_MESSAGE_NULL);
    // SAFETY: the caller of the export vouches for the buffer until the receive is complete.
    unsafe { claimed.start_receive(buffer) }.map_err(|error| Failure::from(error).on(comm))
}
