//! The straight lines for contiguous bytes and single values at a neighbour. Each may decline, having done nothing.

use headway_sync::atomic::Ordering::Relaxed;
use headway_transport::Buffer;

use super::epoch::Mode;
use super::frame::Kind;
use super::handle::Window;
use super::operator::Operator;
use super::part::Part;
use crate::lane::Lane;

impl Window {
    /// The part of `rank` and an offset, if an epoch is open on it.
    #[inline(always)]
    fn open_at(&self, rank: u32, displacement: isize) -> Option<(&Part, usize)> {
        let part = self.common.part_in_run(rank)?;
        if !self.common.epochs.is_from(Mode::Fenced) {
            headway_sync::cold_path();
            part.is_open.load(Relaxed).then_some(())?;
        }
        Some((part, (displacement as usize).checked_mul(part.unit)?))
    }

    /// The part of `rank` and the address of `len` bytes in it, if nothing is needed but to touch them.
    #[inline(always)]
    pub fn reach(&self, rank: u32, displacement: isize, len: usize) -> Option<(&Part, *mut u8)> {
        let (part, offset) = self.open_at(rank, displacement)?;
        (part.is_mapped && offset.checked_add(len)? <= part.len)
            .then(|| (part, part.base.wrapping_add(offset)))
    }

    /// Accumulates one value with one instruction, unless anything is in the way.
    ///
    /// # Safety
    /// `operand` must hold what the operator needs, and `old` be null or have room for a value.
    #[inline(always)]
    pub unsafe fn try_instruction(
        &self,
        rank: u32,
        displacement: isize,
        operator: &Operator,
        operand: *const u8,
        old: *mut u8,
    ) -> Option<()> {
        let (part, target) = self.reach(rank, displacement, operator.size())?;
        operator.fits_an_instruction(target).then_some(())?;
        let _held = part.header().unless_leased(part.header().guard.try_one(self.common.it.rank)?)?;
        // SAFETY: the caller's promise, and the value is in the part.
        unsafe { operator.instruction(target, operand, old) };
        Some(())
    }

    /// Accumulates one value, by an instruction or else by one frame that leaves at once.
    ///
    /// # Safety
    /// As for [`try_instruction`](Self::try_instruction), and `old` must stay valid as any operation's buffer.
    #[inline]
    pub unsafe fn try_value(
        &self,
        rank: u32,
        displacement: isize,
        operator: &Operator,
        operand: *const u8,
        old: *mut u8,
    ) -> Option<()> {
        let ((part, offset), size) = (self.open_at(rank, displacement)?, operator.size());
        if part.is_mapped {
            // SAFETY: the caller's promise.
            return unsafe { self.try_instruction(rank, displacement, operator, operand, old) };
        }
        let len = if self.common.it.is_dynamic { isize::MAX as usize } else { part.len };
        (operator.is_dense && offset.checked_add(size)? <= len).then_some(())?;
        let kind = if old.is_null() { Kind::Accumulate } else { Kind::Fetch };
        let (mut head, peer) = (self.head(kind, size as u32, offset as u64), self.common.peer(rank));
        head.operator = operator.code;
        let mut lane = self.engine.enter()?;
        let Lane { core, network, protocols, .. } = &mut *lane;
        let key = protocols.windows.channel(core, head.window, peer).ok()?;
        let operand = Buffer::contiguous(operand, operator.operand_len(size));
        // SAFETY: the caller's promise.
        unsafe { protocols.windows.channels[key].origin.try_send(network, peer, head, &operand, old) }
    }
}
