//! Adding ranks to a running job.

use std::io;
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicU32, Ordering};

use headway_settings::Settings;

use super::Job;
use crate::supervisor::{self, Outputs, Parent};
use crate::{BindTo, Children, LaunchError, Loader, Placement, Plan, Program, variables};

impl Job {
    /// Starts `programs` on this host as a new `MPI_COMM_WORLD`, and returns at once. Their ranks get
    /// `greeting`, of up to 2,000 bytes, from [`parent`](Self::parent). This process supervises them, under
    /// any launcher or none: they die with it, and its exit after finalizing waits for them.
    pub fn spawn(&self, mut programs: Vec<Program>, greeting: &[u8]) -> Children {
        static SPAWNS: AtomicU32 = AtomicU32::new(0);
        let name = format!("spawn-{}-{}", std::process::id(), SPAWNS.fetch_add(1, Ordering::Relaxed));
        // Their ranks count from 0 again, so their traces need a folder of their own.
        let trace = Settings::from_env()
            .ok()
            .and_then(|settings| std::path::absolute(settings.trace?.join(name)).ok());
        let loader = Loader::of_this_library();
        for program in &mut programs {
            loader.iter().for_each(|loader| loader.redirect(program));
            let trace = trace.iter().map(|folder| ("HEADWAY_TRACE".into(), folder.into()));
            let others = (variables::OTHER_RANKS.into(), self.ranks_on_host().to_string().into());
            program.environment.splice(..0, trace.chain([others]));
        }
        let placement = Placement { bind_to: BindTo::None, ..Placement::default() };
        let plan = Plan { programs, placement, universe: self.universe_size(), ..Plan::default() };
        supervisor::spawn(plan, greeting.to_vec(), self.clone())
    }

    /// The greeting of the rank that spawned this one, if any did.
    pub fn parent(&self) -> Result<Option<Vec<u8>>, LaunchError> {
        self.member.client.as_ref().map_or(Ok(None), |client| client.parent())
    }
}

impl Parent for Job {
    fn cpus(&self) -> Vec<usize> {
        self.pool()
    }

    /// Headway's `mpiexec` carries a spawned rank's output like any other. Otherwise it goes where ours does.
    fn output(&self, rank: usize) -> io::Result<Outputs> {
        let ((from_output, output), (from_error, error)) = (io::pipe()?, io::pipe()?);
        let pipes = [from_output.as_fd(), from_error.as_fd()];
        let carried = self.member.client.as_ref().is_some_and(|client| client.carry_output(rank, pipes));
        Ok(carried.then(|| [output.into(), error.into()]))
    }

    fn end_job(&self, status: u8, cause: &str) -> ! {
        self.abort(status.into(), cause)
    }
}
