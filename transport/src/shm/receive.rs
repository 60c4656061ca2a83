//! The receiving side: reading the rings and the inbox, and lending the rings.

use std::os::fd::AsFd;
use std::time::Instant;

use super::circle::Circle;
use super::inbox::{Kind, Label};
use super::layout::Site;
use super::lending::REVIEW;
use super::lines::{LINE, Lines, footprint, passed_a_quarter};
use super::parcels::Parcel;
use super::ring::MARK;
use super::run::Records;
use super::{ONE_LINE, Shm, records, ring};
use crate::{Error, Flow, Peer, Sink};

/// A ring that a peer is writing to.
pub struct Lent {
    reader: ring::Reader<Circle>,
    records: records::Reader,
    peer: Peer,
    writer: u16,
    /// Its position at the last review of the loans.
    reviewed: u64,
}

impl Lent {
    #[inline(always)]
    fn peek(&self) -> Option<usize> {
        self.records.peek(&self.reader)
    }

    #[inline(always)]
    fn has_frame(&self) -> bool {
        self.peek().is_some()
    }

    /// [`read_quarter`] for lines of records. A line counts as four frames.
    #[inline(never)]
    fn read_records<S: Sink + ?Sized>(&mut self, sink: &mut S) -> (Flow, u64) {
        let mut lines = Records::new(self.reader, self.records, end_of_quarter(&self.reader));
        let flow = sink.records(self.peer, &mut lines);
        let frames = 4 * (lines.reader.position() - self.reader.position()) / LINE;
        (self.reader, self.records) = (lines.reader, lines.place);
        self.reader.release();
        (flow, frames)
    }
}

#[inline(always)]
fn end_of_quarter(reader: &ring::Reader<Circle>) -> u64 {
    (reader.position() | (reader.lines().size() / 4 - 1)) + 1
}

/// The bytes read from the ring of `writer` since this was last asked.
fn traffic(rings: &mut [Lent], writer: u16) -> u64 {
    rings.iter_mut().find(|ring| ring.writer == writer).map_or(0, |ring| {
        ring.reader.position() - std::mem::replace(&mut ring.reviewed, ring.reader.position())
    })
}

/// Reads frames up to the next quarter of the ring or the next parcel or record, and counts them.
/// It stands alone so that its loop has the registers.
#[inline(never)]
fn read_quarter<S: Sink + ?Sized>(
    shared: &mut ring::Reader<Circle>,
    peer: Peer,
    sink: &mut S,
) -> (Flow, u64) {
    let (mut reader, mut flow, mut frames) = (*shared, Flow::More, 0);
    let (end, too_long) = (end_of_quarter(&reader), records::kind(reader.lines()) as usize);
    while let Some(len) = reader.peek().filter(|&len| len < too_long) {
        // SAFETY: the stamp says so, and the room is given back below.
        flow = sink.frame(peer, unsafe { reader.lines().frame(reader.position(), len) });
        reader.advance(len);
        frames += 1;
        if flow != Flow::More || reader.position() >= end {
            break;
        }
    }
    reader.release();
    *shared = reader;
    (flow, frames)
}

impl Shm {
    /// Whether any frame is ready.
    #[inline(always)]
    pub fn has_frames(&self) -> bool {
        self.rings.iter().any(Lent::has_frame) || self.inbox.peek().is_some()
    }

    /// Spins until a frame is ready or the wait `is_over`, and tells whether that has come within a moment. A short frame
    /// is often answered, so the line for the answer is fetched while the frame is dealt with.
    #[inline(always)]
    pub fn linger(&self, is_over: impl Fn() -> bool) -> bool {
        const LOOKS: usize = 64;
        let mut looks = 0;
        // In reading the last frame, the peer's processor has fetched the lines after it. They are taken back meanwhile.
        let last = self.endpoints.get(self.last_written).and_then(Option::as_deref);
        let mut lines = last.map(|endpoint| endpoint.next_lines().cycle());
        while looks < LOOKS && self.inbox.peek().is_none() && !is_over() {
            if let Some((ring, len)) = self.rings.iter().find_map(|ring| Some((ring, ring.peek()?))) {
                let is_short = len <= ONE_LINE || records::is_records(ring.reader.lines(), len);
                if let (true, Some(Some(endpoint))) = (is_short, self.endpoints.get(ring.peer)) {
                    endpoint.prepare_reply();
                }
                return true;
            }
            headway_sync::between_looks();
            lines.as_mut().and_then(Iterator::next).into_iter().for_each(headway_sync::prepare_write);
            looks += self.rings.len() + 1;
        }
        looks < LOOKS
    }

