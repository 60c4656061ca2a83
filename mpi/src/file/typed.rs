//! The safe API of files.

use std::fmt;
use std::io::SeekFrom;
use std::path::Path;

use super::access::{Access, Position};
use super::disk::Direction::{self, Read, Write};
use super::mode::Mode;
use super::representation::Elements;
use super::untyped::Untyped;
use super::view::FileView;
use crate::algorithms::Address;
use crate::datatype::{Data, DataMut};
use crate::error::Result;
use crate::requests::Promise;
use crate::{Communicator, Datatype, Group, Info, Owned, Request, lock};

/// A file that the ranks of a communicator have open.
///
/// Each rank has a [view](Self::set_view) of it, at first of all its bytes. A read gives the number of bytes that it
/// has put into memory, which is short only at the end of the file. If a *collective* call fails on one rank, it fails
/// on all.
///
/// Dropping it [closes](Self::close) it, which is *collective*. A failure to store the data is then a panic.
///
/// ```
/// use headway_mpi::Info;
/// use headway_mpi::file::{FileView, Mode};
///
/// let mpi = headway_mpi::init()?;
/// let world = mpi.world();
/// let mode = Mode::READ_WRITE | Mode::CREATE | Mode::DELETE_ON_CLOSE;
/// let file = world.open_file("squares.dat", mode, &Info::new())?;
/// file.set_view(FileView::of::<u64>(0), &Info::new())?;
/// let rank = world.rank() as u64;
/// file.write_all(rank, &(rank * rank))?;
///
/// let mut squares = vec![1_u64; world.size()];
/// file.read(0, &mut squares)?;
/// assert_eq!(squares[world.rank()], rank * rank);
/// file.close()?;
/// # Ok::<(), headway_mpi::Error>(())
/// ```
pub struct File {
    untyped: Untyped,
    is_closed: bool,
}

impl Communicator {
    /// Opens a file, with the hints in `info`. All ranks name the same one. *Collective.*
    pub fn open_file(&self, name: impl AsRef<Path>, mode: Mode, info: &Info) -> Result<File> {
        Ok(File { untyped: Untyped::open(self, Ok((name.as_ref(), mode, info)))?, is_closed: false })
    }
}

fn access(direction: Direction, is_collective: bool, position: Position, elements: Elements) -> Access {
    Access { direction, is_collective, position, elements: Ok(elements) }
}

fn source(data: &(impl Data + ?Sized)) -> Elements {
    let (base, count, datatype) = data.parts();
    Elements { base: Address(base.cast_mut()), count, datatype: datatype.clone() }
}

fn target(data: &mut (impl DataMut + ?Sized)) -> Elements {
    let (base, count, datatype) = data.parts_mut();
    Elements { base: Address(base), count, datatype: datatype.clone() }
}

impl File {
    /// Reads into the start of `data`.
    pub fn read(&self, at: impl Into<Position>, data: &mut (impl DataMut + ?Sized)) -> Result<usize> {
        // SAFETY: `data` is borrowed for the call.
        unsafe { self.untyped.run(access(Read, false, at.into(), target(data))) }
    }

    /// The same by all ranks, which is faster if their pieces are small and interleaved. *Collective.*
    pub fn read_all(&self, at: impl Into<Position>, data: &mut (impl DataMut + ?Sized)) -> Result<usize> {
        // SAFETY: as above.
        unsafe { self.untyped.run(access(Read, true, at.into(), target(data))) }
    }

    /// Writes all of `data`.
    pub fn write(&self, at: impl Into<Position>, data: &(impl Data + ?Sized)) -> Result {
        // SAFETY: as above.
        unsafe { self.untyped.run(access(Write, false, at.into(), source(data))) }.map(drop)
    }

    /// The same by all ranks, which is faster if their pieces are small and interleaved. *Collective.*
    pub fn write_all(&self, at: impl Into<Position>, data: &(impl Data + ?Sized)) -> Result {
        // SAFETY: as above.
        unsafe { self.untyped.run(access(Write, true, at.into(), source(data))) }.map(drop)
    }

    /// Starts a [`read`](Self::read). The request gives `data` back, with the number of bytes.
    pub fn start_read<B: Owned + DataMut>(
        &self,
        at: impl Into<Position>,
        mut data: B,
    ) -> Result<Request<(B, usize)>> {
        self.start(access(Read, false, at.into(), target(&mut data)), |len| (data, len))
    }

    /// Starts a [`read_all`](Self::read_all). At the shared pointer it first waits for all ranks. *Collective.*
    pub fn start_read_all<B: Owned + DataMut>(
        &self,
        at: impl Into<Position>,
        mut data: B,
    ) -> Result<Request<(B, usize)>> {
        self.start(access(Read, true, at.into(), target(&mut data)), |len| (data, len))
    }

