//! The library's constants and C exports.

use crate::kind::{HANDLES, Kind, handle_type};
use crate::parameter::{Access, Parameter};
use crate::table::{Form, Function, Table};

/// The constants that the library itself can use, under their C names.
pub fn constants(table: &Table) -> String {
    let mut text = String::new();
    for constant in &table.constants {
        let (name, value) = (&constant.name, constant.value);
        let handle = HANDLES.iter().find(|(_, stem)| handle_type(stem) == constant.c_type);
        text += &match (handle, constant.c_type) {
            (Some((_, stem)), _) => format!("pub const {name}: {stem}Handle = {stem}Handle({value});\n"),
            (_, "int") => format!("pub const {name}: c_int = {value};\n"),
            (_, "void*") => format!("pub const {name}: Address = without_provenance_mut({value});\n"),
            (_, "int*") => format!("pub const {name}: *mut c_int = without_provenance_mut({value});\n"),
            _ => continue,
        };
    }
    text
}

/// Every function under its `MPI_` and its `PMPI_` name. Each calls its body with the table's types, so
/// a body whose signature differs does not compile.
pub fn exports(table: &Table) -> String {
    table.functions.iter().map(export).collect()
}

fn export(function: &Function) -> String {
    let name = &function.name;
    let result = function.result.unwrap_or(Kind::Int).rust();
    let declared = join(function, |one| format!("{}: {}", one.name, one.rust()));
    let from_c = join(function, |one| format!("{}: {}", one.name, one.typed_in_c().unwrap_or(&one.rust())));
    let passed = join(function, Parameter::passed_from_c);
    let (declared, passed) = match function.knows_abi {
        true => (declared + ", abi: Abi", passed + ", Abi::Standard"),
        false => (declared, passed),
    };
    let work = work(function);
    // An optimised build folds the twins into one function with two names.
    let mut text = match &function.quick {
        // The general path is a jump away, so the quick one saves no register for it.
        Some(quick) => format!(
            "#[inline(never)]\nextern \"C\" fn general_{name}({declared}) -> c_int {{ {work} }}\n\
             #[inline(always)]\npub fn c_{name}({declared}) -> c_int {{\n\
             if {quick}({passed}).is_some() {{ MPI_SUCCESS }} else {{ general_{name}({passed}) }} }}\n"
        ),
        None => format!(
            "#[cfg_attr(not(debug_assertions), inline(always))]\n\
             pub fn c_{name}({declared}) -> {result} {{ {work} }}\n"
        ),
    };
    for prefix in ["", "P"] {
        text += &format!(
            "#[unsafe(no_mangle)]\n#[inline(never)]\n\
             pub extern \"C\" fn {prefix}{name}({from_c}) -> {result} {{ c_{name}({passed}) }}\n"
        );
    }
    text
}

fn join(function: &Function, text: impl Fn(&Parameter) -> String) -> String {
    let fixed = function.parameters.iter().filter(|one| one.kind != Kind::Variadic);
    fixed.map(text).collect::<Vec<_>>().join(", ")
}

fn work(function: &Function) -> String {
    let (name, body) = (&function.name, &function.body);
    // A tool passes null for each fact that it does not want.
    let takes_null = function.is_tool() && function.parameters.iter().any(|one| one.name == "name_len");
    let argument = |one: &Parameter| if takes_null { one.name.to_owned() } else { argument(one) };
    let mut arguments: Vec<_> =
        function.parameters.iter().filter(|one| one.kind != Kind::Variadic).map(argument).collect();
    if function.knows_abi {
        arguments.insert(0, "abi".into());
    }
    let form = function.form.map(|form| match form {
        Form::Blocking => ("Blocking", 0),
        Form::Nonblocking => ("Nonblocking", 1),
        Form::Persistent => ("Persistent", 2),
    });
    if let Some((variant, fields)) = form {
        let fields = arguments.split_off(arguments.len() - fields).join(", ");
        arguments.push(if fields.is_empty() {
            format!("Form::{variant}")
        } else {
            format!("Form::{variant}({fields})")
        });
    }
    let call = format!("{body}({})", arguments.join(", "));
    if function.result.is_some() {
        return call;
    }
    if function.is_tool() {
        return format!("crate::tool::enter({}, move || {call})", name != "MPI_T_init_thread");
    }
    let check = if function.parameters.iter().any(Parameter::starts_request) {
        "require_room_to_queue()?;"
    } else {
        ""
    };
    format!(
        "enter(&{name:?}, {}, #[inline(always)] move || {{ {check} {call} }})",
        owner(function, &["Comm", "Win", "File", "Session"])
    )
}

fn argument(parameter: &Parameter) -> String {
    let name = parameter.name;
    if parameter.is_checked() { format!("args::required({name}, &{name:?})?") } else { name.to_owned() }
}

/// The object whose handler gets the function's errors: the first that it is given of the kinds `stems`.
fn owner(function: &Function, stems: &[&str]) -> String {
    // A call that makes a session, or a communicator from groups, is given the handler that it will have.
    if let [.., handler, made] = &function.parameters[..]
        && function.chapter == "Sessions"
        && (handler.kind, handler.access, made.access)
            == (Kind::Handle("Errhandler"), Access::Reads, Access::Writes)
    {
        return format!("Route::Handler({}, {}_NULL.0)", handler.name, made.kind.c().to_uppercase());
    }
    // Opening and deleting a file have none, and their errors go to the handler of MPI_FILE_NULL.
    let is_on_files = function.chapter == "File I/O" && function.name != "MPI_File_create_errhandler";
    let (stems, nobody) =
        if is_on_files { (&["File"][..], "MPI_FILE_NULL") } else { (stems, "MPI_COMM_NULL") };
    let given = |one: &&Parameter| {
        matches!(one.kind, Kind::Handle(stem) if stems.contains(&stem)) && one.access != Access::Writes
    };
    match function.parameters.iter().find(given) {
        Some(one) if one.access == Access::Updates => {
            format!("{}.map_or({}_NULL, Cell::get)", one.name, one.kind.c().to_uppercase())
        }
        Some(one) => one.name.to_owned(),
        None => nobody.into(),
    }
}
