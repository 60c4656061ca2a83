//! The safe API's collectives that move data.

use super::describe::{even, varying};
use crate::algorithms::{
    Allgather, Alltoall, Barrier, Blocks, Broadcast, Direction, Neighborhood, Root, Rooted,
};
use crate::datatype::{Data, DataMut, Element, Readable, Writable};

collectives! {
    /// Returns once every rank has called it.
    #[is(Barrier)]
    fn barrier(_communicator) {
        Barrier
    }

    /// Copies the root's `data` to every rank's.
    ///
    /// ```
    /// # let mpi = headway_mpi::init()?;
    /// # let world = mpi.world();
    /// let mut steps = if world.rank() == 0 { 100 } else { 0 };
    /// world.broadcast(&mut steps, 0)?;
    /// assert_eq!(steps, 100);
    /// # Ok::<(), headway_mpi::Error>(())
    /// ```
    #[is(Bcast)]
    fn broadcast(communicator, data: &'a mut (impl DataMut + ?Sized), root: impl Into<Root>) {
        Broadcast { buffer: data.buffer_mut(), root: communicator.team().root(root.into())? }
    }

    /// Collects every rank's `send` in the root's `receive`, in the order of the ranks. Other ranks'
    /// `receive` is not used, and may be empty.
    ///
    /// ```
    /// # let mpi = headway_mpi::init()?;
    /// # let world = mpi.world();
    /// let mut ranks = vec![0; if world.rank() == 0 { world.size() } else { 0 }];
    /// world.gather(&world.rank(), &mut ranks, 0)?;
    /// assert!(ranks.iter().enumerate().all(|(place, &rank)| place == rank));
    /// # Ok::<(), headway_mpi::Error>(())
    /// ```
    #[is(Gather)]
    fn gather(
        communicator,
        send: &'a (impl Data + ?Sized),
        receive: &'a mut (impl DataMut + ?Sized),
        root: impl Into<Root>,
    ) {
        let all = |blocks| even(receive.buffer_mut(), blocks);
        rooted(communicator, Direction::Gather, send.buffer(), all, root.into(), true)?
    }

    /// As [`gather`](Self::gather), with `counts[rank]` elements from each rank. Only the root's
    /// `counts` are used.
    #[is(Gatherv)]
    fn gather_varying<T>(communicator, send: &'a [T], receive: &'a mut [T], counts: &[usize], root: impl Into<Root>) {
        let all = |blocks| varying::<T>(receive.buffer_mut(), counts, blocks);
        rooted(communicator, Direction::Gather, send.buffer(), all, root.into(), false)?
    }

    /// Cuts the root's `send` into equal blocks, one for each rank's `receive`. Other ranks' `send`
    /// is not used, and may be empty.
    #[is(Scatter)]
    fn scatter(
        communicator,
        send: &'a (impl Data + ?Sized),
        receive: &'a mut (impl DataMut + ?Sized),
        root: impl Into<Root>,
    ) {
        let all = |blocks| even(send.buffer(), blocks);
        rooted(communicator, Direction::Scatter, receive.buffer_mut(), all, root.into(), true)?
    }

    /// As [`scatter`](Self::scatter), with `counts[rank]` elements for each rank. Only the root's
    /// `counts` are used.
    #[is(Scatterv)]
    fn scatter_varying<T>(communicator, send: &'a [T], counts: &[usize], receive: &'a mut [T], root: impl Into<Root>) {
        let all = |blocks| varying::<T>(send.buffer(), counts, blocks);
        rooted(communicator, Direction::Scatter, receive.buffer_mut(), all, root.into(), false)?
    }

    /// Collects every rank's `send` in every rank's `receive`, in the order of the ranks.
    ///
    /// ```
    /// # let mpi = headway_mpi::init()?;
    /// # let world = mpi.world();
    /// // First the lengths, and then the lists themselves.
    /// let mine = vec![0.5; world.rank() + 1];
    /// let mut counts = vec![0; world.size()];
    /// world.allgather(&mine.len(), &mut counts)?;
    /// let mut all = vec![0.0; counts.iter().sum()];
    /// world.allgather_varying(&mine, &mut all, &counts)?;
    /// assert!(all.iter().all(|&value| value == 0.5));
    /// # Ok::<(), headway_mpi::Error>(())
    /// ```
    #[is(Allgather)]
    fn allgather(communicator, send: &'a (impl Data + ?Sized), receive: &'a mut (impl DataMut + ?Sized)) {
        Allgather { own: Some(send.buffer()), all: even(receive.buffer_mut(), communicator.team().partners())? }
    }

    /// As [`allgather`](Self::allgather), with each rank's block already at its place in `data`.
    #[is(Allgather)]
    fn allgather_in_place(communicator, data: &'a mut (impl DataMut + ?Sized)) {
        communicator.team().require_one_group("an allgather in place")?;
        Allgather { own: None, all: even(data.buffer_mut(), communicator.size())? }
    }

    /// As [`allgather`](Self::allgather), with `counts[rank]` elements from each rank.
    #[is(Allgatherv)]
    fn allgather_varying<T>(communicator, send: &'a [T], receive: &'a mut [T], counts: &[usize]) {
        let all = varying::<T>(receive.buffer_mut(), counts, communicator.team().partners())?;
        Allgather { own: Some(send.buffer()), all }
    }

    /// Cuts `send` into equal blocks, one for each rank, and collects the ranks' blocks in `receive`.
    ///
    /// ```
    /// # let mpi = headway_mpi::init()?;
    /// # let world = mpi.world();
    /// let row: Vec<[usize; 2]> = (0..world.size()).map(|to| [world.rank(), to]).collect();
    /// let mut column = vec![[0_usize; 2]; world.size()];
    /// world.alltoall(&row, &mut column)?;
    /// assert_eq!(column[0], [0, world.rank()]);
    /// # Ok::<(), headway_mpi::Error>(())
    /// ```
    #[is(Alltoall)]
    fn alltoall(communicator, send: &'a (impl Data + ?Sized), receive: &'a mut (impl DataMut + ?Sized)) {
        let blocks = communicator.team().partners();
        Alltoall { outgoing: Some(even(send.buffer(), blocks)?), incoming: even(receive.buffer_mut(), blocks)? }
    }

    /// As [`alltoall`](Self::alltoall), with each rank's block replacing the one sent to it.
    #[is(Alltoall)]
    fn alltoall_in_place(communicator, data: &'a mut (impl DataMut + ?Sized)) {
        communicator.team().require_one_group("an all-to-all in place")?;
        Alltoall { outgoing: None, incoming: even(data.buffer_mut(), communicator.size())? }
    }

    /// As [`alltoall`](Self::alltoall), with a count of elements for and from each rank.
    #[is(Alltoallv)]
    fn alltoall_varying<T>(
        communicator,
        send: &'a [T],
        send_counts: &[usize],
        receive: &'a mut [T],
        receive_counts: &[usize],
    ) {
        let blocks = communicator.team().partners();
        Alltoall {
            outgoing: Some(varying::<T>(send.buffer(), send_counts, blocks)?),
            incoming: varying::<T>(receive.buffer_mut(), receive_counts, blocks)?,
        }
    }

    /// Sends `send` to each destination in the topology, and collects a block from each source in
    /// `receive`. The block of a neighbour beyond the edge of a grid stays as it is.
    #[is(NeighborAllgather)]
    fn neighbor_allgather(communicator, send: &'a (impl Data + ?Sized), receive: &'a mut (impl DataMut + ?Sized)) {
        let neighbors = communicator.neighbors()?;
        let incoming = even(receive.buffer_mut(), neighbors.sources.len())?;
        Neighborhood { neighbors: neighbors.clone(), outgoing: Blocks::Same(send.buffer()), incoming }
    }

    /// As [`neighbor_allgather`](Self::neighbor_allgather), with a count of elements from each source.
    #[is(NeighborAllgatherv)]
    fn neighbor_allgather_varying<T>(communicator, send: &'a [T], receive: &'a mut [T], counts: &[usize]) {
        let neighbors = communicator.neighbors()?;
        let incoming = varying::<T>(receive.buffer_mut(), counts, neighbors.sources.len())?;
        Neighborhood { neighbors: neighbors.clone(), outgoing: Blocks::Same(send.buffer()), incoming }
    }

    /// Cuts `send` into equal blocks, one for each destination in the topology, and collects a block
    /// from each source in `receive`.
    #[is(NeighborAlltoall)]
    fn neighbor_alltoall(communicator, send: &'a (impl Data + ?Sized), receive: &'a mut (impl DataMut + ?Sized)) {
        let neighbors = communicator.neighbors()?;
        Neighborhood {
            neighbors: neighbors.clone(),
            outgoing: even(send.buffer(), neighbors.destinations.len())?,
            incoming: even(receive.buffer_mut(), neighbors.sources.len())?,
        }
    }

    /// As [`neighbor_alltoall`](Self::neighbor_alltoall), with a count of elements for each
    /// destination and from each source.
    #[is(NeighborAlltoallv)]
    fn neighbor_alltoall_varying<T>(
        communicator,
        send: &'a [T],
        send_counts: &[usize],
        receive: &'a mut [T],
        receive_counts: &[usize],
    ) {
        let neighbors = communicator.neighbors()?;
        Neighborhood {
            neighbors: neighbors.clone(),
            outgoing: varying::<T>(send.buffer(), send_counts, neighbors.destinations.len())?,
            incoming: varying::<T>(receive.buffer_mut(), receive_counts, neighbors.sources.len())?,
        }
    }
}

/// A gather or scatter. `all` is asked at the root, for the given number of blocks.
fn rooted(
    communicator: &crate::Communicator,
    direction: Direction,
    own: headway_engine::Buffer,
    all: impl FnOnce(usize) -> crate::Result<Blocks>,
    root: Root,
    even: bool,
) -> crate::Result<Rooted> {
    let team = communicator.team();
    let root = team.root(root)?;
    let all = (root == Root::Here).then(|| all(team.partners())).transpose()?;
    Ok(Rooted { direction, own: team.takes_part(root).then_some(own), all, root, even })
}
