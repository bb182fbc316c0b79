//! Every formula must give the truth of a random model, from its data alone.

use std::cell::Cell;

use ceteris_core::{Generator, Seed};
use ceteris_transport::{Dataset, Query, SelectionDiagram, Tables, Verdict};
use proptest::prelude::any;
use proptest::test_runner::TestRunner;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use crate::model::{Model, NAMES, largest_gap, random_graph, some_of};
use crate::{cases, diagram, query};

#[derive(Clone, Copy, PartialEq)]
enum Setting {
    OnePopulation,
    OneSource,
    SeveralSources,
    NoSharedOrder,
}

/// Poses a random problem. Returns whether a formula was found, and so checked.
fn check(setting: Setting, rng: &mut Generator) -> bool {
    let (mut text, order) = random_graph(rng.random_range(3..=7), rng.random_range(0..=4), rng);
    let plain = diagram(&text);
    let selected = if setting == Setting::OnePopulation {
        [vec![], vec![]]
    } else {
        [(); 2].map(|()| some_of(&order, 0.2, rng))
    };
    text +=
        &format!("; [S1] -> {{{}}}; [S2] -> {{{}}}", selected[0].join(" "), selected[1].join(" "));
    let source = Model::random(&plain, rng);
    let mut target = source.shifted(&selected.concat(), rng);
    let mut rewired = Vec::new();
    if setting == Setting::NoSharedOrder {
        let Some(&(cause, effect)) = plain.edges().choose(rng) else { return false };
        text += &format!("; {cause}* <- {effect}; {effect}* <- {{}}");
        target.redraw(effect, &[], rng);
        target.redraw(cause, &[effect], rng);
        rewired = vec![cause, effect];
    }
    let diagram: SelectionDiagram = text.parse().unwrap();

    let mut data = vec![(Dataset::source(), source.clone(), order.clone())];
    if setting == Setting::SeveralSources {
        data.clear();
        for (node, selected) in ["S1", "S2", "S1"].into_iter().zip(selected.iter().cycle()) {
            let treatments = some_of(&order, 0.2, rng);
            let mut measured = some_of(&order, 0.9, rng);
            measured.retain(|v| !treatments.contains(v));
            let dataset = Dataset::named_source(&format!("site{}", data.len()), [node])
                .randomized(&treatments)
                .measuring(&measured);
            data.push((
                dataset,
                target.shifted(selected, rng).randomized(&treatments, rng),
                [measured, treatments].concat(),
            ));
        }
    }
    if setting != Setting::OnePopulation {
        let mut measured = some_of(&order, 0.6, rng);
        measured.extend(rewired.iter().filter(|v| !measured.contains(v)).collect::<Vec<_>>());
        data.push((Dataset::target().measuring(&measured), target.clone(), measured));
    }

    let mut roles = order.clone();
    roles[..order.len() - usize::from(rng.random_bool(0.6))].shuffle(rng);
    let mut take = |most: usize, least: usize| {
        roles.split_off(roles.len().saturating_sub(rng.random_range(least..=most)))
    };
    let (outcome, set, given, by_policy) = (take(2, 1), take(2, 0), take(1, 0), take(1, 0));
    let in_target = rng.random_bool(0.9) || setting == Setting::SeveralSources;
    let (query, mut world) = if in_target {
        (Query::target(&outcome), target)
    } else {
        (Query::source(&outcome), source)
    };
    let mut query = query.intervene(&set).given(&given);
    let mut tables = Tables::new();
    for v in by_policy {
        let inputs = some_of(&roles, 0.4, rng);
        world.redraw(v, &inputs, rng);
        (query, tables) = (query.policy(v, &inputs), tables.policy(v, world.mechanism(v)));
    }

    let datasets: Vec<Dataset> = data.iter().map(|(dataset, ..)| dataset.clone()).collect();
    let formula = match diagram.identify_from(query, &datasets) {
        Ok(Verdict::Identified(formula)) => formula,
        Ok(Verdict::NotIdentified(refusal)) => {
            assert_eq!(refusal.obstacles.len(), datasets.len());
            return false;
        }
        Err(error) => {
            assert!(error.to_string().contains("the policy makes the cycle"), "{error}");
            return false;
        }
    };
    for (dataset, model, measured) in &data {
        tables = tables.dataset(dataset, model.margin(measured));
    }
    let truth = world.randomized(&set, rng).conditional(&outcome, &[set, given].concat());
    let gap = largest_gap(&formula.evaluate(&tables).unwrap(), &truth);
    assert!(gap < 1e-10, "{text}\n{datasets:?}\n{formula}\nis off by {gap}");
    true
}

