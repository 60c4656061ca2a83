//! A read or a write in any of its forms: checking and placing it, and then running it here or on a worker.

use std::sync::Arc;

use headway_engine::{Buffer, RequestId, Status};

use super::collective::Collective;
use super::disk::{Direction, Ring, Way};
use super::independent::Mover;
use super::mode::Mode;
use super::representation::{self, Elements};
use super::untyped::{Open, State, Untyped, at_root, words_of_all};
use super::view::View;
use crate::algorithms::Name;
use crate::error::{Result, error};
use crate::lock;

/// How many failures a file keeps for its next sync.
const UNREPORTED: usize = 64;

/// Where in the view a read or a write starts. A number converts into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// After so many etypes.
    At(u64),
    /// At this rank's own pointer, which moves on by the length asked for.
    Individual,
    /// At the pointer that all ranks share, which does the same. In a collective call they go in rank order.
    Shared,
}

impl From<u64> for Position {
    fn from(position: u64) -> Self {
        Self::At(position)
    }
}

/// A read or a write, as the program asks for it.
pub struct Access {
    /// Which of the two.
    pub direction: Direction,
    /// Whether all ranks of the file make it.
    pub is_collective: bool,
    /// Where it starts.
    pub position: Position,
    /// Its memory, or what is wrong with the arguments. A collective access tells the other ranks of that.
    pub elements: Result<Elements>,
}

/// An access that has its place in the view, and in the order of the collectives.
struct Placed {
    open: Arc<Open>,
    state: State,
    direction: Direction,
    collective: Option<Collective>,
    work: Work,
}

enum Work {
    /// These elements, from this place on.
    Due(Elements, u64),
    Done(Result<usize>),
}

impl Untyped {
    /// The stored bytes of the elements.
    fn check(&self, view: &View, access: &Access) -> Result<u64> {
        let Elements { count, datatype, .. } = access.elements.as_ref().map_err(Clone::clone)?;
        if access.direction == Direction::Write {
            self.require_writable()?;
        } else if self.mode().contains(Mode::WRITE) {
            return Err(error!(Access, "{:?} is open only for writing", self.open.disk.path));
        }
        if access.position != Position::Shared {
            self.require_random_access()?;
        }
        let len = representation::stored(view.converter.as_deref(), datatype)?.packed_size(*count)? as u64;
        match access.direction {
            Direction::Read if view.is_empty() => Ok(0),
            _ if len > 0 && view.is_empty() => Err(error!(Type, "the view's filetype has no room for data")),
            _ if len.is_multiple_of(view.unit) => Ok(len),
            _ => Err(error!(Type, "{len} bytes are not a whole number of etypes, which have {}", view.unit)),
        }
    }

    fn place(&self, access: Access) -> Placed {
        let (state, rank) = (lock(&self.state).clone(), self.communicator().rank());
        let name = match (access.direction, access.position) {
            (Direction::Read, Position::At(_)) => Name::FileReadAtAll,
            (Direction::Read, Position::Individual) => Name::FileReadAll,
            (Direction::Read, Position::Shared) => Name::FileReadOrdered,
            (Direction::Write, Position::At(_)) => Name::FileWriteAtAll,
            (Direction::Write, Position::Individual) => Name::FileWriteAll,
            (Direction::Write, Position::Shared) => Name::FileWriteOrdered,
        };
        let meeting = access.is_collective.then(|| self.communicator().team().meeting_until_a_loss(name));
        let len = self.check(&state.view, &access);
        let etypes = len.clone().map(|len| len / state.view.unit.max(1));
        let position = match (access.position, &meeting) {
            (Position::At(position), _) => Ok(position),
            (Position::Individual, _) => etypes.map(|etypes| {
                let position = &mut lock(&self.state).position;
                std::mem::replace(position, position.saturating_add(etypes))
            }),
            (Position::Shared, None) => etypes.and_then(|etypes| self.open.shared.advance(etypes)),
            (Position::Shared, Some(meeting)) => words_of_all(meeting, etypes).and_then(|all| {
                let start = at_root(meeting, rank, || self.open.shared.advance(all.iter().sum()))?;
                Ok(start + all[..rank].iter().sum::<u64>())
            }),
        };
        let places = len.and_then(|len| state.view.places(position?, len));
        let work = match (places, access.elements) {
            (Err(why), _) | (_, Err(why)) => Work::Done(Err(why)),
            (Ok(places), _) if places.is_empty() => Work::Done(Ok(0)),
            (Ok(places), Ok(elements)) => Work::Due(elements, places.start),
        };
        let collective = meeting.map(|meeting| Collective::new(meeting, rank));
        Placed { open: self.open.clone(), state, direction: access.direction, collective, work }
    }

