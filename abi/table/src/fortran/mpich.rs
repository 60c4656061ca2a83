//! The Fortran entry points of MPICH's ABI.

use super::binding::Binding;
use super::entry::{Abi, Entry};
use super::sections;
use crate::mpich::exports::PREFIX;
use crate::mpich::fortran::{procedures, serving};
use crate::table::Table;

/// One entry point for each procedure that differs from the others of its function.
pub fn mpich_exports(table: &Table) -> String {
    let mut text = String::new();
    for (function, bindings) in procedures(table) {
        for &binding in bindings.iter().filter(|&&binding| serving(binding, function, &bindings) == binding) {
            let name = format!("{PREFIX}{}", binding.symbol(function));
            let entry = Entry::new(Abi::Mpich, binding, function);
            if binding == Binding::Mpi || !binding.describes_buffers(function) {
                text += &entry.body("#[unsafe(no_mangle)]\n", &name);
                continue;
            }
            let mut body = format!("{PREFIX}{}", Binding::Mpi.symbol(function));
            if bindings[0] != Binding::Mpi {
                body = format!("f_{}", binding.symbol(function));
                text += &entry.body("", &body);
            }
            text += &sections::mpich_export(function, &name, &body, entry.declared.len());
        }
    }
    text
}
