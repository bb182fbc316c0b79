//! Estimates from samples, against closed forms.

use ceteris_core::{
    Column, Context, Covariates, Encoder, Estimate, Generator, Learner, Predictor, Result, Sample,
    Seed, linalg,
};
use ceteris_transport::{Bootstrap, Formula, Observations, ProbabilityTable, Samples};
use ndarray::{Array1, Array2, ArrayView1, Axis, concatenate};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::{assert_fails, diagram, query};

pub struct Linear;
pub struct Line(Encoder, Array1<f64>);

fn design(encoder: &Encoder, x: &Covariates) -> Result<Array2<f64>> {
    Ok(concatenate![Axis(1), Array2::ones((x.rows(), 1)), encoder.encode(x)?])
}

impl Learner for Linear {
    type Model = Line;

    fn fit(&self, sample: &Sample, _: &Context) -> Result<Line> {
        let encoder = Encoder::fit(sample.covariates())?;
        let x = design(&encoder, sample.covariates())?;
        let fit =
            linalg::least_squares(x.view(), ArrayView1::from(sample.target()), sample.weights())?;
        Ok(Line(encoder, fit.coefficients))
    }
}

impl Predictor for Line {
    fn predict(&self, x: &Covariates) -> Result<Array1<f64>> {
        Ok(design(&self.0, x)?.dot(&self.1))
    }
}

fn simulate<const N: usize>(
    names: [&str; N],
    rows: usize,
    seed: u64,
    row: impl Fn(&mut Generator) -> [f64; N],
) -> Covariates {
    let rng = &mut Seed::from(seed).generator();
    let rows: Vec<_> = (0..rows).map(|_| row(rng)).collect();
    Covariates::new((0..N).map(|j| Column::numeric(names[j], rows.iter().map(|row| row[j]))))
        .unwrap()
}

fn coin(rng: &mut Generator, chance: f64) -> f64 {
    f64::from(rng.random_bool(chance))
}

fn noise(rng: &mut Generator) -> f64 {
    rng.sample(StandardNormal)
}

fn formula(text: &str, asked: &str, measured: &[&str]) -> Formula {
    diagram(text).transport(query(asked), measured).unwrap().formula().unwrap()
}

fn quick() -> Bootstrap {
    Bootstrap::default().replicates(40)
}

#[track_caller]
fn assert_near(estimate: Result<Estimate>, truth: f64, largest_error: f64) {
    let estimate = estimate.unwrap();
    assert!((estimate.value - truth).abs() < 3.5 * estimate.std_error, "{estimate} misses {truth}");
    assert!(estimate.std_error < largest_error, "{estimate} is too vague");
}

const ADS: &str = "W -> X -> Y; W -> Y; [S] -> W";

fn ads(rows: usize, share: f64, seed: u64) -> Covariates {
    simulate(["W", "X", "Y"], rows, seed, |rng| {
        let w = coin(rng, share);
        let x = coin(rng, 0.3 + 0.4 * w);
        [w, x, coin(rng, 0.1 + 0.2 * x + 0.5 * w)]
    })
}

#[test]
fn the_standard_error_counts_both_samples() {
    let samples = Samples::new().source(ads(4000, 0.5, 1)).target(ads(400, 0.7, 2));
    let estimates = formula(ADS, "P*(Y | do(X))", &["W"])
        .estimate(&samples, &Bootstrap::default().replicates(2000));
    let estimate = estimates.unwrap().get("Y = 1 | X = 1");
    let variance: f64 = 0.09 * 0.21 / 600.0 + 0.49 * 0.16 / 1400.0 + 0.25 * 0.21 / 400.0;
    assert!((estimate.as_ref().unwrap().std_error / variance.sqrt() - 1.0).abs() < 0.12);
    assert_near(estimate, 0.65, 0.02);
}

#[test]
fn counting_and_saturated_regression_agree() {
    let samples = Samples::new().source(ads(3000, 0.3, 3)).target(ads(1000, 0.7, 4));
    let formula = formula(ADS, "P*(Y | X)", &["W"]);
    let counted = formula.estimate(&samples, &quick()).unwrap().get("Y = 1 | X = 1");
    let regressed =
        formula.estimate_mean(&samples, &Linear, &quick()).unwrap().get("X = 1").unwrap();
    assert!((counted.as_ref().unwrap().value - regressed.value).abs() < 1e-9);
    assert_near(counted, (0.09 * 0.3 + 0.49 * 0.8) / 0.58, 0.03);
}

#[test]
fn weights_count_as_copies_and_clusters_do_not() {
    let formula = formula("Y", "P*(Y)", &[]);
    let estimate = |sample: Observations| {
        formula
            .estimate(&Samples::new().source(sample), &Bootstrap::default())
            .unwrap()
            .get("Y = 1")
            .unwrap()
    };
    let column = |name, value: fn(usize) -> usize| {
        Column::numeric(name, (0..1000).map(|row| value(row) as f64))
    };
    let rows = Covariates::new([
        column("Y", |i| i / 10 % 2),
        column("home", |i| i / 10),
        column("w", |i| 1 + i / 10 % 2 * 2),
    ])
    .unwrap();
    assert!((estimate(Observations::new(&rows).weights("w")).value - 0.75).abs() < 1e-12);
    assert!((estimate(Observations::new(&rows)).std_error / 0.0158 - 1.0).abs() < 0.12);
    assert!(
        (estimate(Observations::new(&rows).clusters("home")).std_error / 0.05 - 1.0).abs() < 0.12
    );
}

