//! The programs of a spawn, and how its root starts them.

use std::ffi::{OsStr, OsString};
use std::future::poll_fn;
use std::path::{Path, PathBuf};
use std::task::Poll;

use futures_lite::future::or;
use headway_launch::{Children, SpawnState};

use super::handshake::{self, Card};
use super::work::Stop;
use crate::error::{Result, error};
use crate::process::Process;

/// A program to [spawn](crate::Communicator::spawn), and how many ranks run it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Program(headway_launch::Program);

impl Program {
    /// `command` is a path, or a name to look for in `PATH` and then in the working directory.
    pub fn new(command: impl Into<OsString>, ranks: u32) -> Self {
        Self(headway_launch::Program { ranks, command: command.into(), ..Default::default() })
    }

    /// Adds arguments.
    pub fn arguments(mut self, arguments: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.0.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// Sets a variable in its environment, which is otherwise the root's.
    pub fn variable(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.0.environment.push((name.into(), value.into()));
        self
    }

    /// Sets its working directory.
    pub fn directory(mut self, directory: impl Into<PathBuf>) -> Self {
        self.0.directory = Some(directory.into());
        self
    }

    /// Looks for the command first in `path`, a list of directories in the form of `PATH`.
    pub fn search(mut self, path: impl AsRef<OsStr>) -> Self {
        let places = std::env::split_paths(&path).map(|folder| folder.join(&self.0.command));
        let found = places.filter_map(|file| std::path::absolute(file).ok()).find(|file| Path::is_file(file));
        self.0.command = found.map_or(self.0.command, Into::into);
        self
    }
}

pub(super) fn processes(programs: &[Program]) -> usize {
    programs.iter().map(|program| program.0.ranks as usize).sum()
}

/// The root's part: starts the programs, and trades `cards` with them unless `stop` comes first.
pub(super) async fn start(
    process: &Process,
    programs: Vec<Program>,
    cards: &[Card],
    stop: impl Future<Output = Stop>,
) -> Result<Vec<Card>, Stop> {
    let job = process.engine.job().ok_or_else(|| error!(Spawn, "a simulated rank cannot spawn"))?;
    // It stays open until the children are gone: one that found it closed would end the whole job.
    let here = process.engine.place();
    let parents = here.filter(|_| cards.iter().all(|card| card.place == here));
    let port = process.ports.open_for(&process.engine, here, parents)?;
    let children = job.spawn(programs.into_iter().map(|program| program.0).collect(), port.name.as_bytes());
    let met = handshake::accept(&process.engine, &port.port, cards, or(stop, ended(&children))).await;
    if met.is_ok() {
        children.keep();
    } else {
        children.cancel();
        ended(&children).await;
    }
    met
}

/// Ready when no process is left, with what that means for a spawn that still waits.
async fn ended(children: &Children) -> Stop {
    let cause = poll_fn(|task| match children.state(task.waker()) {
        SpawnState::Starting | SpawnState::Running => Poll::Pending,
        SpawnState::Failed(cause) => Poll::Ready(cause),
        SpawnState::Ended => Poll::Ready("the new processes ended before they had started MPI".to_owned()),
    });
    error!(Spawn, "{}", cause.await).into()
}
