//! Handles of reduction operations.

use headway_mpi::Op;
use headway_mpi_internal::raw::Change;

use crate::prelude::*;

static OPS: HandleTable<Op> = HandleTable::new(HandleKind::Op);

impl OpHandle {
    pub fn create(op: Op) -> Result<Self> {
        OPS.insert(op).map(Self)
    }

    /// Ends the handle. The operation lives on in the reductions that use it.
    pub fn remove(self) -> Result {
        self.get()?;
        OPS.remove(self.0)
            .map(drop)
            .ok_or_else(|| fail!(MPI_ERR_OP, "a predefined operation cannot be freed"))
    }

    #[inline]
    pub fn get(self) -> Result<&'static Op> {
        self.predefined().or_else(|| OPS.get(self.0)).ok_or_else(|| self.invalid())
    }

    /// What it does in an accumulate.
    #[inline]
    pub fn change(self) -> Result<Change> {
        self.common_change().map_or_else(|| Ok(Change::require(self.get()?)?), Ok)
    }

    #[inline(always)]
    pub fn common_change(self) -> Option<Change> {
        if self == MPI_SUM {
            return Some(Change::SUM);
        }
        headway_sync::cold_path();
        match self {
            MPI_REPLACE => Some(Change::REPLACE),
            MPI_NO_OP => Some(Change::NONE),
            _ => None,
        }
    }

    #[inline(always)]
    fn predefined(self) -> Option<&'static Op> {
        Some(match self {
            MPI_SUM => const { &Op::SUM },
            MPI_PROD => const { &Op::PROD },
            MPI_MIN => const { &Op::MIN },
            MPI_MAX => const { &Op::MAX },
            MPI_BAND => const { &Op::BAND },
            MPI_BOR => const { &Op::BOR },
            MPI_BXOR => const { &Op::BXOR },
            MPI_LAND => const { &Op::LAND },
            MPI_LOR => const { &Op::LOR },
            MPI_LXOR => const { &Op::LXOR },
            MPI_MINLOC => const { &Op::MINLOC },
            MPI_MAXLOC => const { &Op::MAXLOC },
            _ => return None,
        })
    }

    #[cold]
    #[inline(never)]
    fn invalid(self) -> Failure {
        match self {
            MPI_OP_NULL => fail!(MPI_ERR_OP, "the operation is MPI_OP_NULL"),
            MPI_REPLACE | MPI_NO_OP => {
                fail!(MPI_ERR_OP, "MPI_REPLACE and MPI_NO_OP are for one-sided calls only")
            }
            _ => fail!(MPI_ERR_OP, "{:#x} is not an operation, or has been freed", self.0),
        }
    }
}
