//! The library's Fortran entry points. Each converts its arguments and calls the C function's body.

use super::binding::{Binding, has_callbacks, has_ierror, has_length};
use super::sections;
use crate::kind::{HANDLES, Kind, handle_type};
use crate::parameter::{Length, Parameter};
use crate::table::{Function, Table};

/// How one argument crosses. In each piece of code `$` stands for the parameter's name.
struct Crossing {
    /// Its type in the Fortran entry point.
    declared: String,
    /// What to bind `$_c` to before the call.
    converted: String,
    passed: String,
    /// What to do after the call.
    after: String,
}

/// Every Fortran function under its `mpi_` and its `pmpi_` names, and what the modules' types need.
pub fn exports(table: &Table) -> String {
    let mut text = String::new();
    for function in &table.functions {
        let bindings =
            Vec::from_iter([Binding::Mpi, Binding::F08].into_iter().filter(|one| one.has(table, function)));
        // A handle of `mpi_f08` holds just the integer, so one body serves both, unless it returns an address.
        let own_bodies = function.parameters.iter().any(|one| one.kind == Kind::Detached);
        for &binding in &bindings {
            let owner = if own_bodies { binding } else { bindings[0] };
            let (name, entry) = (format!("f_{}", owner.symbol(function)), Entry::new(owner, function));
            if owner == binding {
                text += &entry.body(&name);
            }
            if binding == Binding::Mpi || !binding.describes_buffers(function) {
                text += &entry.twins(&binding.symbol(function), &name);
            }
            if binding.describes_buffers(function) {
                text += &sections::exports(binding, function, &name, entry.declared.len());
            }
        }
    }
    for (number, (_, stem)) in HANDLES.iter().enumerate() {
        let name = handle_type(stem).to_lowercase();
        text += &format!(
            "comparisons!({name}_eq_ {name}_ne_);\nderived_type!(\"{}\", c_int, {number});\n",
            &name[1..]
        );
    }
    text + &format!("derived_type!(\"pi_status\", CStatus, {});\n", HANDLES.len())
}

/// A function that takes Fortran's arguments, with each buffer as an address.
struct Entry {
    /// The name and the type of each parameter.
    declared: Vec<(String, String)>,
    result: String,
    code: String,
}

impl Entry {
    fn new(binding: Binding, function: &Function) -> Self {
        let (mut declared, mut lengths, mut passed) = (Vec::new(), Vec::new(), Vec::new());
        let (mut before, mut after) = (String::new(), String::new());
        for parameter in function.parameters.iter().filter(|one| one.kind != Kind::Variadic) {
            if parameter.only_in_c {
                passed.push("absent()".to_owned());
                continue;
            }
            let (name, crossing) = (parameter.name, crossing(binding, function, parameter));
            declared.push((name.to_owned(), crossing.declared));
            if has_length(parameter) {
                lengths.push((format!("{name}_len"), "usize".to_owned()));
            }
            if !crossing.converted.is_empty() {
                before += &format!("let mut {name}_c = {};", crossing.converted.replace('$', name));
            }
            passed.push(crossing.passed.replace('$', name));
            after += &crossing.after.replace('$', name);
        }
        if has_ierror(function) {
            declared.push(("ierror".into(), "Option<Out<c_int>>".into()));
            after += "\nif let Some(ierror) = ierror { ierror.set(returned); }";
        }
        declared.extend(lengths);
        let result = function.result.map_or_else(String::new, |kind| format!("-> {}", kind.rust()));
        let value = if function.result.is_some() { "returned" } else { "" };
        let (name, passed) = (&function.name, passed.join(", "));
        // A large-count form is not worth the time to compile its body a second time.
        let call = if function.is_large() && !has_callbacks(function) {
            format!(
                "black_box(P{name} as extern \"C\" fn({}) -> c_int)",
                vec!["_"; function.parameters.len()].join(", ")
            )
        } else {
            format!("c_{name}")
        };
        Self { declared, result, code: format!("{before} let returned = {call}({passed}); {after} {value}") }
    }

    fn signature(&self) -> String {
        let declared = Vec::from_iter(self.declared.iter().map(|(name, kind)| format!("{name}: {kind}")));
        format!("({}) {}", declared.join(", "), self.result)
    }

    fn body(&self, name: &str) -> String {
        format!("#[inline(never)]\nextern \"C\" fn {name}{} {{\n{} }}\n", self.signature(), self.code)
    }

    /// Exports `body` as `symbol`, and as its profiling twin.
    fn twins(&self, symbol: &str, body: &str) -> String {
        let names = Vec::from_iter(self.declared.iter().map(|(name, _)| &name[..])).join(", ");
        let export = |prefix| {
            format!(
                "#[unsafe(no_mangle)]\nextern \"C\" fn {prefix}{symbol}{} {{ {body}({names}) }}\n",
                self.signature()
            )
        };
        export("") + &export("p")
    }
}

