//! Covariates as one byte to a cell.
//!
//! Trees split on *lanes*. An ordered column with missing values has two, which put them below
//! and above every other value, so an ordinary threshold learns where they belong. A column of
//! three or more categories has one lane, whose codes are split as a set.

use std::sync::Arc;

use ceteris_core::{Covariates, Kind, Result, Rows, Schema, check, validated};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::cuts::{MAX_BINS, cut_points};

/// Bytes after the last row, so that a vector can be loaded from any cell.
const PADDING: usize = 8;

/// How a column's observed values become codes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Coding {
    /// The number of these cut points that the value exceeds.
    Ordered(Vec<f64>),
    /// The code of each level. Past the limit of bins, the rarest levels share the last.
    Levels(Vec<u8>),
}

/// One column of a [`Binned`] table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Lane {
    /// The covariate that it codes.
    pub column: usize,
    /// Its codes are below this.
    pub width: usize,
    /// What is added to the code of an observed value: 1 where missing values come first.
    pub shift: u8,
    /// The code of a missing value. If none was seen in an ordered column, it is the median's.
    pub missing: u8,
}

/// The bins of each covariate, which a model keeps in order to code new rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Binning {
    schema: Schema,
    codings: Vec<Coding>,
    lanes: Vec<Lane>,
    ordered: usize,
}

validated!(Binning, |binning| {
    let Binning { schema, codings, lanes, ordered } = &binning;
    let codes_its_column = |(position, lane): (usize, &Lane)| match (
        codings.get(lane.column),
        schema.fields().get(lane.column).map(|field| &field.kind),
    ) {
        (Some(Coding::Ordered(cuts)), Some(_)) => {
            position < *ordered && lane.shift <= 1 && cuts.len() < MAX_BINS
        }
        (Some(Coding::Levels(codes)), Some(Kind::Categorical(levels))) => {
            position >= *ordered && codes.len() == levels.len()
        }
        _ => false,
    };
    codings.len() == schema.fields().len()
        && *ordered <= lanes.len()
        && lanes.len() <= 2 * codings.len()
        && lanes.iter().enumerate().all(codes_its_column)
});

impl Binning {
    /// The most covariates that trees accept.
    pub const MAX_COLUMNS: usize = 30_000;

    fn learn(x: &Covariates) -> Self {
        let learn =
            |column| learn_column(column, &x.schema().fields()[column].kind, &x.values(column));
        let (codings, lanes): (Vec<_>, Vec<_>) = (0..x.width()).into_par_iter().map(learn).unzip();
        let is_ordered = |lane: &Lane| matches!(codings[lane.column], Coding::Ordered(_));
        let (mut lanes, sets): (Vec<_>, Vec<_>) = lanes.into_iter().flatten().partition(is_ordered);
        let ordered = lanes.len();
        lanes.extend(sets);
        Self { schema: x.schema().clone(), codings, lanes, ordered }
    }

    /// The covariates that were binned.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The lanes, the ordered ones first. A constant covariate has none.
    pub fn lanes(&self) -> &[Lane] {
        &self.lanes
    }

    /// The number of lanes that are split at a threshold. The rest hold categories.
    pub fn ordered_lanes(&self) -> usize {
        self.ordered
    }

    /// The largest value whose code in an ordered lane is at most `code`, which may be infinite.
    /// `None` for a lane of categories.
    pub fn threshold(&self, lane: usize, code: u8) -> Option<f64> {
        let lane = self.lanes.get(lane)?;
        let Coding::Ordered(cuts) = &self.codings[lane.column] else { return None };
        let cut = |bin: u8| cuts.get(usize::from(bin)).copied().unwrap_or(f64::INFINITY);
        Some(code.checked_sub(lane.shift).map_or(f64::NEG_INFINITY, cut))
    }

    /// The code of one value, or of one level's position, in a lane.
    ///
    /// # Panics
    /// If there is no such lane or level.
    pub fn code(&self, lane: usize, value: f64) -> u8 {
        let lane = &self.lanes[lane];
        code(lane, &self.codings[lane.column], value)
    }

    /// Codes new rows.
    pub fn apply(self: &Arc<Self>, rows: impl Rows) -> Result<Arc<Binned>> {
        let x = rows.conform(&self.schema)?;
        Ok(match x.cached::<Binned>().filter(|source| Arc::ptr_eq(&source.binning, self)) {
            Some(source) => source.rows_of(&x),
            None => Arc::new(self.encode(&x)),
        })
    }

