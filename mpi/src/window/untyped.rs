//! A window of bytes, as the standard has it: its making and its end, and operations by datatype.

use std::hash::{BuildHasher, RandomState};
use std::ops::Deref;
use std::sync::Mutex;

use headway_engine::Buffer;
use headway_engine::window::{self, Access, Description, Operator};

use super::hints;
use super::parts::{self, Flavor, Wish};
use crate::algorithms::{Barrier, Name, finish};
use crate::datatype::{Datatype, Predefined};
use crate::error::{Result, error};
use crate::op::change::{self, Change};
use crate::{Communicator, Group, Info, lock};

/// In a window of more ranks, locking all takes the lock of a rank on another host when it is first accessed.
const EAGER_LOCKS: u32 = if cfg!(test) { 3 } else { 128 };

/// A window. It derefs to the engine's, for all that needs neither datatypes nor collectives.
pub struct Untyped {
    window: window::Window,
    /// A duplicate of its own.
    communicator: Communicator,
    flavor: Flavor,
    hints: Mutex<Info>,
}

/// The target's side of an operation.
#[derive(Clone, Copy)]
pub struct At<'a> {
    /// Whose part.
    pub rank: u32,
    /// In that rank's units.
    pub displacement: isize,
    /// How many elements lie there.
    pub count: usize,
    /// Their type.
    pub datatype: &'a Datatype,
}

/// Local memory, and the type that describes it.
pub type Typed<'a> = (Buffer, &'a Datatype);

impl Deref for Untyped {
    type Target = window::Window;

    #[inline(always)]
    fn deref(&self) -> &window::Window {
        &self.window
    }
}

impl Untyped {
    /// Makes a window in which this rank has `len` bytes, which others count in steps of `unit`. *Collective.*
    ///
    /// # Safety
    /// Memory that is given must stay valid until [`close`](Self::close) has succeeded.
    pub unsafe fn new(
        parent: &Communicator,
        flavor: Flavor,
        len: usize,
        unit: usize,
        info: &Info,
    ) -> Result<Self> {
        parent.require_intra("have a window")?;
        let name = match flavor {
            Flavor::Created(_) => Name::WinCreate,
            Flavor::Allocated => Name::WinAllocate,
            Flavor::Shared => Name::WinAllocateShared,
            Flavor::Dynamic => Name::WinCreateDynamic,
        };
        let communicator = parent.private_duplicate(name)?;
        communicator.set_name("an unnamed window");
        let (engine, team, group) =
            (communicator.engine(), communicator.team(), communicator.group().clone());
        let (rank, size) = (communicator.rank() as u32, communicator.size() as u32);
        let everybody = team.blocking_meeting(name);
        let id = finish(everybody.broadcast_bytes(RandomState::new().hash_one(()).to_le_bytes().into(), 0));

        let hints = hints::defaults().and_then(|defaults| hints::changed(defaults, info, true));
        let hints = hints.inspect_err(|why| everybody.fail(why)).unwrap_or_default();
        let follows = hints::are_contiguous(flavor, &hints);
        let wish = Wish {
            len,
            unit,
            alignment: hints::alignment(&hints),
            follows: follows.into(),
            ..Wish::default()
        };
        let ranks = match flavor {
            Flavor::Shared => (0..size).collect(),
            _ => engine.neighbours((0..size).zip(group.peers())),
        };
        let me = ranks.binary_search(&rank).expect("a rank is its own neighbour");
        let shared = parts::share(&team.meeting_among(name, &ranks, 0), &ranks, me, flavor, wish);
        let window = shared.and_then(|(parts, mapping)| {
            let description = Description {
                id: crate::decoded(&id).next().unwrap_or_default(),
                rank,
                size,
                peer_of: Box::new(move |rank| group.peer_at(rank as usize)),
                parts,
                memory: Box::new(mapping),
                is_dynamic: flavor == Flavor::Dynamic,
                operators: change::operator,
                context: communicator.context().id(),
                eager_locks: EAGER_LOCKS,
            };
            // SAFETY: the caller's promise. Neighbours have mappings of their own.
            Ok(unsafe { window::Window::open(engine, description) }?)
        });
        window.as_ref().err().into_iter().for_each(|why| everybody.fail(why));
        finish(everybody.allgather_bytes(&[0]));
        let window = window.and_then(|window| everybody.outcome().map(|()| window))?;
        drop(everybody);
        Ok(Self { window, communicator, flavor, hints: Mutex::new(hints) })
    }

    /// Its own communicator, which has its ranks.
    pub fn communicator(&self) -> &Communicator {
        &self.communicator
    }

    /// Where its memory comes from.
    pub fn flavor(&self) -> Flavor {
        self.flavor
    }

    /// Whether each part begins where the one before it ends, so that an empty one has an address too.
    pub fn is_contiguous(&self) -> bool {
        hints::are_contiguous(self.flavor, &lock(&self.hints))
    }

    /// This rank's part.
    pub fn own(&self) -> &window::Part {
        self.part(self.communicator.rank() as u32).expect("a rank has its own part")
    }

    /// The hints in force.
    pub fn info(&self) -> Info {
        lock(&self.hints).clone()
    }

    /// Changes those that `info` gives.
    pub fn set_info(&self, info: &Info) -> Result {
        let mut hints = lock(&self.hints);
        *hints = hints::changed(hints.clone(), info, false)?;
        Ok(())
    }

    /// Names it in the hang report.
    pub fn set_name(&self, name: &str) {
        self.window.set_name(name);
        self.communicator.set_name(&format!("the window {name}"));
    }

    /// The ranks that the members of `group` have here.
    pub fn ranks_of(&self, group: &Group) -> Result<Vec<u32>> {
        self.communicator.ranks_of(group)
    }

