//! All of a process's transports as one: each peer is reached through exactly one of them.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use headway_settings::SingleCopy;

use crate::routes::{Route, Routes};
use crate::shm::{IN_PIECES, LONG, Planner, Shm, Sleep};
use crate::{
    Access, Arm, Buffer, Bulk, Card, Committed, Directory, Doorbell, Eager, Error, Key, Limits, Line, NoRoom,
    Peer, Place, Plan, Record, Region, Sink, Started, Transfer, Transport,
};

/// Idle polls after which the other transports are cold. A spinning rank that also uses shared memory then
/// looks at them only now and then: they may cost a system call.
const COLD: u32 = 1024;
const COLD_INTERVAL: u32 = 32;

/// How often each reason for [`NoRoom`] has come up.
#[derive(Clone, Copy, Debug, Default)]
pub struct Refusals {
    /// [`NoRoom::Full`].
    pub full: u64,
    /// [`NoRoom::Connecting`].
    pub connecting: u64,
}

/// The transports of one process. Shared memory is called directly, the others through the contract.
pub struct Network {
    pub(crate) shm: Shm,
    /// The transports between hosts: verbs or tcp, or both in that order.
    pub(crate) others: Vec<Box<dyn Transport>>,
    /// Polls since `others` last had work.
    idle: u32,
    pub(crate) routes: Routes,
    armed: bool,
    refusals: Refusals,
    pub(crate) directory: Arc<Directory>,
    doorbell: Arc<Doorbell>,
    /// This rank's own.
    pub(crate) card: Card,
    pub(crate) place: Option<(Place, bool)>,
    pub(crate) has_guests: bool,
    /// How many there have been since one last led to a check.
    pub(crate) introductions: usize,
}

impl Network {
    pub(crate) fn new(shm: Shm, directory: Arc<Directory>) -> Self {
        Self {
            doorbell: Arc::new(Doorbell::new(shm.home.clone(), shm.socket())),
            shm,
            others: Vec::new(),
            idle: 0,
            routes: Routes::default(),
            armed: false,
            refusals: Refusals::default(),
            card: Card::default(),
            place: None,
            has_guests: false,
            introductions: 0,
            directory,
        }
    }

    /// Adds a transport between hosts.
    pub(crate) fn add(&mut self, transport: Box<dyn Transport>) -> Result<(), Error> {
        if let Some(descriptor) = transport.descriptor() {
            self.doorbell.add(descriptor)?;
            self.shm.sleep = Sleep::OnSocket;
        }
        self.others.push(transport);
        Ok(())
    }

    /// A further network, for another lane of the engine: `number` is from 1 on, and opens only once. It reaches
    /// the lane of the same number in each of the job's ranks that share memory with this one, and nobody else.
    pub fn lane(&self, number: usize) -> Result<Self, Error> {
        Ok(Self::new(self.shm.lane(number)?, self.directory.clone()))
    }

    /// Says when to make single copies, and whether the host's ranks outnumber its cores.
    pub fn tune(&mut self, single_copy: SingleCopy, is_crowded: bool) {
        self.shm.planner = Planner::new(single_copy, is_crowded);
    }

    /// Who the peers are.
    pub fn directory(&self) -> &Arc<Directory> {
        &self.directory
    }

    /// Where to sleep once armed.
    pub fn doorbell(&self) -> &Arc<Doorbell> {
        &self.doorbell
    }

    /// How often there was no room.
    pub fn refusals(&self) -> Refusals {
        self.refusals
    }

    pub(crate) fn via(&mut self, peer: Peer) -> Option<&mut dyn Transport> {
        let route = self.route(peer);
        self.by_route(route)
    }

    #[inline(always)]
    pub(crate) fn by_route(&mut self, route: Route) -> Option<&mut dyn Transport> {
        match route {
            Route::Shm => Some(&mut self.shm),
            Route::Other(index) => {
                self.idle = 0;
                Some(&mut *self.others[usize::from(index)])
            }
            Route::Unknown | Route::LookingUp | Route::Proving | Route::Unreachable => None,
        }
    }

    fn all(&mut self) -> impl Iterator<Item = &mut (dyn Transport + 'static)> {
        let shm: &mut dyn Transport = &mut self.shm;
        std::iter::once(shm).chain(self.others.iter_mut().map(|other| &mut **other))
    }

    /// What the transport to `peer` can carry, once its [route is known](Self::require_route).
    pub fn limits(&mut self, peer: Peer) -> Limits {
        self.via(peer).map(|transport| transport.limits()).unwrap_or_else(|| self.shm.limits())
    }

    /// Lets up to `wanted` frames to `peer` take [`reserve_quick`](Self::reserve_quick), and tells how
    /// many. Whatever the caller must count per frame, it can thus count ahead. Each call must follow an
    /// [`end_quick`](Self::end_quick).
    #[inline]
    pub fn allow_quick(&mut self, peer: Peer, wanted: usize) -> usize {
        self.shm.open_endpoint(peer).map_or(0, |endpoint| endpoint.allow_quick(wanted as u64) as usize)
    }

