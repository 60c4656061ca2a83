//! What the C interface needs beyond the safe API. `headway-mpi` does not pass it on.
//!
//! A public method of a type would be there for every program, so those that hand out the engine or take
//! raw addresses are private, and the C interface calls them through the traits here.

use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

pub use headway_engine::*;

pub use crate::datatype::section::Section;
pub use crate::dynamic::{Stop, Work};
pub use crate::error::{require_room, require_room_to_queue};
pub use crate::info::{MEMORY_ALIGNMENT, MEMORY_KINDS};
pub use crate::messages::{Destination, Exchange, Pool};
pub use crate::op::change::Change;
pub use crate::op::kernel::Kernel;
pub use crate::window::parts::Flavor;
pub use crate::window::untyped::{At, Typed, Untyped as UntypedWindow};
use crate::{Buffering, Builder, Communicator, Datatype, Mpi, Op, Program, Source, Tag};
use collective::{Name, Neighbors, Team};

/// The schedules of the collectives.
pub mod collective {
    pub use crate::algorithms::*;
}

/// Files as the standard has them.
pub mod file {
    pub use crate::file::access::Access;
    pub use crate::file::disk::Direction;
    pub use crate::file::representation::{Batch, Converter, Elements, register};
    pub use crate::file::untyped::Untyped;
}

/// Every trait here, for `use ...::methods::*`.
pub mod methods {
    pub use super::{
        RawBuffering as _, RawBuilder as _, RawCommunicator as _, RawDatatype as _, RawMpi as _, RawOp as _,
    };
}

/// A trait whose methods call the type's private ones of the same names, which have the documentation.
macro_rules! lend {
    ($(trait $name:ident for $type:ty {
        $(fn $method:ident($($argument:ident: $kind:ty),*) $(-> $result:ty)?;)*
        $(; unsafe {$(fn $risky:ident($($risky_argument:ident: $risky_kind:ty),*) $(-> $risky_result:ty)?;)*})?
    })*) => {$(
        #[doc = concat!("The methods of `", stringify!($type), "` that are not for programs.")]
        #[allow(missing_docs, clippy::missing_safety_doc, clippy::needless_arbitrary_self_type)]
        pub trait $name: Sized {
            $(fn $method($($argument: $kind),*) $(-> $result)?;)*
            $($(unsafe fn $risky($($risky_argument: $risky_kind),*) $(-> $risky_result)?;)*)?
        }

        #[doc(hidden)]
        #[deny(unconditional_recursion)]
        impl $name for $type {
            $(#[inline(always)]
            fn $method($($argument: $kind),*) $(-> $result)? {
                Self::$method($($argument),*)
            })*
            $($(#[inline(always)]
            unsafe fn $risky($($risky_argument: $risky_kind),*) $(-> $risky_result)? {
                // SAFETY: the caller's promise, which is the same.
                unsafe { Self::$risky($($risky_argument),*) }
            })*)?
        }
    )*};
}

/// The port of an accept or a connect, and its time-out.
type Port = crate::Result<(String, Option<Duration>)>;

lend! {
    trait RawBuilder for Builder {
        fn start_alone(self: &Self) -> crate::Result<Mpi>;
    }

    trait RawMpi for Mpi {
        fn engine(self: &Self) -> &Arc<Engine>;
        fn allocate_bytes(self: &Self, len: usize, alignment: usize) -> crate::Result<crate::Memory<MaybeUninit<u8>>>;
        fn assemble(self: &Self) -> crate::Result;
        fn attend_assembly(self: &Self) -> crate::Result;
        fn post_notice(self: &Self) -> crate::Result;
        fn finalize(self: &Self, is_needed: bool, may_start_again: bool) -> crate::Result<bool>;
        fn stop_alone(self: &Self);
        fn joining(self: &Self, socket: impl AsFd) -> Work<Communicator>;
        fn publishing(self: &Self, service: &str, port: &str, timeout: Option<Duration>) -> Work<()>;
        fn looking_up(self: &Self, service: &str, timeout: Option<Duration>) -> Work<String>;
        fn unpublishing(self: &Self, service: &str, port: &str, timeout: Option<Duration>) -> Work<()>;
    }

    trait RawCommunicator for Communicator {
        fn engine(self: &Self) -> &Arc<Engine>;
        fn context(self: &Self) -> &Context;
        fn team(self: &Self) -> &Arc<Team>;
        fn address(self: &Self, destination: usize, tag: u32) -> crate::Result<Destination>;
        fn pattern(self: &Self, source: impl Into<Source>, tag: impl Into<Tag>) -> crate::Result<Pattern>;
        fn split_as(self: &Self, name: Name, color: Option<u32>, key: i64) -> crate::Result<Option<Self>>;
        fn partitioned_send(self: &Self, buffer: Buffer, partitions: u32, to: usize, tag: u32)
            -> crate::Result<PartitionedSend>;
        fn partitioned_receive(self: &Self, buffer: Buffer, partitions: u32, from: usize, tag: u32)
            -> crate::Result<PartitionedReceive>;
        fn place_among(self: &Self, size: usize) -> crate::Result<Option<usize>>;
        fn neighbors(self: &Self) -> crate::Result<&Arc<Neighbors>>;
        fn accepting(self: &Self, root: usize, port: impl FnOnce() -> Port) -> crate::Result<Work<Option<Self>>>;
        fn connecting(self: &Self, root: usize, port: impl FnOnce() -> Port) -> crate::Result<Work<Self>>;
        fn spawning(
            self: &Self,
            root: usize,
            programs: impl FnOnce() -> crate::Result<(Vec<Program>, Option<Duration>)>,
            told: impl FnOnce(usize) + Send + 'static
        ) -> crate::Result<Work<Self>>;
        fn disconnecting(self: Self) -> Work<()>;
        ; unsafe {
            fn send_copy(self: &Self, buffer: &Buffer, to: Destination, session: Option<&Pool>) -> crate::Result;
        }
    }

    trait RawBuffering for Buffering<'_> {
        fn spawn_flush(self: Self) -> crate::Result<RequestId>;
    }

    trait RawDatatype for Datatype {
        fn marker(upper: bool) -> Self;
        fn try_commit(self: &Self) -> crate::Result;
        fn require_committed(self: &Self) -> crate::Result;
        fn buffer(self: &Self, base: *const u8, count: usize) -> crate::Result<Buffer>;
        fn label(self: &Self) -> &AtomicUsize;
        ; unsafe {
            fn write_external(self: &Self, base: *const u8, count: usize, out: &mut [MaybeUninit<u8>]);
            fn read_external(self: &Self, bytes: &[u8], base: *mut u8, count: usize);
        }
    }

    trait RawOp for Op {
        fn kernel(self: &Self, datatype: &Datatype) -> crate::Result<Kernel>;
        ; unsafe {
            fn from_raw(
                commutative: bool,
                function: impl Fn(*const u8, *mut u8, usize, &Datatype) + Send + Sync + 'static
            ) -> Self;
        }
    }
}

/// The work of [`Communicator::start_duplicate`], for the engine to advance.
pub fn duplication(
    original: &Communicator,
    assertions: crate::Assertions,
) -> impl Future<Output = crate::Result<Communicator>> + Send + use<> {
    original.unattended_duplication(assertions)
}
