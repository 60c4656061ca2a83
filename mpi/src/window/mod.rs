//! Windows: memory that other ranks read and change with no call by its owner.
//!
//! `parts` lays out the memory, `untyped` is a window as the standard has it, and `typed` and `epoch` are the safe
//! API over that.

mod epoch;
mod hints;
pub(crate) mod parts;
#[cfg(test)]
mod tests;
mod typed;
pub(crate) mod untyped;

pub use epoch::{Epoch, Fetching};
pub use typed::{Exposure, Lock, Window, WindowMemory};
