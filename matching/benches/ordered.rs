//! The ordered matcher at several depths, with messages that come in the order of their receives and against it.
#![allow(missing_docs, reason = "criterion's macros make public functions")]

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use headway_matching::{Ordered, Pattern};

fn key(tag: u32) -> u64 {
    Pattern::new(Some(1), Some(tag)).bits()
}

fn matches(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("ordered");
    for depth in [64, 1000, 100_000] {
        group.throughput(Throughput::Elements(depth.into()));
        let (rising, falling): (Vec<u32>, Vec<u32>) = ((0..depth).collect(), (0..depth).rev().collect());
        for (name, source, order) in
            [("in-order", Some(1), &rising), ("reversed", Some(1), &falling), ("any-source", None, &falling)]
        {
            let mut matcher = Ordered::<u32, u32>::default();
            group.bench_function(BenchmarkId::new(format!("posted/{name}"), depth), |bencher| {
                bencher.iter(|| {
                    for tag in 0..depth {
                        matcher.reserve_receive().unwrap();
                        matcher.leave_receive(Pattern::new(source, Some(tag)), tag);
                    }
                    order
                        .iter()
                        .for_each(|&tag| assert_eq!(matcher.take_receive(black_box(key(tag))), Some(tag)));
                });
            });
            group.bench_function(BenchmarkId::new(format!("unexpected/{name}"), depth), |bencher| {
                bencher.iter(|| {
                    (0..depth).for_each(|tag| _ = matcher.leave_message(key(tag), tag));
                    for &tag in order {
                        assert_eq!(
                            matcher.take_message(black_box(Pattern::new(source, Some(tag)))),
                            Some(tag)
                        );
                    }
                });
            });
        }
    }
}

criterion_group!(benches, matches);
criterion_main!(benches);
