//! The values in which MPICH's ABI differs from the standard one. To *take* one is to turn MPICH's into the
//! library's, and to *give* one the reverse.

use std::ffi::c_int;

use headway_mpi_internal::raw::Status;

use super::CStatus;
use crate::constants::*;
use crate::handles::*;

/// The ABI that a call or a callback belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    Standard,
    Mpich,
}

impl Abi {
    /// One of the family's constants, as this ABI has it.
    #[inline]
    pub fn give(self, family: Family, value: c_int) -> c_int {
        if self == Self::Mpich { (family.give)(value) } else { value }
    }

    #[inline]
    pub fn take_code(self, code: c_int) -> c_int {
        if self == Self::Mpich { (ANY_CODE.take)(code) } else { code }
    }

    #[inline]
    pub fn take_keyval(self, key: c_int) -> c_int {
        if self == Self::Mpich { (ANY_KEYVAL.take)(key) } else { key }
    }

    /// The handle that Fortran's integer stands for.
    #[inline]
    pub fn handle<H: Crossing>(self, integer: c_int) -> H {
        if self == Self::Mpich { H::take(integer) } else { H::from_int(integer) }
    }

    pub fn integer(self, handle: impl Crossing) -> c_int {
        if self == Self::Mpich { handle.give() } else { handle.to_int() }
    }

    /// The handle of a communicator, a datatype, a window, a file or a session, as a callback gets it.
    pub fn object(self, handle: usize) -> usize {
        let given = match handle {
            _ if self == Self::Standard => return handle,
            _ if CommHandle(handle).is_made() => CommHandle(handle).give(),
            _ => [COMM, TYPE, WIN, FILE, SESSION]
                .map(|family| (family.give)(handle as c_int))
                .into_iter()
                .find(|&given| given != handle as c_int)
                .unwrap_or(handle as c_int),
        };
        given as u32 as usize
    }

    /// `MPI_MAX_PORT_NAME`.
    pub fn port_room(self) -> c_int {
        if self == Self::Mpich { 256 } else { MPI_MAX_PORT_NAME }
    }
}

/// The constants that one kind of argument may hold.
#[derive(Clone, Copy)]
pub struct Family {
    pub take: fn(c_int) -> c_int,
    pub give: fn(c_int) -> c_int,
}

#[allow(clippy::identity_op)]
mod generated {
    use super::{Family, c_int};

    include!(concat!(env!("OUT_DIR"), "/mpich_values.rs"));
}
pub use generated::*;

/// The error classes, and the program's own codes, which in each ABI follow its `MPI_ERR_LASTCODE`.
pub const ANY_CODE: Family = Family {
    take: |code| (CODE.take)(swap_added_codes(code)),
    give: |code| swap_added_codes((CODE.give)(code)),
};

fn swap_added_codes(code: c_int) -> c_int {
    const LAST_CODE: c_int = 0x3fff_ffff;
    const ROOM: c_int = 1 << 28;
    match code {
        _ if (MPI_ERR_LASTCODE..MPI_ERR_LASTCODE + ROOM).contains(&code) => {
            code - MPI_ERR_LASTCODE + LAST_CODE
        }
        _ if (LAST_CODE..LAST_CODE + ROOM).contains(&code) => code - LAST_CODE + MPI_ERR_LASTCODE,
        _ => code,
    }
}

/// The attribute keys. In Fortran each predefined one is C's, which is odd, and one more.
pub const ANY_KEYVAL: Family = Family {
    take: |key| match (KEYVAL.take)(key.wrapping_sub(1)) {
        predefined @ MPI_TAG_UB..=MPI_WIN_MODEL => predefined,
        _ => (KEYVAL.take)(key),
    },
    give: KEYVAL.give,
};

/// What a block of 19 elements arrives as, since in the standard ABI 19 is `MPI_DISTRIBUTE_DFLT_DARG`.
pub const DISPLACED_BLOCK: c_int = -49767;

/// The handler with which the C++ bindings throw exceptions. To the library it returns errors.
pub const ERRORS_THROW: ErrhandlerHandle = ErrhandlerHandle(0x5400_0002);

/// A handle, which in MPICH's ABI is one integer in both languages.
pub trait Crossing: Handle {
    fn take(integer: c_int) -> Self;

    fn give(self) -> c_int;
}

