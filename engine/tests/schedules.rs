//! Seeded schedules on the simulated network, with tiny queues and scarce credit.

#![cfg(not(loom))]

use std::sync::Arc;

use headway_engine::{
    Assertions, Buffer, Context, Engine, ErrorKind, Pattern, Progress, RequestId, SendMode, Settings,
    Simulation, Status,
};
use headway_settings::SingleCopy;

const EXACT: Assertions =
    Assertions { no_any_source: true, no_any_tag: true, exact_length: false, allow_overtaking: true };
const UNTOUCHED: u8 = 0xEE;

struct Rank {
    engine: Arc<Engine>,
    context: Context,
}

fn job(ranks: u32, seed: u64, unmatched_limit: usize) -> Vec<Rank> {
    job_on(&Simulation { queue: 1 + seed as usize % 4, ..Simulation::new(ranks, seed) }, unmatched_limit)
}

fn job_on(simulation: &Simulation, unmatched_limit: usize) -> Vec<Rank> {
    let (progress, single_copy) = (Progress::Manual, SingleCopy::Always);
    let settings = Settings { progress, single_copy, unmatched_limit, ..Settings::default() };
    let engines = Engine::simulated(simulation, &settings).unwrap();
    engines.into_iter().map(|engine| Rank { context: engine.world().user, engine }).collect()
}

/// Drives all ranks until `done`, which must come.
fn settle(ranks: &[Rank], mut done: impl FnMut() -> bool) {
    let mut rounds = (0..100_000).inspect(|_| ranks.iter().for_each(|rank| rank.engine.progress()));
    assert!(
        rounds.any(|_| done()),
        "the job is stuck:\n{}",
        ranks.iter().map(|rank| rank.engine.report()).collect::<String>()
    );
}

/// Drives all ranks for longer than any frame takes.
fn idle(ranks: &[Rank], rounds: usize) {
    (0..rounds).for_each(|_| ranks.iter().for_each(|rank| rank.engine.progress()));
}

/// A message that begins with its number.
fn payload(number: usize, len: usize) -> Vec<u8> {
    let body = (4..len).map(|at| (at * 13 + (at >> 8) + number) as u8);
    (number as u32).to_le_bytes().into_iter().chain(body).collect()
}

struct Operation {
    rank: usize,
    /// For a send, the destination and the tag.
    pattern: Pattern,
    bytes: Vec<u8>,
    id: RequestId,
}

impl Operation {
    fn send(ranks: &[Rank], rank: usize, to: u32, tag: u32, bytes: Vec<u8>, mode: SendMode) -> Self {
        // SAFETY: the bytes are kept with the request.
        let id = unsafe {
            ranks[rank].context.start_send(to, tag, Buffer::contiguous(bytes.as_ptr(), bytes.len()), mode)
        };
        Self { rank, pattern: Pattern::new(Some(to), Some(tag)), bytes, id: id.unwrap() }
    }

    fn receive(ranks: &[Rank], rank: usize, pattern: Pattern, room: usize) -> Self {
        let mut bytes = vec![UNTOUCHED; room + 8];
        // SAFETY: as above.
        let id = unsafe {
            ranks[rank].context.start_receive(pattern, Buffer::contiguous(bytes.as_mut_ptr(), room))
        };
        Self { rank, pattern, bytes, id: id.unwrap() }
    }

    fn give_back(mut self, ranks: &[Rank]) {
        let buffer = Buffer::contiguous(self.bytes.as_mut_ptr(), self.bytes.len() - 8);
        // SAFETY: it is a receive, and the bytes are kept.
        unsafe { ranks[self.rank].engine.give_back(self.id, buffer, self.bytes) }.unwrap();
    }

    fn status(&self, ranks: &[Rank]) -> Option<Status> {
        ranks[self.rank].engine.status(self.id).unwrap()
    }
}

/// Has two threads post, so that `rank` uses the lock-free table whenever it asserts enough.
fn share_matcher(ranks: &[Rank], rank: usize) {
    let post = || {
        let receive = Operation::receive(ranks, rank, Pattern::new(Some(0), Some(1)), 0);
        ranks[rank].engine.cancel(receive.id).unwrap();
        assert!(receive.status(ranks).unwrap().cancelled);
    };
    ranks[rank].context.set_assertions(EXACT);
    std::thread::scope(|scope| _ = scope.spawn(post));
    post();
}

