//! Hints, as pairs of text.

use crate::error::{Result, error, require_room};

/// The key and the value by which every object says which kinds of memory Headway takes.
pub const MEMORY_KINDS: (&str, &str) = ("mpi_memory_alloc_kinds", "mpi,system");
/// The key that asks for memory at a multiple of its value.
pub const MEMORY_ALIGNMENT: &str = "mpi_minimum_memory_alignment";

/// Keys with values, in the order in which the keys were first set.
///
/// Keys are case-sensitive, and everything is kept as given. Calls ignore keys that they do not know.
///
/// ```
/// let mut info = headway_mpi::Info::new();
/// info.set("mpi_assert_no_any_tag", " True")?;
/// assert_eq!(info.flag("mpi_assert_no_any_tag")?, Some(true));
/// # Ok::<(), headway_mpi::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Info(Vec<(String, String)>);

impl Info {
    /// The most bytes in a key. With its terminator it fills C's `MPI_MAX_INFO_KEY`.
    pub const MAX_KEY: usize = 255;
    /// The most bytes in a value.
    pub const MAX_VALUE: usize = 1024;

    /// No hints.
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// Sets `key`, replacing any value that it had.
    pub fn set(&mut self, key: &str, value: &str) -> Result {
        Self::check_key(key)?;
        if value.len() > Self::MAX_VALUE {
            let (len, max) = (value.len(), Self::MAX_VALUE);
            return Err(error!(
                InfoValue,
                "the value of info key {key:?} has {len} bytes; the limit is {max}"
            ));
        }
        match self.0.iter_mut().find(|(known, _)| known == key) {
            Some((_, old)) => value.clone_into(old),
            None => {
                let grows = if self.0.len() == self.0.capacity() { 2 * size_of_val(&self.0[..]) } else { 0 };
                require_room(grows, "keep another info key")?;
                self.0.push((key.to_owned(), value.to_owned()));
            }
        }
        Ok(())
    }

    /// Fails if `key` is empty or too long.
    pub fn check_key(key: &str) -> Result {
        match key.len() {
            1..=Self::MAX_KEY => Ok(()),
            len => Err(error!(InfoKey, "an info key has 1 to {} bytes, not {len}", Self::MAX_KEY)),
        }
    }

    /// The value of `key`.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter().find_map(|(known, value)| (known == key).then_some(value))
    }

    /// The value of the hint `key`, as Headway reads it: without the spaces around key and value, and
    /// with the key in any letter case. An exact key wins.
    pub fn hint(&self, key: &str) -> Option<&str> {
        let loosely = || self.iter().find(|(known, _)| known.trim().eq_ignore_ascii_case(key));
        self.get(key).or_else(|| Some(loosely()?.1)).map(str::trim)
    }

    /// The [hint](Self::hint) `key` as a truth value: `true`, `yes`, `on` or `1`, or their opposites, in
    /// any letter case.
    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        let parse = |value: &str| match value.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" | ".true." => Ok(true),
            "false" | "no" | "off" | "0" | ".false." => Ok(false),
            _ => Err(error!(InfoValue, "info key {key} has the value {value:?}; use \"true\" or \"false\"")),
        };
        self.hint(key).map(parse).transpose()
    }

    /// Removes `key`, and returns the value that it had.
    pub fn remove(&mut self, key: &str) -> Option<String> {
        let place = self.0.iter().position(|(known, _)| known == key)?;
        Some(self.0.remove(place).1)
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The keys with their values.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorClass;

    #[test]
    fn keys_keep_their_first_place() {
        let mut info = Info::new();
        for (key, value) in [("b", "1"), ("a", "2"), ("c", "3"), ("b", "4")] {
            info.set(key, value).unwrap();
        }
        assert_eq!(info.remove("a").as_deref(), Some("2"));
        assert_eq!(info.iter().collect::<Vec<_>>(), [("b", "4"), ("c", "3")]);
    }

    #[test]
    fn flags_are_read_as_people_type_them() {
        let flag = |key, value| {
            let mut info = Info::new();
            info.set(key, value).unwrap();
            info.flag("fast").map_err(|error| error.class())
        };
        assert_eq!(flag("fast", " TRUE\r\n"), Ok(Some(true)));
        assert_eq!(flag(" Fast ", "No"), Ok(Some(false)));
        assert_eq!(flag("slow", "true"), Ok(None));
        assert_eq!(flag("fast", "ture"), Err(ErrorClass::InfoValue));
    }

    #[test]
    fn limits_have_their_classes() {
        let set = |key: usize, value: usize| {
            Info::new().set(&"k".repeat(key), &"v".repeat(value)).map_err(|error| error.class())
        };
        assert_eq!(set(255, 1024), Ok(()));
        assert_eq!(set(0, 1), Err(ErrorClass::InfoKey));
        assert_eq!(set(256, 1), Err(ErrorClass::InfoKey));
        assert_eq!(set(1, 1025), Err(ErrorClass::InfoValue));
    }
}
