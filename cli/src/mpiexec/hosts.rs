//! Host lists and host files, as the users of Open MPI and of Hydra write them.

use std::net::IpAddr;
use std::path::Path;
use std::sync::LazyLock;

/// Keys that say how to reach a host, or what it is made of. None changes the number of ranks.
const OTHER_KEYS: [&str; 8] = ["user", "username", "port", "ifhn", "binding", "boards", "sockets", "cores"];

/// One entry of a list or a file. A host that is named twice has two, since their order places the ranks.
#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    /// In lower case.
    pub name: String,
    /// How many ranks it is to run, if the entry says.
    pub slots: Option<u32>,
    /// The most that it may run.
    pub max_slots: Option<u32>,
}

/// The name of this host, in lower case.
pub fn here() -> &'static str {
    static HERE: LazyLock<String> =
        LazyLock::new(|| rustix::system::uname().nodename().to_string_lossy().to_lowercase());
    &HERE
}

impl Host {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_lowercase(), slots: None, max_slots: None }
    }

    pub fn is_here(&self) -> bool {
        self.is(here())
    }

    /// Its name, but one and the same for all the names of this host.
    pub fn identity(&self) -> String {
        if self.is_here() { here().to_owned() } else { self.name.clone() }
    }

    pub fn ranks(&self) -> u32 {
        self.slots.or(self.max_slots).unwrap_or(1)
    }

    /// Whether this is the host called `here`. Goes by the name alone, since asking DNS could take seconds.
    fn is(&self, here: &str) -> bool {
        if let Ok(address) = self.name.parse::<IpAddr>() {
            return address.is_loopback();
        }
        let shortens = |long: &str, short: &str| {
            long.split('.').next().is_some_and(|first| first.eq_ignore_ascii_case(short))
        };
        self.name.eq_ignore_ascii_case(here)
            || shortens(&self.name, here)
            || shortens(here, &self.name)
            || shortens(&self.name, "localhost")
    }
}

/// The entries of a list such as `localhost:4,node2`.
pub fn from_list(list: &str) -> Result<Vec<Host>, String> {
    let entries = list.split(',').filter_map(|text| entry(text).transpose());
    entries.collect::<Result<_, _>>().map_err(|problem| format!("in the host list {list:?}, {problem}"))
}

/// The entries of a file with lines such as `localhost slots=4`.
pub fn from_file(path: &Path) -> Result<Vec<Host>, String> {
    let bytes = super::words::read(path, "the host file")?;
    from_text(&String::from_utf8_lossy(&bytes))
        .map_err(|problem| format!("the host file {path:?}, {problem}"))
}

fn from_text(text: &str) -> Result<Vec<Host>, String> {
    let (mut hosts, mut in_comment) = (Vec::new(), false);
    for (index, line) in text.lines().flat_map(|line| line.split('\r')).enumerate() {
        let line = without_comments(line.trim_start_matches('\u{feff}'), &mut in_comment);
        hosts.extend(entry(&line).map_err(|problem| format!("line {}: {problem}", index + 1))?);
    }
    if in_comment { Err("at its end: a comment that starts with /* lacks its */".into()) } else { Ok(hosts) }
}

/// Open MPI takes C's comments too, so one may be `open` from an earlier line.
fn without_comments(line: &str, open: &mut bool) -> String {
    let (mut kept, mut characters) = (String::new(), line.chars().peekable());
    while let Some(character) = characters.next() {
        match (*open, character, characters.peek()) {
            (false, '#', _) | (false, '/', Some('/')) => break,
            (false, '/', Some('*')) | (true, '*', Some('/')) => {
                characters.next();
                kept.push(' ');
                *open = !*open;
            }
            (false, ..) => kept.push(character),
            (true, ..) => {}
        }
    }
    kept
}

