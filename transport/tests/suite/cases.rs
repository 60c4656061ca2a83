//! What the contract promises, one case each.

pub use crate::registered::*;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use headway_transport::{Access, Arm, Key, Network, NoRoom, Peer, Region, Remote, Started, Transfer};
use zerocopy::{FromBytes, IntoBytes};

use crate::rank::{MALFORMED, Rank, pattern, run};

type Networks<'a> = &'a dyn Fn(u32) -> Vec<Network>;

pub fn frames_of_every_size_arrive_once_and_in_order(networks: Networks) {
    run(networks(2), |mut rank| {
        let longest = rank.network.limits(Peer(1 - rank.me)).frame;
        assert!(longest >= 1024);
        // Long runs of short frames follow long ones, over the same memory.
        let mixed = (0..200).map(|n| n * 7919 % longest + 1);
        let sizes =
            (1..300).chain([longest - 1, longest]).chain(mixed).chain((0..10_000).map(|n| n % 56 + 1));
        for (n, len) in sizes.enumerate() {
            match rank.me {
                0 => rank.send(1, &pattern(n, len)),
                _ => assert_eq!(rank.receive(), (0, pattern(n, len))),
            }
        }
        assert!(rank.seen.frames.is_empty());
        rank.close();
    });
}

pub fn both_sides_may_start_at_once(networks: Networks) {
    all_start_at_once(networks(3), 300);
}

/// Each rank sends each other so many `frames`.
pub fn all_start_at_once(networks: Vec<Network>, frames: usize) {
    let (ranks, start) = (networks.len(), Barrier::new(networks.len()));
    run(networks, |mut rank| {
        let others = Vec::from_iter((1..ranks as u32).map(|step| (rank.me + step) % ranks as u32));
        let frame = |n: usize| pattern(n, [100, 900][n / 2 % 2]);
        start.wait();
        for n in 0..frames {
            others.iter().for_each(|&peer| rank.send(peer, &frame(n)));
        }
        let mut next = vec![0; ranks];
        for _ in 0..frames * others.len() {
            let (peer, received) = rank.receive();
            assert_eq!(received, frame(next[peer as usize]));
            next[peer as usize] += 1;
        }
        rank.close();
    });
}

/// More writers than a rank has rings. The last ones go on after the first have stopped.
pub fn many_writers_reach_one_reader(networks: Networks) {
    const RINGS: u32 = 32;
    const WRITERS: u32 = RINGS + 3;
    let count = |writer: u32| if writer > RINGS { 2500 } else { 40 };
    run(networks(WRITERS + 1), |mut rank| {
        if rank.me == 0 {
            let mut next = [0; WRITERS as usize + 1];
            for received in 1..=(1..=WRITERS).map(count).sum::<usize>() {
                let (peer, frame) = rank.receive();
                assert_eq!(frame, pattern(next[peer as usize], 24));
                next[peer as usize] += 1;
                if next[peer as usize].is_multiple_of(20) {
                    rank.send(peer, b"more");
                }
                if received == RINGS as usize * count(1) {
                    (RINGS + 1..=WRITERS).for_each(|late| rank.send(late, b"start"));
                }
            }
            (1..=WRITERS).for_each(|writer| rank.send(writer, b"end"));
        } else {
            if rank.me > RINGS {
                assert_eq!(rank.receive().1, b"start");
            }
            for n in 0..count(rank.me) {
                rank.send(0, &pattern(n, 24));
                if n % 20 == 19 {
                    assert_eq!(rank.receive().1, b"more");
                }
            }
            assert_eq!(rank.receive().1, b"end");
        }
        rank.close();
    });
}

/// Among many ranks a queue starts small. Longer frames and longer bursts then make the writer change its way.
pub fn frames_keep_their_order_as_they_grow(networks: Networks) {
    run(networks(20), |mut rank| {
        let longest = rank.network.limits(Peer(rank.me ^ 1)).frame;
        let steps = [(8, 1), (8, 1500), (4000, 1), (6000, 1), (6000, 20), (30_000, 2), (longest, 1), (8, 9)];
        for (len, burst) in steps.into_iter().filter(|_| rank.me < 4).collect::<Vec<_>>() {
            for round in 0..if burst > 100 { 2 } else { 12 } {
                let frames = (0..burst).map(|n| pattern(round + n, len.min(longest)));
                frames.clone().for_each(|frame| rank.send(rank.me ^ 1, &frame));
                frames.for_each(|frame| assert_eq!(rank.receive(), (rank.me ^ 1, frame)));
            }
        }
        rank.close();
    });
}

