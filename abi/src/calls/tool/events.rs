//! Events, and their one source.

use std::time::Instant;

use super::{Wanted, give, give_bytes, give_no_hints, give_text};
use crate::objects::comm;
use crate::prelude::*;
use crate::tool::catalogue::{ELEMENT_NAMES, ELEMENTS, EVENTS, entry, index_of};
use crate::tool::events::{self, Instance, SAFETIES, instance, ticks};
use crate::tool::refuse;

/// `MPI_T_SOURCE_UNORDERED`: threads take their times, and then race to report them.
const UNORDERED: usize = 2;
const SOURCES: [(&str, &str); 1] =
    [("engine", "The progress engine of this process, on the monotonic clock.")];

pub fn mpi_t_source_get_num(count: Out<c_int>) -> Result {
    count.set(SOURCES.len() as c_int);
    Ok(())
}

pub fn mpi_t_source_get_info(
    index: c_int,
    name: TextOut,
    name_len: Wanted<c_int>,
    meaning: TextOut,
    meaning_len: Wanted<c_int>,
    ordering: Wanted<c_int>,
    ticks_per_second: Wanted<Count>,
    most_ticks: Wanted<Count>,
    info: Wanted<InfoHandle>,
) -> Result {
    let source = entry(&SOURCES, index)?;
    give(ordering, UNORDERED as c_int);
    give(ticks_per_second, 1_000_000_000);
    give(most_ticks, Count::MAX);
    give_text(name, name_len, source.0)
        .and(give_text(meaning, meaning_len, source.1))
        .and(give_no_hints(info))
}

pub fn mpi_t_source_get_timestamp(index: c_int, time: Out<Count>) -> Result {
    entry(&SOURCES, index)?;
    time.set(ticks(Instant::now()));
    Ok(())
}

pub fn mpi_t_event_get_num(count: Out<c_int>) -> Result {
    count.set(EVENTS.len() as c_int);
    Ok(())
}

pub fn mpi_t_event_get_index(name: Text, index: Out<c_int>) -> Result {
    let name = name.get()?;
    index.set(index_of(&EVENTS, |event| event.1.eq_ignore_ascii_case(name.trim()))?);
    Ok(())
}

pub fn mpi_t_event_get_info(
    index: c_int,
    name: TextOut,
    name_len: Wanted<c_int>,
    verbosity: Wanted<c_int>,
    datatypes: ArrayOut<TypeHandle>,
    displacements: ArrayOut<Aint>,
    elements: Wanted<c_int>,
    enumeration: Wanted<usize>,
    info: Wanted<InfoHandle>,
    meaning: TextOut,
    meaning_len: Wanted<c_int>,
    bind: Wanted<c_int>,
) -> Result {
    let event = entry(&EVENTS, index)?;
    let room = elements.map_or(0, |room| room.replace(ELEMENTS.len() as c_int).max(0) as usize);
    let room = |array: Address| if array.is_null() { 0 } else { room.min(ELEMENTS.len()) };
    for (place, element) in datatypes.slice(room(datatypes.as_ptr().cast()))?.iter_mut().zip(ELEMENTS) {
        *place = element.1;
    }
    for (place, element) in displacements.slice(room(displacements.as_ptr().cast()))?.iter_mut().zip(ELEMENTS)
    {
        *place = element.2 as Aint;
    }
    give(verbosity, MPI_T_VERBOSITY_TUNER_BASIC);
    give(enumeration, ELEMENT_NAMES);
    give(bind, MPI_T_BIND_NO_OBJECT);
    give_text(name, name_len, event.1).and(give_text(meaning, meaning_len, event.2)).and(give_no_hints(info))
}

pub fn mpi_t_event_handle_alloc(
    index: c_int,
    _object: Address,
    info: InfoHandle,
    handle: Out<usize>,
) -> Result {
    let (event, _) = (entry(&EVENTS, index)?, info.get()?);
    handle.set(events::register(event.0));
    Ok(())
}

pub fn mpi_t_event_handle_free(handle: usize, word: Address, farewell: Callback) -> Result {
    events::free(handle, farewell.required().ok().map(|callback| (callback, word)))
}

pub fn mpi_t_event_handle_set_info(handle: usize, info: InfoHandle) -> Result {
    events::find(handle).and(info.get()).map(drop)
}

pub fn mpi_t_event_handle_get_info(handle: usize, used: Out<InfoHandle>) -> Result {
    events::find(handle).and_then(|_| give_no_hints(Some(used)))
}

fn safety_from(safety: c_int) -> Result<usize> {
    SAFETIES.into_iter().find(|&known| known == safety as usize).ok_or_else(|| refuse(MPI_T_ERR_INVALID))
}

pub fn mpi_t_event_callback_set_info(handle: usize, safety: c_int, info: InfoHandle) -> Result {
    safety_from(safety).and_then(|_| mpi_t_event_handle_set_info(handle, info))
}

pub fn mpi_t_event_callback_get_info(handle: usize, safety: c_int, used: Out<InfoHandle>) -> Result {
    safety_from(safety).and_then(|_| mpi_t_event_handle_get_info(handle, used))
}

/// A null function removes the callback.
pub fn mpi_t_event_register_callback(
    handle: usize,
    safety: c_int,
    info: InfoHandle,
    word: Address,
    callback: Callback,
) -> Result {
    let (registration, safety, _) = (events::find(handle)?, safety_from(safety)?, info.get()?);
    match callback.required() {
        Ok(callback) => registration.state().callbacks.insert(safety, (callback, word.expose_provenance())),
        Err(_) => registration.state().callbacks.remove(&safety),
    };
    Ok(())
}

pub fn mpi_t_event_set_dropped_handler(handle: usize, callback: Callback) -> Result {
    events::find(handle)?.state().on_dropped = callback.required().ok();
    Ok(())
}

/// The bytes of one of the [`ELEMENTS`].
fn element(Instance { event, abi }: &Instance, name: &str) -> Vec<u8> {
    match name {
        "source" => event.source.to_ne_bytes().into(),
        "tag" => event.tag.to_ne_bytes().into(),
        "bytes" => (event.bytes as Count).to_ne_bytes().into(),
        _ => abi.integer(comm::owner_of(event.context)).to_ne_bytes().into(),
    }
}

pub fn mpi_t_event_read(event: usize, index: c_int, buffer: Address) -> Result {
    give_bytes(buffer, &element(&instance(event)?, entry(&ELEMENTS, index)?.0))
}

pub fn mpi_t_event_copy(event: usize, buffer: Address) -> Result {
    let event = instance(event)?;
    give_bytes(buffer, &ELEMENTS.map(|(name, ..)| element(&event, name)).concat())
}

pub fn mpi_t_event_get_timestamp(event: usize, time: Out<Count>) -> Result {
    time.set(ticks(instance(event)?.event.time));
    Ok(())
}

pub fn mpi_t_event_get_source(event: usize, source: Out<c_int>) -> Result {
    instance(event).map(|_| source.set(0))
}
