//! A reduction in one step: each rank collects everyone's values for its own slice of the vector, and
//! evaluates the whole tree for them.
//!
//! A slice goes in segments, so that the operands are still in the cache when they are combined, and
//! the next segment is on its way meanwhile.

use std::ops::Range;

use super::operands::{Arithmetic, Slots, Vectors};
use super::order::Seats;
use crate::algorithms::limits::{CACHED_BYTES, CROWDED_SEGMENT_BYTES, SEGMENT_BYTES};
use crate::algorithms::link::Link;
use crate::algorithms::messages::Batch;
use crate::algorithms::scratch::{Address, Scratch};

/// Who gets a finished slice, at its own place in their output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Deliver {
    /// Only the rank that combined it, and at the start of its output.
    Nobody,
    Root(usize),
    Everyone,
}

pub(super) struct Slices<'a, F> {
    pub link: &'a Link<'a>,
    pub math: &'a Arithmetic,
    pub input: Address,
    pub output: Address,
    /// The elements that a rank combines.
    pub slice: F,
    /// No slice has more elements than this.
    pub longest: usize,
    pub deliver: Deliver,
}

impl<F: Fn(usize) -> Range<usize>> Slices<'_, F> {
    pub async fn run(&self) {
        let (link, math) = (self.link, self.math);
        let least = if link.flat() { CROWDED_SEGMENT_BYTES } else { SEGMENT_BYTES };
        let segment_bytes = (CACHED_BYTES / (2 * link.size)).max(least);
        let step = if math.len(self.longest) <= segment_bytes {
            self.longest
        } else {
            segment_bytes.div_ceil(math.len(1))
        };
        let rounds = self.longest.div_ceil(step);
        let segment = |rank, round: usize| {
            let slice = (self.slice)(rank);
            slice.end.min(slice.start + round * step)..slice.end.min(slice.start + (round + 1) * step)
        };
        let buffer = |vector, range: &Range<usize>| math.buffer(math.at(vector, range.start), range.len());
        let gets = |rank| self.deliver == Deliver::Everyone || self.deliver == Deliver::Root(rank);

        // Two sets of slots take turns. Each has one for every rank, and one for a result to send on.
        let mut scratch = Scratch::new();
        let slots =
            math.slots(link.call, &mut scratch, rounds.min(2) * (link.size + 1), segment(link.rank, 0).len());
        let set = |round: usize| slots.skip(round % 2 * (link.size + 1));
        let start = |round, sends: &mut Batch, receives: &mut Batch| {
            for rank in link.others() {
                sends.send_block(link, rank, buffer(self.input, &segment(rank, round)));
            }
            let count = segment(link.rank, round).len();
            if count > 0 {
                link.others()
                    .for_each(|rank| receives.receive(link, rank, math.buffer(set(round).get(rank), count)));
            }
        };

        let [mut sends, mut receives, mut next_sends, mut next_receives] = [(); 4].map(|()| Batch::new());
        let (mut results, mut earlier_results) = (Batch::new(), Batch::new());
        start(0, &mut sends, &mut receives);
        for round in 0..rounds {
            if round + 1 < rounds {
                start(round + 1, &mut next_sends, &mut next_receives);
            }
            receives.wait(link).await;
            let mine = segment(link.rank, round);
            if !mine.is_empty() {
                let out = match self.deliver {
                    Deliver::Nobody => math.at(self.output, round * step),
                    _ if gets(link.rank) => math.at(self.output, mine.start),
                    _ => set(round).get(link.size),
                };
                let own = math.at(self.input, mine.start);
                Evaluation { link, math, own, slots: set(round), count: mine.len() }
                    .tree(0..link.size, Some(out));
                for rank in link.others().filter(|&rank| gets(rank)) {
                    results.send(link, rank, math.buffer(out, mine.len()));
                }
            }
            // In place, the results overwrite what these are sending.
            sends.wait(link).await;
            for rank in link.others().filter(|_| gets(link.rank)) {
                let theirs = segment(rank, round);
                if !theirs.is_empty() {
                    results.receive(link, rank, buffer(self.output, &theirs));
                }
            }
            earlier_results.wait(link).await;
            std::mem::swap(&mut results, &mut earlier_results);
            std::mem::swap(&mut sends, &mut next_sends);
            std::mem::swap(&mut receives, &mut next_receives);
        }
        earlier_results.wait(link).await;
    }
}

/// The same for a vector too short to slice: `root` combines it all.
pub(super) async fn collect(link: &Link<'_>, math: &Arithmetic, vectors: Vectors, root: usize) {
    let Vectors { input, output, count } = vectors;
    if root != link.rank {
        link.send(root, math.buffer(input, count)).await;
        return;
    }
    let mut scratch = Scratch::new();
    let slots = math.slots(link.call, &mut scratch, link.size, count);
    let mut messages = Batch::new();
    link.others().for_each(|rank| messages.receive(link, rank, math.buffer(slots.get(rank), count)));
    messages.wait(link).await;
    Evaluation { link, math, own: input, slots, count }.tree(0..link.size, Some(output));
}

/// One segment's operands: this rank's own, and the others' in the slots of their ranks.
struct Evaluation<'a> {
    link: &'a Link<'a>,
    math: &'a Arithmetic,
    own: Address,
    slots: Slots,
    count: usize,
}

impl Evaluation<'_> {
    /// Where the value of the subtree over `ranks` is, once it has been worked out.
    fn tree(&self, ranks: Range<usize>, out: Option<Address>) -> Address {
        let last = ranks.end - 1;
        if ranks.len() == 1 {
            return if last == self.link.rank { self.own } else { self.slots.get(last) };
        }
        let middle = Seats::new(self.link.size).middle(&ranks);
        let operands = (self.tree(ranks.start..middle, None), self.tree(middle..ranks.end, None));
        let out = out.unwrap_or(self.slots.get(last));
        self.math.combine(self.link, operands, out, self.count);
        out
    }
}
