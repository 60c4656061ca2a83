//! Attributes of communicators, datatypes and windows, and their keys.
//!
//! No lock is held while a callback runs, since callbacks call MPI, often on the same object.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use crate::args::AttributeValue;
use crate::prelude::*;

/// Above every predefined key.
const FIRST_KEY: c_int = 1024;

static KEYS: Mutex<Keys> =
    Mutex::new(Keys { known: BTreeMap::new(), held: BTreeMap::new(), next: FIRST_KEY });

struct Keys {
    /// A key works until the program has freed it and its last attribute is gone.
    known: BTreeMap<c_int, Weak<Key>>,
    /// Those that the program has not freed.
    held: BTreeMap<c_int, Arc<Key>>,
    next: c_int,
}

/// The kind of object that a key is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Communicator,
    Datatype,
    Window,
}

pub struct Key {
    number: c_int,
    owner: Owner,
    copy: Callback,
    delete: Callback,
    state: usize,
    /// Its Fortran callbacks take default integers.
    narrow: bool,
}

impl Key {
    pub fn create(owner: Owner, copy: Callback, delete: Callback, state: Address) -> Result<c_int> {
        Self::of_width(false, owner, copy, delete, state)
    }

    /// A key of the deprecated `MPI_Keyval_create`.
    pub fn create_narrow(copy: Callback, delete: Callback, state: Address) -> Result<c_int> {
        Self::of_width(true, Owner::Communicator, copy, delete, state)
    }

    fn of_width(
        narrow: bool,
        owner: Owner,
        copy: Callback,
        delete: Callback,
        state: Address,
    ) -> Result<c_int> {
        require_room(0, "make another attribute key")?;
        let mut keys = lock(&KEYS);
        let number = loop {
            let number = keys.next;
            keys.next = number.checked_add(1).unwrap_or(FIRST_KEY);
            if !keys.known.contains_key(&number) {
                break number;
            }
        };
        let key = Arc::new(Self { number, owner, copy, delete, state: state.expose_provenance(), narrow });
        keys.known.insert(number, Arc::downgrade(&key));
        keys.held.insert(number, key);
        Ok(number)
    }

    pub fn find(owner: Owner, number: c_int) -> Result<Arc<Self>> {
        let key = lock(&KEYS).known.get(&number).and_then(Weak::upgrade);
        match key {
            Some(key) if key.owner == owner => Ok(key),
            Some(key) => Err(fail!(MPI_ERR_KEYVAL, "key {number} is for a {:?}, not a {owner:?}", key.owner)),
            None if (MPI_TAG_UB..FIRST_KEY).contains(&number) => Err(fail!(
                MPI_ERR_KEYVAL,
                "key {number} is predefined; it can only be read, on its kind of object"
            )),
            None => Err(fail!(MPI_ERR_KEYVAL, "{number} is not an attribute key, or has been freed")),
        }
    }

    /// What the copy callback passes on. A value that it leaves as it is stays one of the language that set it.
    fn copy(&self, object: usize, value: AttributeValue) -> Result<Option<AttributeValue>> {
        let fortran = self.copy.is_fortran();
        let widened = |word: usize| if fortran && self.narrow { word as c_int as Aint } else { word as Aint };
        let shown = value.word(fortran);
        let copy = self.copy.copy_attribute(object, self.number, self.state, shown)?;
        Ok(copy.map(|copy| match copy {
            _ if widened(copy) == widened(shown) => value,
            _ if fortran => AttributeIn::Fortran(widened(copy)).into(),
            _ => AttributeValue::Address(copy),
        }))
    }

    pub fn free(owner: Owner, number: Out<c_int>) -> Result {
        // This outlives the lock, which dropping the key takes.
        let key = Self::find(owner, number.get())?;
        lock(&KEYS).held.remove(&key.number);
        number.set(MPI_KEYVAL_INVALID);
        Ok(())
    }
}

impl Drop for Key {
    fn drop(&mut self) {
        lock(&KEYS).known.remove(&self.number);
    }
}

/// One object's attributes, oldest first. Methods that run callbacks take the object's handle.
#[derive(Default)]
pub struct Attributes(Mutex<Vec<Attribute>>);

struct Attribute {
    key: Arc<Key>,
    value: AttributeValue,
    /// Its delete callback is running, and may still read it.
    leaving: bool,
}

impl Attributes {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn get(&self, key: &Key) -> Option<AttributeValue> {
        lock(&self.0).iter().rfind(|one| one.key.number == key.number).map(|one| one.value.clone())
    }

    pub fn set(&self, object: usize, key: Arc<Key>, value: AttributeValue) -> Result {
        let count = lock(&self.0).len();
        require_room(2 * count * size_of::<Attribute>(), "keep another attribute")?;
        self.delete(object, &key)?;
        lock(&self.0).push(Attribute { key, value, leaving: false });
        Ok(())
    }

    /// Deletes the attribute, if it is there and its callback agrees.
    pub fn delete(&self, object: usize, key: &Key) -> Result {
        let is = |one: &Attribute, leaving| one.key.number == key.number && one.leaving == leaving;
        let mark = |from, to| {
            lock(&self.0).iter_mut().find(|one| is(one, from)).map(|one| {
                one.leaving = to;
                one.value.clone()
            })
        };
        let Some(value) = mark(false, true) else { return Ok(()) };
        let outcome =
            key.delete.delete_attribute(object, key.number, value.word(key.delete.is_fortran()), key.state);
        match outcome {
            Ok(()) => lock(&self.0).retain(|one| !is(one, true)),
            Err(_) => drop(mark(true, false)),
        }
        outcome
    }

    /// Deletes all, newest first, and stops at a callback that fails.
    pub fn clear(&self, object: usize) -> Result {
        let newest = || lock(&self.0).iter().rfind(|one| !one.leaving).map(|one| one.key.clone());
        while let Some(key) = newest() {
            self.delete(object, &key)?;
        }
        Ok(())
    }

    /// Gives `duplicate` what the copy callbacks pass on, and stops at one that fails.
    pub fn copy_to(&self, object: usize, duplicate: &Self) -> Result {
        let keys: Vec<_> = lock(&self.0).iter().map(|one| one.key.clone()).collect();
        for key in keys {
            // An earlier callback may have deleted or changed it.
            let Some(value) = self.get(&key) else { continue };
            if let Some(value) = key.copy(object, value)? {
                lock(&duplicate.0).push(Attribute { key, value, leaving: false });
            }
        }
        Ok(())
    }
}

/// Runs the delete callbacks that the standard promises at the start of `MPI_Finalize`.
pub fn finalize() -> Result {
    [MPI_COMM_SELF, MPI_COMM_WORLD]
        .into_iter()
        .try_for_each(|comm| comm.get()?.attributes.clear(comm.0).map_err(|failure| failure.on(comm)))
}
