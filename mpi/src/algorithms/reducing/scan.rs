//! Prefix reductions.

use super::operands::{Arithmetic, Vectors};
use super::reduce::reduce_to_scratch;
use crate::algorithms::call::Call;
use crate::algorithms::link::Link;
use crate::algorithms::moving::broadcast::broadcast;
use crate::algorithms::schedule::Schedule;
use crate::algorithms::scratch::Scratch;

/// Gives each rank the combination of the vectors of the ranks before it. The ranks are one group.
pub struct Scan {
    /// How.
    pub math: Arithmetic,
    /// What.
    pub vectors: Vectors,
    /// Whether its own is included. If not, the output of rank 0 stays as it is.
    pub inclusive: bool,
}

impl Schedule for Scan {
    async fn run(&self, call: &Call<'_>) {
        let (link, math, vectors) = (call.link(), &self.math, self.vectors);
        let Vectors { output, count, .. } = vectors;
        if math.len(count) == 0 {
            return;
        }
        let Some(hosts) = link.hosts.filter(|hosts| hosts.is_consecutive() && hosts.widest > 1) else {
            return scan(&link, math, vectors, self.inclusive).await;
        };
        // Only the hosts' totals cross between hosts.
        let host = link.host();
        let mut scratch = Scratch::new();
        let before = match (reduce_to_scratch(&host, math, vectors, 0, &mut scratch).await, link.leaders()) {
            (Some(total), Some(leaders)) => {
                scan(&leaders, math, Vectors { input: total, output: total, count }, false).await;
                total
            }
            _ => math.slots(link.call, &mut scratch, 1, count).get(0),
        };
        scan(&host, math, vectors, self.inclusive).await;
        if hosts.host_of(link.rank) > 0 {
            broadcast(&host, &math.buffer(before, count), 0).await;
            if self.inclusive || host.rank > 0 {
                math.combine(&link, (before, output), output, count);
            } else {
                math.copy(&link, before, output, count);
            }
        }
    }

    fn calls_program(&self) -> bool {
        self.math.is_user()
    }
}

/// Each round doubles the run of ranks, up to this one, that its running value covers.
async fn scan(link: &Link<'_>, math: &Arithmetic, vectors: Vectors, inclusive: bool) {
    let Vectors { input: mut mine, output, count } = vectors;
    let whole = |vector| math.buffer(vector, count);
    let mut scratch = Scratch::new();
    let slots = math.slots(link.call, &mut scratch, if inclusive { 1 } else { 2 }, count);
    let (theirs, running) = (slots.get(0), if inclusive { output } else { slots.get(1) });
    for distance in link.distances() {
        let to = Some(link.rank + distance).filter(|&to| to < link.size);
        let Some(from) = link.rank.checked_sub(distance) else {
            if let Some(to) = to {
                link.send(to, whole(mine)).await;
            }
            continue;
        };
        match to {
            Some(to) => link.exchange(to, whole(mine), from, whole(theirs)).await,
            None => link.receive(from, whole(theirs)).await,
        }
        if inclusive || link.rank + 2 * distance < link.size {
            math.combine(link, (theirs, mine), running, count);
            mine = running;
        }
        match (inclusive, distance) {
            (true, _) => {}
            (false, 1) => math.copy(link, theirs, output, count),
            (false, _) => math.combine(link, (theirs, output), output, count),
        }
    }
    if inclusive {
        math.copy(link, mine, output, count);
    }
}
