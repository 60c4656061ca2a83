//! The object behind each kind of handle, and the table that holds it.

pub mod attributes;
pub mod comm;
pub mod datatype;
pub mod errhandler;
pub mod file;
pub mod generalized;
pub mod group;
pub mod info;
pub mod lengths;
mod named_types;
pub mod op;
pub mod outcome;
pub mod request;
pub mod session;
pub mod window;
