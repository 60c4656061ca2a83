//! A thread that carries out a file's nonblocking accesses in turn, so that they need no call by the program and
//! never hold up its messages.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use headway_engine::{Engine, RequestId, Status, spawn_thread};

use super::disk::Ring;
use crate::error::{Result, error};
use crate::lock;

type Job = Box<dyn FnOnce(Option<&mut Ring>) -> Status + Send>;
type Thread = (Sender<(RequestId, Job)>, JoinHandle<()>);

/// Its thread starts with its first job.
#[derive(Default)]
pub(super) struct Worker(Mutex<Option<Thread>>);

impl Worker {
    /// A request that completes with the status that `job` gives.
    pub fn start(
        &self,
        engine: &Arc<Engine>,
        job: impl FnOnce(Option<&mut Ring>) -> Status + Send + 'static,
    ) -> Result<RequestId> {
        let mut thread = lock(&self.0);
        let (jobs, _) = match &mut *thread {
            Some(thread) => thread,
            none => none.insert(spawn(engine.clone())?),
        };
        let id = engine.start_external()?;
        jobs.send((id, Box::new(job))).expect("the thread lives as long as its sender");
        Ok(id)
    }

    /// Waits for all jobs so far.
    pub fn drain(&self, engine: &Arc<Engine>) -> Result {
        if lock(&self.0).is_some() {
            engine.wait(self.start(engine, |_| Status::empty())?)?.into_result()?;
        }
        Ok(())
    }

    /// Waits for them, and for the thread's end.
    pub fn stop(&self) {
        if let Some((jobs, thread)) = lock(&self.0).take() {
            drop(jobs);
            let _ = thread.join();
        }
    }
}

fn spawn(engine: Arc<Engine>) -> Result<Thread> {
    let (jobs, queue) = channel::<(RequestId, Job)>();
    let thread = spawn_thread("headway-file", move || {
        let mut ring = engine.settings().io_uring.is_allowed().then(Ring::new).flatten();
        for (id, job) in queue {
            let panicked = |_| Status::failed(error!(Internal, "a file access has panicked").into());
            let status = catch_unwind(AssertUnwindSafe(|| job(ring.as_mut()))).unwrap_or_else(panicked);
            // If the engine has stopped meanwhile, that has failed the request already.
            let _ = engine.complete_external(id, status);
        }
    });
    let thread =
        thread.map_err(|why| error!(NoMemory, "cannot start a thread for nonblocking I/O: {why}"))?;
    Ok((jobs, thread))
}
