//! Lost peers: the operations that need one fail, and the others go on.

use headway_matching::Pattern;
use headway_transport::Peer;

use super::operations::OperationId;
use crate::lane::{Core, Lane};
use crate::{Error, ErrorKind, Member};

impl Core {
    pub(super) fn lose(&mut self, peer: Peer, why: &headway_transport::Error) {
        let error =
            Error::new(ErrorKind::PeerLost, format_args!("{} is lost: {why}", self.directory.name(peer)));

        let cold = self.peers.cold(peer);
        cold.outbox.clear();
        cold.assembly = None;
        cold.lost = Some(error.clone());
        self.has_losses = true;
        self.lost_guests.extend(self.directory.is_guest(peer).then_some(peer));
        for space in self.spaces.iter().filter(|space| space.members.iter().any(|member| member.peer == peer))
        {
            space.needs_care = true;
        }
        self.discarded.retain(|&(sender, _)| sender != peer);
        let ids = self.operations.iter().filter(|(_, operation)| operation.peer == peer).map(|(id, _)| id);
        ids.collect::<Vec<_>>().into_iter().for_each(|id| self.fail_operation(id, &error));
        self.fail_hopeless_receives();
    }

    /// Ends an operation whose transport will not touch its buffer again.
    pub fn fail_operation(&mut self, id: OperationId, why: &Error) {
        if let Some(operation) = self.operations.get(id) {
            operation.failure = Some(why.clone());
            operation.moving.take_if(|moving| !moving.by_caller);
            self.account(id, 0);
        }
    }

    /// The peers that could send what `pattern` asks for, this rank aside.
    fn senders<'a>(
        &self,
        members: &'a [Member],
        pattern: Pattern,
    ) -> impl Iterator<Item = Peer> + Clone + use<'a> {
        let me = self.me;
        let members = pattern
            .source()
            .map_or(members, |rank| members.get(rank as usize..=rank as usize).unwrap_or(&[]));
        members.iter().map(|member| member.peer).filter(move |&peer| peer != me)
    }

    /// Why no message for `pattern` can come from `members` any more, if none can.
    pub fn hopeless(&self, members: &[Member], pattern: Pattern) -> Option<Error> {
        let mut losses = self.senders(members, pattern).map(|peer| self.peers.loss(peer));
        losses.next().flatten().filter(|_| losses.all(|loss| loss.is_some())).cloned()
    }

    fn fail_hopeless_receives(&mut self) {
        for (members, pattern, request) in self.spaces.waiting() {
            if let Some(why) = self.hopeless(&members, pattern)
                && self.unpost(request)
            {
                self.fail(request, why);
            }
        }
    }
}

impl Lane {
    /// Makes sure that the death of any peer that a receive depends on will be noticed.
    pub fn watch_awaited_peers(&mut self) {
        if self.core.has_losses {
            // A receive that was posted without the lane has not been checked.
            self.core.fail_hopeless_receives();
        }
        let mut last = None;
        for (members, pattern, _) in self.core.spaces.waiting() {
            // For a wildcard, one living sender is hope enough.
            let living =
                self.core.senders(&members, pattern).find(|&peer| self.core.peers.loss(peer).is_none());
            if let Some(peer) = living.filter(|_| std::mem::replace(&mut last, living) != living) {
                self.network.watch(peer);
            }
        }
        for (_, operation) in self.core.operations.iter() {
            self.network.watch(operation.peer);
        }
    }
}
