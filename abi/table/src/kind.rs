//! What a parameter can hold, and the type of one such value in C and in Rust.

use std::sync::LazyLock;

/// The kinds of handle: the table's word, and the stem of the C type and of its functions' names.
pub const HANDLES: [(&str, &str); 11] = [
    ("comm", "Comm"),
    ("errhandler", "Errhandler"),
    ("file", "File"),
    ("group", "Group"),
    ("info", "Info"),
    ("message", "Message"),
    ("op", "Op"),
    ("request", "Request"),
    ("session", "Session"),
    ("type", "Type"),
    ("win", "Win"),
];

/// The C type of the handles with this stem.
pub fn handle_type(stem: &str) -> String {
    format!("MPI_{}", if stem == "Type" { "Datatype" } else { stem })
}

/// The C name for a name in the table.
pub fn prefixed(name: &str) -> String {
    if name.starts_with("X_") { format!("MPI{name}") } else { format!("MPI_{name}") }
}

/// The word, if it is a kind of `int` whose constants `mpich.txt` lists.
pub fn family(word: &'static str) -> Option<&'static str> {
    static WORDS: LazyLock<Vec<&str>> = LazyLock::new(|| {
        let headings = include_str!("../mpich.txt").lines().filter_map(|line| line.strip_prefix('['));
        let words = headings.filter_map(|heading| heading.split([' ', ']']).next());
        words.filter(|word| HANDLES.iter().all(|(handle, _)| handle != word)).collect()
    });
    WORDS.contains(&word).then_some(word)
}

/// What a parameter holds.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Kind {
    Int,
    /// An `int` in C and a `LOGICAL` in Fortran.
    Bool,
    /// An `int` that counts from 0 in C and from 1 in Fortran.
    Index,
    /// An `int` array that may be `MPI_UNWEIGHTED` or `MPI_WEIGHTS_EMPTY`.
    Weights,
    Aint,
    /// An `MPI_Aint` in C and a default `INTEGER` in Fortran.
    Aint4,
    Count,
    Offset,
    /// An offset that may be `MPI_DISPLACEMENT_CURRENT`.
    Displacement,
    Double,
    Handle(&'static str),
    Status,
    Text,
    /// Text whose leading blanks count in Fortran too.
    Label,
    /// The room for a text, which in C counts a terminator.
    Room,
    /// A buffer that the call only reads.
    In,
    /// A buffer that the call may write.
    Out,
    /// A callback's state, which the library only keeps. Fortran gives it this many bytes.
    Word(usize),
    /// An attribute's value. Fortran gives it this many bytes.
    Attribute(usize),
    /// Where the address of allocated memory goes.
    Pointer,
    /// Where the address of a detached buffer goes.
    Detached,
    /// Rank triplets.
    Ranges,
    /// An `int` array that may be `MPI_ERRCODES_IGNORE`.
    Errcodes,
    Argc,
    /// A list of strings.
    Argv,
    /// A list of lists of strings.
    Argvs,
    /// A function with this C type.
    Callback(&'static str),
    /// A handle or enumeration of the tool interface.
    Tool(&'static str),
    /// C's `...`.
    Variadic,
}

impl Kind {
    /// The kind that the table's word names, in a function or in its `large`-count twin.
    pub fn parse(word: &'static str, large: bool) -> Self {
        if let Some((_, stem)) = HANDLES.iter().find(|(name, _)| *name == word) {
            return Self::Handle(stem);
        }
        if let Some(name) = word.strip_suffix("()") {
            return Self::Callback(name);
        }
        match word {
            "n" | "an" if large => Self::Count,
            "d" if large => Self::Aint,
            "int" | "n" | "d" => Self::Int,
            "aint" | "an" => Self::Aint,
            "aint4" => Self::Aint4,
            "bool" => Self::Bool,
            "index" => Self::Index,
            "weights" => Self::Weights,
            "count" => Self::Count,
            "offset" => Self::Offset,
            "displacement" => Self::Displacement,
            "double" => Self::Double,
            "status" => Self::Status,
            "text" => Self::Text,
            "in" => Self::In,
            "out" => Self::Out,
            "word" => Self::Word(8),
            "word4" => Self::Word(4),
            "attribute" => Self::Attribute(8),
            "attribute4" => Self::Attribute(4),
            "pointer" => Self::Pointer,
            "label" => Self::Label,
            "room" => Self::Room,
            "detached" => Self::Detached,
            "ranges" => Self::Ranges,
            "errcodes" => Self::Errcodes,
            "argc" => Self::Argc,
            "argv" => Self::Argv,
            "argvs" => Self::Argvs,
            "..." => Self::Variadic,
            _ if word.starts_with("T_") => Self::Tool(word),
            _ if family(word).is_some() => Self::Int,
            _ => panic!("functions.txt: `{word}` is not a kind of parameter"),
        }
    }

    /// The C type of one value.
    pub fn c(self) -> String {
        match self {
            Self::Aint | Self::Aint4 => "MPI_Aint".into(),
            Self::Count => "MPI_Count".into(),
            Self::Offset | Self::Displacement => "MPI_Offset".into(),
            Self::Double => "double".into(),
            Self::Handle(stem) => handle_type(stem),
            Self::Status => "MPI_Status".into(),
            Self::Text | Self::Label | Self::Argv | Self::Argvs => "char".into(),
            Self::In | Self::Out | Self::Word(_) | Self::Attribute(_) | Self::Pointer | Self::Detached => {
                "void".into()
            }
            Self::Callback(name) | Self::Tool(name) => prefixed(name),
            Self::Variadic => "...".into(),
            _ => "int".into(),
        }
    }

    /// The Rust type of one value.
    pub fn rust(self) -> String {
        match self {
            Self::Handle(stem) => return format!("{stem}Handle"),
            Self::Aint | Self::Aint4 => "Aint",
            Self::Count | Self::Offset | Self::Displacement => "Count",
            Self::Double => "f64",
            Self::Status => "CStatus",
            Self::Text | Self::Label => "Text",
            Self::In | Self::Out | Self::Word(_) | Self::Attribute(_) | Self::Pointer | Self::Detached => {
                "Address"
            }
            Self::Ranges => "Array<[c_int; 3]>",
            Self::Argv => "Array<Text>",
            Self::Argvs => "Array<Array<Text>>",
            Self::Callback(_) => "Callback",
            Self::Tool(word) if family(word).is_none() => "usize",
            _ => "c_int",
        }
        .into()
    }
}
