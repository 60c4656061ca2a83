//! Further lanes of shared memory.

use std::sync::Barrier;
use std::time::Duration;

use headway_transport::{NoRoom, Peer};

use crate::joined;
use crate::rank::{pattern, run};

#[test]
fn a_writer_sleeps_until_its_peer_opens_the_lane_and_hears_of_its_death_there() {
    let was_refused = Barrier::new(3);
    run(joined(3, &[("transport", "shm")]), |mut rank| {
        if rank.me > 0 {
            was_refused.wait();
            std::thread::sleep(Duration::from_millis(20));
        }
        let lane = rank.network.lane(2).unwrap();
        assert!(rank.network.lane(2).is_err());
        let mut first = std::mem::replace(&mut rank.network, lane);
        if rank.me == 0 {
            assert_eq!(rank.try_send(2, b"early"), Err(NoRoom::Connecting));
            was_refused.wait();
            (0..100).for_each(|n| rank.send(2, &pattern(n, 5000)));
            assert_eq!(rank.await_loss(), Peer(2));
        } else if rank.me == 2 {
            (0..100).for_each(|n| assert_eq!(rank.receive(), (0, pattern(n, 5000))));
            assert!(!first.poll(&mut rank.seen, false));
            return;
        }
        first.close();
    });
}
