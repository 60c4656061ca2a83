//! Reads the command line of `mpiexec`. Its single-dash words, flags with two values and `:` between
//! programs are older than any parser of options.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use headway_launch::{Input, Pattern, Program, Tool};

use super::allocation::Allocation;
use super::flags::{self, Flag, Scope};
use super::hosts;
use super::mapping::{self, Mapping, count};
use super::request::Request;
use super::scheduler::{self, Environment};
use super::words::Words;

/// What the command line asks for.
pub enum Order {
    Run(Box<Request>),
    Help,
    Version,
}

#[derive(Default)]
struct Parser {
    words: Words,
    request: Request,
    /// The program whose flags are being read.
    program: Program,
    /// The hosts that they name.
    allocation: Option<Allocation>,
    /// Whether it is to get all variables, whatever the job's flags say.
    inherits_all: bool,
    /// The programs that leave it to the job's flags which variables they get.
    deferring: Vec<usize>,
}

/// Variables of Hydra's that stand for a flag.
const VARIABLES: [(&str, &str); 2] = [("MPIEXEC_TIMEOUT", "--timeout"), ("MPIEXEC_UNIVERSE_SIZE", "-usize")];

/// The error is one line that gives the cure.
pub fn parse(arguments: &[OsString], environment: Environment) -> Result<Order, String> {
    let mut parser = Parser { words: Words::new(arguments), ..Parser::default() };
    for (variable, flag) in VARIABLES {
        if let Some(value) = scheduler::text(environment, variable).filter(|value| value != "-1") {
            parser.words.put_back(value);
            parser.take(flags::find(flag)?, variable)?;
        }
    }
    match parser.take_all() {
        Ok(Some(order)) => Ok(order),
        Ok(None) => Ok(Order::Run(Box::new(parser.request))),
        Err(problem) => Err(parser.words.locate(problem)),
    }
}

/// Splits at the first `=`.
fn assignment(word: &OsStr) -> (&OsStr, Option<&OsStr>) {
    let mut parts = word.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    (parts.next().unwrap_or(word), parts.next())
}

impl Parser {
    fn take_all(&mut self) -> Result<Option<Order>, String> {
        let mut awaits_program = true;
        while let Some(word) = self.words.next().filter(|word| word != ":") {
            match word.as_bytes() {
                b"--" => {
                    awaits_program =
                        self.value("--", "a program").map(|command| self.take_program(command))?
                }
                [b'-', ..] => match self.take_flag(&word)? {
                    None => awaits_program = false,
                    order => return Ok(order),
                },
                _ => awaits_program = self.take_program(word),
            }
        }
        // Flags for the whole job may follow a file of programs.
        let is_whole = !awaits_program && self.words.len() == 0 && self.program == Program::default();
        match self.request.allocations.first_mut().filter(|_| is_whole) {
            Some(first) => *first = first.take().or(self.allocation.take()),
            None => return Err("no program to run; use `mpiexec -n 4 PROGRAM [ARGUMENT...]`".into()),
        }
        for &program in &self.deferring {
            self.request.plan.programs[program].inherited.clone_from(&self.request.common.inherited);
        }
        Ok(None)
    }

    /// Takes a program's arguments, and says whether more must follow.
    fn take_program(&mut self, command: OsString) -> bool {
        let (arguments, more) = self.words.arguments();
        let program = Program { command, arguments, ..std::mem::take(&mut self.program) };
        if !std::mem::take(&mut self.inherits_all) && program.inherited.is_none() {
            self.deferring.push(self.request.plan.programs.len());
        }
        self.request.plan.programs.push(program);
        self.request.allocations.push(self.allocation.take());
        more
    }

