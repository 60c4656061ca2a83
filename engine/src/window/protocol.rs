//! All of a rank's windows, as a client of the core.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use headway_meters::Meter;
use headway_transport::{Buffer, Network, NoRoom, Peer};
use slab::Slab;
use zerocopy::{IntoBytes, TryFromBytes};

use super::common::Common;
use super::epoch::Hold;
use super::frame::{Head, ID, Kind};
use super::keeper::Keeper;
use super::lock_word::Lock;
use super::origin::{Origin, outside};
use super::outlet::Outlet;
use super::place::Blocks;
use super::target::{Reply, Target};
use crate::core::{Core, Header, Protocol, Ticket};
use crate::error::{Error, ErrorKind, Result};

/// The traffic of one window with one peer, in both directions. It is made on first use.
pub struct Channel {
    pub origin: Origin,
    /// So many bytes of this word are an answer that goes before the `replies`.
    first_reply: Option<(u64, usize)>,
    replies: VecDeque<Reply>,
    window: u64,
    peer: Peer,
    /// Whether the core has a ticket for it.
    is_ticketed: bool,
    /// Whether it is in `Windows::unsettled`.
    is_listed: bool,
}

pub struct Open {
    pub target: Target,
    channels: BTreeMap<Peer, usize>,
    /// The one that was used last.
    recent: Option<(Peer, usize)>,
}

#[derive(Default)]
pub struct Windows {
    pub open: BTreeMap<u64, Open>,
    pub channels: Slab<Channel>,
    /// At least the channels whose origins are not settled.
    unsettled: Vec<usize>,
    pub blocks: Vec<Blocks>,
}

fn ticket(channel: usize) -> Ticket {
    Ticket { protocol: ID, kind: 0, number: channel as u64 }
}

/// The token for the works of a channel.
pub fn token(channel: usize) -> u64 {
    ticket(channel).token()
}

impl Open {
    #[inline(always)]
    fn channel(&mut self, channels: &mut Slab<Channel>, core: &Core, peer: Peer) -> usize {
        if self.recent.is_none_or(|(recent, _)| recent != peer) {
            self.recent = Some((peer, self.find_channel(channels, core, peer)));
        }
        self.recent.map_or(0, |(_, key)| key)
    }

    #[inline(never)]
    fn find_channel(&mut self, channels: &mut Slab<Channel>, core: &Core, peer: Peer) -> usize {
        *self.channels.entry(peer).or_insert_with(|| {
            let (mut origin, window) = (Origin::default(), self.target.window.it.id);
            origin.failure = core.peers.loss(peer).cloned();
            channels.insert(Channel {
                origin,
                first_reply: None,
                replies: VecDeque::new(),
                window,
                peer,
                is_ticketed: false,
                is_listed: false,
            })
        })
    }

    /// Queues what the target has to send.
    fn pass_on(&mut self, channels: &mut Slab<Channel>, core: &mut Core) {
        let mut replies = std::mem::take(&mut self.target.replies);
        for (peer, reply) in replies.drain(..) {
            let key = self.channel(channels, core, peer);
            channels[key].replies.push_back(reply);
            channels[key].post(core, key);
        }
        self.target.replies = replies;
    }
}

impl Channel {
    /// Has the core come back for its frames, if it has any.
    #[inline]
    fn post(&mut self, core: &mut Core, key: usize) {
        if !self.is_ticketed
            && (self.first_reply.is_some() || !self.replies.is_empty() || self.origin.has_frames())
        {
            self.is_ticketed = true;
            core.post_ticket(self.peer, ticket(key));
        }
    }
}

impl Windows {
    pub const ID: u8 = ID;

    pub fn add(&mut self, window: Arc<Common>) -> &mut Target {
        let open = Open { target: Target::new(window.clone()), channels: BTreeMap::new(), recent: None };
        &mut self.open.entry(window.it.id).or_insert(open).target
    }

    /// Forgets a window, none of whose works is under way.
    pub fn remove(&mut self, core: &mut Core, network: &mut Network, id: u64) {
        let Some(Open { mut target, channels, .. }) = self.open.remove(&id) else { return };
        target.deregister(network, None);
        self.unsettled.retain(|&key| self.channels[key].window != id);
        channels.into_values().for_each(|key| self.channels.remove(key).origin.fail(core, &freed(), true));
    }

