//! Internal to Headway: atomics, fences and locks.
