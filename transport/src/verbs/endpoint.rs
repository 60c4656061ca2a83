//! One connection: a queue pair, and a socket beside it until it is open.
//!
//! The socket carries [`Note`]s, each behind its length as two little-endian bytes.

use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::ibv::PairAddress;
use super::sender::Sender;
use crate::connector::socket;
use crate::poller::Poller;
use crate::{Error, Peer};

/// The longest note.
const LONGEST: usize = 1024;

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Note {
    /// Each end's first note.
    Hello {
        address: PairAddress,
        partition_keys: Vec<u16>,
        /// Where I listen, on the address that this socket has at my end.
        listener: Option<SocketAddr>,
    },
    /// My queue pair takes packets now.
    Ready,
    // One of the others is each end's last note.
    /// Your card has acknowledged my proof.
    Proved,
    /// I am leaving, and that is no loss.
    Farewell,
    /// I cannot use verbs with you.
    Declined {
        why: String,
        /// Whether the reason is that your port does not answer.
        is_unanswered: bool,
    },
}

impl Note {
    pub fn declined(Error(why): &Error, is_unanswered: bool) -> Self {
        Self::Declined { why: why[..why.floor_char_boundary(LONGEST / 2)].to_owned(), is_unanswered }
    }

    pub fn encode(&self) -> Vec<u8> {
        let body = postcard::to_stdvec(self).expect("a note can be written to memory");
        [&(body.len() as u16).to_le_bytes(), &body[..]].concat()
    }

    /// Takes the first note from `bytes`, if it is whole.
    fn decode(bytes: &mut Vec<u8>) -> Result<Option<Self>, Error> {
        let malformed = || Error("it sent a malformed note".into());
        let Some((prefix, rest)) = bytes.split_first_chunk::<2>() else { return Ok(None) };
        let len = Some(usize::from(u16::from_le_bytes(*prefix))).filter(|&len| len <= LONGEST);
        let Some(body) = rest.get(..len.ok_or_else(malformed)?) else { return Ok(None) };
        let note = postcard::from_bytes(body).map_err(|_| malformed())?;
        bytes.drain(..2 + body.len());
        Ok(Some(note))
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd)]
pub enum Phase {
    /// Waits for the peer's `Hello`.
    Greeting,
    /// Takes packets, and waits for the peer's `Ready`.
    Listening,
    /// Waits for the peer's card to acknowledge the proof.
    Proving,
    /// Has said `Proved`, and waits for the peer to say so too.
    Proved,
    Open,
    /// Halted. It is destroyed when the card has returned its receive buffers, at this time at the latest.
    Halted(Instant),
}

pub struct VerbsEndpoint {
    /// `None` once it is forgotten, or nothing more of it is to be believed.
    pub peer: Option<Peer>,
    pub phase: Phase,
    pub sender: Sender,
    pub ours: PairAddress,
    /// The peer's LID and GID, once it has said hello.
    pub port: Option<(u16, [u8; 16])>,
    /// Where to knock.
    pub listener: Option<SocketAddr>,
    /// The request that the last probe waits for.
    pub probe: Option<u64>,
    pub heard_proved: bool,
    /// Whether this end wants to take leave.
    pub leaving: bool,
    pub said_farewell: bool,
    pub heard_farewell: bool,
    /// What to report when it is destroyed.
    pub loss: Option<(Peer, Error)>,
    /// Before the endpoint is open, that of the notes. Afterwards, a knock.
    pub socket: Option<OwnedFd>,
    unread: Vec<u8>,
}

impl VerbsEndpoint {
    pub fn new(peer: Peer, socket: OwnedFd, sender: Sender, ours: PairAddress) -> Self {
        Self {
            peer: Some(peer),
            phase: Phase::Greeting,
            sender,
            ours,
            port: None,
            listener: None,
            probe: None,
            heard_proved: false,
            leaving: false,
            said_farewell: false,
            heard_farewell: false,
            loss: None,
            socket: Some(socket),
            unread: Vec::new(),
        }
    }

    /// When it may be destroyed, if it is halted.
    pub fn burial(&self) -> Option<Instant> {
        if let Phase::Halted(time) = self.phase { Some(time) } else { None }
    }

    pub fn is_halted(&self) -> bool {
        self.burial().is_some()
    }

    /// All of an endpoint's notes together fit the smallest socket buffer, and reading finds any failure.
    pub fn tell(&self, note: &Note) {
        let _ = self.socket.as_ref().map(|socket| socket::send(socket, &note.encode()));
    }

    /// Closes the socket, if there is one.
    pub fn hang_up(&mut self, poller: &Poller) {
        if let Some(socket) = self.socket.take() {
            poller.remove(&socket);
            socket::end(socket);
        }
        self.unread = Vec::new();
    }

    pub fn next_note(&mut self) -> Result<Option<Note>, Error> {
        let Some(socket) = self.socket.as_ref().filter(|_| !self.heard_proved) else { return Ok(None) };
        loop {
            if let Some(note) = Note::decode(&mut self.unread)? {
                return Ok(Some(note));
            }
            match socket::receive(socket, &mut [MaybeUninit::uninit(); 256]) {
                Ok([]) => return Ok(None),
                Ok(bytes) => self.unread.extend_from_slice(bytes),
                Err(errno) => return Err(Error(socket::explain(errno))),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notes_survive_any_split_and_nonsense_is_refused() {
        let notes = [Note::Ready, Note::declined(&Error("é".repeat(LONGEST)), true), Note::Farewell];
        let (mut unread, mut decoded) = (Vec::new(), Vec::new());
        for byte in notes.iter().flat_map(Note::encode) {
            unread.push(byte);
            decoded.extend(Note::decode(&mut unread).unwrap());
        }
        assert_eq!(decoded, notes);
        for nonsense in [&[0xff, 0xff][..], &[1, 0, 99], &[0, 0], &[2, 0, 4, 50]] {
            assert!(Note::decode(&mut nonsense.to_vec()).is_err(), "{nonsense:?}");
        }
    }
}
