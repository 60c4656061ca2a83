//! The clients and the accepts that wait at one port. What it costs to pair two does not depend on the others.
//!
//! Each accept has the oldest client *invited*. If that is slow to answer, because it is stopped or computes,
//! twice as many more are invited, again and again, and the first to answer is taken.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use super::condition::Flag;
use crate::error::Error;

/// `Client` is what an accept gets. Clients and accepts are numbered as they come.
pub(super) struct Queue<Client> {
    pub is_closed: bool,
    /// Why a client has been turned away, until an accept has failed for it.
    pub shortage: Option<Error>,
    /// The clients that have knocked and still wait, invited or not.
    pub clients: usize,
    /// Those that are not invited, each with the flag that invites it.
    uninvited: BTreeMap<u64, Arc<Flag>>,
    /// Those that are, and are not overdue with their answer.
    invited: BTreeSet<u64>,
    accepts: VecDeque<u64>,
    /// The clients that are bound to an accept which has yet to pick them up.
    matches: HashMap<u64, Client>,
    numbers: u64,
}

impl<Client> Default for Queue<Client> {
    fn default() -> Self {
        let (uninvited, invited, accepts, matches) = Default::default();
        Self {
            is_closed: false,
            shortage: None,
            clients: 0,
            uninvited,
            invited,
            accepts,
            matches,
            numbers: 0,
        }
    }
}

impl<Client> Queue<Client> {
    fn number(&mut self) -> u64 {
        self.numbers += 1;
        self.numbers
    }

    /// Invites clients until `count` are, and no fewer than there are accepts. A closed port calls them all.
    fn invite(&mut self, count: usize) {
        while (self.is_closed || self.invited.len() < count.max(self.accepts.len()))
            && let Some((client, flag)) = self.uninvited.pop_first()
        {
            self.invited.insert(client);
            flag.raise();
        }
    }

    pub fn close(&mut self) {
        self.is_closed = true;
        self.invite(0);
    }

    pub fn add_client(&mut self) -> u64 {
        self.clients += 1;
        self.number()
    }

    /// Puts `client` at its place in the queue. The flag is raised when it is invited, or the port closed.
    pub fn line_up(&mut self, client: u64) -> Arc<Flag> {
        let flag = Arc::<Flag>::default();
        self.invited.remove(&client);
        self.uninvited.insert(client, flag.clone());
        self.invite(0);
        flag
    }

    /// Gives a client that has answered to the oldest accept, and tells whether there was one.
    pub fn bind(&mut self, client: Client) -> bool {
        self.accepts.pop_front().map(|accept| self.matches.insert(accept, client)).is_some()
    }

    pub fn remove_client(&mut self, client: u64) {
        self.clients -= 1;
        self.uninvited.remove(&client);
        self.invited.remove(&client);
        self.invite(0);
    }

    pub fn add_accept(&mut self) -> u64 {
        let accept = self.number();
        self.accepts.push_back(accept);
        self.invite(0);
        accept
    }

    pub fn has_match(&self, accept: u64) -> bool {
        self.matches.contains_key(&accept)
    }

    /// Ends `accept`, and gives it the client that is bound to it.
    pub fn remove_accept(&mut self, accept: u64) -> Option<Client> {
        self.accepts.retain(|&waiting| waiting != accept);
        self.matches.remove(&accept)
    }

    /// Whether it is for `accept` to see to it that slow clients hold up no others.
    pub fn may_widen(&self, accept: u64) -> bool {
        self.accepts.front() == Some(&accept) && !self.uninvited.is_empty()
    }

    /// Takes the invited clients for slow, and invites twice as many others.
    pub fn widen(&mut self) {
        let slow = std::mem::take(&mut self.invited);
        self.invite(2 * slow.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn invited(flags: &[Arc<Flag>]) -> usize {
        flags.iter().take_while(|flag| flag.read(|raised| *raised)).count()
    }

    #[test]
    fn an_accept_calls_one_of_a_thousand_and_more_only_if_that_is_slow() {
        let mut queue = Queue::default();
        let clients: Vec<_> = (0..1000).map(|_| queue.add_client()).collect();
        let flags: Vec<_> = clients.iter().map(|&client| queue.line_up(client)).collect();
        for (served, &client) in clients.iter().enumerate().take(500) {
            assert_eq!(invited(&flags), served);
            let accept = queue.add_accept();
            assert_eq!(invited(&flags), served + 1);
            assert!(queue.bind(client));
            queue.remove_client(client);
            assert_eq!(queue.remove_accept(accept), Some(client));
        }
        queue.add_accept();
        for expected in [501, 503, 507, 515] {
            assert_eq!(invited(&flags), expected);
            queue.widen();
        }
        queue.close();
        assert_eq!(invited(&flags), 1000);
    }
}
