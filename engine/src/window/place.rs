//! Where the bytes of an operation lie at its target, and how frames say so.

use std::ops::Range;
use std::sync::Arc;

use headway_transport::{Buffer, Layout};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

/// Where bytes lie when they are not contiguous.
pub trait Shape: Layout {
    /// Gives `visit` the offset and length of each run of the packed bytes in `range`, in their order, until
    /// it says `false`.
    fn runs(&self, range: Range<usize>, visit: &mut dyn FnMut(isize, usize) -> bool);
}

/// Some bytes of a part.
#[derive(Clone)]
pub struct Place {
    /// The offset of the first byte, or the one that the shape counts from.
    pub offset: usize,
    /// The number of packed bytes.
    pub len: usize,
    /// `None` if they are contiguous.
    pub shape: Option<Arc<dyn Shape>>,
}

/// `count` blocks of `len` bytes, `stride` apart.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C, packed)]
pub struct Blocks {
    pub offset: usize,
    pub stride: isize,
    pub len: u32,
    pub count: u32,
}

impl Blocks {
    #[inline]
    pub fn offsets(self) -> impl Iterator<Item = usize> {
        (0..self.count as isize)
            .map(move |index| self.offset.wrapping_add_signed(index.wrapping_mul(self.stride)))
    }

    /// The packed bytes.
    #[inline]
    pub fn bytes(self) -> usize {
        self.len as usize * self.count as usize
    }

    /// The offsets from the lowest to the highest, if each block reaches `gap` bytes past its length.
    #[inline]
    pub fn hull(self, gap: usize) -> Option<Range<usize>> {
        let last =
            self.offset.checked_add_signed(self.stride.checked_mul(self.count.checked_sub(1)? as isize)?)?;
        Some(last.min(self.offset)..last.max(self.offset).checked_add(self.len as usize + gap)?)
    }

    /// Takes in another block, if it follows at the stride.
    #[inline]
    fn extend(&mut self, offset: usize, len: usize) -> bool {
        let distance = offset.wrapping_sub(self.offset) as isize;
        let stride = if self.count == 1 { distance } else { self.stride };
        let follows = len == self.len as usize && stride.checked_mul(self.count as isize) == Some(distance);
        if follows {
            (self.stride, self.count) = (stride, self.count + 1);
        }
        follows
    }
}

impl Place {
    /// `len` bytes in a row.
    #[inline(always)]
    pub fn contiguous(offset: usize, len: usize) -> Self {
        Self { offset, len, shape: None }
    }

    /// The same bytes as a buffer, where offset 0 is at `base`.
    #[inline]
    pub(super) fn buffer(&self, base: *mut u8) -> Buffer {
        let start = base.wrapping_add(self.offset);
        match &self.shape {
            None => Buffer::contiguous(start, self.len),
            Some(shape) => Buffer::scattered(start, self.len, shape.clone()),
        }
    }

    /// As [`Shape::runs`], with offsets in the part.
    #[inline]
    pub(super) fn runs(&self, range: Range<usize>, mut visit: impl FnMut(usize, usize) -> bool) {
        match &self.shape {
            None => _ = visit(self.offset.wrapping_add(range.start), range.len()),
            Some(shape) => shape.runs(range, &mut |at, len| visit(self.offset.wrapping_add_signed(at), len)),
        }
    }

    /// Describes the packed bytes from `from` on, in whole `unit`s, for as long as the description alone fits
    /// `room`, or together with the bytes if it `carries` them. Returns how many bytes that is.
    #[inline]
    pub(super) fn cut(
        &self,
        from: usize,
        unit: usize,
        room: usize,
        carries: bool,
        out: &mut Vec<Blocks>,
    ) -> usize {
        out.clear();
        let mut taken = 0;
        self.runs(from..self.len, |offset, len| {
            let Some(left) = room.checked_sub(size_of::<Blocks>() * (out.len() + 1)) else { return false };
            let most = if carries { left.saturating_sub(taken) } else { u32::MAX as usize - taken };
            let part = if len <= most { len } else { most - most % unit };
            if part > 0 && !out.last_mut().is_some_and(|last| last.extend(offset, part)) {
                out.push(Blocks { offset, stride: 0, len: part as u32, count: 1 });
            }
            taken += part;
            part == len
        });
        taken
    }
}
