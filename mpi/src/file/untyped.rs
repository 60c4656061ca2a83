//! A file as the standard has it: its opening and its end, and all that is not a read or a write.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::SeekFrom;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::disk::{self, Disk};
use super::hints::Hints;
use super::mode::Mode;
use super::representation;
use super::shared::Shared;
use super::view::{FileView, View};
use super::worker::Worker;
use crate::algorithms::{Meeting, Name, finish};
use crate::error::{Error, Result, error};
use crate::{Communicator, Datatype, Info, lock};

/// An open file.
///
/// A collective method takes its arguments as a `Result`, so that a rank whose own are bad still tells the others.
pub struct Untyped {
    pub(super) open: Arc<Open>,
    pub(super) state: Mutex<State>,
    /// Apart, since a collective access waits for other ranks and an independent one must not.
    pub(super) independent: Worker,
    pub(super) collective: Worker,
    mode: Mode,
}

/// What accesses under way share with the file.
pub(super) struct Open {
    pub disk: Disk,
    pub shared: Shared,
    /// Failures of nonblocking writes that the program may not have seen.
    pub unreported: Mutex<Vec<Error>>,
}

#[derive(Clone)]
pub(super) struct State {
    pub view: Arc<View>,
    pub hints: Hints,
    pub is_atomic: bool,
    /// The individual pointer, in etypes.
    pub position: u64,
}

/// Every rank's word, unless a rank has an error in its place.
pub(super) fn words_of_all(meeting: &Meeting, own: Result<u64>) -> Result<Vec<u64>> {
    let own = own.inspect_err(|why| meeting.fail(why)).unwrap_or(0);
    let all = finish(meeting.allgather_bytes(&own.to_ne_bytes()));
    meeting.outcome().map(|()| crate::decoded(&all).collect())
}

/// Waits for all ranks. It fails unless all have their `own`, with the same `key`, which is `what`.
fn agree<T, K: Hash>(meeting: &Meeting, own: Result<T>, what: &str, key: impl FnOnce(&T) -> K) -> Result<T> {
    let mut hasher = DefaultHasher::new();
    let hash = own.as_ref().map(|own| key(own).hash(&mut hasher)).map(|()| hasher.finish());
    let all = words_of_all(meeting, hash.map_err(Error::clone))?;
    match all.iter().position(|&hash| hash != all[0]) {
        Some(rank) => Err(error!(NotSame, "ranks 0 and {rank} differ in {what}, which must be the same")),
        None => own,
    }
}

/// Waits for all ranks, and fails if any has.
fn join<T>(meeting: &Meeting, own: Result<T>) -> Result<T> {
    agree(meeting, own, "nothing", |_| ())
}

/// Has rank 0 `act`, and gives all ranks its outcome.
pub(super) fn at_root(meeting: &Meeting, rank: usize, act: impl FnOnce() -> Result<u64>) -> Result<u64> {
    let word = if rank == 0 { act().inspect_err(|why| meeting.fail(why)).unwrap_or(0) } else { 0 };
    let word = finish(meeting.broadcast_bytes(word.to_ne_bytes().into(), 0));
    meeting.outcome().map(|()| crate::decoded(&word).next().unwrap_or(0))
}

impl Untyped {
    /// Opens the file of this name. *Collective.*
    pub fn open(parent: &Communicator, arguments: Result<(&Path, Mode, &Info)>) -> Result<Self> {
        parent.require_intra("open a file")?;
        let (meeting, rank) = (parent.team().blocking_meeting(Name::FileOpen), parent.rank());
        let own = arguments.and_then(|(name, mode, info)| {
            mode.check()?;
            Ok((name, mode, Hints::new(parent.size()).changed(info)?))
        });
        let (name, mode, hints) = agree(&meeting, own, "the access mode", |own| own.1.bits())?;
        let mut first = None;
        let position = at_root(&meeting, rank, || {
            let disk = first.insert(Disk::open(name, mode, Some(hints.permissions))?);
            if mode.contains(Mode::APPEND) { disk.size() } else { Ok(0) }
        });
        let disk = position.clone().and_then(|_| first.map_or_else(|| Disk::open(name, mode, None), Ok));
        let (disk, position, shared) = (join(&meeting, disk)?, position?, Shared::new(parent)?);
        if position > 0 {
            at_root(&meeting, rank, || shared.replace(position))?;
        }
        shared.window.set_name(&format!("of the file {}", name.display()));
        shared.window.communicator().set_name(&format!("the file {}", name.display()));
        let bytes = FileView { etype: Datatype::BYTE, filetype: Datatype::BYTE, ..FileView::of::<u8>(0) };
        Ok(Self {
            open: Arc::new(Open { disk, shared, unreported: Mutex::default() }),
            state: Mutex::new(State {
                view: Arc::new(View::new(bytes, true)?),
                hints,
                is_atomic: false,
                position,
            }),
            independent: Worker::default(),
            collective: Worker::default(),
            mode,
        })
    }