    fn barrier(&self, name: Name) -> Result {
        // SAFETY: it names no memory.
        unsafe { self.communicator.team().run(name, &Barrier) }
    }

    /// Completes the operations of all ranks, and `opens` the next epoch or does not. *Collective.*
    pub fn fence(&self, opens: bool) -> Result {
        Ok(self.window.fence(opens, || Ok(self.barrier(Name::WinFence)?))?)
    }

    /// Waits until no rank uses the window any more, so that it can be dropped. *Collective.*
    pub fn close(&self) -> Result {
        self.barrier(Name::WinFree)
    }

    /// Adds `len` bytes from `start` to a dynamic window.
    ///
    /// # Safety
    /// They must stay valid until they are detached, or as for [`new`](Self::new).
    pub unsafe fn attach(&self, start: *mut u8, len: usize) -> Result {
        self.require_dynamic()?;
        let from = start.expose_provenance();
        // SAFETY: the caller's promise.
        match from.checked_add(len).is_some_and(|end| unsafe { self.window.attach(from..end) }) {
            true => Ok(()),
            false => Err(error!(WindowAttach, "some of the {len} bytes at {start:p} are attached already")),
        }
    }

    /// Removes the memory that was attached at `start`.
    pub fn detach(&self, start: *mut u8) -> Result {
        self.require_dynamic()?;
        match self.window.detach(start.addr()) {
            true => Ok(()),
            false => Err(error!(WindowAttach, "no memory has been attached to the window at {start:p}")),
        }
    }

    fn require_dynamic(&self) -> Result {
        match self.flavor {
            Flavor::Dynamic => Ok(()),
            _ => Err(error!(WindowFlavor, "only a window from MPI_Win_create_dynamic has attached memory")),
        }
    }

    /// Starts a put.
    ///
    /// # Safety
    /// The buffer must stay valid until a flush or the end of the epoch.
    pub unsafe fn put(&self, operand: Buffer, at: At<'_>) -> Result {
        fit(operand.len(), at.datatype.packed_size(at.count)?, "the target")?;
        // SAFETY: the caller's promise.
        unsafe { self.start(at, operand.len(), None, operand, None) }
    }

    /// Starts a get.
    ///
    /// # Safety
    /// As for [`put`](Self::put).
    pub unsafe fn get(&self, result: Buffer, at: At<'_>) -> Result {
        let len = at.datatype.packed_size(at.count)?;
        fit(len, result.len(), "the origin's buffer")?;
        // SAFETY: the caller's promise.
        unsafe { self.start(at, len, None, Buffer::empty(), Some(result)) }
    }

    /// Starts an accumulate, which fetches if there is a `result`. [`Change::NONE`] has no operand.
    ///
    /// # Safety
    /// As for [`put`](Self::put), but an operand of up to 32 bytes is free at once.
    pub unsafe fn accumulate(
        &self,
        change: Change,
        operand: Option<Typed<'_>>,
        result: Option<Typed<'_>>,
        at: At<'_>,
    ) -> Result {
        let room = at.datatype.packed_size(at.count)?;
        let given = operand.as_ref().filter(|_| change != Change::COMPARE_SWAP);
        let len = given.map_or(room, |(buffer, _)| buffer.len());
        fit(len, room, "the target")?;
        result.as_ref().map_or(Ok(()), |(buffer, _)| fit(room, buffer.len(), "the result buffer"))?;
        let locals = operand.iter().chain(&result).map(|(_, datatype)| *datatype);
        let operator = (len > 0).then(|| choose(change, at.datatype, locals)).transpose()?;
        let (operand, result) = (operand.map_or_else(Buffer::empty, |it| it.0), result.map(|it| it.0));
        // SAFETY: the caller's promise.
        unsafe { self.start(at, len, operator, operand, result) }
    }

    #[inline]
    unsafe fn start(
        &self,
        At { rank, displacement, count, datatype }: At<'_>,
        len: usize,
        operator: Option<&'static Operator>,
        operand: Buffer,
        result: Option<Buffer>,
    ) -> Result {
        datatype.require_committed()?;
        let span = datatype.span(count)?;
        let place = match operator.filter(|it| it.gap > 0) {
            Some(operator) => datatype.place_of_values(len, operator.size.into()),
            None => datatype.place(count, len),
        };
        let span = span.offset..span.offset.saturating_add_unsigned(span.len);
        // SAFETY: the caller's promise, and the lengths have been checked.
        Ok(unsafe {
            self.window.access(rank, displacement, span, Access { place, operator, operand, result })
        }?)
    }
}

#[inline]
fn fit(len: usize, room: usize, what: &str) -> Result {
    if len <= room {
        Ok(())
    } else {
        Err(error!(Truncated, "{len} bytes do not fit {what}, which has {room}"))
    }
}

/// The operator for `change` on the values of `target`, which the `locals` must have too.
fn choose<'a>(
    change: Change,
    target: &Datatype,
    mut locals: impl Iterator<Item = &'a Datatype>,
) -> Result<&'static Operator> {
    let alike = |one: Predefined, other: Predefined| {
        one.datatype().size() == other.datatype().size() && one.scalar() == other.scalar()
    };
    let values =
        target.uniform().filter(|&values| locals.all(|it| it.uniform().is_some_and(|it| alike(it, values))));
    // What does no arithmetic can take any types, byte by byte.
    let values = values.or([Change::REPLACE, Change::NONE].contains(&change).then_some(Predefined::Byte));
    let values = values.ok_or_else(|| {
        error!(Type, "the datatypes of an accumulate must all be made of one and the same predefined type")
    })?;
    change.on(values).ok_or_else(|| change.undefined_on(values))
}
