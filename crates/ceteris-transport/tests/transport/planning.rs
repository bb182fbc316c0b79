//! What to measure: the planner, admissible covariates and stable mechanisms.

use ceteris_core::Seed;
use ceteris_transport::{Admissibility, Dataset, NoAdmissibleSet, Query, Remedy};
use ndarray::Axis;
use proptest::prelude::{any, proptest};
use rand::RngExt;

use crate::model::{Model, NAMES, random_graph, some_of, subsets};
use crate::{assert_fails, cases, diagram, query};

proptest! {
    #![proptest_config(cases(400))]

    #[test]
    fn plans_are_exactly_the_minimal_sufficient_sets(seed in any::<u64>()) {
        let rng = &mut Seed::from(seed).generator();
        let (mut text, order) = random_graph(6, rng.random_range(0..=3), rng);
        text += &format!("; [S] -> {{{}}}", some_of(&order, 0.3, rng).join(" "));
        if rng.random_bool(0.2) {
            text += &format!("; {}* <- {}", order[2], order[0]);
        }
        let (diagram, x) = (diagram(&text), order[rng.random_range(0..5)]);
        let (query, source) = match rng.random_range(0..4) {
            0 => (Query::target([order[5]]).intervene([x]), Dataset::source().randomized([x])),
            1 => (Query::target([order[5]]).intervene([x]), Dataset::source()),
            2 => (Query::target([order[5]]).policy(order[4], [order[1]]), Dataset::source()),
            _ => (Query::target([order[5]]).given([x]), Dataset::source()),
        };
        let suffices = |set: &Vec<&str>| {
            let datasets = [source.clone(), Dataset::target().measuring(set)];
            diagram.identify_from(query.clone(), &datasets).unwrap().is_identified()
        };
        let sufficient: Vec<_> = subsets(&NAMES[..6]).into_iter().filter(suffices).collect();
        let is_minimal = |set: &&Vec<&str>| subsets(set).iter().filter(|part| sufficient.contains(part)).count() == 1;
        let mut expected: Vec<_> = sufficient.iter().filter(is_minimal).cloned().collect();

        let costs = [(); 6].map(|()| f64::from(rng.random_range(0..4)));
        let planner = diagram.planner(query.clone()).datasets(std::slice::from_ref(&source));
        let plans = NAMES.iter().zip(costs).fold(planner, |planner, (v, cost)| planner.cost(v, cost)).cheapest(100).unwrap();
        assert!(plans.is_sorted_by_key(|plan| plan.cost));
        for plan in &plans {
            let priced = NAMES.iter().zip(costs).filter(|(v, _)| plan.variables.iter().any(|own| own == *v));
            assert_eq!(plan.cost, priced.map(|(_, cost)| cost).sum::<f64>());
        }
        let mut found: Vec<_> = plans.into_iter().map(|plan| plan.variables).collect();
        found.sort();
        expected.sort();
        assert_eq!(found, expected, "{text}: {query}");
    }

    #[test]
    fn covariates_are_found_exactly_when_reweighting_is_right(seed in any::<u64>()) {
        let rng = &mut Seed::from(seed).generator();
        let (text, order) = random_graph(5, rng.random_range(0..=2), rng);
        let (x, y, selected) = (order[rng.random_range(1..4)], order[4], some_of(&order[..4], 0.4, rng));
        let diagram = diagram(&format!("{text}; [S] -> {{{}}}", selected.join(" ")));
        let trial = Model::random(&diagram, rng).randomized(&[x], rng);
        let target = trial.shifted(&selected, rng);
        let carries_over = |z: &[&str]| {
            let given = [&[x], z].concat();
            (trial.conditional(&[y], &given) - target.conditional(&[y], &given)).iter().all(|gap| gap.abs() < 1e-13)
        };
        let is_unaffected = |v: &&str| {
            let given_x = target.conditional(&[v], &[x]);
            (&given_x - &given_x.index_axis(Axis(0), 0)).iter().all(|gap| gap.abs() < 1e-13)
        };
        let available = some_of(&order[..4], 0.8, rng);
        let candidates: Vec<&str> = available.iter().copied().filter(|&v| v != x).filter(is_unaffected).collect();
        match diagram.admissible_covariates(x, y, &available).unwrap() {
            Admissibility::Admissible(found) => {
                let found: Vec<&str> = found.iter().map(String::as_str).collect();
                assert!(found.iter().all(|v| candidates.contains(v)));
                assert!(subsets(&found).iter().all(|part| carries_over(part) == (*part == found)), "{diagram}");
            }
            Admissibility::NotAdmissible(_) => assert!(!subsets(&candidates).iter().any(|set| carries_over(set)), "{diagram}"),
        }
        for mechanism in diagram.stable_mechanisms() {
            let source = Model::random(&diagram, rng);
            let (v, parents) = ([mechanism.variable.as_str()], diagram.parents(&mechanism.variable).unwrap());
            let gaps = source.conditional(&v, &parents) - source.shifted(&selected, rng).conditional(&v, &parents);
            assert_eq!(mechanism.conditional_carries_over, gaps.iter().all(|gap| gap.abs() < 1e-13));
        }
    }
}

#[test]
fn without_admissible_covariates_there_is_a_remedy() {
    let names = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>();
    for (text, differing, remedy) in [
        ("{X Z} -> Y; [S] -> Z", "Z", Remedy::MeasureCovariates(names(&["Z"]))),
        ("{X U} -> Y; U [latent]; [S] -> U", "U", Remedy::MeasureCovariates(names(&["U"]))),
        ("X -> M -> Y; X <-> Y; [S] -> M", "M", Remedy::MeasureInTarget(names(&["X", "M"]))),
        ("X -> Y; X <-> Y; [S] -> Y", "Y", Remedy::ExperimentInTarget),
    ] {
        let why = NoAdmissibleSet { differing: names(&[differing]), remedy };
        assert_eq!(
            diagram(text).admissible_covariates("X", "Y", [""; 0]).unwrap(),
            Admissibility::NotAdmissible(why)
        );
    }
}

#[test]
fn the_planner_checks_its_settings_and_respects_what_cannot_be_measured() {
    let diagram = diagram("A -> B -> Y; [S] -> A");
    let planner = diagram.planner(query("P*(Y)"));
    assert_eq!(planner.clone().unmeasurable(["A", "Y"]).cheapest(5).unwrap()[0].variables, ["B"]);
    assert_eq!(planner.clone().unmeasurable(["A", "B", "Y"]).cheapest(5).unwrap(), []);
    assert_fails(planner.clone().cost("A", f64::NAN).cheapest(1), "the cost of A is NaN");
    assert_fails(planner.cost("Q", 1.0).cheapest(1), "no variable Q");
}

#[test]
fn many_independent_choices_do_not_swamp_the_planner() {
    let text: String = (0..40).map(|i| format!("[S] -> a{i}; a{i} -> b{i} -> Y;")).collect();
    let diagram = diagram(&text);
    let planner = (0..40)
        .fold(diagram.planner(query("P*(Y)")), |planner, i| planner.cost(&format!("a{i}"), 2.0));
    let plans = planner.unmeasurable(["Y"]).cheapest(3).unwrap();
    assert_eq!(plans.iter().map(|plan| plan.cost).collect::<Vec<_>>(), [40.0, 41.0, 41.0]);
}
