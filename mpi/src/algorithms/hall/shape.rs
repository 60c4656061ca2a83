//! The tree of groups in which a hall's ranks arrive.
//!
//! Every group is a subtree of the one [order](crate::algorithms::reducing::order), so where the ranks run changes who
//! combines what, but no bit of a result. A subtree within one cache or NUMA node is a group, so one cell leaves it.

use std::ops::Range;

use super::locality::Locality;
use super::memory::Owner;
use crate::algorithms::limits::GROUP_RANKS;
use crate::algorithms::reducing::order::Seats;

/// A member of a group: a rank, or a smaller group.
#[derive(Clone, Copy)]
pub(super) struct Branch {
    pub owner: Owner,
    /// With the members' values put on a stack in order: how often the top two are combined after this one's.
    pub merges: u8,
}

/// The groups that one rank has to do with.
pub(super) struct Shape {
    /// Those that it is in, from the smallest, each with the owner of its cells. The top one is not among them.
    pub below: Vec<(Owner, Vec<Branch>)>,
    /// The members of the group of all ranks, which has no cell: each rank reads theirs.
    pub top: Vec<Branch>,
    /// All ranks as one group.
    pub flat: Vec<Branch>,
}

impl Shape {
    pub fn new(localities: &[Locality], rank: usize) -> Self {
        let (seats, mut groups) = (Seats::new(localities.len()), Vec::new());
        let owner = |ranks: &Range<usize>| match ranks.len() {
            1 => Owner::rank(ranks.start),
            // No two subtrees have the same middle.
            _ => Owner { part: seats.middle(ranks) as u32, is_group: true },
        };
        let branches = |members: &[(Range<usize>, u8)]| {
            Vec::from_iter(
                members.iter().map(|(ranks, merges)| Branch { owner: owner(ranks), merges: *merges }),
            )
        };
        // Whether they span several nodes, and whether several caches.
        let spread = |ranks: &Range<usize>| {
            let (all, first) = (&localities[ranks.clone()], localities[ranks.start]);
            (all.iter().any(|it| it.node != first.node), all.iter().any(|&it| it != first))
        };
        let mut ranks = 0..localities.len();
        while ranks.len() > 1 {
            let (most, whole) = (GROUP_RANKS.pow((ranks.len() - 1).ilog(GROUP_RANKS)), spread(&ranks));
            let stays = |part: &Range<usize>| part.len() <= most || most > 1 && spread(part) != whole;
            let members = split(seats, ranks.clone(), &stays);
            groups.push((owner(&ranks), branches(&members)));
            ranks = members
                .into_iter()
                .map(|it| it.0)
                .find(|it| it.contains(&rank))
                .expect("they hold all ranks");
        }
        groups.reverse();
        let top = groups.pop().expect("a hall has two ranks at least").1;
        Self { below: groups, top, flat: branches(&split(seats, 0..localities.len(), &|_| false)) }
    }
}

/// The largest subtrees below `ranks` that are single ranks or `stay` whole, each with its [merges](Branch::merges).
fn split(seats: Seats, ranks: Range<usize>, stay: &dyn Fn(&Range<usize>) -> bool) -> Vec<(Range<usize>, u8)> {
    let middle = seats.middle(&ranks);
    let parts = |half: Range<usize>| {
        if half.len() == 1 || stay(&half) { vec![(half, 0)] } else { split(seats, half, stay) }
    };
    let mut all = [parts(ranks.start..middle), parts(middle..ranks.end)].concat();
    all.last_mut().into_iter().for_each(|last| last.1 += 1);
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sizes of the groups above `rank`, from the smallest.
    fn sizes(ranks: u32, rank: usize, place: impl Fn(u32) -> [u32; 2]) -> Vec<usize> {
        let all = Vec::from_iter((0..ranks).map(place).map(|[node, cache]| Locality { node, cache }));
        let shape = Shape::new(&all, rank);
        shape.below.iter().map(|group| group.1.len()).chain([shape.top.len()]).collect()
    }

    #[test]
    fn groups_follow_caches_and_then_nodes() {
        assert_eq!(sizes(256, 9, |_| [0, 0]), [8, 8, 4]);
        assert_eq!(sizes(8, 3, |rank| [rank / 4, rank / 2]), [8], "so few ranks read each other's cells");
        assert_eq!(sizes(128, 77, |rank| [rank / 64, rank / 8]), [8, 8, 2]);
        assert_eq!(sizes(32, 5, |rank| [rank / 16, rank / 4]), [8, 2, 2]);
        assert_eq!(sizes(64, 40, |rank| [rank / 32, rank / 32]), [8, 4, 2]);
        assert_eq!(sizes(64, 40, |rank| [rank / 16, rank / 16]), [8, 2, 4]);
    }

    #[test]
    fn any_placement_gives_small_groups_and_few_of_them() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let (ranks, cache, step) = (random.u32(2..400), random.u32(1..20), random.u32(1..5));
            let place = |rank| [rank * step % 384 / 192, rank * step % 384 / cache];
            let sizes = sizes(ranks, random.usize(..ranks as usize), place);
            assert!(
                sizes.iter().all(|&size| size <= 2 * GROUP_RANKS) && sizes.len() <= 7,
                "{ranks} ranks: {sizes:?}"
            );
        }
    }
}
