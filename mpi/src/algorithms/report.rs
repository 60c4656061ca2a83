//! What a [`Ledger`] tells the hang report, and the other ranks when they ask.
//!
//! A question is about one call: its tag, and above that which start of it, if it is persistent. An answer is the
//! bits of this rank's label for that call, and in the lowest byte how far it has come.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use headway_engine::{Members, Peer, Reporter};
use headway_settings::format_cores;

use super::label::{Label, Root};
use super::ledger::{
    AGREEMENT, AMONG, BLOCKED, COUNTED, FINALIZE, Ledger, PERSISTENT, RECENT, WAKE_UP, desertion_tag,
};
use crate::lock;

const ABSENT: u64 = 0;
const INSIDE: u64 = 1;
const PAST: u64 = 2;
/// It is past the call, and no longer knows its label.
const LONG_PAST: u64 = 3;

/// A team's ledger, and whom it concerns. It holds nothing of the engine, which asks it in the lane.
pub(super) struct Witness {
    pub ledger: Arc<Ledger>,
    pub rank: usize,
    pub local: Members,
    pub remote: Option<Members>,
    /// The communicator's name.
    pub name: Mutex<String>,
}

impl Witness {
    /// The number of the call in the order that has `tag`, from 0.
    fn number(&self, tag: u32) -> u64 {
        let count = self.ledger.count.load(Relaxed);
        let ahead = (tag.wrapping_sub(count as u32) << 4) as i32 >> 4;
        count.wrapping_add_signed(ahead.into())
    }

    /// The bits of the label of the call `number`, if it is a recent one.
    fn recent(&self, number: u64) -> Option<u64> {
        let age = self.ledger.count.load(Relaxed).checked_sub(number)?;
        (1..=RECENT as u64).contains(&age).then(|| self.ledger.recent[number as usize % RECENT].load(Relaxed))
    }

    /// How far this rank has come with the call of `question`, and its label if that is known.
    fn standing(&self, question: u64) -> (u64, Option<Label>) {
        let (tag, start) = (question as u32, (question >> 32) as u32);
        let entry = lock(&self.ledger.entries).get(&tag).map(|entry| (entry.starts, entry.running));
        let (stage, label) = match entry {
            Some((starts, _)) if starts < start => (ABSENT, None),
            Some((starts, label @ Some(_))) if starts == start => (INSIDE, label),
            Some(_) => (LONG_PAST, None),
            None if tag > COUNTED || self.number(tag) >= self.ledger.count.load(Relaxed) => (ABSENT, None),
            None => self.recent(self.number(tag)).map_or((LONG_PAST, None), |bits| {
                (if bits & BLOCKED != 0 { INSIDE } else { PAST }, Label::from_bits(bits))
            }),
        };
        let named =
            |root| if root == Root::Here && self.remote.is_none() { Root::At(self.rank) } else { root };
        (stage, label.map(|label| Label { root: label.root.map(named), ..label }))
    }

    /// The ranks that have a part in the call of `question`: whether each is a remote one, and its rank.
    fn parties(&self, question: u64) -> Vec<(bool, usize)> {
        let among = lock(&self.ledger.entries).get(&(question as u32)).and_then(|entry| entry.among.clone());
        let all = || {
            let remote = (0..self.remote.as_ref().map_or(0, |remote| remote.len())).map(|rank| (true, rank));
            (0..self.local.len()).map(|rank| (false, rank)).chain(remote).collect()
        };
        let some =
            |ranks: Vec<u32>| ranks.into_iter().map(|rank| (self.remote.is_some(), rank as usize)).collect();
        among.map_or_else(all, some)
    }
}

