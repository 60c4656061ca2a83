//! The two ends, as a program's threads use them.

use std::ops::Range;
use std::sync::Arc;

use headway_transport::Buffer;

use super::frame::{ID, Pairing};
use super::marks::{Marks, table};
use super::receiver::{Arrivals, Receiver};
use super::sender::Sender;
use crate::core::{Core, Driver, REPORTS, Request, RequestId, Stage};
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::lane::Lane;

/// The sending end. Dropping it gives up a round that is not all ready.
pub struct PartitionedSend {
    engine: Arc<Engine>,
    id: u64,
    partitions: u32,
    ready: Marks,
}

/// The receiving end. A round that is under way when it is dropped goes on.
pub struct PartitionedReceive {
    engine: Arc<Engine>,
    id: u64,
    partitions: u32,
    arrivals: Arc<Arrivals>,
}

/// How many partitions the lane counts: with none, one empty one still carries each round.
fn counted(buffer: &Buffer, partitions: u32) -> u32 {
    assert!(buffer.len().is_multiple_of(partitions as usize), "partitions are of one length");
    partitions.max(1)
}

/// The request of a round with `pairing`, unless one `is_active`.
fn begin(core: &mut Core, pairing: &Pairing, is_active: bool, reports: u64) -> Result<(Request, RequestId)> {
    if is_active {
        return Err(Error::new(ErrorKind::Request, "the request is active already; wait for it first"));
    }
    let (request, id) = core.begin(reports)?;
    request.place(Stage::new(ID, 0), 0);
    request.body().context.set(pairing.contexts.0);
    Ok((request, id))
}

impl Engine {
    /// Makes the sending end of `buffer`, which is cut into `partitions` of one length.
    pub fn partitioned_send(
        self: &Arc<Self>,
        pairing: Pairing,
        buffer: Buffer,
        partitions: u32,
    ) -> Result<PartitionedSend> {
        let counted = counted(&buffer, partitions);
        let ready = Marks::new(counted)?;
        let sender =
            Sender { pairing, buffer, partitions: counted, clearance: None, round: None, is_freed: false };
        let id = self.with_lane(Driver::Starter, |lane| lane.protocols.partitioned.add_sender(sender))?;
        Ok(PartitionedSend { engine: self.clone(), id, partitions, ready })
    }

    /// Makes the receiving end of `buffer`, which is cut into `partitions` of one length.
    pub fn partitioned_receive(
        self: &Arc<Self>,
        pairing: Pairing,
        buffer: Buffer,
        partitions: u32,
    ) -> Result<PartitionedReceive> {
        let counted = counted(&buffer, partitions);
        let (filled, arrivals) = (table(counted as usize, || 0)?, Arc::new(Arrivals::new(counted)?));
        let receiver =
            Receiver { pairing, buffer, filled, arrivals: arrivals.clone(), round: None, is_freed: false };
        let id = self.with_lane(Driver::Starter, |lane| lane.protocols.partitioned.add_receiver(receiver))?;
        Ok(PartitionedReceive { engine: self.clone(), id, partitions, arrivals })
    }
}

impl Lane {
    fn with_sender<R>(&mut self, id: u64, act: impl FnOnce(&mut Sender, &mut Core) -> R) -> Option<R> {
        let result = self.protocols.partitioned.with_sender(&mut self.core, id, act);
        self.serve(Driver::Starter);
        result
    }

    fn with_receiver<R>(&mut self, id: u64, act: impl FnOnce(&mut Receiver, &mut Core) -> R) -> Option<R> {
        let result = self.protocols.partitioned.with_receiver(&mut self.core, id, act);
        self.serve(Driver::Starter);
        result
    }
}

impl PartitionedSend {
    /// How many partitions it has.
    pub fn partitions(&self) -> u32 {
        self.partitions
    }

