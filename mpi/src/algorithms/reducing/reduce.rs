//! Reduce, allreduce and reduce-scatter: the choice of an algorithm for each.

use std::ops::Range;

use super::operands::{Arithmetic, Vectors};
use super::slices::{Deliver, Slices, collect};
use super::trees;
use crate::algorithms::call::{Call, boxed};
use crate::algorithms::hall::entry::Business;
use crate::algorithms::hall::reducing::Reduction;
use crate::algorithms::label::Root;
use crate::algorithms::limits::{HALL_SEGMENT_BYTES, SLICED_BYTES, SLICED_RANKS, STAGED_BLOCK_BYTES};
use crate::algorithms::link::Link;
use crate::algorithms::messages::Batch;
use crate::algorithms::moving::broadcast::broadcast;
use crate::algorithms::schedule::Schedule;
use crate::algorithms::scratch::{Address, Scratch};
use crate::algorithms::team::Team;
use crate::datatype::Datatype;
use crate::op::Op;

/// Combines every rank's vector at the root.
pub struct Reduce {
    /// How.
    pub math: Arithmetic,
    /// What.
    pub vectors: Vectors,
    /// Who gets the result.
    pub root: Root,
}

impl Schedule for Reduce {
    #[inline]
    fn business(&self, _: &Team) -> Option<Business> {
        business(&self.math, self.vectors.count, false)
    }

    async fn run(&self, call: &Call<'_>) {
        let (math, vectors) = (&self.math, self.vectors);
        let link = math.permitted(call.link());
        let root = match (call.across(), self.root) {
            _ if math.len(vectors.count) == 0 => return,
            (_, Root::Beside) => return,
            (None, Root::Here) => link.rank,
            (None, Root::At(root)) => root,
            (Some(across), Root::Here) => {
                across.receive(0, math.buffer(vectors.output, vectors.count)).await;
                return;
            }
            (Some(across), Root::At(root)) => {
                let mut scratch = Scratch::new();
                if let Some(sum) = reduce_to_scratch(&link, math, vectors, 0, &mut scratch).await {
                    across.send(root, math.buffer(sum, vectors.count)).await;
                }
                return;
            }
        };
        reduce(&link, math, vectors, root).await
    }

    fn root(&self) -> Option<Root> {
        Some(self.root)
    }

    fn calls_program(&self) -> bool {
        self.math.is_user()
    }
}

/// Combines every rank's vector at every rank.
pub struct Allreduce {
    /// How.
    pub math: Arithmetic,
    /// What.
    pub vectors: Vectors,
}

impl Schedule for Allreduce {
    #[inline]
    fn business(&self, _: &Team) -> Option<Business> {
        business(&self.math, self.vectors.count, true)
    }

    async fn run(&self, call: &Call<'_>) {
        let (math, vectors) = (&self.math, self.vectors);
        if math.len(vectors.count) == 0 {
            return;
        }
        let link = math.permitted(call.link());
        let output = || math.buffer(vectors.output, vectors.count);
        if let Some(across) = call.across() {
            let mut scratch = Scratch::new();
            if let Some(sum) = reduce_to_scratch(&link, math, vectors, 0, &mut scratch).await {
                across.exchange(0, math.buffer(sum, vectors.count), 0, output()).await;
            }
            broadcast(&call.link(), &output(), 0).await;
        } else if let Some(hall) = link.hall() {
            hall.reduce(Reduction { math, vectors, wanted: 0..vectors.count, root: None }).await;
        } else {
            allreduce(&link, math, vectors).await;
        }
    }

    fn calls_program(&self) -> bool {
        self.math.is_user()
    }
}

/// Combines every rank's vector, and gives each rank a slice of the result.
pub struct ReduceScatter {
    /// How.
    pub math: Arithmetic,
    /// What. The count is that of the whole input.
    pub vectors: Vectors,
    /// Where each rank's slice ends, unless all are of one length.
    pub ends: Option<Vec<usize>>,
}

