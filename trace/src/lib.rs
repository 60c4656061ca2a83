//! Internal to Headway: records each message at both of its ends, and links the two again.
//!
//! Each rank writes one file. A message is known by its sender, its receiver and its number among the
//! messages of that pair, so a link is exact whatever order the matches took. This crate knows nothing
//! of frames, requests or how a trace is shown.
//!
//! Read `format` (the bytes of a file), `recorder` and `clock` (a rank's side), `file` (reading one file)
//! and then `link` (a whole job).

mod clock;
mod file;
mod format;
mod link;
mod recorder;

pub use file::{Ending, Fault, Problem};
pub use format::{End, Identity};
pub use link::{Message, RankTrace, Received, Sent, Trace};
pub use recorder::Recorder;
