//! Puts, gets and accumulates.
//!
//! The `unsafe` blocks rest on the standard, by which the program keeps each buffer until the operation is complete.

use std::ptr::null_mut;

use headway_mpi_internal::raw::{At, Buffer, Change, Typed};

use crate::args::FIRST_PAGE;
use crate::args::envelope::target;
use crate::prelude::*;

/// The target's side, or `None` for `MPI_PROC_NULL`.
#[inline]
fn at(
    rank: c_int,
    displacement: Aint,
    count: impl Number,
    datatype: TypeHandle,
) -> Result<Option<At<'static>>> {
    let (count, Some(rank)) = (count.count()?, target(rank)?) else { return Ok(None) };
    let datatype = if count == 0 && datatype == MPI_DATATYPE_NULL { MPI_BYTE } else { datatype }.get()?;
    Ok(Some(At { rank, displacement, count, datatype }))
}

#[inline]
fn typed(address: Address, count: impl Number, datatype: TypeHandle) -> Result<Typed<'static>> {
    let buffer = datatype.buffer(address, count.count()?)?;
    Ok((buffer, if datatype == MPI_DATATYPE_NULL { MPI_BYTE } else { datatype }.get()?))
}

/// The address and the length of the target's bytes, if they are mapped here and nothing is unusual.
#[inline(always)]
fn reach<N: Number>(
    origin: Address,
    origin_count: N,
    origin_type: TypeHandle,
    rank: c_int,
    displacement: Aint,
    count: N,
    datatype: TypeHandle,
    win: WinHandle,
) -> Option<(Address, usize)> {
    (origin_type == datatype && origin_count.wide() == count.wide()).then_some(())?;
    let len = datatype.plain_len(origin, count.wide())?;
    Some((win.get_quickly()?.reach(rank as u32, displacement, len)?.1, len))
}

/// `memmove`, with no call for one word.
#[inline(always)]
unsafe fn copy(from: Address, to: Address, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { if len == 8 { from.copy_to(to, 8) } else { long_copy(from, to, len) } }
}

#[cold]
unsafe fn long_copy(from: Address, to: Address, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { from.copy_to(to, len) }
}

/// Changes one word with one instruction, if nothing is unusual.
#[inline(always)]
fn instruction(
    change: Change,
    operand: Address,
    old: Address,
    datatype: TypeHandle,
    rank: c_int,
    displacement: Aint,
    win: WinHandle,
) -> Option<()> {
    let operator = change.on_word(datatype.named()?)?;
    (operand.addr() >= FIRST_PAGE || change == Change::NONE).then_some(())?;
    // SAFETY: see above.
    unsafe { win.get_quickly()?.try_instruction(rank as u32, displacement, &operator, operand, old) }
}

/// The same for one value of any type, in any neighbour's memory.
#[inline(always)]
fn value(
    change: Change,
    operand: Address,
    old: Address,
    datatype: TypeHandle,
    rank: c_int,
    displacement: Aint,
    win: WinHandle,
) -> Option<()> {
    let operator = change.on(datatype.named()?).filter(|it| it.is_dense)?;
    (operand.addr() >= FIRST_PAGE || change == Change::NONE).then_some(())?;
    // SAFETY: see above.
    unsafe { win.get_quickly()?.try_value(rank as u32, displacement, operator, operand, old) }
}

/// Gives the operation just started a request.
fn give_request(rank: c_int, win: WinHandle, request: Out<RequestHandle>) -> Result {
    request.set(win.get()?.start_flush(target(rank)?)?.into());
    Ok(())
}

#[inline(always)]
pub fn quick_put<N: Number>(
    origin: Address,
    origin_count: N,
    origin_type: TypeHandle,
    rank: c_int,
    displacement: Aint,
    count: N,
    datatype: TypeHandle,
    win: WinHandle,
) -> Option<()> {
    let (target, len) = reach(origin, origin_count, origin_type, rank, displacement, count, datatype, win)?;
    // SAFETY: see above, and the target's bytes are in the window.
    unsafe { copy(origin, target, len) };
    Some(())
}

