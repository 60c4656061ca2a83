//! How an operation ended.

use crate::error::{Error, Result};

/// The outcome of a request. For a send, only `context`, `cancelled` and `error` say anything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// The sender's rank, or [`NONE`](Self::NONE) if no message was met.
    pub source: u32,
    /// The message's tag, or [`NONE`](Self::NONE).
    pub tag: u32,
    /// The bytes received, or for a probe the bytes sent.
    pub bytes: usize,
    /// The [`Context::id`](crate::Context::id) of the operation, where it is known.
    pub context: u32,
    /// Whether the operation was cancelled.
    pub cancelled: bool,
    /// Why it failed.
    pub error: Option<Error>,
}

impl Status {
    /// The source and tag where there is no message.
    pub const NONE: u32 = u32::MAX;

    /// Success, with no message.
    #[inline(always)]
    pub fn empty() -> Self {
        Self::of(u64::MAX, 0, Self::NONE)
    }

    #[inline(always)]
    pub(crate) fn of(key: u64, bytes: usize, context: u32) -> Self {
        Self { source: (key >> 32) as u32, tag: key as u32, bytes, context, cancelled: false, error: None }
    }

    /// A failure, with no message.
    pub fn failed(error: Error) -> Self {
        Self { error: Some(error), ..Self::empty() }
    }

    /// The error if there is one, else the status.
    #[inline(always)]
    pub fn into_result(mut self) -> Result<Self> {
        self.error.take().map_or(Ok(self), Err)
    }
}
