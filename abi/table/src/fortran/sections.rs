//! The entry points that take buffers as descriptors. Each only hands its arguments, and a plan of where the
//! buffers are among them, to the library's `fortran::sections`.

use super::binding::{Binding, is_split};
use super::entry::Abi;
use crate::kind::Kind;
use crate::parameter::Parameter;
use crate::table::Function;

/// The entry points of one function, whose `body` takes addresses and has `count` parameters.
pub fn exports(binding: Binding, function: &Function, body: &str, count: usize) -> String {
    let symbol = binding.symbol(function);
    let plan = symbol.to_uppercase();
    let export = |name: &str, way: &str| export(name, &plan, way, body, count);
    let mut text = format!("static {plan}: Plan = {};\n", self::plan(Abi::Standard, function, &symbol));
    if let Some(described) = binding.described_symbol(function) {
        text += &export(&described, if binding == Binding::F08 { "F08" } else { "Mpi" });
        text += &export(&format!("p{described}"), "Profiled");
    }
    if binding == Binding::F08 {
        text += &(export(&symbol, "Specific") + &export(&format!("p{symbol}"), "Specific"));
    }
    text
}

/// The entry point `name` of MPICH's `mpi_f08`.
pub fn mpich_export(function: &Function, name: &str, body: &str, count: usize) -> String {
    let plan = name.to_uppercase();
    format!("static {plan}: Plan = {};\n", self::plan(Abi::Mpich, function, ""))
        + &export(name, &plan, "Specific", body, count)
}

fn export(name: &str, plan: &str, way: &str, body: &str, count: usize) -> String {
    let arguments = Vec::from_iter((0..count).map(|index| format!("a{index}")));
    let (passed, declared) = (arguments.join(", "), arguments.join(": Address, ") + ": Address");
    format!(
        "#[unsafe(no_mangle)]\nextern \"C\" fn {name}({declared}) {{\n\
         {plan}.call(Way::{way}, {body} as *const (), &mut [{passed}]) }}\n"
    )
}

fn plan(abi: Abi, function: &Function, symbol: &str) -> String {
    let parameters = &function.parameters;
    let places = (0..parameters.len()).filter(|&index| parameters[index].is_buffer());
    let buffers = Vec::from_iter(places.map(|index| format!("({index}, Use::{})", usage(function, index))));
    let request = parameters.iter().position(Parameter::starts_request);
    let owners = ["Comm", "Win", "File", "Session"];
    let owner = parameters.iter().enumerate().find_map(|(index, one)| match one.kind {
        Kind::Handle(stem) if one.is_read() && owners.contains(&stem) => {
            Some(format!("Some(({index}, route::<{stem}Handle>))"))
        }
        _ => None,
    });
    format!(
        "Plan {{ abi: Abi::{abi:?}, name: {:?}, large: {}, buffers: &[{}], request: {request:?}, owner: {}, ierror: {}, \
         specific: Symbol::new(c{symbol:?}) }}",
        function.name,
        function.is_large(),
        buffers.join(", "),
        owner.as_deref().unwrap_or("None"),
        parameters.len(),
    )
}

/// How the call uses the buffer at `index`.
fn usage(function: &Function, index: usize) -> &'static str {
    let (before, [buffer, after @ ..]) = function.parameters.split_at(index) else { unreachable!() };
    let is_type = |one: &Parameter| one.kind == Kind::Handle("Type") && !one.is_array();
    // A collective's count may be that of one rank's share, and two buffers in a row share theirs.
    let alone = function.form.is_none() && !before.last().is_some_and(Parameter::is_buffer);
    match after {
        [next, ..] if buffer.pinned && next.name == "size" => "Whole",
        _ if buffer.pinned => "First",
        [partitions, ..] if partitions.name == "partitions" => "Partitioned",
        [count, datatype, ..] if alone && count.name.ends_with("count") && is_type(datatype) => "Typed",
        _ if is_split(function) => "First",
        _ if buffer.kind == Kind::In => "Read",
        _ => "Written",
    }
}
