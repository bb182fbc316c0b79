use ceteris_core::*;
use ceteris_forest::Forest;
use ceteris_inference::*;
use ceteris_learners::TLearner;
use ndarray::Array2;

use crate::support::*;

fn ranking(data: &Data, priority: impl Fn(f64) -> f64) -> Effects {
    let values = Array2::from_shape_fn((data.y.len(), 1), |(row, _)| priority(data.x[[row, 0]]));
    Effects::new(data.randomized().arms().clone(), values).unwrap()
}

#[test]
fn curves_match_their_closed_forms() {
    // For an effect of 4x, the TOC is 2(1 - q) and the Qini curve 2q(1 - q).
    let data = Data::new(10_000, 1, |_| 0.5, |x| 4.0 * x);
    let scores = Scores::cross_fit(&data.randomized(), &Ols).unwrap();
    let validation = scores.validate(&TLearner::new(Ols)).unwrap();
    let (toc, qini) = (validation.toc().unwrap(), validation.qini().unwrap());
    let (toc, qini) = (toc.only().unwrap(), qini.only().unwrap());
    for ((q, toc), qini) in toc.fractions().zip(toc.points().iter()).zip(qini.points().iter()) {
        near(toc.1, 2.0 * (1.0 - q));
        near(qini.1, 2.0 * q * (1.0 - q));
    }
    near(toc.area(), 1.0);
    near(qini.area(), 1.0 / 3.0);

    let test = validation.heterogeneity().unwrap();
    near(test.spread().only().unwrap(), 4.0 / 12_f64.sqrt());
    assert!(test.p_value() < 1e-10);
    let quarters = validation.by_quantile(4).unwrap();
    let effects = quarters.only().unwrap().effects().iter();
    effects.zip([0.5, 1.5, 2.5, 3.5]).for_each(|((_, effect), truth)| near(effect, truth));
}

#[test]
fn calibration_finds_exaggeration_and_bias() {
    let data = Data::new(10_000, 2, |_| 0.5, |x| 4.0 * x);
    let scores = Scores::cross_fit(&data.randomized(), &Ols).unwrap();
    let found =
        scores.validate_external(&ranking(&data, |x| 8.0 * x)).unwrap().calibration().unwrap();
    near(found.only().unwrap().get("slope").unwrap(), 0.5);
    near(found.only().unwrap().get("bias").unwrap(), 2.0);
}

#[test]
fn a_constant_priority_gains_nothing() {
    let data = Data::new(300, 3, |_| 0.5, |x| 4.0 * x);
    let scores = Scores::cross_fit(&data.randomized(), &Ols).unwrap();
    let validation = scores.validate_external(&ranking(&data, |_| 0.3)).unwrap();
    for curve in [validation.toc(), validation.qini()] {
        close(curve.unwrap().only().unwrap().area().value, 0.0, 1e-12);
    }
    assert_eq!(validation.heterogeneity().unwrap().p_value(), 1.0);
    refused(validation.calibration(), "hardly vary");
}

#[test]
fn noise_does_not_part_the_predicted_halves() {
    let learner = TLearner::new(Forest::default().trees(10));
    let gap = |seed| {
        let study = Data::new(300, seed, |_| 0.5, |_| 1.0).randomized();
        let scores = Scores::cross_fit(&study, &Ols).unwrap();
        let halves = scores.validate(&learner).unwrap().by_quantile(2).unwrap();
        let gap = halves.only().unwrap().effects().contrast("Q2", "Q1").unwrap();
        gap.value / gap.std_error
    };
    let gaps: Vec<_> = (0..300).map(gap).collect();
    let (mean, variance) = mean_and_variance(&gaps);
    close(mean, 0.0, 0.2);
    close(variance, 1.0, 0.25);
    close(gaps.iter().filter(|gap| gap.abs() > 1.96).count() as f64 / 300.0, 0.05, 0.035);
}

#[test]
fn a_policys_value_is_net_of_its_costs() {
    // Treating pays where 4x > 1, and gains 9/8 a row; treating all gains 1.
    let data = Data::new(20_000, 4, |_| 0.5, |x| 4.0 * x);
    let scores = Scores::cross_fit(&data.randomized(), &Ols).unwrap();
    let (validation, priced) =
        (scores.validate(&TLearner::new(Ols)).unwrap(), Targeting::new().cost(1.0));
    let net = priced.clone().worth(1.0);
    let rule = data.x.column(0).mapv(|x| u8::from(x > 0.25)).to_vec();
    let tree = PolicySearch::new().depth(1).targeting(net.clone());
    for value in [
        validation.policy_value(&net),
        scores.policy_value(&rule, &net),
        tree.held_out_value(&scores),
    ] {
        let value = value.unwrap();
        near(value.get("treating none").unwrap(), 1.125);
        near(value.get("1 for all").unwrap(), 0.125);
    }
    // The budget reaches the top tenth, whose mean effect is 3.8.
    near(
        validation.policy_value(&priced.budget(2_000.0)).unwrap().get("treating none").unwrap(),
        0.38,
    );
}

#[test]
fn copies_of_a_row_add_no_evidence() {
    let study = Data::new(300, 5, |_| 0.5, |x| 2.0 * x).randomized();
    let copies: Vec<_> = (0..1500).map(|row| row / 5).collect();
    let [plain, copied] = [study.clone(), study.subset(&copies).unwrap()].map(|study| {
        let scores = Scores::cross_fit(&study, &Ols).unwrap();
        let validation = scores.validate(&TLearner::new(Ols)).unwrap();
        [
            validation.heterogeneity().unwrap().spread().only().unwrap(),
            validation.qini().unwrap().only().unwrap().area(),
            validation.policy_value(&Targeting::new()).unwrap().get("treating none").unwrap(),
            scores.projection(["x0"]).unwrap().only().unwrap().get("x0").unwrap(),
        ]
    });
    for (plain, copied) in plain.iter().zip(copied) {
        close(copied.std_error / plain.std_error, 1.0, 0.01);
    }
}
