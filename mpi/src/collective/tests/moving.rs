//! The collectives that move data.

use super::cluster::{Cluster, Memory, value};
use super::{on_every_cluster, on_some_clusters};
use crate::algorithms::{Allgather, Alltoall, Barrier, Broadcast, Direction, Rooted};

/// What rank `from` has for rank `to`.
pub fn block(from: usize, to: usize, count: usize) -> impl Iterator<Item = u64> {
    (0..count).map(move |index| value(from * 1009 + to, index))
}

pub fn barrier(cluster: &Cluster) {
    let late = cluster.size() * 2 / 3;
    let mut requests = cluster.start((0..cluster.size()).filter(|&rank| rank != late), |_| Barrier);
    cluster.settle();
    assert!(!requests.iter().any(|&request| cluster.is_complete(request)), "{cluster}: a rank left early");
    requests.extend(cluster.start([late], |_| Barrier));
    cluster.finish(requests).into_iter().for_each(Result::unwrap);
}

pub fn broadcast(cluster: &Cluster, count: usize, root: usize) {
    let data = cluster.memories(|rank| block(rank, 0, count).collect());
    cluster.run(|rank| Broadcast { buffer: data[rank].buffer(), root: cluster.root(rank, root) });
    cluster.expect(&data, |_| block(root, 0, count).collect());
}

/// Gathers, and scatters again.
pub fn rooted(cluster: &Cluster, count: impl Fn(usize) -> usize, even: bool, root: usize) {
    let ranks = 0..cluster.size();
    let counts: Vec<usize> = ranks.clone().map(&count).collect();
    let gathered: Vec<u64> = ranks.flat_map(|rank| block(rank, 0, count(rank))).collect();
    let all = Memory::new(vec![0; gathered.len()], root % 2 == 1);
    let run = |direction, own: &[Memory]| {
        cluster.run(|rank| Rooted {
            direction,
            own: Some(own[rank].buffer()),
            all: (rank == root).then(|| all.blocks(&counts, even)),
            root: cluster.root(rank, root),
            even,
        });
    };
    run(Direction::Gather, &cluster.memories(|rank| block(rank, 0, count(rank)).collect()));
    assert!(all.values() == gathered, "{cluster}: gather to {root}");
    let own = cluster.memories(|rank| vec![0; count(rank)]);
    run(Direction::Scatter, &own);
    cluster.expect(&own, |rank| block(rank, 0, count(rank)).collect());
}

/// Odd ranks work in place.
pub fn allgather(cluster: &Cluster, count: impl Fn(usize) -> usize, even: bool) {
    let counts: Vec<usize> = (0..cluster.size()).map(&count).collect();
    let with = |known: &dyn Fn(usize) -> bool| -> Vec<u64> {
        let masked = |rank| block(rank, 0, count(rank)).map(move |value| value * u64::from(known(rank)));
        (0..cluster.size()).flat_map(masked).collect()
    };
    let own = cluster.memories(|rank| block(rank, 0, count(rank)).collect());
    let all = cluster.memories(|rank| with(&|other| other == rank && rank % 2 == 1));
    cluster.run(|rank| Allgather {
        own: (rank % 2 == 0).then(|| own[rank].buffer()),
        all: all[rank].blocks(&counts, even),
    });
    let expected = with(&|_| true);
    cluster.expect(&all, |_| expected.clone());
}

/// Apart, and then back again in place. `count` is symmetric.
pub fn alltoall(cluster: &Cluster, count: impl Fn(usize, usize) -> usize, even: bool) {
    let ranks = || 0..cluster.size();
    let row = |rank| ranks().flat_map(|to| block(rank, to, count(rank, to))).collect::<Vec<_>>();
    let blocks = |memory: &[Memory], rank: usize| {
        memory[rank].blocks(&ranks().map(|other| count(rank, other)).collect::<Vec<_>>(), even)
    };
    let (sent, received) = (cluster.memories(row), cluster.memories(|rank| vec![0; row(rank).len()]));
    cluster.run(|rank| Alltoall { outgoing: Some(blocks(&sent, rank)), incoming: blocks(&received, rank) });
    cluster.expect(&received, |rank| ranks().flat_map(|from| block(from, rank, count(from, rank))).collect());
    cluster.run(|rank| Alltoall { outgoing: None, incoming: blocks(&received, rank) });
    cluster.expect(&received, row);
}

#[test]
fn a_barrier_holds_every_rank() {
    on_every_cluster(barrier);
}

#[test]
fn broadcasts() {
    on_every_cluster(|cluster| {
        cluster.roots().for_each(|root| broadcast(cluster, 3, root));
        broadcast(cluster, 0, 0);
    });
    on_some_clusters(|cluster| broadcast(cluster, 70_001, cluster.size() - 2));
}

#[test]
fn gathers_and_scatters() {
    on_every_cluster(|cluster| {
        for root in cluster.roots() {
            rooted(cluster, |_| 2, true, root);
            rooted(cluster, |rank| rank % 3, false, root);
        }
    });
    on_some_clusters(|cluster| rooted(cluster, |_| 3000, true, 1));
}

#[test]
fn allgathers() {
    on_every_cluster(|cluster| {
        allgather(cluster, |_| 2, true);
        allgather(cluster, |rank| rank % 3, false);
    });
    on_some_clusters(|cluster| {
        allgather(cluster, |_| 600, true);
        allgather(cluster, |rank| if rank == 1 { 40_000 } else { rank }, false);
    });
}

#[test]
fn alltoalls() {
    on_every_cluster(|cluster| {
        alltoall(cluster, |_, _| 2, true);
        alltoall(cluster, |from, to| (from + to) % 3, false);
    });
    on_some_clusters(|cluster| alltoall(cluster, |_, _| 600, true));
}