fn crossing(binding: Binding, function: &Function, parameter: &Parameter) -> Crossing {
    let cross = |declared: &str, converted: &str, passed: &str, after: &str| Crossing {
        declared: declared.into(),
        converted: converted.into(),
        passed: passed.into(),
        after: after.into(),
    };
    let (c_type, read, array) = (parameter.rust(), parameter.is_read(), parameter.is_array());
    let word = |bytes| if bytes == 4 { "c_int" } else { "Aint" };
    match parameter.kind {
        Kind::In | Kind::Out => cross("Address", "", "sentinels::buffer($)", ""),
        Kind::Detached if binding == Binding::F08 => {
            cross("Out<Address>", "", "Some($)", "$.set(sentinels::detached($.get()));")
        }
        Kind::Detached => cross("Address", "Cell::new(MPI_BOTTOM)", "Some(&$_c)", ""),
        Kind::Status if !parameter.is_checked() => cross(&c_type, "", "$.or_ignored()", ""),
        Kind::Weights | Kind::Errcodes => cross(&c_type, "", "$.or_sentinel()", ""),
        Kind::Callback(_) => cross("usize", "", "procedures::callback($)", ""),
        Kind::Word(_) if parameter.pinned => cross("Address", "", "$", ""),
        Kind::Word(bytes) => cross(&format!("&{}", word(bytes)), "", "*$ as Address", ""),
        Kind::Attribute(bytes) if read => {
            cross(&format!("&{}", word(bytes)), "", "AttributeIn::Fortran(*$ as Aint)", "")
        }
        Kind::Attribute(bytes) => {
            let word = word(bytes);
            let key = function.parameters[1].name;
            let after = format!(
                "if returned == MPI_SUCCESS && is_set(flag) {{ $.set(attribute(*{key}, $_c.get()) as {word}); }}"
            );
            cross(&format!("Out<{word}>"), "Cell::new(0)", "AttributeOut::Fortran(&$_c)", &after)
        }
        Kind::Aint4 if array => cross(
            "Array<c_int>",
            &format!("widened($, {})", length(parameter)),
            "Array::of($_c.as_ptr())",
            "",
        ),
        Kind::Aint4 if read => cross("&c_int", "", "*$ as Aint", ""),
        Kind::Aint4 => {
            // The low halves of two addresses still give their distance.
            let after = match parameter.name {
                "address" => "$.set($_c.get() as c_int);",
                _ => "$.set($_c.get().try_into().unwrap_or(MPI_UNDEFINED));",
            };
            cross("Out<c_int>", "Cell::new(0 as Aint)", "Some(&$_c)", after)
        }
        Kind::Index if array => cross(&c_type, "", "$", "count_from_one($, outcount, returned);"),
        Kind::Index => cross(&c_type, "", "$", "index_from_one($);"),
        Kind::Room => cross("Out<c_int>", "Room::new($)", "$_c.c()", "$_c.give($);"),
        Kind::Text | Kind::Label if read => {
            let keep = parameter.kind == Kind::Label;
            cross("Array<u8>", &format!("text::Given::new($, $_len, {keep})"), "$_c.c()", "")
        }
        Kind::Text => cross("ArrayOut<u8>", "text::Wanted::new()", "$_c.c()", "$_c.give($, $_len);"),
        Kind::Argv | Kind::Argvs => {
            let (make, count) = match parameter.kind {
                Kind::Argvs => ("text::Lists::new", ", *count"),
                _ if parameter.is_array() => ("text::List::counted", ", *count"),
                _ => ("text::List::ended", ""),
            };
            cross(
                "Array<u8>",
                &format!("is_root(*comm, *root).then(|| {make}($, $_len{count}))"),
                "$_c.as_ref().map_or(absent(), |list| list.c())",
                "",
            )
        }
        Kind::Handle(stem) if array => {
            let converted = format!("Handles::<{stem}Handle>::new($, {})", length(parameter));
            if read {
                cross("ArrayOut<c_int>", &converted, "$_c.read()", "")
            } else {
                cross("ArrayOut<c_int>", &converted, "$_c.write()", "$_c.give($);")
            }
        }
        Kind::Handle(stem) if read => cross("&c_int", "", &format!("{stem}Handle::from_int(*$)"), ""),
        Kind::Handle(stem) => {
            cross("Out<c_int>", &format!("OneHandle::<{stem}Handle>::new($)"), "$_c.c()", "$_c.give($);")
        }
        Kind::Ranges | Kind::Status => cross(&c_type, "", "$", ""),
        _ if read && !array => cross(&format!("&{c_type}"), "", "*$", ""),
        _ => cross(&c_type, "", "$", ""),
    }
}

/// The code for the number of elements in an array.
fn length(parameter: &Parameter) -> String {
    match parameter.length {
        Some(Length::Parameter(name)) => return format!("*{name}"),
        Some(Length::Peers) => "partners(*comm)",
        Some(Length::Sent) => "if sentinels::buffer(sendbuf) == MPI_IN_PLACE { 0 } else { partners(*comm) }",
        Some(Length::Sources) => "neighbor_counts(*comm).0",
        Some(Length::Destinations) => "neighbor_counts(*comm).1",
        Some(Length::CountAtRoot) => "if is_root(*comm, *root) { *count } else { 0 }",
        Some(Length::Unstated) | None => unreachable!("{} has no stated length", parameter.name),
    }
    .into()
}
