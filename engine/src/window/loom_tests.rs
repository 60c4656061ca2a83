//! The words that the ranks of a host share, under loom.

use std::sync::Arc;

use headway_sync::UnsafeCell;
use loom::thread;

use super::lock_word::{Lock, LockWord};
use super::part::Header;

/// Loom reports two accesses to it that nothing orders, unless both read.
#[derive(Default)]
struct Memory(UnsafeCell<u32>);

// SAFETY: loom checks each access.
unsafe impl Sync for Memory {}

impl Memory {
    fn add(&self) {
        // SAFETY: as above.
        self.0.with_mut(|value| unsafe { *value += 1 });
    }

    fn read(&self) -> u32 {
        // SAFETY: as above.
        self.0.with(|value| unsafe { *value })
    }
}

fn model(body: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(body);
}

#[test]
fn an_exclusive_holder_is_alone_and_sees_what_the_last_one_wrote() {
    model(|| {
        let shared = Arc::new((LockWord::default(), Memory::default()));
        let threads = [(Lock::Exclusive, 0), (Lock::Exclusive, 1), (Lock::Shared, 2)].map(|(lock, rank)| {
            let shared = shared.clone();
            thread::spawn(move || {
                let has_it =
                    if lock == Lock::Shared { shared.0.overtake() } else { shared.0.try_take(lock, rank) };
                if has_it {
                    if lock == Lock::Shared {
                        _ = shared.1.read()
                    } else {
                        shared.1.add()
                    };
                    assert!(!shared.0.release(lock, rank));
                }
                u32::from(has_it && lock == Lock::Exclusive)
            })
        });
        let writers: u32 = threads.into_iter().map(|thread| thread.join().unwrap()).sum();
        assert_eq!((shared.1.read(), shared.0.holders()), (writers, (None, 0)));
    });
}

#[test]
fn a_waiter_gets_the_lock_or_its_keeper_is_told_and_nobody_overtakes_it() {
    model(|| {
        let word = Arc::new(LockWord::default());
        assert!(word.try_take(Lock::Shared, 0));
        let holder = word.clone();
        let holder = thread::spawn(move || {
            let tells = holder.release(Lock::Shared, 0);
            assert!(!(tells && holder.try_take(Lock::Shared, 0)));
            tells
        });
        let is_granted = word.take_for(Lock::Exclusive, 1);
        assert!(holder.join().unwrap() != is_granted);
        assert!(is_granted || word.take_for(Lock::Exclusive, 1));
        assert_eq!(word.holders(), (Some(1), 0));
    });
}

#[test]
fn vector_code_meets_neither_an_instruction_nor_an_adapter() {
    model(|| {
        let shared = Arc::new((Header::default(), Memory::default()));
        let threads = [(1, true), (2, false)].map(|(rank, is_wide)| {
            let shared = shared.clone();
            thread::spawn(move || shared.0.admit(rank, is_wide).map(|_held| shared.1.add()).is_ok())
        });
        let is_leased = shared.0.lease(0);
        if is_leased {
            shared.1.add();
            shared.0.end_lease();
        }
        let admitted = threads.into_iter().map(|thread| u32::from(thread.join().unwrap())).sum::<u32>();
        assert_eq!(shared.1.read(), admitted + u32::from(is_leased));
    });
}
