//! Turns the safe API's slices into what a schedule needs, checking that they fit each other.

use headway_engine::Buffer;

use crate::algorithms::{Address, Arithmetic, Blocks, Vectors};
use crate::datatype::{Data, DataMut, Element};
use crate::error::{Result, error};
use crate::op::Op;

/// `whole`, cut into `blocks` of one length.
#[inline]
pub(super) fn even(whole: Buffer, blocks: usize) -> Result<Blocks> {
    let len = whole.len().checked_div(blocks).unwrap_or(0);
    if len * blocks != whole.len() {
        return Err(error!(Count, "{} bytes cannot be cut into {blocks} equal blocks", whole.len()));
    }
    Ok(Blocks::Even { whole, len })
}

/// Where each of `blocks` ends among `elements`, given its count.
pub(super) fn ends(counts: &[usize], blocks: usize, elements: usize) -> Result<Vec<usize>> {
    if counts.len() != blocks {
        return Err(error!(Count, "{} counts were given for {blocks} blocks", counts.len()));
    }
    let mut end = 0_usize;
    let add = |count: &usize| {
        end = end.saturating_add(*count);
        end
    };
    let ends = counts.iter().map(add).collect();
    if end != elements {
        return Err(error!(Count, "the counts add up to {end}, but the slice has {elements} elements"));
    }
    Ok(ends)
}

/// `whole`, a slice of `T`, cut into `blocks` with the given `counts` of elements.
pub(super) fn varying<T: Element>(whole: Buffer, counts: &[usize], blocks: usize) -> Result<Blocks> {
    let size = T::datatype().size();
    if size == 0 {
        return even(whole, blocks);
    }
    let ends = ends(counts, blocks, whole.len() / size)?;
    let block = |(end, count): (usize, &usize)| whole.part((end - count) * size..end * size);
    Ok(Blocks::Listed(ends.into_iter().zip(counts).map(block).collect()))
}

/// A reduction from `send` into `receive`, which must be alike.
#[inline]
pub(super) fn reduction(
    send: &(impl Data + ?Sized),
    receive: &mut (impl DataMut + ?Sized),
    op: &Op,
) -> Result<(Arithmetic, Vectors)> {
    let ((input, count, datatype), (output, room, other)) = (send.parts(), receive.parts_mut());
    if datatype != other {
        return Err(error!(Type, "cannot reduce {datatype:?} into {other:?}: pass two slices of one type"));
    }
    if count != room {
        return Err(error!(Count, "cannot reduce {count} elements into {room}"));
    }
    let vectors = Vectors { input: Address(input.cast_mut()), output: Address(output), count };
    Ok((Arithmetic::new(op, datatype, count)?, vectors))
}

/// A reduction whose result replaces `data`.
#[inline]
pub(super) fn in_place(data: &mut (impl DataMut + ?Sized), op: &Op) -> Result<(Arithmetic, Vectors)> {
    let (base, count, datatype) = data.parts_mut();
    Ok((
        Arithmetic::new(op, datatype, count)?,
        Vectors { input: Address(base), output: Address(base), count },
    ))
}

/// A reduction whose result goes elsewhere.
#[inline]
pub(super) fn contribution(send: &(impl Data + ?Sized), op: &Op) -> Result<(Arithmetic, Vectors)> {
    let (input, count, datatype) = send.parts();
    let vectors = Vectors { input: Address(input.cast_mut()), output: Address(std::ptr::null_mut()), count };
    Ok((Arithmetic::new(op, datatype, count)?, vectors))
}
