//! Merges many streams into one without mixing their lines. It does no I/O, and is told the time.
//!
//! Whole lines pass at once. An unfinished line is shown after a moment, since it may be a prompt, and
//! its stream then has the output to itself until the line ends. If that keeps another stream waiting too
//! long, a newline is put in. No other byte is ever added, apart from tags.

use std::time::Duration;

/// How long an unfinished line waits for its end before it is shown.
const PROMPT: Duration = Duration::from_millis(20);
/// How long a stream waits for another's unfinished line that has stopped growing.
const PATIENCE: Duration = Duration::from_millis(750);
/// How long it waits for one that grows, as a progress bar does.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// How much is held of one stream.
const ROOM: usize = 256 << 10;

#[derive(Default)]
pub(super) struct Merge {
    streams: Vec<Stream>,
    /// The streams that hold bytes, in the order in which they came to.
    waiting: Vec<usize>,
    /// The stream whose unfinished line ends the output so far.
    owner: Option<usize>,
}

#[derive(Default)]
struct Stream {
    tag: String,
    held: Vec<u8>,
    /// How many of the bytes held are whole lines.
    whole: usize,
    /// When the first of the bytes held began to wait.
    since: Duration,
    /// When bytes last came.
    heard: Duration,
    ended: bool,
}

impl Merge {
    /// Adds a stream whose lines start with `tag`, and returns its number.
    pub(super) fn open(&mut self, tag: String) -> usize {
        self.streams.push(Stream { tag, ..Stream::default() });
        self.streams.len() - 1
    }

    pub(super) fn push(&mut self, number: usize, bytes: &[u8], now: Duration) {
        let stream = &mut self.streams[number];
        stream.heard = now;
        if stream.held.is_empty() {
            stream.since = now;
            self.waiting.push(number);
        }
        if let Some(last) = bytes.iter().rposition(|&byte| byte == b'\n') {
            stream.whole = stream.held.len() + last + 1;
        }
        stream.held.extend_from_slice(bytes);
    }

    pub(super) fn end(&mut self, number: usize) {
        self.streams[number].ended = true;
    }

    /// Whether the stream should be left unread for now.
    pub(super) fn is_full(&self, number: usize) -> bool {
        self.streams[number].held.len() >= ROOM
    }

    /// When [`take`](Self::take) will have more to give even if nothing is pushed.
    pub(super) fn deadline(&self) -> Option<Duration> {
        let due = |&number: &usize| self.turn(number).unwrap_or(self.streams[number].since + PROMPT);
        self.waiting.iter().map(due).min()
    }

    /// Appends to `out` all that may be written now.
    pub(super) fn take(&mut self, now: Duration, out: &mut Vec<u8>) {
        if let Some(owner) = self.owner {
            let Stream { whole, held, .. } = &self.streams[owner];
            self.emit(owner, if *whole > 0 { *whole } else { held.len() }, now, out);
        }
        // Whole lines go first, so that none waits behind an unfinished one that could have waited.
        let waiting = std::mem::take(&mut self.waiting);
        for &number in &waiting {
            if self.may_write(number, now) {
                self.emit(number, self.streams[number].whole, now, out);
            }
        }
        for &number in &waiting {
            let stream = &self.streams[number];
            let due = stream.ended || self.is_full(number) || now >= stream.since + PROMPT;
            if due && self.may_write(number, now) {
                self.emit(number, stream.held.len(), now, out);
            }
        }
        self.waiting = waiting;
        self.waiting.retain(|&number| !self.streams[number].held.is_empty());
    }

    /// When a stream may break in, if the output ends in a line that may yet go on.
    fn turn(&self, number: usize) -> Option<Duration> {
        let owner = Some(&self.streams[self.owner?]).filter(|owner| !owner.ended)?;
        let since = self.streams[number].since;
        Some((since.max(owner.heard) + PATIENCE).min(since + LONGEST_WAIT))
    }

    fn may_write(&self, number: usize, now: Duration) -> bool {
        self.turn(number).is_none_or(|turn| now >= turn)
    }

    fn emit(&mut self, number: usize, count: usize, now: Duration, out: &mut Vec<u8>) {
        let stream = &mut self.streams[number];
        let Some(&last) = stream.held[..count].last() else { return };
        let mut continues = self.owner == Some(number);
        if self.owner.is_some() && !continues {
            out.push(b'\n');
        }
        if stream.tag.is_empty() {
            out.extend_from_slice(&stream.held[..count]);
        } else {
            for line in stream.held[..count].split_inclusive(|&byte| byte == b'\n') {
                if !std::mem::take(&mut continues) {
                    out.extend_from_slice(stream.tag.as_bytes());
                }
                out.extend_from_slice(line);
            }
        }
        stream.held.drain(..count);
        (stream.whole, stream.since) = (0, now);
        self.owner = (last != b'\n').then_some(number);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The output after each step of (milliseconds, stream, text), with streams tagged `a:` and `b:`.
    fn play(steps: &[(u64, usize, &str)]) -> Vec<String> {
        let mut merge = Merge::default();
        merge.open("a:".into());
        merge.open("b:".into());
        let step = |&(time, stream, text): &(u64, usize, &str)| {
            let (now, mut out) = (Duration::from_millis(time), Vec::new());
            match text {
                "" => {}
                "END" => merge.end(stream),
                text => merge.push(stream, text.as_bytes(), now),
            }
            merge.take(now, &mut out);
            String::from_utf8(out).unwrap()
        };
        steps.iter().map(step).collect()
    }

    #[test]
    fn a_prompt_shows_and_others_wait_for_its_line() {
        let shown = play(&[(0, 0, "x\n> "), (20, 0, ""), (30, 1, "y\n"), (40, 0, "go"), (500, 0, "\n> ")]);
        assert_eq!(shown, ["a:x\n", "a:> ", "", "go", "\nb:y\n"]);
    }

    #[test]
    fn a_line_that_never_ends_is_broken() {
        let shown = play(&[(0, 0, "> "), (20, 0, ""), (30, 1, "y\n"), (780, 0, ""), (790, 0, "go\n")]);
        assert_eq!(shown, ["", "a:> ", "", "\nb:y\n", "a:go\n"]);
    }

    #[test]
    fn a_line_that_grows_is_broken_much_later() {
        let shown = play(&[(0, 0, "."), (20, 0, ""), (30, 1, "y\n"), (2000, 0, "."), (5030, 0, ".")]);
        assert_eq!(shown, ["", "a:.", "", ".", ".\nb:y\n"]);
    }

    #[test]
    fn a_last_line_gets_a_newline_only_if_more_follows() {
        assert_eq!(play(&[(0, 0, "x"), (0, 0, "END"), (0, 1, "y"), (0, 1, "END")]), ["", "a:x", "", "\nb:y"]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_line_arrives_whole_and_in_order(steps in prop::collection::vec((0..25u64, 0..2usize, "[xy\n]{1,6}"), 0..30)) {
            let (mut now, mut script, mut sent) = (0, Vec::new(), [String::new(), String::new()]);
            for (pause, stream, text) in &steps {
                now += pause;
                script.push((now, *stream, text.as_str()));
                sent[*stream] += text;
            }
            script.extend([(now, 0, "\n"), (now, 1, "\n")]);
            let shown = play(&script).concat();
            for (tag, sent) in ["a:", "b:"].into_iter().zip(sent) {
                let lines = shown.split_inclusive('\n').filter_map(|line| line.strip_prefix(tag));
                prop_assert_eq!(String::from_iter(lines), sent + "\n");
            }
        }
    }
}
