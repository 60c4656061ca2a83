//! Reductions in which each round pairs every seat with another.

use std::ops::Range;

use headway_engine::Buffer;
use smallvec::SmallVec;

use super::operands::{Arithmetic, Vectors};
use super::order::Seats;
use crate::algorithms::link::Link;
use crate::algorithms::scratch::{Address, Scratch};

/// The operands in the order of the ranks that they come from.
#[inline(always)]
fn ordered(link: &Link<'_>, mine: Address, partner: usize, theirs: Address) -> (Address, Address) {
    if link.rank < partner { (mine, theirs) } else { (theirs, mine) }
}

/// Sends `given` to `partner`, unless it is empty, and combines the partner's `count` elements with `own` into `sum`.
/// They arrive in `theirs`.
async fn step(
    link: &Link<'_>,
    math: &Arithmetic,
    (partner, given): (usize, Buffer),
    (own, theirs, sum): (Address, Address, Address),
    count: usize,
) {
    if given.is_empty() {
        link.receive(partner, math.buffer(theirs, count)).await;
    } else {
        link.exchange(partner, given, partner, math.buffer(theirs, count)).await;
    }
    math.combine(link, ordered(link, own, partner, theirs), sum, count);
}

/// The places for a partner's operands and for this rank's sums: its `output`, if it has one.
fn places(
    link: &Link<'_>,
    math: &Arithmetic,
    count: usize,
    output: Option<Address>,
    scratch: &mut Scratch,
) -> (Address, Address) {
    let slots = math.slots(link.call, scratch, 1 + usize::from(output.is_none()), count);
    (slots.get(0), output.unwrap_or(slots.get(1)))
}

/// Recursive doubling: partners swap whole vectors and both combine them. Every rank gets the result.
pub(super) async fn double(link: &Link<'_>, math: &Arithmetic, vectors: Vectors) {
    let Vectors { input: mut mine, output, count } = vectors;
    let (seats, whole) = (Seats::new(link.size), |vector| math.buffer(vector, count));
    let mut scratch = Scratch::new();
    let theirs = math.slots(link.call, &mut scratch, 1, count).get(0);
    let mate = seats.mate(link.rank);
    if let Some(mate) = mate {
        if mate < link.rank {
            link.send(mate, whole(mine)).await;
            link.receive(mate, whole(output)).await;
            return;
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
}

/// A binomial tree: of two partners, the one that is on the root's side goes on.
pub(super) async fn climb(link: &Link<'_>, math: &Arithmetic, vectors: Vectors, root: usize) {
    let Vectors { input: mut mine, output, count } = vectors;
    let seats = Seats::new(link.size);
    let seat = seats.of(link.rank);
    let speaker = |seat| seats.speaker(seat, Some(root));
    if speaker(seat) != link.rank {
        link.send(speaker(seat), math.buffer(mine, count)).await;
        return;
    }
    let rounds = (seat ^ seats.of(root) | seats.count).trailing_zeros();
    let mut scratch = Scratch::new();
    if rounds > 0 || seats.mate(link.rank).is_some() {
        let (theirs, sum) = places(link, math, count, (link.rank == root).then_some(output), &mut scratch);
        let mate = seats.mate(link.rank);
        for child in mate.into_iter().chain((0..rounds).map(|round| speaker(seat ^ 1 << round))) {
            step(link, math, (child, Buffer::empty()), (mine, theirs, sum), count).await;
            mine = sum;
        }
    }
    if link.rank != root {
        link.send(speaker(seat ^ 1 << rounds), math.buffer(mine, count)).await;
    }
}

/// Rabenseifner's reduction: partners each take half of what is left, and the finished slices come
/// back the same way, to `root` or else to everyone. There must be an element for each rank.
pub(super) async fn halve(link: &Link<'_>, math: &Arithmetic, vectors: Vectors, root: Option<usize>) {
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
        return;
    }
    let has_output = root.is_none_or(|root| root == link.rank);
    let mut scratch = Scratch::new();
    let (theirs, sum) = places(link, math, count, has_output.then_some(output), &mut scratch);
    if let Some(mate) = mate {
        step(link, math, (mate, Buffer::empty()), (mine, theirs, sum), count).await;
        mine = sum;
    }

    let mut rounds = SmallVec::<[_; 8]>::new();
    for bit in (0..seats.count.ilog2()).map(|round| 1 << round) {
        let partner = seats.speaker(seat ^ bit, root);
        let middle = kept.start.midpoint(kept.end);
        let (low, high) = (kept.start..middle, middle..kept.end);
        let given;
        (kept, given) = if seat & bit == 0 { (low, high) } else { (high, low) };
        let vectors = (math.at(mine, kept.start), theirs, math.at(sum, kept.start));
        step(link, math, (partner, slice(mine, &given)), vectors, kept.len()).await;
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
}

/// Recursive halving alone: each rank gets just the `runs` of elements that it wants, end to end at the address returned.
/// Every element is in one rank's runs. Both vectors are working memory, and are overwritten.
pub(super) async fn scatter<R: Iterator<Item = Range<usize>>>(
    link: &Link<'_>,
    math: &Arithmetic,
    Vectors { input, output: sum, count }: Vectors,
    runs: impl Fn(usize) -> R,
) -> Address {
    let seats = Seats::new(link.size);
    let (seat, rounds) = (seats.of(link.rank), seats.count.ilog2());
    // The nearest seats must be combined first. In the order of their reversed bits, each round keeps one half.
    let mut starts = vec![0];
    for place in 0..seats.count {
        let (seat, mut end) = (place.reverse_bits() >> (usize::BITS - rounds), starts[place]);
        for run in (seats.first(seat)..seats.first(seat + 1)).flat_map(&runs) {
            math.copy(link, math.at(input, run.start), math.at(sum, end), run.len());
            end += run.len();
        }
        starts.push(end);
    }
    let part = |elements: Range<usize>| math.buffer(math.at(sum, elements.start), elements.len());
    let (own, mate) = (runs(link.rank).map(|run| run.len()).sum(), seats.mate(link.rank));
    if let Some(mate) = mate {
        if mate < link.rank {
            link.send(mate, part(0..count)).await;
            link.receive(mate, part(0..own)).await;
            return sum;
        }
        step(link, math, (mate, Buffer::empty()), (sum, input, sum), count).await;
    }
    let mut places = 0..seats.count;
    for bit in (0..rounds).map(|round| 1 << round) {
        let (partner, middle) = (seats.first(seat ^ bit), places.start.midpoint(places.end));
        let (low, high) = (places.start..middle, middle..places.end);
        let given;
        (places, given) = if seat & bit == 0 { (low, high) } else { (high, low) };
        let [given, kept] = [&given, &places].map(|places| starts[places.start]..starts[places.end]);
        link.exchange(partner, part(given), partner, math.buffer(input, kept.len())).await;
        if !kept.is_empty() {
            let mine = math.at(sum, kept.start);
            math.combine(link, ordered(link, mine, partner, input), mine, kept.len());
        }
    }
    if let Some(mate) = mate {
        link.send(mate, part(starts[places.start] + own..starts[places.end])).await;
    }
    math.at(sum, starts[places.start])
}
