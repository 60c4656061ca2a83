//! The calls that open and close a window's epochs, and that complete its operations.

use headway_mpi_internal::raw::window::Lock;

use crate::args::envelope::target;
use crate::prelude::*;

/// Whether the assertions leave out `mode`.
fn lacks(assertions: c_int, mode: c_int) -> Result<bool> {
    const ALL: c_int =
        MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED;
    match assertions & !ALL {
        0 => Ok(assertions & mode == 0),
        _ => Err(fail!(
            MPI_ERR_ASSERT,
            "{assertions} is not made of a window's MPI_MODE_ constants; 0 is always right"
        )),
    }
}

pub fn mpi_win_fence(assertions: c_int, win: WinHandle) -> Result {
    Ok(win.get()?.fence(lacks(assertions, MPI_MODE_NOSUCCEED)?)?)
}

pub fn mpi_win_post(group: GroupHandle, assertions: c_int, win: WinHandle) -> Result {
    let window = win.get()?;
    Ok(window.post(&window.ranks_of(group.get()?)?, lacks(assertions, MPI_MODE_NOCHECK)?)?)
}

pub fn mpi_win_start(group: GroupHandle, assertions: c_int, win: WinHandle) -> Result {
    let window = win.get()?;
    Ok(window.start_access(&window.ranks_of(group.get()?)?, lacks(assertions, MPI_MODE_NOCHECK)?)?)
}

pub fn mpi_win_complete(win: WinHandle) -> Result {
    Ok(win.get()?.end_access()?)
}

pub fn mpi_win_wait(win: WinHandle) -> Result {
    Ok(win.get()?.end_exposure(true).map(drop)?)
}

pub fn mpi_win_test(win: WinHandle, flag: Out<c_int>) -> Result {
    flag.set(win.get()?.end_exposure(false)?.into());
    Ok(())
}

pub fn mpi_win_lock(kind: c_int, rank: c_int, assertions: c_int, win: WinHandle) -> Result {
    let window = win.get()?;
    let lock = match kind {
        MPI_LOCK_SHARED => Lock::Shared,
        MPI_LOCK_EXCLUSIVE => Lock::Exclusive,
        _ => return Err(fail!(MPI_ERR_LOCKTYPE, "{kind} is neither MPI_LOCK_SHARED nor MPI_LOCK_EXCLUSIVE")),
    };
    let lock = lacks(assertions, MPI_MODE_NOCHECK)?.then_some(lock);
    Ok(target(rank)?.map_or(Ok(()), |rank| window.lock(rank, lock))?)
}

pub fn mpi_win_unlock(rank: c_int, win: WinHandle) -> Result {
    let window = win.get()?;
    Ok(target(rank)?.map_or(Ok(()), |rank| window.unlock(rank))?)
}

pub fn mpi_win_lock_all(assertions: c_int, win: WinHandle) -> Result {
    Ok(win.get()?.lock_all(lacks(assertions, MPI_MODE_NOCHECK)?)?)
}

pub fn mpi_win_unlock_all(win: WinHandle) -> Result {
    Ok(win.get()?.unlock_all()?)
}

fn flush(rank: c_int, win: WinHandle, confirms: bool) -> Result {
    let window = win.get()?;
    Ok(target(rank)?.map_or(Ok(()), |rank| window.flush(Some(rank), confirms))?)
}

#[inline(always)]
pub fn quick_win_flush(rank: c_int, win: WinHandle) -> Option<()> {
    win.get_quickly()?.try_flush(rank as u32, true)
}

pub fn mpi_win_flush(rank: c_int, win: WinHandle) -> Result {
    flush(rank, win, true)
}

#[inline(always)]
pub fn quick_win_flush_local(rank: c_int, win: WinHandle) -> Option<()> {
    win.get_quickly()?.try_flush(rank as u32, false)
}

pub fn mpi_win_flush_local(rank: c_int, win: WinHandle) -> Result {
    flush(rank, win, false)
}

pub fn mpi_win_flush_all(win: WinHandle) -> Result {
    Ok(win.get()?.flush(None, true)?)
}

pub fn mpi_win_flush_local_all(win: WinHandle) -> Result {
    Ok(win.get()?.flush(None, false)?)
}

pub fn mpi_win_sync(win: WinHandle) -> Result {
    win.get()?.sync();
    Ok(())
}
