//! Internal to Headway: the atomics, fences and locks that the other crates synchronise with.
//!
//! It knows nothing of messages. Everything here has a twin under `--cfg loom`, so that loom checks
//! the shipped code rather than a model of it.
//!
//! Read `primitives` (the switch), then [`fence`] and [`futex`] (what the kernel offers), then
//! [`BiasedLock`], [`Inbox`], [`Parker`], [`Watch`] and [`rounds`], which are built on them. `system` stands apart,
//! and has no twin.

mod biased;
pub mod fence;
pub mod futex;
mod inbox;
mod parker;
mod primitives;
pub mod rounds;
mod system;
mod thread_id;
mod watch;

pub use biased::{BiasedLock, Owned, Shared};
pub use inbox::Inbox;
pub use parker::Parker;
pub use primitives::{
    Mutex, MutexGuard, UnsafeCell, atomic, between_looks, cold_path, lock, prepare_read, prepare_write,
    prepare_write_at, spin_loop, yield_now,
};
pub use system::{peer_credentials, spawn_thread};
pub use thread_id::thread_id;
pub use watch::Watch;
