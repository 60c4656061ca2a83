//! The hand-over of the watch under loom.

#![cfg(loom)]

use std::sync::Arc;

use headway_sync::atomic::AtomicBool;
use headway_sync::atomic::Ordering::SeqCst;
use headway_sync::{Parker, Watch};
use loom::thread;

fn model(test: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(test);
}

#[derive(Default)]
struct Rank {
    watch: Watch,
    helper: Parker,
    /// Only the watcher sleeps here, and each arrival rings it.
    doorbell: Parker,
    arrived: [AtomicBool; 2],
}

impl Rank {
    /// Waits as the engine does, except that no other thread completes this one's request.
    fn wait(&self, message: usize) {
        while !self.arrived[message].load(SeqCst) {
            let parker = Arc::default();
            if self.watch.take_or_follow(true, &parker) {
                if !self.arrived[message].load(SeqCst) {
                    self.doorbell.park(None);
                }
                self.watch.give_up(&self.helper);
            } else {
                parker.park(None);
                self.watch.unfollow(&parker);
            }
        }
        self.watch.pass_on();
    }

    fn arrive(&self, message: usize) {
        self.arrived[message].store(true, SeqCst);
        self.doorbell.unpark();
    }
}

fn spawn(rank: &Arc<Rank>, body: fn(&Rank)) -> thread::JoinHandle<()> {
    let rank = rank.clone();
    thread::spawn(move || body(&rank))
}

#[test]
fn loom_a_waiter_that_leaves_passes_the_watch_on() {
    model(|| {
        let rank = Arc::default();
        let waiters = [spawn(&rank, |rank| rank.wait(0)), spawn(&rank, |rank| rank.wait(0))];
        rank.arrive(0);
        waiters.into_iter().for_each(|waiter| waiter.join().unwrap());
    });
}

#[test]
fn loom_the_helper_hands_the_watch_to_a_waiter() {
    model(|| {
        let rank: Arc<Rank> = Arc::default();
        assert!(rank.watch.take_for_helper());
        let waiter = spawn(&rank, |rank| rank.wait(1));
        let helper = spawn(&rank, |rank| {
            rank.watch.give_up(&rank.helper);
            rank.watch.pass_on();
        });
        rank.arrive(1);
        [waiter, helper].into_iter().for_each(|thread| thread.join().unwrap());
    });
}

#[test]
fn loom_the_helper_s_rest_ends_with_the_waiter_s_watch() {
    model(|| {
        let rank = Arc::default();
        let waiter = spawn(&rank, |rank| rank.wait(0));
        let helper = spawn(&rank, |rank| {
            if rank.watch.lets_helper_rest() {
                rank.helper.park(None);
            }
        });
        rank.arrive(0);
        [waiter, helper].into_iter().for_each(|thread| thread.join().unwrap());
    });
}
