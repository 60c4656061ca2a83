//! The one suite that holds every transport to the contract. A transport is one line below.

#![cfg(not(loom))]

mod cases;
mod forbid;
mod lanes;
mod launcher;
mod rank;
mod registered;

use headway_settings::Settings;
use headway_transport::{LocalRoster, Network, Simulation};

/// The networks of a job of `ranks` threads with these settings.
fn joined(ranks: u32, settings: &[(&str, &str)]) -> Vec<Network> {
    let mut chosen = Settings::from_env().unwrap();
    settings.iter().for_each(|(name, value)| chosen.set(name, value).unwrap());
    std::thread::scope(|scope| {
        let rosters = LocalRoster::job(vec![0; ranks as usize]).into_iter();
        let threads: Vec<_> =
            rosters.map(|roster| scope.spawn(|| Network::join(roster, &chosen).unwrap())).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

macro_rules! suite {
    ($transport:ident, $networks:expr $(, ignore = $why:literal)?) => {
        suite!($transport, $networks, ($(ignore = $why)?), [
            frames_of_every_size_arrive_once_and_in_order,
            both_sides_may_start_at_once,
            many_writers_reach_one_reader,
            frames_keep_their_order_as_they_grow,
            a_full_queue_refuses_and_its_room_wakes_the_writer,
            an_arrival_wakes_a_sleeper,
            another_thread_can_ring,
            remote_memory_moves_whole_and_no_further,
            registered_memory_needs_no_frame_at_its_owner,
            frames_outlive_an_orderly_close,
            a_death_is_reported_after_the_last_frame,
            a_death_within_a_frame_holds_up_nobody,
            a_malformed_frame_loses_its_peer,
        ]);
    };
    ($transport:ident, $networks:expr, $attributes:tt, [$($case:ident,)*]) => {
        mod $transport {
            use super::*;
            $(suite!(@case $case, $networks, $attributes);)*
        }
    };
    (@case $case:ident, $networks:expr, ($($attribute:meta)?)) => {
        #[test]
        $(#[$attribute])?
        fn $case() {
            cases::$case(&$networks);
        }
    };
}

suite!(shm, |ranks| joined(ranks, &[("transport", "shm")]));
suite!(sim, |ranks| Simulation::new(ranks, 7).networks().unwrap());
suite!(tcp, |ranks| joined(ranks, &[("transport", "tcp")]));
// The rings share a core, where a frame may wait for a time slice. So the cases with thousands are left out.
suite!(
    tcp_on_a_polling_ring,
    |ranks| {
        let core = format!("dedicated:{}", rustix::thread::sched_getcpu());
        joined(ranks, &[("transport", "tcp"), ("io_uring", "poll"), ("progress", &core)])
    },
    (),
    [
        both_sides_may_start_at_once,
        a_full_queue_refuses_and_its_room_wakes_the_writer,
        a_death_is_reported_after_the_last_frame,
        a_malformed_frame_loses_its_peer,
    ]
);
suite!(tcp_on_epoll, |ranks| forbid::without_io_uring(|| joined(ranks, &[("transport", "tcp")])));
suite!(
    verbs,
    |ranks| joined(ranks, &[("transport", "verbs")]),
    ignore = "needs an RDMA device: ci/suites/verbs runs it"
);

#[test]
#[ignore = "needs the test card: ci/suites/verbs runs it"]
fn sixty_four_ranks_start_at_once() {
    cases::all_start_at_once(joined(64, &[("transport", "verbs")]), 8);
}
