//! Sends, receives and probes.

use std::sync::Arc;

use headway_mpi::{Any, Capacity, ErrorClass, MAX_TAG, Mpi, Result};

use crate::{LARGE, cases, class, heap, pattern, ring};

cases! {
    every_size_goes_round_the_ring, structs_travel_without_padding, bad_envelopes_have_their_classes,
    truncation_spares_the_rest, threads_claim_distinct_messages, a_dropped_claim_releases_its_sender,
    small_messages_allocate_nothing, exchanges_replace_and_start, buffered_sends_respect_their_room,
    persistent_requests_restart, pinned_memory_travels, partitions_go_round_the_ring,
}

fn every_size_goes_round_the_ring(mpi: &Mpi) -> Result {
    let (world, (previous, next)) = (mpi.world(), ring(mpi.world()));
    for len in [0, 1, 40, 41, 4096, 70_000, LARGE] {
        let sending =
            world.start_send_synchronous(Arc::<[u8]>::from(pattern(world.rank(), len)), next, MAX_TAG)?;
        let probed = world.probe(Any, Any)?;
        let mut received = vec![0u8; len];
        assert_eq!(world.receive(&mut received, previous, MAX_TAG)?, probed);
        assert_eq!((probed.source(), probed.tag(), probed.bytes()), (previous, MAX_TAG, len));
        assert!(received == pattern(previous, len));
        sending.wait()?;
    }
    Ok(())
}

fn structs_travel_without_padding(mpi: &Mpi) -> Result {
    #[derive(Clone, Copy, Debug, PartialEq)]
    struct Particle {
        kind: u8,
        mass: f64,
    }
    headway_mpi::element!(Particle { kind, mass });

    let (world, (previous, next)) = (mpi.world(), ring(mpi.world()));
    let of = |rank| vec![Particle { kind: rank as u8, mass: 0.5 }; 3];
    let sending = world.start_send(of(world.rank()), next, 0)?;
    let (particles, status) = world.receive_vec::<Particle>(previous, 0)?;
    assert_eq!((particles, status.bytes(), status.count::<u16>()), (of(previous), 27, None));
    sending.wait().map(drop)
}

fn bad_envelopes_have_their_classes(mpi: &Mpi) -> Result {
    let world = mpi.world();
    assert_eq!(class(world.send(&0u8, world.size(), 0)), ErrorClass::Rank);
    assert_eq!(class(world.receive(&mut 0u8, 1 << 32, 0)), ErrorClass::Rank);
    assert_eq!(class(world.send(&0u8, 0, MAX_TAG + 1)), ErrorClass::Tag);
    assert_eq!(class(world.try_probe(0, u32::MAX)), ErrorClass::Tag);
    assert_eq!(class(world.exchange_in_place(&mut 0u8, (0, 0), (world.size(), 0))), ErrorClass::Rank);
    world.barrier()?;
    assert_eq!(world.try_probe(Any, Any)?, None);
    Ok(())
}

fn truncation_spares_the_rest(mpi: &Mpi) -> Result {
    let (world, (previous, next)) = (mpi.world(), ring(mpi.world()));
    let long = pattern(0, LARGE);
    world.scope(|scope| {
        for len in [9, LARGE, 3] {
            scope.send(&long[..len], next, 0)?;
        }
        for _ in 0..2 {
            let mut room = [9u8; 6];
            assert_eq!(class(world.receive(&mut room[..4], previous, 0)), ErrorClass::Truncated);
            assert_eq!(room[4..], [9, 9]);
        }
        assert_eq!(world.receive_vec::<u8>(previous, 0)?.0, [0, 1, 2]);
        Ok(())
    })
}

fn threads_claim_distinct_messages(mpi: &Mpi) -> Result {
    let (world, (previous, next)) = (mpi.world(), ring(mpi.world()));
    let sending: Vec<_> = (0..200).map(|len| world.start_send(pattern(len, len), next, 0)).collect();
    let mut lengths: Vec<_> = std::thread::scope(|threads| {
        let take = || (0..50).map(|_| world.receive_vec::<u8>(previous, Any).unwrap().0).collect::<Vec<_>>();
        let takers = [(); 4].map(|()| threads.spawn(take));
        let taken = takers.into_iter().flat_map(|taker| taker.join().unwrap());
        taken
            .inspect(|bytes| assert_eq!(*bytes, pattern(bytes.len(), bytes.len())))
            .map(|bytes| bytes.len())
            .collect()
    });
    lengths.sort_unstable();
    assert!(lengths.into_iter().eq(0..200));
    sending.into_iter().try_for_each(|request| request?.wait().map(drop))
}

fn a_dropped_claim_releases_its_sender(mpi: &Mpi) -> Result {
    let (world, (previous, next)) = (mpi.world(), ring(mpi.world()));
    let sending =
        [world.start_send_synchronous(pattern(0, LARGE), next, 0)?, world.start_send(vec![1u8; 3], next, 0)?];
    drop(world.claim(previous, 0)?);
    assert_eq!(class(world.receive_vec::<u16>(previous, 0)), ErrorClass::Type);
    sending.into_iter().try_for_each(|request| request.wait().map(drop))
}

/// A rank talks to itself here, since what the engine allocates between ranks depends on who sleeps when.
fn small_messages_allocate_nothing(mpi: &Mpi) -> Result {
    let alone = mpi.alone();
    let round = |_| {
        let (before, mut inbox) = (heap::calls(), [0u64; 16]);
        alone.scope(|scope| {
            for slot in &mut inbox {
                scope.receive(slot, 0, 0)?;
            }
            (0..8).try_for_each(|_| scope.send(&7u64, 0, 0).and(alone.send(&7u64, 0, 0)))
        })?;
        assert_eq!(inbox, [7; 16]);
        Ok(heap::calls() - before)
    };
    // The engine may allocate for another rank's message or thread. A cost of the calls is in every round.
    let counts = (0..200).map(round).collect::<Result<Vec<_>>>()?;
    assert_eq!(counts.iter().min(), Some(&0));
    Ok(())
}

