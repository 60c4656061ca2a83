//! Lends parts of lasting registrations to peers, for as long as one exposure.
//!
//! Windows are bound through a queue pair of their own, connected to itself. Nothing is ever ahead of
//! a binding there, so it takes effect before `expose` or `conceal` returns, whatever the peer is doing.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::adapter::Adapter;
use super::ibv::{
    Batch, CompletionQueue, Domain, Local, MemoryWindow, QueuePair, Registration, Remote, Request, Work,
};
use crate::Region;

/// A binding takes microseconds. A card that has not finished after this long has failed.
const PATIENCE: Duration = Duration::from_secs(1);

/// The most shut windows that are kept for use again.
const SPARE: usize = 256;

pub struct MemoryWindows {
    pair: QueuePair,
    completions: Arc<CompletionQueue>,
    batch: Batch,
    spare: Vec<MemoryWindow>,
    domain: Arc<Domain>,
}

impl MemoryWindows {
    /// The most bytes that mlx5 binds.
    pub const LONGEST: usize = 1 << 31;

    pub fn new(adapter: &Adapter) -> io::Result<Self> {
        let completions = CompletionQueue::new(&adapter.domain, 4, 0)?;
        let (pair, address) = adapter.pair(&completions, 4).map_err(io::Error::other)?;
        pair.connect(&adapter.path, &address, &address)?;
        Ok(Self { pair, completions, batch: Batch::new(), spare: Vec::new(), domain: adapter.domain.clone() })
    }

    /// Lets peers read `region` of `memory`. After an error these windows are of no more use.
    ///
    /// # Safety
    /// The region must stay readable until the window is shut or dropped.
    pub unsafe fn open(&mut self, memory: Arc<Registration>, region: Region) -> io::Result<MemoryWindow> {
        let mut window = self.spare.pop().map_or_else(|| MemoryWindow::new(&self.domain), Ok)?;
        // SAFETY: the caller's promise.
        unsafe { self.pair.bind(&mut window, Some((memory, region))) }?;
        self.wait()?;
        Ok(window)
    }

    /// Ends the access, also when it fails, after which these windows are of no more use.
    pub fn shut(&mut self, mut window: MemoryWindow) -> io::Result<()> {
        if self.spare.len() < SPARE {
            // SAFETY: it gives no access.
            unsafe { self.pair.bind(&mut window, None) }?;
            self.wait()?;
            window.unbound();
            self.spare.push(window);
        }
        Ok(())
    }

    /// Reads `region` of `memory` through a window, as a peer would.
    ///
    /// # Safety
    /// Both ends' bytes must stay valid until this succeeds or these windows are dropped.
    pub unsafe fn read_back(
        &mut self,
        memory: Arc<Registration>,
        region: Region,
        into: Local,
    ) -> io::Result<()> {
        // SAFETY: the caller's promise.
        let window = unsafe { self.open(memory, region) }?;
        let work = Work::Read(into, Remote { address: region.start as u64, key: window.remote_key() });
        // SAFETY: the caller's promise.
        unsafe { self.pair.post(Request { id: 0, signalled: true, work }) }?;
        self.wait()?;
        self.shut(window)
    }

    fn wait(&mut self) -> io::Result<()> {
        let (mut start, mut late) = (None, false);
        loop {
            self.completions.poll(&mut self.batch)?;
            match self.batch.take() {
                Some(completion) if completion.succeeded() => return Ok(()),
                Some(completion) => return Err(io::Error::other(completion.failure())),
                None if late => return Err(io::ErrorKind::TimedOut.into()),
                // A poll follows, so that a process that was stopped here does not blame the card.
                None => late = start.get_or_insert_with(Instant::now).elapsed() > PATIENCE,
            }
        }
    }
}
