//! The supervisor's loop: sleeps until a rank asks, a process ends, a signal comes or a deadline passes.

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use headway_settings::format_cores;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::io::Errno;
use rustix::process::Pid;

use super::ending::{AFTER_FAILURE, AFTER_SUCCESS, Ending, Step};
use super::failure::{Failure, TIMED_OUT};
use super::front::Ties;
use super::output::Output;
use super::prepare::Prepared;
use super::start::Starter;
use super::world::{News, World};
use super::{family, signals};
use crate::pmi::server::Server;

/// How long past the time-out ranks have to report and abort by themselves.
const TO_REPORT: Duration = Duration::from_secs(2);

/// Tokens of what the loop waits on. That of a rank's socket is the rank.
const SIGNAL: u64 = u64::MAX;
const LIFELINE: u64 = u64::MAX - 1;

struct Supervisor<'a> {
    ties: Ties<'a>,
    epoll: OwnedFd,
    starter: Starter,
    output: Output,
    world: World,
    /// The job's time-out, and when it is counted from.
    timeout: Option<(Duration, Instant)>,
    /// Whether the ranks have started their engines, and with them their own clocks for the time-out.
    assembled: bool,
    failure: Option<Failure>,
    /// Ranks that were already dying when another aborted, and may be the reason that it did.
    suspects: Vec<usize>,
    ending: Ending,
    /// Whether the user has asked for the end, and so will not wait for a stuck reader of the output.
    interrupted: bool,
}

/// Runs the job and returns its exit status.
pub(super) fn supervise(job: Prepared, ties: Ties) -> Result<u8, Failure> {
    let starter = Starter::new(&job, ties.signals.original_mask())?;
    starter.make_room();
    let mut supervisor = Supervisor {
        starter,
        epoll: epoll::create(CreateFlags::CLOEXEC)?,
        output: Output::start(job.plan.tag_output)?,
        ties,
        world: World::new(Server::new(job.appnums())),
        timeout: job.settings.timeout.map(|limit| (limit, Instant::now())),
        assembled: false,
        failure: None,
        suspects: Vec::new(),
        ending: Ending::default(),
        interrupted: false,
    };
    supervisor.register(supervisor.ties.signals, SIGNAL, EventFlags::IN)?;
    supervisor.register(&supervisor.ties.lifeline, LIFELINE, EventFlags::IN | EventFlags::ONESHOT)?;
    if let Err(failure) = supervisor.start(&job) {
        supervisor.fail(failure);
    }
    supervisor.run()?;
    let Supervisor { output, failure, ties, interrupted, .. } = supervisor;
    Ok(output.finish(failure, &ties, interrupted))
}

