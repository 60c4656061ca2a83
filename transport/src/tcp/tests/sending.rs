//! When frames leave: the judgement of bursts, with no socket and no clock, and then rounds and streams on loopback.

use super::*;

/// Bursts on a clock of their own.
struct Program {
    burst: Burst,
    now: Instant,
}

impl Program {
    fn new() -> Self {
        Self { burst: Burst::new(), now: Instant::now() }
    }

    /// A frame for each of `peers`, a `pause` in microseconds, and the flush. Tells how many frames waited.
    fn send(&mut self, peers: std::ops::Range<u64>, pause: u64) -> usize {
        let mut waited = 0;
        for token in peers {
            self.burst.add_frame(8);
            if self.burst.add_peer(token, || true) {
                waited += 1;
            } else {
                self.burst.stop_clock(|| self.now);
                self.now += Duration::from_millis(1);
            }
            self.burst.start_clock(|| self.now);
        }
        self.now += Duration::from_micros(pause);
        self.burst.end(|| self.now);
        waited
    }
}

#[test]
fn frames_wait_for_the_flush_once_bursts_have_been_rounds() {
    let mut program = Program::new();
    assert_eq!([0; 5].map(|pause| program.send(1..65, pause)), [0, 0, 0, 64, 64]);
    assert_eq!(program.send(9..10, 0), 0, "a lone message");
    assert_eq!(program.send(1..65, 0), 64);
    assert_eq!([0; 2].map(|pause| program.send(5..65, pause)), [59, 60]);
    assert_eq!(program.send(1..65, 0), 63);
    (0..40).for_each(|_| _ = program.send(1..2, 0));
    assert_eq!(program.send(1..2, 0), 0, "the rounds are long over");
}

#[test]
fn no_frame_waits_in_a_program_that_computes_after_its_sends_or_has_few_peers() {
    let (mut overlapping, mut mixed, mut narrow) = (Program::new(), Program::new(), Program::new());
    for step in 0..1000 {
        assert_eq!(overlapping.send(1..27, 200), 0);
        assert_eq!(mixed.send(1..27, step % 2 * 200), 0);
        assert_eq!(narrow.send(1..4, 0), 0);
    }
}

#[test]
fn frames_wait_through_a_rare_pause_once_in_32_rounds_at_most() {
    for period in [3, 10, 100, 1000] {
        let mut program = Program::new();
        let is_delayed = |step: &u64| {
            let pause = if step.is_multiple_of(period) { 200 } else { 0 };
            program.send(1..9, pause) > 0 && pause > 0
        };
        let delays = (0..10_000).filter(is_delayed).count();
        assert!(delays <= 1 + 10_000 / 32, "{delays} delays with a pause in every {period}");
    }
}

/// More peers than the ring's queue has places, of which one reads nothing until its socket is full.
#[test]
fn a_batch_loses_nothing_to_a_full_queue_or_a_full_socket() {
    const PEERS: usize = 140;
    let mut ranks = job(1 + PEERS, &Settings::default());
    (1..=PEERS).for_each(|peer| ranks[0].tcp.monitor(Peer(peer as u32)));
    until(&mut ranks, |ranks| (1..=PEERS).all(|peer| ranks[0].tcp.reserve(Peer(peer as u32), 8).is_ok()));
    let (mut sent, mut is_full) = ([0; 1 + PEERS], false);
    for round in 0.. {
        // The second frame for a peer always gathers.
        for peer in (1..=if round < 4 { PEERS } else { 2 }).flat_map(|peer| [peer; 2]) {
            let len = if peer == 1 && sent[1] % 2 == 1 { 30_000 } else { 8 };
            match ranks[0].try_send(peer, sent[peer], len) {
                Ok(_) => sent[peer] += 1,
                Err(_) => is_full = true,
            }
        }
        if round % 2 == 0 {
            ranks[0].tcp.flush()
        } else {
            ranks[0].poll()
        }
        if is_full {
            break;
        }
    }
    until(&mut ranks, |ranks| (1..=PEERS).all(|peer| ranks[peer].seen.frames.len() as u64 == sent[peer]));
    assert!((1..=PEERS).all(|peer| ranks[peer].seen.frames.iter().map(|frame| frame.1).eq(0..sent[peer])));
}

/// Sends as `MPI_Send` does.
fn send_and_flush(rank: &mut Rank, number: u64) {
    rank.try_send(1, number, 8).unwrap();
    rank.tcp.flush();
}

/// Has `rank` poll or sleep, for far less than the 40 ms by which the kernel delays an acknowledgement.
fn receive_briefly(rank: &mut Rank, sleeps: bool) -> Vec<u64> {
    for _ in 0..4 {
        (0..3).for_each(|_| rank.poll());
        if sleeps {
            rank.tcp.arm();
            rank.tcp.disarm();
        } else {
            std::thread::sleep(Duration::from_micros(100));
        }
    }
    rank.seen.frames.drain(..).map(|frame| frame.1).collect()
}

#[test]
fn the_end_of_a_stream_needs_neither_its_sender_nor_a_timer() {
    with_pair(|mut ranks| {
        let mut held = 0;
        until(&mut ranks, |ranks| {
            // This makes the receiver's kernel delay its acknowledgements.
            (0..20).for_each(|turn| pass(ranks, turn % 2, 1 - turn % 2, 8));
            (0..30).for_each(|number| send_and_flush(&mut ranks[0], number));
            assert_eq!(receive_briefly(&mut ranks[1], held % 2 == 0), Vec::from_iter(0..30));
            // The kernel acknowledges two packets by itself, but not one. So the stream goes on, as if with no pause.
            let endpoint = ranks[0].tcp.endpoints.to(Peer(1));
            for number in 30..33_u64 {
                endpoint.outbox.make_room(8).unwrap();
                endpoint.outbox.reserve(8).write_copy_of_slice(number.as_bytes());
                // SAFETY: reserved and written just above.
                unsafe { endpoint.outbox.commit(8) };
                endpoint.send();
            }
            held += usize::from(!stream::has_transmitted(endpoint.frames.socket().unwrap()));
            assert_eq!(receive_briefly(&mut ranks[1], held % 2 == 0), [30, 31, 32]);
            held == 5
        });
    });
}

#[test]
fn a_wait_or_a_pause_ends_a_stream_and_a_request_in_parts_starts_none() {
    with_pair(|mut ranks| {
        let coalesces = |rank: &mut Rank| {
            let socket = rank.tcp.endpoints.to(Peer(1)).frames.socket().unwrap();
            !rustix::net::sockopt::tcp_nodelay(socket).unwrap()
        };
        let ends: [fn(&mut Rank); 2] = [
            |rank| (0..2).for_each(|_| rank.poll()),
            |rank| {
                std::thread::sleep(Duration::from_millis(1));
                send_and_flush(rank, 0);
            },
        ];
        for end in ends {
            until(&mut ranks, |ranks| {
                (0..30).for_each(|number| send_and_flush(&mut ranks[0], number));
                coalesces(&mut ranks[0])
            });
            end(&mut ranks[0]);
            assert!(!coalesces(&mut ranks[0]));
        }
        for _ in 0..100 {
            ranks.iter_mut().for_each(Rank::poll);
            (0..3).for_each(|number| send_and_flush(&mut ranks[0], number));
            assert!(!ranks[0].tcp.endpoints.to(Peer(1)).outbox.is_streaming);
        }
    });
}
