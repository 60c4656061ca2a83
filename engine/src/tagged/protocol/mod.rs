//! The protocol of tagged messages.
//!
//! `frame` is the wire format, and `packed` that of the exact path.
//! A message that waits for its receive is an `arrival` in a `matcher`, one of
//! `matchers`, with `members` and one of the `ids`. `state` joins those as [`Tagged`], and `trace` records what it does. `send` writes a message's first
//! frame, `receive` reads it, and `post` is the receive's own path. `deliver` gives it a whole message. A message
//! whose bytes come later is `incoming`, by a bulk move or in `pieces`. `cancel`, `faults` and `report` deal with
//! what does not end well, and `client` answers the core.

mod arrival;
mod cancel;
mod client;
mod deliver;
mod faults;
mod frame;
mod ids;
mod incoming;
mod matcher;
mod matchers;
mod members;
mod observer;
mod packed;
mod pieces;
mod post;
mod receive;
mod report;
mod send;
mod state;
mod trace;

pub use arrival::{Arrival, Summary};
pub use deliver::{mark_received, try_fill};
pub use frame::{Address, send_quick};
pub use ids::Bid;
pub use matcher::{Matcher, Open};
pub use matchers::{ALONE, SHUTDOWN, WORLD};
pub use members::{Member, Members, Series};
pub use packed::{label_of, reserve_packed, send_packed};
pub use send::{Refusal, send_now};
pub use state::{CLAIMING, POSTED, POSTED_EXACTLY, PROBING, Tagged};
