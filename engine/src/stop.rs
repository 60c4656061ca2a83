//! How an engine ends.

use std::sync::Arc;

use headway_settings::Progress;
use headway_transport::Remote;

use crate::engine::SHUTDOWN;
use crate::lane::Lane;
use crate::progress::Driver;
use crate::protocol::{Role, SendStage};
use crate::{Buffer, Context, Engine, Error, Pattern, Result, SendMode};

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
        contexts.user.set_name("all ranks, in MPI_Finalize");
        let is_announced = |lane: &mut Lane| {
            lane.core
                .operations
                .iter()
                .all(|(_, it)| !matches!(it.role, Role::Send { stage: SendStage::Queued, .. }))
        };
        self.wait_for_lane(is_announced);
        let first = self.barrier(&contexts.internal, 0);
        // Every receive has been posted by now, so a send that can be withdrawn would never end.
        self.with_lane(Driver::Starter, |lane| {
            let ids: Vec<_> = lane.core.operations.iter().map(|(id, _)| id).collect();
            ids.into_iter().for_each(|id| lane.core.withdraw(id));
        });
        let is_idle = |lane: &mut Lane| lane.core.operations.is_empty() && !lane.core.busy;
        self.wait_for_lane(is_idle);
        let second = self.barrier(&contexts.internal, 1);
        self.wait_for_lane(is_idle);
        self.wait_for_lane(|lane| lane.network.close());
        self.abandon();
        self.job.iter().for_each(|job| job.leave());
        first.and(second)
    }

    /// [Stops](Self::stop) for good, and tells the launcher so.
    pub fn finalize(self: &Arc<Self>) -> Result<()> {
        let stopped = self.stop();
        let finalized = self.job.as_ref().map_or(Ok(()), |job| job.finalize());
        stopped.and(finalized.map_err(|why| Error::new(crate::ErrorKind::Stopped, why)))
    }

    /// Stops at once, as a failing rank does: its peers will find it lost, and its launcher failed.
    pub fn abandon(self: &Arc<Self>) {
        // Stopping threads starts none, so it cannot fail.
        let _ = self.set_progress(&Progress::Manual);
        self.remove_callbacks();
        if self.with_lane(Driver::Starter, |lane| lane.core.is_stopped) {
            return;
        }
        // Nothing can stop a peer on this host that has been asked to write into a buffer.
        self.wait_for_lane(|lane| {
            let exposed = lane
                .core
                .operations
                .iter()
                .filter(|(_, it)| matches!(it.role, Role::Receive { .. }) && it.exposed.is_some());
            let peers: Vec<_> = exposed.map(|(_, operation)| operation.peer).collect();
            let is_quiet = peers.into_iter().all(|peer| lane.limits(peer).remote != Remote::Copy);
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

    /// Ends the whole job with `code`. One line on standard error gives the rank, the code and `reason`.
    pub fn abort(&self, code: i32, reason: &str) -> ! {
        match &self.job {
            Some(job) => job.abort(code, reason),
            None => panic!("rank {} aborted the job with code {code}: {reason}", self.rank()),
        }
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

impl Lane {
    /// Drops the network, and fails all that is pending.
    fn shut(&mut self) {
        (self.core.is_stopped, self.core.is_plain) = (true, false);
        let peers: Vec<_> = self.core.peers.in_use().map(|(peer, ..)| peer).collect();
        for peer in peers {
            self.core.peers.cold(peer).outbox.clear();
        }
        self.network.shut();
        if let Some(tracer) = self.core.tracer.take() {
            tracer.finish();
        }
        let why = Error::stopped();
        let ids: Vec<_> = self.core.operations.iter().map(|(id, _)| id).collect();
        ids.into_iter().for_each(|id| self.core.fail_operation(id, &why));
        self.core.finished.iter_mut().for_each(|(.., exposed)| *exposed = None);
        for space in self.core.spaces.iter() {
            space.make_ordered();
            space.needs_care = true;
        }
        for (.., request) in self.core.spaces.waiting() {
            self.core.unpost(request);
            self.core.fail(request, why.clone());
        }
        for id in std::mem::take(&mut self.core.timers).into_keys() {
            self.core.requests.find(id).into_iter().for_each(|request| self.core.fail(request, why.clone()));
        }
        self.core.busy = true;
        self.serve(Driver::Streamer);
    }
}
