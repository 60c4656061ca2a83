//! How many ranks a job's hosts call for, and which host each rank gets.

use std::collections::HashMap;

use headway_launch::Layout;

use super::hosts::Host;
use super::mapping::Mapping;

/// The most ranks that are laid out, which is the most that a rank accepts.
const MAX_RANKS: u64 = 1 << 24;

/// The hosts that flags give to a program.
#[derive(Clone, Default)]
pub struct Allocation {
    /// From `--host`.
    pub listed: Vec<Host>,
    /// From `--hostfile`.
    pub filed: Vec<Host>,
}

impl Allocation {
    /// The entries that run ranks. A list picks from a file, as in Open MPI.
    fn hosts(&self) -> Vec<Host> {
        let mut filed = HashMap::<_, Vec<Host>>::new();
        self.filed.iter().for_each(|host| filed.entry(host.identity()).or_default().push(host.clone()));
        let pick = |host: &Host| {
            let picked = filed.get(&host.identity()).filter(|_| host.slots.is_none());
            picked.cloned().unwrap_or_else(|| vec![host.clone()])
        };
        let mut hosts = if self.listed.is_empty() {
            self.filed.clone()
        } else {
            self.listed.iter().flat_map(pick).collect()
        };
        hosts.retain(|host| host.ranks() > 0);
        hosts
    }
}

/// The slots of some hosts, in the order in which ranks take them.
pub struct Slots {
    /// Runs of slots, each with its host's identity.
    runs: Vec<(String, u32)>,
    /// The most ranks that each host may run, where that is said.
    limits: HashMap<String, u64>,
}

impl Slots {
    pub fn new(allocation: &Allocation, mapping: &Mapping) -> Self {
        let (mut runs, mut totals, mut limits) = (Vec::new(), HashMap::<String, u32>::new(), HashMap::new());
        for host in allocation.hosts() {
            let name = host.identity();
            let limit = limits.entry(name.clone()).or_insert(Some(0));
            *limit = limit.zip(host.max_slots).map(|(sum, most)| sum + u64::from(most));
            // These two count hosts, not entries.
            if !totals.contains_key(&name) || mapping.ranks_per_host.is_none() && !mapping.deals_hosts {
                runs.push((name.clone(), host.ranks()));
            }
            let total = totals.entry(name).or_default();
            *total = total.saturating_add(host.ranks());
        }
        for (name, slots) in &mut runs {
            *slots =
                mapping.ranks_per_host.unwrap_or(if mapping.deals_hosts { totals[name] } else { *slots });
        }
        Self { runs, limits: limits.into_iter().filter_map(|(name, limit)| Some((name, limit?))).collect() }
    }

    pub fn count(&self) -> Result<u32, String> {
        let count = self.runs.iter().fold(0, |sum: u32, (_, slots)| sum.saturating_add(*slots));
        Some(count)
            .filter(|&count| count > 0)
            .ok_or("no host has a slot; name one, as in `localhost slots=4`".into())
    }

    /// The hosts of `ranks` ranks. When the slots are full they are filled again, up to each host's limit.
    pub fn fill(&self, ranks: u64, mapping: &Mapping) -> Result<Vec<&str>, String> {
        self.count()?;
        if ranks > MAX_RANKS {
            return Err(format!(
                "cannot start {ranks} ranks; ask for 1 to 65536 a host, and {MAX_RANKS} in all"
            ));
        }
        let (mut hosts, mut taken) = (Vec::new(), HashMap::<&str, u64>::new());
        while hosts.len() < ranks as usize {
            let (before, mut left) =
                (hosts.len(), Vec::from_iter(self.runs.iter().map(|(name, slots)| (&**name, *slots))));
            while !left.is_empty() {
                left.retain_mut(|(name, slots)| {
                    let taken = taken.entry(*name).or_default();
                    let room = self.limits.get(*name).map_or(u64::MAX, |limit| limit - *taken);
                    let turn = if mapping.deals_hosts { 1 } else { *slots };
                    let now = room.min(turn.into()).min(ranks - hosts.len() as u64);
                    hosts.extend(std::iter::repeat_n(*name, now as usize));
                    (*taken, *slots) = (*taken + now, *slots - now as u32);
                    now > 0 && *slots > 0
                });
            }
            if hosts.len() == before {
                return Err(format!(
                    "{ranks} ranks are more than the hosts' max_slots of {before}; raise that, or ask for fewer"
                ));
            }
        }
        if let Some(in_turn) = mapping.numbers_hosts {
            renumber(&mut hosts, in_turn);
        }
        Ok(hosts)
    }
}

/// Keeps each host's count of ranks, and numbers them host by host or in turn.
fn renumber(hosts: &mut Vec<&str>, in_turn: bool) {
    let mut seen = HashMap::new();
    let mut keyed = Vec::from_iter(hosts.drain(..).map(|name| {
        let next = (seen.len(), 0);
        let (host, turn) = seen.entry(name).or_insert(next);
        *turn += 1;
        (if in_turn { (*turn, *host) } else { (*host, *turn) }, name)
    }));
    keyed.sort_unstable();
    hosts.extend(keyed.into_iter().map(|(_, name)| name));
}

/// The host of each rank, in short.
#[derive(Debug, Default, PartialEq)]
pub struct Hosts {
    /// In the order of their first ranks, each with its count of them.
    pub names: Vec<(String, usize)>,
    pub layout: Layout,
}

impl Hosts {
    pub fn of(ranks: &[&str]) -> Self {
        let (mut hosts, mut numbers) = (Self::default(), HashMap::new());
        for run in ranks.chunk_by(|a, b| a == b) {
            let number = *numbers.entry(run[0]).or_insert(hosts.names.len());
            if number == hosts.names.len() {
                hosts.names.push((run[0].to_owned(), 0));
            }
            hosts.names[number].1 += run.len();
            hosts.layout.push((number, run.len()));
        }
        hosts
    }
}
