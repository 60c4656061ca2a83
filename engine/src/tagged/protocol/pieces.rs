//! Receiving an eager message that comes in pieces.
//!
//! The sender writes all the pieces at once, so no other message of its own comes between them.

use headway_transport::{Peer, SHORT};

use super::arrival::{Arrival, Payload, Summary};
use super::state::{Assembly, Tagged, Target};
use crate::core::{Core, cost};
use crate::error::Error;

impl Tagged {
    pub(super) fn on_begun(
        &mut self,
        core: &mut Core,
        context: u32,
        summary: Summary,
        bytes: &[u8],
    ) -> Option<()> {
        let Summary { peer, key, len, .. } = summary;
        if len <= SHORT || self.assemblies.iter().any(|assembly| assembly.peer == peer) {
            return None;
        }
        if bytes.len() == len {
            self.on_whole(core, context, summary, bytes);
            return Some(());
        }
        let target = match self.matchers.take_receive(context, key) {
            Some(request) => {
                self.note_met(core, request, &summary);
                core.consumed(peer, cost(len));
                Target::Incoming(self.receive_directly(request, summary))
            }
            None => {
                core.hold(peer, cost(len));
                Target::Held(context, Arrival { summary, payload: self.store.make_room(len) })
            }
        };
        self.assemblies.push(Assembly { peer, arrived: 0, len, target });
        self.on_piece(core, peer, bytes)
    }

    pub(super) fn on_piece(&mut self, core: &mut Core, peer: Peer, bytes: &[u8]) -> Option<()> {
        let at =
            self.assemblies.iter().rposition(|it| it.peer == peer && bytes.len() <= it.len - it.arrived)?;
        let Assembly { arrived, len, target, .. } = &mut self.assemblies[at];
        match target {
            Target::Incoming(id) => {
                let buffer = &self.incoming.get(*id)?.buffer;
                if let Some(room @ 1..) = buffer.len().checked_sub(*arrived) {
                    // SAFETY: the buffer is kept until the message has arrived, and has that room.
                    unsafe { buffer.write(*arrived, &bytes[..bytes.len().min(room)]) };
                }
            }
            Target::Held(_, Arrival { payload: Payload::Held(held), .. }) => held.extend_from_slice(bytes),
            Target::Held(..) => {}
        }
        *arrived += bytes.len();
        if arrived == len {
            match self.assemblies.swap_remove(at).target {
                Target::Incoming(id) => self.on_arrived(core, id, Ok(())),
                Target::Held(context, arrival) => self.arrive(core, context, arrival),
            }
        }
        Some(())
    }

    /// Gives up the message that `peer`, or any, has begun.
    pub(super) fn fail_assemblies(&mut self, core: &mut Core, peer: Option<Peer>, why: &Error) {
        let doomed = self.assemblies.extract_if(.., |it| peer.is_none_or(|peer| it.peer == peer));
        for assembly in doomed.collect::<Vec<_>>() {
            match assembly.target {
                Target::Incoming(id) => self.on_arrived(core, id, Err(why.clone())),
                Target::Held(_, arrival) => self.discard(core, arrival),
            }
        }
    }
}
