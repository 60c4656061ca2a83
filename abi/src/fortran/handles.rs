//! Handles that a call may change, and arrays of handles.

use std::cell::Cell;

use crate::prelude::*;

/// One handle, which is written back only if the call changed it.
pub struct OneHandle<H> {
    given: H,
    current: Cell<H>,
}

impl<H: Handle> OneHandle<H> {
    pub fn new(integer: Out<c_int>) -> Self {
        let given = H::from_int(integer.get());
        Self { given, current: Cell::new(given) }
    }

    pub fn c(&self) -> Option<Out<'_, H>> {
        Some(&self.current)
    }

    pub fn give(self, integer: Out<c_int>) {
        if self.current.get() != self.given {
            integer.set(self.current.get().to_int());
        }
    }
}

pub struct Handles<H>(Vec<H>);

impl<H: Handle> Handles<H> {
    /// A negative length gives no handles, and the call itself reports it.
    pub fn new(integers: ArrayOut<c_int>, len: impl Number) -> Self {
        let integers = Array::of(integers.as_ptr()).slice(len.wide().max(0) as usize).unwrap_or_default();
        Self(integers.iter().map(|&integer| H::from_int(integer)).collect())
    }

    pub fn read(&self) -> Array<H> {
        Array::of(if self.0.is_empty() { std::ptr::null() } else { self.0.as_ptr() })
    }

    pub fn write(&mut self) -> ArrayOut<H> {
        ArrayOut::of(if self.0.is_empty() { std::ptr::null_mut() } else { self.0.as_mut_ptr() })
    }

    pub fn give(self, integers: ArrayOut<c_int>) {
        for (integer, handle) in integers.slice(self.0.len()).unwrap_or_default().iter_mut().zip(self.0) {
            *integer = handle.to_int();
        }
    }
}
