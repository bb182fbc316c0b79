//! Large diagrams need neither a deep stack nor the joint table.

use ceteris_core::{Column, Covariates, Seed};
use ceteris_transport::{Bootstrap, ProbabilityTable, Samples, SelectionDiagram, Tables};
use rand::RngExt;

use crate::{diagram, query};

fn chain(length: usize) -> String {
    (0..length).map(|i| format!("V{i}")).collect::<Vec<_>>().join(" -> ")
}

#[test]
fn ten_thousand_variables_fit_in_a_small_stack() {
    let work = || {
        let confounded: String =
            (0..4999).map(|i| format!("; V{} <-> V{}", 2 * i, 2 * i + 2)).step_by(2).collect();
        let diagram = diagram(&format!("{}{confounded}; [S] -> V5001", chain(10_000)));
        let formula = diagram
            .transport(query("P*(V9999 | do(V0))"), ["V5000", "V5001"])
            .unwrap()
            .formula()
            .unwrap();
        assert!(
            formula.to_string().contains("P*(v5001 | v5000)")
                && formula.to_latex().contains("v_{9999}")
        );
        assert!(diagram.d_separated(["V0"], ["V9999"], ["V5003"]).unwrap());
        assert!(format!("{} -> V0", chain(10_000)).parse::<SelectionDiagram>().is_err());

        let rng = &mut Seed::from(1).generator();
        let mut builder = SelectionDiagram::builder();
        for child in 2..10_000 {
            let mut earlier = || format!("V{}", rng.random_range(0..child));
            builder = builder
                .edge(&earlier(), &format!("V{child}"))
                .edge(&earlier(), &format!("V{child}"));
            if child % 4 == 0 {
                builder = builder.confounder(&earlier(), &format!("V{child}"));
            }
        }
        let diagram = builder.build().unwrap();
        let effect = format!("P(V9999 | do({}))", diagram.parents("V9999").unwrap()[0]);
        assert!(diagram.identify(query(&effect)).unwrap().to_string().starts_with("P(v9999 | do("));
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join().unwrap();
}

/// Each link copies the last with probability 0.99, but every odd one with 0.97 in the target.
#[test]
fn a_chain_of_forty_evaluates_from_tables_and_from_samples() {
    let names: Vec<String> = (0..40).map(|i| format!("V{i}")).collect();
    let odd: Vec<&str> = names.iter().skip(1).step_by(2).map(String::as_str).collect();
    let diagram = diagram(&format!("{}; [S] -> {{{}}}", chain(40), odd[..19].join(" ")));
    let formula =
        diagram.transport(query("P*(V39 | V0)"), &names[..39]).unwrap().formula().unwrap();
    let fidelity =
        |i: usize, in_target: bool| if in_target && i % 2 == 1 && i < 39 { 0.97 } else { 0.99 };
    let truth = 0.5 + 0.5 * (1..40).map(|i| 2.0 * fidelity(i, true) - 1.0).product::<f64>();

    let factors = |in_target| {
        let link = |i: usize| {
            let p = fidelity(i, in_target);
            ProbabilityTable::numbered(
                &[(&names[i - 1], 2), (&names[i], 2)],
                [p, 1.0 - p, 1.0 - p, p],
            )
        };
        (1..40)
            .map(link)
            .chain([ProbabilityTable::numbered(&[("V0", 2)], [0.5, 0.5])])
            .map(Result::unwrap)
            .collect::<Vec<_>>()
    };
    let exact =
        formula.evaluate(&Tables::new().source(factors(false)).target(factors(true))).unwrap();
    assert!((exact.get(&[("V0", "1"), ("V39", "1")]).unwrap() - truth).abs() < 1e-12);

    let sample = |in_target: bool| {
        let rng = &mut Seed::from(u64::from(in_target)).generator();
        let mut values: Vec<bool> = (0..5000).map(|_| rng.random()).collect();
        let column = |i: usize| {
            values.iter_mut().for_each(|value| *value ^= !rng.random_bool(fidelity(i, in_target)));
            Column::numeric(&names[i], values.iter().map(|&value| f64::from(value)))
        };
        Covariates::new((0..40).map(column)).unwrap()
    };
    let samples = Samples::new().source(sample(false)).target(sample(true));
    let estimates = formula.estimate(&samples, &Bootstrap::default().replicates(100)).unwrap();
    let estimate = estimates.get("V39 = 1 | V0 = 1").unwrap();
    assert!(
        (estimate.value - truth).abs() < 3.0 * estimate.std_error && estimate.std_error < 0.01,
        "{estimate}"
    );
}
