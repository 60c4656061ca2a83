//! Parcels: buffers for long frames, which go back and forth between two ranks.
//!
//! A core pays as much to overwrite lines that another has read as to read lines that another has written. So a
//! ring costs two transfers for each line. A rank that answers in the lines which it has just read pays for one.
//!
//! Each rank has a pool of parcels. A long frame takes its usual room in the ring, which so still controls the flow,
//! but its bytes lie in a parcel that its stamp names. The reader keeps that for its next long frame to the writer, or
//! else returns it to the pool.

use headway_sync::atomic::AtomicU64;
use headway_sync::atomic::Ordering::{Acquire, Release};

/// The parcels of one rank, a bit for each. They add up to more than a core's own cache, so those that only go
/// one way have left the reader's by the time of their next use.
pub const PARCELS: usize = u64::BITS as usize;
/// The most that a rank keeps for one peer.
const KEPT: usize = PARCELS / 2;
/// A pool grows to one parcel for every so many bytes of a frame, since shorter frames would leave most of it unused.
const EARNING: usize = 512;
/// The checks without traffic after which a pool gives up its memory.
const IDLE_CHECKS: u8 = 16;

/// One parcel of a host's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parcel {
    /// The place in the segment of the rank whose pool it is from.
    pub owner: u16,
    pub number: u8,
}

impl Parcel {
    /// What names it in a stamp. It is never 0.
    pub fn mark(self) -> usize {
        1 + usize::from(self.owner) * PARCELS + usize::from(self.number)
    }

    pub fn from_mark(mark: usize) -> Self {
        Self { owner: ((mark - 1) / PARCELS) as u16, number: ((mark - 1) % PARCELS) as u8 }
    }
}

/// The shared word through which a pool gets its parcels back.
#[derive(Default)]
#[repr(transparent)]
pub struct Returns(AtomicU64);

impl Returns {
    /// The caller must be done with the parcel's bytes.
    pub fn add(&self, number: u8) {
        self.0.fetch_or(1 << number, Release);
    }

    fn take(&self) -> u64 {
        self.0.swap(0, Acquire)
    }
}

/// What a rank knows of its own parcels.
#[derive(Default)]
pub struct Pool {
    /// So many have memory behind them.
    made: u8,
    free: u64,
    idle_checks: u8,
}

impl Pool {
    /// The number of a free parcel, for a frame of `len` bytes. `make` puts memory behind a new one, and tells whether
    /// it could. Unless it `is_frugal`, the pool goes through all parcels before it uses one again.
    pub fn take(
        &mut self,
        returns: &Returns,
        len: usize,
        is_frugal: bool,
        make: impl FnOnce(u8) -> bool,
    ) -> Option<u8> {
        self.idle_checks = 0;
        let can_grow = usize::from(self.made) < PARCELS.min(len / EARNING);
        if self.free == 0 && (is_frugal || !can_grow) {
            self.free = returns.take();
        }
        if self.free == 0 && can_grow {
            make(self.made).then_some(())?;
            self.made += 1;
            return Some(self.made - 1);
        }
        let number = (self.free != 0).then(|| self.free.trailing_zeros() as u8)?;
        self.free &= self.free - 1;
        Some(number)
    }

    /// Notes a check, and tells whether the memory of all parcels is to go now.
    pub fn expires(&mut self, returns: &Returns) -> bool {
        self.idle_checks = self.idle_checks.saturating_add(1);
        if self.made == 0 || self.idle_checks < IDLE_CHECKS {
            return false;
        }
        self.free |= returns.take();
        let are_all_back = self.free.count_ones() == u32::from(self.made);
        if are_all_back {
            *self = Self::default();
        }
        are_all_back
    }
}

/// The parcels that a rank has read and keeps for their writer. It keeps as many as it has lately sent there.
#[derive(Default)]
pub struct Kept {
    /// Each with the length of the frame that it brought.
    parcels: Vec<(Parcel, usize)>,
    /// How many more to keep.
    wanted: usize,
    /// Whether any was asked for since the last check.
    is_in_use: bool,
}

impl Kept {
    /// One for a frame of `len` bytes that is about to be sent: the last to bring one as long, or else the last.
    pub fn take(&mut self, len: usize) -> Option<Parcel> {
        let fitting = self.parcels.iter().rposition(|&(_, read)| read == len);
        let parcel = fitting.or(self.parcels.len().checked_sub(1)).map(|at| self.parcels.remove(at).0);
        (self.wanted, self.is_in_use) = ((self.wanted + 1).min(KEPT - self.parcels.len()), true);
        parcel
    }

    /// Tells whether it keeps one from which `len` bytes have just been read.
    pub fn offer(&mut self, parcel: Parcel, len: usize) -> bool {
        let keeps = self.wanted > 0;
        if keeps {
            self.wanted -= 1;
            self.parcels.push((parcel, len));
        }
        keeps
    }

