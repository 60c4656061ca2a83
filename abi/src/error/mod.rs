//! The way of an error: from the check that finds it, through the right handler, to its string.

pub mod codes;
mod route;

use std::ffi::c_int;

use headway_mpi_internal::raw;
pub use route::{Route, enter};

use crate::constants::MPI_COMM_NULL;

pub type Result<T = (), E = Failure> = std::result::Result<T, E>;

/// An error on its way to a handler. It is one pointer, so that success stays in registers.
#[derive(Debug)]
pub struct Failure(Box<Details>);

#[derive(Debug)]
struct Details {
    code: c_int,
    cause: String,
    /// Whose handler it goes to, where the call's own arguments do not say.
    owner: Route,
}

/// A [`Failure`] of a class, with its cause as for `format!`.
macro_rules! fail {
    ($class:expr, $($cause:tt)*) => {
        $crate::error::Failure::new($class, format_args!($($cause)*))
    };
}
pub(crate) use fail;

impl Failure {
    /// What went wrong, in words.
    pub fn cause(&self) -> &str {
        &self.0.cause
    }

    #[cold]
    #[inline(never)]
    pub fn new(code: c_int, cause: std::fmt::Arguments) -> Self {
        Self(Box::new(Details { code, cause: cause.to_string(), owner: MPI_COMM_NULL.into() }))
    }

    /// The code that a function of the user's returned.
    #[cold]
    pub fn code(code: c_int) -> Self {
        fail!(code, "a callback returned the error code {code}")
    }

    /// Sends it to this object's handler.
    pub fn on(mut self, owner: impl Into<Route>) -> Self {
        self.0.owner = owner.into();
        self
    }

    /// The code that the program will see.
    pub fn number(&self) -> c_int {
        self.0.code
    }

    /// Makes it the cause of an error of another class.
    pub fn within(mut self, class: c_int) -> Self {
        self.0.code = class;
        self
    }

    /// Keeps its cause for `MPI_Error_string`, and returns its code.
    pub fn record(&self) -> c_int {
        codes::remember(self.0.code, self.0.cause.clone());
        self.0.code
    }
}

impl From<headway_mpi::Error> for Failure {
    #[cold]
    #[inline(never)]
    fn from(error: headway_mpi::Error) -> Self {
        fail!(error.class() as c_int, "{error}")
    }
}

impl From<raw::Error> for Failure {
    #[cold]
    #[inline(never)]
    fn from(error: raw::Error) -> Self {
        match error.kind() {
            raw::ErrorKind::Other(code) => fail!(code, "{error}"),
            _ => headway_mpi::Error::from(error).into(),
        }
    }
}
