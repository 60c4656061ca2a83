//! The C entry points.

use crate::kind::Kind;
use crate::parameter::{Access, Length, Parameter};
use crate::table::{Function, Table};

/// Before the name of each export of this ABI.
pub const PREFIX: &str = "headway_mpich_";

/// The standard's functions and MPICH's extensions, but not Headway's.
pub fn functions(table: &Table) -> impl Iterator<Item = &Function> {
    table.functions.iter().filter(|one| !one.is_extension()).chain(&table.mpich_extensions)
}

/// Each function's entry point, and the general form `m_NAME` of those that need one.
pub fn exports(table: &Table) -> String {
    functions(table).map(|function| export(function, table.straight.contains(&function.name))).collect()
}

/// Whether MPICH has the large-count form under this name. It declared these before the standard had two forms.
pub fn is_widened(function: &Function) -> bool {
    matches!(&function.name[..], "MPI_Psend_init" | "MPI_Precv_init")
}

/// Whether an argument says from which language it came, which only `m_NAME` can be told.
pub fn knows_language(function: &Function) -> bool {
    function.parameters.iter().any(|one| matches!(one.kind, Kind::Callback(_) | Kind::Attribute(_)))
}

pub fn parameters(function: &Function) -> impl Iterator<Item = &Parameter> {
    function.parameters.iter().filter(|one| one.kind != Kind::Variadic)
}

pub fn result(function: &Function) -> String {
    match function.result {
        Some(Kind::Handle(stem)) => handle(stem).into(),
        kind => kind.unwrap_or(Kind::Int).rust(),
    }
}

/// A file is a pointer in C, and any other handle an `int`.
fn handle(stem: &str) -> &'static str {
    if stem == "File" { "isize" } else { "c_int" }
}

/// The parameter's type in the general form.
pub fn declared(parameter: &Parameter) -> String {
    match parameter.kind {
        Kind::Handle(_) if parameter.is_array() => "ArrayOut<c_int>".into(),
        Kind::Handle(stem) if parameter.is_read() => handle(stem).into(),
        Kind::Handle(stem) => format!("Option<Out<{}>>", handle(stem)),
        Kind::Status | Kind::Weights | Kind::Errcodes => "Address".into(),
        _ => parameter.rust(),
    }
}

fn export(function: &Function, is_straight: bool) -> String {
    let (name, result) = (&function.name, result(function));
    let join =
        |text: &dyn Fn(&Parameter) -> String| Vec::from_iter(parameters(function).map(text)).join(", ");
    let general = join(&|one| format!("{}: {}", one.name, declared(one)));
    let entry = |declared: &str, code: &str| {
        format!(
            "#[unsafe(no_mangle)]\n#[inline(never)]\npub extern \"C\" fn {PREFIX}{name}({declared}) -> {result} {{\n{code} }}\n"
        )
    };
    let work = work(function);
    if is_straight {
        let (names, straight) = (join(&|one| one.name.into()), name.to_lowercase());
        let code = format!(
            "match straight::{straight}({names}) {{ Some(code) => code, None => m_{name}({names}) }}"
        );
        format!("#[inline(never)]\npub extern \"C\" fn m_{name}({general}) -> c_int {{ {work} }}\n")
            + &entry(&general, &code)
    } else if knows_language(function) {
        let from_c = join(&|one| format!("{}: {}", one.name, one.typed_in_c().unwrap_or(&declared(one))));
        format!("pub fn m_{name}({general}) -> c_int {{ {work} }}\n")
            + &entry(&from_c, &format!("m_{name}({})", join(&Parameter::passed_from_c)))
    } else {
        entry(&general, &work)
    }
}

