//! Whether MPI is running in this process, and what it knows of the process.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use headway_mpi::{Info, Mpi};
use headway_mpi_internal::raw::Engine;
use rustix::thread::{Pid, gettid};

use crate::prelude::*;

/// The thread levels in ascending order.
pub const THREAD_LEVELS: [(c_int, &str); 4] = [
    (MPI_THREAD_SINGLE, "MPI_THREAD_SINGLE"),
    (MPI_THREAD_FUNNELED, "MPI_THREAD_FUNNELED"),
    (MPI_THREAD_SERIALIZED, "MPI_THREAD_SERIALIZED"),
    (MPI_THREAD_MULTIPLE, "MPI_THREAD_MULTIPLE"),
];

/// It stays after `MPI_Finalize`, so that a late call finds an error and not freed memory.
static PROCESS: OnceLock<Process> = OnceLock::new();
static FINALIZED: AtomicBool = AtomicBool::new(false);

pub struct Process {
    mpi: Mpi,
    /// The engine of `mpi`, two loads nearer.
    engine: Arc<Engine>,
    pub thread_level: c_int,
    pub main_thread: Pid,
}

pub fn note_started(mpi: Mpi, thread_level: c_int) {
    PROCESS.get_or_init(|| Process {
        engine: mpi.engine().clone(),
        mpi,
        thread_level,
        main_thread: gettid(),
    });
}

pub fn note_finalized() {
    FINALIZED.store(true, Ordering::Release);
}

pub fn is_started() -> bool {
    PROCESS.get().is_some()
}

pub fn is_finalized() -> bool {
    FINALIZED.load(Ordering::Acquire)
}

/// Whether several threads may be in MPI at once.
#[inline]
pub fn is_threaded() -> bool {
    PROCESS.get().is_some_and(|process| process.thread_level == MPI_THREAD_MULTIPLE)
}

/// Fails before `MPI_Init` and after `MPI_Finalize`.
pub fn running() -> Result<&'static Process> {
    PROCESS.get().filter(|_| !is_finalized()).ok_or_else(not_running)
}

pub fn mpi() -> Result<&'static Mpi> {
    Ok(&running()?.mpi)
}

/// After `MPI_Finalize` it is the engine that refuses.
#[inline(always)]
pub fn engine() -> Result<&'static Arc<Engine>> {
    engine_if_started().ok_or_else(not_running)
}

#[inline(always)]
pub fn engine_if_started() -> Option<&'static Arc<Engine>> {
    Some(&PROCESS.get()?.engine)
}

#[cold]
#[inline(never)]
fn not_running() -> Failure {
    let cause =
        if is_started() { "MPI_Finalize has been called" } else { "MPI is not running; call MPI_Init first" };
    fail!(MPI_ERR_OTHER, "{cause}")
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

/// The program's command line.
pub fn arguments() -> Vec<String> {
    std::env::args_os().map(|argument| argument.to_string_lossy().into_owned()).collect()
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// What `MPI_INFO_ENV` holds.
pub fn whole_environment() -> Result<Info> {
    let mut info = environment(arguments());
    if let Some(process) = PROCESS.get() {
        info.set("maxprocs", &process.engine.size().to_string())?;
        for (_, name) in THREAD_LEVELS.iter().filter(|(level, _)| *level == process.thread_level) {
            info.set("thread_level", name)?;
        }
    }
    Ok(info)
}

/// The part that is the same before and after `MPI_Init`, for a program with this command line.
pub fn environment(arguments: Vec<String>) -> Info {
    let pairs = [
        ("command", arguments.first().cloned()),
        ("argv", arguments.get(1..).map(|rest| rest.join(" "))),
        ("host", Some(host_name())),
        ("arch", Some(std::env::consts::ARCH.to_owned())),
        ("wdir", std::env::current_dir().ok().map(|path| path.display().to_string())),
        ("mpi_initial_errhandler", Some("mpi_errors_are_fatal".to_owned())),
        ("mpi_memory_alloc_kinds", Some("mpi,system".to_owned())),
    ];
    let mut info = Info::new();
    for (key, value) in pairs {
        // Every key is optional, so one whose value is too long is left out.
        let _ = value.filter(|value| !value.is_empty()).map(|value| info.set(key, &value));
    }
    info
}
