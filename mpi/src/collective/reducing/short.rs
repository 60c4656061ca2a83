//! The straight line of a blocking allreduce whose vector fits a cache line.
//!
//! Its messages are those of [`double`](super::trees::double), with none of the choices on the way.

use std::mem::MaybeUninit;

use headway_engine::{Buffer, SHORT};

use super::Vectors;
use crate::collective::call::{Call, Waits};
use crate::collective::{Team, finish};
use crate::op::Op;
use crate::{Datatype, Result};

impl Team {
    /// Does the whole allreduce if it is a short and plain one on one host, and otherwise nothing.
    ///
    /// # Safety
    /// As for [`run`](Self::run). The vectors have `len` bytes, with no gaps.
    #[inline(always)]
    pub unsafe fn try_allreduce(
        &self,
        op: &Op,
        datatype: &Datatype,
        Vectors { input, output, count }: Vectors,
        len: usize,
    ) -> Option<Result> {
        let doubles = self.size == 2 || self.size > 2 && self.size.is_power_of_two() && !self.crowded;
        if !doubles || len > SHORT || self.hosts.is_some() || self.remote.is_some() || op.is_user() {
            return None;
        }
        let kernel = op.kernel(datatype).ok()?;
        let call = Call::new(self, self.next_tag(), Waits::Block);
        let (link, mut room) = (call.link(), MaybeUninit::<[u8; SHORT]>::uninit());
        let (mut mine, theirs) = (input.0, room.as_mut_ptr().cast::<u8>());
        for distance in link.distances() {
            let partner = self.rank ^ distance;
            let whole = |vector| Buffer::contiguous(vector, len);
            finish(link.exchange(partner, whole(mine), partner, whole(theirs)));
            if !call.has_failed() {
                let (left, right) = if self.rank < partner { (mine, theirs) } else { (theirs, mine) };
                // SAFETY: the caller vouches for the vectors, and a whole message has filled `room`.
                unsafe { kernel.combine(left, right, output.0, count) };
            }
            mine = output.0;
        }
        Some(call.outcome())
    }
}
