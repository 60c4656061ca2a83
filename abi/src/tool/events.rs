//! A tool's registrations for events, and the calling of its functions.
//!
//! Events reach a registration in order and one at a time, outside every lock. One that happens on a thread of
//! Headway's waits for a thread of the program's, unless the registration has a thread-safe callback.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::time::Instant;

use headway_meters::{Event, Happening};
use headway_mpi_internal::raw::is_engine_thread;

use super::{Metering, new_handle, refuse};
use crate::prelude::*;

/// The values of `MPI_T_cb_safety`, from the least that a callback can promise to the most.
pub const SAFETIES: [usize; 4] = [0, 3, THREAD_SAFE, 0x3f];
const THREAD_SAFE: usize = 15;
/// How many events wait for one registration. Later ones are dropped, and counted.
const BACKLOG: usize = 1 << 16;

static REGISTRATIONS: Mutex<BTreeMap<usize, Arc<Registration>>> = Mutex::new(BTreeMap::new());
static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

/// The clock of the one source, in nanoseconds.
pub fn ticks(time: Instant) -> Count {
    time.saturating_duration_since(*EPOCH).as_nanos() as Count
}

/// A function of the tool's, and the word to give it.
pub type Hook = (Callback, Address);

pub struct Registration {
    handle: usize,
    what: Happening,
    state: Mutex<State>,
    _metering: Metering,
}

#[derive(Default)]
pub struct State {
    /// By what each promises.
    pub callbacks: BTreeMap<usize, (Callback, usize)>,
    pub on_dropped: Option<Callback>,
    /// Set once the tool has freed it, with the function to tell of its end.
    farewell: Option<Option<(Callback, usize)>>,
    waiting: VecDeque<Event>,
    dropped: Count,
    /// Whether some thread is calling its functions.
    is_calling: bool,
}

pub fn register(what: Happening) -> usize {
    LazyLock::force(&EPOCH);
    let handle = new_handle();
    let registration = Registration { handle, what, state: Mutex::default(), _metering: Metering::begin() };
    let mut all = lock(&REGISTRATIONS);
    all.insert(handle, Arc::new(registration));
    headway_meters::set_listener(Some(raise));
    handle
}

pub fn find(handle: usize) -> Result<Arc<Registration>> {
    lock(&REGISTRATIONS).get(&handle).cloned().ok_or_else(|| refuse(MPI_T_ERR_INVALID_HANDLE))
}

fn all() -> Vec<Arc<Registration>> {
    lock(&REGISTRATIONS).values().cloned().collect()
}

/// Ends a registration. `farewell` is called once none of its other functions can be.
pub fn free(handle: usize, farewell: Option<Hook>) -> Result {
    let mut all = lock(&REGISTRATIONS);
    let registration = all.remove(&handle).ok_or_else(|| refuse(MPI_T_ERR_INVALID_HANDLE))?;
    if all.is_empty() {
        headway_meters::set_listener(None);
    }
    drop(all);
    registration.state().farewell =
        Some(farewell.map(|(callback, word)| (callback, word.expose_provenance())));
    registration.deliver();
    Ok(())
}

pub fn free_all() {
    all().into_iter().for_each(|registration| drop(free(registration.handle, None)));
}

/// Gives the tool the events that have waited for a thread of the program's.
pub fn deliver_waiting() {
    all().iter().for_each(|registration| registration.deliver());
}

fn raise(event: Event) {
    for registration in all() {
        let mut state = registration.state();
        if registration.what == event.what && !state.callbacks.is_empty() && state.farewell.is_none() {
            match state.waiting.len() < BACKLOG && state.waiting.try_reserve(1).is_ok() {
                true => state.waiting.push_back(event),
                false => state.dropped += 1,
            }
        }
        drop(state);
        registration.deliver();
    }
}

impl Registration {
    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn deliver(&self) {
        let safety = if is_engine_thread() { THREAD_SAFE } else { SAFETIES[0] };
        let mut state = self.state();
        if std::mem::replace(&mut state.is_calling, true) {
            return;
        }
        while let Some((_, &(callback, word))) = state.callbacks.range(safety..).next() {
            let (event, on_dropped) = (state.waiting.pop_front(), state.on_dropped);
            let dropped = if event.is_none() { std::mem::take(&mut state.dropped) } else { 0 };
            if event.is_none() && dropped == 0 {
                break;
            }
            drop(state);
            match (&event, on_dropped) {
                (&Some(event), _) => {
                    let instance = Instance { event, abi: callback.abi() };
                    callback.tell_event((&raw const instance).expose_provenance(), self.handle, safety, word);
                }
                (None, Some(on_dropped)) => on_dropped.tell_dropped(dropped, self.handle, safety, word),
                (None, None) => {}
            }
            state = self.state();
        }
        state.is_calling = false;
        let farewell = state.farewell.as_mut().and_then(Option::take);
        if state.farewell.is_some() {
            state.callbacks.clear();
        }
        drop(state);
        if let Some((callback, word)) = farewell {
            callback.tell_freed(self.handle, safety, word);
        }
    }
}

/// What a callback is given.
#[derive(Clone, Copy)]
pub struct Instance {
    pub event: Event,
    /// The callback's.
    pub abi: Abi,
}

pub fn instance(handle: usize) -> Result<Instance> {
    let pointer = std::ptr::with_exposed_provenance::<Instance>(handle);
    // SAFETY: the caller of the export vouches that it is inside the callback that got this handle.
    unsafe { pointer.as_ref() }.copied().ok_or_else(|| refuse(MPI_T_ERR_INVALID_HANDLE))
}
