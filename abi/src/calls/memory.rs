//! Memory that stays registered with the network.

use std::collections::BTreeMap;
use std::mem::MaybeUninit;
use std::sync::Mutex;

use headway_mpi::Memory;
use headway_mpi_internal::raw::MEMORY_ALIGNMENT;

use crate::prelude::*;
use crate::process;

/// By address.
static ALLOCATED: Mutex<BTreeMap<usize, Memory<MaybeUninit<u8>>>> = Mutex::new(BTreeMap::new());

pub fn mpi_alloc_mem(size: Aint, info: InfoHandle, address: Out<Address>) -> Result {
    let size = usize::try_from(size).map_err(|_| fail!(MPI_ERR_ARG, "the size {size} is negative"))?;
    let info = info.get()?;
    let text = info.hint(MEMORY_ALIGNMENT).unwrap_or("1");
    let alignment = text.parse::<usize>().ok().filter(|alignment| alignment.is_power_of_two());
    let alignment = alignment
        .ok_or_else(|| fail!(MPI_ERR_INFO_VALUE, "{MEMORY_ALIGNMENT} is {text:?}; use a power of two"))?;
    require_room(0, "allocate more")?;
    let mut memory = process::mpi()?.allocate_bytes(size, alignment)?;
    address.set(memory.as_mut_ptr().cast());
    lock(&ALLOCATED).insert(address.get().addr(), memory);
    Ok(())
}

pub fn mpi_free_mem(address: Address) -> Result {
    let memory = lock(&ALLOCATED).remove(&address.addr());
    if memory.is_none() && !address.is_null() {
        return Err(fail!(MPI_ERR_BASE, "{address:p} is not from MPI_Alloc_mem, or has been freed"));
    }
    Ok(())
}
