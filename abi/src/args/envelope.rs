//! Ranks and tags. Whether a rank exists is for the engine to say.

use std::ffi::c_int;

use headway_mpi_internal::raw::Pattern;

use crate::constants::*;
use crate::error::{Failure, Result, fail};

/// A send's rank and tag, or `None` for `MPI_PROC_NULL`.
#[inline(always)]
pub fn destination(rank: c_int, tag: c_int) -> Result<Option<(u32, u32)>> {
    match (rank, tag) {
        (0.., 0..) => Ok(Some((rank as u32, tag as u32))),
        (MPI_PROC_NULL, 0..) => Ok(None),
        (0.. | MPI_PROC_NULL, _) => Err(bad_tag(tag)),
        _ => Err(bad_rank(rank)),
    }
}

/// What a receive or a probe asks for, or `None` for `MPI_PROC_NULL`.
#[inline(always)]
pub fn pattern(rank: c_int, tag: c_int) -> Result<Option<Pattern>> {
    let part =
        |value: c_int, any| if value == any { Some(None) } else { u32::try_from(value).ok().map(Some) };
    match part(rank, MPI_ANY_SOURCE).zip(part(tag, MPI_ANY_TAG)) {
        Some((rank, tag)) => Ok(Some(Pattern::new(rank, tag))),
        None if rank < MPI_ANY_SOURCE && rank != MPI_PROC_NULL => Err(bad_rank(rank)),
        None if tag < 0 && tag != MPI_ANY_TAG => Err(bad_tag(tag)),
        None => Ok(None),
    }
}

#[cold]
#[inline(never)]
fn bad_rank(rank: c_int) -> Failure {
    match rank {
        MPI_ANY_SOURCE => fail!(MPI_ERR_RANK, "MPI_ANY_SOURCE is not a destination"),
        _ => fail!(MPI_ERR_RANK, "the rank {rank} is negative"),
    }
}

#[cold]
#[inline(never)]
fn bad_tag(tag: c_int) -> Failure {
    match tag {
        MPI_ANY_TAG => fail!(MPI_ERR_TAG, "a send cannot have MPI_ANY_TAG"),
        _ => fail!(MPI_ERR_TAG, "the tag {tag} is negative"),
    }
}

/// The target of a one-sided call, or `None` for `MPI_PROC_NULL`.
#[inline(always)]
pub fn target(rank: c_int) -> Result<Option<u32>> {
    Ok(destination(rank, 0)?.map(|(rank, _)| rank))
}
