//! Every interleaving of a few operations, on the shipped code. Under loom the first array has room for
//! one key, so a second key makes the table grow in the middle of the race. There is one seat.
//!
//! loom fails a model in which a thread spins on a stopped one, so these also show that nobody waits.

use loom::thread::{JoinHandle, spawn};

use super::*;

impl Summarize for u64 {
    type Summary = u64;

    fn summary(&self) -> u64 {
        *self
    }
}

const KEY: u64 = 1;

struct Race {
    posters: Arc<Posters<u64>>,
    owner: Owner<u64>,
}

impl Race {
    fn check(preemptions: usize, body: fn(Race)) {
        let mut model = loom::model::Builder::new();
        model.preemption_bound.get_or_insert(preemptions);
        model.max_branches = 10_000;
        model.check(move || {
            let (posters, owner) = new().unwrap();
            body(Race { posters: Arc::new(posters), owner });
        });
    }

    fn post(&self, key: u64, token: u64) -> JoinHandle<Result<Option<u64>, Refusal>> {
        let posters = self.posters.clone();
        spawn(move || posters.post(key, token))
    }

    /// The receive that the message met.
    fn deliver(&mut self, key: u64, message: u64) -> Option<u64> {
        self.owner.deliver(key, message).unwrap().map(|(token, _)| token)
    }

    /// Takes a receive from the directory, which opens the seat to `key`.
    fn seat(&mut self, key: u64) {
        assert_eq!(self.posters.post(key, 99), Ok(None));
        assert_eq!(self.owner.take_receive(key), Ok(Some(99)));
    }

    fn close(&mut self) -> Vec<u64> {
        let mut left = Vec::new();
        self.owner.close(|_, (Entry::Receive(id) | Entry::Message(id))| left.push(id));
        left
    }
}

fn outcome(post: JoinHandle<Result<Option<u64>, Refusal>>) -> Option<u64> {
    post.join().unwrap().unwrap()
}

#[test]
fn one_message_meets_one_of_two_receives() {
    Race::check(2, |mut race| {
        let posts = [race.post(KEY, 1), race.post(KEY, 2)];
        let met = race.deliver(KEY, 10);
        let took = posts.map(outcome);
        let mut tokens = race.close();
        assert_eq!(tokens.len(), 1);
        tokens.extend(met.into_iter().chain(took[0].map(|_| 1)).chain(took[1].map(|_| 2)));
        tokens.sort();
        assert_eq!(tokens, [1, 2]);
    });
}

#[test]
fn a_match_survives_growth_by_either_side() {
    Race::check(2, |mut race| {
        assert_eq!(race.deliver(7, 70), None);
        let post = race.post(KEY, 1);
        let met = race.deliver(KEY, 10);
        assert!(matches!((met, outcome(post)), (Some(1), None) | (None, Some(10))));
        assert_eq!(race.close(), [70]);
    });
}

#[test]
fn a_take_survives_two_threads_growing_the_table() {
    Race::check(2, |mut race| {
        assert_eq!(race.posters.post(KEY, 1), Ok(None));
        let posts = [race.post(2, 2), race.post(3, 3)];
        assert_eq!(race.owner.take_receive(KEY), Ok(Some(1)));
        assert_eq!(posts.map(outcome), [None, None]);
        let mut left = race.close();
        left.sort();
        assert_eq!(left, [2, 3]);
    });
}

#[test]
fn an_array_is_not_reused_under_a_slow_poster() {
    Race::check(2, |mut race| {
        let post = race.post(KEY, 1);
        for key in 2..5 {
            assert_eq!(race.deliver(key, 20), None);
            assert_eq!(race.owner.take_message(key), Ok(Some(20)));
        }
        assert_eq!(outcome(post), None);
        assert_eq!(race.close(), [1]);
    });
}

#[test]
fn a_slow_poster_does_not_follow_a_stale_link() {
    Race::check(3, |mut race| {
        assert_eq!([10, 11, 12].map(|message| race.deliver(KEY, message)), [None; 3]);
        let post = race.post(KEY, 1);
        // Unless the poster comes first, this leaves the same two nodes at the ends, and none between.
        let mut all = Vec::from_iter(race.owner.remove_message(KEY, |&id| id == 11).unwrap());
        assert!(matches!(race.owner.peek(KEY), Ok(Some(10 | 12))));
        all.extend(outcome(post));
        all.extend(race.close());
        assert_eq!(all, [11, 10, 12]);
    });
}

