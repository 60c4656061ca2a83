//! Which writers get rings of a rank's, how large, and where in its arena.
//!
//! A writer gets one once it proves busy, just large enough for its frames. It gives that back when it needs a
//! larger one, so it never has two. A review now and then takes back those that are idle.

use std::ops::Range;

use super::layout::{CURSORS, LONG, Layout, Site, Size};
use super::lines::LINE;

/// The most rings that a rank lends, and so that a poll looks at: enough for a stencil of 27 points.
pub const RINGS: usize = 32;
/// The frames that a rank reads between two reviews.
pub const REVIEW: u64 = 2048;
/// So many rings stay lent when idle, unless another writer needs the room.
const KEPT: usize = 4;
/// Inbox frames between two reviews after which a writer gets a ring.
const BUSY: u32 = 8;
/// The same, after which it may displace one that has sent under a quarter as many lines.
const BUSIER: u32 = 256;
/// On a crowded host, so many frames of these lengths count as one. A reader there takes all its frames in one
/// turn, and finds those that lie in a row in its inbox sooner than in many rings, which also take time to make.
const IN_A_CROWD: (u32, Range<usize>) = (32, 1 << 10..LONG);
/// The first rings for all of a host's ranks would add up to this. With few ranks they have no need to grow.
const FIRST_RINGS: usize = 512 << 10;

struct Loan {
    writer: u16,
    site: Site,
    is_recalled: bool,
    /// Whether it was made since the last review.
    is_new: bool,
}

/// What a writer has done with no ring since the last review.
#[derive(Clone, Copy)]
struct Demand {
    frames: u32,
    /// The frames that count for less.
    medium_frames: u32,
    size: Size,
}

pub struct Lending {
    arena: usize,
    /// That of a writer that has done nothing.
    no_demand: Demand,
    /// In the order of their sites.
    loans: Vec<Loan>,
    /// By writer.
    demands: Vec<Demand>,
    /// Whether a writer has gone without since the last review.
    is_short: bool,
    /// Whether a ring has come back since [`unused`](Self::unused) was last asked.
    has_returns: bool,
}

impl Lending {
    pub fn new(layout: Layout) -> Self {
        let size = Size((FIRST_RINGS / layout.ranks).ilog2() as u8).clamp(Size::SMALLEST, Size::FULL);
        Self {
            arena: layout.arena,
            no_demand: Demand { frames: 0, medium_frames: 0, size },
            loans: Vec::new(),
            demands: Vec::new(),
            is_short: false,
            has_returns: false,
        }
    }

    fn demand(&mut self, writer: u16) -> &mut Demand {
        self.demands.resize(self.demands.len().max(usize::from(writer) + 1), self.no_demand);
        &mut self.demands[usize::from(writer)]
    }

    fn loan(&mut self, writer: u16) -> Option<&mut Loan> {
        self.loans.iter_mut().find(|loan| loan.writer == writer)
    }

    /// Where the ring is that `writer` has been lent.
    pub fn site(&mut self, writer: u16) -> Option<Site> {
        self.loan(writer).map(|loan| loan.site)
    }

    /// The parts of the arena that are not lent.
    fn gaps(&self) -> impl Iterator<Item = Range<usize>> {
        let lent = self.loans.iter().map(|loan| loan.site.range());
        lent.chain(std::iter::once(self.arena..self.arena))
            .scan(0, |end, next| Some(std::mem::replace(end, next.end)..next.start))
            .filter(|gap| !gap.is_empty())
    }

    fn room_for(&self, size: Size) -> Option<Site> {
        let gap = self.gaps().find(|gap| gap.len() >= size.span())?;
        Some(Site { start: (gap.start / CURSORS) as u16, size })
    }

    fn offer(&mut self, size: Size) -> Option<Site> {
        let site = (self.loans.len() < RINGS).then(|| self.room_for(size)).flatten();
        self.is_short |= site.is_none();
        site
    }

    /// Counts an inbox frame of `len` bytes. A ring that it offers becomes a loan through [`lent`](Self::lent).
    pub fn count(&mut self, writer: u16, len: usize, is_crowded: bool) -> Option<Site> {
        let demand = self.demand(writer);
        if len > demand.size.longest() {
            demand.size = Size::for_frames(len);
        }
        if is_crowded && IN_A_CROWD.1.contains(&len) {
            demand.medium_frames += 1;
            demand.medium_frames.is_multiple_of(IN_A_CROWD.0).then_some(())?;
        }
        demand.frames += 1;
        let Demand { frames, size, .. } = *demand;
        (frames.is_multiple_of(BUSY) && self.loan(writer).is_none()).then(|| self.offer(size))?
    }

    pub fn lent(&mut self, writer: u16, site: Site) {
        let at = self.loans.partition_point(|loan| loan.site.start < site.start);
        self.loans.insert(at, Loan { writer, site, is_recalled: false, is_new: true });
    }

    pub fn recalled(&mut self, writer: u16) {
        self.loan(writer).into_iter().for_each(|loan| loan.is_recalled = true);
    }

