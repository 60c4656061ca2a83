//! `functions.txt`, `constants.txt` and `mpich.txt`, parsed.

use crate::kind::{HANDLES, Kind, prefixed};
use crate::parameter::Parameter;

const CONVERSIONS: &str = "Handle conversion";

/// Every function and constant, in both ABIs.
pub struct Table {
    pub(crate) functions: Vec<Function>,
    pub(crate) constants: Vec<Constant>,
    pub(crate) families: Vec<Family>,
    pub(crate) mpich_extensions: Vec<Function>,
    /// The functions that have a straight line in MPICH's ABI.
    pub(crate) straight: Vec<String>,
}

/// The constants that one kind of parameter may hold.
pub struct Family {
    pub word: &'static str,
    pub are_bits: bool,
    pub members: Vec<Member>,
}

pub struct Member {
    pub name: String,
    pub standard: i32,
    pub mpich: i32,
}

pub struct Function {
    /// The C name, such as `MPI_Iallreduce_c`.
    pub name: String,
    pub chapter: &'static str,
    pub parameters: Vec<Parameter>,
    /// What it returns, if not an error code.
    pub result: Option<Kind>,
    /// Which of a collective's three forms it is. They share one body.
    pub form: Option<Form>,
    /// The path of the Rust function that does the work.
    pub body: String,
    /// The path of a function that is tried first, and either does the whole call or nothing.
    pub quick: Option<String>,
    /// Whether its body is told from which ABI it was called.
    pub knows_abi: bool,
    /// What to use instead, if MPI 3.0 removed it.
    pub successor: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Form {
    Blocking,
    Nonblocking,
    Persistent,
}

pub struct Constant {
    pub name: String,
    pub c_type: &'static str,
    pub value: i64,
    /// What to use instead, if MPI 3.0 removed it.
    pub successor: Option<String>,
}

impl Table {
    /// Reads the three files, which are compiled in.
    pub fn read() -> Self {
        let mut functions = Vec::new();
        for chapter in Vec::from_iter(lines(include_str!("../functions.txt"))).chunk_by(|a, b| a.0 == b.0) {
            let mut declared = Vec::new();
            let mut module = "";
            for &(_, line) in chapter {
                match line.strip_prefix('@') {
                    Some(name) => module = name,
                    None => declared.push((line, module)),
                }
            }
            declared.sort_unstable();
            functions
                .extend(declared.into_iter().flat_map(|(line, module)| expand(chapter[0].0, module, line)));
        }
        functions.extend(conversions());
        let constants: Vec<_> = lines(include_str!("../constants.txt"))
            .flat_map(|(heading, line)| line.split(' ').map(move |word| constant(heading, word)))
            .collect();
        let (mut families, mut mpich_extensions, mut straight) = (Vec::new(), Vec::new(), Vec::new());
        for section in Vec::from_iter(lines(include_str!("../mpich.txt"))).chunk_by(|a, b| a.0 == b.0) {
            let (heading, lines) = (section[0].0, section.iter().map(|&(_, line)| line));
            let words = lines.clone().flat_map(|line| line.split(' '));
            match heading {
                "extensions" => mpich_extensions.extend(lines.flat_map(|line| expand(heading, "", line))),
                "straight" => straight.extend(words.map(prefixed)),
                _ => families.push(family(heading, words, &constants)),
            }
        }
        Self { functions, constants, families, mpich_extensions, straight }
    }
}

impl Function {
    pub fn is_extension(&self) -> bool {
        self.name.starts_with("MPIX_")
    }

    /// Whether it is the large-count form of another function.
    pub fn is_large(&self) -> bool {
        self.name.ends_with("_c")
    }

    /// Whether it turns a handle into an integer, or back.
    pub fn is_conversion(&self) -> bool {
        self.chapter == CONVERSIONS
    }

    pub fn is_tool(&self) -> bool {
        self.name.starts_with("MPI_T_")
    }
}

/// Each line with content, and the `[heading]` it stands under.
pub fn lines(text: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let mut heading = "";
    text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).filter_map(move |line| {
        if let Some(name) = line.strip_prefix('[') {
            heading = name.trim_end_matches(']');
            return None;
        }
        Some((heading, line))
    })
}

