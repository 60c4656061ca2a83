//! The Fortran bindings, for gfortran's calling convention: what programs include (`source`), and what
//! the library exports (`exports`).

mod exports;
mod source;

pub use exports::exports;
pub use source::{header, module};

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

fn has_ierror(function: &Function) -> bool {
    function.result.is_none() && function.name != "MPI_Pcontrol"
}