fn check_many(setting: Setting) {
    let identified = Cell::new(0);
    let one = |seed: u64| {
        identified
            .set(identified.get() + usize::from(check(setting, &mut Seed::from(seed).generator())));
        Ok(())
    };
    let config = proptest::test_runner::Config { max_shrink_iters: 0, ..cases(1000) };
    TestRunner::new(config).run(&any::<u64>(), one).unwrap();
    assert!(identified.get() > 300, "only {} formulas were checked", identified.get());
}

#[test]
fn interventions_and_policies_in_one_population() {
    check_many(Setting::OnePopulation);
}

#[test]
fn one_source_and_a_partly_measured_target() {
    check_many(Setting::OneSource);
}

#[test]
fn several_sources_with_experiments() {
    check_many(Setting::SeveralSources);
}

#[test]
fn source_and_target_with_no_order_in_common() {
    check_many(Setting::NoSharedOrder);
}

#[test]
fn the_classic_diagrams_of_causal_transport() {
    let rng = &mut Seed::from(2).generator();
    for (text, is_transportable) in [
        ("Z -> {X Y}; X -> Y; Z <-> X <-> Y; [S] -> Z", true),
        ("X -> Y; X <-> Y; X <-> Z <-> Y; [S] -> Z", true),
        ("X -> Z -> Y; X -> Y; X <-> Y; [S] -> Z", true),
        ("X -> Z -> Y; Z <-> X <-> Y; [S] -> Z", false),
        ("X -> Y; X <-> Y; [S] -> X", true),
        ("X -> Y; X <-> Y; [S] -> Y", false),
    ] {
        let diagram = diagram(text);
        let trial = Dataset::source().randomized(["X"]);
        let datasets = [trial.clone(), Dataset::source(), Dataset::target()];
        let verdict = diagram.identify_from(query("P*(Y | do(X))"), &datasets).unwrap();
        assert_eq!(verdict.is_identified(), is_transportable, "{text}");
        let Verdict::Identified(formula) = verdict else { continue };
        let source = Model::random(&diagram, rng);
        let target = source.shifted(&diagram.differing_variables(), rng);
        let all = diagram.variables();
        let tables = Tables::new()
            .dataset(&trial, source.randomized(&["X"], rng).margin(&all))
            .source(source.margin(&all))
            .target(target.margin(&all));
        let truth = target.randomized(&["X"], rng).conditional(&["Y"], &["X"]);
        assert!(largest_gap(&formula.evaluate(&tables).unwrap(), &truth) < 1e-12, "{formula}");
    }
}

/// Ratios within ratios are too rare among the problems above, so this looks for them.
#[test]
fn deeply_nested_formulas_give_the_truth() {
    let rng = &mut Seed::from(3).generator();
    let nested = (0..100_000).filter_map(|_| {
        let pairs = (0..4).map(|_| NAMES.sample(rng, 2).copied().collect::<Vec<_>>().join(" <-> "));
        let diagram =
            diagram(&format!("{}; {}", NAMES.join(" -> "), pairs.collect::<Vec<_>>().join("; ")));
        let formula = diagram.identify(query("P(H | do(G))")).unwrap().formula().ok()?;
        (formula.to_string().matches('/').count() > 1).then_some((diagram, formula))
    });
    let nested: Vec<_> = nested.take(40).collect();
    assert_eq!(nested.len(), 40);
    for (diagram, formula) in nested {
        let model = Model::random(&diagram, rng);
        let answer = formula.evaluate(&Tables::new().source(model.factors())).unwrap();
        let truth = model.randomized(&["G"], rng).conditional(&["H"], &["G"]);
        assert!(largest_gap(&answer, &truth) < 1e-12, "{formula}");
    }
}
