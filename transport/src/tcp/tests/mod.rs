//! What is particular to tcp, on loopback and with both drivers. `tests/suite` has the rest.

mod formats;
mod sending;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rustix::event::epoll;
use zerocopy::IntoBytes;

use super::*;
use crate::connector::socket;
use crate::poller::Poller;
use crate::{Card, Flow, LocalRoster};

#[derive(Default)]
struct Seen {
    frames: Vec<(Peer, u64)>,
    lost: Vec<String>,
}

impl Sink for Seen {
    fn frame(&mut self, peer: Peer, frame: &[u8]) -> Flow {
        self.frames.push((peer, u64::from_ne_bytes(*frame.first_chunk().unwrap())));
        Flow::More
    }

    fn transferred(&mut self, _: u64) {}

    fn landed(&mut self, _: u64, _: usize) {}

    fn lost(&mut self, _: Peer, why: Error) {
        self.lost.push(why.0);
    }
}

struct Rank {
    tcp: Tcp,
    seen: Seen,
}

fn job(size: usize, settings: &Settings) -> Vec<Rank> {
    let open = |roster: Arc<dyn crate::Roster>| {
        let tcp = Tcp::new(Arc::new(Directory::new(roster.clone(), 1, [2; 32])), settings, true).unwrap();
        Card { secret: [2; 32], tcp: tcp.address(), ..Card::default() }.publish(&*roster).unwrap();
        Rank { tcp, seen: Seen::default() }
    };
    LocalRoster::job(vec![0; size]).into_iter().map(open).collect()
}

/// Runs `case` on two ranks that have connected, with each driver.
fn with_pair(case: impl Fn(Vec<Rank>)) {
    // The ring comes last, because closing one interrupts its owner once.
    for io_uring in [IoUring::Off, IoUring::On] {
        let mut ranks =
            job(2, &Settings { io_uring, link_timeout: Duration::from_secs(1), ..Settings::default() });
        pass(&mut ranks, 0, 1, 8);
        case(ranks);
    }
}

impl Rank {
    fn try_send(&mut self, peer: usize, number: u64, len: usize) -> Result<Committed, NoRoom> {
        let room = self.tcp.reserve(Peer(peer as u32), len)?;
        room.fill(MaybeUninit::new(0));
        room[..8].write_copy_of_slice(number.as_bytes());
        // SAFETY: reserved and written just above.
        Ok(unsafe { self.tcp.commit(Peer(peer as u32), len) })
    }

    fn poll(&mut self) {
        self.tcp.poll(&mut self.seen);
    }
}

/// Polls all of `ranks` until `done`.
fn until(ranks: &mut [Rank], mut done: impl FnMut(&mut [Rank]) -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !done(ranks) {
        ranks.iter_mut().for_each(Rank::poll);
        assert!(Instant::now() < deadline, "out of time");
    }
}

/// Has one frame of `len` bytes go from one rank to another.
fn pass(ranks: &mut [Rank], from: usize, to: usize, len: usize) {
    until(ranks, |ranks| ranks[from].try_send(to, 77, len).is_ok());
    until(ranks, |ranks| !ranks[to].seen.frames.is_empty());
    assert_eq!(std::mem::take(&mut ranks[to].seen.frames), [(Peer(from as u32), 77)]);
}

fn await_descriptor(tcp: &Tcp) {
    let poller = Poller::new().unwrap();
    poller.add(tcp.descriptor().unwrap(), 0, Interest::IN).unwrap();
    poller.await_readable();
}

#[test]
fn the_first_frame_of_a_burst_leaves_at_once_and_the_rest_gather() {
    with_pair(|mut ranks| {
        for _ in 0..2 {
            let burst = [1, 2, 3].map(|number| ranks[0].try_send(1, number, 8).unwrap());
            assert_eq!(burst, [Committed::Gone, Committed::Gathered, Committed::Gathered]);
            ranks[0].tcp.flush();
        }
        until(&mut ranks[1..], |ranks| ranks[0].seen.frames.len() == 6);
    });
}

