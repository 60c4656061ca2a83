//! Making, describing and freeing communicators.

use headway_mpi::{Assertions, Communicator, Info};
use headway_mpi_internal::raw::{self, Runs, Status};

use super::groups::{hand_out, likeness_code, rank_from};
use crate::objects::comm::{CommObject, Promise};
use crate::prelude::*;

/// Gives `new` the handle of what `make` derives from `comm`. After an error it is `MPI_COMM_NULL`.
pub fn derive(
    comm: CommHandle,
    new: Out<CommHandle>,
    make: impl FnOnce(&CommObject) -> Result<Option<Communicator>>,
) -> Result {
    new.set(MPI_COMM_NULL);
    let parent = comm.get()?;
    if let Some(made) = make(parent)? {
        new.set(CommHandle::create(made, parent.handler(), parent.session)?);
    }
    Ok(())
}

pub fn mpi_comm_rank(comm: CommHandle, rank: Out<c_int>) -> Result {
    rank.set(comm.get()?.rank() as c_int);
    Ok(())
}

pub fn mpi_comm_size(comm: CommHandle, size: Out<c_int>) -> Result {
    size.set(comm.get()?.size() as c_int);
    Ok(())
}

pub fn mpi_comm_group(comm: CommHandle, group: Out<GroupHandle>) -> Result {
    hand_out(comm.get()?.group().clone(), comm.get()?.session, group)
}

pub fn mpi_comm_compare(first: CommHandle, second: CommHandle, result: Out<c_int>) -> Result {
    result.set(likeness_code(first.get()?.compare(second.get()?)));
    Ok(())
}

pub fn mpi_comm_test_inter(comm: CommHandle, flag: Out<c_int>) -> Result {
    flag.set(comm.get()?.is_inter().into());
    Ok(())
}

fn remote_group(comm: CommHandle) -> Result<&'static headway_mpi::Group> {
    comm.get()?
        .remote_group()
        .ok_or_else(|| fail!(MPI_ERR_COMM, "only an intercommunicator has a remote group"))
}

pub fn mpi_comm_remote_size(comm: CommHandle, size: Out<c_int>) -> Result {
    size.set(remote_group(comm)?.size() as c_int);
    Ok(())
}

pub fn mpi_comm_remote_group(comm: CommHandle, group: Out<GroupHandle>) -> Result {
    hand_out(remote_group(comm)?.clone(), comm.get()?.session, group)
}

pub fn mpi_comm_set_name(comm: CommHandle, name: Text) -> Result {
    comm.get()?.set_name(name.get()?.trim_end_matches(' '));
    Ok(())
}

pub fn mpi_comm_get_name(comm: CommHandle, name: TextOut, length: Out<c_int>) -> Result {
    let text = if comm == MPI_COMM_NULL { "MPI_COMM_NULL".into() } else { comm.get()?.name() };
    length.set(name.set(&text, MPI_MAX_OBJECT_NAME)?);
    Ok(())
}

pub fn mpi_comm_set_info(comm: CommHandle, info: InfoHandle) -> Result {
    let object = comm.get()?;
    object.set_assertions(object.assertions().changed_by(&info.get()?)?);
    Ok(())
}

pub fn mpi_comm_get_info(comm: CommHandle, info: Out<InfoHandle>) -> Result {
    let mut used = comm.get()?.assertions().to_info();
    used.set(MEMORY_KINDS.0, MEMORY_KINDS.1)?;
    info.set(InfoHandle::create(used)?);
    Ok(())
}

pub fn mpi_comm_dup(comm: CommHandle, new: Out<CommHandle>) -> Result {
    mpi_comm_dup_with_info(comm, MPI_INFO_NULL, new)
}

pub fn mpi_comm_dup_with_info(comm: CommHandle, info: InfoHandle, new: Out<CommHandle>) -> Result {
    derive(comm, new, |parent| {
        // A rank whose info is bad still takes part, so that the others do not hang.
        let assertions = Assertions::new().changed_by(&info.get()?);
        let duplicate = parent.duplicate_with(assertions.clone().unwrap_or_default())?;
        Ok(Some(assertions.map(|_| duplicate)?))
    })?;
    let duplicate = new.get();
    comm.share()?.attributes.copy_to(comm.0, &duplicate.get()?.attributes).inspect_err(|_| {
        // The copy's error is the one to report.
        let _ = duplicate.get().and_then(|object| object.attributes.clear(duplicate.0));
        let _ = duplicate.remove();
        new.set(MPI_COMM_NULL);
    })
}

pub fn mpi_comm_idup(comm: CommHandle, new: Out<CommHandle>, request: Out<RequestHandle>) -> Result {
    mpi_comm_idup_with_info(comm, MPI_INFO_NULL, new, request)
}

