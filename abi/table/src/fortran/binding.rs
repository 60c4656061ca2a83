//! Which functions each Fortran binding has, and how each is called.

use crate::kind::Kind;
use crate::parameter::Parameter;
use crate::table::{Function, Table};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    /// `mpif.h` and `use mpi`.
    Mpi,
    /// `use mpi_f08`.
    F08,
}

impl Binding {
    pub fn functions(self, table: &Table) -> impl Iterator<Item = &Function> {
        table.functions.iter().filter(move |function| self.has(table, function))
    }

    pub fn has(self, table: &Table, function: &Function) -> bool {
        let name = &function.name;
        let only_c =
            ["_c2f", "_f2c", "_c2f08", "_f082c", "_toint", "_fromint"].iter().any(|end| name.ends_with(end));
        // These write handles and text after they return, when nothing could convert them.
        let writes_later = function.is_extension() && function.form.is_some();
        if only_c || writes_later || function.is_tool() {
            return false;
        }
        let deprecated = name.starts_with("MPI_Attr_") || name.starts_with("MPI_Keyval_");
        match self {
            Self::Mpi => !function.is_large(),
            Self::F08 => !deprecated && function.successor.is_none() && !repeats_small_form(table, function),
        }
    }

    /// Whether the buffers arrive as descriptors. Elsewhere the compiler passes a copy of an array section,
    /// which is right only if the call has finished with it when it returns.
    pub fn describes_buffers(self, function: &Function) -> bool {
        let lasting = |one: &Parameter| {
            one.pinned || one.starts_request() || (one.kind == Kind::Handle("Win") && one.is_read())
        };
        has_buffers(function)
            && (self == Self::F08 || is_split(function) || function.parameters.iter().any(lasting))
    }

    /// The standard's name of the specific procedure.
    pub fn specific(self, function: &Function) -> String {
        let suffix = match self {
            Self::Mpi => "",
            Self::F08 if has_buffers(function) => "_f08ts",
            Self::F08 => "_f08",
        };
        format!("{}{suffix}", function.name)
    }

    /// The symbol of that procedure, which is the one that a profiling tool defines.
    pub fn symbol(self, function: &Function) -> String {
        self.specific(function).to_lowercase() + "_"
    }

    /// The symbol that the module calls instead, as `bind(C)`, since only so does gfortran pass every
    /// section without a copy. Older compilers cannot pass text so, and no call with text needs to.
    pub fn described_symbol(self, function: &Function) -> Option<String> {
        (self.describes_buffers(function) && !function.parameters.iter().any(has_length))
            .then(|| self.symbol(function) + "described")
    }
}

/// The name of the generic interface in `mpi_f08`. Procedure arguments cannot tell two forms apart.
pub fn generic(function: &Function) -> &str {
    let name = &function.name;
    name.strip_suffix("_c").filter(|_| !has_callbacks(function)).unwrap_or(name)
}

/// Whether a large-count form only has counts for addresses, which are one kind of integer in Fortran.
fn repeats_small_form(table: &Table, function: &Function) -> bool {
    let kinds = |function: &Function| {
        let kinds = function.parameters.iter().map(|one| one.kind);
        Vec::from_iter(kinds.map(|kind| if kind == Kind::Count { Kind::Aint } else { kind }))
    };
    function.is_large()
        && table.functions.iter().any(|small| {
            function.name.strip_suffix("_c") == Some(&small.name) && kinds(small) == kinds(function)
        })
}

/// The `MPI_Abi_` functions take a `LOGICAL` of any size as C takes a buffer.
fn has_buffers(function: &Function) -> bool {
    function.parameters.iter().any(Parameter::is_buffer) && !function.name.starts_with("MPI_Abi_")
}

/// Whether it is a half of a split collective, whose buffer is in use from one half to the other.
pub fn is_split(function: &Function) -> bool {
    ["_begin", "_end"].iter().any(|end| generic(function).ends_with(end))
}

pub fn has_callbacks(function: &Function) -> bool {
    function.parameters.iter().any(|one| matches!(one.kind, Kind::Callback(_)))
}

/// Whether the compiler passes its length after the last argument.
pub fn has_length(parameter: &Parameter) -> bool {
    !parameter.only_in_c && matches!(parameter.kind, Kind::Text | Kind::Label | Kind::Argv | Kind::Argvs)
}

pub fn has_ierror(function: &Function) -> bool {
    function.result.is_none() && function.name != "MPI_Pcontrol"
}
