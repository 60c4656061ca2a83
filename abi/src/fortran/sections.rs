//! Calls whose buffers arrive as descriptors, and may be array sections with gaps.
//!
//! A contiguous buffer becomes its address. A section that has a count and a datatype of its own becomes one
//! element of a datatype that lays those over it, so nothing is copied. Any other is staged in a copy. The call
//! then goes on under its standard name, which a profiling tool may have defined.

use std::mem::transmute;

use headway_mpi_internal::raw::Section;

use super::descriptor::{Described, Native};
use super::loader::Symbol;
use super::staging::Staged;
use crate::args::mpich::{ANY_CODE, Crossing};
use crate::error::{Route, enter};
use crate::objects::request::Staging;
use crate::prelude::*;

/// The most buffers that a function has.
const BUFFERS: usize = 3;

/// Where a function has which arguments. Each is a pointer, or the length of a text.
pub struct Plan {
    pub abi: Abi,
    pub name: &'static str,
    pub large: bool,
    pub buffers: &'static [(usize, Use)],
    pub request: Option<usize>,
    /// The handle of the object whose handler gets errors.
    pub owner: Option<(usize, RouteOf)>,
    pub ierror: usize,
    pub specific: Symbol,
}

type RouteOf = fn(Abi, c_int) -> Route;

pub fn route<H: Crossing + Into<Route>>(abi: Abi, handle: c_int) -> Route {
    abi.handle::<H>(handle).into()
}

/// What a function does with a buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// Its count and its datatype follow it.
    Typed,
    /// The number of partitions follows it, and then the count and the datatype of each.
    Partitioned,
    Read,
    Written,
    /// It takes the address of the first element.
    First,
    /// It keeps the memory for later calls.
    Whole,
}

/// Under which name a function was called.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    /// From `use mpi`. Its standard name takes addresses.
    Mpi,
    /// From `use mpi_f08`. Its standard name takes gfortran's descriptors.
    F08,
    /// From either, as `PMPI_`.
    Profiled,
    /// By that standard name of `mpi_f08`.
    Specific,
}

/// What stands in for the sections of one call.
#[derive(Default)]
struct Substitutes {
    /// Made for the call, so the same integers in either ABI.
    datatypes: [c_int; BUFFERS],
    copies: Vec<Staged>,
}

impl Drop for Substitutes {
    fn drop(&mut self) {
        // An operation keeps its type alive.
        for &datatype in self.datatypes.iter().filter(|&&datatype| datatype != 0) {
            let _ = TypeHandle::from_int(datatype).release();
        }
    }
}

impl Plan {
    /// Makes the call. `body` is the function that takes the same arguments, with addresses for descriptors.
    #[inline(never)]
    pub fn call(&'static self, way: Way, body: *const (), arguments: &mut [Address]) {
        let (mut buffers, mut contiguous) = ([None; BUFFERS], true);
        for (slot, &(place, usage)) in buffers.iter_mut().zip(self.buffers) {
            // SAFETY: the module declares each buffer so that the compiler passes this descriptor.
            let buffer = unsafe { Described::new(arguments[place], way == Way::Specific) };
            arguments[place] = buffer.base;
            contiguous &= usage == Use::First || buffer.is_contiguous();
            *slot = Some(buffer);
        }
        if contiguous {
            self.pass_on(way, body, arguments, &buffers);
        } else {
            self.call_with_sections(way, body, arguments, &buffers);
        }
    }

    #[inline(always)]
    fn pass_on(
        &self,
        way: Way,
        body: *const (),
        arguments: &mut [Address],
        buffers: &[Option<Described>; BUFFERS],
    ) {
        let mut scalars = [None; BUFFERS];
        if way == Way::F08 {
            for ((scalar, &(place, _)), buffer) in
                scalars.iter_mut().zip(self.buffers).zip(buffers.iter().flatten())
            {
                let scalar = scalar.insert(Native::scalar(arguments[place], buffer.element_len));
                arguments[place] = std::ptr::from_mut(scalar).cast();
            }
        }
        let function = if matches!(way, Way::Mpi | Way::F08) { self.specific.address() } else { body };
        // SAFETY: all names of a function have the same number of arguments, each a word, and no result.
        unsafe { invoke(function, arguments) };
    }

