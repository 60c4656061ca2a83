//! Shared memory's side of the bulk move: which messages take a ring, in what pieces, and who copies the rest.

use std::ops::RangeInclusive;
use std::time::Instant;

use headway_settings::SingleCopy;

use super::endpoint::ShmEndpoint;
use super::layout::{MAX_FRAME, PARCEL_FRAME};
use super::plan::{Planner, patience};
use crate::copy::has_fast_strings;
use crate::{Buffer, Bulk, Eager, Effort, HEADER, Plan, Presence};

/// Where the pieces of an eager message end. The receiver copies one out while the sender copies the next in. The
/// first is short, so that it starts soon, and the sender is the faster. With fast strings it is not worth its frame.
const ENDS: [usize; 3] = [8 << 10, 32 << 10, 64 << 10];
/// The least payload in a frame of a stream.
const PIECE: usize = 16 << 10;
/// The lengths of the eager messages that go in pieces. Shorter ones gain nothing from being aligned.
pub const IN_PIECES: RangeInclusive<usize> = 2 << 10..=MAX_FRAME - HEADER;
/// From this length a rank that is told always to make single copies does so.
const WORTH_A_COPY: usize = 32 << 10;

/// How to send `buffer` through `endpoint` unasked.
pub fn eager(planner: &Planner, endpoint: &mut ShmEndpoint, buffer: &Buffer) -> Eager {
    let len = buffer.len();
    if !IN_PIECES.contains(&len) {
        return if len < *IN_PIECES.start() { Eager::Whole } else { Eager::Declined };
    }
    if planner.setting == SingleCopy::Always
        && len >= WORTH_A_COPY
        && buffer.start().is_some()
        && endpoint.allows_copies()
    {
        return Eager::Declined;
    }
    let ends = if len <= 2 * ENDS[0] || has_fast_strings() { &ENDS[1..] } else { &ENDS };
    let count = 1 + ends.partition_point(|&end| end < len);
    if endpoint.has_room_for(count, len + count * HEADER) {
        Eager::Pieces(&ends[..count])
    } else {
        Eager::Whole
    }
}

/// The most payload in the next frame of a stream of `len` bytes. A short one goes in several frames too.
///
/// Fast strings make a frame's fixed cost weigh double, and overwrite a ring's lines as cheaply as a parcel's.
pub fn stream_piece(len: usize) -> usize {
    let (least, longest) = if has_fast_strings() { (2 * PIECE, MAX_FRAME) } else { (PIECE, PARCEL_FRAME) };
    (len / 8).next_multiple_of(least).clamp(least, longest - HEADER)
}

/// How `bulk` comes from the other end of `endpoint`, unless it is better to ask again.
pub fn plan(planner: &mut Planner, endpoint: &ShmEndpoint, bulk: &mut Bulk) -> Option<Plan> {
    let sender = endpoint.presence();
    // A sender that has just started a send is often about to wait, and to help.
    let lingers = bulk.effort == Effort::Waiting && sender == Presence::Away && {
        let now = Instant::now();
        now < *bulk.deadline.get_or_insert(now + patience(bulk.len))
    };
    (bulk.effort != Effort::None && !lingers).then(|| planner.choose(bulk, sender))
}
