//! Groups.

use std::sync::LazyLock;

use headway_mpi::Group;

use crate::prelude::*;

static GROUPS: HandleTable<Group> = HandleTable::new(HandleKind::Group);
static EMPTY: LazyLock<Group> = LazyLock::new(Group::empty);

impl GroupHandle {
    pub fn create(group: Group) -> Result<Self> {
        if group.size() == 0 { Ok(MPI_GROUP_EMPTY) } else { GROUPS.insert(group).map(Self) }
    }

    pub fn get(self) -> Result<&'static Group> {
        match self {
            MPI_GROUP_EMPTY => Ok(&EMPTY),
            MPI_GROUP_NULL => Err(fail!(MPI_ERR_GROUP, "the group is MPI_GROUP_NULL")),
            _ => GROUPS
                .get(self.0)
                .ok_or_else(|| fail!(MPI_ERR_GROUP, "{:#x} is not a group, or has been freed", self.0)),
        }
    }

    /// Constructors return `MPI_GROUP_EMPTY`, so freeing it is allowed, and does nothing.
    pub fn free(self) -> Result {
        self.get()?;
        GROUPS.remove(self.0);
        Ok(())
    }
}
