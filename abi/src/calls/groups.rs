//! Groups.

use headway_mpi::{Group, Likeness};

use crate::args;
use crate::prelude::*;

/// A rank that the Rust API has yet to check against a size.
pub fn rank_from(rank: c_int) -> Result<usize> {
    usize::try_from(rank).map_err(|_| fail!(MPI_ERR_RANK, "the rank {rank} is negative"))
}

pub fn ranks_from(ranks: &[c_int]) -> Result<Vec<usize>> {
    args::collect(ranks.iter().copied().map(rank_from))
}

/// The length of an array argument.
pub fn length_from(length: c_int) -> Result<usize> {
    usize::try_from(length).map_err(|_| fail!(MPI_ERR_ARG, "an array cannot have the length {length}"))
}

pub fn rank_or(rank: Option<usize>, otherwise: c_int) -> c_int {
    rank.map_or(otherwise, |rank| rank as c_int)
}

pub fn likeness_code(likeness: Likeness) -> c_int {
    match likeness {
        Likeness::Identical => MPI_IDENT,
        Likeness::Congruent => MPI_CONGRUENT,
        Likeness::Similar => MPI_SIMILAR,
        Likeness::Unequal => MPI_UNEQUAL,
    }
}

pub fn hand_out(group: Group, session: SessionHandle, out: Out<GroupHandle>) -> Result {
    out.set(GroupHandle::create(group, session)?);
    Ok(())
}

pub fn mpi_group_size(group: GroupHandle, size: Out<c_int>) -> Result {
    size.set(group.get()?.size() as c_int);
    Ok(())
}

pub fn mpi_group_rank(group: GroupHandle, rank: Out<c_int>) -> Result {
    rank.set(rank_or(group.get()?.rank(), MPI_UNDEFINED));
    Ok(())
}

pub fn mpi_group_translate_ranks(
    from: GroupHandle,
    n: c_int,
    ranks: Array<c_int>,
    to: GroupHandle,
    translated: ArrayOut<c_int>,
) -> Result {
    let (from, to, n) = (from.get()?, to.get()?, length_from(n)?);
    let translate = |&rank| match rank {
        MPI_PROC_NULL => Ok(MPI_PROC_NULL),
        _ => Ok(rank_or(from.translate(rank_from(rank)?, to)?, MPI_UNDEFINED)),
    };
    // Programs translate in place, so all is read before anything is written.
    let results = args::collect(ranks.slice(n)?.iter().map(translate))?;
    translated.slice(n)?.copy_from_slice(&results);
    Ok(())
}

pub fn mpi_group_compare(first: GroupHandle, second: GroupHandle, result: Out<c_int>) -> Result {
    result.set(likeness_code(first.get()?.compare(second.get()?)));
    Ok(())
}

/// `MPI_GROUP_EMPTY` belongs to every session.
fn session_of(first: GroupHandle, second: GroupHandle) -> SessionHandle {
    if first == MPI_GROUP_EMPTY { second.session() } else { first.session() }
}

pub fn mpi_group_union(first: GroupHandle, second: GroupHandle, new: Out<GroupHandle>) -> Result {
    hand_out(first.get()?.union(second.get()?), session_of(first, second), new)
}

pub fn mpi_group_intersection(first: GroupHandle, second: GroupHandle, new: Out<GroupHandle>) -> Result {
    hand_out(first.get()?.intersection(second.get()?), session_of(first, second), new)
}

pub fn mpi_group_difference(first: GroupHandle, second: GroupHandle, new: Out<GroupHandle>) -> Result {
    hand_out(first.get()?.difference(second.get()?), session_of(first, second), new)
}

pub fn mpi_group_incl(group: GroupHandle, n: c_int, ranks: Array<c_int>, new: Out<GroupHandle>) -> Result {
    hand_out(group.get()?.include(ranks_from(ranks.slice(length_from(n)?)?)?)?, group.session(), new)
}

pub fn mpi_group_excl(group: GroupHandle, n: c_int, ranks: Array<c_int>, new: Out<GroupHandle>) -> Result {
    hand_out(group.get()?.exclude(ranks_from(ranks.slice(length_from(n)?)?)?)?, group.session(), new)
}

pub fn mpi_group_range_incl(
    group: GroupHandle,
    n: c_int,
    ranges: Array<[c_int; 3]>,
    new: Out<GroupHandle>,
) -> Result {
    hand_out(group.get()?.include(expand(ranges.slice(length_from(n)?)?)?)?, group.session(), new)
}

pub fn mpi_group_range_excl(
    group: GroupHandle,
    n: c_int,
    ranges: Array<[c_int; 3]>,
    new: Out<GroupHandle>,
) -> Result {
    hand_out(group.get()?.exclude(expand(ranges.slice(length_from(n)?)?)?)?, group.session(), new)
}

/// The ranks of the triplets, one at a time, so that a huge range is refused at its first bad rank.
fn expand(ranges: &[[c_int; 3]]) -> Result<impl Iterator<Item = usize>> {
    let one = |&[first, last, stride]: &[c_int; 3]| {
        let (span, step) = (i64::from(last) - i64::from(first), i64::from(stride));
        if step == 0 || span * step < 0 {
            return Err(fail!(MPI_ERR_ARG, "a stride of {stride} does not lead from rank {first} to {last}"));
        }
        let nth = move |n: i64| i64::from(first) + n * step;
        rank_from(first.min(nth(span / step) as c_int))?;
        Ok((0..=span / step).map(move |n| nth(n) as usize))
    };
    Ok(ranges.iter().map(one).collect::<Result<Vec<_>>>()?.into_iter().flatten())
}

pub fn mpi_group_free(group: Out<GroupHandle>) -> Result {
    group.get().free()?;
    group.set(MPI_GROUP_NULL);
    Ok(())
}
