//! How CPUs group into cores, caches, NUMA nodes and sockets.

use std::collections::HashMap;
use std::fs::{read_dir, read_to_string};
use std::path::Path;

use crate::Level;

/// One hardware thread. Each part that it lies in is named by that part's first CPU, and the order
/// of the fields sorts neighbours together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cpu {
    socket: usize,
    node: usize,
    l3: usize,
    l2: usize,
    core: usize,
    pub(crate) number: usize,
}

impl Cpu {
    /// The name of the part in which it lies.
    pub(crate) fn part(&self, level: Level) -> usize {
        match level {
            Level::Thread => self.number,
            Level::Core => self.core,
            Level::L2 => self.l2,
            Level::L3 => self.l3,
            Level::Numa => self.node,
            Level::Socket => self.socket,
            Level::Host => 0,
        }
    }
}

/// The parts into which `cpus` fall, in the order of their first CPUs.
pub(crate) fn parts(cpus: &[Cpu], level: Level) -> Vec<Vec<Cpu>> {
    let (mut parts, mut places) = (Vec::<Vec<Cpu>>::new(), HashMap::new());
    for cpu in cpus {
        let place = *places.entry(cpu.part(level)).or_insert(parts.len());
        parts.resize(parts.len().max(place + 1), Vec::new());
        parts[place].push(*cpu);
    }
    parts
}

/// Places each of `cpus`. Where sysfs is hidden, each is a core of its own in one socket.
pub(crate) fn locate(cpus: &[usize]) -> Vec<Cpu> {
    locate_in(Path::new("/sys/devices/system"), cpus)
}

pub(super) fn locate_in(system: &Path, cpus: &[usize]) -> Vec<Cpu> {
    let [mut sockets, mut nodes, mut l3s, mut l2s, mut cores] = [(); 5].map(|()| HashMap::new());
    for node in read_dir(system.join("node")).into_iter().flatten().flatten() {
        learn(&mut nodes, &node.path().join("cpulist"));
    }
    let mut located = Vec::new();
    for &number in cpus {
        let group = |groups: &mut HashMap<usize, usize>, list| {
            if !groups.contains_key(&number) {
                learn(groups, &system.join(format!("cpu/cpu{number}/{list}")));
            }
            groups.get(&number).copied()
        };
        let socket = group(&mut sockets, "topology/core_siblings_list").unwrap_or(0);
        let core = group(&mut cores, "topology/thread_siblings_list").unwrap_or(number);
        // The first two are the first level's, for data and for instructions.
        let l2 = group(&mut l2s, "cache/index2/shared_cpu_list").unwrap_or(core);
        let l3 = group(&mut l3s, "cache/index3/shared_cpu_list").unwrap_or(socket);
        located.push(Cpu { socket, node: nodes.get(&number).copied().unwrap_or(0), l3, l2, core, number });
    }
    located.sort_unstable();
    located
}

/// Notes the group of every CPU in a list, so that start-up reads a file for each group and not each CPU.
fn learn(groups: &mut HashMap<usize, usize>, list: &Path) {
    let members =
        read_to_string(list).ok().and_then(|text| headway_settings::cores(&text)).unwrap_or_default();
    groups.extend(members.iter().map(|&cpu| (cpu, members[0])));
}
