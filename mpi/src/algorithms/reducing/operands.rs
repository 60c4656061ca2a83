//! The vectors of a reduction, and the arithmetic on them.

use std::panic::{AssertUnwindSafe, catch_unwind};

use headway_engine::Buffer;

use crate::algorithms::call::Call;
use crate::algorithms::link::Link;
use crate::algorithms::scratch::{ALIGN, Address, Scratch};
use crate::datatype::{Datatype, Span};
use crate::error::{Result, error};
use crate::op::{Kernel, Op};

/// One rank's vectors in a reduction.
#[derive(Clone, Copy)]
pub struct Vectors {
    /// Its own values, which are only read unless they are `output` too.
    pub input: Address,
    /// Where its result goes, if it gets one.
    pub output: Address,
    /// The number of elements.
    pub count: usize,
}

/// An operation, and the type of the elements that it combines.
pub struct Arithmetic {
    datatype: Datatype,
    kernel: Kernel,
    user: bool,
    commutative: bool,
    plain: bool,
}

/// Working vectors of one length.
#[derive(Clone, Copy)]
pub(in crate::algorithms) struct Slots {
    first: Address,
    stride: usize,
}

impl Slots {
    /// For work that needs none.
    pub const NONE: Self = Self { first: Address(std::ptr::null_mut()), stride: 0 };

    #[inline(always)]
    pub fn get(self, index: usize) -> Address {
        self.first.offset(index.wrapping_mul(self.stride) as isize)
    }

    /// The slots from `index` on.
    pub fn skip(self, index: usize) -> Self {
        Self { first: self.get(index), ..self }
    }
}

impl Arithmetic {
    /// Checks that `op` is defined for `datatype`, and that memory can hold `count` of those.
    #[inline]
    pub fn new(op: &Op, datatype: &Datatype, count: usize) -> Result<Self> {
        let kernel = op.kernel(datatype)?;
        datatype.span(count)?;
        let (Span { offset, len }, user) = (datatype.true_span(), op.is_user());
        let plain = !user && offset == 0 && len == datatype.size() && len as isize == datatype.extent();
        Ok(Self { kernel, datatype: datatype.clone(), user, commutative: op.is_commutative(), plain })
    }

    #[inline(always)]
    pub(in crate::algorithms) fn is_user(&self) -> bool {
        self.user
    }

    /// Whether the operation is predefined, and the elements lie in memory as they do in a message.
    #[inline(always)]
    pub(in crate::algorithms) fn is_plain(&self) -> bool {
        self.plain
    }

    /// `link`, without its hosts if grouping by host would change the order of the operands and the
    /// operation minds.
    #[inline(always)]
    pub(in crate::algorithms) fn permitted<'a>(&self, link: Link<'a>) -> Link<'a> {
        match link.hosts {
            Some(hosts) if !hosts.is_consecutive() && !self.commutative => link.unplaced(),
            _ => link,
        }
    }

    /// The packed bytes of `count` elements.
    #[inline(always)]
    pub(in crate::algorithms) fn len(&self, count: usize) -> usize {
        count * self.datatype.size()
    }

    /// Element `index` of `vector`.
    #[inline(always)]
    pub(in crate::algorithms) fn at(&self, vector: Address, index: usize) -> Address {
        vector.offset(index as isize * self.datatype.extent())
    }

    #[inline(always)]
    pub(in crate::algorithms) fn buffer(&self, vector: Address, count: usize) -> Buffer {
        if self.plain {
            return Buffer::contiguous(vector.0, self.len(count));
        }
        self.datatype.buffer(vector.0, count).expect("the type and the whole count have been checked")
    }

    /// Makes room for `slots` vectors of `count` elements, laid out as the type says.
    #[inline(always)]
    pub(in crate::algorithms) fn slots(
        &self,
        call: &Call<'_>,
        scratch: &mut Scratch,
        slots: usize,
        count: usize,
    ) -> Slots {
        let (low, len) = self.reach(count);
        let stride = len.saturating_add(ALIGN - 1) & !(ALIGN - 1);
        let start = scratch.reserve(call, stride.saturating_mul(slots));
        Slots { first: start.offset(low.wrapping_neg()), stride }
    }

    /// The lowest offset that an operation may touch, rounded down to keep elements aligned, and the
    /// bytes from there. A program's operation may assign whole structures, padding included.
    #[inline(always)]
    fn reach(&self, count: usize) -> (isize, usize) {
        let datatype = &self.datatype;
        let (extent, Span { offset: data, len }) = (datatype.extent(), datatype.true_span());
        let padding = data.saturating_sub(datatype.lower_bound()).clamp(0, extent.abs());
        let last = (count.saturating_sub(1) as isize).saturating_mul(extent);
        let low = data.saturating_sub(padding).saturating_add(last.min(0)) & !(ALIGN as isize - 1);
        let high = data.saturating_add((len as isize).max(extent.abs())).saturating_add(last.max(0));
        (low, high.abs_diff(low))
    }

    #[inline]
    pub(in crate::algorithms) fn copy(&self, link: &Link<'_>, from: Address, to: Address, count: usize) {
        if from != to {
            link.copy(&self.buffer(from, count), &self.buffer(to, count));
        }
    }

    /// Stores `left · right` in `out`, which may be either operand.
    #[inline(always)]
    pub(in crate::algorithms) fn combine(
        &self,
        link: &Link<'_>,
        (left, right): (Address, Address),
        out: Address,
        count: usize,
    ) {
        // After a failure an operand may be missing.
        if link.call.has_failed() {
            return;
        }
        // SAFETY: each is the program's vector, which whoever runs the collective vouches for, or a
        // slot that a whole message or an earlier step filled.
        let combine = || unsafe { self.kernel.combine(left.0, right.0, out.0, count) };
        // Unwinding from here would free memory that messages are still using.
        if catch_unwind(AssertUnwindSafe(combine)).is_err() {
            link.call.fail(error!(Op, "the reduction's function panicked on rank {}", link.call.team.rank));
        }
    }
}
