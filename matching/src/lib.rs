//! Internal to Headway: pairs receives with messages.
//!
//! It knows nothing of I/O or clocks. Read [`Pattern`] first. [`Ordered`] keeps MPI's order, with both
//! wildcards, for one thread at a time. [`exact`] is the lock-free table for when all that is waived.

pub mod exact;
mod ordered;
mod pattern;

pub use ordered::Ordered;
pub use pattern::Pattern;
