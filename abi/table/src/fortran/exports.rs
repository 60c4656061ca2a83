//! The library's Fortran entry points.

use super::binding::Binding;
use super::entry::{Abi, Entry};
use super::sections;
use crate::kind::{HANDLES, Kind, handle_type};
use crate::table::Table;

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
            let (name, entry) =
                (format!("f_{}", owner.symbol(function)), Entry::new(Abi::Standard, owner, function));
            if owner == binding {
                text += &entry.body("", &name);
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
