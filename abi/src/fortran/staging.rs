//! Contiguous copies of array sections, for calls in which no datatype can describe a section.

use std::mem::MaybeUninit;
use std::ptr::{copy_nonoverlapping, with_exposed_provenance_mut};

use headway_mpi_internal::raw::Section;

use crate::objects::request::Staging;
use crate::prelude::*;

/// Aligned for any element.
type Memory = Vec<MaybeUninit<u128>>;

pub struct Staged {
    base: usize,
    section: Section,
    copy: Memory,
    /// What the copy last had in common with the section, if the call may write it. Only bytes that differ go
    /// back, since the program and other operations are free to change those that this call leaves alone.
    before: Option<Memory>,
}

impl Staged {
    /// The section at `base` must stay valid while this is used.
    pub fn new(base: Address, section: Section, written: bool) -> Result<Self> {
        let memory = || {
            let (mut memory, len) = (Memory::new(), section.size().div_ceil(size_of::<u128>()));
            memory.try_reserve_exact(len).map_err(|_| {
                fail!(
                    MPI_ERR_NO_MEM,
                    "there is no memory to copy an array section of {} bytes; pass a contiguous array",
                    section.size()
                )
            })?;
            memory.resize(len, MaybeUninit::uninit());
            Ok::<_, Failure>(memory)
        };
        let (copy, before) = (memory()?, written.then(memory).transpose()?);
        let mut staged = Self { base: base.expose_provenance(), section, copy, before };
        staged.copy_in();
        Ok(staged)
    }

    pub fn address(&mut self) -> Address {
        self.copy.as_mut_ptr().cast()
    }
}

impl Staging for Staged {
    fn copy_in(&mut self) {
        let (base, copy): (Address, _) = (with_exposed_provenance_mut(self.base), self.address());
        self.section.runs(0..self.section.size(), |packed, offset, len| {
            // SAFETY: the run lies in the program's section, and the copy has room for all runs.
            unsafe { copy_nonoverlapping(base.offset(offset), copy.add(packed), len) };
        });
        if let Some(before) = &mut self.before {
            before.copy_from_slice(&self.copy);
        }
    }

    fn copy_out(&mut self) {
        let (base, copy): (Address, _) = (with_exposed_provenance_mut(self.base), self.address());
        let Some(before) = self.before.as_mut().map(|before| before.as_mut_ptr().cast::<u8>()) else {
            return;
        };
        self.section.runs(0..self.section.size(), |packed, offset, len| {
            for index in 0..len {
                // SAFETY: as in `copy_in`, and the operation has finished with the copy.
                unsafe {
                    let byte = *copy.add(packed + index);
                    if before.add(packed + index).replace(byte) != byte {
                        *base.offset(offset).add(index) = byte;
                    }
                }
            }
        });
    }
}
