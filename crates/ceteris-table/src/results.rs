//! Results as tables.

use ceteris_core::{
    Covariates, Effects, Estimate, Estimates, Field, HeldOutEffects, Interval, Kind,
};

use crate::Table;
use crate::values::Values;

/// A row for each estimate: `label`, `estimate`, `std_error`, the 95% interval's `lower` and
/// `upper`, `p_value` and `caution`. A row with a caution has no interval or p-value.
impl From<&Estimates> for Table {
    fn from(estimates: &Estimates) -> Self {
        let column = |figure: fn(Estimate) -> f64| {
            Values::Numbers(estimates.iter().map(|(_, estimate)| figure(estimate)).collect())
        };
        let intervals: Vec<_> = estimates.intervals().collect();
        // A p-value is withheld with its interval.
        let trusted = |figure: fn(Estimate, Interval) -> f64| {
            let cell = |((_, estimate), interval): (_, &Option<_>)| {
                interval.map_or(f64::NAN, |interval| figure(estimate, interval))
            };
            Values::Numbers(estimates.iter().zip(&intervals).map(cell).collect())
        };
        let cautions = estimates.cautions().iter().map(|caution| caution.as_deref().unwrap_or(""));
        let columns = [
            ("label", Values::Labels(estimates.labels().iter().collect())),
            ("estimate", column(|estimate| estimate.value)),
            ("std_error", column(|estimate| estimate.std_error)),
            ("lower", trusted(|_, interval| interval.lower)),
            ("upper", trusted(|_, interval| interval.upper)),
            ("p_value", trusted(|estimate, _| estimate.p_value())),
            ("caution", Values::Labels(cautions.collect())),
        ];
        Self::assemble(columns.map(|(name, values)| (name.to_owned(), values)), None)
    }
}

/// A column `effect_LABEL` for each treatment.
impl From<&Effects> for Table {
    fn from(effects: &Effects) -> Self {
        let values = effects.values();
        let names = effects.arms().treatments().iter().map(|label| format!("effect_{label}"));
        let columns = values.columns().into_iter().map(|column| Values::Numbers(column.to_vec()));
        Self::assemble(names.zip(columns), None)
    }
}

/// A column `effect_LABEL` for each treatment.
impl From<&HeldOutEffects> for Table {
    fn from(effects: &HeldOutEffects) -> Self {
        Self::from(&**effects)
    }
}

impl From<&Covariates> for Table {
    fn from(covariates: &Covariates) -> Self {
        let column = |(index, Field { name, kind }): (usize, &Field)| {
            let values = covariates.values(index);
            let values = match kind {
                Kind::Numeric => Values::Numbers(values.into_owned()),
                Kind::Categorical(levels) => {
                    let label =
                        |&code: &f64| if code.is_nan() { "" } else { &levels[code as usize] };
                    Values::Labels(values.iter().map(label).collect())
                }
            };
            (name.clone(), values)
        };
        Self::assemble(covariates.schema().fields().iter().enumerate().map(column), None)
    }
}
