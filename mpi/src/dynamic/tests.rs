//! Seeded races of cancel, time-out, connect and death, between a server and two clients that are groups of
//! one simulated job.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use headway_engine::{Engine, Member, Peer, Progress, RequestId, Settings, Simulation, Status};

use super::agreement::Goal;
use super::condition::Flag;
use super::work::{Deadline, Stop};
use crate::algorithms::Name;
use crate::{Communicator, Group, Mpi, lock};

const SIDES: [Range<usize>; 3] = [0..3, 3..5, 5..6];
const SERVER: usize = 0;
/// The steps in which things happen. A handshake takes about a third of them.
const STEPS: usize = 240;

type Outcome = Result<Communicator, Stop>;

struct Job {
    ranks: Vec<Mpi>,
    /// Each rank's communicator of its side.
    groups: Vec<Communicator>,
    /// Within each side.
    roots: [usize; 3],
    port: String,
    dead: Vec<usize>,
}

/// One rank's accept or connect.
struct Call {
    id: RequestId,
    outcome: Arc<Mutex<Option<Outcome>>>,
}

impl Call {
    fn outcome(&self) -> Option<Outcome> {
        lock(&self.outcome).clone()
    }
}

fn side_of(rank: usize) -> usize {
    SIDES.iter().position(|side| side.contains(&rank)).unwrap()
}

impl Job {
    fn new(seed: u64, random: &mut fastrand::Rng) -> Self {
        let settings = Settings { progress: Progress::Manual, ..Settings::default() };
        let simulation =
            Simulation { queue: random.usize(1..4), delay: random.u64(..30), ..Simulation::new(6, seed) };
        let ranks: Vec<_> =
            Engine::simulated(&simulation, &settings).unwrap().into_iter().map(Mpi::over).collect();
        let reserved: Vec<_> = ranks.iter().map(|mpi| mpi.engine().reserve_context().unwrap()).collect();
        let members: Vec<_> =
            (0..).zip(&reserved).map(|(rank, it)| Member { peer: Peer(rank), context: it.id() }).collect();
        let group = |(rank, reserved): (usize, headway_engine::Reservation)| {
            let side = SIDES[side_of(rank)].clone();
            let contexts =
                reserved.bind((rank - side.start) as u32, members[side.clone()].iter().copied().collect());
            let group = Group::new(side.map(|rank| Peer(rank as u32)), Some(Peer(rank as u32)));
            Communicator::intra(ranks[rank].world().process().clone(), contexts, group, None)
        };
        let groups = reserved.into_iter().enumerate().map(group).collect();
        let roots = SIDES.map(|side| random.usize(..side.len()));
        Self { port: ranks[roots[SERVER]].open_port().unwrap(), ranks, groups, roots, dead: Vec::new() }
    }

    fn living(&self, side: usize) -> impl Iterator<Item = usize> {
        SIDES[side].clone().filter(|rank| !self.dead.contains(rank))
    }

    fn has_root(&self, side: usize) -> bool {
        !self.dead.contains(&(SIDES[side].start + self.roots[side]))
    }

    fn start(&self, rank: usize, deadline: Deadline) -> Call {
        let (side, group) = (side_of(rank), &self.groups[rank]);
        let goal = || match side {
            SERVER => Ok(Goal::Accept(group.process().ports.find(&self.port)?, deadline)),
            _ => Ok(Goal::Connect(self.port.parse()?, deadline)),
        };
        let outcome = Arc::<Mutex<_>>::default();
        let kept = outcome.clone();
        let work =
            group.agreement(Name::CommConnect, self.roots[side], goal, |_| ()).unwrap().map(move |outcome| {
                *lock(&kept) = Some(outcome);
                Ok(())
            });
        Call { id: work.launch(Status::NONE).unwrap(), outcome }
    }

    fn step(&self) {
        (0..SIDES.len())
            .flat_map(|side| self.living(side))
            .for_each(|rank| self.ranks[rank].engine().progress());
    }

    fn settle(&self, done: impl Fn() -> bool) {
        assert!((0..20_000).inspect(|_| self.step()).any(|_| done()), "the job is stuck");
    }

    /// The outcome of each living rank of `side`, once all have one.
    fn outcomes(&self, side: usize, calls: &BTreeMap<usize, Call>) -> Vec<Outcome> {
        self.settle(|| self.living(side).all(|rank| calls[&rank].outcome().is_some()));
        self.living(side).filter_map(|rank| calls[&rank].outcome()).collect()
    }

