//! Cancelling: a receive is untouched or completes whole, and an unmatched send is really withdrawn.

use headway_matching::Pattern;
use headway_transport::Peer;

use super::arrival::{Arrival, Payload};
use super::credit::cost;
use super::frame::Control;
use super::operations::{Operation, OperationId, Role, SendStage};
use crate::Status;
use crate::lane::{Core, Outside};
use crate::request::{Request, Stage};

impl Core {
    /// Cancels a pending request, if it can still be cancelled.
    pub fn cancel(&mut self, request: Request) {
        match request.body().stage {
            Stage::Posted | Stage::Probing | Stage::Claiming => {
                if self.unpost(request) {
                    self.complete_cancelled(request);
                }
            }
            Stage::Operating => {
                self.trace(|tracer| tracer.cancels(request));
                self.withdraw(request.body().link);
            }
            Stage::Elsewhere if self.timers.remove(&request.id()).is_some() => {
                self.complete_cancelled(request)
            }
            Stage::Elsewhere => self.outside.extend(request.extra().on_cancel.take().map(Outside::Call)),
        }
    }

    /// Takes a receive or a probe out of its context, and tells whether it was still there.
    pub fn unpost(&mut self, request: Request) -> bool {
        let (context, pattern) = (request.body().context, Pattern::from_bits(request.body().key));
        self.spaces.get(context).is_some_and(|space| space.remove(pattern, request))
    }

    fn complete_cancelled(&mut self, request: Request) {
        request.set_status(Status { cancelled: true, ..Status::empty() });
        self.complete(request);
    }

    /// Calls a send back, unless it has been matched.
    pub fn withdraw(&mut self, send: OperationId) {
        let Some(Operation { role: Role::Send { address, stage }, .. }) = self.operations.get(send) else {
            return;
        };
        match *stage {
            SendStage::Queued => self.end_withdrawn(send),
            SendStage::Offered | SendStage::Announced => {
                *stage = SendStage::Withdrawing;
                let address = *address;
                self.post_control(
                    address.peer,
                    Control::Withdraw { send, context: address.context, key: address.key },
                );
            }
            SendStage::Withdrawing | SendStage::Matched => {}
        }
    }

    fn end_withdrawn(&mut self, send: OperationId) {
        if let Some(operation) = self.take_operation(send) {
            self.trace(|tracer| tracer.withdrawn(operation.request, operation.peer));
            operation.request.extra().cancelled = true;
            self.finish_operation(operation);
        }
    }

    pub(super) fn on_withdraw(&mut self, peer: Peer, send: u64, context: u32, key: u64) {
        if self.has_late_payload(peer, send) {
            return;
        }
        let space = self.spaces.get(context);
        if let Some(arrival) =
            space.and_then(|space| space.remove_message(key, |it| it.peer == peer && it.send == send))
        {
            self.discard(arrival);
        }
        if self.discarded.remove(&(peer, send)) {
            self.post_control(peer, Control::Withdrawn { send });
        }
    }

    pub(super) fn on_withdrawn(&mut self, peer: Peer, send: OperationId) -> Option<()> {
        let operation = self.operations.get(send).filter(|operation| operation.peer == peer)?;
        matches!(operation.role, Role::Send { stage: SendStage::Withdrawing, .. })
            .then(|| self.end_withdrawn(send))
    }

    /// Drops a message that nothing can receive any more. Its sender can still withdraw it.
    pub fn discard(&mut self, arrival: Arrival) {
        let Arrival { summary, payload } = arrival;
        let is_taken = matches!(payload, Payload::Offered(_)) && self.end_offer(summary).is_some();
        if summary.send != 0 && !is_taken {
            self.discarded.insert((summary.peer, summary.send));
        }
        if !matches!(payload, Payload::Remote(_)) {
            self.unhold(summary.peer, cost(summary.len));
        }
    }
}
