//! Standard, synchronous and ready sends. A ready send is a standard one.

use headway_mpi::Communicator;
use headway_mpi_internal::raw::SendMode::{self, Standard, Synchronous};
use headway_mpi_internal::raw::{Buffer, Context, RequestId, RequestName};

use crate::args::envelope::destination;
use crate::args::is_data;
use crate::objects::request::with_nobody;
use crate::prelude::*;

/// A send whose arguments have been checked. The caller of the export vouches for its buffer until it is
/// complete, which is what each `unsafe` block here rests on.
#[derive(Clone)]
pub struct Sending {
    buffer: Buffer,
    to: Option<(u32, u32)>,
    mode: SendMode,
}

impl Sending {
    #[inline(always)]
    pub fn new(
        buf: Address,
        count: impl Number,
        datatype: TypeHandle,
        dest: c_int,
        tag: c_int,
        mode: SendMode,
    ) -> Result<Self> {
        Ok(Self { buffer: datatype.buffer(buf, count.count()?)?, to: destination(dest, tag)?, mode })
    }

    /// Checks now what the engine would only when the send starts.
    pub fn check(&self, comm: &Communicator) -> Result {
        self.to.map_or(Ok(()), |(rank, tag)| Ok(comm.address(rank as usize, tag).map(drop)?))
    }

    #[inline(always)]
    pub fn run(self, comm: &Communicator) -> Result {
        let Some((rank, tag)) = self.to else { return Ok(()) };
        // SAFETY: see the type.
        Ok(unsafe { comm.context().send(rank, tag, self.buffer, self.mode) }?)
    }

    #[inline(always)]
    fn start(self, comm: &Communicator) -> Result<RequestId> {
        let Some((rank, tag)) = self.to else { return with_nobody() };
        // SAFETY: see the type.
        Ok(unsafe { comm.context().start_send(rank, tag, self.buffer, self.mode) }?)
    }

    #[inline(always)]
    fn launch(self, comm: CommHandle, request: Out<RequestHandle>) -> Result {
        request.set(self.start(comm.get()?)?.into());
        Ok(())
    }

    fn prepare(self, handle: CommHandle, request: Out<RequestHandle>) -> Result {
        let comm = Communicator::clone(handle.get()?);
        self.check(&comm)?;
        request.set(RequestHandle::persistent(handle, Box::new(move || self.clone().start(&comm)))?);
        Ok(())
    }
}

/// The context of a send that may take the straight line.
#[inline(always)]
fn quick_context(buf: Address, comm: CommHandle) -> Option<&'static Context> {
    comm.get_quickly().filter(|_| is_data(buf)).map(|comm| comm.context())
}

#[inline(always)]
pub fn quick_send(
    buf: Address,
    count: impl Number,
    datatype: impl Plain,
    dest: c_int,
    tag: c_int,
    comm: CommHandle,
) -> Option<()> {
    datatype.with_short_len(
        count,
        #[inline(always)]
        |len| {
            // SAFETY: the caller of the export vouches for the buffer. The engine declines a negative rank or tag.
            unsafe { quick_context(buf, comm)?.try_send(dest as u32, tag as u32, buf, len) }.then_some(())
        },
    )
}

#[inline(always)]
pub fn quick_isend(
    buf: Address,
    count: impl Number,
    datatype: impl Plain,
    dest: c_int,
    tag: c_int,
    comm: CommHandle,
    request: Option<Out<impl RequestName>>,
) -> Option<()> {
    datatype.with_short_len(
        count,
        #[inline(always)]
        |len| {
            // SAFETY: as in `quick_send`.
            unsafe { quick_context(buf, comm)?.try_start_send(dest as u32, tag as u32, buf, len, request) }
                .then_some(())
        },
    )
}

#[inline(always)]
pub fn mpi_send(
    buf: Address,
    count: impl Number,
    datatype: TypeHandle,
    dest: c_int,
    tag: c_int,
    comm: CommHandle,
) -> Result {
    Sending::new(buf, count, datatype, dest, tag, Standard)?.run(&*comm.hold()?)
}

pub fn mpi_ssend(
    buf: Address,
    count: impl Number,
    datatype: TypeHandle,
    dest: c_int,
    tag: c_int,
    comm: CommHandle,
) -> Result {
    Sending::new(buf, count, datatype, dest, tag, Synchronous)?.run(&*comm.hold()?)
}

#[inline(always)]
pub fn mpi_isend(
    buf: Address,
    count: impl Number,
    datatype: TypeHandle,
    dest: c_int,
    tag: c_int,
    comm: CommHandle,
    request: Out<RequestHandle>,
) -> Result {
    Sending::new(buf, count, datatype, dest, tag, Standard)?.launch(comm, request)
}

pub fn mpi_issend(
    buf: Address,
    count: impl Number,
    datatype: TypeHandle,
    dest: c_int,
    tag: c_int,
    comm: CommHandle,
    request: Out<RequestHandle>,
) -> Result {
    Sending::new(buf, count, datatype, dest, tag, Synchronous)?.launch(comm, request)
}

pub fn mpi_send_init(
    buf: Address,
    count: impl Number,
    datatype: TypeHandle,
    dest: c_int,
    tag: c_int,
    comm: CommHandle,
    request: Out<RequestHandle>,
) -> Result {
    Sending::new(buf, count, datatype, dest, tag, Standard)?.prepare(comm, request)
}

pub fn mpi_ssend_init(
    buf: Address,
    count: impl Number,
    datatype: TypeHandle,
    dest: c_int,
    tag: c_int,
    comm: CommHandle,
    request: Out<RequestHandle>,
) -> Result {
    Sending::new(buf, count, datatype, dest, tag, Synchronous)?.prepare(comm, request)
}

pub use {mpi_isend as mpi_irsend, mpi_send as mpi_rsend, mpi_send_init as mpi_rsend_init};
