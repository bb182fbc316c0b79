//! Exhaustive search for the shallow tree of greatest total gain.
//!
//! The last two levels are searched together. Sweeping the upper split along a question moves each
//! row once from one side's histogram to the other's, and the best lower splits are read off those.

use ceteris_core::{Covariates, Error, Result, Task};
use ceteris_forest::Binned;
use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;

/// Up to this many levels, a split may part a category's levels in any way.
const FEW_LEVELS: usize = 5;

/// The most additions that a search may need: a few minutes' work.
const MAX_STEPS: f64 = 2e11;

/// The most codes that a search may hold.
const MAX_CODES: usize = 1 << 31;

/// The questions searched side by side, against the best tree of earlier rounds. It is fixed, so
/// that the number of threads cannot change the answer.
const ROUND: usize = 32;

/// A tree over [`Questions`].
#[derive(Clone, Debug)]
pub(crate) enum Plan {
    Leaf(u8),
    /// Rows whose code for a question is at most this go to the first side.
    Split {
        question: usize,
        code: u8,
        sides: Box<[Plan; 2]>,
    },
}

/// A plan with its total gain.
type Scored = (f64, Plan);

/// Every way to split, as thresholds on ordered codes.
#[derive(Debug)]
pub(crate) struct Questions {
    /// The covariate behind each question.
    pub columns: Vec<usize>,
    /// Where each question's bins start in a histogram, and then where the last ends.
    starts: Vec<usize>,
    /// A row for each row, and a column for each question.
    pub codes: Array2<u8>,
}

impl Questions {
    pub fn of(x: &Covariates) -> Result<Self> {
        let binned = Binned::of(x)?;
        // Each question is a lane, and for categories a recoding of it into two bins.
        let mut questions: Vec<(usize, Vec<u8>)> = Vec::new();
        for (index, lane) in binned.binning().lanes().iter().enumerate() {
            if index < binned.binning().ordered_lanes() {
                questions.push((index, (0..lane.width).map(|code| code as u8).collect()));
                continue;
            }
            let mut seen = vec![false; lane.width];
            (0..x.rows()).for_each(|row| seen[usize::from(binned.row(row)[index])] = true);
            let levels: Vec<_> = (0..lane.width).filter(|&code| seen[code]).collect();
            let sets: Vec<Vec<usize>> = if levels.len() <= FEW_LEVELS {
                let set = |mask: usize| {
                    (0..levels.len()).filter(|i| mask >> i & 1 == 1).map(|i| levels[i]).collect()
                };
                (1..(1 << levels.len()) / 2).map(set).collect()
            } else {
                levels.iter().map(|&level| vec![level]).collect()
            };
            let recode =
                |set: Vec<_>| (0..lane.width).map(|c| (!set.contains(&c)).into()).collect();
            questions.extend(sets.into_iter().map(|set| (index, recode(set))));
        }
        if questions.len() * x.rows() > MAX_CODES {
            return Err(too_large("hold"));
        }
        let mut starts = vec![0];
        for (question, (_, codes)) in questions.iter().enumerate() {
            starts.push(starts[question] + usize::from(*codes.iter().max().unwrap_or(&0)) + 1);
        }
        let code = |(row, question): (usize, usize)| {
            let (lane, codes) = &questions[question];
            codes[usize::from(binned.row(row)[*lane])]
        };
        let lanes = binned.binning().lanes();
        Ok(Self {
            columns: questions.iter().map(|&(lane, _)| lanes[lane].column).collect(),
            codes: Array2::from_shape_fn((x.rows(), questions.len()), code),
            starts,
        })
    }

    pub fn count(&self) -> usize {
        self.columns.len()
    }

    fn bins(&self) -> usize {
        self.starts[self.count()]
    }

    /// Refuses a search that would run for hours.
    pub fn require_feasible(&self, depth: usize, arms: usize) -> Result<()> {
        let [rows, count, bins] = [self.codes.nrows(), self.count(), self.bins()].map(|n| n as f64);
        let two_levels = (rows * count * count + 2.0 * bins * bins) * arms as f64;
        if depth < 2 || two_levels * bins.powi(depth as i32 - 2) <= MAX_STEPS {
            return Ok(());
        }
        Err(too_large("search at this depth"))
    }

    /// The rows on each side of a split.
    pub fn part(&self, rows: &[usize], question: usize, code: u8) -> [Vec<usize>; 2] {
        let sides: (Vec<_>, Vec<_>) =
            rows.iter().partition(|&&row| self.codes[[row, question]] <= code);
        sides.into()
    }
}

