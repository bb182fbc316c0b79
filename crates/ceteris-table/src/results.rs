//! Results as tables, and predicting a file.

use std::path::Path;

use ceteris_core::{
    Covariates, EffectModel, Effects, Estimate, Estimates, Field, HeldOutEffects, Kind, Result,
};

use crate::values::Values;
use crate::{Csv, Table};

/// A row for each estimate: `label`, `estimate`, `std_error`, the 95% interval's `lower` and
/// `upper`, and `p_value`.
impl From<&Estimates> for Table {
    fn from(estimates: &Estimates) -> Self {
        let column = |figure: fn(Estimate) -> f64| {
            Values::Numbers(estimates.iter().map(|(_, estimate)| figure(estimate)).collect())
        };
        let columns = [
            ("label", Values::Labels(estimates.labels().iter().collect())),
            ("estimate", column(|estimate| estimate.value)),
            ("std_error", column(|estimate| estimate.std_error)),
            ("lower", column(|estimate| estimate.interval().lower)),
            ("upper", column(|estimate| estimate.interval().upper)),
            ("p_value", column(|estimate| estimate.p_value())),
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

impl Csv {
    /// Writes each row's predicted effects beside its columns in `keep`, such as an identifier,
    /// and returns the number of rows. Memory does not grow with the file.
    pub fn predict(
        &self,
        model: &impl EffectModel,
        input: impl AsRef<Path>,
        output: impl AsRef<Path>,
        keep: &[&str],
    ) -> Result<usize> {
        const CELLS: usize = 1 << 20;
        let needed = model.schema().names().chain(keep.iter().copied());
        let rows = CELLS.div_ceil(1 + model.schema().fields().len() + keep.len());
        let chunks = self.clone().columns(needed).chunks(input, rows)?;
        let predict = |chunk: Table| chunk.select(keep)?.with_columns(&model.predict(&chunk)?);
        Table::write_csv_chunks(output, chunks.map(|chunk| predict(chunk?)))
    }
}