    /// Makes the access, and gives the bytes of memory that it has moved.
    ///
    /// # Safety
    /// The elements must be valid for the direction.
    pub unsafe fn run(&self, access: Access) -> Result<usize> {
        // SAFETY: the caller's promise.
        unsafe { self.place(access).run(None) }
    }

    /// Starts the access. `then` gets what [`run`](Self::run) gives, before the request completes.
    ///
    /// # Safety
    /// As for `run`, until `then` is called or dropped.
    pub unsafe fn start(
        &self,
        access: Access,
        then: impl FnOnce(&Result<usize>) + Send + 'static,
    ) -> Result<RequestId> {
        let (engine, context) = (self.communicator().engine(), self.communicator().context().id());
        let worker = if access.is_collective { &self.collective } else { &self.independent };
        let mut placed = self.place(access);
        let refusal = if let Work::Done(Err(why)) = &placed.work { Some(why.clone()) } else { None };
        if placed.state.view.converter.as_ref().is_some_and(|it| it.needs_caller()) {
            // SAFETY: the caller's promise.
            placed.work = Work::Done(unsafe { placed.own_part(None, None) });
        }
        let is_kept = placed.direction == Direction::Write && refusal.is_none();
        let id = worker.start(engine, move |ring| {
            let open = placed.open.clone();
            // SAFETY: the caller's promise.
            let outcome = unsafe { placed.run(ring) };
            then(&outcome);
            let (bytes, error) = (*outcome.as_ref().unwrap_or(&0), outcome.err());
            let mut unreported = lock(&open.unreported);
            if is_kept && unreported.len() < UNREPORTED {
                unreported.extend(error.clone());
            }
            Status { bytes, context, error: error.map(Into::into), ..Status::empty() }
        })?;
        // The worker still tells the other ranks.
        refusal.map_or(Ok(id), |why| engine.detach(id, ()).map_err(Into::into).and(Err(why)))
    }
}

impl Placed {
    fn mover<'a>(&'a self, ring: Option<&'a mut Ring>) -> Mover<'a> {
        let State { view, hints, .. } = &self.state;
        let (way, window) = (ring.map_or(Way::Calls, Way::Ring), &*self.open.shared.window);
        Mover { disk: &self.open.disk, way, window, view, hints, direction: self.direction }
    }

    unsafe fn run(mut self, mut ring: Option<&mut Ring>) -> Result<usize> {
        let mut collective = self.collective.take();
        // SAFETY: the caller vouches for the elements.
        let own = unsafe { self.own_part(ring.as_deref_mut(), collective.as_mut()) };
        match collective {
            Some(collective) => collective.end(&mut self.mover(ring), own),
            None => own,
        }
    }

    unsafe fn own_part(&self, ring: Option<&mut Ring>, collective: Option<&mut Collective>) -> Result<usize> {
        let (elements, place) = match &self.work {
            Work::Due(elements, place) => (elements, *place),
            Work::Done(outcome) => return outcome.clone(),
        };
        // A rank that holds the lock must not wait for others.
        let (mut mover, mut collective) = (self.mover(ring), collective.filter(|_| !self.state.is_atomic));
        // SAFETY: this gets the caller's elements, or the memory that they are converted in.
        let mut step = |done: u64, memory: &Buffer| unsafe {
            match &mut collective {
                Some(collective) => collective.step(&mut mover, place + done, memory),
                None => mover.alone(place + done, memory),
            }
        };
        let mut whole = || match self.state.view.converter.as_deref() {
            // SAFETY: the caller vouches for the elements.
            Some(converter) => unsafe {
                representation::transfer(converter, self.direction, elements, &mut step)
            },
            None => step(0, &elements.buffer()?),
        };
        if self.state.is_atomic { self.open.shared.atomically(self.direction, whole) } else { whole() }
    }
}
