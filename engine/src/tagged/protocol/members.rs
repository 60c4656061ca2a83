//! The ranks of a context, in constant memory wherever they follow a rule.

use std::sync::Arc;

use headway_transport::Peer;

/// A list of numbers. One with even steps takes no memory of its own, and a clone shares that of any other.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Series {
    len: u32,
    first: u32,
    /// It wraps, so a series may fall.
    step: u32,
    /// The numbers, unless the steps are even.
    listed: Option<Arc<[u32]>>,
}

impl Series {
    /// `len` numbers from `first` on, each `step` more than the one before.
    pub fn even(first: u32, step: u32, len: u32) -> Self {
        Self {
            len,
            first: if len > 0 { first } else { 0 },
            step: if len > 1 { step } else { 0 },
            listed: None,
        }
    }

    /// How many numbers it has.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len as usize
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether its steps are even.
    pub fn is_even(&self) -> bool {
        self.listed.is_none()
    }

    /// The number at `place`, which must be one of its places.
    #[inline(always)]
    pub fn at(&self, place: usize) -> u32 {
        debug_assert!(place < self.len());
        match &self.listed {
            None => self.by_steps(place),
            Some(listed) => listed.get(place).copied().unwrap_or(u32::MAX),
        }
    }

    #[inline(always)]
    fn by_steps(&self, place: usize) -> u32 {
        self.first.wrapping_add(self.step.wrapping_mul(place as u32))
    }

    /// The numbers in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = u32> + ExactSizeIterator + Clone {
        (0..self.len()).map(|place| self.at(place))
    }

    /// The first place of `number`. It takes a search unless the steps are even.
    pub fn position(&self, number: u32) -> Option<usize> {
        match &self.listed {
            Some(listed) => listed.iter().position(|&it| it == number),
            None => {
                let distance = i64::from(number) - i64::from(self.first);
                let place =
                    usize::try_from(distance.checked_div((self.step as i32).into()).unwrap_or(0)).ok()?;
                (place < self.len() && self.at(place) == number).then_some(place)
            }
        }
    }
}

impl FromIterator<u32> for Series {
    fn from_iter<I: IntoIterator<Item = u32>>(numbers: I) -> Self {
        let (mut numbers, mut even) = (numbers.into_iter(), Self::default());
        while let Some(number) = numbers.next() {
            let (offset, len) = (i64::from(number) - i64::from(even.first), i64::from(even.len));
            match even.len {
                0 => even.first = number,
                1 if i32::try_from(offset).is_ok() => even.step = offset as u32,
                2.. if offset == len * i64::from(even.step as i32) => {}
                _ => {
                    let listed: Arc<[u32]> = even.iter().chain([number]).chain(numbers).collect();
                    return Self { len: listed.len() as u32, listed: Some(listed), ..Self::default() };
                }
            }
            even.len += 1;
        }
        even
    }
}

/// A rank of a context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Member {
    /// Its process.
    pub peer: Peer,
    /// The [`Reservation::id`](crate::Reservation::id) that it has for the context.
    pub context: u32,
}

/// The [`Member`]s of a context, by rank.
#[derive(Clone, Debug, Default)]
pub struct Members {
    peers: Series,
    /// The id that all have, unless `contexts` lists them.
    context: u32,
    contexts: Option<Arc<[u32]>>,
    /// Their number if neither list is needed, and otherwise 0. So one comparison serves the straight line.
    unlisted: usize,
}

impl Members {
    /// `peers`, which all have the id `context`.
    pub fn alike(peers: Series, context: u32) -> Self {
        Self { unlisted: if peers.is_even() { peers.len() } else { 0 }, peers, context, contexts: None }
    }

    /// `peers`, each with its id from `contexts`.
    pub fn new(peers: Series, contexts: impl Iterator<Item = u32> + Clone) -> Self {
        let context = contexts.clone().next().unwrap_or(0);
        match contexts.clone().all(|other| other == context) {
            true => Self::alike(peers, context),
            false => Self { peers, context, contexts: Some(contexts.collect()), unlisted: 0 },
        }
    }

    /// How many there are.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.peers.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.peers.is_empty()
    }

    /// How many ranks may be asked for by [`by_rule`](Self::by_rule): all or none.
    pub fn ruled(&self) -> usize {
        self.unlisted
    }

    /// [`get`](Self::get), for a `rank` below [`ruled`](Self::ruled).
    #[inline(always)]
    pub fn by_rule(&self, rank: usize) -> Member {
        Member { peer: Peer(self.peers.by_steps(rank)), context: self.context }
    }

    /// The one with this `rank`.
    #[inline(always)]
    pub fn get(&self, rank: usize) -> Option<Member> {
        if rank < self.unlisted {
            return Some(self.by_rule(rank));
        }
        headway_sync::cold_path();
        if rank >= self.len() {
            return None;
        }
        let context = self.contexts.as_ref().map_or(Some(self.context), |all| all.get(rank).copied())?;
        Some(Member { peer: Peer(self.peers.at(rank)), context })
    }

    /// All of them, in order.
    pub fn iter(&self) -> impl Iterator<Item = Member> {
        (0..self.len()).filter_map(|rank| self.get(rank))
    }
}

impl FromIterator<Member> for Members {
    fn from_iter<I: IntoIterator<Item = Member>>(members: I) -> Self {
        let members = Vec::from_iter(members);
        Self::new(members.iter().map(|it| it.peer.0).collect(), members.iter().map(|it| it.context))
    }
}

#[cfg(all(test, not(loom)))]
#[test]
fn a_series_is_its_numbers_and_lists_only_uneven_ones() {
    let far = u32::MAX - 1;
    let even: [&[u32]; 6] = [&[], &[7], &[9, 2], &[3, 5, 7, 9], &[8, 4, 0], &[far - 1, far]];
    let uneven: [&[u32]; 4] = [&[0, 1, 3], &[4, 2, 0, 1], &[0, far], &[2, 0, far]];
    for (numbers, is_even) in even.map(|it| (it, true)).into_iter().chain(uneven.map(|it| (it, false))) {
        let series: Series = numbers.iter().copied().collect();
        assert_eq!((Vec::from_iter(series.iter()).as_slice(), series.is_even()), (numbers, is_even));
        for number in (0..12).chain([far]) {
            assert_eq!(series.position(number), numbers.iter().position(|&it| it == number), "{numbers:?}");
        }
    }
}
