//! Checks a plan before any process exists, so that a mistake gets one line and not one from each rank.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use headway_settings::{Progress, Settings};
use rustix::fs::{Access, access};

use super::failure::{CANNOT_RUN, Failure, NOT_FOUND, USAGE};
use crate::cpus::binding::{self, Binding};
use crate::cpus::{self, topology};
use crate::{Plan, Program};

/// The most ranks that one launcher starts.
const MAX_RANKS: u64 = 1 << 16;

/// A plan that is fit to run.
pub(super) struct Prepared<'a> {
    pub(super) plan: &'a Plan,
    /// The file that each program's command stands for.
    pub(super) files: Vec<PathBuf>,
    /// The settings of the first program, which speak for the job.
    pub(super) settings: Settings,
    /// The CPUs that the launcher was given.
    pub(super) pool: Vec<usize>,
    /// One for each rank.
    pub(super) bindings: Vec<Binding>,
}

impl<'a> Prepared<'a> {
    pub(super) fn new(plan: &'a Plan) -> Result<Self, Failure> {
        let size = plan.programs.iter().map(|program| u64::from(program.ranks)).sum::<u64>();
        if !(1..=MAX_RANKS).contains(&size) {
            return Err(Failure::new(USAGE, format!("cannot start {size} ranks; ask for 1 to {MAX_RANKS}")));
        }
        let pool = cpus::of_thread();
        let (mut files, mut first) = (Vec::new(), None);
        for program in &plan.programs {
            let variables =
                HashMap::from_iter(std::env::vars_os().chain(program.environment.iter().cloned()));
            files.push(find(program, &variables)?);
            let settings = Settings::from_variables(variables).map_err(|error| Failure::new(USAGE, error))?;
            if let Progress::Dedicated(named) = &settings.progress {
                cpus::check_named(named, &pool)
                    .map_err(|error| Failure::new(USAGE, format!("HEADWAY_PROGRESS: {error}")))?;
            }
            first.get_or_insert(settings);
        }
        let settings = first.unwrap_or_default();
        let usable = cpus::within_quota(pool.len());
        let bindings = binding::divide(
            &topology::locate(&pool),
            usable,
            size as usize,
            plan.bind_to,
            &settings.progress,
        );
        Ok(Self { plan, files, settings, pool, bindings })
    }

    /// The number of each rank's program.
    pub(super) fn appnums(&self) -> impl Iterator<Item = usize> {
        let programs = self.plan.programs.iter().enumerate();
        programs.flat_map(|(appnum, program)| std::iter::repeat_n(appnum, program.ranks as usize))
    }
}

/// Finds a program's file: a bare name in `PATH`, and then anything in the program's working directory or
/// the launcher's.
fn find(program: &Program, variables: &HashMap<OsString, OsString>) -> Result<PathBuf, Failure> {
    let command = &program.command;
    if let Some(directory) = &program.directory {
        access(directory.join("."), Access::EXEC_OK).map_err(|error| {
            Failure::new(
                USAGE,
                format!("cannot work in {directory:?}: {error}; name a directory that exists"),
            )
        })?;
    }
    let bare = !command.as_bytes().contains(&b'/');
    let path = variables.get(OsStr::new("PATH")).map_or(OsStr::new("/usr/bin:/bin"), OsString::as_os_str);
    let folders =
        std::env::split_paths(path).filter(|_| bare).chain(program.directory.clone()).chain([".".into()]);
    let mut existing = folders
        .map(|folder| folder.join(command))
        .filter(|file| file.is_file() || !bare && file.exists())
        .peekable();
    if existing.peek().is_none() {
        let places = if bare { " in PATH or the working directory" } else { "" };
        return Err(Failure::new(
            NOT_FOUND,
            format!("program {command:?} not found{places}; check its name and path"),
        ));
    }
    let runnable = |file: &Path| file.is_file() && access(file, Access::EXEC_OK).is_ok();
    let file = existing.find(|file| runnable(file)).ok_or_else(|| {
        Failure::new(
            CANNOT_RUN,
            format!("{command:?} is not an executable file; name a program, or `chmod +x` it"),
        )
    })?;
    Ok(std::path::absolute(file)?)
}