/// `longest` is the length of the longest message.
fn run_schedule(seed: u64, ranks: Vec<Rank>, longest: usize) {
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut sends, mut receives) = (Vec::<Operation>::new(), Vec::<Operation>::new());
    share_matcher(&ranks, 2);
    // Rank 0 keeps MPI's order throughout. The others change their assertions with messages in flight.
    for _ in 0..400 {
        let rank = random.usize(..3);
        let Rank { engine, context } = &ranks[rank];
        let (peer, tag) = (random.u32(..3), random.u32(..3) << 28);
        let wild = !context.assertions().no_any_tag;
        let pattern = Pattern::new(
            Some(peer).filter(|_| !wild || random.u8(..4) > 0),
            Some(tag).filter(|_| !wild || random.u8(..4) > 0),
        );
        match random.u8(..22) {
            0..5 => {
                let len = random.choice([4, 8, 40, 41, 500, 968, 969, longest]).unwrap();
                let mode = if random.u8(..4) == 0 { SendMode::Synchronous } else { SendMode::Standard };
                sends.push(Operation::send(&ranks, rank, peer, tag, payload(sends.len(), len), mode));
            }
            5..9 => receives.push(Operation::receive(
                &ranks,
                rank,
                pattern,
                random.choice([6, 700, longest, longest]).unwrap(),
            )),
            9 => {
                if let Some(seen) = context.try_probe(pattern).unwrap() {
                    let receive = Operation::receive(
                        &ranks,
                        rank,
                        Pattern::new(Some(seen.source), Some(seen.tag)),
                        longest,
                    );
                    settle(&ranks, || receive.status(&ranks).is_some());
                    assert_eq!(receive.status(&ranks), Some(seen));
                    receives.push(receive);
                }
            }
            10 | 11 => {
                let recent = [&sends, &receives][random.usize(..2)].iter().rev().nth(random.usize(..6));
                recent.into_iter().for_each(|it| ranks[it.rank].engine.cancel(it.id).unwrap());
            }
            12 if rank > 0 => {
                context.set_assertions(if random.bool() { EXACT } else { Assertions::default() })
            }
            13 | 14 => {
                let fits = |it: &Operation| it.rank > 0 && it.bytes.len() > longest;
                receives
                    .iter()
                    .rposition(fits)
                    .into_iter()
                    .for_each(|at| receives.remove(at).give_back(&ranks));
            }
            _ => engine.progress(),
        }
    }
    idle(&ranks, 100);
    receives.iter().for_each(|it| ranks[it.rank].engine.cancel(it.id).unwrap());
    ranks.iter().for_each(|rank| rank.context.set_assertions(Assertions::default()));
    let any = Pattern::new(None, None);
    let mut quiet = 0;
    settle(&ranks, || {
        quiet += 1;
        for rank in (0..3).filter(|&rank| ranks[rank].context.try_probe(any).unwrap().is_some()) {
            receives.push(Operation::receive(&ranks, rank, any, longest));
            quiet = 0;
        }
        quiet > 20 && sends.iter().chain(&receives).all(|it| it.status(&ranks).is_some())
    });
    check_pairs(&ranks, &sends, &receives);
}

/// Every send that was not cancelled reached exactly one receive that wanted it, whole and in order.
fn check_pairs(ranks: &[Rank], sends: &[Operation], receives: &[Operation]) {
    let key = |send: &Operation| Pattern::new(Some(send.rank as u32), send.pattern.tag()).bits();
    let mut met_by = vec![None; sends.len()];
    for (at, receive) in receives.iter().enumerate() {
        let status = receive.status(ranks).unwrap();
        assert!(receive.bytes[status.bytes..].iter().all(|&byte| byte == UNTOUCHED));
        if status.cancelled {
            assert_eq!(status.bytes, 0);
            continue;
        }
        let number = u32::from_le_bytes(receive.bytes[..4].try_into().unwrap()) as usize;
        let (send, room) = (&sends[number], receive.bytes.len() - 8);
        assert_eq!(met_by[number].replace(at), None);
        assert!(receive.pattern.matches(key(send)) && send.pattern.source() == Some(receive.rank as u32));
        assert_eq!((status.source, Some(status.tag)), (send.rank as u32, send.pattern.tag()));
        assert_eq!(receive.bytes[..status.bytes], send.bytes[..room.min(send.bytes.len())]);
        assert_eq!(
            status.error.map(|it| it.kind()),
            (send.bytes.len() > room).then_some(ErrorKind::Truncated)
        );
    }
    for (number, send) in sends.iter().enumerate() {
        let status = send.status(ranks).unwrap();
        assert_eq!((status.error, status.cancelled), (None, met_by[number].is_none()));
        let later = sends.iter().zip(&met_by).skip(number + 1);
        for (_, other) in later.filter(|(it, _)| it.rank == send.rank && it.pattern.source() == Some(0)) {
            if let (Some(mine), &Some(other), Some(0)) = (met_by[number], other, send.pattern.source()) {
                assert!(
                    other > mine || !receives[other].pattern.matches(key(send)),
                    "message {number} was overtaken"
                );
            }
        }
    }
}