    fn take_flag(&mut self, word: &OsStr) -> Result<Option<Order>, String> {
        let (name, attached) = match word.as_bytes() {
            [b'-', b'n', b'0'..=b'9', ..] => {
                (OsStr::new("-n"), Some(OsStr::from_bytes(&word.as_bytes()[2..])))
            }
            [b'-', b'n', b'p', b'0'..=b'9', ..] => {
                (OsStr::new("-np"), Some(OsStr::from_bytes(&word.as_bytes()[3..])))
            }
            _ => assignment(word),
        };
        let name = &*name.to_string_lossy();
        let (flag, before) = (flags::find(name)?, self.words.len());
        attached.into_iter().for_each(|value| self.words.put_back(value));
        match flag {
            Flag::Help => return Ok(Some(Order::Help)),
            Flag::Version => return Ok(Some(Order::Version)),
            Flag::Config => {
                let path = self.value(name, "a file")?;
                return self.words.include(path.as_ref()).map(|()| None);
            }
            _ => self.take(flag, name)?,
        }
        if self.words.len() > before {
            return Err(format!("{name} takes no value; leave out the `=` and what follows it"));
        }
        Ok(None)
    }

    fn take(&mut self, flag: Flag, name: &str) -> Result<(), String> {
        match flag {
            Flag::Ranks => self.program.ranks = self.count(name)?,
            Flag::RanksPerHost => self.request.mapping.ranks_per_host = Some(self.count(name)?),
            Flag::Export => {
                let scope = if self.request.plan.programs.is_empty() { Scope::Job } else { Scope::Program };
                self.take_variable(scope, name, true)?;
            }
            Flag::Env(scope) => self.take_variable(scope, name, false)?,
            Flag::EnvList(scope) => {
                let list = self.value(name, "names, with commas between them")?;
                let names = list.as_bytes().split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
                self.scope(scope)
                    .inherited
                    .get_or_insert_default()
                    .extend(names.map(|name| OsStr::from_bytes(name).into()));
            }
            Flag::EnvNone(scope) => self.scope(scope).inherited = Some(Vec::new()),
            Flag::EnvAll(scope) => {
                self.scope(scope).inherited = None;
                self.inherits_all |= scope == Scope::Program;
            }
            Flag::Directory(scope) => {
                self.scope(scope).directory = Some(self.value(name, "a directory")?.into())
            }
            Flag::Path(scope) => {
                let folders = self.value(name, "directories, with colons between them")?;
                self.scope(scope).search.extend(std::env::split_paths(&folders));
            }
            Flag::MapBy => self.map(name, mapping::MAP_BY, Mapping::map_by)?,
            Flag::RankBy => self.map(name, mapping::RANK_BY, Mapping::rank_by)?,
            Flag::BindTo => self.map(name, mapping::BIND_TO, Mapping::bind_to)?,
            Flag::RanksPerSocket => self.map(name, "a number of ranks", |mapping, count| {
                mapping.map_by(&format!("ppr:{count}:socket"))
            })?,
            Flag::Width => {
                self.request.mapping.placement.width = Some(self.parsed(name, "a number of cores", count)?)
            }
            Flag::Cpus => {
                self.request.mapping.placement.cpus =
                    Some(self.parsed(name, "CPUs, such as 0-3,8", headway_settings::cores)?)
            }
            Flag::CountThreads => self.request.mapping.placement.counts_threads = true,
            Flag::Oversubscribe(may) => self.request.mapping.placement.oversubscribe = Some(may),
            Flag::ReportBindings => self.set("HEADWAY_REPORT_PLACEMENT", "on"),
            Flag::TagOutput => self.request.plan.streams.tag = Some(Pattern::around_rank("[", 0, "] ")),
            Flag::TagPattern => self.request.plan.streams.tag = Some(self.pattern(name)?),
            Flag::OutputPattern(stream) => {
                self.request.plan.streams.files[stream] = Some(self.pattern(name)?)
            }
            Flag::OutputFolder => self.take_output_folder(name)?,
            Flag::Output => self.take_output(name)?,
            Flag::MergeErrors => self.request.plan.streams.merged = true,
            Flag::Input => {
                self.request.plan.streams.input = self.parsed(name, "a rank, all or none", input)?
            }
            Flag::Universe => {
                let read = |text: &str| match &*text.trim().to_ascii_lowercase() {
                    "system" => Some((None, true)),
                    "infinite" => Some((None, false)),
                    text => {
                        count(text).filter(|&size| size <= i32::MAX as u32).map(|size| (Some(size), false))
                    }
                };
                (self.request.plan.universe, self.request.fits_universe) =
                    self.parsed(name, "a number of ranks, SYSTEM or INFINITE", read)?;
            }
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
            Flag::Tool => {
                let read = |text: &str| text.split(';').map(tool).collect::<Option<Vec<_>>>();
                let tools = self.parsed(name, "a command and ranks, such as 'valgrind -q:0,2-3'", read)?;
                self.request.plan.tools.extend(tools);
            }
            Flag::Interface => {
                let interface = self.value(name, "a network interface")?;
                self.request.for_hydra.extend(["-iface".into(), interface.clone()]);
                self.set("HEADWAY_INTERFACE", interface);
            }
            Flag::Hosts => {
                let hosts = hosts::from_list(&self.value(name, "a list of hosts")?.to_string_lossy())?;
                self.allocation.get_or_insert_default().listed.extend(hosts);
            }
            Flag::HostFile => {
                let hosts = hosts::from_file(self.value(name, "a file")?.as_ref())?;
                self.allocation.get_or_insert_default().filed.extend(hosts);
            }
            Flag::Hydra(flag) => {
                let value = self.value(name, "a name")?;
                self.request.for_hydra.extend([flag.into(), value]);
            }
            Flag::Mca => self.take_parameter(name)?,
            Flag::Local => self.request.local = true,
            Flag::NoRedirect => self.request.leaves_loader = true,
            Flag::Short(words) => {
                self.words.put_back(words[1]);
                self.take(flags::find(words[0])?, name)?;
            }
            Flag::Foreign(values) => {
                (0..values).try_for_each(|_| self.value(name, "a value").map(drop))?;
                self.request.passed_over.push(name.into());
            }
            Flag::Refused(cure) => return Err(format!("Headway cannot honour {name}; {cure}")),
            Flag::Needless | Flag::Help | Flag::Version | Flag::Config => {}
        }
        Ok(())
    }

