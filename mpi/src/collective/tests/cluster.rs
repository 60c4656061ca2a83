//! Simulated ranks that one thread drives, and their memory.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use headway_engine::{Buffer, Engine, Member, Members, Peer, RequestId, Runs, Settings, Simulation};

use crate::algorithms::{Address, Blocks, Hosts, Name, Root, Schedule, Team};
use crate::{Datatype, Result};

/// A value that tells its rank and its index.
pub fn value(rank: usize, index: usize) -> u64 {
    ((rank as u64) << 32 | index as u64 | 1 << 63).wrapping_mul(0x2545_f491_4f6c_dd1d)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    OneHost,
    Crowded,
    /// This many ranks on each host in turn.
    Runs(u32),
    /// The ranks dealt out to this many crowded hosts.
    Dealt(u32),
    /// One host, whose ranks meet in a hall from the first call.
    Hall,
    /// Runs of so many ranks. All hosts but the second have a hall, which one of its ranks refuses.
    Halls(u32),
    /// The ranks dealt out to so many hosts with halls.
    DealtHalls(u32),
}

impl Layout {
    pub const ALL: [Self; 8] = [
        Self::OneHost,
        Self::Crowded,
        Self::Runs(1),
        Self::Runs(5),
        Self::Dealt(3),
        Self::Hall,
        Self::Halls(4),
        Self::DealtHalls(2),
    ];

    pub fn has_halls(self) -> bool {
        matches!(self, Self::Hall | Self::Halls(_) | Self::DealtHalls(_))
    }

    fn host_of(self, rank: u32) -> u32 {
        match self {
            Self::OneHost | Self::Crowded | Self::Hall => 0,
            Self::Runs(ranks) | Self::Halls(ranks) => rank / ranks,
            Self::Dealt(hosts) | Self::DealtHalls(hosts) => rank % hosts,
        }
    }
}

pub struct Cluster {
    engines: Vec<Arc<Engine>>,
    teams: Vec<Arc<Team>>,
    layout: Layout,
}

/// A rank, and one of its requests.
pub type Started = (usize, RequestId);

impl Cluster {
    pub fn new(ranks: usize, layout: Layout) -> Self {
        let mut settings = Settings::default();
        settings.set("progress", "manual").unwrap();
        let simulation = Simulation { frame: 8192, ..Simulation::new(ranks as u32, ranks as u64 / 2) };
        let mut cluster =
            Self { engines: Engine::simulated(&simulation, &settings).unwrap(), teams: Vec::new(), layout };
        cluster.place(layout);
        cluster
    }

    /// An intercommunicator between the `lower` ranks and the `upper` ones.
    pub fn between(lower: usize, upper: usize, layout: Layout) -> Self {
        let mut cluster = Self::new(lower + upper, layout);
        let groups = [0..lower, lower..lower + upper];
        let locals = groups.clone().map(|group| cluster.teams_of(group));
        let mut reservations: Vec<_> =
            cluster.engines.iter().map(|engine| engine.reserve_context().unwrap()).collect();
        let members = groups.map(|group| members(group.map(|rank| (rank, reservations[rank].id()))));
        let mut reservations = reservations.drain(..);
        cluster.teams.clear();
        for (side, teams) in locals.into_iter().enumerate() {
            for (rank, local) in (0..).zip(teams) {
                let remote = &members[1 - side];
                let contexts = reservations.next().unwrap().bind(rank, remote.clone());
                cluster.teams.push(Team::between(local, contexts.internal, remote.len()));
            }
        }
        cluster
    }

    /// Makes a new communicator, whose ranks believe that they are laid out so.
    pub fn place(&mut self, layout: Layout) {
        self.layout = layout;
        self.teams = self.teams_of(0..self.size());
    }

    fn teams_of(&self, ranks: std::ops::Range<usize>) -> Vec<Arc<Team>> {
        let reserved: Vec<_> =
            ranks.clone().map(|rank| (rank, self.engines[rank].reserve_context().unwrap())).collect();
        let members = members(reserved.iter().map(|(rank, reservation)| (*rank, reservation.id())));
        let hosts =
            Hosts::new(ranks.len(), |place| self.layout.host_of((ranks.start + place) as u32)).map(Arc::new);
        let crowded = matches!(self.layout, Layout::Crowded | Layout::Dealt(_));
        let teams = reserved.into_iter().enumerate().map(|(place, (_, reservation))| {
            let context = reservation.bind(place as u32, members.clone()).internal;
            let team = Team::placed(context, place, hosts.clone(), crowded);
            team.probe.is_eager.store(self.layout.has_halls(), Relaxed);
            team.probe
                .refuses_hall
                .store(matches!(self.layout, Layout::Halls(ranks) if place as u32 == ranks + 1), Relaxed);
            Arc::new(team)
        });
        teams.collect()
    }

    pub fn size(&self) -> usize {
        self.engines.len()
    }

    pub fn team(&self, rank: usize) -> &Arc<Team> {
        &self.teams[rank]
    }

