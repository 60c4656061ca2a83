//! Buffers made of other buffers, so that algorithms join the program's memory without copying it.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

use headway_engine::{Buffer, Layout};

/// The packed bytes of `buffers`, one after another. It is contiguous if they adjoin in memory.
pub(super) fn join(buffers: impl IntoIterator<Item = Buffer>) -> Buffer {
    let mut parts = Vec::new();
    let (mut offset, mut last) = (0, Buffer::empty());
    for next in buffers.into_iter().filter(|buffer| !buffer.is_empty()) {
        last = match (last.start(), next.start()) {
            _ if last.is_empty() => next,
            (Some(start), Some(then)) if start.wrapping_add(last.len()) == then => {
                Buffer::contiguous(start, last.len() + next.len())
            }
            _ => {
                let len = last.len();
                parts.push((offset, last));
                offset += len;
                next
            }
        };
    }
    if parts.is_empty() {
        return last;
    }
    let len = offset + last.len();
    parts.push((offset, last));
    Buffer::scattered(std::ptr::null(), len, Arc::new(Joined { parts }))
}

struct Joined {
    /// Each buffer, after the packed offset at which it starts.
    parts: Vec<(usize, Buffer)>,
}

impl Joined {
    /// Visits the parts that hold `len` bytes from `offset`: where in each, and which of the bytes.
    fn visit(&self, offset: usize, len: usize, mut visit: impl FnMut(&Buffer, usize, Range<usize>)) {
        let (from, to) = (offset, offset + len);
        let first = self.parts.partition_point(|(start, _)| *start <= from) - 1;
        for (start, part) in self.parts[first..].iter().take_while(|(start, _)| *start < to) {
            let (low, high) = (from.max(*start), to.min(start + part.len()));
            visit(part, low - start, low - from..high - from);
        }
    }
}

impl Layout for Joined {
    unsafe fn pack(&self, _: *const u8, offset: usize, out: &mut [MaybeUninit<u8>]) {
        // SAFETY: the caller vouches for the range, and so for each part's share of it.
        self.visit(offset, out.len(), |part, at, range| unsafe { part.read(at, &mut out[range]) });
    }

    unsafe fn unpack(&self, _: *mut u8, offset: usize, bytes: &[u8]) {
        // SAFETY: as above.
        self.visit(offset, bytes.len(), |part, at, range| unsafe { part.write(at, &bytes[range]) });
    }
}
