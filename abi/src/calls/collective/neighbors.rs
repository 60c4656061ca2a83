//! The neighbourhood collectives.

use headway_mpi::Communicator;
use headway_mpi_internal::raw::collective::{Blocks, Name, Neighborhood};

use super::{buffer, even, launch, typed, varying};
use crate::prelude::*;

pub fn mpi_neighbor_allgather<N: Number>(
    sendbuf: Address,
    sendcount: N,
    sendtype: TypeHandle,
    recvbuf: Address,
    recvcount: N,
    recvtype: TypeHandle,
    comm: CommHandle,
    form: Form,
) -> Result {
    let outgoing = |_| Ok(Blocks::Same(buffer(sendbuf, sendcount.count()?, sendtype)?));
    along_edges(
        Name::NeighborAllgather,
        outgoing,
        |edges| even(recvbuf, recvcount, recvtype, edges),
        comm,
        form,
    )
}

pub fn mpi_neighbor_allgatherv<N: Number, D: Number>(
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
    let outgoing = |_| Ok(Blocks::Same(buffer(sendbuf, sendcount.count()?, sendtype)?));
    along_edges(
        Name::NeighborAllgatherv,
        outgoing,
        |edges| varying(recvbuf, recvcounts, rdispls, recvtype, edges),
        comm,
        form,
    )
}

pub fn mpi_neighbor_alltoall<N: Number>(
    sendbuf: Address,
    sendcount: N,
    sendtype: TypeHandle,
    recvbuf: Address,
    recvcount: N,
    recvtype: TypeHandle,
    comm: CommHandle,
    form: Form,
) -> Result {
    let outgoing = |edges| even(sendbuf, sendcount, sendtype, edges);
    along_edges(
        Name::NeighborAlltoall,
        outgoing,
        |edges| even(recvbuf, recvcount, recvtype, edges),
        comm,
        form,
    )
}

pub fn mpi_neighbor_alltoallv<N: Number, D: Number>(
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
    let outgoing = |edges| varying(sendbuf, sendcounts, sdispls, sendtype, edges);
    along_edges(
        Name::NeighborAlltoallv,
        outgoing,
        |edges| varying(recvbuf, recvcounts, rdispls, recvtype, edges),
        comm,
        form,
    )
}

pub fn mpi_neighbor_alltoallw<N: Number>(
    sendbuf: Address,
    sendcounts: Array<N>,
    sdispls: Array<Aint>,
    sendtypes: Array<TypeHandle>,
    recvbuf: Address,
    recvcounts: Array<N>,
    rdispls: Array<Aint>,
    recvtypes: Array<TypeHandle>,
    comm: CommHandle,
    form: Form,
) -> Result {
    let outgoing = |edges| typed(sendbuf, sendcounts, sdispls, sendtypes, edges);
    along_edges(
        Name::NeighborAlltoallw,
        outgoing,
        |edges| typed(recvbuf, recvcounts, rdispls, recvtypes, edges),
        comm,
        form,
    )
}

fn along_edges(
    name: Name,
    outgoing: impl FnOnce(usize) -> Result<Blocks>,
    incoming: impl FnOnce(usize) -> Result<Blocks>,
    comm: CommHandle,
    form: Form,
) -> Result {
    let communicator: &Communicator = comm.get()?;
    let neighbors = communicator.neighbors()?;
    let (outgoing, incoming) = (outgoing(neighbors.destinations.len())?, incoming(neighbors.sources.len())?);
    launch(
        name,
        comm,
        communicator.team(),
        Neighborhood { neighbors: neighbors.clone(), outgoing, incoming },
        form,
    )
}
