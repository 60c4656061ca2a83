//! What commit compiles: the bytes of an element as a few nested loops, with neighbours merged.
//!
//! A plan knows bytes only. It shares the plans of the types it is built from, so it is never larger
//! than the description, and every level can find a packed offset by division or binary search.

use std::sync::Arc;

use super::{Class, Constructor, Datatype, Field, Predefined};

/// A committed type as the engine sees it.
pub(super) struct Compiled {
    pub plan: Plan,
    pub extent: isize,
    /// The named type that all its values have, if there is one.
    pub uniform: Option<Predefined>,
}

/// Offsets wrap: the sum along any path to a byte is inside the type's checked true bounds.
#[derive(Clone)]
pub(super) struct Plan {
    /// Packed bytes. Only a whole type's plan may be empty, and then it is a `Run`.
    pub size: usize,
    pub offset: isize,
    pub form: Form,
}

#[derive(Clone)]
pub(super) enum Form {
    /// `size` bytes in a row.
    Run,
    /// `size / inner.size` copies of `inner`, two or more.
    Repeat { stride: isize, inner: Arc<Plan> },
    /// A copy of `inner` at each offset.
    Scatter { offsets: Arc<[isize]>, inner: Arc<Plan> },
    /// Runs of differing lengths.
    Runs(Arc<[Part<isize>]>),
    /// Anything else.
    Sequence(Arc<[Part<Plan>]>),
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
        Compiled { plan: Plan::of(datatype), extent: datatype.extent(), uniform }
    }

    /// The most memory that compiling takes, beyond a fixed amount.
    pub fn most_bytes(constructor: &Constructor) -> usize {
        // A member of a list is there while the list is merged, in the result, and as what a loop repeats.
        let member = 3 * size_of::<Part<Plan>>() + 4 * size_of::<usize>();
        match constructor {
            Constructor::Indexed { blocks, .. } => blocks.len() * member,
            Constructor::Struct(fields) => fields.len() * member,
            Constructor::IndexedBlock { displacements, .. } => size_of_val(&displacements[..]),
            _ => 0,
        }
    }

    /// Where `count` elements start, if they are one run of bytes.
    pub fn run(&self, count: usize) -> Option<isize> {
        let joined = count <= 1 || self.plan.size == 0 || self.extent == self.plan.size as isize;
        (count == 0 || (self.plan.is_run() && joined)).then_some(self.plan.offset)
    }
}

impl Plan {
    fn of(datatype: &Datatype) -> Plan {
        let node = datatype.node();
        let block = |len: usize, offset: Option<isize>, element: &Datatype| {
            // A displacement can have overflowed only where no byte uses it.
            element.compiled().plan.clone().repeated(len, element.extent()).shifted(offset.unwrap_or(0))
        };
        let fields =
            |fields: &[Field]| Plan::list(fields.iter().map(|f| block(f.count, Some(f.offset), &f.datatype)));
        match &node.constructor {
            _ if datatype.size() == 0 => Plan::run(0),
            Constructor::Predefined(predefined) => match predefined.class() {
                Class::Pair(value, index) => fields(&Field::pair(value, index)),
                _ => Plan::run(datatype.size()),
            },
            Constructor::Contiguous { count, element } => block(*count, None, element),
            Constructor::Vector { count, block: len, stride, unit, element } => {
                block(*len, None, element).repeated(*count, unit.bytes(*stride, element).unwrap_or(0))
            }
            Constructor::Indexed { blocks, displacements, unit, element } => Plan::list(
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
                same.expect("the remaining constructors wrap one type").compiled().plan.clone()
            }
        }
    }

    fn run(size: usize) -> Plan {
        Plan { size, offset: 0, form: Form::Run }
    }

    pub fn is_run(&self) -> bool {
        matches!(self.form, Form::Run)
    }

    fn shifted(self, by: isize) -> Plan {
        Plan { offset: self.offset.wrapping_add(by), ..self }
    }

    fn repeated(self, count: usize, stride: isize) -> Plan {
        let size = self.size * count;
        let continues = match &self.form {
            Form::Run => stride == self.size as isize,
            Form::Repeat { stride: step, inner } => {
                step.checked_mul((self.size / inner.size) as isize) == Some(stride)
            }
            _ => false,
        };
        match size {
            0 => Plan::run(0),
            _ if count == 1 || continues => Plan { size, ..self },
            _ => Plan { size, offset: 0, form: Form::Repeat { stride, inner: Arc::new(self) } },
        }
    }

    /// A copy at each offset, of which there is at least one.
    fn scattered(self, offsets: Arc<[isize]>) -> Plan {
        let stride = offsets.get(1).map_or(0, |second| second.wrapping_sub(offsets[0]));
        if offsets.windows(2).all(|pair| pair[1].wrapping_sub(pair[0]) == stride) {
            return self.repeated(offsets.len(), stride).shifted(offsets[0]);
        }
        let size = self.size * offsets.len();
        Plan { size, offset: 0, form: Form::Scatter { offsets, inner: Arc::new(self) } }
    }

    /// The plans one after another; at least one is not empty.
    fn list(plans: impl ExactSizeIterator<Item = Plan>) -> Plan {
        let mut merged: Vec<Plan> = Vec::with_capacity(plans.len());
        for plan in plans.filter(|plan| plan.size > 0) {
            match merged.last_mut() {
                Some(last)
                    if last.is_run()
                        && plan.is_run()
                        && last.offset.wrapping_add_unsigned(last.size) == plan.offset =>
                {
                    last.size += plan.size;
                }
                _ => merged.push(plan),
            }
        }
        if merged.len() == 1 {
            return merged.remove(0);
        }
        let all_runs = merged.iter().all(Plan::is_run);
        if all_runs && merged.iter().all(|plan| plan.size == merged[0].size) {
            return Plan::run(merged[0].size).scattered(merged.iter().map(|plan| plan.offset).collect());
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
        Plan { size: end, offset: 0, form }
    }
}