    /// Allows no more quick frames to `peer`, and tells how many of those allowed were not sent.
    #[inline]
    pub fn end_quick(&mut self, peer: Peer) -> usize {
        self.shm.open_endpoint(peer).map_or(0, |endpoint| endpoint.end_quick() as usize)
    }

    /// One cache line for a frame, if that takes no more than writing it.
    #[inline(always)]
    pub fn reserve_quick(&mut self, peer: Peer) -> Option<Line<'_>> {
        self.shm.open_endpoint(peer)?.reserve_quick()
    }

    /// Room for a record of `len` bytes, in place of a quick frame. Successive ones with one `label` share lines.
    #[inline(always)]
    pub fn reserve_record(&mut self, peer: Peer, label: u64, len: usize) -> Option<Record<'_>> {
        self.shm.open_endpoint(peer)?.reserve_record(label, len)
    }

    /// Sends `header` and then `part` of `buffer` as one frame.
    ///
    /// # Safety
    /// That part must be readable, and the frame within the [`Limits`].
    #[inline(always)]
    pub unsafe fn send_part(
        &mut self,
        peer: Peer,
        header: &[u8],
        buffer: &Buffer,
        part: Range<usize>,
    ) -> Result<Committed, NoRoom> {
        self.shm.last_written = peer;
        // SAFETY: the caller's promise; the header and the payload fill the frame.
        unsafe {
            let is_sent = match part.len() {
                LONG.. => self.shm.try_send_long(peer, header, buffer, part.clone()),
                _ => self.shm.open_endpoint(peer).is_some_and(|it| it.try_send(header, buffer, part.clone())),
            };
            if is_sent {
                return Ok(Committed::Gone);
            }
            self.send(peer, header.len() + part.len(), |room| {
                let (start, payload) = room.split_at_mut(header.len());
                start.write_copy_of_slice(header);
                buffer.read(part.start, payload);
            })
        }
    }

    /// Sends `frame`, which is within the [`Limits`].
    pub fn send_bytes(&mut self, peer: Peer, frame: &[u8]) -> Result<Committed, NoRoom> {
        // SAFETY: that fills the frame.
        unsafe { self.send(peer, frame.len(), |room| _ = room.write_copy_of_slice(frame)) }
    }

    /// Sends a frame of `len` bytes, which `fill` writes in place.
    ///
    /// # Safety
    /// `fill` must write all `len` bytes.
    #[inline]
    pub unsafe fn send(
        &mut self,
        peer: Peer,
        len: usize,
        fill: impl FnOnce(&mut [MaybeUninit<u8>]),
    ) -> Result<Committed, NoRoom> {
        let route = self.route(peer);
        let room = match route {
            Route::Shm => self.shm.reserve(peer, len),
            Route::Other(index) => self.others[usize::from(index)].reserve(peer, len),
            Route::LookingUp | Route::Proving => Err(NoRoom::Connecting),
            Route::Unknown | Route::Unreachable => Err(NoRoom::Lost),
        };
        match room {
            Ok(room) => fill(room),
            Err(why) => {
                self.refusals.full += u64::from(why == NoRoom::Full);
                self.refusals.connecting += u64::from(why == NoRoom::Connecting);
                return Err(why);
            }
        }
        // SAFETY: reserved and filled just above.
        Ok(unsafe {
            match route {
                Route::Other(index) => {
                    self.idle = 0;
                    self.others[usize::from(index)].commit(peer, len)
                }
                _ => self.shm.commit(peer, len),
            }
        })
    }

    /// See [`Transport::flush`].
    #[inline]
    pub fn flush(&mut self) {
        // Polls flush too, so cold transports have nothing gathered.
        if self.idle <= COLD {
            self.others.iter_mut().for_each(|other| other.flush());
        }
    }

    #[inline(always)]
    fn others_are_cold(&self) -> bool {
        self.idle > COLD && self.shm.is_in_use()
    }

    /// Whether [`linger`](Self::linger) would notice the next frame, as far as one can tell.
    #[inline(always)]
    pub fn can_linger(&self) -> bool {
        self.others.is_empty() || self.others_are_cold()
    }

    /// Spins for a frame or until `is_over`, for a fraction of a microsecond at most, if it [can](Self::can_linger).
    /// This loop notices one sooner than a loop of polls.
    #[inline(always)]
    pub fn linger(&mut self, is_over: impl Fn() -> bool) {
        if self.can_linger() && !self.shm.linger(is_over) && self.idle > COLD {
            // That took as long as many polls, so the next one looks everywhere.
            self.idle |= COLD_INTERVAL - 1;
        }
    }

    /// See [`Transport::poll`]. A caller that is `spinning` will poll again at once.
    #[inline(always)]
    pub fn poll<S: Sink>(&mut self, sink: &mut S, spinning: bool) -> bool {
        let moved = self.shm.drain(sink);
        if self.others.is_empty() && self.routes.unreachable.is_empty() {
            return moved;
        }
        self.idle = self.idle.checked_add(1).unwrap_or(COLD);
        if spinning && self.others_are_cold() && !self.idle.is_multiple_of(COLD_INTERVAL) {
            return moved;
        }
        self.poll_others(sink) | moved
    }

    #[inline(never)]
    fn poll_others(&mut self, sink: &mut dyn Sink) -> bool {
        let mut moved = !self.routes.looking_up.is_empty() && self.take_cards();
        moved |= !self.routes.unreachable.is_empty();
        self.routes.unreachable.drain(..).for_each(|(peer, why)| sink.lost(peer, why));
        moved |= self.with_others(sink, |other, sink| other.poll(sink));
        if moved {
            self.idle = 0;
        }
        moved
    }

    /// See [`Transport::expose`].
    ///
    /// # Safety
    /// As there.
    pub unsafe fn expose(&mut self, peer: Peer, region: Region, access: Access, token: u64) -> Option<Key> {
        // SAFETY: the caller's promise.
        unsafe { self.via(peer)?.expose(peer, region, access, token) }
    }

    /// Ends an exposure to `peer`.
    pub fn conceal(&mut self, peer: Peer, key: Key) {
        if let Some(transport) = self.via(peer) {
            transport.conceal(key);
        }
    }

    /// See [`Transport::transfer`].
    ///
    /// # Safety
    /// As there.
    pub unsafe fn transfer(&mut self, transfer: Transfer) -> Started {
        // SAFETY: the caller's promise.
        self.via(transfer.peer).map_or(Started::Refused, |transport| unsafe { transport.transfer(transfer) })
    }

    /// See [`Transport::pin`].
    ///
    /// # Safety
    /// As there.
    pub unsafe fn pin(&mut self, region: Region) {
        // SAFETY: the caller's promise.
        self.all().for_each(|transport| unsafe { transport.pin(region) });
    }

    /// See [`Transport::unpin`].
    pub fn unpin(&mut self, region: Region) {
        self.all().for_each(|transport| transport.unpin(region));
    }

    /// See [`Transport::eager`].
    #[inline(always)]
    pub fn eager(&mut self, peer: Peer, buffer: &Buffer) -> Eager {
        if buffer.len() < *IN_PIECES.start() && self.shm.open_endpoint(peer).is_some() {
            return Eager::Whole;
        }
        // With no route the frame is refused, and the caller asks again.
        self.via(peer).map_or(Eager::Whole, |transport| transport.eager(peer, buffer))
    }

    /// See [`Transport::plan`].
    pub fn plan(&mut self, peer: Peer, bulk: &mut Bulk) -> Option<Plan> {
        self.via(peer).map_or(Some(Plan::default()), |transport| transport.plan(peer, bulk))
    }

    /// See [`Transport::stream_piece`].
    pub fn stream_piece(&mut self, peer: Peer, len: usize) -> usize {
        self.via(peer).map_or(1, |transport| transport.stream_piece(len))
    }

    /// See [`Transport::arrived`].
    pub fn arrived(&mut self, peer: Peer, plan: Plan, len: usize) {
        self.via(peer).into_iter().for_each(|transport| transport.arrived(plan, len));
    }

    /// See [`Transport::prod`].
    pub fn prod(&mut self, peer: Peer) {
        self.via(peer).into_iter().for_each(|transport| transport.prod(peer));
    }

    /// Prepares a [`Doorbell::sleep`]. Whatever the answer, [`disarm`](Self::disarm) must follow.
    pub fn arm(&mut self) -> Arm {
        (self.armed, self.idle) = (true, 0);
        let start = if self.routes.unreachable.is_empty() { Arm::Armed(None) } else { Arm::Busy };
        self.all().fold(start, |so_far, transport| match (so_far, transport.arm()) {
            (Arm::Armed(one), Arm::Armed(other)) => Arm::Armed(one.into_iter().chain(other).min()),
            _ => Arm::Busy,
        })
    }

    /// Ends the arming, if there is one. A thread that may still sleep must be rung first.
    pub fn disarm(&mut self) {
        if std::mem::take(&mut self.armed) {
            self.idle = 0;
            self.all().for_each(|transport| transport.disarm());
        }
    }

    /// See [`Transport::check`].
    pub fn check(&mut self, now: Instant, sink: &mut dyn Sink) {
        self.shm.check(now, sink);
        self.with_others(sink, |other, sink| {
            other.check(now, sink);
            false
        });
        self.see_guests_off(sink);
    }

    /// Drops every transport, closed or not. No peer can be reached any more.
    pub fn shut(&mut self) {
        self.shm.shut();
        (self.others, self.routes) = Default::default();
    }

    /// See [`Transport::close`].
    pub fn close(&mut self) -> bool {
        self.all().fold(true, |closed, transport| transport.close() & closed)
    }
}
