//! A value that futures can wait on.

use std::future::poll_fn;
use std::sync::Mutex;
use std::task::{Poll, Waker};

use crate::lock;

#[derive(Default)]
pub(super) struct Watched<T>(Mutex<(T, Vec<Waker>)>);

impl<T> Watched<T> {
    pub fn read<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        look(&lock(&self.0).0)
    }

    /// Changes the value, and has all who wait look again, the longest waiting first.
    pub fn change<R>(&self, act: impl FnOnce(&mut T) -> R) -> R {
        let (result, wakers) = {
            let (value, wakers) = &mut *lock(&self.0);
            (act(value), std::mem::take(wakers))
        };
        wakers.into_iter().for_each(Waker::wake);
        result
    }

    /// Ready when the value `is_wanted`.
    pub async fn until(&self, is_wanted: impl Fn(&T) -> bool) {
        let mut watcher = Watcher { watched: self, waker: None };
        poll_fn(move |task| {
            let (value, wakers) = &mut *lock(&watcher.watched.0);
            if is_wanted(value) {
                return Poll::Ready(());
            }
            if !wakers.iter().any(|known| known.will_wake(task.waker())) {
                wakers.push(task.waker().clone());
                watcher.remember(task.waker());
            }
            Poll::Pending
        })
        .await;
    }
}

/// Takes its waker back, which would otherwise keep a finished task's memory until the next change.
struct Watcher<'a, T> {
    watched: &'a Watched<T>,
    waker: Option<Waker>,
}

impl<T> Watcher<'_, T> {
    fn remember(&mut self, waker: &Waker) {
        self.waker = Some(waker.clone());
    }
}

impl<T> Drop for Watcher<'_, T> {
    fn drop(&mut self) {
        if let Some(own) = &self.waker {
            lock(&self.watched.0).1.retain(|waker| !waker.will_wake(own));
        }
    }
}

/// Something that happens at most once.
pub(super) type Flag = Watched<bool>;

impl Flag {
    pub fn raise(&self) {
        self.change(|raised| *raised = true);
    }

    pub async fn raised(&self) {
        self.until(|raised| *raised).await;
    }
}
