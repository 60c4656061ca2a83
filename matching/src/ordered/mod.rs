//! MPI's ordered matching, at a cost that does not grow with the depth of either queue.
//!
//! Most programs match in the order in which they post. So each side has a plain queue of *fresh* entries,
//! and a match at its front needs no hashing. An entry that a search passes over moves, once, into hash
//! bins. Binned entries are older than fresh ones, so a search looks in the bins first.
//!
//! A receive is in the one bin of its pattern, and an arrival takes the oldest of up to four bins' first
//! entries. A message is in one bin for each shape of pattern in use, so shapes never used cost nothing.

mod bins;
mod lists;
mod queue;
#[cfg(all(test, not(loom)))]
mod tests;

use std::collections::{TryReserveError, VecDeque};

use bins::{Bins, Place};
use queue::Queue;

use crate::Pattern;
use crate::pattern::SHAPES;

/// How many messages make a queue deep.
const DEEP: usize = if cfg!(test) { 3 } else { 64 };

/// The receives `R` and messages `M` of one context that wait for a partner.
pub struct Ordered<R, M> {
    fresh_receives: Queue<(Pattern, R)>,
    /// How many messages wait, fresh or binned.
    messages: usize,
    binned_receives: Bins<R, 1>,
    /// How many binned receives have each shape.
    shapes: [usize; 4],
    fresh_messages: VecDeque<(u64, M)>,
    binned_messages: Bins<M, 4>,
    /// The shape of the last search that left many messages binned. Deep queues then skip the fresh one.
    scattered: Option<usize>,
}

impl<R, M> Default for Ordered<R, M> {
    fn default() -> Self {
        Self {
            fresh_receives: Queue::default(),
            messages: 0,
            binned_receives: Bins::default(),
            shapes: [0; 4],
            fresh_messages: VecDeque::new(),
            binned_messages: Bins::default(),
            scattered: None,
        }
    }
}

impl<R: Copy + PartialEq, M> Ordered<R, M> {
    /// Leaves a receive if no message waits and no memory is needed.
    #[inline(always)]
    pub fn try_leave_receive(&mut self, pattern: Pattern, receive: R) -> bool {
        self.messages == 0 && self.fresh_receives.try_push((pattern, receive))
    }

    /// Makes room for one more receive, in the bins too, so that an arrival need not allocate.
    #[inline]
    pub fn reserve_receive(&mut self) -> Result<(), TryReserveError> {
        if !self.fresh_receives.has_room() {
            let capacity = self.fresh_receives.make_room()?;
            self.binned_receives.reserve(capacity)?;
        }
        Ok(())
    }

    /// Leaves a receive for which [`take_message`](Self::take_message) has found nothing.
    #[inline(always)]
    pub fn leave_receive(&mut self, pattern: Pattern, receive: R) {
        self.fresh_receives.push((pattern, receive));
    }

    /// Leaves a message for which [`take_receive`](Self::take_receive) has found nothing, and shows it
    /// where it now lies.
    #[inline(always)]
    pub fn leave_message(&mut self, key: u64, message: M) -> &mut M {
        self.messages += 1;
        match self.scattered.filter(|_| self.messages > DEEP) {
            Some(shape) => {
                self.bin_all_messages(shape);
                self.binned_messages.push(key, message)
            }
            None => {
                self.fresh_messages.push_back((key, message));
                &mut self.fresh_messages.back_mut().expect("it has just been pushed").1
            }
        }
    }

    /// Like [`leave_message`](Self::leave_message), but before the first message that `is_younger`.
    pub fn restore_message(&mut self, key: u64, message: M, is_younger: impl Fn(&M) -> bool) {
        for place in self.binned_messages.by_age().into_iter().rev() {
            self.fresh_messages.push_front(self.binned_messages.remove(place));
        }
        let place = self.fresh_messages.iter().position(|(_, other)| is_younger(other));
        self.fresh_messages.insert(place.unwrap_or(self.messages), (key, message));
        self.messages += 1;
    }

