//! `mpif.h` and the module `mpi`.

use super::{functions, has_ierror};
use crate::kind::{HANDLES, Kind, handle_type};
use crate::parameter::Parameter;
use crate::table::{Function, Table};

/// The text of `mpif.h`, which is valid in fixed and in free form.
pub fn header(table: &Table) -> String {
    let mut text = declarations(table);
    for function in functions(table) {
        let Some(result) = function.result else { continue };
        for prefix in ["", "P"] {
            text += &format!("      {}, external :: {prefix}{}\n", scalar(result), function.name);
        }
    }
    text
}

/// The source of the module.
pub fn module(table: &Table) -> String {
    let interfaces: String =
        functions(table).flat_map(|function| ["", "P"].map(|prefix| interface(function, prefix))).collect();
    let constants = table.constants.iter().filter(|one| one.successor.is_some());
    let removed: String = constants.map(|one| deprecated(&one.name)).collect();
    include_str!("../../templates/mpi.f90")
        .replace("@REMOVED@\n", &removed)
        .replace("@DECLARATIONS@\n", &declarations(table))
        .replace("@INTERFACES@\n", &interfaces)
}

/// Has the compiler warn of each use of a name. Older compilers refuse the directive.
fn deprecated(name: &str) -> String {
    format!("#if __GNUC__ >= 11\n      !GCC$ attributes deprecated :: {name}\n#endif\n")
}

fn declarations(table: &Table) -> String {
    let mut constants = String::new();
    for constant in &table.constants {
        let name = &constant.name;
        let is_handle = HANDLES.iter().any(|(_, stem)| handle_type(stem) == constant.c_type);
        if (is_handle || constant.c_type == "int")
            && !name.starts_with("MPI_T_")
            && !name.starts_with("MPI_F_")
        {
            // C's string lengths count a terminator.
            let value = constant.value - i64::from(name.starts_with("MPI_MAX_"));
            constants += &format!("      integer, parameter :: {name}={value}\n");
        }
    }
    include_str!("../../templates/mpif.h").replace("@CONSTANTS@\n", &constants)
}

fn interface(function: &Function, prefix: &str) -> String {
    let (mut names, mut lines) = (Vec::new(), String::new());
    for parameter in function.parameters.iter().filter(|one| !one.only_in_c) {
        lines += &declaration(parameter);
        names.push(parameter.name);
    }
    if has_ierror(function) {
        lines += "      integer :: ierror\n";
        names.push("ierror");
    }
    if function.successor.is_some() {
        lines += &deprecated(&format!("{prefix}{}", function.name));
    }
    let (result, unit) = function
        .result
        .map_or((String::new(), "subroutine"), |kind| (format!("{} ", scalar(kind)), "function"));
    let names: Vec<_> = names.chunks(5).map(|line| line.join(", ")).collect();
    format!(
        "    {result}{unit} {prefix}{}({})\n{lines}    end {unit}\n",
        function.name,
        names.join(", &\n        ")
    )
}

fn declaration(parameter: &Parameter) -> String {
    let name = parameter.name;
    let intent = if parameter.is_read() { ", intent(in)" } else { "" };
    let line = match parameter.kind {
        Kind::Callback(_) => format!("external :: {name}"),
        // An address is returned in an integer or in a `type(c_ptr)`.
        Kind::In | Kind::Out | Kind::Detached | Kind::Pointer => {
            format!("!GCC$ attributes no_arg_check :: {name}\n      type(*) :: {name}(*)")
        }
        Kind::Status if parameter.is_array() => format!("integer :: {name}(8, *)"),
        Kind::Status => format!("integer :: {name}(8)"),
        Kind::Ranges => format!("integer :: {name}(3, *)"),
        Kind::Errcodes => format!("integer :: {name}(*)"),
        Kind::Argv => format!("character(*) :: {name}(*)"),
        Kind::Argvs => format!("character(*) :: {name}(count, *)"),
        kind => {
            format!("{}{intent} :: {name}{}", scalar(kind), if parameter.is_array() { "(*)" } else { "" })
        }
    };
    format!("      {line}\n")
}

fn scalar(kind: Kind) -> &'static str {
    match kind {
        Kind::Bool => "logical",
        Kind::Text | Kind::Label => "character(*)",
        Kind::Double => "double precision",
        Kind::Aint | Kind::Count | Kind::Offset | Kind::Word(8) | Kind::Attribute(8) => "integer(8)",
        _ => "integer",
    }
}