    /// Sends from every rank of one side to every rank of the other.
    fn assert_connected(&self, server: &[Outcome], client: &[Outcome]) {
        for (from, to) in [(server, client), (client, server)] {
            for (from, to) in
                from.iter().flatten().flat_map(|from| to.iter().flatten().map(move |to| (from, to)))
            {
                let _sending = from.start_send(vec![from.rank()], to.rank(), 0).unwrap();
                let receiving = to.start_receive(vec![usize::MAX], from.rank(), 0).unwrap();
                self.settle(|| receiving.test());
                assert_eq!(receiving.wait().unwrap().0, [from.rank()]);
            }
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.ranks.iter().for_each(Mpi::abandon);
    }
}

/// The side that a rank has been connected to.
fn partner(outcome: &Outcome) -> Option<usize> {
    Some(side_of(outcome.as_ref().ok()?.remote_group()?.peer_at(0).index()))
}

fn kind(outcome: &Outcome) -> &'static str {
    match outcome {
        Ok(_) => "connected",
        Err(Stop::Cancelled) => "cancelled",
        Err(Stop::TimedOut) => "timed out",
        Err(Stop::Failed(..)) => "failed",
    }
}

/// Runs one race, and returns how it ended for each side.
fn race(seed: u64) -> Vec<&'static str> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut job = Job::new(seed, &mut random);
    let mut perhaps =
        |one_in: u32, steps: Range<usize>| (random.u32(..one_in) == 0).then(|| random.usize(steps));
    let starts: Vec<_> = (0..6).map(|_| perhaps(8, 0..STEPS).or(perhaps(1, 0..20)).unwrap()).collect();
    let cancels: Vec<_> = starts.iter().map(|&start| perhaps(6, start..start + STEPS / 3)).collect();
    let timeouts = SIDES.map(|_| (perhaps(4, 0..STEPS / 2), Arc::<Flag>::default()));
    let death = perhaps(3, 0..STEPS / 2).zip(perhaps(1, 0..6));

    let mut calls = BTreeMap::new();
    for step in 0..STEPS + STEPS / 3 {
        if let Some((_, rank)) = death.filter(|death| death.0 == step) {
            job.ranks[rank].abandon();
            job.dead.push(rank);
        }
        timeouts.iter().filter(|timeout| timeout.0 == Some(step)).for_each(|timeout| timeout.1.raise());
        for rank in (0..6).filter(|rank| !job.dead.contains(rank)) {
            if starts[rank] == step {
                calls.insert(rank, job.start(rank, Deadline::When(timeouts[side_of(rank)].1.clone())));
            }
            if cancels[rank] == Some(step) {
                job.ranks[rank].engine().cancel(calls[&rank].id).unwrap();
            }
            if random.u32(..4) != 0 {
                job.ranks[rank].engine().progress();
            }
        }
    }

    let is_cancelled = |side: usize| SIDES[side].clone().any(|rank| cancels[rank].is_some());
    let has_death = |side: usize| job.dead.iter().any(|&rank| side_of(rank) == side);
    let is_patient = |side: usize| !is_cancelled(side) && timeouts[side].0.is_none() && !has_death(side);
    timeouts[SERVER].1.raise();
    let mut served = vec![job.outcomes(SERVER, &calls)];
    // Whatever became of that accept, a client that has not given up is still there for the next.
    let first = served[0].first().and_then(partner);
    for _ in (1..3).filter(|&side| !has_death(SERVER) && is_patient(side) && first != Some(side)) {
        let again = SIDES[SERVER].clone().map(|rank| (rank, job.start(rank, Deadline::Never))).collect();
        served.push(job.outcomes(SERVER, &again));
        assert!(served.last().unwrap().iter().all(Result::is_ok));
    }
    timeouts.iter().for_each(|timeout| timeout.1.raise());

    let mut ends = Vec::new();
    for side in (0..3).filter(|&side| job.has_root(side)) {
        let outcomes = if side == SERVER { served[0].clone() } else { job.outcomes(side, &calls) };
        let end = kind(&outcomes[0]);
        assert!(outcomes.iter().all(|outcome| partner(outcome) == partner(&outcomes[0])));
        // A rank that dies may have told only some of its cancel.
        assert!(has_death(side) || outcomes.iter().all(|outcome| kind(outcome) == end));
        assert!(end != "cancelled" || is_cancelled(side));
        assert!(end != "failed" || has_death(side) || (side != SERVER && !job.has_root(SERVER)));
        if side != SERVER && job.has_root(SERVER) {
            let accepts: Vec<_> = served.iter().filter(|server| partner(&server[0]) == Some(side)).collect();
            assert_eq!(accepts.len(), usize::from(end == "connected"));
            accepts.into_iter().for_each(|server| job.assert_connected(server, &outcomes));
        }
        ends.push(end);
    }
    ends
}

#[test]
fn all_survivors_of_a_race_agree() {
    let mut counts = BTreeMap::<_, usize>::new();
    for seed in 0..2000 {
        let ends = std::panic::catch_unwind(|| race(seed)).unwrap_or_else(|_| panic!("with seed {seed}"));
        ends.into_iter().for_each(|end| *counts.entry(end).or_default() += 1);
    }
    println!("{counts:?}");
    assert!(
        counts.len() == 4 && counts.values().all(|&count| count > 100),
        "too few of some end: {counts:?}"
    );
}