    /// The channel to `peer`, for a call to use.
    #[inline(always)]
    pub fn channel(&mut self, core: &Core, id: u64, peer: Peer) -> Result<usize> {
        core.check_running()?;
        let key = self.open.get_mut(&id).ok_or_else(freed)?.channel(&mut self.channels, core, peer);
        if !std::mem::replace(&mut self.channels[key].is_listed, true) {
            self.unsettled.push(key);
        }
        Ok(key)
    }

    /// The channels of a window that a flush must see to.
    pub fn unsettled(&mut self, id: u64) -> Vec<usize> {
        self.prune();
        self.unsettled.iter().copied().filter(|&key| self.channels[key].window == id).collect()
    }

    fn prune(&mut self) {
        self.unsettled.retain(|&key| {
            let channel = &mut self.channels[key];
            channel.is_listed = !channel.origin.is_settled();
            channel.is_listed
        });
    }

    /// Sends what a call has queued, as far as there is room.
    #[inline]
    pub fn send(&mut self, core: &mut Core, network: &mut Network, key: usize) {
        let channel = &mut self.channels[key];
        let to =
            &mut Outlet { network, peer: channel.peer, window: channel.window, blocks: &mut self.blocks };
        let is_blocked = channel.origin.has_frames()
            && !channel.is_ticketed
            && to.network.require_route(to.peer).and_then(|()| channel.origin.send(core, to)).is_err();
        if is_blocked {
            channel.post(core, key);
        }
    }

    /// The channels that wait for their peers' progress.
    fn waiting(&mut self) -> impl Iterator<Item = &Channel> {
        self.prune();
        self.unsettled.iter().map(|&key| &self.channels[key])
    }
}

#[cold]
fn freed() -> Error {
    Error::new(ErrorKind::Epoch, "the window has been freed")
}

impl Protocol for Windows {
    fn on_frame(&mut self, core: &mut Core, peer: Peer, frame: &[u8]) -> Option<()> {
        Meter::WindowFrames.add(1);
        Meter::WindowBytes.add(frame.len());
        let (head, rest) = Head::try_read_from_prefix(frame).ok()?;
        let is_request = (head.kind as u8) < Kind::Answer as u8;
        let Some(open) = self.open.get_mut(&head.window) else {
            // A rank that has failed may free a window alone.
            if is_request {
                core.post(peer, Header::new(ID, Kind::Unknown as u8, 0, [head.window]));
            }
            return Some(());
        };
        if head.kind == Kind::Fetch {
            let key = open.channel(&mut self.channels, core, peer);
            let channel = &mut self.channels[key];
            if !channel.is_ticketed
                && let Some(old) = open.target.try_fetch(head, rest)
            {
                channel.first_reply = Some((old, head.small as usize));
                channel.post(core, key);
                return Some(());
            }
        }
        if is_request {
            let outcome = open.target.on_request(peer, head, rest);
            open.pass_on(&mut self.channels, core);
            return outcome;
        }
        let key = open.channel(&mut self.channels, core, peer);
        let origin = &mut self.channels[key].origin;
        match head.kind {
            _ if origin.failure.is_some() => {}
            Kind::Answer => {
                let refusal = (head.small != 0).then(|| outside(core.directory.name(peer)));
                origin.on_answer(core, rest, refusal)?;
            }
            Kind::Leased => origin.on_leased(head.small != 0)?,
            Kind::Recall => origin.end_lease(),
            Kind::Unknown => {
                let why =
                    format!("{} has given up {}", core.directory.name(peer), open.target.window.title());
                origin.fail(core, &Error::new(ErrorKind::PeerLost, why), false);
            }
            kind => {
                let broken = head.small.checked_sub(1).map(|dead| {
                    let title = open.target.window.title();
                    Error::new(
                        ErrorKind::PeerLost,
                        format_args!("rank {dead} of {title} is lost, and holds the lock"),
                    )
                });
                origin.on_signal(core, kind, broken);
            }
        }
        self.channels[key].post(core, key);
        Some(())
    }

