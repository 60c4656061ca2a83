//! Reading and writing a status.

use crate::prelude::*;

pub fn mpi_status_get_source(status: Out<CStatus>, source: Out<c_int>) -> Result {
    source.set(status.get().source);
    Ok(())
}

pub fn mpi_status_get_tag(status: Out<CStatus>, tag: Out<c_int>) -> Result {
    tag.set(status.get().tag);
    Ok(())
}

pub fn mpi_status_get_error(status: Out<CStatus>, error: Out<c_int>) -> Result {
    error.set(status.get().error);
    Ok(())
}

pub fn mpi_test_cancelled(status: Out<CStatus>, flag: Out<c_int>) -> Result {
    flag.set((status.get().cancelled != 0).into());
    Ok(())
}

pub fn mpi_status_set_source(status: Out<CStatus>, source: c_int) -> Result {
    change(status, |status| status.source = source)
}

pub fn mpi_status_set_tag(status: Out<CStatus>, tag: c_int) -> Result {
    change(status, |status| status.tag = tag)
}

pub fn mpi_status_set_error(status: Out<CStatus>, error: c_int) -> Result {
    change(status, |status| status.error = error)
}

pub fn mpi_status_set_cancelled(status: Out<CStatus>, flag: c_int) -> Result {
    change(status, |status| status.cancelled = flag)
}

pub fn mpi_status_c2f(status: Out<CStatus>, integers: ArrayOut<c_int>) -> Result {
    integers.slice(MPI_F_STATUS_SIZE as usize)?.copy_from_slice(&status.get().to_integers());
    Ok(())
}

pub fn mpi_status_f2c(integers: Array<c_int>, status: Out<CStatus>) -> Result {
    let integers = integers.slice(MPI_F_STATUS_SIZE as usize)?;
    status.set(CStatus::from_integers(std::array::from_fn(|index| integers[index])));
    Ok(())
}

/// The status of `mpi_f08` is C's.
pub fn mpi_status_c2f08(from: Out<CStatus>, to: Out<CStatus>) -> Result {
    to.set(from.get());
    Ok(())
}

pub use {
    mpi_status_c2f as mpi_status_f082f, mpi_status_c2f08 as mpi_status_f082c,
    mpi_status_f2c as mpi_status_f2f08,
};

fn change(out: Out<CStatus>, changer: impl FnOnce(&mut CStatus)) -> Result {
    let mut status = out.get();
    changer(&mut status);
    out.set(status);
    Ok(())
}