    /// Starts a [`write`](Self::write). If that fails, so does the next sync or close, in case nobody waits.
    pub fn start_write<B: Owned>(&self, at: impl Into<Position>, data: B) -> Result<Request<B>> {
        self.start(access(Write, false, at.into(), source(&data)), |_| data)
    }

    /// The same for [`write_all`](Self::write_all). At the shared pointer it first waits for all ranks. *Collective.*
    pub fn start_write_all<B: Owned>(&self, at: impl Into<Position>, data: B) -> Result<Request<B>> {
        self.start(access(Write, true, at.into(), source(&data)), |_| data)
    }

    /// `give` owns the memory of the access.
    fn start<T: Send + 'static>(
        &self,
        access: Access,
        give: impl FnOnce(usize) -> T + Send + 'static,
    ) -> Result<Request<T>> {
        let promise = Promise::new();
        let kept = promise.clone();
        let then = move |outcome: &Result<usize>| *lock(&kept.made) = Some(outcome.clone().map(give));
        // SAFETY: `then` keeps the memory, which is on the heap.
        let id = unsafe { self.untyped.start(access, then) }?;
        Ok(Request::promised(self.untyped.communicator().engine(), id, promise))
    }

    /// Changes this rank's view and the hints, and puts both pointers at 0. *Collective.*
    pub fn set_view(&self, view: FileView, info: &Info) -> Result {
        self.untyped.set_view(Ok((view, info)))
    }

    /// This rank's view.
    pub fn view(&self) -> FileView {
        self.untyped.view()
    }

    /// The extent that `datatype` has in the view's representation.
    pub fn extent_of(&self, datatype: &Datatype) -> Result<isize> {
        self.untyped.extent_of(datatype)
    }

    /// The byte of the file at which a position of the view lies.
    pub fn byte_offset(&self, position: u64) -> Result<u64> {
        self.untyped.byte_offset(position)
    }

    /// Moves the individual pointer by etypes, and tells where to.
    pub fn seek(&self, to: SeekFrom) -> Result<u64> {
        self.untyped.seek(to)
    }

    /// The same for the shared pointer. *Collective.*
    pub fn seek_shared(&self, to: SeekFrom) -> Result<u64> {
        self.untyped.seek_shared(Ok(to))
    }

    /// Where the individual pointer stands.
    pub fn position(&self) -> Result<u64> {
        self.untyped.position()
    }

    /// Where the shared pointer stands.
    pub fn shared_position(&self) -> Result<u64> {
        self.untyped.shared_position()
    }

    /// Its length in bytes.
    pub fn size(&self) -> Result<u64> {
        self.untyped.size()
    }

    /// Cuts it, or adds zeros. *Collective.*
    pub fn set_size(&self, size: u64) -> Result {
        self.untyped.set_size(Ok(size))
    }

    /// Reserves storage for its first `size` bytes, and makes it at least that long. *Collective.*
    pub fn preallocate(&self, size: u64) -> Result {
        self.untyped.preallocate(Ok(size))
    }

    /// Whether each read and write is indivisible for the ranks of this file.
    pub fn is_atomic(&self) -> bool {
        self.untyped.is_atomic()
    }

    /// Changes that. *Collective.*
    pub fn set_atomic(&self, is_atomic: bool) -> Result {
        self.untyped.set_atomic(is_atomic)
    }

    /// The hints in force.
    pub fn info(&self) -> Result<Info> {
        self.untyped.info()
    }

    /// Changes those that `info` gives. *Collective.*
    pub fn set_info(&self, info: &Info) -> Result {
        self.untyped.set_info(Ok(info))
    }

    /// How it was opened.
    pub fn mode(&self) -> Mode {
        self.untyped.mode()
    }

    /// Its ranks, which are those of the communicator that opened it.
    pub fn group(&self) -> &Group {
        self.untyped.communicator().group()
    }

    /// Waits until all ranks' writes, the nonblocking ones too, are on the storage device. *Collective.*
    pub fn sync(&self) -> Result {
        self.untyped.sync()
    }

    /// [Syncs](Self::sync) and closes it. *Collective.*
    pub fn close(mut self) -> Result {
        self.is_closed = true;
        self.untyped.close()
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // A rank that unwinds must not wait for the others. Only storage's failures would go unseen here.
        if !self.is_closed
            && !std::thread::panicking()
            && let Err(why) = self.untyped.close()
            && matches!(
                why.class(),
                crate::ErrorClass::Io | crate::ErrorClass::NoSpace | crate::ErrorClass::Quota
            )
        {
            panic!("a dropped file has lost data: {why}; call `close` to handle this");
        }
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("File").field("path", &self.untyped.open.disk.path).finish_non_exhaustive()
    }
}