impl Schedule for ReduceScatter {
    #[inline]
    fn business(&self, _: &Team) -> Option<Business> {
        business(&self.math, self.vectors.count, true)
    }

    async fn run(&self, call: &Call<'_>) {
        let (math, Vectors { input, output, count }) = (&self.math, self.vectors);
        if math.len(count) == 0 {
            return;
        }
        let link = math.permitted(call.link());
        let even = count / link.size;
        let start = |rank: usize| match &self.ends {
            None => rank * even,
            Some(ends) => rank.checked_sub(1).map_or(0, |before| ends[before]),
        };
        let slice = |rank: usize| start(rank)..start(rank + 1);
        if let Some(hall) = link.hall() {
            hall.reduce(Reduction { math, vectors: self.vectors, wanted: slice(link.rank), root: None })
                .await;
            return;
        }
        let mine = slice(link.rank).len();
        let mut scratch = Scratch::new();
        let few = link.size <= SLICED_RANKS || math.len(even) > STAGED_BLOCK_BYTES;
        if call.across().is_none() && link.hosts.is_none() && link.size > 1 && few {
            // In place, the result belongs where other ranks' slices still lie.
            let sum =
                if input == output { math.slots(link.call, &mut scratch, 1, mine).get(0) } else { output };
            let longest = (0..link.size).map(|rank| slice(rank).len()).max().unwrap_or(0);
            Slices { link: &link, math, input, output: sum, slice, longest, deliver: Deliver::Nobody }
                .run()
                .await;
            math.copy(&link, sum, output, mine);
            return;
        }

        // Some rank gets the slices of those that it leads, end to end, and hands them out.
        let led = if call.across().is_some() { link.unplaced() } else { link.host() };
        let summed = if call.across().is_some() { link } else { led };
        let Some(mut sum) = reduce_to_scratch(&summed, math, self.vectors, 0, &mut scratch).await else {
            if mine > 0 {
                led.receive(0, math.buffer(output, mine)).await;
            }
            return;
        };
        let mut remote = Scratch::new();
        if let Some(across) = call.across() {
            let theirs = math.slots(link.call, &mut remote, 1, count).get(0);
            across.exchange(0, math.buffer(sum, count), 0, math.buffer(theirs, count)).await;
            sum = theirs;
        } else if let Some((leaders, hosts)) = link.leaders().zip(link.hosts) {
            let room = math.slots(link.call, &mut remote, 1, count).get(0);
            let runs = |host| hosts.runs(host, 1).map(|ranks| start(ranks.start)..start(ranks.end));
            sum = trees::scatter(&leaders, math, Vectors { input: sum, output: room, count }, runs).await;
        }
        let (mut sends, mut next) = (Batch::new(), mine);
        for rank in 1..led.size {
            let len = slice(led.member(rank)).len();
            sends.send_block(&led, rank, math.buffer(math.at(sum, next), len));
            next += len;
        }
        math.copy(&link, sum, output, mine);
        sends.wait(&link).await;
    }

    fn calls_program(&self) -> bool {
        self.math.is_user()
    }
}

#[inline(always)]
fn business(math: &Arithmetic, count: usize, is_mutual: bool) -> Option<Business> {
    (math.len(1) <= HALL_SEGMENT_BYTES).then(|| Business { bytes: math.len(count), is_mutual })
}

/// Within each host, among the hosts' leaders, and back.
async fn allreduce(link: &Link<'_>, math: &Arithmetic, vectors: Vectors) {
    if link.hosts.is_none() {
        return allreduce_among(link, math, vectors).await;
    }
    reduce_among(&link.host(), math, vectors, 0).await;
    if let Some(leaders) = link.leaders() {
        allreduce_among(&leaders, math, Vectors { input: vectors.output, ..vectors }).await;
    }
    broadcast(&link.host(), &math.buffer(vectors.output, vectors.count), 0).await;
}

