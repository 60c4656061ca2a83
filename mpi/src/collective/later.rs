//! The forms of a collective that go on while the program computes.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::pin::Pin;
use std::ptr::NonNull;
use std::sync::Arc;

use headway_engine::{Runs, Status};

use crate::algorithms::{Form, Label, Name, Prepared, Schedule, Turn};
use crate::{Communicator, Pending, Request, Result, Scope};

/// Describes one collective, on memory that is borrowed for `'a`. It has a method for each of
/// [`Communicator`]'s collectives, with the same arguments.
pub struct Planner<'a> {
    pub(super) communicator: Communicator,
    borrowed: PhantomData<&'a mut &'a ()>,
}

type Work = Pin<Box<dyn Future<Output = headway_engine::Result<Status>> + Send>>;

/// A collective that is ready to start.
#[must_use = "a plan does nothing until the closure that made it returns it"]
pub struct Plan<'a> {
    /// That of its nonblocking form.
    label: Label,
    work: Box<dyn FnOnce(Turn) -> Work>,
    borrowed: PhantomData<&'a mut &'a ()>,
}

impl<'a> Planner<'a> {
    fn new(communicator: &Communicator) -> Self {
        Self { communicator: communicator.clone(), borrowed: PhantomData }
    }

    pub(super) fn plan(self, name: Name, schedule: impl Schedule) -> Plan<'a> {
        let label = Label { name, form: Form::Nonblocking, root: schedule.root() };
        let work = move |turn| Box::pin(self.communicator.team().clone().work(turn, schedule)) as Work;
        Plan { label, work: Box::new(work), borrowed: PhantomData }
    }
}

impl<'scope> Scope<'scope, '_> {
    /// Starts the collective that `describe` plans, on borrowed buffers.
    ///
    /// ```
    /// use headway_mpi::Op;
    ///
    /// # let mpi = headway_mpi::init()?;
    /// # let world = mpi.world();
    /// let (residual, mut worst) = (0.25, 0.0);
    /// world.scope(|scope| {
    ///     scope.collective(|plan| plan.allreduce(&residual, &mut worst, &Op::MAX))?;
    ///     Ok(()) // Whatever is computed here overlaps with it.
    /// })?;
    /// assert_eq!(worst, 0.25);
    /// # Ok::<(), headway_mpi::Error>(())
    /// ```
    pub fn collective(
        &'scope self,
        describe: impl FnOnce(Planner<'scope>) -> Result<Plan<'scope>>,
    ) -> Result<Pending<'scope>> {
        let communicator = self.communicator();
        let plan = describe(Planner::new(communicator))?;
        let work = (plan.work)(communicator.team().next_turn(plan.label));
        Ok(self.adopt(communicator.lane().spawn(work, Runs::Anywhere)?))
    }
}

