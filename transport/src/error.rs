//! Why a transport cannot start, or cannot reach a peer.

/// What went wrong, in words that say what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

impl Error {
    /// For `map_err`: says what was being done when `cause` came.
    pub fn while_trying<Cause: std::fmt::Display>(to: &str) -> impl FnOnce(Cause) -> Self {
        move |cause| Self(format!("cannot {to}: {cause}"))
    }
}
