use ceteris_core::{Context, EffectLearner, EffectModel, Learner, Sample, Saved, Study};
use ceteris_forest::*;
use serde_json::{Value, json};

use crate::*;

fn study(rows: usize) -> Study {
    let x = mixed(rows, 1);
    let outcome = mixed_mean(&x) + uniform(rows, 1, 2).column(0);
    let study = Study::builder(x, (0..rows).map(|row| row % 3), outcome);
    study.randomized().build().unwrap()
}

/// The part as another process would receive it.
fn sent<T: Saved>(part: ceteris_core::Result<T>) -> T {
    T::from_bytes(&part.unwrap().to_bytes().unwrap()).unwrap()
}

#[test]
fn parts_merge_into_exactly_the_whole_forest() {
    let (sample, context) = (study(400).outcome_sample().unwrap(), Context::new(3));
    let forest = Forest::default().trees(120);
    let parts = [70..120, 0..1, 1..70].map(|trees| sent(forest.fit_part(&sample, &context, trees)));
    assert!(ForestModel::merge(parts).unwrap() == forest.fit(&sample, &context).unwrap());

    let forest = CausalForest::default().trees(21).seed(3);
    let parts = [8..21, 0..8].map(|trees| sent(forest.fit_part(&study(400), trees)));
    assert!(CausalForestModel::merge(parts).unwrap() == forest.fit(&study(400)).unwrap());
    assert_refused(forest.fit_part(&study(400), 0..7), "pairs");
}

#[test]
fn parts_that_do_not_belong_together_are_refused() {
    let (sample, forest) = (study(100).outcome_sample().unwrap(), Forest::default().trees(10));
    let part = |forest: &Forest, sample: &Sample, seed, trees| {
        forest.fit_part(sample, &Context::new(seed), trees).unwrap()
    };
    let with = |other| ForestModel::merge([part(&forest, &sample, 1, 0..5), other]);
    let reversed = sample.with_target(sample.target().iter().rev().copied()).unwrap();
    assert_refused(with(part(&forest, &sample, 1, 6..10)), "no part holds trees 5..6");
    assert_refused(with(part(&forest, &sample, 1, 5..8)), "no part holds trees 8..10");
    assert_refused(with(part(&forest, &sample, 1, 4..10)), "tree 4 is in two parts");
    assert_refused(with(part(&forest, &sample, 2, 5..10)), "other data");
    assert_refused(with(part(&forest, &reversed, 1, 5..10)), "other data");
    assert_refused(with(part(&forest.clone().min_leaf(9), &sample, 1, 5..10)), "other data");
    assert_refused(ForestModel::merge([]), "there are none");
    assert_refused(forest.fit_part(&sample, &Context::new(1), 5..11), "some of 0..10");
}

/// Copies of `value` with one number changed, or one list made shorter or longer.
fn mutations(value: &Value) -> Vec<Value> {
    match value {
        Value::Number(own) if own.is_f64() => vec![json!(0.0), json!(1e300)],
        Value::Number(_) => [0, 1, 7, 255, 257, 60_000, u32::MAX].map(Value::from).into(),
        Value::Array(items) if !items.is_empty() => {
            let mut all =
                vec![json!([]), items[1..].into(), [&items[..], &items[..1]].concat().into()];
            for index in (0..items.len()).filter(|&index| index < 3 || index + 1 == items.len()) {
                all.extend(
                    mutations(&items[index]).into_iter().map(|item| replaced(value, index, item)),
                );
            }
            all
        }
        Value::Object(fields) => {
            let of_field =
                |(name, own)| mutations(own).into_iter().map(move |own| replaced(value, name, own));
            fields.iter().flat_map(of_field).collect()
        }
        _ => Vec::new(),
    }
}

fn replaced(whole: &Value, index: impl serde_json::value::Index, part: Value) -> Value {
    let mut whole = whole.clone();
    whole[index] = part;
    whole
}

/// A saved model predicts the same, and a changed one is refused or can be used without a panic.
fn check<M: Saved, T: PartialEq>(
    model: ceteris_core::Result<M>,
    exercise: impl Fn(&M) -> ceteris_core::Result<T>,
) {
    let model = model.unwrap();
    let (expected, saved) = (exercise(&model).unwrap(), serde_json::to_value(&model).unwrap());
    assert!(exercise(&sent(Ok(model))).unwrap() == expected);
    let changed = mutations(&saved);
    let loaded = changed.iter().filter_map(|changed| M::deserialize(changed).ok());
    let accepted = loaded.inspect(|model| drop(exercise(model))).count();
    assert!(0 < accepted && accepted < changed.len());
}

#[test]
fn inconsistent_models_are_errors_and_never_panics() {
    let (study, context) = (&study(90), &Context::new(1));
    let (sample, x) = (&study.outcome_sample().unwrap(), study.covariates());
    let forest = Forest::default().trees(2).min_leaf(3);
    let schedule = Schedule { chains: 1, burn_in: 10, draws: 2, thinning: 1 };
    check(forest.fit(sample, context), |m| Ok((m.predict(x)?, m.importance().to_string())));
    check(forest.fit_quantiles(sample, context), |m| m.predict(x, &[0.5]));
    check(forest.neighborhoods(sample, context), |m| m.weights(x));
    check(RidgeForest::new(forest).fit(sample, context), |m| m.predict(x));
    check(Boosting::default().trees(2).min_leaf(3).fit(sample, context), |m| {
        Ok((m.predict(x)?, m.importance().to_string()))
    });
    check(Bart::default().trees(3).schedule(schedule).fit(sample, context), |m| m.credible(x, 0.9));
    check(CausalForest::default().trees(4).min_leaf(1).fit(study), |m| {
        Ok((m.predict(x)?, m.estimate(x)?, m.importance("2")?.to_string()))
    });
    check(BayesianCausalForest::default().effect_trees(3).schedule(schedule).fit(study), |m| {
        Ok((m.predict(x)?, m.credible(x, 0.9)?, m.draws(x, "2")?))
    });
}
