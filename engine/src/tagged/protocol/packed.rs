//! Short messages that share a cache line: the format of the exact path.
//!
//! A line's label has the context, the source and the length, once for all its messages. A record has only a tag and
//! a payload, so four doubles fit where one eager frame does. Receives that name their message and its length are
//! completed in batches: their statuses are right already, and the matcher and the credit are updated once a batch.

use headway_matching::Pattern;
use headway_transport::{Flow, Network, Peer, RECORDS, Record, Records, SHORT, copy};

use super::frame::{EAGER, Envelope};
use super::state::Tagged;
use crate::core::{BOOKKEEPING, Core, Request};

const TAG: usize = size_of::<u32>();
const _: () = assert!(TAG + SHORT <= RECORDS);

/// A label has the receiver's context in bits 0..32, the source from here, the length from the next, and `PACKS`, so
/// that it is never 0.
const SOURCE: u32 = 32;
const LEN: u32 = 56;
const PACKS: u64 = 1 << 63;

/// The part of a label that tells of the sender, if its rank fits.
pub fn label_of(source: u32) -> Option<u64> {
    (source < 1 << (LEN - SOURCE)).then_some(PACKS | u64::from(source) << SOURCE)
}

/// Room for a message of `len` bytes, at most [`SHORT`], if a quick frame is allowed. `label` has all but the length.
#[inline(always)]
pub fn reserve_packed(network: &mut Network, peer: Peer, label: u64, len: usize) -> Option<Record<'_>> {
    network.reserve_record(peer, label | (len as u64) << LEN, TAG + len)
}

/// Writes that message, whose credit was paid when it was allowed.
///
/// # Safety
/// `len` bytes from `bytes` must be readable, and as many as were reserved.
#[inline(always)]
pub unsafe fn send_packed(mut record: Record<'_>, tag: u32, bytes: *const u8, len: usize) {
    let room = record.room();
    // SAFETY: the caller's promise. The tag and the payload are the record.
    unsafe {
        room.cast::<u32>().write_unaligned(tag);
        copy(bytes, room.add(TAG), len);
        record.commit();
    }
}

/// A label, and those of its line's records that have not been taken.
#[derive(Clone, Copy)]
struct Line<'a> {
    label: u64,
    records: &'a [u8],
}

impl<'a> Line<'a> {
    #[inline(always)]
    fn next(lines: &mut Records<'a>) -> Option<Self> {
        let (label, records) = lines.next()?;
        Some(Self { label, records })
    }

    #[inline(always)]
    fn context(self) -> u32 {
        self.label as u32
    }

    #[inline(always)]
    fn len(self) -> usize {
        ((self.label & !PACKS) >> LEN) as usize
    }

    /// The key and the payload of its first message, and the other records. `len` is its [`len`](Self::len).
    #[inline(always)]
    fn split(self, len: usize) -> Option<(u64, &'a [u8], &'a [u8])> {
        let (record, rest) = self.records.split_at_checked(TAG + len)?;
        let (tag, bytes) = record.split_first_chunk()?;
        Some((self.label & ((1 << LEN) - (1 << SOURCE)) | u64::from(u32::from_le_bytes(*tag)), bytes, rest))
    }
}

/// Completes `receives` in turn, for as long as each is for just the next message of `line`, or of those of `lines` that
/// have its label. Tells how many, and leaves in `line` what it has not taken. With `NUMBERS`, the receives get the
/// serials after `serial`. `FIXED` is the messages' length, or 0 for any.
#[inline(never)]
fn complete_batch<'a, const FIXED: usize, const NUMBERS: bool>(
    receives: &[(Pattern, Request)],
    line: &mut Line<'a>,
    lines: &mut Records<'a>,
    mut serial: u64,
) -> usize {
    // Copies, which the stores to the program's buffers cannot be taken to change.
    let (mut now, mut later, mut waiting) = (*line, lines.clone(), receives);
    let (label, len) = (line.label, if FIXED > 0 { FIXED } else { line.len() });
    while let [(pattern, request), others @ ..] = waiting {
        if now.records.is_empty() {
            let Some(next) = Line::next(&mut later) else { break };
            now = next;
            if now.label != label {
                break;
            }
        }
        let Some((key, bytes, rest)) = Line { label, ..now }.split(len) else { break };
        let (request, body) = (*request, request.body());
        if pattern.bits() != key || body.len.get() != len || request.has_extra() {
            break;
        }
        // SAFETY: the receive's buffer is contiguous, writable and as long as the message.
        unsafe { copy(bytes.as_ptr(), body.base.get(), len) };
        if NUMBERS {
            serial += 1;
            body.link.set(serial);
        }
        request.mark_complete();
        (now.records, waiting) = (rest, others);
    }
    (*line, *lines) = (now, later);
    receives.len() - waiting.len()
}

impl Tagged {
    /// Takes the messages of `lines` until the awaited one has come, or returns `None` if they are malformed.
    #[inline(always)]
    pub fn on_packed(&mut self, core: &mut Core, peer: Peer, lines: &mut Records<'_>) -> Option<Flow> {
        while let Some(mut line) = Line::next(lines) {
            self.take_batch(core, peer, &mut line, lines);
            // Whatever is left goes as if it had come in frames.
            while !line.records.is_empty() {
                let (key, bytes, rest) = line.split(line.len())?;
                let envelope = Envelope { context: line.context(), kind: EAGER.into(), key };
                if self.take_short(core, peer, envelope, bytes).is_none() {
                    self.on_eager(core, peer, envelope, bytes)?;
                }
                line.records = rest;
            }
            if core.focus.is_some_and(Request::is_complete) {
                return Some(Flow::Enough);
            }
        }
        Some(Flow::More)
    }

    #[inline(always)]
    fn take_batch<'a>(&mut self, core: &mut Core, peer: Peer, line: &mut Line<'a>, lines: &mut Records<'a>) {
        let Some(matcher) = self.matchers.get(line.context()) else { return };
        let receives = matcher.ordered.first_receives();
        if receives.is_empty() || self.quick_kind != u32::from(EAGER) {
            return;
        }
        let complete = match (matcher.wants_exact, line.len()) {
            (true, 8) => complete_batch::<8, false>,
            (true, _) => complete_batch::<0, false>,
            (false, 8) => complete_batch::<8, true>,
            (false, _) => complete_batch::<0, true>,
        };
        let count = complete(receives, line, lines, self.serial);
        matcher.ordered.remove_first_receives(count);
        self.serial += count as u64;
        core.consumed(peer, count * BOOKKEEPING);
    }
}
