//! The figures as tables, JSON and CSV. docs/benchmarks.md describes the formats.

use std::collections::BTreeMap;

use headway_bench::Figures;
use headway_launch::Job;
use serde::Serialize;
use serde_json::Value;

use crate::table;

/// Of the JSON and the CSV. Adding a field or a column does not change it; any other change does.
const VERSION: u32 = 1;

/// The CSV's columns after `version` and `benchmark`: the fields of all benchmarks.
const COLUMNS: [&str; 19] = [
    "bytes",
    "matching",
    "progress",
    "wait",
    "median_us",
    "p99_us",
    "messages_per_second",
    "bytes_per_second",
    "compute_us",
    "compute_alone_us",
    "transfer_alone_us",
    "step_us",
    "step_p999_us",
    "overlap_percent",
    "waited_us",
    "cpu_percent",
    "samples",
    "memory",
    "operation",
];

#[derive(Serialize)]
pub(super) struct Report {
    version: u32,
    headway: &'static str,
    /// False for a debug build, whose figures say little.
    optimized: bool,
    ranks: u32,
    same_host: bool,
    /// Whether the dedicated mode had a core. Without one it acts as `interrupt`.
    dedicated_core: bool,
    /// The `HEADWAY_*` variables of rank 0.
    settings: BTreeMap<String, String>,
    #[serde(flatten)]
    pub figures: Figures,
}

impl Report {
    pub fn new(figures: Figures, job: &Job, dedicated_core: bool) -> Self {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let variables = std::env::vars_os().map(|(name, value)| (text(name), text(value)));
        Self {
            version: VERSION,
            headway: env!("CARGO_PKG_VERSION"),
            optimized: !cfg!(debug_assertions),
            ranks: job.size(),
            same_host: job.host_of(0) == job.host_of(job.size() - 1),
            dedicated_core,
            settings: variables.filter(|(name, _)| name.starts_with(headway_settings::PREFIX)).collect(),
            figures,
        }
    }

    pub fn title(&self) -> String {
        let hosts = if self.same_host { "one host" } else { "two hosts" };
        let build = if self.optimized { "" } else { " (a debug build: use --release for true figures)" };
        let settings =
            self.settings.iter().map(|(name, value)| format!(", {name}={value}").escape_debug().to_string());
        format!(
            "Headway {}{build}, ranks 0 and {} on {hosts}{}",
            self.headway,
            self.ranks - 1,
            String::from_iter(settings)
        )
    }

    /// The name of a progress mode, marked if it did not run as named.
    pub fn mode(&self, progress: &str) -> String {
        if progress == "dedicated" && !self.dedicated_core { format!("{progress}*") } else { progress.into() }
    }

    /// What the mark of [`mode`](Self::mode) means, if it is used.
    pub fn footnote(&self) -> Option<&'static str> {
        let has_modes = !self.figures.overlap.is_empty() || !self.figures.waiting.is_empty();
        (has_modes && !self.dedicated_core).then_some("* No core was spare, so dedicated acted as interrupt.")
    }

    pub fn json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a report is plain data") + "\n"
    }

    /// No cell needs quoting: each is a number or one of Headway's own words.
    pub fn csv(&self) -> String {
        let mut csv = format!("version,benchmark,{}\n", COLUMNS.join(","));
        let figures = serde_json::to_value(&self.figures).expect("figures are plain data");
        for (benchmark, _) in super::BENCHMARKS {
            for row in figures[benchmark].as_array().into_iter().flatten() {
                let cells = COLUMNS.map(|column| match &row[column] {
                    Value::Null => String::new(),
                    Value::String(word) => word.clone(),
                    number => number.to_string(),
                });
                csv += &format!("{VERSION},{benchmark},{}\n", cells.join(","));
            }
        }
        csv
    }

    pub fn tables(&self) -> String {
        let Figures { latency, rate, bandwidth, window, overlap, waiting } = &self.figures;
        let tables = [
            section("Latency: half a round trip", ["size", "median µs", "p99 µs"], latency, |row| {
                [size(row.bytes), format!("{:.3}", row.median_us), format!("{:.3}", row.p99_us)]
            }),
            section(
                "Message rate, in millions a second",
                ["size", "ordered", "exact", "exact ÷ ordered"],
                rate.as_chunks().0,
                |[ordered, exact]| {
                    let rates = [ordered, exact].map(|row| row.messages_per_second / 1e6);
                    let [a, b] = rates.map(|rate| format!("{rate:.3}"));
                    [size(ordered.bytes), a, b, format!("{:.2}", rates[1] / rates[0])]
                },
            ),
            section("Bandwidth", ["size", "MB/s"], bandwidth, |row| {
                [size(row.bytes), format!("{:.1}", row.bytes_per_second / 1e6)]
            }),
            section(
                "Window: one operation and its flush",
                ["memory", "operation", "size", "median µs"],
                window,
                |row| {
                    [
                        row.memory.into(),
                        row.operation.into(),
                        size(row.bytes),
                        format!("{:.3}", row.median_us),
                    ]
                },
            ),
            section(
                "Overlap: the share of a transfer hidden behind the receiver's computing",
                [
                    "progress",
                    "compute µs",
                    "size",
                    "transfer µs",
                    "step µs",
                    "p99.9 step µs",
                    "steps",
                    "overlap",
                ],
                overlap,
                |row| {
                    let [compute, transfer, step, tail] =
                        [row.compute_alone_us, row.transfer_alone_us, row.step_us, row.step_p999_us]
                            .map(|time| format!("{time:.1}"));
                    let share = format!("{:.0}%", row.overlap_percent);
                    [
                        self.mode(row.progress),
                        compute,
                        size(row.bytes),
                        transfer,
                        step,
                        tail,
                        row.samples.to_string(),
                        share,
                    ]
                },
            ),
            section("CPU use while waiting: 100% is one core", ["progress", "wait", "CPU"], waiting, |row| {
                [self.mode(row.progress), row.wait.into(), format!("{:.2}%", row.cpu_percent)]
            }),
        ];
        let footnote = self.footnote().map(|note| format!("{note}\n")).unwrap_or_default();
        format!("{}\n{}\n{footnote}Payloads were checked.\n", self.title(), tables.concat())
    }
}

fn section<T, const N: usize>(
    title: &str,
    heads: [&str; N],
    rows: &[T],
    cells: impl Fn(&T) -> [String; N],
) -> String {
    match rows {
        [] => String::new(),
        rows => format!("\n{title}\n{}", table::render(&heads, rows.iter().map(|row| cells(row).into()))),
    }
}

/// A size in the largest unit that gives a whole number.
pub(super) fn size(bytes: usize) -> String {
    let unit = (bytes.trailing_zeros() as usize / 10).min(3);
    format!("{} {}", bytes >> (10 * unit), ["B", "KiB", "MiB", "GiB"][unit])
}
