//! Implicit on-demand paging: registrations of the whole address space, which lock nothing and cannot go stale,
//! because the kernel tells the card of every change. They give peers no access by themselves.

use std::io;
use std::sync::Arc;

use memmap2::MmapMut;

use super::adapter::Adapter;
use super::ibv::{Local, Registration, Rights};
use super::memory_windows::MemoryWindows;
use crate::Region;

pub struct OnDemand {
    /// mlx5 faults pages in for writing if the registration allows that, which fails on read-only memory.
    pub source: Arc<Registration>,
    pub destination: Arc<Registration>,
}

impl OnDemand {
    /// Makes the registrations, and proves them by moving a page as a message does.
    pub fn new(adapter: &Adapter) -> io::Result<Self> {
        const LEN: usize = 4096;
        let everything = |rights| Registration::on_demand(&adapter.domain, rights).map(Arc::new);
        let (source, destination) =
            (everything(Rights::LocalReadAndWindows)?, everything(Rights::LocalWrite)?);
        let (mut from, mut to) = (MmapMut::map_anon(LEN)?, MmapMut::map_anon(LEN)?);
        from.fill(1);
        let from = from.make_read_only()?;
        // Its own, since a failure leaves them of no use. They are dropped before the memory.
        let mut windows = MemoryWindows::new(adapter)?;
        let into =
            Local { bytes: Region { start: to.as_mut_ptr(), len: LEN }, key: Some(destination.local_key) };
        // SAFETY: both mappings outlive the windows.
        unsafe {
            windows.read_back(source.clone(), Region { start: from.as_ptr().cast_mut(), len: LEN }, into)
        }?;
        if from[..] == to[..] {
            Ok(Self { source, destination })
        } else {
            Err(io::ErrorKind::InvalidData.into())
        }
    }
}