    fn encode(self: &Arc<Self>, x: &Covariates) -> Binned {
        const BLOCK: usize = 1024;
        let (stride, (source, subset)) = (self.lanes.len(), x.source());
        let mut codes = vec![0; x.rows() * stride + PADDING];
        let blocks = codes[..x.rows() * stride].par_chunks_mut(BLOCK * stride.max(1));
        blocks.enumerate().for_each(|(block, cells)| {
            for (position, lane) in self.lanes.iter().enumerate() {
                let (coding, values) = (&self.codings[lane.column], source.values(lane.column));
                for (row, cells) in (block * BLOCK..).zip(cells.chunks_exact_mut(stride)) {
                    cells[position] = code(lane, coding, values[subset.map_or(row, |s| s[row])]);
                }
            }
        });
        Binned { binning: Arc::clone(self), codes, rows: x.rows() }
    }
}

#[inline]
fn code(lane: &Lane, coding: &Coding, value: f64) -> u8 {
    match coding {
        _ if value.is_nan() => lane.missing,
        Coding::Ordered(cuts) => cuts.partition_point(|&cut| cut < value) as u8 + lane.shift,
        Coding::Levels(codes) => codes[value as usize],
    }
}

fn learn_column(column: usize, kind: &Kind, values: &[f64]) -> (Coding, Vec<Lane>) {
    let lane = |width, shift, missing: usize| Lane { column, width, shift, missing: missing as u8 };
    if let Kind::Categorical(levels) = kind
        && levels.len() > 2
    {
        let mut counts = vec![0_usize; levels.len()];
        values
            .iter()
            .filter(|value| !value.is_nan())
            .for_each(|&level| counts[level as usize] += 1);
        let mut by_count: Vec<_> = (0..levels.len()).collect();
        by_count.sort_by_key(|&level| std::cmp::Reverse(counts[level]));
        let mut codes = vec![0; levels.len()];
        for (rank, level) in by_count.into_iter().enumerate() {
            codes[level] = rank.min(MAX_BINS - 1) as u8;
        }
        let bins = levels.len().min(MAX_BINS);
        return (Coding::Levels(codes), vec![lane(bins + 1, 0, bins)]);
    }
    let (cuts, median) = cut_points(values);
    let (bins, missing) = (cuts.len() + 1, values.iter().filter(|value| value.is_nan()).count());
    let lanes = match (bins, missing) {
        (1, _) if missing == 0 || missing == values.len() => vec![],
        (_, 0) => vec![lane(bins, 0, cuts.partition_point(|&cut| cut < median))],
        (1, _) => vec![lane(2, 0, 1)],
        _ => vec![lane(bins + 1, 0, bins), lane(bins + 1, 1, 0)],
    };
    (Coding::Ordered(cuts), lanes)
}

/// Rows of covariates as codes, a byte for each [`Lane`].
#[derive(Debug)]
pub struct Binned {
    binning: Arc<Binning>,
    codes: Vec<u8>,
    rows: usize,
}

impl Binned {
    /// Bins covariates. Bins depend on no outcome, so subsets of a table, such as its folds and
    /// arms, reuse its bins; a subset of under an eighth of it gets finer ones of its own.
    pub fn of(x: &Covariates) -> Result<Arc<Self>> {
        check::within("covariates", x.width(), 0..=Binning::MAX_COLUMNS)?;
        let bin = |x: &Covariates| Arc::new(Binning::learn(x)).encode(x);
        if x.rows() * 8 < x.source().0.rows() {
            return Ok(Arc::new(bin(x)));
        }
        Ok(x.derived(bin).rows_of(x))
    }

    /// The rows of `x`, given that `self` codes the table that they come from.
    fn rows_of(self: Arc<Self>, x: &Covariates) -> Arc<Self> {
        let (_, Some(rows)) = x.source() else { return self };
        let mut codes = Vec::with_capacity(rows.len() * self.stride() + PADDING);
        rows.iter().for_each(|&row| codes.extend_from_slice(self.row(row)));
        codes.extend([0; PADDING]);
        Arc::new(Self { binning: Arc::clone(&self.binning), codes, rows: rows.len() })
    }

    /// The bins.
    pub fn binning(&self) -> &Arc<Binning> {
        &self.binning
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// One row's code in each lane.
    ///
    /// # Panics
    /// If there is no such row.
    #[inline]
    pub fn row(&self, row: usize) -> &[u8] {
        &self.codes[row * self.stride()..][..self.stride()]
    }

    #[inline]
    pub(crate) fn stride(&self) -> usize {
        self.binning.lanes.len()
    }

    /// Every row in turn, and then the padding.
    #[inline]
    pub(crate) fn codes(&self) -> &[u8] {
        &self.codes
    }
}
