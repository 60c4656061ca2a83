//! Tells the user why a job uses tcp although it has an RDMA device: once, and with few look-ups.
//!
//! Rank 0 speaks if its own device is of no use. Otherwise the first rank of each host compares itself
//! with rank 0, and speaks unless the rank before it has the same to say.
//!
//! Of a link that fails its proof, the end on the earlier host speaks, unless another rank there has.

use std::io::Write;
use std::os::fd::OwnedFd;

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

use crate::{Card, Directory, Error, Peer, Roster, verbs};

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
        say(&format!("rank {} on {}", roster.rank(), mine.host), &notice);
    }
}

fn say(speaker: &str, notice: &str) {
    let _ = std::io::stderr().write_all(format!("headway: {speaker}: {notice}\n").as_bytes());
}

/// Whether this is the end that speaks of its link to `peer`.
pub(crate) fn speaks_for(directory: &Directory, peer: Peer) -> bool {
    let (me, them) = (directory.me(), directory.identity(peer).0);
    let host = |rank| (me.job == them.job).then(|| directory.host_of(Peer(rank)));
    (host(me.rank), me) < (host(them.rank), them)
}

/// Says that `peer` is reached by tcp, unless a rank of this host holds what this returns: a socket with a name.
pub(crate) fn tell_of_link(directory: &Directory, peer: Peer, why: &Error) -> Option<OwnedFd> {
    let me = directory.me();
    let claim = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)
        .and_then(|socket| {
            let name = SocketAddrUnix::new_abstract_name(format!("headway-{:016x}-told", me.job).as_bytes())?;
            net::bind(&socket, &name).map(|()| socket)
        });
    if !matches!(claim, Err(Errno::ADDRINUSE)) {
        let notice = format!("using tcp, not verbs, to {} and any like it: {why}", directory.name(peer));
        say(&directory.name(Peer(me.rank)), &notice);
    }
    claim.ok()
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
