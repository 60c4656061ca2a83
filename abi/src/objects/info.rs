//! Info objects, which work before `MPI_Init` and after `MPI_Finalize` too.

use std::sync::Mutex;

use headway_mpi::Info;

use crate::prelude::*;
use crate::surroundings;

static INFOS: HandleTable<Mutex<Info>> = HandleTable::new(HandleKind::Info);

impl InfoHandle {
    pub fn create(info: Info) -> Result<Self> {
        INFOS.insert(Mutex::new(info)).map(Self)
    }

    /// A copy of the hints given to a call, for which `MPI_INFO_NULL` means none.
    pub fn get(self) -> Result<Info> {
        if self == MPI_INFO_NULL { Ok(Info::new()) } else { self.read(Info::clone) }
    }

    pub fn read<T>(self, reader: impl FnOnce(&Info) -> T) -> Result<T> {
        if self == MPI_INFO_ENV {
            return Ok(reader(&surroundings::whole_environment()?));
        }
        self.change(|info| reader(info))
    }

    pub fn change<T>(self, changer: impl FnOnce(&mut Info) -> T) -> Result<T> {
        let info = INFOS.get(self.0).ok_or_else(|| self.invalid())?;
        Ok(changer(&mut lock(info)))
    }

    pub fn free(self) -> Result {
        INFOS.remove(self.0).map(drop).ok_or_else(|| self.invalid())
    }

    fn invalid(self) -> Failure {
        match self {
            MPI_INFO_NULL => fail!(MPI_ERR_INFO, "the info object is MPI_INFO_NULL"),
            MPI_INFO_ENV => fail!(MPI_ERR_INFO, "MPI_INFO_ENV cannot be changed or freed"),
            _ => fail!(MPI_ERR_INFO, "{:#x} is not an info object, or has been freed", self.0),
        }
    }
}
