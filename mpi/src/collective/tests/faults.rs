//! Collectives that go wrong, and those that overlap.

use super::cluster::{Cluster, Layout, Memory};
use super::moving::block;
use crate::ErrorClass;
use crate::algorithms::{Allreduce, Arithmetic, Barrier, Broadcast, Name, Vectors};
use crate::datatype::Element;
use crate::op::Op;

/// The error class of each rank.
fn allreduce(
    cluster: &Cluster,
    op: impl Fn(usize) -> Op,
    count: impl Fn(usize) -> usize,
) -> Vec<Option<ErrorClass>> {
    let data: Vec<_> = (0..cluster.size()).map(|rank| Memory::new(vec![1; count(rank)], false)).collect();
    let requests = cluster.start(0..cluster.size(), |rank| Allreduce {
        math: Arithmetic::new(&op(rank), u64::datatype(), count(rank)).unwrap(),
        vectors: Vectors { input: data[rank].address(), output: data[rank].address(), count: count(rank) },
    });
    cluster.finish(requests).into_iter().map(|result| result.err().map(|error| error.class())).collect()
}

#[test]
fn a_wrong_count_on_one_rank_fails_all_and_the_next_collective_works() {
    for layout in Layout::ALL {
        let cluster = Cluster::new(11, layout);
        for odd in [2, 4] {
            let classes = allreduce(&cluster, |_| Op::SUM, |rank| if rank == 9 { odd } else { 3 });
            assert!(classes.iter().all(Option::is_some), "{cluster}: {classes:?}");
            super::reducing::allreduce(&cluster, 3);
        }
    }
}

#[test]
fn a_broadcast_too_long_for_a_rank_is_truncated_there() {
    let cluster = Cluster::new(3, Layout::OneHost);
    let data = cluster.memories(|rank| block(rank, 0, if rank == 2 { 1 } else { 4 }).collect());
    let requests =
        cluster.start(0..3, |rank| Broadcast { buffer: data[rank].buffer(), root: cluster.root(rank, 0) });
    let classes: Vec<_> =
        cluster.finish(requests).into_iter().map(|result| result.map_err(|error| error.class())).collect();
    assert_eq!(classes, [Ok(()), Ok(()), Err(ErrorClass::Truncated)]);
}

#[test]
fn a_panic_in_an_operation_is_an_error() {
    let cluster = Cluster::new(4, Layout::OneHost);
    let op = |rank| Op::commutative(move |a: u64, b| if rank == 0 { panic!("on purpose") } else { a + b });
    assert_eq!(allreduce(&cluster, op, |_| 30_000)[0], Some(ErrorClass::Op));
}

#[test]
fn persistent_collectives_start_in_any_order() {
    let cluster = Cluster::new(5, Layout::OneHost);
    let data = [0, 1].map(|which| cluster.memories(|rank| block(rank, which, 3).collect()));
    let prepare = |rank: usize, which: usize| {
        let schedule = Broadcast { buffer: data[which][rank].buffer(), root: cluster.root(rank, 0) };
        // SAFETY: the memory outlives the runs, which end one before the next starts.
        unsafe { cluster.team(rank).prepare(Name::Bcast, schedule, headway_engine::Runs::Anywhere) }
    };
    let mut starts: Vec<_> = (0..5).map(|rank| [prepare(rank, 0), prepare(rank, 1)]).collect();
    for round in 0..3 {
        let order = (0..5).flat_map(|rank| [(rank, (rank + round) % 2), (rank, (rank + round + 1) % 2)]);
        let requests = order.map(|(rank, which)| (rank, starts[rank][which]().unwrap())).collect();
        cluster.finish(requests).into_iter().for_each(Result::unwrap);
        for (which, data) in data.iter().enumerate() {
            cluster.expect(data, |_| block(0, which, 3).collect());
        }
    }
}

#[test]
fn collectives_that_overlap_take_turns_in_a_hall() {
    let cluster = Cluster::new(10, Layout::Hall);
    let data = Vec::from_iter((0..12).map(|call| cluster.memories(|rank| block(rank, call, 3).collect())));
    // Each rank starts all its calls before the next rank starts any.
    let starts = (0..10).flat_map(|rank| (0..12).map(move |call| (rank, call))).flat_map(|(rank, call)| {
        cluster.start([rank], |_| Broadcast {
            buffer: data[call][rank].buffer(),
            root: cluster.root(rank, call / 6),
        })
    });
    cluster.finish(starts.collect()).into_iter().for_each(Result::unwrap);
    for (call, data) in data.iter().enumerate() {
        cluster.expect(data, |_| block(call / 6, call, 3).collect());
    }
}

#[test]
fn ranks_in_different_collectives_fail_in_a_hall_and_the_next_one_works() {
    let (cluster, data) = (Cluster::new(10, Layout::Hall), Memory::new(vec![1], false));
    let vectors = Vectors { input: data.address(), output: data.address(), count: 1 };
    let mut requests = cluster.start(0..9, |_| Barrier);
    let math = || Arithmetic::new(&Op::SUM, u64::datatype(), 1).unwrap();
    requests.extend(cluster.start([9], |_| Allreduce { math: math(), vectors }));
    for result in cluster.finish(requests) {
        assert!(result.unwrap_err().to_string().contains("in a different collective"));
    }
    super::reducing::allreduce(&cluster, 3);
}
