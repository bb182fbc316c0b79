//! Pictures are parsed as XML, and their marks measured against the numbers behind them.

use ceteris_core::{Arms, Column, Covariates, Effects, Estimate, Result, Study};
use ceteris_forest::{CausalForest, Forest};
use ceteris_inference::{Scores, balance, difference_in_means};
use ceteris_plot::Plot;
use ceteris_sim::{Design, MonteCarlo, Report, Simulator};
use ndarray::Array2;
use proptest::prelude::*;
use proptest::sample::select;
use roxmltree::Document;

/// A picture's texts with their horizontal positions, and the positions of its dots.
struct Marks {
    texts: Vec<(String, f64)>,
    dots: Vec<f64>,
}

impl Marks {
    fn of(plot: Result<Plot>) -> Self {
        let svg = plot.unwrap().to_svg().unwrap();
        let document = Document::parse(&svg).unwrap();
        let (mut texts, mut dots) = (Vec::new(), Vec::new());
        for node in document.descendants().filter(|node| node.is_element()) {
            let number = |name| node.attribute(name).unwrap().parse::<f64>().unwrap();
            match node.tag_name().name() {
                "text" => texts.push((node.text().unwrap().trim().into(), number("x"))),
                "circle" => dots.push(number("cx")),
                other => assert!(["svg", "rect", "line", "polyline", "polygon"].contains(&other)),
            }
        }
        let width: f64 = document.root_element().attribute("width").unwrap().parse().unwrap();
        let across = texts.iter().map(|(_, x)| x).chain(&dots);
        assert!(across.clone().all(|x| (0.0..=width).contains(x)), "{svg}");
        Self { texts, dots }
    }

    fn says(&self, words: &str) -> bool {
        self.texts.iter().any(|(text, _)| text.contains(words))
    }

    /// The dots' values, read off the first and last numbered ticks.
    fn assert_dots(&self, expected: &[f64]) {
        let tick = |(text, x): &(String, f64)| Some((text.parse::<f64>().ok()?, *x));
        let ticks: Vec<_> = self.texts.iter().filter_map(tick).collect();
        let (first, last) = (ticks[0], ticks[ticks.len() - 1]);
        let pixel = (last.0 - first.0) / (last.1 - first.1);
        assert_eq!(self.dots.len(), expected.len());
        for (x, value) in self.dots.iter().zip(expected) {
            assert!((first.0 + (x - first.1) * pixel - value).abs() < 2.0 * pixel);
        }
    }
}

fn arms(treatment: &str) -> Arms {
    Arms::try_from(vec!["control".to_owned(), treatment.to_owned()]).unwrap()
}

fn effects(treatment: &str, values: &[f64]) -> Result<Effects> {
    Effects::new(arms(treatment), Array2::from_shape_fn((values.len(), 1), |(i, _)| values[i]))
}

#[test]
fn dots_stand_at_their_values_in_any_unit() {
    let study = Design::turnout().sample(2000, 1).unwrap().study;
    for unit in [1e-30, 1.0, 1e30] {
        let study: Study = study.with_outcome(study.outcome().iter().map(|y| y * unit)).unwrap();
        let estimates = difference_in_means(&study).unwrap();
        Marks::of(Plot::estimates(&estimates)).assert_dots(&estimates.values().to_vec());
    }
    let region = Column::categorical("region", [Some("b"), Some("a"), None, Some("b")]);
    let (x, effects) =
        (Covariates::new([region]).unwrap(), effects("mail", &[1.0, 5.0, -2.0, 2.0]));
    let marks = Marks::of(Plot::effects_along(&effects.unwrap(), &x, "region"));
    marks.assert_dots(&[5.0, 1.5, -2.0]);
    assert!(marks.says("(missing)"));
}

