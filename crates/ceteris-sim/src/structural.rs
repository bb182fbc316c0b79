//! Structural causal models, in a source population and a shifted target.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use ceteris_core::{Column, Covariates, Error, Generator, Result, Seed, check};
use ceteris_transport::SelectionDiagram;
use rayon::prelude::*;

use crate::{Deferred, check_size};

/// Takes the parents' columns and a row.
type Function = dyn Fn(&[&[f64]], usize, &mut Generator) -> f64 + Send + Sync;

#[derive(Clone)]
struct Mechanism {
    /// Positions of earlier variables, so the model has no cycle.
    parents: Vec<usize>,
    function: Arc<Function>,
}

#[derive(Clone)]
struct Variable {
    name: String,
    latent: bool,
    labels: Option<Vec<String>>,
    mechanism: Mechanism,
    in_target: Option<Mechanism>,
}

/// Variables that are each a function of earlier ones and of their own random numbers.
///
/// One seed gives each unit the same random numbers in every variant of a model, so samples under
/// two interventions are the same units' potential outcomes. A fault in the model's description is
/// reported when it is sampled or drawn.
///
/// ```
/// use ceteris_sim::StructuralModel;
/// use rand::RngExt;
///
/// let model = StructuralModel::new()
///     .variable("older", [], |[], rng| rng.random_bool(0.2).into())
///     .variable("ad", ["older"], |[older], rng| rng.random_bool(0.7 - 0.4 * older).into())
///     .variable("spend", ["older", "ad"], |[older, ad], rng| older * ad + rng.random::<f64>())
///     .in_target("older", [], |[], rng| rng.random_bool(0.8).into());
/// assert_eq!(model.diagram()?.differing_variables(), ["older"]);
///
/// let shown_to_all = model.target().intervene("ad", 1.0).sample(10_000, 7)?;
/// let mean = shown_to_all.column("spend")?.iter().sum::<f64>() / 10_000.0;
/// assert!((mean - 1.3).abs() < 0.02);
/// # Ok::<(), ceteris_core::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct StructuralModel {
    variables: Vec<Variable>,
    positions: HashMap<String, usize>,
    fault: Option<Deferred>,
}

impl StructuralModel {
    /// A model without variables.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a variable, whose `mechanism` gets the values of `parents` in that order.
    pub fn variable<const N: usize>(
        self,
        name: &str,
        parents: [&str; N],
        mechanism: impl Fn([f64; N], &mut Generator) -> f64 + Send + Sync + 'static,
    ) -> Self {
        self.edit(|model| {
            let position = model.variables.len();
            let mechanism = model.mechanism(position, parents, mechanism)?;
            if model.positions.insert(name.into(), position).is_some() {
                return Err(Error::column(name, "is defined twice"));
            }
            let name = name.into();
            let variable =
                Variable { name, latent: false, labels: None, mechanism, in_target: None };
            model.variables.push(variable);
            Ok(())
        })
    }

    /// Hides a variable: samples leave it out, and the diagram shows the confounding it causes.
    pub fn latent(self, name: &str) -> Self {
        self.edit(|model| model.find_mut(name).map(|variable| variable.latent = true))
    }

    /// Makes a variable categorical in samples. Its values are positions among these labels.
    pub fn labels(self, name: &str, labels: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let labels = Some(labels.into_iter().map(Into::into).collect());
        self.edit(|model| model.find_mut(name).map(|variable| variable.labels = labels))
    }

    /// Gives a variable another mechanism in the [`target`](Self::target) population. Its parents
    /// there may be any earlier variables.
    pub fn in_target<const N: usize>(
        self,
        name: &str,
        parents: [&str; N],
        mechanism: impl Fn([f64; N], &mut Generator) -> f64 + Send + Sync + 'static,
    ) -> Self {
        self.edit(|model| {
            let mechanism = model.mechanism(model.find(name)?, parents, mechanism)?;
            model.find_mut(name).map(|variable| variable.in_target = Some(mechanism))
        })
    }

    /// The model of the target population alone.
    pub fn target(&self) -> Self {
        let mut model = self.clone();
        for variable in &mut model.variables {
            if let Some(mechanism) = variable.in_target.take() {
                variable.mechanism = mechanism;
            }
        }
        model
    }

    /// The model under do(`name` = `value`), in both populations.
    pub fn intervene(&self, name: &str, value: f64) -> Self {
        self.under_policy(name, [], move |[], _| value)
    }

