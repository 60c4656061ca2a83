//! `PMI_process_mapping`: which ranks share a host.
//!
//! `(vector,(0,2,3))` reads "from host 0, 2 hosts take 3 ranks each". Blocks follow one another, and the
//! whole repeats until every rank has a host.

/// Hosts with numbers in a row, which take as many ranks each.
#[derive(Debug)]
struct Block {
    first_rank: u64,
    first_host: u32,
    hosts: u32,
    each: u32,
}

/// The host of each rank. A regular job takes the same memory whatever its size.
#[derive(Debug, Default)]
pub(crate) struct Mapping {
    blocks: Vec<Block>,
    /// The ranks after which the blocks repeat.
    period: u64,
    size: u32,
}

impl Mapping {
    /// The hosts of `size` ranks, or `None` if `text` is not a mapping.
    pub(crate) fn parse(text: &str, size: u32) -> Option<Self> {
        let mut mapping = Self { size, ..Self::default() };
        for block in text.strip_prefix("(vector,(")?.strip_suffix("))")?.split("),(") {
            let numbers = block.split(',').map(|number| number.parse().ok()).collect::<Option<Vec<u32>>>()?;
            let &[first_host, hosts, each] = numbers.as_slice() else { return None };
            first_host.checked_add(hosts).filter(|_| hosts > 0 && each > 0)?;
            if mapping.period < size.into() {
                mapping.push(first_host, hosts, each);
            }
        }
        Some(mapping)
    }

    fn push(&mut self, first_host: u32, hosts: u32, each: u32) {
        match self.blocks.last_mut() {
            Some(last)
                if last.each == each && last.first_host.checked_add(last.hosts) == Some(first_host) =>
            {
                last.hosts += hosts;
            }
            _ => self.blocks.push(Block { first_rank: self.period, first_host, hosts, each }),
        }
        self.period += u64::from(hosts) * u64::from(each);
    }

    pub(crate) fn size(&self) -> u32 {
        self.size
    }

    /// The host of `rank`, which is below the size.
    pub(crate) fn host_of(&self, rank: u32) -> u32 {
        let rank = u64::from(rank) % self.period;
        let block = &self.blocks[self.blocks.partition_point(|block| block.first_rank <= rank) - 1];
        block.first_host + (rank - block.first_rank) as u32 / block.each
    }

    /// The ranks on `host`, in order.
    pub(crate) fn ranks_on(&self, host: u32) -> Vec<u32> {
        let run = |block: &Block| {
            let place = host.checked_sub(block.first_host).filter(|&place| place < block.hosts)?;
            let start = block.first_rank + u64::from(place) * u64::from(block.each);
            Some(start..start + u64::from(block.each))
        };
        let (runs, size) = (Vec::from_iter(self.blocks.iter().filter_map(run)), u64::from(self.size));
        // Loops, since memcheck takes an optimised nest of `flat_map`s for uninitialised.
        let mut ranks = Vec::new();
        for lap in (0..size).step_by(self.period as usize) {
            for run in &runs {
                ranks.extend((lap + run.start..size.min(lap + run.end)).map(|rank| rank as u32));
            }
        }
        ranks
    }
}

/// From the host of each rank.
impl FromIterator<u32> for Mapping {
    fn from_iter<I: IntoIterator<Item = u32>>(hosts: I) -> Self {
        let mut mapping = Self::default();
        for run in Vec::from_iter(hosts).chunk_by(u32::eq) {
            mapping.push(run[0], 1, run.len() as u32);
        }
        Self { size: mapping.period as u32, ..mapping }
    }
}

#[cfg(test)]
impl Mapping {
    /// The host of each rank.
    pub(crate) fn hosts(&self) -> Vec<u32> {
        (0..self.size).map(|rank| self.host_of(rank)).collect()
    }
}
