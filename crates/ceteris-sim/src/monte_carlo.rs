//! Repeating an experiment in parallel, reproducibly.

use ceteris_core::{Context, Error, Result, check, context_setters};
use rayon::prelude::*;

use crate::Failures;

/// Runs an estimator on many simulated studies.
///
/// Runs with one seed see the same studies, so estimators are compared on equal terms. A
/// replication that returns an error is counted as a failure; a run fails only if all of them do.
#[derive(Clone, Debug)]
#[must_use]
pub struct MonteCarlo {
    replications: usize,
    pub(crate) level: f64,
    pub(crate) test_rows: usize,
    pub(crate) context: Context,
}

/// What the replications of [`MonteCarlo::replicate`] returned.
#[derive(Clone, Debug)]
pub struct Runs<T> {
    /// The results of those that succeeded, in order.
    pub values: Vec<T>,
    /// The others.
    pub failures: Failures,
}

impl MonteCarlo {
    /// A run of this many replications, at least two.
    pub fn new(replications: usize) -> Self {
        Self { replications, level: 0.95, test_rows: 10_000, context: Context::default() }
    }

    /// Sets the level of the intervals that are made from standard errors (default 0.95).
    pub fn level(self, level: f64) -> Self {
        Self { level, ..self }
    }

    /// Sets the number of units that conditional effects are tested on (default 10,000).
    pub fn test_rows(self, test_rows: usize) -> Self {
        Self { test_rows, ..self }
    }

    context_setters!();

    /// Collects whatever `replication` computes. It must draw randomness only from its context.
    pub fn replicate<T: Send>(
        &self,
        replication: impl Fn(&Context) -> Result<T> + Sync,
    ) -> Result<Runs<T>> {
        let mut values = Vec::new();
        let failures = self.for_each(replication, |value| values.push(value))?;
        Ok(Runs { values, failures })
    }

    /// Hands each result to `keep` in order, holding only a batch of them at a time.
    pub(crate) fn for_each<T: Send>(
        &self,
        replication: impl Fn(&Context) -> Result<T> + Sync,
        mut keep: impl FnMut(T),
    ) -> Result<Failures> {
        check::within("replications", self.replications, 2..=100_000_000)?;
        let task = self.context.task("replications", self.replications);
        let one = |index| match replication(&self.context.stage("replication", index)) {
            Err(Error::Cancelled) => Err(Error::Cancelled),
            result => task.advance(1).map(|()| result),
        };
        let (batch, mut failures) = (32 * rayon::current_num_threads(), Failures::default());
        let mut first_error = None;
        for start in (0..self.replications).step_by(batch) {
            let indices = start..self.replications.min(start + batch);
            for result in indices.into_par_iter().map(one).collect::<Result<Vec<_>>>()? {
                match result {
                    Ok(value) => keep(value),
                    Err(error) => {
                        failures.count += 1;
                        first_error.get_or_insert(error);
                    }
                }
            }
        }
        match first_error {
            Some(error) if failures.count == self.replications => Err(error),
            error => Ok(Failures { first: error.map(|error| error.to_string()), ..failures }),
        }
    }
}
