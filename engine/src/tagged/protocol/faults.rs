//! Lost peers: the operations that need one fail, and the others go on.

use headway_matching::Pattern;
use headway_transport::{Network, Peer};

use super::matcher::Member;
use super::post::wanted;
use super::state::Tagged;
use crate::core::{Core, Request};
use crate::error::{Error, Result};

/// With more entries than this for each member, it costs less to monitor all members than to search again and again.
const DEEP: usize = 64;

/// The peers that could send what `pattern` asks for, this rank aside.
fn senders<'a>(core: &Core, members: &'a [Member], pattern: Pattern) -> impl Iterator<Item = Peer> + use<'a> {
    let me = Peer(core.directory.me().rank);
    let members =
        pattern.source().map_or(members, |rank| members.get(rank as usize..=rank as usize).unwrap_or(&[]));
    members.iter().map(|member| member.peer).filter(move |&peer| peer != me)
}

impl Tagged {
    /// Fails the sends to `peer`, or all, that no move will end.
    pub(super) fn fail_unlent_sends(&mut self, core: &mut Core, peer: Option<Peer>, why: &Error) {
        for id in
            self.outgoing.ids(|send| send.source.is_none() && peer.is_none_or(|it| it == send.address.peer))
        {
            self.end_send(core, id, Err(why.clone()));
        }
    }

    /// Fails if no message for the pattern can come any more.
    pub(super) fn check_hope(&mut self, core: &Core, (context, pattern): (u32, Pattern)) -> Result<()> {
        core.check_running()?;
        let Some(matcher) = self.matchers.get(context).filter(|_| core.has_losses) else { return Ok(()) };
        let mut losses = senders(core, &matcher.members, pattern).map(|peer| core.peers.loss(peer));
        losses.next().flatten().filter(|_| losses.all(|loss| loss.is_some())).cloned().map_or(Ok(()), Err)
    }

    #[cold]
    pub(super) fn fail_if_hopeless(&mut self, core: &mut Core, request: Request) {
        if let Err(why) = self.check_hope(core, wanted(request))
            && self.unpost(request)
        {
            core.fail(request, why);
        }
    }

    pub(super) fn fail_hopeless_receives(&mut self, core: &mut Core) {
        let waiting = self
            .matchers
            .iter()
            .filter(|matcher| matcher.needs_care)
            .flat_map(|matcher| matcher.contents(false).0);
        waiting.collect::<Vec<_>>().into_iter().for_each(|(_, request)| self.fail_if_hopeless(core, request));
    }

    /// Makes sure that the death of any peer that an operation depends on will be noticed.
    pub(super) fn monitor_awaited_peers(&mut self, core: &Core, network: &mut Network) {
        let mut last = None;
        for matcher in self.matchers.iter().filter(|matcher| matcher.has_unmonitored) {
            let (receives, messages) = matcher.contents(true);
            let everybody = senders(core, &matcher.members, Pattern::new(None, None));
            if receives.len() + messages.len() > DEEP * matcher.members.len() {
                everybody.for_each(|peer| network.monitor(peer));
                matcher.has_unmonitored = false;
            }
            for (pattern, _) in receives {
                // For a wildcard, one living sender is hope enough.
                let living =
                    senders(core, &matcher.members, pattern).find(|&peer| core.peers.loss(peer).is_none());
                if let Some(peer) = living.filter(|_| std::mem::replace(&mut last, living) != living) {
                    network.monitor(peer);
                }
            }
        }
        self.outgoing.iter().for_each(|(_, send)| network.monitor(send.address.peer));
        self.assemblies.iter().for_each(|assembly| network.monitor(assembly.peer));
    }
}
