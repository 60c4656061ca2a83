//! A function of the user's, and how to call each sort of it in C and in Fortran.

use std::ffi::c_int;
use std::mem::transmute;

use super::mpich::{ANY_CODE, MpichStatus, T_CB_SAFETY};
use super::{Abi, Address, CStatus, Count};
use crate::constants::{MPI_ERR_ARG, MPI_SUCCESS};
use crate::error::{Failure, Result, fail};
use crate::handles::TypeHandle;

/// The function's address, its language and its ABI. Call only the method for the type it was passed as.
#[derive(Clone, Copy, Debug)]
pub struct Callback(pub usize, Language, Abi);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Language {
    C,
    /// Passes everything by reference and returns its code in a last argument.
    Fortran,
}

/// Calls the function as one with these parameter types.
macro_rules! call {
    ($callback:expr, fn($($kind:ty),*) $(-> $result:ty)?, $($argument:expr),*) => {
        // SAFETY: the caller of the export that took this function vouches for its type, which the
        // standard gives, and null has been refused or dealt with.
        unsafe { transmute::<usize, unsafe extern "C" fn($($kind),*) $(-> $result)?>($callback.0)($($argument),*) }
    };
}

/// The address that stands for `MPI_COMM_DUP_FN` and its like. Null stands for the ones that do nothing.
const DUPLICATE: usize = 1;

/// The code with which Fortran's `MPI_CONVERSION_FN_NULL` says what it is. Its address differs among objects.
pub const NO_CONVERSION: c_int = c_int::MIN;

impl Callback {
    pub fn c(address: usize) -> Self {
        Self(address, Language::C, Abi::Standard)
    }

    pub fn fortran(address: usize) -> Self {
        Self(address, Language::Fortran, Abi::Standard)
    }

    /// The same function, as one that expects MPICH's handles and constants.
    pub fn of_mpich(self) -> Self {
        Self(self.0, self.1, Abi::Mpich)
    }

    pub fn abi(self) -> Abi {
        self.2
    }

    pub fn is_fortran(self) -> bool {
        self.1 == Language::Fortran
    }

    /// Refuses a null function.
    pub fn required(self) -> Result<Self> {
        if self.0 == 0 { Err(fail!(MPI_ERR_ARG, "the function is a null pointer")) } else { Ok(self) }
    }

    /// Calls an `MPI_T_event_cb_function`.
    pub fn tell_event(self, event: usize, registration: usize, safety: usize, word: usize) {
        call!(self, fn(usize, usize, c_int, usize), event, registration, self.safety(safety), word);
    }

    /// Calls an `MPI_T_event_dropped_cb_function`, for the one source.
    pub fn tell_dropped(self, count: Count, registration: usize, safety: usize, word: usize) {
        call!(self, fn(Count, usize, c_int, c_int, usize), count, registration, 0, self.safety(safety), word);
    }

    /// Calls an `MPI_T_event_free_cb_function`.
    pub fn tell_freed(self, registration: usize, safety: usize, word: usize) {
        call!(self, fn(usize, c_int, usize), registration, self.safety(safety), word);
    }

    /// Calls an `MPI_User_function`. Fortran reads the low half of the handle, which is its integer.
    pub fn reduce(self, input: Address, output: Address, mut len: c_int, datatype: TypeHandle) {
        let mut datatype = self.datatype(datatype);
        call!(
            self,
            fn(Address, Address, &mut c_int, &mut TypeHandle),
            input,
            output,
            &mut len,
            &mut datatype
        );
    }

    /// Calls an `MPI_User_function_c`.
    pub fn reduce_large(self, input: Address, output: Address, mut len: Count, datatype: TypeHandle) {
        let mut datatype = self.datatype(datatype);
        call!(
            self,
            fn(Address, Address, &mut Count, &mut TypeHandle),
            input,
            output,
            &mut len,
            &mut datatype
        );
    }

    /// Calls an attribute's copy function, predefined ones included, and returns the copy if there is one.
    pub fn copy_attribute(
        self,
        object: usize,
        key: c_int,
        state: usize,
        value: usize,
    ) -> Result<Option<usize>> {
        let object = self.2.object(object);
        let (mut copy, mut keep, mut code) = (0, 0, MPI_SUCCESS);
        match self {
            Self(0, ..) => {}
            Self(DUPLICATE, ..) => (copy, keep) = (value, 1),
            Self(_, Language::C, _) => {
                code = call!(
                    self,
                    fn(usize, c_int, usize, usize, &mut usize, &mut c_int) -> c_int,
                    object,
                    key,
                    state,
                    value,
                    &mut copy,
                    &mut keep
                );
            }
            Self(_, Language::Fortran, _) => call!(
                self,
                fn(&usize, &c_int, &usize, &usize, &mut usize, &mut c_int, &mut c_int),
                &object,
                &key,
                &state,
                &value,
                &mut copy,
                &mut keep,
                &mut code
            ),
        }
        self.outcome(code).map(|()| (keep != 0).then_some(copy))
    }

    /// Calls an attribute's delete function, the predefined one included.
    pub fn delete_attribute(self, object: usize, key: c_int, value: usize, state: usize) -> Result {
        let (object, mut code) = (self.2.object(object), MPI_SUCCESS);
        match self {
            Self(0, ..) => {}
            Self(_, Language::C, _) => {
                code = call!(self, fn(usize, c_int, usize, usize) -> c_int, object, key, value, state);
            }
            Self(_, Language::Fortran, _) => {
                call!(
                    self,
                    fn(&usize, &c_int, &usize, &usize, &mut c_int),
                    &object,
                    &key,
                    &value,
                    &state,
                    &mut code
                );
            }
        }
        self.outcome(code)
    }

