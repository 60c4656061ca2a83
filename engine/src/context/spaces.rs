//! All of a rank's spaces, found by the id that arrives in a frame.
//!
//! An id has a generation in bits 20..32, so that a late message for a freed communicator reaches no
//! newer one, and the index of its space in bits 0..20. A communicator has an even index and the next.

use std::collections::VecDeque;
use std::sync::Arc;

use headway_matching::Pattern;

use super::space::Space;
use crate::lane::Core;
use crate::request::Request;
use crate::{Error, ErrorKind, Member, Result};

const INDICES: u32 = 1 << 20;

#[derive(Default)]
pub struct Spaces {
    all: Vec<Option<Box<Space>>>,
    /// The next ids of the free pairs, longest free first.
    free: VecDeque<u32>,
    /// Spaces whose context has gone while receives still wait.
    closed: Vec<u32>,
}

impl Spaces {
    #[inline(always)]
    pub fn get(&mut self, id: u32) -> Option<&mut Space> {
        self.all.get_mut((id % INDICES) as usize)?.as_deref_mut().filter(|space| space.id == id)
    }

    /// The receive in context `id` for a message with this `key`.
    #[inline(always)]
    pub fn take_receive(&mut self, id: u32, key: u64) -> Option<Request> {
        self.get(id)?.take_receive(key)
    }

    /// Makes a pair of spaces, and returns the first one's id.
    pub fn add_pair(&mut self) -> Result<u32> {
        let id = match self.free.pop_front() {
            Some(id) => id,
            None if self.all.len() < INDICES as usize => {
                self.all.extend([None, None]);
                self.all.len() as u32 - 2
            }
            None => {
                let message =
                    format_args!("{} communicators are alive, which is the limit: free some", INDICES / 2);
                return Err(Error::new(ErrorKind::NoMemory, message));
            }
        };
        for id in [id, id | 1] {
            self.all[(id % INDICES) as usize] = Some(Box::new(Space::new(id)));
        }
        Ok(id)
    }

    fn remove(&mut self, id: u32) -> Option<Box<Space>> {
        let index = (id % INDICES) as usize;
        let space = self.all[index].take()?;
        if self.all[index ^ 1].is_none() {
            self.free.push_back((id & !1).wrapping_add(INDICES));
        }
        Some(space)
    }

    pub fn iter(&mut self) -> impl Iterator<Item = &mut Space> {
        self.all.iter_mut().flatten().map(|space| &mut **space)
    }

    /// Every waiting receive and probe, with the members of its context.
    pub fn waiting(&mut self) -> Vec<(Arc<[Member]>, Pattern, Request)> {
        let mut waiting = Vec::new();
        for space in self.iter() {
            let receives = space.contents(false).0.into_iter();
            waiting.extend(receives.map(|(pattern, request)| (space.members.clone(), pattern, request)));
        }
        waiting
    }
}

impl Core {
    /// Ends the space `id` once no receive waits in it.
    pub fn close_space(&mut self, id: u32) {
        let Some(space) = self.spaces.get(id) else { return };
        space.make_ordered();
        if space.ordered.has_receives() {
            return self.spaces.closed.push(id);
        }
        let Some(space) = self.spaces.remove(id) else { return };
        if let (peer, owed @ 1..) = space.take_owed() {
            self.unhold(peer, owed);
        }
        space.ordered.into_entries().1.into_iter().for_each(|arrival| self.discard(arrival));
    }

    /// Ends the closed spaces whose last receives have gone.
    pub fn sweep_spaces(&mut self) {
        std::mem::take(&mut self.spaces.closed).into_iter().for_each(|id| self.close_space(id));
    }

    /// Moves a space to the lock-free table or back, with all that waits in it.
    pub fn set_exact(&mut self, id: u32, exact: bool) {
        let Some(space) = self.spaces.get(id) else { return };
        if !exact {
            return space.make_ordered();
        }
        let (receives, arrivals) = space.make_exact();
        receives.into_iter().for_each(|(_, request)| self.post(request));
        arrivals.into_iter().for_each(|arrival| self.leave(id, arrival));
    }
}
