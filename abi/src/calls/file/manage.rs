//! Opening and closing files, and all that is not a read or a write.
//!
//! A collective call hands a bad argument on as an error in the argument's place, which all ranks then get.

use std::io::SeekFrom;
use std::path::Path;

use headway_mpi::file::{self, FileView, Mode};
use headway_mpi_internal::raw::file::Untyped;

use crate::error::{Route, enter};
use crate::prelude::*;

pub(super) fn unsigned(value: Count, what: &str) -> Result<u64> {
    u64::try_from(value).map_err(|_| fail!(MPI_ERR_ARG, "the {what} {value} is negative"))
}

pub fn mpi_file_open(
    comm: CommHandle,
    name: Text,
    amode: c_int,
    info: InfoHandle,
    fh: Out<FileHandle>,
) -> Result {
    fh.set(MPI_FILE_NULL);
    let (communicator, given) = (comm.hold()?, pass(info.get().and_then(|info| Ok((name.os_str()?, info)))));
    let arguments = given.as_ref().map(|(name, info)| (Path::new(name), Mode::from_bits(amode as u32), info));
    fh.set(FileHandle::create(Untyped::open(&communicator, arguments.map_err(Clone::clone))?)?);
    Ok(())
}

pub(super) fn pass<T>(argument: Result<T>) -> headway_mpi::Result<T> {
    let class = |failure: &Failure| {
        zerocopy::try_transmute!(failure.number()).unwrap_or(headway_mpi::ErrorClass::Argument)
    };
    argument.map_err(|failure| headway_mpi::Error::new(class(&failure), failure.cause()))
}

pub fn mpi_file_close(fh: Out<FileHandle>) -> Result {
    let (handle, file) = (fh.get(), fh.get().get()?);
    let closed = file.close();
    if let Some((_, request)) = file.split().take() {
        file.communicator().engine().detach(request, ())?;
    }
    // The file's own handler must get a failure, so that comes before the handle's end.
    let code = enter(&"MPI_File_close", handle, || Ok(closed.clone()?));
    handle.remove();
    fh.set(MPI_FILE_NULL);
    match closed {
        Err(why) if code != MPI_SUCCESS => {
            Err(Failure::from(why).within(code).on(Route::Handler(MPI_ERRORS_RETURN, MPI_FILE_NULL.0)))
        }
        _ => Ok(()),
    }
}

pub fn mpi_file_delete(name: Text, info: InfoHandle) -> Result {
    info.get()?;
    Ok(file::delete(name.os_str()?)?)
}

pub fn mpi_file_sync(fh: FileHandle) -> Result {
    Ok(fh.get()?.sync()?)
}

pub fn mpi_file_get_size(fh: FileHandle, size: Out<Count>) -> Result {
    size.set(fh.get()?.size()? as Count);
    Ok(())
}

pub fn mpi_file_set_size(fh: FileHandle, size: Count) -> Result {
    Ok(fh.get()?.set_size(pass(unsigned(size, "size")))?)
}

pub fn mpi_file_preallocate(fh: FileHandle, size: Count) -> Result {
    Ok(fh.get()?.preallocate(pass(unsigned(size, "size")))?)
}

pub fn mpi_file_get_amode(fh: FileHandle, amode: Out<c_int>) -> Result {
    amode.set(fh.get()?.mode().bits() as c_int);
    Ok(())
}

pub fn mpi_file_get_group(fh: FileHandle, group: Out<GroupHandle>) -> Result {
    group.set(GroupHandle::create(fh.get()?.communicator().group().clone(), MPI_SESSION_NULL)?);
    Ok(())
}

pub fn mpi_file_get_info(fh: FileHandle, info: Out<InfoHandle>) -> Result {
    info.set(InfoHandle::create(fh.get()?.info()?)?);
    Ok(())
}

pub fn mpi_file_set_info(fh: FileHandle, info: InfoHandle) -> Result {
    Ok(fh.get()?.set_info(pass(info.get()).as_ref().map_err(Clone::clone))?)
}

pub fn mpi_file_get_atomicity(fh: FileHandle, flag: Out<c_int>) -> Result {
    flag.set(fh.get()?.is_atomic().into());
    Ok(())
}

pub fn mpi_file_set_atomicity(fh: FileHandle, flag: c_int) -> Result {
    Ok(fh.get()?.set_atomic(flag != 0)?)
}

pub fn mpi_file_set_view(
    fh: FileHandle,
    displacement: Count,
    etype: TypeHandle,
    filetype: TypeHandle,
    datarep: Text,
    info: InfoHandle,
) -> Result {
    /// `MPI_DISPLACEMENT_CURRENT`.
    const CURRENT: Count = -1;
    let view = || {
        Ok(FileView {
            displacement: (displacement != CURRENT)
                .then(|| unsigned(displacement, "displacement"))
                .transpose()?,
            etype: etype.committed()?.clone(),
            filetype: filetype.committed()?.clone(),
            representation: datarep.get()?.into_owned(),
        })
    };
    let info = pass(info.get());
    Ok(fh.get()?.set_view(pass(view()).and_then(|view| Ok((view, info.as_ref().map_err(Clone::clone)?))))?)
}

pub fn mpi_file_get_view(
    fh: FileHandle,
    displacement: Out<Count>,
    etype: Out<TypeHandle>,
    filetype: Out<TypeHandle>,
    datarep: TextOut,
) -> Result {
    let view = fh.get()?.view();
    datarep.set(&view.representation, MPI_MAX_DATAREP_STRING)?;
    displacement.set(view.displacement.unwrap_or(0) as Count);
    etype.set(TypeHandle::hold(&view.etype)?);
    filetype.set(TypeHandle::hold(&view.filetype)?);
    Ok(())
}

pub fn mpi_file_get_type_extent<N: Number>(fh: FileHandle, datatype: TypeHandle, extent: Out<N>) -> Result {
    let found = fh.get()?.extent_of(datatype.get()?)?;
    extent.set(N::narrow(found as i64).expect("both forms have 64 bits"));
    Ok(())
}

pub fn mpi_file_get_byte_offset(fh: FileHandle, offset: Count, displacement: Out<Count>) -> Result {
    displacement.set(fh.get()?.byte_offset(unsigned(offset, "offset")?)? as Count);
    Ok(())
}

pub fn mpi_file_get_position(fh: FileHandle, offset: Out<Count>) -> Result {
    offset.set(fh.get()?.position()? as Count);
    Ok(())
}

pub fn mpi_file_get_position_shared(fh: FileHandle, offset: Out<Count>) -> Result {
    offset.set(fh.get()?.shared_position()? as Count);
    Ok(())
}

fn seek_from(offset: Count, whence: c_int) -> Result<SeekFrom> {
    match whence {
        MPI_SEEK_SET => unsigned(offset, "offset").map(SeekFrom::Start),
        MPI_SEEK_CUR => Ok(SeekFrom::Current(offset)),
        MPI_SEEK_END => Ok(SeekFrom::End(offset)),
        _ => Err(fail!(MPI_ERR_ARG, "{whence} is not MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END")),
    }
}

pub fn mpi_file_seek(fh: FileHandle, offset: Count, whence: c_int) -> Result {
    Ok(fh.get()?.seek(seek_from(offset, whence)?).map(drop)?)
}

pub fn mpi_file_seek_shared(fh: FileHandle, offset: Count, whence: c_int) -> Result {
    Ok(fh.get()?.seek_shared(pass(seek_from(offset, whence))).map(drop)?)
}
