//! The C++ source of `libmpicxx.so.12`.

use crate::c;
use crate::kind::{HANDLES, Kind, handle_type, prefixed};
use crate::parameter::Parameter;
use crate::table::{Table, lines};

/// The text of `mpicxx.cpp`.
pub fn cxx(table: &Table) -> String {
    let (mut classes, mut definitions, mut kind) = (String::new(), String::new(), Kind::Int);
    for section in Vec::from_iter(lines(include_str!("../../cxx.txt"))).chunk_by(|a, b| a.0 == b.0) {
        let (class, base) = match section[0].0.split_once([' ', ':']) {
            Some((class, base)) if section[0].0.contains(':') => (class, base.to_owned()),
            Some((class, word)) => {
                kind = Kind::parse(word, false);
                (class, "Root".to_owned())
            }
            None => ("", String::new()),
        };
        let mut members = String::new();
        for word in section.iter().flat_map(|(_, line)| line.split(' ')) {
            if let Some(name) = word.strip_prefix('+') {
                members += &format!("    {class}_{name}\n");
                continue;
            }
            for ignores_status in [false, true].into_iter().take(1 + usize::from(word.ends_with('?'))) {
                let Method { result, head, body } = method(table, class, kind, word, ignores_status);
                let scope = if class.is_empty() { String::new() } else { format!("{class}::") };
                members += &format!("    virtual {result} {head};\n");
                definitions += &format!("{result} {scope}{head} {{ {body} }}\n");
            }
        }
        classes += &match &base[..] {
            "" => continue,
            "Root" => format!("struct {class} {{\n    HOLDS({class}, {})\n{members}}};\n", held(kind)),
            _ => format!("struct {class} : {base} {{\n    using {base}::{base};\n{members}}};\n"),
        };
    }
    include_str!("../../templates/mpicxx.cpp")
        .replace("@HEADER@\n", &header(table))
        .replace("@CLASSES@\n", &classes)
        .replace("@DEFINITIONS@\n", &(definitions + &constants(table)))
}

fn held(kind: Kind) -> String {
    if kind == Kind::Status { "StatusWords".into() } else { kind.c() }
}

/// The C declarations, with MPICH's types and values.
fn header(table: &Table) -> String {
    let handles = HANDLES.map(|(_, stem)| {
        format!("typedef {} {};\n", if stem == "File" { "intptr_t" } else { "int" }, handle_type(stem))
    });
    let members = table.families.iter().flat_map(|family| &family.members);
    let constants = members.map(|member| format!("#define {} ({})\n", member.name, member.mpich));
    let enumerations = "typedef int MPI_T_cb_safety, MPI_T_source_order;\n".to_owned();
    c::header_with(table, &handles.concat(), &(enumerations + &String::from_iter(constants)))
}

/// Every constant of a family, but for those whose names the template gives another meaning.
fn constants(table: &Table) -> String {
    let mut text = String::new();
    for family in &table.families {
        let class = match HANDLES.iter().find(|(word, _)| *word == family.word) {
            Some((_, "Comm" | "Message" | "Session")) => continue,
            Some((_, stem)) => handle_type(stem).replace("MPI_", ""),
            None => "int".into(),
        };
        let is_own = |name: &str| class == "Datatype" && name.ends_with("_COMPLEX");
        for member in family.members.iter().filter(|member| !is_own(&member.name)) {
            let name = member.name.replace("MPI_2", "TWO").replace("MPI_", "");
            text += &format!("#undef {name}\nextern const {class} {name}({});\n", member.name);
        }
    }
    text
}

struct Method {
    result: String,
    head: String,
    body: String,
}

/// The method for one word of `cxx.txt`, in a class that holds a `kind`.
fn method(table: &Table, class: &str, kind: Kind, word: &str, ignores_status: bool) -> Method {
    let word = word.trim_end_matches('?');
    let (names, returned_class) =
        word.split_once('>').map_or((word, None), |(names, class)| (names, Some(class)));
    let (name, stem) = names.split_once('=').unwrap_or((names, names));
    let function = table.functions.iter().find(|one| one.name == prefixed(stem)).expect("a function's name");
    let parameters = &function.parameters;
    let receiver = parameters.iter().position(|one| one.kind == kind).filter(|_| !class.is_empty());
    let is_result = |one: &Parameter| !one.is_read() && one.kind != Kind::Status;
    let returned = returned_class.and_then(|_| parameters.iter().rposition(is_result));
    let (mut result, mut local, mut declared, mut passed) =
        ("void".to_owned(), String::new(), vec![], vec![]);
    for (place, parameter) in parameters.iter().enumerate() {
        let (name, by_address) = (parameter.name, !parameter.is_read() || parameter.kind == Kind::Status);
        let object = |name: &str| match parameter.kind {
            Kind::Status => format!("{name}.value"),
            _ => format!("{}{name}.value", if by_address { "&" } else { "" }),
        };
        passed.push(if Some(place) == receiver {
            object("(*this)")
        } else if Some(place) == returned {
            result =
                returned_class.filter(|class| !class.is_empty()).map_or(scalar(parameter.kind), Into::into);
            local = format!("{} result{{}}; ", parameter.kind.c().replace("void", "void *"));
            "&result".into()
        } else if parameter.kind == Kind::Status && ignores_status {
            "IGNORE".into()
        } else if matches!(parameter.kind, Kind::Handle(_) | Kind::Status) {
            declared.push(format!("const {} &{name}", scalar(parameter.kind)));
            object(name)
        } else if parameter.is_checked() {
            declared.push(format!("{} &{name}", scalar(parameter.kind)));
            format!("&{name}")
        } else {
            declared.push(if parameter.kind == Kind::Bool { format!("bool {name}") } else { parameter.c() });
            name.into()
        });
    }
    let has_handler = !class.is_empty() && matches!(kind, Kind::Handle("Comm" | "Win" | "File"));
    let check = if has_handler { "check(*this, " } else { "check(" };
    let end = if returned.is_some() { " return result;" } else { "" };
    Method {
        result,
        head: format!("{name}({}){}", declared.join(", "), if class.is_empty() { "" } else { " const" }),
        body: format!("{local}{check}{}({}));{end}", function.name, passed.join(", ")),
    }
}

/// The C++ type of one value.
fn scalar(kind: Kind) -> String {
    match kind {
        Kind::Handle(_) | Kind::Status => kind.c().replace("MPI_", ""),
        Kind::Bool => "bool".into(),
        Kind::Pointer | Kind::Detached => "void *".into(),
        _ => kind.c(),
    }
}
