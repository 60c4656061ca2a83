//! A rank dies at a seeded moment of a collective, or gets no working memory for it.

use std::sync::atomic::Ordering::Relaxed;

use super::cluster::{Cluster, Layout, Memory};
use crate::algorithms::{
    Allgather, Allreduce, Alltoall, Arithmetic, Barrier, Broadcast, Direction, Reduce, ReduceScatter, Root,
    Rooted, Scan, Vectors,
};
use crate::datatype::Element;
use crate::{ErrorClass, Op};

/// Tells how many of the other ranks have failed.
fn one_fault(seed: u64, dies: bool) -> usize {
    let mut random = fastrand::Rng::with_seed(seed);
    let (layout, kind) = (random.choice(Layout::ALL).unwrap(), seed % 10);
    let (size, each) = random.choice([(2, 600), (5, 1), (6, 1200), (8, 3), (18, 300), (25, 1)]).unwrap();
    // The groups of an intercommunicator are of one size here, so the same counts suit both.
    let is_inter = size % 2 == 0 && kind != 9 && random.bool();
    let group = if is_inter { size / 2 } else { size };
    let cluster = if is_inter { Cluster::between(group, group, layout) } else { Cluster::new(size, layout) };
    let (victim, top) = (random.usize(..size), random.usize(..group));

    let memories = |count| (0..size).map(|_| Memory::new(vec![1; count], false)).collect::<Vec<_>>();
    let (own, inputs, outputs) = (memories(each), memories(each * group), memories(each * group));
    let root = |rank| match rank {
        _ if rank == top => Root::Here,
        _ if is_inter && rank < group => Root::Beside,
        _ => Root::At(top),
    };
    let blocks = |memory: &Memory| memory.blocks(&[each], true);
    let rooted = |direction, rank: usize| Rooted {
        direction,
        own: cluster.team(rank).takes_part(root(rank)).then(|| own[rank].buffer()),
        all: (rank == top).then(|| blocks(&outputs[rank])),
        root: root(rank),
        even: true,
    };
    let count = each * group;
    let math = || Arithmetic::new(&Op::SUM, u64::datatype(), count).unwrap();
    let vectors =
        |rank: usize| Vectors { input: inputs[rank].address(), output: outputs[rank].address(), count };

    if random.bool() {
        // Any hall is then open already.
        cluster.run(|_| Barrier);
    }
    // In a third of the runs it dies before it has begun.
    let turns = random.usize(..15).checked_sub(5).or((!dies).then_some(0));
    cluster.team(victim).probe.is_full.store(!dies, Relaxed);
    let ranks = (0..size).filter(|&rank| rank != victim || turns.is_some());
    let mut requests = match kind {
        0 => cluster.start(ranks, |_| Barrier),
        1 => cluster.start(ranks, |rank| Broadcast { buffer: outputs[rank].buffer(), root: root(rank) }),
        2 => cluster.start(ranks, |rank| rooted(Direction::Gather, rank)),
        3 => cluster.start(ranks, |rank| rooted(Direction::Scatter, rank)),
        4 => cluster
            .start(ranks, |rank| Allgather { own: Some(own[rank].buffer()), all: blocks(&outputs[rank]) }),
        5 => cluster.start(ranks, |rank| Alltoall {
            outgoing: Some(blocks(&inputs[rank])),
            incoming: blocks(&outputs[rank]),
        }),
        6 => cluster.start(ranks, |rank| Reduce { math: math(), vectors: vectors(rank), root: root(rank) }),
        7 => cluster.start(ranks, |rank| Allreduce { math: math(), vectors: vectors(rank) }),
        8 => cluster.start(ranks, |rank| ReduceScatter { math: math(), vectors: vectors(rank), ends: None }),
        _ => cluster.start(ranks, |rank| Scan { math: math(), vectors: vectors(rank), inclusive: true }),
    };
    (0..turns.unwrap_or(0)).for_each(|_| cluster.turn());
    if dies {
        cluster.engine(victim).abandon();
        requests.retain(|&(rank, _)| rank != victim);
    }

    let (results, mut failures) = (cluster.finish(requests.clone()), 0);
    for ((rank, _), result) in requests.into_iter().zip(results) {
        match result {
            Ok(()) => {
                assert!(kind != 7 || outputs[rank].values() == vec![group as u64; count], "seed {seed}")
            }
            Err(error) if !dies => {
                assert_eq!(error.class(), ErrorClass::NoMemory, "seed {seed}, rank {rank}: {error}");
                failures += 1;
            }
            Err(error) => {
                assert_eq!(error.class(), ErrorClass::PeerLost, "seed {seed}, rank {rank}: {error}");
                assert!(error.to_string().starts_with(&format!("rank {victim} on ")), "seed {seed}: {error}");
                failures += 1;
            }
        }
        // A notice that nobody has read would be taken for that of a later start.
        let report = cluster.engine(rank).report();
        assert!(!report.contains("unmatched") || turns.is_some(), "seed {seed}: {report}");
    }
    if turns.is_none() && (kind == 0 || kind == 7 && !is_inter) {
        assert_eq!(failures, size - 1, "seed {seed}: every rank depends on every other");
    }
    failures
}

#[test]
fn whoever_fails_names_the_dead_rank_and_nobody_hangs() {
    assert!((0..300).map(|seed| one_fault(seed, true)).sum::<usize>() > 300);
}

#[test]
fn a_rank_with_no_working_memory_fails_those_that_need_it_and_nobody_hangs() {
    assert!((0..200).map(|seed| one_fault(seed, false)).sum::<usize>() > 100);
}
