//! The handshake, with no I/O: each end proves that it knows the acceptor's secret, without sending it.
//!
//! Both ends send a [`Greeting`]. The dialler sends a [`Claim`] and the acceptor an answer, each with a
//! MAC over all that went before. Two processes may dial each other at once, and each at several
//! addresses, so the one with the lower identity picks the connection to keep: as acceptor by
//! welcoming only one, as dialler by confirming only one.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::error::PEER_IS_FULL;
use crate::{Identity, Secret};

/// The version of everything that is sent over a socket, the engine's frames included.
pub(crate) const VERSION: u32 = 2;

const MAGIC: [u8; 8] = *b"HEADWAY\0";
const CONFIRM: u8 = b'!';

/// The longest message of the handshake.
pub(super) const LONGEST: usize = size_of::<Claim>();

type Nonce = [u8; 16];
type Proof = [u8; 32];

/// Every version begins with `magic` and `version`, so that any two can refuse each other by name.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct Greeting {
    magic: [u8; 8],
    version: U32,
    /// Not zero from an acceptor that has no descriptor left for this connection.
    full: U32,
    nonce: Nonce,
}

#[derive(Clone, Copy, PartialEq, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct Name {
    job: U64,
    rank: U32,
}

impl From<Identity> for Name {
    fn from(identity: Identity) -> Self {
        Self { job: identity.job.into(), rank: identity.rank.into() }
    }
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct Claim {
    from: Name,
    to: Name,
    purpose: u8,
    proof: Proof,
}

/// The byte that opens the acceptor's answer.
mod verdict {
    pub(super) const WELCOME: u8 = b'W';
    pub(super) const BUSY: u8 = b'B';
    pub(super) const REFUSED: u8 = b'R';
}

/// Why a handshake ended with no connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Failure {
    #[error("what answers there is not Headway")]
    Garbage,
    #[error(
        "it speaks version {0} of Headway's wire format and this process version {VERSION}; \
         install the same Headway on all hosts"
    )]
    Version(u32),
    #[error("{PEER_IS_FULL}")]
    Full,
    #[error("another process answers there, or one with another job's secret")]
    Stranger,
    /// The only failure that may pass.
    #[error("it takes no new connection from this process")]
    Busy,
}

/// What the bytes so far amount to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// More must come.
    More,
    /// The dialler has proved itself. The caller must [`Handshake::answer`].
    Claimed { from: Identity, purpose: u8 },
    /// This is the connection to keep.
    Open,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Awaiting {
    Version,
    Greeting,
    Claim,
    Answer,
    Confirmation,
    Nothing,
}

/// One end of a handshake.
pub(super) struct Handshake {
    me: Identity,
    /// Whom a dialler wants, and for what purpose.
    target: Option<(Identity, u8)>,
    /// Whether this end picks the connection to keep, once the other end is known.
    picks: bool,
    awaiting: Awaiting,
    greeting: Greeting,
    /// The MAC of the messages so far.
    transcript: Hmac<Sha256>,
    input: Vec<u8>,
    output: Vec<u8>,
}

/// All that an acceptor says when it cannot take a connection.
pub(super) fn full_house() -> Vec<u8> {
    Greeting { magic: MAGIC, version: VERSION.into(), full: 1.into(), nonce: [0; 16] }.as_bytes().to_vec()
}

impl Handshake {
    /// A dialler's end if there is a `target`, else an acceptor's. The secret is the acceptor's.
    pub(super) fn new(me: Identity, target: Option<(Identity, u8)>, secret: &Secret, nonce: Nonce) -> Self {
        let greeting = Greeting { magic: MAGIC, version: VERSION.into(), full: 0.into(), nonce };
        Self {
            me,
            target,
            picks: target.is_some_and(|(target, _)| me < target),
            awaiting: Awaiting::Version,
            greeting,
            transcript: Hmac::new_from_slice(secret).expect("HMAC takes a key of any length"),
            input: Vec::new(),
            output: greeting.as_bytes().to_vec(),
        }
    }

