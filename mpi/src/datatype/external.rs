//! The standard's portable format, external32: big-endian, with fixed sizes and no padding.

use std::mem::MaybeUninit;

use rustc_apfloat::{Float, FloatConvert, ieee};

use super::packing::truncated;
use super::{Class, Data, DataMut, Datatype, Predefined, Scalar};
use crate::error::Result;

/// Bytes converted at a time; a multiple of every scalar's size.
const CHUNK: usize = 4096;

impl Predefined {
    /// The size of each of its scalars in external32.
    pub(super) const fn external_width(self) -> usize {
        match self {
            Predefined::Long | Predefined::UnsignedLong => 4,
            Predefined::Wchar => 2,
            _ => self.scalar().size(),
        }
    }

    fn is_x87(self) -> bool {
        cfg!(target_arch = "x86_64") && self.scalar() == Scalar::LongDouble
    }

    /// A value too large for its external size keeps its low bytes, as the standard says.
    fn encode(self, native: &[u8], external: &mut [MaybeUninit<u8>]) {
        let (mut bytes, len) = ([0; 16], if self.is_x87() { 10 } else { native.len() });
        bytes[..len].copy_from_slice(&native[..len]);
        let mut bits = u128::from_le_bytes(bytes);
        if self.is_x87() {
            bits = convert::<ieee::X87DoubleExtended, ieee::Quad>(bits);
        }
        external.write_copy_of_slice(&bits.to_be_bytes()[16 - external.len()..]);
    }

    fn decode(self, external: &[u8], native: &mut [u8]) {
        let negative = self == Predefined::Long && external[0] >= 0x80;
        let mut bytes = [if negative { 0xff } else { 0 }; 16];
        bytes[16 - external.len()..].copy_from_slice(external);
        let mut bits = u128::from_be_bytes(bytes);
        if self.is_x87() {
            bits = convert::<ieee::Quad, ieee::X87DoubleExtended>(bits);
        }
        native.copy_from_slice(&bits.to_le_bytes()[..native.len()]);
    }
}

const _: () = assert!(cfg!(target_endian = "little"));

fn convert<From: FloatConvert<To>, To: Float>(bits: u128) -> u128 {
    From::from_bits(bits).convert(&mut false).value.to_bits()
}

impl Datatype {
    /// The bytes that `count` elements take in external32.
    pub fn external_size(&self, count: usize) -> Result<usize> {
        // No type grows in external32, so this cannot overflow if the packed size does not.
        self.packed_size(count).map(|_| count * self.node().bounds.external_size)
    }

    /// Visits the scalars of `count` elements in order, in runs of one type and at most [`CHUNK`] bytes.
    fn for_scalars(&self, count: usize, visit: &mut dyn FnMut(Predefined, usize)) {
        match self.predefined() {
            Some(basic) if !matches!(basic.class(), Class::Pair(..)) => {
                let bytes = count * self.size();
                (0..bytes).step_by(CHUNK).for_each(|done| visit(basic, CHUNK.min(bytes - done)));
            }
            _ if self.size() == 0 => {}
            _ => (0..count).for_each(|_| {
                self.for_parts(|count, part| {
                    part.for_scalars(count, visit);
                    true
                });
            }),
        }
    }

    /// Writes `count` elements at `base` to the start of `out`, which must have room.
    ///
    /// # Safety
    /// The elements are readable, and do not overlap `out`.
    pub(crate) unsafe fn write_external(
        &self,
        base: *const u8,
        count: usize,
        mut out: &mut [MaybeUninit<u8>],
    ) {
        let (buffer, mut offset, mut chunk) =
            (self.unchecked_buffer(base, count), 0, [MaybeUninit::uninit(); CHUNK]);
        self.for_scalars(count, &mut |basic, len| {
            // SAFETY: the runs add up to the buffer's length, and reading fills that much of the chunk.
            let native = unsafe {
                buffer.read(offset, &mut chunk[..len]);
                chunk[..len].assume_init_ref()
            };
            for scalar in native.chunks(basic.scalar().size()) {
                basic.encode(
                    scalar,
                    out.split_off_mut(..basic.external_width()).expect("the caller gave room"),
                );
            }
            offset += len;
        });
    }

    /// Fills `count` elements at `base` from the start of `bytes`, which must be enough.
    ///
    /// # Safety
    /// The elements are writable, and do not overlap `bytes`.
    pub(crate) unsafe fn read_external(&self, mut bytes: &[u8], base: *mut u8, count: usize) {
        let (buffer, mut offset, mut chunk) = (self.unchecked_buffer(base, count), 0, [0; CHUNK]);
        self.for_scalars(count, &mut |basic, len| {
            for scalar in chunk[..len].chunks_mut(basic.scalar().size()) {
                basic.decode(
                    bytes.split_off(..basic.external_width()).expect("the caller gave enough"),
                    scalar,
                );
            }
            // SAFETY: the runs add up to the buffer's length.
            unsafe { buffer.write(offset, &chunk[..len]) };
            offset += len;
        });
    }
}

/// Appends `data` to `packed` in external32, which any MPI library on any machine can read.
///
/// ```
/// let mut packed = Vec::new();
/// headway_mpi::datatype::pack_external(&[0x0102_u16, 0x0304], &mut packed);
/// assert_eq!(packed, [1, 2, 3, 4]);
/// ```
pub fn pack_external(data: &(impl Data + ?Sized), packed: &mut Vec<u8>) {
    let (base, count, datatype) = data.parts();
    let len = count * datatype.node().bounds.external_size;
    packed.reserve(len);
    // SAFETY: `Data` promises initialised elements, and they fill the `len` bytes reserved.
    unsafe {
        datatype.write_external(base, count, packed.spare_capacity_mut());
        packed.set_len(packed.len() + len);
    }
}

/// Fills `data` from external32 at the start of `packed`, and returns the bytes left over.
pub fn unpack_external<'a>(packed: &'a [u8], data: &mut (impl DataMut + ?Sized)) -> Result<&'a [u8]> {
    let (base, count, datatype) = data.parts_mut();
    let len = datatype.external_size(count)?;
    let (bytes, rest) = packed.split_at_checked(len).ok_or_else(|| truncated(len, packed.len()))?;
    // SAFETY: `DataMut` promises writable elements that accept any bytes.
    unsafe { datatype.read_external(bytes, base, count) };
    Ok(rest)
}
