//! Ranks as threads over real shared memory, in every mode, with sleep timers off: a lost wake-up hangs.

#![cfg(not(loom))]

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::task::Poll;
use std::time::{Duration, Instant};

use headway_engine::{Assertions, Buffer, Context, Engine, Pattern, Runs, SendMode, Settings, Status};
use headway_transport::{LocalRoster, Network};

fn engines(ranks: usize, settings: &[(&str, &str)]) -> Vec<Arc<Engine>> {
    let mut chosen = Settings { sleep_timer: false, ..Settings::default() };
    settings.iter().for_each(|(name, value)| chosen.set(name, value).unwrap());
    let joining = LocalRoster::job(vec![0; ranks]).into_iter().map(|roster| {
        let settings = chosen.clone();
        std::thread::spawn(move || Network::join(roster, &settings).unwrap())
    });
    let networks = joining.collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect();
    Engine::on_networks(networks, &chosen).unwrap()
}

/// Runs `body` on each rank of a job, and stops it.
fn job(ranks: usize, settings: &[(&str, &str)], body: fn(&Arc<Engine>, &Context)) {
    let engines = engines(ranks, settings);
    let (ended, endings) = mpsc::channel();
    for engine in engines.clone() {
        let ended = ended.clone();
        std::thread::spawn(move || {
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                body(&engine, &engine.world().user);
                engine.stop().unwrap();
            }));
            ended.send(outcome.is_ok())
        });
    }
    for _ in 0..ranks {
        let reports = || engines.iter().map(|engine| engine.report()).collect::<String>();
        assert_eq!(
            endings.recv_timeout(Duration::from_secs(120)),
            Ok(true),
            "with {settings:?}:\n{}",
            reports()
        );
    }
}

fn dedicated() -> String {
    format!("dedicated:{}", headway_launch::cpus::allowed()[0])
}

fn in_every_mode(ranks: usize, body: fn(&Arc<Engine>, &Context)) {
    for progress in ["interrupt", "manual", &dedicated()] {
        for wait in ["adaptive", "sleep"] {
            job(ranks, &[("progress", progress), ("wait", wait)], body);
        }
    }
}

fn fill(seed: usize, len: usize) -> Vec<u8> {
    (0..len).map(|at| (seed + at + (at >> 9)) as u8).collect()
}

fn send(context: &Context, to: u32, tag: u32, bytes: &[u8], mode: SendMode) {
    // SAFETY: the bytes outlive the call.
    unsafe { context.send(to, tag, Buffer::contiguous(bytes.as_ptr(), bytes.len()), mode) }.unwrap();
}

fn receive(context: &Context, from: u32, tag: u32, room: usize) -> Vec<u8> {
    let mut bytes = vec![0; room];
    // SAFETY: the bytes outlive the call.
    let status = unsafe {
        context.receive(Pattern::new(Some(from), Some(tag)), Buffer::contiguous(bytes.as_mut_ptr(), room))
    };
    bytes.truncate(status.into_result().unwrap().bytes);
    bytes
}

/// Seeded exchanges with pauses around the times at which threads yield, sleep and stand in.
fn converse(engine: &Arc<Engine>, context: &Context, tag: u32, rounds: usize) {
    let (peer, mut shared) = (1 - engine.rank(), fastrand::Rng::with_seed(tag.into()));
    let mut own = fastrand::Rng::with_seed((tag * 2 + engine.rank()).into());
    for round in 0..rounds {
        let len = shared.choice([0, 8, 8, 8, 100, 16 << 10, 40_000, 600_000]).unwrap();
        let mode = if shared.u8(..5) == 0 { SendMode::Synchronous } else { SendMode::Standard };
        if own.u8(..16) == 0 {
            std::thread::sleep(Duration::from_micros(own.u64(..3000)));
        }
        if shared.u32(..2) == peer {
            assert!(receive(context, peer, tag, len) == fill(round, len));
        } else {
            send(context, peer, tag, &fill(round, len), mode);
        }
    }
}

fn converse_on_threads(engine: &Arc<Engine>, context: &Context) {
    std::thread::scope(|scope| {
        for tag in 0..4 {
            scope.spawn(move || converse(engine, context, tag, 150));
        }
    });
}

#[test]
fn no_wake_up_is_lost_by_one_thread() {
    in_every_mode(2, |engine, context| converse(engine, context, 0, 400));
}

#[test]
fn no_wake_up_is_lost_among_threads() {
    in_every_mode(2, converse_on_threads);
}

#[test]
fn threads_share_the_lock_free_table() {
    in_every_mode(2, |engine, context| {
        let exact =
            Assertions { no_any_source: true, no_any_tag: true, exact_length: true, allow_overtaking: true };
        context.set_assertions(exact);
        converse_on_threads(engine, context);
    });
}

#[test]
fn modes_and_assertions_change_under_running_threads() {
    job(2, &[], |engine, context| {
        let done = AtomicBool::new(false);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let mut random = fastrand::Rng::with_seed(engine.rank().into());
                while !done.load(SeqCst) {
                    engine
                        .set("progress", random.choice(["interrupt", "manual", &dedicated()]).unwrap())
                        .unwrap();
                    engine.set("wait", random.choice(["adaptive", "sleep", "poll"]).unwrap()).unwrap();
                    let all = random.bool();
                    context.set_assertions(Assertions {
                        no_any_source: all,
                        no_any_tag: all,
                        exact_length: all,
                        allow_overtaking: all,
                    });
                    std::thread::sleep(Duration::from_micros(random.u64(..2000)));
                }
            });
            (0..3).for_each(|_| converse_on_threads(engine, context));
            done.store(true, SeqCst);
        });
    });
}

