//! The process's mappings, as the kernel lists them.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;

/// The addresses of each mapping in turn, if it is private, anonymous and writable. The pages of any other kind can
/// change with no event, as when a file is truncated or another process punches a hole in shared memory.
/// With `any_access` they need not be writable. The list ends early if it cannot be read.
pub fn anonymous(any_access: bool) -> impl Iterator<Item = Option<Range<usize>>> {
    // The process's own list is empty once its first thread has ended.
    let lines =
        File::open("/proc/thread-self/maps").into_iter().flat_map(|file| BufReader::new(file).split(b'\n'));
    lines.map_while(Result::ok).map(move |line| parse(&String::from_utf8_lossy(&line), any_access))
}

fn parse(line: &str, any_access: bool) -> Option<Range<usize>> {
    let mut fields = line.split(' ');
    let ((start, end), access, inode) = (fields.next()?.split_once('-')?, fields.next()?, fields.nth(2)?);
    let address = |digits| usize::from_str_radix(digits, 16).ok();
    let suits = inode == "0" && access.ends_with('p') && (any_access || access.starts_with("rw"));
    suits.then_some(address(start)?..address(end)?)
}
