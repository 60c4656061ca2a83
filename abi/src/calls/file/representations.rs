//! Data representations of the program's own.

use std::sync::Arc;

use headway_mpi::datatype::Predefined;
use headway_mpi::{Error, ErrorClass};
use headway_mpi_internal::raw::Buffer;
use headway_mpi_internal::raw::file::{Batch, Converter, Direction, register};

use crate::prelude::*;

struct Registered {
    read: Callback,
    write: Callback,
    extent: Callback,
    state: usize,
}

fn refusal(failure: Failure) -> Error {
    Error::new(ErrorClass::Conversion, format_args!("in the data representation, {}", failure.cause()))
}

impl Converter for Registered {
    fn width(&self, basic: Predefined) -> headway_mpi::Result<usize> {
        let extent = self.extent.stored_extent(basic.into(), self.state).map_err(refusal)?;
        Ok(extent.try_into().unwrap_or(0))
    }

    fn needs_caller(&self) -> bool {
        true
    }

    unsafe fn convert(
        &self,
        direction: Direction,
        batch: &Batch<'_>,
        stored: &mut [u8],
    ) -> headway_mpi::Result {
        let function = if direction == Direction::Read { self.read } else { self.write };
        let (datatype, len) = (TypeHandle::hold(&batch.elements.datatype).map_err(refusal)?, stored.len());
        let (memory, stored) = (batch.elements.base.0, stored.as_mut_ptr());
        let converted = function.convert(memory, datatype, batch.count, stored, batch.position, self.state);
        if datatype.release().and(converted).map_err(refusal)? {
            return Ok(());
        }
        if batch.memory.len() != len {
            return Err(refusal(fail!(
                MPI_ERR_CONVERSION,
                "MPI_CONVERSION_FN_NULL needs the native extents"
            )));
        }
        let stored = Buffer::contiguous(stored, len);
        // SAFETY: the caller's promise, and the lengths are equal.
        unsafe {
            match direction {
                Direction::Read => stored.copy_to(&batch.memory, len),
                Direction::Write => batch.memory.copy_to(&stored, len),
            }
        }
        Ok(())
    }
}

pub fn mpi_register_datarep(
    name: Text,
    read: Callback,
    write: Callback,
    extent: Callback,
    state: Address,
) -> Result {
    let converter = Registered { read, write, extent: extent.required()?, state: state.expose_provenance() };
    Ok(register(&name.get()?, Arc::new(converter))?)
}

/// A batch's count fits either width, and is passed so that both can read it.
pub use mpi_register_datarep as mpi_register_datarep_c;
