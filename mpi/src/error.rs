//! What can go wrong, sorted into MPI's error classes.

use std::fmt;
use std::sync::Arc;

use headway_engine::ErrorKind;

/// The result of an MPI call.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// An error: a [class](ErrorClass) for programs and a message for people.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Arc<(ErrorClass, String)>);

impl Error {
    /// An error of `class`. The message says what happened and what to do about it.
    #[cold]
    pub fn new(class: ErrorClass, message: impl fmt::Display) -> Self {
        Self(Arc::new((class, message.to_string())))
    }

    /// The kind of error.
    pub fn class(&self) -> ErrorClass {
        self.0.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

/// As readable as `Display`, since this is what `main` and `unwrap` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self} (error class {:?})", self.class())
    }
}

impl std::error::Error for Error {}

/// Makes an [`Error`]: `error!(Root, "root {root} is not a rank")`.
macro_rules! error {
    ($class:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorClass::$class, format_args!($($message)+))
    };
}
pub(crate) use error;

/// Refuses `to` do something that keeps about `bytes` of memory, if that is short.
pub fn require_room(bytes: usize, to: &str) -> Result {
    if headway_headroom::has_room(bytes) { Ok(()) } else { Err(no_room(to)) }
}

/// The same for an operation, which keeps its memory only until it is complete.
#[inline(always)]
pub fn require_room_to_queue() -> Result {
    if headway_headroom::has_room_to_queue() { Ok(()) } else { Err(no_room("start another operation")) }
}

#[cold]
#[inline(never)]
fn no_room(to: &str) -> Error {
    error!(NoMemory, "there is no memory to {to}; free some objects or requests, or raise `ulimit -v`")
}

/// The standard's error classes. `class as i32` is the value of the matching `MPI_ERR_` constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, zerocopy::TryFromBytes)]
#[non_exhaustive]
#[repr(i32)]
pub enum ErrorClass {
    /// A buffer is missing, or has no room for a buffered send.
    Buffer = 1,
    /// A count is invalid.
    Count = 2,
    /// A datatype is invalid.
    Type = 3,
    /// A tag is invalid.
    Tag = 4,
    /// The communicator is of the wrong kind.
    Communicator = 5,
    /// A rank is invalid.
    Rank = 6,
    /// A request is invalid, or in the wrong state.
    Request = 7,
    /// A root is invalid.
    Root = 8,
    /// A group is invalid.
    Group = 9,
    /// A reduction is invalid, or undefined for the type.
    Op = 10,
    /// A topology is invalid, or missing.
    Topology = 11,
    /// A dimension is invalid.
    Dimensions = 12,
    /// Some other argument is invalid.
    Argument = 13,
    /// A message is longer than the buffer that received it.
    Truncated = 15,
    /// An error of no other class, such as a bad setting or use after stopping.
    Other = 16,
    /// A fault in Headway.
    Internal = 17,
    /// Permission is denied, or a file is not open for reading.
    Access = 20,
    /// A file's access mode contradicts itself.
    AccessMode = 21,
    /// A name cannot be that of a file.
    BadFile = 23,
    /// A data representation has failed to convert values.
    Conversion = 25,
    /// A data representation of that name exists.
    DuplicateRepresentation = 27,
    /// A file exists that should not.
    FileExists = 28,
    /// A file is busy.
    FileInUse = 29,
    /// An info key is empty or too long.
    InfoKey = 31,
    /// An info key is absent.
    InfoNoKey = 32,
    /// An info value is too long, or means nothing for its key.
    InfoValue = 33,
    /// An info object is invalid.
    Info = 34,
    /// A file operation has failed, for a cause of no other class.
    Io = 35,
    /// A service name is not published.
    Name = 38,
    /// Memory ran out.
    NoMemory = 39,
    /// The ranks of a collective call disagree on an argument.
    NotSame = 40,
    /// The storage device is full.
    NoSpace = 41,
    /// A file does not exist.
    NoSuchFile = 42,
    /// A port name is invalid, or nobody accepts on it.
    Port = 43,
    /// A quota is used up.
    Quota = 44,
    /// A file or its file system cannot be written.
    ReadOnly = 45,
    /// Memory cannot be attached to a window, or is not attached.
    WindowAttach = 46,
    /// An operation reaches outside its target's part of a window.
    WindowRange = 48,
    /// The ranks of a window cannot share memory.
    WindowShared = 49,
    /// A call on a window is outside its epoch.
    WindowEpoch = 50,
    /// A service name cannot be published or unpublished.
    Service = 51,
    /// Processes cannot be started.
    Spawn = 53,
    /// A data representation is unknown.
    Representation = 54,
    /// Headway lacks the operation.
    Unsupported = 55,
    /// A window is of the wrong sort for the call.
    WindowFlavor = 57,
    /// A process that the operation needs has died, or cannot be reached.
    PeerLost = 58,
    /// A result does not fit its type.
    ValueTooLarge = 59,
}

#[doc(hidden)]
impl From<headway_engine::Error> for Error {
    #[cold]
    fn from(error: headway_engine::Error) -> Self {
        let class = match error.kind() {
            ErrorKind::Rank => ErrorClass::Rank,
            ErrorKind::Tag => ErrorClass::Tag,
            ErrorKind::Request => ErrorClass::Request,
            ErrorKind::Truncated => ErrorClass::Truncated,
            ErrorKind::Count => ErrorClass::Count,
            ErrorKind::PeerLost => ErrorClass::PeerLost,
            ErrorKind::Range => ErrorClass::WindowRange,
            ErrorKind::Epoch => ErrorClass::WindowEpoch,
            ErrorKind::NoMemory => ErrorClass::NoMemory,
            ErrorKind::Setting => ErrorClass::Argument,
            ErrorKind::Start | ErrorKind::Stopped => ErrorClass::Other,
            ErrorKind::Panicked => ErrorClass::Internal,
            ErrorKind::Other(class) => zerocopy::try_transmute!(class).unwrap_or(ErrorClass::Other),
        };
        Self::new(class, error)
    }
}

#[doc(hidden)]
impl From<Error> for headway_engine::Error {
    #[cold]
    fn from(error: Error) -> Self {
        Self::new(ErrorKind::Other(error.class() as i32), error)
    }
}
