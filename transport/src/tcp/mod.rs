//! Frames and remote writes over TCP.
//!
//! Each peer has one connection for frames and, from its first large message on, one for payloads. Both
//! carry both directions and come from the `gate`.
//!
//! Read `wire` and `targets` (the two formats, with no I/O), `link` (one peer), this file (sending),
//! `polling` (receiving) and `driver` (io_uring and epoll).

mod bulk;
mod driver;
mod heat;
mod link;
mod links;
mod liveness;
mod polling;
mod targets;
#[cfg(all(test, not(loom)))]
mod tests;
mod wire;

use std::collections::BTreeSet;
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use headway_settings::Settings;

use self::driver::Driver;
use self::heat::Heat;
use self::link::{BULK, Connection, FRAMES, Stage};
use self::links::Links;
use self::targets::Targets;
use crate::gate::{self, Call, Gate};
use crate::poller::{Interest, Timer};
use crate::{
    Access, Arm, Committed, Directory, Error, Key, Limits, NoRoom, Peer, Region, Remote, Sink, Started,
    Transfer, Transport,
};

/// Gathered frames leave once they are this many bytes.
const GATHER: usize = 32 << 10;
/// A peer that has left this many bytes in the outbox gets no more frames.
const BACKLOG: usize = 128 << 10;
/// The most bytes that one read takes.
const READ: usize = 256 << 10;
/// The least time between two checks of the links, which is longer than any round trip.
const CHECK: Duration = Duration::from_millis(300);
/// The token of the alarm. No link has it.
const ALARM: u64 = 0;

/// The tcp transport.
pub(crate) struct Tcp {
    link_timeout: Duration,
    driver: Driver,
    gate: Gate,
    links: Links,
    targets: Targets,
    heat: Heat,
    /// Where frames are read to, when the ring does not read them.
    room: Box<[MaybeUninit<u8>]>,
    /// Counts bursts. A link's first frame in each leaves at once.
    burst: u64,
    /// The tokens of links with gathered frames.
    gathered: Vec<u64>,
    /// The tokens of links that the next poll must tend.
    untended: Vec<u64>,
    /// The tokens of links that have said goodbye and not yet ended.
    leaving: BTreeSet<u64>,
    /// Wakes a sleeper for work that no socket announces.
    alarm: Timer,
    pause: Duration,
    armed: bool,
    last_check: Instant,
}

