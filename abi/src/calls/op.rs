//! Reduction operations.

use headway_mpi::{Datatype, Op};

use crate::prelude::*;

/// Makes an operation of a user's function, which takes at most `most` elements at a time.
fn create(
    commute: c_int,
    most: usize,
    call: impl Fn(Address, Address, usize, TypeHandle) + Send + Sync + 'static,
) -> Result<OpHandle> {
    let function = move |input: *const u8, inout: Address, count: usize, datatype: &Datatype| {
        // The program may have freed its handle since it started the reduction. If even a new one is
        // not to be had, the function can still work on a type that it knows.
        let handle = TypeHandle::hold(datatype).unwrap_or(MPI_DATATYPE_NULL);
        for done in (0..count).step_by(most) {
            let offset = done as isize * datatype.extent();
            call(
                input.cast_mut().wrapping_offset(offset),
                inout.wrapping_offset(offset),
                most.min(count - done),
                handle,
            );
        }
        let _ = handle.release();
    };
    // SAFETY: the standard holds a user's function to the elements that it is given.
    OpHandle::create(unsafe { Op::from_raw(commute != 0, function) })
}

pub fn mpi_op_create(function: Callback, commute: c_int, op: Out<OpHandle>) -> Result {
    let function = function.required()?;
    op.set(create(commute, c_int::MAX as usize, move |input, inout, len, datatype| {
        function.reduce(input, inout, len as c_int, datatype);
    })?);
    Ok(())
}

pub fn mpi_op_create_c(function: Callback, commute: c_int, op: Out<OpHandle>) -> Result {
    let function = function.required()?;
    op.set(create(commute, Count::MAX as usize, move |input, inout, len, datatype| {
        function.reduce_large(input, inout, len as Count, datatype);
    })?);
    Ok(())
}

pub fn mpi_op_free(op: Out<OpHandle>) -> Result {
    op.get().remove()?;
    op.set(MPI_OP_NULL);
    Ok(())
}

pub fn mpi_op_commutative(op: OpHandle, commute: Out<c_int>) -> Result {
    commute.set((!matches!(op, MPI_REPLACE | MPI_NO_OP) && op.get()?.is_commutative()).into());
    Ok(())
}

pub fn mpi_reduce_local<N: Number>(
    input: Address,
    inout: Address,
    count: N,
    datatype: TypeHandle,
    op: OpHandle,
) -> Result {
    let count = count.count()?;
    datatype.check(input, count)?;
    let datatype = datatype.check(inout, count)?;
    let kernel = op.get()?.kernel(datatype)?;
    if datatype.packed_size(count)? > 0 && input == inout {
        return Err(fail!(MPI_ERR_BUFFER, "the two buffers are the same"));
    }
    // SAFETY: the caller vouches for `count` elements in each of two buffers.
    unsafe { kernel.apply(input, inout, count) };
    Ok(())
}