/// Replaces each of `words` with the greatest of all ranks'.
pub(in crate::algorithms) async fn maximise(link: &Link<'_>, words: &mut [u64]) {
    let (input, count) = (Address(words.as_mut_ptr().cast()), words.len());
    let math = Arithmetic::new(&Op::MAX, &Datatype::UINT64_T, count).expect("integers have a maximum");
    boxed(|| allreduce(link, &math, Vectors { input, output: input, count })).await;
}

/// Reduces into working memory, which only the root needs and gets back.
pub(super) async fn reduce_to_scratch(
    link: &Link<'_>,
    math: &Arithmetic,
    vectors: Vectors,
    root: usize,
    scratch: &mut Scratch,
) -> Option<Address> {
    let sum = (link.rank == root).then(|| math.slots(link.call, scratch, 1, vectors.count).get(0));
    reduce(link, math, Vectors { output: sum.unwrap_or(vectors.output), ..vectors }, root).await;
    sum
}

/// Within each host first, and then between hosts. Only the root's output is touched.
async fn reduce(link: &Link<'_>, math: &Arithmetic, vectors: Vectors, root: usize) {
    if link.hosts.is_none() {
        return reduce_among(link, math, vectors, root).await;
    }
    let levels = link.levels(root);
    let mut scratch = Scratch::new();
    let mut sum = vectors.input;
    if levels.host.size > 1 {
        let needs_room = levels.leaders.is_some() && link.rank != root;
        sum = if needs_room {
            math.slots(link.call, &mut scratch, 1, vectors.count).get(0)
        } else {
            vectors.output
        };
        reduce_among(&levels.host, math, Vectors { output: sum, ..vectors }, levels.leader).await;
    }
    if let Some((leaders, root)) = &levels.leaders {
        reduce_among(leaders, math, Vectors { input: sum, ..vectors }, *root).await;
    }
}

/// Whether a vector is long enough for every rank to combine a slice of it.
#[inline(always)]
fn is_long(link: &Link<'_>, math: &Arithmetic, count: usize) -> bool {
    math.len(count) >= SLICED_BYTES && count >= link.size
}

/// Slices of about one length.
fn even_slices(count: usize, ranks: usize) -> (impl Fn(usize) -> Range<usize>, usize) {
    let longest = count.div_ceil(ranks);
    (move |rank| count.min(rank * longest)..count.min((rank + 1) * longest), longest)
}

async fn reduce_among(link: &Link<'_>, math: &Arithmetic, vectors: Vectors, root: usize) {
    let Vectors { input, output, count } = vectors;
    let long = is_long(link, math, count);
    if let Some(hall) = link.hall() {
        let wanted = 0..if link.rank == root { count } else { 0 };
        hall.reduce(Reduction { math, vectors, wanted, root: Some(root) }).await;
    } else if link.size == 1 {
        math.copy(link, input, output, count);
    } else if long && link.size <= SLICED_RANKS {
        let (slice, longest) = even_slices(count, link.size);
        Slices { link, math, input, output, slice, longest, deliver: Deliver::Root(root) }.run().await
    } else if long {
        trees::halve(link, math, vectors, Some(root)).await
    } else if link.flat() {
        collect(link, math, vectors, root).await
    } else {
        trees::climb(link, math, vectors, root).await
    }
}

async fn allreduce_among(link: &Link<'_>, math: &Arithmetic, vectors: Vectors) {
    let Vectors { input, output, count } = vectors;
    let long = is_long(link, math, count);
    if link.size == 1 || link.flat() && !long {
        reduce_among(link, math, vectors, 0).await;
        broadcast(link, &math.buffer(output, count), 0).await;
    } else if !long {
        trees::double(link, math, vectors).await
    } else if link.size <= SLICED_RANKS {
        let (slice, longest) = even_slices(count, link.size);
        Slices { link, math, input, output, slice, longest, deliver: Deliver::Everyone }.run().await
    } else {
        trees::halve(link, math, vectors, None).await
    }
}