pub fn mpi_comm_idup_with_info(
    comm: CommHandle,
    info: InfoHandle,
    new: Out<CommHandle>,
    request: Out<RequestHandle>,
) -> Result {
    new.set(MPI_COMM_NULL);
    let parent = comm.share()?;
    let duplication = raw::duplication(&parent, Assertions::new().changed_by(&info.get()?)?);
    let promise = Promise::new(&parent)?;
    // Callbacks run in the program's call, and the other ranks need this one's part even if one fails.
    let copied = parent.attributes.copy_to(comm.0, &promise.attributes);
    let (handle, wanted, context) = (promise.handle, copied.is_ok(), parent.context().id());
    let task = async move {
        let made = duplication.await.map(|duplicate| wanted.then(|| promise.keep(duplicate)));
        Ok(Status { error: made.err().map(Into::into), context, ..Status::empty() })
    };
    let id = parent.engine().spawn(task, Runs::Anywhere)?;
    if !wanted {
        parent.engine().detach(id, ())?;
        return copied;
    }
    new.set(handle);
    request.set(id.into());
    Ok(())
}

pub fn mpi_comm_free(comm: Out<CommHandle>) -> Result {
    let handle = comm.get();
    if matches!(handle, MPI_COMM_WORLD | MPI_COMM_SELF) {
        return Err(fail!(MPI_ERR_COMM, "MPI_COMM_WORLD and MPI_COMM_SELF cannot be freed"));
    }
    handle.share()?.attributes.clear(handle.0)?;
    handle.remove()?;
    comm.set(MPI_COMM_NULL);
    Ok(())
}

pub fn mpi_comm_split(comm: CommHandle, color: c_int, key: c_int, new: Out<CommHandle>) -> Result {
    derive(comm, new, |parent| {
        if color < 0 && color != MPI_UNDEFINED {
            return Err(fail!(MPI_ERR_ARG, "the color {color} is negative, and is not MPI_UNDEFINED"));
        }
        Ok(parent.split(color.try_into().ok(), key.into())?)
    })
}

/// The host is the only hardware resource that Headway tells apart.
pub fn mpi_comm_split_type(
    comm: CommHandle,
    kind: c_int,
    key: c_int,
    info: InfoHandle,
    new: Out<CommHandle>,
) -> Result {
    let names_host = |info: &Info| {
        let resource = info.hint("mpi_hw_resource_type").unwrap_or_default();
        ["mpi_shared_memory", "host", "machine"].iter().any(|host| host.eq_ignore_ascii_case(resource))
    };
    derive(comm, new, |parent| {
        let info = info.get()?;
        let by_host = match kind {
            MPI_UNDEFINED => false,
            MPI_COMM_TYPE_SHARED => true,
            MPI_COMM_TYPE_HW_GUIDED | MPI_COMM_TYPE_RESOURCE_GUIDED => names_host(&info),
            MPI_COMM_TYPE_HW_UNGUIDED => parent.spans_hosts(),
            _ => return Err(fail!(MPI_ERR_ARG, "{kind} is not an MPI_COMM_TYPE_ constant or MPI_UNDEFINED")),
        };
        Ok(parent.split_as(
            raw::collective::Name::CommSplitType,
            by_host.then(|| parent.host_color()),
            key.into(),
        )?)
    })
}

pub fn mpi_comm_create(comm: CommHandle, group: GroupHandle, new: Out<CommHandle>) -> Result {
    derive(comm, new, |parent| Ok(parent.create(group.get()?)?))
}

pub fn tag_from(tag: c_int) -> Result<u32> {
    tag.try_into().map_err(|_| fail!(MPI_ERR_TAG, "the tag {tag} is negative"))
}

pub fn mpi_comm_create_group(
    comm: CommHandle,
    group: GroupHandle,
    tag: c_int,
    new: Out<CommHandle>,
) -> Result {
    derive(comm, new, |parent| Ok(parent.create_among(group.get()?, tag_from(tag)?)?))
}

pub fn mpi_intercomm_create(
    local: CommHandle,
    leader: c_int,
    bridge: CommHandle,
    remote_leader: c_int,
    tag: c_int,
    new: Out<CommHandle>,
) -> Result {
    derive(local, new, |parent| {
        // These count only at the leader, whose group learns of a bad one from the call itself.
        let bridge = bridge.get().ok().map(|bridge| (&**bridge, remote_leader as usize));
        Ok(Some(parent.bridge(rank_from(leader)?, bridge, tag as u32)?))
    })
}

pub fn mpi_intercomm_merge(comm: CommHandle, high: c_int, new: Out<CommHandle>) -> Result {
    derive(comm, new, |parent| Ok(Some(parent.merge(high != 0)?)))
}
