//! Divides the launcher's CPUs among ranks and their progress threads. It reads nothing.

use std::collections::HashSet;

use headway_settings::{Progress, format_cores};

use super::share;
use super::topology::{Cpu, parts};
use crate::{BindTo, Level, Placement};

/// Where one rank runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Binding {
    /// The CPUs of the program's threads; empty if the rank is not bound.
    pub(crate) cpus: Vec<usize>,
    /// The CPU that is set aside for its progress thread, if it wants one and has named none.
    pub(crate) progress: Option<usize>,
}

/// A rank's CPUs before it is bound, and those of its progress thread.
struct Share {
    own: Vec<Cpu>,
    aside: Vec<Cpu>,
}

/// Binds `ranks` ranks within `pool`, which is sorted, and of which `usable` CPUs can be busy at once.
/// The error says what cannot be honoured.
pub(crate) fn divide(
    pool: &[Cpu],
    usable: usize,
    ranks: usize,
    placement: &Placement,
    progress: &Progress,
) -> Result<Vec<Binding>, String> {
    if let BindTo::Lists(lists) = &placement.bind_to {
        check_within(&lists.concat(), &Vec::from_iter(pool.iter().map(|cpu| cpu.number)))?;
        let lists = lists.iter().cycle().take(ranks);
        return Ok(lists.map(|cpus| Binding { cpus: cpus.clone(), progress: None }).collect());
    }
    let width = placement.width.unwrap_or(1) as usize;
    let level = placement.map_by.filter(|&level| level > Level::Core || placement.per_part.is_some());
    let level = level.unwrap_or(Level::Host);
    if let Some(most) = placement.per_part.map(|each| each as usize * parts(pool, level).len())
        && ranks > most
    {
        return Err(format!(
            "the mapping has room for {most} ranks on this host, not {ranks}; change either"
        ));
    }
    let (named, set_aside) = match progress {
        Progress::Dedicated(named) => (named.as_slice(), named.is_empty()),
        _ => (&[][..], false),
    };
    let unnamed = Vec::from_iter(pool.iter().copied().filter(|cpu| !named.contains(&cpu.number)));
    let free = if unnamed.len() >= ranks * width { &unnamed } else { pool };
    let parts = parts(free, level);
    let fit = |aside: usize| {
        let dealt =
            deal(&parts, ranks, width + aside, placement).filter(|_| usable >= ranks * (width + aside))?;
        Some(split(&parts, &dealt, width, aside, placement))
    };
    let Some(mut shares) = set_aside.then(|| fit(1)).flatten().or_else(|| fit(0)) else {
        return if placement.oversubscribe.unwrap_or(width == 1) {
            Ok(vec![Binding::default(); ranks])
        } else {
            Err(format!(
                "{ranks} ranks of {width} CPU{} each do not fit the {usable} that can be used on this host, \
                 as they are mapped; ask for less, or add --oversubscribe to run them unbound",
                if width == 1 { "" } else { "s" }
            ))
        };
    };
    if let Some(level) = placement.rank_by {
        shares = number(shares, level);
    }
    let aside =
        HashSet::<usize>::from_iter(shares.iter().flat_map(|share| &share.aside).map(|cpu| cpu.number));
    let bind = |Share { own, aside: spare }: Share| {
        let (level, own) = match placement.bind_to {
            BindTo::Level(Level::Thread) => (Level::Thread, &own[..width.min(own.len())]),
            BindTo::Level(level) if level > Level::Core => (level, &own[..]),
            BindTo::None => (Level::Thread, &[][..]),
            _ => (Level::Thread, &own[..]),
        };
        let held = HashSet::<usize>::from_iter(own.iter().map(|cpu| cpu.part(level)));
        let cpus = free.iter().filter(|cpu| held.contains(&cpu.part(level)) && !aside.contains(&cpu.number));
        let mut cpus = Vec::from_iter(cpus.map(|cpu| cpu.number));
        cpus.sort_unstable();
        Binding { cpus, progress: spare.first().map(|cpu| cpu.number) }
    };
    Ok(shares.into_iter().map(bind).collect())
}