pub fn mpi_put<N: Number>(
    origin: Address,
    origin_count: N,
    origin_type: TypeHandle,
    rank: c_int,
    displacement: Aint,
    count: N,
    datatype: TypeHandle,
    win: WinHandle,
) -> Result {
    let (window, Some(at)) = (win.get()?, at(rank, displacement, count, datatype)?) else { return Ok(()) };
    // SAFETY: see above.
    Ok(unsafe { window.put(origin_type.buffer(origin, origin_count.count()?)?, at) }?)
}

pub fn mpi_rput<N: Number>(
    origin: Address,
    origin_count: N,
    origin_type: TypeHandle,
    rank: c_int,
    displacement: Aint,
    count: N,
    datatype: TypeHandle,
    win: WinHandle,
    request: Out<RequestHandle>,
) -> Result {
    mpi_put(origin, origin_count, origin_type, rank, displacement, count, datatype, win)?;
    give_request(rank, win, request)
}

#[inline(always)]
pub fn quick_get<N: Number>(
    origin: Address,
    origin_count: N,
    origin_type: TypeHandle,
    rank: c_int,
    displacement: Aint,
    count: N,
    datatype: TypeHandle,
    win: WinHandle,
) -> Option<()> {
    let (target, len) = reach(origin, origin_count, origin_type, rank, displacement, count, datatype, win)?;
    // SAFETY: see above, and the target's bytes are in the window.
    unsafe { copy(target, origin, len) };
    Some(())
}

pub fn mpi_get<N: Number>(
    origin: Address,
    origin_count: N,
    origin_type: TypeHandle,
    rank: c_int,
    displacement: Aint,
    count: N,
    datatype: TypeHandle,
    win: WinHandle,
) -> Result {
    let (window, Some(at)) = (win.get()?, at(rank, displacement, count, datatype)?) else { return Ok(()) };
    // SAFETY: see above.
    Ok(unsafe { window.get(origin_type.buffer(origin, origin_count.count()?)?, at) }?)
}

pub fn mpi_rget<N: Number>(
    origin: Address,
    origin_count: N,
    origin_type: TypeHandle,
    rank: c_int,
    displacement: Aint,
    count: N,
    datatype: TypeHandle,
    win: WinHandle,
    request: Out<RequestHandle>,
) -> Result {
    mpi_get(origin, origin_count, origin_type, rank, displacement, count, datatype, win)?;
    give_request(rank, win, request)
}

#[inline(always)]
pub fn quick_accumulate<N: Number>(
    origin: Address,
    origin_count: N,
    origin_type: TypeHandle,
    rank: c_int,
    displacement: Aint,
    count: N,
    datatype: TypeHandle,
    op: OpHandle,
    win: WinHandle,
) -> Option<()> {
    (origin_type == datatype && origin_count.wide() == 1 && count.wide() == 1 && op != MPI_NO_OP)
        .then_some(())?;
    instruction(op.common_change()?, origin, null_mut(), datatype, rank, displacement, win)
}

pub fn mpi_accumulate<N: Number>(
    origin: Address,
    origin_count: N,
    origin_type: TypeHandle,
    rank: c_int,
    displacement: Aint,
    count: N,
    datatype: TypeHandle,
    op: OpHandle,
    win: WinHandle,
) -> Result {
    let (window, change) = (win.get()?, op.change()?);
    if change == Change::NONE {
        return Err(fail!(MPI_ERR_OP, "MPI_NO_OP is for the accumulates that fetch"));
    }
    let is_one = origin_type == datatype && origin_count.wide() == 1 && count.wide() == 1;
    if is_one && value(change, origin, null_mut(), datatype, rank, displacement, win).is_some() {
        return Ok(());
    }
    let Some(at) = at(rank, displacement, count, datatype)? else { return Ok(()) };
    // SAFETY: see above.
    Ok(unsafe { window.accumulate(change, Some(typed(origin, origin_count, origin_type)?), None, at) }?)
}

pub fn mpi_raccumulate<N: Number>(
    origin: Address,
    origin_count: N,
    origin_type: TypeHandle,
    rank: c_int,
    displacement: Aint,
    count: N,
    datatype: TypeHandle,
    op: OpHandle,
    win: WinHandle,
    request: Out<RequestHandle>,
) -> Result {
    mpi_accumulate(origin, origin_count, origin_type, rank, displacement, count, datatype, op, win)?;
    give_request(rank, win, request)
}

