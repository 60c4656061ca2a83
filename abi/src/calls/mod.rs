//! The body of each function, a chapter to a file.

pub mod datatype;
pub mod environment;
pub mod errors;
pub mod groups;
pub mod info;
pub mod op;
pub mod status;