impl Communicator {
    /// Starts the collective that `describe` plans on `buffers`, which the request gives back.
    ///
    /// ```
    /// # let mpi = headway_mpi::init()?;
    /// # let world = mpi.world();
    /// let buffers = (world.rank(), vec![0_usize; world.size()]);
    /// let request = world.start_collective(buffers, |plan, (mine, all)| plan.allgather(mine, all))?;
    /// let (mine, all) = request.wait()?;
    /// assert_eq!(all[world.rank()], mine);
    /// # Ok::<(), headway_mpi::Error>(())
    /// ```
    ///
    /// The plan can borrow nothing else:
    ///
    /// ```compile_fail
    /// # let mpi = headway_mpi::init().unwrap();
    /// let mut local = 0_u32;
    /// let request = mpi.world().start_collective((), |plan, ()| plan.broadcast(&mut local, 0));
    /// ```
    pub fn start_collective<B: Send + 'static>(
        &self,
        buffers: B,
        describe: impl for<'a> FnOnce(Planner<'a>, &'a mut B) -> Result<Plan<'a>>,
    ) -> Result<Request<B>> {
        self.start_owning(buffers, describe, |label| self.team().next_turn(label))
    }

    /// Starts a [`barrier`](Self::barrier).
    pub fn start_barrier(&self) -> Result<Request<()>> {
        self.start_collective((), |plan, ()| plan.barrier())
    }

    /// Prepares the collective that `describe` plans on `buffers`, to be started any number of times.
    ///
    /// All ranks prepare their collectives in the same order, but may start them in any.
    ///
    /// ```
    /// use headway_mpi::Op;
    ///
    /// # let mpi = headway_mpi::init()?;
    /// # let world = mpi.world();
    /// let mut sum = world.prepare_collective(0_usize, |plan, value| plan.allreduce_in_place(value, &Op::SUM));
    /// for step in 0..3 {
    ///     *sum = step;
    ///     sum = sum.start()?.wait()?;
    ///     assert_eq!(*sum, step * world.size());
    /// }
    /// # Ok::<(), headway_mpi::Error>(())
    /// ```
    pub fn prepare_collective<B: Send + 'static>(
        &self,
        buffers: B,
        describe: impl for<'a> Fn(Planner<'a>, &'a mut B) -> Result<Plan<'a>> + Send + 'static,
    ) -> PersistentCollective<B> {
        let prepared = Arc::new(self.team().next_prepared());
        PersistentCollective { communicator: self.clone(), prepared, buffers, describe: Box::new(describe) }
    }

    fn start_owning<B: Send + 'static>(
        &self,
        buffers: B,
        describe: impl for<'a> FnOnce(Planner<'a>, &'a mut B) -> Result<Plan<'a>>,
        turn: impl FnOnce(Label) -> Turn,
    ) -> Result<Request<B>> {
        let mut lent = Lent(NonNull::from(Box::leak(Box::new(buffers))));
        // SAFETY: nothing else reaches the buffers until the work has ended, and `lent` outlives it.
        let plan = describe(Planner::new(self), unsafe { lent.0.as_mut() })?;
        let work = (plan.work)(turn(plan.label));
        Request::spawn(self.lane(), async move {
            work.await?.into_result()?;
            Ok(lent.take())
        })
    }
}

/// A box that can move while its contents are borrowed.
struct Lent<B>(NonNull<B>);

// SAFETY: it owns its contents, as a box does.
unsafe impl<B: Send> Send for Lent<B> {}

impl<B> Lent<B> {
    fn take(self) -> B {
        // SAFETY: the pointer came from a box, and the destructor will not free it again.
        *unsafe { Box::from_raw(ManuallyDrop::new(self).0.as_ptr()) }
    }
}

impl<B> Drop for Lent<B> {
    fn drop(&mut self) {
        // SAFETY: the pointer came from a box.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

type Describe<B> = dyn for<'a> Fn(Planner<'a>, &'a mut B) -> Result<Plan<'a>> + Send;

/// A [prepared](Communicator::prepare_collective) collective, at rest. It dereferences to its buffers.
pub struct PersistentCollective<B> {
    communicator: Communicator,
    prepared: Arc<Prepared>,
    buffers: B,
    /// It is asked at each start, since the program may have moved or resized the buffers.
    describe: Box<Describe<B>>,
}

impl<B: Send + 'static> PersistentCollective<B> {
    /// Starts the collective. The request gives it back, ready to be started again.
    pub fn start(self) -> Result<Request<Self>> {
        let (communicator, prepared) = (self.communicator.clone(), self.prepared.clone());
        let turn = |label| prepared.start(Label { form: Form::Persistent, ..label });
        communicator.start_owning(self, |planner, this| (this.describe)(planner, &mut this.buffers), turn)
    }

    /// The buffers, for good.
    pub fn into_inner(self) -> B {
        self.buffers
    }
}

impl<B> Deref for PersistentCollective<B> {
    type Target = B;

    fn deref(&self) -> &B {
        &self.buffers
    }
}

impl<B> DerefMut for PersistentCollective<B> {
    fn deref_mut(&mut self) -> &mut B {
        &mut self.buffers
    }
}
