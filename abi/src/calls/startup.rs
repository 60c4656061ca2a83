//! Starting, stopping and aborting.

use headway_mpi::Mpi;

use crate::objects::{attributes, comm, datatype};
use crate::prelude::*;
use crate::process::{self, THREAD_LEVELS};

pub fn mpi_init(argc: Address, argv: Address) -> Result {
    mpi_init_thread(argc, argv, MPI_THREAD_SINGLE, &Default::default())
}

/// Every level works at the same speed, but only the highest lets callbacks run on Headway's threads, so
/// the program gets no more than it asks for.
pub fn mpi_init_thread(_argc: Address, _argv: Address, required: c_int, provided: Out<c_int>) -> Result {
    if process::is_started() {
        return Err(fail!(MPI_ERR_OTHER, "MPI can be initialised only once"));
    }
    let level = THREAD_LEVELS.iter().map(|&(level, _)| level).find(|&level| level >= required);
    let level = level.unwrap_or(MPI_THREAD_MULTIPLE);
    let mpi = Mpi::builder().start()?;
    comm::predefine(&mpi)?;
    datatype::predefine_markers();
    process::note_started(mpi, level);
    provided.set(level);
    Ok(())
}

pub fn mpi_finalize() -> Result {
    let mpi = process::mpi()?;
    let deleted = attributes::finalize();
    let stopped = mpi.finalize();
    // The communicators stay until here for the sake of their error handlers.
    let result = deleted.and(stopped.map_err(Failure::from));
    process::note_finalized();
    result.map(|()| comm::remove_all())
}

pub fn mpi_abort(_comm: CommHandle, code: c_int) -> Result {
    process::abort(code, "")
}

pub fn mpi_initialized(flag: Out<c_int>) -> Result {
    flag.set(process::is_started().into());
    Ok(())
}

pub fn mpi_finalized(flag: Out<c_int>) -> Result {
    flag.set(process::is_finalized().into());
    Ok(())
}

pub fn mpi_query_thread(provided: Out<c_int>) -> Result {
    provided.set(process::running()?.thread_level);
    Ok(())
}

pub fn mpi_is_thread_main(flag: Out<c_int>) -> Result {
    flag.set((process::running()?.main_thread == rustix::thread::gettid()).into());
    Ok(())
}

pub fn mpix_headway_set(name: Text, value: Text) -> Result {
    Ok(process::mpi()?.set(&name.get()?, &value.get()?)?)
}
