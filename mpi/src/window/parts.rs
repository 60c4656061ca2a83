//! The memory that the ranks of a window share on one host: a header for each, and what they have allocated.

use std::ops::Range;

use headway_engine::window::Part;
use headway_engine::{Block, Mailbox, Mapping};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::algorithms::{Meeting, finish};
use crate::error::{Result, error};

/// Keeps two ranks' small parts off each other's cache lines.
const LINE: usize = 128;

/// Where a window's memory comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    /// The program has it at this address.
    Created(*mut u8),
    /// Headway allocates it.
    Allocated,
    /// The same, for ranks that all map each other's.
    Shared,
    /// The program attaches it later.
    Dynamic,
}

// SAFETY: it only names an address.
unsafe impl Send for Flavor {}
// SAFETY: as above.
unsafe impl Sync for Flavor {}

/// What a rank tells its neighbours.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Wish {
    pub len: usize,
    pub unit: usize,
    pub alignment: usize,
    /// Not 0 if its part must begin where the one before it ends.
    pub follows: usize,
    pub mailbox: [u8; 24],
}

fn no_memory(why: impl std::fmt::Display) -> crate::Error {
    error!(NoMemory, "there is no memory for the window: {why}")
}

/// The place of each part in the block, which begins with the headers.
fn lay_out(wishes: &[Wish], allocates: bool, alignment: usize) -> Option<Vec<Range<usize>>> {
    let (page, are_joined) = (rustix::param::page_size(), wishes.iter().any(|wish| wish.follows != 0));
    let mut end = (wishes.len() * Part::HEADER).next_multiple_of(if allocates { alignment } else { 1 });
    let place = |wish: &Wish| {
        let len = if allocates { wish.len } else { 0 };
        // A page of its own can lie near its rank's core.
        let apart = wish.alignment.max(if len < page { LINE } else { page });
        let start = end.checked_next_multiple_of(if are_joined { 1 } else { apart })?;
        end = start.checked_add(len).filter(|&end| isize::try_from(end).is_ok())?;
        Some(start..end)
    };
    wishes.iter().map(place).collect()
}

/// Makes the parts of `ranks`, which all take part in `meeting`. This rank is at the place `me` among them.
pub(super) fn share(
    meeting: &Meeting,
    ranks: &[u32],
    me: usize,
    flavor: Flavor,
    mut wish: Wish,
) -> Result<(Box<[Part]>, Mapping)> {
    let or_fail = |outcome: Result<_>| outcome.inspect_err(|why| meeting.fail(why)).ok();
    let mailbox = (ranks.len() > 1)
        .then(|| Mailbox::open().map_err(|why| meeting.fail(&no_memory(why))).ok())
        .flatten();
    wish.mailbox = mailbox.as_ref().map(Mailbox::address).unwrap_or_default();
    let wishes: Vec<Wish> = crate::decoded(&finish(meeting.allgather_bytes(wish.as_bytes()))).collect();
    let allocates = matches!(flavor, Flavor::Allocated | Flavor::Shared);
    let alignment = wishes.iter().map(|wish| wish.alignment).fold(rustix::param::page_size(), usize::max);
    let places = meeting.outcome().and_then(|()| {
        lay_out(&wishes, allocates, alignment).ok_or_else(|| no_memory("it is larger than the address space"))
    });
    let places = places.inspect_err(|why| meeting.fail(why));
    let len = places.as_ref().map_or(0, |places| places[places.len() - 1].end);
    let private = (ranks.len() == 1 && places.is_ok()).then(|| Mapping::private(len, alignment)).flatten();
    let create = || Block::create(len).and_then(|it| it.reserve(0..ranks.len() * Part::HEADER).map(|()| it));
    let creates = me == 0 && places.is_ok() && private.is_none();
    let mut block = creates.then(|| or_fail(create().map_err(no_memory))).flatten();
    // Two batches may be under way at once.
    for first in (1..ranks.len()).step_by(Mailbox::UNDER_WAY / 2) {
        let takers = first..ranks.len().min(first + Mailbox::UNDER_WAY / 2);
        if let Some((block, mailbox)) = block.as_ref().zip(mailbox.as_ref()).filter(|_| me == 0)
            && let Err(why) = wishes[takers.clone()].iter().try_for_each(|it| mailbox.give(block, it.mailbox))
        {
            meeting.fail(&match flavor {
                Flavor::Shared => error!(
                    WindowShared,
                    "the ranks cannot share memory ({why}); split them with MPI_COMM_TYPE_SHARED first"
                ),
                _ => no_memory(why),
            });
        }
        finish(meeting.allgather_bytes(&[0]));
        if let Some(mailbox) = mailbox.as_ref().filter(|_| takers.contains(&me) && meeting.outcome().is_ok())
        {
            block = or_fail(mailbox.take().map_err(no_memory));
        }
    }
    meeting.outcome()?;
    let places = places?;
    let map = || {
        let block = block.expect("no step has failed");
        block.reserve(places[me].clone()).and_then(|()| block.map(len, alignment)).map_err(no_memory)
    };
    let mapping = private.map_or_else(map, Ok)?;
    let part = |(index, (&rank, wish)): (usize, (&u32, &Wish))| {
        let mapped = match flavor {
            Flavor::Created(base) => (index == me).then_some(base),
            Flavor::Dynamic => None,
            _ => Some(mapping.start().as_ptr().wrapping_add(places[index].start)),
        };
        // SAFETY: the block began as zeros, and the mapping goes wherever the parts do. The caller vouches for its
        // own memory.
        unsafe { Part::new(rank, mapping.start().add(index * Part::HEADER), mapped, wish.len, wish.unit) }
    };
    Ok((ranks.iter().zip(&wishes).enumerate().map(part).collect(), mapping))
}