impl Tcp {
    /// Starts to listen: on loopback if `loopback_only`, unless `settings` names an interface.
    pub(crate) fn new(
        directory: Arc<Directory>,
        settings: &Settings,
        loopback_only: bool,
    ) -> Result<Self, Error> {
        let gate = Gate::new(directory, settings, loopback_only, Box::new(|card| Ok(card.tcp.clone())))?;
        let driver = Driver::new(gate.descriptor(), settings.io_uring)?;
        let alarm = Timer::new()?;
        driver.others().add(&alarm, ALARM, Interest::IN)?;
        Ok(Self {
            link_timeout: settings.link_timeout,
            driver,
            gate,
            links: Links::default(),
            targets: Targets::default(),
            heat: Heat::default(),
            room: Box::new_uninit_slice(READ),
            burst: 1,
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
        let driver = match settings.io_uring.then(driver::obstacle) {
            Some(None) => "uses io_uring".to_owned(),
            Some(Some(why)) => {
                format!("uses epoll, because io_uring is forbidden or Linux is older than 6.1: {why}")
            }
            None => "uses epoll, because HEADWAY_IO_URING is off".to_owned(),
        };
        let addresses = Gate::offered(settings).map_or_else(
            |why| format!("not available: {why}"),
            |all| format!("addresses {}", Vec::from_iter(all.iter().map(ToString::to_string)).join(", ")),
        );
        let format = format!(
            "frames of {} KiB; wire format {}; not encrypted",
            wire::LONGEST_FRAME >> 10,
            gate::VERSION
        );
        vec![driver, addresses, format]
    }

    /// Dials the connection for `purpose`, unless it has been dialled or accepted.
    fn connect(&mut self, peer: Peer, purpose: u8) {
        let link = self.links.to(peer);
        if !matches!(link.connection(purpose), Connection::Unused) {
            return;
        }
        *link.connection(purpose) = Connection::Dialled;
        self.gate.dial(Call { peer, purpose });
    }

    fn give_up(&mut self, peer: Peer, why: impl ToString) {
        let link = self.links.to(peer);
        link.fail(why);
        let token = link.token;
        self.attend(token);
    }

    /// Does all that a reservation needs besides a roomy outbox on an open connection.
    #[cold]
    fn prepare(&mut self, peer: Peer, len: usize) -> Result<(), NoRoom> {
        self.connect(peer, FRAMES);
        let link = self.links.to(peer);
        if link.stage == Stage::Lost || link.doom.is_some() {
            Err(NoRoom::Lost)
        } else if matches!(link.frames, Connection::Dialled) {
            Err(NoRoom::Connecting)
        } else if link.outbox.unsent().len() >= BACKLOG {
            Err(NoRoom::Full)
        } else if link.outbox.has_room(len) || link.outbox.make_room(len).is_ok() {
            Ok(())
        } else {
            self.give_up(peer, "this process has no memory left for frames");
            Err(NoRoom::Lost)
        }
    }

    /// Sends the outbox of the link of `token`, unless polls are doing so.
    fn send(&mut self, token: u64) {
        if let Some(link) = self.links.get(token).filter(|link| !link.blocked) {
            link.send();
            if link.blocked {
                self.attend(token);
            }
        }
    }

    /// Sees off the links that have just been added to `leaving`.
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
        self.gate.address()
    }

    fn listen_everywhere(&mut self, settings: &Settings) -> Result<(), Error> {
        self.gate.listen(settings, false)
    }

    #[inline]
    fn reserve(&mut self, peer: Peer, len: usize) -> Result<&mut [MaybeUninit<u8>], NoRoom> {
        let link = self.links.to(peer);
        // Only an open connection's outbox has room, or one whose frames are dropped.
        if link.blocked || !link.outbox.has_room(len) {
            self.prepare(peer, len)?;
        }
        Ok(self.links.to(peer).outbox.reserve(len))
    }

    #[inline]
    unsafe fn commit(&mut self, peer: Peer, len: usize) -> Committed {
        let link = self.links.to(peer);
        let (token, waiting) = (link.token, link.outbox.unsent().len());
        // SAFETY: the caller has written the reservation.
        unsafe { link.outbox.commit(len) };
        let follows = std::mem::replace(&mut link.burst, self.burst) == self.burst;
        if follows && !link.blocked && waiting + len < GATHER {
            if waiting == 0 {
                self.gathered.push(token);
            }
            return Committed::Gathered;
        }
        self.send(token);
        Committed::Gone
    }

    #[inline]
    fn flush(&mut self) {
        self.burst += 1;
        while let Some(token) = self.gathered.pop() {
            self.send(token);
        }
    }

    #[inline]
    fn poll(&mut self, sink: &mut dyn Sink) -> bool {
        self.flush();
        let mut moved = self.read_hot(sink);
        if self.driver.is_due() {
            moved |= self.look(sink);
        }
        if self.heat.hot != self.heat.deserving() {
            self.change_heat();
        }
        self.tend_all(sink) || moved
    }

    unsafe fn expose(&mut self, peer: Peer, region: Region, access: Access, token: u64) -> Option<Key> {
        // SAFETY: the caller keeps the region writable until it is concealed or the peer's link has ended.
        (access == Access::Write).then(|| unsafe { self.targets.expose(peer, region, token) })
    }

    fn conceal(&mut self, key: Key) {
        self.targets.conceal(key);
    }

    unsafe fn transfer(&mut self, transfer: Transfer) -> Started {
        if transfer.access != Access::Write {
            return Started::Refused;
        }
        self.connect(transfer.peer, FRAMES);
        self.connect(transfer.peer, BULK);
        let link = self.links.to(transfer.peer);
        if link.stage != Stage::Lost {
            // SAFETY: the caller keeps the bytes valid until then, and a lost link drops its transfers.
            unsafe { link.bulk.push(transfer) };
            let token = link.token;
            self.attend(token);
        }
        Started::Queued
    }

    fn arm(&mut self) -> Arm {
        self.flush();
        self.armed = true;
        if self.heat.hot.is_some() {
            self.change_heat();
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
        for link in self.links.iter_mut() {
            link.check(self.link_timeout);
            self.untended.extend(link.doom.is_some().then_some(link.token));
        }
        self.tend_all(sink);
    }

    fn watch(&mut self, peer: Peer) {
        self.connect(peer, FRAMES);
    }

    fn has_left(&mut self, peer: Peer) -> bool {
        self.links.to(peer).has_said_goodbye()
    }

    fn forget(&mut self, peer: Peer) {
        self.gate.release(peer, &wire::GOODBYE);
        if let Some(link) = self.links.detach(peer) {
            link.leave(Stage::Forgotten);
            self.leaving.insert(link.token);
            self.start_leaving();
        }
    }

    fn close(&mut self) -> bool {
        self.gate.close(&wire::GOODBYE);
        let before = self.leaving.len();
        for link in self.links.iter_mut().filter(|link| link.stage == Stage::InUse) {
            link.leave(Stage::Closing);
            self.leaving.insert(link.token);
        }
        if self.leaving.len() > before {
            self.start_leaving();
        }
        self.leaving.is_empty()
    }
}
