//! Collectives that move data.

use headway_mpi::collective::Root;
use headway_mpi_internal::raw::Buffer;
use headway_mpi_internal::raw::collective::{
    Allgather, Alltoall, Barrier, Blocks, Broadcast, Direction, Name, Rooted,
};

use super::{apart, buffer, even, in_place, launch, typed, varying};
use crate::prelude::*;

pub fn mpi_barrier(comm: CommHandle, form: Form) -> Result {
    launch(Name::Barrier, comm, comm.get()?.team(), Barrier, form)
}

pub fn mpi_bcast<N: Number>(
    address: Address,
    count: N,
    datatype: TypeHandle,
    root: c_int,
    comm: CommHandle,
    form: Form,
) -> Result {
    let team = comm.get()?.team();
    let root = super::root(team, root)?;
    let buffer =
        if root == Root::Beside { Buffer::empty() } else { buffer(address, count.count()?, datatype)? };
    launch(Name::Bcast, comm, team, Broadcast { buffer, root }, form)
}

pub fn mpi_gather<N: Number>(
    sendbuf: Address,
    sendcount: N,
    sendtype: TypeHandle,
    recvbuf: Address,
    recvcount: N,
    recvtype: TypeHandle,
    root: c_int,
    comm: CommHandle,
    form: Form,
) -> Result {
    let all = |blocks| even(recvbuf, recvcount, recvtype, blocks);
    rooted(Name::Gather, Direction::Gather, (sendbuf, sendcount, sendtype), all, root, comm, form)
}

pub fn mpi_gatherv<N: Number, D: Number>(
    sendbuf: Address,
    sendcount: N,
    sendtype: TypeHandle,
    recvbuf: Address,
    recvcounts: Array<N>,
    rdispls: Array<D>,
    recvtype: TypeHandle,
    root: c_int,
    comm: CommHandle,
    form: Form,
) -> Result {
    let all = |blocks| varying(recvbuf, recvcounts, rdispls, recvtype, blocks);
    rooted(Name::Gatherv, Direction::Gather, (sendbuf, sendcount, sendtype), all, root, comm, form)
}

pub fn mpi_scatter<N: Number>(
    sendbuf: Address,
    sendcount: N,
    sendtype: TypeHandle,
    recvbuf: Address,
    recvcount: N,
    recvtype: TypeHandle,
    root: c_int,
    comm: CommHandle,
    form: Form,
) -> Result {
    let all = |blocks| even(sendbuf, sendcount, sendtype, blocks);
    rooted(Name::Scatter, Direction::Scatter, (recvbuf, recvcount, recvtype), all, root, comm, form)
}

pub fn mpi_scatterv<N: Number, D: Number>(
    sendbuf: Address,
    sendcounts: Array<N>,
    sdispls: Array<D>,
    sendtype: TypeHandle,
    recvbuf: Address,
    recvcount: N,
    recvtype: TypeHandle,
    root: c_int,
    comm: CommHandle,
    form: Form,
) -> Result {
    let all = |blocks| varying(sendbuf, sendcounts, sdispls, sendtype, blocks);
    rooted(Name::Scatterv, Direction::Scatter, (recvbuf, recvcount, recvtype), all, root, comm, form)
}

/// Refuses a rank's `own` block if it lies just where it belongs among `all`, which is what `MPI_IN_PLACE` is for.
#[inline(always)]
fn apart_from_its_place(own: &Buffer, all: &Blocks, comm: CommHandle) -> Result {
    let comm = comm.get()?;
    let place = (!comm.is_inter()).then(|| all.get(comm.rank()));
    match (own.start(), place.as_ref().and_then(|place| Some((place.start()?, place.len())))) {
        (Some(start), Some((place, len))) => apart(start, place, len.min(own.len())),
        _ => Ok(()),
    }
}

/// Looks only at the arguments that count on this rank.
#[inline(always)]
fn rooted(
    name: Name,
    direction: Direction,
    (address, count, datatype): (Address, impl Number, TypeHandle),
    all: impl FnOnce(usize) -> Result<Blocks>,
    root: c_int,
    comm: CommHandle,
    form: Form,
) -> Result {
    let team = comm.get()?.team();
    let root = super::root(team, root)?;
    let has_own = team.takes_part(root) && !(root == Root::Here && address == MPI_IN_PLACE);
    let own = has_own.then(|| buffer(address, count.count()?, datatype)).transpose()?;
    let all = (root == Root::Here).then(|| all(team.partners())).transpose()?;
    own.iter().zip(&all).try_for_each(|(own, all)| apart_from_its_place(own, all, comm))?;
    let even = matches!(name, Name::Gather | Name::Scatter);
    launch(name, comm, team, Rooted { direction, own, all, root, even }, form)
}

