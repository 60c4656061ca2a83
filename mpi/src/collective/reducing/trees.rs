//! Reductions in which each round pairs every seat with another.

use std::ops::Range;

use smallvec::SmallVec;

use super::order::Seats;
use super::{Arithmetic, Vectors};
use crate::Result;
use crate::collective::link::Link;
use crate::collective::scratch::{Address, Scratch};

/// The operands in the order of the ranks that they come from.
#[inline(always)]
fn ordered(link: &Link<'_>, mine: Address, partner: usize, theirs: Address) -> (Address, Address) {
    if link.rank < partner { (mine, theirs) } else { (theirs, mine) }
}

/// Recursive doubling: partners swap whole vectors and both combine them. Every rank gets the result.
pub(super) async fn double(link: &Link<'_>, math: &Arithmetic, vectors: Vectors) -> Result {
    let Vectors { input: mut mine, output, count } = vectors;
    let (seats, whole) = (Seats::new(link.size), |vector| math.buffer(vector, count));
    let mut scratch = Scratch::new();
    let theirs = math.slots(&mut scratch, 1, count)?.get(0);
    let mate = seats.mate(link.rank);
    if let Some(mate) = mate {
        if mate < link.rank {
            link.send(mate, whole(mine)).await;
            link.receive(mate, whole(output)).await;
            return Ok(());
        }
        link.receive(mate, whole(theirs)).await;
        math.combine(link, (mine, theirs), output, count);
        mine = output;
    }
    for round in 0..seats.count.ilog2() {
        let partner = seats.first(seats.of(link.rank) ^ 1 << round);
        link.exchange(partner, whole(mine), partner, whole(theirs)).await;
        math.combine(link, ordered(link, mine, partner, theirs), output, count);
        mine = output;
    }
    if let Some(mate) = mate {
        link.send(mate, whole(output)).await;
    }
    Ok(())
}

/// A binomial tree: of two partners, the one that is on the root's side goes on.
pub(super) async fn climb(link: &Link<'_>, math: &Arithmetic, vectors: Vectors, root: usize) -> Result {
    let Vectors { input: mut mine, output, count } = vectors;
    let seats = Seats::new(link.size);
    let seat = seats.of(link.rank);
    let speaker = |seat| seats.speaker(seat, Some(root));
    if speaker(seat) != link.rank {
        link.send(speaker(seat), math.buffer(mine, count)).await;
        return Ok(());
    }
    let rounds = (seat ^ seats.of(root) | seats.count).trailing_zeros();
    let mut scratch = Scratch::new();
    if rounds > 0 || seats.mate(link.rank).is_some() {
        let slots = math.slots(&mut scratch, if link.rank == root { 1 } else { 2 }, count)?;
        let (theirs, sum) = (slots.get(0), if link.rank == root { output } else { slots.get(1) });
        let mate = seats.mate(link.rank);
        for child in mate.into_iter().chain((0..rounds).map(|round| speaker(seat ^ 1 << round))) {
            link.receive(child, math.buffer(theirs, count)).await;
            math.combine(link, ordered(link, mine, child, theirs), sum, count);
            mine = sum;
        }
    }
    if link.rank != root {
        link.send(speaker(seat ^ 1 << rounds), math.buffer(mine, count)).await;
    }
    Ok(())
}

/// Rabenseifner's reduction: partners each take half of what is left, and the finished slices come
/// back the same way, to `root` or else to everyone. There must be an element for each rank.
pub(super) async fn halve(
    link: &Link<'_>,
    math: &Arithmetic,
    vectors: Vectors,
    root: Option<usize>,
) -> Result {
    let Vectors { input: mut mine, output, count } = vectors;
    let seats = Seats::new(link.size);
    let (seat, mate) = (seats.of(link.rank), seats.mate(link.rank));
    let slice = |vector, range: &Range<usize>| math.buffer(math.at(vector, range.start), range.len());
    let mut kept = 0..count;
    if let Some(mate) = mate.filter(|&mate| mate == seats.speaker(seat, root)) {
        link.send(mate, slice(mine, &kept)).await;
        if root.is_none() {
            link.receive(mate, slice(output, &kept)).await;
        }
        return Ok(());
    }
    let has_output = root.is_none_or(|root| root == link.rank);
    let mut scratch = Scratch::new();
    let slots = math.slots(&mut scratch, if has_output { 1 } else { 2 }, count)?;
    let (theirs, sum) = (slots.get(0), if has_output { output } else { slots.get(1) });
    if let Some(mate) = mate {
        link.receive(mate, slice(theirs, &kept)).await;
        math.combine(link, ordered(link, mine, mate, theirs), sum, count);
        mine = sum;
    }

    let mut rounds = SmallVec::<[_; 8]>::new();
    for bit in (0..seats.count.ilog2()).map(|round| 1 << round) {
        let partner = seats.speaker(seat ^ bit, root);
        let middle = kept.start.midpoint(kept.end);
        let (low, high) = (kept.start..middle, middle..kept.end);
        let given;
        (kept, given) = if seat & bit == 0 { (low, high) } else { (high, low) };
        link.exchange(partner, slice(mine, &given), partner, math.buffer(theirs, kept.len())).await;
        let operands = ordered(link, math.at(mine, kept.start), partner, theirs);
        math.combine(link, operands, math.at(sum, kept.start), kept.len());
        mine = sum;
        rounds.push((bit, partner, kept.clone(), given));
    }

    for (bit, partner, kept, given) in rounds.into_iter().rev() {
        match root {
            None => link.exchange(partner, slice(sum, &kept), partner, slice(sum, &given)).await,
            Some(root) if (seat ^ seats.of(root)) & bit == 0 => {
                link.receive(partner, slice(sum, &given)).await
            }
            Some(_) => {
                link.send(partner, slice(sum, &kept)).await;
                break;
            }
        }
    }
    if let (Some(mate), None) = (mate, root) {
        link.send(mate, slice(output, &(0..count))).await;
    }
    Ok(())
}
