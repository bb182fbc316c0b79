//! Faulty studies get a clear error, and no learner panics on a degenerate one.

use ceteris::Result;
use ceteris::learners::drivers;
use ceteris::prelude::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::{base_learners, effect_learners, experiment};

#[test]
fn faulty_studies_are_refused_by_name() {
    let study = |arms: &[&str], outcome: &[f64]| {
        Study::builder(Covariates::none(arms.len()), arms.to_vec(), outcome.to_vec())
    };
    let (arms, outcome) = (["holdout", "email", "holdout", "email"], [1.0, 2.0, 3.0, 4.0]);
    let with = |value| study(&arms, &[1.0, 2.0, value, 4.0]).control("holdout");
    for (builder, words) in [
        (study(&[], &[]), ["no rows", ""]),
        (study(&["0"; 4], &outcome), ["arm", "`0`"]),
        (study(&arms, &outcome).control("0"), ["`holdout`", "`email`"]),
        (study(&arms, &outcome[..3]).control("holdout"), ["3", "4"]),
        (with(f64::NAN), ["outcome", "row 2"]),
        (with(f64::INFINITY), ["outcome", "row 2"]),
        (with(3.0).cluster([1, 1, 2, 2]).randomized(), ["cluster", "randomized_within_clusters"]),
        (with(3.0).weights([1.0, -1.0, 1.0, 1.0]), ["weight", "row 1"]),
    ] {
        let message = builder.build().unwrap_err().to_string();
        assert!(words.iter().all(|word| message.contains(word)), "{message}");
    }
}

#[test]
fn an_unseen_category_or_a_lost_column_is_named() -> Result<()> {
    let study = experiment(120);
    let numbers = study.covariates().subset(&[0])?.select(["age", "income"])?;
    let unseen = numbers.with_column(Column::categorical("group", [Some("zebra")]))?;
    for (name, learner) in effect_learners() {
        let model = learner.fit(&study)?;
        assert!(model.predict(&unseen).unwrap_err().to_string().contains("zebra"), "{name}");
        assert!(model.predict(&numbers).unwrap_err().to_string().contains("group"), "{name}");
        model.predict(unseen.with_unseen_as_missing(model.schema())?)?;
        assert_eq!(model.predict(study.covariates().subset(&[])?)?.values().nrows(), 0, "{name}");
    }
    Ok(())
}

/// A column that is ordinary, constant, missing, huge, tiny or a mixture of those.
fn column(rows: usize, missing: f64) -> impl Strategy<Value = Vec<f64>> {
    let odd = || prop::sample::select(vec![0.0, 1.0, 1e100, -1e100, 1e-300, missing]);
    prop_oneof![
        vec(-3.0..3.0, rows),
        odd().prop_map(move |value| vec![value; rows]),
        vec(odd(), rows),
        vec(prop_oneof![9 => -3.0..3.0, 1 => odd()], rows),
    ]
}

fn studies() -> impl Strategy<Value = Result<Study>> {
    (0..40_usize).prop_flat_map(|rows| {
        let weights =
            prop::option::of(vec(prop::sample::select(vec![0.0, 1.0, 1e-30, 1e30]), rows));
        let design = (2..4_usize, 1..9_usize, any::<bool>(), weights);
        (vec(column(rows, f64::NAN), 0..3), column(rows, 0.5), design).prop_map(
            move |(columns, outcome, (arms, size, randomized, weights))| {
                let mut x = Covariates::none(rows);
                for (index, values) in columns.into_iter().enumerate() {
                    x = x.with_column(Column::numeric(format!("x{index}"), values))?;
                }
                let clusters = (0..rows).map(|row| row / size);
                let study = Study::builder(x, clusters.clone().map(|c| c % arms), outcome);
                let study = weights.into_iter().fold(study.cluster(clusters), |s, w| s.weights(w));
                if randomized { study.randomized() } else { study }.build()
            },
        )
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Default::default()
    })]

    #[test]
    fn every_learner_gives_numbers_or_an_error(study in studies()) {
        let Ok(study) = study else { return Ok(()) };
        let (x, sample) = (study.covariates(), study.outcome_sample().unwrap());
        let signs = sample.with_target(study.outcome().iter().map(|&y| f64::from(y > 0.0))).unwrap();
        for sample in [&sample, &signs] {
            for (name, learner) in base_learners() {
                let found = learner.fit(sample, &Context::default()).and_then(|model| model.predict(x));
                prop_assert!(found.iter().flatten().all(|value| value.is_finite()), "{name}");
            }
            let found = Logistic::default().held_out(sample, &Context::default());
            prop_assert!(found.iter().flatten().all(|value| (0.0..=1.0).contains(value)));
        }
        for (name, learner) in effect_learners() {
            let Ok(model) = learner.fit(&study) else { continue };
            let Ok(effects) = model.predict(x) else { continue };
            let shares = drivers(&effects, "1", x).map(|ranked| ranked.shares().to_vec());
            prop_assert!(shares.iter().flatten().all(|share| share.is_finite()), "{name}");
            let table = Nuisances::cross_fit(&study, &Ridge::default())
                .and_then(|nuisances| Ok(Comparison::new(&nuisances)?.model("it", &model)?.to_string()));
            prop_assert!(!table.unwrap_or_default().contains("NaN"), "{name}");
        }
    }
}
