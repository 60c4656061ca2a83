//! The supervisor's loop: sleeps until a rank asks, a process ends, a signal comes or a deadline passes.

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use headway_settings::format_cores;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::io::Errno;
use rustix::process::Pid;

use super::ending::{AFTER_FAILURE, AFTER_SUCCESS, Ending, Step};
use super::failure::{Failure, IS_ABSENT, TIMED_OUT, WAITS};
use super::front::Ties;
use super::output::Output;
use super::prepare::Prepared;
use super::start::{Source, Starter};
use super::upstream::Upstream;
use super::world::{News, World};
use super::{family, input, signals};
use crate::Input;

/// How long past the time-out ranks have to report and abort by themselves.
const TO_REPORT: Duration = Duration::from_secs(2);

/// The kernel goes through all children to find those that have ended unannounced. With more ranks than
/// this, it is asked once in a while and not at each signal.
const FEW: usize = 32;
const BETWEEN_SWEEPS: Duration = Duration::from_millis(10);

/// Tokens of what the loop waits on. That of a rank's socket is the rank.
const SIGNAL: u64 = u64::MAX;
const LIFELINE: u64 = u64::MAX - 1;
const LISTENER: u64 = u64::MAX - 2;
const UPSTREAM: u64 = u64::MAX - 3;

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
    /// When to look for children that have ended.
    sweep: Option<Instant>,
    /// Whether the user has asked for the end, and so will not wait for a stuck reader of the output.
    interrupted: bool,
}

