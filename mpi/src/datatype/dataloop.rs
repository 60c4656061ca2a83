//! What commit compiles: the bytes of an element as a few nested loops, with neighbours merged.
//!
//! A dataloop knows bytes only. It shares the dataloops of the types it is built from, so it is never larger
//! than the description, and every level can find a packed offset by division or binary search.

use std::sync::Arc;

use super::{Class, Constructor, Datatype, Field, Predefined};

/// A committed type as the engine sees it.
pub(super) struct Compiled {
    pub dataloop: Dataloop,
    pub extent: isize,
    /// The named type that all its values have, if there is one.
    pub uniform: Option<Predefined>,
}

/// Offsets wrap: the sum along any path to a byte is inside the type's checked true bounds.
#[derive(Clone)]
pub(super) struct Dataloop {
    /// Packed bytes. Only a whole type's dataloop may be empty, and then it is a `Run`.
    pub size: usize,
    pub offset: isize,
    pub form: Form,
}

#[derive(Clone)]
pub(super) enum Form {
    /// `size` bytes in a row.
    Run,
    /// `size / inner.size` copies of `inner`, two or more.
    Repeat { stride: isize, inner: Arc<Dataloop> },
    /// A copy of `inner` at each offset.
    Scatter { offsets: Arc<[isize]>, inner: Arc<Dataloop> },
    /// Runs of differing lengths.
    Runs(Arc<[Part<isize>]>),
    /// Anything else.
    Sequence(Arc<[Part<Dataloop>]>),
}

/// A member of a list, which ends at packed offset `end`.
pub(super) struct Part<T> {
    pub end: usize,
    pub item: T,
}

impl Compiled {
    #[inline(never)]
    pub fn new(datatype: &Datatype) -> Compiled {
        let mut uniform = datatype.predefined();
        if uniform.is_none() {
            datatype.for_parts(|_, part| {
                uniform = part.compiled().uniform.filter(|&own| uniform.is_none_or(|so_far| so_far == own));
                uniform.is_some()
            });
        }
        Compiled { dataloop: Dataloop::of(datatype), extent: datatype.extent(), uniform }
    }

    /// The most memory that compiling takes, beyond a fixed amount.
    pub fn most_bytes(constructor: &Constructor) -> usize {
        // A member of a list is there while the list is merged, in the result, and as what a loop repeats.
        let member = 3 * size_of::<Part<Dataloop>>() + 4 * size_of::<usize>();
        match constructor {
            Constructor::Indexed { blocks, .. } => blocks.len() * member,
            Constructor::Struct(fields) => fields.len() * member,
            Constructor::IndexedBlock { displacements, .. } => size_of_val(&displacements[..]),
            _ => 0,
        }
    }

    /// Where `count` elements start, if they are one run of bytes.
    pub fn run(&self, count: usize) -> Option<isize> {
        let joined = count <= 1 || self.dataloop.size == 0 || self.extent == self.dataloop.size as isize;
        (count == 0 || (self.dataloop.is_run() && joined)).then_some(self.dataloop.offset)
    }
}

impl Dataloop {
    fn of(datatype: &Datatype) -> Dataloop {
        let node = datatype.node();
        let block = |len: usize, offset: Option<isize>, element: &Datatype| {
            // A displacement can have overflowed only where no byte uses it.
            element.compiled().dataloop.clone().repeated(len, element.extent()).shifted(offset.unwrap_or(0))
        };
        let fields = |fields: &[Field]| {
            Dataloop::list(fields.iter().map(|f| block(f.count, Some(f.offset), &f.datatype)))
        };
        match &node.constructor {
            _ if datatype.size() == 0 => Dataloop::run(0),
            Constructor::Predefined(predefined) => match predefined.class() {
                Class::Pair(value, index) => fields(&Field::pair(value, index)),
                _ => Dataloop::run(datatype.size()),
            },
            Constructor::Contiguous { count, element } => block(*count, None, element),
            Constructor::Vector { count, block: len, stride, unit, element } => {
                block(*len, None, element).repeated(*count, unit.bytes(*stride, element).unwrap_or(0))
            }
            Constructor::Indexed { blocks, displacements, unit, element } => Dataloop::list(
                blocks
                    .iter()
                    .zip(displacements)
                    .map(|(&len, &at)| block(len, unit.bytes(at, element), element)),
            ),
            Constructor::IndexedBlock { block: len, displacements, unit, element } => {
                let offsets = displacements.iter().map(|&at| unit.bytes(at, element).unwrap_or(0));
                block(*len, None, element).scattered(offsets.collect())
            }
            Constructor::Struct(members) => fields(members),
            other => {
                let same = node.equivalent.as_ref().or(other.element());
                same.expect("the remaining constructors wrap one type").compiled().dataloop.clone()
            }
        }
    }

    fn run(size: usize) -> Dataloop {
        Dataloop { size, offset: 0, form: Form::Run }
    }

    pub fn is_run(&self) -> bool {
        matches!(self.form, Form::Run)
    }

    fn shifted(self, by: isize) -> Dataloop {
        Dataloop { offset: self.offset.wrapping_add(by), ..self }
    }

    fn repeated(self, count: usize, stride: isize) -> Dataloop {
        let size = self.size * count;
        let continues = match &self.form {
            Form::Run => stride == self.size as isize,
            Form::Repeat { stride: step, inner } => {
                step.checked_mul((self.size / inner.size) as isize) == Some(stride)
            }
            _ => false,
        };
        match size {
            0 => Dataloop::run(0),
            _ if count == 1 || continues => Dataloop { size, ..self },
            _ => Dataloop { size, offset: 0, form: Form::Repeat { stride, inner: Arc::new(self) } },
        }
    }

    /// A copy at each offset, of which there is at least one.
    fn scattered(self, offsets: Arc<[isize]>) -> Dataloop {
        let stride = offsets.get(1).map_or(0, |second| second.wrapping_sub(offsets[0]));
        if offsets.windows(2).all(|pair| pair[1].wrapping_sub(pair[0]) == stride) {
            return self.repeated(offsets.len(), stride).shifted(offsets[0]);
        }
        let size = self.size * offsets.len();
        Dataloop { size, offset: 0, form: Form::Scatter { offsets, inner: Arc::new(self) } }
    }

    /// The dataloops one after another; at least one is not empty.
    fn list(dataloops: impl ExactSizeIterator<Item = Dataloop>) -> Dataloop {
        let mut merged: Vec<Dataloop> = Vec::with_capacity(dataloops.len());
        for dataloop in dataloops.filter(|dataloop| dataloop.size > 0) {
            match merged.last_mut() {
                Some(last)
                    if last.is_run()
                        && dataloop.is_run()
                        && last.offset.wrapping_add_unsigned(last.size) == dataloop.offset =>
                {
                    last.size += dataloop.size;
                }
                _ => merged.push(dataloop),
            }
        }
        if merged.len() == 1 {
            return merged.remove(0);
        }
        let all_runs = merged.iter().all(Dataloop::is_run);
        if all_runs && merged.iter().all(|dataloop| dataloop.size == merged[0].size) {
            return Dataloop::run(merged[0].size)
                .scattered(merged.iter().map(|dataloop| dataloop.offset).collect());
        }
        let mut end = 0;
        let parts = merged.into_iter().map(|item| {
            end += item.size;
            Part { end, item }
        });
        let form = if all_runs {
            Form::Runs(parts.map(|Part { end, item }| Part { end, item: item.offset }).collect())
        } else {
            Form::Sequence(parts.collect())
        };
        Dataloop { size: end, offset: 0, form }
    }
}