    /// Reads the frames that are ready, until `sink` has had enough. Tells whether there were any.
    #[inline(always)]
    pub fn drain<S: Sink + ?Sized>(&mut self, sink: &mut S) -> bool {
        let mut moved = false;
        // The inbox is first: its writers would starve behind a ring that is never empty.
        if self.inbox.peek().is_some() || self.unfinished {
            moved = self.drain_inbox(sink);
        }
        for at in 0..self.rings.len() {
            let Some(ring) = self.rings.get(at) else { break };
            if ring.has_frame() {
                moved = true;
                if self.drain_ring(at, sink) == Flow::Enough {
                    // The others come first next time.
                    if self.rings.len() > 1 {
                        self.rings.rotate_left(at + 1);
                    }
                    break;
                }
            }
        }
        moved
    }

    /// Reads at most a lap.
    #[inline(always)]
    fn drain_ring<S: Sink + ?Sized>(&mut self, at: usize, sink: &mut S) -> Flow {
        let circle = *self.rings[at].reader.lines();
        let end = self.rings[at].reader.position() + circle.size();
        loop {
            let ring = &mut self.rings[at];
            let (start, peer) = (ring.reader.position(), ring.peer);
            let (flow, frames) = match ring.reader.peek() {
                Some(MARK..) => (self.read_marked(at, sink), 1),
                Some(word) if records::is_records(&circle, word) => ring.read_records(sink),
                _ => read_quarter(&mut ring.reader, peer, sink),
            };
            self.frames += frames;
            let reached = self.rings[at].reader.position();
            if flow == Flow::Malformed {
                self.reject(peer);
            }
            if passed_a_quarter(&circle, start, reached) {
                self.made_room();
            }
            if flow != Flow::More || reached >= end || !self.rings[at].has_frame() {
                return flow;
            }
        }
    }

    /// Reads the next frame of a ring, which is ready and lies in a parcel.
    #[inline(never)]
    fn read_marked<S: Sink + ?Sized>(&mut self, at: usize, sink: &mut S) -> Flow {
        let Lent { reader, peer, .. } = self.rings[at];
        let Some((mark, len)) = reader.peek().map(|word| (word / MARK, word % MARK)) else {
            return Flow::More;
        };
        headway_sync::prepare_read(reader.lines().line(reader.position() + footprint(len)));
        let flow = self.read_parcel(peer, Parcel::from_mark(mark), len, sink);
        self.rings[at].reader.advance(len);
        self.rings[at].reader.release();
        flow
    }

    /// Returns the parcels that are kept for idle peers, and frees this rank's own once they all are idle.
    pub(super) fn review_parcels(&mut self) {
        (0..self.rings.len()).for_each(|at| self.return_parcels(self.rings[at].peer, false));
        if let Some(shared) = &self.shared
            && self.pool.expires(&self.home.header().returns)
        {
            self.home.release_parcels(shared.segment.as_fd());
        }
    }

    #[cold]
    fn reject(&mut self, peer: Peer) {
        self.fail(
            peer,
            Error("it sent a malformed frame: all ranks must use the same version of Headway".into()),
        );
    }

    /// Reads at most a lap, and does what earlier entries left to do.
    #[inline(never)]
    fn drain_inbox<S: Sink + ?Sized>(&mut self, sink: &mut S) -> bool {
        let start = self.inbox.position();
        let mut flow = Flow::More;
        while flow != Flow::Enough && self.inbox.position() - start < self.inbox.lines().size() {
            let position = self.inbox.position();
            let len = if let Some(label) = self.inbox.peek() {
                flow = self.take_entry(position, label, sink);
                label.len
            } else if let Some(len) = self.gap() {
                len
            } else {
                break;
            };
            self.inbox.advance(len);
            if passed_a_quarter(self.inbox.lines(), position, self.inbox.position()) {
                self.made_room();
            }
        }
        let finished = self.unfinished && self.finish(sink);
        finished || self.inbox.position() != start
    }

    /// The length of the next entry, if a peer that has failed left it unfinished.
    #[inline]
    fn gap(&self) -> Option<usize> {
        (!self.failed.is_empty()).then_some(())?;
        let has_ended = |peer| self.ended.contains(&peer);
        self.inbox.gap(&self.home.header().claims, |writer| self.writer(writer).is_some_and(has_ended))
    }

