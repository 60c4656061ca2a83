//! Tells the user why a job uses tcp although it has an RDMA device: once, and with few look-ups.
//!
//! Rank 0 speaks if its own device is of no use. Otherwise the first rank of each host compares itself
//! with rank 0, and speaks unless the rank before it has the same to say.

use std::io::Write;

use crate::{Card, Error, Roster, verbs};

/// Whether the kernel shows an RDMA device, be it usable or not.
pub(crate) fn host_has_device() -> bool {
    std::fs::read_dir("/sys/class/infiniband").is_ok_and(|mut devices| devices.next().is_some())
}

/// Whether the owners of two cards use tcp although one of them has a device.
fn falls_back(first: &Card, other: &Card) -> bool {
    (first.has_rdma_device || other.has_rdma_device) && verbs::joins(&first.verbs, &other.verbs).is_err()
}

/// Called by the first rank of each host, with its card and its reason if it has no verbs.
pub(crate) fn tell(roster: &dyn Roster, mine: &Card, failure: Option<&Error>) {
    if let Some(notice) = notice(roster, mine, failure) {
        let line = format!("headway: rank {} on {}: {notice}\n", roster.rank(), mine.host);
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}

fn notice(roster: &dyn Roster, mine: &Card, failure: Option<&Error>) -> Option<String> {
    let me = roster.rank();
    if me == 0 {
        return failure.filter(|_| mine.has_rdma_device).map(|why| format!("using tcp, not verbs: {why}"));
    }
    let first = Card::look_up(roster, 0).ok()?;
    let first_has_spoken = first.has_rdma_device && first.verbs.is_empty();
    if first_has_spoken || !falls_back(&first, mine) {
        return None;
    }
    if me > 1 && falls_back(&first, &Card::look_up(roster, me - 1).ok()?) {
        return None;
    }
    let why = failure.cloned().or_else(|| verbs::joins(&mine.verbs, &first.verbs).err())?;
    Some(format!("using tcp, not verbs, to rank 0 on {}: {why}", first.host))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::LocalRoster;

    /// The ranks that speak, of a job with a host for each rank, none of which has verbs.
    fn speakers(devices: &[bool]) -> Vec<u32> {
        let rosters = LocalRoster::job((0..devices.len() as u32).collect());
        let cards: Vec<_> =
            devices.iter().map(|&has_rdma_device| Card { has_rdma_device, ..Card::default() }).collect();
        rosters.iter().zip(&cards).for_each(|(roster, card)| card.publish(&**roster).unwrap());
        let speaks = |&rank: &u32| {
            notice(&*rosters[rank as usize], &cards[rank as usize], Some(&Error("its port is down".into())))
                .is_some()
        };
        (0..devices.len() as u32).filter(speaks).collect()
    }

    #[test]
    fn one_rank_speaks_and_only_if_there_is_a_device() {
        assert_eq!(speakers(&[false; 4]), [0; 0]);
        assert_eq!(speakers(&[true; 4]), [0]);
        assert_eq!(speakers(&[true, false, true, false]), [0]);
        assert_eq!(speakers(&[false, false, true, true]), [2]);
    }
}
