//! Checks a plan before any process exists, so that a mistake gets one line and not one from each rank.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use headway_settings::{Progress, Settings};
use rustix::fs::{Access, access};

use super::failure::{CANNOT_RUN, Failure, NOT_FOUND, USAGE};
use crate::cpus::binding::{self, Binding};
use crate::cpus::{self, topology};
use crate::part::Part;
use crate::{Input, Plan, Program, Tool};

/// The most ranks that one launcher starts on its host.
const MAX_RANKS: u64 = 1 << 16;

/// The ranks of a plan that start here, fit to run.
pub(super) struct Prepared<'a> {
    pub(super) plan: &'a Plan,
    pub(super) ranks: Vec<Rank>,
    /// The settings of the first program, which speak for the job.
    pub(super) settings: Settings,
    /// The CPUs that the launcher was given.
    pub(super) pool: Vec<usize>,
}

pub(super) struct Rank {
    pub(super) part: Part,
    pub(super) appnum: usize,
    pub(super) binding: Binding,
    /// The file to run, and its arguments from the 0th.
    pub(super) command: Rc<(PathBuf, Vec<OsString>)>,
}

/// Checks what is the same on every host, and returns the settings of each program.
pub(super) fn check(plan: &Plan) -> Result<Vec<Settings>, Failure> {
    if let Input::Rank(rank) = plan.streams.input
        && u64::from(rank) >= plan.size()
    {
        return Err(Failure::new(
            USAGE,
            format!("there is no rank {rank} to read the input; name a lower one"),
        ));
    }
    let settings = |program: &Program| {
        let variables =
            HashMap::<_, _>::from_iter(std::env::vars_os().chain(program.environment.iter().cloned()));
        Settings::from_variables(variables).map_err(|error| Failure::new(USAGE, error))
    };
    plan.programs.iter().map(settings).collect()
}

impl<'a> Prepared<'a> {
    /// For one `part` of the job, or else all of it.
    pub(super) fn new(plan: &'a Plan, part: Option<Part>) -> Result<Self, Failure> {
        let size = part.as_ref().map_or(plan.size(), |part| part.local_size as u64);
        if !(1..=MAX_RANKS).contains(&size) {
            return Err(Failure::new(USAGE, format!("cannot start {size} ranks; ask for 1 to {MAX_RANKS}")));
        }
        let (local_size, usage) = (size as usize, |problem: String| Failure::new(USAGE, problem));
        let (given, mut settings) = (cpus::of_thread(), check(plan)?);
        let pool = plan.placement.cpus.clone().unwrap_or_else(|| given.clone());
        binding::check_within(&pool, &given).map_err(usage)?;
        for settings in &settings {
            if let Progress::Dedicated(named) = &settings.progress {
                cpus::check_named(named, &pool)
                    .map_err(|error| usage(format!("HEADWAY_PROGRESS: {error}")))?;
            }
        }
        let settings = settings.swap_remove(0);
        let (located, usable) = (topology::locate(&pool), cpus::within_quota(pool.len()));
        let bindings = binding::divide(&located, usable, local_size, &plan.placement, &settings.progress)
            .map_err(usage)?;

        let whole =
            || (0..local_size).map(|rank| Part { rank, host: 0, local_rank: rank, local_size }).collect();
        let ends = Vec::from_iter(plan.programs.iter().scan(0, |end, program| {
            *end += program.ranks as usize;
            Some(*end)
        }));
        let (mut commands, mut ranks) = (HashMap::new(), Vec::new());
        for part in part.map_or_else(whole, |part| vec![part]) {
            let appnum = ends.partition_point(|&end| end <= part.rank);
            let names_it = |tool: &Tool| tool.ranks.iter().any(|ranks| ranks.contains(&(part.rank as u32)));
            let tool = plan.tools.iter().position(names_it);
            let command = match commands.entry((appnum, tool)) {
                Entry::Occupied(known) => Rc::clone(known.get()),
                Entry::Vacant(new) => new
                    .insert(Rc::new(command(&plan.programs[appnum], tool.map(|tool| &plan.tools[tool]))?))
                    .clone(),
            };
            ranks.push(Rank { appnum, binding: bindings[part.local_rank].clone(), command, part });
        }
        Ok(Self { plan, ranks, settings, pool })
    }

    /// The number of each rank's program.
    pub(super) fn appnums(&self) -> impl Iterator<Item = usize> {
        self.ranks.iter().map(|rank| rank.appnum)
    }
}

fn command(program: &Program, tool: Option<&Tool>) -> Result<(PathBuf, Vec<OsString>), Failure> {
    let file = find(&program.command, program)?;
    // A relative name would mislead a program that works elsewhere.
    let is_plain = program.directory.is_none() && program.search.is_empty() && tool.is_none();
    let name = if is_plain { program.command.clone() } else { file.clone().into() };
    let own = [&[name], &program.arguments[..]].concat();
    let Some(tool) = tool else { return Ok((file, own)) };
    let words =
        [std::slice::from_ref(&tool.command), &tool.arguments[..], &interpreter(&file), &own].concat();
    Ok((find(&tool.command, program)?, words))
}

/// What the kernel would put before the name of a script. A debugger does not take scripts.
fn interpreter(file: &Path) -> Vec<OsString> {
    let mut start = Vec::new();
    let _ = File::open(file).and_then(|file| file.take(256).read_to_end(&mut start));
    let line = start.strip_prefix(b"#!").and_then(|rest| rest.split(|&byte| byte == b'\n').next());
    let words = line.into_iter().flat_map(|line| line.trim_ascii().splitn(2, u8::is_ascii_whitespace));
    words.map(|word| OsStr::from_bytes(word.trim_ascii()).to_owned()).collect()
}

/// Finds a command's file: a bare name in the program's own folders and `PATH`, and then anything in its working
/// directory or the launcher's.
fn find(command: &OsStr, program: &Program) -> Result<PathBuf, Failure> {
    if let Some(directory) = &program.directory {
        access(directory.join("."), Access::EXEC_OK).map_err(|error| {
            Failure::new(
                USAGE,
                format!("cannot work in {directory:?}: {error}; name a directory that exists"),
            )
        })?;
    }
    let bare = !command.as_bytes().contains(&b'/');
    let path = program.variable("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    let searched = program.search.iter().cloned().chain(std::env::split_paths(&path)).filter(|_| bare);
    let folders = searched.chain(program.directory.clone()).chain([".".into()]);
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