    /// Notes a check, and gives up all parcels if none was wanted since the last.
    pub fn idle(&mut self) -> Vec<Parcel> {
        if std::mem::take(&mut self.is_in_use) { Vec::new() } else { self.all() }
    }

    /// Gives up all parcels.
    pub fn all(&mut self) -> Vec<Parcel> {
        std::mem::take(self).parcels.into_iter().map(|(parcel, _)| parcel).collect()
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    /// Two ranks, and the parcels on their way to each.
    #[derive(Default)]
    struct Pair {
        pools: [Pool; 2],
        returns: [Returns; 2],
        kept: [Kept; 2],
        sent: [VecDeque<Parcel>; 2],
        is_frugal: bool,
    }

    impl Pair {
        fn send(&mut self, from: usize) -> Option<Parcel> {
            let parcel = self.kept[from].take(1).or_else(|| {
                let number =
                    self.pools[from].take(&self.returns[from], 32 << 10, self.is_frugal, |_| true)?;
                Some(Parcel { owner: from as u16, number })
            })?;
            self.sent[1 - from].push_back(Parcel::from_mark(parcel.mark()));
            Some(parcel)
        }

        fn receive(&mut self, at: usize) {
            if let Some(parcel) = self.sent[at].pop_front().filter(|&parcel| !self.kept[at].offer(parcel, 1))
            {
                self.returns[usize::from(parcel.owner)].add(parcel.number);
            }
        }

        /// Tells whether each pool has given up its memory.
        fn check(&mut self) -> [bool; 2] {
            let idle = self.kept.iter_mut().flat_map(Kept::idle);
            idle.for_each(|parcel| self.returns[usize::from(parcel.owner)].add(parcel.number));
            [0, 1].map(|at| self.pools[at].expires(&self.returns[at]))
        }
    }

    #[test]
    fn answers_take_the_parcels_just_read() {
        let mut pair = Pair::default();
        for from in (0..100).map(|turn| turn % 2) {
            (0..4).for_each(|_| _ = pair.send(from));
            (0..4).for_each(|_| pair.receive(1 - from));
        }
        assert_eq!(pair.pools.map(|pool| pool.made), [4, 4]);
    }

    #[test]
    fn a_frame_takes_the_parcel_of_one_as_long() {
        let (mut kept, parcels) = (Kept::default(), [0, 1, 2].map(|number| Parcel { owner: 0, number }));
        assert_eq!([8, 24, 32].map(|len| kept.take(len)), [None; 3]);
        assert!(parcels.into_iter().zip([8, 24, 32]).all(|(parcel, len)| kept.offer(parcel, len)));
        assert_eq!([8, 5, 24].map(|len| kept.take(len).unwrap().number), [0, 2, 1]);
    }

    #[test]
    fn short_frames_make_few_parcels() {
        let (mut pool, returns) = (Pool::default(), Returns::default());
        assert_eq!(std::iter::from_fn(|| pool.take(&returns, 4 << 10, false, |_| true)).count(), 8);
    }

    #[test]
    fn a_stream_goes_round_the_whole_pool_unless_that_is_frugal() {
        for (is_frugal, cycle) in [(false, PARCELS), (true, 1)] {
            let mut pair = Pair { is_frugal, ..Pair::default() };
            for turn in 0..200 {
                assert_eq!(pair.send(0), Some(Parcel { owner: 0, number: (turn % cycle) as u8 }));
                pair.receive(1);
            }
        }
    }

    #[test]
    fn no_parcel_is_in_two_places_and_all_come_back() {
        let (mut pair, mut random) = (Pair::default(), fastrand::Rng::with_seed(1));
        for _ in 0..300 {
            let (at, sends) = (random.usize(..2), random.bool());
            for _ in 0..random.usize(..80) {
                if sends { _ = pair.send(at) } else { pair.receive(at) }
            }
            pair.check();
            let places = pair
                .sent
                .iter()
                .flatten()
                .chain(pair.kept.iter().flat_map(|kept| kept.parcels.iter().map(|it| &it.0)));
            let mut marks: Vec<_> = places.map(|parcel| parcel.mark()).collect();
            marks.sort_unstable();
            assert!(marks.is_sorted_by(|a, b| a < b));
        }
        let unread = pair.send(0).or(pair.sent[1].back().copied()).unwrap();
        assert!((0..2 * IDLE_CHECKS).all(|_| !pair.check()[usize::from(unread.owner)]));
        (0..4 * PARCELS).for_each(|turn| pair.receive(turn % 2));
        (0..2).for_each(|_| _ = pair.check());
        assert_eq!(pair.pools.map(|pool| pool.made), [0, 0]);
    }
}
