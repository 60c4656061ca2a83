//! Collective calls of several steps on plain bytes, such as those that make communicators.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use headway_engine::Buffer;

use super::call::{Call, Waits, finish};
use super::desertion::Desertion;
use super::failure::Failure;
use super::label::{Form, Label, Name};
use super::ledger::{AMONG, Turn};
use super::link::Link;
use super::messages::{Batch, readable, writable};
use super::moving::allgather::allgather;
use super::moving::blocks::Blocks;
use super::moving::broadcast::broadcast;
use super::reducing::reduce::maximise;
use super::schedule::Schedule;
use super::team::Team;
use crate::error::{Error, Result};

/// One collective call, which any number of steps can share. On an intercommunicator the steps stay within the
/// local group, unless they say otherwise. They borrow their memory, so each must be awaited to its end.
///
/// Every rank takes every step, whatever has failed, since other ranks wait for its messages. So a step gives no
/// error, and its bytes mean nothing until [`outcome`](Self::outcome) has vouched for them. Which messages a step
/// sends depends on nothing that an earlier one has brought, unless it is taken only [perhaps](Self::perhaps).
pub(crate) struct Meeting {
    team: Arc<Team>,
    turn: Turn,
    label: Label,
    waits: Waits,
    /// The ranks that take part, and this one's place among them, unless all do.
    among: Option<(Vec<u32>, usize)>,
    failure: OnceLock<Box<Failure>>,
    /// Whether the next step is taken only perhaps.
    is_unsure: AtomicBool,
    desertion: Option<Box<Desertion>>,
}

impl Team {
    /// Takes the next turn, for a future that the engine advances.
    pub(crate) fn meeting(self: &Arc<Self>, name: Name) -> Meeting {
        let label = Label { name, form: Form::Plain, root: None };
        Meeting::new(self, self.next_turn(label), label)
    }

    /// Takes the next turn, for the call that holds `other`, and waits as that does.
    pub(crate) fn meeting_like(self: &Arc<Self>, other: &Meeting) -> Meeting {
        Meeting { waits: other.waits, ..self.meeting(other.label.name) }
    }

    /// Takes the next turn, for futures given to [`finish`].
    pub(crate) fn blocking_meeting(self: &Arc<Self>, name: Name) -> Meeting {
        Meeting { waits: Waits::Block, ..self.meeting(name) }
    }

    /// The same for steps that depend on earlier ones. A rank may leave it after a loss, and no other waits for it.
    pub(crate) fn meeting_until_a_loss(self: &Arc<Self>, name: Name) -> Meeting {
        let meeting = self.blocking_meeting(name);
        let desertion = Desertion::new(self, meeting.turn.tag).inspect_err(|why| meeting.fail(why));
        Meeting { desertion: desertion.ok().map(Box::new), ..meeting }
    }

    /// A blocking meeting of `ranks` alone, this one included. They are numbered in the order given.
    pub(crate) fn meeting_among(self: &Arc<Self>, name: Name, ranks: &[u32], tag: u32) -> Meeting {
        let place =
            ranks.iter().position(|&rank| rank as usize == self.rank).expect("a rank meets its own group");
        let label = Label { name, form: Form::Plain, root: None };
        let turn = self.ledger.turn(tag | AMONG, label, Some(ranks.to_vec()));
        Meeting {
            waits: Waits::Block,
            among: Some((ranks.to_vec(), place)),
            ..Meeting::new(self, turn, label)
        }
    }
}

impl Meeting {
    /// One of all ranks, which the engine advances.
    fn new(team: &Arc<Team>, turn: Turn, label: Label) -> Self {
        Self {
            team: team.clone(),
            turn,
            label,
            waits: Waits::Yield,
            among: None,
            failure: OnceLock::new(),
            is_unsure: AtomicBool::new(false),
            desertion: None,
        }
    }

    /// Notes a failure of this rank's own, which the steps from now on pass on to the others.
    pub fn fail(&self, error: &Error) {
        let _ = self.failure.set(Box::new(Failure::new(&self.team.engine, error, None)));
    }

    /// Whether all steps so far have brought what they should.
    pub fn outcome(&self) -> Result {
        self.begin_step().outcome()
    }

    /// Marks the next step as one that the ranks take because of what an earlier one has brought. A rank that has
    /// failed cannot tell if they do, so it must take the step too. It only passes its failure on, and waits for nobody.
    pub fn perhaps(&self) -> &Self {
        self.is_unsure.store(true, Relaxed);
        self
    }

