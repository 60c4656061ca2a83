//! A rank's view of its job.

mod client;
mod environment;
mod launcher;
mod placement;
mod pmix;
mod process;
mod reconnect;
mod socket;
mod spawn;

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use crate::{LaunchError, abort_status};
use client::Client;
use launcher::{Kind, Launcher, Welcome};
use pmix::Pmix;

const MAX_KEY: usize = 48;
const MAX_VALUE: usize = 4096;

/// The longest reason for an abort that fits in a PMI line.
const MAX_REASON: usize = 480;
/// How long an aborting rank waits for another launcher to read its output, and then to end it.
const ABORT_PATIENCE: Duration = Duration::from_millis(500);

/// The longest time between two questions for a value that has not been posted yet.
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// A process greets its launcher once, however often the engine starts.
static MEMBER: OnceLock<Result<Member, LaunchError>> = OnceLock::new();

/// This process as a member of its job.
struct Member {
    welcome: Welcome,
    /// `None` in a job of one rank with no launcher.
    client: Option<Box<dyn Launcher>>,
    /// The process that joined, as opposed to a child that it forked.
    pid: u32,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// How often the process has left. Keys carry it, since launchers refuse to have one put twice.
    round: u32,
    stage: Stage,
    has_posted: bool,
    /// Whether the launcher has been told that this rank is done.
    has_finalized: bool,
    /// Stands in for the launcher's store where there is no launcher.
    store: HashMap<String, Vec<u8>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Joined,
    Left,
}

/// This process's place in its job, and its line to the launcher.
#[derive(Clone)]
pub struct Job {
    member: &'static Member,
    round: u32,
}

type Connection = (Box<dyn Launcher>, Welcome);

/// The launcher, unless the process is rightly alone.
fn reach_launcher() -> Result<Option<Connection>, LaunchError> {
    match environment::invitation(|name| std::env::var(name).ok()) {
        Ok(Some(environment::Invitation { fd, rank, size })) => {
            match Client::connect(reconnect::socket(fd, rank), rank, size) {
                Ok((client, welcome)) => Ok(Some((Box::new(client), welcome))),
                // A job of one rank loses nothing by a wrapper that has closed its socket.
                Err(LaunchError::Environment { .. }) if size == 1 => Ok(None),
                Err(error) => Err(error),
            }
        }
        without @ (Ok(None) | Err(LaunchError::NoPmi { .. })) if std::env::var_os(pmix::RANK).is_some() => {
            match Pmix::connect() {
                Ok((pmix, welcome)) => Ok(Some((Box::new(pmix), welcome))),
                // Nor by a missing library.
                Err(error) => without.map(|_| None).map_err(|_| error),
            }
        }
        without => without.map(|_| None),
    }
}

