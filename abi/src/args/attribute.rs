//! An attribute's value, which is an address in C and an integer in Fortran.

use std::sync::Arc;

use super::{Address, Aint, Out, required};
use crate::error::Result;

#[derive(Clone, Copy)]
pub enum AttributeIn {
    C(Address),
    Fortran(Aint),
}

#[derive(Clone, Copy)]
pub enum AttributeOut<'a> {
    C(Option<Out<'a, usize>>),
    Fortran(Out<'a, usize>),
}

/// A value as it is kept.
#[derive(Clone)]
pub enum AttributeValue {
    Address(usize),
    /// C gets a pointer to it, which serves as one to an `int` too.
    Integer(Arc<Aint>),
}

impl From<AttributeIn> for AttributeValue {
    fn from(given: AttributeIn) -> Self {
        match given {
            AttributeIn::C(address) => Self::Address(address.expose_provenance()),
            AttributeIn::Fortran(integer) => Self::Integer(Arc::new(integer)),
        }
    }
}

impl AttributeValue {
    /// The word that Fortran, or else C, gets.
    pub fn word(&self, fortran: bool) -> usize {
        match self {
            Self::Address(address) => *address,
            Self::Integer(integer) if fortran => **integer as usize,
            Self::Integer(integer) => Arc::as_ptr(integer).expose_provenance(),
        }
    }
}

impl AttributeOut<'_> {
    /// Writes the value, if there is one.
    pub fn set(self, value: Option<&AttributeValue>) -> Result {
        let (place, fortran) = match self {
            Self::C(place) => (required(place, &"attribute_val")?, false),
            Self::Fortran(place) => (place, true),
        };
        value.inspect(|value| place.set(value.word(fortran)));
        Ok(())
    }
}
