//! The kinds of value that settings take, and how each is written.

use std::ops::RangeInclusive;
use std::time::Duration;

/// One more than the highest core number that a list may name, which is the kernel's own limit.
pub const CORE_LIMIT: usize = 8192;

/// The longest time that a setting may name: far enough off, yet safe to add to a clock.
const LONGEST: Duration = Duration::from_secs(1_000_000_000);

/// A way of moving frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransportKind {
    /// Shared memory.
    Shm,
    /// TCP sockets.
    Tcp,
    /// RDMA verbs.
    Verbs,
}

/// Who finishes operations while the program computes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    /// A helper thread that sleeps until it is needed.
    Interrupt,
    /// Threads that poll on these cores, or on spare ones if none is named.
    Dedicated(Vec<usize>),
    /// Only the program's own calls.
    Manual,
}

/// What a blocked call does with its core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// Spins, backs off, then sleeps.
    Adaptive,
    /// Never sleeps.
    Poll,
    /// Sleeps at once.
    Sleep,
}

/// How io_uring is used, where the kernel allows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IoUring {
    /// Not at all.
    Off,
    /// Inside the calls of the threads that need it.
    On,
    /// The same for files. For tcp, a thread of the kernel's polls on a dedicated core.
    Poll,
}

impl IoUring {
    /// Whether it is used at all.
    pub fn is_allowed(self) -> bool {
        self != Self::Off
    }
}

/// Whether communicators' info assertions take effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assertions {
    /// They do.
    Honour,
    /// Matching keeps full order.
    Ignore,
}

/// Whether large messages within a host are copied from process to process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SingleCopy {
    /// When that measures faster.
    Auto,
    /// Whenever the kernel allows it.
    Always,
    /// They always take the ring.
    Never,
}

/// A value that is one of a few words.
pub(crate) trait Keyword: Copy + 'static {
    const WORDS: &[(&str, Self)];

    fn parse(text: &str) -> Option<Self> {
        Self::WORDS.iter().find(|(word, _)| word.eq_ignore_ascii_case(text)).map(|&(_, value)| value)
    }
}

impl Keyword for Option<TransportKind> {
    const WORDS: &[(&str, Self)] = &[
        ("auto", None),
        ("shm", Some(TransportKind::Shm)),
        ("tcp", Some(TransportKind::Tcp)),
        ("verbs", Some(TransportKind::Verbs)),
    ];
}

impl Keyword for Wait {
    const WORDS: &[(&str, Self)] =
        &[("adaptive", Self::Adaptive), ("poll", Self::Poll), ("sleep", Self::Sleep)];
}

impl Keyword for Assertions {
    const WORDS: &[(&str, Self)] =
        &[("honour", Self::Honour), ("honor", Self::Honour), ("ignore", Self::Ignore)];
}

impl Keyword for SingleCopy {
    const WORDS: &[(&str, Self)] = &[("auto", Self::Auto), ("always", Self::Always), ("never", Self::Never)];
}

impl Keyword for bool {
    const WORDS: &[(&str, Self)] = &[
        ("on", true),
        ("yes", true),
        ("true", true),
        ("1", true),
        ("off", false),
        ("no", false),
        ("false", false),
        ("0", false),
    ];
}

pub(crate) fn io_uring(text: &str) -> Option<IoUring> {
    let switched = bool::parse(text).map(|is_on| if is_on { IoUring::On } else { IoUring::Off });
    switched.or(text.eq_ignore_ascii_case("poll").then_some(IoUring::Poll))
}

/// `parse`, for a setting that an empty value turns off.
pub(crate) fn optional<T>(text: &str, parse: impl Fn(&str) -> Option<T>) -> Option<Option<T>> {
    if text.is_empty() { Some(None) } else { parse(text).map(Some) }
}

/// Anything that parses itself: a name, a path or a plain number.
pub(crate) fn text<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.parse().ok()
}

pub(crate) fn lanes(text: &str) -> Option<Option<usize>> {
    if text.eq_ignore_ascii_case("auto") {
        return Some(None);
    }
    text.parse().ok().filter(|lanes| (1..=64).contains(lanes)).map(Some)
}

pub(crate) fn progress(text: &str) -> Option<Progress> {
    let text = text.to_ascii_lowercase();
    match text.split_once(':').map_or((text.as_str(), None), |(mode, list)| (mode.trim(), Some(list))) {
        ("interrupt", None) => Some(Progress::Interrupt),
        ("manual", None) => Some(Progress::Manual),
        ("dedicated", None) => Some(Progress::Dedicated(Vec::new())),
        ("dedicated", Some(list)) => cores(list).map(Progress::Dedicated),
        _ => None,
    }
}

/// Parses a list of cores such as `0-3,8`, keeping their order and dropping repeats.
pub fn cores(list: &str) -> Option<Vec<usize>> {
    let number = |text: &str| text.trim().parse::<usize>().ok().filter(|&core| core < CORE_LIMIT);
    let mut seen = vec![false; CORE_LIMIT];
    let mut cores = Vec::new();
    for item in list.split(',') {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let range = Some(number(first)?..=number(last)?).filter(|range| !range.is_empty())?;
        cores.extend(range.filter(|&core| !std::mem::replace(&mut seen[core], true)));
    }
    Some(cores)
}

/// Writes cores in the form that [`cores`] reads.
pub fn format_cores(cores: &[usize]) -> String {
    let runs = cores.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}

/// Parses a port or a range of ports, written with `-` or, as other MPI libraries have it, with `:`.
pub(crate) fn ports(text: &str) -> Option<RangeInclusive<u16>> {
    let (first, last) = text.split_once(['-', ':']).unwrap_or((text, text));
    let port = |text: &str| text.trim().parse().ok().filter(|&port| port != 0);
    Some(port(first)?..=port(last)?).filter(|range| !range.is_empty())
}

/// Parses a number of bytes. `K`, `M` and `G` are powers of 1,024, with or without `B` or `iB`.
pub fn bytes(text: &str) -> Option<usize> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let shift = match unit.trim().to_ascii_lowercase().as_str() {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 10,
        "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        _ => return None,
    };
    digits.parse::<usize>().ok()?.checked_mul(1 << shift)
}

/// Parses a number of seconds, with or without a fraction and a trailing `s`.
pub fn seconds(text: &str) -> Option<Duration> {
    let text = text.trim();
    let number = text.strip_suffix(['s', 'S']).unwrap_or(text).trim_end().parse().ok()?;
    Duration::try_from_secs_f64(number).ok().map(|time| time.min(LONGEST))
}
