//! What a process can tell of how and where it was started.

use headway_mpi::Info;

use crate::prelude::*;
use crate::process;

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
    if let Some(engine) = process::engine_if_started() {
        info.set("maxprocs", &engine.size().to_string())?;
    }
    if let Ok(world) = process::world() {
        info.set("thread_level", process::thread_level_name(world.thread_level))?;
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
        (MEMORY_KINDS.0, Some(MEMORY_KINDS.1.to_owned())),
    ];
    let mut info = Info::new();
    for (key, value) in pairs {
        // Every key is optional, so one whose value is too long is left out.
        let _ = value.filter(|value| !value.is_empty()).map(|value| info.set(key, &value));
    }
    info
}
