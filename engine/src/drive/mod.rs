//! Who drives the lane, and what the others do meanwhile.
//!
//! `entry` takes the lane, and `round` makes one round of progress. `wait` is the one waiting routine, `visit` is
//! what it does for other lanes, and `helper` is the engine's own threads.
//! `report` says what a rank is stuck on when time runs out.

mod entry;
mod helper;
mod report;
mod round;
mod visit;
mod wait;

pub use helper::is_engine_thread;
