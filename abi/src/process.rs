//! Whether MPI is running in this process, and what it knows of the process.
//!
//! `MPI_COMM_WORLD` and all sessions share one engine, which the first of them starts. `MPI_Finalize` stops it, unless
//! some rank has a session. The last session leaves it running, since the ranks begin and end theirs at different
//! times and must find each other in the same engine. It then stops when the process exits.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{Arc, Mutex, OnceLock};

use headway_mpi::{Builder, Mpi};
use headway_mpi_internal::raw::Engine;
use headway_settings::Row;
use rustix::thread::{Pid, gettid};

use crate::prelude::*;

/// The thread levels in ascending order.
pub const THREAD_LEVELS: [(c_int, &str); 4] = [
    (MPI_THREAD_SINGLE, "MPI_THREAD_SINGLE"),
    (MPI_THREAD_FUNNELED, "MPI_THREAD_FUNNELED"),
    (MPI_THREAD_SERIALIZED, "MPI_THREAD_SERIALIZED"),
    (MPI_THREAD_MULTIPLE, "MPI_THREAD_MULTIPLE"),
];

/// The latest one. None is ever freed, so that a late call finds an error and not freed memory. There are two at
/// most: only `MPI_Finalize` ends one.
static PROCESS: AtomicPtr<Process> = AtomicPtr::new(std::ptr::null_mut());
/// Never held while waiting for another rank, except by a first `MPI_Init`.
static USE: Mutex<Use> = Mutex::new(Use { sessions: 0, has_had_sessions: false, is_running: false });
/// Whether there is a session, or `MPI_COMM_WORLD`.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);
static WORLD: OnceLock<World> = OnceLock::new();
static FINALIZED: AtomicBool = AtomicBool::new(false);
/// Whether `MPI_THREAD_MULTIPLE` has been asked for, and whether anything less has.
static IS_THREADED: AtomicBool = AtomicBool::new(false);
static HAS_LOWER_LEVEL: AtomicBool = AtomicBool::new(false);
/// The settings that the program has chosen, by their rows' names.
static CHOSEN: Mutex<BTreeMap<&str, String>> = Mutex::new(BTreeMap::new());

struct Process {
    /// The engine of `mpi`, two loads nearer.
    engine: Arc<Engine>,
    mpi: Mpi,
    /// The process that started it, as opposed to a child that it forked.
    pid: u32,
}

/// What `MPI_Init` has settled.
pub struct World {
    pub thread_level: c_int,
    pub main_thread: Pid,
}

struct Use {
    sessions: usize,
    has_had_sessions: bool,
    /// Whether the engine is.
    is_running: bool,
}

impl Use {
    /// Starts the engine in this way, unless it runs.
    fn start(&mut self, how: fn(&Builder) -> headway_mpi::Result<Mpi>) -> Result<&'static Mpi> {
        if !self.is_running {
            let builder = lock(&CHOSEN).iter().fold(Mpi::builder(), |it, (name, value)| it.set(name, value));
            let mpi = how(&builder)?;
            crate::objects::datatype::predefine_markers();
            let process = Process { engine: mpi.engine().clone(), mpi, pid: std::process::id() };
            PROCESS.store(Box::leak(Box::new(process)), Release);
            self.is_running = true;
        }
        latest().map(|process| &process.mpi).ok_or_else(not_running)
    }

    fn publish(&self) {
        IS_IN_USE.store(self.sessions > 0 || is_initialized() && !is_finalized(), Release);
    }
}

#[inline(always)]
fn latest() -> Option<&'static Process> {
    // SAFETY: it is null or leaked, and was stored with release ordering.
    unsafe { PROCESS.load(Acquire).as_ref() }
}

/// The level to give for one that is `required`. Every level works at the same speed, but only the highest lets
/// callbacks run on Headway's threads, so the program gets no more than it asks for.
pub fn thread_level_for(required: c_int) -> c_int {
    THREAD_LEVELS
        .iter()
        .map(|&(level, _)| level)
        .find(|&level| level >= required)
        .unwrap_or(MPI_THREAD_MULTIPLE)
}

pub fn thread_level_name(level: c_int) -> &'static str {
    THREAD_LEVELS.iter().find(|&&(known, _)| known == level).map_or("", |&(_, name)| name)
}

fn note_level(mpi: &Mpi, level: c_int) {
    (if level == MPI_THREAD_MULTIPLE { &IS_THREADED } else { &HAS_LOWER_LEVEL }).store(true, Relaxed);
    mpi.engine().expect_threads(!HAS_LOWER_LEVEL.load(Relaxed));
}

/// Starts `MPI_COMM_WORLD`, together with all other ranks. `predefine` makes its handles.
pub fn begin_world(thread_level: c_int, predefine: impl FnOnce(&Mpi) -> Result) -> Result {
    if is_initialized() {
        return Err(fail!(MPI_ERR_OTHER, "MPI can be initialised only once"));
    }
    let mpi = lock(&USE).start(Builder::start)?;
    mpi.assemble()?;
    predefine(mpi)?;
    note_level(mpi, thread_level);
    WORLD.get_or_init(|| World { thread_level, main_thread: gettid() });
    lock(&USE).publish();
    Ok(())
}

