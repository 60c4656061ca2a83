//! Why a collective has failed, in a form that can be passed on to the ranks that depend on this one.

use headway_engine::{Engine, Identity, Peer};
use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorClass};

/// The most bytes of a failure as it is sent.
pub(super) const NOTICE_BYTES: usize = 1024;

/// A failure as the first rank saw it, however many have passed it on.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Failure {
    class: i32,
    message: String,
    witness: Identity,
    /// The rank that is lost, if that is the cause.
    lost: Option<Identity>,
}

impl Failure {
    /// `partner` is the other end of the message that has failed, if one has.
    pub fn new(engine: &Engine, error: &Error, partner: Option<Peer>) -> Self {
        let mut message = error.to_string();
        // The other fields take less than that.
        message.truncate(message.floor_char_boundary(NOTICE_BYTES - 64));
        let lost =
            partner.filter(|_| error.class() == ErrorClass::PeerLost).map(|peer| engine.identity(peer));
        Self { class: error.class() as i32, message, witness: own_identity(engine), lost }
    }

    pub fn is_a_loss(&self) -> bool {
        self.class == ErrorClass::PeerLost as i32
    }

    pub fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("a vector has room for any failure")
    }

    pub fn decode(notice: &[u8]) -> Option<Self> {
        postcard::from_bytes(notice).ok()
    }

    /// The error that it is on the rank of `engine`.
    #[cold]
    pub fn error(&self, engine: &Engine) -> Error {
        let class = zerocopy::try_transmute!(self.class).unwrap_or(ErrorClass::Other);
        let (Self { message, witness, .. }, own) = (self, own_identity(engine));
        let job = |other: &Identity| if other.job == own.job { "" } else { " of another job" };
        match &self.lost {
            _ if *witness == own => Error::new(class, message),
            Some(_) if witness.job == own.job => Error::new(class, message),
            // The witness's words name ranks as its own job sees them.
            Some(lost) => Error::new(class, format_args!("rank {}{} is lost", lost.rank, job(lost))),
            None => {
                let (rank, job) = (witness.rank, job(witness));
                Error::new(class, format_args!("the collective has failed on rank {rank}{job}: {message}"))
            }
        }
    }
}

fn own_identity(engine: &Engine) -> Identity {
    engine.identity(Peer(engine.rank()))
}
