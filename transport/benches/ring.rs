//! Frames through a shared-memory ring: the work at both ends, and a round trip between two threads.
#![allow(missing_docs, reason = "criterion's macros make public functions")]

use std::hint::black_box;
use std::mem::MaybeUninit;
use std::time::Instant;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use headway_settings::Settings;
use headway_transport::{Error, Flow, LocalRoster, Network, Peer, Sink};

/// One of two ranks.
struct End {
    network: Network,
    other: Peer,
}

struct Counter(u64);

impl Sink for Counter {
    fn frame(&mut self, _: Peer, frame: &[u8]) -> Flow {
        self.0 += 1;
        black_box(frame.last().copied());
        Flow::More
    }

    fn transferred(&mut self, _: u64) {}

    fn landed(&mut self, _: u64, _: usize) {}

    fn lost(&mut self, _: Peer, why: Error) {
        panic!("the other end is lost: {why}");
    }
}

impl End {
    fn send(&mut self, frame: &[u8]) {
        let fill = |room: &mut [MaybeUninit<u8>]| _ = room.write_copy_of_slice(frame);
        // SAFETY: `fill` writes every byte.
        unsafe { self.network.send(self.other, frame.len(), fill) }.unwrap();
    }

    fn receive(&mut self, frames: u64) {
        let mut seen = Counter(0);
        while seen.0 < frames {
            self.network.poll(&mut seen, true);
        }
    }
}

/// Two ranks that have talked enough to lend each other a ring.
fn pair() -> (End, End) {
    let settings = Settings::default();
    let join = |roster, other| End { network: Network::join(roster, &settings).unwrap(), other: Peer(other) };
    let mut rosters = LocalRoster::job(vec![0; 2]).into_iter();
    let (first, second) = (rosters.next().unwrap(), rosters.next().unwrap());
    let (mut a, mut b) = std::thread::scope(|scope| {
        let b = scope.spawn(|| join(second, 0));
        (join(first, 1), b.join().unwrap())
    });
    for _ in 0..100 {
        a.send(&[1]);
        b.receive(1);
        b.send(&[1]);
        a.receive(1);
    }
    (a, b)
}

fn one_thread(criterion: &mut Criterion) {
    const BURST: u64 = 64;
    let mut group = criterion.benchmark_group("ring/one-thread");
    group.throughput(Throughput::Elements(BURST));
    for len in [24, 1024] {
        let ((mut a, mut b), frame) = (pair(), vec![1; len]);
        group.bench_function(BenchmarkId::from_parameter(len), |bencher| {
            bencher.iter(|| {
                (0..BURST).for_each(|_| a.send(&frame));
                b.receive(BURST);
            });
        });
    }
}

fn round_trip(criterion: &mut Criterion) {
    let (mut a, mut b) = pair();
    criterion.bench_function("ring/round-trip", |bencher| {
        bencher.iter_custom(|rounds| {
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    for _ in 0..rounds {
                        b.receive(1);
                        b.send(&[1; 24]);
                    }
                });
                let start = Instant::now();
                for _ in 0..rounds {
                    a.send(&[1; 24]);
                    a.receive(1);
                }
                start.elapsed()
            })
        });
    });
}

criterion_group!(benches, one_thread, round_trip);
criterion_main!(benches);