/// Reads `[USER@]NAME[:SLOTS] [KEY=VALUE...]`, or nothing from a blank text.
fn entry(text: &str) -> Result<Option<Host>, String> {
    let closed_up = |text: &str, sign| Vec::from_iter(text.split(sign).map(str::trim)).join(sign);
    let text = closed_up(&closed_up(&text.to_lowercase(), "="), ":");
    let mut words = text.split_whitespace().map(|word| word.trim_end_matches(','));
    let Some(first) = words.next() else { return Ok(None) };
    let first = first.rsplit('@').next().unwrap_or(first);
    let (name, attached) = match first.rsplit_once(':') {
        Some((name, count)) if first.parse::<IpAddr>().is_err() && !first.ends_with(']') => {
            (name, Some(count))
        }
        _ => (first, None),
    };
    let name = name.trim_matches(['[', ']']);
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    if name.parse::<IpAddr>().is_err() && (name.is_empty() || !name.bytes().all(plain)) {
        return Err(format!("{first:?} is no host; write NAME, NAME:4 or `NAME slots=4`, in UTF-8"));
    }
    let mut host = Host { name: name.to_owned(), slots: attached.map(count).transpose()?, max_slots: None };
    for word in words {
        let (key, value) = word.split_once('=').unwrap_or(("slots", word));
        let field = match &*key.replace('-', "_") {
            "slots" | "count" | "cpu" => &mut host.slots,
            "max_slots" | "slots_max" | "max_count" | "count_max" | "max_cpu" | "cpu_max" => {
                &mut host.max_slots
            }
            key if OTHER_KEYS.contains(&key) => continue,
            _ => return Err(format!("{word:?} is not understood; write slots=N or max_slots=N")),
        };
        let value = count(value)?;
        if field.replace(value).is_some_and(|earlier| earlier != value) {
            return Err(format!("{name} has two counts; keep one"));
        }
    }
    if host.max_slots.is_some_and(|most| host.ranks() > most) {
        return Err(format!("{name} has more slots than its max_slots; change one of the two"));
    }
    Ok(Some(host))
}

fn count(text: &str) -> Result<u32, String> {
    text.parse().map_err(|_| format!("{text:?} is no number of slots; write NAME:4 or `NAME slots=4`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(hosts: Result<Vec<Host>, String>) -> String {
        let show = |hosts: Vec<Host>| {
            Vec::from_iter(hosts.iter().map(|host| format!("{}={}", host.name, host.ranks())))
        };
        hosts.map_or_else(|problem| problem, |hosts| show(hosts).join(" "))
    }

    #[test]
    fn this_host_is_known_by_its_usual_names() {
        let is_here = |text| entry(text).unwrap().unwrap().is("node1.site");
        for text in ["localhost:4", "127.0.0.1:2", "::1", "[::1]:2", "NODE1", "me@node1.site:8"] {
            assert!(is_here(text), "{text}");
        }
        for text in ["node10", "node1.elsewhere", "192.0.2.1", "2001:db8::1"] {
            assert!(!is_here(text), "{text}");
        }
    }

    #[test]
    fn host_files_are_read_as_people_write_and_save_them() {
        for (file, hosts) in [
            ("\u{feff}# ours\r\n\r\n  A SLOTS=2\r\nb:4# big\r\na", "a=2 b=4 a=1"),
            ("a\tslots = 2, max-slots= 8\rb : 3 binding=user:0,1 user=me\r", "a=2 b=3"),
            ("a max_slots=3 // no more\n/* b:2\nc */ d count=5\ne 6\nf slots=0", "a=3 d=5 e=6 f=0"),
            ("# no /* here\n::1 slots=2\n[::1]:3", "::1=2 ::1=3"),
        ] {
            assert_eq!(shown(from_text(file)), hosts);
        }
        assert_eq!(shown(from_list(" A:2, b,,a ")), "a=2 b=1 a=1");
    }

    #[test]
    fn what_could_be_misread_is_refused_with_its_line() {
        for (line, words) in [
            ("a solts=4", "\"solts=4\" is not understood"),
            ("a slots=four", "\"four\" is no number"),
            ("a slots=", "\"\" is no number"),
            ("a:-1", "\"-1\" is no number"),
            ("a:2 slots=4", "two counts"),
            ("a slots=4 max_slots=2", "more slots than"),
            ("a b", "\"b\" is no number"),
            ("a\0:\x004\0", "UTF-8"),
            ("slots=4", "is no host"),
        ] {
            let problem = shown(from_text(&format!("ok\r\n{line}")));
            assert!(problem.starts_with("line 2: ") && problem.contains(words), "{problem}");
        }
        assert!(shown(from_text("a /* b\nc")).contains("lacks its */"));
    }
}
