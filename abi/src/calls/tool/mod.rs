//! The tool interface: starting it, its categories, and how it hands out text.

pub mod control;
pub mod events;
pub mod performance;

use crate::prelude::*;
use crate::tool::catalogue::{CATEGORIES, Category, ELEMENT_NAMES, ELEMENTS, entry, index_of};
use crate::tool::{self, refuse};

/// A result that the tool may not want.
pub type Wanted<'a, T> = Option<Out<'a, T>>;

pub fn give<T>(to: Wanted<T>, value: T) {
    to.into_iter().zip([value]).for_each(|(to, value)| to.set(value));
}

/// Gives as much of `text` as fits. With no room it gives the length that all of it needs.
pub fn give_text(to: TextOut, len: Wanted<c_int>, text: &str) -> Result {
    let Some(len) = len else { return Ok(()) };
    len.set(1 + if to.is_null() || len.get() <= 0 { text.len() as c_int } else { to.set(text, len.get())? });
    Ok(())
}

/// Gives an info object with no hints, for none has any effect here.
pub fn give_no_hints(to: Wanted<InfoHandle>) -> Result {
    to.into_iter().try_for_each(|to| InfoHandle::create(Default::default()).map(|info| to.set(info)))
}

/// Copies `bytes` into the tool's buffer.
pub fn give_bytes(to: Address, bytes: &[u8]) -> Result {
    ArrayOut::of(to).slice(bytes.len()).map(|room| room.copy_from_slice(bytes))
}

pub fn mpi_t_init_thread(required: c_int, provided: Out<c_int>) -> Result {
    *tool::users() += 1;
    provided.set(crate::process::thread_level_for(required));
    Ok(())
}

pub fn mpi_t_finalize() -> Result {
    let mut users = tool::users();
    *users = users.checked_sub(1).ok_or_else(|| refuse(MPI_T_ERR_NOT_INITIALIZED))?;
    if *users == 0 {
        drop(users);
        tool::events::free_all();
        let gauges = tool::performance::state().remove_sessions(|_| true);
        drop(gauges);
        control::free_all();
    }
    Ok(())
}

fn require_enumeration(handle: usize) -> Result {
    (handle == ELEMENT_NAMES).then_some(()).ok_or_else(|| refuse(MPI_T_ERR_INVALID_HANDLE))
}

pub fn mpi_t_enum_get_info(handle: usize, count: Wanted<c_int>, name: TextOut, len: Wanted<c_int>) -> Result {
    require_enumeration(handle)?;
    give(count, ELEMENTS.len() as c_int);
    give_text(name, len, "message_elements")
}

pub fn mpi_t_enum_get_item(
    handle: usize,
    index: c_int,
    value: Wanted<c_int>,
    name: TextOut,
    len: Wanted<c_int>,
) -> Result {
    require_enumeration(handle)?;
    let (element, ..) = entry(&ELEMENTS, index)?;
    give(value, index);
    give_text(name, len, element)
}

pub fn mpi_t_category_get_num(count: Out<c_int>) -> Result {
    count.set(CATEGORIES.len() as c_int);
    Ok(())
}

pub fn mpi_t_category_changed(stamp: Out<c_int>) -> Result {
    stamp.set(0);
    Ok(())
}

pub fn mpi_t_category_get_index(name: Text, index: Out<c_int>) -> Result {
    let name = name.get()?;
    index.set(index_of(&CATEGORIES, |category| category.name.eq_ignore_ascii_case(name.trim()))?);
    Ok(())
}

pub fn mpi_t_category_get_info(
    index: c_int,
    name: TextOut,
    name_len: Wanted<c_int>,
    meaning: TextOut,
    meaning_len: Wanted<c_int>,
    control_variables: Wanted<c_int>,
    performance_variables: Wanted<c_int>,
    categories: Wanted<c_int>,
) -> Result {
    let category = entry(&CATEGORIES, index)?;
    give(control_variables, category.control_variables().len() as c_int);
    give(performance_variables, category.performance_variables().len() as c_int);
    give(categories, 0);
    give_text(name, name_len, category.name).and(give_text(meaning, meaning_len, category.meaning))
}

pub fn mpi_t_category_get_num_events(index: c_int, count: Out<c_int>) -> Result {
    count.set(entry(&CATEGORIES, index)?.events().len() as c_int);
    Ok(())
}

fn list(index: c_int, len: c_int, to: ArrayOut<c_int>, members: fn(&Category) -> Vec<usize>) -> Result {
    let members = members(entry(&CATEGORIES, index)?);
    let room = to.slice(super::groups::length_from(len)?.min(members.len()))?;
    room.iter_mut().zip(members).for_each(|(place, member)| *place = member as c_int);
    Ok(())
}

pub fn mpi_t_category_get_cvars(index: c_int, len: c_int, indices: ArrayOut<c_int>) -> Result {
    list(index, len, indices, Category::control_variables)
}

pub fn mpi_t_category_get_pvars(index: c_int, len: c_int, indices: ArrayOut<c_int>) -> Result {
    list(index, len, indices, Category::performance_variables)
}

pub fn mpi_t_category_get_events(index: c_int, len: c_int, indices: ArrayOut<c_int>) -> Result {
    list(index, len, indices, Category::events)
}

pub fn mpi_t_category_get_categories(index: c_int, len: c_int, indices: ArrayOut<c_int>) -> Result {
    list(index, len, indices, |_| Vec::new())
}
