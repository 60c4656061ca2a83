//! The words of a command line, with those of `-configfile` and `--app` in their place.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

/// The longest file of hosts or programs that is read.
const MAX_FILE: u64 = 16 << 20;
/// The most files of programs, which also stops one that names itself.
const MAX_FILES: usize = 16;

enum Word {
    /// With its file and line, if it has one.
    Text(OsString, Option<(usize, usize)>),
    /// Ends a program's arguments, as `:` does. After mere flags it means nothing.
    EndOfLine,
}

#[derive(Default)]
pub struct Words {
    words: VecDeque<Word>,
    files: Vec<String>,
    /// Of the word last taken.
    place: Option<(usize, usize)>,
}

impl Words {
    pub fn new(arguments: &[OsString]) -> Self {
        Self {
            words: arguments.iter().map(|word| Word::Text(word.clone(), None)).collect(),
            ..Self::default()
        }
    }

    pub fn len(&self) -> usize {
        self.words.len()
    }

    /// The next word of this line.
    pub fn value(&mut self) -> Option<OsString> {
        let Word::Text(word, place) = self.words.pop_front()? else { return None };
        self.place = place;
        Some(word)
    }

    /// The next word of any line.
    pub fn next(&mut self) -> Option<OsString> {
        self.skip_ends();
        self.value()
    }

    fn skip_ends(&mut self) {
        while self.words.pop_front_if(|word| matches!(word, Word::EndOfLine)).is_some() {}
    }

    pub fn put_back(&mut self, word: impl Into<OsString>) {
        self.words.push_front(Word::Text(word.into(), self.place));
    }

    /// A program's arguments, and whether more is to follow them.
    pub fn arguments(&mut self) -> (Vec<OsString>, bool) {
        let is_colon = |word: &mut Word| matches!(word, Word::Text(word, _) if word == ":");
        let mut arguments = Vec::new();
        while self.words.front_mut().is_some_and(|word| matches!(word, Word::Text(..)) && !is_colon(word)) {
            arguments.extend(self.value());
        }
        self.skip_ends();
        // In a file a colon may end each line, the last too.
        let promises_more = self.words.pop_front_if(is_colon).is_some() && self.place.is_none();
        self.skip_ends();
        (arguments, promises_more || !self.words.is_empty())
    }

    /// Says where the word last taken stands, if not on the command line.
    pub fn locate(&self, problem: String) -> String {
        self.place
            .map_or(problem.clone(), |(file, line)| format!("{}, line {line}: {problem}", self.files[file]))
    }

    /// Puts the words of a file next. It has a program a line, written as for a shell but with nothing expanded.
    pub fn include(&mut self, path: &Path) -> Result<(), String> {
        if self.files.len() == MAX_FILES {
            return Err(format!(
                "more than {MAX_FILES} files of programs are named; see that none names itself"
            ));
        }
        let (text, file) = (read(path, "the file of programs")?, self.files.len());
        self.files.push(format!("the file of programs {path:?}"));
        let (mut found, mut joined) = (Vec::new(), Vec::new());
        let lines = text
            .split(|&byte| byte == b'\n')
            .flat_map(|line| line.trim_ascii_end().split(|&byte| byte == b'\r'));
        for (line, number) in lines.chain([&b""[..]]).zip(1..) {
            let line = line.trim_ascii();
            if line.starts_with(b"#") || line.starts_with(b"//") {
                continue;
            }
            joined.extend_from_slice(line);
            if joined.pop_if(|last| *last == b'\\').is_some() {
                joined.push(b' ');
                continue;
            }
            self.place = Some((file, number));
            let words = shlex::bytes::split(&std::mem::take(&mut joined)).ok_or("a quote is not closed")?;
            found.extend(words.into_iter().map(|word| Word::Text(OsString::from_vec(word), self.place)));
            found.push(Word::EndOfLine);
        }
        found.into_iter().rev().for_each(|word| self.words.push_front(word));
        Ok(())
    }
}

/// The bytes of a text file, without a byte-order mark.
pub fn read(path: &Path, what: &str) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let length = File::open(path).and_then(|file| file.take(MAX_FILE + 1).read_to_end(&mut bytes));
    if length.map_err(|error| format!("cannot read {what} {path:?}: {error}; check its name"))? as u64
        > MAX_FILE
    {
        return Err(format!("{what} {path:?} is over {} MiB; check its name", MAX_FILE >> 20));
    }
    if bytes.contains(&0) {
        return Err(format!("{what} {path:?} is not plain text; save it as UTF-8"));
    }
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}
