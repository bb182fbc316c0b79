use ceteris_core::{Context, Covariates, EffectLearner, EffectModel, Learner, Sample};
use ceteris_forest::{Bart, BayesianCausalForest, Schedule};
use ndarray::{Array1, ArrayView1, Axis, array};
use rand::RngExt;
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use crate::*;

const LONG: Schedule = Schedule { chains: 2, burn_in: 100, draws: 20_000, thinning: 1 };

#[test]
fn without_covariates_the_interval_is_students() {
    let y = uniform(30, 1, 1).remove_axis(Axis(1));
    let sample = Sample::new(Covariates::none(30), &y).unwrap();
    let model = Bart::default().schedule(LONG).fit(&sample, &Context::new(1)).unwrap();
    let posterior = model.credible(Covariates::none(1), 0.9).unwrap();
    // The prior of the noise adds three rows, of a tenth of the sample's variance.
    let scale = (y.var(0.0) * (30.0 + 0.3) / 32.0 / 30.0).sqrt();
    let margin = scale * StudentsT::new(0.0, 1.0, 32.0).unwrap().inverse_cdf(0.95);
    assert_near(posterior.lower[0], y.mean().unwrap() - margin, 0.03 * margin);
    assert_near(posterior.upper[0], y.mean().unwrap() + margin, 0.03 * margin);
}

#[test]
fn without_covariates_the_probit_matches_quadrature() {
    let sample = Sample::new(Covariates::none(12), (0..12).map(|row| f64::from(row < 2))).unwrap();
    let model = Bart::default().schedule(LONG).fit(&sample, &Context::new(1)).unwrap();
    let chances = Array1::linspace(-6.0, 6.0, 2001).mapv(|z| Normal::standard().cdf(z));
    let likelihood = chances.mapv(|p| p.powi(2) * (1.0 - p).powi(10));
    let expected = likelihood.dot(&chances) / likelihood.sum();
    assert_near(model.predict(Covariates::none(1)).unwrap()[0], expected, 0.005);
}

#[test]
fn friedmans_function_is_learned_and_covered() {
    let mean = |x: ArrayView1<'_, f64>| {
        let wave = 10.0 * (std::f64::consts::PI * x[0] * x[1]).sin();
        wave + 20.0 * (x[2] - 0.5).powi(2) + 10.0 * x[3] + 5.0 * x[4]
    };
    let (sample, new) = (noisy(&uniform(1000, 20, 1), mean, 1.0), uniform(500, 20, 2));
    let model = Bart::default().fit(&sample, &Context::new(1)).unwrap();
    let (posterior, truth) = (model.credible(&new, 0.95).unwrap(), at_rows(&new, mean));
    assert!(rmse(&posterior.mean, &truth) < 0.8);
    let covered =
        (0..500).filter(|&row| (posterior.lower[row]..posterior.upper[row]).contains(&truth[row]));
    assert!(covered.count() > 450);
    assert_eq!(model.predict(&new).unwrap(), posterior.mean);
    assert!(rmse(&model.draws(&new).unwrap().mean_axis(Axis(1)).unwrap(), &posterior.mean) < 1e-9);
}

#[test]
fn probit_trees_use_categories_and_missing_values() {
    let (x, generator) = (mixed(3000, 1), &mut generator(2));
    let truth = mixed_mean(&x) * 0.3 + 0.05;
    let sample = Sample::new(&x, truth.mapv(|p| f64::from(generator.random_bool(p)))).unwrap();
    let model = Bart::default().trees(30).fit(&sample, &Context::new(1)).unwrap();
    assert!(rmse(&model.predict(&x).unwrap(), &truth) < 0.04);
}

#[test]
fn weights_count_and_rows_without_weight_do_not() {
    let x = uniform(1500, 1, 1).round();
    let weights = || (0..1500).map(|row| [1.0, 4.0, 0.0][row % 3]);
    for (values, expected) in [([0.0, 10.0, 1e6], 8.0), ([0.0, 1.0, 0.0], 0.8)] {
        let sample = Sample::new(&x, (0..1500).map(|row| values[row % 3])).unwrap();
        let model = Bart::default()
            .trees(10)
            .fit(&sample.with_weights(weights()).unwrap(), &Context::new(1));
        assert_near(model.unwrap().predict(&x).unwrap().mean().unwrap(), expected, 0.02 * expected);
    }
}

#[test]
fn a_constant_is_predicted_exactly() {
    for constant in [0.0, 1.0, -7.3] {
        let sample = noisy(&uniform(50, 2, 1), |_| constant, 0.0);
        let model = Bart::default().trees(5).fit(&sample, &Context::new(1)).unwrap();
        assert_eq!(model.predict(array![[0.5, 0.5]]).unwrap()[0], constant);
    }
}

#[test]
fn a_constant_effect_is_shrunk_flat_whatever_the_threads_and_units() {
    let x = uniform(1000, 5, 1);
    let study = experiment(&x, |_| 3.0, 2);
    let fit = |study, threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let model = pool.install(|| BayesianCausalForest::default().outcome_trees(30).fit(study));
        model.unwrap().predict(&x).unwrap().only().unwrap().to_owned()
    };
    let effects = fit(&study, 1);
    assert!(effects.std(0.0) < 0.08);
    assert_near(effects.mean().unwrap(), 3.0, 0.2);
    assert_eq!(fit(&study, 3), effects);
    let tiny = study.with_outcome(study.outcome().iter().map(|y| 1e-8 * y)).unwrap();
    assert!(rmse(&(fit(&tiny, 1) * 1e8), &effects) < 1e-9);
}
