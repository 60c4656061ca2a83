//! Divides the launcher's CPUs among ranks and their progress threads. It reads nothing.

use headway_settings::Progress;

use super::share;
use super::topology::Cpu;
use crate::BindTo;

/// Where one rank runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Binding {
    /// The CPUs of the program's threads; empty if the rank is not bound.
    pub(crate) cpus: Vec<usize>,
    /// The CPU that is set aside for its progress thread, if it wants one and has named none.
    pub(crate) progress: Option<usize>,
}

/// Binds `ranks` ranks within `pool`, which is sorted, and of which `usable` CPUs can be busy at once.
pub(crate) fn divide(
    pool: &[Cpu],
    usable: usize,
    ranks: usize,
    to: BindTo,
    progress: &Progress,
) -> Vec<Binding> {
    if ranks > usable {
        return vec![Binding::default(); ranks];
    }
    let (named, set_aside) = match progress {
        Progress::Dedicated(named) => (named.as_slice(), named.is_empty() && usable >= 2 * ranks),
        _ => (&[][..], false),
    };
    let unnamed = Vec::from_iter(pool.iter().copied().filter(|cpu| !named.contains(&cpu.number)));
    let free = if unnamed.len() >= ranks { &unnamed } else { pool };

    // Whole cores are dealt while they last, and hardware threads otherwise.
    let mut units = Vec::from_iter(free.chunk_by(|a, b| a.core == b.core));
    let each = 1 + usize::from(set_aside);
    if units.len() < ranks * each {
        units = free.chunks(1).collect();
    }
    if matches!(to, BindTo::Core | BindTo::Thread) {
        units.truncate(ranks * each);
    }
    let shares = (0..ranks).map(|rank| {
        let share = share(&units, rank, ranks);
        share.split_at(share.len() + 1 - each)
    });
    let aside = shares.clone().flat_map(|(_, aside)| aside.concat()).collect::<Vec<_>>();
    let bind = |(own, spare): (&[&[Cpu]], &[&[Cpu]])| {
        let own = own.concat();
        let holds = |cpu: &&Cpu| match to {
            BindTo::Share | BindTo::Core => own.contains(cpu),
            BindTo::Thread => own[0] == **cpu,
            BindTo::Numa => own.iter().any(|own| own.node == cpu.node),
            BindTo::Socket => own.iter().any(|own| own.socket == cpu.socket),
            BindTo::None => false,
        };
        let mut cpus = Vec::from_iter(
            free.iter().filter(holds).filter(|cpu| !aside.contains(cpu)).map(|cpu| cpu.number),
        );
        cpus.sort_unstable();
        Binding { cpus, progress: spare.first().map(|unit| unit[0].number) }
    };
    shares.map(bind).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each rank's CPUs, and after `+` its progress core, on two sockets of two cores of two threads.
    fn divided(usable: usize, ranks: usize, to: BindTo, progress: Progress) -> String {
        let cpu = |number: usize| Cpu { socket: number % 4 / 2, node: 0, core: number % 4, number };
        let pool = [0, 4, 1, 5, 2, 6, 3, 7].map(cpu);
        let show = |binding: Binding| {
            let progress = binding.progress.map(|cpu| format!("+{cpu}")).unwrap_or_default();
            headway_settings::format_cores(&binding.cpus) + &progress
        };
        Vec::from_iter(divide(&pool, usable, ranks, to, &progress).into_iter().map(show)).join(" ")
    }

    #[test]
    fn ranks_share_all_the_cores_and_split_none_without_need() {
        assert_eq!(divided(8, 1, BindTo::Share, Progress::Interrupt), "0-7");
        assert_eq!(divided(8, 2, BindTo::Share, Progress::Interrupt), "0-1,4-5 2-3,6-7");
        assert_eq!(divided(8, 3, BindTo::Share, Progress::Interrupt), "0,4 1,5 2-3,6-7");
        assert_eq!(divided(8, 8, BindTo::Share, Progress::Interrupt), "0 4 1 5 2 6 3 7");
    }

    #[test]
    fn each_kind_of_binding_has_its_width() {
        assert_eq!(divided(8, 2, BindTo::Core, Progress::Manual), "0,4 1,5");
        assert_eq!(divided(8, 2, BindTo::Thread, Progress::Manual), "0 1");
        assert_eq!(divided(8, 4, BindTo::Socket, Progress::Manual), "0-1,4-5 0-1,4-5 2-3,6-7 2-3,6-7");
        assert_eq!(divided(8, 2, BindTo::Numa, Progress::Manual), "0-7 0-7");
        assert_eq!(divided(8, 2, BindTo::None, Progress::Manual), " ");
    }

    #[test]
    fn ranks_past_the_quota_are_not_bound() {
        assert_eq!(divided(2, 3, BindTo::Core, Progress::Interrupt), "  ");
    }

    #[test]
    fn progress_cores_are_kept_clear_of_ranks() {
        let dedicated = |cores: &[usize]| Progress::Dedicated(cores.to_vec());
        assert_eq!(divided(8, 2, BindTo::Share, dedicated(&[])), "0,4+1 2,6+3");
        assert_eq!(divided(8, 2, BindTo::Numa, dedicated(&[])), "0,2,4,6+1 0,2,4,6+3");
        assert_eq!(divided(8, 4, BindTo::Share, dedicated(&[])), "0+4 1+5 2+6 3+7");
        assert_eq!(divided(3, 2, BindTo::Share, dedicated(&[])), "0-1,4-5 2-3,6-7");
        assert_eq!(divided(8, 2, BindTo::Share, dedicated(&[3, 7])), "0,4 1-2,5-6");
        assert_eq!(divided(8, 8, BindTo::Share, dedicated(&[7])), "0 4 1 5 2 6 3 7");
    }
}