fn too_large(action: &str) -> Error {
    let problem = format!("they offer too many splits to {action}; name fewer, or lower the depth");
    Error::setting("covariates", problem)
}

/// One search. A *cell* is a count of rows followed by their total gain from each treatment.
pub(crate) struct Search<'a> {
    questions: &'a Questions,
    cells: Vec<f64>,
    width: usize,
    min_leaf: f64,
    /// A larger tree must gain this much more, so that rounding error makes no split.
    tolerance: f64,
    task: &'a Task<'a>,
}

impl<'a> Search<'a> {
    pub fn new(
        questions: &'a Questions,
        gains: ArrayView2<'_, f64>,
        min_leaf: usize,
        task: &'a Task<'a>,
    ) -> Self {
        // Scaled so that no total overflows.
        let largest = gains.fold(f64::MIN_POSITIVE, |largest, gain| largest.max(gain.abs()));
        let mut cells = Vec::with_capacity(gains.len() + gains.nrows());
        for row in gains.outer_iter() {
            cells.push(1.0);
            cells.extend(row.iter().map(|gain| gain / largest));
        }
        let tolerance = 1e-11 * gains.fold(0.0, |sum, gain| sum + gain.abs() / largest);
        let (width, min_leaf) = (gains.ncols() + 1, min_leaf as f64);
        Self { questions, cells, width, min_leaf, tolerance, task }
    }

    /// The best tree for these rows. The task advances by one for each question.
    pub fn run(&self, rows: &[usize], depth: usize) -> Result<Plan> {
        Ok(self.best(rows, depth, 1)?.1)
    }

    fn best(&self, rows: &[usize], depth: usize, progress: usize) -> Result<Scored> {
        let mut histogram = self.histogram();
        rows.iter().for_each(|&row| self.add(&mut histogram, row));
        if depth == 1 {
            return self
                .task
                .advance(progress * self.questions.count())
                .map(|()| self.stump(&histogram).0);
        }
        let below = |question, to_beat| {
            let found = match depth {
                2 => self.sweep(rows, &histogram, question, to_beat),
                _ => self.recurse(rows, depth, question)?,
            };
            self.task.advance(progress).map(|()| found)
        };
        let (mut best, count) = (self.best(rows, depth - 1, 0)?, self.questions.count());
        for first in (0..count).step_by(ROUND) {
            let round = (first..count.min(first + ROUND)).into_par_iter();
            let found: Result<Vec<_>> = round.map(|question| below(question, best.0)).collect();
            found?.into_iter().for_each(|candidate| self.keep(&mut best, candidate));
        }
        Ok(best)
    }

    fn keep(&self, best: &mut Scored, candidate: Scored) {
        if candidate.0 > best.0 + self.tolerance {
            *best = candidate;
        }
    }

    /// The best tree of three levels that starts with `question`.
    fn recurse(&self, rows: &[usize], depth: usize, question: usize) -> Result<Scored> {
        let mut best = (f64::NEG_INFINITY, Plan::Leaf(0));
        self.for_each_split(rows, question, |code, before, after, _| {
            let sides = [self.best(before, depth - 1, 0)?, self.best(after, depth - 1, 0)?];
            self.keep(&mut best, join(question, code, sides));
            Ok(())
        })?;
        Ok(best)
    }

    /// The best tree of two levels that starts with `question`, if it gains more than `to_beat`.
    fn sweep(&self, rows: &[usize], all: &[f64], question: usize, to_beat: f64) -> Scored {
        let (mut best, mut ceiling) = ((f64::NEG_INFINITY, Plan::Leaf(0)), f64::INFINITY);
        let (mut first, mut second) = (self.histogram(), self.histogram());
        let visit = |code, _: &[usize], _: &[usize], moved: &[usize]| {
            moved.iter().for_each(|&row| self.add(&mut first, row));
            // A row that changes sides can add at most its swing, so most splits need no search.
            ceiling += moved.iter().map(|&row| self.swing(row)).sum::<f64>();
            if ceiling < to_beat.max(best.0) {
                return Ok(());
            }
            for ((second, all), first) in second.iter_mut().zip(all).zip(&first) {
                *second = all - first;
            }
            let (near, far) = (self.stump(&first), self.stump(&second));
            ceiling = near.1 + far.1;
            self.keep(&mut best, join(question, code, [near.0, far.0]));
            Ok::<_, std::convert::Infallible>(())
        };
        let Ok(()) = self.for_each_split(rows, question, visit);
        best
    }

