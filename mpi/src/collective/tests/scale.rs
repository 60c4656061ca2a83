//! What each collective costs between hosts, in a job too large to run.
//!
//! The hosts' leaders, where the cost is highest, each run the shipped algorithm alone and note their messages. A replay
//! of the notes then finds the longest chain. `SCALE_RANKS` and `SCALE_PER_HOST` choose the job.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use headway_engine::{Members, Series};

use super::cluster::{Cluster, Layout, Memory};
use crate::algorithms::{
    Allgather, Allreduce, Alltoall, Arithmetic, Barrier, Broadcast, Direction, Hosts, Name, Reduce,
    ReduceScatter, Root, Rooted, Scan, Schedule, Step, Team, Vectors,
};
use crate::datatype::Element;
use crate::{Op, lock};

struct Job {
    ranks: usize,
    per_host: usize,
    hosts: Option<Arc<Hosts>>,
    cluster: Cluster,
}

impl Job {
    /// The rounds between hosts, and the most bytes that one of `ranks` sends to other hosts or takes as working memory.
    fn cost<S: Schedule>(
        &self,
        ranks: impl Iterator<Item = usize>,
        schedule: impl Fn(Root) -> S,
    ) -> [usize; 3] {
        let (mut notes, mut bytes, mut memory) = (HashMap::new(), 0, 0);
        for rank in ranks {
            let members = Members::alike(Series::even(0, 1, self.ranks as u32), 0);
            let context =
                self.cluster.engine(0).reserve_context().unwrap().bind(rank as u32, members).internal;
            let team = Team::placed(context, rank, self.hosts.clone(), false);
            *lock(&team.probe.steps) = Some(Vec::new());
            team.probe.refuses_hall.store(true, Relaxed);
            // SAFETY: the caller keeps the memory.
            unsafe { team.run(Name::Barrier, &schedule(team.root(Root::At(0)).unwrap())) }.unwrap();
            let steps = lock(&team.probe.steps).take().unwrap();
            let leaving = steps.iter().map(|step| match *step {
                Step::Send { to, len } if self.are_apart(rank, to) => len,
                _ => 0,
            });
            (bytes, memory) = (bytes.max(leaving.sum()), memory.max(team.probe.memory.load(Relaxed)));
            notes.insert(rank, steps);
        }
        [self.longest_chain(&notes), bytes, memory]
    }

    fn are_apart(&self, one: usize, other: usize) -> bool {
        one / self.per_host != other / self.per_host
    }

    /// A rank that has left no notes is taken to have come as far as the one that it sends to.
    fn longest_chain(&self, notes: &HashMap<usize, Vec<Step>>) -> usize {
        let mut sent = HashMap::<_, VecDeque<usize>>::new();
        // For each rank: the length of the chain before each of the steps that it has taken, and after the last.
        let mut chains = Vec::from_iter(notes.iter().map(|(&rank, steps)| (rank, steps, vec![0])));
        let mut has_moved = true;
        while std::mem::take(&mut has_moved) {
            for (rank, steps, chain) in &mut chains {
                while let (Some(&step), Some(&now)) = (steps.get(chain.len() - 1), chain.last()) {
                    let mut after = now;
                    if let Step::Send { to, .. } = step {
                        sent.entry((*rank, to)).or_default().push_back(now);
                    } else if let Step::Wait(place) = step
                        && let Step::Receive { from } = steps[place]
                        && self.are_apart(*rank, from)
                    {
                        let before = sent.get_mut(&(from, *rank)).and_then(VecDeque::pop_front);
                        let Some(before) = before.or((!notes.contains_key(&from)).then_some(chain[place]))
                        else {
                            break;
                        };
                        after = now.max(before + 1);
                    }
                    chain.push(after);
                    has_moved = true;
                }
            }
        }
        assert!(chains.iter().all(|(_, steps, chain)| chain.len() > steps.len()), "a message never comes");
        chains.iter().filter_map(|it| it.2.last().copied()).max().unwrap_or(0)
    }
}

#[test]
fn the_cost_between_hosts_is_logarithmic_wherever_the_data_allows() {
    let number = |name, usual| std::env::var(name).map_or(usual, |text| text.parse::<usize>().expect(name));
    let (ranks, per_host) = (number("SCALE_RANKS", 20_000), number("SCALE_PER_HOST", 128));
    let hosts = Hosts::new(ranks, |rank| (rank / per_host) as u32).map(Arc::new);
    let job = Job { ranks, per_host, hosts, cluster: Cluster::new(1, Layout::OneHost) };
    let leaders = || (0..ranks).step_by(per_host);
    let log = |number: usize| number.next_power_of_two().ilog2() as usize;
    let (depth, all) = (log(ranks.div_ceil(per_host)) + 1, 8 * ranks);

    let [own, input, output] = [1, ranks, ranks].map(|count| Memory::new(vec![1; count], false));
    let blocks = |memory: &Memory| memory.blocks(&[1], true);
    let math = |count| Arithmetic::new(&Op::SUM, u64::datatype(), count).unwrap();
    let vectors = |count| Vectors { input: input.address(), output: output.address(), count };
    let rooted = |direction| {
        job.cost(leaders(), |root| {
            let all = (root == Root::Here).then(|| blocks(&output));
            Rooted { direction, own: Some(own.buffer()), all, root, even: true }
        })
    };
    // These two take a rank a time that grows with the job, and all leaders do alike, so two stand for all.
    let some = || [0, ranks / 2 / per_host * per_host].into_iter();
    let alltoall =
        job.cost(some(), |_| Alltoall { outgoing: Some(blocks(&input)), incoming: blocks(&output) });
    let scattered = job.cost(some().take(1), |_| ReduceScatter {
        math: math(ranks),
        vectors: vectors(ranks),
        ends: None,
    });
    // With 8 bytes for each rank: what a collective costs, and what it may.
    let rows = [
        ("barrier", job.cost(leaders(), |_| Barrier), [depth, 0, 0]),
        ("broadcast", job.cost(leaders(), |root| Broadcast { buffer: own.buffer(), root }), [depth, 32, 0]),
        (
            "reduce",
            job.cost(leaders(), |root| Reduce { math: math(1), vectors: vectors(1), root }),
            [depth, 8, 0],
        ),
        (
            "allreduce",
            job.cost(leaders(), |_| Allreduce { math: math(1), vectors: vectors(1) }),
            [depth, 8 * depth, 0],
        ),
        (
            "scan",
            job.cost(leaders(), |_| Scan { math: math(1), vectors: vectors(1), inclusive: true }),
            [depth, 8 * depth, 0],
        ),
        ("gather", rooted(Direction::Gather), [depth, all, all]),
        ("scatter", rooted(Direction::Scatter), [depth, all, all]),
        (
            "allgather",
            job.cost(leaders(), |_| Allgather { own: Some(own.buffer()), all: blocks(&output) }),
            [depth, all, 0],
        ),
        ("reduce-scatter", scattered, [depth, all, 4 * all + (1 << 20)]),
        ("all-to-all", alltoall, [log(ranks), all * per_host.max(log(ranks)), (2 * all).max(8 << 20)]),
    ];
    for (name, cost, budget) in rows {
        for ((what, cost), budget) in
            ["rounds", "bytes between hosts", "memory"].into_iter().zip(cost).zip(budget)
        {
            println!("{name}\t{what}\t{cost}");
            assert!(cost <= budget, "{name}: {what}: {cost} is over the budget of {budget}");
        }
        assert!(cost[0] > 0 || ranks <= per_host, "{name} must cross between hosts");
    }
}