#[test]
fn one_seed_gives_one_answer_on_any_number_of_threads() {
    let samples = Samples::new().source(ads(500, 0.3, 5)).target(ads(500, 0.7, 6));
    let formula = formula(ADS, "P*(Y | X)", &["W"]);
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| formula.estimate(&samples, &quick().seed(9)).unwrap())
    };
    assert_eq!(on(1), on(3));
}

#[test]
fn continuous_covariates_are_adjusted_for_and_reweighted() {
    let population = |shift: f64, seed| {
        simulate(["A", "B", "X", "Y"], 3000, seed, move |rng| {
            let a = shift + noise(rng);
            let b = 0.5 * a + noise(rng);
            let x = coin(rng, 1.0 / (1.0 + (-b).exp()));
            [a, b, x, a + x * (1.0 + 2.0 * b) + noise(rng)]
        })
    };
    let samples = Samples::new().source(population(0.0, 7)).target(population(1.0, 8));
    let text = "A -> B; {A B} -> {X -> Y}; [S] -> A";
    let effect = |formula: Formula| {
        formula.estimate_mean(&samples, &Linear, &quick())?.contrast("X = 1", "X = 0")
    };
    assert_near(
        effect(diagram(text).identify(query("P(Y | do(X))")).unwrap().formula().unwrap()),
        1.0,
        0.1,
    );
    assert_near(effect(formula(text, "P*(Y | do(X))", &["A"])), 2.0, 0.12);
    assert_near(
        effect(formula(&format!("{text}; [S] -> B"), "P*(Y | do(X))", &["A", "B"])),
        2.0,
        0.12,
    );

    let lottery = ProbabilityTable::numbered(&[("X", 2)], [0.25, 0.75]).unwrap();
    let value = formula(text, "P*(Y | policy(X))", &["A"]).estimate_mean(
        &samples.policy("X", lottery),
        &Linear,
        &quick(),
    );
    assert_near(value.unwrap().get("Y"), 2.5, 0.12);
}

#[test]
fn the_front_door_takes_a_discrete_or_a_continuous_treatment() {
    let formula = formula("X -> M -> Y; X <-> Y", "P*(Y | do(X))", &[]);
    for is_discrete in [true, false] {
        let rows = simulate(["X", "M", "Y"], 3000, 9, |rng| {
            let u = noise(rng);
            let dose = u + noise(rng);
            let x = if is_discrete { f64::from(dose > 0.0) } else { dose };
            let m = 2.0 * x + noise(rng);
            [x, m, 1.5 * m + 3.0 * u + noise(rng)]
        });
        let samples = Samples::new().source(rows);
        if !is_discrete {
            assert_fails(
                formula.estimate_mean(&samples, &Linear, &quick()),
                "is continuous; choose its values with `at`",
            );
            assert_fails(formula.estimate(&samples, &quick()), "use `estimate_mean`");
        }
        let means = formula.estimate_mean(&samples.at("X", [0, 1]), &Linear, &quick()).unwrap();
        assert_near(means.get("X = 0"), 0.0, 0.15);
        assert_near(means.contrast("X = 1", "X = 0"), 3.0, 0.2);
    }
}

#[test]
fn other_shapes_and_bad_samples_are_refused() {
    let rows = simulate(["W", "Z", "X", "Y"], 200, 10, |rng| [(); 4].map(|()| noise(rng)));
    let samples = Samples::new().source(&rows).target(&rows).at("X", [0.5]);
    let mean = |formula: Formula| formula.estimate_mean(&samples, &Linear, &quick());
    assert_fails(
        mean(formula("W -> Z -> X -> Y; X <-> W <-> Y", "P*(Y | do(X))", &[])),
        "cannot be estimated by regression",
    );
    assert_fails(mean(formula(ADS, "P*(Y | X)", &["W"])), "it needs the density of X");
    assert_fails(
        mean(formula("Y -> X; [S] -> Y", "P*(Y | X)", &["Y"])),
        "it conditions on the outcome",
    );

    let formula = formula(ADS, "P*(Y | do(X))", &["W"]);
    let source = Covariates::new([
        Column::categorical("W", ["a", "a", "b", "b"].map(Some)),
        Column::numeric("X", [0.0, 1.0, 0.0, 0.0]),
        Column::numeric("Y", [0.0, 1.0, 1.0, 0.0]),
    ]);
    let with_target = |column| {
        Samples::new().source(source.as_ref().unwrap()).target(Covariates::new([column]).unwrap())
    };
    let samples = with_target(Column::categorical("W", ["a", "b"].map(Some)));
    assert_fails(formula.estimate(&samples, &quick()), "the cell W = b, X = 1 is empty");
    assert_fails(
        formula.estimate_mean(&samples, &Linear, &quick()),
        "the cell X = 1, W = b is empty",
    );
    assert_fails(formula.estimate(&samples, &quick().replicates(1)), "replicates");
    assert_fails(
        formula.estimate(&with_target(Column::categorical("W", [Some("a"), None])), &quick()),
        "row 1",
    );
    assert_fails(
        formula.estimate(&with_target(Column::numeric("w", [0.0, 1.0])), &quick()),
        "is not in the target's data",
    );
}
