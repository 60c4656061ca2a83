//! The table of settings, and finding a row by its name.

use crate::values::{self, Keyword};
use crate::{PREFIX, Settings, SettingsError};

/// One setting.
pub struct Row {
    /// The name without [`PREFIX`], in lower case.
    pub name: &'static str,
    /// The values it takes, worded to follow "use".
    pub values: &'static str,
    /// The value that an unset or empty variable stands for; empty if the setting is then off.
    pub default: &'static str,
    /// What it does, in a sentence or two.
    pub meaning: &'static str,
    /// Stores a trimmed value, or returns `None` and changes nothing.
    store: fn(&mut Settings, &str) -> Option<()>,
}

/// Every setting, in the order in which the manual lists them.
pub const TABLE: &[Row] = &[
    Row {
        name: "transport",
        values: "auto, shm, tcp or verbs",
        default: "auto",
        meaning: "The transport for all peers. auto is shm within a host and verbs, else tcp, between hosts.",
        store: |s, v| Keyword::parse(v).map(|v| s.transport = v),
    },
    Row {
        name: "interface",
        values: "an interface such as eth0, or a subnet such as 10.1.0.0/16",
        default: "",
        meaning: "The network for tcp. Unset, ranks find addresses that work.",
        store: |s, v| values::optional(v, values::text).map(|v| s.interface = v),
    },
    Row {
        name: "ports",
        values: "a port, or a range such as 50000-50999",
        default: "",
        meaning: "Where ranks listen, for a firewall's sake. Unset, the kernel picks ports.",
        store: |s, v| values::optional(v, values::ports).map(|v| s.ports = v),
    },
    Row {
        name: "link_timeout",
        values: "a number of seconds from 1 to 600",
        default: "30",
        meaning: "A peer whose host has not answered for this long is lost. A shorter outage loses nothing.",
        store: |s, v| {
            values::seconds(v)
                .filter(|v| (1.0..=600.0).contains(&v.as_secs_f64()))
                .map(|v| s.link_timeout = v)
        },
    },
    Row {
        name: "io_uring",
        values: "on, off or poll",
        default: "on",
        meaning: "Whether tcp and nonblocking file I/O use io_uring where the kernel allows it. Otherwise they use epoll and plain reads and writes. With poll, tcp's ring polls on a core of dedicated progress.",
        store: |s, v| values::io_uring(v).map(|v| s.io_uring = v),
    },
    Row {
        name: "verbs_device",
        values: "the name of an RDMA device, such as mlx5_0",
        default: "",
        meaning: "The device for verbs. Unset, the one with the best active port.",
        store: |s, v| values::optional(v, values::text).map(|v| s.verbs_device = v),
    },
    Row {
        name: "verbs_port",
        values: "the number of a port, such as 1",
        default: "",
        meaning: "The port for verbs. Unset, InfiniBand comes before Ethernet, and then the fastest.",
        store: |s, v| values::optional(v, values::text).map(|v| s.verbs_port = v),
    },
    Row {
        name: "verbs_gid",
        values: "an index from 0 to 255 that `headway info` lists",
        default: "",
        meaning: "The port's address. Unset, RoCE v2 comes before v1, and IPv4 before IPv6.",
        store: |s, v| values::optional(v, values::text).map(|v| s.verbs_gid = v),
    },
    Row {
        name: "verbs_traffic_class",
        values: "a number from 0 to 255",
        default: "0",
        meaning: "The traffic class of RoCE packets: four times the DSCP value of the lossless queue.",
        store: |s, v| values::text(v).map(|v| s.verbs_traffic_class = v),
    },
    Row {
        name: "verbs_service_level",
        values: "a number from 0 to 15",
        default: "0",
        meaning: "The InfiniBand service level, or on Ethernet the VLAN priority.",
        store: |s, v| values::text(v).filter(|&level| level < 16).map(|v| s.verbs_service_level = v),
    },
    Row {
        name: "verbs_timeout",
        values: "a number of seconds above 0",
        default: "3",
        meaning: "A card gives up after 7 tries that take at least this long. A lost packet can cost one try.",
        store: |s, v| values::seconds(v).filter(|v| !v.is_zero()).map(|v| s.verbs_timeout = v),
    },
    Row {
        name: "verbs_register_from",
        values: "a number of bytes, such as 256K",
        default: "",
        meaning: "Ordinary buffers of this size or more are registered instead of copied. Unset, it is measured.",
        store: |s, v| values::optional(v, values::bytes).map(|v| s.verbs_register_from = v),
    },
    Row {
        name: "verbs_on_demand",
        values: "on or off",
        default: "on",
        meaning: "Whether a card that can page the program's memory in on demand does so, in place of registering it.",
        store: |s, v| Keyword::parse(v).map(|v| s.verbs_on_demand = v),
    },
    Row {
        name: "verbs_cache",
        values: "a number of bytes, such as 256M",
        default: "1G",
        meaning: "The most ordinary memory that stays registered between messages. With 0, userfaultfd is not used.",
        store: |s, v| values::bytes(v).map(|v| s.verbs_cache = v),
    },
    Row {
        name: "progress",
        values: "interrupt, dedicated, dedicated:CORE,... or manual",
        default: "interrupt",
        meaning: "Who finishes operations while the program computes: a sleeping thread, pinned polling \
                  threads, or nobody.",
        store: |s, v| values::progress(v).map(|v| s.progress = v),
    },
    Row {
        name: "wait",
        values: "adaptive, poll or sleep",
        default: "adaptive",
        meaning: "Whether a blocked call spins and then sleeps, never sleeps, or sleeps at once.",
        store: |s, v| Keyword::parse(v).map(|v| s.wait = v),
    },
    Row {
        name: "lanes",
        values: "auto, or a number from 1 to 64",
        default: "auto",
        meaning: "How many lanes a rank with MPI_THREAD_MULTIPLE may spread its communicators over. auto goes by its cores.",
        store: |s, v| values::lanes(v).map(|v| s.lanes = v),
    },
    Row {
        name: "unmatched_limit",
        values: "a number of bytes, such as 65536, 512K, 64M or 1G",
        default: "64M",
        meaning: "The most that a rank holds of messages for which no receive is posted.",
        store: |s, v| values::bytes(v).map(|v| s.unmatched_limit = v),
    },
    Row {
        name: "assertions",
        values: "honour or ignore",
        default: "honour",
        meaning: "ignore keeps full matching order whatever a communicator's info asserts.",
        store: |s, v| Keyword::parse(v).map(|v| s.assertions = v),
    },
    Row {
        name: "trace",
        values: "a directory whose name is valid UTF-8",
        default: "",
        meaning: "Records every message there, for `headway trace`.",
        store: |s, v| values::optional(v, values::text).map(|v| s.trace = v),
    },
    Row {
        name: "name_dir",
        values: "a directory whose name is valid UTF-8",
        default: "",
        meaning: "Where `MPI_Publish_name` keeps names. Set it to share them between hosts or users.",
        store: |s, v| values::optional(v, values::text).map(|v| s.name_dir = v),
    },
    Row {
        name: "timeout",
        values: "a number of seconds, such as 30 or 0.5, or 0 for no limit",
        default: "0",
        meaning: "After this long each rank prints what it waits for, and the job ends.",
        store: |s, v| values::seconds(v).map(|v| s.timeout = (!v.is_zero()).then_some(v)),
    },
    Row {
        name: "single_copy",
        values: "auto, always or never",
        default: "auto",
        meaning: "Whether messages from 32 KiB within a host are copied straight from process to process.",
        store: |s, v| Keyword::parse(v).map(|v| s.single_copy = v),
    },
    Row {
        name: "sleep_timer",
        values: "on or off",
        default: "on",
        meaning: "Whether a sleeping rank wakes now and then to look for dead peers. Tests turn it off.",
        store: |s, v| Keyword::parse(v).map(|v| s.sleep_timer = v),
    },
    Row {
        name: "report_placement",
        values: "on or off",
        default: "off",
        meaning: "Prints the cores of each rank and each progress thread at start-up.",
        store: |s, v| Keyword::parse(v).map(|v| s.report_placement = v),
    },
    Row {
        name: "cc",
        values: "a command, such as clang",
        default: "cc",
        meaning: "The compiler that mpicc runs.",
        store: |s, v| values::text(v).map(|v| s.cc = v),
    },
    Row {
        name: "cxx",
        values: "a command, such as clang++",
        default: "c++",
        meaning: "The compiler that mpicxx runs.",
        store: |s, v| values::text(v).map(|v| s.cxx = v),
    },
    Row {
        name: "fc",
        values: "a command, such as gfortran-12",
        default: "gfortran",
        meaning: "The compiler that mpifort runs.",
        store: |s, v| values::text(v).map(|v| s.fc = v),
    },
];