pub fn a_full_queue_refuses_and_its_room_wakes_the_writer(networks: Networks) {
    let (stopped, full, total) = (Barrier::new(2), Barrier::new(2), AtomicUsize::new(0));
    run(networks(2), |mut rank| {
        if rank.me == 0 {
            rank.send(1, b"hello");
            assert_eq!(rank.receive().1, b"hello");
            stopped.wait();
            let sent = (0..1 << 20).take_while(|&n| rank.try_send(1, &pattern(n, 1000)).is_ok()).count();
            assert!(sent < 1 << 20 && rank.network.refusals().full > 0);
            total.store(2 * sent + 10, SeqCst);
            full.wait();
            (sent..2 * sent + 10).for_each(|n| rank.send(1, &pattern(n, 1000)));
        } else {
            assert_eq!(rank.receive().1, b"hello");
            rank.send(0, b"hello");
            rank.network.flush();
            stopped.wait();
            full.wait();
            std::thread::sleep(Duration::from_millis(20));
            (0..total.load(SeqCst)).for_each(|n| assert_eq!(rank.receive().1, pattern(n, 1000)));
        }
        rank.close();
    });
}

/// Every round trip sleeps on both sides, after a burst that lets the transport relax.
pub fn an_arrival_wakes_a_sleeper(networks: Networks) {
    run(networks(2), |mut rank| {
        let peer = 1 - rank.me;
        for round in 0..300 {
            let burst = if round % 100 == 50 { 3000 } else { 1 };
            if rank.me == round as u32 % 2 {
                (0..burst).for_each(|_| rank.send(peer, &pattern(round, 8)));
            } else {
                (0..burst).for_each(|_| assert_eq!(rank.receive().1, pattern(round, 8)));
            }
        }
        rank.close();
    });
}

pub fn another_thread_can_ring(networks: Networks) {
    let mut networks = networks(2);
    let (network, rung) = (&mut networks[0], AtomicBool::new(false));
    let doorbell = network.doorbell().clone();
    let deadline = Instant::now() + Duration::from_secs(60);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            std::thread::sleep(Duration::from_millis(20));
            rung.store(true, SeqCst);
            doorbell.ring();
        });
        while !rung.load(SeqCst) {
            network.poll(&mut crate::rank::Seen::default(), false);
            if network.arm() != Arm::Busy && !rung.load(SeqCst) {
                doorbell.sleep(Some(Duration::from_secs(60)));
            }
            network.disarm();
        }
    });
    assert!(Instant::now() < deadline);
}

pub fn remote_memory_moves_whole_and_no_further(networks: Networks) {
    let moved = AtomicUsize::new(0);
    run(networks(2), |mut rank| {
        let accesses: &[Access] = match rank.network.limits(Peer(1 - rank.me)).remote {
            Remote::Read => &[Access::Read],
            Remote::Write => &[Access::Write],
            Remote::Copy => &[Access::Read, Access::Write],
        };
        rank.send(1 - rank.me, b"hello");
        assert_eq!(rank.receive().1, b"hello");
        for &access in accesses {
            for len in [1, 4097, 100_000, (1 << 20) + 3, 3 << 20, (9 << 20) + 1] {
                if rank.me == 0 {
                    moved.fetch_add(usize::from(expose(&mut rank, access, len)), SeqCst);
                } else {
                    take_up(&mut rank, access, len);
                }
            }
        }
        rank.close();
    });
    assert!(moved.load(SeqCst) > 0, "every transfer was refused");
}

const MARGIN: usize = 100;

/// Exposes `len` bytes and a margin on each side, and tells whether the peer could use them.
fn expose(rank: &mut Rank, access: Access, len: usize) -> bool {
    let mut expected = pattern(1, len + 2 * MARGIN);
    let mut memory = expected.clone();
    let region = Region { start: memory.as_mut_ptr(), len: memory.len() };
    // SAFETY: the memory is left alone until it is concealed.
    let Some(key) = (unsafe { rank.network.expose(Peer(1), region, access, len as u64) }) else {
        rank.send(1, b"declined");
        return false;
    };
    rank.send(1, key.as_bytes());
    let outcome = rank.receive().1;
    if access == Access::Write && outcome == b"queued" {
        rank.until(|rank| !rank.seen.landed.is_empty());
        assert_eq!(rank.seen.landed.pop(), Some((len as u64, len)));
    }
    rank.network.conceal(Peer(1), key);
    if access == Access::Write && outcome != b"refused" {
        expected[MARGIN..][..len].copy_from_slice(&pattern(2, len));
    }
    assert!(memory == expected);
    outcome != b"refused"
}