    /// Frees the ring that `writer` has, if any, and offers the next if it has a `wish`.
    pub fn returned(&mut self, writer: u16, wish: Option<Size>) -> Option<Site> {
        self.loans.remove(self.loans.iter().position(|loan| loan.writer == writer)?);
        self.has_returns = true;
        self.demand(writer).size = wish?;
        self.offer(wish?)
    }

    /// The writers whose rings to recall. `traffic` gives the bytes read from one since it was last asked.
    pub fn review(&mut self, mut traffic: impl FnMut(u16) -> u64) -> Vec<u16> {
        // Small messages come this way, so it allocates only if there are any to recall.
        let is_short = std::mem::take(&mut self.is_short);
        let (mut all, mut found) = ([(0, 0); RINGS], 0);
        for loan in self.loans.iter_mut().filter(|loan| !loan.is_recalled) {
            all[found] = (traffic(loan.writer), loan.writer);
            found += usize::from(!std::mem::take(&mut loan.is_new));
        }
        let candidates = &mut all[..found];
        candidates.sort_unstable();
        let idle = candidates.partition_point(|&(bytes, _)| bytes == 0);
        let is_displaced = |&(bytes, _): &(u64, u16)| {
            bytes < u64::from(BUSIER / 4) * LINE && self.demands.iter().any(|demand| demand.frames >= BUSIER)
        };
        let count = match is_short {
            true => idle.max(candidates.first().is_some_and(is_displaced).into()),
            false => idle.min(self.loans.len().saturating_sub(KEPT)),
        };
        self.demands.clear();
        candidates[..count].iter().map(|&(_, writer)| writer).collect()
    }

    /// The parts of the arena whose memory can go, if rings have come back since the last call.
    pub fn unused(&mut self) -> Vec<Range<usize>> {
        if std::mem::take(&mut self.has_returns) { self.gaps().collect() } else { Vec::new() }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    fn lending(ranks: usize) -> Lending {
        Lending::new(Layout::new(ranks, usize::MAX))
    }

    /// Has `writer` send frames of `len` bytes until it is busy, and tells what it gets.
    fn send(lending: &mut Lending, writer: u16, len: usize) -> Option<Size> {
        let site = (0..BUSY).find_map(|_| lending.count(writer, len, false))?;
        lending.lent(writer, site);
        Some(site.size)
    }

    #[test]
    fn a_busier_writer_displaces_the_idlest() {
        let mut lending = lending(256);
        let traffic = |writer| if writer == 5 { LINE } else { 1 << 20 };
        for writer in 0..RINGS as u16 {
            assert_eq!(send(&mut lending, writer, 4200), Some(Size::SMALLEST));
        }
        assert_eq!(lending.review(|_| 0), []);
        assert_eq!((send(&mut lending, 99, 8), lending.review(traffic)), (None, vec![]));
        assert_eq!((0..BUSIER).find_map(|_| lending.count(99, 8, false)), None);
        assert_eq!(lending.review(traffic), [5]);
        let freed = lending.site(5).unwrap();
        assert_eq!((lending.returned(5, None), &lending.unused()[0]), (None, &freed.range()));
        assert_eq!((send(&mut lending, 99, 8), lending.site(99)), (Some(Size::SMALLEST), Some(freed)));
    }

    #[test]
    fn in_a_crowd_medium_frames_earn_rings_only_for_a_few_writers() {
        for (writers, len, expected) in [(26, 8, 26), (26, 2048, 0), (26, 8192, 26), (7, 2048, 7)] {
            let mut lending = lending(27);
            for frame in 1..4 * REVIEW {
                let writer = (frame % writers) as u16;
                lending.count(writer, len, true).into_iter().for_each(|site| lending.lent(writer, site));
                assert!(frame % REVIEW > 0 || lending.review(|_| 1).is_empty());
            }
            assert_eq!(lending.loans.len(), expected, "{writers} writers of {len} bytes");
        }
    }

    #[test]
    fn idle_rings_are_recalled_but_for_a_few() {
        let mut lending = lending(27);
        (0..26).for_each(|writer| assert!(send(&mut lending, writer, 64 << 10).is_some()));
        assert_eq!([lending.review(|_| 1), lending.review(|_| 1)], [[], []]);
        let recalled = lending.review(|writer| (writer == 0).into());
        assert!(recalled.len() == 26 - KEPT && !recalled.contains(&0));
    }

    #[test]
    fn rings_never_overlap_or_leave_the_arena() {
        let (mut lending, mut random) = (lending(256), fastrand::Rng::with_seed(1));
        for _ in 0..5000 {
            let (writer, wish) = (random.u16(..40), Size::for_frames(random.usize(..50_000)));
            send(&mut lending, writer, random.usize(..12_000));
            let next = lending.returned(writer, random.bool().then_some(wish));
            next.into_iter().for_each(|site| lending.lent(writer, site));
            let end = lending.loans.iter().map(|loan| loan.site.range()).fold(0, |end, next| {
                assert!(end <= next.start);
                next.end
            });
            assert!(end <= lending.arena && lending.loans.len() <= RINGS);
        }
    }
}
