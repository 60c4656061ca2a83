//! Groups.

use std::sync::LazyLock;

use headway_mpi::Group;

use crate::prelude::*;

/// Each with the session that it descends from.
static GROUPS: HandleTable<(Group, SessionHandle)> = HandleTable::new(HandleKind::Group);
static EMPTY: LazyLock<Group> = LazyLock::new(Group::empty);

impl GroupHandle {
    pub fn create(group: Group, session: SessionHandle) -> Result<Self> {
        if group.size() == 0 { Ok(MPI_GROUP_EMPTY) } else { GROUPS.insert((group, session)).map(Self) }
    }

    pub fn get(self) -> Result<&'static Group> {
        match self {
            MPI_GROUP_EMPTY => Ok(&EMPTY),
            MPI_GROUP_NULL => Err(fail!(MPI_ERR_GROUP, "the group is MPI_GROUP_NULL")),
            _ => GROUPS
                .get(self.0)
                .map(|(group, _)| group)
                .ok_or_else(|| fail!(MPI_ERR_GROUP, "{:#x} is not a group, or has been freed", self.0)),
        }
    }

    pub fn session(self) -> SessionHandle {
        GROUPS.get(self.0).map_or(MPI_SESSION_NULL, |&(_, session)| session)
    }

    /// Constructors return `MPI_GROUP_EMPTY`, so freeing it is allowed, and does nothing.
    pub fn free(self) -> Result {
        self.get()?;
        GROUPS.remove(self.0);
        Ok(())
    }
}
