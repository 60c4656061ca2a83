//! Internal to Headway: requests, protocols, progress and waiting.
