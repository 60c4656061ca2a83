//! Buffered sends, and the buffers that programs attach for them.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

use headway_mpi::{Buffering, Capacity, Communicator};
use headway_mpi_internal::raw::{Buffer, Destination, RequestId, Status};

use crate::args::envelope;
use crate::objects::comm::CommObject;
use crate::prelude::*;
use crate::process;

/// The process's buffer. Its address is kept only to be given back.
static ATTACHED: AtomicPtr<u8> = AtomicPtr::new(null_mut());

/// A place where a buffer can be attached.
struct Place(Buffering<'static>, &'static AtomicPtr<u8>);

impl Place {
    fn of_process() -> Result<Self> {
        Ok(Self(process::mpi()?.buffering(), &ATTACHED))
    }

    fn of(comm: CommHandle) -> Result<Self> {
        comm.get().map(|object| Self(object.buffering(), &object.attached))
    }

    fn of_session(session: SessionHandle) -> Result<Self> {
        let session = session.get()?;
        Ok(Self(session.pool.buffering(process::engine()?), &session.attached))
    }

    fn attach(self, address: Address, size: impl Number) -> Result {
        let capacity = match usize::try_from(size.wide()) {
            _ if address == MPI_BUFFER_AUTOMATIC => Capacity::Automatic,
            Err(_) => return Err(fail!(MPI_ERR_ARG, "the size {size} is negative")),
            Ok(1..) if address.is_null() => {
                return Err(fail!(MPI_ERR_BUFFER, "the buffer is a null pointer"));
            }
            Ok(bytes) => Capacity::Bytes(bytes),
        };
        self.0.attach(capacity)?;
        self.1.store(address, Ordering::Relaxed);
        Ok(())
    }

    fn detach<N: Number>(self, address: Out<Address>, size: Out<N>) -> Result {
        let detached = self.0.detach();
        address.set(self.1.swap(null_mut(), Ordering::Relaxed));
        let bytes = if let Some(Capacity::Bytes(bytes)) = detached? { bytes as i64 } else { 0 };
        N::narrow(bytes).or(N::narrow(MPI_UNDEFINED.into())).into_iter().for_each(|bytes| size.set(bytes));
        Ok(())
    }

    fn start_flush(self, request: Out<RequestHandle>) -> Result {
        request.set(self.0.spawn_flush()?.into());
        Ok(())
    }
}

pub fn mpi_buffer_attach<N: Number>(address: Address, size: N) -> Result {
    Place::of_process()?.attach(address, size)
}

pub fn mpi_buffer_detach<N: Number>(address: Out<Address>, size: Out<N>) -> Result {
    Place::of_process()?.detach(address, size)
}

pub fn mpi_buffer_flush() -> Result {
    Ok(Place::of_process()?.0.flush()?)
}

pub fn mpi_buffer_iflush(request: Out<RequestHandle>) -> Result {
    Place::of_process()?.start_flush(request)
}

pub fn mpi_comm_attach_buffer<N: Number>(comm: CommHandle, address: Address, size: N) -> Result {
    Place::of(comm)?.attach(address, size)
}

pub fn mpi_comm_detach_buffer<N: Number>(comm: CommHandle, address: Out<Address>, size: Out<N>) -> Result {
    Place::of(comm)?.detach(address, size)
}

pub fn mpi_comm_flush_buffer(comm: CommHandle) -> Result {
    Ok(Place::of(comm)?.0.flush()?)
}

pub fn mpi_comm_iflush_buffer(comm: CommHandle, request: Out<RequestHandle>) -> Result {
    Place::of(comm)?.start_flush(request)
}

pub fn mpi_session_attach_buffer<N: Number>(session: SessionHandle, address: Address, size: N) -> Result {
    Place::of_session(session)?.attach(address, size)
}

pub fn mpi_session_detach_buffer<N: Number>(
    session: SessionHandle,
    address: Out<Address>,
    size: Out<N>,
) -> Result {
    Place::of_session(session)?.detach(address, size)
}

pub fn mpi_session_flush_buffer(session: SessionHandle) -> Result {
    Ok(Place::of_session(session)?.0.flush()?)
}

pub fn mpi_session_iflush_buffer(session: SessionHandle, request: Out<RequestHandle>) -> Result {
    Place::of_session(session)?.start_flush(request)
}

/// The checked arguments of a send, or `None` if it goes to `MPI_PROC_NULL`.
pub fn outgoing(
    communicator: &Communicator,
    (address, count, datatype): (Address, impl Number, TypeHandle),
    rank: c_int,
    tag: c_int,
) -> Result<Option<(Buffer, Destination)>> {
    let buffer = datatype.buffer(address, count.count()?)?;
    let Some((rank, tag)) = envelope::destination(rank, tag)? else { return Ok(None) };
    Ok(Some((buffer, communicator.address(rank as usize, tag)?)))
}

fn send(communicator: &CommObject, message: &Option<(Buffer, Destination)>) -> Result {
    let session = communicator.session.share();
    let pool = session.as_ref().map(|session| &session.pool);
    // SAFETY: the caller of the export vouches for the buffer.
    message.iter().try_for_each(|(buffer, to)| Ok(unsafe { communicator.send_copy(buffer, *to, pool) }?))
}

/// A buffered send is complete as soon as its message has been copied.
fn start(communicator: &CommObject, message: &Option<(Buffer, Destination)>) -> Result<RequestId> {
    send(communicator, message)?;
    let id = communicator.engine().start_external()?;
    communicator.engine().complete_external(id, Status::empty())?;
    Ok(id)
}

pub fn mpi_bsend<N: Number>(
    address: Address,
    count: N,
    datatype: TypeHandle,
    rank: c_int,
    tag: c_int,
    comm: CommHandle,
) -> Result {
    let object = comm.get()?;
    send(object, &outgoing(object, (address, count, datatype), rank, tag)?)
}

pub fn mpi_ibsend<N: Number>(
    address: Address,
    count: N,
    datatype: TypeHandle,
    rank: c_int,
    tag: c_int,
    comm: CommHandle,
    request: Out<RequestHandle>,
) -> Result {
    let object = comm.get()?;
    request.set(start(object, &outgoing(object, (address, count, datatype), rank, tag)?)?.into());
    Ok(())
}

pub fn mpi_bsend_init<N: Number>(
    address: Address,
    count: N,
    datatype: TypeHandle,
    rank: c_int,
    tag: c_int,
    comm: CommHandle,
    request: Out<RequestHandle>,
) -> Result {
    let communicator = comm.share()?;
    let message = outgoing(&communicator, (address, count, datatype), rank, tag)?;
    request.set(RequestHandle::persistent(comm, Box::new(move || start(&communicator, &message)))?);
    Ok(())
}
