//! How the ranks of one group come to one outcome of an accept, a connect or a spawn.
//!
//! The root asks every rank for its card, meets the other side, and sends every rank the verdict.
//!
//! No verdict but "cancelled" is given without an answer from every living rank. So a rank that cancels
//! before it has answered knows the outcome, and needs no root: it tells all ranks, which find its notice
//! whenever they start. A rank that has answered knows that the root is at work, and leaves it to decide.
//!
//! These operations are counted apart from the collectives, since not every rank need start one.

use std::pin::pin;
use std::sync::Arc;

use futures_lite::future::or;
use headway_engine::{Context, Engine, Reservation};
use headway_transport::Place;
use serde::{Deserialize, Serialize};

use super::address::Address;
use super::condition::Flag;
use super::control::{self, garbled};
use super::handshake::{self, Card, Port};
use super::program::{self, Program};
use super::turns::TURNS;
use super::work::{Deadline, Stop, Work, cancelled};
use crate::Communicator;
use crate::algorithms::{AGREEMENT, Form, Label, Name, boxed};
use crate::error::{Result, error};

/// How the root finds the other side.
pub(super) enum Goal {
    Accept(Arc<Port>, Deadline),
    Connect(Address, Deadline),
    Spawn(Vec<Program>, Deadline),
}

#[derive(Serialize, Deserialize)]
enum FromRoot {
    /// It says how many processes are to be spawned, and where the other side is if that is one known place.
    Ask(usize, Option<Place>),
    Verdict(Result<Sides, Stop>),
}

#[derive(Serialize, Deserialize)]
struct Sides {
    near: Vec<[u32; 2]>,
    far: Vec<Card>,
    goes_first: bool,
}

/// One rank's part in one agreement.
struct Turn {
    group: Communicator,
    number: u32,
    root: usize,
    cancel: Arc<Flag>,
}

impl Communicator {
    /// Takes the next turn. Only the root calls `goal`. A rank that hears from the root is `told` how many
    /// processes that is to spawn.
    pub(super) fn agreement(
        &self,
        name: Name,
        root: usize,
        goal: impl FnOnce() -> Result<Goal>,
        told: impl FnOnce(usize) + Send + 'static,
    ) -> Result<Work<Self>> {
        self.require_intra("accept, connect or spawn")?;
        if root >= self.size() {
            return Err(error!(Root, "root {} is not one of the {} ranks", root as isize, self.size()));
        }
        let goal = (self.rank() == root).then(goal);
        let number = self.turns().begin();
        Ok(Work::new(self.engine(), |cancel| {
            let turn = Turn { group: self.clone(), number, root, cancel };
            let label = Label { name, form: Form::Plain, root: Some(root.into()) };
            let entered = self.team().turn_to_agree(turn.tag(), label);
            async move {
                let _entered = entered;
                let (reserved, sides) = match goal {
                    Some(goal) => boxed(|| turn.lead(goal, told)).await?,
                    None => boxed(|| turn.follow(told)).await?,
                };
                Ok(turn.group.found_with(reserved, &sides.near, &sides.far, sides.goes_first)?)
            }
        }))
    }

    /// The intercommunicator between this group, whose ranks have the contexts `near`, and `far`.
    pub(super) fn found_with(
        &self,
        reserved: [Reservation; 2],
        near: &[[u32; 2]],
        far: &[Card],
        goes_first: bool,
    ) -> Result<Self> {
        let meet = |card: &Card| Ok((self.engine().introduce(&card.introduction)?, card.contexts));
        self.joined_to(reserved, near, &far.iter().map(meet).collect::<Result<Vec<_>>>()?, goes_first)
    }
}

/// This rank's card for processes at `audience`, or anywhere, and the contexts that it names.
pub(super) fn own_card(engine: &Arc<Engine>, audience: Option<Place>) -> Result<([Reservation; 2], Card)> {
    let reserved = [engine.reserve_context()?, engine.reserve_context()?];
    let card = Card {
        introduction: engine.introduction(audience)?,
        place: engine.place(),
        contexts: reserved.each_ref().map(Reservation::id),
    };
    Ok((reserved, card))
}

impl Turn {
    fn context(&self) -> &Context {
        self.group.team().internal()
    }

    /// For what passes between the root and each rank.
    fn tag(&self) -> u32 {
        AGREEMENT | self.number << 1
    }

    fn notice_tag(&self) -> u32 {
        self.tag() | 1
    }

    fn others(&self) -> impl Iterator<Item = usize> + use<> {
        let own = self.group.rank();
        (0..self.group.size()).filter(move |&rank| rank != own)
    }

    /// Ready when another rank has sent notice of its cancel.
    async fn notice(&self) -> Stop {
        if self.group.size() == 1
            || control::receive::<()>(self.context(), None, self.notice_tag()).await.is_err()
        {
            // The other ranks are lost, which whatever needs one of them finds out.
            std::future::pending::<()>().await;
        }
        Stop::Cancelled
    }

