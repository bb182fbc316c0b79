//! Probability tables with named axes and levels.

use std::collections::HashSet;
use std::fmt;

use ceteris_core::{TextTable, check};
use ndarray::{ArrayD, ArrayViewD, Dimension};
use serde::Serialize;

use super::factor::within_cell_limit;
use crate::names::owned;
use crate::{Error, Result};

/// A joint or conditional distribution of discrete variables.
///
/// ```
/// use ceteris_transport::ProbabilityTable;
///
/// let ad_given_age = ProbabilityTable::new(
///     &[("age", &["young", "old"]), ("ad", &["video", "print"])],
///     [0.8, 0.2, 0.3, 0.7],
/// )?;
/// assert_eq!(ad_given_age.get(&[("ad", "video"), ("age", "old")])?, 0.3);
/// # Ok::<(), ceteris_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ProbabilityTable {
    pub(super) axes: Vec<(String, Vec<String>)>,
    pub(super) values: ArrayD<f64>,
}

impl ProbabilityTable {
    /// A table over `axes`, each a variable and its levels. The last axis runs fastest in `values`.
    ///
    /// Levels are matched across tables and samples by their text; the number `1.0` in a sample is
    /// the level `"1"`.
    ///
    /// # Errors
    /// If a variable or a level is repeated, the number of values is wrong, or a value is not
    /// between 0 and 1.
    pub fn new(axes: &[(&str, &[&str])], values: impl IntoIterator<Item = f64>) -> Result<Self> {
        Self::checked(
            axes.iter().map(|&(name, levels)| (name.to_owned(), owned(levels))).collect(),
            values,
        )
    }

    /// As [`new`](Self::new), given each variable's number of levels. They are `"0"`, `"1"` and so on.
    pub fn numbered(axes: &[(&str, usize)], values: impl IntoIterator<Item = f64>) -> Result<Self> {
        within_cell_limit(axes.iter().map(|&(_, count)| count.max(1)))?;
        let axis = |&(name, count): &(&str, usize)| {
            (name.to_owned(), (0..count).map(|i| i.to_string()).collect())
        };
        Self::checked(axes.iter().map(axis).collect(), values)
    }

    /// The table of a deterministic policy, which sets the last axis to the level that `choose`
    /// returns for the levels of the others.
    ///
    /// ```
    /// use ceteris_transport::ProbabilityTable;
    ///
    /// let axes: &[(&str, &[&str])] = &[("risk", &["low", "high"]), ("drug", &["no", "yes"])];
    /// let rule = ProbabilityTable::rule(axes, |risk| if risk == ["high"] { "yes" } else { "no" })?;
    /// assert_eq!(rule, ProbabilityTable::new(axes, [1.0, 0.0, 0.0, 1.0])?);
    /// # Ok::<(), ceteris_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`new`](Self::new), and if `choose` returns something that is not a level.
    pub fn rule<S: AsRef<str>>(
        axes: &[(&str, &[&str])],
        choose: impl Fn(&[&str]) -> S,
    ) -> Result<Self> {
        let Some(((variable, levels), inputs)) = axes.split_last() else {
            return Err(Error::setting("axes", "a rule needs a variable to set"));
        };
        within_cell_limit(axes.iter().map(|(_, levels)| levels.len().max(1)))?;
        let mut values = Vec::new();
        for cell in
            ndarray::indices(inputs.iter().map(|(_, levels)| levels.len()).collect::<Vec<_>>())
        {
            let seen: Vec<&str> =
                inputs.iter().zip(cell.slice()).map(|((_, levels), &i)| levels[i]).collect();
            let chosen = position(variable, *levels, choose(&seen).as_ref())?;
            values.extend((0..levels.len()).map(|level| f64::from(level == chosen)));
        }
        Self::new(axes, values)
    }

    fn checked(
        axes: Vec<(String, Vec<String>)>,
        values: impl IntoIterator<Item = f64>,
    ) -> Result<Self> {
        let mut names = HashSet::new();
        for (name, levels) in &axes {
            if !names.insert(name) {
                return Err(Error::column(name, "is an axis of the table twice"));
            }
            if levels.is_empty() || levels.iter().collect::<HashSet<_>>().len() < levels.len() {
                return Err(Error::column(name, "needs at least one level, and no level twice"));
            }
        }
        let shape: Vec<usize> = axes.iter().map(|(_, levels)| levels.len()).collect();
        let cells = within_cell_limit(shape.iter().copied())?;
        let values: Vec<f64> = values.into_iter().take(cells + 1).collect();
        let over = check::list(axes.iter().map(|(name, _)| name));
        if let Some(value) =
            values.iter().find(|value| !(0.0..=1.0 + super::TOLERANCE).contains(*value))
        {
            return Err(Error::setting(
                "values",
                format!("{value}, in the table of {over}, is not a probability"),
            ));
        }
        let values = ArrayD::from_shape_vec(shape, values).map_err(|_| {
            Error::setting("values", format!("the table of {over} needs exactly {cells} values"))
        })?;
        Ok(Self { axes, values })
    }

    /// The variables, in the order of the axes.
    pub fn variables(&self) -> Vec<&str> {
        self.axes.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// The levels of `variable`, or an error if it is not an axis.
    pub fn levels(&self, variable: &str) -> Result<&[String]> {
        Ok(&self.axes[self.axis(variable)?].1)
    }

    /// The probabilities.
    pub fn values(&self) -> ArrayViewD<'_, f64> {
        self.values.view()
    }

    /// The probability in one cell, given as a level for each variable in any order.
    ///
    /// # Errors
    /// If a variable or a level is unknown, or a variable is not given exactly once.
    pub fn get(&self, cell: &[(&str, &str)]) -> Result<f64> {
        let mut index = vec![None; self.axes.len()];
        for &(variable, level) in cell {
            let axis = self.axis(variable)?;
            index[axis] = Some(position(variable, &self.axes[axis].1, level)?);
        }
        match index.into_iter().collect::<Option<Vec<usize>>>() {
            Some(index) if index.len() == cell.len() => Ok(self.values[index.as_slice()]),
            _ => Err(Error::setting(
                "cell",
                format!("give one level for each of {}", check::list(self.variables())),
            )),
        }
    }

    pub(super) fn axis(&self, variable: &str) -> Result<usize> {
        self.axes.iter().position(|(name, _)| name == variable).ok_or_else(|| {
            Error::column(
                variable,
                format!("is not in the table of {}", check::list(self.variables())),
            )
        })
    }
}

/// Where `level` stands among the `levels` of `variable`.
pub(super) fn position(
    variable: &str,
    levels: impl IntoIterator<Item: AsRef<str>> + Copy,
    level: &str,
) -> Result<usize> {
    levels.into_iter().position(|own| own.as_ref() == level).ok_or_else(|| {
        Error::column(
            variable,
            format!("has no level `{level}`, only {}", check::list(owned(levels))),
        )
    })
}

impl fmt::Display for ProbabilityTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = f.precision().unwrap_or(4);
        let mut table = TextTable::new(self.variables().into_iter().chain(["probability"]));
        for (cell, value) in self.values.indexed_iter() {
            let levels =
                self.axes.iter().zip(cell.slice()).map(|((_, levels), &i)| levels[i].clone());
            table.row(levels.chain([format!("{value:.decimals$}")]));
        }
        write!(f, "{table}")
    }
}
