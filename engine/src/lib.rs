//! Internal to Headway: requests, the eager and rendezvous protocols, flow control, progress and waiting.
//!
//! It knows nothing of datatypes, and nothing of which transport carries a frame.
//!
//! Read `engine` and `lane` first: they hold all the state. `context` has the calls that start operations
//! and `request` those that end them. `protocol` is what happens in between, and `progress` is which
//! thread makes it happen.

mod buffer;
mod context;
mod engine;
mod error;
mod guests;
mod lane;
#[cfg(all(test, loom))]
mod loom_tests;
mod progress;
mod protocol;
mod report;
mod request;
mod status;
mod stop;
mod stores;
mod thread;
mod trace;
mod valgrind;

pub use buffer::{Buffer, Layout, SHORT};
pub use context::{Assertions, Context, Contexts, MAX_TAG, Member, Message, Reservation, SendMode};
pub use engine::Engine;
pub use error::{Error, ErrorKind, Result};
pub use headway_matching::Pattern;
pub use headway_settings::{Progress, Settings, Wait};
pub use headway_transport::{Identity, Peer, Simulation};
pub use progress::{CallbackId, Runs};
pub use request::{Completion, RequestId};
pub use status::Status;
pub use thread::spawn as spawn_thread;
