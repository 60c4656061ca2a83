//! Shared memory with the ranks of other jobs on this host.
//!
//! A guest's segment is opened through its owner's entry in `/proc`, which only the same user can do, and
//! which needs nothing of the owner. A writer takes a free number in the reader's header, and its first
//! inbox entry says who it is.

use std::collections::HashMap;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::{Arc, Weak};

use headway_sync::atomic::Ordering::{Acquire, Relaxed};
use rustix::fs::{Mode, OFlags};
use zerocopy::{FromBytes, IntoBytes};

use super::endpoint::ShmEndpoint;
use super::hello::{Address, Hello};
use super::home::{Header, Home, Refusal};
use super::segment::Segment;
use super::{MAX_WRITERS, Shared, Shm};
use crate::{Directory, Error, Identity, Peer, Place, descriptor_shortage, descriptors};

pub struct Guests {
    directory: Arc<Directory>,
    hello: Hello,
    addresses: HashMap<Peer, Address>,
    /// By inode. The ranks of one job share a descriptor and a mapping. Each has its count of endings, as last seen.
    segments: HashMap<u64, (Weak<Segment>, u32)>,
    /// Whether an endpoint has been opened since the last look for endings.
    has_newcomers: bool,
}

impl Guests {
    fn segment(&mut self, address: Address) -> Result<Arc<Segment>, Error> {
        if let Some(segment) = self.segments.get(&address.inode).and_then(|(segment, _)| segment.upgrade()) {
            return Ok(segment);
        }
        // The process id may be another's by now, so the file is looked at before it is opened.
        let gone = || Error("its process has ended".into());
        address.exists().then_some(()).ok_or_else(gone)?;
        let fd = descriptors::open(|| {
            rustix::fs::open(address.path(), OFlags::RDWR | OFlags::CLOEXEC, Mode::empty())
        })
        .map_err(Error::while_trying("open its shared memory"))?;
        rustix::fs::fstat(&fd).is_ok_and(|found| address.is_of(&found)).then_some(()).ok_or_else(gone)?;
        let segment = Arc::new(Segment::adopt(fd)?);
        self.segments.insert(address.inode, (Arc::downgrade(&segment), 0));
        Ok(segment)
    }

    pub fn contains(&self, peer: Peer) -> bool {
        self.addresses.contains_key(&peer)
    }

    pub fn has_gone(&self, peer: Peer) -> bool {
        self.addresses.get(&peer).is_some_and(|address| !address.exists())
    }

    pub fn forget(&mut self, peer: Peer) {
        self.addresses.remove(&peer);
    }

    /// An endpoint to `peer`, unless it is no guest.
    pub fn endpoint(&mut self, peer: Peer, shared: &Shared) -> Option<Result<ShmEndpoint, Error>> {
        let address = *self.addresses.get(&peer)?;
        let take_number = |header: &Header| {
            let take = |&number: &usize| {
                let (word, bit) = (&header.guests[number / 64], 1 << (number % 64));
                word.load(Relaxed) & bit == 0 && word.fetch_or(bit, Acquire) & bit == 0
            };
            let number = (address.ranks as usize..MAX_WRITERS).find(take);
            number.map(|number| number as u16).ok_or_else(|| {
                Error(format!("{MAX_WRITERS} processes share memory with it, which is the limit"))
            })
        };
        let hello = Some(self.hello);
        self.has_newcomers = true;
        Some(self.segment(address).and_then(|segment| {
            let home = Home::new(segment.homes.clone(), address.index as usize);
            ShmEndpoint::open(segment, home, take_number, hello, shared.socket.clone())
        }))
    }
}

impl Shm {
    /// Lets guests in, and returns this rank's address, which is empty if they cannot use it.
    pub fn admit_guests(&mut self, directory: &Arc<Directory>, place: Place) -> Vec<u8> {
        if self.guests.is_none() {
            self.guests = self.own_address(place).map(|address| {
                let Identity { job, rank } = directory.me();
                let hello = Hello { job, rank: rank.into(), address };
                Guests {
                    directory: directory.clone(),
                    hello,
                    addresses: HashMap::new(),
                    segments: HashMap::new(),
                    has_newcomers: false,
                }
            });
        }
        self.guests.as_ref().map_or_else(Vec::new, |guests| guests.hello.address.as_bytes().to_vec())
    }

    fn own_address(&self, place: Place) -> Option<Address> {
        let Shared { segment, ranks, index, .. } = self.shared.as_ref()?;
        Some(Address {
            place,
            inode: rustix::fs::fstat(segment.as_fd()).ok()?.st_ino,
            pid: std::process::id(),
            fd: segment.as_fd().as_raw_fd(),
            index: (*index).into(),
            ranks: ranks.len() as u32,
        })
    }

    /// Makes `peer`, of another job, a guest if its `address` is on this host.
    pub fn meet(&mut self, peer: Peer, address: &[u8]) {
        if let Some(guests) = &mut self.guests
            && let Ok(address) = Address::read_from_bytes(address)
            && address.place == guests.hello.address.place
            && address.inode != guests.hello.address.inode
        {
            guests.addresses.insert(peer, address);
        }
    }

    pub(super) fn on_hello(&mut self, writer: u16, hello: &[u8]) {
        let (Some(guests), Ok(hello)) = (&self.guests, Hello::read_from_bytes(hello)) else { return };
        let Some(peer) = guests.directory.peer(Identity { job: hello.job, rank: hello.rank as u32 }) else {
            return;
        };
        self.meet(peer, hello.address.as_bytes());
        self.writers.resize(self.writers.len().max(usize::from(writer) + 1), None);
        self.writers[usize::from(writer)] = Some(peer);
        // With an endpoint, its end is noticed.
        if self.endpoint(peer).is_ok() {
            return;
        }
        // If it has gone, its frames count, and then its loss. If not, it must learn that it gets no answer.
        if hello.address.exists() {
            let shortage = descriptor_shortage();
            self.writers[usize::from(writer)] = None;
            self.home
                .header()
                .refuse(writer, if shortage.is_some() { Refusal::Full } else { Refusal::Failed });
            self.home.homes.preamble().note_ending();
            self.guests.iter().zip(shortage).for_each(|(guests, why)| guests.directory.turn_away(why));
        }
    }

    /// Has a later poll report the guests that have ended. While none does, the cost is by job and not by guest.
    pub(super) fn look_for_ended_guests(&mut self) {
        let Some(guests) = &mut self.guests else { return };
        let (mut is_due, first) = (std::mem::take(&mut guests.has_newcomers), guests.hello.rank as usize);
        guests.segments.retain(|_, (segment, seen)| {
            segment.upgrade().inspect(|segment| is_due |= segment.look_for_endings(first, seen)).is_some()
        });
        let peers = if is_due { guests.addresses.keys().copied().collect() } else { Vec::new() };
        for peer in peers {
            let Some(endpoint) = self.open_endpoint(peer) else { continue };
            let Some(why) = endpoint.ending() else { continue };
            if endpoint.refusal().is_some() {
                self.note_unreached(peer);
            }
            self.bury(peer, why);
        }
    }

    /// See [`Directory::note_unreached`].
    pub(super) fn note_unreached(&self, peer: Peer) {
        self.guests.iter().for_each(|guests| guests.directory.note_unreached(peer));
    }
}
