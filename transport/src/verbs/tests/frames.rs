//! What frames cost, and what happens when queues fill.

use super::*;

fn numbered(number: u32, len: usize) -> Vec<u8> {
    number.to_le_bytes().into_iter().cycle().take(len).collect()
}

#[test]
#[ignore = "needs an RDMA device: ci/suites/verbs runs it"]
fn a_frame_is_one_request_and_at_most_one_in_16_is_signalled() {
    for len in [32, 1000] {
        let mut job = Job::new(2, &[]);
        (0..320).for_each(|n| job.send(1, &numbered(n, len)));
        (0..320).for_each(|n| assert_eq!(job.receive(1), numbered(n, len)));
        let counts = job.ranks[0].outbox.counts;
        assert_eq!((counts.frames, counts.work_requests), (320, 320));
        assert!((1..=320 / 16).contains(&counts.signalled), "{counts:?}");
        assert_eq!(job.ranks[1].outbox.counts.work_requests, 0);
        assert!(job.ranks.iter().all(|rank| rank.registry.registrations == 0));
    }
}

#[test]
#[ignore = "needs an RDMA device: ci/suites/verbs runs it"]
fn the_first_frame_of_a_burst_leaves_at_once_and_the_rest_share_a_request() {
    let mut job = Job::new(2, &[]);
    assert_eq!(job.try_write(1, &numbered(0, 32)), Ok(Committed::Gone));
    (1..64).for_each(|n| assert_eq!(job.try_write(1, &numbered(n, 32)), Ok(Committed::Gathered)));
    (0..64).for_each(|n| assert_eq!(job.receive(1), numbered(n, 32)));
    assert_eq!(job.ranks[0].outbox.counts.work_requests, 2);
}

#[test]
#[ignore = "needs an RDMA device: ci/suites/verbs runs it"]
fn a_message_of_two_frames_is_eager_only_while_both_find_room() {
    let payload = [0; 16 << 10];
    let buffer = Buffer::contiguous(payload.as_ptr(), payload.len());
    // One of the two runs comes to the last room with a frame to spare.
    for lone_frames in 0..2 {
        let mut job = Job::new(2, &[]);
        (0..lone_frames).for_each(|n| job.send(1, &numbered(n, slots::FRAME)));
        let mut messages = 0;
        while let Eager::Pieces(ends) = job.ranks[0].eager(Peer(1), &buffer) {
            assert!(ends.len() == 2 && ends[1] >= payload.len());
            ends.iter().for_each(|_| assert!(job.try_write(1, &numbered(0, slots::FRAME)).is_ok()));
            messages += 1;
        }
        assert!(messages > 0);
        assert!(matches!(job.ranks[0].eager(Peer(1), &buffer), Eager::Declined));
    }
}

#[test]
#[ignore = "needs an RDMA device: ci/suites/verbs runs it"]
fn a_stopped_receiver_outlasts_all_retries_and_holds_up_no_other_peer() {
    let mut job = Job::new(3, &[("verbs_timeout", "0.9")]);
    let (mut sent, mut last_sent) = (0, Instant::now());
    while last_sent.elapsed() < Duration::from_secs(2) {
        if job.try_write(1, &numbered(sent, 300)).is_ok() {
            (sent, last_sent) = (sent + 1, Instant::now());
        } else {
            std::thread::sleep(Duration::from_millis(10));
        }
        job.ranks[0].poll(&mut job.seen[0]);
    }
    assert!(sent as usize > job.ranks[1].inbox.bytes() / slots::SLOT);
    assert_eq!(job.try_write(2, &numbered(0, slots::FRAME)), Ok(Committed::Gone));
    (0..sent).for_each(|n| assert_eq!(job.receive(1), numbered(n, 300)));
    assert_eq!(job.seen[0].lost, []);
}

#[test]
#[ignore = "needs an RDMA device: ci/suites/verbs runs it"]
fn quiet_peers_give_their_slots_back_and_add_no_registered_memory() {
    let alone = Job::new(1, &[]).ranks[0].adapter.domain.registered();
    let mut job = Job::new(11, &[]);
    // One frame short of a signalled send to each, and together more than there are slots.
    let each = 31;
    assert!(10 * each > job.ranks[0].outbox.slots.count());
    for peer in 1..=10 {
        (0..each).for_each(|n| job.send(peer, &numbered(n as u32, 300)));
        (0..each).for_each(|n| assert_eq!(job.receive(peer), numbered(n as u32, 300)));
    }
    assert_eq!(job.ranks[0].adapter.domain.registered(), alone);
}

#[test]
#[ignore = "needs an RDMA device: ci/suites/verbs runs it"]
fn a_forgotten_peer_gets_its_frames_leaves_nothing_and_can_connect_again() {
    let mut job = Job::new(2, &[]);
    for round in 0..3 {
        job.send(1, &numbered(round, 1000));
        job.ranks[0].forget(Peer(1));
        assert_eq!(job.receive(1), numbered(round, 1000));
        job.ranks[1].forget(Peer(0));
        job.until(|job| job.ranks.iter().all(|rank| rank.endpoints.is_empty() && rank.by_pair.is_empty()));
        let outbox = &job.ranks[0].outbox;
        assert_eq!((outbox.requests, outbox.free.len()), (0, outbox.slots.count()));
        job.connect(1);
    }
    assert!(job.seen.iter().all(|seen| seen.lost.is_empty()));
}

#[test]
#[ignore = "needs an RDMA device: ci/suites/verbs runs it"]
fn a_peer_whose_card_stops_answering_is_lost() {
    let mut job = Job::new(2, &[("verbs_timeout", "0.2")]);
    job.ranks[1].endpoints[0].sender.pair.halt();
    job.send(1, b"anybody there?");
    job.until(|job| !job.seen[0].lost.is_empty());
    let (peer, Error(why)) = &job.seen[0].lost[0];
    assert!(*peer == Peer(1) && why.contains("does not answer"), "{why}");
    assert_eq!(job.try_write(1, b"again"), Err(NoRoom::Lost));
}

#[test]
#[ignore = "needs an RDMA device: ci/suites/verbs runs it"]
fn a_fatal_event_loses_every_peer() {
    let mut job = Job::new(3, &[("verbs_timeout", "0.2")]);
    // Overrunning a completion queue is the one fatal event that a program can cause.
    let adapter = &job.ranks[0].adapter;
    let tiny = ibv::CompletionQueue::new(&adapter.domain, 1, 0).unwrap();
    let (pair, endpoint) = adapter.pair(&tiny, 128).unwrap();
    pair.connect(&adapter.path, &endpoint, &endpoint).unwrap();
    for id in 0..100 {
        // SAFETY: the request has no bytes.
        let _ = unsafe { pair.post(ibv::Request { id, signalled: true, work: ibv::Work::Empty }) };
    }
    job.until(|job| job.seen[0].lost.len() == 2);
    for (_, Error(why)) in &job.seen[0].lost {
        assert!(why.contains("the RDMA device") && why.contains("failed"), "{why}");
    }
    assert_eq!(job.try_write(1, b"again"), Err(NoRoom::Lost));
    // The others find out by their probes.
    (1..3).for_each(|rank| job.ranks[rank].check(Instant::now(), &mut job.seen[rank]));
    job.until(|job| job.seen.iter().all(|seen| !seen.lost.is_empty()));
}
