//! Collective reads and writes.
//!
//! The ranks first tell each other what they have. If that is small pieces between each other's, the file is cut into
//! aligned ranges, which a few *aggregators* own in turn. In each round every aggregator gets the pieces of one range
//! and moves them in a few long calls. Otherwise each rank moves its own. Either way all learn of any rank's failure.

use std::ops::Range;
use std::sync::Arc;

use headway_engine::Buffer;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::disk::{Direction, Piece, Way};
use super::hints::Switch;
use super::independent::{BATCH, Mover, room};
use super::strides::{Coverage, Stride, Strides};
use crate::algorithms::{Alltoall, Blocks, Meeting, finish};
use crate::error::{Result, error};

/// Pieces of this length are moved by their own rank.
const LARGE_WRITE: u64 = 16 << 10;
const LARGE_READ: u64 = 2 << 10;
/// So are pieces that fill less than one part in so many of their span.
const SPARSE: u128 = 16;
/// How many of a rank's pieces stand for all of them.
const SAMPLE: u64 = 256;
const NOWHERE: u64 = u64::MAX;

/// What a rank tells the others before each step. It has no bytes once it has finished.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Survey {
    bytes: u64,
    /// The offsets of its first byte, and after its last.
    start: u64,
    end: u64,
    /// An estimate.
    pieces: u64,
    /// A [`Switch`]. One rank can prevent gathering.
    gathers: u64,
    /// Rank 0's hints count.
    aggregators: u64,
    range_bytes: u64,
}

/// What a rank tells another before each round.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Notice {
    /// The length of its list for the other's range.
    strides: u64,
    /// The first offset that it has left after this round.
    next: u64,
}

/// One collective access, in as many steps as the rank with the most batches needs.
pub(super) struct Collective {
    meeting: Meeting,
    rank: usize,
    /// A failure has reached every rank, so none takes another step.
    has_ended: bool,
}

impl Collective {
    pub fn new(meeting: Meeting, rank: usize) -> Self {
        Self { meeting, rank, has_ended: false }
    }

    /// The outcome of a step in which every rank has heard from every other.
    fn verdict(&mut self) -> Result {
        self.meeting.outcome().inspect_err(|_| self.has_ended = true)
    }

    /// As [`Mover::alone`], for memory that is not empty.
    pub unsafe fn step(&mut self, mover: &mut Mover<'_>, place: u64, memory: &Buffer) -> Result<usize> {
        let all = self.survey(mover, place..place + memory.len() as u64)?;
        // SAFETY: the caller's promise.
        unsafe { self.carry_out(mover, &all, place, memory) }
    }

    /// Serves the ranks that have more steps, and gives this rank's `own` outcome unless any has failed.
    pub fn end(mut self, mover: &mut Mover<'_>, own: Result<usize>) -> Result<usize> {
        if let Err(why) = &own {
            self.meeting.fail(why);
        }
        while !self.has_ended {
            let all = self.survey(mover, 0..0)?;
            if all.iter().all(|it| it.bytes == 0) {
                break;
            }
            // SAFETY: it names no memory.
            let _ = unsafe { self.carry_out(mover, &all, 0, &Buffer::empty()) };
        }
        self.meeting.outcome().and(own)
    }

    fn survey(&mut self, mover: &Mover<'_>, places: Range<u64>) -> Result<Vec<Survey>> {
        let Mover { view, hints, direction, .. } = *mover;
        let wish = if direction == Direction::Read { hints.gather_reads } else { hints.gather_writes };
        let mut own = Survey {
            bytes: places.end - places.start,
            gathers: if view.ascends(&places) { wish } else { Switch::Disable } as u64,
            aggregators: hints.aggregators as u64,
            range_bytes: hints.range_bytes() as u64,
            ..Survey::default()
        };
        if !places.is_empty() {
            let (mut pieces, mut bytes) = (0, 0);
            view.for_runs(places.clone(), |_, len| {
                (pieces, bytes) = (pieces + 1, bytes + len as u64);
                pieces < SAMPLE
            });
            own.pieces = own.bytes / (bytes / pieces);
            (own.start, own.end) = (view.offset(places.start), view.offset(places.end - 1) + 1);
        }
        let all = finish(self.meeting.allgather_bytes(own.as_bytes()));
        self.verdict().map(|()| crate::decoded(&all).collect())
    }