    /// Visits each allowed split in order, with its code, its two sides, and the rows that have
    /// changed sides since the last.
    fn for_each_split<E>(
        &self,
        rows: &[usize],
        question: usize,
        mut visit: impl FnMut(u8, &[usize], &[usize], &[usize]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut bins = vec![Vec::new(); 256];
        rows.iter()
            .for_each(|&row| bins[usize::from(self.questions.codes[[row, question]])].push(row));
        let (sorted, mut start, mut end) = (bins.concat(), 0, 0);
        for (code, bin) in bins.iter().enumerate() {
            end += bin.len();
            if end > start && end.min(sorted.len() - end) as f64 >= self.min_leaf {
                visit(code as u8, &sorted[..end], &sorted[end..], &sorted[start..end])?;
                start = end;
            }
        }
        Ok(())
    }

    /// How much better a row's best arm is than its worst.
    fn swing(&self, row: usize) -> f64 {
        let gains = self.cells[row * self.width..][1..self.width].iter().copied();
        gains.clone().fold(0.0, f64::max) - gains.fold(0.0, f64::min)
    }

    /// A cell for each bin of each question, and then one for all rows.
    fn histogram(&self) -> Vec<f64> {
        vec![0.0; (self.questions.bins() + 1) * self.width]
    }

    fn add(&self, histogram: &mut [f64], row: usize) {
        // A width known at compile time lets the usual case of two arms unroll.
        if self.width == 2 {
            self.add_wide(histogram, row, 2)
        } else {
            self.add_wide(histogram, row, self.width)
        }
    }

    #[inline(always)]
    fn add_wide(&self, histogram: &mut [f64], row: usize, width: usize) {
        let (cell, codes) = (&self.cells[row * width..][..width], self.questions.codes.row(row));
        let codes = codes.as_slice().unwrap_or_default();
        let bins =
            codes.iter().zip(&self.questions.starts).map(|(&c, start)| start + usize::from(c));
        for bin in bins.chain([self.questions.bins()]) {
            histogram[bin * width..][..width]
                .iter_mut()
                .zip(cell)
                .for_each(|(sum, own)| *sum += own);
        }
    }

    /// The best tree of at most one split for the rows of a histogram, and the most that one could
    /// gain if leaves had no least size.
    fn stump(&self, histogram: &[f64]) -> (Scored, f64) {
        // As in `add`.
        if self.width == 2 {
            self.stump_wide(histogram, 2)
        } else {
            self.stump_wide(histogram, self.width)
        }
    }

    #[inline(always)]
    fn stump_wide(&self, histogram: &[f64], width: usize) -> (Scored, f64) {
        let total = &histogram[self.questions.bins() * width..][..width];
        let (mut best, mut first) = (leaf(total[1..].iter().copied()), vec![0.0; width]);
        let mut unlimited = best.0;
        for (question, [start, end]) in self.questions.starts.array_windows().enumerate() {
            first.fill(0.0);
            let cells = histogram[start * width..end * width].chunks_exact(width);
            for (code, cell) in cells.enumerate().filter(|(_, cell)| cell[0] > 0.0) {
                first[0] += cell[0];
                let (mut near, mut far) = (0.0, 0.0);
                for ((sum, own), total) in first[1..].iter_mut().zip(&cell[1..]).zip(&total[1..]) {
                    *sum += own;
                    near = if *sum > near { *sum } else { near };
                    far = if total - *sum > far { total - *sum } else { far };
                }
                if near + far <= best.0 {
                    continue;
                }
                unlimited = unlimited.max(near + far);
                if near + far > best.0 + self.tolerance
                    && first[0].min(total[0] - first[0]) >= self.min_leaf
                {
                    let second = total.iter().zip(&first).skip(1).map(|(all, own)| all - own);
                    let sides = [leaf(first[1..].iter().copied()), leaf(second)];
                    best = join(question, code as u8, sides);
                }
            }
        }
        (best, unlimited)
    }
}

/// The best arm, given each treatment's total gain. The control wins ties.
fn leaf(gains: impl Iterator<Item = f64>) -> Scored {
    let better = |best: (f64, usize), own: (f64, usize)| if own.0 > best.0 { own } else { best };
    let (gain, arm) = gains.zip(1..).fold((0.0, 0), better);
    (gain, Plan::Leaf(arm as u8))
}

fn join(question: usize, code: u8, [first, second]: [Scored; 2]) -> Scored {
    (first.0 + second.0, Plan::Split { question, code, sides: Box::new([first.1, second.1]) })
}
