//! The collectives of the safe API.

/// Declares each collective once, as the making of its schedule, and gives it two methods: one of
/// [`Communicator`](crate::Communicator), which runs it, and one of [`Planner`], which leaves it for
/// later. Whatever memory the schedule names must be borrowed for `'a`.
macro_rules! collectives {
    ($(
        $(#[$doc:meta])*
        fn $name:ident $(<$element:ident>)? ($communicator:ident $(, $argument:ident: $type:ty)* $(,)?) $schedule:block
    )*) => {
        // The lifetime is spelt out for the sake of the planner's twin.
        #[allow(clippy::needless_lifetimes, clippy::extra_unused_lifetimes)]
        impl $crate::Communicator {$(
            $(#[$doc])*
            pub fn $name<'a $(, $element: Element)?>(&self $(, $argument: $type)*) -> $crate::Result {
                let $communicator = self;
                let schedule = $schedule;
                // SAFETY: its memory is borrowed until this returns.
                unsafe { self.team().run(&schedule) }
            }
        )*}

        impl<'a> $crate::collective::Planner<'a> {$(
            #[doc = concat!("Plans [`Communicator::", stringify!($name), "`](crate::Communicator::", stringify!($name), ").")]
            pub fn $name$(<$element: Element>)?(self $(, $argument: $type)*) -> $crate::Result<$crate::collective::Plan<'a>> {
                let $communicator = &self.communicator;
                let schedule = $schedule;
                Ok(self.plan(schedule))
            }
        )*}
    };
}

mod describe;
mod later;
mod moving;
mod reducing;

pub use later::{PersistentCollective, Plan, Planner};
