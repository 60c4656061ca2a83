//! Unguessable values.

use zerocopy::{FromBytes, IntoBytes};

use crate::Error;

/// A value of at most 256 bytes from the kernel's generator.
pub(crate) fn random<T: FromBytes + IntoBytes>() -> Result<T, Error> {
    const { assert!(size_of::<T>() <= 256, "longer reads may be cut short") };
    let mut value = T::new_zeroed();
    rustix::io::retry_on_intr(|| {
        rustix::rand::getrandom(value.as_mut_bytes(), rustix::rand::GetRandomFlags::empty())
    })
    .map_err(Error::while_trying("draw random bytes"))?;
    Ok(value)
}
