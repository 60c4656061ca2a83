//! `headway bench`: starts two ranks, or joins the job it was started in, and shows what they measure.

mod plot;
mod report;

use std::error::Error;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use headway_bench::{Benchmark, Plan};
use headway_launch::{Job, Program, cpus};
use headway_settings::{Progress, Settings};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use report::Report;

const TOOL: &str = "headway bench";
const LARGEST_SIZE: usize = 1 << 30;
const LONGEST_TIME: Duration = Duration::from_secs(3600);
const BENCHMARKS: [(&str, Benchmark); 6] = [
    ("latency", Benchmark::Latency),
    ("rate", Benchmark::Rate),
    ("bandwidth", Benchmark::Bandwidth),
    ("window", Benchmark::Window),
    ("overlap", Benchmark::Overlap),
    ("waiting", Benchmark::Waiting),
];

#[derive(clap::Args)]
pub struct Options {
    /// What to measure [default: all]
    #[arg(value_name = "BENCHMARK", value_parser = benchmark(), value_delimiter = ',', ignore_case = true)]
    benchmarks: Vec<Benchmark>,
    /// Message sizes for latency and bandwidth, up to 1G
    #[arg(long, value_name = "LIST", value_parser = size, value_delimiter = ',', default_value = "8,64,256,1K,4K,16K,64K,256K,1M,4M")]
    sizes: Vec<usize>,
    /// About how long to run [default: 3.5 for each benchmark]
    #[arg(long, value_name = "SECONDS", value_parser = time)]
    time: Option<Duration>,
    /// Print JSON in the place of the tables
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Print CSV in the place of the tables
    #[arg(long)]
    csv: bool,
    /// Also draw the figures
    #[arg(long, value_name = "FILE.svg", value_parser = plot::path)]
    plot: Option<PathBuf>,
    /// Draws the bar although standard error is a pipe, as it is in the ranks that this command starts.
    #[arg(long, hide = true)]
    force_bar: bool,
}

fn benchmark() -> impl TypedValueParser<Value = Benchmark> {
    PossibleValuesParser::new(BENCHMARKS.map(|(name, _)| name)).map(|given| {
        BENCHMARKS
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(&given))
            .expect("clap has checked the name")
            .1
    })
}

fn size(text: &str) -> Result<usize, &'static str> {
    let size = headway_settings::bytes(text.trim()).filter(|size| (1..=LARGEST_SIZE).contains(size));
    size.ok_or("use sizes from 1 to 1G, such as 8,1K,4M")
}

fn time(text: &str) -> Result<Duration, &'static str> {
    let time = headway_settings::seconds(text.trim()).filter(|time| !time.is_zero() && *time <= LONGEST_TIME);
    time.ok_or("use a number of seconds above 0 and up to 3600")
}

pub fn main(options: &Options) -> ExitCode {
    run(options).unwrap_or_else(|problem| crate::fail(TOOL, problem, 1))
}

fn run(options: &Options) -> Result<ExitCode, Box<dyn Error>> {
    let settings = Settings::from_env()?;
    // This also refuses a launcher that offers no PMI, under which each copy would start ranks of its own.
    let job = Job::join()?;
    if let Some(path) = options.plot.as_ref().filter(|_| job.rank() == 0) {
        plot::check_folder(path)?;
    }
    if !job.has_launcher() {
        let mut arguments = Vec::from_iter(std::env::args_os().skip(1));
        if std::io::stderr().is_terminal() && !options.force_bar {
            arguments.insert(1, "--force-bar".into());
        }
        let program =
            Program { ranks: 2, command: std::env::current_exe()?.into(), arguments, ..Program::default() };
        return Ok(headway_launch::run(&headway_launch::Plan::of(program)).into());
    }

    let (plan, spare_core) = plan(options, &settings, &job);
    let bar = bar(job.rank() == 0 && (options.force_bar || std::io::stderr().is_terminal()));
    let figures = headway_mpi::run(|mpi| {
        headway_bench::run(mpi, &plan, |step, done| {
            bar.update(|state| state.set_pos((done * 1000.0) as u64));
            bar.set_message(step.to_string());
        })
    });
    bar.finish_and_clear();
    let Some(figures) = figures.map_err(|error| format!("rank {}: {error}", job.rank()))? else {
        return Ok(ExitCode::SUCCESS);
    };
    let report = Report::new(figures, &job, spare_core);
    let status = crate::answer(match options {
        Options { json: true, .. } => report.json(),
        Options { csv: true, .. } => report.csv(),
        _ => report.tables(),
    });
    if let Some(path) = &options.plot {
        plot::write(&report, path)?;
    }
    Ok(status)
}

/// The plan, and whether its dedicated mode has a core to poll on.
fn plan(options: &Options, settings: &Settings, job: &Job) -> (Plan, bool) {
    let chosen =
        |benchmark: &Benchmark| options.benchmarks.is_empty() || options.benchmarks.contains(benchmark);
    let benchmarks = Vec::from_iter(BENCHMARKS.into_iter().map(|(_, benchmark)| benchmark).filter(chosen));
    let time = options.time.unwrap_or(Duration::from_millis(3500) * benchmarks.len() as u32);
    let mut sizes = options.sizes.clone();
    sizes.sort_unstable();
    sizes.dedup();
    let cores = match &settings.progress {
        Progress::Dedicated(named) if !named.is_empty() => named.clone(),
        _ => Vec::from_iter(spare_core(job)),
    };
    let spare = !cores.is_empty() || job.progress_cores(&[]).is_ok_and(|cores| !cores.is_empty());
    let dedicated = match &cores[..] {
        [] if spare => "dedicated".into(),
        // The engine would do the same, with a warning that the report gives in its place.
        [] => "interrupt".into(),
        cores => format!("dedicated:{}", headway_settings::format_cores(cores)),
    };
    (Plan { benchmarks, sizes, time, dedicated }, spare)
}

/// A core of this rank's share. The launcher sets none aside for a job that starts in another mode.
fn spare_core(job: &Job) -> Option<usize> {
    let own = cpus::of_thread();
    let has_one = job.progress_cores(&[]).is_ok_and(|cores| !cores.is_empty());
    let is_bound = own.len() < cpus::allowed().len();
    own.last().copied().filter(|_| !has_one && is_bound && own.len() > 1)
}

/// It is drawn only between steps, so that it disturbs none.
fn bar(shown: bool) -> ProgressBar {
    let target = match shown {
        true => ProgressDrawTarget::term_like(Box::new(console::Term::buffered_stderr())),
        false => ProgressDrawTarget::hidden(),
    };
    let style =
        ProgressStyle::with_template("[{bar:24}] {percent:>3}% {msg}").expect("the template is valid");
    ProgressBar::with_draw_target(Some(1000), target).with_style(style.progress_chars("=> "))
}
