//! Requests: their memory (`slot`, `table`) and what a program does with their ids (`calls`, `external`).

mod calls;
mod external;
mod slot;
mod table;

pub use external::Completion;
pub use slot::RequestId;
pub(crate) use slot::{Extra, REPORTS, Request, Stage};
pub(crate) use table::{FreeList, Table};
