//! Lost peers: the operations that need one fail, and the others go on.

use headway_matching::Pattern;
use headway_transport::{Network, Peer};

use super::matcher::{Matcher, Monitored};
use super::members::Members;
use super::post::wanted;
use super::state::Tagged;
use crate::core::{Core, Request};
use crate::error::{Error, Result};

/// With more entries than this for each member, it costs less to monitor all members than to search again and again.
const DEEP: usize = 16;

/// The peers that could send what `pattern` asks for, this rank aside.
fn senders<'a>(core: &Core, members: &'a Members, pattern: Pattern) -> impl Iterator<Item = Peer> + use<'a> {
    let me = Peer(core.directory.me().rank);
    let ranks = pattern.source().map_or(0..members.len(), |rank| rank as usize..rank as usize + 1);
    ranks.filter_map(|rank| members.get(rank)).map(|member| member.peer).filter(move |&peer| peer != me)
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

    pub(super) fn note_lost_members(&mut self, core: &Core) {
        let has_lost =
            |it: &&mut Matcher| it.members.iter().any(|member| core.peers.loss(member.peer).is_some());
        let bereaved = self.matchers.iter().filter(has_lost).map(|matcher| {
            matcher.set(true, matcher.monitored);
            matcher.id
        });
        // A wildcard may have counted on the member that is lost.
        bereaved.collect::<Vec<_>>().into_iter().for_each(|id| _ = self.matchers.for_receive(id));
    }

    pub(super) fn fail_hopeless_receives(&mut self, core: &mut Core, among: impl Fn(&Matcher) -> bool) {
        let waiting = self
            .matchers
            .iter()
            .filter(|matcher| matcher.needs_care && among(matcher))
            .flat_map(|matcher| matcher.contents(false).0);
        waiting.collect::<Vec<_>>().into_iter().for_each(|(_, request)| self.fail_if_hopeless(core, request));
    }

    /// Makes sure that the death of any peer that an operation depends on will be noticed. The network remembers
    /// whom it monitors, so this looks only where operations have started since the last call.
    pub(super) fn monitor_awaited_peers(&mut self, core: &Core, network: &mut Network) {
        let mut stale = std::mem::take(&mut self.matchers.stale);
        stale.retain(|&id| {
            self.matchers.get(id).is_some_and(|matcher| {
                let monitored = monitor_senders(core, network, matcher);
                matcher.set(matcher.needs_care, monitored);
                monitored == Monitored::Stale
            })
        });
        self.matchers.stale = stale;
        self.outgoing.if_added_to().for_each(|send| network.monitor(send.address.peer));
        self.assemblies.iter().for_each(|assembly| network.monitor(assembly.peer));
    }
}

fn monitor_senders(core: &Core, network: &mut Network, matcher: &mut Matcher) -> Monitored {
    let deep = DEEP * matcher.members.len();
    let contents = (matcher.ordered.receive_count() <= deep).then(|| matcher.contents(matcher.is_exact));
    let Some((receives, _)) = contents.filter(|(receives, messages)| receives.len() + messages.len() <= deep)
    else {
        senders(core, &matcher.members, Pattern::new(None, None)).for_each(|peer| network.monitor(peer));
        return Monitored::Everybody;
    };
    // For a wildcard, one living sender is hope enough. If all ranks chose the same, it would get a connection from each.
    let next = (core.directory.me().rank + 1) % matcher.members.len().max(1) as u32;
    let living = |pattern: Pattern| {
        let first = senders(core, &matcher.members, Pattern::new(pattern.source().or(Some(next)), None));
        first.chain(senders(core, &matcher.members, pattern)).find(|&peer| core.peers.loss(peer).is_none())
    };
    receives.into_iter().filter_map(|(pattern, _)| living(pattern)).for_each(|peer| network.monitor(peer));
    // Threads post to a shared matcher without a word to the lane.
    if matcher.is_shared { Monitored::Stale } else { Monitored::Senders }
}
