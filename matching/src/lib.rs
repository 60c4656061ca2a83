//! Internal to Headway: pairs receives with messages.