    fn write(
        &mut self,
        core: &mut Core,
        network: &mut Network,
        peer: Peer,
        ticket: Ticket,
    ) -> Result<(), NoRoom> {
        // The window may have been freed, and the channel's number given to another.
        let Some(channel) = self.channels.get_mut(ticket.number as usize).filter(|it| it.peer == peer) else {
            return Ok(());
        };
        if let Some((word, len)) = &channel.first_reply {
            let (head, word) = (
                Head::new(channel.window, Kind::Answer, 0, 0),
                Buffer::contiguous(word.as_bytes().as_ptr(), 8),
            );
            // SAFETY: the length is at most the word's.
            unsafe { network.send_part(peer, head.as_bytes(), &word, 0..*len) }?;
            channel.first_reply = None;
        }
        while let Some(reply) = channel.replies.front() {
            let open = self.open.get_mut(&channel.window).expect("a channel ends with its window");
            open.target.write(network, peer, reply)?;
            channel.replies.pop_front();
        }
        channel
            .origin
            .send(core, &mut Outlet { network, peer, window: channel.window, blocks: &mut self.blocks })?;
        channel.is_ticketed = false;
        Ok(())
    }

    fn on_completed(&mut self, core: &mut Core, ticket: Ticket) {
        if let Some(channel) = self.channels.get_mut(ticket.number as usize) {
            channel.origin.on_completed(core);
            channel.post(core, ticket.number as usize);
        }
    }

    fn on_lost(&mut self, core: &mut Core, peer: Peer, why: &Error) {
        for open in self.open.values_mut() {
            let window = &open.target.window;
            window
                .it
                .parts
                .iter()
                .filter(|it| window.peer(it.rank) == peer)
                .for_each(|it| window.mark_dead(it));
            open.target.on_lost(peer);
            open.pass_on(&mut self.channels, core);
            if let Some(&key) = open.channels.get(&peer) {
                self.channels[key].replies.clear();
                self.channels[key].origin.fail(core, why, true);
            }
        }
    }

    fn on_stall(&mut self, _: &mut Core, network: &mut Network) {
        let is_due = |it: &&Channel| it.origin.is_busy() || it.origin.signals[0].waiter.is_some();
        self.waiting().filter(is_due).for_each(|channel| network.prod(channel.peer));
    }

    fn check(&mut self, core: &mut Core, network: &mut Network) {
        self.waiting().for_each(|channel| network.monitor(channel.peer));
        for open in self.open.values_mut() {
            let target = &mut open.target;
            target.window.ward().into_iter().for_each(|part| network.monitor(target.window.peer(part.rank)));
            if target.keeper.has_queue() {
                target.keeper.holders(&target.window).for_each(|peer| network.monitor(peer));
                target.keep(Keeper::look_for_the_dead);
            }
            if target.is_holding_back() {
                target.lessees.keys().for_each(|&peer| network.monitor(peer));
                target.retry();
            }
            open.pass_on(&mut self.channels, core);
        }
    }

    fn is_idle(&self) -> bool {
        self.unsettled.iter().all(|&key| !self.channels[key].origin.is_busy())
    }

    fn shut(&mut self, core: &mut Core, why: &Error) {
        self.open.values().for_each(|open| open.target.window.mark_dead(open.target.window.own()));
        self.channels.iter_mut().for_each(|(_, channel)| channel.origin.fail(core, why, true));
    }

    fn report(&mut self, core: &mut Core) -> Vec<Vec<String>> {
        const WAITS: [&str; 3] = ["to grant its lock", "to call MPI_Win_post", "to call MPI_Win_complete"];
        let (mut waits, mut holds) = (Vec::new(), Vec::new());
        for open in self.open.values() {
            let (window, title) = (&open.target.window, open.target.window.title());
            for (&peer, &key) in &open.channels {
                let origin = &self.channels[key].origin;
                let signals = origin.signals.iter().zip(WAITS).filter(|(signal, _)| signal.waiter.is_some());
                let whats =
                    signals.map(|(_, what)| what).chain(origin.is_busy().then_some("to finish operations"));
                waits.extend(
                    whats.map(|what| format!("waits for {} {what} on {title}", core.directory.name(peer))),
                );
            }
            for (rank, hold) in &window.epochs.state().holds {
                let Hold::Locked(lock) = hold else { continue };
                let kind = if *lock == Lock::Shared { "a shared" } else { "the exclusive" };
                holds.push(format!("holds {kind} lock on rank {rank} of {title}"));
            }
        }
        let queues = self.open.values().filter_map(|open| open.target.keeper.report(&open.target.window));
        vec![waits, holds, queues.collect()]
    }
}
