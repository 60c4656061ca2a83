//! rdma-sys asks for bindgen 0.59, which panics on anonymous unions under libclang 16 and later.
//! The `[patch]` of the crate above gives it this instead.

pub use newer::*;
