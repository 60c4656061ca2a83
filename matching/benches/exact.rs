//! The lock-free table against a hash map behind a mutex, from one thread and from two.
#![allow(missing_docs, reason = "criterion's macros make public functions")]

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::hint::black_box;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use headway_matching::exact::{self, Owner, Summarize};
use rustc_hash::FxBuildHasher;

struct Message([u64; 8]);

impl Summarize for Message {
    type Summary = u64;

    fn summary(&self) -> u64 {
        self.0[0]
    }
}

/// The obvious alternative, with a fast hash and, like the table, no allocation for a key's first entry.
#[derive(Default)]
struct Locked(Mutex<HashMap<u64, (Waiting, VecDeque<Waiting>), FxBuildHasher>>);

type Waiting = exact::Entry<Message>;

impl Locked {
    fn take_or_leave(&self, key: u64, own: Waiting) -> Option<Waiting> {
        match self.0.lock().unwrap().entry(key) {
            Entry::Vacant(place) => _ = place.insert((own, VecDeque::new())),
            Entry::Occupied(mut place) => {
                let (oldest, rest) = place.get_mut();
                if std::mem::discriminant(oldest) != std::mem::discriminant(&own) {
                    return Some(match rest.pop_front() {
                        Some(next) => std::mem::replace(oldest, next),
                        None => place.remove().0,
                    });
                }
                rest.push_back(own);
            }
        }
        None
    }

    fn post(&self, key: u64) {
        black_box(self.take_or_leave(key, Waiting::Receive(key)));
    }

    fn arrive(&self, key: u64) {
        black_box(self.take_or_leave(key, Waiting::Message(Message([key; 8]))));
    }
}

#[inline(always)]
fn arrive(owner: &mut Owner<Message>, key: u64) {
    if black_box(owner.take_receive(key)) == Ok(None) {
        black_box(owner.deliver(key, Message([key; 8])).is_ok());
    }
}

fn keys(depth: u32) -> impl Iterator<Item = u64> {
    (0..depth).map(|tag| exact::key(1, tag << 12))
}

fn one_thread(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("exact/one-thread");
    for depth in [64, 1000, 100_000] {
        group.throughput(Throughput::Elements(depth.into()));
        group.bench_function(BenchmarkId::new("table", depth), |bencher| {
            let (posters, mut owner) = exact::new().unwrap();
            bencher.iter(|| {
                keys(depth).for_each(|key| _ = black_box(posters.post(key, key).is_ok()));
                keys(depth).for_each(|key| arrive(&mut owner, key));
            });
        });
        group.bench_function(BenchmarkId::new("mutex", depth), |bencher| {
            let map = Locked::default();
            bencher.iter(|| {
                keys(depth).for_each(|key| map.post(key));
                keys(depth).for_each(|key| map.arrive(key));
            });
        });
    }
}

const DEPTH: u32 = 1000;

/// One thread posts while the other delivers; neither gets more than a round ahead.
fn together(rounds: u64, mut post: impl FnMut(u64) + Send, mut arrive: impl FnMut(u64)) -> Duration {
    let barrier = std::sync::Barrier::new(2);
    let run = |side: &mut dyn FnMut(u64)| {
        for _ in 0..rounds {
            (0..8).for_each(|_| keys(DEPTH).for_each(&mut *side));
            barrier.wait();
        }
    };
    let start = Instant::now();
    std::thread::scope(|scope| {
        scope.spawn(|| run(&mut post));
        run(&mut arrive);
    });
    start.elapsed()
}

fn two_threads(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("exact/two-threads");
    group.throughput(Throughput::Elements(8 * u64::from(DEPTH)));
    group.bench_function("table", |bencher| {
        let (posters, mut owner) = exact::new().unwrap();
        let post = |key| _ = black_box(posters.post(key, key).is_ok());
        bencher.iter_custom(|rounds| together(rounds, post, |key| arrive(&mut owner, key)));
    });
    group.bench_function("mutex", |bencher| {
        let map = Locked::default();
        bencher.iter_custom(|rounds| together(rounds, |key| map.post(key), |key| map.arrive(key)));
    });
}

criterion_group!(benches, one_thread, two_threads);
criterion_main!(benches);
