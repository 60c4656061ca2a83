//! The named types of the standard, for 64-bit Linux with gfortran's default kinds.

const _: () = assert!(size_of::<std::ffi::c_long>() == 8 && size_of::<usize>() == 8);

/// How the machine stores a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    I8,
    I16,
    I32,
    I64,
    I128,
    U8,
    U16,
    U32,
    U64,
    F16,
    F32,
    F64,
    F128,
    /// C's `long double`: the x87 format in 16 bytes on x86-64, and the same as `F128` elsewhere.
    LongDouble,
}

impl Scalar {
    /// The size, which is also the alignment.
    pub(crate) const fn size(self) -> usize {
        match self {
            Scalar::I8 | Scalar::U8 => 1,
            Scalar::I16 | Scalar::U16 | Scalar::F16 => 2,
            Scalar::I32 | Scalar::U32 | Scalar::F32 => 4,
            Scalar::I64 | Scalar::U64 | Scalar::F64 => 8,
            Scalar::I128 | Scalar::F128 | Scalar::LongDouble => 16,
        }
    }
}

/// The standard's groups of types, which decide the operations that apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Integer,
    FortranInteger,
    Real,
    /// Two scalars, the real part first.
    Complex,
    Logical,
    Byte,
    /// A value and an index, laid out as a C struct.
    Pair(Predefined, Predefined),
    /// Text and packed bytes, which no operation takes.
    Opaque,
}

macro_rules! predefined {
    ($($variant:ident $constant:ident $name:literal: $class:expr, $scalar:ident;)*) => {
        /// A named type of the standard.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Predefined {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl Predefined {
            /// Every named type.
            pub const ALL: &[Predefined] = &[$(Predefined::$variant),*];

            /// The name in C, such as `MPI_INT`.
            pub const fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            #[inline]
            pub(crate) const fn class(self) -> Class {
                const CLASSES: &[Class] = &[$($class),*];
                CLASSES[self as usize]
            }

            /// The number it holds: for a complex type each part, and for a pair the value.
            #[inline]
            pub(crate) const fn scalar(self) -> Scalar {
                const SCALARS: &[Scalar] = &[$(Scalar::$scalar),*];
                SCALARS[self as usize]
            }
        }
    };
}

