//! Every entry point, on input that is empty, constant, missing, huge or mismatched. Each must give
//! an error, or a result that prints without a NaN.

use std::fmt::Display;

use ceteris_core::*;
use ceteris_inference::*;
use ceteris_learners::TLearner;
use ndarray::Array2;
use proptest::prelude::*;
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::support::*;

const NUMBERS: [f64; 14] = [
    0.0,
    -1.0,
    0.5,
    0.95,
    1.0,
    5e-324,
    1e-200,
    1e-20,
    1.0 - f64::EPSILON / 2.0,
    1e100,
    -1e100,
    f64::MAX,
    f64::INFINITY,
    f64::NAN,
];

struct Source(Generator);

impl Source {
    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        *options.choose(&mut self.0).unwrap()
    }

    /// Usually `usual`, so that later checks are reached too.
    fn number(&mut self, usual: f64) -> f64 {
        if self.0.random_bool(0.6) { usual } else { self.pick(&NUMBERS) }
    }

    fn count(&mut self, usual: usize) -> usize {
        self.pick(&[usual, usual, usual, usual, 0, 1, usize::MAX])
    }

    fn length(&mut self, rows: usize) -> usize {
        self.pick(&[rows, rows, rows, rows, rows, 0, rows + 1])
    }

    fn column(&mut self, rows: usize) -> Vec<f64> {
        let (kind, odd) = (self.0.random_range(0..7), self.pick(&NUMBERS));
        let value = |row: usize| match kind {
            0 => odd,
            1 if row == 0 => odd,
            2 => odd * self.0.random::<f64>(),
            3 => self.pick(&[0.0, 1.0]),
            _ => self.0.random(),
        };
        (0..rows).map(value).collect()
    }

    fn some_column(&mut self, rows: usize) -> Vec<f64> {
        let length = self.length(rows);
        self.column(length)
    }

    fn covariates(&mut self, rows: usize) -> Result<Covariates> {
        let levels = self.pick(&[1, 3, 50]);
        let columns = [
            Column::numeric("a", self.column(rows)),
            Column::categorical("b", (0..rows).map(|row| Some((row / 3 % levels).to_string()))),
        ];
        if self.0.random_bool(0.1) { Ok(Covariates::none(rows)) } else { Covariates::new(columns) }
    }

    fn study(&mut self) -> Result<Study> {
        let (rows, size, arms) =
            (self.pick(&[2, 4, 7, 24, 60]), self.pick(&[1, 1, 2, 9]), self.pick(&[2, 3]));
        let arm = (0..rows).map(|row| row / size % arms);
        let builder = Study::builder(self.covariates(rows)?, arm, self.column(rows));
        let builder = builder.cluster((0..rows).map(|row| row / size));
        match self.0.random_range(0..6) {
            0 => builder,
            1 => builder.weights(self.column(rows)),
            2 => builder.block((0..rows).map(|row| row / size / arms)),
            3 => builder.row_probabilities(1, self.column(rows)),
            _ => builder.randomized(),
        }
        .build()
    }

    fn targeting(&mut self, rows: usize) -> Targeting {
        let priced = Targeting::new().cost(self.number(0.1)).cost_of(1, self.number(0.2));
        match self.0.random_range(0..4) {
            0 => Targeting::new(),
            1 => priced.worth(self.number(1.0)),
            2 => priced.budget(self.number(1.0)),
            _ => priced.worth(1.0).row_costs(1, self.some_column(rows)),
        }
    }

    fn metric(&mut self) -> Metric {
        let metric = Metric::new().level(self.number(0.8));
        match self.0.random_range(0..4) {
            0 => metric.bounded(self.number(0.0), self.number(1.0)),
            1 => metric.method(self.pick(&[Method::Student, Method::BootstrapT, Method::Betting])),
            _ => metric,
        }
    }

    fn search(&mut self, rows: usize) -> PolicySearch {
        PolicySearch::new()
            .depth(self.count(2))
            .min_leaf(self.count(2))
            .targeting(self.targeting(rows))
    }
}

#[track_caller]
fn show<T: Display>(result: Result<T>) -> Option<T> {
    let text = result.as_ref().ok()?.to_string();
    assert!(!text.contains("NaN"), "{text}");
    result.ok()
}

