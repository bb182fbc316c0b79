//! Equivalence tests of a reweighted trial against the population's own outcomes.

use std::fmt;

use ceteris_core::{Error, Estimate, Result, TextTable, check, decimals_for, format_p_value};
use serde::{Deserialize, Serialize};

const LEVEL: f64 = 0.05;

/// The answer of a [`Placebo`] test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Agreement {
    /// The difference is shown to lie within the margin.
    Equivalent,
    /// It is not shown to be within the margin, and it is shown not to be zero.
    Different,
    /// Neither is shown, or the standard error cannot be trusted.
    TooImprecise,
}

impl fmt::Display for Agreement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Equivalent => "equivalent",
            Self::Different => "different",
            Self::TooImprecise => "too imprecise",
        })
    }
}

/// Two one-sided tests that the target's mean outcome under one arm is within a margin of the
/// reweighted trial's. The burden of proof is on equivalence, so a small sample cannot pass.
///
/// A pass says nothing about the other arms, whose outcomes the target does not show, and biases
/// can cancel. It is needed for trusting the effect, and is not enough.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placebo {
    arm: String,
    difference: Estimate,
    margin: f64,
    level: f64,
    /// Against a difference of the margin or more.
    p_equivalent: f64,
    /// Against no difference.
    p_different: f64,
    caution: Option<String>,
}

impl Placebo {
    pub(super) fn new(
        arm: &str,
        difference: Estimate,
        margin: f64,
        caution: Option<String>,
    ) -> Result<Self> {
        if !(margin > 0.0 && margin.is_finite()) {
            return Err(Error::setting(
                "margin",
                format!("must be a positive number, not {margin}"),
            ));
        }
        let slack = Estimate { value: margin - difference.value.abs(), ..difference };
        let (p_equivalent, p_different) = (1.0 - chance_above_zero(slack), difference.p_value());
        Ok(Self {
            arm: arm.into(),
            difference,
            margin,
            level: LEVEL,
            p_equivalent,
            p_different,
            caution,
        })
    }

    /// The same test at another level than 0.05.
    pub fn at_level(self, level: f64) -> Result<Self> {
        check::within("level", level, 1e-12..=0.49)?;
        Ok(Self { level, ..self })
    }

    /// The target's observed mean less the reweighted trial's.
    pub fn difference(&self) -> Estimate {
        self.difference
    }

    /// The p-value against a difference of the margin or more. A small one shows equivalence.
    pub fn p_value(&self) -> f64 {
        self.p_equivalent
    }

    /// The smallest margin at which this test, taken alone, would pass.
    pub fn smallest_margin(&self) -> f64 {
        let bounds = self.difference.interval_at(1.0 - 2.0 * self.level);
        bounds.map_or(f64::INFINITY, |bounds| bounds.upper.max(-bounds.lower))
    }

    /// Equivalent, different, or too imprecise to say.
    pub fn agreement(&self) -> Agreement {
        match self.caution {
            None if self.p_equivalent < self.level => Agreement::Equivalent,
            None if self.p_different < self.level => Agreement::Different,
            _ => Agreement::TooImprecise,
        }
    }
}

/// The distribution function of an estimate's t statistic.
pub(super) fn chance_above_zero(estimate: Estimate) -> f64 {
    let tail = estimate.p_value() / 2.0;
    if estimate.value > 0.0 { 1.0 - tail } else { tail }
}

/// Placebo tests of several subgroups or outcomes, with Benjamini and Hochberg's adjustment for the
/// false discovery rate. Prints as a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placebos(Vec<(String, Placebo)>);

impl Placebos {
    /// Adjusts the p-values of labelled tests, both of equivalence and of a difference.
    pub fn new(tests: impl IntoIterator<Item = (impl Into<String>, Placebo)>) -> Self {
        let mut tests: Vec<_> =
            tests.into_iter().map(|(label, test)| (label.into(), test)).collect();
        adjust(tests.iter_mut().map(|(_, test)| &mut test.p_equivalent).collect());
        adjust(tests.iter_mut().map(|(_, test)| &mut test.p_different).collect());
        Self(tests)
    }

    /// Each label with its adjusted test.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Placebo)> {
        self.0.iter().map(|(label, test)| (label.as_str(), test))
    }

    /// The adjusted test with this label.
    pub fn get(&self, label: &str) -> Result<&Placebo> {
        labelled(self.iter(), label)
    }
}

/// The item with this label.
pub(super) fn labelled<'a, T>(items: impl Iterator<Item = (&'a str, T)>, label: &str) -> Result<T> {
    let mut others = Vec::new();
    for (own, item) in items {
        if own == label {
            return Ok(item);
        }
        others.push(own);
    }
    Err(Error::setting("label", format!("`{label}` is not one of {}", check::list(others))))
}

fn adjust(mut p_values: Vec<&mut f64>) {
    p_values.sort_by(|a, b| a.total_cmp(b));
    let (count, mut least) = (p_values.len() as f64, 1.0_f64);
    for (below, p) in p_values.into_iter().enumerate().rev() {
        least = least.min(*p * count / (below + 1) as f64);
        *p = least;
    }
}

fn write_table<'a>(
    f: &mut fmt::Formatter<'_>,
    tests: impl Iterator<Item = (&'a str, &'a Placebo)>,
) -> fmt::Result {
    let header = ["placebo test", "target less trial", "std. error", "margin", "p-value", "answer"];
    let (mut table, mut passed) = (TextTable::new(header), false);
    for (label, test) in tests {
        let Estimate { value, std_error, .. } = test.difference;
        let decimals = f.precision().unwrap_or_else(|| decimals_for(std_error));
        let [value, error, margin] =
            [value, std_error, test.margin].map(|x| format!("{x:.decimals$}"));
        let answer = match &test.caution {
            Some(caution) => format!("unreliable: {caution}"),
            None => test.agreement().to_string(),
        };
        table.row([label.to_owned(), value, error, margin, format_p_value(test.p_value()), answer]);
        passed |= test.agreement() == Agreement::Equivalent;
    }
    write!(f, "{table}")?;
    if passed {
        write!(
            f,
            "\nA pass says nothing about outcomes under the arms that the target did not get."
        )?;
    }
    Ok(())
}

impl fmt::Display for Placebo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_table(f, std::iter::once((self.arm.as_str(), self)))
    }
}

impl fmt::Display for Placebos {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_table(f, self.iter())
    }
}
