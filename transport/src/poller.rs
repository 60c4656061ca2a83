//! An epoll set, an event and a timer, for the doorbell, the connector and the transports.

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;

use rustix::event::EventfdFlags;
use rustix::event::epoll::{self, EventData};
use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};

pub(crate) use rustix::event::epoll::EventFlags as Interest;

use crate::Error;

const ZERO: Timespec = Timespec { tv_sec: 0, tv_nsec: 0 };

/// The most descriptors that one look reports.
const BATCH: usize = 64;

/// A level-triggered epoll set, itself readable while a member is ready.
pub(crate) struct Poller(OwnedFd);

/// Room for the result of one look.
pub(crate) struct Ready([MaybeUninit<epoll::Event>; BATCH]);

impl Ready {
    pub(crate) fn new() -> Self {
        Self([MaybeUninit::uninit(); BATCH])
    }
}

impl Poller {
    pub(crate) fn new() -> Result<Self, Error> {
        epoll::create(epoll::CreateFlags::CLOEXEC).map(Self).map_err(Error::while_trying("make an epoll set"))
    }

    pub(crate) fn add(&self, member: impl AsFd, token: u64, interest: Interest) -> Result<(), Error> {
        epoll::add(&self.0, member, EventData::new_u64(token), interest)
            .map_err(Error::while_trying("add a descriptor to an epoll set"))
    }

    /// Changes what is asked of a member, which cannot fail.
    pub(crate) fn change(&self, member: impl AsFd, token: u64, interest: Interest) {
        let changed = epoll::modify(&self.0, member, EventData::new_u64(token), interest);
        debug_assert_eq!(changed, Ok(()));
    }

    /// Removes `member`, if it is one. Closing it would not do: a forked child may hold a copy.
    pub(crate) fn remove(&self, member: impl AsFd) {
        let _ = epoll::delete(&self.0, member);
    }

    /// The tokens of members that are ready now.
    pub(crate) fn look<'a>(&self, ready: &'a mut Ready) -> impl Iterator<Item = u64> + use<'a> {
        self.wait(ready, Some(Duration::ZERO))
    }

    /// The same, once there are any or `limit` has passed. If it is interrupted, there are none.
    pub(crate) fn wait<'a>(
        &self,
        ready: &'a mut Ready,
        limit: Option<Duration>,
    ) -> impl Iterator<Item = u64> + use<'a> {
        let limit =
            limit.map_or(-1, |limit| limit.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(i32::MAX));
        // SAFETY: there is room for `BATCH` events. It is not rustix's call, which leaves an unused argument
        // unset, and so makes memcheck complain.
        let found =
            unsafe { libc::epoll_wait(self.0.as_raw_fd(), ready.0.as_mut_ptr().cast(), BATCH as i32, limit) };
        // SAFETY: the kernel has written that many.
        let found = unsafe { ready.0[..found.max(0) as usize].assume_init_ref() };
        found.iter().map(|event| { event.data }.u64())
    }
}

impl AsFd for Poller {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A descriptor that any thread can make readable.
pub(crate) struct Event(OwnedFd);

impl Event {
    pub(crate) fn new() -> Result<Self, Error> {
        let flags = EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK;
        rustix::event::eventfd(0, flags).map(Self).map_err(Error::while_trying("make an event descriptor"))
    }

    pub(crate) fn signal(&self) {
        // It fails only if the counter is full, and then it is readable anyway.
        let _ = rustix::io::write(&self.0, &1_u64.to_ne_bytes());
    }

    pub(crate) fn clear(&self) {
        let _ = rustix::io::read(&self.0, &mut [0; 8]);
    }
}

impl Wake for Event {
    fn wake(self: Arc<Self>) {
        self.signal();
    }
}

impl AsFd for Event {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A descriptor that becomes readable at a set time, so that timers wake a sleeper as arrivals do.
pub(crate) struct Timer {
    descriptor: OwnedFd,
    running: bool,
}

impl Timer {
    pub(crate) fn new() -> Result<Self, Error> {
        let flags = TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK;
        let descriptor = time::timerfd_create(TimerfdClockId::Monotonic, flags)
            .map_err(Error::while_trying("make a timer"))?;
        Ok(Self { descriptor, running: false })
    }

    /// Makes the descriptor quiet, and readable again after `wait` if there is one.
    pub(crate) fn set(&mut self, wait: Option<Duration>) {
        if std::mem::replace(&mut self.running, wait.is_some()) || wait.is_some() {
            // Zero would stop the timer.
            let wait = wait.map(|wait| wait.max(Duration::from_nanos(1)));
            let it_value = wait.and_then(|wait| wait.try_into().ok()).unwrap_or(ZERO);
            let value = Itimerspec { it_interval: ZERO, it_value };
            let set = time::timerfd_settime(&self.descriptor, TimerfdTimerFlags::empty(), &value);
            debug_assert!(set.is_ok());
        }
    }
}

impl AsFd for Timer {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

#[cfg(all(test, not(loom)))]
impl Poller {
    /// Sleeps until a member is ready. A minute without that is a lost wake-up.
    pub(crate) fn await_readable(&self) {
        let minute = Timespec { tv_sec: 60, tv_nsec: 0 };
        let wait = || epoll::wait(&self.0, &mut Ready::new().0, Some(&minute)).map(|(found, _)| found.len());
        assert_ne!(rustix::io::retry_on_intr(wait).unwrap(), 0, "nothing woke the sleeper");
    }
}
