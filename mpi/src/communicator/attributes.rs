//! Values that a library keeps on a communicator, one of each type.

use std::any::Any;
use std::sync::{Arc, Mutex};

use super::Communicator;
use crate::lock;

/// A value that can be kept on a communicator. Its type is its key, and it is dropped with the
/// communicator, on whichever thread lets go of that last.
///
/// ```
/// use headway_mpi::{Attribute, Communicator};
///
/// /// A library's private duplicate of its caller's communicator.
/// struct Private(Communicator);
/// impl Attribute for Private {}
///
/// let mpi = headway_mpi::init()?;
/// let world = mpi.world();
/// world.set_attribute(Private(world.duplicate()?));
/// assert_eq!(world.attribute::<Private>().map(|private| private.0.size()), Some(world.size()));
/// # Ok::<(), headway_mpi::Error>(())
/// ```
pub trait Attribute: Any + Send + Sync + Sized {
    /// What a duplicate of the communicator gets; by default, nothing. It runs in the duplicating call.
    fn inherit(self: Arc<Self>) -> Option<Arc<Self>> {
        None
    }
}

trait Kept: Any + Send + Sync {
    fn inherited(self: Arc<Self>) -> Option<Arc<dyn Kept>>;
}

impl<T: Attribute> Kept for T {
    fn inherited(self: Arc<Self>) -> Option<Arc<dyn Kept>> {
        Some(self.inherit()?)
    }
}

/// No code of the program's runs under the lock.
#[derive(Default)]
pub(super) struct Store(Mutex<Vec<Arc<dyn Kept>>>);

impl Store {
    pub fn inherited(&self) -> Self {
        let own = lock(&self.0).clone();
        Self(Mutex::new(own.into_iter().filter_map(Kept::inherited).collect()))
    }

    pub fn replace_all(&self, with: Self) {
        std::mem::swap(&mut *lock(&self.0), &mut *lock(&with.0));
    }
}

fn downcast<T: Attribute>(kept: &Arc<dyn Kept>) -> Option<Arc<T>> {
    (kept.clone() as Arc<dyn Any + Send + Sync>).downcast().ok()
}

fn take<T: Attribute>(all: &mut Vec<Arc<dyn Kept>>) -> Option<Arc<T>> {
    let place = all.iter().position(|kept| downcast::<T>(kept).is_some())?;
    downcast(&all.remove(place))
}

impl Communicator {
    /// This rank's attribute of type `T`.
    pub fn attribute<T: Attribute>(&self) -> Option<Arc<T>> {
        lock(&self.0.attributes.0).iter().find_map(downcast)
    }

    /// Keeps `value`, and returns the attribute of its type that it replaces.
    pub fn set_attribute<T: Attribute>(&self, value: T) -> Option<Arc<T>> {
        let mut all = lock(&self.0.attributes.0);
        let old = take(&mut all);
        all.push(Arc::new(value));
        old
    }

    /// Removes the attribute of type `T`, and returns it.
    pub fn remove_attribute<T: Attribute>(&self) -> Option<Arc<T>> {
        take(&mut lock(&self.0.attributes.0))
    }
}
