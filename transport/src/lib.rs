//! Internal to Headway: moves frames and remote memory.
