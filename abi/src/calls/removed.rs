//! The functions that MPI 3.0 removed, as forms of their successors.

pub use super::datatype::create::{
    mpi_type_create_hindexed as mpi_type_hindexed, mpi_type_create_hvector as mpi_type_hvector,
    mpi_type_create_struct as mpi_type_struct,
};
pub use super::datatype::inquire::mpi_get_address as mpi_address;
pub use super::errors::{
    mpi_comm_create_errhandler as mpi_errhandler_create, mpi_comm_get_errhandler as mpi_errhandler_get,
    mpi_comm_set_errhandler as mpi_errhandler_set,
};
use crate::prelude::*;

pub fn mpi_type_extent(datatype: TypeHandle, extent: Out<Aint>) -> Result {
    extent.set(datatype.get()?.extent());
    Ok(())
}

pub fn mpi_type_lb(datatype: TypeHandle, displacement: Out<Aint>) -> Result {
    displacement.set(datatype.get()?.lower_bound());
    Ok(())
}

pub fn mpi_type_ub(datatype: TypeHandle, displacement: Out<Aint>) -> Result {
    let datatype = datatype.get()?;
    displacement.set(datatype.lower_bound() + datatype.extent());
    Ok(())
}
