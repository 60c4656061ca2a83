//! The Fortran bindings, for gfortran's calling convention: what programs include (`source`), and what
//! the library exports (`exports`).

mod exports;
mod source;

pub use exports::exports;
pub use source::{header, module};

use crate::kind::{Access, Kind, Parameter};
use crate::table::{Function, Table};

/// The functions that Fortran has.
fn functions(table: &Table) -> impl Iterator<Item = &Function> {
    table.functions.iter().filter(|function| {
        let only_c =
            ["_c", "_c2f", "_f2c", "_toint", "_fromint"].iter().any(|end| function.name.ends_with(end));
        // These write handles and text after they return, when nothing could convert them.
        let writes_later = function.is_extension() && function.form.is_some();
        !only_c && !writes_later && !function.is_tool()
    })
}

/// Whether Fortran passes this parameter. It has no command line to pass.
fn is_passed(function: &Function, parameter: &Parameter) -> bool {
    let takes_command_line =
        matches!(&function.name[..], "MPI_Init" | "MPI_Init_thread" | "MPI_Info_create_env");
    parameter.kind != Kind::Variadic && !(takes_command_line && matches!(parameter.name, "argc" | "argv"))
}

fn has_ierror(function: &Function) -> bool {
    function.result.is_none() && function.name != "MPI_Pcontrol"
}

/// Whether its attribute values are default `INTEGER`s, as in the calls of MPI 1.
fn has_narrow_words(function: &Function) -> bool {
    function.name.starts_with("MPI_Attr_") || function.name == "MPI_Keyval_create"
}

fn is_read(parameter: &Parameter) -> bool {
    parameter.access == Access::Reads
}