    fn take_entry<S: Sink + ?Sized>(&mut self, position: u64, label: Label, sink: &mut S) -> Flow {
        if label.kind == Kind::Hello {
            // SAFETY: the stamp says so, and the caller gives the room back afterwards.
            self.on_hello(label.writer, unsafe { self.inbox.lines().frame(position, label.len) });
        }
        let Some(peer) = self.writer(label.writer) else { return Flow::More };
        match label.kind {
            Kind::Frame => {
                // SAFETY: the stamp says so, and the caller gives the room back afterwards.
                let flow = sink.frame(peer, unsafe { self.inbox.lines().frame(position, label.len) });
                if flow == Flow::Malformed {
                    self.reject(peer);
                }
                self.frames += 1;
                if let Some(site) = self.lending.count(label.writer, label.len, self.planner.is_crowded) {
                    self.lend(label.writer, site);
                }
                return flow;
            }
            Kind::Lend(_) | Kind::Recall => {
                self.to_answer.push((peer, label.kind));
                self.unfinished = true;
            }
            Kind::Enter => {
                // SAFETY: the home outlives the rings, which are dropped with it.
                let circle = self.lending.site(label.writer).map(|site| unsafe { self.home.ring(site) });
                let records = records::Reader::default();
                let lent = |reader| Lent { reader, records, peer, writer: label.writer, reviewed: 0 };
                self.rings.extend(circle.map(ring::Reader::new).map(lent));
            }
            Kind::Leave(wish) => {
                self.finish_ring(peer, sink);
                if let Some(site) = self.lending.returned(label.writer, wish) {
                    self.lend(label.writer, site);
                }
            }
            Kind::Hello => {}
        }
        Flow::More
    }

    /// Reads what is left in the ring that `peer` has, and polls it no more.
    fn finish_ring<S: Sink + ?Sized>(&mut self, peer: Peer, sink: &mut S) {
        if let Some(at) = self.rings.iter().position(|ring| ring.peer == peer) {
            while self.rings[at].has_frame() {
                self.drain_ring(at, sink);
            }
            self.rings.remove(at);
            self.return_parcels(peer, true);
        }
    }

    /// Whatever fails here, the inbox still serves, and the writer is considered again later.
    fn lend(&mut self, writer: u16, site: Site) {
        let is_made =
            self.shared.as_ref().is_some_and(|it| self.home.make_ring(it.segment.as_fd(), site).is_ok());
        if is_made && self.tell(writer, Kind::Lend(site)) {
            self.lending.lent(writer, site);
        }
    }

    fn recall(&mut self, writer: u16) {
        if self.tell(writer, Kind::Recall) {
            self.lending.recalled(writer);
        }
    }

    fn review_loans(&mut self) {
        if self.frames >= self.next_review {
            self.next_review = self.frames + REVIEW;
            let idle = self.lending.review(|writer| traffic(&mut self.rings, writer));
            idle.into_iter().for_each(|writer| self.recall(writer));
        }
    }

    fn tell(&mut self, writer: u16, kind: Kind) -> bool {
        self.writer(writer).is_some_and(|peer| self.endpoint(peer).is_ok_and(|endpoint| endpoint.tell(kind)))
    }

    /// Wakes the writers that sleep for lack of room, and does what is due after so many frames.
    #[inline(never)]
    fn made_room(&mut self) {
        self.wake_waiters();
        self.review_loans();
        if !self.armed && self.has_heavy_fences && self.calm.relaxes(self.frames, Instant::now) {
            self.home.header().bell.relax();
        }
    }

    /// Answers loans and recalls, and reports failed peers. Tells whether there were any of those.
    #[cold]
    fn finish<S: Sink + ?Sized>(&mut self, sink: &mut S) -> bool {
        let has_heavy_fences = self.has_heavy_fences;
        let mut unanswered: Vec<(Peer, Kind)> = Vec::new();
        for (peer, kind) in std::mem::take(&mut self.to_answer) {
            let must_wait = unanswered.iter().any(|&(earlier, _)| earlier == peer);
            if must_wait || self.endpoint(peer).is_ok_and(|endpoint| !endpoint.answer(kind, has_heavy_fences))
            {
                unanswered.push((peer, kind));
            }
        }
        self.to_answer = unanswered;
        // A failed peer's last frames may still be in the inbox.
        let reported = !self.failed.is_empty() && self.inbox.position() >= self.report_at;
        if reported {
            for (peer, why) in std::mem::take(&mut self.failed) {
                if let Some(writer) = self.writers.iter().position(|&writer| writer == Some(peer)) {
                    self.finish_ring(peer, sink);
                    self.lending.returned(writer as u16, None);
                    self.writers[writer] = None;
                    self.home.header().free_number(writer as u16);
                }
                self.ended.retain(|&other| other != peer);
                sink.lost(peer, why);
            }
        }
        self.unfinished = !self.to_answer.is_empty() || !self.failed.is_empty();
        reported
    }
}
