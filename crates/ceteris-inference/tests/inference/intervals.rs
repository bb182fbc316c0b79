use ceteris_core::*;
use ceteris_forest::{Boosting, CausalForest, Forest};
use ceteris_inference::*;
use ceteris_learners::{SLearner, TLearner, XLearner};
use ndarray::{Array2, array};
use rand::RngExt;

use crate::support::*;

#[test]
fn the_bootstrap_gives_each_arm_its_own_error() {
    let mut data = Data::new(900, 1, |_| 0.0, |_| 0.0);
    data.arm = (0..900).map(|row| row % 3).collect();
    (0..900).for_each(|row| data.y[row] += [0.0, 1.0, 10.0][row % 3]);
    let (study, learner) = (data.randomized(), TLearner::new(Ols));
    let copies = study.subset(&(0..2700).map(|row| row / 3).collect::<Vec<_>>()).unwrap();
    for study in [study, copies] {
        let found =
            Bootstrap::new(&learner).resamples(200).intervals(&study, array![[0.5, 0.5]]).unwrap();
        found.std_errors().iter().for_each(|&error| close(error, (2.0 / 300_f64).sqrt(), 0.015));
        for (arm, truth) in [("1", 1.0), ("2", 10.0)] {
            assert!(found.intervals(arm, 0.999).unwrap()[0].contains(truth));
        }
    }
}

#[test]
fn every_learner_can_be_bootstrapped_and_its_own_error_is_shown() {
    fn check(learner: impl EffectLearner) {
        let study = Data::new(300, 2, |x| 0.3 + 0.4 * x, |_| 1.0).observed();
        let found = Bootstrap::new(&learner).resamples(10).intervals(&study, array![[0.5, 0.5]]);
        let interval = found.unwrap().intervals("1", 0.99).unwrap()[0];
        assert!(interval.contains(1.0) && interval.width() < 4.0, "{interval}");
    }
    let forest = || Forest::default().trees(50);
    check(SLearner::new(Ols));
    check(TLearner::new(Boosting::default().trees(30)));
    check(XLearner::new(forest()));
    check(CausalForest::default().trees(50).nuisance(forest()));
    let study = Data::new(50, 3, |_| 0.5, |_| 1.0).observed();
    refused(Bootstrap::new(&SLearner::new(Forbidden)).intervals(&study, &study), "was called");
}

/// The share of newcomers whose treated outcome is covered, where noise has the spread `size(x0)`.
fn coverage(
    chance: fn(f64) -> f64,
    size: fn(f64) -> f64,
    rows: usize,
    seeds: u64,
    design: impl Fn(&Data) -> Study,
) -> f64 {
    let noisy = |mut data: Data| {
        for (y, x) in data.y.iter_mut().zip(data.x.outer_iter()) {
            *y = (*y - x.sum()) * size(x[0]);
        }
        data
    };
    let one = |seed: u64| {
        let study = design(&noisy(Data::new(rows, seed, chance, |_| 0.0)));
        let new = noisy(Data::new(200, seed + 1_000, |_| 1.0, |_| 0.0));
        let found = Conformal::new(Ols).fit(&study).unwrap().outcomes(&new.x, "1", 0.8).unwrap();
        found.iter().zip(&new.y).filter(|(interval, y)| interval.contains(**y)).count()
    };
    (0..seeds).map(one).sum::<usize>() as f64 / (200 * seeds) as f64
}

#[test]
fn conformal_coverage_is_exact_in_a_small_experiment() {
    // With nine calibrating rows, the eighth of ten ranks covers 80% exactly.
    let alternate = |data: &Data| {
        Study::builder(&data.x, (0..54).map(|row| row % 2), &data.y).randomized().build().unwrap()
    };
    close(coverage(|_| 0.5, |x| 0.1 + x, 54, 500, alternate), 0.8, 0.018);
}

#[test]
fn conformal_weights_undo_selection() {
    // The treated come mostly from the quiet end, and a line cannot learn this spread.
    let (chance, size) = (|x: f64| 0.9 - 0.8 * x, |x: f64| if x > 0.75 { 20.0 } else { 1.0 });
    let known = |data: &Data| {
        data.builder().row_probabilities(1, data.x.column(0).mapv(chance)).build().unwrap()
    };
    close(coverage(chance, size, 3_000, 30, known), 0.805, 0.02);
    close(coverage(chance, size, 3_000, 30, Data::observed), 0.805, 0.02);
}

