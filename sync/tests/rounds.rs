//! The words of a round, under loom.
#![cfg(loom)]

use std::sync::Arc;

use headway_sync::UnsafeCell;
use headway_sync::atomic::AtomicU64;
use headway_sync::rounds::{Arrivals, Quorum, Sleepers, Stamp};
use loom::thread;

/// Loom reports two accesses to it that nothing orders, unless both read.
#[derive(Default)]
struct Cell(UnsafeCell<u32>);

// SAFETY: loom checks each access.
unsafe impl Sync for Cell {}

impl Cell {
    fn set(&self, value: u32) {
        // SAFETY: as above.
        self.0.with_mut(|cell| unsafe { *cell = value });
    }

    fn get(&self) -> u32 {
        // SAFETY: as above.
        self.0.with(|cell| unsafe { *cell })
    }
}

/// Runs `rank` on two threads.
fn both<S: Default + Send + Sync + 'static, T: 'static + Send>(rank: fn(&S, usize) -> T) -> [T; 2] {
    let shared = Arc::new(S::default());
    let theirs = shared.clone();
    let other = thread::spawn(move || rank(&theirs, 1));
    [rank(&shared, 0), other.join().unwrap()]
}

#[test]
fn loom_the_last_to_arrive_combines_and_the_cells_serve_again() {
    loom::model(|| {
        both(|(cells, arrivals, sum, stamp): &([Cell; 2], Arrivals, Cell, Stamp), rank| {
            for round in 1..=2 {
                cells[rank].set(round << rank);
                if arrivals.arrive(2) {
                    sum.set(cells[0].get() + cells[1].get());
                    stamp.set(round);
                }
                while !stamp.has_reached(round) {
                    thread::yield_now();
                }
                assert_eq!(sum.get(), 3 * round);
            }
        });
    });
}

/// The waker has not written the stamp itself, as when a parent passes the end of a round on.
#[test]
fn loom_a_sleeper_is_owed_a_wake_up_just_if_it_waits_for_one() {
    loom::model(|| {
        let shared = Arc::new((Stamp::default(), [AtomicU64::new(0)]));
        let (writer, waker) = (shared.clone(), shared.clone());
        thread::spawn(move || writer.0.set(1));
        let waker = thread::spawn(move || {
            while !waker.0.has_reached(1) {
                thread::yield_now();
            }
            let sleepers = Sleepers(&waker.1);
            if sleepers.are_any() { Vec::from_iter(sleepers.take()) } else { Vec::new() }
        });
        let waits = Sleepers(&shared.1).enrol(5, || shared.0.has_reached(1));
        assert_eq!(waker.join().unwrap(), Vec::from_iter(waits.then_some(5)));
    });
}

#[test]
fn loom_all_who_ask_a_quorum_get_one_answer() {
    loom::model(|| {
        let answers = both(|(cells, quorum): &([Cell; 2], Quorum), rank| {
            cells[rank].set(7);
            quorum.join();
            quorum.is_met(2).then(|| cells[1 - rank].get())
        });
        assert!(answers == [None; 2] || answers == [Some(7); 2]);
    });
}
