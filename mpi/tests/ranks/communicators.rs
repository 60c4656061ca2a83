//! Making communicators.

use std::sync::Arc;

use headway_mpi::{Any, Assertions, Attribute, Communicator, ErrorClass, Info, Likeness, Mpi, Result};

use crate::{cases, class, heap, ring};

cases! {
    duplicates_keep_messages_apart, splits_order_by_key, groups_become_communicators,
    intercommunicators_split_and_merge, threads_duplicate_at_once, assertions_are_not_inherited,
    attributes_follow_their_rule, ten_thousand_live_at_once, many_in_turn_leak_nothing,
}

/// The world rank of each rank of `communicator`, as messages on it tell.
fn members(mpi: &Mpi, communicator: &Communicator) -> Result<Vec<usize>> {
    let partners = communicator.remote_group().unwrap_or(communicator.group());
    let (own, mut heard) = (mpi.world().rank(), vec![0usize; partners.size()]);
    communicator.scope(|scope| {
        for (rank, slot) in heard.iter_mut().enumerate() {
            scope.receive(slot, rank, 0)?;
            scope.send(&own, rank, 0)?;
        }
        Ok(())
    })?;
    for (rank, &heard) in heard.iter().enumerate() {
        assert_eq!(partners.translate(rank, mpi.world().group())?, Some(heard));
    }
    communicator.barrier().map(|()| heard)
}

fn duplicates_keep_messages_apart(mpi: &Mpi) -> Result {
    let (world, (previous, next)) = (mpi.world(), ring(mpi.world()));
    let starting = world.start_duplicate(Assertions::new())?;
    let (second, first) = (world.duplicate()?, starting.wait()?);
    assert_eq!(
        (first.compare(&second), first.compare(&first.clone())),
        (Likeness::Congruent, Likeness::Identical)
    );
    assert_eq!((world.name().as_str(), first.name().as_str()), ("MPI_COMM_WORLD", ""));
    let receiving = second.start_receive(vec![0u8], Any, Any)?;
    let sending = [first.start_send(vec![1u8], next, 0)?, second.start_send(vec![2u8], next, 0)?];
    drop(second);
    assert_eq!((receiving.wait()?.0, first.receive_vec::<u8>(previous, 0)?.0), (vec![2], vec![1]));
    sending.into_iter().try_for_each(|request| request.wait().map(drop))
}

fn splits_order_by_key(mpi: &Mpi) -> Result {
    let (world, rank) = (mpi.world(), mpi.world().rank());
    let part = world.split((rank != 1).then_some(rank as u32 % 2), -(rank as i64))?;
    assert_eq!(part.is_none(), rank == 1);
    if let Some(part) = part {
        let expected = (0..world.size()).rev().filter(|&other| other != 1 && other % 2 == rank % 2);
        assert!(members(mpi, &part)?.into_iter().eq(expected));
    }
    let host = world.split(Some(world.host_color()), 0)?.unwrap();
    assert!(!host.spans_hosts());
    assert_eq!(host.compare(world) == Likeness::Congruent, !world.spans_hosts());
    Ok(())
}

fn groups_become_communicators(mpi: &Mpi) -> Result {
    let (world, rank) = (mpi.world(), mpi.world().rank());
    let alike: Vec<_> = (0..world.size()).rev().filter(|other| other % 2 == rank % 2).collect();
    let group = world.group().include(alike.iter().copied())?;
    assert_eq!(members(mpi, &world.create(&group)?.unwrap())?, alike);
    if rank % 2 == 0 {
        assert_eq!(members(mpi, &world.create_among(&group, headway_mpi::MAX_TAG)?.unwrap())?, alike);
    }
    assert!(world.create(&world.group().difference(&group))?.is_none());
    if world.size() > 1 {
        assert_eq!(class(mpi.alone().create(world.group())), ErrorClass::Group);
    }
    Ok(())
}