    #[inline(always)]
    fn bin_all_messages(&mut self, shape: usize) {
        self.binned_messages.use_way(shape);
        if !self.fresh_messages.is_empty() {
            self.bin_fresh_messages();
        }
    }

    #[inline(never)]
    fn bin_fresh_messages(&mut self) {
        while let Some((key, message)) = self.fresh_messages.pop_front() {
            self.binned_messages.push(key, message);
        }
    }

    /// [`take_receive`](Self::take_receive), if the oldest receive of all is the one.
    #[inline(always)]
    pub fn take_first_receive(&mut self, key: u64) -> Option<R> {
        let &(pattern, receive) = self.fresh_receives.first()?;
        (self.binned_receives.is_empty() && pattern.matches(key)).then(|| {
            self.fresh_receives.pop();
            receive
        })
    }

    /// The oldest receives of all, in order. It may show none although some wait.
    #[inline(always)]
    pub fn first_receives(&self) -> &[(Pattern, R)] {
        if self.binned_receives.is_empty() { self.fresh_receives.items() } else { &[] }
    }

    /// Removes the first `count` of [`first_receives`](Self::first_receives).
    #[inline(always)]
    pub fn remove_first_receives(&mut self, count: usize) {
        self.fresh_receives.skip(count);
    }

    /// Takes the oldest receive that matches a message with this `key`.
    #[inline]
    pub fn take_receive(&mut self, key: u64) -> Option<R> {
        let bins = &mut self.binned_receives;
        if self.shapes[1..] == [0; 3] {
            if let Some(Some(receive)) =
                (!bins.is_empty()).then(|| bins.take_oldest(key, 0, |_| true)).flatten()
            {
                self.shapes[0] -= 1;
                return Some(receive);
            }
        } else {
            let firsts = (0..4)
                .filter(|&shape| self.shapes[shape] > 0)
                .filter_map(|shape| bins.oldest(key | SHAPES[shape], 0));
            if let Some(place) =
                firsts.reduce(|one, other| if bins.age(one) < bins.age(other) { one } else { other })
            {
                return Some(self.unbin_receive(place).1);
            }
        }
        while let Some((pattern, receive)) = self.fresh_receives.pop() {
            if pattern.matches(key) {
                return Some(receive);
            }
            self.bin_receive(pattern, receive);
        }
        None
    }

    #[inline]
    fn bin_receive(&mut self, pattern: Pattern, receive: R) {
        self.shapes[pattern.shape()] += 1;
        self.binned_receives.push(pattern.0, receive);
    }

    #[inline]
    fn unbin_receive(&mut self, place: Place) -> (Pattern, R) {
        let (bits, receive) = self.binned_receives.remove(place);
        self.shapes[Pattern(bits).shape()] -= 1;
        (Pattern(bits), receive)
    }

    #[inline(always)]
    fn take_binned_message(
        &mut self,
        pattern: Pattern,
        wanted: impl FnOnce(&M) -> bool,
    ) -> Option<Option<M>> {
        if self.binned_messages.is_empty() {
            return None;
        }
        // With a constant way, the commonest case needs less arithmetic.
        if pattern.0 & (Pattern::ANY_SOURCE | Pattern::ANY_TAG) == 0 {
            self.binned_messages.use_way(0);
            return self.binned_messages.take_oldest(pattern.0, 0, wanted);
        }
        self.binned_messages.use_way(pattern.shape());
        self.binned_messages.take_oldest(pattern.0, pattern.shape(), wanted)
    }

    /// Bins the fresh messages that are older than the first one that `pattern` matches.
    #[inline(always)]
    fn bin_messages_before(&mut self, pattern: Pattern) {
        if self.fresh_messages.front().is_some_and(|&(key, _)| !pattern.matches(key)) {
            self.pass_over_messages(pattern);
        }
    }

