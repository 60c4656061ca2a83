//! Operations on a part that is mapped, which the origin does with its own hands.

use std::ptr;

use headway_sync::atomic::Ordering::Relaxed;
use headway_transport::Buffer;

use super::frame::Kind;
use super::guard::Held;
use super::handle::Window;
use super::outlet::Access;
use super::part::{Obstacle, Part};
use crate::core::Driver;
use crate::error::Result;

/// The most bytes that are accumulated in one go.
const TURN: usize = 32 << 10;
/// After so many turns on contiguous data the guard is let go: some microseconds.
const HELD_TURNS: usize = 8;

impl Window {
    /// Does it to a part that is mapped.
    pub(super) unsafe fn by_hand(
        &self,
        part: &Part,
        Access { place, operator, operand, result }: &Access,
    ) -> Result<()> {
        let Some(operator) = operator else {
            let target = place.buffer(part.base);
            let (from, to) = result.as_ref().map_or((operand, &target), |result| (&target, result));
            // SAFETY: the promise made to `access`.
            unsafe {
                match from.start().zip(to.start()) {
                    Some((from, to)) => ptr::copy(from, to, place.len),
                    None => from.copy_to(to, place.len),
                }
            }
            return Ok(());
        };
        let is_wide = place.len > operator.size()
            || place.shape.is_some()
            || !operator.fits_an_instruction(part.at(place.offset));
        let turn = TURN - TURN % operator.size();
        let stage = |buffer: &Buffer| {
            Box::<[u8]>::new_uninit_slice(buffer.start().map_or(turn.min(buffer.len()), |_| 0))
        };
        let (mut operands, mut olds) = (stage(operand), result.as_ref().map(stage).unwrap_or_default());
        // Every other long accumulate runs backwards, and so begins where the last has left the cache warm.
        // Scattered results must be unpacked in order.
        let turns = place.len.div_ceil(turn);
        let is_in_order = result.as_ref().is_some_and(|it| it.start().is_none());
        let runs_backwards = turns > 1 && !is_in_order && self.ran_forwards.fetch_not(Relaxed);
        let is_contiguous = place.shape.is_none() && operands.is_empty() && olds.is_empty();
        let mut held = None;
        for index in 0..turns {
            let from = turn * if runs_backwards { turns - 1 - index } else { index };
            let len = turn.min(place.len - from);
            // SAFETY: the promise made to `access`. Scattered buffers pass through stages of a turn's length.
            unsafe {
                let mut next = match operand.start() {
                    Some(start) => start.wrapping_add(from).cast_const(),
                    None => {
                        operand.read(from, &mut operands[..len]);
                        operands.as_ptr().cast()
                    }
                };
                let staged = olds.as_mut_ptr().cast::<u8>();
                let mut old = result.as_ref().map(|it| it.start().map_or(staged, |start| start.add(from)));
                if held.is_none() {
                    held = Some(self.admission(part, is_wide)?);
                }
                place.runs(from..from + len, |offset, len| {
                    match is_wide {
                        true => operator.apply(part.at(offset), len, next, old.unwrap_or_default()),
                        false => operator.instruction(part.at(offset), next, old.unwrap_or_default()),
                    }
                    (next, old) = (next.wrapping_add(len), old.map(|old| old.wrapping_add(len)));
                    true
                });
                held.take_if(|_| !is_contiguous || (index + 1) % HELD_TURNS == 0);
                if let Some(result) = result.as_ref().filter(|it| it.start().is_none()) {
                    result.write(from, olds[..len].assume_init_ref());
                }
            }
        }
        Ok(())
    }

    /// Waits until this thread may accumulate on `part`.
    fn admission<'a>(&self, part: &'a Part, is_wide: bool) -> Result<Held<'a>> {
        loop {
            match part.header().admit(self.common.it.rank, is_wide) {
                Ok(held) => return Ok(held),
                Err(Obstacle::Lease) => {
                    let seize = self.head(Kind::Seize, 0, 0);
                    self.with_origin(Driver::Starter, part.rank, |origin, _, _| origin.notify(seize, true))?;
                    self.settle(Some(part.rank), true)?;
                }
                // Its holder is off its core, and may need this one.
                Err(Obstacle::Holder(holder)) if !self.common.evict_if_dead(part, holder) => {
                    self.in_lane(Driver::Starter, |it| it.network.monitor(self.common.peer(holder)));
                    self.engine.progress();
                    headway_sync::yield_now();
                }
                Err(Obstacle::Holder(_)) => {}
            }
        }
    }
}
