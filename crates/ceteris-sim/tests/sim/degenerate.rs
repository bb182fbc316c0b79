//! Empty, constant, NaN, huge and mismatched input gives an error or a finite answer.

use ceteris_core::{Effects, Result};
use ceteris_sim::*;
use ndarray::Array2;
use proptest::prelude::*;
use proptest::sample::select;

/// Half of them are harmless, so that later checks are reached too.
fn number() -> impl Strategy<Value = f64> {
    let awkward = vec![0.0, -1.0, 1.0, 1e-300, 1e99, 1e300, f64::NAN, f64::INFINITY];
    prop_oneof![select(awkward), 0.1..0.9]
}

fn count() -> impl Strategy<Value = usize> {
    select(vec![0, 1, 2, 5, 30, usize::MAX])
}

fn assert_sound(drawn: Result<Simulated>) {
    if let Ok(Simulated { study, truth }) = drawn {
        let mut values = study.outcome().iter().chain(truth.potential_outcomes());
        assert!(values.all(|value| value.is_finite()));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(512)
    })]

    #[test]
    fn designs([a, b, c, d] in [(); 4].map(|()| number()), [rows, size, width] in [(); 3].map(|()| count())) {
        let plain = Design::new(Population::normal(2));
        let mut designs = vec![
            Design::new(Population::uniform(width)).baseline(move |_| a).effect(move |_| b),
            Design::new(Population::correlated(ndarray::array![[a, b], [c, d]].view())),
            Design::nie_wager(NieWager::A, width),
            Design::wager_athey(WagerAthey::Both, width),
            plain.clone().probability(a).noise(Noise::normal(b)).arm_correlation(c),
            plain.clone().baseline(move |_| a).noise(Noise::binary()),
            plain.clone().clusters(Clusters::of_size(size..=width).correlation(a)),
            plain.clusters(Clusters::sized_by("x0")),
        ];
        designs.extend(Metric::new(a, b, c).map(|metric| Design::heavy_tailed(metric, d)));
        for design in designs {
            assert_sound(design.sample(rows, 1));
            assert_sound(design.sample_arms(&[rows, size], 1));
            let guess = |study: &ceteris_core::Study, _: &_, _: &_| {
                Effects::new(study.arms().clone(), Array2::from_elem((size.min(30), 1), d))
            };
            let runs = MonteCarlo::new(2).test_rows(size);
            if let Ok(report) = runs.conditional_effects_with(&design, rows, guess) {
                prop_assert!(!report.to_string().contains("NaN"), "{report}");
            }
        }
        if let Ok(matrix) = vine_correlation(width, a, 1) {
            prop_assert!(matrix.iter().all(|entry| entry.abs() < 1.0 + 1e-9));
        }
    }

    #[test]
    fn real_data_and_runs(values in prop::collection::vec(number(), 0..4), [a, b] in [number(), number()], rows in count()) {
        let resampled = Resampled::of_metric(&values);
        assert_sound(resampled.and_then(|all| all.probabilities([a, 1.0 - a])?.sample(rows, 1)));
        let answer = |_: &_| Ok(ceteris_core::Estimate::normal(b, values.iter().sum()));
        if let Ok(report) = MonteCarlo::new(rows).level(a).estimates(a, answer) {
            prop_assert!(!report.to_string().contains("NaN"), "{report}");
            prop_assert_eq!(report.to_table().unwrap().rows(), 1);
        }
        let model = StructuralModel::new().variable("X", [], move |[], _| a).intervene("X", b);
        if let Ok(sample) = model.sample(rows, 1) {
            prop_assert!(b.is_finite() && sample.values(0).iter().all(|&x| x == b));
        }
    }
}
