//! Partitioned communication.

use std::ops::Range;
use std::sync::Arc;

use headway_mpi::Communicator;

use crate::objects::request::{Partitions, with_nobody};
use crate::prelude::*;

const NO_WILDCARD: &str = "is negative; a partitioned operation takes no wildcard";

pub fn mpi_psend_init(
    buf: Address,
    partitions: c_int,
    count: impl Number,
    datatype: TypeHandle,
    dest: c_int,
    tag: c_int,
    comm: CommHandle,
    info: InfoHandle,
    request: Out<RequestHandle>,
) -> Result {
    let data = (buf, partitions, count, datatype);
    init(true, data, (dest, tag, comm), info).map(|made| request.set(made))
}

pub fn mpi_precv_init(
    buf: Address,
    partitions: c_int,
    count: impl Number,
    datatype: TypeHandle,
    source: c_int,
    tag: c_int,
    comm: CommHandle,
    info: InfoHandle,
    request: Out<RequestHandle>,
) -> Result {
    let data = (buf, partitions, count, datatype);
    init(false, data, (source, tag, comm), info).map(|made| request.set(made))
}

/// The request for either end.
fn init(
    is_send: bool,
    (buf, partitions, count, datatype): (Address, c_int, impl Number, TypeHandle),
    (rank, tag, comm): (c_int, c_int, CommHandle),
    info: InfoHandle,
) -> Result<RequestHandle> {
    let communicator = Communicator::clone(comm.get()?);
    let Ok(partitions) = u32::try_from(partitions) else {
        return Err(fail!(MPI_ERR_ARG, "the number of partitions, {partitions}, is negative"));
    };
    let copies = if datatype.is_whole_buffer() { 1 } else { partitions as usize };
    let buffer = datatype.buffer(buf, count.count()?.saturating_mul(copies))?;
    info.get()?;
    let partner = match (rank, tag) {
        (0.., 0..) => Some((rank as usize, tag as u32)),
        (MPI_PROC_NULL, 0..) => None,
        (0.. | MPI_PROC_NULL, _) => return Err(fail!(MPI_ERR_TAG, "the tag {tag} {NO_WILDCARD}")),
        _ => return Err(fail!(MPI_ERR_RANK, "the rank {rank} {NO_WILDCARD}")),
    };
    let end = if is_send {
        let end = partner.map(|(to, tag)| communicator.partitioned_send(buffer, partitions, to, tag));
        Partitions::Send(partitions, end.transpose()?.map(Arc::new))
    } else {
        let end = partner.map(|(from, tag)| communicator.partitioned_receive(buffer, partitions, from, tag));
        Partitions::Receive(partitions, end.transpose()?.map(Arc::new))
    };
    let started = end.clone();
    let start = move || {
        let _kept = &communicator;
        match &started {
            // SAFETY: the standard makes the caller leave a partition alone from when it is ready.
            Partitions::Send(_, Some(end)) => Ok(unsafe { end.start() }?),
            // SAFETY: and at this end, until it has arrived.
            Partitions::Receive(_, Some(end)) => Ok(unsafe { end.start() }?),
            _ => with_nobody(),
        }
    };
    RequestHandle::partitioned(comm, Box::new(start), Some(end))
}

/// The partitions from `low` to `high`, if they are among `all`.
fn range(low: c_int, high: c_int, all: u32) -> Result<Range<u32>> {
    if let Some(odd) = [low, high].into_iter().find(|&partition| partition as u32 >= all) {
        return Err(fail!(MPI_ERR_ARG, "there is no partition {odd}: the request has {all}"));
    }
    if low > high {
        return Err(fail!(MPI_ERR_ARG, "the range of partitions from {low} to {high} runs backwards"));
    }
    Ok(low as u32..high as u32 + 1)
}

/// Marks each of `runs` ready, from its first partition to its last, or none if one is not a run of partitions.
fn mark(request: RequestHandle, runs: impl Iterator<Item = (c_int, c_int)> + Clone) -> Result {
    request.with_partitions(|partitions, is_active| {
        let Partitions::Send(all, end) = partitions else {
            return Err(fail!(MPI_ERR_REQUEST, "only a partitioned send has partitions to mark ready"));
        };
        if !is_active {
            return Err(fail!(MPI_ERR_REQUEST, "the partitioned send is not active; call MPI_Start first"));
        }
        let mut runs = runs.map(|(low, high)| range(low, high, *all));
        runs.clone().try_for_each(|run| run.map(drop))?;
        end.as_ref().map_or(Ok(()), |end| runs.try_for_each(|run| Ok(end.mark_ready(run?)?)))
    })
}

pub fn mpi_pready(partition: c_int, request: RequestHandle) -> Result {
    mpi_pready_range(partition, partition, request)
}

pub fn mpi_pready_range(low: c_int, high: c_int, request: RequestHandle) -> Result {
    mark(request, std::iter::once((low, high)))
}

pub fn mpi_pready_list(length: c_int, partitions: Array<c_int>, request: RequestHandle) -> Result {
    let runs = partitions.slice(length.count()?)?.chunk_by(|first, next| first.checked_add(1) == Some(*next));
    mark(request, runs.map(|run| (run[0], run[run.len() - 1])))
}

pub fn mpi_parrived(request: RequestHandle, partition: c_int, flag: Out<c_int>) -> Result {
    let has_arrived = request == MPI_REQUEST_NULL
        || request.with_partitions(|partitions, is_active| {
            let Partitions::Receive(all, end) = partitions else {
                return Err(fail!(MPI_ERR_REQUEST, "partitions arrive only at a partitioned receive"));
            };
            let partition = range(partition, partition, *all)?.start;
            end.as_ref().filter(|_| is_active).map_or(Ok(true), |end| Ok(end.has_arrived(partition)?))
        })?;
    flag.set(has_arrived.into());
    Ok(())
}
