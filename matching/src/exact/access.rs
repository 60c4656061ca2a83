//! Whether other threads may be inside the table, as a type, so that one body compiles both ways.

/// How an operation touches shared words: [`Shared`] or [`Alone`].
pub trait Access: Copy + sealed::Sealed {
    /// Whether plain loads and stores are enough.
    const ALONE: bool;
}

/// Other threads may be inside the table.
#[derive(Clone, Copy, Debug)]
pub struct Shared;

/// No other thread is inside the table, so no locked instruction is needed.
#[derive(Clone, Copy, Debug)]
pub struct Alone(());

impl Alone {
    /// Vouches for the operations that are given this value.
    ///
    /// # Safety
    /// Each of them happens before or after every other operation on its table, as under a lock.
    #[inline(always)]
    pub unsafe fn new() -> Self {
        Self(())
    }
}

impl Access for Shared {
    const ALONE: bool = false;
}

impl Access for Alone {
    const ALONE: bool = true;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::Shared {}
    impl Sealed for super::Alone {}
}
