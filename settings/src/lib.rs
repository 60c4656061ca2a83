//! Internal to Headway: the table of settings.
