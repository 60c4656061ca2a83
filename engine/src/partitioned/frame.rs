//! The frames of partitioned communication, and what pairs its two ends.

use std::fmt;
use std::ops::Range;

use headway_transport::{Key, Peer};

use crate::core::{Header, Source};

/// This protocol's number.
pub const ID: u8 = 1;

/// One end's view of the other. Two ends pair if each names the other, with the same tag and serial number.
#[derive(Clone, Debug)]
pub struct Pairing {
    /// The other end's process.
    pub peer: Peer,
    /// Its rank in the communicator.
    pub rank: u32,
    /// The ids of the communicator's context: this end's, and the other's.
    pub contexts: (u32, u32),
    /// The program's tag.
    pub tag: u32,
    /// How many like it this rank has made before: in this context, in this direction, for this peer and tag.
    pub serial: u64,
    /// The communicator's name, for the hang report.
    pub communicator: String,
}

impl fmt::Display for Pairing {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rank, tag, communicator, .. } = self;
        let name = if communicator.is_empty() { "an unnamed communicator" } else { communicator };
        write!(out, "rank {rank} with tag {tag} on {}", name.escape_debug())
    }
}

/// Names a send among those to one peer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SendName {
    /// The sender's id for the context.
    pub context: u32,
    pub tag: u32,
    pub serial: u64,
}

/// Some of a sender's partitions.
#[derive(Clone)]
pub struct Run {
    /// The receiver's id for its end.
    pub receive: u64,
    pub partitions: Range<u32>,
    /// How many partitions the sender has in all.
    pub all: u32,
    /// The bytes of each.
    pub each: usize,
}

pub enum Frame {
    /// To the sender: this receive has started a round.
    Clear(SendName, u64),
    /// To the receiver: a run, whose bytes follow.
    Data(Run),
    /// To the receiver: a run whose bytes are lent.
    Lent(Run, Source),
    /// To the receiver: a run that the sender has given up.
    Void(Run),
}

impl Run {
    /// Its bytes among the sender's. [`Frame::decode`] has made sure that this does not overflow.
    pub fn bytes(&self) -> Range<usize> {
        self.partitions.start as usize * self.each..self.partitions.end as usize * self.each
    }
}

// The kinds of frame.
const CLEAR: u8 = 0;
const DATA: u8 = 1;
const VOID: u8 = 2;
const LENT: u8 = 3;
/// Lent, and the receiver may read it through the key.
const EXPOSED: u8 = 4;

impl Frame {
    pub fn encode(&self) -> Header {
        let (kind, run, id, Key([a, b])) = match self {
            Self::Clear(SendName { context, tag, serial }, receive) => {
                return Header::new(ID, CLEAR, *context, [u64::from(*tag), *serial, *receive]);
            }
            Self::Data(run) => (DATA, run, 0, Key::default()),
            Self::Void(run) => (VOID, run, 0, Key::default()),
            Self::Lent(run, Source { id, key, .. }) => {
                (if key.is_some() { EXPOSED } else { LENT }, run, *id, key.unwrap_or_default())
            }
        };
        let range = u64::from(run.partitions.start) << 32 | u64::from(run.partitions.end);
        Header::new(ID, kind, run.all, [run.receive, range, run.each as u64, id, a, b])
    }

    /// The frame that `bytes` begin with, and its payload.
    pub fn decode(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let (Header { small, kind, words: [a, b, c, id, d, e], .. }, payload) = Header::read(bytes)?;
        let run = || {
            let run =
                Run { receive: a, partitions: (b >> 32) as u32..b as u32, all: small, each: c as usize };
            let is_sound = !run.partitions.is_empty() && run.partitions.end <= run.all;
            run.each.checked_mul(run.all as usize).filter(|_| is_sound).map(|_| run)
        };
        let frame = match kind {
            CLEAR => Self::Clear(SendName { context: small, tag: a as u32, serial: b }, c),
            DATA => Self::Data(run()?),
            VOID => Self::Void(run()?),
            LENT | EXPOSED => {
                let key = (kind == EXPOSED).then_some(Key([d, e]));
                Self::Lent(run()?, Source { id, len: run()?.bytes().len(), key })
            }
            _ => return None,
        };
        let len = if let Self::Data(run) = &frame { run.bytes().len() } else { 0 };
        (payload.len() == len).then_some((frame, payload))
    }
}
