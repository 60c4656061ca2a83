//! MPICH's names for the Fortran procedures.

use super::exports::functions;
use crate::fortran::binding::Binding;
use crate::kind::Kind;
use crate::table::{Function, Table};

/// Each function that Fortran has, with the bindings that have it.
pub fn procedures(table: &Table) -> impl Iterator<Item = (&Function, Vec<Binding>)> {
    functions(table).map(|function| {
        let has = |&binding: &Binding| match binding {
            _ if function.is_extension() && function.parameters.iter().any(|one| one.only_in_c) => false,
            Binding::Mpi => binding.has(table, function),
            // MPICH keeps the large-count forms that only repeat the small ones.
            Binding::F08 => function.is_large() && !function.is_tool() || binding.has(table, function),
        };
        (function, Vec::from_iter([Binding::Mpi, Binding::F08].into_iter().filter(has)))
    })
}

/// The binding whose entry point serves `binding`, which is one of the function's `bindings`.
pub fn serving(binding: Binding, function: &Function, bindings: &[Binding]) -> Binding {
    let returns_address = function.parameters.iter().any(|one| one.kind == Kind::Detached);
    if returns_address || binding.describes_buffers(function) { binding } else { bindings[0] }
}

/// The symbols of one procedure, over the compilers and the releases that share the ABI.
pub fn symbols(binding: Binding, function: &Function) -> Vec<String> {
    let symbol = binding.symbol(function);
    if binding == Binding::Mpi {
        let plain = function.name.to_lowercase();
        let gives_pointer = function.parameters.iter().any(|one| one.kind == Kind::Pointer);
        let names = [Some(plain.clone()), gives_pointer.then(|| plain + "_cptr")];
        return names.into_iter().flatten().flat_map(|name| spellings(&name)).collect();
    }
    // Before 4.1 the large-count forms had another suffix.
    let older = function.is_large().then(|| symbol.replace("_c_f08", "_f08") + "large_");
    let both = [Some(symbol), older].into_iter().flatten();
    both.flat_map(|name| [format!("p{name}"), format!("p{}", name.replacen('_', "r_", 1)), name]).collect()
}

/// An external procedure and its profiling twin, as each kind of compiler spells them.
pub fn spellings(name: &str) -> Vec<String> {
    let twins = [name.to_owned(), format!("p{name}")].into_iter();
    twins.flat_map(|name| [format!("{name}_"), format!("{name}__"), name.to_uppercase(), name]).collect()
}
