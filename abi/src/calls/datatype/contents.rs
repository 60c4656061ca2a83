//! Giving back the arguments that made a datatype, in the standard's four lists.

use headway_mpi::Datatype;
use headway_mpi::datatype::{Constructor, Distribution, Family, Order, Unit};

use crate::args::mpich::{BLOCK, DISTRIBUTION, ORDER};
use crate::prelude::*;

/// Every value fits its list, because the program passed it in that type.
#[derive(Default)]
struct Contents {
    combiner: c_int,
    /// The type came from a large-count constructor, so counts and addresses are all in `large_counts`.
    large: bool,
    integers: Vec<c_int>,
    addresses: Vec<Aint>,
    large_counts: Vec<Count>,
    datatypes: Vec<&'static Datatype>,
}

impl Contents {
    fn of(abi: Abi, handle: TypeHandle) -> Result<Self> {
        let constructor = handle.get()?.constructor();
        let datatypes = constructor.element().into_iter().collect();
        let mut contents = Self { large: handle.is_large()?, datatypes, ..Self::default() };
        contents.combiner =
            if handle.is_marker() { MPI_COMBINER_NAMED } else { contents.list(abi, constructor)? };
        Ok(contents)
    }

    /// For the forms that have no list of large counts.
    fn small(abi: Abi, handle: TypeHandle) -> Result<Self> {
        if handle.is_large()? {
            return Err(fail!(
                MPI_ERR_TYPE,
                "a large-count call made this datatype, so use this call's _c form"
            ));
        }
        Self::of(abi, handle)
    }

    fn counts(&mut self, values: impl IntoIterator<Item = usize>) {
        self.offsets(Unit::Elements, values.into_iter().map(|value| value as isize));
    }

    fn offsets(&mut self, unit: Unit, values: impl IntoIterator<Item = isize>) {
        match unit {
            _ if self.large => self.large_counts.extend(values.into_iter().map(|value| value as Count)),
            Unit::Elements => self.integers.extend(values.into_iter().map(|value| value as c_int)),
            Unit::Bytes => self.addresses.extend(values),
        }
    }

    fn order(&mut self, abi: Abi, order: Order) {
        let order = if order == Order::RowMajor { MPI_ORDER_C } else { MPI_ORDER_FORTRAN };
        self.integers.push(abi.give(ORDER, order));
    }

    /// Lists the numbers and any types but the one element type, and returns the combiner.
    fn list(&mut self, abi: Abi, constructor: &'static Constructor) -> Result<c_int> {
        let by = |unit: &Unit, elements, bytes| if *unit == Unit::Elements { elements } else { bytes };
        Ok(match constructor {
            Constructor::Predefined(_) => MPI_COMBINER_NAMED,
            Constructor::Duplicate(_) => MPI_COMBINER_DUP,
            Constructor::Contiguous { count, .. } => {
                self.counts([*count]);
                MPI_COMBINER_CONTIGUOUS
            }
            Constructor::Vector { count, block, stride, unit, .. } => {
                self.counts([*count, *block]);
                self.offsets(*unit, [*stride]);
                by(unit, MPI_COMBINER_VECTOR, MPI_COMBINER_HVECTOR)
            }
            Constructor::Indexed { blocks, displacements, unit, .. } => {
                self.counts([blocks.len()]);
                self.counts(blocks.iter().copied());
                self.offsets(*unit, displacements.iter().copied());
                by(unit, MPI_COMBINER_INDEXED, MPI_COMBINER_HINDEXED)
            }
            Constructor::IndexedBlock { block, displacements, unit, .. } => {
                self.counts([displacements.len(), *block]);
                self.offsets(*unit, displacements.iter().copied());
                by(unit, MPI_COMBINER_INDEXED_BLOCK, MPI_COMBINER_HINDEXED_BLOCK)
            }
            Constructor::Struct(fields) => {
                self.counts([fields.len()]);
                self.counts(fields.iter().map(|field| field.count));
                self.offsets(Unit::Bytes, fields.iter().map(|field| field.offset));
                self.datatypes.extend(fields.iter().map(|field| &field.datatype));
                MPI_COMBINER_STRUCT
            }
            Constructor::Subarray { dimensions, order, .. } => {
                self.integers.push(dimensions.len() as c_int);
                self.counts(dimensions.iter().map(|dimension| dimension.size));
                self.counts(dimensions.iter().map(|dimension| dimension.len));
                self.counts(dimensions.iter().map(|dimension| dimension.start));
                self.order(abi, *order);
                MPI_COMBINER_SUBARRAY
            }
            Constructor::DistributedArray { rank, shares, order, .. } => {
                let grid = shares.iter().map(|share| share.ranks as c_int);
                self.integers.extend([grid.clone().product(), *rank as c_int, shares.len() as c_int]);
                self.counts(shares.iter().map(|share| share.size));
                let distributions = shares.iter().map(|share| match share.distribution {
                    Distribution::None => MPI_DISTRIBUTE_NONE,
                    Distribution::Block => MPI_DISTRIBUTE_BLOCK,
                    Distribution::Cyclic => MPI_DISTRIBUTE_CYCLIC,
                });
                self.integers.extend(distributions.map(|one| abi.give(DISTRIBUTION, one)));
                let default = abi.give(BLOCK, MPI_DISTRIBUTE_DFLT_DARG);
                let argument = |block: Option<usize>| block.map_or(default, |block| block as c_int);
                self.integers.extend(shares.iter().map(|share| argument(share.block)).chain(grid));
                self.order(abi, *order);
                MPI_COMBINER_DARRAY
            }
            Constructor::Resized { lower_bound, extent, .. } => {
                self.offsets(Unit::Bytes, [*lower_bound, *extent]);
                MPI_COMBINER_RESIZED
            }
            Constructor::FortranKind { family, precision, range } => {
                self.integers
                    .extend((*family != Family::Integer).then_some(precision.unwrap_or(MPI_UNDEFINED)));
                self.integers.push(range.unwrap_or(MPI_UNDEFINED));
                match family {
                    Family::Integer => MPI_COMBINER_F90_INTEGER,
                    Family::Real => MPI_COMBINER_F90_REAL,
                    Family::Complex => MPI_COMBINER_F90_COMPLEX,
                }
            }
            _ => return Err(fail!(MPI_ERR_TYPE, "the standard has no combiner for this datatype")),
        })
    }

