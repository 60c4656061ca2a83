//! Internal to Headway: pairs receives with messages.

pub mod exact;
