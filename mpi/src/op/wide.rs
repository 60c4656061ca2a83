//! The floating-point formats that stable Rust lacks, as their bits: in software, but for x87 on x86-64.

use rustc_apfloat::{Float, ieee};

use super::number::{Number, Real};

macro_rules! software {
    ($($(#[$attribute:meta])* $name:ident($bits:ty) = $format:ty;)*) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub(super) struct $name(pub $bits);

        $(#[$attribute])*
        impl $name {
            fn float(self) -> $format {
                <$format>::from_bits(self.0.into())
            }
        }

        $(#[$attribute])*
        impl Number for $name {
            fn add(self, other: Self) -> Self {
                $name((self.float() + other.float()).value.to_bits() as $bits)
            }

            fn multiply(self, other: Self) -> Self {
                $name((self.float() * other.float()).value.to_bits() as $bits)
            }

            fn less(self, other: Self) -> bool {
                self.float() < other.float()
            }
        }

        $(#[$attribute])*
        impl Real for $name {
            fn subtract(self, other: Self) -> Self {
                $name((self.float() - other.float()).value.to_bits() as $bits)
            }
        }
    )*};
}

software! {
    Half(u16) = ieee::Half;
    Quad(u128) = ieee::Quad;
    #[cfg(all(test, target_arch = "x86_64"))]
    SoftwareX87(u128) = ieee::X87DoubleExtended;
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) type LongDouble = Quad;

#[cfg(target_arch = "x86_64")]
pub(super) use x87::LongDouble;

#[cfg(target_arch = "x86_64")]
mod x87 {
    use std::arch::asm;
    use std::mem::MaybeUninit;

    use super::{Number, Real};

    /// Ten bytes of number, then six of padding that a result has as zeros.
    #[derive(Clone, Copy)]
    #[repr(transparent)]
    pub(in crate::op) struct LongDouble(pub MaybeUninit<u128>);

    /// Pushes `a`, then `b`, and runs instructions that pop both.
    macro_rules! x87 {
        ($a:expr, $b:expr, [$($instruction:literal),*], $($operands:tt)*) => {
            // SAFETY: the instructions touch only the operands, and leave the x87 stack empty.
            unsafe {
                asm!(
                    "fld tbyte ptr [{a}]", "fld tbyte ptr [{b}]", $($instruction,)*
                    a = in(reg) &raw const $a, b = in(reg) &raw const $b, $($operands)*,
                    out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
                    out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
                    options(nostack),
                )
            }
        };
    }

    macro_rules! arithmetic {
        ($name:ident, $instruction:literal) => {
            #[inline]
            fn $name(self, other: Self) -> Self {
                let mut result = LongDouble(MaybeUninit::zeroed());
                x87!(self, other, [$instruction, "fstp tbyte ptr [{result}]"], result = in(reg) &raw mut result);
                result
            }
        };
    }

    impl Number for LongDouble {
        arithmetic!(add, "faddp st(1), st");
        arithmetic!(multiply, "fmulp st(1), st");

        #[inline]
        fn less(self, other: Self) -> bool {
            let above: u8;
            x87!(self, other, ["fucomip st, st(1)", "fstp st(0)", "seta {above}"], above = out(reg_byte) above);
            above != 0
        }
    }

    impl Real for LongDouble {
        arithmetic!(subtract, "fsubp st(1), st");
    }
}
