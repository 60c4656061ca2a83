//! The fixed handles of the predefined datatypes.

use headway_mpi::datatype::Predefined;

use crate::args::Plain;
use crate::constants::*;
use crate::handles::TypeHandle;

/// Every predefined handle is less than this far above `MPI_DATATYPE_NULL`.
const RANGE: usize = 256;

macro_rules! named {
    ($($handle:ident=$predefined:ident)*) => {
        static TYPES: [Option<Predefined>; RANGE] = {
            let mut types = [None; RANGE];
            $(types[$handle.0 - MPI_DATATYPE_NULL.0] = Some(Predefined::$predefined);)*
            types
        };

        static HANDLES: [TypeHandle; Predefined::ALL.len()] = {
            let mut handles = [MPI_DATATYPE_NULL; Predefined::ALL.len()];
            $(handles[Predefined::$predefined as usize] = $handle;)*
            handles
        };
    };
}

named! {
    MPI_AINT=Aint MPI_COUNT=Count MPI_OFFSET=Offset MPI_PACKED=Packed MPI_BYTE=Byte MPI_CHAR=Char
    MPI_SIGNED_CHAR=SignedChar MPI_UNSIGNED_CHAR=UnsignedChar MPI_SHORT=Short
    MPI_UNSIGNED_SHORT=UnsignedShort MPI_INT=Int MPI_UNSIGNED=Unsigned MPI_LONG=Long
    MPI_UNSIGNED_LONG=UnsignedLong MPI_LONG_LONG=LongLong MPI_UNSIGNED_LONG_LONG=UnsignedLongLong
    MPI_INT8_T=Int8 MPI_UINT8_T=Uint8 MPI_INT16_T=Int16 MPI_UINT16_T=Uint16 MPI_INT32_T=Int32
    MPI_UINT32_T=Uint32 MPI_INT64_T=Int64 MPI_UINT64_T=Uint64 MPI_WCHAR=Wchar MPI_C_BOOL=CBool
    MPI_CXX_BOOL=CxxBool MPI_FLOAT=Float MPI_DOUBLE=Double MPI_LONG_DOUBLE=LongDouble
    MPI_C_FLOAT_COMPLEX=CFloatComplex MPI_C_DOUBLE_COMPLEX=CDoubleComplex
    MPI_C_LONG_DOUBLE_COMPLEX=CLongDoubleComplex MPI_CXX_FLOAT_COMPLEX=CxxFloatComplex
    MPI_CXX_DOUBLE_COMPLEX=CxxDoubleComplex MPI_CXX_LONG_DOUBLE_COMPLEX=CxxLongDoubleComplex
    MPI_CHARACTER=Character MPI_LOGICAL=Logical MPI_INTEGER=Integer MPI_REAL=Real
    MPI_DOUBLE_PRECISION=DoublePrecision MPI_COMPLEX=Complex MPI_DOUBLE_COMPLEX=DoubleComplex
    MPI_LOGICAL1=Logical1 MPI_LOGICAL2=Logical2 MPI_LOGICAL4=Logical4 MPI_LOGICAL8=Logical8
    MPI_LOGICAL16=Logical16 MPI_INTEGER1=Integer1 MPI_INTEGER2=Integer2 MPI_INTEGER4=Integer4
    MPI_INTEGER8=Integer8 MPI_INTEGER16=Integer16 MPI_REAL2=Real2 MPI_REAL4=Real4 MPI_REAL8=Real8
    MPI_REAL16=Real16 MPI_COMPLEX4=Complex4 MPI_COMPLEX8=Complex8 MPI_COMPLEX16=Complex16
    MPI_COMPLEX32=Complex32 MPI_FLOAT_INT=FloatInt MPI_DOUBLE_INT=DoubleInt
    MPI_LONG_DOUBLE_INT=LongDoubleInt MPI_LONG_INT=LongInt MPI_SHORT_INT=ShortInt MPI_2INT=TwoInt
    MPI_2INTEGER=TwoInteger MPI_2REAL=TwoReal MPI_2DOUBLE_PRECISION=TwoDoublePrecision
}

/// By handle: the size of each type that has no gaps, and 0 for the rest.
static PLAIN_SIZES: [u8; MPI_DATATYPE_NULL.0 + RANGE] = {
    let (mut sizes, mut index) = ([0; _], 0);
    while index < Predefined::ALL.len() {
        let named = Predefined::ALL[index];
        // A type that the list above lacks fails here, when compiling.
        assert!(HANDLES[index].0 != MPI_DATATYPE_NULL.0);
        sizes[HANDLES[index].0] = if named.has_padding() { 0 } else { named.size() as u8 };
        index += 1;
    }
    sizes
};

impl TypeHandle {
    #[inline(always)]
    pub fn named(self) -> Option<Predefined> {
        *TYPES.get(self.0.wrapping_sub(MPI_DATATYPE_NULL.0))?
    }

    #[inline(always)]
    pub const fn size_if_plain(self) -> usize {
        if self.0 < PLAIN_SIZES.len() { PLAIN_SIZES[self.0] as usize } else { 0 }
    }
}

impl Plain for TypeHandle {
    #[inline(always)]
    fn plain_size(self) -> usize {
        self.size_if_plain()
    }
}

impl From<Predefined> for TypeHandle {
    fn from(named: Predefined) -> Self {
        HANDLES[named as usize]
    }
}
