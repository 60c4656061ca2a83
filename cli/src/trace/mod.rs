//! `headway trace`: the summary and the timeline of a traced job.

mod summary;
mod timeline;

use std::fmt::Display;
use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;
use std::process::ExitCode;

use headway_trace::Trace;

#[derive(clap::Args)]
pub struct Options {
    /// The folder that was given to `mpiexec --trace` or HEADWAY_TRACE
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Where to write the timeline [default: DIR/timeline.json]
    #[arg(short, long, value_name = "FILE.json")]
    output: Option<PathBuf>,
    /// The most lines in each table of the summary
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
}

/// Shows all that can be read. The status is a failure if any file is damaged or missing.
pub fn main(options: &Options) -> ExitCode {
    let fail = |problem: &dyn Display| crate::fail("headway trace", problem, 1);
    let trace = match Trace::read(&options.folder) {
        Ok(trace) => trace,
        Err(problem) => return fail(&problem),
    };
    let mut status = ExitCode::SUCCESS;
    if !trace.ranks.is_empty() {
        let path = options.output.clone().unwrap_or_else(|| options.folder.join("timeline.json"));
        let summary = summary::Summary { trace: &trace, top: options.top };
        status = match File::create(&path).and_then(|file| timeline::write(&trace, BufWriter::new(file))) {
            Ok(()) => crate::answer(format!("{summary}\nTimeline, for Perfetto: {}\n", path.display())),
            Err(error) => {
                crate::answer(summary.to_string());
                fail(&format!("cannot write {}: {error}; name another file with --output", path.display()))
            }
        };
    }
    for problem in &trace.problems {
        status = fail(problem);
    }
    status
}