    #[cold]
    fn call_with_sections(
        &'static self,
        way: Way,
        body: *const (),
        arguments: &mut [Address],
        buffers: &[Option<Described>; BUFFERS],
    ) {
        let owner = self
            .owner
            .map_or(MPI_COMM_NULL.into(), |(place, route)| route(self.abi, integer(arguments[place])));
        let mut returned: c_int = MPI_SUCCESS;
        let ierror = std::mem::replace(&mut arguments[self.ierror], (&raw mut returned).cast());
        let own = enter(&self.name, owner, || {
            let mut substitutes = Substitutes::default();
            for (index, buffer) in
                buffers.iter().flatten().enumerate().filter(|(_, one)| !one.is_contiguous())
            {
                self.substitute(index, buffer.section(), arguments, &mut substitutes)?;
            }
            let mut copies = std::mem::take(&mut substitutes.copies);
            let Some(request) = self.request.filter(|_| !copies.is_empty()).map(|place| arguments[place])
            else {
                self.pass_on(way, body, arguments, buffers);
                copies.copy_out();
                return Ok(());
            };
            let staged = RequestHandle::staged(Box::new(copies), || {
                self.pass_on(way, body, arguments, buffers);
                (integer(arguments[self.ierror]) == MPI_SUCCESS).then(|| self.abi.handle(integer(request)))
            })?;
            staged.inspect(|staged| set_integer(request, self.abi.integer(*staged)));
            Ok(())
        });
        set_integer(
            ierror,
            if own == MPI_SUCCESS { integer(arguments[self.ierror]) } else { self.abi.give(ANY_CODE, own) },
        );
    }

    /// Changes the arguments so that they need no descriptor for buffer number `index`, which is `section`.
    fn substitute(
        &self,
        index: usize,
        section: Section,
        arguments: &mut [Address],
        substitutes: &mut Substitutes,
    ) -> Result {
        /// A count of either width.
        static ONE: Count = 1;
        let (place, usage) = self.buffers[index];
        match usage {
            Use::First => {}
            Use::Whole => {
                return Err(fail!(
                    MPI_ERR_BUFFER,
                    "the memory is an array section with gaps; pass a contiguous array"
                ));
            }
            Use::Read | Use::Written => {
                let mut copy = Staged::new(arguments[place], section, usage == Use::Written)?;
                arguments[place] = copy.address();
                substitutes.copies.push(copy);
            }
            Use::Typed | Use::Partitioned => {
                let (partitions, place) = match usage {
                    Use::Partitioned => (integer(arguments[place + 1]), place + 2),
                    _ => (1, place + 1),
                };
                let count: Count =
                    if self.large { value(arguments[place]) } else { integer(arguments[place]).into() };
                let datatype = self.abi.handle::<TypeHandle>(integer(arguments[place + 1])).committed();
                // The call itself reports what is wrong with these, unless it ignores them.
                let (Ok(datatype), 1.., 1..) = (datatype, count, partitions) else { return Ok(()) };
                let count = (count as usize).saturating_mul(partitions as usize);
                let laid = &mut substitutes.datatypes[index];
                *laid = TypeHandle::of_whole_buffer(section.datatype(count, datatype)?)?.to_int();
                arguments[place] = (&raw const ONE).cast_mut().cast();
                arguments[place + 1] = std::ptr::from_mut(laid).cast();
            }
        }
        Ok(())
    }
}

fn value<T: Copy + Default>(argument: Address) -> T {
    Array::of(argument.cast::<T>()).slice(1).map_or(T::default(), |value| value[0])
}

fn integer(argument: Address) -> c_int {
    value(argument)
}

/// Does nothing if the argument is absent.
fn set_integer(argument: Address, value: c_int) {
    ArrayOut::of(argument.cast()).slice(usize::from(!argument.is_null())).unwrap_or_default().fill(value);
}

/// # Safety
/// `function` takes exactly these arguments, and returns nothing.
#[inline(always)]
unsafe fn invoke(function: *const (), arguments: &[Address]) {
    macro_rules! by_count {
        (@word $name:ident) => { Address };
        ($($name:ident)+) => {
            if let [$($name),+] = *arguments {
                // SAFETY: the caller's promise.
                return unsafe { transmute::<*const (), extern "C" fn($(by_count!(@word $name)),+)>(function) }($($name),+);
            }
        };
    }
    macro_rules! up_to {
        ($last:ident) => {};
        ($first:ident $($rest:ident)+) => { up_to!($($rest)+); by_count!($first $($rest)+); };
    }
    up_to!(a b c d e f g h i j k l m n o p);
    unreachable!("no function has {} arguments", arguments.len());
}
