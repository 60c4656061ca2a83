//! The roll call: when time is up, a rank that is in a collective asks the others how far they have come.
//!
//! A rank answers whenever it makes progress, so its own time need not be up. One that has been asked about a call
//! does not ask about it, which keeps the questions linear in the number of ranks.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use headway_transport::Peer;

use crate::core::{Core, Header, Protocol};
use crate::reporter::Reporter;

// The kinds of frame. The words of both are the inquiry's number, the place of the rank that is asked, and then the
// question or the answer.
const ASK: u8 = 0;
const ANSWER: u8 = 1;

/// The most calls that a rank asks about.
const INQUIRIES: usize = 10;

#[derive(Default)]
pub struct RollCall {
    /// By context: its reporter, and the first context that this is registered for.
    reporters: BTreeMap<u32, (Arc<dyn Reporter>, u32)>,
    /// The questions that others have asked, each with its reporter's first context.
    heard: HashSet<(u32, u64)>,
    inquiries: Vec<Inquiry>,
}

struct Inquiry {
    reporter: Arc<dyn Reporter>,
    question: u64,
    answers: Vec<Option<u64>>,
}

impl RollCall {
    pub const ID: u8 = 3;

    /// Has `reporter` speak for `contexts`, in place of any other.
    pub fn register(&mut self, contexts: &[u32], reporter: &Arc<dyn Reporter>) {
        self.reporters.extend(contexts.iter().map(|&context| (context, (reporter.clone(), contexts[0]))));
    }

    /// Takes that back, where no other has taken its place.
    pub fn deregister(&mut self, contexts: &[u32], reporter: &Arc<dyn Reporter>) {
        for context in contexts {
            if self.reporters.get(context).is_some_and(|(known, _)| Arc::ptr_eq(known, reporter)) {
                self.reporters.remove(context);
            }
        }
    }

    /// Each call that is under way: its reporter, that one's first context, and its question.
    fn unfinished(&self) -> impl Iterator<Item = (Arc<dyn Reporter>, u32, u64)> {
        let reporters = self.reporters.iter().filter(|(context, (_, first))| *context == first);
        reporters.flat_map(|(&first, (reporter, _))| {
            reporter.unfinished().into_iter().map(move |question| (reporter.clone(), first, question))
        })
    }

    /// Asks about the calls that are under way, unless another rank has.
    pub fn ask(&mut self, core: &mut Core) {
        let unheard =
            self.unfinished().filter(|&(_, first, question)| !self.heard.contains(&(first, question)));
        for (reporter, _, question) in unheard.take(INQUIRIES).collect::<Vec<_>>() {
            let (members, number) = (reporter.members(question), self.inquiries.len() as u64);
            for (place, &(peer, context)) in (0..).zip(&members) {
                core.post(peer, Header::new(Self::ID, ASK, context, [number, place, question]));
            }
            self.inquiries.push(Inquiry { reporter, question, answers: vec![None; members.len()] });
        }
    }

    pub fn is_answered(&self) -> bool {
        self.inquiries.iter().all(|inquiry| !inquiry.answers.contains(&None))
    }

    /// What the answers so far show, as lists of like lines.
    pub fn findings(&self) -> Vec<Vec<String>> {
        self.inquiries.iter().map(|it| it.reporter.findings(it.question, &it.answers)).collect()
    }
}

impl Protocol for RollCall {
    fn on_frame(&mut self, core: &mut Core, peer: Peer, frame: &[u8]) -> Option<()> {
        let (Header { small, kind, words: [number, place, word, ..], .. }, _) = Header::read(frame)?;
        match kind {
            // A rank that has freed the communicator gives no answer.
            ASK => {
                if let Some((reporter, first)) = self.reporters.get(&small) {
                    self.heard.insert((*first, word));
                    core.post(peer, Header::new(Self::ID, ANSWER, 0, [number, place, reporter.answer(word)]));
                }
            }
            ANSWER => *self.inquiries.get_mut(number as usize)?.answers.get_mut(place as usize)? = Some(word),
            _ => return None,
        }
        Some(())
    }

    fn report(&mut self, _: &mut Core) -> Vec<Vec<String>> {
        let line = |(reporter, _, question): (Arc<dyn Reporter>, _, _)| {
            format!("is in {}", reporter.describe(question as u32))
        };
        vec![self.unfinished().map(line).collect()]
    }
}
