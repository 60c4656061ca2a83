//! Agreeing on an InfiniBand partition. Each port has its own table of keys, in its own order.

/// The bit of a key that makes the port a full member. Two limited members do not reach each other.
const FULL: u16 = 0x8000;

/// The index in `ours` of the key for a link to a port with the table `theirs`. That port finds the same partition.
pub fn agree(ours: &[u16], theirs: &[u16]) -> Option<u16> {
    let pairs = (0..).zip(ours).flat_map(|ours| (0..).zip(theirs).map(move |theirs| (ours, theirs)));
    let usable =
        pairs.filter(|&((_, a), (_, b))| a & !FULL != 0 && (a ^ b) & !FULL == 0 && (a | b) & FULL != 0);
    let (_, partition) = usable.map(|((i, key), (j, _)): ((u32, _), _)| (i + j, key & !FULL)).min()?;
    let index = |key| ours.iter().position(|&ours| ours == key);
    index(partition | FULL).or(index(partition)).map(|index| index as u16)
}

/// The keys of a table, for a message.
pub fn list(keys: &[u16]) -> String {
    let used = keys.iter().filter(|&key| key & !FULL != 0).take(8);
    format!("[{}]", Vec::from_iter(used.map(|key| format!("{key:#06x}"))).join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ends_pick_keys_that_match_whenever_there_are_any() {
        let keys = [0, FULL, 1, FULL | 1, 2, FULL | 2];
        let tables = Vec::from_iter((0..6 * 6 * 6).map(|n| [keys[n % 6], keys[n / 6 % 6], keys[n / 36]]));
        let matches = |a: u16, b: u16| a << 1 != 0 && a << 1 == b << 1 && a.max(b) > FULL;
        for (a, b) in tables.iter().flat_map(|a| tables.iter().map(move |b| (a, b))) {
            match (agree(a, b), agree(b, a)) {
                (Some(i), Some(j)) => assert!(matches(a[usize::from(i)], b[usize::from(j)]), "{a:x?} {b:x?}"),
                (None, None) => assert!(!a.iter().any(|&a| b.iter().any(|&b| matches(a, b)))),
                _ => panic!("only one of {a:x?} and {b:x?} finds a key"),
            }
        }
    }
}
