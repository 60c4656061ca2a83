//! Reads and writes. Each is a direction, a kind of position, alone or collective, and a way to end.

use headway_mpi::Datatype;
use headway_mpi::file::Position::{self, At, Individual, Shared};
use headway_mpi_internal::raw::collective;
use headway_mpi_internal::raw::file::Direction::{self, Read, Write};
use headway_mpi_internal::raw::file::{Access, Elements};

use super::manage::{pass, unsigned};
use crate::objects::outcome::Outcome;
use crate::prelude::*;

/// How a call ends.
enum Ending<'a> {
    Blocking(StatusOut<'a>),
    Nonblocking(Out<'a, RequestHandle>),
    /// In the function of this name.
    Split(&'static str),
}

fn access(
    fh: FileHandle,
    (direction, is_collective): (Direction, bool),
    position: Result<Position>,
    (base, count, datatype): (Address, Result<usize>, TypeHandle),
    ending: Ending<'_>,
) -> Result {
    let (file, at) = (fh.get()?, *position.as_ref().unwrap_or(&At(0)));
    let elements = position.and(count).and_then(|count| {
        let is_nothing = count == 0 && datatype == MPI_DATATYPE_NULL;
        let datatype = if is_nothing { Datatype::BYTE } else { datatype.check(base, count)?.clone() };
        Ok(Elements { base: collective::Address(base), count, datatype })
    });
    let access = Access { direction, is_collective, position: at, elements: pass(elements) };
    // SAFETY: the standard has the program keep the buffer until the access has ended.
    let start = |access| unsafe { file.start(access, |_| ()) };
    match ending {
        Ending::Blocking(status) => {
            // SAFETY: as above.
            let moved = unsafe { file.run(access) };
            status.set(CStatus::new(MPI_ANY_SOURCE, MPI_ANY_TAG, *moved.as_ref().unwrap_or(&0)));
            moved?;
        }
        Ending::Nonblocking(request) => {
            request.set(MPI_REQUEST_NULL);
            request.set(start(access)?.into());
        }
        Ending::Split(end) => {
            if let Some((other, _)) = *file.split() {
                return Err(fail!(
                    MPI_ERR_IO,
                    "the file has a split collective under way; call {other} first"
                ));
            }
            let request = start(access)?;
            *file.split() = Some((end, request));
        }
    }
    Ok(())
}

fn end(fh: FileHandle, name: &str, status: StatusOut) -> Result {
    let file = fh.get()?;
    let begun = file.split().take_if(|(end, _)| *end == name);
    let (_, request) =
        begun.ok_or_else(|| fail!(MPI_ERR_IO, "the file has begun no such split collective"))?;
    Outcome::from(file.communicator().engine().wait(request)?).give(status)
}

/// Each line gives a blocking function's way and position, and then the names of its forms.
macro_rules! accesses {
    ($($way:expr, $at:tt: $blocking:ident $(, $nonblocking:ident)? $(; $begin:ident $end:ident $name:literal)?.)*) => {$(
        accesses!(@one $blocking, $way, $at, (status: StatusOut), Ending::Blocking(status));
        $(accesses!(@one $nonblocking, $way, $at, (request: Out<RequestHandle>), Ending::Nonblocking(request));)?
        $(
            accesses!(@one $begin, $way, $at, (), Ending::Split($name));

            pub fn $end(fh: FileHandle, _buffer: Address, status: StatusOut) -> Result {
                end(fh, $name, status)
            }
        )?
    )*};
    (@one $function:ident, $way:expr, At, ($($last:tt)*), $ending:expr) => {
        pub fn $function(
            fh: FileHandle, offset: Count, buffer: Address, count: impl Number, datatype: TypeHandle, $($last)*
        ) -> Result {
            access(fh, $way, unsigned(offset, "offset").map(At), (buffer, count.count(), datatype), $ending)
        }
    };
    (@one $function:ident, $way:expr, $pointer:ident, ($($last:tt)*), $ending:expr) => {
        pub fn $function(fh: FileHandle, buffer: Address, count: impl Number, datatype: TypeHandle, $($last)*) -> Result {
            access(fh, $way, Ok($pointer), (buffer, count.count(), datatype), $ending)
        }
    };
}

const ALONE: bool = false;
const ALL: bool = true;

accesses! {
    (Read, ALONE), At: mpi_file_read_at, mpi_file_iread_at.
    (Read, ALONE), Individual: mpi_file_read, mpi_file_iread.
    (Read, ALONE), Shared: mpi_file_read_shared, mpi_file_iread_shared.
    (Read, ALL), At: mpi_file_read_at_all, mpi_file_iread_at_all;
        mpi_file_read_at_all_begin mpi_file_read_at_all_end "MPI_File_read_at_all_end" .
    (Read, ALL), Individual: mpi_file_read_all, mpi_file_iread_all;
        mpi_file_read_all_begin mpi_file_read_all_end "MPI_File_read_all_end" .
    (Read, ALL), Shared: mpi_file_read_ordered;
        mpi_file_read_ordered_begin mpi_file_read_ordered_end "MPI_File_read_ordered_end" .
    (Write, ALONE), At: mpi_file_write_at, mpi_file_iwrite_at.
    (Write, ALONE), Individual: mpi_file_write, mpi_file_iwrite.
    (Write, ALONE), Shared: mpi_file_write_shared, mpi_file_iwrite_shared.
    (Write, ALL), At: mpi_file_write_at_all, mpi_file_iwrite_at_all;
        mpi_file_write_at_all_begin mpi_file_write_at_all_end "MPI_File_write_at_all_end" .
    (Write, ALL), Individual: mpi_file_write_all, mpi_file_iwrite_all;
        mpi_file_write_all_begin mpi_file_write_all_end "MPI_File_write_all_end" .
    (Write, ALL), Shared: mpi_file_write_ordered;
        mpi_file_write_ordered_begin mpi_file_write_ordered_end "MPI_File_write_ordered_end" .
}
