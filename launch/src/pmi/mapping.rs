//! `PMI_process_mapping`: which ranks share a host.
//!
//! `(vector,(0,2,3))` reads "from host 0, 2 hosts take 3 ranks each". Blocks follow one another, and the
//! whole repeats until every rank has a host.

/// The host of each of `size` ranks, or `None` if `text` is not a mapping.
pub(crate) fn hosts(text: &str, size: u32) -> Option<Vec<u32>> {
    let blocks = text.strip_prefix("(vector,(")?.strip_suffix("))")?.split("),(").map(|block| {
        let numbers = block.split(',').map(|number| number.parse().ok()).collect::<Option<Vec<u32>>>()?;
        let &[first, count, ranks] = numbers.as_slice() else { return None };
        (count > 0 && ranks > 0).then_some((first..first.checked_add(count)?, ranks as usize))
    });
    let blocks = blocks.collect::<Option<Vec<_>>>()?;
    // Loops, since memcheck takes an optimised nest of `flat_map`s for uninitialised.
    let (size, mut all) = (size as usize, Vec::new());
    for (hosts, ranks) in blocks.into_iter().cycle() {
        for host in hosts {
            all.resize(size.min(all.len() + ranks), host);
            if all.len() == size {
                return Some(all);
            }
        }
    }
    None
}
