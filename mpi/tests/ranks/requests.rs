//! Requests: dropped, forgotten, cancelled and awaited.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc;

use headway_mpi::{Any, Assertions, Error, ErrorClass, Mpi, Request, Result};

use crate::{LARGE, cases, class, pattern, ring};

cases! {
    dropped_and_forgotten_sends_arrive, a_dropped_receive_takes_nothing, a_dropped_receive_gives_its_message_back,
    cancelled_operations_leave_no_trace,
    a_scope_waits_for_forgotten_handles, a_failed_scope_cancels, a_scope_reports_what_nobody_waited_for,
    futures_run_on_an_executor, generalized_requests_join_waits, polled_functions_run_unattended,
}

fn dropped_and_forgotten_sends_arrive(mpi: &Mpi) -> Result {
    let (world, (previous, next)) = (mpi.world(), ring(mpi.world()));
    drop(world.start_send(pattern(0, LARGE), next, 0)?);
    std::mem::forget(world.start_send(pattern(1, LARGE), next, 0)?);
    // This would take over a buffer that had been freed too early.
    let _scribble = vec![0xffu8; LARGE];
    world.barrier()?;
    for seed in 0..2 {
        assert!(world.receive_vec::<u8>(previous, 0)?.0 == pattern(seed, LARGE));
    }
    Ok(())
}

fn a_dropped_receive_takes_nothing(mpi: &Mpi) -> Result {
    let (world, (previous, next)) = (mpi.world(), ring(mpi.world()));
    drop(world.start_receive(vec![0u8; 8], Any, Any)?);
    world.barrier()?;
    let mut heard = usize::MAX;
    world.exchange(&world.rank(), (next, 0), &mut heard, (Any, 0))?;
    assert_eq!(heard, previous);
    Ok(())
}

fn a_dropped_receive_gives_its_message_back(mpi: &Mpi) -> Result {
    let (world, (previous, next)) = (mpi.world(), ring(mpi.world()));
    for (len, way) in [8, 1000, 40_000, LARGE].into_iter().flat_map(|len| (0..6).map(move |way| (len, way))) {
        let sends = [0, 1, 2].map(|tag| world.start_send(pattern(tag, len), next, tag as u32));
        world.probe(previous, 2)?;
        let mut room = vec![0u8; len];
        match way {
            0 => drop(world.start_receive(room, previous, 1)?),
            1 => assert!(Request::wait_any(&[world.start_receive(room, previous, 1)?]).is_some()),
            2 => assert!(!world.start_receive(room, previous, 1)?.cancel()),
            3 => drop(world.prepare_receive(room, previous, 1)?.start()?),
            4 => drop(world.claim(previous, 1)?.start_receive(room)?),
            _ => {
                let fail = |_| Err::<(), _>(Error::new(ErrorClass::Other, "gave up"));
                assert!(
                    world
                        .scope(|scope| scope.receive(&mut room, previous, 1).map(drop).and_then(fail))
                        .is_err()
                );
            }
        }
        for tag in 0..3 {
            let (bytes, status) = world.receive_vec::<u8>(previous, Any)?;
            assert!(status.tag() == tag as u32 && bytes == pattern(tag, len), "{len} bytes, way {way}");
        }
        sends.into_iter().try_for_each(|send| send?.wait().map(drop))?;
        world.barrier()?;
    }
    Ok(())
}

fn cancelled_operations_leave_no_trace(mpi: &Mpi) -> Result {
    let (world, (previous, next)) = (mpi.world(), ring(mpi.world()));
    let mut receiving = world.start_receive(vec![5u8; 4], previous, 1)?;
    let mut sending = world.start_send_synchronous(pattern(0, LARGE), next, 2)?;
    assert!(!receiving.test() && receiving.cancel() && sending.cancel() && sending.test());
    let (untouched, status) = receiving.wait()?;
    assert!(status.is_cancelled() && untouched == [5; 4] && sending.wait()?.len() == LARGE);
    world.barrier()?;
    assert_eq!(world.try_probe(Any, Any)?, None);
    world.barrier()?;

    let mut late = world.start_receive(vec![0u8], previous, 3)?;
    world.send(&9u8, next, 3)?;
    Request::wait_any(std::slice::from_ref(&late));
    assert!(!late.cancel());
    assert_eq!(late.wait()?.0, [9]);
    Ok(())
}