    /// Each host's ranks.
    pub fn hosts(&self) -> Vec<Vec<usize>> {
        let on = |host| {
            (0..self.size()).filter(|&rank| self.layout.host_of(rank as u32) == host).collect::<Vec<_>>()
        };
        (0..).map(on).take_while(|ranks| !ranks.is_empty()).collect()
    }

    /// The first rank, the last, and one in between.
    pub fn roots(&self) -> impl Iterator<Item = usize> {
        [0, self.size() / 2, self.size() - 1].into_iter()
    }

    pub fn root(&self, rank: usize, root: usize) -> Root {
        self.teams[rank].root(root.into()).unwrap()
    }

    /// The caller keeps the schedules' memory until it has given the requests to `finish`.
    pub fn start<S: Schedule>(
        &self,
        ranks: impl IntoIterator<Item = usize>,
        schedule: impl Fn(usize) -> S,
    ) -> Vec<Started> {
        // SAFETY: see above.
        let start =
            |rank: usize| unsafe { self.teams[rank].start(Name::Barrier, schedule(rank), Runs::Anywhere) };
        ranks.into_iter().map(|rank| (rank, start(rank).unwrap())).collect()
    }

    pub fn is_complete(&self, (rank, request): Started) -> bool {
        self.engines[rank].is_complete(request).unwrap()
    }

    pub fn engine(&self, rank: usize) -> &Arc<Engine> {
        &self.engines[rank]
    }

    /// Gives every rank a turn.
    pub fn turn(&self) {
        for engine in &self.engines {
            engine.progress();
        }
    }

    /// Gives every rank many turns.
    pub fn settle(&self) {
        (0..30).for_each(|_| self.turn());
    }

    pub fn finish(&self, requests: Vec<Started>) -> Vec<Result> {
        for turn in 0.. {
            if requests.iter().all(|&request| self.is_complete(request)) {
                break;
            }
            assert!(turn < 100_000, "{self}: a collective hangs");
            self.turn();
        }
        let release =
            |(rank, request): Started| Ok(self.engines[rank].release(request)?.into_result().map(drop)?);
        requests.into_iter().map(release).collect()
    }

    pub fn run<S: Schedule>(&self, schedule: impl Fn(usize) -> S) {
        for (rank, result) in self.finish(self.start(0..self.size(), schedule)).into_iter().enumerate() {
            assert_eq!(result, Ok(()), "{self}: rank {rank}");
        }
    }

    /// Memory for each rank. Every third rank's has gaps.
    pub fn memories(&self, values: impl Fn(usize) -> Vec<u64>) -> Vec<Memory> {
        (0..self.size()).map(|rank| Memory::new(values(rank), rank % 3 == 1)).collect()
    }

    #[track_caller]
    pub fn expect(&self, memories: &[Memory], values: impl Fn(usize) -> Vec<u64>) {
        for (rank, memory) in memories.iter().enumerate() {
            assert!(memory.values() == values(rank), "{self}: rank {rank} has wrong values");
        }
    }
}

fn members(contexts: impl Iterator<Item = (usize, u32)>) -> Members {
    contexts.map(|(rank, context)| Member { peer: Peer(rank as u32), context }).collect()
}

impl fmt::Display for Cluster {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} ranks, {:?}", self.size(), self.layout)
    }
}

/// Values that a collective may write, with or without a gap after each.
pub struct Memory {
    cells: Vec<Cell<u64>>,
    stride: usize,
}

const GAP: u64 = 0x6761_7073;

impl Memory {
    pub fn new(values: Vec<u64>, gaps: bool) -> Self {
        let stride = 1 + usize::from(gaps);
        let cells = values.into_iter().flat_map(|value| [value, GAP].into_iter().take(stride));
        Self { cells: cells.map(Cell::new).collect(), stride }
    }

    pub fn values(&self) -> Vec<u64> {
        assert!(self.stride == 1 || self.cells.iter().skip(1).step_by(2).all(|gap| gap.get() == GAP));
        self.cells.iter().step_by(self.stride).map(Cell::get).collect()
    }

    pub fn address(&self) -> Address {
        Address(self.cells.as_ptr().cast_mut().cast())
    }

    pub fn buffer(&self) -> Buffer {
        let count = self.cells.len() / self.stride;
        let datatype = Datatype::vector(count, 1, self.stride as isize, &Datatype::UINT64_T).unwrap();
        datatype.commit();
        datatype.buffer(self.address().0, 1).unwrap()
    }

    /// A block for each of `counts`, which are all the same if `even`.
    pub fn blocks(&self, counts: &[usize], even: bool) -> Blocks {
        let (whole, mut end) = (self.buffer(), 0);
        if even {
            return Blocks::Even { whole, len: 8 * counts[0] };
        }
        let block = |count: &usize| {
            end += 8 * count;
            whole.part(end - 8 * count..end)
        };
        Blocks::Listed(counts.iter().map(block).collect())
    }
}
