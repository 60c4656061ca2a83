//! Calls that are answered without converting every argument. Each gives the call's code, or declines and
//! leaves it to the generated form. The library declines a negative rank or tag, so those need no converting.

use super::exports as general;
use super::give_code;
use super::places::{elements, status_at, statuses_at};
use crate::args::mpich::{ANY_CODE, Crossing, MpichStatus, TYPES_BY_BYTE, UNWRITTEN};
use crate::calls::{receives, sends};
use crate::error::enter;
use crate::objects::outcome::Outcome;
use crate::prelude::*;
use crate::process;

/// MPICH's handle of a datatype.
#[derive(Clone, Copy)]
struct Datatype(c_int);

impl Plain for Datatype {
    #[inline(always)]
    fn plain_size(self) -> usize {
        static SIZES: [(c_int, u32); 256] = {
            let (mut sizes, mut index) = (TYPES_BY_BYTE, 0);
            while index < sizes.len() {
                sizes[index].1 = TypeHandle(sizes[index].1 as usize).size_if_plain() as u32;
                index += 1;
            }
            sizes
        };
        match SIZES[self.0 as u8 as usize] {
            (handle, size) if handle == self.0 => size as u8 as usize,
            _ => 0,
        }
    }
}

#[inline(always)]
pub fn mpi_send(
    buf: Address,
    count: c_int,
    datatype: c_int,
    dest: c_int,
    tag: c_int,
    comm: c_int,
) -> Option<c_int> {
    sends::quick_send(buf, count, Datatype(datatype), dest, tag, CommHandle::take_quickly(comm))?;
    Some(MPI_SUCCESS)
}

#[inline(always)]
pub fn mpi_isend(
    buf: Address,
    count: c_int,
    datatype: c_int,
    dest: c_int,
    tag: c_int,
    comm: c_int,
    request: Option<Out<c_int>>,
) -> Option<c_int> {
    sends::quick_isend(buf, count, Datatype(datatype), dest, tag, CommHandle::take_quickly(comm), request)?;
    Some(MPI_SUCCESS)
}

#[inline(always)]
pub fn mpi_irecv(
    buf: Address,
    count: c_int,
    datatype: c_int,
    source: c_int,
    tag: c_int,
    comm: c_int,
    request: Option<Out<c_int>>,
) -> Option<c_int> {
    receives::quick_irecv(
        buf,
        count,
        Datatype(datatype),
        source,
        tag,
        CommHandle::take_quickly(comm),
        request,
    )?;
    Some(MPI_SUCCESS)
}

#[inline(always)]
pub fn mpi_recv(
    buf: Address,
    count: c_int,
    datatype: c_int,
    source: c_int,
    tag: c_int,
    comm: c_int,
    status: Address,
) -> Option<c_int> {
    let comm = CommHandle::take_quickly(comm);
    let id = receives::start_quickly(buf, count, Datatype(datatype), source, tag, comm)?;
    Some(give_code(enter(&"MPI_Recv", comm, || {
        let Outcome { status: found, result } = Outcome::from(process::engine()?.wait(id)?);
        if let Some(status) = status_at(status) {
            status.set(source, tag, found.bytes());
        }
        result
    })))
}

#[inline(always)]
pub fn mpi_wait(request: Option<Out<c_int>>, status: Address) -> Option<c_int> {
    let request = request?;
    release_plain(request, status).or_else(|| (request.get() < 0).then(|| wait_for_id(request, status)))
}

#[inline(always)]
fn release_plain(request: Out<c_int>, status: Address) -> Option<c_int> {
    let found = process::engine_if_started()?.release_plain(request.get())?;
    if let Some(status) = status_at(status) {
        status.give_plain(&found);
    }
    request.set(MPI_REQUEST_NULL.give());
    Some(MPI_SUCCESS)
}

/// Waits for a request whose handle is the low half of an id, if it is a request.
#[inline(never)]
fn wait_for_id(request: Out<c_int>, status: Address) -> c_int {
    give_code(enter(&"MPI_Wait", MPI_COMM_NULL, || {
        let (engine, id) = (process::engine()?, RequestHandle::take(request.get()).id());
        engine.wait_all(&[id])?;
        if release_plain(request, status).is_some() {
            return Ok(());
        }
        let Outcome { status: mut found, result } = Outcome::from(engine.release(id)?);
        request.set(MPI_REQUEST_NULL.give());
        if let Some(status) = status_at(status) {
            found.error = UNWRITTEN;
            status.give(&found);
        }
        result
    }))
}