#[track_caller]
fn show_each<T: Display>(results: Result<Vec<T>>) {
    for result in results.into_iter().flatten() {
        show(Ok(result));
    }
}

fn without_scores(source: &mut Source, study: &Study) {
    let rows = study.rows();
    for estimator in [arm_means, difference_in_means, regression_adjusted, relative_lift] {
        if let Some(estimates) = show(estimator(study)) {
            show_each(
                Simultaneous::of(&estimates).and_then(|all| all.intervals(source.number(0.9))),
            );
            show(Simultaneous::differences(&estimates));
        }
    }
    show(ratio_difference(study, &source.some_column(rows)));
    show(balance(study));
    show(sample_ratio(study, study.arms().labels().iter().map(|arm| (arm, source.number(1.0)))));
    show(source.metric().mean(&source.some_column(rows)));
    show(source.metric().arm_mean(study, source.pick(&["0", "none"])));
    show(source.metric().difference(study));

    let length = source.length(rows);
    let Ok(x) = source.covariates(length) else { return };
    let found = Bootstrap::new(&TLearner::new(Ols)).resamples(source.count(3)).intervals(study, &x);
    show_each(found.and_then(|found| found.intervals("1", source.number(0.9))));
    if let Ok(model) = Conformal::new(Ols).fit(study) {
        show_each(model.effects(&x, source.pick(&["1", "0"]), source.number(0.5)));
        show_each(model.outcomes(&x, "0", source.number(0.5)));
    }
}

fn with_scores(source: &mut Source, scores: &Scores) -> Result<()> {
    let (study, rows, learner) = (scores.study(), scores.study().rows(), TLearner::new(Ols));
    for estimand in [Estimand::Everyone, Estimand::Treated, Estimand::Controls, Estimand::Overlap] {
        show(scores.average_effect_on(estimand));
        if let Some(found) = show(scores.sensitivity(estimand)) {
            show(found.of("1")?.interval(source.number(0.1), source.number(0.1)));
        }
    }
    show(Ok(scores.overlap()));
    show(scores.balance());
    show(scores.relative_lift());
    show(scores.values());
    show(Scores::combine([(source.number(2.0), scores); 2]).and_then(|sum| sum.average_effect()));
    show(scores.subgroups(source.pick(&["a", "b", "none"])));
    show(scores.subgroups_by("half", (0..source.length(rows)).map(|row| 2 * row / rows)));
    show(scores.projection(source.pick(&[&["a"][..], &["b"], &["a", "a"], &[]])));
    let assignment = vec![source.pick(&[0, 1, 255]); source.length(rows)];
    show(scores.policy_value(&assignment, &source.targeting(rows)));
    show(source.search(rows).held_out_value(scores));
    if let Some(tree) = show(source.search(rows).fit(scores)) {
        assert_eq!(tree.assign(study)?.len(), rows);
    }

    let mut validations = vec![scores.validate(&learner)];
    validations.push(learner.cross_fit(study).and_then(|held| scores.validate_held_out(&held)));
    let shape = (source.length(rows), study.arms().count() - 1);
    let values = Array2::from_shape_vec(shape, source.column(shape.0 * shape.1)).unwrap();
    if let Ok(effects) = Effects::new(study.arms().clone(), values) {
        validations.push(scores.validate_external(&effects));
        show(source.targeting(rows).assign(&effects));
        show(source.targeting(rows).assign_clusters(&effects, study.clusters()));
        let length = source.length(rows);
        show(source.covariates(length).and_then(|x| source.search(rows).fit_effects(&x, &effects)));
    }
    for validation in validations.into_iter().flatten() {
        show(validation.heterogeneity());
        show(validation.calibration());
        show(validation.by_quantile(source.count(2)));
        show(if source.0.random() { validation.toc() } else { validation.qini() });
        show(validation.policy_value(&source.targeting(rows)));
    }
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..seeded(400) })]

    #[test]
    fn no_input_gives_a_panic_or_a_nan(seed: u64) {
        let source = &mut Source(Seed::from(seed).generator());
        let study = std::iter::repeat_with(|| source.study()).flatten().next().unwrap();
        without_scores(source, &study);
        if let Ok(scores) = CrossFit::new(Ols).folds(source.count(3)).fit(&study) {
            with_scores(source, &scores).unwrap();
        }
    }
}
