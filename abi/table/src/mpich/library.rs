//! The assembly source of `libmpi.so.12`.

use super::exports::{PREFIX, functions, is_widened};
use super::fortran::{procedures, serving, spellings, symbols};
use crate::kind::{HANDLES, handle_type};
use crate::table::Table;

/// The text of `mpich.S`.
pub fn library(table: &Table) -> String {
    let mut text = String::new();
    for function in functions(table) {
        let name = &function.name;
        let width = if is_widened(function) { "_c" } else { "" };
        text += &jump(&format!("{PREFIX}{name}{width}"), [name.clone(), format!("P{name}")]);
    }
    for (function, bindings) in procedures(table) {
        for &binding in &bindings {
            let mut target = serving(binding, function, &bindings).symbol(function);
            if is_widened(function) {
                target = target.replace("_f08", "_c_f08");
            }
            text += &jump(&format!("{PREFIX}{target}"), symbols(binding, function));
        }
    }
    include_str!("../../templates/mpich.S").replace("@GENERATED@\n", &(text + &callbacks() + &handles(table)))
}

fn jump(target: &str, names: impl IntoIterator<Item = String>) -> String {
    format!("function {target} {}\n", Vec::from_iter(names).join(" "))
}

/// The predefined callbacks. The standard ABI's serve, and are found there under their usual names.
fn callbacks() -> String {
    let mut names = vec!["mpi_conversion_fn_null".to_owned(), "mpi_conversion_fn_null_c".to_owned()];
    for owner in ["", "comm_", "type_", "win_"] {
        names.extend(["dup", "null_copy", "null_delete"].map(|action| format!("mpi_{owner}{action}_fn")));
    }
    let jumps = names.iter().map(|name| {
        let target = format!("{name}_");
        let others = spellings(name).into_iter().filter(|other| *other != target);
        jump(&target, others.chain([format!("__mpi_f08_callbacks_MOD_{name}")]))
    });
    jumps.collect()
}

/// What the modules' object code has for each handle type: its operators, its class and its constants.
fn handles(table: &Table) -> String {
    let mut text = String::new();
    for (word, stem) in HANDLES {
        let name = handle_type(stem).to_lowercase().replace("mpi_", "");
        text += &format!("handle_type {name}\n");
        for constant in table.families.iter().filter(|one| one.word == word).flat_map(|one| &one.members) {
            text += &format!("handle {}, {}\n", constant.name.to_lowercase(), constant.mpich);
        }
    }
    text
}
