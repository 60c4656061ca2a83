//! Making, committing and freeing datatypes.

use std::any::TypeId;
use std::collections::hash_map::{Entry, HashMap};
use std::sync::{LazyLock, Mutex};

use headway_mpi::Datatype;
use headway_mpi::datatype::{
    Constructor, Dimension, Distribution, Family, Field, Order, Predefined, Share, Unit,
};

use crate::args;
use crate::args::mpich::DISPLACED_BLOCK;
use crate::prelude::*;

/// `N` is the type of the call's counts, which tells a large-count form.
fn create<N: Number>(constructor: Constructor, new: Out<TypeHandle>) -> Result {
    new.set(TypeHandle::create(Datatype::new(constructor)?, TypeId::of::<N>() == TypeId::of::<Count>())?);
    Ok(())
}

fn length(what: &str, value: impl Number) -> Result<usize> {
    usize::try_from(value.wide()).map_err(|_| fail!(MPI_ERR_ARG, "the {what} {value} is negative"))
}

fn block(value: impl Number) -> Result<usize> {
    length("block length", value)
}

fn offset(value: impl Number) -> isize {
    value.wide() as isize
}

fn offsets(values: Array<impl Number>, count: usize) -> Result<Vec<isize>> {
    args::collect(values.slice(count)?.iter().map(|&value| Ok(offset(value))))
}

fn order(order: c_int) -> Result<Order> {
    match order {
        MPI_ORDER_C => Ok(Order::RowMajor),
        MPI_ORDER_FORTRAN => Ok(Order::ColumnMajor),
        _ => Err(fail!(MPI_ERR_ARG, "the order {order} is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN")),
    }
}

pub fn mpi_type_contiguous<N: Number>(count: N, old: TypeHandle, new: Out<TypeHandle>) -> Result {
    create::<N>(Constructor::Contiguous { count: count.count()?, element: old.get()?.clone() }, new)
}

fn vector<N: Number>(
    count: N,
    len: N,
    stride: isize,
    unit: Unit,
    old: TypeHandle,
    new: Out<TypeHandle>,
) -> Result {
    let (count, block, element) = (count.count()?, block(len)?, old.get()?.clone());
    create::<N>(Constructor::Vector { count, block, stride, unit, element }, new)
}

pub fn mpi_type_vector<N: Number>(
    count: N,
    len: N,
    stride: N,
    old: TypeHandle,
    new: Out<TypeHandle>,
) -> Result {
    vector(count, len, offset(stride), Unit::Elements, old, new)
}

pub fn mpi_type_create_hvector<N: Number, D: Number>(
    count: N,
    len: N,
    stride: D,
    old: TypeHandle,
    new: Out<TypeHandle>,
) -> Result {
    vector(count, len, offset(stride), Unit::Bytes, old, new)
}

fn indexed<N: Number>(
    count: N,
    lens: Array<N>,
    places: Array<impl Number>,
    unit: Unit,
    old: TypeHandle,
) -> Result<Constructor> {
    let (count, element) = (count.count()?, old.get()?.clone());
    let blocks = args::collect(lens.slice(count)?.iter().map(|&len| block(len)))?;
    Ok(Constructor::Indexed { blocks, displacements: offsets(places, count)?, unit, element })
}

pub fn mpi_type_indexed<N: Number>(
    count: N,
    lens: Array<N>,
    places: Array<N>,
    old: TypeHandle,
    new: Out<TypeHandle>,
) -> Result {
    create::<N>(indexed(count, lens, places, Unit::Elements, old)?, new)
}

pub fn mpi_type_create_hindexed<N: Number, D: Number>(
    count: N,
    lens: Array<N>,
    places: Array<D>,
    old: TypeHandle,
    new: Out<TypeHandle>,
) -> Result {
    create::<N>(indexed(count, lens, places, Unit::Bytes, old)?, new)
}

fn indexed_block<N: Number>(
    count: N,
    len: N,
    places: Array<impl Number>,
    unit: Unit,
    old: TypeHandle,
) -> Result<Constructor> {
    let displacements = offsets(places, count.count()?)?;
    Ok(Constructor::IndexedBlock { block: block(len)?, displacements, unit, element: old.get()?.clone() })
}

