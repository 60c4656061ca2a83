//! Operations that all ranks of a communicator call together.
//!
//! Each is a blocking method of [`Communicator`](crate::Communicator), such as
//! [`allreduce`](crate::Communicator::allreduce). A [`Planner`] has the same methods for the forms
//! that go on while the program computes:
//!
//! | Form | Buffers | Made by |
//! |---|---|---|
//! | Nonblocking | borrowed | [`Scope::collective`](crate::Scope::collective) |
//! | Nonblocking | owned | [`Communicator::start_collective`](crate::Communicator::start_collective) |
//! | Persistent | owned | [`Communicator::prepare_collective`](crate::Communicator::prepare_collective) |
//!
//! All ranks call a communicator's collectives in the same order, one at a time. On an
//! intercommunicator data goes from each group to the other, and blocks are counted by the remote group.

/// Declares each collective once, as the making of its schedule, and gives it two methods: one of
/// [`Communicator`](crate::Communicator), which runs it, and one of [`Planner`], which leaves it for
/// later. Whatever memory the schedule names must be borrowed for `'a`.
macro_rules! collectives {
    ($(
        $(#[doc = $doc:literal])*
        #[is($standard:ident)]
        fn $name:ident $(<$element:ident>)? ($communicator:ident $(, $argument:ident: $type:ty)* $(,)?) $schedule:block
    )*) => {
        // The lifetime is spelt out for the sake of the planner's twin.
        #[allow(clippy::needless_lifetimes, clippy::extra_unused_lifetimes)]
        impl $crate::Communicator {$(
            $(#[doc = $doc])*
            pub fn $name<'a $(, $element: Element)?>(&self $(, $argument: $type)*) -> $crate::Result {
                let $communicator = self;
                let schedule = $schedule;
                // SAFETY: its memory is borrowed until this returns.
                unsafe { self.team().run($crate::algorithms::Name::$standard, &schedule) }
            }
        )*}

        impl<'a> super::later::Planner<'a> {$(
            #[doc = concat!("Plans [`Communicator::", stringify!($name), "`](crate::Communicator::", stringify!($name), ").")]
            pub fn $name$(<$element: Element>)?(self $(, $argument: $type)*) -> $crate::Result<super::later::Plan<'a>> {
                let $communicator = &self.communicator;
                let schedule = $schedule;
                Ok(self.plan($crate::algorithms::Name::$standard, schedule))
            }
        )*}
    };
}

mod describe;
mod later;
mod moving;
mod reducing;
#[cfg(test)]
mod tests;

pub use crate::algorithms::Root;
pub use later::{PersistentCollective, Plan, Planner};
