//! Packing into the program's own bytes, and copying elements within a rank.

use std::ptr;

use super::{Data, DataMut, Datatype};
use crate::error::{Error, Result, error};

impl Datatype {
    /// Copies `count` elements and leaves the gaps alone.
    ///
    /// # Safety
    /// Both addresses hold `count` elements, and they are equal or their elements do not overlap.
    #[inline]
    pub(crate) unsafe fn copy(&self, from: *const u8, to: *mut u8, count: usize) {
        if !ptr::eq(from, to) {
            // SAFETY: the caller's promise.
            unsafe {
                self.unchecked_buffer(from, count)
                    .copy_to(&self.unchecked_buffer(to, count), count * self.size())
            }
        }
    }
}

#[cold]
pub(super) fn truncated(len: usize, room: usize) -> Error {
    error!(Truncated, "{len} bytes are needed, but the buffer has {room}")
}

/// Appends to `packed` the bytes that a message of `data` would carry.
///
/// ```
/// use headway_mpi::datatype::{pack, unpack};
///
/// let mut packed = Vec::new();
/// pack(&2_u32, &mut packed);
/// pack(&[0.5, 1.5], &mut packed);
///
/// let (mut len, mut values) = (0_u32, [0.0; 2]);
/// let rest = unpack(&packed, &mut len)?;
/// unpack(rest, &mut values)?;
/// assert_eq!((len, values), (2, [0.5, 1.5]));
/// # Ok::<(), headway_mpi::Error>(())
/// ```
pub fn pack(data: &(impl Data + ?Sized), packed: &mut Vec<u8>) {
    let buffer = data.buffer();
    let len = buffer.len();
    packed.reserve(len);
    // SAFETY: `Data` promises initialised elements, and packing fills the `len` bytes reserved.
    unsafe {
        buffer.read(0, &mut packed.spare_capacity_mut()[..len]);
        packed.set_len(packed.len() + len);
    }
}

/// Fills `data` from the start of `packed`, and returns the bytes left over. The reverse of [`pack`].
pub fn unpack<'a>(packed: &'a [u8], data: &mut (impl DataMut + ?Sized)) -> Result<&'a [u8]> {
    let buffer = data.buffer_mut();
    let len = buffer.len();
    let (bytes, rest) = packed.split_at_checked(len).ok_or_else(|| truncated(len, packed.len()))?;
    // SAFETY: `DataMut` promises writable elements that accept any bytes.
    unsafe { buffer.write(0, bytes) };
    Ok(rest)
}
