//! Estimation of a mean by iterated regression, for continuous and many-valued variables.
//!
//! The outcome's term becomes a regression. Each summed variable is then removed, last first: by
//! regressing the current function on the variable's conditions, by adding up its few levels, or by
//! Monte Carlo draws from its sample.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};

use ceteris_core::{Context, Estimates, Groups, Learner, Predictor, Rows, Sample, gather};

use super::bootstrap::{Design, cells, label};
use super::function::{Frame, Function};
use super::grid::empty_cell;
use super::inputs::Matched;
use super::scales::Scales;
use super::{Bootstrap, Observations, Samples};
use crate::formula::expression::{Id, Node, Origin, Term, ascending};
use crate::graph::Var;
use crate::names::quoted;
use crate::{Error, Formula, Result};

/// The most fitted models that one row may pass through.
const MAX_COST: usize = 4_096;

impl Formula {
    /// Estimates the mean of a numeric outcome, at each value of what the query sets or is given,
    /// with `learner` in place of counting. Any variable may be continuous.
    ///
    /// It covers adjustment, reweighting, front-door and sequential formulas, and policies over
    /// discrete variables. A separate model is fitted for each level of a discrete treatment or
    /// condition. Choose the values of a continuous one with [`at`](crate::Inputs::at). The
    /// estimates are labelled like `X = 1`, or by the outcome's name if nothing is set or given.
    ///
    /// Every replicate of the bootstrap refits the models. The intervals allow for sampling in
    /// each dataset, but not for the learner's bias.
    ///
    /// # Errors
    /// If the formula has another shape, the query has several outcomes, an input is missing, a
    /// model is needed for a category it never saw, or the learner fails.
    pub fn estimate_mean(
        &self,
        samples: &Samples,
        learner: &impl Learner,
        bootstrap: &Bootstrap,
    ) -> Result<Estimates> {
        let &[outcome] = self.question.outcome.as_slice() else {
            return Err(Error::Design("a mean needs a query with one outcome".into()));
        };
        if let Some(&v) = self.idle().first() {
            return Err(unsupported(format!(
                "it holds for any value of {}",
                quoted(self.names.name(v))
            )));
        }
        let inputs = samples.matched(self)?;
        let designs =
            inputs.data.iter().map(|supplied| supplied.design()).collect::<Result<Vec<_>>>()?;
        let scales = Scales::new(self, &inputs)?;
        scales.require_numeric(outcome)?;

        let conditions: Vec<Var> = self.question.conditions().collect();
        let settings = conditions
            .iter()
            .map(|&v| scales.settings(v, inputs.chosen(v)))
            .collect::<Result<Vec<_>>>()?;
        let axis = |(&v, values): (&Var, &Vec<(String, f64)>)| {
            (self.names.name(v).to_owned(), values.iter().map(|(label, _)| label.clone()).collect())
        };
        let axes: Vec<_> = conditions.iter().zip(&settings).map(axis).collect();
        let cells: Vec<Vec<usize>> = cells(settings.iter().map(Vec::len).collect())?.collect();
        let labels = cells.iter().map(|cell| {
            if cell.is_empty() { self.names.name(outcome).into() } else { label(&axes, cell) }
        });

        bootstrap.run(
            format!("mean under {}", self.query),
            labels.collect(),
            &designs,
            |weights, context| {
                let (formula, fits) = (self, Cell::new(0));
                let frames = scales.frames();
                let fitter = Fitter {
                    formula,
                    inputs: &inputs,
                    scales: &scales,
                    frames,
                    designs: &designs,
                    weights,
                    learner,
                    context,
                    fits,
                };
                let mean = |cell: &Vec<usize>| {
                    let values = settings.iter().zip(cell).map(|(values, &level)| values[level].1);
                    fitter.mean(&Scope {
                        outcome: Some(outcome),
                        fixed: conditions.iter().copied().zip(values).collect(),
                    })
                };
                cells.iter().map(mean).collect()
            },
        )
    }
}