impl Member {
    fn connect() -> Result<Self, LaunchError> {
        process::at_exit(at_exit);
        let (client, welcome) = reach_launcher()?.unzip();
        client.iter().for_each(|_| process::buffer_by_line());
        let alone = || {
            let name = RandomState::new().hash_one(std::process::id()).to_string();
            Welcome { hosts: [0].into_iter().collect(), name, ..Welcome::default() }
        };
        Ok(Self {
            welcome: welcome.unwrap_or_else(alone),
            client,
            pid: std::process::id(),
            state: Mutex::default(),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn finalize(&self) -> Result<(), LaunchError> {
        let again = std::mem::replace(&mut self.state().has_finalized, true);
        self.client.as_ref().filter(|_| !again).map_or(Ok(()), |client| client.finalize())
    }

    /// The line to the launcher, if there is one. Only Headway's own answers a rank that has finalized.
    fn line(&self) -> Result<Option<&dyn Launcher>, LaunchError> {
        match &self.client {
            Some(_) if self.welcome.kind != Kind::Own && self.state().has_finalized => {
                Err(LaunchError::Finalized)
            }
            client => Ok(client.as_deref()),
        }
    }
}

/// PMI has no way to wait for a value, so this asks less and less often.
fn await_value(client: &dyn Launcher, from: Option<u32>, key: &str) -> Result<Vec<u8>, LaunchError> {
    let mut pause = Duration::from_micros(500);
    loop {
        if let Some(value) = client.find(from, key)? {
            return Ok(value);
        }
        std::thread::sleep(pause);
        pause = (2 * pause).min(LONGEST_PAUSE);
    }
}

/// Finalizes a rank that has left, and keeps it until the ranks that it spawned have ended.
extern "C" fn at_exit() {
    if let Some(Ok(member)) = MEMBER.get()
        && member.pid == std::process::id()
        && member.state().stage != Stage::Joined
    {
        // Nobody is left to hear of a failure.
        let _ = member.finalize();
        process::flush();
        crate::supervisor::wait_for_spawned();
    }
}

impl Job {
    /// Joins the job that the launcher started, or makes a job of one rank if there is no launcher.
    /// It may be called again, also after [`leave`](Self::leave).
    pub fn join() -> Result<Self, LaunchError> {
        let member = MEMBER.get_or_init(Member::connect).as_ref().map_err(Clone::clone)?;
        let mut state = member.state();
        state.stage = Stage::Joined;
        Ok(Self { member, round: state.round })
    }

    /// Whether a launcher started this process, rather than it being a job of its own.
    pub fn has_launcher(&self) -> bool {
        self.member.client.is_some()
    }

    /// What the ranks of this job share, and no other job. It changes when they [`leave`](Self::leave).
    pub fn name(&self) -> String {
        format!("{}/{}/{}", self.member.welcome.name, self.size(), self.round)
    }

    /// This process's rank.
    pub fn rank(&self) -> u32 {
        self.member.welcome.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> u32 {
        self.member.welcome.hosts.size()
    }

    /// Which of the launcher's `A : B` programs this rank runs.
    pub fn appnum(&self) -> u32 {
        self.member.welcome.appnum
    }

    /// How many ranks the launcher says that there is room for, with those that may be spawned.
    pub fn universe_size(&self) -> Option<u32> {
        self.member.line().ok()??.universe_size()
    }

    /// The launcher's number for the host of `rank`, which must be below [`size`](Self::size).
    pub fn host_of(&self, rank: u32) -> u32 {
        self.member.welcome.hosts.host_of(rank)
    }

    /// The ranks on this host, in order.
    pub fn ranks_here(&self) -> Vec<u32> {
        self.member.welcome.hosts.ranks_on(self.host_of(self.rank()))
    }

    /// The process on this host that started its ranks.
    pub fn launcher_pid(&self) -> Option<u32> {
        self.member.welcome.launcher_pid
    }

    /// Publishes up to 4 KiB under a key of up to 48 letters, digits and `-_./:`. Other ranks see it
    /// after the next barrier. A key is put once in the whole job, until the ranks [`leave`](Self::leave).
    pub fn put(&self, key: &str, value: &[u8]) -> Result<(), LaunchError> {
        let key = self.key(key, value.len())?;
        match self.member.line()? {
            Some(client) => client.put(&key, value)?,
            None => drop(self.member.state().store.insert(key, value.to_vec())),
        }
        Ok(())
    }

    /// Publishes as [`put`](Self::put) does, but with no need of a barrier. From now on [`get`](Self::get) waits
    /// for a value that is missing, since its rank may be late.
    pub fn post(&self, key: &str, value: &[u8]) -> Result<(), LaunchError> {
        self.member.state().has_posted = true;
        match self.member.line()? {
            Some(client) => client.post(&self.key(key, value.len())?, value),
            None => self.put(key, value),
        }
    }

    /// Sleeps until every rank has called it. Other threads may [`get`](Self::get) meanwhile.
    pub fn barrier(&self) -> Result<(), LaunchError> {
        match &self.member.client {
            Some(_) if self.member.state().has_finalized => Err(LaunchError::Finalized),
            client => client.as_ref().map_or(Ok(()), |client| client.barrier()),
        }
    }

    /// What some rank [`put`](Self::put) under `key` before the last barrier, or has posted. PMIx fetches a value
    /// from its rank's host, so a key should name that rank, as in `card-7` or `card-7/0`.
    pub fn get(&self, key: &str) -> Result<Vec<u8>, LaunchError> {
        let full = self.key(key, 0)?;
        let from = key.split(['-', '/']).nth(1).and_then(|rank| rank.parse().ok());
        let value = match self.member.line()? {
            Some(client) if self.member.state().has_posted => Some(await_value(client, from, &full)?),
            Some(client) => client.get(from, &full)?,
            None => self.member.state().store.get(&full).cloned(),
        };
        value.ok_or_else(|| LaunchError::MissingKey(key.to_owned()))
    }

    fn key(&self, key: &str, value_length: usize) -> Result<String, LaunchError> {
        let plain = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./:".contains(&byte));
        let fits = plain && (1..=MAX_KEY).contains(&key.len()) && value_length <= MAX_VALUE;
        fits.then(|| format!("{}.{key}", self.round)).ok_or_else(|| LaunchError::BadEntry(key.to_owned()))
    }

    /// Stops for now. The process may then exit, which finalizes it, or [`join`](Self::join) again as all
    /// the other ranks do, and find every key free.
    pub fn leave(&self) {
        let mut state = self.member.state();
        if state.stage == Stage::Joined {
            let (round, has_finalized) = (self.round + 1, state.has_finalized);
            *state = State { round, stage: Stage::Left, has_finalized, ..State::default() };
        }
    }

    /// Tells the launcher that this rank is done for good, so that its exit is no failure.
    pub fn finalize(&self) -> Result<(), LaunchError> {
        self.leave();
        self.member.finalize()
    }

    /// Ends the whole job with `code`. One line on standard error gives the rank, the code and `reason`,
    /// which may be empty.
    pub fn abort(&self, code: i32, reason: &str) -> ! {
        process::flush();
        let (client, kind) = (self.member.client.as_ref(), self.member.welcome.kind);
        let told = client.is_some_and(|client| {
            let takes_reason = kind != Kind::Other && reason.len() <= MAX_REASON;
            takes_reason && client.abort(code, Some(reason)).is_ok()
        });
        if told && kind == Kind::Relayed {
            // Its supervisor ends it, once mpiexec has heard why. Ranks that saw it die first would fail too.
            std::thread::sleep(ABORT_PATIENCE);
        }
        if !told {
            let line = format!("headway: rank {} {}\n", self.rank(), crate::aborted(code, reason));
            // The exit status tells of the failure even if neither of these can.
            let _ = std::io::stderr().write_all(line.as_bytes());
            if let Some(client) = client {
                // Other launchers drop the output that they have not read when they end a job, and may
                // report an exit that overtakes the abort in its place.
                crate::system::wait_for_output_to_be_read(ABORT_PATIENCE);
                if client.abort(code, None).is_ok() && kind != Kind::Own {
                    std::thread::sleep(ABORT_PATIENCE);
                }
            }
        }
        // Exit handlers might wait for ranks that are being killed.
        crate::system::exit_now(abort_status(code))
    }
}
