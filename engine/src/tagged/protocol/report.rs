//! The protocol's lines in the hang report.

use std::collections::BTreeSet;

use headway_matching::Pattern;

use super::frame::STARVED;
use super::matchers::SHUTDOWN;
use super::state::{CLAIMING, PROBING, Sending, Tagged};
use crate::core::Core;

fn or_any(number: Option<u32>, name: &str) -> String {
    number.map_or_else(|| format!("any {name}"), |number| format!("{name} {number}"))
}

impl Tagged {
    /// Where an operation of the context `id` with this `tag` belongs, in words.
    fn place(&self, id: u32, tag: Option<u32>) -> String {
        let name = self.matchers.name(id & !1).escape_debug().to_string();
        match (id & 1, self.matchers.peek(id).and_then(|matcher| matcher.reporter.as_ref()).zip(tag)) {
            (0, _) if name.is_empty() => format!("with {} on an unnamed communicator", or_any(tag, "tag")),
            (0, _) => format!("with {} on {name}", or_any(tag, "tag")),
            (_, Some((reporter, tag))) => format!("in {}", reporter.describe(tag)),
            _ if id & !1 == SHUTDOWN => "in MPI_Finalize".to_owned(),
            _ => "in a handshake with another job".to_owned(),
        }
    }

    pub(super) fn lines(&mut self, core: &mut Core) -> Vec<Vec<String>> {
        let contents: Vec<_> =
            self.matchers.iter().map(|matcher| (matcher.id, matcher.contents(true))).collect();
        let (mut receives, mut transfers, mut unmatched) = (Vec::new(), Vec::new(), Vec::new());
        for (id, (waiting, messages)) in contents {
            let from =
                |it: Pattern| format!("from {} {}", or_any(it.source(), "rank"), self.place(id, it.tag()));
            receives.extend(waiting.into_iter().map(|(pattern, request)| {
                let what = match request.body().stage.get() {
                    PROBING | CLAIMING => "probe a message",
                    _ => "receive",
                };
                format!("waits to {what} {}", from(pattern))
            }));
            unmatched.extend(messages.into_iter().map(|message| {
                format!(
                    "has an unmatched message of {} bytes {}",
                    message.len,
                    from(Pattern::from_bits(message.key))
                )
            }));
        }
        let mut starved = BTreeSet::new();
        for (_, send) in self.outgoing.iter() {
            let (peer, len) = (send.address.peer, send.buffer.len());
            let state = match send.source.and_then(|source| core.untouched(peer, source.id)) {
                _ if send.stage == Sending::Queued => "the peer takes no frames",
                Some(_) => {
                    starved.extend((send.stage == Sending::Announced(STARVED)).then_some(peer));
                    "no receive has matched it"
                }
                None => "it is under way",
            };
            let place = self.place(send.request.body().context.get(), Some(send.address.key as u32));
            transfers.push(format!(
                "waits to send to {} {place} ({len} bytes): {state}",
                core.directory.name(peer)
            ));
        }
        for (request, summary) in self.incoming.iter().filter_map(|(_, it)| Some((it.receive?, it.summary))) {
            let place = self.place(request.body().context.get(), Some(summary.key as u32));
            let (peer, len) = (core.directory.name(summary.peer), summary.len);
            transfers.push(format!("waits to receive from {peer} {place} ({len} bytes): it is under way"));
        }
        let starved = starved.into_iter().map(|peer| core.directory.name(peer));
        let starved = starved
            .map(|peer| format!("is out of credit with {peer}, which holds too many messages unmatched"));
        vec![receives, transfers, unmatched, starved.collect()]
    }
}