    #[inline(never)]
    fn pass_over_messages(&mut self, pattern: Pattern) {
        while let Some((key, message)) = self.fresh_messages.pop_front_if(|(key, _)| !pattern.matches(*key)) {
            self.binned_messages.use_way(pattern.shape());
            self.binned_messages.push(key, message);
        }
        if self.messages - self.fresh_messages.len() > DEEP {
            self.scattered = Some(pattern.shape());
        }
    }

    /// The oldest message that `pattern` matches.
    pub fn peek_message(&mut self, pattern: Pattern) -> Option<&M> {
        if !self.binned_messages.is_empty() {
            self.binned_messages.use_way(pattern.shape());
            if let Some(place) = self.binned_messages.oldest(pattern.0, pattern.shape()) {
                return Some(self.binned_messages.get(place).1);
            }
        }
        self.bin_messages_before(pattern);
        self.fresh_messages.front().map(|(_, message)| message)
    }

    /// Takes the oldest message that `pattern` matches.
    #[inline]
    pub fn take_message(&mut self, pattern: Pattern) -> Option<M> {
        self.take_message_if(pattern, |_| true)
    }

    /// The same, if that message is `wanted`, which is asked at most once.
    #[inline(always)]
    pub fn take_message_if(&mut self, pattern: Pattern, mut wanted: impl FnMut(&M) -> bool) -> Option<M> {
        let message = match self.take_binned_message(pattern, &mut wanted) {
            Some(oldest) => oldest?,
            None => {
                self.bin_messages_before(pattern);
                self.fresh_messages.pop_front_if(|(_, message)| wanted(message))?.1
            }
        };
        self.messages -= 1;
        Some(message)
    }

    /// Removes a `receive` that was left with `pattern`, and tells whether it was still there.
    pub fn remove_receive(&mut self, pattern: Pattern, receive: R) -> bool {
        while let Some((pattern, receive)) = self.fresh_receives.pop() {
            self.bin_receive(pattern, receive);
        }
        let place = self.binned_receives.find(pattern.0, |&other| other == receive);
        place.map(|place| self.unbin_receive(place)).is_some()
    }

    /// Removes a message with this `key` that is `wanted`.
    pub fn remove_message(&mut self, key: u64, wanted: impl FnMut(&M) -> bool) -> Option<M> {
        self.bin_all_messages(0);
        let place = self.binned_messages.find(key, wanted)?;
        self.messages -= 1;
        Some(self.binned_messages.remove(place).1)
    }

    /// Whether any receive waits.
    #[inline(always)]
    pub fn has_receives(&self) -> bool {
        !self.fresh_receives.items().is_empty() || !self.binned_receives.is_empty()
    }

    /// How many receives wait.
    pub fn receive_count(&self) -> usize {
        self.fresh_receives.items().len() + self.shapes.iter().sum::<usize>()
    }

    /// How many messages wait.
    #[inline(always)]
    pub fn message_count(&self) -> usize {
        self.messages
    }

    /// The waiting receives, in no order.
    pub fn receives(&self) -> impl Iterator<Item = (Pattern, R)> {
        let binned = self.binned_receives.places().map(|place| self.binned_receives.get(place));
        binned
            .map(|(bits, &receive)| (Pattern(bits), receive))
            .chain(self.fresh_receives.items().iter().copied())
    }

    /// The waiting messages, in no order.
    pub fn messages(&self) -> impl Iterator<Item = &M> {
        let binned = self.binned_messages.places().map(|place| self.binned_messages.get(place).1);
        binned.chain(self.fresh_messages.iter().map(|(_, message)| message))
    }

    /// All receives and all messages, each oldest first.
    pub fn into_entries(mut self) -> (Vec<(Pattern, R)>, Vec<M>) {
        let receives = self.binned_receives.by_age().into_iter().map(|place| self.unbin_receive(place));
        let mut receives: Vec<_> = receives.collect();
        receives.extend(self.fresh_receives.items());
        let binned =
            self.binned_messages.by_age().into_iter().map(|place| self.binned_messages.remove(place));
        (receives, binned.chain(self.fresh_messages).map(|(_, message)| message).collect())
    }
}
