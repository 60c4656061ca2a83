//! Sending and reading long frames, whose bytes lie in [parcels](super::parcels).

use std::ops::Range;
use std::os::fd::AsFd;

use super::Shm;
use super::layout::PARCEL_FRAME;
use super::parcels::Parcel;
use crate::{Buffer, Flow, HEADER, Peer, Sink};

impl Shm {
    /// Sends `header` and then `part` of `buffer` as one frame, if this rank has a ring of `peer`'s with room for it.
    ///
    /// # Safety
    /// That part must be readable, and `header` not empty.
    #[inline(never)]
    pub unsafe fn try_send_long(
        &mut self,
        peer: Peer,
        header: &[u8],
        buffer: &Buffer,
        part: Range<usize>,
    ) -> bool {
        let len = header.len() + part.len();
        let Some(endpoint) = self.endpoints.get_mut(peer).and_then(Option::as_deref_mut) else {
            return false;
        };
        let Some(in_ring) = endpoint.room_in_ring(len) else { return false };
        // A guest may leave with parcels, and no longer be there to be asked for them.
        let takes_parcel = len <= PARCEL_FRAME && !endpoint.is_guest;
        let kept = takes_parcel.then(|| endpoint.kept.take(len)).flatten();
        let parcel = kept.or_else(|| {
            let (home, shared) = (&self.home, self.shared.as_ref().filter(|_| takes_parcel)?);
            let make = |number| home.make_parcel(shared.segment.as_fd(), number);
            let number = self.pool.take(&home.header().returns, len, self.planner.is_crowded, make)?;
            Some(Parcel { owner: shared.index, number })
        });
        let start = parcel.map_or(in_ring, |parcel| self.home.homes.parcel(parcel));
        // SAFETY: this rank alone holds the parcel or the room, which takes the frame, and the caller's promise.
        unsafe {
            start.copy_from_nonoverlapping(header.as_ptr(), header.len());
            let payload = std::slice::from_raw_parts_mut(start.add(header.len()).cast(), part.len());
            match kept {
                Some(_) => buffer.read(part.start, payload),
                None => endpoint.stores.fill(buffer, part.start, payload),
            }
        }
        endpoint.commit_in_ring(len, parcel.map_or(0, Parcel::mark));
        true
    }

    /// Gives `sink` the frame of `len` bytes that `peer` has sent in `parcel`.
    pub(super) fn read_parcel<S: Sink + ?Sized>(
        &mut self,
        peer: Peer,
        parcel: Parcel,
        len: usize,
        sink: &mut S,
    ) -> Flow {
        assert!(len <= PARCEL_FRAME);
        let start = self.home.homes.parcel(parcel);
        // The header, and where the copying of the payload begins.
        for offset in [0, HEADER, HEADER + 64, HEADER + len.saturating_sub(HEADER) / 2] {
            headway_sync::prepare_read(start.wrapping_add(offset));
        }
        // SAFETY: the stamp has handed the parcel to this rank, with a frame that fits it.
        let flow = sink.frame(peer, unsafe { std::slice::from_raw_parts(start, len) });
        if !self.open_endpoint(peer).is_some_and(|endpoint| endpoint.kept.offer(parcel, len)) {
            self.home.homes.give_back(parcel);
        }
        flow
    }

    /// Returns the parcels that are kept for `peer`: all, or those that have been idle since the last check.
    pub(super) fn return_parcels(&mut self, peer: Peer, all: bool) {
        let kept = self.open_endpoint(peer).map(|it| if all { it.kept.all() } else { it.kept.idle() });
        kept.into_iter().flatten().for_each(|parcel| self.home.homes.give_back(parcel));
    }
}
