//! Making links and watching them, at the moments when that is hardest.

use super::*;

impl Job {
    /// Has rank 0 make so many rounds of checks, and take no completion.
    fn check_rounds(&mut self, rounds: u64) {
        for round in 0..rounds {
            self.ranks[0].check(Instant::now() + Duration::from_secs(round), &mut self.seen[0]);
        }
    }

    /// Closes and drops the last rank, while the others stand still.
    fn close_last(&mut self) {
        let mut alone =
            Self { ranks: Vec::from_iter(self.ranks.pop()), seen: Vec::from_iter(self.seen.pop()) };
        alone.until(|job| job.ranks[0].close());
        assert_eq!(alone.seen[0].lost, []);
    }
}

#[test]
#[ignore = "needs an RDMA device: ci/suites/verbs runs it"]
fn a_peer_may_close_at_any_step_of_the_handshake() {
    let mut phases = Vec::new();
    for wanted in [Phase::Greeting, Phase::Listening, Phase::Proving, Phase::Proved, Phase::Open] {
        for watched in 0..2 {
            let mut job = Job::unconnected(2, &[]);
            let phase_is_reached =
                |job: &Job| job.ranks[watched].endpoints.iter().any(|(_, it)| it.phase >= wanted);
            job.ranks[0].monitor(Peer(1));
            let (start, mut turn) = (Instant::now(), 0);
            while !phase_is_reached(&job) || job.ranks.iter().any(|rank| rank.endpoints.is_empty()) {
                turn = 1 - turn;
                job.ranks[turn].look();
                job.ranks[turn].poll(&mut job.seen[turn]);
                assert!(start.elapsed() < PATIENCE);
            }
            phases.push(job.ranks[1].endpoints[0].phase < Phase::Proved);
            job.close_last();
            job.until(|job| job.ranks[0].has_left(Peer(1)) || !job.seen[0].lost.is_empty());
            assert_eq!(job.seen[0].lost, [], "{wanted:?} at rank {watched}");
        }
    }
    assert!(phases.contains(&true) && phases.contains(&false));
}

#[test]
#[ignore = "needs an RDMA device: ci/suites/verbs runs it"]
fn a_socket_that_ends_before_the_proof_declines_the_link() {
    // With verbs chosen, a link that would fall back is reported as a loss that says so.
    let mut job = Job::unconnected(2, &[("transport", "verbs")]);
    job.ranks[0].monitor(Peer(1));
    job.until(|job| !job.ranks[1].endpoints.is_empty());
    job.ranks.pop();
    job.until(|job| !job.seen[0].lost.is_empty());
    let (_, Error(why)) = &job.seen[0].lost[0];
    assert!(why.starts_with("verbs cannot be used with it"), "{why}");
}

#[test]
#[ignore = "needs an RDMA device: ci/suites/verbs runs it"]
fn a_peer_that_takes_nothing_is_knocked_at_and_not_lost() {
    let mut job = Job::new(2, &[]);
    assert!(job.ranks.iter().all(|rank| rank.endpoints[0].socket.is_none()));
    let sent = job.ranks[1].inbox.bytes() / slots::SLOT + 1;
    let (peer, seen) = (job.ranks.remove(1), job.seen.remove(1));
    (0..sent).for_each(|_| job.send(1, &[7; 300]));
    job.ranks.push(peer);
    job.seen.push(seen);
    job.check_rounds(4);
    assert!(job.ranks[0].endpoints[0].socket.is_some());
    (0..sent).for_each(|_| assert_eq!(job.receive(1), [7; 300]));
    job.until(|job| job.ranks[0].endpoints[0].socket.is_none());
    assert!(job.seen.iter().all(|seen| seen.lost.is_empty()));
}

#[test]
#[ignore = "needs an RDMA device: ci/suites/verbs runs it"]
fn a_knock_finds_a_dead_peer_before_the_card_does_and_takes_no_other_for_dead() {
    for has_closed in [false, true] {
        let mut job = Job::new(2, &[("verbs_timeout", "3600")]);
        if has_closed {
            job.close_last();
        } else {
            job.ranks.pop();
        }
        job.check_rounds(2);
        job.ranks[0].look();
        job.until(|job| job.ranks[0].endpoints.is_empty());
        let reasons = Vec::from_iter(job.seen[0].lost.iter().map(|(_, why)| why.0.contains("probably died")));
        assert_eq!(reasons, if has_closed { &[][..] } else { &[true] });
        assert_eq!(job.ranks[0].has_left(Peer(1)), has_closed);
    }
}
