use ceteris_core::{ClassModel, Context, Error, IntoCovariates, Learner, Progress, Sample};
use ceteris_forest::{Forest, Honesty};
use ndarray::{Array1, Array2, array};
use rand::RngExt;

use crate::*;

#[test]
fn categories_split_as_sets_and_missing_values_go_their_own_way() {
    let (x, new) = (mixed(1500, 1), mixed(300, 2));
    let sample = Sample::new(&x, mixed_mean(&x)).unwrap();
    // Leaves this large allow too few splits to take the levels one by one.
    let model = Forest::default().trees(30).min_leaf(20).fit(&sample, &Context::new(1)).unwrap();
    assert!(rmse(&model.predict(&new).unwrap(), &mixed_mean(&new)) < 0.1);
}

#[test]
fn missing_values_join_the_side_that_they_resemble() {
    for like in [0.0, 1.0] {
        let complete = uniform(1000, 1, 1);
        let mut y = at_rows(&complete, |x| f64::from(x[0] > 0.5));
        let mut x = complete;
        (0..10).for_each(|row| (x[[row, 0]], y[row]) = (f64::NAN, like));
        // Ten missing rows cannot have a leaf of their own.
        let forest = Forest::default().trees(40).min_leaf(30);
        let model = forest.fit(&Sample::new(&x, y).unwrap(), &Context::new(1)).unwrap();
        assert_near(model.predict(array![[f64::NAN]]).unwrap()[0], like, 0.2);
    }
}

#[test]
fn an_honest_tree_never_splits_on_an_outcome_that_fills_its_leaves() {
    let (x, context) = (uniform(300, 3, 1), Context::new(1));
    let sample = noisy(&x, |x| x[0], 1.0);
    let weights = |honesty, sample: &Sample| {
        let forest = Forest::default().trees(1).honesty(honesty);
        forest.neighborhoods(sample, &context).unwrap().weights(&x).unwrap()
    };
    for honesty in [Honesty::SplitSample, Honesty::OutOfBag, Honesty::None] {
        let before = weights(honesty, &sample);
        let mut filling: Vec<_> = before.iter().flatten().map(|&(row, _)| row).collect();
        filling.sort_unstable();
        filling.dedup();
        // Moving outcomes among the filling rows keeps the target's scale.
        let mut y = sample.target().to_vec();
        filling.array_windows().for_each(|&[a, b]| y.swap(a, b));
        let after = weights(honesty, &sample.with_target(y).unwrap());
        assert_eq!(before == after, honesty != Honesty::None, "{honesty:?}");
    }
}

#[test]
fn out_of_bag_predictions_leave_out_the_whole_cluster() {
    let (x, y) = (uniform(150, 2, 1), uniform(150, 1, 2));
    let x = Array2::from_shape_fn((1500, 2), |(row, column)| x[[row / 10, column]]);
    let y = Array1::from_shape_fn(1500, |row| y[[row / 10, 0]]);
    let error = |sample: &Sample| {
        rmse(&Forest::breiman().trees(60).held_out(sample, &Context::new(1)).unwrap(), &y)
    };
    let copies = Sample::new(&x, &y).unwrap();
    assert!(error(&copies) < 0.1);
    assert!(error(&copies.with_clusters((0..1500).map(|row| row / 10)).unwrap()) > y.std(0.0));
}

#[test]
fn held_out_equals_the_out_of_bag_predictions_of_a_fit() {
    let (sample, context) = (noisy(&uniform(400, 3, 1), |x| x[0], 1.0), Context::new(1));
    let (_, out_of_bag) = Forest::default().fit_with_out_of_bag(&sample, &context).unwrap();
    assert_eq!(Forest::default().held_out(&sample, &context).unwrap(), out_of_bag);
}