fn constant(heading: &'static str, word: &str) -> Constant {
    let (c_type, successor) =
        heading.split_once(" =>").map_or((heading, None), |(c_type, name)| (c_type, Some(prefixed(name))));
    let (name, value) = word.split_once('=').expect("constants.txt holds NAME=VALUE words");
    let value = value.strip_prefix("0x").map_or_else(|| value.parse(), |hex| i64::from_str_radix(hex, 16));
    Constant { name: prefixed(name), c_type, value: value.expect("a constant is a number"), successor }
}

fn family(heading: &'static str, words: impl Iterator<Item = &'static str>, all: &[Constant]) -> Family {
    let members = words.map(|word| {
        let Constant { name, value, .. } = constant(heading, word);
        let standard = all.iter().find(|one| one.name == name).expect("constants.txt has it too").value;
        Member { name, standard: standard as i32, mpich: value as i32 }
    });
    let word = heading.trim_end_matches(" bits");
    Family { word, are_bits: word != heading, members: members.collect() }
}

/// The one to six functions that a line stands for. They are built in `module` of `calls`.
fn expand(chapter: &'static str, module: &str, line: &'static str) -> Vec<Function> {
    let mut words: Vec<_> = line.split(' ').collect();
    let stem = words.remove(0);
    let path = |name: String| format!("crate::calls::{module}::{}", name.to_lowercase());
    let successor = words.pop_if(|word| word.starts_with("=>")).map(|word| prefixed(&word[2..]));
    let result = words.pop_if(|word| word.starts_with("->")).map(|word| Kind::parse(&word[2..], false));
    let quick = words.pop_if(|word| *word == "+quick").map(|_| path(format!("quick_{stem}")));
    let forms = if words.pop_if(|word| *word == "+forms").is_some() {
        vec![
            (stem.to_owned(), Some(Form::Blocking), &[][..]),
            (format!("I{}", stem.to_lowercase()), Some(Form::Nonblocking), &["request*"]),
            (format!("{stem}_init"), Some(Form::Persistent), &["info", "request*"]),
        ]
    } else if words.pop_if(|word| *word == "+twin").is_some() {
        vec![
            (stem.to_owned(), Some(Form::Blocking), &[][..]),
            (format!("X_I{}", stem.to_lowercase()), Some(Form::Nonblocking), &["request*"]),
        ]
    } else {
        vec![(stem.to_owned(), None, &[][..])]
    };
    let knows_abi = words.pop_if(|word| *word == "+abi").is_some();
    let widths: &[bool] =
        if words.iter().any(|word| Parameter::widens(word)) { &[false, true] } else { &[false] };
    let mut all = Vec::new();
    for (name, form, extra) in forms {
        all.extend(widths.iter().map(|&large| Function {
            name: prefixed(&name) + if large { "_c" } else { "" },
            chapter,
            parameters: words.iter().chain(extra).map(|word| Parameter::parse(word, large)).collect(),
            result,
            form,
            body: path(prefixed(stem)),
            quick: quick.clone(),
            knows_abi,
            successor: successor.clone(),
        }));
    }
    all
}

/// The functions between each kind of handle and integers, under their new and their old names.
fn conversions() -> impl Iterator<Item = Function> {
    HANDLES.into_iter().flat_map(|(word, stem)| {
        [("toint", true), ("fromint", false), ("c2f", true), ("f2c", false)].map(|(suffix, to_int)| {
            let [handle, int] = [word, "value:int"].map(|word| Parameter::parse(word, false));
            let (from, to, body) = if to_int { (handle, int, "to_int") } else { (int, handle, "from_int") };
            Function {
                name: format!("MPI_{stem}_{suffix}"),
                chapter: CONVERSIONS,
                parameters: vec![Parameter { name: "handle", ..from }],
                result: Some(to.kind),
                form: None,
                body: format!("{stem}Handle::{body}"),
                quick: None,
                knows_abi: false,
                successor: None,
            }
        })
    })
}
