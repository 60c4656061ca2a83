//! Files.

pub mod access;
pub mod manage;
pub mod representations;
