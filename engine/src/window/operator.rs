//! What an accumulate does to the values at its target.

use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

/// `out[i] = a[i] op b[i]` for `count` numbers. `out` is `b`.
pub type Combine = unsafe fn(a: *const u8, b: *const u8, out: *mut u8, count: usize);

/// The most bytes in one value, and in the operand for one.
pub const WIDEST: usize = 32;

/// How a value changes.
#[derive(Clone, Copy, Debug)]
pub enum Action {
    /// Not at all. There is no operand.
    Read,
    /// It becomes the operand.
    Replace,
    /// The operand is two values. The target becomes the first if it equals the second.
    CompareSwap,
    /// As [`Combine`](Self::Combine), by a sum of integers that wraps.
    Add(Combine),
    /// As [`Combine`](Self::Combine), by a sum of `f64`.
    AddReal(Combine),
    /// The operand is combined into it.
    Combine(Combine),
}

/// An action on values of one type.
#[derive(Clone, Copy, Debug)]
pub struct Operator {
    /// Its place in the table of operators, which is the same on all ranks.
    pub code: u16,
    /// The packed bytes of one value.
    pub size: u8,
    /// The padding inside a value in memory. It follows the first `head` bytes.
    pub gap: u8,
    /// See `gap`.
    pub head: u8,
    /// How many numbers the function sees in one value.
    pub numbers: u8,
    /// Whether the function expects values `size` apart. Otherwise it gets one at a time.
    pub is_dense: bool,
    /// What is done.
    pub action: Action,
}

impl Operator {
    #[inline(always)]
    pub(super) fn size(&self) -> usize {
        self.size.into()
    }

    /// The bytes of operand that go with `len` bytes of values.
    #[inline(always)]
    pub(super) fn operand_len(&self, len: usize) -> usize {
        match self.action {
            Action::Read => 0,
            Action::CompareSwap => 2 * len,
            _ => len,
        }
    }

    /// Whether a run may hold `len` bytes of its values.
    pub(super) fn takes(&self, len: usize) -> bool {
        let is_single = self.gap > 0 || matches!(self.action, Action::CompareSwap);
        len == self.size() || !is_single && len.is_multiple_of(self.size())
    }

    /// Whether its values are words, as a network adapter changes them.
    #[inline(always)]
    pub(super) fn is_on_words(&self) -> bool {
        self.size == 8 && self.gap == 0
    }

    /// Whether one instruction can change the value at `target`.
    #[inline(always)]
    pub(super) fn fits_an_instruction(&self, target: *mut u8) -> bool {
        matches!(self.size, 1 | 2 | 4 | 8) && target.addr() & (self.size() - 1) == 0
    }

    /// Changes one value atomically, and stores the former one at `old` unless that is null.
    ///
    /// # Safety
    /// The value must [fit](Self::fits_an_instruction), and each address hold what it is said to.
    #[inline(always)]
    pub(super) unsafe fn instruction(&self, target: *mut u8, operand: *const u8, old: *mut u8) {
        macro_rules! on {
            ($atomic:ty, $word:ty) => {{
                let (word, operand) = (<$atomic>::from_ptr(target.cast()), operand.cast::<$word>());
                let before = match self.action {
                    Action::Read => word.load(SeqCst),
                    Action::Replace => word.swap(operand.read_unaligned(), SeqCst),
                    Action::Add(_) => word.fetch_add(operand.read_unaligned(), SeqCst),
                    Action::CompareSwap => {
                        let (new, expected) = (operand.read_unaligned(), operand.add(1).read_unaligned());
                        word.compare_exchange(expected, new, SeqCst, SeqCst).unwrap_or_else(|found| found)
                    }
                    Action::AddReal(_) => {
                        let more = operand.cast::<f64>().read_unaligned();
                        let sum = |value: $word| Some((more + f64::from_bits(value as _)).to_bits() as $word);
                        word.fetch_update(SeqCst, Relaxed, sum).unwrap_or_else(|found| found)
                    }
                    Action::Combine(combine) => {
                        let change = |mut value: $word| {
                            let place = (&raw mut value).cast();
                            combine(operand.cast(), place, place, self.numbers.into());
                            Some(value)
                        };
                        word.fetch_update(SeqCst, Relaxed, change).unwrap_or_else(|found| found)
                    }
                };
                if !old.is_null() {
                    old.cast::<$word>().write_unaligned(before);
                }
            }};
        }
        // SAFETY: the caller's promise.
        unsafe {
            match self.size {
                8 => on!(AtomicU64, u64),
                4 => on!(AtomicU32, u32),
                2 => on!(AtomicU16, u16),
                _ => on!(AtomicU8, u8),
            }
        }
    }

    /// Changes a run of `len` packed bytes with plain loads and stores, and packs the former values at `old`
    /// unless that is null.
    ///
    /// # Safety
    /// The operator must [take](Self::takes) `len`, each address must hold what it is said to, and nothing
    /// else may change the target meanwhile.
    pub(super) unsafe fn apply(&self, target: *mut u8, len: usize, operand: *const u8, old: *mut u8) {
        let (size, gap) = (self.size(), usize::from(self.gap));
        let head = if gap == 0 { len } else { self.head.into() };
        // SAFETY: the caller's promise. A value with a gap is alone in its run, and narrower than `spread`.
        unsafe {
            let unpack = |to: *mut u8| {
                ptr::copy(operand, to, head);
                ptr::copy(operand.add(head), to.add(head + gap), len - head);
            };
            if !old.is_null() {
                ptr::copy(target, old, head);
                ptr::copy(target.add(head + gap), old.add(head), len - head);
            }
            match self.action {
                Action::Read => {}
                Action::Replace => unpack(target),
                Action::CompareSwap => {
                    let bytes = |start| std::slice::from_raw_parts(start, len);
                    if bytes(target) == bytes(operand.add(len)) {
                        unpack(target);
                    }
                }
                Action::Combine(combine) if gap > 0 => {
                    let mut spread = [0; WIDEST];
                    unpack(spread.as_mut_ptr());
                    combine(spread.as_ptr(), target, target, 1);
                }
                Action::Add(combine) | Action::AddReal(combine) | Action::Combine(combine) => {
                    let (step, numbers) = (if self.is_dense { len } else { size }, usize::from(self.numbers));
                    for at in (0..len).step_by(step) {
                        combine(operand.add(at), target.add(at), target.add(at), step / size * numbers);
                    }
                }
            }
        }
    }

    /// What the 8 bytes `value` become.
    pub(super) fn next(&self, mut value: u64, operand: [u64; 2]) -> u64 {
        assert!(self.is_on_words());
        // SAFETY: both hold a value of that size, and `value` is this function's own.
        unsafe { self.apply((&raw mut value).cast(), 8, operand.as_ptr().cast(), ptr::null_mut()) };
        value
    }
}
