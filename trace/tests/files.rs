//! Traces written by the recorder and read back, whole and damaged.

use std::fs;
use std::path::Path;

use headway_trace::{End, Ending, Fault, Identity, Recorder, Trace};
use tempfile::tempdir;

fn recorder(folder: &Path, job: u64, rank: u32, ranks: u32) -> Recorder {
    Recorder::create(folder, Identity { job, rank, ranks, host: 0 }).unwrap().unwrap()
}

/// Rank 0 sends `count` messages, and rank 1 receives all but the first, in reverse.
fn exchange(folder: &Path, job: u64, count: u64) -> [Recorder; 2] {
    let [mut sender, mut receiver] = [0, 1].map(|rank| recorder(folder, job, rank, 2));
    for sequence in 0..count {
        sender.send(0, End { peer: 1, sequence, tag: 5, buffer: sequence, ..End::default() }, 8);
    }
    for sequence in (1..count).rev() {
        receiver.receive(0, End { peer: 0, sequence, tag: 5, buffer: sequence, ..End::default() }, 0);
    }
    [sender, receiver]
}

fn assert_linked(trace: &Trace, count: usize) {
    assert!(trace.problems.is_empty(), "{:?}", trace.problems);
    assert_eq!(trace.messages.len(), count);
    assert!(trace.messages[0].received.is_none());
    for message in &trace.messages[1..] {
        let (sent, received) = (message.sent.unwrap(), message.received.unwrap());
        assert_eq!(sent.buffer, received.buffer);
    }
}

#[test]
fn ends_are_linked_across_windows_whether_or_not_ranks_finish() {
    // 8,190 records fill the first window exactly.
    for count in [3, 8190, 8191, 30_000] {
        let folder = tempdir().unwrap();
        let [sender, killed] = exchange(folder.path(), 1, count);
        sender.finish();
        std::mem::forget(killed);
        let trace = Trace::read(folder.path()).unwrap();
        assert_linked(&trace, count as usize);
        assert_eq!([trace.ranks[0].ending, trace.ranks[1].ending], [Ending::Finished, Ending::Unfinished]);
    }
}

#[test]
fn an_older_and_larger_job_does_not_mix_in() {
    let folder = tempdir().unwrap();
    for rank in 0..4 {
        recorder(folder.path(), 1, rank, 4).send(0, End { peer: 1, ..End::default() }, 1);
    }
    exchange(folder.path(), 2, 10).into_iter().for_each(Recorder::finish);
    let trace = Trace::read(folder.path()).unwrap();
    assert_linked(&trace, 10);
    assert_eq!((trace.size, trace.older.len()), (2, 2));
}

#[test]
fn names_and_withdrawals_are_kept() {
    let folder = tempdir().unwrap();
    let mut rank = recorder(folder.path(), 1, 0, 1);
    let long = "a \"name\"\n, with é: ".repeat(5);
    for (sequence, name) in (0..).zip(["short", &long, ""]) {
        rank.name(7, name);
        rank.send(0, End { sequence, context: 7, ..End::default() }, 0);
    }
    rank.withdrawal(0, 0, 1);
    rank.finish();
    let messages = Trace::read(folder.path()).unwrap().messages;
    let seen: Vec<_> =
        messages.iter().map(|message| (&*message.communicator, message.sent.unwrap().withdrawn)).collect();
    assert_eq!(seen, [("short", false), (&long, true), ("communicator 7", false)]);
}

#[test]
fn every_cut_and_every_changed_byte_is_reported_with_its_file() {
    let folder = tempdir().unwrap();
    exchange(folder.path(), 1, 4).into_iter().for_each(Recorder::finish);
    let path = folder.path().join("rank-1.trace");
    let whole = fs::read(&path).unwrap();
    let fault = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        let mut problems = Trace::read(folder.path()).unwrap().problems;
        assert!(problems.len() == 1 && problems[0].to_string().contains("rank-1.trace"), "{problems:?}");
        problems.remove(0).fault
    };
    for place in 0..whole.len() {
        assert!(matches!(fault(&whole[..place]), Fault::CutShort { .. }), "cut at {place}");
        let mut changed = whole.clone();
        changed[place] ^= 0x82;
        match (place, fault(&changed)) {
            (0..8, Fault::Foreign) | (8..12, Fault::Newer(_)) | (12.., Fault::Corrupt(_)) => {}
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn missing_files_are_reported() {
    let folder = tempdir().unwrap();
    assert!(matches!(Trace::read(folder.path()).unwrap_err().fault, Fault::NoTrace));
    recorder(folder.path(), 1, 0, 3).finish();
    let problem = Trace::read(folder.path()).unwrap().problems.remove(0);
    assert!(problem.path.ends_with("rank-1.trace") && matches!(problem.fault, Fault::Missing(2)));
}
