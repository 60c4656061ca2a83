//! Registrations: how many there are, that none is stale, and that access ends with the exposure.

use memmap2::MmapRaw;
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous};

use super::*;

const LEN: usize = 64 << 10;
pub(super) const NO_PAGING: (&str, &str) = ("verbs_on_demand", "off");
const ALWAYS_REGISTER: &[(&str, &str)] = &[("verbs_register_from", "1"), NO_PAGING];

/// Memory that the card may change behind the compiler's back.
pub(super) struct Memory(MmapRaw);

impl Memory {
    pub(super) fn new(len: usize, byte: u8) -> Self {
        let memory = Self(memmap2::MmapMut::map_anon(len).unwrap().into());
        memory.fill(byte);
        memory
    }

    pub(super) fn region(&self) -> Region {
        Region { start: self.0.as_mut_ptr(), len: self.0.len() }
    }

    pub(super) fn fill(&self, byte: u8) {
        // SAFETY: the mapping is that long, and no transfer into it is under way.
        unsafe { self.0.as_mut_ptr().write_bytes(byte, self.0.len()) };
    }

    pub(super) fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(self.0.as_mut_ptr(), self.0.len()) }
    }

    /// Puts other pages at the same address.
    fn remap(&self) {
        let (start, flags) = (self.0.as_mut_ptr().cast(), MapFlags::PRIVATE | MapFlags::FIXED);
        // SAFETY: it replaces this mapping only.
        unsafe { mmap_anonymous(start, self.0.len(), ProtFlags::READ | ProtFlags::WRITE, flags) }.unwrap();
    }
}

impl Job {
    fn expose(&mut self, region: Region) -> Option<Key> {
        // SAFETY: the tests keep the memory mapped while it is exposed.
        unsafe { self.ranks[1].expose(Peer(0), region, Access::Read, 0) }
    }

    /// Has rank 0 read rank 1's memory, or tells why it lost rank 1 instead.
    fn read(&mut self, key: Key, offset: usize, local: Region) -> Result<(), Error> {
        let transfer = Transfer { peer: Peer(1), access: Access::Read, key, offset, local, token: 5 };
        // SAFETY: this waits for the end of the transfer.
        assert!(matches!(unsafe { self.ranks[0].transfer(transfer) }, Started::Queued));
        self.until(|job| !job.seen[0].transferred.is_empty() || !job.seen[0].lost.is_empty());
        match std::mem::take(&mut self.seen[0].transferred)[..] {
            [5] => Ok(()),
            _ => Err(self.seen[0].lost[0].1.clone()),
        }
    }

    /// Moves all of `from` on rank 1 to `to` on rank 0, as one message does.
    fn carry(&mut self, from: &mut Memory, to: &mut Memory) {
        let key = self.expose(from.region()).unwrap();
        self.read(key, 0, to.region()).unwrap();
        self.ranks[1].conceal(key);
        assert!(from.bytes() == to.bytes());
    }

    fn pin(&mut self, rank: usize, memory: &Memory) {
        // SAFETY: the tests unpin before they change the mapping, or end.
        unsafe { self.ranks[rank].pin(memory.region()) };
    }

    fn registrations(&self) -> [u64; 2] {
        [0, 1].map(|rank| self.ranks[rank].registry.registrations)
    }
}

#[test]
#[ignore = "needs an RDMA device: ci/suites/verbs runs it"]
fn with_no_cache_ordinary_memory_is_registered_for_one_message_from_the_threshold_on() {
    let mut job = Job::new(2, &[("verbs_register_from", "64K"), ("verbs_cache", "0"), NO_PAGING]);
    let idle = job.ranks[0].adapter.domain.registered();
    let (mut from, mut to) = (Memory::new(LEN, 1), Memory::new(LEN, 0));
    assert_eq!(job.expose(Region { len: LEN - 1, ..from.region() }), None);
    for round in 1..=3 {
        [&from, &to].into_iter().for_each(Memory::remap);
        from.fill(round);
        job.carry(&mut from, &mut to);
        assert_eq!(job.registrations(), [round.into(); 2]);
        assert!(job.ranks.iter().all(|rank| rank.adapter.domain.registered() == idle));
    }
}

