//! The cost of one record, with its reading of the clock and its share of growing the file.
#![allow(missing_docs, reason = "criterion's macros make public functions")]

use std::time::{Duration, Instant};

use criterion::{Criterion, criterion_group, criterion_main};
use headway_trace::{End, Identity, Recorder};

fn record(criterion: &mut Criterion) {
    criterion.bench_function("trace/record", |bencher| {
        bencher.iter_custom(|count| {
            let folder = tempfile::tempdir().unwrap();
            let identity = Identity { job: 1, rank: 0, ranks: 1, host: 0 };
            let mut recorder = Recorder::create(folder.path(), identity).unwrap().unwrap();
            let start = Instant::now();
            for sequence in 0..count {
                let time = recorder.now();
                recorder.send(time, End { sequence, ..End::default() }, 8);
            }
            start.elapsed()
        });
    });
}

// Short, since each second writes most of a gigabyte.
criterion_group! {
    name = benches;
    config = Criterion::default().warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(1)).sample_size(10);
    targets = record
}
criterion_main!(benches);
