//! The step of a reduction that takes in a partner's operands, where they can be combined straight out of the
//! transport's memory as they arrive. That saves a copy of each, and the working memory for it.

use std::mem::MaybeUninit;
use std::sync::Arc;

use headway_engine::{Buffer, Layout};

use super::operands::Arithmetic;
use crate::algorithms::limits::FUSED_BYTES;
use crate::algorithms::link::Link;
use crate::algorithms::messages::Batch;
use crate::algorithms::scratch::Address;
use crate::op::kernel::Kernel;

/// The longest element that a predefined operation combines.
const ELEMENT: usize = 32;

/// Whether that pays for `count` elements over `link`. It needs both partners at work at once, which ranks that
/// take turns on the cores seldom are.
#[inline(always)]
pub(super) fn suits(link: &Link<'_>, math: &Arithmetic, count: usize) -> bool {
    math.len(count) >= FUSED_BYTES
        && (link.size == 2 || !link.crowded)
        && math.is_plain()
        && math.len(1) <= ELEMENT
        && link.is_on_one_host()
}

/// Sends `given` to `partner`, unless it is empty, and combines the partner's `count` elements with `own` into
/// `output`. That is either `own` or apart from it, and it is apart from `given`.
pub(super) async fn step(
    link: &Link<'_>,
    math: &Arithmetic,
    (partner, given): (usize, Buffer),
    (own, output): (Address, Address),
    count: usize,
) {
    let (mut messages, mut split) = (Batch::new(), [0_u8; ELEMENT]);
    if count > 0 {
        let buffer = if link.call.has_failed() {
            // After a failure `own` may be missing.
            math.buffer(output, count)
        } else {
            let (kernel, is_left) = (math.kernel().clone(), link.rank < partner);
            let operands = Operands { kernel, size: math.len(1), own, is_left, output };
            Buffer::scattered(split.as_mut_ptr(), math.len(count), Arc::new(operands))
        };
        messages.receive(link, partner, buffer);
    }
    messages.send_block(link, partner, given);
    messages.wait(link).await;
}

/// What arriving bytes are combined with. The receive's own memory only collects an element that comes in parts.
struct Operands {
    kernel: Kernel,
    /// The bytes of an element.
    size: usize,
    own: Address,
    /// Whether this rank's operands come first.
    is_left: bool,
    output: Address,
}

impl Operands {
    /// # Safety
    /// `theirs` must hold `count` elements, and both vectors as many from byte `offset` on.
    unsafe fn combine(&self, theirs: *const u8, offset: usize, count: usize) {
        let own = self.own.0.wrapping_add(offset).cast_const();
        let (left, right) = if self.is_left { (own, theirs) } else { (theirs, own) };
        // SAFETY: the caller's promise.
        unsafe { self.kernel.combine(left, right, self.output.0.add(offset), count) }
    }
}

impl Layout for Operands {
    unsafe fn pack(&self, _: *const u8, _: usize, _: &mut [MaybeUninit<u8>]) {
        unreachable!("it is only received into");
    }

    unsafe fn unpack(&self, split: *mut u8, offset: usize, bytes: &[u8]) {
        let begun = offset % self.size;
        let (head, bytes) = bytes.split_at(((self.size - begun) % self.size).min(bytes.len()));
        let (whole, tail) = bytes.split_at(bytes.len() - bytes.len() % self.size);
        // SAFETY: `split` has room for an element, bytes come in order, and whoever runs the collective
        // vouches for the vectors until this receive is complete.
        unsafe {
            split.add(begun).copy_from_nonoverlapping(head.as_ptr(), head.len());
            if begun + head.len() == self.size {
                self.combine(split, offset - begun, 1);
            }
            self.combine(whole.as_ptr(), offset + head.len(), whole.len() / self.size);
            split.copy_from_nonoverlapping(tail.as_ptr(), tail.len());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Datatype, Op};

    #[test]
    fn bytes_may_come_in_pieces_of_any_length() {
        let theirs: Vec<u8> = (0..50_u64).flat_map(|value| (value << 33).to_ne_bytes()).collect();
        for piece in 1..30 {
            let (mut own, mut split) = ([7_u64; 50], [0; ELEMENT]);
            let vector = Address(own.as_mut_ptr().cast());
            let kernel = Op::SUM.kernel(&Datatype::UINT64_T).unwrap();
            let operands = Operands { kernel, size: 8, own: vector, is_left: true, output: vector };
            for (at, bytes) in theirs.chunks(piece).enumerate() {
                // SAFETY: the vectors are as long as each other.
                unsafe { operands.unpack(split.as_mut_ptr(), at * piece, bytes) };
            }
            assert_eq!(own, std::array::from_fn(|value| 7 + ((value as u64) << 33)));
        }
    }
}
