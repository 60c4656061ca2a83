//! One function's interface in a module.

use std::collections::BTreeSet;

use super::binding::{Binding, has_ierror};
use crate::kind::{Kind, handle_type, prefixed};
use crate::parameter::{Access, Parameter};
use crate::table::Function;

/// The interface body of a function, or with the prefix `P` of its profiling twin.
pub fn interface(binding: Binding, function: &Function, prefix: &str) -> String {
    let (mut names, mut lines, mut imports) = (Vec::new(), String::new(), BTreeSet::new());
    for parameter in function.parameters.iter().filter(|one| !one.only_in_c) {
        let line = declaration(binding, function, parameter);
        let imported =
            ["type(", "procedure("].iter().find_map(|start| line.strip_prefix(start)?.split(')').next());
        imports.extend(imported.filter(|&name| name != "*").map(|name| format!("      import :: {name}\n")));
        lines += &format!("      {line}\n");
        names.push(parameter.name);
    }
    if has_ierror(function) {
        lines += match binding {
            Binding::Mpi => "      integer :: ierror\n",
            Binding::F08 => "      integer, optional, intent(out) :: ierror\n",
        };
        names.push("ierror");
    }
    let name = format!("{prefix}{}", binding.specific(function));
    if function.successor.is_some() {
        lines += &deprecated(&name);
    }
    let (result, unit) = function
        .result
        .map_or((String::new(), "subroutine"), |kind| (format!("{} ", scalar(kind)), "function"));
    let names = Vec::from_iter(names.chunks(4).map(|line| line.join(", "))).join(", &\n        ");
    let label = binding.described_symbol(function).map_or_else(String::new, |symbol| {
        format!(" &\n        bind(C, name=\"{}{symbol}\")", prefix.to_lowercase())
    });
    let imports = String::from_iter(imports);
    format!("    {result}{unit} {name}({names}){label}\n{imports}{lines}    end {unit}\n")
}

/// Has the compiler warn of each use of a name. Older compilers refuse the directive.
pub fn deprecated(name: &str) -> String {
    format!("#if __GNUC__ >= 11\n      !GCC$ attributes deprecated :: {name}\n#endif\n")
}

fn declaration(binding: Binding, function: &Function, parameter: &Parameter) -> String {
    let (name, f08) = (parameter.name, binding == Binding::F08);
    let shape = if parameter.is_array() { "(*)" } else { "" };
    let intent = match parameter.access {
        Access::Reads if parameter.kind != Kind::Out => ", intent(in)",
        Access::Writes if f08 && !parameter.is_array() => ", intent(out)",
        _ => "",
    };
    match parameter.kind {
        Kind::Callback(interface) if f08 => format!("procedure({}) :: {name}", prefixed(interface)),
        Kind::Callback(_) => format!("external :: {name}"),
        Kind::In | Kind::Out if binding.describes_buffers(function) => {
            // Without `target`, gfortran assumes that no later call can reach the buffer.
            let lasting =
                if Binding::Mpi.describes_buffers(function) { ", asynchronous, target" } else { "" };
            format!("type(*){intent}{lasting} :: {name}(..)")
        }
        Kind::Detached | Kind::Pointer if f08 => format!("type(c_ptr), intent(out) :: {name}"),
        // An address is returned in an integer or in a `type(c_ptr)`.
        Kind::In | Kind::Out | Kind::Detached | Kind::Pointer => {
            let intent = if parameter.kind == Kind::In { intent } else { "" };
            format!("!GCC$ attributes no_arg_check :: {name}\n      type(*){intent} :: {name}(*)")
        }
        // The call leaves the error field alone, and an ignored status altogether.
        Kind::Status if f08 || name == "f08_status" => {
            format!("type(MPI_Status){} :: {name}{shape}", if parameter.is_read() { intent } else { "" })
        }
        Kind::Status if parameter.is_array() => format!("integer :: {name}(8, *)"),
        Kind::Status => format!("integer :: {name}(8)"),
        Kind::Ranges => format!("integer, intent(in) :: {name}(3, *)"),
        Kind::Errcodes => format!("integer :: {name}(*)"),
        Kind::Argv => format!("character(*), intent(in) :: {name}(*)"),
        Kind::Argvs => format!("character(*), intent(in) :: {name}(count, *)"),
        Kind::Handle(stem) if f08 => format!("type({}){intent} :: {name}{shape}", handle_type(stem)),
        // These stay as they are where there is no value.
        Kind::Text | Kind::Attribute(_) if !parameter.is_read() => {
            format!("{} :: {name}", scalar(parameter.kind))
        }
        kind => format!("{}{intent} :: {name}{shape}", scalar(kind)),
    }
}

pub fn scalar(kind: Kind) -> &'static str {
    match kind {
        Kind::Bool => "logical",
        Kind::Text | Kind::Label => "character(*)",
        Kind::Double => "double precision",
        Kind::Aint | Kind::Count | Kind::Offset | Kind::Displacement | Kind::Word(8) | Kind::Attribute(8) => {
            "integer(8)"
        }
        _ => "integer",
    }
}
