//! Whom a message is for, which ones a receive takes, and what it learns of them.

use crate::datatype::Element;
use crate::error::{Error, Result, error};

/// The largest tag.
pub const MAX_TAG: u32 = headway_engine::MAX_TAG;

/// The wildcard: any [`Source`], or any [`Tag`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Any;

/// The senders that a receive accepts: a rank, or [`Any`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source(pub(super) Option<usize>);

/// The tags that a receive accepts: one up to [`MAX_TAG`], or [`Any`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag(pub(super) Option<u32>);

impl From<usize> for Source {
    #[inline]
    fn from(rank: usize) -> Self {
        Self(Some(rank))
    }
}

impl From<Any> for Source {
    #[inline]
    fn from(_: Any) -> Self {
        Self(None)
    }
}

impl From<u32> for Tag {
    #[inline]
    fn from(tag: u32) -> Self {
        Self(Some(tag))
    }
}

impl From<Any> for Tag {
    #[inline]
    fn from(_: Any) -> Self {
        Self(None)
    }
}

/// What is known of a message that was received or probed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    source: u32,
    tag: u32,
    bytes: usize,
    cancelled: bool,
}

impl Status {
    /// What a receive holds until it is complete.
    pub(crate) const BLANK: Self = Self { source: 0, tag: 0, bytes: 0, cancelled: false };

    /// The engine's status, or the error that it carries.
    #[inline(always)]
    pub(crate) fn of(raw: headway_engine::Status) -> Result<Self> {
        let raw = raw.into_result()?;
        Ok(Self { source: raw.source, tag: raw.tag, bytes: raw.bytes, cancelled: raw.cancelled })
    }

    /// The rank of the sender.
    #[inline]
    pub fn source(&self) -> usize {
        self.source as usize
    }

    /// The tag.
    #[inline]
    pub fn tag(&self) -> u32 {
        self.tag
    }

    /// The length in bytes, which counts no padding.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The length in values of `T`, if that is a whole number.
    pub fn count<T: Element>(&self) -> Option<usize> {
        T::datatype().count_in(self.bytes)
    }

    /// Whether the operation was cancelled. If so, nothing else here means anything.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.cancelled
    }
}

#[inline(always)]
pub(crate) fn checked_tag(tag: u32) -> Result<u32> {
    #[cold]
    fn refuse(tag: u32) -> Error {
        error!(Tag, "the tag {tag} is above the largest, {MAX_TAG}")
    }
    if tag <= MAX_TAG { Ok(tag) } else { Err(refuse(tag)) }
}

/// A destination and a tag that have been checked.
#[derive(Clone, Copy, Debug)]
pub struct Destination {
    /// The rank of the receiver.
    pub rank: u32,
    /// The tag.
    pub tag: u32,
}