    async fn lead(
        &self,
        goal: Result<Goal>,
        told: impl FnOnce(usize),
    ) -> Result<([Reservation; 2], Sides), Stop> {
        let (processes, audience) = match &goal {
            Ok(Goal::Spawn(programs, _)) => (program::processes(programs), self.group.engine().place()),
            Ok(Goal::Connect(address, _)) => (0, address.place),
            Ok(Goal::Accept(..)) => (0, None),
            // There will be no other side.
            Err(_) => (0, self.group.engine().place()),
        };
        told(processes);
        let tell_all = |word: &FromRoot| -> Vec<_> {
            self.others().map(|rank| control::send(self.context(), rank, self.tag(), word)).collect()
        };
        tell_all(&FromRoot::Ask(processes, audience));
        let mut stop = pin!(or(cancelled(&self.cancel), self.notice()));
        let gathered =
            match or(async { Err((&mut stop).await) }, async { Ok(self.gather(audience).await) }).await {
                Ok(gathered) => gathered,
                Err(stop) => {
                    // Some ranks may never start, so nothing waits for these.
                    tell_all(&FromRoot::Verdict(Err(stop.clone())));
                    return Err(stop);
                }
            };
        let (reserved, verdict) = match gathered.and_then(|gathered| Ok((gathered, goal?))) {
            Ok(((reserved, cards), goal)) => (Some(reserved), boxed(|| self.meet(goal, &cards, stop)).await),
            Err(stop) => (None, Err(stop)),
        };
        let verdict = FromRoot::Verdict(verdict);
        for sending in tell_all(&verdict) {
            sending.gone().await;
        }
        Self::conclude(verdict, reserved)
    }

    /// Every rank's card. It hears every rank out even after a failure, since a cancel goes before that.
    async fn gather(&self, audience: Option<Place>) -> Result<([Reservation; 2], Vec<Card>), Stop> {
        let mut cards = Vec::new();
        for rank in self.others() {
            let answer = control::receive::<Result<Card, Stop>>(self.context(), Some(rank), self.tag()).await;
            cards.push(answer.unwrap_or_else(|lost| Err(lost.into())));
        }
        let mut cards: Vec<Card> = cards.into_iter().collect::<Result<_, _>>()?;
        let (reserved, own) = own_card(self.group.engine(), audience)?;
        cards.insert(self.root, own);
        Ok((reserved, cards))
    }

    async fn meet(
        &self,
        goal: Goal,
        cards: &[Card],
        stop: impl Future<Output = Stop>,
    ) -> Result<Sides, Stop> {
        let (engine, goes_first) = (self.group.engine(), !matches!(goal, Goal::Connect(..)));
        let far = match goal {
            Goal::Accept(port, deadline) => {
                let deadline =
                    if port.read(|queue| queue.clients > 0) { deadline.with_grace() } else { deadline };
                handshake::accept(engine, &port, cards, or(stop, deadline.passed(engine))).await
            }
            Goal::Connect(address, deadline) => {
                handshake::connect(engine, address, cards, or(stop, deadline.passed(engine))).await
            }
            Goal::Spawn(programs, deadline) => {
                program::start(self.group.process(), programs, cards, or(stop, deadline.passed(engine))).await
            }
        }?;
        Ok(Sides { near: cards.iter().map(|card| card.contexts).collect(), far, goes_first })
    }

    async fn follow(&self, told: impl FnOnce(usize)) -> Result<([Reservation; 2], Sides), Stop> {
        let give_notice = |rank| drop(control::send(self.context(), rank, self.notice_tag(), &()));
        let hear = || async { Ok(control::receive(self.context(), Some(self.root), self.tag()).await?) };
        let mut notice = pin!(async { Err::<FromRoot, _>(self.notice().await) });
        let cancel_alone = async {
            self.cancel.raised().await;
            self.others().for_each(give_notice);
            Err(Stop::Cancelled)
        };
        let FromRoot::Ask(processes, audience) = or(&mut notice, or(cancel_alone, hear())).await? else {
            return Err(garbled().into());
        };
        told(processes);
        let (reserved, card) = match own_card(self.group.engine(), audience) {
            Ok((reserved, card)) => (Some(reserved), Ok(card)),
            Err(why) => (None, Err(Stop::from(why))),
        };
        control::send(self.context(), self.root, self.tag(), &card);
        let relay_cancel = async {
            self.cancel.raised().await;
            give_notice(self.root);
            std::future::pending().await
        };
        Self::conclude(or(&mut notice, or(hear(), relay_cancel)).await?, reserved)
    }

    fn conclude(
        word: FromRoot,
        reserved: Option<[Reservation; 2]>,
    ) -> Result<([Reservation; 2], Sides), Stop> {
        let FromRoot::Verdict(verdict) = word else { return Err(garbled().into()) };
        let sides = verdict?;
        Ok((reserved.ok_or_else(garbled)?, sides))
    }
}

/// A cancel leaves messages that nobody reads. They are thrown away here, or after a later turn.
impl Drop for Turn {
    fn drop(&mut self) {
        let is_over = self.group.turns().end(self.number);
        self.context()
            .discard_messages(|tag| tag & !(2 * TURNS - 1) == AGREEMENT && is_over((tag >> 1) % TURNS));
    }
}
