//! Checks the estimators that carry a trial to a population, for docs/populations.md.

use ceteris::Result;
use ceteris::inference::population::{Agreement, Moments};
use ceteris::prelude::*;
use ceteris::sim::{Design, Figure, MonteCarlo, Performance, Population, Report, Simulator};
use ndarray::{Array1, Array2};
use rand::RngExt;
use rand_distr::StandardNormal;

/// How far each of the target's three covariates lies above the trial's.
const SHIFT: f64 = 0.4;

const REPETITIONS: usize = 1_000;

fn main() -> Result<()> {
    let runs = MonteCarlo::new(REPETITIONS);
    coverage()?;
    placebo(&runs)?;
    outside_controls(&runs)?;
    conditional_effects()
}

fn normals(rows: usize, context: &Context) -> Array2<f64> {
    let mut generator = context.generator("normals", 0);
    Array2::from_shape_simple_fn((rows, 3), || generator.sample(StandardNormal))
}

fn linear() -> Design {
    Design::new(Population::normal(3)).baseline(|x| x[0] + x[1]).effect(|x| 1.0 + x[0] + 0.5 * x[2])
}

/// A learner that also sees the square of the first covariate.
#[derive(Clone, Copy)]
struct Squared<L>(L);

fn with_square(x: &Covariates) -> Result<Covariates> {
    x.with_column(Column::numeric("square", x.values(0).iter().map(|x| x * x)))
}

impl<L: Learner> Learner for Squared<L> {
    type Model = Squared<L::Model>;

    fn fit(&self, sample: &Sample, context: &Context) -> Result<Self::Model> {
        let sample = sample.with_covariates(with_square(sample.covariates())?)?;
        self.0.fit(&sample, context).map(Squared)
    }
}

impl<M: Predictor> Predictor for Squared<M> {
    fn predict(&self, x: &Covariates) -> Result<Array1<f64>> {
        self.0.predict(&with_square(x)?)
    }
}

/// A trial's design, the standard deviation of the target's covariates, and the true effect there.
type Setting = (Design, f64, f64);

fn check(
    name: &str,
    (design, spread, truth): &Setting,
    method: Generalization<impl Learner, impl Learner>,
) -> Result<Report<Performance>> {
    let report = MonteCarlo::new(REPETITIONS).estimates(*truth, |context| {
        let target = Target::rows(normals(2_000, context) * *spread + SHIFT)?;
        method.fit(&design.sample(2_000, context.seed())?.study, &target)?.effects().only()
    });
    Ok(report?.named(name))
}

fn coverage() -> Result<()> {
    let shifted = &(linear(), 1.0, 1.0 + 1.5 * SHIFT);
    // Here the effect and the log odds of selection both bend, so matching means is not enough.
    let bent = &(linear().effect(|x| x[0] + x[0] * x[0]), 0.8, SHIFT + SHIFT * SHIFT + 0.64);
    let logistic = Logistic::default().penalty(0.0);
    let blind = Generalization::doubly_robust_with(LeastSquares, Ridge::default().penalty(1e12));
    let reports = [
        check("entropy", shifted, Generalization::entropy())?,
        check("selection odds", shifted, Generalization::selection_odds())?,
        check("outcome model", shifted, Generalization::outcome_model())?,
        check("default", shifted, Generalization::default())?,
        check("even weights", shifted, blind.moments(Moments::None))?,
        check("bent: default", bent, Generalization::default())?,
        check(
            "bent: outcome wrong",
            bent,
            Generalization::doubly_robust_with(LeastSquares, Squared(logistic)),
        )?,
        check(
            "bent: selection wrong",
            bent,
            Generalization::doubly_robust_with(Squared(LeastSquares), logistic),
        )?,
        check(
            "bent: both wrong",
            bent,
            Generalization::doubly_robust_with(LeastSquares, logistic),
        )?,
    ];
    println!("{}\n", reports.into_iter().collect::<Report<_>>());
    Ok(())
}

