//! Windows: one-sided communication that needs no call by its target.
//!
//! A rank's share of a window is its *part*. An origin that has a part mapped works on it with its own hands.
//! Otherwise it uses the transport's registered memory where it can, and else frames, which the target's
//! progress serves.
//!
//! | Files | |
//! |---|---|
//! | `place`, `operator`, `bounds` | Which bytes, what is done to them, and whether they are in the window. |
//! | `lock_word`, `guard`, `part` | What the ranks of one host share. |
//! | `epoch`, `common` | What one rank's threads and its lane share. |
//! | `frame`, `outlet`, `origin`, `keeper`, `target`, `protocol` | What runs in the lane. |
//! | `handle`, `quick`, `mapped`, `access`, `sync` | The calls. |

mod access;
mod bounds;
mod common;
mod epoch;
mod frame;
mod guard;
mod handle;
mod keeper;
mod lock_word;
#[cfg(all(test, loom))]
mod loom_tests;
mod mapped;
mod operator;
mod origin;
mod outlet;
mod part;
mod place;
pub(crate) mod protocol;
mod quick;
mod sync;
mod target;

pub use common::Description;
pub use handle::Window;
pub use lock_word::Lock;
pub use operator::{Action, Combine, Operator};
pub use outlet::Access;
pub use part::Part;
pub use place::{Place, Shape};
