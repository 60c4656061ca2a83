//! Cuts a stream into lines, and a line into `key=value` words.

/// The longest line that may be sent, its newline included.
pub(crate) const MAX_LINE: usize = 1024;

/// The longest line that is accepted. A launcher's reply may wrap a value of [`MAX_LINE`] bytes.
const MAX_RECEIVED: usize = 4 * MAX_LINE;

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
        self.get("rc").is_none_or(|rc| rc == "0")
    }
}

/// The other end sent more than any PMI line holds.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a PMI line is longer than {MAX_RECEIVED} bytes")]
pub(crate) struct TooLong;

/// Bytes that have arrived and are not yet taken as lines.
#[derive(Debug, Default)]
pub(crate) struct Lines(Vec<u8>);

impl Lines {
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// Takes the next whole line, if one has arrived.
    pub(crate) fn take(&mut self) -> Result<Option<Line>, TooLong> {
        match self.0.iter().take(MAX_RECEIVED).position(|&byte| byte == b'\n') {
            Some(end) => {
                let line = Line(String::from_utf8_lossy(&self.0[..end]).into_owned());
                self.0.drain(..=end);
                Ok(Some(line))
            }
            None if self.0.len() >= MAX_RECEIVED => Err(TooLong),
            None => Ok(None),
        }
    }
}
