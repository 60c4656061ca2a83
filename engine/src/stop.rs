//! How an engine ends.

use std::sync::Arc;

use headway_matching::Pattern;
use headway_settings::Progress;
use headway_transport::Buffer;

use crate::core::Driver;
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::lane::Lane;
use crate::tagged::context::{Context, SendMode};
use crate::tagged::protocol::SHUTDOWN;

impl Engine {
    /// Stops, together with the job's other ranks. The process may then exit, or start a new engine.
    ///
    /// Every send that has a receive is delivered first, even if its request was freed. Afterwards no
    /// buffer is touched, whatever is still pending has failed, and every new operation is an error.
    pub fn stop(self: &Arc<Self>) -> Result<()> {
        self.with_lane(Driver::Starter, |lane| lane.core.check_running())?;
        // The waits below have no request to be woken by, so this thread must watch the network itself.
        self.set_progress(&Progress::Manual)?;
        let contexts = self.everybody(SHUTDOWN);
        contexts.user.set_name("MPI_Finalize");
        self.wait_for_lane(|lane| lane.core.backlogged.is_empty());
        let first = self.barrier(&contexts.internal, 0);
        self.with_lane(Driver::Starter, |Lane { core, protocols, .. }| {
            protocols.all().for_each(|protocol| protocol.wind_down(core));
        });
        self.wait_for_lane(Lane::is_idle);
        let second = self.barrier(&contexts.internal, 1);
        self.wait_for_lane(Lane::is_idle);
        self.wait_for_lane(|lane| lane.network.close());
        self.abandon();
        self.job.iter().for_each(|job| job.leave());
        first.and(second)
    }

    /// [Stops](Self::stop) for good, and tells the launcher so.
    pub fn finalize(self: &Arc<Self>) -> Result<()> {
        let stopped = self.stop();
        let finalized = self.job.as_ref().map_or(Ok(()), |job| job.finalize());
        stopped.and(finalized.map_err(|why| Error::new(ErrorKind::Stopped, why)))
    }

    /// Stops at once, as a failing rank does: its peers will find it lost, and its launcher failed.
    pub fn abandon(self: &Arc<Self>) {
        // Stopping threads starts none, so it cannot fail.
        let _ = self.set_progress(&Progress::Manual);
        self.callbacks.clear(&self.tasks);
        if self.with_lane(Driver::Starter, |lane| lane.core.is_stopped) {
            return;
        }
        // Nothing can stop a peer on this host that has been asked to write into a buffer.
        self.wait_for_lane(|lane| {
            let is_quiet = !lane.core.awaits_a_copy(&mut lane.network);
            if is_quiet {
                lane.shut();
            }
            is_quiet
        });
        // The tasks that this has woken find every operation failing, and end.
        while self.run_tasks(Driver::Tester) {}
        self.doorbell.ring();
        self.watch.rouse(true);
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

    /// A dissemination barrier. It goes on past a lost peer, so that the living ranks all get through.
    fn barrier(&self, context: &Context, tag: u32) -> Result<()> {
        let (rank, size) = (u64::from(self.rank()), u64::from(self.size()));
        let mut result = Ok(());
        for distance in (0..u32::BITS).map(|round| 1 << round).take_while(|&distance| distance < size) {
            let (to, from) = (((rank + distance) % size) as u32, ((rank + size - distance) % size) as u32);
            // SAFETY: there are no bytes.
            unsafe {
                let send = context.start_send(to, tag, Buffer::empty(), SendMode::Standard)?;
                let received =
                    context.receive(Pattern::new(Some(from), Some(tag)), Buffer::empty()).into_result();
                result = result.and(received.and(self.wait(send)?.into_result()).map(drop));
            }
        }
        result
    }
}
