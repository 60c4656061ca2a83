//! Receives, and `MPI_Sendrecv`.

use headway_mpi::Communicator;
use headway_mpi_internal::raw::{Buffer, Pattern, RequestId, RequestName, SendMode};

use super::sends::Sending;
use crate::args::envelope::pattern;
use crate::objects::outcome::Outcome;
use crate::objects::request::with_nobody;
use crate::prelude::*;
use crate::process;

/// A receive whose arguments have been checked.
#[derive(Clone)]
struct Receiving {
    buffer: Buffer,
    from: Option<Pattern>,
}

impl Receiving {
    #[inline(always)]
    fn new(
        buf: Address,
        count: impl Number,
        datatype: TypeHandle,
        source: c_int,
        tag: c_int,
    ) -> Result<Self> {
        Ok(Self { buffer: datatype.buffer(buf, count.count()?)?, from: pattern(source, tag)? })
    }

    #[inline(always)]
    fn start(self, comm: &Communicator) -> Result<RequestId> {
        let Some(pattern) = self.from else { return with_nobody() };
        // SAFETY: the caller of the export vouches for the buffer until the receive is complete.
        Ok(unsafe { comm.context().start_receive(pattern, self.buffer) }?)
    }
}

/// Starts a receive on either straight line: one that is left to wait, or one whose message is here.
#[inline(always)]
pub fn start_quickly(
    buf: Address,
    count: impl Number,
    datatype: impl Plain,
    source: c_int,
    tag: c_int,
    comm: CommHandle,
) -> Option<RequestId> {
    let (len, context) = (datatype.plain_len(buf, count.wide())?, comm.get_quickly()?.context());
    // SAFETY: the caller of the export vouches for the buffer until the receive is complete.
    unsafe { context.try_start_receive(source as u32, tag as u32, buf, len) }
}

/// It waits without the communicator, which another thread may free meanwhile.
#[inline(always)]
pub fn mpi_recv(
    buf: Address,
    count: impl Number,
    datatype: TypeHandle,
    source: c_int,
    tag: c_int,
    comm: CommHandle,
    status: StatusOut,
) -> Result {
    let id = match start_quickly(buf, count, datatype, source, tag, comm) {
        Some(id) => id,
        None => Receiving::new(buf, count, datatype, source, tag)?.start(comm.get()?)?,
    };
    Outcome::from(process::engine()?.wait(id)?).give(status)
}

#[inline(always)]
pub fn quick_irecv<N: RequestName>(
    buf: Address,
    count: impl Number,
    datatype: impl Plain,
    source: c_int,
    tag: c_int,
    comm: CommHandle,
    request: Option<Out<N>>,
) -> Option<()> {
    request?.set(N::of(start_quickly(buf, count, datatype, source, tag, comm)?));
    Some(())
}

#[inline(always)]
pub fn mpi_irecv(
    buf: Address,
    count: impl Number,
    datatype: TypeHandle,
    source: c_int,
    tag: c_int,
    comm: CommHandle,
    request: Out<RequestHandle>,
) -> Result {
    request.set(Receiving::new(buf, count, datatype, source, tag)?.start(comm.get()?)?.into());
    Ok(())
}

pub fn mpi_recv_init(
    buf: Address,
    count: impl Number,
    datatype: TypeHandle,
    source: c_int,
    tag: c_int,
    handle: CommHandle,
    request: Out<RequestHandle>,
) -> Result {
    let (receive, comm) =
        (Receiving::new(buf, count, datatype, source, tag)?, Communicator::clone(handle.get()?));
    if let Ok(rank) = usize::try_from(source) {
        comm.address(rank, 0)?;
    }
    request.set(RequestHandle::persistent(handle, Box::new(move || receive.clone().start(&comm)))?);
    Ok(())
}

pub fn mpi_sendrecv<N: Number>(
    send_buf: Address,
    send_count: N,
    send_type: TypeHandle,
    dest: c_int,
    send_tag: c_int,
    receive_buf: Address,
    receive_count: N,
    receive_type: TypeHandle,
    source: c_int,
    receive_tag: c_int,
    comm: CommHandle,
    status: StatusOut,
) -> Result {
    let (comm, engine) = (comm.hold()?, process::engine()?);
    let send = Sending::new(send_buf, send_count, send_type, dest, send_tag, SendMode::Standard)?;
    send.check(&comm)?;
    let id = Receiving::new(receive_buf, receive_count, receive_type, source, receive_tag)?.start(&comm)?;
    let sent = send.run(&comm);
    if sent.is_err() {
        engine.cancel(id)?;
    }
    sent.and(Outcome::from(engine.wait(id)?).give(status))
}