#[test]
fn individual_intervals_keep_the_noise_and_admit_ignorance() {
    let fit = |study: &Study| Conformal::new(Ols).fit(study).unwrap();
    let middle = array![[0.5, 0.5]];
    let large = fit(&Data::new(30_000, 4, |_| 0.5, |x| 4.0 * x).randomized());
    let interval = large.effects(&middle, "1", 0.95).unwrap()[0];
    close(interval.lower, 2.0 - 2.0 * 2.2414, 0.2);
    close(interval.upper, 2.0 + 2.0 * 2.2414, 0.2);

    // Sixty rows are too few, however often each is copied.
    let small = Data::new(60, 5, |_| 0.5, |_| 0.0).randomized();
    let copies = small.subset(&(0..1200).map(|row| row / 20).collect::<Vec<_>>()).unwrap();
    for study in [small, copies] {
        assert_eq!(fit(&study).effects(&middle, "1", 0.95).unwrap()[0].width(), f64::INFINITY);
    }
}

#[test]
fn a_conformal_model_survives_saving() {
    let study = Data::new(600, 6, |_| 0.5, |x| x).observed();
    let model = Conformal::new(Forest::default().trees(30)).fit(&study).unwrap();
    let loaded =
        ConformalModel::<ceteris_forest::ForestModel>::from_bytes(&model.to_bytes().unwrap());
    let x = Array2::from_elem((1, 2), 0.5);
    assert_eq!(
        loaded.unwrap().effects(&x, "1", 0.8).unwrap(),
        model.effects(&x, "1", 0.8).unwrap()
    );
}

#[test]
fn betting_allows_for_values_never_seen() {
    // After n zeros, no valid upper end is below 1 - 0.025^(1/n).
    let interval = Metric::new().bounded(0.0, 1.0).mean(&[0.0; 1000]).unwrap().interval().unwrap();
    let least = 1.0 - 0.025_f64.powf(1e-3);
    assert!(interval.lower == 0.0 && (least..1.5 * least).contains(&interval.upper), "{interval}");
    assert_eq!(Metric::new().mean(&[0.0; 1000]).unwrap().interval(), None);
    refused(Metric::new().bounded(0.0, 1.0).mean(&[0.5, 2.0]), "outside the declared bounds");
}

#[test]
fn betting_covers_sorted_input_and_beats_hoeffding() {
    let misses = |seed: &u64| {
        let rng = &mut Seed::from(*seed).generator();
        let mut values: Vec<f64> = (0..200).map(|_| rng.random_bool(0.1).into()).collect();
        values.sort_by(f64::total_cmp);
        let found =
            Metric::new().seed(*seed).bounded(0.0, 1.0).mean(&values).unwrap().interval().unwrap();
        assert!(found.width() < 2.0 * (40_f64.ln() / 400.0).sqrt());
        !found.contains(0.1)
    };
    assert!((0..300).filter(misses).count() <= 15);
}

#[test]
fn the_methods_agree_on_normal_data() {
    let study = Data::new(2_000, 7, |_| 0.5, |_| 1.0).randomized();
    let student = difference_in_means(&study).unwrap().only().unwrap().interval();
    let interval =
        |metric: Metric| metric.difference(&study).unwrap().only().unwrap().interval().unwrap();
    close(interval(Metric::new()).lower, student.lower, 1e-9);
    let resampled = interval(Metric::new().method(Method::BootstrapT));
    close(resampled.lower, student.lower, 0.1 * student.width());
    close(resampled.upper, student.upper, 0.1 * student.width());
    let bounded = interval(Metric::new().bounded(-10.0, 10.0));
    assert!(bounded.contains(1.0) && bounded.width() < 4.0 * student.width());
}

#[test]
fn one_huge_value_withholds_the_interval() {
    let mut data = Data::new(1_000, 8, |_| 0.5, |_| 0.0);
    data.y[17] = 500.0;
    let mean = Metric::new().mean(&data.y).unwrap();
    assert_eq!((mean.interval(), mean.method), (None, Method::BootstrapT));
    assert!(mean.to_string().contains("no reliable interval"));
    let study = data.randomized();
    for effects in
        [difference_in_means(&study), Scores::cross_fit(&study, &Ols).unwrap().average_effect()]
    {
        assert!(effects.unwrap().to_string().contains("unreliable: heavy tail"));
    }
}
