//! A window as its rank's threads hold it, and their ways into the lane.

use std::ops::Range;
use std::sync::Arc;

use crossbeam_utils::CachePadded;
use headway_sync::atomic::AtomicU32;
use headway_sync::atomic::Ordering::Relaxed;
use headway_sync::{Mutex, lock};
use headway_transport::{Network, Peer};

use super::common::{Common, Description};
use super::frame::{Head, Kind};
use super::origin::{Origin, end_part};
use super::part::Part;
use super::protocol::Windows;
use crate::core::{Core, Driver, Request, RequestId, Stage};
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::lane::Lane;

/// One in so many calls that need no progress drives it all the same. A program may spin on them while it waits
/// for a rank that needs this core, or this rank's answer.
const UNATTENDED: u32 = 256;

/// One rank's handle on a window. Dropping it closes the window here, whatever other ranks are doing.
pub struct Window {
    pub(super) common: Arc<Common>,
    pub(super) engine: Arc<Engine>,
    /// Whether every rank's part is mapped here.
    pub(super) is_all_mapped: bool,
    /// Held while a lock is taken on first use.
    pub(super) locking: Mutex<()>,
    /// Which way the last long accumulate went.
    pub(super) ran_forwards: std::sync::atomic::AtomicBool,
    calls: CachePadded<AtomicU32>,
}

/// What a call has in the lane.
pub(super) struct Inside<'a> {
    pub core: &'a mut Core,
    pub network: &'a mut Network,
    pub windows: &'a mut Windows,
}

impl Engine {
    /// Those of a window's `ranks` that share memory with this one, which is among them.
    pub fn neighbours(&self, ranks: impl Iterator<Item = (u32, Peer)>) -> Vec<u32> {
        self.with_lane(Driver::Starter, |lane| {
            ranks.filter(|&(_, peer)| lane.network.shares_memory(peer)).map(|(rank, _)| rank).collect()
        })
    }
}

impl Window {
    /// Opens the window here. No other rank may use it before all have done so.
    ///
    /// # Safety
    /// This rank's part must stay valid until the window is dropped, and after that for as long as other
    /// ranks may have operations under way.
    pub unsafe fn open(engine: &Arc<Engine>, description: Description) -> Result<Self> {
        let parts = &description.parts;
        let is_all_mapped =
            parts.len() == description.size as usize && parts.iter().all(|part| part.is_mapped);
        let common = Arc::new(Common::new(description));
        let (locking, ran_forwards, calls) = Default::default();
        let window = Self {
            common: common.clone(),
            engine: engine.clone(),
            is_all_mapped,
            locking,
            ran_forwards,
            calls,
        };
        window.in_lane(Driver::Starter, |Inside { core, network, windows }| {
            core.check_running()?;
            let target = windows.add(common.clone());
            if let Some(neighbour) = common.ward().filter(|part| !part.is_mapped) {
                common.own().header().set_key(target.extent(network, common.peer(neighbour.rank), 0).key);
            }
            Ok(())
        })?;
        Ok(window)
    }

    /// The parts of this rank and of the ranks that share memory with it, by rising rank.
    pub fn parts(&self) -> &[Part] {
        &self.common.it.parts
    }

    /// The one of those that `rank` has.
    pub fn part(&self, rank: u32) -> Option<&Part> {
        self.common.part(rank)
    }

    /// Its name in the hang report.
    pub fn name(&self) -> String {
        lock(&self.common.name).clone()
    }

    /// Changes that.
    pub fn set_name(&self, name: &str) {
        name.clone_into(&mut lock(&self.common.name));
    }

    /// Adds these addresses to a dynamic window, unless some are in it already.
    ///
    /// # Safety
    /// As for [`open`](Self::open), until they are detached.
    pub unsafe fn attach(&self, addresses: Range<usize>) -> bool {
        self.in_lane(Driver::Starter, |inside| {
            inside
                .windows
                .open
                .get_mut(&self.common.it.id)
                .is_some_and(|it| it.target.bounds.attach(addresses))
        })
    }

    /// Removes the memory that was attached at `address`, if any was.
    pub fn detach(&self, address: usize) -> bool {
        self.in_lane(Driver::Starter, |Inside { network, windows, .. }| {
            windows.open.get_mut(&self.common.it.id).is_some_and(|open| {
                open.target.deregister(network, Some(address));
                open.target.bounds.detach(address)
            })
        })
    }

