//! Packing into the program's own buffer, natively or in external32.

use std::mem::MaybeUninit;
use std::slice;

use super::fitting;
use crate::prelude::*;

/// Takes `len` bytes at `position` of the `size` at `packed`, and moves the position past them.
fn advance<P: Number>(packed: Address, size: P, position: Out<P>, len: usize) -> Result<Address> {
    let (start, size) = (position.get().wide(), size.wide());
    if !(0..=size).contains(&start) {
        return Err(fail!(MPI_ERR_ARG, "the position {start} is outside a buffer of {size} bytes"));
    }
    if len > (size - start) as usize {
        return Err(fail!(
            MPI_ERR_TRUNCATE,
            "{len} bytes from position {start} on overrun a buffer of {size}"
        ));
    }
    MPI_PACKED.check(packed, len)?;
    position.set(fitting(start as usize + len)?);
    Ok(if len == 0 { std::ptr::dangling_mut() } else { packed.wrapping_add(start as usize) })
}

fn require_external32(representation: Text) -> Result {
    match representation.get()? {
        name if name.trim().eq_ignore_ascii_case("external32") => Ok(()),
        name => {
            Err(fail!(MPI_ERR_UNSUPPORTED_DATAREP, "the data representation is {name:?}; use \"external32\""))
        }
    }
}

pub fn mpi_pack<N: Number>(
    input: Address,
    count: N,
    datatype: TypeHandle,
    packed: Address,
    size: N,
    position: Out<N>,
    comm: CommHandle,
) -> Result {
    comm.get()?;
    let buffer = datatype.buffer(input, count.count()?)?;
    let out = advance(packed, size, position, buffer.len())?;
    // SAFETY: the caller vouches for the elements and for `size` other bytes, among which these lie.
    unsafe { buffer.read(0, slice::from_raw_parts_mut(out.cast(), buffer.len())) };
    Ok(())
}

pub fn mpi_unpack<N: Number>(
    packed: Address,
    size: N,
    position: Out<N>,
    output: Address,
    count: N,
    datatype: TypeHandle,
    comm: CommHandle,
) -> Result {
    comm.get()?;
    let buffer = datatype.buffer(output, count.count()?)?;
    let bytes = advance(packed, size, position, buffer.len())?;
    // SAFETY: the caller vouches for the elements and for `size` other bytes, among which these lie.
    unsafe { buffer.write(0, slice::from_raw_parts(bytes, buffer.len())) };
    Ok(())
}

pub fn mpi_pack_size<N: Number>(count: N, datatype: TypeHandle, comm: CommHandle, size: Out<N>) -> Result {
    comm.get()?;
    super::inquire::set_or_undefined(size, Some(datatype.get()?.packed_size(count.count()?)?))
}

pub fn mpi_pack_external<N: Number, D: Number>(
    representation: Text,
    input: Address,
    count: N,
    datatype: TypeHandle,
    packed: Address,
    size: D,
    position: Out<D>,
) -> Result {
    require_external32(representation)?;
    let count = count.count()?;
    let datatype = datatype.check(input, count)?;
    let len = datatype.external_size(count)?;
    let out = advance(packed, size, position, len)?.cast::<MaybeUninit<u8>>();
    // SAFETY: as in `mpi_pack`.
    unsafe { datatype.write_external(input, count, slice::from_raw_parts_mut(out, len)) };
    Ok(())
}

pub fn mpi_unpack_external<N: Number, D: Number>(
    representation: Text,
    packed: Address,
    size: D,
    position: Out<D>,
    output: Address,
    count: N,
    datatype: TypeHandle,
) -> Result {
    require_external32(representation)?;
    let count = count.count()?;
    let datatype = datatype.check(output, count)?;
    let len = datatype.external_size(count)?;
    let bytes = advance(packed, size, position, len)?;
    // SAFETY: as in `mpi_unpack`.
    unsafe { datatype.read_external(slice::from_raw_parts(bytes, len), output, count) };
    Ok(())
}

pub fn mpi_pack_external_size<N: Number, D: Number>(
    representation: Text,
    count: N,
    datatype: TypeHandle,
    size: Out<D>,
) -> Result {
    require_external32(representation)?;
    size.set(fitting(datatype.get()?.external_size(count.count()?)?)?);
    Ok(())
}