#[test]
fn a_studys_results_are_drawn() {
    let simulated = Design::turnout().sample(4000, 1).unwrap();
    let (study, truth) = (&simulated.study, simulated.truth.effects());
    let scores = Scores::cross_fit(study, &Forest::default().trees(30)).unwrap();
    let groups = scores.subgroups("region").unwrap();
    let values: Vec<_> = groups.iter().flat_map(|(_, g)| g.effects().values().to_vec()).collect();
    Marks::of(Plot::subgroups(&groups)).assert_dots(&values);
    let check = balance(study).unwrap();
    let largest: Vec<_> = check.differences.iter().take(30).map(|gap| gap.difference).collect();
    let marks = Marks::of(Plot::balance([("raw", &check)]));
    marks.assert_dots(&largest);
    assert!(marks.says("The 30 largest of"));

    let validation = scores.validate(&CausalForest::default().trees(20)).unwrap();
    for plot in [
        Plot::qini(&validation.qini().unwrap()),
        Plot::toc(&validation.toc().unwrap()),
        Plot::overlap(&scores, "Neighbors"),
        Plot::effects(truth),
    ] {
        assert!(Marks::of(plot).says("Neighbors"));
    }
    let missing = study.covariates().column("age").unwrap().iter().filter(|x| x.is_nan()).count();
    let along = Marks::of(Plot::effects_along(truth, study.covariates(), "age"));
    assert!(along.says(&format!("{missing} rows without")));
    assert!(Plot::overlap(&scores, "Control").is_err());
}

#[test]
fn users_text_stays_text() {
    let text = "</text><script a=\"'\">&amp;]]>\0\u{ffff}é";
    let plot = Plot::effects(&effects(text, &[1.0, 2.0]).unwrap()).unwrap();
    let plot = plot.title(text).note(text).x_label(text).y_label(text).size(2000, 2000);
    let marks = Marks::of(Ok(plot.clone()));
    let shown = text.replace(['\0', '\u{ffff}'], " ");
    assert_eq!(marks.texts.iter().filter(|(text, _)| *text == shown).count(), 5);

    let file = tempfile::NamedTempFile::new().unwrap();
    plot.title("long ".repeat(100_000)).save(&file).unwrap();
    assert!(std::fs::read_to_string(&file).unwrap().matches("long").count() < 100);
}

fn number() -> impl Strategy<Value = f64> {
    let awkward = vec![0.0, 1.0, 1.0 + 1e-15, 1.0 + 1e-8, -1e99, 1e300, 5e-324, 1e-90, f64::NAN];
    prop_oneof![select(awkward), -3.0..3.0]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(1024)
    })]

    #[test]
    fn degenerate_input_is_drawn_within_the_frame_or_refused(
        values in prop::collection::vec(number(), 0..4),
        positions in prop::collection::vec(number(), 0..4),
        reference in prop::option::of(number()),
        size in select(vec![300, 300, 640, 0, u32::MAX]),
    ) {
        let mut plots = vec![Plot::balance([])];
        if let Ok(effects) = effects("mail", &values) {
            plots.push(Plot::effects(&effects));
            let x = Covariates::new([Column::numeric("x", positions.clone())]);
            plots.push(x.and_then(|x| Plot::effects_along(&effects, &x, "x")));
        }
        let report = |&value: &f64| -> Option<Report<_>> {
            MonteCarlo::new(2).estimates(0.0, |_| Ok(Estimate::normal(value, 1.0))).ok()
        };
        let sizes = positions.iter().map(|position| (position.abs() * 100.0) as usize);
        let sizes = sizes.zip(values.iter().filter_map(report));
        plots.push(Plot::learning_curves(&sizes.collect::<Vec<_>>(), "rmse"));
        plots.push(Plot::simulation(&values.iter().filter_map(report).collect(), "bias"));
        for plot in plots.into_iter().flatten() {
            let plot = reference.into_iter().fold(plot.size(size, size), Plot::reference);
            if plot.to_svg().is_ok() {
                Marks::of(Ok(plot));
            }
        }
    }
}
