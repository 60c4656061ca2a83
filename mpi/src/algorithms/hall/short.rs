//! The straight line of an allreduce: the round of `reducing`, for a vector that shares its stamp's cache line.
//!
//! Iterative solvers wait for this at every step. The futures and choices of the general path would take longer than
//! the line takes to cross between cores.

use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use headway_engine::SHORT;
use headway_transport::copy;

use super::memory::{DEPTH, Owner};
use super::reducing::Reduction;
use super::rounds::{Header, Kind, Lengths, UNPOLLED, Visit};
use super::shape::Branch;
use super::state::Hall;
use crate::algorithms::call::{Call, Waits, finish};
use crate::algorithms::label::{Form, Label, Name};
use crate::algorithms::limits::GROUP_RANKS;
use crate::algorithms::reducing::operands::{Arithmetic, Vectors};
use crate::algorithms::team::Team;
use crate::datatype::Datatype;
use crate::error::Result;
use crate::op::Op;

/// The deepest that the stack of operands gets in one group.
const STACK: usize = GROUP_RANKS.ilog2() as usize + 1;

impl Team {
    /// Does a blocking allreduce if its ranks are one group in a hall and nothing is unusual, and otherwise nothing.
    ///
    /// # Safety
    /// As for [`run`](Self::run). The vectors have `len` bytes, with no gaps.
    #[inline(always)]
    pub unsafe fn try_allreduce(
        &self,
        op: &Op,
        datatype: &Datatype,
        vectors: Vectors,
        len: usize,
    ) -> Option<Result> {
        let hall = self.door.hall.get()?;
        let (memory, round) = (&hall.memory, hall.round.load(Relaxed).wrapping_add(1));
        let is_usual = self.door.queued.load(Acquire) == 0
            && round.wrapping_sub(hall.known.load(Relaxed)) < DEPTH
            && !round.is_multiple_of(UNPOLLED)
            && !hall.is_broken.load(Relaxed)
            && self.engine.check_running().is_ok();
        if !is_usual || len > SHORT || self.size > GROUP_RANKS || self.hosts.is_some() || op.is_user() {
            return None;
        }
        let kernel = op.kernel(datatype).ok()?;
        let blocked = self.ledger.block(Label { name: Name::Allreduce, form: Form::Plain, root: None });
        let header = Header::new(blocked.tag, Kind::Reduce, None, len, Lengths::Equal);
        let (own, cell) = (memory.cell(Owner::rank(self.rank), round), |owner| memory.cell(owner, round));
        // SAFETY: the caller vouches for the vector, and the round's cells are free.
        unsafe { copy(vectors.input.0, own.bytes(), len) };
        header.stamp(own, round);
        hall.note_arrival(round);
        // Its own line is on its way to the others, and reading it would take as long again.
        let (members, is_own) = (&hall.shape.top, |member: &Branch| member.owner.part as usize == self.rank);
        let others = || members.iter().filter(|member| !is_own(member)).map(|member| cell(member.owner));
        let is_complete = || others().all(|cell| cell.stamp.has_reached(round));
        if !hall.glance(&self.engine, is_complete)
            || !others().all(|cell| header.fits(cell))
            || memory.has_sleepers()
        {
            headway_sync::cold_path();
            return Some(self.conclude(hall, (op, datatype, vectors), (blocked.tag, round, header)));
        }
        hall.known.store(round, Relaxed);
        let (mut room, mut stack, mut depth) =
            ([MaybeUninit::<[u8; SHORT]>::uninit(); STACK], [own.bytes(); STACK], 0);
        let room = room.as_mut_ptr();
        for (index, member) in members.iter().enumerate() {
            stack[depth] = if is_own(member) { vectors.input.0 } else { cell(member.owner).bytes() };
            for _ in 0..member.merges {
                depth -= 1;
                let is_last = depth == 0 && index + 1 == members.len();
                let out = if is_last { vectors.output.0 } else { room.wrapping_add(depth).cast() };
                // SAFETY: each operand is the input, a stamped cell, or a place in `room` that this loop has filled.
                unsafe { kernel.combine(stack[depth], stack[depth + 1], out, vectors.count) };
                stack[depth] = out;
            }
            depth += 1;
        }
        Some(Ok(()))
    }

    /// Leaves the rest of the call to the general path.
    #[inline(never)]
    fn conclude(
        &self,
        hall: &Hall,
        (op, datatype, vectors): (&Op, &Datatype, Vectors),
        (tag, round, header): (u32, u32, Header),
    ) -> Result {
        let (call, math) =
            (Call::new(self, tag, Waits::Block), Arithmetic::new(op, datatype, vectors.count)?);
        let reduction = Reduction { math: &math, vectors, wanted: 0..vectors.count, root: None };
        finish(Visit { hall, link: &call.link() }.conclude(&reduction, round, header));
        call.outcome()
    }
}
