//! Where one algorithm gives way to another.
//!
//! All ranks must choose alike, so these are constants and never measurements.

/// On a crowded host, up to this many ranks talk to one rank directly.
pub(super) const FLAT_RANKS: usize = 64;
/// Up to this many ranks, a message to each costs less than rounds of relaying.
pub(super) const DIRECT_RANKS: usize = 4;
/// A rank that sends a block to every other has at most this many under way.
pub(super) const SENDS_IN_FLIGHT: usize = 32;
/// Blocks up to this size are worth an extra copy if it saves messages.
pub(super) const STAGED_BLOCK_BYTES: usize = 2048;
/// The most that a host's leader collects for an all-to-all.
pub(super) const STAGE_BYTES: usize = 4 << 20;
/// From this many ranks, an all-to-all of tiny blocks is relayed.
pub(super) const RELAYED_RANKS: usize = 24;
/// The largest block that is relayed.
pub(super) const RELAYED_BLOCK_BYTES: usize = 256;
/// A broadcast passes through a rank in segments of this size.
pub(super) const PIPELINE_BYTES: usize = 256 << 10;
/// From this size, the ranks of a reduction each combine a slice of the vector.
pub(super) const SLICED_BYTES: usize = 32 << 10;
/// Up to this many ranks exchange their slices directly.
pub(super) const SLICED_RANKS: usize = 16;
/// The operands that a rank combines at a time, which should stay in its core's cache.
pub(super) const CACHED_BYTES: usize = 512 << 10;
/// The smallest segment that is worth a message of its own.
pub(super) const SEGMENT_BYTES: usize = 16 << 10;
/// The same on a crowded host, where each segment costs turns on a core, and no cache stays warm.
pub(super) const CROWDED_SEGMENT_BYTES: usize = 256 << 10;

/// A communicator gets a hall by this many collectives, which together take about as long as opening one.
pub(super) const OPENING_CALLS: u64 = 32;
/// Or at the first with so many bytes.
pub(super) const OPENING_BYTES: usize = 256 << 10;
/// The most halls that a process has at once.
pub(super) const HALLS: usize = 32;
/// The most ranks in one.
pub(super) const HALL_RANKS: usize = 4096;
/// About so many ranks, or groups of them, make a group there.
pub(super) const GROUP_RANKS: usize = 8;
/// So many are woken by one.
pub(super) const WOKEN_RANKS: usize = 8;
/// The bytes in a cell.
pub(super) const CELL_BYTES: usize = 1024;
/// The most that a rank puts in for one round.
pub(super) const HALL_SEGMENT_BYTES: usize = 64 << 10;
/// If the other ranks' vectors together have no more bytes than this, each rank combines them all, which saves a round.
pub(super) const READ_WHOLE_BYTES: usize = 16 << 10;
/// The smallest slice for which it pays a rank to visit every other's segment.
pub(super) const SLICE_BYTES: usize = 512;
/// The largest block of an all-to-all in a hall. Larger ones are worth a message each, which may save a copy.
pub(super) const HALL_BLOCK_BYTES: usize = 8 << 10;
