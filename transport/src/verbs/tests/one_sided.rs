//! Puts, gets and atomics: the cards do them while the target is not even polled.

use super::memory::{Memory, NO_PAGING};
use super::*;
use crate::{Atomic, Verb, Work};

const TARGET: Peer = Peer(0);
const LEN: usize = 400 << 10;

impl Job {
    fn register(&mut self, memory: &Memory) -> Key {
        // SAFETY: the tests keep the memory mapped for longer than the job.
        unsafe { self.ranks[0].register(memory.region()) }.unwrap()
    }

    fn post(&mut self, origin: usize, key: Key, offset: usize, verb: Verb, token: u64) {
        // SAFETY: as above.
        let started = unsafe { self.ranks[origin].post(TARGET, Work { key, offset, verb, token }) };
        assert!(matches!(started, Started::Queued));
    }

    /// Waits, with the target standing still, until each origin has its works `0..count` reported in order.
    fn flush(&mut self, count: u64) {
        let (target, seen) = (self.ranks.remove(0), self.seen.remove(0));
        self.until(|job| job.seen.iter().all(|seen| seen.completed.len() as u64 == count));
        assert!(self.seen.iter_mut().all(|seen| seen.completed.drain(..).eq(0..count)));
        self.ranks.insert(0, target);
        self.seen.insert(0, seen);
    }

    fn assert_no_frames(&mut self) {
        self.ranks[0].poll(&mut self.seen[0]);
        assert!(
            self.seen[0].frames.is_empty() && self.ranks.iter().all(|rank| rank.outbox.counts.frames == 0)
        );
        assert_eq!(self.ranks[0].outbox.counts.work_requests, 0);
    }
}

fn part(memory: &Memory, offset: usize, len: usize) -> Region {
    Region { start: memory.region().start.wrapping_add(offset), len }
}

#[test]
#[ignore = "needs an RDMA device: ci/suites/verbs runs it"]
fn puts_and_gets_of_every_size_need_nothing_of_the_target() {
    // Inline, through one slot and through several, and then registered for the operation.
    const SIZES: [usize; 8] = [1, 8, 188, 189, slots::SLOT, slots::SLOT + 1, 60_000, 300_000];
    let (mut window, mut from, mut to) = (Memory::new(LEN, 0), Memory::new(LEN, 0), Memory::new(LEN, 0));
    let mut job = Job::new(2, &[("verbs_register_from", "64K"), ("verbs_cache", "0"), NO_PAGING]);
    let idle = job.ranks[1].adapter.domain.registered();
    let key = job.register(&window);
    let mut expected = vec![0; LEN];
    from.bytes().iter_mut().enumerate().for_each(|(at, byte)| *byte = (at % 251) as u8 + 1);
    for verb in [Verb::Put, Verb::Get] {
        let local = if matches!(verb(from.region()), Verb::Put(_)) { &from } else { &to };
        let mut offset = 1;
        for (token, len) in (0..).zip(SIZES) {
            job.post(1, key, offset, verb(part(local, offset, len)), token);
            (offset..offset + len).for_each(|at| expected[at] = (at % 251) as u8 + 1);
            offset += len + 3;
        }
        job.flush(SIZES.len() as u64);
    }
    assert!(window.bytes() == expected && to.bytes() == expected);
    assert_eq!((job.ranks[1].registry.registrations, job.ranks[1].adapter.domain.registered()), (2, idle));
    job.assert_no_frames();
}

#[test]
#[ignore = "needs an RDMA device: ci/suites/verbs runs it"]
fn atomics_from_three_origins_lose_nothing_and_keep_their_order() {
    const EACH: usize = 100;
    let (mut window, mut olds) = (Memory::new(16, 0), Memory::new(3 * (EACH + 1) * 8 + 1, 0xff));
    let mut job = Job::new(4, &[]);
    let key = job.register(&window);
    for round in 0..=EACH {
        for origin in 1..=3 {
            let old = part(&olds, 1 + ((origin - 1) * (EACH + 1) + round) * 8, 8).start;
            let (offset, change) = match round {
                EACH => (8, Atomic::CompareSwap { expected: 0, new: origin as u64 }),
                _ => (0, Atomic::Add(1)),
            };
            job.post(origin, key, offset, Verb::Atomic { change, old }, round as u64);
        }
    }
    job.flush(EACH as u64 + 1);
    let words = |bytes: &[u8]| Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes));
    let (olds, now) = (words(&olds.bytes()[1..]), words(window.bytes()));
    let mut counted = Vec::<u64>::new();
    for (origin, olds) in (1..).zip(olds.chunks(EACH + 1)) {
        assert!(olds[..EACH].is_sorted());
        assert_eq!(olds[EACH], if now[1] == origin { 0 } else { now[1] });
        counted.extend(&olds[..EACH]);
    }
    counted.sort_unstable();
    assert!(
        counted.into_iter().eq(0..3 * EACH as u64) && now[0] == 3 * EACH as u64 && (1..=3).contains(&now[1])
    );
    job.assert_no_frames();
}

#[test]
#[ignore = "needs an RDMA device: ci/suites/verbs runs it"]
fn works_wait_for_their_connection_and_for_slots_that_frames_hold() {
    let (mut window, from) = (Memory::new(LEN, 0), Memory::new(LEN, 1));
    let mut job = Job::unconnected(2, &[("verbs_register_from", "1M")]);
    let key = job.register(&window);
    job.post(1, key, 0, Verb::Atomic { change: Atomic::Add(0), old: std::ptr::null_mut() }, 0);
    job.until(|job| job.seen[1].completed.pop().is_some());
    // The one slot goes to a frame that asks for no completion.
    job.ranks[1].outbox.free.truncate(1);
    job.ranks[1].reserve(TARGET, 1000).unwrap().write_copy_of_slice(&[7; 1000]);
    // SAFETY: it was just reserved and filled.
    unsafe { job.ranks[1].commit(TARGET, 1000) };
    job.post(1, key, 0, Verb::Put(from.region()), 0);
    job.flush(1);
    assert!(window.bytes().iter().all(|&byte| byte == 1) && job.receive(0) == [7; 1000]);
}

#[test]
#[ignore = "needs an RDMA device: ci/suites/verbs runs it"]
fn a_key_lets_nothing_be_written_past_its_memory_or_after_its_end() {
    for has_ended in [false, true] {
        let (mut window, from) = (Memory::new(LEN, 0), Memory::new(8, 1));
        let mut job = Job::new(2, &[]);
        // SAFETY: the memory outlives the job.
        let key = unsafe { job.ranks[0].register(part(&window, 0, 100)) }.unwrap();
        if has_ended {
            job.ranks[0].deregister(key);
        }
        job.post(1, key, if has_ended { 0 } else { 96 }, Verb::Put(from.region()), 0);
        job.until(|job| !job.seen[1].lost.is_empty());
        assert!(job.seen[1].completed.is_empty() && window.bytes().iter().all(|&byte| byte == 0));
    }
}
