//! Shared memory with the ranks of other jobs on this host.
//!
//! A guest's segment is opened through its owner's entry in `/proc`, which only the same user can do, and
//! which needs nothing of the owner. A writer takes a free number in the reader's header, and its first
//! inbox entry says who it is.

use std::collections::HashMap;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::{Arc, Weak};

use headway_sync::atomic::Ordering::{Acquire, Release};
use rustix::fs::{Mode, OFlags};
use rustix::process::{DumpableBehavior, dumpable_behavior, geteuid};
use sha2::{Digest, Sha256};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::home::Header;
use super::link::Link;
use super::segment::Segment;
use super::{MAX_WRITERS, Shared, Shm};
use crate::{Directory, Error, Identity, Peer};

/// Where a rank's home is.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Address {
    /// The same for processes that can open each other's descriptors and reach each other's sockets.
    locality: [u8; 8],
    inode: u64,
    pid: u32,
    fd: i32,
    index: u32,
    /// The writer numbers below this belong to its own job.
    ranks: u32,
}

/// A guest's first inbox entry.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Hello {
    job: u64,
    rank: u64,
    address: Address,
}

pub struct Guests {
    directory: Arc<Directory>,
    hello: Hello,
    addresses: HashMap<Peer, Address>,
    /// By inode. The ranks of one job share a descriptor.
    segments: HashMap<u64, Weak<Segment>>,
}

fn locality() -> Option<[u8; 8]> {
    (dumpable_behavior().ok()? == DumpableBehavior::Dumpable).then_some(())?;
    let mut hash = Sha256::new();
    hash.update(std::fs::read("/proc/sys/kernel/random/boot_id").ok()?);
    for namespace in ["pid", "net", "user"] {
        hash.update(rustix::fs::stat(format!("/proc/self/ns/{namespace}")).ok()?.st_ino.to_le_bytes());
    }
    hash.update(geteuid().as_raw().to_le_bytes());
    hash.finalize().first_chunk().copied()
}

impl Guests {
    fn segment(&mut self, address: Address) -> Result<Arc<Segment>, Error> {
        self.segments.retain(|_, segment| segment.strong_count() > 0);
        if let Some(segment) = self.segments.get(&address.inode).and_then(Weak::upgrade) {
            return Ok(segment);
        }
        // The process id may be another's by now, so the file is looked at before it is opened.
        let path = format!("/proc/{}/fd/{}", address.pid, address.fd);
        let is_segment = |stat: rustix::fs::Stat| stat.st_ino == address.inode && stat.st_nlink == 0;
        let gone = || Error("its process has ended".into());
        rustix::fs::stat(&path).is_ok_and(is_segment).then_some(()).ok_or_else(gone)?;
        let fd = rustix::fs::open(&path, OFlags::RDWR | OFlags::CLOEXEC, Mode::empty())
            .map_err(Error::while_trying("open its shared memory"))?;
        rustix::fs::fstat(&fd).is_ok_and(is_segment).then_some(()).ok_or_else(gone)?;
        let segment = Arc::new(Segment::from(fd));
        self.segments.insert(address.inode, Arc::downgrade(&segment));
        Ok(segment)
    }

    pub fn contains(&self, peer: Peer) -> bool {
        self.addresses.contains_key(&peer)
    }

    pub fn forget(&mut self, peer: Peer) {
        self.addresses.remove(&peer);
    }

    /// A link to `peer`, unless it is no guest.
    pub fn link(&mut self, peer: Peer, shared: &Shared) -> Option<Result<Link, Error>> {
        let address = *self.addresses.get(&peer)?;
        let take_number = |header: &Header| {
            let take = |&number: &usize| {
                header.guests[number / 64].fetch_or(1 << (number % 64), Acquire) >> (number % 64) & 1 == 0
            };
            let number = (address.ranks as usize..MAX_WRITERS).find(take);
            number.map(|number| number as u16).ok_or_else(|| {
                Error(format!("{MAX_WRITERS} processes share memory with it, which is the limit"))
            })
        };
        let hello = Some(self.hello);
        Some(self.segment(address).and_then(|segment| {
            Link::open(segment, address.index as usize, take_number, hello, shared.socket.clone())
        }))
    }
}

impl Shm {
    /// Lets guests in, and returns this rank's address, which is empty if they cannot use it.
    pub fn admit_guests(&mut self, directory: &Arc<Directory>) -> Vec<u8> {
        if self.guests.is_none() {
            self.guests = self.own_address().map(|address| {
                let Identity { job, rank } = directory.me();
                let hello = Hello { job, rank: rank.into(), address };
                Guests {
                    directory: directory.clone(),
                    hello,
                    addresses: HashMap::new(),
                    segments: HashMap::new(),
                }
            });
        }
        self.guests.as_ref().map_or_else(Vec::new, |guests| guests.hello.address.as_bytes().to_vec())
    }

    fn own_address(&self) -> Option<Address> {
        let Shared { segment, ranks, index, .. } = self.shared.as_ref()?;
        Some(Address {
            locality: locality()?,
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
            && address.locality == guests.hello.address.locality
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
        // With a link, its end is noticed. A failure is reported after its frames.
        let _ = self.link(peer);
    }

    /// Lets another guest take the number of a writer that has gone.
    pub(super) fn free_number(&self, writer: usize) {
        self.home.header().guests[writer / 64].fetch_and(!(1 << (writer % 64)), Release);
    }
}