pub fn mpi_type_create_indexed_block<N: Number>(
    count: N,
    len: N,
    places: Array<N>,
    old: TypeHandle,
    new: Out<TypeHandle>,
) -> Result {
    create::<N>(indexed_block(count, len, places, Unit::Elements, old)?, new)
}

pub fn mpi_type_create_hindexed_block<N: Number, D: Number>(
    count: N,
    len: N,
    places: Array<D>,
    old: TypeHandle,
    new: Out<TypeHandle>,
) -> Result {
    create::<N>(indexed_block(count, len, places, Unit::Bytes, old)?, new)
}

pub fn mpi_type_create_struct<N: Number, D: Number>(
    count: N,
    lens: Array<N>,
    places: Array<D>,
    types: Array<TypeHandle>,
    new: Out<TypeHandle>,
) -> Result {
    let count = count.count()?;
    let (lens, places, types) = (lens.slice(count)?, places.slice(count)?, types.slice(count)?);
    let field = |i: usize| {
        Ok(Field { offset: offset(places[i]), count: block(lens[i])?, datatype: types[i].get()?.clone() })
    };
    create::<N>(Constructor::Struct(args::collect((0..count).map(field))?), new)
}

pub fn mpi_type_create_subarray<N: Number>(
    dimensions: c_int,
    sizes: Array<N>,
    lens: Array<N>,
    starts: Array<N>,
    layout: c_int,
    old: TypeHandle,
    new: Out<TypeHandle>,
) -> Result {
    let count = length("number of dimensions", dimensions)?;
    let (sizes, lens, starts) = (sizes.slice(count)?, lens.slice(count)?, starts.slice(count)?);
    let dimension = |i: usize| {
        Ok(Dimension {
            size: length("size", sizes[i])?,
            start: length("start", starts[i])?,
            len: length("subsize", lens[i])?,
        })
    };
    let dimensions = args::collect((0..count).map(dimension))?;
    create::<N>(Constructor::Subarray { dimensions, order: order(layout)?, element: old.get()?.clone() }, new)
}

fn share(size: impl Number, distribution: c_int, argument: c_int, ranks: c_int) -> Result<Share> {
    let distribution = match distribution {
        MPI_DISTRIBUTE_NONE => Distribution::None,
        MPI_DISTRIBUTE_BLOCK => Distribution::Block,
        MPI_DISTRIBUTE_CYCLIC => Distribution::Cyclic,
        _ => return Err(fail!(MPI_ERR_ARG, "{distribution} is none of the MPI_DISTRIBUTE_ distributions")),
    };
    let block = match argument {
        MPI_DISTRIBUTE_DFLT_DARG => None,
        ..0 if distribution == Distribution::None => None,
        _ if argument == DISPLACED_BLOCK => Some(MPI_DISTRIBUTE_DFLT_DARG as usize),
        _ => Some(block(argument)?),
    };
    Ok(Share { size: length("size", size)?, ranks: length("number of ranks", ranks)?, distribution, block })
}

pub fn mpi_type_create_darray<N: Number>(
    size: c_int,
    rank: c_int,
    dimensions: c_int,
    sizes: Array<N>,
    distributions: Array<c_int>,
    arguments: Array<c_int>,
    grid: Array<c_int>,
    layout: c_int,
    old: TypeHandle,
    new: Out<TypeHandle>,
) -> Result {
    let count = length("number of dimensions", dimensions)?;
    let (sizes, distributions) = (sizes.slice(count)?, distributions.slice(count)?);
    let (arguments, grid) = (arguments.slice(count)?, grid.slice(count)?);
    if grid.iter().try_fold(1, |all: c_int, &ranks| all.checked_mul(ranks)) != Some(size) {
        return Err(fail!(MPI_ERR_ARG, "a grid of {grid:?} ranks does not have the size {size}"));
    }
    if !(0..size).contains(&rank) {
        return Err(fail!(MPI_ERR_RANK, "rank {rank} is not in a grid of {size} ranks"));
    }
    let shares = (0..count)
        .map(|i| share(sizes[i], distributions[i], arguments[i], grid[i]))
        .collect::<Result<_>>()?;
    let (rank, order, element) = (rank as usize, order(layout)?, old.get()?.clone());
    create::<N>(Constructor::DistributedArray { rank, shares, order, element }, new)
}

