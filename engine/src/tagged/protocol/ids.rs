//! Which context ids are free.
//!
//! An id has a generation in bits 20..32, so that a late message for a freed communicator reaches no
//! newer one, and the index of its matcher in bits 0..20. A communicator has an even index and the next.

use crate::error::{Error, ErrorKind, Result};

pub const INDICES: u32 = 1 << 20;
const PAIRS: usize = INDICES as usize / 2;

/// An id in the form in which ranks compare theirs, to come to one that all have free.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bid {
    /// Half its index.
    pub pair: u32,
    /// It does not wrap as soon as that of the id.
    pub generation: u32,
}

impl Bid {
    pub(crate) fn id(self) -> u32 {
        self.generation.wrapping_mul(INDICES) | (2 * self.pair)
    }
}

#[derive(Default)]
pub struct Ids {
    /// A bit for each pair.
    taken: Vec<u64>,
    /// By pair: that of its id, or else the least that its next may have.
    generations: Vec<u32>,
}

impl Ids {
    /// The first that is free from `floor` on. Taking it then needs no memory, and neither does freeing it.
    pub fn find(&mut self, floor: Bid) -> Result<Bid> {
        let from = floor.pair as usize;
        let free = |word: usize| {
            let below = if word == from / 64 { (1 << (from % 64)) - 1 } else { 0 };
            let taken = self.taken.get(word).unwrap_or(&0) | below;
            (taken != u64::MAX).then(|| 64 * word + taken.trailing_ones() as usize)
        };
        let Some(pair) = (from / 64..PAIRS / 64).find_map(free) else {
            let message = format_args!("{PAIRS} communicators are alive, which is the limit: free some");
            return Err(Error::new(ErrorKind::NoMemory, message));
        };
        grow(&mut self.taken, pair / 64 + 1)?;
        grow(&mut self.generations, pair + 1)?;
        Ok(Bid { pair: pair as u32, generation: self.generations[pair].max(floor.generation) })
    }

    pub fn take(&mut self, bid: Bid) {
        let pair = bid.pair as usize;
        self.taken[pair / 64] |= 1 << (pair % 64);
        self.generations[pair] = bid.generation;
    }

    pub fn free(&mut self, id: u32) {
        let pair = (id % INDICES / 2) as usize;
        self.taken[pair / 64] &= !(1 << (pair % 64));
        self.generations[pair] = self.generations[pair].wrapping_add(1);
    }

    /// The pair from which on all are free.
    pub fn top(&self) -> u32 {
        let last = self.taken.iter().rposition(|&word| word != 0);
        last.map_or(0, |word| 64 * word as u32 + self.taken[word].ilog2() + 1)
    }
}

/// Lengthens `list` to `len` at least.
pub fn grow<T: Default>(list: &mut Vec<T>, len: usize) -> Result<()> {
    list.try_reserve(len.saturating_sub(list.len())).map_err(|_| Error::no_memory("another communicator"))?;
    list.resize_with(len.max(list.len()), T::default);
    Ok(())
}
