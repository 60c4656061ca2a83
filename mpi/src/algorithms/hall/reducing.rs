//! The reductions in a hall. Operands are combined straight out of the other ranks' cells.
//!
//! A short vector is combined on the way up the tree. Of a long one each rank combines a slice of every segment.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::memory::{Cell, Owner, filled};
use super::rounds::{Header, Kind, Lengths, Visit};
use super::shape::Branch;
use crate::algorithms::call::boxed;
use crate::algorithms::limits::{CELL_BYTES, HALL_SEGMENT_BYTES, READ_WHOLE_BYTES, SLICE_BYTES};
use crate::algorithms::reducing::operands::{Arithmetic, Slots, Vectors};
use crate::algorithms::scratch::{ALIGN, Address, Scratch};

/// One rank's part in a reduction.
pub(in crate::algorithms) struct Reduction<'a> {
    pub math: &'a Arithmetic,
    pub vectors: Vectors,
    /// The elements of the result that go to its output, from the start of that.
    pub wanted: Range<usize>,
    /// The only rank that wants any, if all know of one.
    pub root: Option<usize>,
}

/// The deepest that a stack of operands gets.
const STACK: usize = 16;

impl Visit<'_> {
    /// Each element must fit a segment.
    #[inline(always)]
    pub async fn reduce(self, it: Reduction<'_>) -> Option<()> {
        let (math, Vectors { input, count, .. }, link) = (it.math, it.vectors, self.link);
        let (memory, shape, len) = (&self.hall.memory, &self.hall.shape, math.len(count));
        let header = self.header(Kind::Reduce, it.root, len, Lengths::Equal);
        if len > CELL_BYTES && !(shape.below.is_empty() && len * (link.size - 1) <= READ_WHOLE_BYTES) {
            return boxed(|| self.reduce_in_slices(it, header)).await;
        }
        let round = self.begin().await?;
        let operand = |owner| Address(memory.bytes(owner, round, len));
        self.allocate(len);
        self.pack(math, input, operand(Owner::rank(link.rank)), count);
        self.arrive(round, header, |members, cell: &Cell| {
            let mut scratch = Scratch::new();
            let slots = self.slots(math, &mut scratch, count);
            self.fold_and_pack(
                math,
                members,
                |owner| (operand(owner), true),
                slots,
                Address(cell.bytes()),
                count,
            );
        });
        if it.root.is_some_and(|root| root != link.rank) {
            self.leave().await;
            return Some(());
        }
        self.conclude(&it, round, header).await
    }

    /// Waits for the `round` of a short vector, and combines the cells at the top.
    #[inline(always)]
    pub(super) async fn conclude(self, it: &Reduction<'_>, round: u32, header: Header) -> Option<()> {
        let (math, mut scratch) = (it.math, Scratch::new());
        self.meet(round, header, it.root.unwrap_or(0)).await?;
        if !it.wanted.is_empty() {
            let start = |owner| self.hall.memory.bytes(owner, round, header.len);
            let operand = |owner| (Address(start(owner).wrapping_add(math.len(it.wanted.start))), true);
            let slots = self.slots(math, &mut scratch, it.wanted.len());
            self.fold(math, &self.hall.shape.top, operand, slots, it.vectors.output, it.wanted.len());
        }
        Some(())
    }

    /// In each round a rank puts in the others' slices of a segment, and takes their results for the segment before.
    async fn reduce_in_slices(self, it: Reduction<'_>, header: Header) -> Option<()> {
        let (math, Vectors { input, output, count }, link) = (it.math, it.vectors, self.link);
        let (memory, size) = (&self.hall.memory, math.len(1));
        let step = count.div_ceil(count.div_ceil(HALL_SEGMENT_BYTES / size));
        let each = step.div_ceil(link.size).max(SLICE_BYTES / size).next_multiple_of((ALIGN / size).max(1));
        let slice = |segment: usize, rank: usize| {
            let at = |rank: usize| count.min(segment * step + step.min(rank * each));
            at(rank)..at(rank + 1)
        };
        let place = |rank, round, element: usize| {
            Address(memory.bytes(Owner::rank(rank), round, math.len(step)))
                .offset(math.len(element % step) as isize)
        };
        // A rank leaves its result in the lines from which it has just read an operand, which are the cheapest to write.
        let (result, segments) =
            (|rank, round, element| place(link.on(rank, 1), round, element), count.div_ceil(step));
        let deliver = |rank, segment, round| {
            let slice = slice(segment, rank);
            let (start, end) = (slice.start.max(it.wanted.start), slice.end.min(it.wanted.end));
            if start < end {
                let to = math.at(output, start - it.wanted.start);
                self.unpack(math, result(rank, round, start), to, end - start);
            }
        };
        let mut scratch = Scratch::new();
        let slots = self.slots(math, &mut scratch, each.min(step));
        self.allocate(math.len(step));
        let mut round = self.begin().await?;
        for segment in 0..=segments {
            let (whole, mine) =
                (slice(segment, 0).start..slice(segment + 1, 0).start, slice(segment, link.rank));
            for part in
                [whole.start..mine.start, mine.end..whole.end].into_iter().filter(|part| !part.is_empty())
            {
                self.pack(math, math.at(input, part.start), place(link.rank, round, part.start), part.len());
            }
            self.arrive(round, header, |_, _| ());
            self.meet(round, header, 0).await?;
            if let Some(before) = segment.checked_sub(1) {
                link.others().for_each(|rank| deliver(rank, before, round.wrapping_sub(1)));
            }
            if segment + 1 == segments {
                self.hall.held.store(round, Relaxed);
            }
            if !mine.is_empty() {
                let operand = |owner: Owner| match owner.part as usize {
                    rank if rank == link.rank => (math.at(input, mine.start), false),
                    rank => (place(rank, round, mine.start), true),
                };
                let sum = result(link.rank, round, mine.start);
                self.fold_and_pack(math, &self.hall.shape.flat, operand, slots, sum, mine.len());
                deliver(link.rank, segment, round);
            }
            // This round is complete, so the cells of the next are free.
            round = round.wrapping_add(1);
        }
        Some(())
    }

    /// Room for the stack of any [`fold`](Self::fold) of `count` elements.
    #[inline(always)]
    fn slots(self, math: &Arithmetic, scratch: &mut Scratch, count: usize) -> Slots {
        match self.link.size {
            2 if math.is_plain() => Slots::NONE,
            ranks => math.slots(self.link.call, scratch, (ranks - 1).ilog2() as usize + 2, count),
        }
    }

    /// Combines the operands of `members` into `sum`. Each comes with whether it is packed, or else laid out by its type.
    #[inline(always)]
    fn fold(
        self,
        math: &Arithmetic,
        members: &[Branch],
        operand: impl Fn(Owner) -> (Address, bool),
        slots: Slots,
        sum: Address,
        count: usize,
    ) {
        let (mut stack, mut depth) = ([sum; STACK], 0);
        for (index, member) in members.iter().enumerate() {
            stack[depth] = match operand(member.owner) {
                (packed, true) if !math.is_plain() => {
                    self.unpack(math, packed, slots.get(depth), count);
                    slots.get(depth)
                }
                (vector, _) => vector,
            };
            for _ in 0..member.merges {
                depth -= 1;
                let out = if depth == 0 && index + 1 == members.len() { sum } else { slots.get(depth) };
                math.combine(self.link, (stack[depth], stack[depth + 1]), out, count);
                stack[depth] = out;
            }
            depth += 1;
        }
    }

    /// The same, into packed bytes.
    fn fold_and_pack(
        self,
        math: &Arithmetic,
        members: &[Branch],
        operand: impl Fn(Owner) -> (Address, bool),
        slots: Slots,
        packed: Address,
        count: usize,
    ) {
        let sum = if math.is_plain() { packed } else { slots.get(0) };
        self.fold(math, members, operand, slots, sum, count);
        if sum != packed {
            self.pack(math, sum, packed, count);
        }
    }

    /// After a failure there may be nothing to copy, or no memory for it, so this and the next do nothing then.
    #[inline(always)]
    fn pack(self, math: &Arithmetic, vector: Address, packed: Address, count: usize) {
        if !self.link.call.has_failed() {
            // SAFETY: whoever runs the collective vouches for its vectors, and the rounds keep ranks apart in the cells.
            unsafe { self.put(&math.buffer(vector, count), 0, packed.0, math.len(count)) }
        }
    }

    fn unpack(self, math: &Arithmetic, packed: Address, vector: Address, count: usize) {
        if !self.link.call.has_failed() {
            // SAFETY: as above.
            unsafe { math.buffer(vector, count).write(0, filled(packed.0, math.len(count))) }
        }
    }
}