pub fn mpi_type_create_resized<D: Number>(
    old: TypeHandle,
    lower: D,
    extent: D,
    new: Out<TypeHandle>,
) -> Result {
    let element = old.get()?.clone();
    create::<D>(Constructor::Resized { lower_bound: offset(lower), extent: offset(extent), element }, new)
}

pub fn mpi_type_dup(old: TypeHandle, new: Out<TypeHandle>) -> Result {
    let duplicate = TypeHandle::create(Datatype::new(Constructor::Duplicate(old.get()?.clone()))?, false)?;
    let copied = old.attributes()?.copy_to(old.0, duplicate.attributes()?);
    if copied.is_err() {
        // The copy callback's error is the one to report.
        let _ = duplicate.release();
    }
    new.set(if copied.is_ok() { duplicate } else { MPI_DATATYPE_NULL });
    copied
}

pub fn mpi_type_commit(datatype: Out<TypeHandle>) -> Result {
    Ok(datatype.get().get()?.try_commit()?)
}

pub fn mpi_type_free(datatype: Out<TypeHandle>) -> Result {
    if datatype.get().is_permanent()? {
        return Err(fail!(MPI_ERR_TYPE, "a predefined datatype cannot be freed"));
    }
    datatype.get().release()?;
    datatype.set(MPI_DATATYPE_NULL);
    Ok(())
}

/// These types count as predefined, so asking again gives the same handle.
fn fortran_kind(family: Family, precision: c_int, range: c_int, new: Out<TypeHandle>) -> Result {
    type Made = HashMap<(Family, c_int, c_int), TypeHandle>;
    static MADE: LazyLock<Mutex<Made>> = LazyLock::new(Mutex::default);
    let given = |value| (value != MPI_UNDEFINED).then_some(value);
    let kind = Constructor::FortranKind { family, precision: given(precision), range: given(range) };
    new.set(match lock(&MADE).entry((family, precision, range)) {
        Entry::Occupied(made) => *made.get(),
        Entry::Vacant(place) => *place.insert(TypeHandle::create(Datatype::new(kind)?, false)?),
    });
    Ok(())
}

pub fn mpi_type_create_f90_integer(range: c_int, new: Out<TypeHandle>) -> Result {
    fortran_kind(Family::Integer, MPI_UNDEFINED, range, new)
}

pub fn mpi_type_create_f90_real(precision: c_int, range: c_int, new: Out<TypeHandle>) -> Result {
    fortran_kind(Family::Real, precision, range, new)
}

pub fn mpi_type_create_f90_complex(precision: c_int, range: c_int, new: Out<TypeHandle>) -> Result {
    fortran_kind(Family::Complex, precision, range, new)
}

pub fn mpi_type_match_size(class: c_int, size: c_int, datatype: Out<TypeHandle>) -> Result {
    let family = match class {
        MPI_TYPECLASS_INTEGER => Family::Integer,
        MPI_TYPECLASS_REAL => Family::Real,
        MPI_TYPECLASS_COMPLEX => Family::Complex,
        _ => return Err(fail!(MPI_ERR_ARG, "{class} is none of the MPI_TYPECLASS_ classes")),
    };
    let found = family.sized(length("size", size)?);
    datatype.set(found.ok_or_else(|| fail!(MPI_ERR_ARG, "no {family:?} type has {size} bytes"))?.into());
    Ok(())
}

/// Gives only the named pairs. The standard allows others, but mpi4py 4.1 fails on them.
pub fn mpi_type_get_value_index(value: TypeHandle, index: TypeHandle, pair: Out<TypeHandle>) -> Result {
    let parts = value.get()?.predefined().zip(index.get()?.predefined());
    let named = parts.and_then(|(value, index)| Predefined::pair(value, index));
    pair.set(named.map_or(MPI_DATATYPE_NULL, TypeHandle::from));
    Ok(())
}