fn intercommunicators_split_and_merge(mpi: &Mpi) -> Result {
    let (world, side) = (mpi.world(), mpi.world().rank() % 2);
    assert_eq!(class(world.merge(false)), ErrorClass::Communicator);
    let half = world.split(Some(side as u32), 0)?.unwrap();
    // Only the leaders see the bad rank, and their groups fail with them.
    assert_eq!(class(half.bridge(0, Some((world, world.size())), 0)), ErrorClass::Rank);
    if world.size() == 1 {
        return Ok(());
    }
    let of = |side| (side..world.size()).step_by(2).collect::<Vec<_>>();
    let inter = half.bridge(half.size() - 1, Some((world, *of(1 - side).last().unwrap())), 9)?;
    assert_eq!(members(mpi, &inter)?, of(1 - side));
    let duplicate = inter.start_duplicate(Assertions::new())?.wait()?;
    assert_eq!((members(mpi, &duplicate)?, duplicate.compare(&inter)), (of(1 - side), Likeness::Congruent));
    assert_eq!(members(mpi, &inter.merge(side == 0)?)?, [of(1), of(0)].concat());
    assert_eq!(members(mpi, &duplicate.merge(true)?)?, [of(0), of(1)].concat());

    let pair = inter.split(Some(inter.rank() as u32), 0)?;
    let partner = Some(world.rank() ^ 1).filter(|&partner| partner < world.size());
    assert_eq!(pair.map(|pair| members(mpi, &pair)).transpose()?, partner.map(|partner| vec![partner]));
    let firsts = inter.create(&inter.group().include([0])?)?;
    assert_eq!(
        firsts.map(|firsts| members(mpi, &firsts)).transpose()?,
        (inter.rank() == 0).then(|| vec![1 - side])
    );
    Ok(())
}

fn threads_duplicate_at_once(mpi: &Mpi) -> Result {
    let parents = (0..3).map(|_| mpi.world().duplicate()).collect::<Result<Vec<_>>>()?;
    std::thread::scope(|threads| {
        for parent in &parents {
            threads.spawn(|| {
                for _ in 0..20 {
                    assert!(
                        members(mpi, &parent.duplicate().unwrap()).unwrap().into_iter().eq(0..parent.size())
                    );
                }
            });
        }
    });
    Ok(())
}

fn assertions_are_not_inherited(mpi: &Mpi) -> Result {
    let exact = Assertions::new().no_any_source().no_any_tag().allow_overtaking();
    let own = if mpi.world().rank() == 1 { Assertions::new().no_any_source() } else { exact };
    let fast = mpi.world().duplicate_with(own)?;
    assert_eq!((fast.assertions(), fast.duplicate()?.assertions()), (own, Assertions::new()));
    assert!(members(mpi, &fast)?.into_iter().eq(0..fast.size()));
    assert!(fast.receive(&mut 0u8, Any, 0).unwrap_err().to_string().contains("no_any_source"));

    let mut info = Info::new();
    info.set("mpi_assert_no_any_source", " False")?;
    fast.set_assertions(exact.changed_by(&info)?);
    assert_eq!(fast.try_probe(Any, 0)?, None);
    assert_eq!(fast.assertions().to_info().get("mpi_assert_no_any_tag"), Some("true"));
    Ok(())
}

fn attributes_follow_their_rule(mpi: &Mpi) -> Result {
    struct Own(Arc<()>);
    impl Attribute for Own {}
    struct Depth(u8);
    impl Attribute for Depth {
        fn inherit(self: Arc<Self>) -> Option<Arc<Self>> {
            Some(Arc::new(Self(self.0 + 1)))
        }
    }

    let (parent, witness) = (mpi.world().duplicate()?, Arc::new(()));
    assert!(parent.set_attribute(Own(witness.clone())).is_none() && parent.set_attribute(Depth(0)).is_none());
    assert_eq!(parent.set_attribute(Depth(1)).map(|old| old.0), Some(0));
    let child = parent.duplicate()?;
    assert!(
        child.attribute::<Own>().is_none() && Arc::ptr_eq(&parent.attribute::<Own>().unwrap().0, &witness)
    );
    assert_eq!(child.remove_attribute::<Depth>().map(|depth| depth.0), Some(2));
    drop(parent);
    assert_eq!((Arc::strong_count(&witness), child.attribute::<Depth>().is_none()), (1, true));
    Ok(())
}

/// Ranks that share cores take long over each collective, so larger jobs do fewer.
fn scaled(mpi: &Mpi, for_one: usize) -> usize {
    if mpi.world().size() == 1 { for_one } else { 1000 }
}

fn ten_thousand_live_at_once(mpi: &Mpi) -> Result {
    let (previous, next) = ring(mpi.world());
    let all = (0..scaled(mpi, 10_000)).map(|_| mpi.world().duplicate()).collect::<Result<Vec<_>>>()?;
    for (number, communicator) in all.iter().enumerate() {
        drop(communicator.start_send(vec![number], next, 0)?);
    }
    for (number, communicator) in all.iter().enumerate().rev() {
        assert_eq!(communicator.receive_vec::<usize>(previous, 0)?.0, [number]);
    }
    Ok(())
}

fn many_in_turn_leak_nothing(mpi: &Mpi) -> Result {
    let churn = |count| (0..count).try_for_each(|_| mpi.world().duplicate().map(drop));
    churn(scaled(mpi, 10_000))?;
    let before = heap::live();
    churn(scaled(mpi, 1_000_000))?;
    assert!(heap::live() < before + (64 << 10), "the heap grew from {before} to {} bytes", heap::live());
    Ok(())
}
