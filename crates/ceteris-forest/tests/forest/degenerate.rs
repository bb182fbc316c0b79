use ceteris_core::{
    Column, Context, Covariates, EffectLearner, EffectModel, Learner, Predictor, Result, Sample,
    Study,
};
use ceteris_forest::*;
use ndarray::Array2;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{assert_refused, noisy, uniform};

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

/// A column drawn from a few of these values, so that it is often constant or tied.
fn column(rows: usize, values: &'static [f64]) -> impl Strategy<Value = Vec<f64>> {
    prop::sample::subsequence(values, 1..=values.len())
        .prop_flat_map(move |few| prop::collection::vec(prop::sample::select(few), rows))
}

const NUMBERS: &[f64] = &[f64::NAN, 0.0, 1.0, -0.0, 0.3, 5e-324, -1e100, 1e100];
const WEIGHTS: &[f64] = &[0.0, 1.0, 1e-300, 1e-9, 1e100];

fn data() -> impl Strategy<Value = [Vec<f64>; 6]> {
    prop_oneof![0..6_usize, 0..80_usize].prop_flat_map(|rows| {
        let labels = &[0.0, 1.0, 2.0, f64::NAN];
        [NUMBERS, labels, &NUMBERS[1..], WEIGHTS, &labels[..3], labels]
            .map(|values| column(rows, values))
    })
}

/// Fails the test if a fitted model cannot be used, or gives a number that is not finite.
fn require_sound<M, T: IntoIterator<Item = f64>>(
    model: Result<M>,
    predict: impl Fn(&M) -> Result<T>,
) {
    let kind = std::any::type_name::<M>();
    match model.and_then(|model| predict(&model)) {
        Ok(values) => assert!(values.into_iter().all(f64::is_finite), "{kind}"),
        Err(error) => assert!(!error.to_string().contains("not finite"), "{kind}: {error}"),
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn degenerate_data_give_numbers_or_an_error(
        [numbers, levels, y, weights, arms, clusters] in data(),
        weighted: bool,
        clustered: bool,
    ) {
        let labels = levels.iter().map(|level| (!level.is_nan()).then(|| level.to_string()));
        let x = &Covariates::new([Column::numeric("a", numbers), Column::categorical("b", labels)])?;
        let key = |row: usize| if clustered { clusters[row].to_bits() } else { row as u64 };
        let (keys, weights) = ((0..y.len()).map(key), if weighted { weights } else { vec![1.0; y.len()] });
        let schedule = Schedule { chains: 1, burn_in: 30, draws: 3, thinning: 1 };

        let sample = Sample::new(x, &y).and_then(|own| own.with_clusters(keys.clone())?.with_weights(&weights));
        if let Ok(sample) = &sample {
            let context = &Context::new(1);
            let forest = Forest::default().trees(3).min_leaf(1);
            for forest in [
                forest.clone(),
                Forest::breiman().trees(3),
                forest.clone().honesty(Honesty::OutOfBag).increasing("a"),
                forest.random_splits(),
            ] {
                require_sound(forest.fit(sample, context), |model| model.predict(x));
                require_sound(forest.clone().trees(30).held_out(sample, context), |own| Ok(own.clone()));
                require_sound(forest.fit_quantiles(sample, context), |model| model.predict(x, &[0.5]));
                require_sound(RidgeForest::new(forest).fit(sample, context), |model| model.predict(x));
            }
            let boosting = Boosting::default().trees(5).min_leaf(1).sample_fraction(0.5);
            require_sound(boosting.decreasing("a").fit(sample, context), |model| Predictor::predict(model, x));
            require_sound(Bart::default().trees(4).schedule(schedule).fit(sample, context), |model| model.draws(x));
        }
        let study = Study::builder(x, &arms, &y).weights(&weights).cluster(keys);
        if let Ok(study) = &study.build() {
            let forest = CausalForest::default().trees(4).min_leaf(1);
            require_sound(forest.fit(study), |model| Ok(model.estimate(x)?.std_errors().to_owned()));
            let bayes = BayesianCausalForest::default().outcome_trees(4).effect_trees(2);
            require_sound(bayes.schedule(schedule).fit(study), |model| model.effects(x));
        }
    }
}

#[test]
fn bad_settings_and_shapes_are_named() {
    let (sample, context) = (&noisy(&uniform(40, 2, 1), |x| x[0], 1.0), &Context::new(1));
    let schedule = Schedule { chains: 2, burn_in: 0, draws: 1, thinning: 1 };
    assert_refused(Forest::default().trees(0).fit(sample, context), "`trees`");
    assert_refused(Forest::default().min_leaf(usize::MAX).fit(sample, context), "`min_leaf`");
    assert_refused(
        Forest::default().sample_fraction(f64::NAN).fit(sample, context),
        "`sample_fraction`",
    );
    assert_refused(Boosting::default().learning_rate(-1.0).fit(sample, context), "`learning_rate`");
    assert_refused(RidgeForest::default().penalty(0.0).fit(sample, context), "`penalty`");
    assert_refused(Bart::default().schedule(schedule).fit(sample, context), "`draws`");
    let huge = Bart::default().trees(100_000).schedule(Schedule { draws: 100_000, ..schedule });
    assert_refused(huge.fit(sample, context), "trees times draws");

    let model = Bart::default().trees(2).fit(sample, context).unwrap();
    assert_refused(model.predict(Array2::<f64>::zeros((1, 3))), "3 columns");
    assert_refused(model.credible(sample.covariates(), 95.0), "`level`");
    assert_eq!(model.draws(Array2::<f64>::zeros((0, 2))).unwrap().dim(), (0, 80));
}
