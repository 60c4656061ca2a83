//! The two descriptors in which an array of any rank arrives, and the section that one describes.

use headway_mpi_internal::raw::Section;

use crate::prelude::*;

/// The Fortran standard's `CFI_cdesc_t`, as gfortran lays it out. Its dimensions follow it.
#[repr(C)]
pub struct Standard {
    base: Address,
    pub element_len: usize,
    version: c_int,
    rank: u8,
    attribute: u8,
    element_type: i16,
}

/// gfortran's own descriptor, for procedures that are not `bind(C)`. Its dimensions follow it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Native {
    base: Address,
    offset: isize,
    element_len: usize,
    version: c_int,
    rank: u8,
    element_type: u8,
    attribute: i16,
    span: usize,
}

impl Native {
    /// A scalar of a derived type at `base`.
    pub fn scalar(base: Address, element_len: usize) -> Self {
        const DERIVED: u8 = 5;
        Self {
            base,
            offset: 0,
            element_len,
            version: 0,
            rank: 0,
            element_type: DERIVED,
            attribute: 0,
            span: element_len,
        }
    }
}

/// An array or a scalar that the program passed as a buffer.
#[derive(Clone, Copy)]
pub struct Described<'a> {
    /// The address of the first element.
    pub base: Address,
    pub element_len: usize,
    dimensions: &'a [[isize; 3]],
    native: bool,
}

impl Described<'_> {
    /// # Safety
    /// `argument` points to a [`Native`] descriptor if `native`, else to a [`Standard`] one.
    #[inline]
    pub unsafe fn new(argument: Address, native: bool) -> Self {
        // SAFETY: the caller's promise, and each descriptor is followed by as many dimensions as its rank.
        unsafe {
            let (base, element_len, rank, size) = if native {
                let head = &*argument.cast::<Native>();
                (head.base, head.element_len, head.rank, size_of::<Native>())
            } else {
                let head = &*argument.cast::<Standard>();
                (head.base, head.element_len, head.rank, size_of::<Standard>())
            };
            let dimensions = std::slice::from_raw_parts(argument.add(size).cast(), rank.into());
            Self { base, element_len, dimensions, native }
        }
    }

    /// Each dimension's length, which is negative for an assumed size, and its stride in bytes.
    #[inline]
    fn dimensions(&self) -> impl Iterator<Item = (isize, isize)> {
        self.dimensions.iter().map(|&dimension| match dimension {
            [stride, lower, upper] if self.native => {
                (upper - lower + 1, stride.wrapping_mul(self.element_len as isize))
            }
            [_, len, stride] => (len, stride),
        })
    }

    /// Whether the address alone says where the elements are.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        let (mut expected, mut gaps) = (self.element_len as isize, false);
        for (len, stride) in self.dimensions() {
            if len <= 0 {
                return true;
            }
            gaps |= len > 1 && stride != expected;
            expected = expected.wrapping_mul(len);
        }
        !gaps || self.element_len == 0
    }

    /// The layout of one that is not contiguous.
    pub fn section(&self) -> Section {
        Section::new(self.element_len, self.dimensions().map(|(len, stride)| (len as usize, stride)))
    }
}
