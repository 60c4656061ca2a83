//! Memory that peers may write, and the bytes of a bulk connection that do so, with no I/O.
//!
//! Each write is a [`Header`] and then its payload.

use std::mem::MaybeUninit;

use slab::Slab;
use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::{Key, Peer, Region, Transfer};

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Header {
    key: [U64; 2],
    offset: U64,
    len: U64,
}

impl From<&Transfer> for Header {
    fn from(transfer: &Transfer) -> Self {
        let (offset, len) = (transfer.offset as u64, transfer.local.len as u64);
        Self { key: transfer.key.0.map(U64::new), offset: offset.into(), len: len.into() }
    }
}

struct Target {
    /// Never used twice, so that a stale key finds nothing.
    serial: u64,
    peer: Peer,
    region: Region,
    token: u64,
}

/// The exposed regions. A key is a place in the table and a serial number.
#[derive(Default)]
pub(super) struct Targets {
    table: Slab<Target>,
    serial: u64,
}

/// A write that names no memory exposed to its sender, or goes past the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it tried to write outside the buffers posted for it")]
pub(super) struct OutOfBounds;

impl Targets {
    /// # Safety
    /// `region` must be writable until it is concealed, or until nothing more is read from `peer`.
    pub(super) unsafe fn expose(&mut self, peer: Peer, region: Region, token: u64) -> Key {
        self.serial += 1;
        let place = self.table.insert(Target { serial: self.serial, peer, region, token });
        Key([place as u64, self.serial])
    }

    pub(super) fn conceal(&mut self, key: Key) {
        if self.get(key).is_some() {
            self.table.remove(key.0[0] as usize);
        }
    }

    fn get(&self, Key([place, serial]): Key) -> Option<&Target> {
        self.table.get(usize::try_from(place).ok()?).filter(|target| target.serial == serial)
    }

    /// The target of a write by `peer`, if all of the write lies within it.
    fn admit(&self, peer: Peer, header: &Header) -> Result<&Target, OutOfBounds> {
        let end = header.offset.get().checked_add(header.len.get()).filter(|_| header.len != 0);
        self.get(Key(header.key.map(U64::get)))
            .filter(|target| target.peer == peer && end.is_some_and(|end| end <= target.region.len as u64))
            .ok_or(OutOfBounds)
    }
}

/// A write that is whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Landed {
    pub(super) token: u64,
    pub(super) len: usize,
}

/// Says where the next bytes of a bulk connection belong.
pub(super) struct Landing {
    header: Header,
    /// How many bytes of the write have come, its header's included.
    received: usize,
}

impl Default for Landing {
    fn default() -> Self {
        Self { header: Header::new_zeroed(), received: 0 }
    }
}

impl Landing {
    pub(super) fn is_between_writes(&self) -> bool {
        self.received == 0
    }

    /// Has `fill` write the start of the room for the next bytes and count them. Gives that count, and
    /// the write that they finish. The key is checked each time, since it may be concealed meanwhile.
    pub(super) fn take<E: From<OutOfBounds>>(
        &mut self,
        peer: Peer,
        targets: &Targets,
        fill: impl FnOnce(&mut [MaybeUninit<u8>]) -> Result<&[u8], E>,
    ) -> Result<(usize, Option<Landed>), E> {
        let Some(done) = self.received.checked_sub(size_of::<Header>()) else {
            let mut room = [MaybeUninit::uninit(); size_of::<Header>()];
            let bytes = fill(&mut room[self.received..])?;
            self.header.as_mut_bytes()[self.received..][..bytes.len()].copy_from_slice(bytes);
            self.received += bytes.len();
            return Ok((bytes.len(), None));
        };
        let target = targets.admit(peer, &self.header)?;
        let (offset, len) = (self.header.offset.get() as usize, self.header.len.get() as usize);
        // SAFETY: `admit` found `offset..offset + len` within a region that is exposed to `peer`, and
        // `done` is less than `len`.
        let room = unsafe {
            std::slice::from_raw_parts_mut(target.region.start.add(offset + done).cast(), len - done)
        };
        let count = fill(room)?.len();
        let landed = (done + count == len).then_some(Landed { token: target.token, len });
        self.received = if landed.is_some() { 0 } else { self.received + count };
        Ok((count, landed))
    }
}