    /// The bytes to send now, even after a failure.
    pub(super) fn take_output(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.output)
    }

    /// The most bytes that [`feed`](Self::feed) takes now. Those after them are not the handshake's.
    pub(super) fn wanted(&self) -> usize {
        let whole = match self.awaiting {
            Awaiting::Version => std::mem::offset_of!(Greeting, full),
            Awaiting::Greeting => size_of::<Greeting>(),
            Awaiting::Claim => size_of::<Claim>(),
            Awaiting::Answer => 1 + size_of::<Proof>(),
            Awaiting::Confirmation => 1,
            Awaiting::Nothing => 0,
        };
        whole - self.input.len()
    }

    /// Whether the other end may already take the connection for open.
    pub(super) fn has_promised(&self) -> bool {
        matches!(self.awaiting, Awaiting::Answer | Awaiting::Confirmation)
    }

    /// Takes from 1 to [`wanted`](Self::wanted) bytes.
    pub(super) fn feed(&mut self, bytes: &[u8]) -> Result<Step, Failure> {
        self.input.extend_from_slice(bytes);
        if self.wanted() > 0 {
            return Ok(Step::More);
        }
        let message = std::mem::take(&mut self.input);
        match std::mem::replace(&mut self.awaiting, Awaiting::Nothing) {
            Awaiting::Version => self.on_version(message),
            Awaiting::Greeting => self.on_greeting(&message),
            Awaiting::Claim => self.on_claim(&message),
            Awaiting::Answer => self.on_answer(message[0], &message[1..]),
            Awaiting::Confirmation if message == [CONFIRM] => Ok(Step::Open),
            Awaiting::Confirmation | Awaiting::Nothing => Err(Failure::Garbage),
        }
    }

    fn on_version(&mut self, start: Vec<u8>) -> Result<Step, Failure> {
        let version = start.strip_prefix(&MAGIC).and_then(|rest| U32::read_from_bytes(rest).ok());
        match version.ok_or(Failure::Garbage)?.get() {
            VERSION => (self.input, self.awaiting) = (start, Awaiting::Greeting),
            other => return Err(Failure::Version(other)),
        }
        Ok(Step::More)
    }

    fn on_greeting(&mut self, theirs: &[u8]) -> Result<Step, Failure> {
        if Greeting::ref_from_bytes(theirs).map_err(|_| Failure::Garbage)?.full != 0 {
            return Err(Failure::Full);
        }
        let Some((target, purpose)) = self.target else {
            self.transcript.update(theirs);
            self.transcript.update(self.greeting.as_bytes());
            self.awaiting = Awaiting::Claim;
            return Ok(Step::More);
        };
        self.transcript.update(self.greeting.as_bytes());
        self.transcript.update(theirs);
        let claim = Claim { from: self.me.into(), to: target.into(), purpose, proof: [0; 32] };
        self.say(&claim.as_bytes()[..std::mem::offset_of!(Claim, proof)]);
        self.awaiting = Awaiting::Answer;
        Ok(Step::More)
    }

    fn on_claim(&mut self, bytes: &[u8]) -> Result<Step, Failure> {
        let (said, proof) = bytes.split_at(std::mem::offset_of!(Claim, proof));
        let proved = self.verify(said, proof).then(|| Claim::ref_from_bytes(bytes).ok()).flatten();
        let Some(claim) = proved.filter(|claim| claim.to == self.me.into()) else {
            self.output.push(verdict::REFUSED);
            self.output.extend(Proof::default());
            return Err(Failure::Stranger);
        };
        let from = Identity { job: claim.from.job.get(), rank: claim.from.rank.get() };
        self.picks = self.me < from;
        Ok(Step::Claimed { from, purpose: claim.purpose })
    }

    /// Answers a claim: `welcome` unless there is a connection for it already.
    pub(super) fn answer(&mut self, welcome: bool) -> Result<Step, Failure> {
        self.say(&[if welcome { verdict::WELCOME } else { verdict::BUSY }]);
        match (welcome, self.picks) {
            (false, _) => Err(Failure::Busy),
            (true, true) => Ok(Step::Open),
            (true, false) => {
                self.awaiting = Awaiting::Confirmation;
                Ok(Step::More)
            }
        }
    }

    fn on_answer(&mut self, verdict: u8, proof: &[u8]) -> Result<Step, Failure> {
        match (self.verify(&[verdict], proof), verdict) {
            (true, verdict::WELCOME) => {
                self.output.extend(self.picks.then_some(CONFIRM));
                Ok(Step::Open)
            }
            (true, verdict::BUSY) => Err(Failure::Busy),
            _ => Err(Failure::Stranger),
        }
    }

    /// Sends `bytes` and the proof of them. Each proof covers more than the last, so none can be reflected.
    fn say(&mut self, bytes: &[u8]) {
        self.transcript.update(bytes);
        self.output.extend_from_slice(bytes);
        self.output.extend_from_slice(&self.transcript.clone().finalize().into_bytes());
    }

    fn verify(&mut self, bytes: &[u8], proof: &[u8]) -> bool {
        self.transcript.update(bytes);
        self.transcript.clone().verify_slice(proof).is_ok()
    }
}
