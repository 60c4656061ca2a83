//! What a receive asks for.

/// The wildcard, in either half of a key.
const ANY: u32 = u32::MAX;
/// For each of the four shapes of pattern, the bits that turn a message's key into that pattern.
pub(crate) const SHAPES: [u64; 4] = [0, ANY as u64, (ANY as u64) << 32, u64::MAX];

/// 32 well-mixed bits of a key.
#[inline(always)]
pub(crate) fn hash(key: u64) -> usize {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    // One multiplication alone crowds some strides of tags, such as certain powers of two, together.
    let mixed = key.wrapping_mul(ODD);
    ((mixed ^ mixed >> 32).wrapping_mul(ODD) >> 32) as usize
}

/// A source or any, and a tag or any. Sources and tags are below 2^31.
///
/// A message's *key* is its source in the upper half of a word and its tag in the lower.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pattern(pub(crate) u64);

impl Pattern {
    /// The bit of [`bits`](Self::bits) that is set for any source.
    pub const ANY_SOURCE: u64 = 1 << 63;
    /// The bit of [`bits`](Self::bits) that is set for any tag.
    pub const ANY_TAG: u64 = 1 << 31;

    /// `None` is the wildcard.
    #[inline(always)]
    pub fn new(source: Option<u32>, tag: Option<u32>) -> Self {
        Self(u64::from(source.unwrap_or(ANY)) << 32 | u64::from(tag.unwrap_or(ANY)))
    }

    /// The pattern with these [`bits`](Self::bits). A message's key gives the pattern for just that key.
    #[inline(always)]
    pub fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    /// The pattern as a word: the key of the messages that it matches, if it has no wildcard.
    #[inline(always)]
    pub fn bits(self) -> u64 {
        self.0
    }

    /// The source, unless any will do.
    #[inline(always)]
    pub fn source(self) -> Option<u32> {
        Some((self.0 >> 32) as u32).filter(|&source| source != ANY)
    }

    /// The tag, unless any will do.
    #[inline(always)]
    pub fn tag(self) -> Option<u32> {
        Some(self.0 as u32).filter(|&tag| tag != ANY)
    }

    /// Whether a message with this `key` is asked for.
    #[inline(always)]
    pub fn matches(self, key: u64) -> bool {
        self.0 == key || {
            headway_sync::cold_path();
            self.0 == key | SHAPES[self.shape()]
        }
    }

    /// Its index in [`SHAPES`].
    #[inline(always)]
    pub(crate) fn shape(self) -> usize {
        (self.0 >> 62 & 2 | self.0 >> 31 & 1) as usize
    }
}