fn work(function: &Function) -> String {
    let name = &function.name;
    if function.is_conversion() {
        return "handle as _".into();
    }
    if function.is_extension() {
        let comm = parameters(function).find(|one| one.kind == Kind::Handle("Comm") && one.is_read());
        let comm = comm.map_or("MPI_COMM_NULL".into(), |one| format!("CommHandle::take({})", one.name));
        return format!("lacks(&{name:?}, {comm})");
    }
    let (mut before, mut passed, mut after) = (String::new(), Vec::new(), String::new());
    for parameter in parameters(function) {
        let (converted, given, written) = crossing(parameter);
        if !converted.is_empty() {
            before += &format!("let mut $_s = {converted};").replace('$', parameter.name);
        }
        passed.push(given.replace('$', parameter.name));
        after += &written.replace('$', parameter.name);
    }
    passed.extend(function.knows_abi.then(|| "Abi::Mpich".into()));
    let body = if function.knows_abi || knows_language(function) { "c_" } else { "P" };
    let value = if function.result.is_some() { "returned" } else { "give_code(returned)" };
    format!("{before} let returned = {body}{name}({}); {after} {value}", passed.join(", "))
}

/// What to bind `$_s` to before the call, what to pass, and what to do after. `$` is the parameter's name.
fn crossing(parameter: &Parameter) -> (String, String, String) {
    let cross = |before: &str, passed: &str, after: &str| (before.into(), passed.into(), after.into());
    let (read, array) = (parameter.is_read(), parameter.is_array());
    let start = if parameter.access == Access::Writes { "unwritten" } else { "taken" };
    if let Some(family) = parameter.family.map(str::to_uppercase) {
        let family = if matches!(&family[..], "CODE" | "KEYVAL") { format!("ANY_{family}") } else { family };
        return match (read, array) {
            (true, false) => cross("", &format!("({family}.take)($)"), ""),
            (true, true) => cross(&format!("{family}.take_all($, {})", length(parameter)), "$_s.read()", ""),
            (false, true) => {
                cross("", "$", &format!("{family}.give_all($, {}, returned);", length(parameter)))
            }
            (false, false) => cross(&format!("Coded::{start}($, {family})"), "$_s.place()", "$_s.give();"),
        };
    }
    match parameter.kind {
        Kind::In | Kind::Out => cross("", "take_buffer($)", ""),
        Kind::Detached => cross("", "$", "detached($, returned);"),
        Kind::Displacement => cross("", "displacement($)", ""),
        Kind::Callback(_) => cross("", "$.of_mpich()", ""),
        Kind::Weights if read => cross("", "Array::of($.cast())", ""),
        Kind::Weights | Kind::Errcodes => cross("", "ArrayOut::of($.cast())", ""),
        Kind::Status if array => {
            cross(&format!("Statuses::new($, {})", length(parameter)), "$_s.places()", "$_s.give();")
        }
        Kind::Status if parameter.access == Access::Writes => {
            cross("OneStatus::unwritten($)", "StatusOut($_s.place())", "$_s.give();")
        }
        Kind::Status => cross("OneStatus::taken($)", "$_s.place()", if read { "" } else { "$_s.give();" }),
        Kind::Handle(stem) if array => {
            let converted = format!("Many::<{stem}Handle>::{start}($, {})", length(parameter));
            if read {
                cross(&converted, "$_s.read()", "")
            } else {
                cross(&converted, "$_s.write()", "$_s.give();")
            }
        }
        Kind::Handle(stem) if read => cross("", &format!("{stem}Handle::take($ as c_int)"), ""),
        Kind::Handle(stem) => {
            cross(&format!("One::<{stem}Handle, _>::{start}($)"), "$_s.place()", "$_s.give();")
        }
        _ => cross("", "$", ""),
    }
}

/// The code for the number of elements in an array.
fn length(parameter: &Parameter) -> String {
    match parameter.length {
        // The one length that a call may change.
        Some(Length::Parameter("num_elements")) => "num_elements.map_or(0, Cell::get)".into(),
        _ => parameter.length_code("", "CommHandle::take(comm)", "take_buffer"),
    }
}