    fn write<N: Number>(
        &self,
        integers: Room<N, c_int>,
        addresses: Room<N, Aint>,
        datatypes: Room<N, TypeHandle>,
    ) -> Result {
        if self.combiner == MPI_COMBINER_NAMED {
            return Err(fail!(MPI_ERR_TYPE, "a named datatype has no contents"));
        }
        room("integers", integers, self.integers.len())?.copy_from_slice(&self.integers);
        room("addresses", addresses, self.addresses.len())?.copy_from_slice(&self.addresses);
        for (handle, datatype) in
            room("datatypes", datatypes, self.datatypes.len())?.iter_mut().zip(&self.datatypes)
        {
            *handle = TypeHandle::hold(datatype)?;
        }
        Ok(())
    }
}

/// An array of the caller's, after its stated length.
type Room<N, T> = (N, ArrayOut<T>);

fn room<'a, T>(what: &str, (most, array): Room<impl Number, T>, len: usize) -> Result<&'a mut [T]> {
    if most.wide() < len as i64 {
        return Err(fail!(MPI_ERR_ARG, "the datatype has {len} {what}, but there is room for {most}"));
    }
    array.slice(len)
}

pub fn mpi_type_get_envelope(
    datatype: TypeHandle,
    integers: Out<c_int>,
    addresses: Out<c_int>,
    datatypes: Out<c_int>,
    combiner: Out<c_int>,
) -> Result {
    let contents = Contents::small(Abi::Standard, datatype)?;
    integers.set(super::fitting(contents.integers.len())?);
    addresses.set(super::fitting(contents.addresses.len())?);
    datatypes.set(super::fitting(contents.datatypes.len())?);
    combiner.set(contents.combiner);
    Ok(())
}

pub fn mpi_type_get_envelope_c(
    datatype: TypeHandle,
    integers: Out<Count>,
    addresses: Out<Count>,
    large_counts: Out<Count>,
    datatypes: Out<Count>,
    combiner: Out<c_int>,
) -> Result {
    let contents = Contents::of(Abi::Standard, datatype)?;
    integers.set(contents.integers.len() as Count);
    addresses.set(contents.addresses.len() as Count);
    large_counts.set(contents.large_counts.len() as Count);
    datatypes.set(contents.datatypes.len() as Count);
    combiner.set(contents.combiner);
    Ok(())
}

pub fn mpi_type_get_contents(
    abi: Abi,
    datatype: TypeHandle,
    most_integers: c_int,
    most_addresses: c_int,
    most_datatypes: c_int,
    integers: ArrayOut<c_int>,
    addresses: ArrayOut<Aint>,
    datatypes: ArrayOut<TypeHandle>,
) -> Result {
    Contents::small(abi, datatype)?.write(
        (most_integers, integers),
        (most_addresses, addresses),
        (most_datatypes, datatypes),
    )
}

pub fn mpi_type_get_contents_c(
    abi: Abi,
    datatype: TypeHandle,
    most_integers: Count,
    most_addresses: Count,
    most_large_counts: Count,
    most_datatypes: Count,
    integers: ArrayOut<c_int>,
    addresses: ArrayOut<Aint>,
    large_counts: ArrayOut<Count>,
    datatypes: ArrayOut<TypeHandle>,
) -> Result {
    let contents = Contents::of(abi, datatype)?;
    room("large counts", (most_large_counts, large_counts), contents.large_counts.len())?
        .copy_from_slice(&contents.large_counts);
    contents.write((most_integers, integers), (most_addresses, addresses), (most_datatypes, datatypes))
}
