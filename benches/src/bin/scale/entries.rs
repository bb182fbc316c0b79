//! The public entry points, each with its defaults.

use std::time::Instant;

use ceteris::forest::{CausalForestModel, RidgeForest};
use ceteris::inference::{self, Metric};
use ceteris::prelude::*;
use ceteris::sim::{Design, MonteCarlo, Population, Resampled, Simulator, StructuralModel};
use ceteris::{Effects, Error, Result};
use ndarray::Array2;
use rand::RngExt;
use tempfile::NamedTempFile;

/// Returns the seconds taken by the call itself, without what it needs first.
type Entry = fn(&Study) -> Result<f64>;

fn time<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let start = Instant::now();
    std::hint::black_box(work()?);
    Ok(start.elapsed().as_secs_f64())
}

/// Fits, and predicts the same rows.
fn base(learner: impl Learner, study: &Study) -> Result<f64> {
    time(|| learner.fit(&study.outcome_sample()?, &Context::default())?.predict(study.covariates()))
}

fn effects(learner: impl EffectLearner, study: &Study) -> Result<f64> {
    time(|| learner.fit(study)?.predict(study))
}

fn scored<T>(study: &Study, work: impl FnOnce(&Scores) -> Result<T>) -> Result<f64> {
    let scores = Scores::cross_fit(study, &Boosting::default().trees(5))?;
    time(|| work(&scores))
}

fn guesses(study: &Study) -> Result<Effects> {
    let first = study.covariates().values(0);
    Effects::new(
        study.arms().clone(),
        Array2::from_shape_fn((study.rows(), 1), |(row, _)| first[row]),
    )
}

fn carried(method: Generalization, study: &Study) -> Result<f64> {
    let rows: Vec<_> = (0..study.rows()).step_by(2).collect();
    let target = Target::rows(study.covariates().subset(&rows)?)?;
    time(|| method.fit(study, &target))
}

/// The first two covariates, since exact neighbours in many dimensions take quadratic time.
fn narrow(study: &Study) -> Result<Study> {
    study.with_covariates(study.covariates().select(["x0", "x1"])?)
}

fn scratch() -> Result<NamedTempFile> {
    NamedTempFile::new().map_err(Error::other)
}

