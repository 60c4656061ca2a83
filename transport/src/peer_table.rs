//! A table by peer that takes memory only where it is used.

use std::ptr::NonNull;

use crossbeam_utils::CachePadded;

use crate::Peer;

/// An entry whose blank value is all zeros.
///
/// # Safety
/// Zeroed memory must be a valid value.
pub unsafe trait Blank {
    /// Whether it is as good as that value.
    fn is_blank(&self) -> bool;
}

// SAFETY: the language guarantees that zeros are `None` for a box of a sized type.
unsafe impl<T> Blank for Option<Box<T>> {
    fn is_blank(&self) -> bool {
        self.is_none()
    }
}

/// A look-up is one index. The system backs a large block of zeros with pages only as they are written, so in
/// a large job the table costs a page for each cluster of peers in use.
pub struct PeerTable<T> {
    /// The middle of `_memory`. A short table would otherwise share a cache line with what another thread writes.
    entries: NonNull<[T]>,
    _memory: Vec<T>,
}

// SAFETY: it owns what it points to.
unsafe impl<T: Send> Send for PeerTable<T> {}

impl<T: Blank> PeerTable<T> {
    /// With blank entries for so many `peers`.
    pub fn new(peers: u32) -> Self {
        let (len, margin) = (peers as usize, align_of::<CachePadded<u8>>().div_ceil(size_of::<T>()));
        // SAFETY: `Blank` promises that zeros are valid.
        let mut memory = unsafe { Box::new_zeroed_slice(len + 2 * margin).assume_init() }.into_vec();
        Self { entries: NonNull::from(&mut memory[margin..margin + len]), _memory: memory }
    }

    /// The entry of `peer`, unless it is past the end.
    #[inline(always)]
    pub fn get(&self, peer: Peer) -> Option<&T> {
        // SAFETY: the table owns them, and is borrowed.
        unsafe { self.entries.as_ref() }.get(peer.index())
    }

    /// The same, to change.
    #[inline(always)]
    pub fn get_mut(&mut self, peer: Peer) -> Option<&mut T> {
        self.all().get_mut(peer.index())
    }

    /// The entry of `peer`, for which the table grows if need be.
    #[inline(always)]
    pub fn entry(&mut self, peer: Peer) -> &mut T {
        if peer.index() >= self.entries.len() {
            self.grow(peer);
        }
        &mut self.all()[peer.index()]
    }

    /// Every entry. That takes a time that grows with the job.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.all().iter_mut()
    }

    #[inline(always)]
    fn all(&mut self) -> &mut [T] {
        // SAFETY: the table owns them, and is borrowed.
        unsafe { self.entries.as_mut() }
    }

    #[cold]
    fn grow(&mut self, peer: Peer) {
        let mut old = std::mem::replace(self, Self::new(peer.0.saturating_add(peer.0 / 2 + 1)));
        for (new, old) in self.all().iter_mut().zip(old.all()).filter(|(_, old)| !old.is_blank()) {
            std::mem::swap(new, old);
        }
    }
}

impl<T> Default for PeerTable<T> {
    fn default() -> Self {
        Self { entries: NonNull::from(&mut [][..]), _memory: Vec::new() }
    }
}

#[cfg(all(test, not(loom)))]
#[test]
fn entries_outlive_growth() {
    let mut table = PeerTable::new(2);
    [1, 2, 700, 0].into_iter().for_each(|peer| *table.entry(Peer(peer)) = Some(Box::new(peer)));
    let found = (0..2000).filter_map(|peer| Some((peer, *table.get(Peer(peer))?.clone()?)));
    assert_eq!(Vec::from_iter(found), [(0, 0), (1, 1), (2, 2), (700, 700)]);
}
