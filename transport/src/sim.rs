//! A simulated network inside one process, for tests of the layers above.
//!
//! Its clock is virtual: it ticks once for each poll by any rank. Driven from one thread, a run depends
//! only on its seed.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use crate::shm::Shm;
use crate::{
    Access, Arm, Atomic, Committed, Directory, Doorbell, Error, Flow, Key, Limits, LocalRoster, Network,
    NoRoom, Peer, Rdma, Region, Remote, Sink, Started, Transfer, Transport, Verb, Work,
};

/// What a simulated network is like.
#[derive(Clone, Debug)]
pub struct Simulation {
    /// The host of each rank.
    pub hosts: Vec<u32>,
    /// Decides every delay.
    pub seed: u64,
    /// How many frames may be under way from one rank to another.
    pub queue: usize,
    /// The longest frame.
    pub frame: usize,
    /// The longest delay, in ticks.
    pub delay: u64,
    /// How remote memory moves. One exposure and one transfer in four is refused. A network that
    /// reads also has registered memory, and refuses one work in sixteen.
    pub remote: Remote,
    /// A rank of whose frames one in eight arrives with a wrong word or length.
    pub liar: Option<u32>,
}

impl Simulation {
    /// `ranks` ranks on one host, with short queues.
    pub fn new(ranks: u32, seed: u64) -> Self {
        let remote = if seed.is_multiple_of(2) { Remote::Write } else { Remote::Read };
        Self { hosts: vec![0; ranks as usize], seed, queue: 4, frame: 1024, delay: 8, remote, liar: None }
    }

    /// Each rank's network. Dropping one without closing it is that rank's death.
    pub fn networks(&self) -> Result<Vec<Network>, Error> {
        let world = Arc::new(Mutex::new(World {
            random: fastrand::Rng::with_seed(self.seed),
            now: 0,
            serial: 0,
            ranks: Vec::new(),
            exposed: HashMap::new(),
        }));
        let shape = Arc::new(self.clone());
        let rosters = LocalRoster::job(self.hosts.clone());
        (0..)
            .map(Peer)
            .zip(rosters)
            .map(|(me, roster)| {
                let directory = Arc::new(Directory::new(roster, self.seed, [0; 32]));
                let mut network = Network::new(Shm::private()?, directory);
                let end =
                    Sim { me, shape: shape.clone(), world: world.clone(), frame: Vec::new(), closed: false };
                end.world().ranks.push(Rank::new(network.doorbell().clone()));
                network.add(Box::new(end))?;
                Ok(network)
            })
            .collect()
    }
}

enum Event {
    Frame(Vec<u8>),
    Transfer(Transfer),
    Work(Work),
    Landed { token: u64, len: usize },
    Death,
}

struct Rank {
    /// By time and serial number.
    events: BTreeMap<(u64, u64), (Peer, Event)>,
    /// By sender: when its frames under way arrive.
    under_way: HashMap<Peer, VecDeque<u64>>,
    /// When its last work takes effect.
    last_work: u64,
    /// Whether room has appeared since its last poll.
    has_room: bool,
    dead: bool,
    doorbell: Arc<Doorbell>,
    lost: HashSet<Peer>,
}

impl Rank {
    fn new(doorbell: Arc<Doorbell>) -> Self {
        let (events, under_way, lost) = Default::default();
        Self { events, under_way, last_work: 0, has_room: false, dead: false, doorbell, lost }
    }
}

struct World {
    random: fastrand::Rng,
    now: u64,
    serial: u64,
    ranks: Vec<Rank>,
    exposed: HashMap<u64, (Region, u64)>,
}

impl World {
    fn schedule(&mut self, to: Peer, from: Peer, at: u64, event: Event) {
        self.serial += 1;
        let rank = &mut self.ranks[to.index()];
        rank.events.insert((at, self.serial), (from, event));
        rank.doorbell.ring();
    }

    fn soon(&mut self, delay: u64) -> u64 {
        self.now + self.random.u64(..=delay)
    }

    /// Spoils one frame in eight, mostly by a value near the right one or at a limit.
    fn garble(&mut self, frame: &mut Vec<u8>) {
        let random = &mut self.random;
        match random.u8(..64) {
            0 => frame.resize(random.usize(1..frame.len() + 16), 0),
            1..8 if frame.len() >= 8 => {
                let word = &mut frame.as_chunks_mut().0[..];
                let word = &mut word[random.usize(..word.len().min(7))];
                let (right, bit) = (u64::from_le_bytes(*word), 1 << random.u32(..64));
                let kind = right & 0xFFFF_FFFF
                    | (random.choice([0, 0, 1, 2, 255, 255]).unwrap_or(0) << 8 | random.u64(..10)) << 32;
                let near = [right.wrapping_add(1), right.wrapping_sub(1), right ^ bit, kind, kind];
                *word = random
                    .choice([&near[..], &[0, bit, bit - 1, u64::MAX]].concat())
                    .unwrap_or(0)
                    .to_le_bytes();
            }
            _ => {}
        }
    }

