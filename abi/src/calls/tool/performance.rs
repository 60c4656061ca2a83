//! Performance variables. Each is one `unsigned long long` for the whole process.

use super::{Wanted, give, give_bytes, give_text};
use crate::prelude::*;
use crate::tool::catalogue::{VARIABLES, Variable, entry, index_of};
use crate::tool::performance::{Gauge, state};
use crate::tool::{Metering, events, refuse};

pub fn mpi_t_pvar_get_num(count: Out<c_int>) -> Result {
    count.set(VARIABLES.len() as c_int);
    Ok(())
}

pub fn mpi_t_pvar_get_index(name: Text, class: c_int, index: Out<c_int>) -> Result {
    let name = name.get()?;
    let is_named = |it: &Variable| it.class == class && it.name.eq_ignore_ascii_case(name.trim());
    index.set(index_of(&VARIABLES, is_named)?);
    Ok(())
}

pub fn mpi_t_pvar_get_info(
    index: c_int,
    name: TextOut,
    name_len: Wanted<c_int>,
    verbosity: Wanted<c_int>,
    class: Wanted<c_int>,
    datatype: Wanted<TypeHandle>,
    enumeration: Wanted<usize>,
    meaning: TextOut,
    meaning_len: Wanted<c_int>,
    bind: Wanted<c_int>,
    is_read_only: Wanted<c_int>,
    is_continuous: Wanted<c_int>,
    is_atomic: Wanted<c_int>,
) -> Result {
    let variable = entry(&VARIABLES, index)?;
    give(verbosity, MPI_T_VERBOSITY_TUNER_BASIC);
    give(class, variable.class);
    give(datatype, MPI_UNSIGNED_LONG_LONG);
    give(enumeration, 0);
    give(bind, MPI_T_BIND_NO_OBJECT);
    give(is_read_only, variable.is_level().into());
    give(is_continuous, variable.is_level().into());
    give(is_atomic, (!variable.is_level()).into());
    give_text(name, name_len, variable.name).and(give_text(meaning, meaning_len, &variable.meaning()))
}

pub fn mpi_t_pvar_session_create(session: Out<usize>) -> Result {
    session.set(state().add_session());
    Ok(())
}

pub fn mpi_t_pvar_session_free(session: Out<usize>) -> Result {
    let mut state = state();
    state.require(session.get())?;
    let gauges = state.remove_sessions(|it| it == session.get());
    drop((state, gauges));
    session.set(0);
    Ok(())
}

pub fn mpi_t_pvar_handle_alloc(
    session: usize,
    index: c_int,
    _object: Address,
    handle: Out<usize>,
    count: Out<c_int>,
) -> Result {
    // In this order, an early return lets the state go first.
    let metering = Metering::begin();
    let mut state = state();
    state.require(session)?;
    handle.set(state.add(session, *entry(&VARIABLES, index)?, metering));
    count.set(1);
    Ok(())
}

pub fn mpi_t_pvar_handle_free(session: usize, handle: Out<usize>) -> Result {
    let gauge = state().remove(session, handle.get())?;
    drop(gauge);
    handle.set(0);
    Ok(())
}

pub fn mpi_t_pvar_start(session: usize, handle: usize) -> Result {
    state().change(session, handle, MPI_T_ERR_PVAR_NO_STARTSTOP, |gauge| gauge.set_started(true))
}

pub fn mpi_t_pvar_stop(session: usize, handle: usize) -> Result {
    state().change(session, handle, MPI_T_ERR_PVAR_NO_STARTSTOP, |gauge| gauge.set_started(false))
}

pub fn mpi_t_pvar_reset(session: usize, handle: usize) -> Result {
    state().change(session, handle, MPI_T_ERR_PVAR_NO_WRITE, Gauge::reset)
}

pub fn mpi_t_pvar_read(session: usize, handle: usize, buffer: Address) -> Result {
    events::deliver_waiting();
    give_bytes(buffer, &state().get(session, handle)?.value.to_ne_bytes())
}

/// Lets `change` have a gauge that is not a level.
fn write(session: usize, handle: usize, change: impl FnOnce(&mut Gauge) -> Result) -> Result {
    let mut state = state();
    let gauge = state.get(session, handle)?;
    if gauge.variable.is_level() { Err(refuse(MPI_T_ERR_PVAR_NO_WRITE)) } else { change(gauge) }
}

pub fn mpi_t_pvar_readreset(session: usize, handle: usize, buffer: Address) -> Result {
    write(session, handle, |gauge| give_bytes(buffer, &gauge.value.to_ne_bytes()).map(|()| gauge.reset()))
}

pub fn mpi_t_pvar_write(session: usize, handle: usize, buffer: Address) -> Result {
    write(session, handle, |gauge| {
        gauge.value = u64::from_ne_bytes(Array::<[u8; 8]>::of(buffer.cast()).slice(1)?[0]);
        Ok(())
    })
}
