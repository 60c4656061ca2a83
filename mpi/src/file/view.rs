//! Which bytes of a file a rank sees. A *place* counts the bytes of the view, and an *offset* those of the file.

use std::ops::Range;
use std::sync::Arc;

use super::representation::{self, Converter};
use crate::datatype::{Datatype, Element};
use crate::error::{Result, error};

/// The part of a file that a rank sees: the data of copies of `filetype`, laid end to end from `displacement` on.
#[derive(Clone, Debug)]
pub struct FileView {
    /// In bytes. `None` is where the shared pointer stands, in a sequential file.
    pub displacement: Option<u64>,
    /// What positions count.
    pub etype: Datatype,
    /// Some etypes, with holes between them.
    pub filetype: Datatype,
    /// `native`, `external32`, or a name that has been registered.
    pub representation: String,
}

impl FileView {
    /// Native values of `T`, with no holes, from the byte `displacement` on.
    pub fn of<T: Element>(displacement: u64) -> Self {
        let (etype, filetype) = (T::datatype().clone(), T::datatype().clone());
        Self { displacement: Some(displacement), etype, filetype, representation: "native".into() }
    }
}

pub(super) struct View {
    pub given: FileView,
    pub converter: Option<Arc<dyn Converter>>,
    /// The bytes of an etype in the file.
    pub unit: u64,
    /// The filetype in the file's representation.
    tile: Datatype,
    ascends: bool,
}

impl View {
    pub fn new(given: FileView, is_writable: bool) -> Result<Self> {
        let converter = representation::find(&given.representation)?;
        let stored = |datatype| representation::stored(converter.as_deref(), datatype);
        let (etype, tile) = (stored(&given.etype)?, stored(&given.filetype)?);
        tile.try_commit()?;
        let (unit, size) = (etype.size(), tile.size());
        if !size.is_multiple_of(unit) {
            return Err(error!(Type, "a filetype of {size} bytes is not made of etypes of {unit}"));
        }
        let ascends =
            check_order(&etype, "etype", is_writable).and(check_order(&tile, "filetype", is_writable))?;
        Ok(Self { given, converter, unit: unit as u64, tile, ascends })
    }

    fn displacement(&self) -> u64 {
        self.given.displacement.unwrap_or(0)
    }

    pub fn is_empty(&self) -> bool {
        self.tile.size() == 0
    }

    /// The places of `len` bytes from `position` on, if they all have offsets.
    pub fn places(&self, position: u64, len: u64) -> Result<Range<u64>> {
        let start = position.saturating_mul(self.unit);
        let end = start.saturating_add(len);
        match len == 0 || self.has_offset(end - 1) {
            true => Ok(start..end),
            false => {
                Err(error!(Argument, "{len} bytes at position {position} lie past the largest offset, 2^63"))
            }
        }
    }

    fn has_offset(&self, place: u64) -> bool {
        let (tiles, span) = (place / self.tile.size().max(1) as u64, self.tile.true_span());
        let start = i128::from(self.displacement()) + i128::from(tiles) * self.tile.extent() as i128;
        place < 1 << 62 && start + span.offset as i128 + (span.len as i128) < i64::MAX.into()
    }

    /// Visits the offset and length of each run in `places`, until `visit` says `false`.
    pub fn for_runs(&self, places: Range<u64>, mut visit: impl FnMut(u64, usize) -> bool) {
        let (range, start) = (places.start as usize..places.end as usize, self.displacement());
        if !range.is_empty() {
            self.tile.for_runs(range, &mut |offset, len| visit(start + offset as u64, len));
        }
    }

    /// The offset of a place that has one.
    pub fn offset(&self, place: u64) -> u64 {
        let mut found = self.displacement();
        self.for_runs(place..place + u64::from(!self.is_empty()), |offset, _| {
            found = offset;
            false
        });
        found
    }

    /// Whether each of `places` has a higher offset than the one before.
    pub fn ascends(&self, places: &Range<u64>) -> bool {
        let tile = |place| place / self.tile.size() as u64;
        places.is_empty()
            || self.ascends && (self.tile.repeats_in_order(2) || tile(places.start) == tile(places.end - 1))
    }

    /// The first of `places` that lies at `offset` or beyond, or else their end.
    pub fn first_from(&self, offset: u64, Range { mut start, mut end }: Range<u64>) -> u64 {
        while start < end {
            let middle = start.midpoint(end);
            if self.has_offset(middle) && self.offset(middle) < offset {
                start = middle + 1;
            } else {
                end = middle;
            }
        }
        start
    }

    /// The position of the first etype that starts after the last byte of a file of `size`.
    pub fn end_of(&self, size: u64) -> u64 {
        let limit = if self.tile.extent() > 0 { 1 << 62 } else { self.tile.size() as u64 };
        if self.is_empty() { 0 } else { self.first_from(size, 0..limit).div_ceil(self.unit) }
    }
}

/// Refuses displacements that the standard forbids, and tells whether they are also free of overlaps.
fn check_order(datatype: &Datatype, role: &str, is_writable: bool) -> Result<bool> {
    let refuse = |fault| Err(error!(Io, "the displacements of the {role} {fault}"));
    if datatype.size() > 0 && (datatype.true_span().offset < 0 || datatype.extent() < 0) {
        return refuse("must not be negative");
    }
    if datatype.ascends(1) {
        return Ok(true);
    }
    let (mut last, mut decreases) = (0, false);
    datatype.for_runs(0..datatype.size(), &mut |offset, _| {
        decreases = offset < std::mem::replace(&mut last, offset);
        !decreases
    });
    match (decreases, is_writable) {
        (true, _) => refuse("must not decrease; sort them, and put the order into the buffer's datatype"),
        (_, true) => refuse("overlap or decrease, which they may not in a file that is open for writing"),
        _ => Ok(false),
    }
}