fn exchanges_replace_and_start(mpi: &Mpi) -> Result {
    let (world, (previous, next)) = (mpi.world(), ring(mpi.world()));
    let mut data = pattern(world.rank(), LARGE);
    let status = world.exchange_in_place(&mut data, (next, 1), (Any, 1))?;
    assert!(status.source() == previous && data == pattern(previous, LARGE));
    let (_, back, status) =
        world.start_exchange(data, (previous, 2), vec![0u8; LARGE + 1], (next, Any))?.wait()?;
    assert_eq!((status.source(), status.tag(), status.bytes()), (next, 2, LARGE));
    assert!(back[..LARGE] == pattern(world.rank(), LARGE));
    Ok(())
}

fn buffered_sends_respect_their_room(mpi: &Mpi) -> Result {
    let (world, (previous, next)) = (mpi.world(), ring(mpi.world()));
    let mut data = pattern(0, LARGE);
    assert_eq!(class(world.send_buffered(&data, next, 0)), ErrorClass::Buffer);
    mpi.buffering().attach(Capacity::Bytes(LARGE))?;
    assert_eq!(class(mpi.buffering().attach(Capacity::Automatic)), ErrorClass::Buffer);
    world.send_buffered(&data, next, 0)?;
    assert_eq!(class(world.send_buffered(&pattern(0, LARGE + 1), next, 0)), ErrorClass::Buffer);
    world.buffering().attach(Capacity::Automatic)?;
    for seed in 1..4 {
        data.copy_from_slice(&pattern(seed, LARGE));
        world.send_buffered(&data, next, 0)?;
    }
    let flushing = world.buffering().start_flush()?;
    world.barrier()?;
    for seed in 0..4 {
        assert!(world.receive_vec::<u8>(previous, 0)?.0 == pattern(seed, LARGE));
    }
    flushing.wait()?;
    assert_eq!(world.buffering().detach()?, Some(Capacity::Automatic));
    mpi.buffering().flush()?;
    // The room is free again.
    world.send_buffered(&data, next, 0)?;
    assert!(world.receive_vec::<u8>(previous, 0)?.0 == data);
    assert_eq!(mpi.buffering().detach()?, Some(Capacity::Bytes(LARGE)));
    Ok(())
}

fn persistent_requests_restart(mpi: &Mpi) -> Result {
    let (world, (previous, next)) = (mpi.world(), ring(mpi.world()));
    let mut send = world.prepare_send(vec![0usize], next, 4)?;
    let mut receive = world.prepare_receive(vec![0usize], Any, 4)?;
    for step in 0..5 {
        send[0] = world.rank() + step;
        let (sending, receiving) = (send.start()?, receive.start()?);
        (send, receive) = (sending.wait()?, receiving.wait()?);
        assert_eq!(
            (receive[0], receive.status().map(|status| status.source())),
            (previous + step, Some(previous))
        );
    }
    Ok(())
}

fn pinned_memory_travels(mpi: &Mpi) -> Result {
    let (world, (previous, next)) = (mpi.world(), ring(mpi.world()));
    let mut outgoing = mpi.allocate_aligned::<u8>(LARGE, 1 << 16)?;
    assert!(outgoing.as_ptr().addr().is_multiple_of(1 << 16) && outgoing.iter().all(|&byte| byte == 0));
    outgoing.copy_from_slice(&pattern(world.rank(), LARGE));
    let (_, incoming, _) =
        world.start_exchange(outgoing, (next, 0), mpi.allocate::<u8>(LARGE)?, (previous, 0))?.wait()?;
    assert!(*incoming == pattern(previous, LARGE));
    assert_eq!(class(mpi.allocate::<u64>(usize::MAX / 4)), ErrorClass::NoMemory);
    assert_eq!(class(mpi.allocate_aligned::<u8>(1, 3)), ErrorClass::Argument);
    assert!(mpi.allocate::<u8>(0)?.is_empty());
    Ok(())
}

fn partitions_go_round_the_ring(mpi: &Mpi) -> Result {
    let (world, (previous, next)) = (mpi.world(), ring(mpi.world()));
    assert_eq!(class(world.prepare_partitioned_send(vec![0_u8; 7], 2, next, 0)), ErrorClass::Count);
    let mut send = world.prepare_partitioned_send(vec![0_u8; LARGE], 8, next, 0)?;
    let mut receive = world.prepare_partitioned_receive(vec![0_u8; LARGE], 2, previous, 0)?;
    for round in 0..2 {
        let (mut sending, receiving) = (send.start()?, receive.start()?);
        assert_eq!(class(receiving.arrived(2)), ErrorClass::Argument);
        let values = pattern(world.rank() + round, LARGE);
        std::thread::scope(|threads| {
            for (mut partition, values) in sending.partitions().zip(values.chunks(LARGE / 8)) {
                threads.spawn(move || {
                    partition.copy_from_slice(values);
                    partition.ready();
                });
            }
        });
        assert_eq!(sending.partitions().count(), 0);
        (send, receive) = (sending.finish().wait()?, receiving.finish().wait()?);
        assert!(*receive == pattern(previous + round, LARGE));
    }
    // A send that is dropped half way fails its receive.
    let (mut sending, receiving) = (send.start()?, receive.start()?);
    sending.partitions().take(3).for_each(|partition| partition.ready());
    drop(sending);
    assert_eq!(class(receiving.finish().wait()), ErrorClass::Request);
    world.barrier()
}