    /// The model in which `policy` sets a variable, in both populations: at random, as in an
    /// experiment, or by a rule that looks at earlier variables.
    pub fn under_policy<const N: usize>(
        &self,
        name: &str,
        parents: [&str; N],
        policy: impl Fn([f64; N], &mut Generator) -> f64 + Send + Sync + 'static,
    ) -> Self {
        self.clone().edit(|model| {
            let policy = model.mechanism(model.find(name)?, parents, policy)?;
            let variable = model.find_mut(name)?;
            (variable.mechanism, variable.in_target) = (policy, None);
            Ok(())
        })
    }

    /// Draws the observed variables for `rows` units of the source population.
    pub fn sample(&self, rows: usize, seed: impl Into<Seed>) -> Result<Covariates> {
        let (variables, seed) = (self.checked()?, seed.into());
        check_size(rows, variables.len())?;
        let mut columns: Vec<Vec<f64>> = Vec::new();
        for Variable { name, mechanism: Mechanism { parents, function }, .. } in variables {
            let parents: Vec<_> = parents.iter().map(|&parent| &columns[parent][..]).collect();
            let seed = seed.derive(name, 0);
            let value = |row| function(&parents, row, &mut seed.derive("unit", row).generator());
            let values: Vec<_> = (0..rows).into_par_iter().with_min_len(4096).map(value).collect();
            check::finite(name, &values)?;
            columns.push(values);
        }
        let observed = variables.iter().zip(columns).filter(|(variable, _)| !variable.latent);
        let column = |(variable, values): (&Variable, _)| {
            crate::population::column(&variable.name, variable.labels.as_deref(), values)
        };
        Covariates::new(observed.map(column).collect::<Result<Vec<Column>>>()?)
    }

    /// The model's selection diagram. A selection node `S_NAME` points at each shifted variable,
    /// unless it gains parents in the target and so is rewired.
    pub fn diagram(&self) -> Result<SelectionDiagram> {
        let name_of = |&position: &usize| self.variables[position].name.as_str();
        let mut diagram = SelectionDiagram::builder();
        for Variable { name, latent, mechanism, in_target, .. } in self.checked()? {
            diagram = if *latent { diagram.latent(name) } else { diagram.variable(name) };
            for parent in &mechanism.parents {
                diagram = diagram.edge(name_of(parent), name);
            }
            let Some(Mechanism { parents, .. }) = in_target else { continue };
            diagram = if parents.iter().all(|parent| mechanism.parents.contains(parent)) {
                diagram.selection(&format!("S_{name}"), name)
            } else {
                diagram.target_parents(name, parents.iter().map(name_of))
            };
        }
        diagram.build()
    }

    fn edit(mut self, change: impl FnOnce(&mut Self) -> Result<()>) -> Self {
        if self.fault.is_none() {
            self.fault = change(&mut self).err().map(Deferred::from);
        }
        self
    }

    fn checked(&self) -> Result<&[Variable]> {
        self.fault.as_ref().map_or(Ok(&self.variables), |fault| Err(fault.into()))
    }

    fn find(&self, name: &str) -> Result<usize> {
        self.positions.get(name).copied().ok_or_else(|| {
            let known = check::list(self.variables.iter().map(|variable| &variable.name));
            Error::column(name, format!("is not among the variables defined so far: {known}"))
        })
    }

    fn find_mut(&mut self, name: &str) -> Result<&mut Variable> {
        self.find(name).map(|position| &mut self.variables[position])
    }

    fn mechanism<const N: usize>(
        &self,
        child: usize,
        parents: [&str; N],
        function: impl Fn([f64; N], &mut Generator) -> f64 + Send + Sync + 'static,
    ) -> Result<Mechanism> {
        let earlier = |name: &&str| match self.find(name)? {
            position if position < child => Ok(position),
            _ => Err(Error::column(*name, "must be defined before the variables it causes")),
        };
        Ok(Mechanism {
            parents: parents.iter().map(earlier).collect::<Result<_>>()?,
            function: Arc::new(move |columns, row, rng| {
                function(std::array::from_fn(|parent| columns[parent][row]), rng)
            }),
        })
    }
}

impl fmt::Debug for StructuralModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let diagram = self.diagram().map(|diagram| diagram.to_string());
        f.debug_tuple("StructuralModel").field(&diagram).finish()
    }
}
