//! The types in which C's arguments arrive.
//!
//! Pointers become these types only at an export, where the standard makes the caller answer for their
//! extent. That promise is what the `unsafe` blocks here rest on, so a chapter must give a length
//! that the caller stated and no other.

mod attribute;
mod callback;
pub mod envelope;
pub mod mpich;
mod number;
mod plain;
mod pointers;
mod status;
mod text;

pub use attribute::{AttributeIn, AttributeOut, AttributeValue};
pub use callback::{Callback, NO_CONVERSION};
pub use mpich::Abi;
pub use number::{Aint, Count, Number};
pub use plain::{Plain, is_data};
pub use pointers::{Address, Array, ArrayOut, FIRST_PAGE, Out, collect, required};
pub use status::{CStatus, StatusOut, StatusesOut};
pub use text::{Text, TextOut};

use crate::handles::{InfoHandle, RequestHandle};

/// Which of a collective's three forms was called.
#[derive(Clone, Copy)]
pub enum Form<'a> {
    Blocking,
    Nonblocking(Out<'a, RequestHandle>),
    Persistent(InfoHandle, Out<'a, RequestHandle>),
}
