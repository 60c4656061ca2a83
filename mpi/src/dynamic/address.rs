//! Port names.

use std::str::FromStr;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use headway_transport::Place;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::{Error, Result, error};

/// The most bytes in a port name. With its terminator it fills C's `MPI_MAX_PORT_NAME`.
pub const MAX_PORT_NAME: usize = 1023;

/// Its number is the version of the name and of the handshake.
const PREFIX: &str = "headway2-";
const CHECKSUM: usize = 4;

pub(super) type Secret = [u8; 16];

/// What a port name holds.
#[derive(Serialize, Deserialize)]
pub(super) struct Address {
    pub secret: Secret,
    pub context: u32,
    pub introduction: Vec<u8>,
    /// Where all the ranks behind the port are, if that is known to be one place.
    pub place: Option<Place>,
}

impl Address {
    pub fn name(&self) -> String {
        let bytes = postcard::to_stdvec(self).expect("a vector has room for any address");
        PREFIX.to_owned() + &URL_SAFE_NO_PAD.encode([&Sha256::digest(&bytes)[..CHECKSUM], &bytes].concat())
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let read = || {
            let bytes = URL_SAFE_NO_PAD.decode(name.trim().strip_prefix(PREFIX)?).ok()?;
            let (checksum, bytes) = bytes.split_at_checked(CHECKSUM)?;
            postcard::from_bytes(bytes).ok().filter(|_| Sha256::digest(bytes).starts_with(checksum))
        };
        // The message leaves the name out: most of a damaged one is still a secret.
        read().ok_or_else(|| {
            error!(Port, "this is not a port name, or not all of one; one starts with {PREFIX:?}")
        })
    }
}
