//! The locks and handshakes under loom.

#![cfg(loom)]

use std::sync::Arc;

use headway_sync::atomic::AtomicBool;
use headway_sync::atomic::Ordering::Relaxed;
use headway_sync::{BiasedLock, Inbox, Parker};
use loom::thread;

fn model(test: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(test);
}

/// Adds 1 as the engine enters its lane, and asks for the grant.
fn add_one(lock: &BiasedLock<loom::cell::Cell<u32>>) {
    // SAFETY: this thread does not hold the lock.
    if let Some(count) = unsafe { lock.enter() } {
        return count.set(count.get() + 1);
    }
    let mut count = lock.lock();
    count.set(count.get() + 1);
    count.grant();
}

#[test]
fn loom_the_biased_lock_excludes_while_the_grant_changes_hands() {
    model(|| {
        let lock = Arc::new(BiasedLock::new(loom::cell::Cell::new(0)));
        add_one(&lock);
        let other = thread::spawn({
            let lock = lock.clone();
            move || (0..2).for_each(|_| add_one(&lock))
        });
        (0..2).for_each(|_| add_one(&lock));
        other.join().unwrap();
        assert_eq!(lock.lock().get(), 5);
    });
}

#[test]
fn loom_work_left_for_the_holder_is_done_or_ends_the_grant() {
    model(|| {
        let shared = Arc::new((BiasedLock::new(0), Inbox::<u32>::default()));
        let poster = thread::spawn({
            let shared = shared.clone();
            move || {
                let (lock, inbox) = &*shared;
                inbox.leave_for_holder(lock, 7);
                lock.try_lock().into_iter().for_each(|mut sum| *sum += inbox.take().sum::<u32>());
            }
        });
        let (lock, inbox) = &*shared;
        let mut sum = lock.lock();
        *sum += inbox.take().sum::<u32>();
        sum.grant();
        drop(sum);
        if inbox.was_left_for_holder(lock) {
            lock.try_lock().into_iter().for_each(|mut sum| *sum += inbox.take().sum::<u32>());
        }
        poster.join().unwrap();
        // SAFETY: this thread does not hold the lock.
        assert!(inbox.is_empty() || unsafe { lock.enter() }.is_none());
        assert_eq!(*lock.lock() + inbox.take().sum::<u32>(), 7);
    });
}

#[test]
fn loom_the_inbox_keeps_each_thread_s_order() {
    model(|| {
        let inbox = Arc::new(Inbox::default());
        let pushers = [0, 10].map(|first| {
            let inbox = inbox.clone();
            thread::spawn(move || (first..first + 2).for_each(|item| inbox.push(item)))
        });
        let mut taken: Vec<_> = inbox.take().collect();
        pushers.into_iter().for_each(|pusher| pusher.join().unwrap());
        taken.extend(inbox.take());
        assert_eq!(taken.into_iter().partition::<Vec<_>, _>(|&item| item < 10), (vec![0, 1], vec![10, 11]));
    });
}

#[test]
fn loom_a_parked_thread_is_woken_and_sees_why() {
    model(|| {
        let shared = Arc::new((Parker::default(), AtomicBool::new(false)));
        let waker = thread::spawn({
            let shared = shared.clone();
            move || {
                shared.1.store(true, Relaxed);
                shared.0.unpark();
            }
        });
        while !shared.0.park(None) {}
        assert!(shared.1.load(Relaxed));
        waker.join().unwrap();
    });
}