fn placebo(runs: &MonteCarlo) -> Result<()> {
    // A fifth of the treated outcome's standard deviation.
    const MARGIN: f64 = 0.5;
    for (name, gap) in [("the assumptions hold", 0.0), ("outcomes differ by the margin", MARGIN)] {
        let passes = runs.replicate(|context| {
            let (x, noise) =
                (normals(2_000, context) + SHIFT, normals(2_000, &context.stage("y", 0)));
            let outcomes = x.dot(&ndarray::array![2.0, 1.0, 0.5]) + noise.column(0) + 1.0 + gap;
            let target = Target::rows(x)?.with_outcomes(1, outcomes)?;
            let trial = linear().sample_arms(&[500, 500], context.seed())?.study;
            let test = Generalization::entropy().fit(&trial, &target)?.placebo(MARGIN)?;
            Ok(f64::from(test.agreement() == Agreement::Equivalent))
        })?;
        let failed = passes.failures.count;
        println!(
            "The placebo test passes when {name}: {} ({failed} failed)",
            Figure::mean(passes.values)
        );
    }
    Ok(())
}

fn curved(x: &[f64]) -> f64 {
    2.0 * (2.0 * x[0]).sin() + x[1] * x[2] + x[3].abs() + x[4]
}

/// A score learned from 20,000 outside controls whose mean outcome is `baseline`.
fn score(baseline: fn(&[f64]) -> f64) -> Result<PrognosticScore<ceteris::forest::BoostingModel>> {
    let outside = Design::new(Population::normal(8)).baseline(baseline).sample(20_000, 1)?.study;
    PrognosticScore::fit(&Boosting::default(), &outside.outcome_sample()?, &Context::default())
}

fn outside_controls(runs: &MonteCarlo) -> Result<()> {
    let design = Design::new(Population::normal(8)).baseline(curved).effect(|_| 1.0);
    let (good, biased) = (score(curved)?, score(|x| 10.0 - x[4] + 3.0 * x[5])?);
    let reports = [
        runs.average_effects(&design, 500, |study, _| difference_in_means(study))?
            .named("unadjusted"),
        runs.average_effects(&design, 500, |study, _| good.adjusted_effect(study))?.named("good"),
        runs.average_effects(&design, 500, |study, _| biased.adjusted_effect(study))?
            .named("biased"),
    ];
    let ratio = (reports[1][0].rmse.value / reports[0][0].rmse.value).powi(2);
    println!("\n{}", reports.into_iter().collect::<Report<_>>());
    let new = design.units(100_000, 2)?;
    let (y, m) = (new.potential_outcomes().column(0).to_owned(), good.predict(new.covariates())?);
    let rho = (&y - y.sum() / 1e5).dot(&m) / 1e5 / y.std(0.0) / m.std(0.0);
    println!(
        "Variance with the good score: {ratio:.3} of unadjusted; 1 - ρ² = {:.3}\n",
        1.0 - rho * rho
    );
    Ok(())
}

fn conditional_effects() -> Result<()> {
    let design = Design::new(Population::normal(8)).baseline(curved).effect(|x| 1.0 + 0.5 * x[1]);
    let (runs, forest) = (MonteCarlo::new(100).test_rows(2_000), Forest::default());
    let mut reports =
        vec![runs.conditional_effects(&design, 500, &XLearner::new(&forest))?.named("alone")];
    for (name, score) in
        [("good", score(curved)?), ("biased", score(|x| 10.0 - x[4] + 3.0 * x[5])?)]
    {
        let first_stage = score.learner(&forest);
        let learner = XLearner::new(&first_stage).effect(&forest);
        reports.push(runs.conditional_effects(&design, 500, &learner)?.named(name));
    }
    println!("The X-learner in a trial of 500\n{}", reports.into_iter().collect::<Report<_>>());
    Ok(())
}
