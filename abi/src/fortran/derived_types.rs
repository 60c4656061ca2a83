//! What a compiler would put in the object code of the modules, which have none.

use crate::prelude::*;

/// The operators `==` and `/=` of a handle type.
macro_rules! comparisons {
    ($equal:ident $unequal:ident) => {
        #[unsafe(no_mangle)]
        extern "C" fn $equal(left: &c_int, right: &c_int) -> c_int {
            (left == right).into()
        }

        #[unsafe(no_mangle)]
        extern "C" fn $unequal(left: &c_int, right: &c_int) -> c_int {
            (left != right).into()
        }
    };
}

/// gfortran's description of a type, which a program links to when it puts a value in a `class(*)`.
#[repr(C)]
pub struct Class<T: 'static> {
    pub hash: c_int,
    pub size: usize,
    pub extends: usize,
    pub default: &'static [c_int; 8],
    pub copy: extern "C" fn(Out<T>, Out<T>),
    pub finalize_and_deallocate: [usize; 2],
}

pub extern "C" fn copy<T: Copy>(from: Out<T>, to: Out<T>) {
    to.set(from.get());
}

/// Exports that description. The name lacks its first letter, which gfortran spells as a capital.
macro_rules! derived_type {
    ($name:literal, $value:ty, $number:literal) => {
        const _: () = {
            #[unsafe(export_name = concat!("__mpi_f08_types_MOD___vtab_mpi_f08_types_M", $name))]
            static CLASS: derived_types::Class<$value> = derived_types::Class {
                hash: 1 + $number,
                size: size_of::<$value>(),
                extends: 0,
                default: &[0; 8],
                copy: derived_types::copy,
                finalize_and_deallocate: [0; 2],
            };
        };
    };
}
