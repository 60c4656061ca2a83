//! Reads the command line of `mpiexec`. Its single-dash words, flags with two values and `:` between
//! programs are older than any parser of options.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use headway_launch::{BindTo, Plan, Program};

use super::allocation::{self, Allocation, Environment};
use super::flags::{self, Flag};
use super::hosts;

/// What the command line asks for.
#[derive(Debug, PartialEq)]
pub enum Order {
    Run { plan: Plan, redirects: bool },
    Help,
    Version,
}

#[derive(Default)]
struct Parser<'a> {
    words: VecDeque<&'a OsStr>,
    plan: Plan,
    /// The program whose flags are being read.
    program: Program,
    /// The hosts that they name.
    allocation: Option<Allocation>,
    /// Those of each program before it. The first program's serve the others that have none.
    allocations: Vec<Option<Allocation>>,
    /// Variables for every program.
    global: Vec<(OsString, OsString)>,
    ranks_per_host: Option<u32>,
    /// Whether the user has said that this host is the one.
    local: bool,
    leaves_loader: bool,
}

/// The error is one line that gives the cure.
pub fn parse(arguments: &[OsString], environment: Environment) -> Result<Order, String> {
    let mut parser =
        Parser { words: arguments.iter().map(OsString::as_os_str).collect(), ..Parser::default() };
    loop {
        let word = parser.words.pop_front().filter(|&word| word != ":");
        let word = word.ok_or("no program to run; use `mpiexec -n 4 PROGRAM [ARGUMENT...]`")?;
        let more = match word.as_bytes() {
            b"--" => parser.value("--", "a program").map(|command| parser.take_program(command))?,
            [b'-', ..] => match parser.take_flag(word)? {
                Some(request) => return Ok(request),
                None => true,
            },
            _ => parser.take_program(word),
        };
        if !more {
            let redirects = !parser.leaves_loader;
            return parser.finish(environment).map(|plan| Order::Run { plan, redirects });
        }
    }
}

/// Splits at the first `=`.
fn assignment(word: &OsStr) -> (&OsStr, Option<&OsStr>) {
    let mut parts = word.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    (parts.next().unwrap_or(word), parts.next())
}

impl<'a> Parser<'a> {
    /// Takes a program's arguments, and says whether another program follows.
    fn take_program(&mut self, command: &OsStr) -> bool {
        let count = self.words.iter().take_while(|&&word| word != ":").count();
        let arguments = self.words.drain(..count).map(OsStr::to_owned).collect();
        self.plan.programs.push(Program {
            command: command.into(),
            arguments,
            ..std::mem::take(&mut self.program)
        });
        self.allocations.push(self.allocation.take());
        self.words.pop_front().is_some()
    }

    fn take_flag(&mut self, word: &'a OsStr) -> Result<Option<Order>, String> {
        let (name, attached) = match word.as_bytes() {
            [b'-', b'n', b'0'..=b'9', ..] => {
                (OsStr::new("-n"), Some(OsStr::from_bytes(&word.as_bytes()[2..])))
            }
            _ => assignment(word),
        };
        let name = &*name.to_string_lossy();
        let flag = flags::find(name)?;
        let before = self.words.len();
        attached.into_iter().for_each(|value| self.words.push_front(value));
        match flag {
            Flag::Help => return Ok(Some(Order::Help)),
            Flag::Version => return Ok(Some(Order::Version)),
            Flag::Ranks => self.program.ranks = self.count(name)?,
            Flag::RanksPerHost => self.ranks_per_host = Some(self.count(name)?),
            Flag::Export | Flag::Env | Flag::GlobalEnv => self.take_variable(flag, name)?,
            Flag::Directory => self.program.directory = Some(self.value(name, "a directory")?.into()),
            Flag::BindTo => {
                self.plan.bind_to =
                    self.parsed(name, "share, core, hwthread, numa, socket or none", bind_to)?
            }
            Flag::ReportBindings => self.set("HEADWAY_REPORT_PLACEMENT", "on"),
            Flag::TagOutput => self.plan.tag_output = true,
            Flag::Timeout => {
                let limit =
                    self.parsed(name, "a number of seconds, such as 30 or 0.5", headway_settings::seconds)?;
                self.set("HEADWAY_TIMEOUT", limit.as_secs_f64().to_string());
            }
            Flag::Trace => {
                // Ranks may work elsewhere.
                let directory = self.parsed(name, "a directory", |text| std::path::absolute(text).ok())?;
                self.set("HEADWAY_TRACE", directory);
            }
            Flag::Hosts => {
                let hosts = hosts::from_list(&self.value(name, "a list of hosts")?.to_string_lossy())?;
                self.allocation.get_or_insert_default().listed.extend(hosts);
            }
            Flag::HostFile => {
                let hosts = hosts::from_file(self.value(name, "a file")?.as_ref())?;
                self.allocation.get_or_insert_default().filed.extend(hosts);
            }
            Flag::Launcher => {
                let wanted = "fork here (across hosts use `srun --mpi=pmi2` or mpiexec.hydra)";
                self.parsed(name, wanted, |text| (text == "fork").then_some(()))?;
            }
            Flag::Local => self.local = true,
            Flag::NoRedirect => self.leaves_loader = true,
            Flag::Needless => {}
        }
        if self.words.len() > before {
            return Err(format!("{name} takes no value; leave out the `=` and what follows it"));
        }
        Ok(None)
    }

