//! Factoring a number of processes into the sides of a grid.

use crate::error::{Result, error};

/// Fills the zeros in `lengths` so that the product of all lengths is `processes` (`MPI_Dims_create`).
///
/// The lengths filled in do not increase, and the largest and the smallest are as close as can be.
///
/// ```
/// let mut lengths = [0, 2, 0];
/// headway_mpi::balance_lengths(24, &mut lengths)?;
/// assert_eq!(lengths, [4, 2, 3]);
/// # Ok::<(), headway_mpi::Error>(())
/// ```
pub fn balance_lengths(processes: usize, lengths: &mut [usize]) -> Result {
    if !(1..=u32::MAX as usize).contains(&processes) {
        return Err(error!(Dimensions, "a grid holds 1 to {} processes, not {processes}", u32::MAX));
    }
    let open = lengths.iter().filter(|&&length| length == 0).count();
    let fixed = lengths.iter().fold(1usize, |product, &length| product.saturating_mul(length.max(1)));
    if !processes.is_multiple_of(fixed) || (open == 0 && fixed != processes) {
        return Err(error!(
            Dimensions,
            "{processes} processes cannot fill a grid with the lengths {lengths:?}"
        ));
    }
    let rest = processes / fixed;
    let mut search =
        Search { divisors: divisors(rest), chosen: Vec::new(), best: Vec::new(), spread: usize::MAX };
    search.extend(rest, open);
    let mut factors = search.best.into_iter();
    for length in lengths.iter_mut().filter(|length| **length == 0) {
        *length = factors.next().unwrap_or(1);
    }
    Ok(())
}

/// In increasing order, without 1.
fn divisors(number: usize) -> Vec<usize> {
    let small = (1..=number.isqrt()).filter(|&divisor| number.is_multiple_of(divisor));
    let mut all: Vec<_> = small.flat_map(|divisor| [divisor, number / divisor]).filter(|&d| d > 1).collect();
    all.sort_unstable();
    all.dedup();
    all
}

/// Goes through the factorings. Of two equal spreads, the one whose small factors are larger wins.
/// Factors of 1 are left implicit, which bounds the depth by 32.
struct Search {
    divisors: Vec<usize>,
    chosen: Vec<usize>,
    best: Vec<usize>,
    spread: usize,
}

impl Search {
    /// Tries the ways to split `rest` into `open` more factors.
    fn extend(&mut self, rest: usize, open: usize) {
        let largest = self.chosen.first().copied().unwrap_or(1);
        let last = self.chosen.last().copied().unwrap_or(rest);
        if rest == 1 {
            let spread = largest - if open == 0 { last } else { 1 };
            let (own, best) = (&self.chosen, &self.best);
            let fuller = own.len().cmp(&best.len()).then_with(|| own.iter().rev().cmp(best.iter().rev()));
            if self.spread.cmp(&spread).then(fuller).is_gt() {
                (self.best, self.spread) = (self.chosen.clone(), spread);
            }
            return;
        }
        let power = |base: usize| base.saturating_pow(open.min(64) as u32);
        // To match the best, every factor to come must be at least this.
        let least = largest.saturating_sub(self.spread);
        if power(least) > rest {
            return;
        }
        for place in 0..self.divisors.partition_point(|&divisor| divisor <= last.min(rest)) {
            let factor = self.divisors[place];
            if rest.is_multiple_of(factor) && power(factor) >= rest {
                self.chosen.push(factor);
                self.extend(rest / factor, open - 1);
                self.chosen.pop();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorClass;

    fn balanced<const N: usize>(processes: usize, mut lengths: [usize; N]) -> Result<[usize; N], ErrorClass> {
        balance_lengths(processes, &mut lengths).map(|()| lengths).map_err(|error| error.class())
    }

    #[test]
    fn three_sides_are_as_close_as_trying_all_finds() {
        for n in 1..400usize {
            let all = (1..=n).flat_map(|a| (1..=a).map(move |b| [a, b, n / (a * b)]));
            let best =
                all.filter(|&[a, b, c]| a * b * c == n && c <= b).min_by_key(|&[a, _, c]| (a - c, n - c));
            assert_eq!(balanced(n, [0; 3]).ok(), best, "{n} processes");
        }
    }

    #[test]
    fn large_numbers_and_many_sides() {
        assert_eq!(balanced(2_147_483_647, [0, 0]), Ok([2_147_483_647, 1]));
        assert_eq!(balanced(5040, [0; 3]), Ok([21, 16, 15]));
        assert_eq!(balanced(98_784, [0; 5]), Ok([14, 14, 9, 8, 7]));
        assert_eq!(balanced(1 << 30, [0; 6]), Ok([32; 6]));
        assert_eq!(balanced(2_095_133_040, [0; 1000]).unwrap()[..7], [19, 17, 13, 11, 7, 5, 3]);
        assert_eq!(balanced(1, []), Ok([]));
    }

    #[test]
    fn impossible_grids_are_refused() {
        assert_eq!(balanced(7, [0, 3]), Err(ErrorClass::Dimensions));
        assert_eq!(balanced(8, [2, 2]), Err(ErrorClass::Dimensions));
        assert_eq!(balanced(0, [0]), Err(ErrorClass::Dimensions));
        assert_eq!(balanced(8, [usize::MAX, 4, 0]), Err(ErrorClass::Dimensions));
    }
}
