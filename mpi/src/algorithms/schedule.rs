//! A collective operation, and the three ways to run one.

use std::borrow::Borrow;
use std::sync::Arc;

use headway_engine::{RequestId, Runs, Status};

use super::call::{Call, Waits, boxed, finish};
use super::hall::entry::Business;
use super::label::{Form, Label, Name, Root};
use super::ledger::{COUNTED, Turn};
use super::team::Team;
use crate::error::Result;

/// One collective operation with its arguments: what a rank sends, receives and combines.
pub trait Schedule: Send + Sync + 'static {
    /// Does this rank's part. What fails is noted in `call` and does not end it early, since other ranks wait for it.
    fn run(&self, call: &Call<'_>) -> impl Future<Output = ()> + Send;

    /// What it would do in a hall of `team`, if it can use one.
    fn business(&self, _team: &Team) -> Option<Business> {
        None
    }

    /// Whether it calls one of the program's functions.
    fn calls_program(&self) -> bool {
        false
    }

    /// Its root, if it has one.
    fn root(&self) -> Option<Root> {
        None
    }
}

impl Team {
    /// Runs a collective to its end, on this thread's stack.
    ///
    /// # Safety
    /// The memory that `schedule` names must be valid, and nobody else's to write, until it ends.
    #[inline]
    pub unsafe fn run(&self, name: Name, schedule: &impl Schedule) -> Result {
        let blocked = self.ledger.block(Label { name, form: Form::Plain, root: schedule.root() });
        let call = Call::new(self, blocked.tag, Waits::Block);
        finish(async {
            let _place = call.enter(schedule.business(self)).await;
            schedule.run(&call).await;
        });
        call.outcome()
    }

    /// Starts a collective, which the engine advances. `functions` says where the program's may run.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    pub unsafe fn start(
        self: &Arc<Self>,
        name: Name,
        schedule: impl Schedule,
        functions: Runs,
    ) -> Result<RequestId> {
        let runs = if schedule.calls_program() { functions } else { Runs::Anywhere };
        let turn = self.next_turn(Label { name, form: Form::Nonblocking, root: schedule.root() });
        Ok(self.engine.spawn(boxed(|| self.clone().work(turn, schedule)), runs)?)
    }

    /// Prepares a collective that the returned function starts, any number of times.
    ///
    /// # Safety
    /// As for [`run`](Self::run), from each start. A start must follow the end of the one before.
    pub unsafe fn prepare<S: Schedule>(
        self: &Arc<Self>,
        name: Name,
        schedule: S,
        functions: Runs,
    ) -> impl FnMut() -> Result<RequestId> + Send + use<S> {
        let runs = if schedule.calls_program() { functions } else { Runs::Anywhere };
        let label = Label { name, form: Form::Persistent, root: schedule.root() };
        let (team, prepared, schedule) = (self.clone(), self.next_prepared(), Arc::new(schedule));
        move || {
            Ok(team
                .engine
                .spawn(boxed(|| team.clone().work::<S>(prepared.start(label), schedule.clone())), runs)?)
        }
    }

    /// A collective as a task for the engine.
    pub(crate) async fn work<S: Schedule>(
        self: Arc<Self>,
        turn: Turn,
        schedule: impl Borrow<S> + Send,
    ) -> headway_engine::Result<Status> {
        let call = Call::new(&self, turn.tag, Waits::Yield);
        let schedule = schedule.borrow();
        // Persistent calls have no order, and one that waits for the program would hold up those behind it.
        let may_queue = turn.tag <= COUNTED && (!schedule.calls_program() || self.is_eager());
        let _place = call.enter(schedule.business(&self).filter(|_| may_queue)).await;
        schedule.run(&call).await;
        // The context tells whose error handler a failure belongs to.
        let context = self.remote.as_ref().map_or(self.context.id(), |remote| remote.0.id());
        Ok(Status { context, error: call.outcome().err().map(Into::into), ..Status::empty() })
    }
}
