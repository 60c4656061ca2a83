//! `mpicc`, `mpicxx` and `mpifort`: run a compiler with the flags that find Headway.

mod flags;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use headway_settings::Settings;

use crate::{USAGE, answer, fail, installation};
use flags::{Flags, LIBRARY};

/// Flags with which a compiler stops short of linking.
const NO_LINK: [&str; 6] = ["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"];

/// Flags that name the compiler, as MPICH's wrappers spell them.
const CHOOSE_COMPILER: [&str; 4] = ["-cc=", "-cxx=", "-fc=", "-f90="];

/// Flags that can name a folder to search.
const SEARCH: [&str; 5] = ["-I", "-L", "-Wl,", "-Xlinker", "-isystem"];

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    C,
    Cxx,
    Fortran,
}

impl Language {
    pub fn of_wrapper(name: &str) -> Option<Self> {
        match name {
            "mpicc" => Some(Self::C),
            "mpicxx" | "mpic++" => Some(Self::Cxx),
            "mpifort" | "mpif90" | "mpif77" => Some(Self::Fortran),
            _ => None,
        }
    }
}

pub fn main(name: &str, language: Language, arguments: &[OsString]) -> ExitCode {
    let Some(prefix) = installation::prefix() else { return fail(name, installation::CURE, 1) };
    let (mut compiler, variable) = match (Settings::from_env(), language) {
        (Ok(settings), Language::C) => (settings.cc, "HEADWAY_CC"),
        (Ok(settings), Language::Cxx) => (settings.cxx, "HEADWAY_CXX"),
        (Ok(settings), Language::Fortran) => (settings.fc, "HEADWAY_FC"),
        (Err(error), _) => return fail(name, error, USAGE),
    };
    let (mut query, mut passed) = (None, Vec::new());
    for argument in arguments {
        let text = argument.to_str().unwrap_or_default();
        match CHOOSE_COMPILER.iter().find_map(|flag| text.strip_prefix(flag)) {
            Some(chosen) if !chosen.trim().is_empty() => compiler = chosen.to_owned(),
            _ if query_of(text).is_some() => query = query_of(text),
            _ => passed.push(argument.clone()),
        }
    }
    // The compiler may come with a launcher or flags of its own, as in `ccache gcc`.
    let mut line = Vec::from_iter(compiler.split_whitespace().map(OsString::from));
    if line.iter().any(|word| Path::new(word).file_name() == Some(OsStr::new(name))) {
        return fail(
            name,
            format_args!("would run itself for ever; set {variable} to a plain compiler"),
            USAGE,
        );
    }
    // With mpif.h one routine is called with buffers of many types.
    let lenient = language == Language::Fortran && compiler.contains("gfortran");
    let flags = Flags::new(&prefix);
    let links = query.map_or_else(|| passed.iter().any(is_input), |query| query != "compile_info")
        && !passed.iter().any(|word| NO_LINK.iter().any(|flag| word == flag));
    let searches = |word: &OsString| SEARCH.iter().any(|flag| word.as_bytes().starts_with(flag.as_bytes()));
    let own_flags = line.split_off(line.iter().position(searches).unwrap_or(line.len()));
    line.extend(lenient.then(|| "-fallow-argument-mismatch".into()));
    line.extend([flags.leading(links), own_flags, passed, flags.trailing(links)].concat());
    if let Some(query) = query {
        let words = match query {
            "" | "compile_info" | "link_info" => line,
            "command" => Vec::from_iter(compiler.split_whitespace().map(OsString::from)),
            "compile" => flags.compile(),
            "link" => flags.link(),
            "incdirs" => vec![flags.include.into()],
            "libdirs" => vec![flags.lib.into()],
            "libs" => vec![LIBRARY.into()],
            "version" => return answer(format!("{name}: Headway {}\n", env!("CARGO_PKG_VERSION"))),
            _ => {
                let known = "command, compile, link, incdirs, libdirs, libs or version";
                return fail(
                    name,
                    format_args!("cannot show {query:?}; after --showme: write {known}"),
                    USAGE,
                );
            }
        };
        return answer(
            [Vec::from_iter(words.iter().map(|word| quoted(word))).join(&b' '), b"\n".into()].concat(),
        );
    }
    let error = Command::new(&line[0]).args(&line[1..]).exec();
    fail(
        name,
        format_args!("cannot run {:?}: {error}; install it, or name a compiler in {variable}", line[0]),
        127,
    )
}

/// Whether a word gives the compiler something to work on. With nothing, as in `mpicc -v`, a library on
/// the command line would make it try to link.
fn is_input(word: &OsString) -> bool {
    !matches!(word.as_bytes(), [b'-', flag, ..] if *flag != b'l')
}

/// What a flag of Open MPI's or MPICH's wrappers asks to be shown. The whole command has no name.
fn query_of(word: &str) -> Option<&str> {
    match word.strip_prefix("--").or(word.strip_prefix('-'))? {
        "show" | "showme" => Some(""),
        "compile_info" | "compile-info" => Some("compile_info"),
        "link_info" | "link-info" => Some("link_info"),
        flag => flag.strip_prefix("showme:"),
    }
}

/// A word as a shell would take it. CMake finds a path only in double quotes that follow the flag.
fn quoted(word: &OsStr) -> Vec<u8> {
    let word = word.as_bytes();
    let plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_./,=+:@%".contains(byte);
    if !word.is_empty() && word.iter().all(plain) {
        return word.to_vec();
    }
    let flag = ["-I", "-L", "-Wl,"].into_iter().find(|flag| word.starts_with(flag.as_bytes())).unwrap_or("");
    let escaped = word[flag.len()..]
        .iter()
        .flat_map(|&byte| b"\"$`\\".contains(&byte).then_some(b'\\').into_iter().chain([byte]));
    flag.bytes().chain([b'"']).chain(escaped).chain([b'"']).collect()
}