impl Supervisor<'_> {
    fn register(&self, source: impl AsFd, token: u64, flags: EventFlags) -> rustix::io::Result<()> {
        epoll::add(&self.epoll, source, EventData::new_u64(token), flags)
    }

    fn start(&mut self, job: &Prepared) -> Result<(), Failure> {
        if job.settings.report_placement {
            self.report_placement(job);
        }
        for (rank, appnum) in job.appnums().enumerate() {
            let streams = self.output.attach(rank).map(Some);
            let (pid, socket) = self.starter.start(job, (rank, appnum), rank == 0, streams)?;
            self.register(&socket, rank as u64, EventFlags::IN)?;
            self.world.add(pid, socket);
        }
        Ok(())
    }

    fn report_placement(&self, job: &Prepared) {
        for (rank, binding) in job.bindings.iter().enumerate() {
            let place = match binding.cpus.as_slice() {
                [] => format!("is not bound, within CPUs {}", format_cores(&job.pool)),
                cpus => format!("is bound to CPUs {}", format_cores(cpus)),
            };
            let aside = binding.progress.map(|cpu| format!(", with CPU {cpu} set aside for progress"));
            self.output.note(&format!("rank {rank} {place}{}", aside.unwrap_or_default()));
        }
    }

    /// Returns when the job has no process left.
    fn run(&mut self) -> Result<(), Failure> {
        let mut events = [MaybeUninit::uninit(); 64];
        let mut alive = family::has_children();
        while alive {
            let deadline = self.ending.deadline().or_else(|| self.time_limit());
            let left =
                deadline.and_then(|when| when.saturating_duration_since(Instant::now()).try_into().ok());
            let ready = match epoll::wait(&self.epoll, &mut events, left.as_ref()) {
                Err(Errno::INTR) => continue,
                ready => ready?.0,
            };
            for event in ready {
                match event.data.u64() {
                    SIGNAL => {
                        self.take_signal()?;
                        alive = family::has_children();
                    }
                    LIFELINE => self.ending.kill_at_once(Instant::now()),
                    rank => self.serve(rank as usize),
                }
            }
            alive = alive && self.keep_time();
        }
        Ok(())
    }

    fn take_signal(&mut self) -> std::io::Result<()> {
        let arrival = self.ties.signals.next()?;
        match arrival.signal {
            libc::SIGCHLD => {
                // The signal names the first to end; the rest come in no useful order.
                let first = arrival.pid.and_then(|pid| family::reap(Some(pid)));
                for (pid, status) in first.into_iter().chain(std::iter::from_fn(|| family::reap(None))) {
                    self.exited(pid, status);
                }
            }
            libc::SIGUSR1 | libc::SIGUSR2 => {
                self.running().for_each(|pid| signals::send(pid, arrival.signal))
            }
            // A signal to the process group comes twice: directly, and through the front.
            _ if self.interrupted => {}
            signal => {
                self.interrupted = true;
                self.failure.get_or_insert_with(|| Failure::by_signal(signal, "the job was ended by"));
                if !arrival.from_keyboard {
                    self.signal_all(signal);
                }
                self.ending.signalled(Instant::now());
            }
        }
        Ok(())
    }

    fn serve(&mut self, rank: usize) {
        for news in self.world.serve(rank) {
            match news {
                News::Pipes { spawned, pipes } => {
                    self.output.carry(&format!("{rank}.{spawned}"), pipes.into_iter().map(Into::into))
                }
                News::Assembled if self.assembled => {}
                News::Assembled => {
                    self.assembled = true;
                    self.timeout = self.timeout.map(|(limit, _)| (limit, Instant::now()));
                }
                News::Failed(_) if self.failure.is_some() => self.suspects.retain(|&other| other != rank),
                News::Failed(failure) => {
                    let others = self.world.running().filter(|&(other, _)| other != rank);
                    let dying = others.filter(|&(_, pid)| family::is_exiting(pid));
                    self.suspects = dying.map(|(other, _)| other).collect();
                    self.fail(failure);
                }
            }
        }
    }

    fn exited(&mut self, pid: Pid, status: ExitStatus) {
        let Some((rank, _)) = self.world.running().find(|&(_, running)| running == pid) else { return };
        // Its last words, such as an abort, come before its exit.
        self.serve(rank);
        if let Some(failure) = self.world.exited(rank, status) {
            if self.suspects.contains(&rank) {
                self.suspects.clear();
                self.failure = None;
            }
            self.fail(failure);
        }
        if self.running().next().is_none() {
            self.ending.begin_at(Instant::now() + AFTER_SUCCESS);
        }
    }

    /// Ends the job. The first failure gives it its status.
    fn fail(&mut self, failure: Failure) {
        self.failure.get_or_insert(failure);
        self.ending.begin_at(Instant::now() + AFTER_FAILURE);
    }

    fn time_limit(&self) -> Option<Instant> {
        self.timeout
            .map(|(limit, from)| from + limit + if self.assembled { TO_REPORT } else { Duration::ZERO })
    }

    /// Acts on any deadline that has passed, and says whether the job's processes are worth waiting for.
    fn keep_time(&mut self) -> bool {
        let now = Instant::now();
        if self.ending.deadline().is_none() && self.time_limit().is_some_and(|limit| limit <= now) {
            self.fail(self.timed_out());
        }
        match self.ending.due(now) {
            None => {}
            Some(Step::Terminate) => {
                if self.failure.is_none() {
                    self.output.note("ending the processes that the ranks left running");
                }
                self.signal_all(libc::SIGTERM);
            }
            Some(Step::Kill(_)) => self.signal_all(libc::SIGKILL),
            Some(Step::GiveUp) => return false,
        }
        true
    }

    fn timed_out(&self) -> Failure {
        let world = &self.world;
        let (inside, outside): (Vec<_>, Vec<_>) =
            world.running().map(|(rank, _)| rank).partition(|&rank| world.has_initialised(rank));
        let seconds = self.timeout.map_or(0.0, |(limit, _)| limit.as_secs_f64());
        let mut cause = format!("the job timed out after {seconds} s");
        for (ranks, state) in
            [(inside, "with MPI initialised"), (outside, "before MPI_Init or after MPI_Finalize")]
        {
            if !ranks.is_empty() {
                cause += &format!("; ranks running {state}: {}", format_cores(&ranks));
            }
        }
        Failure::new(TIMED_OUT, cause)
    }

    fn running(&self) -> impl Iterator<Item = Pid> {
        self.world.running().map(|(_, pid)| pid)
    }

    /// Signals the ranks and all that they have started.
    fn signal_all(&self, signal: i32) {
        let mut all = family::descendants(&[]);
        if all.is_empty() {
            all.extend(self.running());
        }
        all.into_iter().for_each(|pid| signals::send(pid, signal));
    }
}
