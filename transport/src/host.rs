//! Which ranks of a host can share memory: those in one network namespace, where they reach each other's sockets.
//!
//! Each rank publishes a [`Report`]. After a barrier the host's first rank reads them all and publishes a
//! [`Survey`], which the others read after the next.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::place::namespace;
use crate::shm::Ticket;
use crate::{Error, Peer, Roster};

#[derive(Serialize, Deserialize)]
struct Report {
    namespace: u64,
    ticket: Ticket,
}

#[derive(Serialize, Deserialize)]
struct Survey {
    /// For each namespace, the ticket of its first rank.
    tickets: Vec<Ticket>,
    /// For each of the host's ranks, the index of its namespace. It is empty if there is only one.
    namespaces: Vec<usize>,
}

/// The job's ranks on this host.
pub(crate) struct Host<'a> {
    roster: &'a dyn Roster,
    /// In order.
    pub ranks: Vec<Peer>,
    survey: Survey,
}

/// The ranks of a host, as one of them finds them.
pub(crate) struct Neighbourhood {
    /// Those in its own network namespace, in order, itself included.
    pub neighbours: Vec<Peer>,
    /// The others, in order.
    pub apart: Vec<Peer>,
    /// The ticket of the first neighbour.
    pub ticket: Ticket,
}

impl<'a> Host<'a> {
    /// The first step. With `ticket`, this rank will hand out shared memory if it is first in its namespace.
    pub fn report(roster: &'a dyn Roster, ticket: Ticket) -> Result<Self, Error> {
        let me = roster.rank();
        let is_here = |&rank: &u32| roster.host_of(rank) == roster.host_of(me);
        let ranks = (0..roster.size()).filter(is_here).map(Peer).collect();
        let host = Self { roster, ranks, survey: Survey { tickets: vec![ticket], namespaces: Vec::new() } };
        if !host.is_first() {
            roster.publish(&format!("report-{me}"), &Report { namespace: namespace("net"), ticket })?;
        }
        Ok(host)
    }

    pub fn is_first(&self) -> bool {
        self.ranks[0] == Peer(self.roster.rank())
    }

    fn key(&self) -> String {
        format!("survey-{}", self.ranks[0].0)
    }

    /// The second step.
    pub fn survey(&mut self) -> Result<(), Error> {
        if !self.is_first() || self.ranks.len() == 1 {
            return Ok(());
        }
        let Survey { tickets, namespaces } = &mut self.survey;
        let mut indices = HashMap::from([(namespace("net"), 0)]);
        namespaces.push(0);
        for rank in &self.ranks[1..] {
            let Report { namespace, ticket } = self.roster.look_up(&format!("report-{}", rank.0))?;
            namespaces.push(*indices.entry(namespace).or_insert_with(|| {
                tickets.push(ticket);
                tickets.len() - 1
            }));
        }
        if tickets.len() == 1 {
            namespaces.clear();
        }
        self.roster.publish(&self.key(), &self.survey)
    }

    /// The last step.
    pub fn neighbourhood(self) -> Result<Neighbourhood, Error> {
        let Survey { tickets, namespaces } =
            if self.is_first() { self.survey } else { self.roster.look_up(&self.key())? };
        let namespace_of = |rank: &Peer| {
            *self.ranks.binary_search(rank).ok().and_then(|at| namespaces.get(at)).unwrap_or(&0)
        };
        let own = namespace_of(&Peer(self.roster.rank()));
        let (neighbours, apart) = self.ranks.iter().partition(|rank| namespace_of(rank) == own);
        Ok(Neighbourhood { neighbours, apart, ticket: tickets[own] })
    }
}
