//! `headway info`: what works on this machine, what does not, and the cure.

use std::process::ExitCode;

use headway_launch::cpus;
use headway_settings::{Settings, TABLE, format_cores};
use rustix::process::{Resource, getrlimit};

use crate::{USAGE, answer, fail, installation};

#[derive(clap::Args)]
pub struct Options {
    /// Print the table of settings as the manual has it
    #[arg(long, hide = true)]
    markdown: bool,
}

pub fn main(options: &Options) -> ExitCode {
    if options.markdown {
        return answer(markdown());
    }
    // A bad setting is the very thing that sends a user here, so the rest is still shown.
    let checked = Settings::from_env();
    let library =
        installation::prefix().map(|prefix| prefix.join("lib/libmpi_abi.so.1").display().to_string());
    let status = answer(format!(
        "Headway {}, MPI 5.0 standard ABI\nC library: {}\n\nTransports\n{}\nSettings\n{}\nLimits\n{}",
        env!("CARGO_PKG_VERSION"),
        library.unwrap_or_else(|| format!("none ({})", installation::CURE)),
        transports(&checked.clone().unwrap_or_default()),
        settings(),
        limits(),
    ));
    checked.map_or_else(|error| fail("headway", error, USAGE), |_| status)
}

fn entry(name: &str, value: impl std::fmt::Display) -> String {
    format!("  {name:<29} {value}\n")
}

fn transports(settings: &Settings) -> String {
    let described = headway_transport::describe(settings).into_iter();
    described.map(|(name, lines)| entry(name, lines.join(&format!("\n{:32}", "")))).collect()
}

fn settings() -> String {
    String::from_iter(TABLE.iter().map(|row| {
        let given = std::env::var_os(row.variable()).filter(|value| !value.is_empty());
        let value = match (given, row.default) {
            (Some(value), _) => format!("{} (from the environment)", value.display()),
            (None, "") => "unset".to_owned(),
            (None, default) => format!("{default} (default)"),
        };
        entry(&row.variable(), value) + &format!("      {}\n      Takes {}.\n", row.meaning, row.values)
    }))
}

fn limits() -> String {
    let limit = |resource, unit: u64, name: &str| {
        let shown =
            |value: Option<u64>| value.map_or("unlimited".into(), |value| format!("{}{name}", value / unit));
        let limit = getrlimit(resource);
        format!("{} (hard limit {})", shown(limit.current), shown(limit.maximum))
    };
    [
        entry(
            "CPUs",
            format!("{} (cpuset {})", format_cores(&cpus::of_thread()), format_cores(&cpus::allowed())),
        ),
        entry("CPU quota", cpus::quota().map_or("none".into(), |quota| format!("{quota} CPUs"))),
        entry("Open files", limit(Resource::Nofile, 1, "") + "; mpiexec needs 3 a rank: `ulimit -n`"),
        entry("Processes and threads", limit(Resource::Nproc, 1, "") + "; a rank needs 2: `ulimit -u`"),
        entry(
            "Locked memory",
            limit(Resource::Memlock, 1024, " KiB") + "; verbs copies past it: `ulimit -l`",
        ),
    ]
    .concat()
}

fn markdown() -> String {
    let rows = TABLE.iter().map(|row| {
        let default = if row.default.is_empty() { "unset".into() } else { format!("`{}`", row.default) };
        format!("| `{}` | {} | {default} | {} |\n", row.variable(), row.values, row.meaning)
    });
    "| Variable | Takes | Default | Meaning |\n|---|---|---|---|\n".to_owned() + &String::from_iter(rows)
}