    fn scope(&mut self, scope: Scope) -> &mut Program {
        if scope == Scope::Job { &mut self.request.common } else { &mut self.program }
    }

    /// With `exports`, a name alone passes on the launcher's own value.
    fn take_variable(&mut self, scope: Scope, name: &str, exports: bool) -> Result<(), String> {
        let form = if exports { "NAME or NAME=VALUE" } else { "NAME VALUE" };
        let word = self.value(name, form)?;
        let (variable, value) = assignment(&word);
        if variable.is_empty() || variable.as_bytes().starts_with(b"-") {
            return Err(format!("{name} takes {form}, and {variable:?} is no name"));
        }
        let value = match value {
            Some(value) => Some(value.into()),
            None if exports => std::env::var_os(variable),
            None => Some(self.value(name, form)?),
        };
        self.scope(scope).environment.extend(value.map(|value| (variable.into(), value)));
        Ok(())
    }

    /// One of Open MPI's parameters. A few are flags by another name.
    fn take_parameter(&mut self, name: &str) -> Result<(), String> {
        let parameter = self.value(name, "NAME VALUE")?.to_string_lossy().into_owned();
        let flag = match &*parameter.replace("_default_", "_base_") {
            "rmaps_base_mapping_policy" => Flag::MapBy,
            "rmaps_base_ranking_policy" => Flag::RankBy,
            "hwloc_base_binding_policy" => Flag::BindTo,
            "hwloc_base_cpu_set" | "hwloc_base_cpu_list" => Flag::Cpus,
            "orte_base_hostfile" | "prte_base_hostfile" => Flag::HostFile,
            "rmaps_rank_file_path" | "orte_rankfile" => flags::find("--rankfile")?,
            _ => Flag::Foreign(1),
        };
        self.take(flag, &format!("{name} {}", parameter.escape_debug()))
    }

