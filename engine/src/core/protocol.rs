//! What the core asks of a protocol.

use headway_launch::Job;
use headway_settings::Settings;
use headway_transport::{Network, NoRoom, Peer};

use super::frame::Ticket;
use super::request::Request;
use super::state::Core;
use crate::error::{Error, Result};

/// What a protocol may need to start.
pub struct Setup<'a> {
    pub settings: &'a Settings,
    /// The number of ranks.
    pub size: u32,
    /// `None` for a rank of a job inside this process.
    pub job: Option<&'a Job>,
}

/// A client of the core. It owns its frames, its state, its failures and its lines in the hang report.
///
/// It runs in the lane, so it never blocks and leaves the program's code for [`Core::outside`]. A method that is
/// given no network may be called during a poll, and [posts](Core::post) what it has to send.
#[expect(unused_variables, reason = "a protocol leaves out what it has no use for")]
pub trait Protocol {
    fn start(&mut self, core: &mut Core, setup: &Setup<'_>) -> Result<()> {
        Ok(())
    }

    /// Acts on one of its frames, or returns `None` if that is malformed.
    fn on_frame(&mut self, core: &mut Core, peer: Peer, frame: &[u8]) -> Option<()>;

    /// Writes the frame that it has [queued](Core::post_ticket). After a refusal it is asked again.
    fn write(&mut self, core: &mut Core, network: &mut Network, to: Peer, it: Ticket) -> Result<(), NoRoom> {
        Ok(())
    }

    /// One of its bulk moves has ended, and the buffer is free.
    fn on_moved(&mut self, core: &mut Core, ticket: Ticket, outcome: Result<()>) {}

    /// A work on registered memory that it has posted with this [token](Ticket::token) is complete.
    fn on_completed(&mut self, core: &mut Core, ticket: Ticket) {}

    /// `peer` is lost. The tickets queued for it are gone, and its moves will end with this error.
    fn on_lost(&mut self, core: &mut Core, peer: Peer, why: &Error) {}

    /// Follows the losses of one poll or check, however many: the place for a search through all that waits.
    fn after_losses(&mut self, core: &mut Core) {}

    /// Cancels one of its pending requests, if that can still be done.
    fn cancel(&mut self, core: &mut Core, request: Request) {}

    /// The peer that has the next move in one of its pending requests, if that needs no call by its program.
    fn next_mover(&mut self, request: Request) -> Option<Peer> {
        None
    }

    /// A thread has found nothing to do for a while, or is about to sleep.
    fn on_stall(&mut self, core: &mut Core, network: &mut Network) {}

    /// Tidies up, and has the network look out for the peers that it awaits. It is called about twice a second.
    fn check(&mut self, core: &mut Core, network: &mut Network) {}

    /// All ranks are stopping, and will start nothing more: it calls back whatever would never end.
    fn wind_down(&mut self, core: &mut Core) {}

    /// Whether it has nothing under way that will end by itself.
    fn is_idle(&self) -> bool {
        true
    }

    /// The network has gone, and all moves will end with `why`: it fails all else that is pending.
    fn shut(&mut self, core: &mut Core, why: &Error) {}

    /// What it is stuck on, as lists of like lines, each of which follows "rank 3".
    fn report(&mut self, core: &mut Core) -> Vec<Vec<String>>;
}