    /// Starts a round, in which no partition is ready yet.
    ///
    /// # Safety
    /// Each partition must be readable, and left alone, from when it is marked ready until the request is complete.
    pub unsafe fn start(&self) -> Result<RequestId> {
        let started = self.engine.lane(Driver::Starter).with_sender(self.id, |sender, core| {
            let (request, id) = begin(core, &sender.pairing, sender.round.is_some(), 0)?;
            self.ready.clear();
            sender.begin(request);
            if self.partitions == 0 {
                sender.on_ready(0..1);
            }
            core.peers.loss(sender.pairing.peer).into_iter().for_each(|why| sender.cut_off(why));
            Ok(id)
        });
        started.expect("an end lives as long as its handle")
    }

    /// Whether `partition`, which must be one, is marked ready or no round is under way.
    pub fn is_ready(&self, partition: u32) -> bool {
        self.ready.is_set(partition)
    }

    /// Marks `partitions` ready, which must be among its own. It never waits for another thread. If one of them is
    /// ready already, that is an error, and the others are still marked.
    pub fn mark_ready(&self, partitions: Range<u32>) -> Result<()> {
        assert!(partitions.end <= self.partitions);
        let id = self.id;
        let stale = self.ready.set(partitions, |run| {
            let hand_over = move |lane: &mut Lane| _ = lane.with_sender(id, |sender, _| sender.on_ready(run));
            match self.engine.try_lane(Driver::Starter) {
                Some(mut lane) => hand_over(&mut lane),
                None => self.engine.defer(hand_over),
            }
        });
        stale.map_or(Ok(()), |partition| {
            let message = format_args!(
                "partition {partition} is marked ready already; mark each once after each start"
            );
            Err(Error::new(ErrorKind::Request, message))
        })
    }

    /// If some partition is not ready, makes the round fail at both ends, and sends no more of its bytes.
    pub fn give_up(&self) {
        self.engine.lane(Driver::Starter).with_sender(self.id, |sender, _| {
            self.ready.set(0..self.partitions, |run| {
                let message = format_args!(
                    "the partitioned send was given up before partition {} was ready",
                    run.start
                );
                sender.give_up(Error::new(ErrorKind::Request, message));
                sender.on_ready(run);
            });
        });
    }
}

impl Drop for PartitionedSend {
    fn drop(&mut self) {
        self.give_up();
        self.engine.lane(Driver::Starter).with_sender(self.id, |sender, _| sender.is_freed = true);
    }
}

impl PartitionedReceive {
    /// How many partitions it has.
    pub fn partitions(&self) -> u32 {
        self.partitions
    }

    /// Starts a round.
    ///
    /// # Safety
    /// Each partition must be writable, and left alone, until it has arrived or the request is complete.
    pub unsafe fn start(&self) -> Result<RequestId> {
        let started = self.engine.lane(Driver::Starter).with_receiver(self.id, |receiver, core| {
            let (request, id) = begin(core, &receiver.pairing, receiver.round.is_some(), REPORTS)?;
            receiver.begin(core, self.id, request);
            core.peers.loss(receiver.pairing.peer).into_iter().for_each(|why| receiver.cut_off(why));
            Ok(id)
        });
        started.expect("an end lives as long as its handle")
    }

    /// Whether `partition`, which must be one, has arrived in the latest round. If not, this drives progress once and
    /// looks again. It fails if the partition never will arrive.
    pub fn has_arrived(&self, partition: u32) -> Result<bool> {
        assert!(partition < self.partitions);
        let Arrivals { marks, .. } = &*self.arrivals;
        if !marks.is_set(partition) {
            self.engine.progress();
        }
        if marks.is_set(partition) { Ok(true) } else { self.arrivals.failure().map_or(Ok(false), Err) }
    }
}

impl Drop for PartitionedReceive {
    fn drop(&mut self) {
        self.engine.lane(Driver::Starter).with_receiver(self.id, |receiver, _| receiver.is_freed = true);
    }
}
