//! The reductions.

use headway_mpi::collective::Root;
use headway_mpi_internal::raw::Buffer;
use headway_mpi_internal::raw::collective::{
    self, Allreduce, Arithmetic, Broadcast, Name, Reduce, ReduceScatter, Scan, Team, Vectors,
};

use super::{apart, buffer, in_place, launch};
use crate::args::is_data;
use crate::prelude::*;

pub fn mpi_reduce<N: Number>(
    sendbuf: Address,
    recvbuf: Address,
    count: N,
    datatype: TypeHandle,
    op: OpHandle,
    root: c_int,
    comm: CommHandle,
    form: Form,
) -> Result {
    let team = comm.get()?.team();
    let root = super::root(team, root)?;
    if root == Root::Beside {
        // None of the arguments counts here, but the call still takes its turn.
        return launch(Name::Reduce, comm, team, Broadcast { buffer: Buffer::empty(), root }, form);
    }
    let count = count.count()?;
    let (math, vectors) = match root {
        Root::Here if team.takes_part(root) => reduction(team, sendbuf, recvbuf, count, count, datatype, op)?,
        Root::Here => one_side(recvbuf, count, datatype, op)?,
        _ => one_side(sendbuf, count, datatype, op)?,
    };
    launch(Name::Reduce, comm, team, Reduce { math, vectors, root }, form)
}

pub fn mpi_allreduce<N: Number>(
    sendbuf: Address,
    recvbuf: Address,
    count: N,
    datatype: TypeHandle,
    op: OpHandle,
    comm: CommHandle,
    form: Form,
) -> Result {
    let team = comm.get()?.team();
    if let Form::Blocking = form
        && let Some(outcome) = short_allreduce(team, sendbuf, recvbuf, count, datatype, op)
    {
        return Ok(outcome?);
    }
    let count = count.count()?;
    let (math, vectors) = reduction(team, sendbuf, recvbuf, count, count, datatype, op)?;
    launch(Name::Allreduce, comm, team, Allreduce { math, vectors }, form)
}

/// Does the whole call if it is short and nothing is unusual, and otherwise nothing.
#[inline(always)]
fn short_allreduce(
    team: &Team,
    sendbuf: Address,
    recvbuf: Address,
    count: impl Number,
    datatype: TypeHandle,
    op: OpHandle,
) -> Option<headway_mpi::Result> {
    let len = datatype.with_short_len(count, Some)?;
    let input = if sendbuf == MPI_IN_PLACE { recvbuf } else { sendbuf };
    if sendbuf == recvbuf || !is_data(input) || !is_data(recvbuf) {
        return None;
    }
    let (input, output) = (collective::Address(input), collective::Address(recvbuf));
    let vectors = Vectors { input, output, count: count.wide() as usize };
    // SAFETY: the caller of the export vouches for the buffers, and a type with a short length has no gaps.
    unsafe { team.try_allreduce(op.get().ok()?, datatype.named()?.datatype(), vectors, len) }
}

pub fn mpi_reduce_scatter_block<N: Number>(
    sendbuf: Address,
    recvbuf: Address,
    count: N,
    datatype: TypeHandle,
    op: OpHandle,
    comm: CommHandle,
    form: Form,
) -> Result {
    let (communicator, each) = (comm.get()?, count.count()?);
    let (team, count) = (communicator.team(), each.saturating_mul(communicator.size()));
    let (math, vectors) = reduction(team, sendbuf, recvbuf, count, each, datatype, op)?;
    launch(Name::ReduceScatterBlock, comm, team, ReduceScatter { math, vectors, ends: None }, form)
}

pub fn mpi_reduce_scatter<N: Number>(
    sendbuf: Address,
    recvbuf: Address,
    counts: Array<N>,
    datatype: TypeHandle,
    op: OpHandle,
    comm: CommHandle,
    form: Form,
) -> Result {
    let communicator = comm.get()?;
    let (team, counts) = (communicator.team(), counts.slice(communicator.size())?);
    let mut count = 0_usize;
    let end = |each: &N| {
        count = count.saturating_add(each.count()?);
        Ok(count)
    };
    let ends = counts.iter().map(end).collect::<Result<_>>()?;
    let own = counts[communicator.rank()].count()?;
    let (math, vectors) = reduction(team, sendbuf, recvbuf, count, own, datatype, op)?;
    launch(Name::ReduceScatter, comm, team, ReduceScatter { math, vectors, ends: Some(ends) }, form)
}

pub fn mpi_scan<N: Number>(
    sendbuf: Address,
    recvbuf: Address,
    count: N,
    datatype: TypeHandle,
    op: OpHandle,
    comm: CommHandle,
    form: Form,
) -> Result {
    scan(true, sendbuf, recvbuf, count.count()?, datatype, op, comm, form)
}

pub fn mpi_exscan<N: Number>(
    sendbuf: Address,
    recvbuf: Address,
    count: N,
    datatype: TypeHandle,
    op: OpHandle,
    comm: CommHandle,
    form: Form,
) -> Result {
    scan(false, sendbuf, recvbuf, count.count()?, datatype, op, comm, form)
}

fn scan(
    inclusive: bool,
    sendbuf: Address,
    recvbuf: Address,
    count: usize,
    datatype: TypeHandle,
    op: OpHandle,
    comm: CommHandle,
    form: Form,
) -> Result {
    let communicator = comm.get()?;
    let team = communicator.team();
    team.require_one_group("a scan")?;
    // Rank 0 gets nothing from an exclusive scan, but must not go on alone where the others refuse.
    let gets = if inclusive || communicator.rank() > 0 || sendbuf == recvbuf { count } else { 0 };
    let (math, vectors) = reduction(team, sendbuf, recvbuf, count, gets, datatype, op)?;
    launch(
        if inclusive { Name::Scan } else { Name::Exscan },
        comm,
        team,
        Scan { math, vectors, inclusive },
        form,
    )
}

/// A reduction to which this rank gives `count` elements, and from which it `gets` some.
#[inline(always)]
fn reduction(
    team: &Team,
    sendbuf: Address,
    recvbuf: Address,
    count: usize,
    gets: usize,
    datatype: TypeHandle,
    op: OpHandle,
) -> Result<(Arithmetic, Vectors)> {
    if in_place(team, sendbuf)? {
        return one_side(recvbuf, count, datatype, op);
    }
    apart(sendbuf, recvbuf, buffer(recvbuf, gets, datatype)?.len())?;
    let (math, vectors) = one_side(sendbuf, count, datatype, op)?;
    Ok((math, Vectors { output: collective::Address(recvbuf), ..vectors }))
}

/// A reduction in which one buffer counts on this rank.
#[inline(always)]
fn one_side(
    address: Address,
    count: usize,
    datatype: TypeHandle,
    op: OpHandle,
) -> Result<(Arithmetic, Vectors)> {
    buffer(address, count, datatype)?;
    let vectors =
        Vectors { input: collective::Address(address), output: collective::Address(address), count };
    Ok((Arithmetic::new(op.get()?, datatype.get()?, count)?, vectors))
}
