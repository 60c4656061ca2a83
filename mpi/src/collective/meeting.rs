//! Collectives on plain bytes, for making communicators.

use std::sync::Arc;

use headway_engine::Buffer;
use zerocopy::IntoBytes;

use super::call::{Call, Waits};
use super::link::Link;
use super::moving::allgather::allgather;
use super::moving::alltoall;
use super::moving::blocks::Blocks;
use super::moving::broadcast::broadcast;
use super::team::{AMONG, Team, finish};
use crate::error::{Result, error};

/// One turn in a communicator's order of collectives, which any number of steps can share.
/// On an intercommunicator the steps stay within the local group, unless they say otherwise.
///
/// Its steps borrow their memory, so each must be awaited to its end.
pub(crate) struct Meeting {
    team: Arc<Team>,
    tag: u32,
    waits: Waits,
    /// The ranks that take part, and this one's place among them, unless all do.
    among: Option<(Vec<u32>, usize)>,
}

impl Team {
    /// Takes the next turn, for a future that the engine advances.
    pub(crate) fn link(self: &Arc<Self>) -> Meeting {
        Meeting { team: self.clone(), tag: self.next_tag(), waits: Waits::Yield, among: None }
    }

    /// Takes the next turn, for a future given to [`finish`](super::finish).
    pub(crate) fn blocking_link(self: &Arc<Self>) -> Meeting {
        Meeting { waits: Waits::Block, ..self.link() }
    }

    /// A blocking meeting of `ranks` alone, this one included. They are numbered in the order given.
    pub(crate) fn link_among(self: &Arc<Self>, ranks: &[u32], tag: u32) -> Meeting {
        let place =
            ranks.iter().position(|&rank| rank as usize == self.rank).expect("a rank meets its own group");
        Meeting {
            team: self.clone(),
            tag: tag | AMONG,
            waits: Waits::Block,
            among: Some((ranks.to_vec(), place)),
        }
    }
}

fn readable(bytes: &[u8]) -> Buffer {
    Buffer::contiguous(bytes.as_ptr(), bytes.len())
}

fn writable(bytes: &mut [u8]) -> Buffer {
    Buffer::contiguous(bytes.as_mut_ptr(), bytes.len())
}

impl Meeting {
    fn call(&self) -> Call<'_> {
        Call::new(&self.team, self.tag, self.waits)
    }

    fn link<'a>(&'a self, call: &'a Call<'a>) -> Link<'a> {
        match &self.among {
            Some((ranks, place)) => call.link().among(ranks, *place),
            None => call.link(),
        }
    }

    /// Gives every rank the `bytes` of `root`.
    pub async fn broadcast_bytes(&self, bytes: &mut [u8], root: usize) -> Result {
        let call = self.call();
        broadcast(&self.link(&call), &writable(bytes), root).await;
        call.outcome()
    }

    /// Every rank's bytes, which are of one length, in the order of the ranks.
    pub async fn allgather_bytes(&self, mine: &[u8]) -> Result<Vec<u8>> {
        let call = self.call();
        let link = self.link(&call);
        let mut all = vec![0; mine.len() * link.size];
        let blocks = Blocks::Even { whole: writable(&mut all), len: mine.len() };
        allgather(&link, Some(&readable(mine)), &blocks).await;
        call.outcome().map(|()| all)
    }

    /// Gives every rank the rank 0 `bytes` of the remote group.
    pub async fn swap_bytes(&self, mine: &[u8], theirs: &mut [u8]) -> Result {
        let call = self.call();
        let across = call.across().ok_or_else(|| error!(Communicator, "this is not an intercommunicator"))?;
        let (link, theirs) = (self.link(&call), writable(theirs));
        if link.rank == 0 {
            across.exchange(0, readable(mine), 0, theirs.clone()).await;
        }
        broadcast(&link, &theirs, 0).await;
        call.outcome()
    }

    /// Sends each rank its bytes, of any length, and returns those from each.
    pub async fn alltoall_bytes(&self, outgoing: &[Vec<u8>]) -> Result<Vec<Vec<u8>>> {
        let call = self.call();
        let link = self.link(&call);
        let mut lengths: Vec<usize> = outgoing.iter().map(Vec::len).collect();
        let blocks = Blocks::Even { whole: writable(lengths.as_mut_bytes()), len: size_of::<usize>() };
        alltoall::alltoall(&link, None, &blocks).await?;
        call.outcome()?;
        let mut incoming: Vec<Vec<u8>> = lengths.into_iter().map(|len| vec![0; len]).collect();
        let blocks = Blocks::Listed(incoming.iter_mut().map(|bytes| writable(bytes)).collect());
        alltoall::direct(&link, |rank| readable(&outgoing[rank]), &blocks, true).await;
        call.outcome().map(|()| incoming)
    }
}

impl Team {
    /// Swaps bytes of any lengths with `partner` alone, a remote rank in an intercommunicator. It blocks.
    pub(crate) fn trade_bytes(&self, partner: usize, tag: u32, mine: &[u8]) -> Result<Vec<u8>> {
        let call = Call::new(self, tag | AMONG, Waits::Block);
        let link = call.across().unwrap_or_else(|| call.link());
        let trade = |mine: &[u8], theirs: &mut [u8]| {
            finish(link.exchange(partner, readable(mine), partner, writable(theirs)));
            call.outcome()
        };
        let mut len = 0_usize;
        trade(mine.len().as_bytes(), len.as_mut_bytes())?;
        let mut theirs = vec![0; len];
        trade(mine, &mut theirs).map(|()| theirs)
    }
}
