//! Making and freeing windows, and what can be asked of them.

use headway_mpi_internal::raw::{Flavor, UntypedWindow};

use crate::args::FIRST_PAGE;
use crate::args::envelope::target;
use crate::prelude::*;

fn length(size: Aint) -> Result<usize> {
    usize::try_from(size).map_err(|_| fail!(MPI_ERR_SIZE, "the size {size} is negative"))
}

fn require_memory(base: Address, size: Aint) -> Result {
    match size > 0 && base.addr() < FIRST_PAGE {
        true => Err(fail!(MPI_ERR_BASE, "the base of {size} bytes is a null pointer")),
        false => Ok(()),
    }
}

/// Returns this rank's base.
fn make(
    flavor: Flavor,
    size: Aint,
    unit: i64,
    info: InfoHandle,
    comm: CommHandle,
    win: Out<WinHandle>,
) -> Result<Address> {
    win.set(MPI_WIN_NULL);
    let (communicator, len) = (comm.hold()?, length(size)?);
    let steps = usize::try_from(unit).ok().filter(|&unit| unit > 0);
    let unit = steps.ok_or_else(|| fail!(MPI_ERR_DISP, "the displacement unit {unit} is not positive"))?;
    // SAFETY: the standard has the program keep its memory until the window is freed.
    let window = unsafe { UntypedWindow::new(&communicator, flavor, len, unit, &info.get()?) }?;
    let base = window.own().base;
    win.set(WinHandle::create(window)?);
    Ok(base)
}

pub fn mpi_win_create(
    base: Address,
    size: Aint,
    unit: impl Number,
    info: InfoHandle,
    comm: CommHandle,
    win: Out<WinHandle>,
) -> Result {
    // A window on MPI_BOTTOM takes addresses as displacements, as programs did before there were dynamic ones.
    make(Flavor::Created(base), size, unit.wide(), info, comm, win).map(drop)
}

pub fn mpi_win_allocate(
    size: Aint,
    unit: impl Number,
    info: InfoHandle,
    comm: CommHandle,
    base: Out<Address>,
    win: Out<WinHandle>,
) -> Result {
    make(Flavor::Allocated, size, unit.wide(), info, comm, win).map(|made| base.set(made))
}

pub fn mpi_win_allocate_shared(
    size: Aint,
    unit: impl Number,
    info: InfoHandle,
    comm: CommHandle,
    base: Out<Address>,
    win: Out<WinHandle>,
) -> Result {
    make(Flavor::Shared, size, unit.wide(), info, comm, win).map(|made| base.set(made))
}

pub fn mpi_win_create_dynamic(info: InfoHandle, comm: CommHandle, win: Out<WinHandle>) -> Result {
    make(Flavor::Dynamic, 0, 1, info, comm, win).map(drop)
}

pub fn mpi_win_free(win: Out<WinHandle>) -> Result {
    let (handle, window) = (win.get(), win.get().share()?);
    window.require_no_epoch()?;
    window.attributes.clear(handle.0)?;
    window.close()?;
    handle.remove();
    win.set(MPI_WIN_NULL);
    Ok(())
}

pub fn mpi_win_attach(win: WinHandle, base: Address, size: Aint) -> Result {
    let window = win.get()?;
    require_memory(base, size)?;
    // SAFETY: the standard has the program keep the memory until it is detached.
    Ok(unsafe { window.attach(base, length(size)?) }?)
}

pub fn mpi_win_detach(win: WinHandle, base: Address) -> Result {
    Ok(win.get()?.detach(base)?)
}

pub fn mpi_win_shared_query<N: Number>(
    win: WinHandle,
    rank: c_int,
    size: Out<Aint>,
    unit: Out<N>,
    base: Out<Address>,
) -> Result {
    let window = win.get()?;
    if window.flavor() == Flavor::Dynamic {
        return Err(fail!(MPI_ERR_RMA_FLAVOR, "a dynamic window has no shared memory"));
    }
    let part = match rank {
        // The lowest rank that has any memory, which may be one that is no neighbour.
        MPI_PROC_NULL => (0..).map_while(|rank| window.part(rank)).find(|part| part.len > 0),
        _ => window.check_rank(target(rank)?.unwrap_or(0)).map(|()| window.part(rank as u32))?,
    };
    let steps = part.unwrap_or(window.own()).unit as i64;
    let narrow = N::narrow(steps);
    unit.set(
        narrow.ok_or_else(|| {
            fail!(MPI_ERR_VALUE_TOO_LARGE, "the unit is {steps}; call MPI_Win_shared_query_c")
        })?,
    );
    let mapped = part.filter(|part| part.is_mapped);
    size.set(mapped.map_or(0, |part| part.len as Aint));
    base.set(
        mapped.filter(|part| part.len > 0 || window.is_contiguous()).map_or(MPI_BOTTOM, |part| part.base),
    );
    Ok(())
}

pub fn mpi_win_get_group(win: WinHandle, group: Out<GroupHandle>) -> Result {
    group.set(GroupHandle::create(win.get()?.communicator().group().clone(), MPI_SESSION_NULL)?);
    Ok(())
}

pub fn mpi_win_set_info(win: WinHandle, info: InfoHandle) -> Result {
    Ok(win.get()?.set_info(&info.get()?)?)
}

pub fn mpi_win_get_info(win: WinHandle, info: Out<InfoHandle>) -> Result {
    info.set(InfoHandle::create(win.get()?.info())?);
    Ok(())
}

pub fn mpi_win_set_name(win: WinHandle, name: Text) -> Result {
    win.get()?.set_name(name.get()?.trim_end_matches(' '));
    Ok(())
}

pub fn mpi_win_get_name(win: WinHandle, name: TextOut, length: Out<c_int>) -> Result {
    let text = if win == MPI_WIN_NULL { "MPI_WIN_NULL".into() } else { win.get()?.name() };
    length.set(name.set(&text, MPI_MAX_OBJECT_NAME)?);
    Ok(())
}
