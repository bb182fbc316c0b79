//! Tiny, constant and extreme inputs get an error or a usable answer.

use ceteris_core::{Column, Covariates, Estimates, Result};
use ceteris_transport::{Bootstrap, Formula, Observations, ProbabilityTable, Samples, Tables};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::samples::Linear;
use crate::{cases, diagram, query};

const NAMES: [&str; 4] = ["W", "X", "Y", "weight"];

fn formulas() -> impl Strategy<Value = Formula> {
    let problems = [
        ("W -> X -> Y; W -> Y; [S] -> W", "P*(Y | X)"),
        ("W -> X -> Y; W -> Y; [S] -> W", "P*(Y | do(X))"),
        ("X -> W -> Y; X <-> Y", "P*(Y | do(X))"),
        ("X; W -> Y; [S] -> W", "P*(Y)"),
    ];
    select(problems.to_vec()).prop_map(|(text, asked)| {
        diagram(text).transport(query(asked), ["W"]).unwrap().formula().unwrap()
    })
}

/// Up to twelve rows, each column of which takes at most two awkward values.
fn samples() -> impl Strategy<Value = Covariates> {
    let value = prop_oneof![6 => select(&[0.0, 1.0][..]), 1 => select(&[-0.0, -1.0, 1e-300, 1e100, f64::NAN][..])];
    (vec(vec(value, 2), 4), vec(0..16_usize, 0..=12)).prop_map(|(values, rows)| {
        let column =
            |j: usize| Column::numeric(NAMES[j], rows.iter().map(|row| values[j][row >> j & 1]));
        Covariates::new((0..4).map(column)).unwrap()
    })
}

fn is_usable(answer: Result<Estimates>) -> bool {
    answer.iter().flat_map(Estimates::iter).all(|(_, estimate)| {
        estimate.interval().contains(estimate.value) && (0.0..=1.0).contains(&estimate.p_value())
    })
}

proptest! {
    #![proptest_config(cases(3000))]

    #[test]
    fn samples_give_an_error_or_an_interval(
        formula in formulas(), source in samples(), target in samples(), weighted: bool, clustered: bool,
    ) {
        let mut source = Observations::new(&source);
        if weighted {
            source = source.weights("weight");
        }
        if clustered {
            source = source.clusters("X");
        }
        let samples = Samples::new().source(source).target(target);
        let bootstrap = Bootstrap::default().replicates(20);
        prop_assert!(is_usable(formula.estimate(&samples, &bootstrap)));
        prop_assert!(is_usable(formula.estimate_mean(&samples, &Linear, &bootstrap)));
    }

    #[test]
    fn tables_with_empty_cells_give_an_error_or_a_distribution(
        formula in formulas(), cells in vec(select(&[0.0, 1e-300, 1e-9, 1.0][..]), 10),
    ) {
        let table = |axes: &[(&str, usize)], cells: &[f64]| {
            ProbabilityTable::numbered(axes, cells.iter().map(|cell| cell / cells.iter().sum::<f64>()))
        };
        let (source, target) = (table(&[("W", 2), ("X", 2), ("Y", 2)], &cells[..8]), table(&[("W", 2)], &cells[8..]));
        if let (Ok(source), Ok(target)) = (source, target)
            && let Ok(answer) = formula.evaluate(&Tables::new().source(source).target(target))
        {
            let values = answer.values();
            prop_assert!(values.iter().all(|p| (0.0..=1.0 + 1e-12).contains(p)), "{values}");
            prop_assert!((values.mean().unwrap() - 0.5).abs() < 1e-9, "{values}");
        }
    }
}