fn take_up(rank: &mut Rank, access: Access, len: usize) {
    let Ok(key) = Key::read_from_bytes(&rank.receive().1) else { return };
    let mut memory = pattern(2, len);
    let local = Region { start: memory.as_mut_ptr(), len };
    let transfer = Transfer { peer: Peer(0), access, key, offset: MARGIN, local, token: 42 };
    // SAFETY: the memory is left alone until the transfer is done.
    let outcome: &[u8] = match unsafe { rank.network.transfer(transfer) } {
        Started::Queued => {
            rank.until(|rank| !rank.seen.transferred.is_empty());
            assert_eq!(std::mem::take(&mut rank.seen.transferred), [42]);
            b"queued"
        }
        // SAFETY: as above, and the peer waits for the outcome.
        Started::ByCaller(copy) if unsafe { copy.run() } => b"copied",
        Started::ByCaller(_) | Started::Refused => b"refused",
    };
    if access == Access::Read && outcome != b"refused" {
        assert!(memory == pattern(1, len + 2 * MARGIN)[MARGIN..][..len]);
    }
    rank.send(0, outcome);
}

pub fn frames_outlive_an_orderly_close(networks: Networks) {
    run(networks(2), |mut rank| {
        if rank.me == 0 {
            (0..100).for_each(|n| rank.send(1, &pattern(n, 500)));
        } else {
            std::thread::sleep(Duration::from_millis(20));
            (0..100).for_each(|n| assert_eq!(rank.receive().1, pattern(n, 500)));
            std::thread::sleep(Duration::from_millis(20));
            rank.network.monitor(Peer(0));
            rank.network.poll(&mut rank.seen, false);
            rank.network.check(Instant::now(), &mut rank.seen);
        }
        rank.close();
    });
}

pub fn a_death_is_reported_after_the_last_frame(networks: Networks) {
    run(networks(2), |mut rank| {
        if rank.me == 0 {
            rank.send(1, b"last words");
            assert_eq!(rank.receive().1, b"heard");
        } else {
            assert_eq!(rank.receive().1, b"last words");
            rank.send(0, b"heard");
            rank.network.flush();
            assert_eq!(rank.await_loss(), Peer(0));
            assert_eq!(rank.try_send(0, b"too late"), Err(NoRoom::Lost));
            rank.network.check(Instant::now(), &mut rank.seen);
            rank.network.poll(&mut rank.seen, false);
            assert_eq!(rank.seen.lost.len(), 1);
        }
    });
}

pub fn a_death_within_a_frame_holds_up_nobody(networks: Networks) {
    let has_died = AtomicBool::new(false);
    run(networks(3), |mut rank| match rank.me {
        0 => {
            (1..3).for_each(|peer| rank.send(peer, b"begin"));
            assert_eq!([rank.receive().1, rank.receive().1], [b"ready", b"ready"]);
            rank.send(1, b"die");
            rank.network.flush();
            assert_eq!(rank.await_loss(), Peer(1));
            rank.send(2, b"speak");
            assert_eq!(rank.receive(), (2, b"alive".to_vec()));
            rank.close_despite_losses();
        }
        me => {
            rank.receive();
            rank.send(0, b"ready");
            rank.receive();
            if me == 1 {
                // SAFETY: the frame is never committed.
                let die = || unsafe { rank.network.send(Peer(0), 700, |_| resume_unwind(Box::new(()))) };
                has_died.store(catch_unwind(AssertUnwindSafe(die)).is_err(), SeqCst);
            } else {
                rank.send(0, b"alive");
                rank.close_despite_losses();
            }
        }
    });
    assert!(has_died.into_inner());
}

pub fn a_malformed_frame_loses_its_peer(networks: Networks) {
    let done = AtomicBool::new(false);
    run(networks(2), |mut rank| {
        if rank.me == 0 {
            rank.send(1, MALFORMED);
            rank.network.flush();
            while !done.load(SeqCst) {
                rank.network.poll(&mut rank.seen, false);
                rank.sleep(Duration::from_millis(5));
            }
        } else {
            let lost = rank.await_loss();
            done.store(true, SeqCst);
            assert_eq!(lost, Peer(0));
        }
    });
}
