//! The count of a communicator's agreements.

use std::sync::Mutex;

use crate::lock;

/// Turns are numbered modulo this, and each has two tags.
pub(super) const TURNS: u32 = 1 << 27;

#[derive(Default)]
pub(crate) struct Turns(Mutex<Count>);

#[derive(Clone, Default)]
struct Count {
    next: u32,
    under_way: Vec<u32>,
}

impl Turns {
    /// Begins the next turn, and returns its number.
    pub(super) fn begin(&self) -> u32 {
        let count = &mut *lock(&self.0);
        count.under_way.push(count.next);
        let following = (count.next + 1) % TURNS;
        std::mem::replace(&mut count.next, following)
    }

    /// Ends a turn, and returns a test of whether a turn is over by now.
    pub(super) fn end(&self, ended: u32) -> impl Fn(u32) -> bool + use<> {
        let mut count = lock(&self.0);
        count.under_way.retain(|&number| number != ended);
        let Count { next, under_way } = count.clone();
        move |number| {
            (1..TURNS / 2).contains(&(next.wrapping_sub(number) % TURNS)) && !under_way.contains(&number)
        }
    }
}
