//! Sizes, extents, names, addresses, and the counts in a status.

use crate::prelude::*;

/// `MPI_UNDEFINED` stands for no value, and for one too large for the caller's type.
pub(super) fn set_or_undefined<N: Number>(out: Out<N>, value: Option<usize>) -> Result {
    let value = value.and_then(|value| N::narrow(value.try_into().ok()?));
    out.set(value.or(N::narrow(MPI_UNDEFINED.into())).expect("an int fits every number"));
    Ok(())
}

fn set_bounds<D: Number>(outs: [Out<D>; 2], bounds: [isize; 2]) -> Result {
    for (out, bound) in outs.into_iter().zip(bounds) {
        out.set(D::narrow(bound as i64).expect("addresses and large counts have 64 bits"));
    }
    Ok(())
}

pub fn mpi_type_size<N: Number>(datatype: TypeHandle, size: Out<N>) -> Result {
    set_or_undefined(size, Some(datatype.size()?))
}

pub fn mpi_type_size_x(datatype: TypeHandle, size: Out<Count>) -> Result {
    mpi_type_size(datatype, size)
}

pub fn mpi_type_get_extent<D: Number>(datatype: TypeHandle, lower: Out<D>, extent: Out<D>) -> Result {
    let datatype = datatype.get()?;
    set_bounds([lower, extent], [datatype.lower_bound(), datatype.extent()])
}

pub fn mpi_type_get_extent_x(datatype: TypeHandle, lower: Out<Count>, extent: Out<Count>) -> Result {
    mpi_type_get_extent(datatype, lower, extent)
}

pub fn mpi_type_get_true_extent<D: Number>(datatype: TypeHandle, lower: Out<D>, extent: Out<D>) -> Result {
    let span = datatype.get()?.true_span();
    set_bounds([lower, extent], [span.offset, span.len as isize])
}

pub fn mpi_type_get_true_extent_x(datatype: TypeHandle, lower: Out<Count>, extent: Out<Count>) -> Result {
    mpi_type_get_true_extent(datatype, lower, extent)
}

pub fn mpi_type_set_name(datatype: TypeHandle, name: Text) -> Result {
    let name = name.get()?;
    let kept = &name[..name.floor_char_boundary(MPI_MAX_OBJECT_NAME as usize - 1)];
    kept.trim_end_matches(' ').clone_into(&mut datatype.object()?.name());
    Ok(())
}

pub fn mpi_type_get_name(datatype: TypeHandle, name: TextOut, len: Out<c_int>) -> Result {
    len.set(match datatype {
        MPI_DATATYPE_NULL => name.set("MPI_DATATYPE_NULL", MPI_MAX_OBJECT_NAME)?,
        _ => name.set(&datatype.object()?.name(), MPI_MAX_OBJECT_NAME)?,
    });
    Ok(())
}

pub fn mpi_get_address(location: Address, address: Out<Aint>) -> Result {
    address.set(location.expose_provenance() as Aint);
    Ok(())
}

pub fn mpi_get_count<N: Number>(status: Out<CStatus>, datatype: TypeHandle, count: Out<N>) -> Result {
    set_or_undefined(count, datatype.get()?.count_in(status.get().bytes()))
}

pub fn mpi_get_elements<N: Number>(status: Out<CStatus>, datatype: TypeHandle, count: Out<N>) -> Result {
    set_or_undefined(count, datatype.get()?.values_in(status.get().bytes()))
}

pub fn mpi_get_elements_x(status: Out<CStatus>, datatype: TypeHandle, count: Out<Count>) -> Result {
    mpi_get_elements(status, datatype, count)
}

pub fn mpi_status_set_elements<N: Number>(status: Out<CStatus>, datatype: TypeHandle, count: N) -> Result {
    let (datatype, mut changed) = (datatype.get()?, status.get());
    let bytes = if datatype.size() == 0 { Some(0) } else { datatype.size_of_values(count.count()?) };
    changed.set_bytes(
        bytes.ok_or_else(|| fail!(MPI_ERR_COUNT, "no message holds {count} values of {datatype:?}"))?,
    );
    status.set(changed);
    Ok(())
}

pub fn mpi_status_set_elements_x(status: Out<CStatus>, datatype: TypeHandle, count: Count) -> Result {
    mpi_status_set_elements(status, datatype, count)
}
