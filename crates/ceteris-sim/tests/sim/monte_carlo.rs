//! The runner's figures, on cases with closed forms.

use std::assert_matches;

use ceteris_core::{Context, Effects, Error, Estimate, Progress, Result, Study};
use ceteris_sim::*;
use ndarray::Array2;
use rand::RngExt;
use rand_distr::StandardNormal;

#[track_caller]
fn assert_near(figure: Figure, expected: f64) {
    assert!(
        (figure.value - expected).abs() <= 4.0 * figure.error + 1e-6,
        "{figure} for {expected}"
    );
}

fn difference(study: &Study, _: &Context) -> Result<Estimate> {
    let mean = |arm| Figure::mean(study.rows_in(arm).into_iter().map(|row| study.outcome()[row]));
    Ok(Estimate::normal(mean(1).value - mean(0).value, mean(1).error.hypot(mean(0).error)))
}

#[test]
fn a_biased_normal_estimate_has_its_closed_forms() {
    let estimate = |context: &Context| {
        Ok(Estimate::normal(2.0 + context.seed().generator().sample::<f64, _>(StandardNormal), 1.0))
    };
    let report = MonteCarlo::new(20_000).estimates(1.0, estimate).unwrap();
    let row = &report[0];
    assert_near(row.bias, 1.0);
    assert_near(row.rmse, 2.0_f64.sqrt());
    assert_near(row.width.unwrap(), 3.919928);
    // Φ(0.96) − Φ(−2.96), and Φ(0.04) + Φ(−3.96).
    assert_near(row.coverage.unwrap(), 0.829925);
    assert_near(row.power.unwrap(), 0.516005);
    let binomial = (0.829925_f64 * 0.170075 / 20_000.0).sqrt();
    assert!((row.coverage.unwrap().error / binomial - 1.0).abs() < 0.03);
    assert!((row.bias.error * 20_000.0_f64.sqrt() - 1.0).abs() < 0.03);
}

#[test]
fn the_difference_in_means_covers_a_varying_effect() {
    let design = Design::new(Population::uniform(1)).effect(|x| 4.0 * x[0]);
    let report =
        MonteCarlo::new(2000).level(0.8).average_effects(&design, 300, difference).unwrap();
    assert!((report[0].truth - 2.0).abs() < 0.005);
    assert_near(report[0].coverage.unwrap(), 0.8);

    let metric = Resampled::of_metric((0..100).map(f64::from)).unwrap();
    let report = MonteCarlo::new(2000).average_effects(&metric, 300, difference).unwrap();
    assert_eq!(report[0].truth, 0.0);
    assert_near(report[0].power.unwrap(), 0.05);
}

#[test]
fn the_error_on_individual_effects_splits_into_its_parts() {
    let design = Design::new(Population::normal(1)).effect(|x| x[0]);
    let report =
        MonteCarlo::new(400).conditional_effects_with(&design, 100, |study, x, context| {
            let constant = Array2::from_elem((x.rows(), 1), difference(study, context)?.value);
            Effects::new(study.arms().clone(), constant)
        });
    let row = &report.unwrap()[0];
    assert_near(row.approximation, 2.0);
    assert_near(row.individual, 3.06);
    assert!(
        (row.squared_bias - 1.0).abs() < 0.05 && (row.variance - 0.06).abs() < 0.015,
        "{row:?}"
    );
}

#[test]
fn failures_are_counted_and_shown() {
    let flaky = |context: &Context| match context.seed().generator().random_range(0..4) {
        0 => Err(Error::TooFew("unlucky".into())),
        1 => Ok(f64::NAN),
        _ => Ok(1.0),
    };
    let report = MonteCarlo::new(1000).estimates(1.0, flaky).unwrap().named("=flaky");
    assert!((440..560).contains(&report[0].failures.count));
    assert!(report.to_string().contains("first failure of =flaky"));
    let csv = report.to_table().unwrap().to_csv().unwrap();
    let header = "label,bias,bias_mc_error,rmse,rmse_mc_error,failures";
    assert_eq!(csv, format!("{header}\n'=flaky,0,0,0,0,{}\n", report[0].failures.count));
    assert!(MonteCarlo::new(10).estimates(0.0, |_| Ok(f64::NAN)).is_err());
    assert!(MonteCarlo::new(0).estimates(0.0, |_| Ok(0.0)).is_err());
}

#[test]
fn a_run_is_the_same_on_any_number_of_threads_and_can_be_cancelled() {
    let design = Design::nie_wager(NieWager::D, 5);
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            MonteCarlo::new(150).seed(4).average_effects(&design, 50, difference).unwrap()
        })
    };
    assert_eq!([on(2), on(7)], [on(1), on(1)]);
    let progress = Progress::default();
    progress.cancel();
    let cancelled = MonteCarlo::new(10).progress(progress).estimates(0.0, |_| Ok(0.0));
    assert_matches!(cancelled, Err(Error::Cancelled));
}
