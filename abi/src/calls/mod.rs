//! The body of each function, a chapter to a file.

pub mod attributes;
pub mod buffered;
pub mod collective;
pub mod communicators;
pub mod completion;
pub mod datatype;
pub mod dynamic;
pub mod environment;
pub mod epochs;
pub mod errors;
pub mod exchanges;
pub mod groups;
pub mod info;
pub mod memory;
pub mod one_sided;
pub mod op;
pub mod partitioned;
pub mod probes;
pub mod receives;
pub mod removed;
pub mod requests;
pub mod sends;
pub mod startup;
pub mod status;
pub mod topologies;
pub mod windows;
