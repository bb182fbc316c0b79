//! A cubic B-spline basis in one covariate.

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

const DEGREE: usize = 3;

/// The splines of one numeric feature. They are constant beyond the outer knots.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Curve {
    /// The feature that the curve is a function of.
    pub feature: usize,
    /// Increasing, except that each end is there four times.
    knots: Vec<f64>,
}

impl Curve {
    /// Cuts the range of `sorted` into at most `pieces`. Two distinct values have no curve.
    ///
    /// Knots are as dense as the square root of the data's density: quantiles alone would leave
    /// the tails too coarse, and even steps would waste them on outliers.
    pub fn new(feature: usize, sorted: &[f64], pieces: usize) -> Option<Self> {
        const STEPS: usize = 64;
        let last = sorted.len().checked_sub(1)?;
        let mut grid: Vec<_> = (0..=STEPS).map(|step| sorted[step * last / STEPS]).collect();
        // Values this close cannot be told apart by the cross-products.
        grid.dedup_by(|next, kept| *next - *kept < 1e-12);
        if grid.len() < 3 {
            return None;
        }
        let mut lengths: Vec<_> =
            grid.array_windows().map(|[low, high]| (high - low).sqrt()).collect();
        let typical = *lengths.clone().select_nth_unstable_by(grid.len() / 2 - 1, f64::total_cmp).1;
        lengths.iter_mut().for_each(|length| *length = length.min(6.0 * typical));
        let pieces = pieces.min(lengths.len());
        let spacing = lengths.iter().sum::<f64>() / pieces as f64;

        let mut knots = vec![grid[0]; DEGREE + 1];
        let (mut step, mut passed) = (0, 0.0);
        for piece in 1..pieces {
            while passed + lengths[step] < piece as f64 * spacing {
                (passed, step) = (passed + lengths[step], step + 1);
            }
            let share = (piece as f64 * spacing - passed) / lengths[step];
            knots.push(grid[step] + share * (grid[step + 1] - grid[step]));
        }
        knots.extend([grid[grid.len() - 1]; DEGREE + 1]);
        Some(Self { feature, knots })
    }

    /// The number of splines.
    pub fn width(&self) -> usize {
        self.knots.len() - DEGREE - 1
    }

    /// The number of the polynomial piece that holds `value`.
    #[inline]
    pub fn piece(&self, value: f64) -> usize {
        self.knots[DEGREE + 1..self.width()].iter().filter(|&&knot| knot <= value).count()
    }

    /// The first spline that is not zero at `value`, and its height and the next three's, by the
    /// recurrence of Cox and de Boor.
    #[inline]
    pub fn basis(&self, value: f64) -> (usize, [f64; DEGREE + 1]) {
        let value = value.max(self.knots[0]).min(self.knots[self.width()]);
        let first = self.piece(value);
        let near = &self.knots[first + 1..][..2 * DEGREE];
        let mut heights = [1.0, 0.0, 0.0, 0.0];
        for degree in 1..=DEGREE {
            let mut carried = 0.0;
            for spline in 0..degree {
                let (left, right) = (near[DEGREE + spline - degree], near[DEGREE + spline]);
                let share = heights[spline] / (right - left);
                heights[spline] = carried + (right - value) * share;
                carried = (value - left) * share;
            }
            heights[degree] = carried;
        }
        (first, heights)
    }

    /// The splines' coefficients for the feature itself, which are the control points' places.
    pub fn line(&self) -> Array1<f64> {
        let site = |spline: usize| self.knots[spline + 1..][..DEGREE].iter().sum::<f64>();
        Array1::from_shape_fn(self.width(), site) / DEGREE as f64
    }

    /// The splines' coefficients for a bend at each inner control point, a column for each. The
    /// sum of squares of a curve's bends measures its roughness.
    pub fn bends(&self) -> Array2<f64> {
        let sites = self.line();
        Array2::from_shape_fn((sites.len(), sites.len() - 2), |(spline, bend)| {
            (sites[spline] - sites[bend + 1]).max(0.0) / (sites[bend + 2] - sites[bend]).sqrt()
        })
    }
}
