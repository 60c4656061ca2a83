//! The hints for a file: the standard's, and those of ROMIO that programs commonly give.

use crate::error::{Result, error};
use crate::info::{Info, MEMORY_KINDS};

const PAGE: usize = 4096;
/// No hint makes a buffer larger.
const LARGEST_BUFFER: usize = 1 << 30;

/// Whether to use a technique.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Switch {
    Disable,
    Automatic,
    Enable,
}

const SWITCHES: [(&str, Switch); 3] =
    [("disable", Switch::Disable), ("automatic", Switch::Automatic), ("enable", Switch::Enable)];

#[derive(Clone, Copy)]
pub(super) struct Hints {
    pub gather_reads: Switch,
    pub gather_writes: Switch,
    pub sieve_reads: Switch,
    /// How many ranks own ranges of the file in a collective call.
    pub aggregators: usize,
    pub sieve_bytes: usize,
    pub permissions: u32,
    gather_bytes: usize,
    stripe: Option<usize>,
    ranks: usize,
}

impl Hints {
    /// Those of a file of so many `ranks` that is given none.
    pub fn new(ranks: usize) -> Self {
        Self {
            gather_reads: Switch::Automatic,
            gather_writes: Switch::Automatic,
            sieve_reads: Switch::Automatic,
            aggregators: ranks.min(4).max(ranks / 16),
            sieve_bytes: 1 << 20,
            permissions: 0o666,
            gather_bytes: 1 << 20,
            stripe: None,
            ranks,
        }
    }

    /// The length, and the alignment, of the range that an aggregator owns at a time.
    pub fn range_bytes(&self) -> usize {
        self.gather_bytes.next_multiple_of(self.stripe.unwrap_or(1).next_multiple_of(PAGE))
    }

    /// These, changed by what the program has `given`.
    pub fn changed(mut self, given: &Info) -> Result<Self> {
        if let Some(gathers) = given.flag("collective_buffering")? {
            self.gather_reads = if gathers { Switch::Automatic } else { Switch::Disable };
            self.gather_writes = self.gather_reads;
        }
        let switch = |key, old| {
            let named =
                |value: &str| SWITCHES.iter().find(|it| it.0.eq_ignore_ascii_case(value)).map(|it| it.1);
            parse(given, key, "enable, disable or automatic", named).map(|new| new.unwrap_or(old))
        };
        self.gather_reads = switch("romio_cb_read", self.gather_reads)?;
        self.gather_writes = switch("romio_cb_write", self.gather_writes)?;
        self.sieve_reads = switch("romio_ds_read", self.sieve_reads)?;
        // Programs pass 0 and -1 for "no preference".
        let number = |key, most: usize| {
            let number = parse(given, key, "a whole number", |value| value.parse::<i64>().ok());
            number.map(|number| number.filter(|&it| it > 0).map(|it| most.min(it as usize)))
        };
        self.aggregators = number("cb_nodes", self.ranks)?.unwrap_or(self.aggregators);
        self.gather_bytes = number("cb_buffer_size", LARGEST_BUFFER)?.unwrap_or(self.gather_bytes);
        self.sieve_bytes = number("ind_rd_buffer_size", LARGEST_BUFFER)?.unwrap_or(self.sieve_bytes);
        self.stripe = number("striping_unit", LARGEST_BUFFER)?.or(self.stripe);
        let octal = |value: &str| u32::from_str_radix(value, 8).ok().filter(|&bits| bits <= 0o7777);
        self.permissions =
            parse(given, "file_perm", "octal digits, such as 0640", octal)?.unwrap_or(self.permissions);
        Ok(self)
    }

    pub fn info(&self) -> Result<Info> {
        let word = |switch| SWITCHES[switch as usize].0.to_owned();
        let gathers = [self.gather_reads, self.gather_writes] != [Switch::Disable; 2];
        let always = [
            ("collective_buffering", gathers.to_string()),
            ("cb_buffer_size", self.gather_bytes.to_string()),
            ("cb_nodes", self.aggregators.to_string()),
            ("romio_cb_read", word(self.gather_reads)),
            ("romio_cb_write", word(self.gather_writes)),
            ("romio_ds_read", word(self.sieve_reads)),
            ("romio_ds_write", word(Switch::Disable)),
            ("ind_rd_buffer_size", self.sieve_bytes.to_string()),
            (MEMORY_KINDS.0, MEMORY_KINDS.1.to_owned()),
        ];
        let mut info = Info::new();
        for (key, value) in always.into_iter().chain(self.stripe.map(|it| ("striping_unit", it.to_string())))
        {
            info.set(key, &value)?;
        }
        Ok(info)
    }
}

fn parse<T>(given: &Info, key: &str, cure: &str, read: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
    let refusal = |value| error!(InfoValue, "info key {key} has the value {value:?}; use {cure}");
    given.hint(key).map(|value| read(value).ok_or_else(|| refusal(value))).transpose()
}
