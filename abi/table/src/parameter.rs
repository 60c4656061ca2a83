//! One parameter of one function, and its declaration in C and in Rust.

use crate::kind::{Kind, family};

/// What the call does with a parameter.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Access {
    Reads,
    Writes,
    Updates,
}

/// How many elements an array has.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Length {
    /// No binding needs to know.
    Unstated,
    /// The value of the parameter with this name.
    Parameter(&'static str),
    /// `@peers`: one for each rank that the communicator's messages can go to.
    Peers,
    /// `@sent`: the same, but none if `sendbuf` is `MPI_IN_PLACE`.
    Sent,
    /// `@sources`: one for each of the topology's sources.
    Sources,
    /// `@destinations`: one for each of its destinations.
    Destinations,
    /// `@root`: `count` at the root, and none elsewhere.
    CountAtRoot,
}

/// One parameter of one function.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    pub name: &'static str,
    pub kind: Kind,
    /// Which constants it may hold, if their values depend on the ABI.
    pub family: Option<&'static str>,
    pub access: Access,
    /// Its length, if it is an array.
    pub length: Option<Length>,
    pub only_in_c: bool,
    /// No copy of Fortran's variable can stand for it.
    pub pinned: bool,
}

impl Parameter {
    /// Reads one word of the table, for a function or for its `large`-count twin.
    pub fn parse(word: &'static str, large: bool) -> Self {
        let (name, rest) = word.split_once(':').map_or((None, word), |(name, rest)| (Some(name), rest));
        let access = match rest.trim_end_matches('~').chars().last() {
            Some('*') => Access::Writes,
            Some('&') => Access::Updates,
            _ => Access::Reads,
        };
        let mut parts = rest.trim_end_matches(['*', '&', '~', '!', ']']).split('[');
        let base = parts.next().unwrap_or_default();
        let length = parts.next().map(|length| match length {
            "" => Length::Unstated,
            "@peers" => Length::Peers,
            "@sent" => Length::Sent,
            "@sources" => Length::Sources,
            "@destinations" => Length::Destinations,
            "@root" => Length::CountAtRoot,
            name => Length::Parameter(name),
        });
        let kind = Kind::parse(base, large);
        assert!(
            length != Some(Length::Unstated) || !matches!(kind, Kind::Handle(_) | Kind::Status),
            "functions.txt: `{word}` must state its length"
        );
        let only_in_c = word.ends_with('~') || kind == Kind::Variadic;
        let (name, pinned) = (name.unwrap_or(base), word.ends_with('!'));
        Self { name, kind, family: family(base), access, length, only_in_c, pinned }
    }

    /// Whether the table's word means a wider type in a large-count function.
    pub fn widens(word: &'static str) -> bool {
        Self::parse(word, false).kind != Self::parse(word, true).kind
    }

    pub fn is_array(&self) -> bool {
        self.length.is_some()
    }

    pub fn is_buffer(&self) -> bool {
        matches!(self.kind, Kind::In | Kind::Out)
    }

    pub fn starts_request(&self) -> bool {
        self.kind == Kind::Handle("Request") && self.access == Access::Writes
    }

    /// Whether the call only reads it.
    pub fn is_read(&self) -> bool {
        self.access == Access::Reads
    }

    /// Its declaration in a C prototype.
    pub fn c(&self) -> String {
        let (name, reads) = (self.name, self.is_read());
        let constant = if reads { "const " } else { "" };
        let base = self.kind.c();
        match self.kind {
            Kind::Variadic => base,
            Kind::In => format!("const void *{name}"),
            Kind::Out
            | Kind::Word(_)
            | Kind::Attribute(_)
            | Kind::Pointer
            | Kind::Detached
            | Kind::Callback(_) => format!("{base} *{name}"),
            Kind::Ranges => format!("int {name}[][3]"),
            Kind::Errcodes => format!("int {name}[]"),
            Kind::Argv if reads => format!("char *{name}[]"),
            Kind::Argv => format!("char ***{name}"),
            Kind::Argvs => format!("char **{name}[]"),
            // These may be sentinels, which compilers reject for a parameter declared as an array.
            Kind::Status | Kind::Text | Kind::Label | Kind::Weights => format!("{constant}{base} *{name}"),
            _ if self.is_array() => format!("{constant}{base} {name}[]"),
            _ if reads => format!("{base} {name}"),
            _ => format!("{base} *{name}"),
        }
    }

    /// Whether it points to one value and may not be null. The export checks that.
    pub fn is_checked(&self) -> bool {
        let optional = match self.kind {
            Kind::Status => self.access == Access::Writes,
            Kind::Argc | Kind::Argv | Kind::Text | Kind::Attribute(_) => true,
            _ => false,
        };
        let pointer = self.access != Access::Reads || matches!(self.kind, Kind::Status | Kind::Detached);
        pointer && !self.is_array() && !optional
    }

    /// Its type in a C export, if its body is also told the language.
    pub fn typed_in_c(&self) -> Option<&'static str> {
        match self.kind {
            Kind::Callback(_) => Some("usize"),
            Kind::Attribute(_) if self.is_read() => Some("Address"),
            Kind::Attribute(_) => Some("Option<Out<usize>>"),
            _ => None,
        }
    }

    /// The code with which a C export passes it on.
    pub fn passed_from_c(&self) -> String {
        match self.kind {
            Kind::Callback(_) => format!("Callback::c({})", self.name),
            Kind::Attribute(_) => format!("{}::C({})", self.rust(), self.name),
            _ => self.name.to_owned(),
        }
    }

    /// The code for the number of its elements, given a binding's code to read an integer, for the
    /// communicator, and to convert a buffer's address.
    pub fn length_code(&self, read: &str, comm: &str, buffer: &str) -> String {
        match self.length {
            Some(Length::Parameter(name)) => format!("{read}{name}"),
            Some(Length::Peers) => format!("partners({comm})"),
            Some(Length::Sent) => {
                format!("if {buffer}(sendbuf) == MPI_IN_PLACE {{ 0 }} else {{ partners({comm}) }}")
            }
            Some(Length::Sources) => format!("neighbor_counts({comm}).0"),
            Some(Length::Destinations) => format!("neighbor_counts({comm}).1"),
            Some(Length::CountAtRoot) => {
                format!("if is_root({comm}, {read}root) {{ {read}count }} else {{ 0 }}")
            }
            Some(Length::Unstated) | None => unreachable!("{} has no stated length", self.name),
        }
    }

    /// Its type in the export's Rust signature.
    pub fn rust(&self) -> String {
        let (base, reads) = (self.kind.rust(), self.is_read());
        match self.kind {
            _ if self.is_checked() => format!("Option<Out<{base}>>"),
            Kind::Text if !reads => "TextOut".into(),
            Kind::Attribute(_) if reads => "AttributeIn".into(),
            Kind::Attribute(_) => "AttributeOut".into(),
            Kind::Status if self.is_array() => "StatusesOut".into(),
            Kind::Status => "StatusOut".into(),
            Kind::Errcodes => "ArrayOut<c_int>".into(),
            Kind::Argc | Kind::Argv if !reads => "Address".into(),
            Kind::Argv => base,
            _ if self.is_array() && reads => format!("Array<{base}>"),
            _ if self.is_array() => format!("ArrayOut<{base}>"),
            _ => base,
        }
    }
}