fn unsupported(because: String) -> Error {
    Error::Design(format!(
        "this formula cannot be estimated by regression, because {because}; \
         group the variables into levels and use `estimate`"
    ))
}

/// The query's variables that no enclosing sum hides.
#[derive(Clone)]
struct Scope {
    outcome: Option<Var>,
    fixed: BTreeMap<Var, f64>,
}

/// One pass over the formula, with one set of weights.
struct Fitter<'a, L> {
    formula: &'a Formula,
    inputs: &'a Matched<'a, Observations>,
    scales: &'a Scales<'a>,
    frames: Vec<Frame>,
    designs: &'a [Design],
    weights: &'a [Vec<f64>],
    learner: &'a L,
    context: &'a Context,
    fits: Cell<usize>,
}

impl<L: Learner> Fitter<'_, L> {
    fn mean(&self, scope: &Scope) -> Result<f64> {
        let root = self.formula.root();
        let Node::Quotient { numerator, denominator } = self.formula.expressions.node(root) else {
            return self.reduce(&[], &[root], scope)?.value();
        };
        let total = self.reduce(&[], numerator, scope)?.value()?;
        match self.reduce(&[], denominator, scope)?.value()? {
            probability if probability > 0.0 => Ok(total / probability),
            _ => Err(Error::Overlap(format!(
                "the data give probability zero to {}",
                super::grid::describe(self.scales.cell(scope.fixed.clone()))
            ))),
        }
    }

    fn next_context(&self) -> Context {
        self.context.stage("fit", self.fits.replace(self.fits.get() + 1))
    }

    fn name(&self, v: Var) -> String {
        quoted(self.formula.names.name(v))
    }

    /// The sum of a product, with the outcome's term replaced by its mean.
    fn reduce(&self, over: &[Var], factors: &[Id], outer: &Scope) -> Result<Function<'_>> {
        let mut scope = outer.clone();
        scope.fixed.retain(|v, _| !over.contains(v));
        scope.outcome = scope.outcome.filter(|v| !over.contains(v));
        let (mut functions, mut terms) = (Vec::new(), Vec::new());
        for &id in factors {
            match self.formula.expressions.node(id) {
                Node::Term(term) if term.given.iter().any(|&v| Some(v) == scope.outcome) => {
                    return Err(unsupported("it conditions on the outcome".into()));
                }
                Node::Term(term) if over.contains(&term.head) => terms.push(term),
                Node::Term(term) if Some(term.head) == scope.outcome => {
                    functions.push(self.expectation(term, &scope)?)
                }
                Node::Term(term) => match scope.fixed.get(&term.head) {
                    Some(&level) if self.scales.levels(term.head).is_some() => {
                        functions.insert(0, self.probability(term, level, &scope)?);
                    }
                    _ => {
                        return Err(unsupported(format!(
                            "it needs the density of {}",
                            self.name(term.head)
                        )));
                    }
                },
                Node::Sum { over, body } => functions.push(self.reduce(over, body, &scope)?),
                Node::Quotient { .. } => {
                    return Err(unsupported("it has a ratio inside a product".into()));
                }
            }
        }
        let mut function = Function::product(functions);
        terms.sort_by_key(|term| self.formula.question.graph.rank(term.head));
        while !terms.is_empty() {
            function = self.remove_last(&mut terms, function, &scope)?;
            if function.cost > MAX_COST {
                return Err(unsupported("its sums are nested too deeply".into()));
            }
        }
        Ok(function)
    }

    /// Averages `function` over some of the `terms` that no other depends on, and removes those.
    fn remove_last<'f>(
        &'f self,
        terms: &mut Vec<&Term>,
        function: Function<'f>,
        scope: &Scope,
    ) -> Result<Function<'f>> {
        let is_last = |term: &Term, rest: &[&Term]| {
            rest.iter().all(|other| !other.given.contains(&term.head))
        };
        let lasts: Vec<&Term> =
            terms.iter().rev().copied().filter(|term| is_last(term, terms)).collect();
        for last in lasts {
            // The terms of one dataset that can be removed together, last first.
            let (mut run, mut rest) = (Vec::new(), terms.clone());
            while let Some(next) = rest.iter().rposition(|&term| {
                (if run.is_empty() { term == last } else { term.origin == last.origin })
                    && is_last(term, &rest)
            }) {
                run.push(rest.remove(next));
            }
            for length in (1..=run.len()).rev() {
                if let Some(averaged) = self.average(&run[..length], &function, scope)? {
                    terms.retain(|term| !run[..length].contains(term));
                    return Ok(averaged);
                }
            }
        }
        let v = terms.last().map(|term| self.name(term.head)).unwrap_or_default();
        Err(unsupported(format!("it needs the conditional density of {v}")))
    }

    /// The average of `function` over the heads of `run`, if there is a way to compute it.
    fn average<'f>(
        &'f self,
        run: &[&Term],
        function: &Function<'f>,
        scope: &Scope,
    ) -> Result<Option<Function<'f>>> {
        let heads: Vec<Var> = run.iter().map(|term| term.head).collect();
        let outside = |vars: &[Var]| ascending(vars.iter().copied().filter(|v| !heads.contains(v)));
        let given = outside(&run.iter().flat_map(|term| &term.given).copied().collect::<Vec<_>>());
        let wider = outside(&[&given[..], &function.inputs].concat());

        if let Origin::Dataset(index) = run[0].origin
            && self.is_joint(index, run, &wider)
        {
            let term = Term { given: wider, ..run[0].clone() };
            return self.regress(index, &term, scope, |rows| function.call(rows)).map(Some);
        }
        if let (&[term], Some(levels)) = (run, self.scales.levels(heads[0])) {
            let chances = levels
                .iter()
                .map(|&level| self.probability(term, level, scope))
                .collect::<Result<Vec<_>>>()?;
            let share = |(chance, &level): (&Function<'f>, &f64)| {
                Function::product(vec![
                    chance.clone(),
                    function.clone().at(vec![(term.head, level)]),
                ])
            };
            let shares = chances.iter().zip(levels).map(share).collect();
            // Chances that are fitted one level at a time need not sum to one.
            return Ok(Some(Function::sum(shares).over(Function::sum(chances))));
        }
        match run[0].origin {
            Origin::Dataset(index) if given.is_empty() && self.is_joint(index, run, &[]) => {
                let sample = self.inputs.position(index);
                let mut pool = self.frames[sample].clone();
                pool.columns.retain(|v, _| heads.contains(v));
                function
                    .clone()
                    .averaged(pool, &self.weights[sample], self.next_context().seed())
                    .map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Whether the product of `run` is the dataset's distribution of its heads given `given`.
    fn is_joint(&self, index: usize, run: &[&Term], given: &[Var]) -> bool {
        let columns = &self.inputs.data[self.inputs.position(index)].vars;
        let graph = self.formula.graphs[index].as_ref().expect("a dataset in use has its graph");
        let mut known = given.to_vec();
        given.iter().all(|v| columns.contains(v))
            && run.iter().rev().all(|term| {
                let is_enough =
                    graph.requisite(term.head, &known).iter().all(|v| term.given.contains(v));
                known.push(term.head);
                is_enough
            })
    }

    fn expectation(&self, term: &Term, scope: &Scope) -> Result<Function<'_>> {
        match term.origin {
            Origin::Dataset(index) => {
                self.regress(index, term, scope, |rows| Ok(rows.columns[&term.head].to_vec()))
            }
            Origin::Policy => Err(unsupported("a policy sets the outcome".into())),
        }
    }

    /// The probability that the term's head is `level`.
    fn probability(&self, term: &Term, level: f64, scope: &Scope) -> Result<Function<'_>> {
        let Origin::Dataset(index) = term.origin else {
            let policy = self.scales.policy(term, self.inputs.policy(term.head))?;
            return Ok(policy.at(scope
                .fixed
                .clone()
                .into_iter()
                .chain([(term.head, level)])
                .collect()));
        };
        let is_level = |rows: &Frame| {
            Ok(rows.columns[&term.head].iter().map(|&v| f64::from(v == level)).collect())
        };
        let fitted = self.regress(index, term, scope, is_level)?;
        Ok(Function::new(fitted.inputs.clone(), fitted.cost, move |frame| {
            Ok(fitted.call(frame)?.into_iter().map(|p| p.clamp(0.0, 1.0)).collect())
        }))
    }

    /// Regresses `target` on the term's conditions, apart for each level of the query's discrete
    /// variables, so that no learner can shrink their effects or miss their interactions.
    fn regress(
        &self,
        index: usize,
        term: &Term,
        scope: &Scope,
        target: impl Fn(&Frame) -> Result<Vec<f64>>,
    ) -> Result<Function<'_>> {
        let sample = self.inputs.position(index);
        let (frame, weights) = (&self.frames[sample], &self.weights[sample]);
        let (strata, features): (Vec<Var>, Vec<Var>) =
            term.given.iter().partition(|&&v| self.scales.stratifies(v));
        let held = |v: &Var| Some((*v, *scope.fixed.get(v)?));
        let required: Vec<(Var, f64)> = strata.iter().filter_map(held).collect();
        let is_used = |&row: &usize| {
            weights[row] > 0.0 && required.iter().all(|(v, value)| frame.columns[v][row] == *value)
        };
        let used: Vec<usize> = (0..frame.rows).filter(is_used).collect();

        let mut models = HashMap::new();
        for members in Groups::new(used.iter().map(|&row| frame.key(&strata, row))).iter() {
            let rows: Vec<usize> = members.iter().map(|&member| used[member as usize]).collect();
            let stratum = frame.subset(&rows);
            let data =
                Sample::new(self.scales.covariates(&stratum, &features)?, target(&stratum)?)?
                    .with_weights(gather(weights, &rows))?
                    .with_clusters(gather(self.designs[sample].units.ids(), &rows))?;
            let model = if features.is_empty() {
                None
            } else {
                Some(self.learner.fit(&data, &self.next_context())?)
            };
            models.insert(
                stratum.key(&strata, 0),
                (model, data.mean(), data.covariates().schema().clone()),
            );
        }

        let (origin, head) = (term.origin, term.head);
        let fitted = Function::new(term.given.clone(), 1, move |frame| {
            let mut predictions = vec![0.0; frame.rows];
            for members in Groups::new((0..frame.rows).map(|row| frame.key(&strata, row))).iter() {
                let rows: Vec<usize> = members.iter().map(|&row| row as usize).collect();
                let stratum = frame.subset(&rows);
                let empty = |unseen: Option<(Var, f64)>| {
                    let cell = strata.iter().map(|v| (*v, stratum.columns[v][0])).chain(unseen);
                    empty_cell(self.formula, origin, head, self.scales.cell(cell))
                };
                let (model, mean, schema) =
                    models.get(&stratum.key(&strata, 0)).ok_or_else(|| empty(None))?;
                if let Some(unseen) = self.scales.unseen(&stratum, &features, schema) {
                    return Err(empty(Some(unseen)));
                }
                let values = match model {
                    Some(model) => model
                        .predict_checked(
                            &self.scales.covariates(&stratum, &features)?.conform(schema)?,
                        )?
                        .to_vec(),
                    None => vec![*mean; rows.len()],
                };
                rows.into_iter().zip(values).for_each(|(row, value)| predictions[row] = value);
            }
            Ok(predictions)
        });
        Ok(fitted.at(term.given.iter().filter_map(held).collect()))
    }
}
