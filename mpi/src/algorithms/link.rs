//! The ranks that an algorithm runs over, and where it stands among them.

use headway_engine::Context;

use super::call::Call;
use super::hosts::Hosts;
use super::limits::FLAT_RANKS;

/// Which ranks of a communicator are meant, in which order.
#[derive(Clone, Copy)]
enum Subset<'a> {
    All,
    Listed(&'a [u32]),
    Host(&'a Hosts, usize),
    Leaders(&'a Hosts),
}

/// Some ranks of a communicator, numbered from 0 for an algorithm that runs over them alone.
#[derive(Clone, Copy)]
pub(super) struct Link<'a> {
    pub call: &'a Call<'a>,
    pub context: &'a Context,
    members: Subset<'a>,
    /// A number, and the rank that has it in place of the one in `members`.
    stand_in: Option<(u32, u32)>,
    /// This rank's number.
    pub rank: usize,
    pub size: usize,
    /// Where they run, if they are the whole communicator and on several hosts.
    pub hosts: Option<&'a Hosts>,
    /// Whether they share one host and take turns on its cores.
    pub crowded: bool,
    /// Whether they are the remote group, which this rank is not part of.
    pub across: bool,
}

/// A communicator in two levels: within this rank's host, and between hosts.
pub(super) struct Levels<'a> {
    pub host: Link<'a>,
    /// Which rank of `host` leads it.
    pub leader: usize,
    /// For a leader: the leaders, and which of them is the root.
    pub leaders: Option<(Link<'a>, usize)>,
}

impl<'a> Call<'a> {
    /// The whole communicator, or an intercommunicator's local group.
    #[inline(always)]
    pub(super) fn link(&'a self) -> Link<'a> {
        let team = self.team;
        Link {
            call: self,
            context: &team.context,
            members: Subset::All,
            stand_in: None,
            rank: team.rank,
            size: team.size,
            hosts: team.hosts.as_deref(),
            crowded: team.crowded && team.hosts.is_none(),
            across: false,
        }
    }

    /// An intercommunicator's remote group.
    #[inline(always)]
    pub(super) fn across(&'a self) -> Option<Link<'a>> {
        let (context, size) = self.team.remote.as_ref()?;
        Some(Link { context, size: *size, hosts: None, crowded: false, across: true, ..self.link() })
    }
}

impl<'a> Link<'a> {
    /// Only `members` of the communicator, of which this rank is number `rank`.
    pub fn among(&self, members: &'a [u32], rank: usize) -> Self {
        Self { members: Subset::Listed(members), rank, size: members.len(), hosts: None, ..*self }
    }

    /// The leaders of `hosts`, as that of `host` sees them.
    fn among_leaders(&self, hosts: &'a Hosts, host: usize) -> Self {
        Self { members: Subset::Leaders(hosts), rank: host, size: hosts.count(), hosts: None, ..*self }
    }

    /// The link whose numbers are the communicator's ranks, for use with [`member`](Self::member).
    #[inline]
    pub fn everyone(&self) -> Self {
        self.call.link()
    }

    /// The same ranks, for another `call`.
    pub fn within(&self, call: &'a Call<'a>) -> Self {
        Self { call, ..*self }
    }

    /// Whether these are just the communicator's ranks on this rank's host.
    #[inline(always)]
    pub fn is_host(&self) -> bool {
        match self.members {
            Subset::All => self.call.team.hosts.is_none() && !self.across,
            members => matches!(members, Subset::Host(..)),
        }
    }

    /// The ranks on this rank's host.
    #[inline]
    pub fn host(&self) -> Self {
        let Some(hosts) = self.hosts else { return *self };
        let (host, crowded) = (hosts.host_of(self.rank), self.call.team.crowded);
        let (members, rank, size) = (Subset::Host(hosts, host), hosts.place(self.rank), hosts.width(host));
        Self { members, rank, size, hosts: None, crowded, ..*self }
    }

    /// The lowest rank of each host, if there are several hosts and this rank is one of those.
    #[inline]
    pub fn leaders(&self) -> Option<Self> {
        let hosts = self.hosts?;
        let host = hosts.host_of(self.rank);
        (hosts.rank(host, 0) == self.rank).then(|| self.among_leaders(hosts, host))
    }

    /// Both levels, with `root` leading its own host so that no data takes a detour.
    #[inline]
    pub fn levels(&self, root: usize) -> Levels<'a> {
        let Some(hosts) = self.hosts else { return Levels { host: *self, leader: root, leaders: None } };
        let (host, mine, top) = (self.host(), hosts.host_of(self.rank), hosts.host_of(root));
        let leader = if mine == top { hosts.place(root) } else { 0 };
        let leaders = Self { stand_in: Some((top as u32, root as u32)), ..self.among_leaders(hosts, mine) };
        Levels { host, leader, leaders: (host.rank == leader).then_some((leaders, top)) }
    }

    /// The same ranks, as if nothing were known of their hosts.
    #[inline]
    pub fn unplaced(&self) -> Self {
        Self { hosts: None, ..*self }
    }

    /// Whether fewer turns on a core matter more than fewer messages for one rank.
    #[inline]
    pub fn flat(&self) -> bool {
        self.crowded && (3..=FLAT_RANKS).contains(&self.size)
    }

    /// The rank in the communicator of number `rank`.
    #[inline(always)]
    pub fn member(&self, rank: usize) -> usize {
        match (self.members, self.stand_in) {
            (Subset::All, _) => rank,
            (_, Some((number, member))) if number as usize == rank => member as usize,
            (Subset::Listed(members), _) => members[rank] as usize,
            (Subset::Host(hosts, host), _) => hosts.rank(host, rank),
            (Subset::Leaders(hosts), _) => hosts.rank(rank, 0),
        }
    }

    /// The rank `distance` after `rank`, round the ring.
    #[inline(always)]
    pub fn on(&self, rank: usize, distance: usize) -> usize {
        if rank + distance >= self.size { rank + distance - self.size } else { rank + distance }
    }

    /// The rank `distance` before `rank`, round the ring.
    #[inline(always)]
    pub fn back(&self, rank: usize, distance: usize) -> usize {
        self.on(rank, self.size - distance)
    }

    /// Every rank but this one, in an order that differs from rank to rank.
    #[inline]
    pub fn others(&self) -> impl DoubleEndedIterator<Item = usize> + use<> {
        let split = self.rank.min(self.size);
        (split + usize::from(!self.across)..self.size).chain(0..split)
    }

    /// The powers of two below the number of ranks.
    #[inline]
    pub fn distances(&self) -> impl DoubleEndedIterator<Item = usize> + use<> {
        (0..usize::BITS - (self.size - 1).leading_zeros()).map(|round| 1 << round)
    }
}
