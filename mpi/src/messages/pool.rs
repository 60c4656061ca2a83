//! The account of what buffered sends hold.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::task::Waker;

use headway_engine::{Engine, RequestId};

use crate::error::Error;
use crate::requests;

/// How much buffered sends may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capacity {
    /// At most this many bytes of messages. A send that does not fit is an error.
    Bytes(usize),
    /// As much as memory allows.
    Automatic,
}

/// The account of one attachment point.
#[derive(Clone, Default)]
pub struct Pool(pub(super) Arc<Mutex<Account>>);

#[derive(Default)]
pub(super) struct Account {
    pub capacity: Option<Capacity>,
    /// The unfinished sends and their sizes, numbered in the order of their starts.
    pub sends: BTreeMap<u64, (RequestId, usize)>,
    pub started: u64,
    held: usize,
    /// The first failure since the last flush: the sends have no request to report it.
    pub failure: Option<Error>,
    pub flushes: Vec<Waker>,
}

impl Account {
    pub fn enter(&mut self, id: RequestId, size: usize) -> u64 {
        self.sends.insert(self.started, (id, size));
        (self.started, self.held) = (self.started + 1, self.held + size);
        self.started - 1
    }

    /// Frees a send's room, and returns the flushes that may now be over.
    pub fn settle(&mut self, number: u64, failure: Option<Error>) -> Vec<Waker> {
        self.held -= self.sends.remove(&number).map_or(0, |(_, size)| size);
        self.failure = self.failure.take().or(failure);
        std::mem::take(&mut self.flushes)
    }

    /// Whether `size` more bytes fit. A complete send frees its room even before its task has run.
    pub fn fits(&self, size: usize, engine: &Engine) -> bool {
        let Some(Capacity::Bytes(capacity)) = self.capacity else { return true };
        let unfinished = self.sends.values().filter(|(id, _)| requests::is_unfinished(engine, *id));
        self.held + size <= capacity || unfinished.map(|(_, size)| size).sum::<usize>() + size <= capacity
    }
}
