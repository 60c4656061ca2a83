//! The contract's part for registered memory.

use headway_transport::{Atomic, Key, Network, Peer, Region, Registration, Remote, Started, Verb, Work};
use zerocopy::{FromBytes, IntoBytes};

use crate::rank::{Rank, pattern, run};

const LEN: usize = 300_000;

/// Does `verb` at `offset` of rank 0's memory. A refusal is a matter of chance, or of the moment.
fn work(rank: &mut Rank, key: Key, offset: usize, verb: Verb) {
    let token = rank.seen.completed.len() as u64;
    for _ in 0..100 {
        // SAFETY: the callers' memory outlives this call.
        unsafe {
            match rank.network.post(Peer(0), Work { key, offset, verb, token }) {
                Started::Queued => return rank.until(|rank| rank.seen.completed.last() == Some(&token)),
                Started::ByCaller(copy) => return assert!(copy.run()),
                Started::Refused => {}
            }
        }
    }
    panic!("{verb:?} is always refused");
}

pub fn registered_memory_needs_no_frame_at_its_owner(networks: &dyn Fn(u32) -> Vec<Network>) {
    run(networks(2), |mut rank| {
        if rank.me == 0 {
            let mut memory = vec![0_u64; LEN / 8 + 2];
            let region = Region { start: memory.as_mut_ptr().cast(), len: LEN + 16 };
            let mut registration = Registration::new(region);
            rank.receive();
            // SAFETY: the memory outlives the registration.
            let key = unsafe { rank.network.register(Peer(1), &mut registration) };
            assert_eq!(key.is_none(), rank.network.limits(Peer(1)).remote == Remote::Write);
            rank.send(1, key.unwrap_or_default().as_bytes());
            let (_, word) = rank.receive();
            rank.network.deregister(registration);
            let written = if key.is_some() { pattern(1, LEN) } else { vec![0; LEN] };
            assert_eq!(memory.as_bytes(), [&word[..], &written, &[0; 8]].concat());
            return rank.close();
        }
        rank.send(0, b"ready");
        let (key, mut word) = (Key::read_from_bytes(&rank.receive().1).unwrap(), 0_u64);
        if key != Key::default() {
            let (mut out, mut back) = (pattern(1, LEN), vec![0; LEN]);
            work(&mut rank, key, 8, Verb::Put(Region { start: out.as_mut_ptr(), len: LEN }));
            work(&mut rank, key, 8, Verb::Get(Region { start: back.as_mut_ptr(), len: LEN }));
            assert!(back == out);
        }
        let swap = |expected, new| Atomic::CompareSwap { expected, new };
        let steps = [(Atomic::Add(5), 5), (swap(4, 9), 5), (swap(5, 9), 9), (Atomic::Add(u64::MAX), 8)];
        for (change, after) in if rank.network.has_atomics(Peer(0)) { &steps[..] } else { &[] } {
            let mut old = u64::MAX;
            work(&mut rank, key, 0, Verb::Atomic { change: *change, old: (&raw mut old).cast() });
            assert_eq!(old, std::mem::replace(&mut word, *after));
        }
        rank.send(0, word.as_bytes());
        rank.close();
    });
}
