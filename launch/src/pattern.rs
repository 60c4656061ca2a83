//! Names of files and tags of lines that differ from rank to rank, as in `out.%r`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use serde::{Deserialize, Serialize};

/// A text with places for a rank and its host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pattern(Vec<Piece>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Piece {
    Byte(u8),
    /// With zeroes in front, up to this many digits.
    Rank(usize),
    HostName,
    HostNumber,
}

impl Pattern {
    /// Reads Hydra's form, with `%r` (the rank), `%h` (its host), `%p` (the host's number), `%g` (0) and `%%`.
    pub fn parse(text: &OsStr) -> Option<Self> {
        let (mut pieces, mut bytes) = (Vec::new(), text.as_bytes().iter());
        while let Some(&byte) = bytes.next() {
            pieces.push(match (byte == b'%').then(|| bytes.next()) {
                None | Some(Some(b'%')) => Piece::Byte(byte),
                Some(Some(b'r')) => Piece::Rank(0),
                Some(Some(b'h')) => Piece::HostName,
                Some(Some(b'p')) => Piece::HostNumber,
                Some(Some(b'g')) => Piece::Byte(b'0'),
                Some(_) => return None,
            });
        }
        Some(Self(pieces))
    }

    /// The rank in at least `digits` digits, between two plain texts.
    pub fn around_rank(before: impl AsRef<OsStr>, digits: usize, after: &str) -> Self {
        let plain = |text: &[u8]| Vec::from_iter(text.iter().copied().map(Piece::Byte));
        Self([plain(before.as_ref().as_bytes()), vec![Piece::Rank(digits)], plain(after.as_bytes())].concat())
    }

    pub(crate) fn names_rank(&self) -> bool {
        self.0.iter().any(|piece| matches!(piece, Piece::Rank(_)))
    }

    pub(crate) fn names_host(&self) -> bool {
        self.0.contains(&Piece::HostName) || self.0.contains(&Piece::HostNumber)
    }

    /// The text for `rank` on this host, whose number is `host`.
    pub(crate) fn fill(&self, rank: &str, host: usize) -> OsString {
        let mut text = Vec::new();
        for piece in &self.0 {
            match *piece {
                Piece::Byte(byte) => text.push(byte),
                Piece::Rank(digits) => text.extend(format!("{rank:0>digits$}").bytes()),
                Piece::HostName => text.extend(rustix::system::uname().nodename().to_bytes()),
                Piece::HostNumber => text.extend(host.to_string().bytes()),
            }
        }
        OsString::from_vec(text)
    }
}