#[test]
fn weights_give_the_weighted_mean() {
    let odd = || (0..2000).map(|row| f64::from(row % 2));
    let sample = Sample::new(Array2::<f64>::zeros((2000, 1)), odd()).unwrap();
    let sample = sample.with_weights(odd().map(|odd| 1.0 + 3.0 * odd)).unwrap();
    let model = Forest::default().fit(&sample, &Context::new(1)).unwrap();
    assert_near(model.predict(array![[0.0]]).unwrap()[0], 0.8, 0.005);
}

#[test]
fn class_probabilities_match_the_truth() {
    let x = uniform(6000, 1, 1).round();
    let (truth, generator) = (array![[0.6, 0.3, 0.1], [0.1, 0.2, 0.7]], &mut generator(2));
    let class = |&x: &f64| {
        let (lot, p) = (generator.random::<f64>(), truth.row(x as usize));
        u8::from(lot > p[0]) + u8::from(lot > p[0] + p[1])
    };
    let (classes, sample) = (Vec::from_iter(x.iter().map(class)), noisy(&x, |_| 0.0, 0.0));
    let model = ClassModel::fit(&Forest::default().trees(50), &sample, &classes, &Context::new(1));
    let found = model.unwrap().predict(&array![[0.0], [1.0]].into_covariates().unwrap()).unwrap();
    found.iter().zip(truth).for_each(|(&found, truth)| assert_near(found, truth, 0.025));
}

#[test]
fn importance_follows_the_variance_explained() {
    let sample = noisy(&uniform(3000, 4, 1), |x| 2.0 * x[2].round() + x[0].round(), 0.1);
    let importance =
        Forest::default().trees(30).fit(&sample, &Context::new(1)).unwrap().importance();
    assert_eq!(importance.ranked()[0].0, "x2");
    // The variances are 4 to 1, and the splits on x0 each see half of the rows.
    assert_near(importance.of("x2").unwrap(), 8.0 / 9.0, 0.02);
    assert_near(importance.of("x0").unwrap(), 1.0 / 9.0, 0.02);
    assert_near(importance.shares().iter().sum(), 1.0, 1e-12);
}

#[test]
fn too_few_trees_name_the_rows_without_a_prediction() {
    let sample = noisy(&uniform(50, 2, 1), |x| x[0], 1.0);
    assert_refused(
        Forest::default().trees(1).held_out(&sample, &Context::new(1)),
        "predict rows `",
    );
}

#[test]
fn a_fit_can_be_cancelled() {
    let (sample, progress) = (noisy(&uniform(50, 2, 1), |x| x[0], 1.0), Progress::default());
    progress.cancel();
    let context = Context::new(1).with_progress(progress);
    let errors = [
        Forest::default().fit(&sample, &context).err(),
        ceteris_forest::Boosting::default().fit(&sample, &context).err(),
        ceteris_forest::Bart::default().fit(&sample, &context).err(),
    ];
    assert!(errors.iter().all(|error| matches!(error, Some(Error::Cancelled))));
}

#[test]
fn batches_of_any_size_reach_the_leaves_that_single_rows_do() {
    let numbers = |rows, seed| uniform(rows, 3, seed).into_covariates().unwrap();
    for (x, new) in [(numbers(3000, 1), numbers(1100, 2)), (mixed(3000, 1), mixed(1100, 2))] {
        let sample = Sample::new(&x, uniform(3000, 1, 3).column(0)).unwrap();
        // From stumps to trees of thousands of nodes.
        for min_leaf in [1200, 100, 15, 1] {
            let forest = Forest::breiman().trees(6).min_leaf(min_leaf);
            let model = forest.fit(&sample, &Context::new(1)).unwrap();
            let predict = |rows: &[usize]| model.predict(new.subset(rows).unwrap()).unwrap();
            let rows: Vec<_> = (0..new.rows()).collect();
            let alone: Vec<_> = rows.chunks(1).flat_map(predict).collect();
            for size in [31, 65, 1100] {
                assert_eq!(rows.chunks(size).flat_map(predict).collect::<Vec<_>>(), alone);
            }
        }
    }
}
