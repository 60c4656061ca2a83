//! The protocols, and the dispatch to them.

use headway_transport::{Flow, Peer, Records, Sink};

use crate::core::{CORE, Core, Header, Protocol, Request, Ticket};
use crate::error::{Error, ErrorKind};

macro_rules! protocols {
    ($($name:ident: $protocol:ty,)*) => {
        #[derive(Default)]
        pub struct Protocols {
            $(pub $name: $protocol,)*
        }

        impl Protocols {
            /// The protocol with this number.
            #[inline(always)]
            pub fn get(&mut self, id: u8) -> Option<&mut dyn Protocol> {
                match id {
                    $(<$protocol>::ID => Some(&mut self.$name),)*
                    _ => None,
                }
            }

            pub fn all(&mut self) -> impl Iterator<Item = &mut dyn Protocol> {
                [$(&mut self.$name as &mut dyn Protocol),*].into_iter()
            }
        }
    };
}

protocols! {
    tagged: crate::tagged::protocol::Tagged,
    windows: crate::window::protocol::Windows,
    partitioned: crate::partitioned::protocol::Partitioned,
    roll_call: crate::roll_call::RollCall,
}

impl Protocols {
    /// The protocol that can call a pending `request` back.
    pub fn owner(&mut self, request: Request) -> Option<&mut dyn Protocol> {
        self.get(request.body().stage.get().protocol()?)
    }
}

/// Hands what a poll finds to its owner.
pub struct Dispatch<'a> {
    pub core: &'a mut Core,
    pub protocols: &'a mut Protocols,
}

impl Dispatch<'_> {
    #[inline(never)]
    fn any_frame(&mut self, peer: Peer, frame: &[u8]) -> Flow {
        let taken = Header::owner(frame).and_then(|owner| match owner {
            CORE => self.core.on_frame(peer, frame),
            _ => self.protocols.get(owner)?.on_frame(self.core, peer, frame),
        });
        match taken {
            None => Flow::Malformed,
            Some(()) if self.core.focus.is_some_and(Request::is_complete) => Flow::Enough,
            Some(()) => Flow::More,
        }
    }
}

impl Sink for Dispatch<'_> {
    #[inline(always)]
    fn frame(&mut self, peer: Peer, frame: &[u8]) -> Flow {
        // The straight line is a short tagged message.
        self.protocols.tagged.on_short(self.core, peer, frame).unwrap_or_else(|| self.any_frame(peer, frame))
    }

    #[inline(always)]
    fn records(&mut self, peer: Peer, lines: &mut Records<'_>) -> Flow {
        self.protocols.tagged.on_packed(self.core, peer, lines).unwrap_or(Flow::Malformed)
    }

    fn transferred(&mut self, token: u64) {
        self.core.transferred(token, true);
    }

    fn completed(&mut self, token: u64) {
        let ticket = Ticket::from_token(token);
        self.protocols
            .get(ticket.protocol)
            .into_iter()
            .for_each(|owner| owner.on_completed(self.core, ticket));
    }

    fn landed(&mut self, token: u64, len: usize) {
        self.core.account(token, len);
    }

    /// The operations that need a lost peer fail, and the others go on.
    fn lost(&mut self, peer: Peer, why: headway_transport::Error) {
        let core = &mut *self.core;
        let why =
            Error::new(ErrorKind::PeerLost, format_args!("{} is lost: {why}", core.directory.name(peer)));
        core.clear_outbox(peer);
        (core.peers.endpoint(peer).lost, core.has_losses) = (Some(why.clone()), true);
        (core.has_new_losses, core.busy) = (true, true);
        core.lost_guests.extend(core.directory.is_guest(peer).then_some(peer));
        core.fail_moves(Some(peer), &why);
        self.protocols.all().for_each(|protocol| protocol.on_lost(core, peer, &why));
    }
}
