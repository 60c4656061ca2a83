//! The process's one userfaultfd, and the thread that takes its events.
//!
//! A thread that unmaps monitored memory waits in the kernel until its event is taken, and may hold any lock
//! meanwhile, the allocator's too. So the monitor's thread takes no lock, and neither allocates nor frees.

use std::io;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};

use super::log::{Change, Log};
use super::mappings;
use super::userfaultfd::{Standing, Userfaultfd};

/// The longest wait for a thread that needs only a CPU.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Monitor {
    pub kernel: Arc<Userfaultfd>,
    pub log: Arc<Log>,
    /// Declared last, so that it is the thread that closes the descriptor.
    thread: Thread,
}

struct Thread {
    handle: Option<JoinHandle<()>>,
    stop: Arc<OwnedFd>,
    process: u32,
}

impl Thread {
    /// A forked child has no such thread, and its copies of the descriptors act on the parent.
    fn is_here(&self) -> bool {
        self.process == std::process::id()
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        if !self.is_here() {
            return std::mem::forget(self.handle.take());
        }
        let _ = rustix::io::write(&self.stop, &1_u64.to_ne_bytes());
        self.handle.take().map(JoinHandle::join);
    }
}

/// What `look` gives, once it does.
fn wait_for<T>(mut look: impl FnMut() -> Option<T>) -> Option<T> {
    look().or_else(|| {
        let start = Instant::now();
        loop {
            let is_late = start.elapsed() > PATIENCE;
            std::thread::yield_now();
            match look() {
                None if !is_late => {}
                found => return found,
            }
        }
    })
}

impl Monitor {
    /// The process's monitor, which lasts while it is held. A mapping can have only one.
    pub fn get() -> io::Result<Arc<Self>> {
        static CURRENT: Mutex<Weak<Monitor>> = Mutex::new(Weak::new());
        let mut current = CURRENT.lock().unwrap_or_else(PoisonError::into_inner);
        let monitor = current.upgrade().map_or_else(|| Self::start().map(Arc::new), Ok)?;
        *current = Arc::downgrade(&monitor);
        Ok(monitor)
    }

    fn start() -> io::Result<Self> {
        let (kernel, log) = (Arc::new(Userfaultfd::open()?), Arc::new(Log::new()));
        let stop = Arc::new(eventfd(0, EventfdFlags::CLOEXEC)?);
        let shared = (kernel.clone(), log.clone(), stop.clone());
        let handle = headway_sync::spawn_thread("headway-memory", move || {
            let (kernel, log, stop) = shared;
            // Starting and ending a thread frees memory, so none is monitored before this or after the closing.
            log.finish(Change::default());
            take_events(&kernel, &log, &stop);
            drop(kernel);
        })?;
        Ok(Self { kernel, log, thread: Thread { handle: Some(handle), stop, process: std::process::id() } })
    }

    /// How many changes have been taken from the kernel, all of which are then in the log.
    pub fn changes(&self) -> Option<u64> {
        self.log.count().or_else(|| {
            let has_ended = self.thread.handle.as_ref().is_none_or(JoinHandle::is_finished);
            if has_ended { None } else { wait_for(|| self.log.count()) }
        })
    }

    /// Ends the monitoring of all memory. Closing the descriptor is not enough: a forked child may hold a copy of it,
    /// and then the program's next `munmap` would wait for ever.
    fn release(&self) {
        let is_quiet = |pages: &Range<usize>| {
            wait_for(|| Some(self.kernel.standing(pages)).filter(|&it| it != Standing::Changing))
        };
        // A mapping may move behind the list's back, which shows as a change.
        wait_for(|| {
            let before = self.changes();
            for pages in mappings::anonymous(true).flatten() {
                // Registering it again fails if it is the program's own userfaultfd that monitors it.
                if is_quiet(&pages)? == Standing::Monitored && self.kernel.register(&pages).is_ok() {
                    let _ = self.kernel.unregister(&pages);
                }
            }
            is_quiet(&(0..0))?;
            (self.changes() == before).then_some(())
        });
    }
}

fn take_events(kernel: &Userfaultfd, log: &Log, stop: &OwnedFd) {
    loop {
        let mut asked = [PollFd::new(kernel, PollFlags::IN), PollFd::new(stop, PollFlags::IN)];
        if poll(&mut asked, None).is_err() {
            continue;
        }
        // At the end the change stays begun, so that nobody relies on the log again.
        log.begin();
        match kernel.take() {
            Ok(change) if asked[1].revents().is_empty() => log.finish(change),
            _ => return,
        }
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        if self.thread.is_here() {
            self.release();
        }
    }
}
