//! The founding of communicators, on simulated ranks whose free ids differ.

use std::sync::Arc;

use headway_engine::{Engine, Progress, Reservation, Settings, Simulation};

use super::{Assertions, Communicator};
use crate::{ErrorClass, Mpi, Request, Result};

struct Job(Vec<Mpi>);

impl Job {
    fn new(ranks: u32, seed: u64) -> Self {
        let settings = Settings { progress: Progress::Manual, ..Settings::default() };
        let hosts = (0..ranks).map(|rank| rank / 4).collect();
        let engines = Engine::simulated(&Simulation { hosts, ..Simulation::new(ranks, seed) }, &settings);
        Self(engines.unwrap().into_iter().map(Mpi::over).collect())
    }

    fn engines(&self) -> impl Iterator<Item = &Arc<Engine>> + Clone {
        self.0.iter().map(Mpi::engine)
    }

    fn start_duplicates(&self) -> Vec<Request<Communicator>> {
        self.0.iter().map(|mpi| mpi.world().start_duplicate(Assertions::new()).unwrap()).collect()
    }

    /// Gives the ranks turns, with `between` after each, until the `requests` are complete.
    fn finish<T: Send + 'static>(
        &self,
        requests: Vec<Request<T>>,
        mut between: impl FnMut(),
    ) -> Vec<Result<T>> {
        for turn in 0.. {
            self.engines().for_each(|engine| engine.progress());
            if requests.iter().all(Request::test) {
                break;
            }
            assert!(turn < 100_000, "it hangs");
            between();
        }
        requests.into_iter().map(Request::wait).collect()
    }

    /// Checks that messages reach each of `made`, and tells whether all have one id.
    fn are_alike(&self, made: Vec<Result<Communicator>>) -> bool {
        let made = Vec::from_iter(made.into_iter().map(Result::unwrap));
        let barriers = made.iter().map(|it| it.start_barrier().unwrap()).collect();
        self.finish(barriers, || ()).into_iter().for_each(Result::unwrap);
        made.iter().all(|it| it.context().id() == made[0].context().id())
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.0.iter().for_each(Mpi::abandon);
    }
}

#[test]
fn ranks_come_to_one_id_whatever_each_has_made_and_freed() {
    for seed in 0..30 {
        let (mut random, job) = (fastrand::Rng::with_seed(seed), Job::new(7, seed));
        let mut held = Vec::<Reservation>::new();
        for _ in 0..4 {
            for engine in job.engines() {
                held.extend((0..random.usize(..150)).map(|_| engine.reserve_context().unwrap()));
            }
            held.retain(|_| random.bool());
            assert!(job.are_alike(job.finish(job.start_duplicates(), || ())), "seed {seed}");
        }
    }
}

#[test]
fn ranks_that_cannot_agree_keep_ids_of_their_own() {
    let job = Job::new(6, 1);
    let mut held = Vec::new();
    let own = job.engines().zip(0..).flat_map(|(engine, count)| std::iter::repeat_n(engine, count));
    held.extend(own.map(|engine| engine.reserve_context().unwrap()));
    // As other threads would, the ranks keep taking ids.
    let take =
        || held.extend(job.engines().cycle().take(120).map(|engine| engine.reserve_context().unwrap()));
    assert!(!job.are_alike(job.finish(job.start_duplicates(), take)));
}

#[test]
fn a_death_in_any_round_of_the_agreement_leaves_nobody_waiting() {
    let mut outcomes = [0; 2];
    for seed in 0..120 {
        let (mut random, job) = (fastrand::Rng::with_seed(seed), Job::new(7, seed));
        let _held = job.0[random.usize(..7)].engine().reserve_context().unwrap();
        let (mut requests, victim) = (job.start_duplicates(), random.usize(..7));
        (0..random.usize(..25)).for_each(|_| job.engines().for_each(|engine| engine.progress()));
        job.0[victim].abandon();
        drop(requests.remove(victim));
        for outcome in job.finish(requests, || ()) {
            assert!(
                outcome.as_ref().err().is_none_or(|why| why.class() == ErrorClass::PeerLost),
                "seed {seed}"
            );
            outcomes[usize::from(outcome.is_ok())] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 20), "{outcomes:?}");
}
