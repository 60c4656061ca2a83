//! The sending end, in the lane.

use std::collections::VecDeque;
use std::ops::Range;

use headway_transport::{Buffer, Committed, HEADER, Network, NoRoom};
use zerocopy::IntoBytes;

use super::frame::{Frame, Pairing, Run, SendName};
use crate::core::{Core, Request, Source, Ticket};
use crate::error::Error;

/// The most bytes that go in a frame. Beyond that a bulk move pays, and is not done in the call that marks them.
const FRAMED: usize = 16 << 10;
/// Partitions that are ready together move as one up to this size, so that the first need not wait for the last.
const JOINED: usize = 1 << 20;

pub struct Sender {
    pub pairing: Pairing,
    pub buffer: Buffer,
    pub partitions: u32,
    /// The receiver's id for its end, if it has started a round that this end has not begun to serve.
    pub clearance: Option<u64>,
    pub round: Option<Round>,
    /// Whether the program has freed it, so that it goes when its round ends.
    pub is_freed: bool,
}

pub struct Round {
    request: Request,
    /// The receiver's id for its end, once it has started this round.
    receive: Option<u64>,
    /// The partitions that are ready and have yet to go, in the order in which they became so.
    ready: VecDeque<Range<u32>>,
    /// How many have not been marked ready.
    unready: u32,
    /// A run that is lent, and whose frame has found no room.
    unannounced: Option<(Run, Source)>,
    /// The bulk moves under way.
    moves: usize,
    /// Whether its ticket waits in the peer's outbox.
    is_queued: bool,
    /// How its latest frame has left.
    committed: Committed,
    /// From a failure on, no more bytes go.
    failure: Option<Error>,
}

impl Sender {
    pub fn name(&self) -> SendName {
        SendName { context: self.pairing.contexts.0, tag: self.pairing.tag, serial: self.pairing.serial }
    }

    pub fn begin(&mut self, request: Request) {
        self.round = Some(Round {
            request,
            receive: None,
            ready: VecDeque::new(),
            unready: self.partitions,
            unannounced: None,
            moves: 0,
            is_queued: false,
            committed: Committed::Gone,
            failure: None,
        });
    }

    /// Takes note of `partitions`, none of which was ready before.
    pub fn on_ready(&mut self, partitions: Range<u32>) {
        // A round that has failed has ended early.
        let Some(round) = self.round.as_mut().filter(|round| round.unready > 0) else { return };
        round.unready -= partitions.len() as u32;
        match round.ready.back_mut() {
            Some(last) if last.end == partitions.start => last.end = partitions.end,
            Some(last) if last.start == partitions.end => last.start = partitions.start,
            _ => round.ready.push_back(partitions),
        }
    }

    /// The round is to fail at both ends. The receiver still hears of every partition, so that it can end too.
    pub fn give_up(&mut self, why: Error) {
        self.round.iter_mut().for_each(|round| _ = round.failure.get_or_insert_with(|| why.clone()));
    }

    /// The receiver cannot be reached, so the round ends as soon as its moves have.
    pub fn cut_off(&mut self, why: &Error) {
        if let Some(round) = &mut self.round {
            (round.unready, round.unannounced, round.failure) = (0, None, Some(why.clone()));
            round.ready.clear();
        }
    }

    pub fn on_moved(&mut self, outcome: Result<(), Error>) {
        if let Some(round) = &mut self.round {
            round.moves -= 1;
            round.failure = round.failure.take().or(outcome.err());
        }
    }

    /// Does what the latest change calls for: queues its `ticket`, or ends the round.
    pub fn advance(&mut self, core: &mut Core, ticket: Ticket) {
        let Some(round) = &mut self.round else { return };
        round.receive = round.receive.or_else(|| self.clearance.take());
        if !round.ready.is_empty() || round.unannounced.is_some() {
            if round.receive.is_some() && !std::mem::replace(&mut round.is_queued, true) {
                core.post_ticket(self.pairing.peer, ticket);
            }
        } else if let Some(round) = self.round.take_if(|round| round.unready == 0 && round.moves == 0) {
            match round.failure {
                Some(why) => core.fail(round.request, why),
                None => core.sent(round.request, round.committed),
            }
        }
    }

    /// Writes a frame for each run that is ready. Its moves belong to `ticket`.
    pub fn write(&mut self, core: &mut Core, network: &mut Network, ticket: Ticket) -> Result<(), NoRoom> {
        let Some((receive, round)) = self.round.as_mut().and_then(|it| Some((it.receive?, it))) else {
            return Ok(());
        };
        let (peer, all, each) =
            (self.pairing.peer, self.partitions, self.buffer.len() / self.partitions as usize);
        let most = JOINED.checked_div(each).map_or(u32::MAX, |most| most.max(1) as u32);
        loop {
            if let Some((run, source)) = round.unannounced.clone() {
                network.send_bytes(peer, Frame::Lent(run, source).encode().as_bytes())?;
                round.unannounced = None;
            }
            let Some(ready) = round.ready.front_mut() else { break };
            let run = Run {
                receive,
                partitions: ready.start..ready.end.min(ready.start.saturating_add(most)),
                all,
                each,
            };
            let (bytes, end) = (run.bytes(), run.partitions.end);
            if round.failure.is_some() {
                network.send_bytes(peer, Frame::Void(run).encode().as_bytes())?;
            } else if bytes.len() <= FRAMED.min(network.limits(peer).frame - HEADER) {
                let header = Frame::Data(run).encode();
                // SAFETY: the program keeps a partition that is ready readable until the round ends.
                round.committed = unsafe { network.send_part(peer, header.as_bytes(), &self.buffer, bytes) }?;
            } else {
                // SAFETY: as above, and the round does not end before the move.
                let source = unsafe { core.lend(network, peer, self.buffer.part(bytes), ticket, true) };
                (round.unannounced, round.moves) = (Some((run, source)), round.moves + 1);
            }
            ready.start = end;
            round.ready.pop_front_if(|ready| ready.start == ready.end);
        }
        round.is_queued = false;
        Ok(())
    }

    /// Its line in the hang report.
    pub fn report(&self) -> Option<String> {
        let Round { receive, unready, .. } = self.round.as_ref()?;
        let mut causes = Vec::new();
        causes.extend(
            (*unready > 0)
                .then(|| format!("{unready} of its {} partitions are not marked ready", self.partitions)),
        );
        causes.extend(receive.is_none().then(|| "no partitioned receive has started for it".to_owned()));
        let state = if causes.is_empty() { "it is under way".to_owned() } else { causes.join(", and ") };
        Some(format!("waits in a partitioned send to {}: {state}", self.pairing))
    }
}
