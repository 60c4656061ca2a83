//! Frames and remote writes over TCP.
//!
//! Each peer has one connection for frames and, from its first large message on, one for payloads. Both
//! carry both directions and come from the `connector`.
//!
//! Read `wire` and `targets` (the two formats, with no I/O), `endpoint` (one peer), this file (the contract),
//! `sending` with `burst` and `stream` (when frames leave), `polling` (receiving) and `driver` (io_uring and epoll).

mod bulk;
mod burst;
mod busy_poll;
mod driver;
mod endpoint;
mod endpoints;
mod liveness;
mod polling;
mod sending;
mod stream;
mod targets;
#[cfg(all(test, not(loom)))]
mod tests;
mod wire;

use std::collections::BTreeSet;
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use headway_settings::{IoUring, Progress, Settings};

use self::burst::Burst;
use self::busy_poll::BusyPoll;
use self::driver::Driver;
use self::endpoint::{BULK, Connection, FRAMES, Stage};
use self::endpoints::Endpoints;
use self::stream::{Acknowledgements, Stream};
use self::targets::Targets;
use crate::connector::{self, Call, Connector};
use crate::poller::{Interest, Timer};
use crate::{
    Access, Arm, Bulk, Committed, Directory, Error, HEADER, Key, Limits, NoRoom, Peer, Plan, Region, Remote,
    Sink, Started, Transfer, Transport,
};

/// A peer that has left this many bytes in the outbox gets no more frames.
const BACKLOG: usize = 128 << 10;
/// The most bytes that one read takes.
const READ: usize = 256 << 10;
/// The least time between two checks of the endpoints, which is longer than any round trip.
const CHECK: Duration = Duration::from_millis(300);
/// The token of the alarm. No endpoint has it.
const ALARM: u64 = 0;

/// The tcp transport.
pub(crate) struct Tcp {
    link_timeout: Duration,
    driver: Driver,
    connector: Connector,
    endpoints: Endpoints,
    targets: Targets,
    busy_poll: BusyPoll,
    /// Where frames are read to, when the ring does not read them.
    room: Box<[MaybeUninit<u8>]>,
    burst: Burst,
    stream: Stream,
    owed: Acknowledgements,
    /// The tokens of endpoints with gathered frames.
    gathered: Vec<u64>,
    /// The tokens of endpoints that the next poll must tend.
    untended: Vec<u64>,
    /// The tokens of endpoints that have said goodbye and not yet ended.
    leaving: BTreeSet<u64>,
    /// Wakes a sleeper for work that no socket announces.
    alarm: Timer,
    pause: Duration,
    armed: bool,
    last_check: Instant,
}

/// The core for a polling ring, if `settings` ask for one: the last of the rank's progress cores.
fn ring_core(directory: &Directory, settings: &Settings) -> Result<Option<usize>, Error> {
    let core = match (settings.io_uring, &settings.progress) {
        (IoUring::Off | IoUring::On, _) => return Ok(None),
        (IoUring::Poll, Progress::Dedicated(named)) => directory.progress_cores(named)?.pop(),
        (IoUring::Poll, _) => None,
    };
    let advice = "HEADWAY_IO_URING=poll needs a core for the ring: set HEADWAY_PROGRESS=dedicated and leave a core \
                  spare for each rank, or name cores as in HEADWAY_PROGRESS=dedicated:6,7";
    core.map(Some).ok_or_else(|| Error(advice.into()))
}

impl Tcp {
    /// Starts to listen: on loopback if `loopback_only`, unless `settings` names an interface.
    pub(crate) fn new(
        directory: Arc<Directory>,
        settings: &Settings,
        loopback_only: bool,
    ) -> Result<Self, Error> {
        let core = ring_core(&directory, settings)?;
        let connector =
            Connector::new(directory, settings, loopback_only, Box::new(|card| Ok(card.tcp.clone())))?;
        let driver = Driver::new(connector.descriptor(), settings.io_uring, core)?;
        let alarm = Timer::new()?;
        driver.others().add(&alarm, ALARM, Interest::IN)?;
        Ok(Self {
            link_timeout: settings.link_timeout,
            driver,
            connector,
            endpoints: Endpoints::default(),
            targets: Targets::default(),
            busy_poll: BusyPoll::default(),
            room: Box::new_uninit_slice(READ),
            burst: Burst::new(),
            stream: Stream::default(),
            owed: Acknowledgements::default(),
            gathered: Vec::new(),
            untended: Vec::new(),
            leaving: BTreeSet::new(),
            alarm,
            pause: polling::FIRST_PAUSE,
            armed: false,
            last_check: Instant::now(),
        })
    }

