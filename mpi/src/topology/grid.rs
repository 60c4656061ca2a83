//! Cartesian grids: the arithmetic between ranks and coordinates.

use crate::error::{Result, error};

/// One dimension of a [`Grid`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// The number of processes along it.
    pub length: usize,
    /// Whether its ends are joined.
    pub periodic: bool,
}

impl Axis {
    /// An axis with two ends.
    pub fn line(length: usize) -> Self {
        Self { length, periodic: false }
    }

    /// An axis whose ends are joined.
    pub fn ring(length: usize) -> Self {
        Self { length, periodic: true }
    }

    fn place(self, coordinate: i128) -> Option<usize> {
        let wrapped = coordinate.rem_euclid(self.length as i128);
        (self.periodic || wrapped == coordinate).then_some(wrapped as usize)
    }
}

/// Processes on a Cartesian grid, numbered with the last axis running fastest.
///
/// ```
/// use headway_mpi::{Axis, Grid};
///
/// let grid = Grid::new([Axis::line(2), Axis::ring(3)])?;
/// assert_eq!(grid.coordinates(5)?, [1, 2]);
/// assert_eq!(grid.shift(5, 1, 1)?, Some(3));
/// assert_eq!(grid.shift(5, 0, 1)?, None);
/// # Ok::<(), headway_mpi::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grid {
    axes: Vec<Axis>,
    size: usize,
}

impl Grid {
    /// The grid with these axes. With none it holds one process.
    pub fn new(axes: impl IntoIterator<Item = Axis>) -> Result<Self> {
        let axes: Vec<_> = axes.into_iter().collect();
        match axes.iter().try_fold(1usize, |size, axis| size.checked_mul(axis.length)) {
            Some(0) => Err(error!(Dimensions, "every axis of a grid needs a length of at least 1")),
            Some(size) => Ok(Self { axes, size }),
            None => Err(error!(Dimensions, "the product of the grid's lengths overflows")),
        }
    }

    /// The axes.
    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    /// The number of processes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Where `rank` lies.
    pub fn coordinates(&self, rank: usize) -> Result<Vec<usize>> {
        self.check(rank)?;
        let mut stride = self.size;
        let coordinate = |axis: &Axis| {
            stride /= axis.length;
            rank / stride % axis.length
        };
        Ok(self.axes.iter().map(coordinate).collect())
    }

    /// The rank at `coordinates`, which wrap round on periodic axes.
    pub fn rank(&self, coordinates: &[isize]) -> Result<usize> {
        self.check_one_for_each_axis(coordinates.len())?;
        self.axes.iter().zip(coordinates).try_fold(0, |rank, (axis, &coordinate)| {
            let Some(place) = axis.place(coordinate as i128) else {
                let length = axis.length;
                return Err(error!(
                    Argument,
                    "coordinate {coordinate} is off a non-periodic axis of length {length}"
                ));
            };
            Ok(rank * axis.length + place)
        })
    }

    /// The rank that lies `steps` from `rank` along axis number `axis`, unless that is off the grid.
    pub fn shift(&self, rank: usize, axis: usize, steps: isize) -> Result<Option<usize>> {
        self.check(rank)?;
        let Some((along, faster)) = self.axes.get(axis..).and_then(<[Axis]>::split_first) else {
            return Err(error!(
                Dimensions,
                "there is no axis {axis} in a grid with {} axes",
                self.axes.len()
            ));
        };
        let stride: usize = faster.iter().map(|axis| axis.length).product();
        let from = rank / stride % along.length;
        Ok(along.place(from as i128 + steps as i128).map(|to| rank - from * stride + to * stride))
    }

    /// The grid of the axes to `keep`, the ranks of the slice of that shape that holds `rank`, and its
    /// rank there.
    pub(super) fn slice(&self, rank: usize, keep: &[bool]) -> Result<(Self, Vec<usize>, usize)> {
        self.check_one_for_each_axis(keep.len())?;
        let (mut kept, mut ranks, mut within) = (Vec::new(), vec![0], 0);
        for ((&axis, coordinate), &keep) in self.axes.iter().zip(self.coordinates(rank)?).zip(keep) {
            let along = if keep { 0..axis.length } else { coordinate..coordinate + 1 };
            ranks =
                ranks.iter().flat_map(|rank| along.clone().map(move |at| rank * axis.length + at)).collect();
            within = within * along.len() + (coordinate - along.start);
            kept.extend(keep.then_some(axis));
        }
        Ok((Self::new(kept)?, ranks, within))
    }

    fn check(&self, rank: usize) -> Result {
        let missing = || error!(Rank, "there is no rank {rank} in a grid of {}", self.size);
        (rank < self.size).then_some(()).ok_or_else(missing)
    }

    fn check_one_for_each_axis(&self, given: usize) -> Result {
        let wrong =
            || error!(Dimensions, "{given} values were given for a grid with {} axes", self.axes.len());
        (given == self.axes.len()).then_some(()).ok_or_else(wrong)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorClass;

    fn grid() -> Grid {
        Grid::new([Axis::ring(2), Axis::line(3), Axis::ring(4)]).unwrap()
    }

    #[test]
    fn a_shift_is_a_change_of_one_coordinate() {
        let grid = grid();
        for rank in 0..24 {
            for (axis, steps) in (0..3).flat_map(|axis| (-9..9).map(move |steps| (axis, steps))) {
                let mut moved: Vec<_> = grid.coordinates(rank).unwrap().iter().map(|&c| c as isize).collect();
                moved[axis] += steps;
                assert_eq!(grid.shift(rank, axis, steps), Ok(grid.rank(&moved).ok()));
            }
        }
        assert_eq!(grid.rank(&[-1, 2, 5]), Ok(21));
        assert_eq!(grid.shift(1, 2, isize::MAX), Ok(Some(0)));
    }

    #[test]
    fn a_slice_has_the_ranks_that_differ_only_along_its_axes() {
        let (slice, ranks, within) = grid().slice(21, &[false, true, false]).unwrap();
        assert_eq!((slice.axes(), ranks, within), (&[Axis::line(3)][..], vec![13, 17, 21], 2));
    }

    #[test]
    fn bad_arguments_have_their_classes() {
        assert_eq!(Grid::new([Axis::line(0)]).unwrap_err().class(), ErrorClass::Dimensions);
        assert_eq!(Grid::new([Axis::line(1 << 40); 2]).unwrap_err().class(), ErrorClass::Dimensions);
        assert_eq!(grid().coordinates(24).unwrap_err().class(), ErrorClass::Rank);
        assert_eq!(grid().rank(&[0, 3, 0]).unwrap_err().class(), ErrorClass::Argument);
        assert_eq!(grid().shift(0, 3, 1).unwrap_err().class(), ErrorClass::Dimensions);
    }
}
