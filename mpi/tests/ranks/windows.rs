//! Windows.

use headway_mpi::op::Located;
use headway_mpi::{Datatype, ErrorClass, Info, Lock, Mpi, Op, Result, WindowMemory};

use crate::{LARGE, cases, class, pattern, ring};

cases![
    windows_move_bytes_in_each_epoch,
    window_atomics_hand_out_each_ticket_once,
    window_layouts_and_pairs,
    dynamic_windows_refuse_detached_memory,
    a_failed_epoch_still_ends,
];

fn windows_move_bytes_in_each_epoch(mpi: &Mpi) -> Result {
    let (world, (previous, next)) = (mpi.world(), ring(mpi.world()));
    let sources =
        [WindowMemory::Allocated(LARGE), WindowMemory::Shared(LARGE), WindowMemory::Given(vec![0; LARGE])];
    for memory in sources {
        let (window, mut bytes) = (world.window::<u8>(memory, &Info::new())?, vec![0; LARGE]);
        let [first, second] = [world.rank(), world.rank() + 1].map(|seed| pattern(seed, LARGE));
        window.fence(|epoch| epoch.put(&first, next, 0))?;
        window.read(0, &mut bytes)?;
        assert!(bytes == pattern(previous, LARGE));
        assert!(
            window.lock(Lock::Shared, next, |epoch| Ok(*epoch.get(&mut bytes, next, 0)?.wait()? == first))?
        );
        world.barrier()?;
        let exposure = window.expose(&window.group().include([previous])?)?;
        window.access(&window.group().include([next])?, |epoch| epoch.replace(&second, next, 0))?;
        exposure.wait()?;
        window.read(0, &mut bytes)?;
        assert!(bytes == pattern(previous + 1, LARGE));
        window.free()?;
    }
    Ok(())
}

fn window_atomics_hand_out_each_ticket_once(mpi: &Mpi) -> Result {
    let world = mpi.world();
    let window = world.window(WindowMemory::Given(vec![0_u64; 2]), &Info::new())?;
    let mut sum = window.lock_all(|epoch| {
        let draw = || (0..50).map(|_| epoch.fetch_and_op(1, &Op::SUM, 0, 0)).sum::<Result<u64>>();
        std::thread::scope(|threads| {
            let other = threads.spawn(draw);
            Ok([draw()? + other.join().unwrap()?])
        })
    })?;
    window.fence(|epoch| epoch.accumulate(&sum, &Op::SUM, 0, 1))?;
    let tickets = 100 * world.size() as u64;
    window.fence(|epoch| epoch.get(&mut sum, 0, 1).map(drop))?;
    assert_eq!(sum, [tickets * (tickets - 1) / 2]);
    let (me, own) = (world.rank(), if world.rank() == 0 { tickets } else { 0 });
    window.lock(Lock::Exclusive, me, |epoch| {
        let olds = [epoch.compare_and_swap(own + 1, 5, me, 0)?, epoch.compare_and_swap(own, 6, me, 0)?];
        assert_eq!((olds, epoch.swap(7, me, 0)?, epoch.load(me, 0)?), ([own, own], 6, 7));
        Ok(())
    })
}

fn window_layouts_and_pairs(mpi: &Mpi) -> Result {
    let (world, (_, next)) = (mpi.world(), ring(mpi.world()));
    let (window, column) = (world.allocate_window::<f64>(9)?, Datatype::vector(3, 1, 3, &Datatype::DOUBLE)?);
    let (mut matrix, mut got, mut old) = ([0.0; 9], [0.0; 3], [9.0; 2]);
    window.fence(|epoch| epoch.put_as(&[1.0, 2.0, 3.0], next, 1, &column))?;
    window.fence(|epoch| epoch.accumulate_as(&[2.0; 3], &Op::PROD, next, 1, &column))?;
    window.fence(|epoch| epoch.get_as(&mut got, next, 1, &column).map(drop))?;
    window.fence(|epoch| epoch.get_accumulate(&[5.0, 5.0], &mut old, &Op::MAX, next, 7).map(drop))?;
    window.read(0, &mut matrix)?;
    assert_eq!(
        (got, old, matrix),
        ([2.0, 4.0, 6.0], [6.0, 0.0], [0.0, 2.0, 0.0, 0.0, 4.0, 0.0, 0.0, 6.0, 5.0])
    );

    let window = world.allocate_window::<Located<i16>>(1)?;
    let mine = [Located { value: world.rank() as i16 + 1, index: 40 + world.rank() as i32 }];
    window.fence(|epoch| epoch.accumulate(&mine, &Op::MAXLOC, 0, 0))?;
    let best = window.lock_all(|epoch| epoch.load(0, 0))?;
    assert_eq!((best.value as usize, best.index as usize), (world.size(), 39 + world.size()));
    Ok(())
}

fn dynamic_windows_refuse_detached_memory(mpi: &Mpi) -> Result {
    let (world, (previous, next)) = (mpi.world(), ring(mpi.world()));
    let window = world.window::<u32>(WindowMemory::Dynamic, &Info::new())?;
    let (mine, mut theirs) = (window.attach(vec![1, 2])?, 0_usize);
    world.exchange(&mine, (previous, 0), &mut theirs, (next, 0))?;
    window.fence(|epoch| epoch.put(&[7], next, theirs + 4))?;
    assert_eq!((window.detach(mine)?, class(window.detach(mine))), (vec![1, 7], ErrorClass::WindowAttach));
    assert_eq!(class(window.fence(|epoch| epoch.put(&[7], next, theirs))), ErrorClass::WindowRange);
    Ok(())
}

fn a_failed_epoch_still_ends(mpi: &Mpi) -> Result {
    let window = mpi.world().allocate_window::<i32>(2)?;
    assert_eq!(
        class(window.lock(Lock::Exclusive, 0, |epoch| epoch.put(&[1, 2], 0, 1))),
        ErrorClass::WindowRange
    );
    assert_eq!(class(window.lock_all(|_| window.lock_all(|_| Ok(())))), ErrorClass::WindowEpoch);
    assert_eq!(class(window.lock_all(|epoch| epoch.load(usize::MAX, 0))), ErrorClass::Rank);
    assert_eq!(class(window.write(2, &[1])), ErrorClass::WindowRange);
    assert_eq!(window.lock(Lock::Exclusive, 0, |epoch| epoch.load(0, 1))?, 0);
    assert_eq!(class(mpi.world().allocate_window::<u64>(1 << 44)), ErrorClass::NoMemory);
    Ok(())
}