    fn expose(&mut self, region: Region, token: u64) -> Key {
        self.serial += 1;
        self.exposed.insert(self.serial, (region, token));
        Key([self.serial, 0])
    }

    /// Whether `transfer` stays within memory that is exposed.
    fn allows(&self, transfer: &Transfer) -> bool {
        let exposed = self.exposed.get(&transfer.key.0[0]);
        exposed.is_some_and(|(region, _)| transfer.offset + transfer.local.len <= region.len)
    }

    /// Does `work`, unless it is outside the registered memory.
    fn work(&mut self, Work { key, offset, verb, .. }: Work) -> Option<()> {
        let len = if let Verb::Put(local) | Verb::Get(local) = verb { local.len } else { 8 };
        let (region, _) = self.exposed.get(&key.0[0])?;
        let there = (offset.checked_add(len)? <= region.len).then(|| region.start.wrapping_add(offset))?;
        // SAFETY: both sides promised their memory, and the registration has not ended.
        unsafe {
            match verb {
                Verb::Put(local) => local.start.copy_to(there, len),
                Verb::Get(local) => local.start.copy_from(there, len),
                Verb::Atomic { change, old } => {
                    let found = there.cast::<u64>().read_unaligned();
                    // As on an adapter, a processor may come between the two halves.
                    std::thread::yield_now();
                    there.cast::<u64>().write_unaligned(match change {
                        Atomic::Add(more) => found.wrapping_add(more),
                        Atomic::CompareSwap { expected, new } => {
                            if found == expected {
                                new
                            } else {
                                found
                            }
                        }
                    });
                    std::ptr::NonNull::new(old).into_iter().for_each(|old| old.cast().write_unaligned(found));
                }
            }
        }
        Some(())
    }

    /// Moves the bytes of `transfer`, unless its peer has died.
    fn carry_out(&mut self, me: Peer, transfer: Transfer, delay: u64) -> bool {
        if self.ranks[transfer.peer.index()].dead {
            return false;
        }
        assert!(self.allows(&transfer), "a transfer must stay within the exposed memory");
        let (region, token) = self.exposed[&transfer.key.0[0]];
        let Region { start: local, len } = transfer.local;
        // SAFETY: both sides promised their memory, and the exposure has not ended.
        unsafe {
            match transfer.access {
                Access::Read => local.copy_from(region.start.add(transfer.offset), len),
                Access::Write => local.copy_to(region.start.add(transfer.offset), len),
            }
        }
        if transfer.access == Access::Write {
            let at = self.soon(delay);
            self.schedule(transfer.peer, me, at, Event::Landed { token, len });
        }
        true
    }
}

struct Sim {
    me: Peer,
    shape: Arc<Simulation>,
    world: Arc<Mutex<World>>,
    frame: Vec<u8>,
    closed: bool,
}

impl Sim {
    fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The next event that is due, with the bytes of a transfer moved.
    fn next_event(&self) -> Option<(Peer, Event)> {
        let world = &mut *self.world();
        loop {
            let rank = &mut world.ranks[self.me.index()];
            let (from, event) =
                rank.events.first_entry().filter(|first| first.key().0 <= world.now)?.remove();
            let happens = match event {
                _ if rank.lost.contains(&from) => false,
                Event::Frame(_) => {
                    rank.under_way.get_mut(&from).and_then(VecDeque::pop_front);
                    world.ranks[from.index()].has_room = true;
                    world.ranks[from.index()].doorbell.ring();
                    true
                }
                // As a real transport does, which closes the connection.
                Event::Transfer(transfer) if self.shape.liar.is_some() && !world.allows(&transfer) => {
                    return Some((from, Event::Death));
                }
                Event::Transfer(transfer) => world.carry_out(self.me, transfer, self.shape.delay),
                Event::Work(_) if world.ranks[from.index()].dead => false,
                Event::Work(work) if world.work(work).is_none() => return Some((from, Event::Death)),
                Event::Work(_) | Event::Landed { .. } | Event::Death => true,
            };
            if happens {
                return Some((from, event));
            }
        }
    }

    fn lose(&self, peer: Peer, why: &str, sink: &mut dyn Sink) {
        self.world().ranks[self.me.index()].lost.insert(peer);
        sink.lost(peer, Error(why.into()));
    }
}

impl Transport for Sim {
    fn limits(&self) -> Limits {
        Limits { frame: self.shape.frame, remote: self.shape.remote }
    }

