//! The C headers.

use crate::kind::{HANDLES, Kind, handle_type};
use crate::parameter::Parameter;
use crate::table::{Function, Table};

/// The text of `mpi.h`.
pub fn header(table: &Table) -> String {
    let handles: String = HANDLES
        .iter()
        .map(|(_, stem)| handle_type(stem))
        .map(|name| format!("typedef struct MPI_ABI_{} *{name};\n", &name["MPI_".len()..]))
        .collect();
    header_with(table, &handles, &constants(table))
}

/// The same with these definitions of the handle types and the constants.
pub(crate) fn header_with(table: &Table, handles: &str, constants: &str) -> String {
    include_str!("../templates/mpi.h")
        .replace("@HANDLES@\n", handles)
        .replace("@CONSTANTS@\n", constants)
        .replace("@FUNCTIONS@\n", &prototypes(table, false))
}

/// The text of `mpi-ext.h`.
pub fn extension_header(table: &Table) -> String {
    include_str!("../templates/mpi-ext.h").replace("@FUNCTIONS@\n", &prototypes(table, true))
}

fn constants(table: &Table) -> String {
    let mut text = String::new();
    for group in table.constants.chunk_by(|a, b| a.c_type == b.c_type) {
        let c_type = group[0].c_type;
        text += "\n";
        if matches!(c_type, "MPI_T_cb_safety" | "MPI_T_source_order") {
            let members: Vec<_> =
                group.iter().map(|one| format!("    {} = {}", one.name, one.value)).collect();
            text += &format!("typedef enum {c_type} {{\n{}\n}} {c_type};\n", members.join(",\n"));
            continue;
        }
        for constant in group {
            let (name, value) = (&constant.name, constant.value);
            if let Some(successor) = &constant.successor {
                // A macro cannot carry the warning, but an enumerator can.
                let enumerator = name.replace("MPI_", "MPI_REMOVED_");
                text += &format!("enum {{ {enumerator} MPI_REMOVED({successor}) = {value} }};\n");
                text += &format!("#define {name} (({c_type}){enumerator})\n");
                continue;
            }
            text += &match c_type {
                "int" if value >= 0 => format!("#define {name} {value}\n"),
                "int" => format!("#define {name} ({value})\n"),
                _ => format!("#define {name} (({c_type}){value})\n"),
            };
        }
    }
    text
}

fn prototypes(table: &Table, extensions: bool) -> String {
    let functions: Vec<_> = table.functions.iter().filter(|one| one.is_extension() == extensions).collect();
    let mut text = String::new();
    for chapter in functions.chunk_by(|a, b| a.chapter == b.chapter) {
        text += &format!("\n/* {} */\n", chapter[0].chapter);
        for prefix in ["", "P"] {
            text.extend(chapter.iter().map(|function| prototype(function, prefix)));
        }
    }
    text
}

fn prototype(function: &Function, prefix: &str) -> String {
    let parameters: Vec<_> = function.parameters.iter().map(Parameter::c).collect();
    let parameters = if parameters.is_empty() { "void".to_owned() } else { parameters.join(", ") };
    let warning =
        function.successor.as_ref().map_or_else(String::new, |name| format!(" MPI_REMOVED({name})"));
    format!(
        "{} {prefix}{}({parameters}){warning};\n",
        function.result.unwrap_or(Kind::Int).c(),
        function.name
    )
}
