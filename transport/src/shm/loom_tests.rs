//! The shared-memory protocols under loom.