    /// `DIRECTORY[:nocopy,nojobid]`, as in Open MPI 4.
    fn take_output_folder(&mut self, name: &str) -> Result<(), String> {
        let mut folder = self.value(name, "a directory")?.into_vec();
        let (mut copied, mut job) = (true, "1/rank.");
        while let Some(at) = folder.iter().rposition(|byte| b":,".contains(byte)) {
            match &*folder[at + 1..].to_ascii_lowercase() {
                b"nocopy" => copied = false,
                b"nojobid" => job = "rank.",
                _ => break,
            }
            folder.truncate(at);
        }
        self.request.output_folder = Some(Path::new(&OsString::from_vec(folder)).join(job).into());
        self.request.plan.streams.copied = copied;
        Ok(())
    }

    /// Open MPI 5's list of what to do with output.
    fn take_output(&mut self, name: &str) -> Result<(), String> {
        let wanted = "tag, merge, dir=DIRECTORY or file=NAME, with commas between them";
        let list = self.parsed(name, wanted, |list| Some(list.to_owned()))?;
        for item in list.split(',') {
            let (kind, value) = item.split_once('=').unwrap_or((item, ""));
            match (&*kind.trim().to_ascii_lowercase(), value) {
                ("tag" | "rank", "") => self.take(Flag::TagOutput, name)?,
                ("merge" | "merge-stderr-to-stdout", "") => self.take(Flag::MergeErrors, name)?,
                ("timestamp", "") => self.request.passed_over.push(format!("{name} {kind}")),
                ("dir" | "directory", folder) if !folder.is_empty() => {
                    self.words.put_back(folder);
                    self.take_output_folder(name)?;
                }
                ("file" | "filename", file) if !file.is_empty() => {
                    let (streams, plain) = (&mut self.request.plan.streams, file.strip_suffix(":nocopy"));
                    let start = format!("{}.", plain.unwrap_or(file));
                    streams.files = [".out", ".err"].map(|end| Some(Pattern::around_rank(&start, 0, end)));
                    streams.copied = plain.is_none();
                }
                _ => return Err(format!("{name} takes {wanted}, not {item:?}")),
            }
        }
        Ok(())
    }

    fn set(&mut self, variable: &str, value: impl Into<OsString>) {
        self.request.common.environment.push((variable.into(), value.into()));
    }

    fn value(&mut self, name: &str, wanted: &str) -> Result<OsString, String> {
        self.words.value().ok_or_else(|| format!("{name} must be followed by {wanted}"))
    }

    fn parsed<T>(
        &mut self,
        name: &str,
        wanted: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<T, String> {
        let word = self.value(name, wanted)?;
        word.to_str().and_then(parse).ok_or_else(|| format!("{name} takes {wanted}, not {word:?}"))
    }

    fn map(
        &mut self,
        name: &str,
        wanted: &str,
        read: fn(&mut Mapping, &str) -> Option<()>,
    ) -> Result<(), String> {
        let mut mapping = std::mem::take(&mut self.request.mapping);
        self.parsed(name, wanted, |text| read(&mut mapping, text))?;
        self.request.mapping = mapping;
        Ok(())
    }

    fn count(&mut self, name: &str) -> Result<u32, String> {
        self.parsed(name, "a number of ranks, 1 or more", count)
    }

    fn pattern(&mut self, name: &str) -> Result<Pattern, String> {
        let wanted =
            "a text in which % goes before r (the rank), h (its host), p (the host's number), g or %";
        let word = self.value(name, wanted)?;
        Pattern::parse(&word).ok_or_else(|| format!("{name} takes {wanted}, not {word:?}"))
    }
}

fn input(text: &str) -> Option<Input> {
    match &*text.trim().to_ascii_lowercase() {
        "all" => Some(Input::All),
        "none" => Some(Input::None),
        rank => rank.parse().ok().map(Input::Rank),
    }
}

/// `COMMAND:RANKS`, as in Intel MPI.
fn tool(text: &str) -> Option<Tool> {
    let (command, ranks) = text.rsplit_once(':')?;
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        if text.trim() == "all" {
            Some(0..=u32::MAX)
        } else {
            Some(first.trim().parse().ok()?..=last.trim().parse().ok()?)
        }
    };
    let mut words = shlex::split(command)?.into_iter().map(OsString::from);
    Some(Tool {
        ranks: ranks.split(',').map(range).collect::<Option<_>>()?,
        command: words.next()?,
        arguments: words.collect(),
    })
}