#[test]
fn a_withdrawn_message_is_taken_by_one_side_only() {
    for aim in [10, 11, 12] {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = Some(3);
        model.check(move || {
            let (posters, mut owner) = new().unwrap();
            assert_eq!([10, 11, 12].map(|message| owner.deliver(KEY, message)), [Ok(None); 3]);
            let posts = spawn(move || [1, 2].map(|token| posters.post(KEY, token).unwrap().unwrap()));
            let withdrawn = owner.remove_message(KEY, |&id| id == aim).unwrap();
            assert_eq!(owner.deliver(KEY, 13), Ok(None));
            let mut rest = posts.join().unwrap().to_vec();
            owner.close(|_, (Entry::Receive(id) | Entry::Message(id))| rest.push(id));
            assert_eq!(rest, Vec::from_iter((10..14).filter(|&id| Some(id) != withdrawn)));
        });
    }
}

#[test]
fn cancels_leave_a_racing_post_in_its_place() {
    Race::check(3, |mut race| {
        assert_eq!([1, 2, 3].map(|token| race.posters.post(KEY, token)), [Ok(None); 3]);
        let post = race.post(KEY, 4);
        assert_eq!([3, 1].map(|token| race.owner.remove_receive(KEY, token)), [Ok(true); 2]);
        assert_eq!(outcome(post), None);
        assert_eq!(race.close(), [2, 4]);
    });
}

#[test]
fn a_post_is_handed_over_or_refused_by_a_close() {
    Race::check(3, |mut race| {
        assert_eq!(race.deliver(7, 70), None);
        let post = race.post(KEY, 1);
        let mut left = race.close();
        race.owner.reopen().unwrap();
        let posted = post.join().unwrap();
        left.extend(race.close());
        left.sort();
        assert!(matches!((posted, &left[..]), (Ok(None), [1, 70]) | (Err(Refusal::Closed), [70])));
    });
}

#[test]
fn a_message_meets_a_receive_that_is_sitting_down() {
    Race::check(3, |mut race| {
        race.seat(KEY);
        let post = race.post(KEY, 1);
        let met = race.deliver(KEY, 10);
        assert!(matches!((met, outcome(post)), (Some(1), None) | (None, Some(10))));
        assert_eq!(race.close(), []);
    });
}

#[test]
fn one_threads_receives_keep_their_order_between_seat_and_directory() {
    Race::check(3, |mut race| {
        race.seat(KEY);
        let posters = race.posters.clone();
        let posts = spawn(move || [1, 2, 3].map(|token| posters.post(KEY, token)));
        let mut taken = Vec::from_iter((0..2).filter_map(|_| race.owner.take_receive(KEY).unwrap()));
        assert_eq!(posts.join().unwrap(), [Ok(None); 3]);
        taken.extend(race.close());
        assert_eq!(taken, [1, 2, 3]);
    });
}

/// A receive is posted while the one before it is taken, with the key `SEATED` on a seat. A third must follow both.
fn post_behind_a_taken_receive<const SEATED: u64>() {
    Race::check(3, |mut race| {
        race.seat(SEATED);
        assert_eq!(race.posters.post(KEY, 1), Ok(None));
        let post = race.post(KEY, 2);
        assert_eq!(race.owner.take_receive(KEY), Ok(Some(1)));
        assert_eq!((outcome(post), race.posters.post(KEY, 3)), (None, Ok(None)));
        assert_eq!(race.close(), [2, 3]);
    });
}

#[test]
fn a_queued_receive_keeps_later_ones_off_the_seat() {
    post_behind_a_taken_receive::<KEY>();
}

#[test]
fn a_seat_does_not_open_ahead_of_a_queued_receive() {
    post_behind_a_taken_receive::<7>();
}

#[test]
fn a_seat_changes_hands_under_a_slow_poster() {
    Race::check(2, |mut race| {
        race.seat(KEY);
        let post = race.post(KEY, 1);
        race.seat(7);
        assert_eq!(outcome(post), None);
        assert_eq!([7, KEY].map(|key| race.owner.take_receive(key)), [Ok(None), Ok(Some(1))]);
    });
}

#[test]
fn a_seated_receive_is_handed_over_or_refused_by_a_close() {
    Race::check(3, |mut race| {
        race.seat(KEY);
        let post = race.post(KEY, 1);
        let left = race.close();
        assert!(matches!((post.join().unwrap(), &left[..]), (Ok(None), [1]) | (Err(Refusal::Closed), [])));
    });
}
