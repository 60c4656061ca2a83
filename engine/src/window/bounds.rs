//! Which offsets of a rank's part are in the window.

use std::collections::BTreeMap;
use std::ops::Range;

use super::place::Blocks;

pub enum Bounds {
    /// Those below this length.
    Fixed(usize),
    /// The addresses of attached memory.
    Attached {
        /// The end of each region, by its start. No two overlap.
        regions: BTreeMap<usize, usize>,
        /// The starts of regions of no length, which may lie anywhere.
        empty: Vec<usize>,
    },
}

impl Bounds {
    pub fn dynamic() -> Self {
        Self::Attached { regions: BTreeMap::new(), empty: Vec::new() }
    }

    /// Adds `region`, unless it overlaps another.
    pub fn attach(&mut self, region: Range<usize>) -> bool {
        let Self::Attached { regions, empty } = self else { return false };
        if region.is_empty() {
            empty.push(region.start);
            return true;
        }
        let is_apart = regions.range(..region.end).next_back().is_none_or(|(_, &end)| end <= region.start);
        is_apart && regions.insert(region.start, region.end).is_none()
    }

    /// Removes the region that begins at `start`, if there is one.
    pub fn detach(&mut self, start: usize) -> bool {
        let Self::Attached { regions, empty } = self else { return false };
        let place = || empty.iter().position(|&other| other == start);
        regions.remove(&start).is_some() || place().map(|place| empty.swap_remove(place)).is_some()
    }

    /// The fixed part, or the attached region that holds `offset`.
    pub fn region(&self, offset: usize) -> Option<Range<usize>> {
        match self {
            Self::Fixed(len) => Some(0..*len),
            Self::Attached { regions, .. } => regions
                .range(..=offset)
                .next_back()
                .map(|(&start, &end)| start..end)
                .filter(|it| offset < it.end),
        }
    }

    #[inline]
    pub fn contains(&self, mut range: Range<usize>) -> bool {
        match self {
            Self::Fixed(len) => range.end <= *len,
            // Regions may touch.
            Self::Attached { regions, .. } => loop {
                match regions.range(..=range.start).next_back() {
                    Some((_, &end)) if end >= range.end => return true,
                    Some((_, &end)) if end > range.start => range.start = end,
                    _ => return false,
                }
            },
        }
    }

    /// Whether all `blocks` are inside, if each reaches `gap` bytes past its length.
    #[inline]
    pub fn cover(&self, blocks: &[Blocks], gap: usize) -> bool {
        blocks.iter().all(|&blocks| {
            let each = |offset| self.contains(offset..offset + blocks.len as usize + gap);
            blocks.hull(gap).is_some_and(|hull| self.contains(hull) || blocks.offsets().all(each))
        })
    }
}