/// Only the predefined handles of these kinds change. None of MPICH's is one that a table hands out.
macro_rules! by_family {
    ($($handle:ident $family:ident)*) => {$(
        impl Crossing for $handle {
            #[inline]
            fn take(integer: c_int) -> Self {
                Self::from_int(($family.take)(integer))
            }

            #[inline]
            fn give(self) -> c_int {
                ($family.give)(self.0 as c_int)
            }
        }
    )*};
}

by_family!(ErrhandlerHandle ERRHANDLER FileHandle FILE GroupHandle GROUP InfoHandle INFO MessageHandle MESSAGE);
by_family!(OpHandle OP SessionHandle SESSION WinHandle WIN);

/// Every communicator but the null one is as far from the library's as `MPI_COMM_WORLD` is.
const COMM_DISTANCE: c_int = 0x4400_0000 - MPI_COMM_WORLD.0 as c_int;

impl CommHandle {
    /// Like [`Crossing::take`] in one instruction, but `MPI_COMM_NULL` gives another invalid handle.
    #[inline(always)]
    pub fn take_quickly(integer: c_int) -> Self {
        Self(integer.wrapping_sub(COMM_DISTANCE) as u32 as usize)
    }
}

impl Crossing for CommHandle {
    #[inline]
    fn take(integer: c_int) -> Self {
        if integer == MPI_COMM_NULL.give() { MPI_COMM_NULL } else { Self::take_quickly(integer) }
    }

    #[inline]
    fn give(self) -> c_int {
        let integer = self.0 as c_int;
        if self == MPI_COMM_NULL { (COMM.give)(integer) } else { integer.wrapping_add(COMM_DISTANCE) }
    }
}

/// By their lowest byte, the named datatypes of which MPICH's handle has no other bits to tell it apart.
pub const TYPES_BY_BYTE: [(c_int, u32); 256] = {
    let (mut types, mut index) = ([(0, 0); 256], 0);
    while index < NAMED_TYPES.len() {
        let (standard, mpich) = NAMED_TYPES[index];
        if mpich > 0 {
            types[mpich as u8 as usize] = (mpich, standard as u32);
        }
        index += 1;
    }
    types
};

impl Crossing for TypeHandle {
    #[inline]
    fn take(integer: c_int) -> Self {
        static TYPES: [(c_int, u32); 256] = TYPES_BY_BYTE;
        match TYPES[integer as u8 as usize] {
            (mpich, standard) if mpich == integer => Self(standard as usize),
            _ => Self::from_int((TYPE.take)(integer)),
        }
    }

    fn give(self) -> c_int {
        (TYPE.give)(self.0 as c_int)
    }
}

/// No call writes this number, so it shows that a result has been left alone.
pub const UNWRITTEN: c_int = c_int::MIN + 0x00ab_cdef;

/// MPICH's `MPI_Status`, in C and in Fortran.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct MpichStatus {
    low_bytes: u32,
    /// The rest of the length, above a bit that says that the operation was cancelled.
    high_bytes: u32,
    pub source: c_int,
    pub tag: c_int,
    pub error: c_int,
}

impl MpichStatus {
    /// All but the error, which programs seldom set, and few calls read.
    pub fn take(&self) -> CStatus {
        let bytes = ((self.high_bytes >> 1) as usize) << 32 | self.low_bytes as usize;
        let mut status = CStatus::new((RANK.take)(self.source), (TAG.take)(self.tag), bytes);
        (status.error, status.cancelled) = (UNWRITTEN, (self.high_bytes & 1) as c_int);
        status
    }

    /// Writes the parts of `status` that are not [`UNWRITTEN`].
    #[inline]
    pub fn give(&mut self, status: &CStatus) {
        if status.source != UNWRITTEN {
            self.set((RANK.give)(status.source), (TAG.give)(status.tag), status.bytes());
            self.high_bytes |= u32::from(status.cancelled != 0);
        }
        if status.error != UNWRITTEN {
            self.error = (ANY_CODE.give)(status.error);
        }
    }

    /// Writes the status of a request that has simply succeeded.
    #[inline(always)]
    pub fn give_plain(&mut self, status: &Status) {
        // A request that reports no message has MPI_ANY_TAG as it is.
        const { assert!(Status::NONE as c_int == -1) };
        self.set((RANK.give)(status.source as c_int), status.tag as c_int, status.bytes);
    }

    #[inline(always)]
    pub fn set(&mut self, source: c_int, tag: c_int, bytes: usize) {
        (self.low_bytes, self.high_bytes) = (bytes as u32, ((bytes >> 32) as u32) << 1);
        (self.source, self.tag) = (source, tag);
    }
}
