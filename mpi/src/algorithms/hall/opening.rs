//! The making of a hall, by messages among the communicator's ranks on one host.
//!
//! Its descriptor goes down a binomial tree, and each rank closes it once it has mapped the memory. If any rank cannot
//! or will not have it, none does, and the collectives stay with messages.

use headway_engine::{Block, Mailbox};
use headway_settings::TransportKind;

use super::locality::Locality;
use super::memory::Memory;
use super::shape::Shape;
use super::state::{Hall, Permit};
use crate::algorithms::limits::GROUP_RANKS;
use crate::algorithms::link::Link;
use crate::algorithms::messages::{readable, writable};
use crate::algorithms::moving::tree::Tree;

pub(super) async fn open(link: &Link<'_>) -> Option<Hall> {
    let team = link.call.team;
    let settings = team.engine.settings();
    // A trace is to show all that passes between the ranks.
    let is_wanted = settings.trace.is_none() && settings.transport.is_none_or(|it| it == TransportKind::Shm);
    #[cfg(test)]
    let is_wanted = is_wanted && !team.probe.refuses_hall.load(std::sync::atomic::Ordering::Relaxed);
    let permit = is_wanted.then(Permit::take).flatten();
    let is_willing = permit.is_some() || is_wanted && team.is_eager();
    let block = hand_down(link, is_willing.then(Mailbox::open).and_then(Result::ok)).await;
    let locality = if link.size > GROUP_RANKS { Locality::own() } else { Locality::default() };
    #[cfg(test)]
    let locality =
        team.probe.made_up_locality(link.rank).map_or(locality, |[node, cache]| Locality { node, cache });
    let memory = block.and_then(|block| Memory::join(&block, link.size, link.rank, locality));
    let mut tree = Tree::default();
    tree.span(link, 0, 0);
    tree.up(link).await;
    tree.down(link, &readable(&[])).await;
    let memory = memory.filter(Memory::is_complete)?;
    let shape = Shape::new(&Vec::from_iter((0..link.size).map(|rank| memory.locality(rank))), link.rank);
    Some(Hall {
        memory,
        shape,
        round: 0.into(),
        known: 0.into(),
        held: 0.into(),
        is_broken: false.into(),
        stores: Default::default(),
        _permit: permit,
    })
}

/// The block that the first rank makes, if all ranks on its way here have a `mailbox`.
async fn hand_down(link: &Link<'_>, mailbox: Option<Mailbox>) -> Option<Block> {
    let block = if let Some(highest) = link.rank.checked_ilog2() {
        let (parent, mut is_given) = (link.rank - (1 << highest), [0]);
        let address = mailbox.as_ref().map(Mailbox::address).unwrap_or_default();
        link.exchange(parent, readable(&address), parent, writable(&mut is_given)).await;
        mailbox.as_ref().filter(|_| is_given == [1] && !link.call.has_failed()).and_then(|it| it.take().ok())
    } else {
        mailbox.as_ref().and_then(|_| Memory::create(link.size))
    };
    for child in
        link.distances().filter(|&it| it > link.rank).map(|it| link.rank + it).filter(|&it| it < link.size)
    {
        let mut address = [0; 24];
        link.receive(child, writable(&mut address)).await;
        let giver =
            mailbox.as_ref().zip(block.as_ref()).filter(|_| address != [0; 24] && !link.call.has_failed());
        let is_given = giver.is_some_and(|(mailbox, block)| mailbox.give(block, address).is_ok());
        link.send(child, readable(&[is_given.into()])).await;
    }
    block
}
