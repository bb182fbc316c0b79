use ceteris_core::{EffectLearner, EffectModel, Saved, Study};
use ceteris_forest::{BayesianCausalForest, CausalForest};
use ndarray::{Array1, Axis, array, s};
use rand::RngExt;

use crate::*;

#[test]
fn an_effect_of_being_missing_is_recovered() {
    let mut x = uniform(4000, 3, 1);
    x.slice_mut(s![..;3, 0]).fill(f64::NAN);
    let study = experiment(&x, |x| 2.0 * f64::from(x[0].is_nan()), 2);
    let model = CausalForest::default().trees(100).fit(&study).unwrap();
    let effects = model.predict(&x).unwrap().only().unwrap().to_owned();
    assert!(rmse(&effects, &at_rows(&x, |x| 2.0 * f64::from(x[0].is_nan()))) < 0.25);
    assert_eq!(model.importance("1").unwrap().ranked()[0].0, "x0");
}

#[test]
fn confounding_is_removed() {
    let (x, generator) = (uniform(4000, 3, 1), &mut generator(2));
    let treated = at_rows(&x, |x| f64::from(generator.random_bool(0.15 + 0.7 * x[0])));
    let outcome = at_rows(&x, |x| 5.0 * x[0] + normal(generator)) + &treated;
    // The plain difference in means is 2.17.
    let study = Study::new(&x, treated.view(), outcome.view()).unwrap();
    let forest = CausalForest::default().trees(200).fit(&study).unwrap().predict(&x);
    let bayes = BayesianCausalForest::default().outcome_trees(30).effect_trees(10).fit(&study);
    for effects in [forest, bayes.unwrap().predict(&x)] {
        assert_near(effects.unwrap().values().mean().unwrap(), 1.0, 0.1);
    }
}

#[test]
fn little_bags_match_the_variance_over_repeated_studies() {
    let queries = uniform(20, 2, 1);
    let (mut estimates, mut claimed) = (ndarray::Array2::zeros((0, 20)), 0.0);
    for seed in 0..40 {
        let study = experiment(&uniform(400, 2, 100 + seed), |_| 1.0, 200 + seed);
        let model = CausalForest::default().trees(1000).seed(seed).fit(&study).unwrap();
        let estimate = model.estimate(&queries).unwrap();
        estimates.push_row(estimate.effects().only().unwrap()).unwrap();
        claimed += estimate.std_errors().pow2().mean().unwrap() / 40.0;
    }
    let ratio = claimed / estimates.var_axis(Axis(0), 1.0).mean().unwrap();
    assert!((0.75..1.5).contains(&ratio), "{ratio}");
}

#[test]
fn copies_declared_as_clusters_add_no_precision() {
    let study = experiment(&uniform(300, 2, 1), |_| 1.0, 2);
    let copies = study.subset(&Vec::from_iter((0..1500).map(|row| row / 5))).unwrap();
    let forest = |study: &Study, min_leaf| {
        let model = CausalForest::default().min_leaf(min_leaf).fit(study).unwrap();
        model.estimate(study).unwrap().std_errors().mean().unwrap()
    };
    assert_near(forest(&copies, 25) / forest(&study, 5), 1.0, 0.2);
    let bayes = |study: &Study| {
        let model = BayesianCausalForest::default().outcome_trees(30).effect_trees(10).fit(study);
        model.unwrap().draws(study, "1").unwrap().mean_axis(Axis(0)).unwrap().std(1.0)
    };
    assert_near(bayes(&copies) / bayes(&study), 1.0, 0.2);
}

#[test]
fn one_tree_names_the_rows_without_an_out_of_bag_estimate() {
    let study = experiment(&uniform(50, 2, 1), |_| 1.0, 2);
    let nuisance = ceteris_forest::Forest::default();
    let forest = CausalForest::default().nuisance(nuisance).trees(1);
    assert_refused(forest.fit_with_out_of_bag(&study), "too few trees can predict rows `0`");
}

#[test]
fn a_covariate_that_records_the_treatment_is_refused() {
    let x = uniform(600, 2, 1).round();
    let study = Study::new(&x, x.column(0), x.column(1)).unwrap();
    assert_refused(CausalForest::default().trees(20).fit(&study), "no comparable units");
    assert_refused(BayesianCausalForest::default().fit(&study), "no comparable units");
}

#[test]
fn one_row_scores_as_it_does_in_a_batch() {
    let x = uniform(1000, 3, 1);
    let model = CausalForest::default().trees(50).fit(&experiment(&x, |x| x[0], 2)).unwrap();
    let (batch, estimates) = (model.predict(&x).unwrap(), model.estimate(&x).unwrap());
    assert_eq!(estimates.effects(), &batch);
    for (row, single) in x.axis_chunks_iter(Axis(0), 1).enumerate() {
        assert_eq!(
            model.predict(single).unwrap().values(),
            batch.values().slice(s![row..=row, ..])
        );
        assert_eq!(
            model.estimate(single).unwrap().at(0, "1").unwrap(),
            estimates.at(row, "1").unwrap()
        );
    }
}

#[test]
fn a_model_grows_with_its_leaves_and_not_with_the_rows() {
    let size = |rows: usize, trees| {
        let study = experiment(&uniform(rows, 3, 1), |x| x[0], 2);
        let model = CausalForest::default().trees(trees).min_leaf(rows / 400).fit(&study).unwrap();
        model.to_bytes().unwrap().len() as f64
    };
    let small = size(2000, 100);
    assert!(size(20_000, 100) < 1.5 * small);
    assert_near(size(2000, 1000) / small, 10.0, 1.5);
}

#[test]
fn several_arms_get_their_own_effects() {
    let (x, generator) = (uniform(3000, 2, 1), &mut generator(2));
    let arms = Array1::from_shape_fn(3000, |row| (row % 3) as f64);
    let effect = |row: usize| [0.0, 1.0, 10.0 * x[[row, 0]].round()][row % 3];
    let outcome = (0..3000).map(|row| x[[row, 1]] + effect(row) + normal(generator));
    let study = Study::builder(&x, arms, outcome).randomized().build().unwrap();
    let (queries, truth) = (array![[0.2, 0.5], [0.8, 0.5]], array![[1.0, 0.0], [1.0, 10.0]]);
    let forest = CausalForest::default().trees(200).min_leaf(20).fit(&study).unwrap();
    let bayes = BayesianCausalForest::default().outcome_trees(30).effect_trees(20).fit(&study);
    let posterior = bayes.unwrap().credible(&queries, 0.99).unwrap();
    for effects in [&forest.predict(&queries).unwrap(), posterior.effects()] {
        effects
            .values()
            .iter()
            .zip(&truth)
            .for_each(|(&found, &truth)| assert_near(found, truth, 0.4));
    }
    for (cell, truth) in truth.indexed_iter() {
        assert!((posterior.lower()[cell]..posterior.upper()[cell]).contains(truth));
    }
}