pub fn mpi_get_accumulate<N: Number>(
    origin: Address,
    origin_count: N,
    origin_type: TypeHandle,
    result: Address,
    result_count: N,
    result_type: TypeHandle,
    rank: c_int,
    displacement: Aint,
    count: N,
    datatype: TypeHandle,
    op: OpHandle,
    win: WinHandle,
) -> Result {
    let (window, change) = (win.get()?, op.change()?);
    let Some(at) = at(rank, displacement, count, datatype)? else { return Ok(()) };
    let operand = (change != Change::NONE).then(|| typed(origin, origin_count, origin_type)).transpose()?;
    // SAFETY: see above.
    Ok(unsafe { window.accumulate(change, operand, Some(typed(result, result_count, result_type)?), at) }?)
}

pub fn mpi_rget_accumulate<N: Number>(
    origin: Address,
    origin_count: N,
    origin_type: TypeHandle,
    result: Address,
    result_count: N,
    result_type: TypeHandle,
    rank: c_int,
    displacement: Aint,
    count: N,
    datatype: TypeHandle,
    op: OpHandle,
    win: WinHandle,
    request: Out<RequestHandle>,
) -> Result {
    mpi_get_accumulate(
        origin,
        origin_count,
        origin_type,
        result,
        result_count,
        result_type,
        rank,
        displacement,
        count,
        datatype,
        op,
        win,
    )?;
    give_request(rank, win, request)
}

#[inline(always)]
pub fn quick_fetch_and_op(
    origin: Address,
    result: Address,
    datatype: TypeHandle,
    rank: c_int,
    displacement: Aint,
    op: OpHandle,
    win: WinHandle,
) -> Option<()> {
    (result.addr() >= FIRST_PAGE).then_some(())?;
    instruction(op.common_change()?, origin, result, datatype, rank, displacement, win)
}

pub fn mpi_fetch_and_op(
    origin: Address,
    result: Address,
    datatype: TypeHandle,
    rank: c_int,
    displacement: Aint,
    op: OpHandle,
    win: WinHandle,
) -> Result {
    if result.addr() >= FIRST_PAGE
        && value(op.change()?, origin, result, datatype, rank, displacement, win).is_some()
    {
        return Ok(());
    }
    require_predefined(datatype)?;
    mpi_get_accumulate::<c_int>(
        origin,
        1,
        datatype,
        result,
        1,
        datatype,
        rank,
        displacement,
        1,
        datatype,
        op,
        win,
    )
}

fn require_predefined(datatype: TypeHandle) -> Result {
    match datatype.is_permanent()? {
        true => Ok(()),
        false => Err(fail!(MPI_ERR_TYPE, "this call takes only a predefined datatype")),
    }
}

pub fn mpi_compare_and_swap(
    origin: Address,
    expected: Address,
    result: Address,
    datatype: TypeHandle,
    rank: c_int,
    displacement: Aint,
    win: WinHandle,
) -> Result {
    let window = win.get()?;
    require_predefined(datatype)?;
    let Some(at) = at(rank, displacement, 1 as c_int, datatype)? else { return Ok(()) };
    let ([new, old], mut both) = ([origin, expected].map(|value| datatype.buffer(value, 1)), [0_u8; 64]);
    let (size, start, result) = (at.datatype.size(), both.as_mut_ptr(), typed(result, 1 as c_int, datatype)?);
    // SAFETY: see above. No predefined type is longer than half of `both`, and those that can be compared are short
    // enough for it to be free at once.
    unsafe {
        new?.copy_to(&Buffer::contiguous(start, size), size);
        old?.copy_to(&Buffer::contiguous(start.add(size), size), size);
        if value(Change::COMPARE_SWAP, start, result.0.base(), datatype, rank, displacement, win).is_none() {
            let operand = (Buffer::contiguous(start, 2 * size), at.datatype);
            window.accumulate(Change::COMPARE_SWAP, Some(operand), Some(result), at)?;
        }
    }
    Ok(())
}