    fn take_variable(&mut self, flag: Flag, name: &str) -> Result<(), String> {
        let form = if flag == Flag::Export { "NAME or NAME=VALUE" } else { "NAME VALUE" };
        let (variable, value) = assignment(self.value(name, form)?);
        if variable.is_empty() || variable.as_bytes().starts_with(b"-") {
            return Err(format!("{name} takes {form}, and {variable:?} is no name"));
        }
        let value = match value {
            Some(value) => value,
            // Ranks inherit every variable anyway.
            None if flag == Flag::Export => return Ok(()),
            None => self.value(name, form)?,
        };
        let global = flag == Flag::GlobalEnv || flag == Flag::Export && self.plan.programs.is_empty();
        let list = if global { &mut self.global } else { &mut self.program.environment };
        list.push((variable.into(), value.into()));
        Ok(())
    }

    fn set(&mut self, variable: &str, value: impl Into<OsString>) {
        self.global.push((variable.into(), value.into()));
    }

    fn value(&mut self, name: &str, wanted: &str) -> Result<&'a OsStr, String> {
        self.words.pop_front().ok_or_else(|| format!("{name} must be followed by {wanted}"))
    }

    fn parsed<T>(
        &mut self,
        name: &str,
        wanted: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<T, String> {
        let word = self.value(name, wanted)?;
        word.to_str().and_then(parse).ok_or_else(|| format!("{name} takes {wanted}, not {word:?}"))
    }

    fn count(&mut self, name: &str) -> Result<u32, String> {
        self.parsed(name, "a number of ranks, 1 or more", count)
    }

    fn finish(mut self, environment: Environment) -> Result<Plan, String> {
        let local = self.local || self.allocations.iter().any(Option::is_some);
        if !local {
            allocation::check_scheduler(environment)?;
        }
        let alone = self.plan.programs.len() == 1;
        let scheduled =
            environment("SLURM_NTASKS").and_then(|text| count(text.to_str()?)).filter(|_| alone && !local);
        for (program, own) in self.plan.programs.iter_mut().zip(&self.allocations) {
            program.environment.splice(..0, self.global.iter().cloned());
            let asked = Some(program.ranks).filter(|&ranks| ranks > 0).or(self.ranks_per_host);
            program.ranks = match own.as_ref().or(self.allocations[0].as_ref()) {
                Some(allocation) => allocation.ranks(asked)?,
                None => asked.or(scheduled).unwrap_or(1),
            };
        }
        Ok(self.plan)
    }
}

fn count(text: &str) -> Option<u32> {
    text.trim().parse().ok().filter(|&count| count > 0)
}

fn bind_to(text: &str) -> Option<BindTo> {
    let text = text.trim().to_ascii_lowercase();
    // Open MPI's qualifiers ask for what always happens.
    match text.trim_end_matches(":overload-allowed").trim_end_matches(":if-supported") {
        "share" => Some(BindTo::Share),
        "core" => Some(BindTo::Core),
        "hwthread" => Some(BindTo::Thread),
        "numa" => Some(BindTo::Numa),
        "socket" | "package" => Some(BindTo::Socket),
        "none" => Some(BindTo::None),
        _ => None,
    }
}