#[test]
#[ignore = "needs an RDMA device: ci/suites/verbs runs it"]
fn pinned_memory_is_registered_once_and_is_not_stale_after_fork_or_unpin() {
    let mut job = Job::new(2, &[ALWAYS_REGISTER, &[("verbs_cache", "0")]].concat());
    let (mut from, mut to) = (Memory::new(LEN, 1), Memory::new(LEN, 0));
    for round in 1..=2 {
        job.pin(1, &from);
        job.pin(0, &to);
        job.carry(&mut from, &mut to);

        // SAFETY: the child only waits to be killed.
        let child = unsafe { libc::fork() };
        if child == 0 {
            loop {
                // SAFETY: it has no precondition.
                unsafe { libc::pause() };
            }
        }
        // These stores would move the parent to fresh pages if the pages were shared with the child.
        from.fill(10 + round);
        to.fill(0);
        let carried =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| job.carry(&mut from, &mut to)));
        // SAFETY: the process is this test's child.
        unsafe {
            assert!(
                child > 0
                    && libc::kill(child, libc::SIGKILL) == 0
                    && libc::waitpid(child, &mut 0, 0) == child
            )
        };
        carried.unwrap();

        let sender = if job.ranks[1].adapter.domain.device.has_memory_windows() { round } else { 2 * round };
        assert_eq!(job.registrations(), [round.into(), sender.into()]);
        job.ranks[1].unpin(from.region());
        job.ranks[0].unpin(to.region());
        [&from, &to].into_iter().for_each(Memory::remap);
        from.fill(20 + round);
    }
}

#[test]
#[ignore = "needs an RDMA device: ci/suites/verbs runs it"]
fn a_key_opens_only_its_region_and_only_until_it_is_concealed() {
    let ways = [(false, "0"), (false, "1M"), (true, "0")];
    for ((pinned, cache), concealed) in ways.into_iter().flat_map(|way| [(way, false), (way, true)]) {
        let mut job = Job::new(2, &[ALWAYS_REGISTER, &[("verbs_cache", cache)]].concat());
        let (from, mut to) = (Memory::new(2 * LEN, 1), Memory::new(LEN, 0));
        // Soft-RoCE holds a window only to the bounds of its registration.
        let soft = job.ranks[1].adapter.domain.device.limits.vendor_id == 0xff_ffff;
        let beyond = if pinned && soft { 2 * LEN } else { LEN };
        if pinned {
            job.pin(1, &from);
        }
        let [key, twin] = [(); 2].map(|()| job.expose(Region { len: LEN, ..from.region() }).unwrap());
        job.ranks[1].conceal(twin);
        job.read(key, 0, to.region()).unwrap();
        to.fill(0);
        if concealed {
            job.ranks[1].conceal(key);
        }
        let Error(why) = job.read(key, if concealed { 0 } else { beyond }, to.region()).unwrap_err();
        assert!(why.contains("access"), "{why}");
        assert!(to.bytes().iter().all(|&byte| byte == 0));
    }
}

#[test]
#[ignore = "needs an RDMA device: ci/suites/verbs runs it"]
fn a_transfer_is_split_at_the_longest_message() {
    let mut job = Job::new(2, ALWAYS_REGISTER);
    assert_eq!(
        job.ranks[0].endpoints[0].sender.longest_piece,
        job.ranks[1].adapter.choice.port.longest_message as usize
    );
    // More pieces than are posted at once. The transport suite goes past soft-RoCE's real limit.
    job.ranks[0].endpoints[0].sender.longest_piece = 2000;
    let (mut from, mut to) = (Memory::new(2 * LEN, 0), Memory::new(2 * LEN, 0));
    from.bytes().iter_mut().enumerate().for_each(|(at, byte)| *byte = (at % 251) as u8);
    job.carry(&mut from, &mut to);
    assert_eq!(job.ranks[0].outbox.counts.pieces as usize, (2 * LEN).div_ceil(2000));
}
