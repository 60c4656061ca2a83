//! Starting, stopping and aborting.

use crate::objects::{attributes, comm};
use crate::prelude::*;
use crate::process;

pub fn mpi_init(argc: Address, argv: Address) -> Result {
    mpi_init_thread(argc, argv, MPI_THREAD_SINGLE, &Default::default())
}

pub fn mpi_init_thread(_argc: Address, _argv: Address, required: c_int, provided: Out<c_int>) -> Result {
    let level = process::thread_level_for(required);
    process::begin_world(level, comm::predefine)?;
    provided.set(level);
    Ok(())
}

pub fn mpi_finalize() -> Result {
    process::world()?;
    let deleted = attributes::finalize();
    let stopped = process::end_world();
    crate::tool::events::deliver_waiting();
    // The communicators stay until here for the sake of their error handlers.
    deleted.and(stopped).map(|()| drop(comm::remove_all(MPI_SESSION_NULL)))
}

pub fn mpi_abort(_comm: CommHandle, code: c_int) -> Result {
    process::abort(code, "")
}

pub fn mpi_initialized(flag: Out<c_int>) -> Result {
    flag.set(process::is_initialized().into());
    Ok(())
}

pub fn mpi_finalized(flag: Out<c_int>) -> Result {
    flag.set(process::is_finalized().into());
    Ok(())
}

pub fn mpi_query_thread(provided: Out<c_int>) -> Result {
    provided.set(process::world()?.thread_level);
    Ok(())
}

pub fn mpi_is_thread_main(flag: Out<c_int>) -> Result {
    flag.set((process::world()?.main_thread == rustix::thread::gettid()).into());
    Ok(())
}

pub fn mpix_headway_set(name: Text, value: Text) -> Result {
    process::mpi()?;
    process::change_setting(&name.get()?, &value.get()?)
}
