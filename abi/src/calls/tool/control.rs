//! Control variables: one for each setting, named as its environment variable and holding the same text.

use std::collections::BTreeMap;
use std::sync::Mutex;

use headway_settings::{Row, TABLE};

use super::{Wanted, give, give_bytes, give_text};
use crate::prelude::*;
use crate::process;
use crate::tool::catalogue::{entry, index_of};
use crate::tool::{new_handle, refuse};

/// The least room for a value, with its terminator. It holds most paths, and a longer value asks for more.
const ROOM: usize = 1024;

/// Each handle's setting and room.
static HANDLES: Mutex<BTreeMap<usize, (&Row, usize)>> = Mutex::new(BTreeMap::new());

pub fn free_all() {
    lock(&HANDLES).clear();
}

fn find(handle: usize) -> Result<(&'static Row, usize)> {
    lock(&HANDLES).get(&handle).copied().ok_or_else(|| refuse(MPI_T_ERR_INVALID_HANDLE))
}

pub fn mpi_t_cvar_get_num(count: Out<c_int>) -> Result {
    count.set(TABLE.len() as c_int);
    Ok(())
}

pub fn mpi_t_cvar_get_index(name: Text, index: Out<c_int>) -> Result {
    let named = Row::named(&name.get()?).ok().map(|row| row.name);
    index.set(index_of(TABLE, |row| Some(row.name) == named)?);
    Ok(())
}

pub fn mpi_t_cvar_get_info(
    index: c_int,
    name: TextOut,
    name_len: Wanted<c_int>,
    verbosity: Wanted<c_int>,
    datatype: Wanted<TypeHandle>,
    enumeration: Wanted<usize>,
    meaning: TextOut,
    meaning_len: Wanted<c_int>,
    bind: Wanted<c_int>,
    scope: Wanted<c_int>,
) -> Result {
    let row = entry(TABLE, index)?;
    give(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    give(datatype, MPI_CHAR);
    give(enumeration, 0);
    give(bind, MPI_T_BIND_NO_OBJECT);
    give(scope, if row.can_change_while_running() { MPI_T_SCOPE_LOCAL } else { MPI_T_SCOPE_ALL_EQ });
    give_text(name, name_len, &row.variable())?;
    give_text(meaning, meaning_len, &format!("{} Use {}.", row.meaning, row.values))
}

pub fn mpi_t_cvar_handle_alloc(
    index: c_int,
    _object: Address,
    handle: Out<usize>,
    count: Out<c_int>,
) -> Result {
    let row = entry(TABLE, index)?;
    let room = ROOM.max(process::setting(row).len() + 1);
    handle.set(new_handle());
    lock(&HANDLES).insert(handle.get(), (row, room));
    count.set(room as c_int);
    Ok(())
}

pub fn mpi_t_cvar_handle_free(handle: Out<usize>) -> Result {
    lock(&HANDLES).remove(&handle.get()).ok_or_else(|| refuse(MPI_T_ERR_INVALID_HANDLE))?;
    handle.set(0);
    Ok(())
}

pub fn mpi_t_cvar_read(handle: usize, buffer: Address) -> Result {
    let (row, room) = find(handle)?;
    let value = process::setting(row) + "\0";
    // It has grown since the handle was made, and a new handle would ask for more room.
    if value.len() > room { Err(refuse(MPI_T_ERR_MEMORY)) } else { give_bytes(buffer, value.as_bytes()) }
}

pub fn mpi_t_cvar_write(handle: usize, buffer: Address) -> Result {
    let (row, _) = find(handle)?;
    if process::has_engine() && !row.can_change_while_running() {
        return Err(refuse(MPI_T_ERR_CVAR_SET_NOT_NOW));
    }
    process::change_setting(row.name, &Text::of(buffer).get()?)
}
