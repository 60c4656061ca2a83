//! The values of `--map-by`, `--rank-by` and `--bind-to`, as Open MPI and Hydra write them.

use headway_launch::{BindTo, Level, Placement};

pub const MAP_BY: &str = "slot, node, core, hwthread, l2cache, l3cache, numa, socket or ppr:N:WHAT, \
                          perhaps with :PE=N or :OVERSUBSCRIBE";
pub const RANK_BY: &str = "slot, node, fill, span, core, hwthread, l2cache, l3cache, numa or socket";
pub const BIND_TO: &str = "share, core, hwthread, l2cache, l3cache, numa, socket, none or user:0+1,2+3";

/// Where the flags put ranks.
#[derive(Default)]
pub struct Mapping {
    /// Within each host.
    pub placement: Placement,
    pub ranks_per_host: Option<u32>,
    /// Whether ranks are dealt to the hosts in turn, where they would fill one after another.
    pub deals_hosts: bool,
    /// The same for their numbers, if it is said apart.
    pub numbers_hosts: Option<bool>,
    /// Whether numbers alternate between the parts of the mapping.
    spans: bool,
}

pub fn count(text: &str) -> Option<u32> {
    text.trim().parse().ok().filter(|&count| count > 0)
}

fn level(name: &str) -> Option<Level> {
    Some(match name {
        "hwthread" | "hwt" => Level::Thread,
        "core" | "l1cache" | "l1dcache" => Level::Core,
        "l2cache" => Level::L2,
        "l3cache" => Level::L3,
        "numa" => Level::Numa,
        "socket" | "package" => Level::Socket,
        "node" | "board" | "machine" => Level::Host,
        _ => return None,
    })
}

fn fields(text: &str) -> Vec<String> {
    text.split(':').map(|field| field.replace(' ', "").to_ascii_lowercase()).collect()
}

impl Mapping {
    pub fn map_by(&mut self, text: &str) -> Option<()> {
        let fields = fields(text);
        let (mut kind, mut qualifiers) = fields.split_first()?;
        (self.deals_hosts, self.placement.per_part) = (kind == "node", None);
        if let ("ppr", [number, part, rest @ ..]) = (kind.as_str(), qualifiers) {
            (kind, qualifiers, self.placement.per_part) = (part, rest, Some(count(number)?));
        }
        self.placement.map_by =
            if ["", "slot", "none"].contains(&kind.as_str()) { None } else { Some(level(kind)?) };
        if self.placement.map_by.is_none_or(|level| level == Level::Host) {
            self.ranks_per_host = self.placement.per_part.take().or(self.ranks_per_host);
        }
        let mut qualifiers = qualifiers.iter().flat_map(|field| field.split(','));
        qualifiers.try_for_each(|qualifier| {
            match qualifier {
                "oversubscribe" => self.placement.oversubscribe = Some(true),
                "nooversubscribe" => self.placement.oversubscribe = Some(false),
                "hwtcpus" => self.placement.counts_threads = true,
                "corecpus" => self.placement.counts_threads = false,
                "span" => self.deals_hosts = true,
                "inherit" | "noinherit" => {}
                _ => match qualifier.strip_prefix("pe=") {
                    Some(width) => self.placement.width = Some(count(width)?),
                    None => self.widen(self.placement.map_by?, qualifier)?,
                },
            }
            Some(())
        })
    }

    /// Hydra's `core:2`.
    fn widen(&mut self, level: Level, number: &str) -> Option<()> {
        match count(number)? {
            1 => {}
            width if level <= Level::Core => self.placement.width = Some(width),
            _ => return None,
        }
        Some(())
    }

    pub fn rank_by(&mut self, text: &str) -> Option<()> {
        let fields = fields(text);
        let (kind, qualifiers) = fields.split_first()?;
        (self.spans, self.numbers_hosts) = (kind == "span", Some(kind == "node"));
        self.placement.rank_by = match kind.as_str() {
            "slot" | "node" | "span" => None,
            "fill" => Some(Level::Thread),
            kind => Some(level(kind)?),
        };
        match qualifiers {
            [] => {}
            [fill] if fill == "fill" => self.placement.rank_by = Some(Level::Thread),
            [span] if span == "span" => {}
            _ => return None,
        }
        Some(())
    }

    pub fn bind_to(&mut self, text: &str) -> Option<()> {
        let fields = fields(text);
        let (kind, qualifiers) = fields.split_first()?;
        if let ("user", [lists]) = (kind.as_str(), qualifiers) {
            let lists = lists.split(',').map(|list| headway_settings::cores(&list.replace('+', ",")));
            self.placement.bind_to = BindTo::Lists(lists.collect::<Option<_>>()?);
            return Some(());
        }
        self.placement.bind_to = match kind.as_str() {
            "share" => BindTo::Share,
            "none" => BindTo::None,
            "rr" => BindTo::Level(Level::Thread),
            kind => BindTo::Level(level(kind)?),
        };
        qualifiers.iter().flat_map(|field| field.split(',')).try_for_each(|qualifier| {
            match qualifier {
                "overload-allowed" | "overload" => self.placement.oversubscribe = Some(true),
                "no-overload" => self.placement.oversubscribe = Some(false),
                "if-supported" => {}
                _ => self.widen(level(kind)?, qualifier)?,
            }
            Some(())
        })
    }

    /// Settles what depends on several flags.
    pub fn finish(&mut self) {
        let placement = &mut self.placement;
        placement.rank_by = placement.rank_by.or(placement.map_by.filter(|_| self.spans));
        if let Some((each, level)) = placement.per_part.zip(placement.map_by) {
            // The other hosts are taken to be like this one.
            let cpus = placement.cpus.clone().unwrap_or_else(headway_launch::cpus::of_thread);
            self.ranks_per_host = Some(each.saturating_mul(headway_launch::cpus::count(&cpus, level) as u32));
        }
    }
}
