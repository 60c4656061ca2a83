//! Sessions, their process sets, and the communicators that are made from groups alone.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::Ordering;

use headway_mpi::{Assertions, Communicator, Group, Info, MAX_TAG};

use super::groups::{hand_out, rank_from};
use crate::objects::comm;
use crate::objects::errhandler::Handler;
use crate::prelude::*;
use crate::process::{self, THREAD_LEVELS};

const PROCESS_SETS: [&str; 2] = ["mpi://WORLD", "mpi://SELF"];

fn asked_thread_level(info: &Info) -> Result<c_int> {
    let Some(asked) = info.get("thread_level") else { return Ok(MPI_THREAD_MULTIPLE) };
    let level = THREAD_LEVELS.iter().find(|(_, name)| name.eq_ignore_ascii_case(asked.trim()));
    level.map(|&(level, _)| level).ok_or_else(|| {
        let names = THREAD_LEVELS.map(|(_, name)| name).join(", ");
        fail!(MPI_ERR_INFO_VALUE, "thread_level is {asked:?}; use one of {names}")
    })
}

pub fn mpi_session_init(info: InfoHandle, handler: ErrhandlerHandle, session: Out<SessionHandle>) -> Result {
    session.set(MPI_SESSION_NULL);
    let (handler, level) = (Handler::hold(handler)?, asked_thread_level(&info.get()?)?);
    let made = SessionHandle::create(level, handler)?;
    process::begin_session(level).inspect_err(|_| drop(made.remove()))?;
    session.set(made);
    Ok(())
}

/// It waits for this rank's own sends, and for nothing else of the other ranks.
pub fn mpi_session_finalize(session: Out<SessionHandle>) -> Result {
    let (handle, engine) = (session.get(), process::engine());
    let (object, engine) = (handle.get()?, engine?);
    let detached = object.pool.buffering(engine).detach();
    let left = comm::remove_all(handle);
    let settled = engine.settle(|| !left.iter().any(|comm| comm.context().has_transfers()));
    drop(left);
    let ended = if object.has_ended.swap(true, Ordering::Relaxed) { Ok(()) } else { process::end_session() };
    detached.map_err(Failure::from).and(settled.map_err(Failure::from)).and(ended)?;
    handle.remove()?;
    session.set(MPI_SESSION_NULL);
    Ok(())
}

pub fn mpi_session_get_info(session: SessionHandle, used: Out<InfoHandle>) -> Result {
    let mut info = Info::new();
    info.set("thread_level", process::thread_level_name(session.get()?.thread_level))?;
    info.set(MEMORY_KINDS.0, MEMORY_KINDS.1)?;
    used.set(InfoHandle::create(info)?);
    Ok(())
}

pub fn mpi_session_get_num_psets(session: SessionHandle, info: InfoHandle, count: Out<c_int>) -> Result {
    session.get().and(info.get())?;
    count.set(PROCESS_SETS.len() as c_int);
    Ok(())
}

pub fn mpi_session_get_nth_pset(
    session: SessionHandle,
    info: InfoHandle,
    n: c_int,
    room: Out<c_int>,
    name: TextOut,
) -> Result {
    session.get().and(info.get())?;
    let set = PROCESS_SETS.get(n as usize).ok_or_else(|| {
        fail!(MPI_ERR_ARG, "there is no process set {n}: they go from 0 to {}", PROCESS_SETS.len() - 1)
    })?;
    if room.get() < 0 {
        return Err(fail!(MPI_ERR_ARG, "the length {} is negative", room.get()));
    }
    name.set(set, room.get())?;
    room.set(set.len() as c_int + 1);
    Ok(())
}

fn process_set(session: SessionHandle, name: Text) -> Result<&'static Group> {
    let (_, name, mpi) = (session.get()?, name.get()?, process::mpi()?);
    match PROCESS_SETS.iter().position(|set| set.eq_ignore_ascii_case(name.trim())) {
        Some(at) => Ok([mpi.world(), mpi.alone()][at].group()),
        None => Err(fail!(MPI_ERR_ARG, "{name:?} is not a process set; use {}", PROCESS_SETS.join(" or "))),
    }
}

pub fn mpi_session_get_pset_info(session: SessionHandle, name: Text, out: Out<InfoHandle>) -> Result {
    let mut info = Info::new();
    info.set("mpi_size", &process_set(session, name)?.size().to_string())?;
    out.set(InfoHandle::create(info)?);
    Ok(())
}

pub fn mpi_group_from_session_pset(session: SessionHandle, name: Text, group: Out<GroupHandle>) -> Result {
    hand_out(process_set(session, name)?.clone(), session, group)
}

/// Lets `make` derive a communicator from all ranks of the job, of which only those in `groups` need have started.
/// The first is this rank's. The tag stands for `name`.
fn derive_from_groups(
    groups: &[GroupHandle],
    (name, info, handler): (Text, InfoHandle, ErrhandlerHandle),
    new: Out<CommHandle>,
    make: impl FnOnce(&Communicator, u32) -> Result<Option<Communicator>>,
) -> Result {
    new.set(MPI_COMM_NULL);
    let (handler, mut hasher) = (Handler::hold(handler)?, DefaultHasher::new());
    let (name, mpi) = (name.get()?, process::mpi()?);
    if name.len() > MPI_MAX_STRINGTAG_LEN as usize {
        return Err(fail!(MPI_ERR_ARG, "a string tag holds at most {MPI_MAX_STRINGTAG_LEN} bytes"));
    }
    name.hash(&mut hasher);
    let assertions = Assertions::new().changed_by(&info.get()?)?;
    let ranks = groups.iter().map(|group| Ok(group.get()?.size())).sum::<Result<usize>>()?;
    if groups[0].get()?.rank().is_none() || groups.contains(&MPI_GROUP_EMPTY) {
        return Ok(());
    }
    process::prepare_to_reach(ranks)?;
    if let Some(made) = make(mpi.world(), hasher.finish() as u32 & MAX_TAG)? {
        made.set_assertions(assertions);
        new.set(CommHandle::create(made, handler, groups[0].session())?);
    }
    Ok(())
}

pub fn mpi_comm_create_from_group(
    group: GroupHandle,
    name: Text,
    info: InfoHandle,
    handler: ErrhandlerHandle,
    new: Out<CommHandle>,
) -> Result {
    derive_from_groups(&[group], (name, info, handler), new, |world, tag| {
        Ok(world.create_among(group.get()?, tag)?)
    })
}

pub fn mpi_intercomm_create_from_groups(
    local: GroupHandle,
    leader: c_int,
    remote: GroupHandle,
    remote_leader: c_int,
    name: Text,
    info: InfoHandle,
    handler: ErrhandlerHandle,
    new: Out<CommHandle>,
) -> Result {
    derive_from_groups(&[local, remote], (name, info, handler), new, |world, tag| {
        let Some(side) = world.create_among(local.get()?, tag)? else { return Ok(None) };
        // It counts only at the leader, whose group learns of a bad one from the call itself.
        let other = remote.get()?.translate(remote_leader as usize, world.group()).ok().flatten();
        Ok(Some(side.bridge(rank_from(leader)?, other.map(|other| (world, other)), tag)?))
    })
}
