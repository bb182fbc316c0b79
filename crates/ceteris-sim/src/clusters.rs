//! Groups of simulated rows that are assigned together.

use std::ops::RangeInclusive;

use ceteris_core::{Error, Generator, Result, Schema, check};
use rand::RngExt;

#[derive(Clone, Debug)]
enum Size {
    Uniform(RangeInclusive<usize>),
    Covariate(String),
}

/// Rows that share an arm, part of their noise, and some covariates.
#[derive(Clone, Debug)]
#[must_use]
pub struct Clusters {
    size: Size,
    pub(crate) correlation: f64,
    shared: Vec<String>,
}

impl Clusters {
    /// Clusters whose sizes are equally likely to be any in this range.
    pub fn of_size(sizes: RangeInclusive<usize>) -> Self {
        Self { size: Size::Uniform(sizes), correlation: 0.0, shared: Vec::new() }
    }

    /// Clusters whose size is this covariate, which their members share.
    pub fn sized_by(covariate: &str) -> Self {
        Self { size: Size::Covariate(covariate.into()), ..Self::of_size(1..=1) }
            .sharing([covariate])
    }

    /// Sets the correlation between two members' shocks (default 0).
    pub fn correlation(self, correlation: f64) -> Self {
        Self { correlation, ..self }
    }

    /// Gives every member the first one's values of these covariates.
    pub fn sharing(mut self, covariates: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.shared.extend(covariates.into_iter().map(Into::into));
        self
    }

    /// Checks the settings, and finds the shared columns.
    pub(crate) fn shared_columns(&self, schema: &Schema) -> Result<Vec<usize>> {
        check::within("correlation", self.correlation, 0.0..=1.0)?;
        self.shared.iter().map(|name| schema.position(name)).collect()
    }

    /// The size of the cluster whose first member is `first`.
    pub(crate) fn size(
        &self,
        schema: &Schema,
        first: &[f64],
        rng: &mut Generator,
    ) -> Result<usize> {
        let size = match &self.size {
            Size::Uniform(sizes) if sizes.is_empty() || sizes.contains(&0) => 0,
            Size::Uniform(sizes) => rng.random_range(sizes.clone()),
            Size::Covariate(name) => first[schema.position(name)?] as usize,
        };
        if size > 0 { Ok(size) } else { Err(Error::setting("clusters", "sizes must be 1 or more")) }
    }
}
