//! Collectives on intercommunicators.

use super::cluster::{Cluster, Layout, Memory, value};
use super::moving::block;
use crate::algorithms::*;
use crate::datatype::Element;
use crate::op::Op;

/// Two groups: the ranks below `split`, and the rest.
struct Groups {
    cluster: Cluster,
    split: usize,
}

impl Groups {
    fn local(&self, rank: usize) -> std::ops::Range<usize> {
        if rank < self.split { 0..self.split } else { self.split..self.cluster.size() }
    }

    fn remote(&self, rank: usize) -> std::ops::Range<usize> {
        self.local(if rank < self.split { self.split } else { 0 })
    }

    /// The root is the last rank of the lower group.
    fn root(&self, rank: usize) -> Root {
        match rank {
            _ if rank >= self.split => Root::At(self.split - 1),
            _ if rank == self.split - 1 => Root::Here,
            _ => Root::Beside,
        }
    }

    fn blocks(&self, memory: &Memory, rank: usize) -> Blocks {
        memory.blocks(&vec![2; self.remote(rank).len()], true)
    }
}

fn on_pairs_of_groups(check: impl Fn(&Groups, &Cluster)) {
    for (lower, upper) in [(1, 1), (1, 4), (3, 2), (6, 9)] {
        for layout in Layout::ALL {
            let groups = Groups { cluster: Cluster::between(lower, upper, layout), split: lower };
            check(&groups, &groups.cluster);
        }
    }
}

#[test]
fn data_moves_from_each_group_to_the_other() {
    on_pairs_of_groups(|groups, cluster| {
        super::moving::barrier(cluster);
        let root = groups.split - 1;
        let fresh = || cluster.memories(|rank| block(rank, 0, 2).collect());
        let room = || cluster.memories(|rank| vec![0; 2 * groups.remote(rank).len()]);
        let gathered = |rank| groups.remote(rank).flat_map(|from| block(from, 0, 2)).collect::<Vec<_>>();

        let data = fresh();
        cluster.run(|rank| Broadcast { buffer: data[rank].buffer(), root: groups.root(rank) });
        cluster.expect(&data, |rank| block(rank.min(root), 0, 2).collect());

        let (own, all) = (fresh(), room());
        let rooted = |direction, own: &[Memory]| {
            cluster.run(|rank| Rooted {
                direction,
                own: (rank > root).then(|| own[rank].buffer()),
                all: (rank == root).then(|| groups.blocks(&all[rank], rank)),
                root: groups.root(rank),
                even: true,
            });
        };
        rooted(Direction::Gather, &own);
        assert_eq!(all[root].values(), gathered(root), "{cluster}");
        rooted(Direction::Scatter, &data);
        cluster.expect(&data, |rank| block(rank, 0, 2).collect());

        cluster.run(|rank| Allgather { own: Some(own[rank].buffer()), all: groups.blocks(&all[rank], rank) });
        cluster.expect(&all, gathered);

        let sent = cluster.memories(|rank| groups.remote(rank).flat_map(|to| block(rank, to, 2)).collect());
        cluster.run(|rank| Alltoall {
            outgoing: Some(groups.blocks(&sent[rank], rank)),
            incoming: groups.blocks(&all[rank], rank),
        });
        cluster.expect(&all, |rank| groups.remote(rank).flat_map(|from| block(from, rank, 2)).collect());
    });
}

#[test]
fn each_group_gets_the_reduction_of_the_other() {
    on_pairs_of_groups(|groups, cluster| {
        let count = groups.local(0).len() * groups.remote(0).len();
        let memories = |first: fn(usize, usize) -> u64| -> Vec<Memory> {
            (0..cluster.size())
                .map(|rank| Memory::new((0..count).map(|at| first(rank, at)).collect(), false))
                .collect()
        };
        let inputs = memories(value);
        let sum = |rank, at| groups.remote(rank).map(|from| value(from, at)).fold(0, u64::wrapping_add);
        let math = || Arithmetic::new(&Op::SUM, u64::datatype(), count).unwrap();
        let vectors = |outputs: &[Memory], rank: usize| Vectors {
            input: inputs[rank].address(),
            output: outputs[rank].address(),
            count,
        };

        let outputs = memories(|_, _| 0);
        cluster.run(|rank| Reduce {
            math: math(),
            vectors: vectors(&outputs, rank),
            root: groups.root(rank),
        });
        let at_root = |rank, at| if groups.root(rank) == Root::Here { sum(rank, at) } else { 0 };
        cluster.expect(&outputs, |rank| (0..count).map(|at| at_root(rank, at)).collect());

        cluster.run(|rank| Allreduce { math: math(), vectors: vectors(&outputs, rank) });
        cluster.expect(&outputs, |rank| (0..count).map(|at| sum(rank, at)).collect());

        let outputs = memories(|_, _| 0);
        cluster.run(|rank| ReduceScatter { math: math(), vectors: vectors(&outputs, rank), ends: None });
        cluster.expect(&outputs, |rank| {
            let each = count / groups.local(rank).len();
            let first = (rank - groups.local(rank).start) * each;
            (0..count).map(|at| if at < each { sum(rank, first + at) } else { 0 }).collect()
        });
    });
}