    fn address(&self) -> Vec<u8> {
        Vec::new()
    }

    fn reserve(&mut self, peer: Peer, len: usize) -> Result<&mut [MaybeUninit<u8>], NoRoom> {
        assert!((1..=self.shape.frame).contains(&len));
        {
            let world = self.world();
            let target = &world.ranks[peer.index()];
            if target.dead {
                return Err(NoRoom::Lost);
            }
            if target.under_way.get(&self.me).map_or(0, VecDeque::len) >= self.shape.queue {
                return Err(NoRoom::Full);
            }
        }
        self.frame = Vec::with_capacity(len);
        Ok(&mut self.frame.spare_capacity_mut()[..len])
    }

    unsafe fn commit(&mut self, peer: Peer, len: usize) -> Committed {
        // SAFETY: the caller has written them.
        unsafe { self.frame.set_len(len) };
        let mut frame = std::mem::take(&mut self.frame);
        let world = &mut *self.world();
        if self.shape.liar == Some(self.me.0) {
            world.garble(&mut frame);
        }
        let soon = world.soon(self.shape.delay);
        let under_way = world.ranks[peer.index()].under_way.entry(self.me).or_default();
        let at = soon.max(under_way.back().copied().unwrap_or(0));
        under_way.push_back(at);
        world.schedule(peer, self.me, at, Event::Frame(frame));
        Committed::Gone
    }

    fn poll(&mut self, sink: &mut dyn Sink) -> bool {
        let mut moved = {
            let mut world = self.world();
            world.now += 1;
            std::mem::take(&mut world.ranks[self.me.index()].has_room)
        };
        while let Some((from, event)) = self.next_event() {
            moved = true;
            match event {
                Event::Frame(frame) => match sink.frame(from, &frame) {
                    Flow::More => {}
                    Flow::Enough => break,
                    Flow::Malformed => self.lose(from, "it sent a malformed frame", sink),
                },
                Event::Transfer(transfer) => sink.transferred(transfer.token),
                Event::Work(work) => sink.completed(work.token),
                Event::Landed { token, len } => sink.landed(token, len),
                Event::Death => self.lose(from, "its process ended without finalizing", sink),
            }
        }
        moved
    }

    unsafe fn expose(&mut self, _: Peer, region: Region, _: Access, token: u64) -> Option<Key> {
        let world = &mut *self.world();
        (world.random.u8(..4) != 0).then(|| world.expose(region, token))
    }

    fn conceal(&mut self, key: Key) {
        assert!(self.world().exposed.remove(&key.0[0]).is_some(), "each key is concealed once");
    }

    unsafe fn transfer(&mut self, transfer: Transfer) -> Started {
        let mut world = self.world();
        if world.random.u8(..4) == 0 {
            return Started::Refused;
        }
        let at = world.soon(self.shape.delay);
        world.schedule(self.me, transfer.peer, at, Event::Transfer(transfer));
        Started::Queued
    }

    fn rdma(&mut self) -> Option<&mut dyn Rdma> {
        if self.shape.remote == Remote::Read { Some(self) } else { None }
    }

    fn arm(&mut self) -> Arm {
        let rank = &self.world().ranks[self.me.index()];
        if rank.events.is_empty() && !rank.has_room { Arm::Armed(None) } else { Arm::Busy }
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    fn check(&mut self, _: Instant, _: &mut dyn Sink) {}

    fn monitor(&mut self, _: Peer) {}

    fn forget(&mut self, _: Peer) {}

    fn close(&mut self) -> bool {
        self.closed = true;
        true
    }
}

impl Rdma for Sim {
    unsafe fn register(&mut self, region: Region) -> Option<Key> {
        Some(self.world().expose(region, 0))
    }

    fn deregister(&mut self, key: Key) {
        self.conceal(key);
    }

    fn has_atomics(&self) -> bool {
        true
    }

    unsafe fn post(&mut self, peer: Peer, work: Work) -> Started {
        let mut world = self.world();
        if world.random.u8(..16) == 0 {
            return Started::Refused;
        }
        let at = world.soon(self.shape.delay).max(world.ranks[self.me.index()].last_work);
        world.ranks[self.me.index()].last_work = at;
        world.schedule(self.me, peer, at, Event::Work(work));
        Started::Queued
    }
}

impl Drop for Sim {
    fn drop(&mut self) {
        let world = &mut *self.world();
        if !self.closed {
            world.ranks[self.me.index()].dead = true;
            let after_its_frames = world.now + self.shape.delay + 1;
            for peer in (0..world.ranks.len() as u32).map(Peer).filter(|&peer| peer != self.me) {
                world.schedule(peer, self.me, after_its_frames, Event::Death);
            }
        }
    }
}