#[test]
fn operations_finish_with_no_call_from_either_side() {
    for (progress, single_copy) in [("interrupt", "auto"), ("interrupt", "never"), (&dedicated(), "auto")] {
        job(2, &[("progress", progress), ("single_copy", single_copy)], |engine, context| {
            let lens = || std::iter::repeat_n(8, 20_000).chain([3 << 20, 100, 0]).enumerate();
            let mut buffers: Vec<_> = lens().map(|(n, len)| fill(n + engine.rank() as usize, len)).collect();
            let ids = buffers.iter_mut().map(|bytes| {
                let buffer = Buffer::contiguous(bytes.as_mut_ptr(), bytes.len());
                let mode = if bytes.len() == 100 { SendMode::Synchronous } else { SendMode::Standard };
                // SAFETY: the buffers are left alone until the requests are complete.
                unsafe {
                    match engine.rank() {
                        0 => context.start_send(1, 0, buffer, mode),
                        _ => context.start_receive(Pattern::new(None, None), buffer),
                    }
                }
            });
            for id in ids.collect::<Result<Vec<_>, _>>().unwrap() {
                while !engine.is_complete(id).unwrap() {
                    std::thread::yield_now();
                }
                engine.release(id).unwrap().into_result().unwrap();
            }
            assert!(lens().all(|(n, len)| buffers[n] == fill(n, len)));
        });
    }
}

#[test]
fn outside_events_wake_a_sleeping_waiter() {
    in_every_mode(1, |engine, _| {
        let external = engine.start_external().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(Duration::from_millis(10));
                engine.complete_external(external, Status { bytes: 5, ..Status::empty() }).unwrap();
            });
            assert_eq!(engine.wait(external).unwrap().bytes, 5);
        });

        let (due, polled) = (Instant::now() + Duration::from_millis(10), engine.start_external().unwrap());
        let owner = engine.clone();
        engine.add_callback(move || match Instant::now() < due {
            true => Poll::Pending,
            false => {
                owner.complete_external(polled, Status::empty()).unwrap();
                Poll::Ready(())
            }
        });
        engine.wait(polled).unwrap();

        for runs in [Runs::Anywhere, Runs::InProgramCalls] {
            let (owner, due, program) =
                (engine.clone(), Instant::now() + Duration::from_millis(10), std::thread::current().id());
            let task = async move {
                let status = owner.completion(owner.start_timer(due)?).await;
                assert!(
                    Instant::now() >= due
                        && (runs == Runs::Anywhere || std::thread::current().id() == program)
                );
                Ok(status)
            };
            engine.wait(engine.spawn(task, runs).unwrap()).unwrap().into_result().unwrap();
        }
    });
}

#[test]
fn freed_requests_complete_before_the_engine_stops() {
    static RECEIVED: AtomicBool = AtomicBool::new(false);
    struct Checked(Vec<u8>);
    impl Drop for Checked {
        fn drop(&mut self) {
            RECEIVED.store(self.0 == fill(0, 1 << 20), SeqCst);
        }
    }
    job(2, &[("progress", "manual")], |engine, context| {
        let mut bytes = fill(engine.rank() as usize, 1 << 20);
        let buffer = Buffer::contiguous(bytes.as_mut_ptr(), bytes.len());
        // SAFETY: each request keeps the bytes.
        unsafe {
            if engine.rank() == 0 {
                let bytes = Arc::new(bytes);
                for tag in [1, 2] {
                    engine
                        .detach(
                            context.start_send(1, tag, buffer.clone(), SendMode::Standard).unwrap(),
                            bytes.clone(),
                        )
                        .unwrap();
                }
            } else {
                engine
                    .detach(
                        context.start_receive(Pattern::new(None, Some(2)), buffer).unwrap(),
                        Checked(bytes),
                    )
                    .unwrap();
            }
        }
    });
    assert!(RECEIVED.load(SeqCst));
}

#[test]
fn nothing_is_copied_from_a_rank_that_has_abandoned() {
    let engines = engines(2, &[("progress", "manual"), ("wait", "poll")]);
    let [sender, receiver] = [0, 1].map(|rank| engines[rank].world().user);
    let (mut bytes, mut room) = (vec![7u8; 1 << 20], vec![0u8; 1 << 20]);
    // SAFETY: the bytes are left alone until the engine has stopped, and the room outlives the call.
    let status = unsafe {
        sender.start_send(1, 0, Buffer::contiguous(bytes.as_ptr(), bytes.len()), SendMode::Standard).unwrap();
        receiver.probe(Pattern::new(Some(0), Some(0))).unwrap();
        engines[0].abandon();
        bytes.fill(9);
        receiver.receive(Pattern::new(Some(0), Some(0)), Buffer::contiguous(room.as_mut_ptr(), room.len()))
    };
    assert_eq!(status.error.map(|why| why.kind()), Some(headway_engine::ErrorKind::PeerLost));
}