/// Runs the job and returns its exit status. A part of a job has a launcher `above`, and a mark for its report.
pub(super) fn supervise(
    job: Prepared,
    ties: Ties,
    above: Option<(Arc<Upstream>, String)>,
) -> Result<u8, Failure> {
    let (upstream, mark) = above.unzip();
    let mut world = World::new(&job, None)?;
    let mut starter = Starter::new(&job, ties.signals.original_mask(), &world.listener)?;
    starter.ancestor = upstream.as_deref().and_then(Upstream::pid);
    starter.make_room();
    world.upstream = upstream;
    let mut supervisor = Supervisor {
        starter,
        epoll: epoll::create(CreateFlags::CLOEXEC)?,
        output: Output::start(&job.plan.streams, job.ranks[0].part.host, mark)?,
        ties,
        world,
        timeout: job.settings.timeout.map(|limit| (limit, Instant::now())),
        assembled: false,
        failure: None,
        suspects: Vec::new(),
        ending: Ending::default(),
        sweep: None,
        interrupted: false,
    };
    supervisor.register(supervisor.ties.signals, SIGNAL, EventFlags::IN)?;
    supervisor.register(&supervisor.ties.lifeline, LIFELINE, EventFlags::IN | EventFlags::ONESHOT)?;
    supervisor.register(&supervisor.world.listener, LISTENER, EventFlags::IN)?;
    if let Some(upstream) = &supervisor.world.upstream {
        supervisor.register(upstream, UPSTREAM, EventFlags::IN)?;
    }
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
        let mut copies = Vec::new();
        for (index, rank) in job.ranks.iter().enumerate() {
            let input = match job.plan.streams.input {
                Input::Rank(reader) if reader as usize == rank.part.rank => Ok(Source::Inherited),
                Input::All if job.ranks.len() == 1 => Ok(Source::Inherited),
                Input::All => std::io::pipe().map(|(reader, writer)| {
                    copies.push(writer);
                    Source::Pipe(reader.into())
                }),
                _ => Ok(Source::Null),
            };
            let files = self.output.open_files(rank.part.rank)?;
            let streams =
                input.and_then(|input| Ok((input, Some(self.output.attach(rank.part.rank, files)?))));
            let (pid, socket) = self.starter.start(job, rank, streams)?;
            self.register(&socket, index as u64, EventFlags::IN)?;
            self.world.add(pid, socket);
        }
        if !copies.is_empty() {
            input::copy_to(copies)?;
        }
        Ok(())
    }

    fn report_placement(&self, job: &Prepared) {
        for (rank, binding) in job.ranks.iter().map(|rank| (rank.part.rank, &rank.binding)) {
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
            let deadline =
                self.ending.deadline().or_else(|| self.time_limit()).into_iter().chain(self.sweep).min();
            let left =
                deadline.and_then(|when| when.saturating_duration_since(Instant::now()).try_into().ok());
            let ready = match epoll::wait(&self.epoll, &mut events, left.as_ref()) {
                Err(Errno::INTR) => continue,
                ready => ready?.0,
            };
            for event in ready {
                match event.data.u64() {
                    SIGNAL => self.take_signal()?,
                    LISTENER => self.reconnect()?,
                    UPSTREAM => self.pass_answers()?,
                    LIFELINE => self.ending.kill_at_once(Instant::now()),
                    rank => self.serve(rank as usize),
                }
            }
            if self.sweep.take_if(|&mut when| when <= Instant::now()).is_some() {
                while let Some((pid, status)) = family::reap(None) {
                    self.exited(pid, status);
                }
                alive = self.world.count_running() > 0 || family::has_children();
            }
            alive = alive && self.keep_time();
        }
        Ok(())
    }

    fn reconnect(&mut self) -> rustix::io::Result<()> {
        let Some(rank) = self.world.reconnect() else { return Ok(()) };
        self.world.socket(rank).map_or(Ok(()), |socket| self.register(socket, rank as u64, EventFlags::IN))
    }

    fn pass_answers(&self) -> rustix::io::Result<()> {
        match &self.world.upstream {
            Some(upstream) if !self.world.pass_answers() => epoll::delete(&self.epoll, upstream),
            _ => Ok(()),
        }
    }

    fn take_signal(&mut self) -> std::io::Result<()> {
        let arrival = self.ties.signals.next()?;
        match arrival.signal {
            libc::SIGCHLD => {
                // The signal names the first to end; the rest come in no useful order.
                if let Some((pid, status)) = arrival.pid.and_then(|pid| family::reap(Some(pid))) {
                    self.exited(pid, status);
                }
                let pause = if self.world.count_running() > FEW { BETWEEN_SWEEPS } else { Duration::ZERO };
                self.sweep = self.sweep.into_iter().chain([Instant::now() + pause]).min();
            }
            // A cluster's launcher signals every process of a rank itself.
            libc::SIGUSR1 | libc::SIGUSR2 if self.world.upstream.is_some() => {}
            libc::SIGUSR1 | libc::SIGUSR2 => {
                self.running().for_each(|pid| signals::send(pid, arrival.signal))
            }
            // A signal to the process group comes twice: directly, and through the front.
            _ if self.interrupted => {}
            signal => {
                self.interrupted = true;
                self.failure.get_or_insert_with(|| Failure::by_signal(signal, "the job was ended by"));
                if !arrival.from_keyboard && self.world.upstream.is_none() {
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
                News::Pipes { spawned, pipes } => self
                    .output
                    .carry(&format!("{rank}.{spawned}"), pipes.into_iter().map(|pipe| (pipe.into(), None))),
                News::Waits => self.output.tell(WAITS),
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
        let Some(rank) = self.world.rank_of(pid) else { return };
        // Its last words, such as an abort, come before its exit.
        self.serve(rank);
        if let Some(failure) = self.world.exited(rank, status) {
            if self.suspects.contains(&rank) {
                self.suspects.clear();
                self.failure = None;
            }
            self.fail(failure);
        }
        if self.world.count_running() == 0 {
            if self.failure.is_none() && !self.world.has_waited {
                self.output.tell(&format!("{IS_ABSENT}{}", self.world.name(rank)));
            }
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
                match &self.failure {
                    None => self.output.note("ending the processes that the ranks left running"),
                    Some(failure) => self.output.report_early(failure),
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
                cause += &format!(
                    "; ranks running {state}: {}",
                    format_cores(&Vec::from_iter(ranks.iter().map(|&rank| world.number(rank))))
                );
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