/// Ends `MPI_COMM_WORLD`, together with all other ranks.
pub fn end_world() -> Result {
    let mpi = mpi()?;
    // Without a session now, none may begin until it is known whether the engine goes on.
    let held = Some(lock(&USE)).filter(|used| used.sessions == 0);
    let may_start_again = held.as_ref().is_none_or(|used| used.has_had_sessions);
    let goes_on = mpi.finalize(held.is_none(), may_start_again);
    let mut used = held.unwrap_or_else(|| lock(&USE));
    used.is_running = goes_on.as_ref().is_ok_and(|&goes_on| goes_on);
    FINALIZED.store(true, Release);
    used.publish();
    if used.is_running {
        stop_at_exit();
    }
    Ok(goes_on.map(drop)?)
}

/// Counts a session. It waits for no other rank.
pub fn begin_session(thread_level: c_int) -> Result {
    let mut used = lock(&USE);
    let mpi = used.start(Builder::start_alone)?;
    (used.sessions, used.has_had_sessions) = (used.sessions + 1, true);
    note_level(mpi, thread_level);
    used.publish();
    stop_at_exit();
    Ok(())
}

/// Counts a session less. After the last, this rank's sends are complete, even those on freed communicators.
pub fn end_session() -> Result {
    let (engine, mut used) = (engine()?, lock(&USE));
    used.sessions -= 1;
    used.publish();
    drop(used);
    Ok(engine.settle(|| IS_IN_USE.load(Acquire) || engine.is_idle())?)
}

/// Prepares for a communicator of so many of the job's `ranks`.
pub fn prepare_to_reach(ranks: usize) -> Result {
    let mpi = mpi()?;
    Ok(match ranks {
        1 => Ok(()),
        // A rank that has finalized may have lost its launcher, and could not come to an assembly.
        _ if ranks == mpi.world().size() && !is_finalized() => mpi.attend_assembly(),
        _ => mpi.post_notice(),
    }?)
}

fn stop_at_exit() {
    extern "C" fn stop() {
        if let Some(process) = latest().filter(|it| it.pid == std::process::id() && !IS_IN_USE.load(Acquire))
        {
            // No panic may cross into C, and nobody is left to hear of one.
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| process.mpi.stop_alone()));
        }
    }
    static REGISTERED: std::sync::Once = std::sync::Once::new();
    // SAFETY: the handler is a plain function. It runs before the launcher's, which was registered earlier.
    REGISTERED.call_once(|| _ = unsafe { libc::atexit(stop) });
}

pub fn is_initialized() -> bool {
    WORLD.get().is_some()
}

pub fn is_finalized() -> bool {
    FINALIZED.load(Acquire)
}

/// Whether several threads may be in MPI at once.
#[inline]
pub fn is_threaded() -> bool {
    IS_THREADED.load(Relaxed)
}

/// Whether every part of the program has said that its functions may be called from any thread.
pub fn is_thread_safe() -> bool {
    !HAS_LOWER_LEVEL.load(Relaxed)
}

/// Fails before `MPI_Init` and after `MPI_Finalize`.
pub fn world() -> Result<&'static World> {
    WORLD.get().filter(|_| !is_finalized()).ok_or_else(not_running)
}

/// Fails unless there is a session, or `MPI_COMM_WORLD`.
pub fn mpi() -> Result<&'static Mpi> {
    latest().filter(|_| IS_IN_USE.load(Acquire)).map(|process| &process.mpi).ok_or_else(not_running)
}

/// After `MPI_Finalize` it is the engine that refuses.
#[inline(always)]
pub fn engine() -> Result<&'static Arc<Engine>> {
    engine_if_started().ok_or_else(not_running)
}

#[inline(always)]
pub fn engine_if_started() -> Option<&'static Arc<Engine>> {
    Some(&latest()?.engine)
}

#[cold]
#[inline(never)]
fn not_running() -> Failure {
    let cause = if is_finalized() {
        "MPI_Finalize has been called"
    } else {
        "MPI is not running; call MPI_Init first"
    };
    fail!(MPI_ERR_OTHER, "{cause}")
}

/// A setting's value, as it was given.
pub fn setting(row: &Row) -> String {
    let given = |(name, _): &(String, String)| name.eq_ignore_ascii_case(&row.variable());
    let variables =
        std::env::vars_os().map(|(name, value)| (name.display().to_string(), value.display().to_string()));
    let value = lock(&CHOSEN).get(row.name).cloned().or_else(|| Some(variables.filter(given).last()?.1));
    value.as_deref().map(str::trim).filter(|value| !value.is_empty()).unwrap_or(row.default).to_owned()
}

/// Changes a setting of the running engine, or else of the next one.
pub fn change_setting(name: &str, value: &str) -> Result {
    let refuse = |why| fail!(MPI_ERR_ARG, "{why}");
    match latest().filter(|_| lock(&USE).is_running) {
        Some(process) => process.mpi.set(name, value)?,
        None => headway_settings::Settings::default().set(name, value).map_err(refuse)?,
    }
    lock(&CHOSEN).insert(Row::named(name).map_err(refuse)?.name, value.to_owned());
    Ok(())
}

/// Whether the engine runs, be it in use or not.
pub fn has_engine() -> bool {
    lock(&USE).is_running
}

pub fn rank() -> Option<u32> {
    Some(engine_if_started()?.rank())
}

/// Ends the job. Outside MPI this process can only exit, and leave the rest to its launcher.
pub fn abort(code: c_int, reason: &str) -> ! {
    if let Ok(mpi) = mpi() {
        mpi.abort(code, reason);
    }
    if !reason.is_empty() {
        let _ = std::io::stderr().write_all(format!("headway: {reason}\n").as_bytes());
    }
    std::process::exit(code)
}