/// Releases as many as simply succeed, and leaves the rest to the generated form.
#[inline(always)]
pub fn mpi_waitall(count: c_int, requests: ArrayOut<c_int>, statuses: Address) -> Option<c_int> {
    let (engine, null) = (process::engine_if_started()?, MPI_REQUEST_NULL.give());
    let (requests, statuses) = (elements(requests.as_ptr(), count), statuses_at(statuses, count));
    let mut places = statuses.iter_mut();
    let released = match places.len() {
        0 => engine.wait_plain_run(requests, null, &mut |_| {}),
        _ => engine.wait_plain_run(requests, null, &mut |found| match (places.next(), found) {
            (Some(status), Some(found)) => status.give_plain(&found),
            (Some(status), None) => status.give(&CStatus::EMPTY),
            (None, _) => {}
        }),
    };
    match released {
        0 => None,
        _ if released == requests.len() => Some(MPI_SUCCESS),
        _ => Some(wait_for_rest(requests, statuses, released)),
    }
}

#[inline(never)]
fn wait_for_rest(requests: &mut [c_int], statuses: &mut [MpichStatus], released: usize) -> c_int {
    let (rest, (given, wanted)) =
        (&mut requests[released..], statuses.split_at_mut(released.min(statuses.len())));
    let wanted = if wanted.is_empty() { std::ptr::null_mut() } else { wanted.as_mut_ptr().cast() };
    let code = general::m_MPI_Waitall(rest.len() as c_int, ArrayOut::of(rest.as_mut_ptr()), wanted);
    if (ANY_CODE.take)(code) == MPI_ERR_IN_STATUS {
        given.iter_mut().for_each(|status| status.error = MPI_SUCCESS);
    }
    code
}

/// A status is the same five integers in C and in both forms of Fortran.
fn copy_status(from: Address, to: Address) -> Option<c_int> {
    let status: MpichStatus = *status_at(from)?;
    *status_at(to)? = status;
    Some(MPI_SUCCESS)
}

pub fn mpi_status_c2f(from: Address, to: ArrayOut<c_int>) -> Option<c_int> {
    copy_status(from, to.as_ptr().cast())
}

pub fn mpi_status_f2c(from: Array<c_int>, to: Address) -> Option<c_int> {
    copy_status(from.as_ptr().cast_mut().cast(), to)
}

pub fn mpi_status_c2f08(from: Address, to: Address) -> Option<c_int> {
    copy_status(from, to)
}

pub fn mpi_status_get_error(status: Address, error: Option<Out<c_int>>) -> Option<c_int> {
    error?.set(status_at(status)?.error);
    Some(MPI_SUCCESS)
}

/// No communicator is one of threads, and no kind of GPU is supported.
pub fn mpix_gpu_query_support(_about: c_int, answer: Option<Out<c_int>>) -> Option<c_int> {
    answer?.set(0);
    Some(MPI_SUCCESS)
}

/// This returns its answer in place of a code.
pub fn mpix_query_cuda_support() -> Option<c_int> {
    Some(0)
}

/// So does this.
pub fn mpix_request_is_complete(request: c_int) -> Option<c_int> {
    let request = RequestHandle::take(request).operation().ok()?;
    request.map_or(Some(true), |id| process::engine_if_started()?.is_complete(id).ok()).map(c_int::from)
}

pub fn mpix_delete_error_class(class: c_int) -> Option<c_int> {
    Some(general::headway_mpich_MPI_Remove_error_class(class))
}

pub fn mpix_delete_error_code(code: c_int) -> Option<c_int> {
    Some(general::headway_mpich_MPI_Remove_error_code(code))
}

pub fn mpix_delete_error_string(code: c_int) -> Option<c_int> {
    Some(general::headway_mpich_MPI_Remove_error_string(code))
}

pub use {
    mpi_status_c2f as mpi_status_f082f, mpi_status_c2f08 as mpi_status_f082c,
    mpi_status_f2c as mpi_status_f2f08, mpix_gpu_query_support as mpix_comm_test_threadcomm,
    mpix_query_cuda_support as mpix_query_hip_support, mpix_query_cuda_support as mpix_query_ze_support,
};