    unsafe fn carry_out(
        &mut self,
        mover: &mut Mover<'_>,
        all: &[Survey],
        place: u64,
        memory: &Buffer,
    ) -> Result<usize> {
        let is_rival = |(rank, it): (usize, &Survey)| {
            rank != self.rank && it.bytes > 0 && mover.window.part(rank as u32).is_some()
        };
        if mover.direction == Direction::Write && !matches!(mover.way, Way::Ring(_)) {
            mover.way = if all.iter().enumerate().any(is_rival) { Way::Turns } else { Way::Calls };
        }
        // SAFETY: the caller's promise.
        let moved = unsafe {
            match pays_to_gather(all, mover.direction) {
                Some(start) => self.gather(mover, all, start, place, memory),
                None => mover.alone(place, memory),
            }
        };
        moved.inspect_err(|why| self.meeting.fail(why))
    }

    /// Sends each rank a block, and receives one from each.
    unsafe fn exchange(&self, outgoing: Blocks, incoming: Blocks) {
        let schedule = Alltoall { outgoing: Some(outgoing), incoming };
        // SAFETY: the caller vouches for the blocks.
        finish(unsafe { self.meeting.step(&schedule) });
    }

    /// The rounds, from the offset `next` on.
    unsafe fn gather(
        &mut self,
        mover: &mut Mover<'_>,
        all: &[Survey],
        mut next: u64,
        first: u64,
        memory: &Buffer,
    ) -> Result<usize> {
        let (ranks, Survey { aggregators, range_bytes, .. }, view) = (all.len(), all[0], mover.view);
        let owner = |range: u64| ((range % aggregators) * ranks as u64 / aggregators) as usize;
        let (mut place, mut end) = (first, first + memory.len() as u64);
        let mut aggregator = Aggregator::default();
        // A failure of this rank's waits for the next notices, which bring it to all at once.
        let mut own = Ok(());
        if (0..aggregators).any(|range| owner(range) == self.rank) {
            own = room(range_bytes as usize).map(|bytes| aggregator.bytes = bytes);
        }
        if mover.direction == Direction::Read && place < end {
            own = own.and_then(|()| mover.disk.size()).map(|size| end = view.first_from(size, place..end));
        }
        while next != NOWHERE {
            if let Err(why) = &own {
                self.meeting.fail(why);
            }
            let (mut lists, mut parts) = (vec![Strides::default(); ranks], vec![Buffer::empty(); ranks]);
            let mut own_start = 0;
            for range in (next / range_bytes..).take(aggregators as usize) {
                let (start, to) = (range * range_bytes, owner(range));
                let (list, limit) = (&mut lists[to], start + range_bytes);
                view.for_runs(place..end, |offset, len| {
                    if offset < limit {
                        list.push((offset - start) as u32, (limit - offset).min(len as u64) as u32);
                    }
                    offset + (len as u64) < limit
                });
                let done = (place - first) as usize;
                parts[to] = memory.part(done..done + list.bytes());
                place += list.bytes() as u64;
                own_start = if to == self.rank { start } else { own_start };
            }
            let own_next = if place < end { view.offset(place) } else { NOWHERE };
            let theirs;
            (theirs, next) = self.trade_lists(&lists, own_next)?;
            // SAFETY: the caller vouches for the parts.
            own = unsafe { aggregator.serve(self, mover, own_start, theirs, parts) };
        }
        own.map(|()| (end - first) as usize)
    }

    /// Gives each rank its list. Returns those for this rank, and where the next round starts.
    fn trade_lists(&mut self, lists: &[Strides], next: u64) -> Result<(Vec<Arc<Strides>>, u64)> {
        let told: Vec<_> = lists.iter().map(|list| Notice { strides: list.0.len() as u64, next }).collect();
        let mut heard = vec![Notice::default(); lists.len()];
        let even = |whole| Blocks::Even { whole, len: size_of::<Notice>() };
        // SAFETY: the vectors outlive the step.
        unsafe { self.exchange(even(readable(&told)), even(writable(&mut heard))) };
        self.verdict()?;
        let mut theirs: Vec<_> =
            heard.iter().map(|it| vec![Stride::default(); it.strides as usize]).collect();
        let outgoing = Blocks::Listed(lists.iter().map(|list| readable(&list.0)).collect());
        // SAFETY: as above.
        unsafe {
            self.exchange(outgoing, Blocks::Listed(theirs.iter_mut().map(|it| writable(it)).collect()))
        };
        // Only the loss of a rank fails this step, and then its list is still zeros.
        theirs.iter_mut().filter(|list| list.last().is_some_and(Stride::is_empty)).for_each(Vec::clear);
        let next = heard.iter().map(|it| it.next).fold(NOWHERE, u64::min);
        Ok((theirs.into_iter().map(|list| Arc::new(Strides(list))).collect(), next))
    }
}

