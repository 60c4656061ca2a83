//! The handle types. A handle is a number that is only ever looked up, so any value is safe to pass.

use std::ffi::c_int;

/// A handle, and the integer that stands for it in Fortran.
pub trait Handle: Copy + Eq {
    fn to_int(self) -> c_int;

    fn from_int(value: c_int) -> Self;
}

macro_rules! handles {
    ($($name:ident)*) => {$(
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        #[repr(transparent)]
        pub struct $name(pub usize);
    )*};
}

/// These handles come from a `HandleTable`, whose numbers fit an `int`.
macro_rules! fit_an_int {
    ($($name:ident)*) => {$(
        impl Handle for $name {
            fn to_int(self) -> c_int {
                c_int::try_from(self.0).unwrap_or(0)
            }

            fn from_int(value: c_int) -> Self {
                Self(value as usize)
            }
        }
    )*};
}

handles!(CommHandle ErrhandlerHandle FileHandle GroupHandle InfoHandle MessageHandle OpHandle);
handles!(RequestHandle SessionHandle TypeHandle WinHandle);
fit_an_int!(CommHandle ErrhandlerHandle FileHandle GroupHandle InfoHandle MessageHandle OpHandle);
fit_an_int!(SessionHandle TypeHandle WinHandle);
