//! The table against a plain list, and under real threads.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

impl Summarize for Box<u64> {
    type Summary = u64;

    fn summary(&self) -> u64 {
        **self
    }
}

type Message = Box<u64>;

/// The oracle: all entries in one list, the oldest first.
#[derive(Default)]
struct List(Vec<(u64, Entry<u64>)>);

impl List {
    fn take(&mut self, key: u64, wanted: impl Fn(Entry<u64>) -> Option<u64>) -> Option<u64> {
        let place = self.0.iter().position(|&(k, entry)| k == key && wanted(entry).is_some())?;
        wanted(self.0.remove(place).1)
    }

    fn take_or_leave(
        &mut self,
        key: u64,
        wanted: fn(Entry<u64>) -> Option<u64>,
        own: Entry<u64>,
    ) -> Option<u64> {
        let partner = self.take(key, wanted);
        self.0.extend(partner.is_none().then_some((key, own)));
        partner
    }
}

fn receive(entry: Entry<u64>) -> Option<u64> {
    if let Entry::Receive(token) = entry { Some(token) } else { None }
}

fn message(entry: Entry<u64>) -> Option<u64> {
    if let Entry::Message(id) = entry { Some(id) } else { None }
}

fn by_key(mut entries: Vec<(u64, Entry<u64>)>) -> Vec<(u64, Entry<u64>)> {
    entries.sort_by_key(|&(key, _)| key);
    entries
}

fn close(owner: &mut Owner<Message>) -> Vec<(u64, Entry<u64>)> {
    let mut entries = Vec::new();
    owner.close(|key, entry| match entry {
        Entry::Receive(token) => entries.push((key, Entry::Receive(token))),
        Entry::Message(id) => entries.push((key, Entry::Message(*id))),
    });
    entries
}

/// Does operation number `what` on both the table and the list, and compares the answers.
fn step(table: &mut (Posters<Message>, Owner<Message>), list: &mut List, what: u8, key: u64, id: u64) {
    let (posters, owner) = table;
    // Cancels aim at any entry, of either kind, and at a missing one when there is none.
    let (aim_key, aim) = match list.0.get(id as usize * 7919 % list.0.len().max(1)) {
        Some(&(key, Entry::Receive(aim) | Entry::Message(aim))) if !id.is_multiple_of(5) => (key, aim),
        _ => (key, u64::MAX),
    };
    match what {
        0..30 => {
            let expected = list.take_or_leave(key, message, Entry::Receive(id));
            assert_eq!(posters.post(key, id), Ok(expected.map(Box::new)));
        }
        30..50 => {
            let expected = list.take_or_leave(key, receive, Entry::Message(id));
            assert_eq!(owner.deliver(key, Box::new(id)), Ok(expected.map(|token| (token, Box::new(id)))));
        }
        50..65 => assert_eq!(owner.take_receive(key), Ok(list.take(key, receive))),
        65..70 => assert_eq!(owner.take_message(key), Ok(list.take(key, message).map(Box::new))),
        70..80 => {
            let oldest = list.0.iter().find(|entry| entry.0 == key).and_then(|entry| message(entry.1));
            assert_eq!(owner.peek(key), Ok(oldest));
        }
        80..89 => {
            let expected = list.take(aim_key, |entry| receive(entry).filter(|&token| token == aim));
            assert_eq!(owner.remove_receive(aim_key, aim), Ok(expected.is_some()));
        }
        89..98 => {
            let expected = list.take(aim_key, |entry| message(entry).filter(|&id| id == aim));
            assert_eq!(owner.remove_message(aim_key, |&id| id == aim), Ok(expected.map(Box::new)));
        }
        _ if id.is_multiple_of(4) => {
            assert_eq!(by_key(close(owner)), by_key(std::mem::take(&mut list.0)));
            assert_eq!(posters.post(key, id), Err(Refusal::Closed));
            assert_eq!(owner.deliver(key, Box::new(id)), Err((Refusal::Closed, Box::new(id))));
            owner.reopen().unwrap();
        }
        _ => {
            let mut entries = Vec::new();
            owner.for_each(|key, entry| entries.push((key, entry)));
            assert_eq!(by_key(entries), by_key(list.0.clone()));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

    #[test]
    fn agrees_with_a_plain_list(
        keys in prop_oneof![1..4u32, 4..300u32],
        steps in prop::collection::vec((0..100u8, any::<u32>(), 1..5usize), 0..400),
    ) {
        let (mut table, mut list, mut id) = (new().unwrap(), List::default(), 0);
        for (what, pick, times) in steps {
            let key = key(pick % keys % 3, (pick % keys) << 20);
            for _ in 0..times {
                id += 1;
                step(&mut table, &mut list, what, key, id);
            }
        }
        assert_eq!(by_key(close(&mut table.1)), by_key(list.0));
    }
}

/// Three threads post while the owner delivers, cancels, withdraws and probes.
fn race(keys: u64) {
    const POSTERS: u64 = 3;
    const TOTAL: u64 = 90_000;
    let (posters, mut owner) = new::<Message>().unwrap();
    let counts = || (0..TOTAL).map(|_| AtomicUsize::new(0)).collect::<Vec<_>>();
    let (receives, messages) = (counts(), counts());
    let key_of = |id: u64| (id % keys) << 12;
    let settle = |counts: &[AtomicUsize], id: u64| _ = counts[id as usize].fetch_add(1, Relaxed);
    let pair = |token: u64, id: u64| {
        assert_eq!(key_of(token), key_of(id));
        settle(&receives, token);
        settle(&messages, id);
    };
    std::thread::scope(|scope| {
        for first in 0..POSTERS {
            let posters = &posters;
            scope.spawn(move || {
                for token in (first..TOTAL).step_by(POSTERS as usize) {
                    if let Some(id) = posters.post(key_of(token), token).unwrap() {
                        pair(token, *id);
                    }
                }
            });
        }
        for id in 0..TOTAL {
            if let Some((token, id)) = owner.deliver(key_of(id), Box::new(id)).unwrap() {
                pair(token, *id);
            }
            let (later, earlier) = ((id + 2 * keys) % TOTAL, id.saturating_sub(keys));
            if id % 97 == 0 && owner.remove_receive(key_of(later), later).unwrap() {
                settle(&receives, later);
            }
            if id % 89 == 0
                && let Some(id) = owner.remove_message(key_of(earlier), |&id| id == earlier).unwrap()
            {
                settle(&messages, *id);
            }
            assert!(owner.peek(key_of(id)).unwrap().is_none_or(|seen| key_of(seen) == key_of(id)));
        }
    });
    for (_, entry) in close(&mut owner) {
        match entry {
            Entry::Receive(token) => settle(&receives, token),
            Entry::Message(id) => settle(&messages, id),
        }
    }
    assert!(receives.iter().chain(&messages).all(|count| count.load(Relaxed) == 1));
}

#[test]
fn each_entry_is_settled_once_under_threads() {
    for keys in [1, 7, 1000, 90_000] {
        race(keys);
    }
}

#[test]
fn dropping_the_table_drops_its_messages() {
    struct Counted(#[expect(dead_code)] Arc<()>);
    impl Summarize for Counted {
        type Summary = ();
        fn summary(&self) {}
    }
    let (alive, (posters, mut owner)) = (Arc::new(()), new().unwrap());
    for tag in 0..100 {
        assert!(matches!(owner.deliver(key(0, tag % 30), Counted(alive.clone())), Ok(None)));
    }
    drop((owner, posters));
    assert_eq!(Arc::strong_count(&alive), 1);
}