fn readable<T>(values: &[T]) -> Buffer {
    Buffer::contiguous(values.as_ptr().cast(), size_of_val(values))
}

fn writable<T>(values: &mut [T]) -> Buffer {
    Buffer::contiguous(values.as_mut_ptr().cast(), size_of_val(values))
}

/// The first offset of any rank, if their pieces should be gathered.
fn pays_to_gather(all: &[Survey], direction: Direction) -> Option<u64> {
    if all.iter().any(|it| it.gathers == Switch::Disable as u64) {
        return None;
    }
    let busy = || all.iter().filter(|it| it.bytes > 0);
    let sum = |field: fn(&Survey) -> u64| busy().map(|it| u128::from(field(it))).sum::<u128>();
    let start = busy().map(|it| it.start).min()?;
    let (span, bytes) = (u128::from(busy().map(|it| it.end).max()? - start), sum(|it| it.bytes));
    let large = if direction == Direction::Read { LARGE_READ } else { LARGE_WRITE };
    let are_interleaved = sum(|it| it.end - it.start) > span && sum(|it| it.pieces) > busy().count() as u128;
    let pays = are_interleaved && bytes < sum(|it| it.pieces) * u128::from(large) && bytes * SPARSE >= span;
    (pays || all[0].gathers == Switch::Enable as u64).then_some(start)
}

/// The memory for one range. A rank that owns none has none.
#[derive(Default)]
struct Aggregator {
    bytes: Vec<u8>,
    coverage: Coverage,
}

impl Aggregator {
    /// Moves this rank's `parts`, and what each rank has listed of the range at the offset `start`. The messages are
    /// exchanged whatever fails.
    unsafe fn serve(
        &mut self,
        collective: &Collective,
        mover: &mut Mover<'_>,
        start: u64,
        lists: Vec<Arc<Strides>>,
        parts: Vec<Buffer>,
    ) -> Result {
        let base = self.bytes.as_mut_ptr();
        let piece = |run: Range<usize>| Piece {
            offset: start + run.start as u64,
            memory: base.wrapping_add(run.start),
            len: run.len(),
        };
        let spans = lists.iter().filter_map(|list| list.span());
        let span = spans.reduce(|one, other| one.start.min(other.start)..one.end.max(other.end));
        let places = lists.iter().map(|list| Buffer::scattered(base, list.bytes(), list.clone()));
        let (places, parts) = (Blocks::Listed(places.collect()), Blocks::Listed(parts));
        // SAFETY: every list lies within the range, for which there is room. Only bytes that have been read,
        // zeroed or received go any further.
        unsafe {
            if mover.direction == Direction::Read {
                if let Some(whole) = span.map(piece) {
                    let has_shrunk = || error!(Io, "{:?} has shrunk while it was read", mover.disk.path);
                    match mover.disk.transfer(&mut mover.way, Direction::Read, &[whole]) {
                        Ok(len) if len == whole.len => {}
                        outcome => {
                            whole.memory.write_bytes(0, whole.len);
                            collective.meeting.fail(&outcome.err().unwrap_or_else(has_shrunk));
                        }
                    }
                }
                collective.exchange(places, parts);
                return collective.meeting.outcome();
            }
            collective.exchange(parts, places);
            collective.meeting.outcome()?;
            self.coverage.set(lists.iter().map(|list| &**list), span.map_or(0, |span| span.end));
            let mut pieces = self.coverage.runs().map(piece).peekable();
            while pieces.peek().is_some() {
                mover.pieces(&pieces.by_ref().take(BATCH).collect::<Vec<_>>())?;
            }
        }
        Ok(())
    }
}
