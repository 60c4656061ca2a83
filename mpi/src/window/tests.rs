//! Windows on the simulated network, whose even seeds have only frames and whose odd ones have an adapter.

use std::sync::mpsc;
use std::time::Duration;

use headway_engine::{Engine, Settings, Simulation};

use crate::{Datatype, ErrorClass, Info, Lock, Mpi, Op, Result, WindowMemory};

/// Runs `body` on a thread for each of `ranks`, under several seeds.
fn simulate(ranks: u32, body: fn(&Mpi, &mut fastrand::Rng) -> Result) {
    let mut settings = Settings::default();
    settings.set("progress", "manual").unwrap();
    for seed in 0..6 {
        let (done, results) = mpsc::channel();
        for engine in Engine::simulated(&Simulation::new(ranks, seed), &settings).unwrap() {
            let (done, mut random) =
                (done.clone(), fastrand::Rng::with_seed(seed * 100 + u64::from(engine.rank())));
            std::thread::spawn(move || done.send(body(&Mpi::over(engine), &mut random)));
        }
        drop(done);
        (0..ranks).for_each(|_| {
            assert_eq!(results.recv_timeout(Duration::from_secs(60)), Ok(Ok(())), "seed {seed}")
        });
    }
}

/// The adapter's atomics are not atomic against the processor's, so a lease that failed would lose some.
#[test]
fn no_mixture_of_accumulates_loses_one_or_their_order() {
    simulate(3, |mpi, random| {
        let (world, ones) = (mpi.world(), [1_u64; 300]);
        let window = world.allocate_window::<u64>(ones.len() + 3)?;
        let (own, steps): (_, Vec<_>) = (ones.len() + world.rank(), (1..=150).collect());
        window.lock_all(|epoch| {
            steps.iter().try_for_each(|step| {
                match random.u8(..if world.rank() == 0 { 3 } else { 40 }) {
                    0 => epoch.accumulate(&ones, &Op::SUM, 0, 0),
                    1 => epoch.fetch_and_op(1, &Op::SUM, 0, 0).map(drop),
                    _ => epoch.accumulate(&ones[..1], &Op::SUM, 0, 0),
                }?;
                match random.u8(..4) {
                    0 => epoch.replace(std::slice::from_ref(step), 0, own),
                    1 => epoch.swap(*step, 0, own).map(|old| assert_eq!(old, step - 1)),
                    _ => epoch.accumulate(&ones[..1], &Op::SUM, 0, own),
                }
            })
        })?;
        world.barrier()?;
        assert_eq!(window.lock_all(|epoch| Ok([epoch.load(0, 0)?, epoch.load(0, own)?]))?, [450, 150]);
        window.free()
    });
}

/// With more than three ranks, locking all takes each lock on first use.
#[test]
fn a_reader_never_sees_half_of_an_exclusive_epoch() {
    simulate(5, |mpi, random| {
        let window = mpi.world().window(WindowMemory::Given(vec![0_u32; 900]), &Info::new())?;
        let spread = Datatype::vector(300, 1, 3, &Datatype::UINT32_T)?;
        for _ in 0..20 {
            let (target, fresh, mut seen) = (random.usize(..2), [random.u32(..); 900], [0; 900]);
            match random.u8(..3) {
                0 => window.lock(Lock::Exclusive, target, |epoch| epoch.put(&fresh, target, 0)),
                1 => window.lock(Lock::Exclusive, target, |epoch| {
                    (0..3).try_for_each(|index| epoch.put_as(&fresh[..300], target, index, &spread))
                }),
                _ => window.lock_all(|epoch| {
                    epoch.load(1 - target, 0)?;
                    epoch.get(&mut seen, target, 0).map(drop)
                }),
            }?;
            assert_eq!(seen, [seen[0]; 900]);
        }
        window.free()
    });
}

#[test]
fn a_rank_that_dies_with_a_lock_fails_those_who_need_it_or_its_part() {
    simulate(3, |mpi, _| {
        let (world, window) = (mpi.world(), mpi.world().allocate_window::<u64>(1)?);
        if world.rank() == 2 {
            let _ = window.lock(Lock::Exclusive, 0, |_| world.barrier().map(|()| mpi.abandon()));
            return Ok(());
        }
        let _ = world.barrier();
        for target in [0, 2] {
            let outcome = window.lock(Lock::Shared, target, |epoch| epoch.load(target, 0));
            assert_eq!(outcome.map_err(|why| why.class()), Err(ErrorClass::PeerLost));
        }
        window.lock(Lock::Exclusive, 1, |epoch| epoch.fetch_and_op(1, &Op::SUM, 1, 0))?;
        world.exchange(&0_u8, (1 - world.rank(), 0), &mut 0_u8, (1 - world.rank(), 0)).map(drop)
    });
}
