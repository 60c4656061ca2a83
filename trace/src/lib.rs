//! Internal to Headway: records each message at both of its ends, and pairs the two again.
//!
//! Each rank writes one file. A message is known by its sender, its receiver and its number among the
//! messages of that pair, so the pairing is exact whatever order the matches took. This crate knows nothing
//! of frames, requests or how a trace is shown.
//!
//! Read `format` (the bytes of a file), `recorder` and `clock` (a rank's side), `file` (reading one file)
//! and then `pairing` (a whole job).

mod clock;
mod file;
mod format;
mod pairing;
mod recorder;

pub use file::{Ending, Fault, Problem};
pub use format::{End, Identity};
pub use pairing::{Message, RankTrace, Received, Sent, Trace};
pub use recorder::Recorder;
