//! Internal to Headway: benchmarks on the public Rust API.