#[test]
fn every_message_meets_one_receive() {
    for seed in 0..300 {
        run_schedule(seed, job(3, seed, [0, 8 << 10, 1 << 20][seed as usize % 3]), 5000);
    }
}

/// A network with long frames, for messages of [`LONG`] bytes, which never move before their match.
fn wide(ranks: u32, seed: u64) -> Simulation {
    Simulation { frame: 32 << 10, ..Simulation::new(ranks, seed) }
}
const LONG: usize = 66_000;

#[test]
fn long_messages_race_with_cancels_and_credit() {
    for seed in 0..60 {
        run_schedule(seed, job_on(&wide(3, seed), [400 << 10, 8 << 20][seed as usize / 2 % 2]), LONG);
    }
}

#[test]
fn a_small_send_ends_with_no_receive_whoever_sent_before() {
    const LIMIT: usize = 4 << 20;
    for seed in 0..4 {
        let ranks = job_on(&wide(40, seed), LIMIT);
        let mut random = fastrand::Rng::with_seed(seed);
        // Each rank in turn fills nearly half of the limit, and then keeps the credit that this has earned it.
        for from in [1, 2, 3, 4, 1, 39, 5] {
            let (mut sends, mut held) = (Vec::new(), 0);
            while held < LIMIT / 2 - (65 << 10) {
                let len = random.choice([8, 900, 20_000, 64 << 10]).unwrap();
                let from = if random.u8(..4) == 0 { random.usize(..40) } else { from };
                let send = Operation::send(&ranks, from, 0, 0, payload(sends.len(), len), SendMode::Standard);
                settle(&ranks, || send.status(&ranks).is_some());
                held += len + 800;
                sends.push(send);
            }
            for send in sends {
                let receive =
                    Operation::receive(&ranks, 0, Pattern::new(Some(send.rank as u32), None), 64 << 10);
                settle(&ranks, || receive.status(&ranks).is_some());
                assert_eq!(receive.bytes[..send.bytes.len()], send.bytes);
            }
        }
    }
}

#[test]
fn a_message_that_is_given_back_keeps_its_place() {
    for seed in 0..120 {
        let (ranks, len) = (job_on(&wide(2, seed), 1 << 20), [8, 900, 40_000, LONG][seed as usize / 2 % 4]);
        let dropped = [3, 1].map(|tag| Operation::receive(&ranks, 1, Pattern::new(Some(0), Some(tag)), len));
        let sends = [0, 1, 2, 3, 4]
            .map(|tag| Operation::send(&ranks, 0, 1, tag, payload(tag as usize, len), SendMode::Standard));
        idle(&ranks, seed as usize / 8);
        dropped.into_iter().for_each(|receive| receive.give_back(&ranks));
        for send in &sends {
            let receive = Operation::receive(&ranks, 1, Pattern::new(None, None), len);
            settle(&ranks, || receive.status(&ranks).is_some());
            assert_eq!(
                (receive.status(&ranks).unwrap().error, &receive.bytes[..len]),
                (None, &send.bytes[..])
            );
        }
    }
}

#[test]
fn unmatched_messages_stay_within_the_limit_and_a_wanted_one_still_arrives() {
    const LIMIT: usize = 1 << 20;
    let ranks = job(4, 3, LIMIT);
    let flood =
        (0..6000).map(|n| Operation::send(&ranks, 1 + n % 3, 0, 1, payload(n, 900), SendMode::Standard));
    let sends: Vec<_> = flood.collect();
    let last = Operation::send(&ranks, 1, 0, 2, payload(7, 900), SendMode::Standard);
    let wanted = Operation::receive(&ranks, 0, Pattern::new(Some(1), Some(2)), 900);
    settle(&ranks, || wanted.status(&ranks).is_some());
    assert_eq!(wanted.bytes[..900], last.bytes);

    idle(&ranks, 3000);
    // Each takes a block of 1 KiB, and at least this much besides.
    let held = sends.iter().filter(|send| send.status(&ranks).is_some()).count() * (1024 + 384);
    assert!((LIMIT / 2..LIMIT).contains(&held), "{held} bytes are held");
    assert!(ranks[1].engine.report().contains("out of credit with rank 0"));
    for send in &sends {
        let receive = Operation::receive(&ranks, 0, Pattern::new(Some(send.rank as u32), None), 900);
        settle(&ranks, || receive.status(&ranks).is_some());
        assert_eq!(receive.bytes[..900], send.bytes);
    }
    idle(&ranks, 50);
    let again = Operation::send(&ranks, 1, 0, 1, payload(0, 900), SendMode::Standard);
    assert!(again.status(&ranks).is_some(), "the credit did not come back");
}