/// Gives the table of types to the macro `$user`.
macro_rules! table {
    ($user:ident) => {
        $user! {
            Aint AINT "MPI_AINT": Class::Integer, I64;
            Count COUNT "MPI_COUNT": Class::Integer, I64;
            Offset OFFSET "MPI_OFFSET": Class::Integer, I64;
            Packed PACKED "MPI_PACKED": Class::Opaque, U8;
            Byte BYTE "MPI_BYTE": Class::Byte, U8;
            Char CHAR "MPI_CHAR": Class::Integer, I8;
            SignedChar SIGNED_CHAR "MPI_SIGNED_CHAR": Class::Integer, I8;
            UnsignedChar UNSIGNED_CHAR "MPI_UNSIGNED_CHAR": Class::Integer, U8;
            Short SHORT "MPI_SHORT": Class::Integer, I16;
            UnsignedShort UNSIGNED_SHORT "MPI_UNSIGNED_SHORT": Class::Integer, U16;
            Int INT "MPI_INT": Class::Integer, I32;
            Unsigned UNSIGNED "MPI_UNSIGNED": Class::Integer, U32;
            Long LONG "MPI_LONG": Class::Integer, I64;
            UnsignedLong UNSIGNED_LONG "MPI_UNSIGNED_LONG": Class::Integer, U64;
            LongLong LONG_LONG "MPI_LONG_LONG_INT": Class::Integer, I64;
            UnsignedLongLong UNSIGNED_LONG_LONG "MPI_UNSIGNED_LONG_LONG": Class::Integer, U64;
            Int8 INT8_T "MPI_INT8_T": Class::Integer, I8;
            Uint8 UINT8_T "MPI_UINT8_T": Class::Integer, U8;
            Int16 INT16_T "MPI_INT16_T": Class::Integer, I16;
            Uint16 UINT16_T "MPI_UINT16_T": Class::Integer, U16;
            Int32 INT32_T "MPI_INT32_T": Class::Integer, I32;
            Uint32 UINT32_T "MPI_UINT32_T": Class::Integer, U32;
            Int64 INT64_T "MPI_INT64_T": Class::Integer, I64;
            Uint64 UINT64_T "MPI_UINT64_T": Class::Integer, U64;
            Wchar WCHAR "MPI_WCHAR": Class::Opaque, U32;
            CBool C_BOOL "MPI_C_BOOL": Class::Logical, U8;
            CxxBool CXX_BOOL "MPI_CXX_BOOL": Class::Logical, U8;
            Float FLOAT "MPI_FLOAT": Class::Real, F32;
            Double DOUBLE "MPI_DOUBLE": Class::Real, F64;
            LongDouble LONG_DOUBLE "MPI_LONG_DOUBLE": Class::Real, LongDouble;
            CFloatComplex C_FLOAT_COMPLEX "MPI_C_COMPLEX": Class::Complex, F32;
            CDoubleComplex C_DOUBLE_COMPLEX "MPI_C_DOUBLE_COMPLEX": Class::Complex, F64;
            CLongDoubleComplex C_LONG_DOUBLE_COMPLEX "MPI_C_LONG_DOUBLE_COMPLEX": Class::Complex, LongDouble;
            CxxFloatComplex CXX_FLOAT_COMPLEX "MPI_CXX_FLOAT_COMPLEX": Class::Complex, F32;
            CxxDoubleComplex CXX_DOUBLE_COMPLEX "MPI_CXX_DOUBLE_COMPLEX": Class::Complex, F64;
            CxxLongDoubleComplex CXX_LONG_DOUBLE_COMPLEX "MPI_CXX_LONG_DOUBLE_COMPLEX": Class::Complex, LongDouble;
            Character CHARACTER "MPI_CHARACTER": Class::Opaque, U8;
            Logical LOGICAL "MPI_LOGICAL": Class::Logical, I32;
            Integer INTEGER "MPI_INTEGER": Class::FortranInteger, I32;
            Real REAL "MPI_REAL": Class::Real, F32;
            DoublePrecision DOUBLE_PRECISION "MPI_DOUBLE_PRECISION": Class::Real, F64;
            Complex COMPLEX "MPI_COMPLEX": Class::Complex, F32;
            DoubleComplex DOUBLE_COMPLEX "MPI_DOUBLE_COMPLEX": Class::Complex, F64;
            Logical1 LOGICAL1 "MPI_LOGICAL1": Class::Logical, I8;
            Logical2 LOGICAL2 "MPI_LOGICAL2": Class::Logical, I16;
            Logical4 LOGICAL4 "MPI_LOGICAL4": Class::Logical, I32;
            Logical8 LOGICAL8 "MPI_LOGICAL8": Class::Logical, I64;
            Logical16 LOGICAL16 "MPI_LOGICAL16": Class::Logical, I128;
            Integer1 INTEGER1 "MPI_INTEGER1": Class::FortranInteger, I8;
            Integer2 INTEGER2 "MPI_INTEGER2": Class::FortranInteger, I16;
            Integer4 INTEGER4 "MPI_INTEGER4": Class::FortranInteger, I32;
            Integer8 INTEGER8 "MPI_INTEGER8": Class::FortranInteger, I64;
            Integer16 INTEGER16 "MPI_INTEGER16": Class::FortranInteger, I128;
            Real2 REAL2 "MPI_REAL2": Class::Real, F16;
            Real4 REAL4 "MPI_REAL4": Class::Real, F32;
            Real8 REAL8 "MPI_REAL8": Class::Real, F64;
            Real16 REAL16 "MPI_REAL16": Class::Real, F128;
            Complex4 COMPLEX4 "MPI_COMPLEX4": Class::Complex, F16;
            Complex8 COMPLEX8 "MPI_COMPLEX8": Class::Complex, F32;
            Complex16 COMPLEX16 "MPI_COMPLEX16": Class::Complex, F64;
            Complex32 COMPLEX32 "MPI_COMPLEX32": Class::Complex, F128;
            FloatInt FLOAT_INT "MPI_FLOAT_INT": Class::Pair(Predefined::Float, Predefined::Int), F32;
            DoubleInt DOUBLE_INT "MPI_DOUBLE_INT": Class::Pair(Predefined::Double, Predefined::Int), F64;
            LongDoubleInt LONG_DOUBLE_INT "MPI_LONG_DOUBLE_INT":
                Class::Pair(Predefined::LongDouble, Predefined::Int), LongDouble;
            LongInt LONG_INT "MPI_LONG_INT": Class::Pair(Predefined::Long, Predefined::Int), I64;
            ShortInt SHORT_INT "MPI_SHORT_INT": Class::Pair(Predefined::Short, Predefined::Int), I16;
            TwoInt TWO_INT "MPI_2INT": Class::Pair(Predefined::Int, Predefined::Int), I32;
            TwoInteger TWO_INTEGER "MPI_2INTEGER": Class::Pair(Predefined::Integer, Predefined::Integer), I32;
            TwoReal TWO_REAL "MPI_2REAL": Class::Pair(Predefined::Real, Predefined::Real), F32;
            TwoDoublePrecision TWO_DOUBLE_PRECISION "MPI_2DOUBLE_PRECISION":
                Class::Pair(Predefined::DoublePrecision, Predefined::DoublePrecision), F64;
        }
    };
}
pub(super) use table;

table!(predefined);
