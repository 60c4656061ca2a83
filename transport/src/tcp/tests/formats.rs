//! The two wire formats and the judgement of a cut endpoint, with no socket and no clock.

use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use zerocopy::IntoBytes;

use crate::tcp::liveness::{Hearing, Suspicion};
use crate::tcp::targets::{Landed, Landing, OutOfBounds, Targets};
use crate::tcp::wire::{End, GOODBYE, Inbox, LONGEST_FRAME, Outbox};
use crate::{Peer, Region};

/// The frames of `stream` fed in pieces, and how it ends.
fn parse(stream: &[u8], piece: usize) -> (Vec<Vec<u8>>, Option<End>) {
    let (mut inbox, mut frames) = (Inbox::default(), Vec::new());
    let mut keep = |frame: &[u8]| {
        frames.push(frame.to_vec());
        true
    };
    let end = stream.chunks(piece).find_map(|bytes| inbox.feed(bytes, &mut keep).err());
    (frames, end)
}

/// The same, as the manual describes the format.
fn parse_plainly(mut stream: &[u8]) -> (Vec<Vec<u8>>, Option<End>) {
    let mut frames = Vec::new();
    while let &[a, b, c, kind, ref rest @ ..] = stream {
        match (kind, u32::from_le_bytes([a, b, c, 0]) as usize) {
            (2, 0) => return (frames, Some(End::Goodbye)),
            (1 | 3, len @ 1..=LONGEST_FRAME) if len > rest.len() => break,
            (1 | 3, len @ 1..=LONGEST_FRAME) => frames.push(rest[..len].to_vec()),
            _ => return (frames, Some(End::BadHeader(u32::from_le_bytes([a, b, c, kind])))),
        }
        stream = &rest[frames[frames.len() - 1].len()..];
    }
    (frames, None)
}

fn encode(frames: &[Vec<u8>]) -> Vec<u8> {
    let mut outbox = Outbox::default();
    for frame in frames {
        outbox.is_streaming = frame[0] % 2 == 0;
        outbox.make_room(frame.len()).unwrap();
        outbox.reserve(frame.len()).write_copy_of_slice(frame);
        // SAFETY: reserved and written just above.
        unsafe { outbox.commit(frame.len()) };
    }
    [outbox.unsent(), &GOODBYE].concat()
}

/// A number near a limit that matters, or any number.
fn edgy() -> impl Strategy<Value = u64> {
    prop_oneof![4 => 0..3u64, 4 => 0..70u64, 1 => u64::MAX - 70..=u64::MAX, 1 => any::<u64>()]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), cases: 3000, ..ProptestConfig::default() })]

    #[test]
    fn fuzz_frames_parse_as_the_format_says(
        frames in vec(vec(any::<u8>(), 1..20), 0..8), damage in vec(any::<(usize, u8)>(), 0..3), piece in 1..60usize,
    ) {
        let mut stream = encode(&frames);
        prop_assert_eq!(parse(&stream, piece), (frames, Some(End::Goodbye)));
        let len = stream.len();
        damage.iter().for_each(|&(at, byte)| stream[at % len] = byte);
        prop_assert_eq!(parse(&stream, piece), parse_plainly(&stream));
    }

    #[test]
    fn fuzz_a_write_lands_within_its_target_or_nowhere(
        place in 0..3u64, serial in 0..4u64, offset in edgy(), len in edgy(), sender in 0..2u32, piece in 1..80usize,
    ) {
        let mut memory = [0u8; 192];
        let mut targets = Targets::default();
        let region = Region { start: memory.as_mut_ptr().wrapping_add(64), len: 64 };
        // SAFETY: the memory outlives the table.
        let (stale, key) = unsafe {
            let stale = targets.expose(Peer(0), region, 8);
            targets.conceal(stale);
            (stale, targets.expose(Peer(0), region, 9))
        };
        prop_assert_ne!(stale, key);
        let stream = [[place, serial, offset, len].map(u64::to_le).as_bytes(), &[0xff; 200]].concat();
        let (mut landing, mut read) = (Landing::default(), 0);
        let outcome = loop {
            let taken = landing.take::<OutOfBounds>(Peer(sender), &targets, |room| {
                let count = room.len().min(piece);
                Ok(room[..count].write_copy_of_slice(&stream[read..][..count]))
            });
            match taken {
                Ok((count, None)) => read += count,
                done => break done.map(|(_, landed)| landed),
            }
        };
        let mut expected = [0u8; 192];
        if key.0 == [place, serial] && sender == 0 && len > 0 && offset.saturating_add(len) <= 64 {
            expected[64 + offset as usize..][..len as usize].fill(0xff);
            prop_assert_eq!(outcome, Ok(Some(Landed { token: 9, len: len as usize })));
        } else {
            prop_assert_eq!(outcome, Err(OutOfBounds));
        }
        prop_assert_eq!(memory, expected);
    }
}

#[test]
fn the_longest_frame_passes_and_a_longer_one_is_refused_by_its_header() {
    let frames = vec![vec![7; LONGEST_FRAME]];
    assert_eq!(parse(&encode(&frames), 1500), (frames, Some(End::Goodbye)));
    let header = 1 << 24 | (LONGEST_FRAME as u32 + 1);
    assert_eq!(parse(&header.to_le_bytes(), 1), (vec![], Some(End::BadHeader(header))));
}

#[test]
fn a_endpoint_is_cut_only_when_a_try_after_the_time_out_goes_unanswered() {
    let is_cut = |hearings: &[(u64, u32)]| {
        let mut suspicion = Suspicion::default();
        hearings.iter().any(|&(seconds, unanswered)| {
            let hearing = Hearing { silence: Duration::from_secs(seconds), unanswered };
            suspicion.is_cut(hearing, Duration::from_secs(8))
        })
    };
    assert!(is_cut(&[(9, 5), (10, 6), (10, 6)]));
    assert!(!is_cut(&[(6, 5), (7, 6), (8, 7), (8, 7)]), "within the time");
    assert!(!is_cut(&[(9, 5), (10, 5), (15, 5), (15, 6), (0, 0)]), "back before the next try");
    assert!(!is_cut(&[(60, 0), (119, 0), (120, 1), (0, 0)]), "a full window, probed rarely");
}
