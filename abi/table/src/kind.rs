//! What a parameter can be, and its type in C and in Rust.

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
    Count,
    Offset,
    Double,
    Handle(&'static str),
    Status,
    Text,
    /// A buffer that the call only reads.
    In,
    /// A buffer that the call may write.
    Out,
    /// A pointer-sized value that the library only keeps: an attribute, or a callback's state.
    Word,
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

/// What the call does with a parameter.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Access {
    Reads,
    Writes,
    Updates,
}

/// One parameter of one function.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    pub name: &'static str,
    pub kind: Kind,
    pub access: Access,
    pub array: bool,
}

impl Parameter {
    /// Reads one word of the table, for a function or for its `large`-count twin.
    pub fn parse(word: &'static str, large: bool) -> Self {
        let (name, kind) = word.split_once(':').map_or((None, word), |(name, kind)| (Some(name), kind));
        let access = match kind.chars().last() {
            Some('*') => Access::Writes,
            Some('&') => Access::Updates,
            _ => Access::Reads,
        };
        let kind = kind.trim_end_matches(['*', '&']);
        let base = kind.trim_end_matches("[]");
        Self { name: name.unwrap_or(base), kind: Kind::parse(base, large), access, array: base != kind }
    }

    /// Its declaration in a C prototype.
    pub fn c(&self) -> String {
        let (name, reads) = (self.name, self.access == Access::Reads);
        let constant = if reads { "const " } else { "" };
        let base = self.kind.c();
        match self.kind {
            Kind::Variadic => base,
            Kind::In => format!("const void *{name}"),
            Kind::Out | Kind::Word | Kind::Detached | Kind::Callback(_) => format!("{base} *{name}"),
            Kind::Ranges => format!("int {name}[][3]"),
            Kind::Errcodes => format!("int {name}[]"),
            Kind::Argv if reads => format!("char *{name}[]"),
            Kind::Argv => format!("char ***{name}"),
            Kind::Argvs => format!("char **{name}[]"),
            // These may be sentinels, which compilers reject for a parameter declared as an array.
            Kind::Status | Kind::Text | Kind::Weights => format!("{constant}{base} *{name}"),
            _ if self.array => format!("{constant}{base} {name}[]"),
            _ if reads => format!("{base} {name}"),
            _ => format!("{base} *{name}"),
        }
    }

    /// Whether it points to one value and may not be null. The export checks that.
    pub fn is_checked(&self) -> bool {
        let optional = match self.kind {
            Kind::Status => self.access == Access::Writes,
            Kind::Argc | Kind::Argv | Kind::Text => true,
            _ => false,
        };
        let pointer = self.access != Access::Reads || matches!(self.kind, Kind::Status | Kind::Detached);
        pointer && !self.array && !optional
    }

    /// Its type in the export's Rust signature.
    pub fn rust(&self) -> String {
        let (base, reads) = (self.kind.rust(), self.access == Access::Reads);
        match self.kind {
            _ if self.is_checked() => format!("Option<Out<{base}>>"),
            Kind::Text if !reads => "TextOut".into(),
            Kind::Status if self.array => "StatusesOut".into(),
            Kind::Status => "StatusOut".into(),
            Kind::Errcodes => "ArrayOut<c_int>".into(),
            Kind::Argc | Kind::Argv if !reads => "Address".into(),
            _ if self.array && reads => format!("Array<{base}>"),
            _ if self.array => format!("ArrayOut<{base}>"),
            _ => base,
        }
    }
}

impl Kind {
    /// Whether the table's word means a wider type in a large-count function.
    pub fn widens(word: &'static str) -> bool {
        Parameter::parse(word, false).kind != Parameter::parse(word, true).kind
    }

    fn parse(word: &'static str, large: bool) -> Self {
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
            "bool" => Self::Bool,
            "index" => Self::Index,
            "weights" => Self::Weights,
            "count" => Self::Count,
            "offset" => Self::Offset,
            "double" => Self::Double,
            "status" => Self::Status,
            "text" => Self::Text,
            "in" => Self::In,
            "out" => Self::Out,
            "word" => Self::Word,
            "detached" => Self::Detached,
            "ranges" => Self::Ranges,
            "errcodes" => Self::Errcodes,
            "argc" => Self::Argc,
            "argv" => Self::Argv,
            "argvs" => Self::Argvs,
            "..." => Self::Variadic,
            _ if word.starts_with("T_") => Self::Tool(word),
            _ => panic!("functions.txt: `{word}` is not a kind of parameter"),
        }
    }

    /// The C type of one value.
    pub fn c(self) -> String {
        match self {
            Self::Aint => "MPI_Aint".into(),
            Self::Count => "MPI_Count".into(),
            Self::Offset => "MPI_Offset".into(),
            Self::Double => "double".into(),
            Self::Handle(stem) => handle_type(stem),
            Self::Status => "MPI_Status".into(),
            Self::Text | Self::Argv | Self::Argvs => "char".into(),
            Self::In | Self::Out | Self::Word | Self::Detached => "void".into(),
            Self::Callback(name) | Self::Tool(name) => crate::table::prefixed(name),
            Self::Variadic => "...".into(),
            _ => "int".into(),
        }
    }

    /// The Rust type of one value.
    pub fn rust(self) -> String {
        match self {
            Self::Handle(stem) => return format!("{stem}Handle"),
            Self::Aint => "Aint",
            Self::Count | Self::Offset => "Count",
            Self::Double => "f64",
            Self::Status => "CStatus",
            Self::Text => "Text",
            Self::In | Self::Out | Self::Word | Self::Detached => "Address",
            Self::Ranges => "Array<[c_int; 3]>",
            Self::Argv => "Array<Text>",
            Self::Argvs => "Array<Array<Text>>",
            Self::Callback(_) => "Callback",
            Self::Tool(_) => "usize",
            _ => "c_int",
        }
        .into()
    }
}
