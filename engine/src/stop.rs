//! How an engine ends.

use std::sync::Arc;
use std::time::{Duration, Instant};

use headway_matching::Pattern;
use headway_settings::Progress;
use headway_sync::atomic::Ordering::Relaxed;
use headway_transport::Buffer;

use crate::core::Driver;
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::lane::Lane;
use crate::tagged::context::{Context, SendMode};
use crate::tagged::protocol::SHUTDOWN;

/// The longest time between two looks of [`Engine::settle`].
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

impl Engine {
    /// Stops, together with the job's other ranks. The process may then exit, or start a new engine.
    ///
    /// Every send that has a receive is delivered first, even if its request was freed. Afterwards no
    /// buffer is touched, whatever is still pending has failed, and every new operation is an error.
    pub fn stop(self: &Arc<Self>) -> Result<()> {
        self.stop_unless(false).map(drop)
    }

    /// Waits for the job's other ranks, and [stops](Self::stop) unless any of them says that its engine
    /// `is_needed`. Tells whether it goes on. It must be called only once.
    pub fn stop_unless(self: &Arc<Self>, mut is_needed: bool) -> Result<bool> {
        self.with_lane(Driver::Starter, |lane| lane.core.check_running())?;
        // The waits below have no request to be woken by, so this thread must watch the network itself.
        self.set_progress(&Progress::Manual)?;
        let contexts = self.everybody(SHUTDOWN);
        contexts.user.set_name("MPI_Finalize");
        if !is_needed {
            self.wait_for_lanes(|lane| lane.core.backlogged.is_empty());
        }
        let first = self.barrier(&contexts.internal, 0, &mut is_needed);
        if is_needed {
            return self.set_progress(&self.settings().progress).and(first).map(|()| true);
        }
        for engine in self.and_further() {
            engine.with_lane(Driver::Starter, |Lane { core, protocols, .. }| {
                protocols.all().for_each(|protocol| protocol.wind_down(core));
            });
        }
        self.wait_for_lanes(Lane::is_idle);
        let second = self.barrier(&contexts.internal, 1, &mut false);
        self.stop_alone();
        first.and(second).map(|()| false)
    }

    /// Stops once this rank's own sends are complete. No other rank may need anything more of it.
    pub fn stop_alone(self: &Arc<Self>) {
        // Stopping threads starts none, so it cannot fail.
        let _ = self.set_progress(&Progress::Manual);
        self.wait_for_lanes(Lane::is_idle);
        self.wait_for_lanes(|lane| lane.network.close());
        self.abandon();
        self.job.iter().for_each(|job| job.leave());
    }

    /// Tells the launcher that this rank has stopped for good.
    pub fn finalize(self: &Arc<Self>) -> Result<()> {
        self.job
            .as_ref()
            .map_or(Ok(()), |job| job.finalize())
            .map_err(|why| Error::new(ErrorKind::Stopped, why))
    }

    /// Whether nothing is under way that will end by itself.
    pub fn is_idle(&self) -> bool {
        self.and_further().all(|engine| engine.with_lane(Driver::Starter, Lane::is_idle))
    }

    /// Makes progress until `done`, of which no request tells. Other threads may go on using the engine.
    pub fn settle(&self, done: impl Fn() -> bool) -> Result<()> {
        let mut pause = Duration::from_micros(20);
        while !done() {
            self.wait(self.start_timer(Instant::now() + pause)?)?;
            pause = (2 * pause).min(LONGEST_PAUSE);
        }
        Ok(())
    }

    /// Stops at once, as a failing rank does: its peers will find it lost, and its launcher failed.
    pub fn abandon(self: &Arc<Self>) {
        let first = self.lanes.first().unwrap_or_else(|| self.clone());
        // Stopping threads starts none, so it cannot fail.
        let _ = first.set_progress(&Progress::Manual);
        first.callbacks.clear(&first.tasks);
        first.shut();
        // No more can be opened once one that is on its way has been.
        drop(first.lanes.lock());
        first.and_further().for_each(Self::shut);
        // The tasks that this has woken find every operation failing, and end.
        while first.and_further().any(|engine| engine.run_tasks(Driver::Visitor)) {}
        for engine in first.and_further() {
            engine.doorbell.ring();
            engine.watch.rouse(true);
        }
    }

    fn shut(&self) {
        if self.with_lane(Driver::Starter, |lane| lane.core.is_stopped) {
            return;
        }
        self.has_stopped.store(true, Relaxed);
        // Nothing can stop a peer on this host that has been asked to write into a buffer.
        self.wait_for_lane(|lane| {
            let is_quiet = !lane.core.awaits_a_copy(&mut lane.network);
            if is_quiet {
                lane.shut();
            }
            is_quiet
        });
    }

    fn wait_for_lanes(&self, done: impl Fn(&mut Lane) -> bool) {
        self.and_further().for_each(|engine| engine.wait_for_lane(&done));
    }

    /// Fails once the engine has stopped.
    #[inline(always)]
    pub fn check_running(&self) -> Result<()> {
        if self.has_stopped.load(Relaxed) { Err(Error::stopped()) } else { Ok(()) }
    }

    /// Waits until `done`, which only network traffic can bring about.
    fn wait_for_lane(&self, done: impl Fn(&mut Lane) -> bool) {
        let mut is_done = false;
        let mut done = || {
            is_done = is_done || self.with_lane(Driver::Starter, &done);
            is_done
        };
        if !done() {
            self.wait_until(None, &std::iter::empty, done);
        }
    }

    /// A dissemination barrier, after which `flag` is set if it was on any rank. It goes on past a lost peer,
    /// so that the living ranks all get through.
    fn barrier(&self, context: &Context, round: u32, flag: &mut bool) -> Result<()> {
        let (rank, size) = (u64::from(self.rank()), u64::from(self.size()));
        let mut result = Ok(());
        for distance in (0..u32::BITS).map(|round| 1 << round).take_while(|&distance| distance < size) {
            let (to, from) = (((rank + distance) % size) as u32, ((rank + size - distance) % size) as u32);
            // SAFETY: there are no bytes.
            unsafe {
                let send = context.start_send(
                    to,
                    2 * round + u32::from(*flag),
                    Buffer::empty(),
                    SendMode::Standard,
                )?;
                let received = context.receive(Pattern::new(Some(from), None), Buffer::empty()).into_result();
                *flag |= received.as_ref().is_ok_and(|status| status.tag % 2 == 1);
                result = result.and(received.and(self.wait(send)?.into_result()).map(drop));
            }
        }
        result
    }
}
