//! An operation bound to a datatype.

use std::sync::Arc;

use super::Function;
use super::user::User;
use crate::datatype::Datatype;

/// Its buffers are laid out by its datatype, at any alignment.
#[derive(Clone)]
pub struct Kernel(pub(super) Code);

#[derive(Clone)]
pub(super) enum Code {
    /// `function` sees `each` values in every element.
    Native {
        function: Function,
        each: usize,
    },
    User(Arc<User>, Datatype),
}

impl Kernel {
    /// `inout[i] = input[i] op inout[i]`.
    ///
    /// # Safety
    /// Each address holds `count` elements, and the two do not overlap.
    #[inline]
    pub unsafe fn apply(&self, input: *const u8, inout: *mut u8, count: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.combine(input, inout, inout, count) }
    }

    /// `out[i] = a[i] op b[i]`. For a user operation `out == b` is cheapest: other forms cost a copy.
    ///
    /// # Safety
    /// Each address holds `count` elements. `a` and `b` do not overlap, and `out` is one of them or
    /// overlaps neither.
    #[inline]
    pub unsafe fn combine(&self, a: *const u8, b: *const u8, out: *mut u8, count: usize) {
        // SAFETY: the caller's promise, and the code was chosen for this type.
        unsafe {
            match &self.0 {
                Code::Native { function, each } => function(a, b, out, count * each),
                Code::User(user, datatype) => user.combine(a, b, out, count, datatype),
            }
        }
    }
}
