//! Stopping, and failing.

use headway_mpi::{Any, Assertions, Error, ErrorClass, Mpi, Result};

use crate::{Case, cases, class};

cases!(settings_are_checked, use_after_stopping_is_an_error);

/// Jobs that must fail, and not hang, when rank 0 gives up while the others wait for it.
pub const FAILURES: &[Case] = &[
    ("rank_0_panics", |mpi| give_up(mpi, || panic!("rank 0 gives up"))),
    ("rank_0_returns_an_error", |mpi| give_up(mpi, || Err(Error::new(ErrorClass::Other, "rank 0 gives up")))),
    ("rank_0_aborts", |mpi| give_up(mpi, || mpi.abort(7, "rank 0 gives up"))),
    ("rank_0_panics_in_a_collective", |mpi| {
        give_up(mpi, || {
            mpi.world().scope(|scope| {
                scope.collective(|plan| plan.barrier())?;
                panic!("rank 0 gives up")
            })
        })
    }),
];

fn give_up(mpi: &Mpi, how: impl FnOnce() -> Result) -> Result {
    if mpi.world().rank() == 0 { how() } else { mpi.world().receive(&mut 0u8, 0, 0).map(drop) }
}

fn settings_are_checked(mpi: &Mpi) -> Result {
    assert!(mpi.set("wait", "nap").unwrap_err().to_string().contains("adaptive"));
    mpi.set("wait", " Sleep")?;
    assert!(Mpi::builder().set("wiat", "poll").start().unwrap_err().to_string().contains("HEADWAY_WAIT"));
    assert!(headway_mpi::init().unwrap_err().to_string().contains("already running"));
    mpi.world().barrier()
}

fn use_after_stopping_is_an_error(mpi: &Mpi) -> Result {
    let (world, mut memory) = (mpi.world().duplicate()?, mpi.allocate::<u8>(4)?);
    let unanswered = world.start_receive(vec![0u8], Any, 0)?;
    let (generalized, completer) = mpi.start_generalized::<()>()?;
    mpi.stop()?;
    mpi.stop()?;
    drop(completer);
    let again = headway_mpi::init()?;
    let stopped = [
        class(unanswered.wait()),
        class(world.send(&0u8, 0, 0)),
        class(world.receive(&mut memory, 0, 0)),
        class(world.probe(0, 0)),
        class(world.try_claim(0, 0)),
        class(world.start_send(vec![0u8], 0, 0).and_then(|request| request.wait())),
        class(world.duplicate()),
        class(world.start_duplicate(Assertions::new()).and_then(|request| request.wait())),
    ];
    assert_eq!(stopped, [ErrorClass::Other; 8]);
    assert_eq!(class(generalized.wait()), ErrorClass::Request);
    again.world().barrier()
}
