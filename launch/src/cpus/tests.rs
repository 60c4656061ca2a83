//! Placement on made-up hosts, each written out as sysfs would show it.

use std::sync::LazyLock;

use headway_settings::{Progress, cores, format_cores};
use proptest::prelude::*;

use super::binding::{Binding, divide};
use super::topology::{Cpu, locate_in};
use crate::{BindTo, Level, Placement};

/// A host of `cores` cores with two threads each, numbered `core` and `core + cores`. The functions name the
/// socket, NUMA node and third-level cache of a core.
fn host(cores: usize, [socket, node, cache]: [fn(usize) -> usize; 3]) -> Vec<Cpu> {
    let (system, all) = (tempfile::tempdir().unwrap(), Vec::from_iter(0..2 * cores));
    let write = |path: String, part: fn(usize) -> usize, core: usize| {
        let path = system.path().join(path);
        let members = Vec::from_iter(all.iter().copied().filter(|cpu| part(cpu % cores) == part(core)));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, format_cores(&members) + "\n").unwrap();
    };
    for core in 0..cores {
        write(format!("cpu/cpu{core}/topology/core_siblings_list"), socket, core);
        write(format!("cpu/cpu{core}/topology/thread_siblings_list"), |core| core, core);
        write(format!("cpu/cpu{core}/cache/index3/shared_cpu_list"), cache, core);
        write(format!("node/node{}/cpulist", node(core)), node, core);
    }
    locate_in(system.path(), &all)
}

/// Two sockets of two cores in one NUMA node.
static SMALL: LazyLock<Vec<Cpu>> = LazyLock::new(|| host(4, [|core| core / 2, |_| 0, |core| core / 2]));
/// Two sockets of 96 cores, each in four NUMA nodes of three caches.
static LARGE: LazyLock<Vec<Cpu>> =
    LazyLock::new(|| host(192, [|core| core / 96, |core| core / 24, |core| core / 8]));

fn within(pool: &[Cpu], list: &str) -> Vec<Cpu> {
    let list = cores(list).unwrap();
    pool.iter().copied().filter(|cpu| list.contains(&cpu.number)).collect()
}

/// Each rank's CPUs, and after `+` its progress core; or the error.
fn shown(pool: &[Cpu], usable: usize, ranks: usize, placement: &Placement, progress: Progress) -> String {
    let show = |binding: Binding| {
        format_cores(&binding.cpus) + &binding.progress.map(|cpu| format!("+{cpu}")).unwrap_or_default()
    };
    let divided = divide(pool, usable, ranks, placement, &progress);
    divided.map_or_else(|problem| problem, |all| Vec::from_iter(all.into_iter().map(show)).join(" "))
}

fn placed(pool: &[Cpu], ranks: usize, placement: Placement) -> String {
    shown(pool, pool.len(), ranks, &placement, Progress::Interrupt)
}

fn bound(level: Level) -> Placement {
    Placement { bind_to: BindTo::Level(level), ..Placement::default() }
}

fn mapped(level: Level) -> Placement {
    Placement { map_by: Some(level), ..Placement::default() }
}

#[test]
fn ranks_share_all_the_cores_and_split_none_without_need() {
    for (ranks, cpus) in [(1, "0-7"), (2, "0-1,4-5 2-3,6-7"), (3, "0,4 1,5 2-3,6-7"), (8, "0 4 1 5 2 6 3 7")]
    {
        assert_eq!(placed(&SMALL, ranks, Placement::default()), cpus);
    }
    let interleaved = host(4, [|core| core % 2; 3]);
    assert_eq!(placed(&interleaved, 2, Placement::default()), "0,2,4,6 1,3,5,7");
    assert_eq!(placed(&LARGE, 24, Placement::default()), placed(&LARGE, 24, bound(Level::L3)));
}

#[test]
fn each_kind_of_binding_has_its_width() {
    assert_eq!(placed(&SMALL, 2, bound(Level::Core)), "0,4 1,5");
    assert_eq!(placed(&SMALL, 2, bound(Level::Thread)), "0 1");
    assert_eq!(placed(&SMALL, 4, bound(Level::Socket)), "0-1,4-5 0-1,4-5 2-3,6-7 2-3,6-7");
    assert_eq!(placed(&SMALL, 2, bound(Level::Numa)), "0-7 0-7");
    assert_eq!(placed(&SMALL, 2, Placement { bind_to: BindTo::None, ..Placement::default() }), " ");
    let listed = |lists| Placement { bind_to: BindTo::Lists(lists), ..Placement::default() };
    assert_eq!(placed(&SMALL, 3, listed(vec![vec![3], vec![0, 1]])), "3 0-1 3");
    assert_eq!(placed(&SMALL, 1, listed(vec![vec![8]])), "CPU 8 cannot be used here; name some of 0-7");
}

