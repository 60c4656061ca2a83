//! Promises about how a rank uses a communicator, which buy faster matching.

use super::Communicator;
use crate::{Info, Result};

/// What this rank promises about its receives on one communicator.
///
/// With no wildcards and overtaking allowed, messages are matched without a lock. Ranks may make different
/// promises, and change them at any time. A wildcard that breaks one is an error.
///
/// ```
/// use headway_mpi::{Any, Assertions};
///
/// let mpi = headway_mpi::init()?;
/// let fast = mpi.world().duplicate_with(Assertions::new().no_any_source().no_any_tag().allow_overtaking())?;
/// assert!(fast.assertions().includes(Assertions::new().no_any_tag()));
/// assert!(fast.try_probe(0, Any).is_err());
/// # Ok::<(), headway_mpi::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Assertions(headway_engine::Assertions);

impl Assertions {
    /// No promises: MPI's default.
    pub fn new() -> Self {
        Self::default()
    }

    /// No receive or probe has [`Any`](crate::Any) as its source.
    pub fn no_any_source(mut self) -> Self {
        self.0.no_any_source = true;
        self
    }

    /// No receive or probe has [`Any`](crate::Any) as its tag.
    pub fn no_any_tag(mut self) -> Self {
        self.0.no_any_tag = true;
        self
    }

    /// Every receive is exactly as long as its message.
    pub fn exact_length(mut self) -> Self {
        self.0.exact_length = true;
        self
    }

    /// Messages need not be received in the order in which they were sent.
    pub fn allow_overtaking(mut self) -> Self {
        self.0.allow_overtaking = true;
        self
    }

    /// Whether every promise of `other` is among these.
    pub fn includes(mut self, mut other: Self) -> bool {
        self.keyed().into_iter().zip(other.keyed()).all(|((_, own), (_, other))| *own || !*other)
    }

    /// These promises, changed by the `mpi_assert_` keys that `info` has.
    pub fn changed_by(mut self, info: &Info) -> Result<Self> {
        for (key, made) in self.keyed() {
            *made = info.flag(key)?.unwrap_or(*made);
        }
        Ok(self)
    }

    /// Each `mpi_assert_` key with `true` or `false`.
    pub fn to_info(mut self) -> Info {
        let mut info = Info::new();
        for (key, made) in self.keyed() {
            info.set(key, &made.to_string()).expect("these keys and values are short");
        }
        info
    }

    fn keyed(&mut self) -> [(&'static str, &mut bool); 4] {
        [
            ("mpi_assert_no_any_source", &mut self.0.no_any_source),
            ("mpi_assert_no_any_tag", &mut self.0.no_any_tag),
            ("mpi_assert_exact_length", &mut self.0.exact_length),
            ("mpi_assert_allow_overtaking", &mut self.0.allow_overtaking),
        ]
    }
}

impl Communicator {
    /// The assertions in force on this rank: none under `HEADWAY_ASSERTIONS=ignore`.
    pub fn assertions(&self) -> Assertions {
        Assertions(self.context().assertions())
    }

    /// Replaces this rank's assertions. Messages and receives under way are not lost.
    pub fn set_assertions(&self, assertions: Assertions) {
        self.context().set_assertions(assertions.0);
    }
}
