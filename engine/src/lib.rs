//! Internal to Headway: requests, protocols, progress and waiting.

mod buffer;

pub use buffer::{Buffer, Layout};
