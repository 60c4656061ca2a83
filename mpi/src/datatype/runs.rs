//! Lists the runs of bytes in any range of a dataloop, for memory that is in another process.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

use headway_engine::Layout;
use headway_engine::window::{Place, Shape};

use super::dataloop::{Compiled, Dataloop, Form, Part};
use super::{Datatype, Predefined};

type Visit<'a> = &'a mut dyn FnMut(isize, usize) -> bool;

impl Shape for Compiled {
    fn runs(&self, range: Range<usize>, visit: Visit<'_>) {
        copies(&self.dataloop, |index| (index as isize).wrapping_mul(self.extent), range, visit);
    }
}

/// Each function here tells whether `visit` wants more.
fn one(dataloop: &Dataloop, at: isize, range: Range<usize>, visit: Visit<'_>) -> bool {
    let at = at.wrapping_add(dataloop.offset);
    match &dataloop.form {
        Form::Run => visit(at.wrapping_add_unsigned(range.start), range.len()),
        Form::Repeat { stride, inner } => {
            copies(inner, |index| at.wrapping_add((index as isize).wrapping_mul(*stride)), range, visit)
        }
        Form::Scatter { offsets, inner } => {
            copies(inner, |index| at.wrapping_add(offsets[index]), range, visit)
        }
        Form::Runs(parts) => list(parts, range, |&offset, range| {
            visit(at.wrapping_add(offset).wrapping_add_unsigned(range.start), range.len())
        }),
        Form::Sequence(parts) => list(parts, range, |dataloop, range| one(dataloop, at, range, visit)),
    }
}

/// What `range` covers of `member`, counted from the member's start.
fn within(range: &Range<usize>, member: Range<usize>) -> Range<usize> {
    range.start.saturating_sub(member.start)..range.end.min(member.end) - member.start
}

fn copies(
    dataloop: &Dataloop,
    place: impl Fn(usize) -> isize,
    range: Range<usize>,
    visit: Visit<'_>,
) -> bool {
    let size = dataloop.size;
    (range.start / size..range.end.div_ceil(size))
        .all(|index| one(dataloop, place(index), within(&range, index * size..(index + 1) * size), visit))
}

fn list<T>(parts: &[Part<T>], range: Range<usize>, mut visit: impl FnMut(&T, Range<usize>) -> bool) -> bool {
    let first = parts.partition_point(|part| part.end <= range.start);
    let start = |index: usize| index.checked_sub(1).map_or(0, |before| parts[before].end);
    (first..parts.len())
        .take_while(|&index| start(index) < range.end)
        .all(|index| visit(&parts[index].item, within(&range, start(index)..parts[index].end)))
}

/// Values with padding inside, each as one run that starts where the value does.
struct Values {
    bytes: Arc<Compiled>,
    size: usize,
}

impl Layout for Values {
    unsafe fn pack(&self, base: *const u8, offset: usize, out: &mut [MaybeUninit<u8>]) {
        // SAFETY: the caller's promise.
        unsafe { self.bytes.pack(base, offset, out) }
    }

    unsafe fn unpack(&self, base: *mut u8, offset: usize, bytes: &[u8]) {
        // SAFETY: the caller's promise.
        unsafe { self.bytes.unpack(base, offset, bytes) }
    }
}

impl Shape for Values {
    fn runs(&self, range: Range<usize>, visit: Visit<'_>) {
        let mut packed = range.start;
        self.bytes.runs(range, &mut |offset, len| {
            let start = packed;
            packed += len;
            let mut values = (start.next_multiple_of(self.size)..packed).step_by(self.size);
            values.all(|value| visit(offset.wrapping_add_unsigned(value - start), self.size))
        });
    }
}

impl Datatype {
    /// The first `len` packed bytes of `count` elements in a window.
    #[inline]
    pub(crate) fn place(&self, count: usize, len: usize) -> Place {
        if self.node().plain {
            return Place::contiguous(0, len);
        }
        match self.compiled().run(count) {
            Some(start) => Place::contiguous(start as usize, len),
            None => Place { offset: 0, len, shape: Some(self.compiled().clone()) },
        }
    }

    /// The same for values of `size` bytes with padding inside, which an accumulate takes one by one.
    pub(crate) fn place_of_values(&self, len: usize, size: usize) -> Place {
        Place { offset: 0, len, shape: Some(Arc::new(Values { bytes: self.compiled().clone(), size })) }
    }

    /// The named type that all its values have, if there is one.
    #[inline]
    pub(crate) fn uniform(&self) -> Option<Predefined> {
        self.predefined().or_else(|| self.compiled().uniform)
    }
}