    fn begin_step(&self) -> Call<'_> {
        let is_deaf = self.is_unsure.swap(false, Relaxed) && self.failure.get().is_some();
        let (failure, desertion) = (self.failure.clone(), self.desertion.as_deref());
        Call { failure, is_deaf, desertion, ..Call::new(&self.team, self.turn.tag, self.waits) }
    }

    fn end_step(&self, call: Call<'_>) {
        if let Some(failure) = call.failure.into_inner() {
            self.desertion.iter().filter(|_| failure.is_a_loss()).for_each(|it| it.leave(&failure));
            let _ = self.failure.set(failure);
        }
    }

    fn link<'a>(&'a self, call: &'a Call<'a>) -> Link<'a> {
        match &self.among {
            Some((ranks, place)) => call.link().among(ranks, *place),
            None => call.link(),
        }
    }

    /// Runs a collective of the whole team as a step.
    ///
    /// # Safety
    /// As for [`Team::run`].
    pub async unsafe fn step(&self, schedule: &impl Schedule) {
        let call = self.begin_step();
        schedule.run(&call).await;
        self.end_step(call);
    }

    /// Replaces each of `words` with the greatest of all ranks'.
    pub async fn maximise(&self, words: &mut [u64]) {
        let call = self.begin_step();
        maximise(&self.link(&call), words).await;
        self.end_step(call);
    }

    /// Every rank's bytes, which are of one length, in the order of the ranks.
    pub async fn allgather_bytes(&self, mine: &[u8]) -> Vec<u8> {
        let call = self.begin_step();
        let link = self.link(&call);
        let mut all = vec![0; mine.len() * link.size];
        let blocks = Blocks::Even { whole: writable(&mut all), len: mine.len() };
        allgather(&link, Some(&readable(mine)), &blocks).await;
        self.end_step(call);
        all
    }

    /// Gives every rank of an intercommunicator the bytes of the remote group's rank 0.
    pub async fn swap_bytes(&self, mine: &[u8], theirs: &mut [u8]) {
        let call = self.begin_step();
        let across = call.across().expect("only an intercommunicator has a group to swap with");
        let (link, theirs): (_, Buffer) = (self.link(&call), writable(theirs));
        if link.rank == 0 {
            across.exchange(0, readable(mine), 0, theirs.clone()).await;
        }
        broadcast(&link, &theirs, 0).await;
        self.end_step(call);
    }

    /// The `bytes` of `root`, whose length only it need know. They go down a binomial tree.
    pub async fn broadcast_bytes(&self, mut bytes: Vec<u8>, root: usize) -> Vec<u8> {
        let call = self.begin_step();
        let link = self.link(&call);
        let place = link.back(link.rank, root);
        for distance in link.distances() {
            if place < distance && place + distance < link.size {
                link.exchange_unsized(Some((link.on(link.rank, distance), &bytes)), None).await;
            } else if (distance..2 * distance).contains(&place) {
                bytes = link.exchange_unsized(None, Some(link.back(link.rank, distance))).await;
            }
        }
        self.end_step(call);
        bytes
    }

    /// Sends each of `parcels` to its rank. Returns those for this rank, each with its sender, in their order.
    ///
    /// A parcel covers its distance bit by bit, so the number of messages is the same however many there are.
    pub async fn deliver_bytes(&self, parcels: Vec<(usize, Vec<u8>)>) -> Vec<(usize, Vec<u8>)> {
        let call = self.begin_step();
        let link = self.link(&call);
        let mut held: Vec<_> = parcels.into_iter().map(|(to, bytes)| (link.rank, to, bytes)).collect();
        for bit in link.distances() {
            let leaving: Vec<_> =
                held.extract_if(.., |(_, to, _)| link.back(*to, link.rank) & bit != 0).collect();
            let leaving = postcard::to_stdvec(&leaving).expect("a vector has room for any list");
            let (to, from) = (link.on(link.rank, bit), link.back(link.rank, bit));
            let arrived = link.exchange_unsized(Some((to, &leaving)), Some(from)).await;
            // Only a failure leaves something else than a list.
            held.extend(
                postcard::from_bytes::<Vec<_>>(&arrived)
                    .ok()
                    .filter(|_| !call.has_failed())
                    .into_iter()
                    .flatten(),
            );
        }
        self.end_step(call);
        held.sort_by_key(|&(from, ..)| from);
        held.into_iter().map(|(from, _, bytes)| (from, bytes)).collect()
    }

    /// Swaps bytes of any lengths with `partner` in `bridge`, a remote rank if that is an intercommunicator. No
    /// other rank takes this step. It blocks.
    pub fn trade_bytes(&self, bridge: &Team, partner: usize, tag: u32, mine: &[u8]) -> Vec<u8> {
        let turn = bridge.ledger.turn(tag | AMONG, self.label, Some(vec![partner as u32]));
        let call = Call { failure: self.failure.clone(), ..Call::new(bridge, turn.tag, Waits::Block) };
        let link = call.across().unwrap_or_else(|| call.link());
        let theirs = finish(link.exchange_unsized(Some((partner, mine)), Some(partner)));
        self.end_step(call);
        theirs
    }
}

impl Link<'_> {
    /// Sends and receives bytes whose length only their sender knows. That goes first, and if a failure goes in its
    /// place, no bytes follow.
    async fn exchange_unsized(&self, outgoing: Option<(usize, &[u8])>, from: Option<usize>) -> Vec<u8> {
        let (mut messages, mut incoming) = (Batch::new(), Vec::new());
        let len = outgoing.map_or(0, |(_, bytes)| bytes.len()).to_le_bytes();
        if let Some((to, bytes)) = outgoing {
            messages.send(self, to, readable(&len));
            if !self.call.has_failed() {
                messages.send_block(self, to, readable(bytes));
            }
        }
        if let Some(from) = from {
            // A message that fails leaves it zero.
            let mut len = 0_usize.to_le_bytes();
            self.receive(from, writable(&mut len)).await;
            incoming.resize(usize::from_le_bytes(len), 0);
            messages.receive_block(self, from, writable(&mut incoming));
        }
        messages.wait(self).await;
        incoming
    }
}