pub fn all() -> Vec<(&'static str, Entry)> {
    vec![
        ("Write CSV", |s| time(|| Table::from(s.covariates()).to_csv())),
        ("Read CSV", |s| {
            let text = Table::from(s.covariates()).to_csv()?;
            time(|| Csv::new().parse(text.as_bytes())?.covariates(s.covariates().schema().names()))
        }),
        ("Predict a CSV file, least squares", |s| {
            let (model, input, output) =
                (TLearner::new(LeastSquares).fit(s)?, scratch()?, scratch()?);
            Table::from(s.covariates()).write_csv(&input)?;
            time(|| Csv::new().predict(&model, &input, &output, &[]))
        }),
        #[cfg(feature = "formats")]
        ("Write and read Parquet", |s| {
            let (table, file) = (Table::from(s.covariates()), scratch()?);
            time(|| table.write_parquet(&file).and_then(|()| Table::read_parquet(&file)))
        }),
        #[cfg(feature = "formats")]
        ("To and from Arrow", |s| {
            time(|| Table::from_arrow([Table::from(s.covariates()).to_arrow()?]))
        }),
        #[cfg(feature = "formats")]
        ("To and from Polars", |s| {
            time(|| Table::from_polars(&Table::from(s.covariates()).to_polars()?))
        }),
        ("`LeastSquares`", |s| base(LeastSquares, s)),
        ("`Ridge`", |s| base(Ridge::default(), s)),
        ("`Lasso`", |s| base(Lasso::default(), s)),
        ("`Logistic`", |s| {
            base(
                Logistic::default(),
                &s.with_outcome(s.outcome().iter().map(|&y| f64::from(y > 0.0)))?,
            )
        }),
        ("`Splines`", |s| base(Splines::default(), s)),
        ("`NearestNeighbors`, 2 columns", |s| base(NearestNeighbors::default(), &narrow(s)?)),
        ("`NeuralNetwork`", |s| base(NeuralNetwork::default(), s)),
        ("`Boosting`", |s| base(Boosting::default(), s)),
        ("`Forest`", |s| base(Forest::default(), s)),
        ("`RidgeForest`", |s| base(RidgeForest::default(), s)),
        ("Quantile forest", |s| {
            let fit = || Forest::default().fit_quantiles(&s.outcome_sample()?, &Context::default());
            time(|| fit()?.predict(s, &[0.1, 0.9]))
        }),
        ("`Neighborhoods`, 1,000 queries", |s| {
            let queries = s.covariates().subset(&Vec::from_iter(0..1_000))?;
            time(|| {
                Forest::default()
                    .neighborhoods(&s.outcome_sample()?, &Context::default())?
                    .weights(queries)
            })
        }),
        ("`Bart`", |s| base(Bart::default(), s)),
        ("`SLearner`, boosting", |s| effects(SLearner::new(Boosting::default()), s)),
        ("`TLearner`, boosting", |s| effects(TLearner::new(Boosting::default()), s)),
        ("`XLearner`, boosting", |s| effects(XLearner::new(Boosting::default()), s)),
        ("`RLearner`, boosting", |s| effects(RLearner::new(Boosting::default()), s)),
        ("`DrLearner`, boosting", |s| effects(DrLearner::new(Boosting::default()), s)),
        ("`CausalForest`", |s| effects(CausalForest::default(), s)),
        ("`BayesianCausalForest`", |s| effects(BayesianCausalForest::default(), s)),
        ("`Auto`", |s| effects(Auto::default(), s)),
        ("Grow 20 trees in two parts, and merge", |s| {
            let part = |trees| CausalForest::default().trees(20).fit_part(s, trees);
            time(|| CausalForestModel::merge([part(0..10)?, part(10..20)?]))
        }),
        ("`Comparison`", |s| {
            let nuisances = Nuisances::cross_fit(s, &Boosting::default().trees(5))?;
            let model = RLearner::new(Lasso::default()).fit_with(&nuisances)?;
            time(|| Ok(Comparison::new(&nuisances)?.model("lasso", &model)?.to_string()))
        }),
        ("Save and load 20 trees", |s| {
            let model = CausalForest::default().trees(20).fit(s)?;
            time(|| CausalForestModel::from_bytes(&model.to_bytes()?))
        }),
        ("`drivers`", |s| time(|| ceteris::learners::drivers(&guesses(s)?, "1", s.covariates()))),
        ("`difference_in_means`", |s| time(|| difference_in_means(s))),
        ("Lift, ratio metric and sample ratio", |s| {
            let s = &s.with_outcome(s.outcome().iter().map(|y| y + 100.0))?;
            let sizes: Vec<_> = (0..s.rows()).map(|row| (1 + row % 3) as f64).collect();
            time(|| {
                inference::relative_lift(s)?;
                inference::ratio_difference(s, &sizes)?;
                inference::sample_ratio(s, [(0, 1.0), (1, 1.0)])
            })
        }),
        ("`regression_adjusted`", |s| time(|| inference::regression_adjusted(s))),
        ("`balance`", |s| time(|| inference::balance(s))),
        ("`Metric`", |s| time(|| Metric::new().difference(s))),
        ("`Metric`, bounded", |s| time(|| Metric::new().bounded(-99.0, 99.0).difference(s))),
        ("`Scores`, boosting", |s| time(|| Scores::cross_fit(s, &Boosting::default()))),
        ("Average, overlap and sensitivity", |s| {
            let s = Study::builder(s.covariates(), s.assignment(), s.outcome()).build()?;
            scored(&s, |it| {
                Ok((it.average_effect()?, it.overlap(), it.sensitivity(Estimand::Treated)?))
            })
        }),
        ("Subgroups and projection", |s| {
            scored(s, |it| Ok((it.subgroups("x9")?.to_string(), it.projection(["x0", "x1"])?)))
        }),
        ("Heterogeneity, quantiles and Qini", |s| {
            scored(s, |it| {
                let found = it.validate_external(&guesses(s)?)?;
                Ok((found.heterogeneity()?, found.by_quantile(2)?, found.qini()?))
            })
        }),
        ("`validate` and `policy_value`, lasso", |s| {
            scored(s, |it| {
                it.validate(&TLearner::new(Lasso::default()))?.policy_value(&Targeting::new())
            })
        }),
        ("`Targeting`", |s| time(|| Targeting::new().cost(0.1).budget(50.0).assign(&guesses(s)?))),
        ("`PolicySearch`", |s| scored(s, |it| PolicySearch::new().fit(it))),
        ("`Conformal`, boosting", |s| {
            time(|| Conformal::new(Boosting::default()).fit(s)?.effects(s, "1", 0.9))
        }),
        ("`Bootstrap`, least squares", |s| {
            time(|| inference::Bootstrap::new(&TLearner::new(LeastSquares)).intervals(s, s))
        }),
        ("`Generalization`", |s| carried(Generalization::default(), s)),
        ("`Generalization`, entropy", |s| carried(Generalization::entropy(), s)),
        ("`PrognosticScore`, lasso", |s| {
            let fit = || {
                PrognosticScore::fit(&Lasso::default(), &s.outcome_sample()?, &Context::default())
            };
            time(|| fit()?.adjusted_effect(s))
        }),
        ("Block and assign, 2 columns", |s| {
            let x = narrow(s)?.covariates().clone();
            time(|| ThresholdBlocking::new(4).fit(&x)?.assign(2, 1))
        }),
        ("`FullMatching`, 2 columns", |s| {
            time(|| FullMatching::default().fit(&narrow(s)?)?.estimate())
        }),
        ("`blocked_estimate`", |s| time(|| blocked_estimate(s))),
        ("`post_stratified_estimate`", |s| {
            time(|| post_stratified_estimate(s, (0..s.rows()).map(|row| row / 50)))
        }),
        ("`RandomizationTest`", |s| time(|| RandomizationTest::default().run(s))),
        ("Transport from samples", |s| {
            let signs = |name: &str, values: &[f64]| {
                Column::numeric(name, values.iter().map(|&value| f64::from(value > 0.0)))
            };
            let [w, x] = [0, 1].map(|column| s.covariates().values(column));
            let rows = Covariates::new([signs("W", &w), signs("X", &x), signs("Y", s.outcome())])?;
            let diagram: SelectionDiagram = "W -> X -> Y; W -> Y; [S] -> W".parse()?;
            let formula = diagram.transport("P*(Y | X)".parse()?, ["W"])?.formula()?;
            time(|| {
                formula.estimate(
                    &Samples::new().source(rows.clone()).target(rows),
                    &Bootstrap::default(),
                )
            })
        }),
        ("`Resampled`", |s| time(|| Resampled::without_effect(s)?.sample(s.rows(), 1))),
        ("`MonteCarlo`, 10 studies of that size", |s| {
            let design = Design::new(Population::normal(s.covariates().width())).effect(|x| x[0]);
            time(|| {
                MonteCarlo::new(10)
                    .average_effects(&design, s.rows(), |it, _| difference_in_means(it))
            })
        }),
        ("`StructuralModel`, 2 variables", |s| {
            let model = StructuralModel::new()
                .variable("X", [], |[], noise| noise.random::<f64>())
                .variable("Y", ["X"], |[x], noise| x + noise.random::<f64>());
            time(|| model.sample(s.rows(), 1))
        }),
        ("`Plot`", |s| time(|| Plot::effects_along(&guesses(s)?, s.covariates(), "x9")?.to_svg())),
    ]
}