    /// Runs `act` in the lane. Unless the driver is a `Starter`, the frames that it sends leave at once.
    #[inline(always)]
    pub(super) fn in_lane<R>(&self, driver: Driver, act: impl FnOnce(Inside<'_>) -> R) -> R {
        self.engine.with_lane(driver, |lane| {
            let Lane { core, network, protocols, .. } = lane;
            let result = act(Inside { core, network, windows: &mut protocols.windows });
            if driver != Driver::Starter {
                lane.network.flush();
            }
            lane.serve(driver);
            result
        })
    }

    /// Lets `act` queue frames for `rank`, and sends them. It is also given the channel's number.
    #[inline(always)]
    pub(super) fn with_origin<R>(
        &self,
        driver: Driver,
        rank: u32,
        act: impl FnOnce(&mut Origin, &mut Network, usize) -> R,
    ) -> Result<R> {
        let peer = self.common.peer(rank);
        self.in_lane(driver, |Inside { core, network, windows }| {
            let key = windows.channel(core, self.common.it.id, peer)?;
            let origin = &mut windows.channels[key].origin;
            origin.failure.clone().map_or(Ok(()), Err)?;
            let result = act(origin, network, key);
            windows.send(core, network, key);
            Ok(result)
        })
    }

    pub(super) fn head(&self, kind: Kind, small: u32, word: u64) -> Head {
        Head::new(self.common.it.id, kind, small, word)
    }

    /// Sends a frame that needs no answer.
    pub(super) fn notify(&self, rank: u32, kind: Kind) -> Result<()> {
        self.with_origin(Driver::Streamer, rank, |origin, network, _| {
            origin.notify(self.head(kind, 0, 0), false);
            if kind == Kind::Released {
                network.prod(self.common.peer(rank));
            }
        })
    }

    /// A request with a part for what `each` has it wait for at each of `ranks`, or else at all that are unsettled.
    #[inline]
    pub(super) fn start(
        &self,
        ranks: Option<&[u32]>,
        each: impl Fn(&mut Origin, Request),
    ) -> Result<RequestId> {
        self.in_lane(Driver::Streamer, |Inside { core, network, windows }| {
            let (request, id) = core.begin(0)?;
            request.place(Stage::ELSEWHERE, 1);
            request.body().context.set(self.common.it.context);
            let visit = |windows: &mut Windows, core: &mut Core, network: &mut Network, key: usize| {
                match &mut windows.channels[key].origin {
                    origin if origin.failure.is_some() => origin.report_failure(request),
                    origin => each(origin, request),
                }
                windows.send(core, network, key);
            };
            let window = self.common.it.id;
            for &rank in ranks.unwrap_or_default() {
                match windows.channel(core, window, self.common.peer(rank)) {
                    Ok(key) => visit(windows, core, network, key),
                    Err(why) => request.set_error(why),
                }
            }
            if ranks.is_none() {
                windows.unsettled(window).into_iter().for_each(|key| visit(windows, core, network, key));
            }
            end_part(core, request, None);
            Ok(id)
        })
    }

    #[inline]
    pub(super) fn finish(&self, id: RequestId) -> Result<()> {
        self.engine.wait(id)?.into_result().map(drop)
    }

    /// Waits for the operations on `rank`, or else on all: as [`Origin::flush`].
    #[inline]
    pub(super) fn settle(&self, rank: Option<u32>, confirms: bool) -> Result<()> {
        let ranks = rank.as_ref().map(std::slice::from_ref);
        self.finish(self.start(ranks, |origin, request| origin.flush(request, confirms))?)
    }

    /// Counts a call that needs no progress, unless it should drive some all the same.
    #[inline(always)]
    pub(super) fn pass_unattended(&self) -> Option<()> {
        self.calls.store(self.calls.load(Relaxed).checked_sub(1)?, Relaxed);
        Some(())
    }

    #[inline(always)]
    pub(super) fn attend(&self) {
        if self.pass_unattended().is_none() {
            self.calls.store(UNATTENDED, Relaxed);
            self.engine.progress();
        }
    }

    /// Fails unless the window has this rank.
    #[inline]
    pub fn check_rank(&self, rank: u32) -> Result<()> {
        let size = self.common.it.size;
        match rank < size {
            true => Ok(()),
            false => Err(Error::new(
                ErrorKind::Rank,
                format_args!("there is no rank {rank} in a window of {size}"),
            )),
        }
    }

    /// Fails if the rank of `part` is known to be lost.
    #[inline]
    pub(super) fn check_alive(&self, part: &Part) -> Result<()> {
        if part.header().is_dead() { Err(self.loss(part.rank)) } else { Ok(()) }
    }

    /// Fails if any neighbour is.
    #[inline]
    pub(super) fn check_neighbours(&self) -> Result<()> {
        let checked = if self.common.has_dead() { self.parts() } else { &[] };
        checked.iter().try_for_each(|part| self.check_alive(part))
    }

    #[cold]
    fn loss(&self, rank: u32) -> Error {
        let (name, title) = (self.engine.directory.name(self.common.peer(rank)), self.common.title());
        match rank == self.common.it.rank {
            true => Error::stopped(),
            false => Error::new(
                ErrorKind::PeerLost,
                format_args!("{name} is lost, and with it its part of {title}"),
            ),
        }
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        // The transport must be done with this rank's buffers, whatever became of the operations.
        let _ = self.settle(None, false);
        let exposure = self.common.epochs.state().exposure.take();
        self.in_lane(Driver::Starter, |it| it.windows.remove(it.core, it.network, self.common.it.id));
        exposure.into_iter().for_each(|id| drop(self.engine.release(id)));
    }
}
