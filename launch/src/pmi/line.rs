//! Cuts a stream into lines, and a line into `key=value` words.

/// The longest line that may be sent, its newline included.
pub(crate) const MAX_LINE: usize = 1024;

/// The longest request that Headway's `mpiexec` accepts from a rank.
pub(crate) const MAX_REQUEST: usize = 4 * MAX_LINE;

/// The longest reply that a rank accepts. Launchers do not keep `PMI_process_mapping` to their own
/// `vallen_max`, and this holds one that lists each rank of the largest job by itself.
pub(crate) const MAX_REPLY: usize = 256 << 20;

/// One request or reply, without its newline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Line(pub(crate) String);

impl Line {
    /// The value of the first word whose key is `key`.
    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.0.split_ascii_whitespace().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }

    pub(crate) fn number<T: std::str::FromStr>(&self, key: &str) -> Option<T> {
        self.get(key)?.parse().ok()
    }

    pub(crate) fn command(&self) -> &str {
        self.get("cmd").unwrap_or_default()
    }

    /// Whether a reply reports success. Hydra leaves `rc` out of some.
    pub(crate) fn succeeded(&self) -> bool {
        self.get("rc").is_none_or(|rc| rc == "0") && self.get("info") != Some("fail")
    }
}

/// The other end sent a line longer than this.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a PMI line is longer than {0} bytes")]
pub(crate) struct TooLong(usize);

/// Bytes that have arrived and are not yet taken as lines, each of up to `LIMIT` bytes.
#[derive(Debug, Default)]
pub(crate) struct Lines<const LIMIT: usize> {
    bytes: Vec<u8>,
    /// How many are known to hold no newline, so that a long line is searched once.
    searched: usize,
}

impl<const LIMIT: usize> Lines<LIMIT> {
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// Takes the next whole line, if one has arrived.
    pub(crate) fn take(&mut self) -> Result<Option<Line>, TooLong> {
        self.searched += self.bytes[self.searched..].iter().take_while(|&&byte| byte != b'\n').count();
        if self.searched >= LIMIT {
            return Err(TooLong(LIMIT));
        }
        if self.searched == self.bytes.len() {
            return Ok(None);
        }
        let end = std::mem::take(&mut self.searched);
        let line = Line(String::from_utf8_lossy(&self.bytes[..end]).into_owned());
        self.bytes.drain(..=end);
        self.bytes.shrink_to(MAX_REQUEST);
        Ok(Some(line))
    }
}
