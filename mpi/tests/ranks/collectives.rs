//! The collectives of the safe API. Their algorithms are tested on simulated ranks.

use headway_mpi::{ErrorClass, Mpi, Op, Result};

use crate::{LARGE, cases, class, pattern};

cases![equal_blocks, varying_blocks, reductions, collectives_overlap, slices_that_do_not_fit];

fn equal_blocks(mpi: &Mpi) -> Result {
    let world = mpi.world();
    let (rank, last) = (world.rank(), world.size() - 1);
    let ranks: Vec<usize> = (0..=last).collect();
    let mut data = pattern(rank, LARGE);
    world.broadcast(&mut data, last)?;
    assert!(data == pattern(last, LARGE));

    let (mut all, mut own) = (vec![0_usize; if rank == last { last + 1 } else { 0 }], usize::MAX);
    world.gather(&rank, &mut all, last)?;
    world.scatter(&all, &mut own, last)?;
    assert_eq!(own, rank);

    let mut all = vec![rank; last + 1];
    world.allgather_in_place(&mut all)?;
    assert_eq!(all, ranks);
    world.alltoall(&ranks, &mut all)?;
    assert_eq!(all, vec![rank; last + 1]);
    world.alltoall_in_place(&mut all)?;
    assert_eq!(all, ranks);
    Ok(())
}

fn varying_blocks(mpi: &Mpi) -> Result {
    let world = mpi.world();
    let (rank, size) = (world.rank(), world.size());
    let (counts, mine): (Vec<usize>, _) = ((0..size).collect(), vec![rank; rank]);
    let expected: Vec<usize> = (0..size).flat_map(|rank| vec![rank; rank]).collect();
    let (mut all, mut own) = (vec![0; expected.len()], vec![0; rank]);
    world.gather_varying(&mine, &mut all, &counts, 0)?;
    world.scatter_varying(&all, &counts, &mut own, 0)?;
    assert_eq!(own, mine);
    world.allgather_varying(&mine, &mut all, &counts)?;
    assert_eq!(all, expected);

    let mut copies = vec![0; rank * size];
    world.alltoall_varying(&all, &counts, &mut copies, &vec![rank; size])?;
    assert_eq!(copies, vec![rank; rank * size]);
    world.reduce_scatter_varying(&all, &counts, &mut own, &Op::SUM)?;
    assert_eq!(own, vec![rank * size; rank]);
    Ok(())
}

fn reductions(mpi: &Mpi) -> Result {
    let world = mpi.world();
    let (rank, size) = (world.rank(), world.size());
    let (mine, mut sums) = ((0..LARGE / 8).collect::<Vec<_>>(), vec![0_usize; LARGE / 8]);
    world.allreduce(&mine, &mut sums, &Op::SUM)?;
    assert!(sums.iter().zip(&mine).all(|(sum, own)| *sum == own * size));

    let mut value = usize::MAX;
    world.reduce(&rank, &mut value, &Op::ordered(|_, right: usize| right), 0)?;
    assert_eq!(value, if rank == 0 { size - 1 } else { usize::MAX });
    world.scan(&1_usize, &mut value, &Op::SUM)?;
    assert_eq!(value, rank + 1);
    world.reduce_in_place(&mut value, &Op::MAX, 0)?;
    assert_eq!(value, if rank == 0 { size } else { rank + 1 });
    let mut pair = [0; 2];
    world.reduce_scatter(&mine[..2 * size], &mut pair, &Op::SUM)?;
    assert_eq!(pair, [2 * rank * size, (2 * rank + 1) * size]);
    Ok(())
}

fn collectives_overlap(mpi: &Mpi) -> Result {
    let world = mpi.world();
    let (rank, size) = (world.rank(), world.size());
    let mut prepared =
        world.prepare_collective(Vec::new(), |plan, all: &mut Vec<usize>| plan.allgather_in_place(all));
    for step in 1..4 {
        *prepared = vec![rank; size * step];
        let gathering = prepared.start()?;
        // Its buffer must outlive the request.
        drop(world.start_collective(pattern(rank, LARGE), |plan, data| plan.broadcast(data, 0))?);
        let (barrier, mut highest) = (world.start_barrier()?, 0_usize);
        world.scope(|scope| {
            scope.collective(|plan| plan.allreduce(&rank, &mut highest, &Op::MAX))?;
            world.barrier()
        })?;
        barrier.wait()?;
        prepared = gathering.wait()?;
        assert_eq!(highest, size - 1);
        assert!(prepared.iter().enumerate().all(|(place, &from)| from == place / step));
    }
    Ok(())
}

fn slices_that_do_not_fit(mpi: &Mpi) -> Result {
    let world = mpi.world();
    let (two, mut three) = (vec![0_u32; 2], vec![0_u32; 3]);
    assert_eq!(class(world.broadcast(&mut three, world.size())), ErrorClass::Root);
    assert_eq!(class(world.allreduce(&two, &mut three, &Op::SUM)), ErrorClass::Count);
    assert_eq!(class(world.allreduce(&1_u32, &mut 1_i32, &Op::SUM)), ErrorClass::Type);
    assert_eq!(class(world.allreduce(&1.0, &mut 1.0, &Op::BXOR)), ErrorClass::Op);
    assert_eq!(class(world.allgather_varying(&two, &mut three, &vec![2; world.size()])), ErrorClass::Count);
    assert_eq!(class(world.allgather_varying(&two, &mut three, &[])), ErrorClass::Count);
    assert_eq!(class(world.reduce_scatter(&two, &mut three, &Op::SUM)), ErrorClass::Count);
    assert_eq!(class(world.neighbor_allgather(&two, &mut three)), ErrorClass::Topology);
    world.barrier()
}
