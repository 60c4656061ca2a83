//! `mpif.h`, and the source of the modules.

use super::binding::{Binding, generic};
use super::interface::{deprecated, interface, scalar};
use crate::kind::{HANDLES, handle_type};
use crate::table::Table;

/// The text of `mpif.h`, which is valid in fixed and in free form.
pub fn header(table: &Table) -> String {
    let mut text = declarations(table, Binding::Mpi, false);
    for function in Binding::Mpi.functions(table) {
        let Some(result) = function.result else { continue };
        for prefix in ["", "P"] {
            text += &format!("      {}, external :: {prefix}{}\n", scalar(result), function.name);
        }
    }
    text
}

/// The source of `mpi`, `mpi_f08` and the module of the types that they share.
pub fn modules(table: &Table) -> String {
    let handles: String = HANDLES
        .iter()
        .map(|(_, stem)| include_str!("../../templates/handle.f90").replace("@TYPE@", &handle_type(stem)))
        .collect();
    let removed = table.constants.iter().filter(|one| one.successor.is_some());
    let (mut interfaces, mut generics) = (String::new(), String::new());
    for prefix in ["", "P"] {
        interfaces
            .extend(Binding::Mpi.functions(table).map(|function| interface(Binding::Mpi, function, prefix)));
        for function in Binding::F08.functions(table) {
            let body = interface(Binding::F08, function, prefix);
            generics += &format!("  interface {prefix}{}\n{body}  end interface\n", generic(function));
        }
    }
    include_str!("../../templates/mpi.f90")
        .replace("@HANDLES@\n", &handles)
        .replace("@DECLARATIONS@\n", &declarations(table, Binding::Mpi, true))
        .replace("@REMOVED@\n", &String::from_iter(removed.map(|one| deprecated(&one.name))))
        .replace("@INTERFACES@\n", &interfaces)
        .replace("@CALLBACKS@\n", &callbacks())
        .replace("@F08_DECLARATIONS@\n", &declarations(table, Binding::F08, true))
        .replace("@GENERICS@\n", &generics)
}

/// The abstract interfaces that are alike for several kinds of object, and their predefined procedures.
fn callbacks() -> String {
    let fill = |template: &str, stem: &str, old: &str, object: &str| {
        template
            .replace("@TYPE@", &handle_type(stem))
            .replace("@STEM@", stem)
            .replace("@OLD@", old)
            .replace("@OBJECT@", object)
    };
    let attributes = [("Comm", "oldcomm", "comm"), ("Type", "oldtype", "datatype"), ("Win", "oldwin", "win")]
        .map(|(stem, old, object)| fill(include_str!("../../templates/attribute.f90"), stem, old, object));
    let handlers = ["Comm", "File", "Session", "Win"]
        .map(|stem| fill(include_str!("../../templates/errhandler.f90"), stem, "", &stem.to_lowercase()));
    attributes.concat() + &handlers.concat()
}

fn declarations(table: &Table, binding: Binding, in_module: bool) -> String {
    let mut constants = String::new();
    for constant in &table.constants {
        let (name, c_type) = (&constant.name, constant.c_type);
        let is_handle = HANDLES.iter().any(|(_, stem)| handle_type(stem) == c_type);
        let only_c = name.starts_with("MPI_T_") || name.starts_with("MPI_F_");
        if only_c || !(is_handle || c_type == "int") {
            continue;
        }
        // C's string lengths count a terminator.
        let value = constant.value - i64::from(name.starts_with("MPI_MAX_"));
        constants += &match binding {
            Binding::F08 if is_handle => {
                format!("      type({c_type}), parameter :: {name}={c_type}({value})\n")
            }
            _ => format!("      integer, parameter :: {name}={value}\n"),
        };
    }
    let own = match binding {
        Binding::Mpi => include_str!("../../templates/untyped.h"),
        Binding::F08 => "      type(MPI_Status) MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE(1)\n",
    };
    include_str!("../../templates/mpif.h")
        .replace("@CONSTANTS@\n", &constants)
        .replace("@IN_MODULE@", if in_module { ".true." } else { ".false." })
        .replace("@BINDING@\n", own)
}