#[test]
fn a_busy_endpoint_still_wakes_a_sleeper_and_stays_cool_while_one_sleeps() {
    with_pair(|mut ranks| {
        until(&mut ranks, |ranks| {
            pass(ranks, 0, 1, 8);
            ranks[1].tcp.busy_poll.chosen.is_some()
        });
        assert_eq!(ranks[1].tcp.arm(), Arm::Armed(None));
        (0..100).for_each(|_| pass(&mut ranks, 0, 1, 8));
        assert_eq!(ranks[1].tcp.busy_poll.chosen, None);
        ranks[0].try_send(1, 1, 8).unwrap();
        await_descriptor(&ranks[1].tcp);
    });
}

#[test]
fn frames_keep_their_order_while_threads_take_turns_and_exit() {
    const FRAMES: u64 = 20_000;
    let settings = Settings::default();
    // The ring's first owner is a thread that exits too.
    let mut ranks = std::thread::spawn(move || {
        let mut ranks = job(2, &settings);
        pass(&mut ranks, 0, 1, 8);
        ranks
    })
    .join()
    .unwrap();
    let receiver = Mutex::new(ranks.remove(1));
    let take_turn = || {
        for poll in 0..2100 {
            let mut rank = receiver.lock().unwrap();
            rank.poll();
            rank.tcp.busy_poll.end_streak();
            if poll == 0 {
                rank.tcp.driver.check();
            }
        }
    };
    std::thread::scope(|scope| {
        let sender = scope.spawn(|| {
            for number in 0..FRAMES {
                until(&mut ranks, |ranks| ranks[0].try_send(1, number, 8 + number as usize % 999).is_ok());
                ranks[0].poll();
            }
            until(&mut ranks, |ranks| ranks[0].tcp.close());
        });
        while !sender.is_finished() {
            scope.spawn(take_turn).join().unwrap();
            let turn = scope.spawn(take_turn);
            take_turn();
            turn.join().unwrap();
        }
    });
    let mut ranks = [receiver.into_inner().unwrap()];
    until(&mut ranks, |ranks| ranks[0].seen.frames.len() as u64 == FRAMES);
    assert!(ranks[0].seen.frames.iter().map(|frame| frame.1).eq(0..FRAMES));
}

#[test]
fn an_arrival_wakes_another_thread_and_does_not_interrupt_the_one_that_polled() {
    with_pair(|mut ranks| {
        let (own, asleep) = (epoll::create(epoll::CreateFlags::CLOEXEC).unwrap(), AtomicBool::new(true));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while asleep.load(SeqCst) {
                    ranks[0].try_send(1, 1, 8).unwrap();
                    ranks[0].tcp.flush();
                    await_descriptor(&ranks[1].tcp);
                    until(&mut ranks[1..], |ranks| ranks[0].seen.frames.pop().is_some());
                    ranks[1].tcp.busy_poll.end_streak();
                    std::thread::sleep(Duration::from_millis(1));
                }
            });
            let nap = Duration::from_millis(100).try_into().unwrap();
            let slept = epoll::wait(&own, &mut [MaybeUninit::uninit(); 1], Some(&nap)).map(drop);
            asleep.store(false, SeqCst);
            assert_eq!(slept, Ok(()));
        });
    });
}

#[test]
fn a_peer_that_reads_nothing_for_longer_than_the_time_out_is_not_lost() {
    let mut ranks = job(2, &Settings { link_timeout: Duration::from_secs(1), ..Settings::default() });
    pass(&mut ranks, 0, 1, 8);
    let (start, mut sent) = (Instant::now(), 0);
    while start.elapsed() < Duration::from_secs(5) {
        let Rank { tcp, seen } = &mut ranks[0];
        tcp.check(Instant::now(), seen);
        ranks[0].poll();
        match ranks[0].try_send(1, sent, 60_000) {
            Ok(_) => sent += 1,
            Err(why) => {
                assert_eq!(why, NoRoom::Full);
                std::thread::sleep(Duration::from_millis(50));
            }
        }
    }
    until(&mut ranks, |ranks| ranks[1].seen.frames.len() as u64 == sent);
    assert_eq!(ranks[0].seen.lost, [""; 0]);
}