#[test]
fn a_death_fails_what_needs_that_peer_and_nothing_else() {
    for seed in 0..40 {
        let ranks = job(3, seed, 1 << 20);
        let from = |rank| Pattern::new(Some(rank), Some(1));
        let doomed = [
            Operation::receive(&ranks, 0, from(2), 8),
            Operation::send(&ranks, 0, 2, 1, payload(0, LONG), SendMode::Standard),
            Operation::send(&ranks, 0, 2, 1, payload(0, 8), SendMode::Synchronous),
        ];
        let hopeful = Operation::receive(&ranks, 0, Pattern::new(None, Some(2)), 8);
        idle(&ranks, seed as usize % 8);
        ranks[2].engine.abandon();
        settle(&ranks[..2], || doomed.iter().all(|it| it.status(&ranks).is_some()));
        for operation in doomed.iter().chain(&[Operation::receive(&ranks, 0, from(2), 8)]) {
            let error = operation.status(&ranks).unwrap().error.unwrap();
            assert!(
                error.kind() == ErrorKind::PeerLost && error.to_string().contains("rank 2 on "),
                "{error}"
            );
        }
        let _send = Operation::send(&ranks, 1, 0, 2, payload(9, 8), SendMode::Standard);
        settle(&ranks[..2], || hopeful.status(&ranks).is_some());
        assert_eq!(hopeful.bytes[..8], payload(9, 8));
    }
}

#[test]
fn fuzz_a_peer_that_sends_wrong_frames_costs_only_errors() {
    let seeds = std::env::var("PROPTEST_CASES").map_or(1500, |cases| cases.parse().unwrap());
    let mut refused = 0;
    for seed in 0..seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        let (network, long) =
            if seed % 8 == 0 { (wide(2, seed), LONG) } else { (Simulation::new(2, seed), 3000) };
        let ranks = job_on(&Simulation { liar: Some(1), ..network }, 20 * long);
        let (mut sends, mut receives) = (Vec::new(), Vec::new());
        for tag in 0..12 {
            let (from, len) = (random.usize(..2), random.choice([8, 500, long, long]).unwrap());
            let mode = if random.bool() { SendMode::Synchronous } else { SendMode::Standard };
            sends.push(Operation::send(&ranks, from, 1 - from as u32, tag, payload(0, len), mode));
            if random.u8(..5) == 0 {
                ranks[from].engine.cancel(sends[tag as usize].id).unwrap();
            }
            idle(&ranks, random.usize(..8));
            let pattern = Pattern::new(Some(from as u32), Some(tag));
            receives.push(Operation::receive(&ranks, 1 - from, pattern, random.choice([700, long]).unwrap()));
        }
        idle(&ranks, 100);
        let honest = || sends.iter().chain(&receives).filter(|it| it.rank == 0);
        let error = |it: &Operation| it.status(&ranks)?.error;
        refused += u64::from(honest().filter_map(error).any(|it| it.to_string().contains("malformed")));
        ranks[1].engine.abandon();
        settle(&ranks[..1], || honest().all(|it| it.status(&ranks).is_some()));
        assert!(receives.iter().all(|it| it.bytes.ends_with(&[UNTOUCHED; 8])), "seed {seed}");
    }
    assert!(refused > seeds / 10, "only {refused} runs met a malformed frame");
}

#[test]
fn stale_and_false_requests_are_refused() {
    let ranks = job(1, 0, 1 << 20);
    let engine = &ranks[0].engine;
    let first = Operation::send(&ranks, 0, 0, 1, payload(0, 8), SendMode::Standard);
    engine.wait(first.id).unwrap();
    let second = Operation::send(&ranks, 0, 0, 1, payload(0, 8), SendMode::Standard);
    assert_eq!(first.id.index(), second.id.index());
    let near = (0..64).map(|bit| RequestId(second.id.0 ^ 1 << bit));
    for id in near.chain([first.id, RequestId(0), RequestId(u64::MAX)]) {
        assert_eq!(engine.wait(id).unwrap_err().kind(), ErrorKind::Request);
        assert_eq!(engine.release_plain(id), None);
    }
    engine.wait(second.id).unwrap();
}
