//! The reductions.

use std::ops::Range;

use super::cluster::{Cluster, Layout, Memory, value};
use super::{on_every_cluster, on_some_clusters};
use crate::algorithms::{Allreduce, Arithmetic, Reduce, ReduceScatter, Scan, Vectors};
use crate::datatype::Element;
use crate::op::Op;

/// Composes two maps `x -> a * x + b`, which is associative but not commutative.
fn compose(first: u64, second: u64) -> u64 {
    let [(a, b), (c, d)] = [first, second].map(|map| ((map >> 32) as u32 | 1, map as u32));
    u64::from(a.wrapping_mul(c)) << 32 | u64::from(b.wrapping_mul(c).wrapping_add(d))
}

type Combine = fn(u64, u64) -> u64;

/// An operation that minds the order, and a predefined one, each with whether to work in place.
fn cases() -> [(Op, Combine, bool); 4] {
    let sum = u64::wrapping_add;
    [
        (Op::ordered(compose), compose, false),
        (Op::ordered(compose), compose, true),
        (Op::SUM, sum, false),
        (Op::SUM, sum, true),
    ]
}

fn vector(rank: usize, count: usize) -> Vec<u64> {
    (0..count).map(|index| value(rank, index)).collect()
}

fn folded(ranks: Range<usize>, elements: Range<usize>, combine: Combine) -> Vec<u64> {
    elements.map(|index| ranks.clone().map(|rank| value(rank, index)).reduce(combine).unwrap()).collect()
}

/// Every rank's input and output.
struct Operands {
    inputs: Vec<Memory>,
    outputs: Vec<Memory>,
    in_place: bool,
    count: usize,
}

impl Operands {
    fn new(cluster: &Cluster, count: usize, in_place: bool) -> Self {
        let memories = || (0..cluster.size()).map(|rank| Memory::new(vector(rank, count), false)).collect();
        Self { inputs: memories(), outputs: memories(), in_place, count }
    }

    fn of(&self, rank: usize, op: &Op) -> (Arithmetic, Vectors) {
        let output = self.outputs[rank].address();
        let input = if self.in_place { output } else { self.inputs[rank].address() };
        (
            Arithmetic::new(op, u64::datatype(), self.count).unwrap(),
            Vectors { input, output, count: self.count },
        )
    }

    fn expect(&self, cluster: &Cluster, output: impl Fn(usize) -> Vec<u64>) {
        cluster.expect(&self.outputs, output);
        cluster.expect(&self.inputs, |rank| vector(rank, self.count));
    }

    fn reduce(&self, cluster: &Cluster, op: &Op, root: usize) {
        cluster.run(|rank| {
            let (math, vectors) = self.of(rank, op);
            Reduce { math, vectors, root: cluster.root(rank, root) }
        });
    }

    fn allreduce(&self, cluster: &Cluster, op: &Op) {
        cluster.run(|rank| {
            let (math, vectors) = self.of(rank, op);
            Allreduce { math, vectors }
        });
    }

    fn reduce_scatter(&self, cluster: &Cluster, op: &Op, ends: Option<&[usize]>) {
        cluster.run(|rank| {
            let (math, vectors) = self.of(rank, op);
            ReduceScatter { math, vectors, ends: ends.map(Vec::from) }
        });
    }
}

pub fn reduce(cluster: &Cluster, count: usize, root: usize) {
    for (op, combine, in_place) in cases() {
        let operands = Operands::new(cluster, count, in_place);
        operands.reduce(cluster, &op, root);
        let total = folded(0..cluster.size(), 0..count, combine);
        operands.expect(cluster, |rank| if rank == root { total.clone() } else { vector(rank, count) });
    }
}

pub fn allreduce(cluster: &Cluster, count: usize) {
    for (op, combine, in_place) in cases() {
        let operands = Operands::new(cluster, count, in_place);
        operands.allreduce(cluster, &op);
        let total = folded(0..cluster.size(), 0..count, combine);
        operands.expect(cluster, |_| total.clone());
    }
}

