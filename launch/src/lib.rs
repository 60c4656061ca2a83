//! Internal to Headway: starts and ends jobs.