#[test]
fn ranks_are_dealt_to_parts_in_turn_and_numbered_as_asked() {
    let by_socket = Placement { map_by: Some(Level::Socket), ..bound(Level::Thread) };
    assert_eq!(placed(&LARGE, 5, by_socket.clone()), "0 96 1 97 2");
    assert_eq!(
        placed(&LARGE, 5, Placement { rank_by: Some(Level::Core), ..by_socket.clone() }),
        "0 1 2 96 97"
    );
    assert_eq!(placed(&LARGE, 5, Placement { per_part: Some(3), ..by_socket }), "0 1 2 96 97");
    let by_cache = Placement { map_by: Some(Level::L3), ..bound(Level::Thread) };
    assert_eq!(placed(&LARGE, 6, by_cache.clone()), "0 8 16 24 32 40");
    assert_eq!(placed(&LARGE, 6, Placement { rank_by: Some(Level::Numa), ..by_cache }), "0 24 8 32 16 40");
    assert_eq!(placed(&LARGE, 2, mapped(Level::Numa)), "0-23,192-215 24-47,216-239");
    assert_eq!(placed(&SMALL, 2, mapped(Level::Core)), "0,4 1,5");
    assert_eq!(placed(&SMALL, 3, mapped(Level::Thread)), "0 4 1");
}

#[test]
fn a_width_is_given_in_full_or_refused() {
    let wide = |width, placement| Placement { width: Some(width), ..placement };
    assert_eq!(placed(&LARGE, 3, wide(4, mapped(Level::Socket))), "0-3,192-195 96-99,288-291 4-7,196-199");
    assert_eq!(
        placed(&LARGE, 2, Placement { counts_threads: true, ..wide(2, mapped(Level::Core)) }),
        "0,192 1,193"
    );
    assert!(placed(&LARGE, 1, wide(17, mapped(Level::L3))).contains("17 CPUs each do not fit"));
    assert!(placed(&SMALL, 3, wide(3, Placement::default())).contains("do not fit the 8"));
    assert_eq!(
        placed(&SMALL, 3, Placement { oversubscribe: Some(true), ..wide(3, Placement::default()) }),
        "  "
    );
    assert!(
        placed(&SMALL, 3, Placement { per_part: Some(1), ..mapped(Level::Socket) })
            .contains("room for 2 ranks")
    );
}

#[test]
fn a_sparse_set_of_cpus_is_filled_where_it_has_room() {
    let sparse = within(&LARGE, "3,100-101,130,292");
    assert_eq!(placed(&sparse, 4, mapped(Level::Socket)), "3 100,292 101 130");
    assert_eq!(placed(&sparse, 5, mapped(Level::Socket)), "3 100 292 101 130");
    assert_eq!(placed(&sparse, 3, mapped(Level::L3)), "3 100-101,292 130");
}

#[test]
fn ranks_past_the_quota_are_not_bound() {
    assert_eq!(shown(&SMALL, 2, 3, &bound(Level::Core), Progress::Interrupt), "  ");
}

#[test]
fn progress_cores_are_kept_clear_of_ranks() {
    let with = |usable, ranks, placement, cores: &[usize]| {
        shown(&SMALL, usable, ranks, &placement, Progress::Dedicated(cores.to_vec()))
    };
    assert_eq!(with(8, 2, Placement::default(), &[]), "0,4+1 2,6+3");
    assert_eq!(with(8, 2, bound(Level::Numa), &[]), "0,2,4,6+1 0,2,4,6+3");
    assert_eq!(with(8, 4, Placement::default(), &[]), "0+4 1+5 2+6 3+7");
    assert_eq!(with(3, 2, Placement::default(), &[]), "0-1,4-5 2-3,6-7");
    assert_eq!(with(8, 2, Placement::default(), &[3, 7]), "0,4 1-2,5-6");
    assert_eq!(with(8, 8, Placement::default(), &[7]), "0 4 1 5 2 6 3 7");
}

fn level() -> impl Strategy<Value = Option<Level>> {
    use Level::*;
    prop::option::of(prop::sample::select(vec![Thread, Core, L2, L3, Numa, Socket, Host]))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, ..crate::seeded() })]

    #[test]
    fn on_any_set_of_cpus_ranks_that_fit_get_some_of_their_own(
        pool in prop::sample::subsequence(LARGE.clone(), 1..384),
        fraction in 0.0..1.0,
        (map_by, rank_by, is_dedicated) in (level(), level(), any::<bool>()),
    ) {
        let ranks = 1 + (fraction * pool.len() as f64) as usize;
        let progress = if is_dedicated { Progress::Dedicated(Vec::new()) } else { Progress::Interrupt };
        let bindings = divide(&pool, pool.len(), ranks, &Placement { map_by, rank_by, ..Placement::default() }, &progress).unwrap();
        prop_assert_eq!(bindings.iter().filter(|binding| !binding.cpus.is_empty()).count(), ranks);
        let mut free = std::collections::HashSet::<usize>::from_iter(pool.iter().map(|cpu| cpu.number));
        prop_assert!(bindings.iter().flat_map(|binding| binding.cpus.iter().chain(&binding.progress)).all(|cpu| free.remove(cpu)));
    }
}