pub fn reduce_scatter(cluster: &Cluster, count: impl Fn(usize) -> usize, even: bool) {
    let ends: Vec<usize> = (1..=cluster.size()).map(|ranks| (0..ranks).map(&count).sum()).collect();
    let whole = ends[cluster.size() - 1];
    for (op, combine, in_place) in cases() {
        let operands = Operands::new(cluster, whole, in_place);
        operands.reduce_scatter(cluster, &op, (!even).then_some(&ends));
        operands.expect(cluster, |rank| {
            let mut output = folded(0..cluster.size(), ends[rank] - count(rank)..ends[rank], combine);
            output.extend(&vector(rank, whole)[count(rank)..]);
            output
        });
    }
}

pub fn scan(cluster: &Cluster, count: usize) {
    for (op, combine, in_place) in cases() {
        for inclusive in [true, false] {
            let operands = Operands::new(cluster, count, in_place);
            cluster.run(|rank| {
                let (math, vectors) = operands.of(rank, &op);
                Scan { math, vectors, inclusive }
            });
            // Rank 0 of an exclusive scan keeps what it had, which is its own vector.
            operands
                .expect(cluster, |rank| folded(0..(rank + usize::from(inclusive)).max(1), 0..count, combine));
        }
    }
}

#[test]
fn reduces() {
    on_every_cluster(|cluster| cluster.roots().for_each(|root| reduce(cluster, 3, root)));
    on_some_clusters(|cluster| reduce(cluster, 150_001 / cluster.size(), 1));
}

#[test]
fn allreduces() {
    on_every_cluster(|cluster| [0, 3, 50].into_iter().for_each(|count| allreduce(cluster, count)));
    on_some_clusters(|cluster| allreduce(cluster, 250_001 / cluster.size()));
}

#[test]
fn reduce_scatters() {
    on_every_cluster(|cluster| {
        reduce_scatter(cluster, |_| 2, true);
        reduce_scatter(cluster, |rank| (rank + 1) % 3, false);
    });
    on_some_clusters(|cluster| {
        reduce_scatter(cluster, |rank| if rank == 1 { 100_000 / cluster.size() } else { rank }, false)
    });
}

#[test]
fn scans() {
    on_every_cluster(|cluster| scan(cluster, 3));
    on_some_clusters(|cluster| scan(cluster, 3000));
}

/// Neither associative nor commutative, so a result shows the very tree that made it.
fn mix(left: u64, right: u64) -> u64 {
    (left.rotate_left(17) ^ right).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// The documented order: pairs from the front until a power of two is left, then a perfect tree.
fn documented(mut values: Vec<u64>) -> u64 {
    for pair in 0..values.len() - (1 << values.len().ilog2()) {
        values[pair] = mix(values[pair], values.remove(pair + 1));
    }
    while values.len() > 1 {
        values = values.chunks(2).map(|pair| mix(pair[0], pair[1])).collect();
    }
    values[0]
}

#[test]
fn every_algorithm_combines_in_the_documented_order() {
    let op = Op::commutative(mix);
    for ranks in [2, 3, 6, 8, 13, 16, 21] {
        for layout in Layout::ALL {
            let cluster = Cluster::new(ranks, layout);
            let of_host = |host: &Vec<usize>| documented(host.iter().map(|&rank| value(rank, 0)).collect());
            let expected = documented(cluster.hosts().iter().map(of_host).collect());
            for count in [ranks, ranks * 2100] {
                let first = |run: &dyn Fn(&Operands), rank: usize| {
                    let operands = Operands::new(&cluster, count, false);
                    run(&operands);
                    operands.outputs[rank].values()[0]
                };
                let firsts = [
                    first(&|operands| operands.allreduce(&cluster, &op), ranks - 1),
                    first(&|operands| operands.reduce(&cluster, &op, 1), 1),
                    first(&|operands| operands.reduce(&cluster, &op, ranks - 1), ranks - 1),
                    first(&|operands| operands.reduce_scatter(&cluster, &op, None), 0),
                ];
                assert_eq!(firsts, [expected; 4], "{cluster}, {count} elements");
            }
        }
    }
}
