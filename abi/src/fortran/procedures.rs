//! The procedures that only Fortran has.

use super::descriptor::Standard;
use crate::args::NO_CONVERSION;
use crate::prelude::*;

/// The predefined attribute callbacks, for attribute values of type `$word`.
macro_rules! attribute_callbacks {
    ($($word:ty: $null_copy:ident $duplicate:ident $null_delete:ident;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $null_copy(
            _object: Address, _key: Address, _state: Address, _value: Address, _copy: Address,
            keep: Out<c_int>, code: Out<c_int>,
        ) {
            keep.set(0);
            code.set(MPI_SUCCESS);
        }

        #[unsafe(no_mangle)]
        extern "C" fn $duplicate(
            _object: Address, _key: Address, _state: Address, value: Out<$word>, copy: Out<$word>,
            keep: Out<c_int>, code: Out<c_int>,
        ) {
            copy.set(value.get());
            keep.set(1);
            code.set(MPI_SUCCESS);
        }

        #[unsafe(no_mangle)]
        extern "C" fn $null_delete(_object: Address, _key: Address, _value: Address, _state: Address, code: Out<c_int>) {
            code.set(MPI_SUCCESS);
        }
    )*};
}

attribute_callbacks! {
    c_int: mpi_null_copy_fn_ mpi_dup_fn_ mpi_null_delete_fn_;
    Aint: mpi_comm_null_copy_fn_ mpi_comm_dup_fn_ mpi_comm_null_delete_fn_;
    Aint: mpi_type_null_copy_fn_ mpi_type_dup_fn_ mpi_type_null_delete_fn_;
    Aint: mpi_win_null_copy_fn_ mpi_win_dup_fn_ mpi_win_null_delete_fn_;
}

/// Its whole effect is that the compiler cannot see what it does to the buffer.
#[unsafe(no_mangle)]
extern "C" fn mpi_f_sync_reg_(_buffer: Address) {}

#[unsafe(no_mangle)]
extern "C" fn mpi_sizeof_described(variable: &Standard, size: Out<c_int>, code: Option<Out<c_int>>) {
    size.set(variable.element_len as c_int);
    code.inspect(|code| code.set(MPI_SUCCESS));
}

/// `MPI_CONVERSION_FN_NULL`, in both widths, only says that it is no function.
macro_rules! no_conversions {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(
            _buffer: Address, _type: Address, _count: Address, _file: Address, _position: Address, _state: Address,
            code: Out<c_int>,
        ) {
            code.set(NO_CONVERSION);
        }
    )*};
}

no_conversions!(mpi_conversion_fn_null_ mpi_conversion_fn_null_c_);