    /// Lines on how tcp works on this host, or why it does not.
    pub(crate) fn describe(settings: &Settings) -> Vec<String> {
        let driver = match settings.io_uring.is_allowed().then(driver::obstacle) {
            Some(None) if settings.io_uring == IoUring::Poll => {
                "uses io_uring, with a polling ring".to_owned()
            }
            Some(None) => "uses io_uring".to_owned(),
            Some(Some(why)) => {
                format!("uses epoll, because io_uring is forbidden or Linux is older than 6.1: {why}")
            }
            None => "uses epoll, because HEADWAY_IO_URING is off".to_owned(),
        };
        let addresses = Connector::published(settings).map_or_else(
            |why| format!("not available: {why}"),
            |all| format!("addresses {}", Vec::from_iter(all.iter().map(ToString::to_string)).join(", ")),
        );
        let format = format!(
            "frames of {} KiB; wire format {}; not encrypted",
            wire::LONGEST_FRAME >> 10,
            connector::VERSION
        );
        vec![driver, addresses, format]
    }

    /// Dials the connection for `purpose`, unless it has been dialled or accepted.
    fn connect(&mut self, peer: Peer, purpose: u8) {
        let endpoint = self.endpoints.to(peer);
        if !matches!(endpoint.connection(purpose), Connection::Unused) {
            return;
        }
        *endpoint.connection(purpose) = Connection::Dialled;
        self.connector.dial(Call { peer, purpose });
    }

    fn give_up(&mut self, peer: Peer, why: impl ToString) {
        let endpoint = self.endpoints.to(peer);
        endpoint.fail(why);
        let token = endpoint.token;
        self.attend(token);
    }

    /// Does all that a reservation needs besides a roomy outbox on an open connection.
    #[cold]
    fn prepare(&mut self, peer: Peer, len: usize) -> Result<(), NoRoom> {
        self.connect(peer, FRAMES);
        let endpoint = self.endpoints.to(peer);
        if endpoint.stage == Stage::Lost || endpoint.doom.is_some() {
            Err(NoRoom::Lost)
        } else if matches!(endpoint.frames, Connection::Dialled) {
            Err(NoRoom::Connecting)
        } else if endpoint.is_lent || endpoint.outbox.unsent().len() >= BACKLOG {
            Err(NoRoom::Full)
        } else if endpoint.outbox.has_room(len) || endpoint.outbox.make_room(len).is_ok() {
            Ok(())
        } else {
            self.give_up(peer, "this process has no memory left for frames");
            Err(NoRoom::Lost)
        }
    }

    /// Sees off the endpoints that have just been added to `leaving`.
    fn start_leaving(&mut self) {
        self.untended.extend(&self.leaving);
        self.pause = polling::FIRST_PAUSE;
        self.see_off();
    }
}

impl Transport for Tcp {
    fn limits(&self) -> Limits {
        Limits { frame: wire::LONGEST_FRAME, remote: Remote::Write }
    }

    fn address(&self) -> Vec<u8> {
        self.connector.address()
    }

    fn listen_everywhere(&mut self, settings: &Settings) -> Result<(), Error> {
        self.connector.listen(settings, false)
    }

    #[inline]
    fn reserve(&mut self, peer: Peer, len: usize) -> Result<&mut [MaybeUninit<u8>], NoRoom> {
        let endpoint = self.endpoints.to(peer);
        // Only an open connection's outbox has room, or one whose frames are dropped.
        if endpoint.blocked || !endpoint.outbox.has_room(len) {
            self.prepare(peer, len)?;
        }
        Ok(self.endpoints.to(peer).outbox.reserve(len))
    }

    #[inline]
    unsafe fn commit(&mut self, peer: Peer, len: usize) -> Committed {
        let endpoint = self.endpoints.to(peer);
        let (token, waiting) = (endpoint.token, endpoint.outbox.unsent().len());
        // SAFETY: the caller has written the reservation.
        unsafe { endpoint.outbox.commit(len) };
        self.send_or_gather(token, waiting, len)
    }

