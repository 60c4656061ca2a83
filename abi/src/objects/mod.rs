//! The object behind each kind of handle, and the table that holds it.

pub mod comm;
pub mod errhandler;
pub mod info;
