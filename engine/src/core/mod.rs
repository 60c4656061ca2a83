//! The core: what every protocol has, and what none of them owns.
//!
//! `request` and `table` are the requests. `frame` is the wire format, `peers` is what is kept about each peer,
//! `budget` about unmatched bytes, and `moves` about each bulk move, in `slots`. `state` joins them as [`Core`]. On that stand `credit`, which is flow
//! control, `bulk`, which moves long payloads, and `outbox`, which writes what waits. `protocol` is what the core
//! asks of its clients.

mod budget;
mod bulk;
mod credit;
mod driver;
mod frame;
mod moves;
mod outbox;
mod peers;
mod protocol;
mod request;
mod slots;
mod state;
mod table;

pub use budget::Budget;
pub use credit::{BOOKKEEPING, EAGER_LIMIT, FETCHING, LARGEST_FETCH, cost, footprint};
pub use driver::Driver;
pub use frame::{CORE, Header, Ticket};
pub use moves::{Errand, Source};
pub use peers::Peers;
pub use protocol::{Protocol, Setup};
pub use request::{Extra, LANES, LaneId, REPORTS, Request, RequestId, RequestName, Stage};
pub use slots::Slots;
pub use state::{Core, Outside};
pub use table::{FreeList, Table};