pub fn mpi_allgather<N: Number>(
    sendbuf: Address,
    sendcount: N,
    sendtype: TypeHandle,
    recvbuf: Address,
    recvcount: N,
    recvtype: TypeHandle,
    comm: CommHandle,
    form: Form,
) -> Result {
    let team = comm.get()?.team();
    let own =
        (!in_place(team, sendbuf)?).then(|| buffer(sendbuf, sendcount.count()?, sendtype)).transpose()?;
    let all = even(recvbuf, recvcount, recvtype, team.partners())?;
    own.iter().try_for_each(|own| apart_from_its_place(own, &all, comm))?;
    launch(Name::Allgather, comm, team, Allgather { own, all }, form)
}

pub fn mpi_allgatherv<N: Number, D: Number>(
    sendbuf: Address,
    sendcount: N,
    sendtype: TypeHandle,
    recvbuf: Address,
    recvcounts: Array<N>,
    rdispls: Array<D>,
    recvtype: TypeHandle,
    comm: CommHandle,
    form: Form,
) -> Result {
    let team = comm.get()?.team();
    let own =
        (!in_place(team, sendbuf)?).then(|| buffer(sendbuf, sendcount.count()?, sendtype)).transpose()?;
    let all = varying(recvbuf, recvcounts, rdispls, recvtype, team.partners())?;
    own.iter().try_for_each(|own| apart_from_its_place(own, &all, comm))?;
    launch(Name::Allgatherv, comm, team, Allgather { own, all }, form)
}

pub fn mpi_alltoall<N: Number>(
    sendbuf: Address,
    sendcount: N,
    sendtype: TypeHandle,
    recvbuf: Address,
    recvcount: N,
    recvtype: TypeHandle,
    comm: CommHandle,
    form: Form,
) -> Result {
    let outgoing = |blocks| even(sendbuf, sendcount, sendtype, blocks);
    alltoall(
        Name::Alltoall,
        sendbuf,
        outgoing,
        |blocks| even(recvbuf, recvcount, recvtype, blocks),
        comm,
        form,
    )
}

pub fn mpi_alltoallv<N: Number, D: Number>(
    sendbuf: Address,
    sendcounts: Array<N>,
    sdispls: Array<D>,
    sendtype: TypeHandle,
    recvbuf: Address,
    recvcounts: Array<N>,
    rdispls: Array<D>,
    recvtype: TypeHandle,
    comm: CommHandle,
    form: Form,
) -> Result {
    let outgoing = |blocks| varying(sendbuf, sendcounts, sdispls, sendtype, blocks);
    alltoall(
        Name::Alltoallv,
        sendbuf,
        outgoing,
        |blocks| varying(recvbuf, recvcounts, rdispls, recvtype, blocks),
        comm,
        form,
    )
}

pub fn mpi_alltoallw<N: Number, D: Number>(
    sendbuf: Address,
    sendcounts: Array<N>,
    sdispls: Array<D>,
    sendtypes: Array<TypeHandle>,
    recvbuf: Address,
    recvcounts: Array<N>,
    rdispls: Array<D>,
    recvtypes: Array<TypeHandle>,
    comm: CommHandle,
    form: Form,
) -> Result {
    let outgoing = |blocks| typed(sendbuf, sendcounts, sdispls, sendtypes, blocks);
    alltoall(
        Name::Alltoallw,
        sendbuf,
        outgoing,
        |blocks| typed(recvbuf, recvcounts, rdispls, recvtypes, blocks),
        comm,
        form,
    )
}

#[inline(always)]
fn alltoall(
    name: Name,
    sendbuf: Address,
    outgoing: impl FnOnce(usize) -> Result<Blocks>,
    incoming: impl FnOnce(usize) -> Result<Blocks>,
    comm: CommHandle,
    form: Form,
) -> Result {
    let team = comm.get()?.team();
    let outgoing = (!in_place(team, sendbuf)?).then(|| outgoing(team.partners())).transpose()?;
    let (incoming, communicator) = (incoming(team.partners())?, comm.get()?);
    if let Some(outgoing) = outgoing.as_ref().filter(|_| !communicator.is_inter()) {
        apart_from_its_place(&outgoing.get(communicator.rank()), &incoming, comm)?;
    }
    launch(name, comm, team, Alltoall { outgoing, incoming }, form)
}
