//! What must not change any learner's answer.

use ceteris::prelude::*;
use ndarray::{Array2, Axis};

use crate::support::{assert_close, effect_learners, experiment, forest, meta_learners};

fn effects(learner: &impl EffectLearner, study: &Study) -> Array2<f64> {
    learner.fit(study).unwrap().predict(study).unwrap().values().to_owned()
}

/// The same rows, with the propensities left to be estimated.
fn observational(study: &Study) -> Study {
    Study::builder(study.covariates(), study.assignment(), study.outcome()).build().unwrap()
}

fn in_other_units(study: &Study) -> [(Study, f64); 3] {
    [(1e-8, 0.0), (1e8, 0.0), (1.0, 1e9)].map(|(unit, origin)| {
        (study.with_outcome(study.outcome().iter().map(|y| y * unit + origin)).unwrap(), unit)
    })
}

#[test]
fn threads_change_no_bit() {
    let study = observational(&experiment(240));
    for (name, learner) in effect_learners() {
        let [one, two, seven] = [1, 2, 7].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| effects(&learner, &observational(&study)).mapv(f64::to_bits))
        });
        assert!(one == two && one == seven, "{name}");
    }
}

#[test]
fn neighbouring_seeds_give_unrelated_forests() {
    let study = experiment(600);
    let noise = study.with_outcome(study.outcome().iter().map(|y| (1e4 * y).sin())).unwrap();
    fn check(name: &str, learner: &impl EffectLearner, study: &Study) {
        let at = |seed| {
            let model = learner.fit_in(study, &Context::new(seed)).unwrap();
            model.predict(study).unwrap().values().to_owned()
        };
        // Forests that shared most of their trees would lie far closer together.
        let gap = |pairs: [(u64, u64); 3]| -> f64 {
            pairs.into_iter().map(|(a, b)| (at(a) - at(b)).pow2().sum()).sum()
        };
        let ratio = gap([(7, 8), (20, 21), (0, 1)]) / gap([(7, 5_000), (20, 90_000), (0, 1 << 40)]);
        assert!((0.4..2.5).contains(&ratio), "{name}: {ratio}");
    }
    meta_learners(forest()).iter().for_each(|(name, learner)| check(name, learner, &noise));
    check("causal forest", &CausalForest::default().trees(100), &noise);
}

#[test]
fn a_rows_outcome_never_reaches_its_held_out_effect() {
    let study = experiment(150);
    let mut outcome = study.outcome().to_vec();
    outcome[17] += 1e6;
    let changed = study.with_outcome(outcome).unwrap();
    for (name, learner) in effect_learners() {
        let [before, after] = [&study, &changed].map(|study| learner.cross_fit(study).unwrap());
        assert_eq!(before.values().row(17), after.values().row(17), "{name}");
        assert_ne!(before.values(), after.values(), "{name}");
    }
}

#[test]
fn effects_follow_the_outcomes_unit_and_ignore_its_origin_and_the_columns_order() {
    let study = experiment(240);
    let reordered = study.covariates().select(["income", "group", "age"]).unwrap();
    for (name, learner) in effect_learners() {
        let model = learner.fit(&study).unwrap();
        let expected = model.predict(&study).unwrap();
        assert_eq!(model.predict(&reordered).unwrap(), expected, "{name}");
        let one = model.predict(reordered.subset(&[5]).unwrap()).unwrap();
        assert_eq!(one.values().row(0), expected.values().row(5), "{name}");
        for (other, unit) in in_other_units(&study) {
            let found = effects(&learner, &other) / unit;
            assert_close(name, &found, &expected.values().to_owned(), 1e-6);
        }
    }
}

#[test]
fn errors_follow_the_unit_and_copies_in_a_cluster_do_not_shrink_them() {
    type Errors = fn(&Study, &Covariates) -> ceteris::Result<Array2<f64>>;
    let methods: [(&str, Errors); 4] = [
        ("causal forest", |study, x| {
            Ok(CausalForest::default().fit(study)?.estimate(x)?.std_errors().to_owned())
        }),
        ("auto", |study, x| Ok(Auto::default().fit(study)?.estimate(x)?.std_errors().to_owned())),
        ("Bayesian causal forest", |study, x| {
            let draws = BayesianCausalForest::default().fit(study)?.draws(x, "1")?;
            Ok(draws.std_axis(Axis(1), 1.0).insert_axis(Axis(1)))
        }),
        ("bootstrap", |study, x| {
            let learner = XLearner::new(forest());
            let bootstrap = ceteris::inference::Bootstrap::new(&learner).resamples(30);
            Ok(bootstrap.intervals(study, x)?.std_errors().to_owned())
        }),
    ];
    let study = experiment(240);
    let copies = study.subset(&(0..1200).map(|row| row / 5).collect::<Vec<_>>()).unwrap();
    for (name, errors) in methods {
        let expected = errors(&study, study.covariates()).unwrap();
        for (other, unit) in in_other_units(&study) {
            assert_close(
                name,
                &(errors(&other, study.covariates()).unwrap() / unit),
                &expected,
                1e-6,
            );
        }
        let ratio = errors(&copies, study.covariates()).unwrap().sum() / expected.sum();
        assert!(ratio > 0.8, "{name}: {ratio}, where independent copies would give 0.45");
    }
}

#[test]
fn a_constant_outcome_has_no_effect() {
    let study = experiment(120).with_outcome([2.5; 120]).unwrap();
    for (name, learner) in effect_learners() {
        assert_close(name, &effects(&learner, &study), &Array2::zeros((120, 1)), 1e-9);
    }
}