    /// Its own communicator, which has its ranks.
    pub fn communicator(&self) -> &Communicator {
        self.open.shared.window.communicator()
    }

    pub(super) fn meeting(&self, name: Name) -> Meeting {
        self.communicator().team().blocking_meeting(name)
    }

    fn at_root(&self, meeting: &Meeting, act: impl FnOnce() -> Result<u64>) -> Result<u64> {
        at_root(meeting, self.communicator().rank(), act)
    }

    /// How it was opened.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    pub(super) fn require_writable(&self) -> Result {
        match self.mode.contains(Mode::READ) {
            true => Err(error!(ReadOnly, "{:?} is open only for reading", self.open.disk.path)),
            false => Ok(()),
        }
    }

    pub(super) fn require_random_access(&self) -> Result {
        match self.mode.contains(Mode::SEQUENTIAL) {
            true => {
                Err(error!(Unsupported, "a file opened with MPI_MODE_SEQUENTIAL has only its shared pointer"))
            }
            false => Ok(()),
        }
    }

    /// Waits for this rank's nonblocking accesses, and gives the failure of a write that nobody has seen.
    fn settle(&self) -> Result {
        let engine = self.communicator().engine();
        self.independent.drain(engine).and(self.collective.drain(engine))?;
        lock(&self.open.unreported).drain(..).next().map_or(Ok(()), Err)
    }

    /// Notes that the program has seen the failure with this text, so that no sync reports it again.
    pub fn note_reported(&self, text: &str) {
        lock(&self.open.unreported).retain(|failure| failure.to_string() != text);
    }

    /// Waits until all ranks' writes are on the storage device. *Collective.*
    pub fn sync(&self) -> Result {
        join(&self.meeting(Name::FileSync), self.settle().and(self.open.disk.sync()))
    }

    /// Syncs or deletes the file, after which it can be dropped even if that has failed. *Collective.*
    pub fn close(&self) -> Result {
        let (meeting, is_kept) = (self.meeting(Name::FileClose), !self.mode.contains(Mode::DELETE_ON_CLOSE));
        let own = self.settle().and(if is_kept { self.open.disk.sync() } else { Ok(()) });
        self.independent.stop();
        self.collective.stop();
        let closed = join(&meeting, own);
        if is_kept {
            return closed;
        }
        closed.and(self.at_root(&meeting, || disk::delete(&self.open.disk.path).map(|()| 0)).map(drop))
    }

    /// Its length in bytes.
    pub fn size(&self) -> Result<u64> {
        self.open.disk.size()
    }

    /// Cuts it, or adds zeros. *Collective.*
    pub fn set_size(&self, size: Result<u64>) -> Result {
        self.resize(Name::FileSetSize, size, Disk::set_size)
    }

    /// Reserves storage for its first bytes, and makes it at least that long. *Collective.*
    pub fn preallocate(&self, size: Result<u64>) -> Result {
        self.resize(Name::FilePreallocate, size, Disk::preallocate)
    }

    fn resize(&self, name: Name, size: Result<u64>, change: fn(&Disk, u64) -> Result) -> Result {
        let (meeting, own) = (self.meeting(name), self.require_writable().and(size));
        let size = agree(&meeting, own, "the size", |&size| size)?;
        self.at_root(&meeting, || change(&self.open.disk, size).map(|()| 0)).map(drop)
    }

    /// The hints in force.
    pub fn info(&self) -> Result<Info> {
        let mut info = lock(&self.state).hints.info()?;
        // A name may be too long for a value.
        let _ = info.set("filename", &self.open.disk.name.to_string_lossy());
        Ok(info)
    }

    /// Changes those that `info` gives. *Collective.*
    pub fn set_info(&self, info: Result<&Info>) -> Result {
        let own = info.and_then(|info| lock(&self.state).hints.changed(info));
        let hints = join(&self.meeting(Name::FileSetInfo), own)?;
        lock(&self.state).hints = hints;
        Ok(())
    }

    fn current_view(&self) -> Arc<View> {
        lock(&self.state).view.clone()
    }

    /// This rank's view.
    pub fn view(&self) -> FileView {
        self.current_view().given.clone()
    }

    /// Changes the view and the hints, and puts both pointers at 0. *Collective.*
    pub fn set_view(&self, arguments: Result<(FileView, &Info)>) -> Result {
        let own = arguments.and_then(|(given, info)| {
            if given.displacement.is_none() && !self.mode.contains(Mode::SEQUENTIAL) {
                return Err(error!(Argument, "MPI_DISPLACEMENT_CURRENT is only for MPI_MODE_SEQUENTIAL"));
            }
            Ok((View::new(given, !self.mode.contains(Mode::READ))?, lock(&self.state).hints.changed(info)?))
        });
        let meeting = self.meeting(Name::FileSetView);
        let name = |own: &(View, _)| own.0.given.representation.trim().to_ascii_lowercase();
        let (mut view, hints) = agree(&meeting, own, "the data representation", name)?;
        let shared = self.at_root(&meeting, || self.open.shared.replace(0))?;
        if view.given.displacement.is_none() {
            view.given.displacement = Some(self.byte_offset(shared)?);
        }
        let mut state = lock(&self.state);
        (state.view, state.hints, state.position) = (Arc::new(view), hints, 0);
        Ok(())
    }

    /// The extent that `datatype` has in the view's representation.
    pub fn extent_of(&self, datatype: &Datatype) -> Result<isize> {
        Ok(representation::stored(self.current_view().converter.as_deref(), datatype)?.extent())
    }

    /// The byte of the file at which a position of the view lies.
    pub fn byte_offset(&self, position: u64) -> Result<u64> {
        let view = self.current_view();
        Ok(view.offset(view.places(position, 1)?.start))
    }

    /// Whether each access is indivisible.
    pub fn is_atomic(&self) -> bool {
        lock(&self.state).is_atomic
    }

    /// Changes that. *Collective.*
    pub fn set_atomic(&self, is_atomic: bool) -> Result {
        agree(&self.meeting(Name::FileSetAtomicity), Ok(is_atomic), "the flag", |&flag| flag)?;
        lock(&self.state).is_atomic = is_atomic;
        Ok(())
    }

    /// Where the individual pointer stands.
    pub fn position(&self) -> Result<u64> {
        self.require_random_access().map(|()| lock(&self.state).position)
    }

    /// Where the shared pointer stands.
    pub fn shared_position(&self) -> Result<u64> {
        self.open.shared.advance(0)
    }

    fn target(&self, to: SeekFrom, current: impl FnOnce() -> Result<u64>) -> Result<u64> {
        let (from, by) = match to {
            SeekFrom::Start(position) => (position, 0),
            SeekFrom::Current(by) => (current()?, by),
            SeekFrom::End(by) => (self.current_view().end_of(self.size()?), by),
        };
        let position = from.checked_add_signed(by).filter(|&it| i64::try_from(it).is_ok());
        position.ok_or_else(|| error!(Argument, "a seek by {by} from position {from} leaves the view"))
    }

    /// Moves the individual pointer, and tells where to.
    pub fn seek(&self, to: SeekFrom) -> Result<u64> {
        let current = self.position()?;
        self.target(to, || Ok(current)).inspect(|&position| lock(&self.state).position = position)
    }

    /// Moves the shared pointer, and tells where to. *Collective.*
    pub fn seek_shared(&self, to: Result<SeekFrom>) -> Result<u64> {
        let (meeting, own) = (self.meeting(Name::FileSeekShared), self.require_random_access().and(to));
        let to = agree(&meeting, own, "where to seek", |to| format!("{to:?}"))?;
        self.at_root(&meeting, || {
            let position = self.target(to, || self.shared_position())?;
            self.open.shared.replace(position).map(|_| position)
        })
    }
}
