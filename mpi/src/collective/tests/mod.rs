//! Each collective against its plain definition, on simulated ranks.

mod between;
mod cluster;
mod deaths;
mod faults;
mod moving;
mod reducing;
mod scale;

use cluster::{Cluster, Layout};

/// Runs `check` on 1 to 33 ranks, in every layout.
fn on_every_cluster(check: impl Fn(&Cluster)) {
    for ranks in 1..=33 {
        let mut cluster = Cluster::new(ranks, Layout::OneHost);
        // A hall has fewer cases, and takes longer to make.
        let has_halls = [2, 3, 5, 8, 9, 14, 27].contains(&ranks);
        for layout in Layout::ALL.into_iter().filter(|layout| has_halls || !layout.has_halls()) {
            cluster.place(layout);
            check(&cluster);
        }
    }
}

/// Runs `check`, which moves a lot of data, on either side of each limit of ranks.
fn on_some_clusters(check: impl Fn(&Cluster)) {
    for ranks in [2, 3, 7, 19] {
        let mut cluster = Cluster::new(ranks, Layout::OneHost);
        for layout in Layout::ALL {
            cluster.place(layout);
            check(&cluster);
        }
    }
}

#[test]
fn a_thousand_ranks() {
    let mut cluster = Cluster::new(1000, Layout::OneHost);
    for layout in [Layout::OneHost, Layout::Runs(48)] {
        cluster.place(layout);
        moving::barrier(&cluster);
        moving::broadcast(&cluster, 3, 777);
        moving::rooted(&cluster, |_| 1, true, 777);
        moving::allgather(&cluster, |_| 1, true);
        moving::alltoall(&cluster, |_, _| 1, true);
        reducing::reduce(&cluster, 2, 777);
        reducing::allreduce(&cluster, 2);
        reducing::reduce_scatter(&cluster, |rank| usize::from(rank % 100 == 0), false);
        reducing::scan(&cluster, 2);
    }
}

#[test]
fn a_hall_with_three_levels_of_groups() {
    let cluster = Cluster::new(150, Layout::Hall);
    moving::broadcast(&cluster, 3, 77);
    moving::allgather(&cluster, |_| 1, true);
    reducing::allreduce(&cluster, 2);
    reducing::allreduce(&cluster, 200);
}
