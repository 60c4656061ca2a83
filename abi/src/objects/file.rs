//! Files.

use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard};

use headway_mpi_internal::raw::RequestId;
use headway_mpi_internal::raw::file::Untyped;

use super::errhandler::Handler;
use crate::prelude::*;
use crate::process;

static FILES: HandleTable<FileObject> = HandleTable::new(HandleKind::File);

/// That of `MPI_FILE_NULL`: new files inherit it, and it gets the errors of calls that have no file.
static DEFAULT_HANDLER: Mutex<Handler> = Mutex::new(Handler::RETURN);

pub struct FileObject {
    file: Untyped,
    handler: Mutex<Handler>,
    split: Mutex<Option<Split>>,
}

/// A split collective that has begun: the name of the function that ends it, and its request.
pub type Split = (&'static str, RequestId);

impl Deref for FileObject {
    type Target = Untyped;

    fn deref(&self) -> &Untyped {
        &self.file
    }
}

impl FileObject {
    pub fn split(&self) -> MutexGuard<'_, Option<Split>> {
        lock(&self.split)
    }
}

impl FileHandle {
    pub fn create(file: Untyped) -> Result<Self> {
        let handler = Mutex::new(lock(&DEFAULT_HANDLER).clone());
        FILES.insert(FileObject { file, handler, split: Mutex::new(None) }).map(Self)
    }

    pub fn get(self) -> Result<Arc<FileObject>> {
        FILES.share(self.0).ok_or_else(|| {
            process::mpi().err().unwrap_or_else(|| match self {
                MPI_FILE_NULL => fail!(MPI_ERR_FILE, "the file is MPI_FILE_NULL"),
                _ => fail!(MPI_ERR_FILE, "{:#x} is not a file, or has been closed", self.0),
            })
        })
    }

    pub fn remove(self) {
        FILES.remove(self.0);
    }

    /// Gives `act` the handler of this file, which may be `MPI_FILE_NULL`.
    pub fn with_handler<T>(self, act: impl FnOnce(&mut Handler) -> T) -> Result<T> {
        match self {
            MPI_FILE_NULL => Ok(act(&mut lock(&DEFAULT_HANDLER))),
            _ => Ok(act(&mut lock(&self.get()?.handler))),
        }
    }
}

/// The file whose requests have the context with this id. It learns that the program has seen their `failure`.
pub fn claim(context: u32, failure: &Failure) -> Option<FileHandle> {
    FILES.handles().into_iter().map(FileHandle).find(|handle| {
        let file = FILES.share(handle.0).filter(|it| it.communicator().context().id() == context);
        file.inspect(|file| file.note_reported(failure.cause())).is_some()
    })
}
