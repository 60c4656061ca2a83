//! The calls that start tagged operations. `contexts` makes what they are called on.

mod contexts;
mod message;
mod receiving;
mod sending;

pub use contexts::{Assertions, Context, Contexts, MAX_TAG, Reservation};
pub use message::Message;
pub use sending::SendMode;
