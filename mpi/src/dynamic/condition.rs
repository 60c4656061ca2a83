//! A value that futures can wait on.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::Mutex;
use std::task::{Poll, Waker};

use crate::lock;

#[derive(Default)]
pub(super) struct Condition<T>(Mutex<State<T>>);

#[derive(Default)]
struct State<T> {
    value: T,
    /// By the number of each wait, since one task may have several.
    wakers: BTreeMap<u64, Waker>,
    waits: u64,
}

impl<T> Condition<T> {
    pub fn read<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        look(&lock(&self.0).value)
    }

    /// Changes the value, and has all who wait look again, the longest waiting first.
    pub fn change<R>(&self, act: impl FnOnce(&mut T) -> R) -> R {
        let (result, wakers) = {
            let State { value, wakers, .. } = &mut *lock(&self.0);
            (act(value), std::mem::take(wakers))
        };
        wakers.into_values().for_each(Waker::wake);
        result
    }

    /// Ready when the value `is_wanted`.
    pub async fn until(&self, is_wanted: impl Fn(&T) -> bool) {
        let wait = {
            let waits = &mut lock(&self.0).waits;
            *waits += 1;
            Wait { condition: self, number: *waits }
        };
        let number = wait.number;
        poll_fn(move |task| {
            let State { value, wakers, .. } = &mut *lock(&self.0);
            if is_wanted(value) {
                return Poll::Ready(());
            }
            wakers.insert(number, task.waker().clone());
            Poll::Pending
        })
        .await;
        drop(wait);
    }
}

/// Takes its waker back, which would otherwise keep a finished task's memory until the next change.
struct Wait<'a, T> {
    condition: &'a Condition<T>,
    number: u64,
}

impl<T> Drop for Wait<'_, T> {
    fn drop(&mut self) {
        let _waker = lock(&self.condition.0).wakers.remove(&self.number);
    }
}

/// Something that happens at most once.
pub(super) type Flag = Condition<bool>;

impl Flag {
    pub fn raise(&self) {
        self.change(|raised| *raised = true);
    }

    pub async fn raised(&self) {
        self.until(|raised| *raised).await;
    }
}
