//! Runs a dataloop over any range of packed bytes, in either direction.
//!
//! With `PACK` bytes move from `memory` to `packed`, and otherwise back. Every function here has the
//! same safety contract: the packed range lies within what the dataloop describes, each byte that it maps
//! to is valid for the access, and the two sides do not overlap.

use std::mem::MaybeUninit;
use std::ptr;

use headway_engine::Layout;
use headway_transport::{copy, copy_in};

use super::dataloop::{Compiled, Dataloop, Form, Part};

/// Elements up to this size and stride are copied a field at a time, [`BATCH`] elements at once, which
/// chooses a loop once per field and not once per element. A batch stays in the first-level cache.
const SMALL_ELEMENT: usize = 256;
const BATCH: usize = 64;
/// From this length `memcpy` may use `rep movsb`, which [`copy`] and [`copy_in`] avoid where it is slow. For a shorter
/// block they would only add a call.
const LONG_BLOCK: usize = 2 << 10;

impl Layout for Compiled {
    unsafe fn pack(&self, base: *const u8, offset: usize, out: &mut [MaybeUninit<u8>]) {
        let range = Range { skip: offset, len: out.len(), packed: out.as_mut_ptr().cast() };
        // SAFETY: the trait's contract is this module's, and packing only reads `base`.
        unsafe { repeat::<true>(&self.dataloop, base.cast_mut(), self.extent, range) }
    }

    unsafe fn unpack(&self, base: *mut u8, offset: usize, bytes: &[u8]) {
        let range = Range { skip: offset, len: bytes.len(), packed: bytes.as_ptr().cast_mut() };
        // SAFETY: the trait's contract is this module's, and unpacking only reads `bytes`.
        unsafe { repeat::<false>(&self.dataloop, base, self.extent, range) }
    }
}

/// `len` bytes at `packed`, which are those from `skip` on of some dataloop's packed form.
#[derive(Clone, Copy)]
struct Range {
    skip: usize,
    len: usize,
    packed: *mut u8,
}

impl Range {
    /// Splits off up to `most` bytes, which begin `skip` bytes into a part of the dataloop.
    #[inline]
    fn take(&mut self, skip: usize, most: usize) -> Range {
        let taken = Range { skip, len: self.len.min(most), packed: self.packed };
        *self = Range {
            skip: self.skip + taken.len,
            len: self.len - taken.len,
            packed: self.packed.wrapping_add(taken.len),
        };
        taken
    }
}

#[inline(always)]
fn step(memory: *mut u8, index: usize, stride: isize) -> *mut u8 {
    memory.wrapping_offset((index as isize).wrapping_mul(stride))
}

/// Copies a range of one dataloop.
unsafe fn one<const PACK: bool>(dataloop: &Dataloop, memory: *mut u8, range: Range) {
    let memory = memory.wrapping_offset(dataloop.offset);
    // SAFETY: each arm hands the contract on to the parts of the dataloop that the range covers.
    unsafe {
        match &dataloop.form {
            Form::Run => run::<PACK>(memory.wrapping_add(range.skip), range),
            Form::Repeat { stride, inner } => repeat::<PACK>(inner, memory, *stride, range),
            Form::Scatter { offsets, inner } => {
                let place = |index: usize| memory.wrapping_offset(offsets[index]);
                copies::<PACK>(inner, range, place, |first, count, packed| {
                    let (offsets, start) =
                        (&offsets[first..first + count], memory.wrapping_offset(inner.offset));
                    if inner.is_run() {
                        let place = |index| start.wrapping_offset(*offsets.get_unchecked(index));
                        blocks::<PACK>(inner.size, count, place, packed, inner.size);
                    } else {
                        each::<PACK>(inner, count, |index| place(first + index), packed);
                    }
                });
            }
            Form::Runs(parts) => list(parts, range, |&offset, range| {
                run::<PACK>(memory.wrapping_offset(offset).wrapping_add(range.skip), range);
            }),
            Form::Sequence(parts) => {
                list(parts, range, |dataloop, range| one::<PACK>(dataloop, memory, range))
            }
        }
    }
}

#[inline(always)]
fn list<T>(parts: &[Part<T>], mut range: Range, mut visit: impl FnMut(&T, Range)) {
    let first = if range.skip == 0 { 0 } else { parts.partition_point(|part| part.end <= range.skip) };
    let mut skip = range.skip - first.checked_sub(1).map_or(0, |before| parts[before].end);
    for part in &parts[first..] {
        if range.len == 0 {
            break;
        }
        visit(&part.item, range.take(skip, part.end - range.skip));
        skip = 0;
    }
}

/// Copies a range of copies of `dataloop` that lie `stride` apart.
unsafe fn repeat<const PACK: bool>(dataloop: &Dataloop, memory: *mut u8, stride: isize, range: Range) {
    let place = |index| step(memory, index, stride);
    // SAFETY: the contract holds for each copy, and `copies` names only those inside the range.
    unsafe {
        copies::<PACK>(dataloop, range, place, |first, count, packed| {
            let start = place(first);
            if dataloop.is_run() {
                strided::<PACK>(
                    dataloop.size,
                    count,
                    start.wrapping_offset(dataloop.offset),
                    stride,
                    packed,
                    dataloop.size,
                );
            } else if count >= 4 && dataloop.size.max(stride.unsigned_abs()) <= SMALL_ELEMENT {
                for done in (0..count).step_by(BATCH) {
                    let batch = Batch { count: BATCH.min(count - done), stride, pitch: dataloop.size };
                    batch.copy::<PACK>(dataloop, step(start, done, stride), packed.add(done * dataloop.size));
                }
            } else {
                each::<PACK>(dataloop, count, |index| step(start, index, stride), packed);
            }
        });
    }
}

