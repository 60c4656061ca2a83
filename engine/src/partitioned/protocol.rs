//! The protocol as the core sees it.

use std::collections::HashMap;

use headway_meters::Meter;
use headway_transport::{Network, NoRoom, Peer};

use super::frame::{Frame, ID, Run, SendName};
use super::receiver::Receiver;
use super::sender::Sender;
use crate::core::{Core, Protocol, Slots, Ticket};
use crate::error::{Error, ErrorKind, Result};

// The kinds of ticket: a sender's frames and moves, and one move of a receiver's.
const SENDER: u8 = 0;
const PULL: u8 = 1;

#[derive(Default)]
pub struct Partitioned {
    senders: Slots<Sender>,
    /// The ids of the senders.
    names: HashMap<(Peer, SendName), u64>,
    /// The clearances for senders that the program has not made yet.
    early: HashMap<(Peer, SendName), u64>,
    receivers: Slots<Receiver>,
    pulls: Slots<Run>,
}

impl Partitioned {
    pub const ID: u8 = ID;

    pub(super) fn add_sender(&mut self, mut sender: Sender) -> Result<u64> {
        self.senders.reserve()?;
        self.names.try_reserve(1).map_err(|_| Error::no_memory("more operations"))?;
        let name = (sender.pairing.peer, sender.name());
        sender.clearance = self.early.remove(&name);
        let id = self.senders.insert(sender);
        self.names.insert(name, id);
        Ok(id)
    }

    pub(super) fn add_receiver(&mut self, receiver: Receiver) -> Result<u64> {
        self.receivers.reserve().map(|()| self.receivers.insert(receiver))
    }

    /// Lets `act` change the sender `id`, and then does what that calls for.
    pub(super) fn with_sender<R>(
        &mut self,
        core: &mut Core,
        id: u64,
        act: impl FnOnce(&mut Sender, &mut Core) -> R,
    ) -> Option<R> {
        let sender = self.senders.get(id)?;
        let result = act(sender, core);
        sender.advance(core, Ticket { protocol: ID, kind: SENDER, number: id });
        if sender.is_freed && sender.round.is_none() {
            let name = (sender.pairing.peer, sender.name());
            // A later communicator may have the same context, and a send of the same name.
            if self.names.get(&name) == Some(&id) {
                self.names.remove(&name);
            }
            self.senders.remove(id);
        }
        Some(result)
    }

    /// The same for a receiver.
    pub(super) fn with_receiver<R>(
        &mut self,
        core: &mut Core,
        id: u64,
        act: impl FnOnce(&mut Receiver, &mut Core) -> R,
    ) -> Option<R> {
        let receiver = self.receivers.get(id)?;
        let result = act(receiver, core);
        receiver.advance(core);
        if receiver.is_freed && receiver.round.is_none() {
            self.receivers.remove(id);
        }
        Some(result)
    }

    /// Fails the rounds with `peer`, or all.
    fn cut_off(&mut self, core: &mut Core, peer: Option<Peer>, why: &Error) {
        let is_hit = |other| peer.is_none_or(|peer| peer == other);
        self.early.retain(|&(other, _), _| !is_hit(other));
        for id in self.senders.ids(|sender| is_hit(sender.pairing.peer)) {
            self.with_sender(core, id, |sender, _| sender.cut_off(why));
        }
        for id in self.receivers.ids(|receiver| is_hit(receiver.pairing.peer)) {
            self.with_receiver(core, id, |receiver, _| receiver.cut_off(why));
        }
    }
}

impl Protocol for Partitioned {
    fn on_frame(&mut self, core: &mut Core, peer: Peer, frame: &[u8]) -> Option<()> {
        Meter::PartitionFrames.add(1);
        Meter::PartitionBytes.add(frame.len());
        let (frame, payload) = Frame::decode(frame)?;
        let run = match &frame {
            &Frame::Clear(name, receive) => {
                match self.names.get(&(peer, name)) {
                    Some(&id) => _ = self.with_sender(core, id, |sender, _| sender.clearance = Some(receive)),
                    None => _ = self.early.insert((peer, name), receive),
                }
                return Some(());
            }
            Frame::Data(run) | Frame::Lent(run, _) | Frame::Void(run) => run,
        };
        let receiver = self.receivers.get(run.receive).filter(|receiver| receiver.pairing.peer == peer)?;
        let bytes = receiver.hear(run)?;
        match frame {
            Frame::Lent(_, source) => {
                receiver.on_pull();
                let ticket = Ticket { protocol: ID, kind: PULL, number: self.pulls.insert(run.clone()) };
                // SAFETY: the program keeps the buffer writable until the round ends, which is after the move.
                unsafe { core.pull(peer, source, receiver.buffer.part(bytes), ticket) };
            }
            Frame::Void(_) => {
                let message =
                    format_args!("rank {} has given up its partitioned send", receiver.pairing.rank);
                receiver.fail(Error::new(ErrorKind::Request, message));
            }
            _ => {
                // SAFETY: the round has not ended, and the range lies within the buffer.
                unsafe { receiver.buffer.write(bytes.start, &payload[..bytes.len()]) };
                receiver.fill(run);
            }
        }
        self.with_receiver(core, run.receive, |_, _| ())
    }

    fn write(
        &mut self,
        core: &mut Core,
        network: &mut Network,
        _: Peer,
        ticket: Ticket,
    ) -> Result<(), NoRoom> {
        self.with_sender(core, ticket.number, |sender, core| sender.write(core, network, ticket))
            .unwrap_or(Ok(()))
    }

    fn on_moved(&mut self, core: &mut Core, ticket: Ticket, outcome: Result<()>) {
        if ticket.kind == SENDER {
            self.with_sender(core, ticket.number, |sender, _| sender.on_moved(outcome));
        } else if let Some(run) = self.pulls.remove(ticket.number) {
            self.with_receiver(core, run.receive, |receiver, _| receiver.on_moved(&run, outcome));
        }
    }

    fn on_lost(&mut self, core: &mut Core, peer: Peer, why: &Error) {
        self.cut_off(core, Some(peer), why);
    }

    fn check(&mut self, _: &mut Core, network: &mut Network) {
        let senders = self.senders.iter().filter_map(|(_, it)| it.round.as_ref().map(|_| it.pairing.peer));
        let receivers =
            self.receivers.iter().filter_map(|(_, it)| it.round.as_ref().map(|_| it.pairing.peer));
        senders.chain(receivers).for_each(|peer| network.monitor(peer));
    }

    fn shut(&mut self, core: &mut Core, why: &Error) {
        self.cut_off(core, None, why);
    }

    fn report(&mut self, _: &mut Core) -> Vec<Vec<String>> {
        let senders = self.senders.iter().filter_map(|(_, sender)| sender.report());
        vec![senders.collect(), self.receivers.iter().filter_map(|(_, receiver)| receiver.report()).collect()]
    }
}
