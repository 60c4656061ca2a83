//! Tagged messages: sends, receives and probes.
//!
//! `protocol` runs in the lane, as a client of the core. `context` has the calls, which take the lane.

pub mod context;
pub mod protocol;
