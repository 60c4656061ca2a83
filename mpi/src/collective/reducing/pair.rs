//! A long reduction between two ranks of one host, whose operands are combined straight out of the transport's
//! memory as they arrive.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

use headway_engine::{Buffer, Layout};

use super::{Arithmetic, Vectors};
use crate::collective::call::Batch;
use crate::collective::limits::{PAIRED_BYTES, SWAPPED_BYTES};
use crate::collective::link::Link;
use crate::collective::scratch::Address;
use crate::op::Kernel;

/// The longest element that a predefined operation combines.
const ELEMENT: usize = 32;

/// Whether this is the way to reduce `count` elements over `link`.
#[inline(always)]
pub(super) fn suits(link: &Link<'_>, math: &Arithmetic, count: usize) -> bool {
    link.size == 2
        && math.len(count) >= PAIRED_BYTES
        && link.is_on_one_host()
        && math.is_plain()
        && math.len(1) <= ELEMENT
}

/// Gives the other rank the elements `given` of `input`, and combines the elements `kept` into `output`.
/// That is either their own place in `input`, or apart from it. If it is their place, none of them is given.
pub(super) async fn combine(
    link: &Link<'_>,
    math: &Arithmetic,
    (input, output): (Address, Address),
    given: Range<usize>,
    kept: Range<usize>,
) {
    let partner = 1 - link.rank;
    let (mut messages, mut split) = (Batch::new(), [0_u8; ELEMENT]);
    if !kept.is_empty() {
        let own = math.at(input, kept.start);
        let operands = Operands {
            kernel: math.kernel().clone(),
            size: math.len(1),
            own,
            is_left: link.rank < partner,
            output,
        };
        let buffer = Buffer::scattered(split.as_mut_ptr(), math.len(kept.len()), Arc::new(operands));
        messages.receive(link, partner, buffer);
    }
    messages.send_block(link, partner, math.buffer(math.at(input, given.start), given.len()));
    messages.wait(link).await;
}

pub(super) async fn allreduce(link: &Link<'_>, math: &Arithmetic, Vectors { input, output, count }: Vectors) {
    if input != output && math.len(count) <= SWAPPED_BYTES {
        return combine(link, math, (input, output), 0..count, 0..count).await;
    }
    let (partner, halves) = (1 - link.rank, [0..count / 2, count / 2..count]);
    let (given, kept) = (halves[partner].clone(), halves[link.rank].clone());
    let results = |half: &Range<usize>| math.buffer(math.at(output, half.start), half.len());
    let (outgoing, incoming) = (results(&kept), results(&given));
    combine(link, math, (input, math.at(output, kept.start)), given, kept).await;
    link.exchange(partner, outgoing, partner, incoming).await;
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
