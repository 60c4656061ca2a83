//! A rank's pieces within an aggregator's range, in a form that is short when they are regular.

use std::mem::MaybeUninit;
use std::ops::Range;

use headway_engine::Layout;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// `count` runs of `len` bytes, `step` apart from `start` on, which follow `before` bytes of other runs.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Stride {
    start: u32,
    len: u32,
    step: u32,
    count: u32,
    before: u32,
}

impl Stride {
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    fn span(&self) -> Range<usize> {
        self.start as usize..(self.start + (self.count - 1) * self.step + self.len) as usize
    }
}

/// Ascending runs.
#[derive(Clone, Default)]
pub(super) struct Strides(pub Vec<Stride>);

impl Strides {
    #[inline]
    pub fn push(&mut self, start: u32, len: u32) {
        match self.0.last_mut() {
            Some(last)
                if last.len == len && last.count > 1 && start - last.start == last.count * last.step =>
            {
                last.count += 1;
            }
            Some(last) if last.count == 1 && last.start + last.len == start => last.len += len,
            Some(last) if last.count == 1 && last.len == len => {
                (last.step, last.count) = (start - last.start, 2)
            }
            _ => self.0.push(Stride { start, len, step: 0, count: 1, before: self.bytes() as u32 }),
        }
    }

    pub fn bytes(&self) -> usize {
        self.0.last().map_or(0, |last| (last.before + last.count * last.len) as usize)
    }

    /// From the first byte to just past the last.
    pub fn span(&self) -> Option<Range<usize>> {
        Some(self.0.first()?.span().start..self.0.last()?.span().end)
    }

    /// Visits the runs of `len` packed bytes from `offset` on: where each starts, and which of those bytes it has.
    #[inline]
    fn visit(&self, offset: usize, len: usize, mut visit: impl FnMut(usize, Range<usize>)) {
        let (first, mut done) =
            (self.0.partition_point(|it| it.before as usize <= offset).saturating_sub(1), 0);
        for stride in &self.0[first..] {
            let (skipped, run) = (offset + done - stride.before as usize, stride.len as usize);
            let mut within = skipped % run;
            for index in skipped / run..stride.count as usize {
                if done == len {
                    return;
                }
                let taken = (run - within).min(len - done);
                visit(stride.start as usize + index * stride.step as usize + within, done..done + taken);
                (done, within) = (done + taken, 0);
            }
            if done == len {
                return;
            }
        }
    }
}

impl Layout for Strides {
    unsafe fn pack(&self, base: *const u8, offset: usize, out: &mut [MaybeUninit<u8>]) {
        let to = out.as_mut_ptr().cast::<u8>();
        // SAFETY: the caller vouches for the runs, and each part lies within `out`.
        self.visit(offset, out.len(), |at, part| unsafe {
            base.add(at).copy_to_nonoverlapping(to.add(part.start), part.len());
        });
    }

    unsafe fn unpack(&self, base: *mut u8, offset: usize, bytes: &[u8]) {
        // SAFETY: as above.
        self.visit(offset, bytes.len(), |at, part| unsafe {
            base.add(at).copy_from_nonoverlapping(bytes.as_ptr().add(part.start), part.len());
        });
    }
}

/// Which bytes of a range some rank has written: a bit for each.
#[derive(Default)]
pub(super) struct Coverage(Vec<u64>);

impl Coverage {
    /// Becomes that of `lists`, which all end by `end`.
    pub fn set<'a>(&mut self, lists: impl Iterator<Item = &'a Strides>, end: usize) {
        self.0.clear();
        self.0.resize(end / 64 + 1, 0);
        for list in lists {
            list.visit(0, list.bytes(), |start, part| self.mark(start, start + part.len() - 1));
        }
    }

    #[inline]
    fn mark(&mut self, first: usize, last: usize) {
        let (head, tail) = (u64::MAX << (first % 64), u64::MAX >> (63 - last % 64));
        match &mut self.0[first / 64..=last / 64] {
            [only] => *only |= head & tail,
            [low, middle @ .., high] => {
                (*low, *high) = (*low | head, *high | tail);
                middle.fill(u64::MAX);
            }
            [] => {}
        }
    }

    /// The first byte from `start` on that is covered, or that is not.
    fn find(&self, start: usize, covered: bool) -> Option<usize> {
        let (flip, mut mask) = (if covered { 0 } else { u64::MAX }, u64::MAX << (start % 64));
        (start / 64..self.0.len()).find_map(|index| {
            let word = (self.0[index] ^ flip) & std::mem::replace(&mut mask, u64::MAX);
            (word != 0).then(|| index * 64 + word.trailing_zeros() as usize)
        })
    }

    /// The longest runs that are covered.
    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        let after = |end| self.find(end, true).and_then(|start| Some(start..self.find(start, false)?));
        std::iter::successors(after(0), move |run| after(run.end))
    }
}
