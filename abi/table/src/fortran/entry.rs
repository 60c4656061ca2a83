//! One Fortran entry point, which converts its arguments and calls the C function of its ABI.

use super::binding::{Binding, has_callbacks, has_ierror, has_length};
use crate::kind::Kind;
use crate::mpich::exports as mpich;
use crate::parameter::Parameter;
use crate::table::Function;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Abi {
    Standard,
    Mpich,
}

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

/// A function that takes Fortran's arguments, with each buffer as an address.
pub struct Entry {
    /// The name and the type of each parameter.
    pub declared: Vec<(String, String)>,
    result: String,
    code: String,
}

impl Entry {
    pub fn new(abi: Abi, binding: Binding, function: &Function) -> Self {
        let (mut declared, mut lengths, mut passed) = (Vec::new(), Vec::new(), Vec::new());
        let (mut before, mut after) = (String::new(), String::new());
        for parameter in function.parameters.iter().filter(|one| one.kind != Kind::Variadic) {
            if parameter.only_in_c {
                passed.push("absent()".to_owned());
                continue;
            }
            let (name, crossing) = (parameter.name, crossing(abi, binding, function, parameter));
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
        let call = call(abi, function, passed);
        Self { declared, result, code: format!("{before} let returned = {call}; {after} {value}") }
    }

    fn signature(&self) -> String {
        let declared = Vec::from_iter(self.declared.iter().map(|(name, kind)| format!("{name}: {kind}")));
        format!("({}) {}", declared.join(", "), self.result)
    }

    pub fn body(&self, attribute: &str, name: &str) -> String {
        format!(
            "{attribute}#[inline(never)]\nextern \"C\" fn {name}{} {{\n{} }}\n",
            self.signature(),
            self.code
        )
    }

    /// Exports `body` as `symbol`, and as its profiling twin.
    pub fn twins(&self, symbol: &str, body: &str) -> String {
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

fn crossing(abi: Abi, binding: Binding, function: &Function, parameter: &Parameter) -> Crossing {
    let cross = |declared: &str, converted: &str, passed: &str, after: &str| Crossing {
        declared: declared.into(),
        converted: converted.into(),
        passed: passed.into(),
        after: after.into(),
    };
    let (c_type, read, array) = (parameter.rust(), parameter.is_read(), parameter.is_array());
    let word = |bytes| if bytes == 4 { "c_int" } else { "Aint" };
    // The library's own form of an argument or a result.
    let comm = format!("Abi::{abi:?}.handle(*comm)");
    let returned = format!("Abi::{abi:?}.take_code(returned)");
    let length = || parameter.length_code("*", &comm, "sentinels::buffer");
    let list = if abi == Abi::Mpich { "Array::of(sentinel($.as_ptr().cast_mut()))" } else { "$" };
    match parameter.kind {
        // MPICH's handles and statuses are the same in both languages, but for files.
        Kind::In | Kind::Out | Kind::Status | Kind::Weights | Kind::Errcodes if abi == Abi::Mpich => {
            cross("Address", "", "sentinel($)", "")
        }
        Kind::Handle("File") if abi == Abi::Mpich && !read => {
            cross("Out<c_int>", "Cell::new($.get() as isize)", "Some(&$_c)", "$.set($_c.get() as c_int);")
        }
        Kind::Handle(_) if abi == Abi::Mpich && read && !array => cross("&c_int", "", "*$ as _", ""),
        Kind::Handle(_) if abi == Abi::Mpich => cross(&mpich::declared(parameter), "", "$", ""),
        Kind::In | Kind::Out => cross("Address", "", "sentinels::buffer($)", ""),
        Kind::Detached if binding == Binding::F08 => {
            cross("Out<Address>", "", "Some($)", "$.set(detached($.get()));")
        }
        Kind::Detached => cross("Address", "Cell::new(MPI_BOTTOM)", "Some(&$_c)", ""),
        Kind::Status if !parameter.is_checked() => cross(&c_type, "", "$.or_ignored()", ""),
        Kind::Weights | Kind::Errcodes => cross(&c_type, "", "$.or_sentinel()", ""),
        Kind::Callback(_) => cross("usize", "", "Callback::fortran($)", ""),
        Kind::Word(_) if parameter.pinned => cross("Address", "", "$", ""),
        Kind::Word(bytes) => cross(&format!("&{}", word(bytes)), "", "*$ as Address", ""),
        Kind::Attribute(bytes) if read => {
            cross(&format!("&{}", word(bytes)), "", "AttributeIn::Fortran(*$ as Aint)", "")
        }
        Kind::Attribute(bytes) => {
            let word = word(bytes);
            let key = format!("Abi::{abi:?}.take_keyval(*{})", function.parameters[1].name);
            let after = format!(
                "if returned == MPI_SUCCESS && is_set(flag) {{ $.set(attribute({key}, $_c.get()) as {word}); }}"
            );
            cross(&format!("Out<{word}>"), "Cell::new(0)", "AttributeOut::Fortran(&$_c)", &after)
        }
        Kind::Aint4 if array => {
            cross("Array<c_int>", &format!("widened($, {})", length()), "Array::of($_c.as_ptr())", "")
        }
        Kind::Aint4 if read => cross("&c_int", "", "*$ as Aint", ""),
        Kind::Aint4 => {
            // The low halves of two addresses still give their distance.
            let after = match parameter.name {
                "address" => "$.set($_c.get() as c_int);",
                _ => "$.set($_c.get().try_into().unwrap_or(MPI_UNDEFINED));",
            };
            cross("Out<c_int>", "Cell::new(0 as Aint)", "Some(&$_c)", after)
        }
        Kind::Index if array => cross(&c_type, "", "$", &format!("count_from_one($, outcount, {returned});")),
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
                &format!("is_root({comm}, *root).then(|| {make}({list}, $_len{count}))"),
                "$_c.as_ref().map_or(absent(), |list| list.c())",
                "",
            )
        }
        Kind::Handle(stem) if array => {
            let converted = format!("Handles::<{stem}Handle>::new($, {})", length());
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

/// The code that calls the C function.
fn call(abi: Abi, function: &Function, mut passed: Vec<String>) -> String {
    let name = &function.name;
    let callee = match abi {
        // A large-count form is not worth the time to compile its body a second time.
        Abi::Standard if function.is_large() && !has_callbacks(function) => format!("P{name}"),
        Abi::Standard => {
            passed.extend(function.knows_abi.then(|| "Abi::Standard".into()));
            format!("c_{name}")
        }
        Abi::Mpich if mpich::knows_language(function) => format!("m_{name}"),
        // The low half of its count serves, whichever kind of integer that is.
        Abi::Mpich if mpich::is_widened(function) => format!("{}{name}", mpich::PREFIX),
        // MPICH's bindings call C by name, and profiling tools count on that.
        Abi::Mpich => format!(
            "{{ static C: Symbol = Symbol::new(c{name:?}); \
             unsafe {{ transmute::<*const (), extern \"C\" fn({}) -> {}>(C.global_or({}{name} as *const ())) }} }}",
            Vec::from_iter(mpich::parameters(function).map(mpich::declared)).join(", "),
            mpich::result(function),
            mpich::PREFIX,
        ),
    };
    format!("({callee})({})", passed.join(", "))
}
