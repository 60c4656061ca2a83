//! Attributes of communicators, datatypes and windows.

use std::sync::atomic::{AtomicI32, Ordering};

use crate::args::AttributeValue;
use crate::args::mpich::{ANY_CODE, RANK};
use crate::error::codes;
use crate::objects::attributes::{Key, Owner};
use crate::prelude::*;
use crate::process;

/// The address of the `int` that a predefined attribute points to, if the attribute is set.
fn predefined(abi: Abi, key: c_int) -> Result<Option<usize>> {
    static VALUES: [[AtomicI32; 7]; 2] = [const { [const { AtomicI32::new(0) }; 7] }; 2];
    let value = match key {
        MPI_TAG_UB => headway_mpi::MAX_TAG as c_int,
        MPI_IO => abi.give(RANK, MPI_ANY_SOURCE),
        MPI_HOST => abi.give(RANK, MPI_PROC_NULL),
        MPI_WTIME_IS_GLOBAL => 0,
        MPI_APPNUM => process::engine()?.appnum() as c_int,
        MPI_LASTUSEDCODE => abi.give(ANY_CODE, codes::LAST_USED.load(Ordering::Relaxed)),
        MPI_UNIVERSE_SIZE => match process::engine()?.universe_size() {
            Some(size) => size as c_int,
            None => return Ok(None),
        },
        _ => return Ok(None),
    };
    let place = &VALUES[abi as usize][(key - MPI_TAG_UB) as usize];
    place.store(value, Ordering::Relaxed);
    Ok(Some(place.as_ptr().expose_provenance()))
}

fn report(found: Option<AttributeValue>, value: AttributeOut, flag: Out<c_int>) -> Result {
    value.set(found.as_ref())?;
    flag.set(found.is_some().into());
    Ok(())
}

pub fn mpi_comm_create_keyval(copy: Callback, delete: Callback, key: Out<c_int>, state: Address) -> Result {
    key.set(Key::create(Owner::Communicator, copy, delete, state)?);
    Ok(())
}

pub fn mpi_comm_free_keyval(key: Out<c_int>) -> Result {
    Key::free(Owner::Communicator, key)
}

pub fn mpi_comm_set_attr(comm: CommHandle, key: c_int, value: AttributeIn) -> Result {
    comm.share()?.attributes.set(comm.0, Key::find(Owner::Communicator, key)?, value.into())
}

pub fn mpi_comm_get_attr(
    abi: Abi,
    comm: CommHandle,
    key: c_int,
    value: AttributeOut,
    flag: Out<c_int>,
) -> Result {
    let attributes = &comm.get()?.attributes;
    let found = match key {
        MPI_TAG_UB..=MPI_UNIVERSE_SIZE => predefined(abi, key)?.map(AttributeValue::Address),
        _ => attributes.get(&*Key::find(Owner::Communicator, key)?),
    };
    report(found, value, flag)
}

pub fn mpi_comm_delete_attr(comm: CommHandle, key: c_int) -> Result {
    comm.share()?.attributes.delete(comm.0, &*Key::find(Owner::Communicator, key)?)
}

pub fn mpi_keyval_create(copy: Callback, delete: Callback, key: Out<c_int>, state: Address) -> Result {
    key.set(Key::create_narrow(copy, delete, state)?);
    Ok(())
}

pub fn mpi_keyval_free(key: Out<c_int>) -> Result {
    mpi_comm_free_keyval(key)
}

pub fn mpi_attr_put(comm: CommHandle, key: c_int, value: AttributeIn) -> Result {
    mpi_comm_set_attr(comm, key, value)
}

pub fn mpi_attr_get(abi: Abi, comm: CommHandle, key: c_int, value: AttributeOut, flag: Out<c_int>) -> Result {
    mpi_comm_get_attr(abi, comm, key, value, flag)
}

pub fn mpi_attr_delete(comm: CommHandle, key: c_int) -> Result {
    mpi_comm_delete_attr(comm, key)
}

pub fn mpi_type_create_keyval(copy: Callback, delete: Callback, key: Out<c_int>, state: Address) -> Result {
    key.set(Key::create(Owner::Datatype, copy, delete, state)?);
    Ok(())
}

pub fn mpi_type_free_keyval(key: Out<c_int>) -> Result {
    Key::free(Owner::Datatype, key)
}

pub fn mpi_type_set_attr(datatype: TypeHandle, key: c_int, value: AttributeIn) -> Result {
    datatype.attributes()?.set(datatype.0, Key::find(Owner::Datatype, key)?, value.into())
}

pub fn mpi_type_get_attr(datatype: TypeHandle, key: c_int, value: AttributeOut, flag: Out<c_int>) -> Result {
    report(datatype.attributes()?.get(&*Key::find(Owner::Datatype, key)?), value, flag)
}

pub fn mpi_type_delete_attr(datatype: TypeHandle, key: c_int) -> Result {
    datatype.attributes()?.delete(datatype.0, &*Key::find(Owner::Datatype, key)?)
}

pub fn mpi_win_create_keyval(copy: Callback, delete: Callback, key: Out<c_int>, state: Address) -> Result {
    key.set(Key::create(Owner::Window, copy, delete, state)?);
    Ok(())
}

pub fn mpi_win_free_keyval(key: Out<c_int>) -> Result {
    Key::free(Owner::Window, key)
}

pub fn mpi_win_set_attr(win: WinHandle, key: c_int, value: AttributeIn) -> Result {
    win.share()?.attributes.set(win.0, Key::find(Owner::Window, key)?, value.into())
}

pub fn mpi_win_get_attr(
    abi: Abi,
    win: WinHandle,
    key: c_int,
    value: AttributeOut,
    flag: Out<c_int>,
) -> Result {
    let window = win.get()?;
    let found = match window.predefined(abi, key) {
        None => window.attributes.get(&*Key::find(Owner::Window, key)?),
        predefined => predefined.map(AttributeValue::Address),
    };
    report(found, value, flag)
}

pub fn mpi_win_delete_attr(win: WinHandle, key: c_int) -> Result {
    win.share()?.attributes.delete(win.0, &*Key::find(Owner::Window, key)?)
}
