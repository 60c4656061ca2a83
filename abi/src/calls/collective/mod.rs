//! The collectives. Each body describes its arguments as a schedule, and `launch` runs it in the form
//! that was called.

pub mod moving;
pub mod neighbors;
pub mod reducing;

use headway_mpi::collective::Root;
use headway_mpi_internal::raw::collective::{Blocks, Name, Schedule, Team};
use headway_mpi_internal::raw::{Buffer, Runs};

use crate::prelude::*;

#[inline(always)]
fn launch(
    name: Name,
    comm: CommHandle,
    team: &std::sync::Arc<Team>,
    schedule: impl Schedule,
    form: Form,
) -> Result {
    // SAFETY: the standard makes the caller keep the buffers valid and untouched until the operation ends.
    unsafe {
        match form {
            Form::Blocking => team.run(name, &schedule)?,
            Form::Nonblocking(request) => request.set(team.start(name, schedule, functions())?.into()),
            Form::Persistent(info, request) => {
                info.get()?;
                let mut start = team.prepare(name, schedule, functions());
                request.set(RequestHandle::persistent(comm, Box::new(move || Ok(start()?)))?);
            }
        }
    }
    Ok(())
}

/// Below `MPI_THREAD_MULTIPLE`, a program's functions need not be safe to call from another thread.
fn functions() -> Runs {
    if crate::process::is_thread_safe() { Runs::Anywhere } else { Runs::InProgramCalls }
}

#[inline(always)]
fn root(team: &Team, root: c_int) -> Result<Root> {
    Ok(team.root(match root {
        0.. => Root::At(root as usize),
        MPI_ROOT => Root::Here,
        MPI_PROC_NULL => Root::Beside,
        _ => return Err(fail!(MPI_ERR_ROOT, "the root {root} is negative")),
    })?)
}

/// Whether `address` is `MPI_IN_PLACE`, which only an intracommunicator allows.
#[inline(always)]
fn in_place(team: &Team, address: Address) -> Result<bool> {
    if address == MPI_IN_PLACE && team.require_one_group("").is_err() {
        return Err(fail!(MPI_ERR_BUFFER, "MPI_IN_PLACE is not defined on an intercommunicator"));
    }
    Ok(address == MPI_IN_PLACE)
}

/// Refuses one buffer given as both the source and the target of a call.
#[inline(always)]
fn apart(send: Address, receive: Address, len: usize) -> Result {
    if send == receive && !send.is_null() && len > 0 {
        return Err(fail!(
            MPI_ERR_BUFFER,
            "the send buffer is the receive buffer; pass MPI_IN_PLACE for it instead"
        ));
    }
    Ok(())
}

/// `count` elements at `address`, which must be real memory.
#[inline(always)]
fn buffer(address: Address, count: usize, datatype: TypeHandle) -> Result<Buffer> {
    if address == MPI_IN_PLACE && count > 0 {
        return Err(fail!(MPI_ERR_BUFFER, "MPI_IN_PLACE cannot stand for this buffer on this rank"));
    }
    datatype.buffer(address, count)
}

/// A count of elements for each of `blocks`, one block after another.
#[inline(always)]
fn even(address: Address, count: impl Number, datatype: TypeHandle, blocks: usize) -> Result<Blocks> {
    let count = count.count()?;
    let whole = buffer(address, count.saturating_mul(blocks), datatype)?;
    Ok(Blocks::Even { len: count.wrapping_mul(datatype.size()?), whole })
}

/// The blocks of a `v` call, whose displacements count elements.
fn varying<N: Number, D: Number>(
    address: Address,
    counts: Array<N>,
    displacements: Array<D>,
    datatype: TypeHandle,
    blocks: usize,
) -> Result<Blocks> {
    let extent = datatype.committed()?.extent();
    let places = counts.slice(blocks)?.iter().zip(displacements.slice(blocks)?);
    let block = |(count, displacement): (&N, &D)| {
        displaced(address, count.count()?, displacement.wide(), extent, datatype)
    };
    Ok(Blocks::Listed(places.map(block).collect::<Result<_>>()?))
}

/// The blocks of a `w` call, whose displacements count bytes.
fn typed<N: Number, D: Number>(
    address: Address,
    counts: Array<N>,
    displacements: Array<D>,
    datatypes: Array<TypeHandle>,
    blocks: usize,
) -> Result<Blocks> {
    let places = counts.slice(blocks)?.iter().zip(displacements.slice(blocks)?).zip(datatypes.slice(blocks)?);
    let block = |((count, displacement), datatype): ((&N, &D), &TypeHandle)| {
        displaced(address, count.count()?, displacement.wide(), 1, *datatype)
    };
    Ok(Blocks::Listed(places.map(block).collect::<Result<_>>()?))
}

/// An empty block has neither a place nor a type to check.
#[inline]
fn displaced(
    address: Address,
    count: usize,
    displacement: i64,
    unit: isize,
    datatype: TypeHandle,
) -> Result<Buffer> {
    if count == 0 {
        return Ok(Buffer::empty());
    }
    let Some(bytes) = (displacement as isize).checked_mul(unit) else {
        return Err(fail!(MPI_ERR_ARG, "the displacement {displacement} overflows the address space"));
    };
    buffer(if address == MPI_IN_PLACE { address } else { address.wrapping_offset(bytes) }, count, datatype)
}