    /// Calls an `MPI_Comm_errhandler_function`, or the like for another kind of object. Returns the code as the
    /// handler has left it.
    pub fn handle_error(self, object: usize, code: c_int) -> c_int {
        let (mut object, mut code) = (self.2.object(object), self.2.give(ANY_CODE, code));
        // SAFETY: as in `call!`, which cannot spell a variadic type.
        unsafe {
            transmute::<usize, unsafe extern "C" fn(&mut usize, &mut c_int, ...)>(self.0)(
                &mut object,
                &mut code,
            );
        }
        self.2.take_code(code)
    }

    /// Calls an `MPI_Grequest_query_function`.
    pub fn query_request(self, state: &mut usize, status: &mut CStatus) -> Result {
        if self.2 == Abi::Standard {
            return self.with_state(state, (status as *mut CStatus).expose_provenance());
        }
        let mut theirs = MpichStatus::default();
        theirs.give(status);
        let result = self.with_state(state, (&raw mut theirs).expose_provenance());
        *status = theirs.take();
        status.error = self.2.take_code(theirs.error);
        result
    }

    /// Calls an `MPI_Grequest_cancel_function`.
    pub fn cancel_request(self, state: &mut usize, complete: bool) -> Result {
        let complete = c_int::from(complete);
        let argument =
            if self.is_fortran() { (&raw const complete).expose_provenance() } else { complete as usize };
        self.with_state(state, argument)
    }

    /// Calls an `MPI_Grequest_free_function`.
    pub fn free_request(self, state: &mut usize) -> Result {
        let mut code = MPI_SUCCESS;
        match self {
            Self(0, ..) => {}
            Self(_, Language::C, _) => code = call!(self, fn(usize) -> c_int, *state),
            Self(_, Language::Fortran, _) => call!(self, fn(&mut usize, &mut c_int), state, &mut code),
        }
        self.outcome(code)
    }

    /// Calls an `MPI_Datarep_extent_function`.
    pub fn stored_extent(self, datatype: TypeHandle, state: usize) -> Result<isize> {
        let (datatype, mut extent, mut code) = (self.datatype(datatype), 0, MPI_SUCCESS);
        match self.1 {
            Language::C => {
                code = call!(self, fn(TypeHandle, &mut isize, usize) -> c_int, datatype, &mut extent, state)
            }
            Language::Fortran => {
                call!(
                    self,
                    fn(&TypeHandle, &mut isize, &usize, &mut c_int),
                    &datatype,
                    &mut extent,
                    &state,
                    &mut code
                );
            }
        }
        self.outcome(code).map(|()| extent)
    }

    /// Calls an `MPI_Datarep_conversion_function` of either width, with a count that fits an `int`. It returns
    /// `false` for `MPI_CONVERSION_FN_NULL`.
    pub fn convert(
        self,
        memory: Address,
        datatype: TypeHandle,
        count: usize,
        stored: Address,
        position: usize,
        state: usize,
    ) -> Result<bool> {
        let (datatype, mut code) = (self.datatype(datatype), MPI_SUCCESS);
        match self {
            Self(0, ..) => return Ok(false),
            Self(_, Language::C, _) => {
                code = call!(
                    self,
                    fn(Address, TypeHandle, usize, Address, usize, usize) -> c_int,
                    memory,
                    datatype,
                    count,
                    stored,
                    position,
                    state
                );
            }
            Self(_, Language::Fortran, _) => call!(
                self,
                fn(Address, &TypeHandle, &usize, Address, &usize, &usize, &mut c_int),
                memory,
                &datatype,
                &count,
                stored,
                &position,
                &state,
                &mut code
            ),
        }
        if code == NO_CONVERSION { Ok(false) } else { self.outcome(code).map(|()| true) }
    }

    /// Calls an `MPIX_Progress_function`, and returns whether it is done.
    pub fn progress(self, mut state: usize) -> Result<bool> {
        let mut done: c_int = 0;
        self.with_state(&mut state, (&raw mut done).expose_provenance()).map(|()| done != 0)
    }

    fn safety(self, level: usize) -> c_int {
        self.2.give(T_CB_SAFETY, level as c_int)
    }

    fn datatype(self, datatype: TypeHandle) -> TypeHandle {
        TypeHandle(self.2.integer(datatype) as usize)
    }

    fn outcome(self, code: c_int) -> Result {
        if code == MPI_SUCCESS { Ok(()) } else { Err(Failure::code(self.2.take_code(code))) }
    }

    fn with_state(self, state: &mut usize, argument: usize) -> Result {
        let mut code = MPI_SUCCESS;
        match self {
            Self(0, ..) => {}
            Self(_, Language::C, _) => code = call!(self, fn(usize, usize) -> c_int, *state, argument),
            Self(_, Language::Fortran, _) => {
                call!(self, fn(&mut usize, usize, &mut c_int), state, argument, &mut code)
            }
        }
        self.outcome(code)
    }
}

const _: () = assert!(cfg!(target_endian = "little"), "Fortran callbacks read an INTEGER from a wider word");