impl Reporter for Witness {
    fn describe(&self, tag: u32) -> String {
        if tag == FINALIZE {
            return "MPI_Finalize".to_owned();
        }
        let tag = if tag == WAKE_UP { self.ledger.asleep.load(Relaxed) } else { tag };
        let tag = if tag & !COUNTED == AGREEMENT { tag & !1 } else { tag };
        let is_desertion = |entries: &BTreeMap<_, _>| {
            tag == desertion_tag(tag & COUNTED)
                && !entries.contains_key(&tag)
                && entries.contains_key(&(tag & COUNTED))
        };
        let tag = if is_desertion(&lock(&self.ledger.entries)) { tag & COUNTED } else { tag };
        let start = lock(&self.ledger.entries).get(&tag).map_or(0, |entry| entry.starts);
        let place = match tag & !COUNTED {
            0 => format!("collective number {}", self.number(tag).wrapping_add(1)),
            PERSISTENT if start == 0 => format!("persistent collective number {}", (tag & COUNTED) + 1),
            PERSISTENT => format!("start {start} of persistent collective number {}", (tag & COUNTED) + 1),
            AGREEMENT => format!("accept, connect or spawn number {}", (tag & COUNTED) / 2 + 1),
            AMONG.. => format!("the call with tag {}", tag & !AMONG),
            _ => "a notice of a failed collective".to_owned(),
        };
        let name = lock(&self.name);
        let name = if name.is_empty() { "an unnamed communicator" } else { &name }.escape_debug();
        match self.standing(u64::from(start) << 32 | u64::from(tag)).1 {
            Some(label) => format!("{label}, {place} on {name}"),
            None => format!("{place} on {name}"),
        }
    }

    fn unfinished(&self) -> Vec<u64> {
        let entries = lock(&self.ledger.entries);
        let running = entries.iter().filter(|(_, entry)| entry.running.is_some());
        let latest = self.ledger.count.load(Relaxed).wrapping_sub(1);
        let blocked =
            self.recent(latest).filter(|bits| bits & BLOCKED != 0).map(|_| latest & u64::from(COUNTED));
        blocked
            .into_iter()
            .chain(running.map(|(&tag, entry)| u64::from(entry.starts) << 32 | u64::from(tag)))
            .collect()
    }

    fn members(&self, question: u64) -> Vec<(Peer, u32)> {
        // A member names its context for the program, and the internal one has the next id.
        let group = |across| self.remote.as_ref().filter(|_| across).unwrap_or(&self.local);
        self.parties(question)
            .into_iter()
            .filter_map(|(across, rank)| group(across).get(rank))
            .map(|it| (it.peer, it.context | 1))
            .collect()
    }

    fn answer(&self, question: u64) -> u64 {
        let (stage, label) = self.standing(question);
        label.map_or(0, Label::bits) | stage
    }

    fn findings(&self, question: u64, answers: &[Option<u64>]) -> Vec<String> {
        let (INSIDE, Some(own)) = self.standing(question) else { return Vec::new() };
        let call = self.describe(question as u32);
        let mut odd = BTreeMap::<_, Vec<usize>>::new();
        for ((across, rank), &answer) in self.parties(question).into_iter().zip(answers) {
            let is_regular = |bits: u64| match bits & 0xff {
                INSIDE | PAST => Label::from_bits(bits).is_some_and(|label| own.agrees_with(label, across)),
                stage => stage == LONG_PAST,
            };
            if !answer.is_some_and(is_regular) {
                odd.entry((answer, across)).or_default().push(rank);
            }
        }
        if odd.is_empty() && question as u32 != FINALIZE {
            return vec![format!(
                "finds that every rank has entered {call}; if it is stuck, check that their counts and types agree"
            )];
        }
        let line = |((answer, across), ranks): ((Option<u64>, bool), Vec<usize>)| {
            let (s, has, is) = if ranks.len() == 1 { ("", "has", "is") } else { ("s", "have", "are") };
            let group = if across { " of the remote group" } else { "" };
            let who = format!("rank{s} {}{group}", format_cores(&ranks));
            match answer.map(|bits| (bits & 0xff, Label::from_bits(bits))) {
                None => format!("gets no answer from {who}, which may not have entered {call}"),
                Some((INSIDE, Some(label))) => {
                    format!("finds that {who} {is} in a different collective, {label}, instead of {call}")
                }
                Some((PAST, Some(label))) => format!(
                    "finds that {who} {has} called a different collective, {label}, instead of {call}"
                ),
                Some(_) => format!("finds that {who} {has} not entered {call}"),
            }
        };
        odd.into_iter().map(line).collect()
    }
}
