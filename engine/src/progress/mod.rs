//! What the threads of a rank share about progress, outside the lane.
//!
//! `pace` times a wait, `threads` says who else drives, `entries` who enters freely, and `clock` what is due.
//! `roll` is the same between lanes. `tasks` and `callbacks` are the work that they advance for the layers above.

mod callbacks;
mod clock;
mod entries;
mod pace;
mod roll;
mod tasks;
mod threads;

pub use callbacks::Callbacks;
pub use clock::Clock;
pub use entries::{Armed, Entries};
pub use pace::{Advice, Pace, Pacing};
pub use roll::{Roll, Visits};
pub use tasks::{Runs, Tasks};
pub use threads::{Helpers, Mode};
