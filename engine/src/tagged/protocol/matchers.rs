//! All of a rank's matchers, found by the id that arrives in a frame.

use super::ids::{Bid, INDICES, Ids, grow};
use super::matcher::{Matcher, Monitored};
use crate::core::Request;
use crate::error::{Error, Result};

/// The ids of the contexts that every rank has from the start.
pub const WORLD: u32 = 0;
pub const ALONE: u32 = 2;
pub const SHUTDOWN: u32 = 4;

#[derive(Default)]
pub struct Matchers {
    all: Vec<Option<Box<Matcher>>>,
    pub ids: Ids,
    /// Matchers whose context has gone while receives still wait.
    pub closed: Vec<u32>,
    /// Those that are [stale](Monitored::Stale), and some that have gone.
    pub stale: Vec<u32>,
}

impl Matchers {
    #[inline(always)]
    pub fn get(&mut self, id: u32) -> Option<&mut Matcher> {
        self.all.get_mut((id % INDICES) as usize)?.as_deref_mut().filter(|matcher| matcher.id == id)
    }

    /// The matcher `id`, to leave a receive or a probe in.
    #[inline(always)]
    pub fn for_receive(&mut self, id: u32) -> Option<&mut Matcher> {
        if self.get(id)?.monitored == Monitored::Senders {
            self.make_stale(id);
        }
        self.get(id)
    }

    #[cold]
    fn make_stale(&mut self, id: u32) {
        if self.stale.len() > 2 * self.all.len() {
            // Contexts come and go, and no check has come between.
            let mut stale = std::mem::take(&mut self.stale);
            stale.retain(|&id| self.peek(id).is_some());
            self.stale = stale;
        }
        self.stale.push(id);
        self.get(id).into_iter().for_each(|matcher| matcher.set(matcher.needs_care, Monitored::Stale));
    }

    /// The receive in context `id` for a message with this `key`.
    #[inline(always)]
    pub fn take_receive(&mut self, id: u32, key: u64) -> Option<Request> {
        self.get(id)?.take_receive(key)
    }

    /// Makes a pair of matchers with the first id that is free from `floor` on.
    pub fn add_pair(&mut self, floor: Bid) -> Result<Bid> {
        if !headway_headroom::has_room(0) {
            return Err(Error::no_memory("another communicator"));
        }
        let bid = self.ids.find(floor)?;
        grow(&mut self.all, 2 * bid.pair as usize + 2)?;
        self.ids.take(bid);
        for id in [bid.id(), bid.id() | 1] {
            self.all[(id % INDICES) as usize] = Some(Box::new(Matcher::new(id)));
        }
        Ok(bid)
    }

    /// Removes the matcher `id`, or notes it as closed if a receive waits in it.
    pub fn close(&mut self, id: u32) -> Option<Box<Matcher>> {
        let matcher = self.get(id)?;
        matcher.make_ordered();
        if matcher.ordered.has_receives() {
            self.closed.push(id);
            return None;
        }
        let index = (id % INDICES) as usize;
        let matcher = self.all[index].take()?;
        if self.all[index ^ 1].is_none() {
            self.ids.free(id);
        }
        Some(matcher)
    }

    pub fn iter(&mut self) -> impl Iterator<Item = &mut Matcher> {
        self.all.iter_mut().flatten().map(|matcher| &mut **matcher)
    }

    pub fn name(&self, id: u32) -> &str {
        self.peek(id).map_or("", |matcher| &matcher.name)
    }

    /// The matcher `id`, to look at.
    pub fn peek(&self, id: u32) -> Option<&Matcher> {
        let matcher = self.all.get((id % INDICES) as usize).and_then(Option::as_ref);
        matcher.filter(|matcher| matcher.id == id).map(|matcher| &**matcher)
    }
}
