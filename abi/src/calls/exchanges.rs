//! A send and a receive in one buffer, or in one request.

use headway_mpi_internal::raw::{Exchange, Status};

use super::buffered::outgoing;
use crate::args::envelope;
use crate::objects::outcome::Outcome;
use crate::prelude::*;

/// One half's buffer, count and type, then its rank and tag.
type Half<N> = ((Address, N, TypeHandle), c_int, c_int);

fn describe<N: Number>(
    comm: CommHandle,
    (sent, rank, tag): Half<N>,
    receive: Half<N>,
    replaces: bool,
) -> Result<Exchange> {
    let (object, ((address, count, datatype), source, receive_tag)) = (comm.get()?, receive);
    let (outgoing, buffer) = (outgoing(object, sent, rank, tag)?, datatype.buffer(address, count.count()?)?);
    if let Ok(source) = usize::try_from(source) {
        // A bad rank is refused now, not when the request ends.
        object.pattern(source, headway_mpi::Any)?;
    }
    let incoming = envelope::pattern(source, receive_tag)?.map(|pattern| (buffer, pattern));
    Ok(Exchange { outgoing, incoming, replaces })
}

fn nobody() -> Status {
    Status { source: MPI_PROC_NULL as u32, ..Status::empty() }
}

fn start(comm: CommHandle, exchange: Exchange, request: Out<RequestHandle>) -> Result {
    // SAFETY: the caller of the export vouches for the buffers until the request is complete.
    request.set(unsafe { exchange.start(comm.get()?, nobody()) }?.into());
    Ok(())
}

pub fn mpi_sendrecv_replace<N: Number>(
    address: Address,
    count: N,
    datatype: TypeHandle,
    destination: c_int,
    send_tag: c_int,
    source: c_int,
    receive_tag: c_int,
    comm: CommHandle,
    status: StatusOut,
) -> Result {
    let data = (address, count, datatype);
    let exchange = describe(comm, (data, destination, send_tag), (data, source, receive_tag), true)?;
    // SAFETY: the caller of the export vouches for the buffer.
    Outcome::from(unsafe { exchange.run(&*comm.hold()?, nobody()) }?).give(status)
}

pub fn mpi_isendrecv_replace<N: Number>(
    address: Address,
    count: N,
    datatype: TypeHandle,
    destination: c_int,
    send_tag: c_int,
    source: c_int,
    receive_tag: c_int,
    comm: CommHandle,
    request: Out<RequestHandle>,
) -> Result {
    let data = (address, count, datatype);
    start(comm, describe(comm, (data, destination, send_tag), (data, source, receive_tag), true)?, request)
}

pub fn mpi_isendrecv<N: Number>(
    send_address: Address,
    send_count: N,
    send_type: TypeHandle,
    destination: c_int,
    send_tag: c_int,
    receive_address: Address,
    receive_count: N,
    receive_type: TypeHandle,
    source: c_int,
    receive_tag: c_int,
    comm: CommHandle,
    request: Out<RequestHandle>,
) -> Result {
    let send = ((send_address, send_count, send_type), destination, send_tag);
    let receive = ((receive_address, receive_count, receive_type), source, receive_tag);
    start(comm, describe(comm, send, receive, false)?, request)
}