impl Row {
    /// The environment variable that holds this setting.
    pub fn variable(&self) -> String {
        format!("{PREFIX}{}", self.name.to_ascii_uppercase())
    }

    /// Whether it can be changed after MPI has started.
    pub fn can_change_while_running(&self) -> bool {
        ["wait", "progress"].contains(&self.name)
    }

    /// The row called `name`, with or without the prefix and in any letter case.
    pub fn named(name: &str) -> Result<&'static Row, SettingsError> {
        let upper = name.trim().to_ascii_uppercase();
        let bare = upper.strip_prefix(PREFIX).unwrap_or(&upper).to_ascii_lowercase();
        TABLE.iter().find(|row| row.name == bare).ok_or_else(|| {
            let likeness = |row: &Row| strsim::jaro_winkler(row.name, &bare);
            let nearest = TABLE.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
            SettingsError::UnknownName {
                name: name.to_owned(),
                nearest: nearest.map(Row::variable).unwrap_or_default(),
            }
        })
    }

    pub(crate) fn apply(&self, settings: &mut Settings, value: &str) -> Result<(), SettingsError> {
        let text = Some(value.trim()).filter(|text| !text.is_empty()).unwrap_or(self.default);
        (self.store)(settings, text).ok_or_else(|| self.refuse(value))
    }

    pub(crate) fn refuse(&self, value: &str) -> SettingsError {
        SettingsError::BadValue { variable: self.variable(), value: value.to_owned(), valid: self.values }
    }
}
