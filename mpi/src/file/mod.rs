//! Files that the ranks of a communicator read and write together. Start at [`File`].
//!
//! Read in this order: `disk` (the system's calls), `view` and `representation` (what goes where), `independent`,
//! `strides` and `collective` (moving bytes), `shared` and `worker`, then `untyped` and `access`, which are a file as
//! the standard has it, and `typed`, the safe API over that.

pub(crate) mod access;
mod collective;
pub(crate) mod disk;
mod hints;
mod independent;
mod mode;
pub(crate) mod representation;
mod shared;
mod strides;
mod typed;
pub(crate) mod untyped;
mod view;
mod worker;

pub use access::Position;
pub use disk::delete;
pub use mode::Mode;
pub use representation::{Representation, register_representation};
pub use typed::File;
pub use view::FileView;
