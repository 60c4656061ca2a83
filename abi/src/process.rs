//! Whether MPI is running in this process.

use std::ffi::c_int;

pub fn rank() -> Option<usize> {
    None
}

/// Ends the job.
pub fn abort(code: c_int, reason: &str) -> ! {
    eprintln!("headway: {reason}");
    std::process::exit(code)
}

/// The program's command line.
pub fn arguments() -> Vec<String> {
    std::env::args_os().map(|argument| argument.to_string_lossy().into_owned()).collect()
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// What `MPI_INFO_ENV` holds for a program with this command line.
pub fn environment(arguments: Vec<String>) -> headway_mpi::Info {
    let pairs = [
        ("command", arguments.first().cloned()),
        ("argv", arguments.get(1..).map(|rest| rest.join(" "))),
        ("host", Some(host_name())),
        ("arch", Some(std::env::consts::ARCH.to_owned())),
        ("wdir", std::env::current_dir().ok().map(|path| path.display().to_string())),
        ("mpi_initial_errhandler", Some("mpi_errors_are_fatal".to_owned())),
        ("mpi_memory_alloc_kinds", Some("mpi,system".to_owned())),
    ];
    let mut info = headway_mpi::Info::new();
    for (key, value) in pairs {
        // Every key is optional, so one whose value is too long is left out.
        let _ = value.filter(|value| !value.is_empty()).map(|value| info.set(key, &value));
    }
    info
}
