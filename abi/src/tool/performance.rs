//! A tool's handles to performance variables. Each has a value of its own, taken from the process's meters.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard};

use headway_meters::Meter;

use super::catalogue::Variable;
use super::{Metering, new_handle, refresh_meters, refuse};
use crate::prelude::*;

/// `MPI_T_PVAR_ALL_HANDLES`.
pub const ALL_HANDLES: usize = 1;

static STATE: Mutex<State> = Mutex::new(State { sessions: BTreeSet::new(), gauges: BTreeMap::new() });

pub struct State {
    sessions: BTreeSet<usize>,
    gauges: BTreeMap<usize, Gauge>,
}

/// What one handle measures.
pub struct Gauge {
    session: usize,
    pub variable: Variable,
    pub value: u64,
    pub is_started: bool,
    /// The meter's count when `value` was last brought up to date.
    seen: u64,
    _metering: Metering,
}

impl Gauge {
    pub fn set_started(&mut self, is_started: bool) {
        self.is_started = is_started;
        if is_started && self.variable.is_peak() {
            self.value = self.value.max(self.seen);
        }
    }

    /// Back to the value that the standard starts its class with.
    pub fn reset(&mut self) {
        self.value = if self.variable.is_level() || self.variable.is_peak() { self.seen } else { 0 };
    }
}

/// The state, with every value up to date.
///
/// Turning the meters on or off may run a tool's callback, so no [`Metering`] begins or ends while this is held.
pub fn state() -> MutexGuard<'static, State> {
    refresh_meters();
    let mut state = lock(&STATE);
    let readings = Vec::from_iter(Meter::ALL.iter().map(|meter| (meter.take_peak(), meter.value())));
    for gauge in state.gauges.values_mut() {
        let (peak, now) = readings[gauge.variable.meter as usize];
        gauge.value = match gauge.is_started {
            _ if gauge.variable.is_level() => now,
            true if gauge.variable.is_peak() => gauge.value.max(peak),
            true => gauge.value.wrapping_add(now - gauge.seen),
            false => gauge.value,
        };
        gauge.seen = now;
    }
    state
}

impl State {
    pub fn add_session(&mut self) -> usize {
        let handle = new_handle();
        self.sessions.insert(handle);
        handle
    }

    pub fn require(&self, session: usize) -> Result {
        self.sessions.contains(&session).then_some(()).ok_or_else(|| refuse(MPI_T_ERR_INVALID_SESSION))
    }

    /// Removes the sessions that are `chosen`, and returns their gauges.
    pub fn remove_sessions(&mut self, chosen: impl Fn(usize) -> bool) -> Vec<(usize, Gauge)> {
        self.sessions.retain(|&session| !chosen(session));
        self.gauges.extract_if(.., |_, gauge| chosen(gauge.session)).collect()
    }

    pub fn add(&mut self, session: usize, variable: Variable, metering: Metering) -> usize {
        let (seen, is_started) = (variable.meter.value(), variable.is_level());
        let mut gauge = Gauge { session, variable, value: 0, is_started, seen, _metering: metering };
        gauge.reset();
        let handle = new_handle();
        self.gauges.insert(handle, gauge);
        handle
    }

    pub fn get(&mut self, session: usize, handle: usize) -> Result<&mut Gauge> {
        self.require(session)?;
        let gauge = self.gauges.get_mut(&handle).filter(|gauge| gauge.session == session);
        gauge.ok_or_else(|| refuse(MPI_T_ERR_INVALID_HANDLE))
    }

    pub fn remove(&mut self, session: usize, handle: usize) -> Result<Option<Gauge>> {
        self.get(session, handle)?;
        Ok(self.gauges.remove(&handle))
    }

    /// Changes one gauge or all of a session. A level is passed over among all, and is otherwise the `refusal`.
    pub fn change(&mut self, session: usize, handle: usize, refusal: c_int, how: fn(&mut Gauge)) -> Result {
        if handle != ALL_HANDLES {
            let gauge = self.get(session, handle)?;
            return (!gauge.variable.is_level()).then(|| how(gauge)).ok_or_else(|| refuse(refusal));
        }
        self.require(session)?;
        let is_meant = |gauge: &&mut Gauge| gauge.session == session && !gauge.variable.is_level();
        self.gauges.values_mut().filter(is_meant).for_each(how);
        Ok(())
    }
}
