//! A launcher that offers PMIx, such as `srun --mpi=pmix` or Open MPI's `mpirun`.
//!
//! No barrier collects values: a rank fetches each from the host of the peer that it needs.

mod library;

use std::collections::HashMap;
use std::ffi::c_int;
use std::sync::{PoisonError, RwLock};

use super::launcher::{Kind, Launcher, Welcome};
use crate::LaunchError;
use crate::pmi::mapping::Mapping;
use library::{ANY_RANK, Directive, Found, Library, NOT_FOUND, TIMED_OUT, WHOLE_JOB};

/// A variable that each rank has, and its launcher has not.
pub(super) const RANK: &str = "PMIX_RANK";

pub(super) struct Pmix {
    library: Library,
    /// Held by each call that finalizing must wait for.
    is_open: RwLock<bool>,
}

impl Pmix {
    pub(super) fn connect() -> Result<(Self, Welcome), LaunchError> {
        // The library's thread is to get no signal of the program's, and its start-up needs much stack.
        let thread = headway_sync::spawn_thread("headway-pmix", Self::start);
        let started = thread.map_err(|error| LaunchError::Pmix(error.to_string()))?.join();
        started.unwrap_or_else(|_| Err(LaunchError::Pmix("it ended the thread that started it".into())))
    }

    fn start() -> Result<(Self, Welcome), LaunchError> {
        let pmix = Self { library: Library::start().map_err(LaunchError::Pmix)?, is_open: RwLock::new(true) };
        let rank = pmix.library.rank();
        let size = pmix.number(WHOLE_JOB, "pmix.job.size").filter(|&size| rank < size);
        let size = size.ok_or_else(|| LaunchError::Pmix("it knows no size of the job".into()))?;
        let mapped = pmix.text(WHOLE_JOB, "pmix.anlmap").and_then(|text| Mapping::parse(&text, size));
        // Open MPI 4 gives the numbers only of this host's ranks, and its own names for the hosts of all.
        let mut numbers = HashMap::new();
        let mut by_name = |rank| {
            let next = numbers.len() as u32;
            Some(*numbers.entry(pmix.text(rank, "pmix.hname")?).or_insert(next))
        };
        let hosts = mapped.or_else(|| (0..size).map(|rank| pmix.number(rank, "pmix.nodeid")).collect());
        let hosts = hosts.or_else(|| (0..size).map(&mut by_name).collect());
        let welcome = Welcome {
            rank,
            hosts: hosts.unwrap_or_else(|| (0..size).collect()),
            name: pmix.library.namespace(),
            appnum: pmix.number(rank, "pmix.appnum").unwrap_or(0),
            launcher_pid: crate::supervisor::nearest_ancestor_without(RANK),
            kind: Kind::Other,
        };
        Ok((pmix, welcome))
    }

    /// Something that the launcher has said of a rank or the job.
    fn number(&self, rank: u32, key: &str) -> Option<u32> {
        match self.call(key, |library| library.get(rank, key, &[Directive::Optional])) {
            Ok(Found::Number(number)) => Some(number),
            _ => None,
        }
    }

    fn text(&self, rank: u32, key: &str) -> Option<String> {
        match self.library.get(rank, key, &[Directive::Optional]) {
            Ok(Found::Bytes(text)) => String::from_utf8(text).ok(),
            _ => None,
        }
    }

    fn call<T>(&self, what: &str, call: impl FnOnce(&Library) -> Result<T, c_int>) -> Result<T, LaunchError> {
        let is_open = self.is_open.read().unwrap_or_else(PoisonError::into_inner);
        is_open.then_some(()).ok_or(LaunchError::Finalized)?;
        call(&self.library).map_err(|status| self.refusal(what, status))
    }

    fn refusal(&self, request: &str, status: c_int) -> LaunchError {
        LaunchError::Refused { request: request.into(), reply: self.library.describe(status) }
    }

    /// What has been fetched of a rank is kept, and may be older than the value that is wanted.
    fn fetch(
        &self,
        from: Option<u32>,
        key: &str,
        patience: &[Directive],
    ) -> Result<Option<Vec<u8>>, LaunchError> {
        self.call(key, |library| {
            for directives in [patience, &[patience, &[Directive::Refresh]].concat()] {
                match library.get(from.unwrap_or(ANY_RANK), key, directives) {
                    Ok(Found::Bytes(bytes)) => return Ok(Some(bytes)),
                    Ok(_) | Err(NOT_FOUND) => {}
                    Err(TIMED_OUT) => break,
                    Err(status) => return Err(status),
                }
            }
            Ok(None)
        })
    }
}

impl Launcher for Pmix {
    fn put(&self, key: &str, value: &[u8]) -> Result<(), LaunchError> {
        self.call(key, |library| library.put(key, value))
    }

    fn post(&self, key: &str, value: &[u8]) -> Result<(), LaunchError> {
        self.call(key, |library| library.put(key, value).and_then(|()| library.commit()))
    }

    fn get(&self, from: Option<u32>, key: &str) -> Result<Option<Vec<u8>>, LaunchError> {
        self.fetch(from, key, &[])
    }

    fn find(&self, from: Option<u32>, key: &str) -> Result<Option<Vec<u8>>, LaunchError> {
        self.fetch(from, key, &[Directive::Seconds(1)])
    }

    fn barrier(&self) -> Result<(), LaunchError> {
        self.call("fence", |library| library.commit().and_then(|()| library.fence()))
    }

    fn finalize(&self) -> Result<(), LaunchError> {
        *self.is_open.write().unwrap_or_else(PoisonError::into_inner) = false;
        self.library.finalize().map_err(|status| self.refusal("finalize", status))
    }

    fn abort(&self, code: i32, _: Option<&str>) -> Result<(), LaunchError> {
        let status = crate::abort_status(code).into();
        self.library.abort(status).map_err(|status| self.refusal("abort", status))
    }

    fn universe_size(&self) -> Option<u32> {
        self.number(WHOLE_JOB, "pmix.univ.size")
    }
}