    #[inline]
    fn flush(&mut self) {
        if self.end_burst() {
            self.submit();
        }
    }

    #[inline]
    fn poll(&mut self, sink: &mut dyn Sink) -> bool {
        // The look submits the sends, so that one system call both sends and receives.
        let has_queued = self.end_burst();
        if self.stream.polled() {
            self.end_stream();
        }
        let mut moved = self.read_busy_endpoint(sink);
        if has_queued || self.driver.is_due() {
            moved |= self.look(sink);
        }
        if self.busy_poll.chosen != self.busy_poll.deserving() && !self.driver.is_polling() {
            self.change_busy_endpoint();
        }
        // A sleeper would not wake for them.
        self.owed.send(&mut self.endpoints, self.armed);
        self.tend_all(sink) || moved
    }

    unsafe fn expose(&mut self, peer: Peer, region: Region, access: Access, token: u64) -> Option<Key> {
        // SAFETY: the caller keeps the region writable until it is concealed or the peer's endpoint has ended.
        (access == Access::Write).then(|| unsafe { self.targets.expose(peer, region, token) })
    }

    fn conceal(&mut self, key: Key) {
        self.targets.conceal(key);
    }

    unsafe fn transfer(&mut self, transfer: Transfer) -> Started {
        if transfer.access != Access::Write || self.driver.is_polling() {
            return Started::Refused;
        }
        self.connect(transfer.peer, FRAMES);
        self.connect(transfer.peer, BULK);
        let endpoint = self.endpoints.to(transfer.peer);
        if endpoint.stage != Stage::Lost {
            // SAFETY: the caller keeps the bytes valid until then, and a lost endpoint drops its transfers.
            unsafe { endpoint.bulk.push(transfer) };
            let token = endpoint.token;
            self.attend(token);
        }
        Started::Queued
    }

    fn plan(&mut self, _: Peer, bulk: &mut Bulk) -> Option<Plan> {
        // A short message that lacked credit, as the first in a large job does, is not worth a second connection.
        let is_long = bulk.len > wire::LONGEST_FRAME - HEADER;
        // Only frames go through a polling ring.
        Some(Plan { writes: is_long && !self.driver.is_polling(), ..Plan::default() })
    }

    fn arm(&mut self) -> Arm {
        self.flush();
        self.end_stream();
        self.owed.send(&mut self.endpoints, true);
        self.armed = true;
        if self.busy_poll.chosen.is_some() {
            self.change_busy_endpoint();
        }
        self.armed = self.untended.is_empty();
        if self.armed { Arm::Armed(None) } else { Arm::Busy }
    }

    fn disarm(&mut self) {
        self.armed = false;
        self.driver.rouse();
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.driver.descriptor())
    }

    fn check(&mut self, now: Instant, sink: &mut dyn Sink) {
        if now.saturating_duration_since(self.last_check) < CHECK {
            return;
        }
        self.last_check = now;
        self.driver.check();
        self.endpoints.check_active(|endpoint| {
            let is_at_rest = endpoint.check(self.link_timeout);
            self.untended.extend(endpoint.doom.is_some().then_some(endpoint.token));
            is_at_rest
        });
        self.tend_all(sink);
    }

    fn monitor(&mut self, peer: Peer) {
        self.connect(peer, FRAMES);
    }

    fn has_left(&mut self, peer: Peer) -> bool {
        self.endpoints.to(peer).has_said_goodbye()
    }

    fn forget(&mut self, peer: Peer) {
        self.end_stream();
        self.connector.release(peer, &wire::GOODBYE);
        if let Some(endpoint) = self.endpoints.detach(peer) {
            endpoint.leave(Stage::Forgotten);
            self.leaving.insert(endpoint.token);
            self.start_leaving();
        }
    }

    fn close(&mut self) -> bool {
        self.end_stream();
        self.connector.close(&wire::GOODBYE);
        let before = self.leaving.len();
        for endpoint in self.endpoints.iter_mut().filter(|endpoint| endpoint.stage == Stage::InUse) {
            endpoint.leave(Stage::Closing);
            self.leaving.insert(endpoint.token);
        }
        if self.leaving.len() > before {
            self.start_leaving();
        }
        self.leaving.is_empty()
    }
}