fn a_scope_waits_for_forgotten_handles(mpi: &Mpi) -> Result {
    let (world, (previous, next)) = (mpi.world(), ring(mpi.world()));
    let (outgoing, mut first, mut second) = (pattern(world.rank(), LARGE), vec![0u8; LARGE], 0u8);
    world.scope(|scope| {
        let _forgotten = std::mem::ManuallyDrop::new(scope.receive(&mut first, previous, 0)?);
        let receiving = scope.receive(&mut second, previous, 1)?;
        scope.send(&3u8, next, 1)?.wait()?;
        *receiving.wait()?.0 += 1;
        scope.send(&outgoing, next, 0).map(drop)
    })?;
    assert!(first == pattern(previous, LARGE) && second == 4);
    Ok(())
}

fn a_failed_scope_cancels(mpi: &Mpi) -> Result {
    let (world, (previous, next)) = (mpi.world(), ring(mpi.world()));
    let (outgoing, mut incoming) = (pattern(0, LARGE), 0u8);
    let mut unanswered = |end: fn() -> Result| {
        world.scope(|scope| {
            scope.receive(&mut incoming, previous, 1)?;
            scope.send_synchronous(&outgoing, next, 2)?;
            end()
        })
    };
    assert_eq!(class(unanswered(|| Err(Error::new(ErrorClass::Other, "gave up")))), ErrorClass::Other);
    assert!(catch_unwind(AssertUnwindSafe(|| unanswered(|| resume_unwind(Box::new(()))))).is_err());
    world.barrier()?;
    assert_eq!(world.try_probe(Any, Any)?, None);
    Ok(())
}

fn a_scope_reports_what_nobody_waited_for(mpi: &Mpi) -> Result {
    let (alone, mut short) = (mpi.alone(), 0u8);
    let truncated =
        alone.scope(|scope| scope.receive(&mut short, 0, 0).and(scope.send(&1u64, 0, 0)).map(drop));
    assert_eq!(class(truncated), ErrorClass::Truncated);
    Ok(())
}

/// Whether the engine has a thread, and so gets anything done while the program only awaits or computes.
fn unattended() -> bool {
    std::env::var("HEADWAY_PROGRESS").as_deref() != Ok("manual")
}

fn futures_run_on_an_executor(mpi: &Mpi) -> Result {
    let (world, (previous, next)) = (mpi.world().clone(), ring(mpi.world()));
    let task = async move {
        let duplicate = world.start_duplicate(Assertions::new())?.await?;
        let sending = duplicate.start_send(pattern(world.rank(), LARGE), next, 0)?;
        let (received, _) = tokio::select! {
            _ = duplicate.start_receive(vec![0u8], Any, 1)? => panic!("nobody sent this"),
            received = duplicate.start_receive(vec![0u8; LARGE], previous, 0)? => received?,
        };
        assert!(received == pattern(previous, LARGE));
        sending.await.map(drop)
    };
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(runtime.spawn(task)).unwrap()
}

fn generalized_requests_join_waits(mpi: &Mpi) -> Result {
    let (request, completer) = mpi.start_generalized()?;
    let (mut other, reluctant) = mpi.start_generalized::<u8>()?;
    assert!(!request.test());
    std::thread::spawn(move || completer.complete(Ok(7u8)));
    let both = [other, request];
    assert_eq!(Request::wait_any(&both), Some(1));
    let [first, second] = both;
    assert_eq!(second.wait()?, 7);
    other = first;
    std::thread::spawn(move || {
        while !reluctant.is_unwanted() {
            std::thread::yield_now();
        }
    });
    assert!(other.cancel());
    assert_eq!(class(other.wait()), ErrorClass::Request);
    Ok(())
}

fn polled_functions_run_unattended(mpi: &Mpi) -> Result {
    let (world, (previous, next)) = (mpi.world().clone(), ring(mpi.world()));
    let (tell, told) = mpsc::channel();
    let mut exchange = None;
    let polling = mpi.start_polling(move || {
        let start =
            || world.start_exchange(vec![world.rank()], (next, 0), vec![0usize], (previous, 0)).unwrap();
        if !exchange.get_or_insert_with(start).test() {
            return ControlFlow::Continue(());
        }
        tell.send(()).unwrap();
        ControlFlow::Break(exchange.take().unwrap().wait())
    })?;
    if unattended() {
        told.recv().unwrap();
    }
    assert_eq!(polling.wait()?.1, [previous]);

    assert!(mpi.start_polling::<()>(|| ControlFlow::Continue(()))?.cancel());
    assert_eq!(class(mpi.start_polling::<()>(|| resume_unwind(Box::new(())))?.wait()), ErrorClass::Other);
    Ok(())
}