/// Copies the parts of copies at either end of the range, and leaves the rest to `whole(first, count, packed)`.
#[inline(always)]
unsafe fn copies<const PACK: bool>(
    dataloop: &Dataloop,
    mut range: Range,
    place: impl Fn(usize) -> *mut u8,
    whole: impl FnOnce(usize, usize, *mut u8),
) {
    if range.len == 0 {
        return;
    }
    let (mut index, skip) =
        if range.skip == 0 { (0, 0) } else { (range.skip / dataloop.size, range.skip % dataloop.size) };
    if skip > 0 {
        // SAFETY: this is the part of copy `index` inside the range.
        unsafe { one::<PACK>(dataloop, place(index), range.take(skip, dataloop.size - skip)) };
        index += 1;
    }
    let count = range.len / dataloop.size;
    if count > 0 {
        whole(index, count, range.take(0, count * dataloop.size).packed);
    }
    if range.len > 0 {
        // SAFETY: what is left is the start of the next copy.
        unsafe { one::<PACK>(dataloop, place(index + count), range.take(0, dataloop.size)) };
    }
}

#[inline(always)]
unsafe fn each<const PACK: bool>(
    dataloop: &Dataloop,
    count: usize,
    place: impl Fn(usize) -> *mut u8,
    packed: *mut u8,
) {
    for index in 0..count {
        // SAFETY: the caller's range holds `count` whole copies.
        unsafe {
            one::<PACK>(
                dataloop,
                place(index),
                Range { skip: 0, len: dataloop.size, packed: packed.add(index * dataloop.size) },
            )
        };
    }
}

/// `count` whole elements, `stride` apart in memory and `pitch` apart when packed.
#[derive(Clone, Copy)]
struct Batch {
    count: usize,
    stride: isize,
    pitch: usize,
}

impl Batch {
    /// Copies the same part, `dataloop`, of every element.
    unsafe fn copy<const PACK: bool>(self, dataloop: &Dataloop, memory: *mut u8, packed: *mut u8) {
        let memory = memory.wrapping_offset(dataloop.offset);
        let whole = Range { skip: 0, len: dataloop.size, packed };
        // SAFETY: every part of the dataloop is visited once, at its own place on both sides.
        unsafe {
            let column = |memory, range: Range| {
                strided::<PACK>(range.len, self.count, memory, self.stride, range.packed, self.pitch);
            };
            match &dataloop.form {
                Form::Run => column(memory, whole),
                Form::Repeat { stride, inner } => {
                    for index in 0..dataloop.size / inner.size {
                        self.copy::<PACK>(
                            inner,
                            step(memory, index, *stride),
                            packed.add(index * inner.size),
                        );
                    }
                }
                Form::Scatter { offsets, inner } => {
                    for (index, &offset) in offsets.iter().enumerate() {
                        self.copy::<PACK>(
                            inner,
                            memory.wrapping_offset(offset),
                            packed.add(index * inner.size),
                        );
                    }
                }
                Form::Runs(parts) => {
                    list(parts, whole, |&offset, range| column(memory.wrapping_offset(offset), range))
                }
                Form::Sequence(parts) => {
                    list(parts, whole, |dataloop, range| self.copy::<PACK>(dataloop, memory, range.packed))
                }
            }
        }
    }
}

#[inline(never)]
unsafe fn strided<const PACK: bool>(
    len: usize,
    count: usize,
    memory: *mut u8,
    stride: isize,
    packed: *mut u8,
    pitch: usize,
) {
    // SAFETY: the caller's blocks, unchanged.
    unsafe { blocks::<PACK>(len, count, |index| step(memory, index, stride), packed, pitch) }
}

#[inline(always)]
unsafe fn run<const PACK: bool>(memory: *mut u8, range: Range) {
    // SAFETY: the caller's block, unchanged.
    unsafe { blocks::<PACK>(range.len, 1, |_| memory, range.packed, 0) }
}

/// Copies `count` blocks of `len` bytes. A short block is one or two moves of a fixed width, which may
/// overlap each other but never leave the block.
// With no optimiser, inlining would put all these loops in each frame of a deep type's recursion.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn blocks<const PACK: bool>(
    len: usize,
    count: usize,
    place: impl Fn(usize) -> *mut u8,
    packed: *mut u8,
    pitch: usize,
) {
    macro_rules! moves {
        ($width:expr, $($at:expr),+) => {
            for index in 0..count {
                let (memory, packed) = (place(index), packed.add(index * pitch));
                let (from, to) = if PACK { (memory, packed) } else { (packed, memory) };
                $(ptr::copy_nonoverlapping(from.add($at), to.add($at), $width);)+
            }
        };
    }
    // SAFETY: in each arm the moves cover bytes 0 to `len` of a block and no others.
    unsafe {
        match len {
            1 => moves!(1, 0),
            2..4 => moves!(2, 0, len - 2),
            4 => moves!(4, 0),
            5..8 => moves!(4, 0, len - 4),
            8 => moves!(8, 0),
            9..16 => moves!(8, 0, len - 8),
            16 => moves!(16, 0),
            17..=32 => moves!(16, 0, len - 16),
            33..=64 => moves!(32, 0, len - 32),
            65..=128 => moves!(64, 0, len - 64),
            129..LONG_BLOCK => moves!(len, 0),
            _ => {
                for index in 0..count {
                    let (memory, packed) = (place(index), packed.add(index * pitch));
                    if PACK { copy(memory, packed, len) } else { copy_in(packed, memory, len) }
                }
            }
        }
    }
}