#[test]
fn an_impossible_record_loses_its_sender_after_the_frames_before_it() {
    with_pair(|mut ranks| {
        ranks[0].try_send(1, 5, 8).unwrap();
        socket::send(ranks[0].tcp.endpoints.to(Peer(1)).frames.socket().unwrap(), &[0xff; 4]).unwrap();
        until(&mut ranks, |ranks| ranks.iter().all(|rank| !rank.seen.lost.is_empty()));
        assert_eq!(ranks[1].seen.frames, [(Peer(0), 5)]);
        assert!(ranks[1].seen.lost[0].contains("impossible kind or length"));
    });
}

#[test]
fn a_write_past_a_buffer_loses_its_sender_and_changes_nothing() {
    with_pair(|mut ranks| {
        let (mut memory, mut source) = ([0u8; 200], [1u8; 100]);
        let region = Region { start: memory.as_mut_ptr(), len: 100 };
        let local = Region { start: source.as_mut_ptr(), len: 100 };
        // SAFETY: both arrays are left alone until the peers are lost.
        unsafe {
            let key = ranks[1].tcp.expose(Peer(0), region, Access::Write, 0).unwrap();
            ranks[0].tcp.transfer(Transfer {
                peer: Peer(1),
                access: Access::Write,
                key,
                offset: 1,
                local,
                token: 0,
            });
        }
        until(&mut ranks, |ranks| ranks.iter().all(|rank| !rank.seen.lost.is_empty()));
        assert!(ranks[1].seen.lost[0].contains("outside the buffers"));
        assert_eq!(memory, [0; 200]);
    });
}

#[test]
fn peers_that_forget_each_other_lose_nothing_and_can_meet_again() {
    with_pair(|mut ranks| {
        for round in 0..40 {
            let (first, second) = (round % 2, 1 - round % 2);
            pass(&mut ranks, first, second, 8);
            ranks[first].try_send(second, 9, 8).unwrap();
            ranks[first].tcp.forget(Peer(second as u32));
            until(&mut ranks, |ranks| ranks[second].seen.frames.pop().is_some());
            ranks[second].tcp.forget(Peer(first as u32));
        }
        until(&mut ranks, |ranks| {
            ranks.iter_mut().all(|rank| rank.tcp.endpoints.iter_mut().next().is_none())
        });
        assert!(ranks.iter().all(|rank| rank.seen.lost.is_empty()));
    });
}

#[test]
fn a_rank_that_closes_in_mid_handshake_is_not_taken_for_dead() {
    for (dialler, steps) in [0, 1].into_iter().flat_map(|dialler| (0..8).map(move |steps| (dialler, steps))) {
        let mut ranks = job(2, &Settings::default());
        ranks[dialler].tcp.monitor(Peer(1 - dialler as u32));
        (0..steps).for_each(|step| ranks[(dialler + step) % 2].poll());
        until(&mut ranks[dialler..=dialler], |ranks| ranks[0].tcp.close());
        let other = &mut ranks[1 - dialler];
        (0..20).for_each(|_| other.poll());
        assert_eq!(other.seen.lost, [""; 0], "rank {dialler} closed after {steps} steps");
    }
}

#[test]
fn an_idle_connection_keeps_under_16_kib() {
    with_pair(|mut ranks| {
        for len in [wire::LONGEST_FRAME, 8] {
            pass(&mut ranks, 0, 1, len);
            pass(&mut ranks, 1, 0, len);
        }
        let Rank { tcp, seen } = &mut ranks[0];
        assert!(tcp.endpoints.to(Peer(1)).held() > wire::LONGEST_FRAME);
        tcp.check(Instant::now() + CHECK, seen);
        assert!(tcp.endpoints.to(Peer(1)).held() < 16 << 10);
    });
}
