//! How CPUs group into cores, NUMA nodes and sockets.

use std::collections::HashMap;
use std::fs::{read_dir, read_to_string};
use std::path::Path;

/// One hardware thread. Each group that it lies in is named by that group's first CPU, and the order
/// of the fields sorts neighbours together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cpu {
    pub(crate) socket: usize,
    pub(crate) node: usize,
    pub(crate) core: usize,
    pub(crate) number: usize,
}

/// Places each of `cpus`. Where sysfs is hidden, each is a core of its own in one socket.
pub(crate) fn locate(cpus: &[usize]) -> Vec<Cpu> {
    locate_in(Path::new("/sys/devices/system"), cpus)
}

fn locate_in(system: &Path, cpus: &[usize]) -> Vec<Cpu> {
    let [mut sockets, mut nodes, mut cores] = [(); 3].map(|()| HashMap::new());
    for node in read_dir(system.join("node")).into_iter().flatten().flatten() {
        learn(&mut nodes, &node.path().join("cpulist"));
    }
    let mut located = Vec::new();
    for &number in cpus {
        let group = |groups: &mut HashMap<usize, usize>, list| {
            if !groups.contains_key(&number) {
                learn(groups, &system.join(format!("cpu/cpu{number}/topology/{list}")));
            }
            groups.get(&number).copied()
        };
        located.push(Cpu {
            socket: group(&mut sockets, "core_siblings_list").unwrap_or(0),
            node: nodes.get(&number).copied().unwrap_or(0),
            core: group(&mut cores, "thread_siblings_list").unwrap_or(number),
            number,
        });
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_of_one_core_and_cores_of_one_socket_sort_together() {
        let system = tempfile::tempdir().unwrap();
        for cpu in 0..8 {
            let folder = system.path().join(format!("cpu/cpu{cpu}/topology"));
            std::fs::create_dir_all(&folder).unwrap();
            std::fs::write(folder.join("core_siblings_list"), ["0,2,4,6\n", "1,3,5,7\n"][cpu % 2]).unwrap();
            std::fs::write(folder.join("thread_siblings_list"), format!("{},{}\n", cpu % 4, cpu % 4 + 4))
                .unwrap();
        }
        let order = locate_in(system.path(), &[0, 1, 2, 3, 4, 5, 7]).into_iter().map(|cpu| cpu.number);
        assert_eq!(Vec::from_iter(order), [0, 4, 2, 1, 5, 3, 7]);
    }
}