/// Checks that a user's list of CPUs lies within those that the launcher was given.
pub(crate) fn check_within(named: &[usize], given: &[usize]) -> Result<(), String> {
    named.iter().find(|cpu| !given.contains(cpu)).map_or(Ok(()), |cpu| {
        let mut given = given.to_vec();
        given.sort_unstable();
        Err(format!("CPU {cpu} cannot be used here; name some of {}", format_cores(&given)))
    })
}

/// The part of each rank, if there is room for all to have `each` CPUs.
fn deal(all: &[Vec<Cpu>], ranks: usize, each: usize, placement: &Placement) -> Option<Vec<usize>> {
    if let Some(per_part) = placement.per_part.map(|count| count as usize) {
        let fits = |rank: usize| {
            Some(rank / per_part)
                .filter(|&part| part < all.len())
                .filter(|&part| (rank % per_part + 1) * each <= all[part].len())
        };
        return (0..ranks).map(fits).collect();
    }
    // A part is passed over once its cores are taken, until those of all parts are.
    let (mut dealt, mut counts) = (Vec::new(), vec![0; all.len()]);
    for unit in [Level::Core, Level::Thread] {
        let room = Vec::from_iter(all.iter().map(|part| parts(part, unit).len() / each));
        for _ in 0..room.iter().copied().max()? {
            for part in 0..all.len() {
                if counts[part] < room[part] && dealt.len() < ranks {
                    counts[part] += 1;
                    dealt.push(part);
                }
            }
        }
    }
    (dealt.len() == ranks).then_some(dealt)
}

/// Splits each part among the ranks that were `dealt` to it, and returns their shares in that order.
fn split(all: &[Vec<Cpu>], dealt: &[usize], width: usize, aside: usize, placement: &Placement) -> Vec<Share> {
    let is_narrow = |level: Level| level <= Level::Core;
    let narrow = placement.width.is_some()
        || placement.map_by.is_some_and(is_narrow) && placement.per_part.is_none()
        || matches!(placement.bind_to, BindTo::Level(level) if is_narrow(level));
    let by_thread = placement.map_by == Some(Level::Thread)
        || placement.width.is_some()
            && (placement.counts_threads || placement.bind_to == BindTo::Level(Level::Thread));
    let mut shares = Vec::from_iter(all.iter().enumerate().map(|(index, part)| {
        let ranks = dealt.iter().filter(|&&taken| taken == index).count();
        // Whole cores are dealt while they last, and hardware threads otherwise.
        let mut units = parts(part, Level::Core);
        if by_thread || units.len() < ranks * (width + aside) {
            units = parts(part, Level::Thread);
        }
        if narrow {
            units.truncate(ranks * (width + aside));
        }
        (0..ranks).map(move |rank| {
            let share = share(&units, rank, ranks);
            let (own, aside) = share.split_at(share.len() - aside);
            Share { own: own.concat(), aside: aside.concat() }
        })
    }));
    dealt.iter().filter_map(|&part| shares[part].next()).collect()
}

/// Orders `shares` so that neighbouring ranks lie in different parts, for as long as several have any left.
fn number(mut shares: Vec<Share>, level: Level) -> Vec<Share> {
    shares.sort_by_key(|share| share.own[0]);
    let parts = Vec::from_iter(shares.iter().map(|share| share.own[0].part(level)));
    let turn = |index: usize| parts[..index].iter().filter(|&&part| part == parts[index]).count();
    let mut turns = Vec::from_iter(shares.into_iter().enumerate().map(|(index, share)| (turn(index), share)));
    turns.sort_by_key(|&(turn, _)| turn);
    turns.into_iter().map(|(_, share)| share).collect()
}
