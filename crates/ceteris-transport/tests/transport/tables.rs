//! Exact evaluation: empty cells, policies and bad tables.

use ceteris_core::Result;
use ceteris_transport::{Dataset, ProbabilityTable, Tables};

use crate::{assert_fails, diagram, query};

const AGES: (&str, &[&str]) = ("age", &["young", "old"]);
const DRUGS: (&str, &[&str]) = ("drug", &["no", "yes"]);
const CURES: (&str, &[&str]) = ("cure", &["0", "1"]);

/// The old never take the drug.
fn source() -> ProbabilityTable {
    ProbabilityTable::new(&[AGES, DRUGS, CURES], [0.2, 0.05, 0.1, 0.15, 0.4, 0.1, 0.0, 0.0])
        .unwrap()
}

fn ages(levels: &[&str], shares: [f64; 2]) -> ProbabilityTable {
    ProbabilityTable::new(&[("age", levels)], shares).unwrap()
}

fn evaluate(asked: &str, tables: Tables) -> Result<ProbabilityTable> {
    diagram("age -> drug -> cure; age -> cure; [S] -> age")
        .transport(query(asked), ["age"])?
        .formula()?
        .evaluate(&tables)
}

#[test]
fn an_empty_cell_is_an_error_only_where_it_matters() {
    let effect = |tables: Tables| evaluate("P*(cure | do(drug))", tables.source(source()));
    let mixed = Tables::new().target(ages(&["young", "old"], [0.5, 0.5]));
    assert_fails(
        effect(mixed.clone()),
        "the cell age = old, drug = yes is empty in the source's data",
    );
    let untreated = effect(mixed.at("drug", ["no"])).unwrap();
    assert!((untreated.get(&[("drug", "no"), ("cure", "1")]).unwrap() - 0.2).abs() < 1e-12);
    let all_young = effect(Tables::new().target(ages(&["old", "young"], [0.0, 1.0]))).unwrap();
    assert!((all_young.get(&[("drug", "yes"), ("cure", "1")]).unwrap() - 0.6).abs() < 1e-12);
    assert_fails(effect(Tables::new().target(ages(&["young", "Old"], [0.5, 0.5]))), "age = Old");
}

#[test]
fn a_condition_of_probability_zero_is_named() {
    let tables = Tables::new().source(source()).target(ages(&["young", "old"], [0.0, 1.0]));
    assert_fails(
        evaluate("P*(cure | drug)", tables),
        "conditions on drug = yes, to which the data give probability zero",
    );
}

#[test]
fn a_rule_that_avoids_the_empty_cell_has_a_value() {
    let tables = Tables::new().source(source()).target(ages(&["young", "old"], [0.5, 0.5]));
    let under =
        |policy| evaluate("P*(cure | policy(drug | age))", tables.clone().policy("drug", policy));
    let rule =
        ProbabilityTable::rule(&[AGES, DRUGS], |age| if age == ["young"] { "yes" } else { "no" });
    assert!((under(rule.unwrap()).unwrap().get(&[("cure", "1")]).unwrap() - 0.4).abs() < 1e-12);

    let table = |axes: &[(&str, &[&str])], values: &[f64]| {
        ProbabilityTable::new(axes, values.to_vec()).unwrap()
    };
    assert_fails(
        under(table(&[("age", &["young"]), DRUGS], &[0.5, 0.5])),
        "does not cover age = old",
    );
    assert_fails(under(table(&[AGES, DRUGS], &[0.25; 4])), "must sum to 1");
    assert_fails(under(table(&[DRUGS], &[0.5; 2])), "needs a table over age, drug");
    assert_fails(evaluate("P*(cure | policy(drug | age))", tables), "needs a table");
}

#[test]
fn the_napkin_needs_only_one_usable_value_of_its_idle_variable() {
    let table = |axes: &[(&str, usize)], values: &[f64]| {
        ProbabilityTable::numbered(axes, values.to_vec()).unwrap()
    };
    let factors = vec![
        table(&[("W", 2), ("Z", 2)], &[0.3, 0.2, 0.5, 0.0]),
        table(&[("X", 2)], &[0.5, 0.5]),
        table(&[("X", 2), ("Y", 2)], &[0.9, 0.1, 0.3, 0.7]),
    ];
    let formula = diagram("W -> Z -> X -> Y; X <-> W <-> Y")
        .identify(query("P(Y | do(X))"))
        .unwrap()
        .formula()
        .unwrap();
    let answer = formula.evaluate(&Tables::new().source(factors)).unwrap();
    assert!((answer.get(&[("X", "1"), ("Y", "1")]).unwrap() - 0.7).abs() < 1e-12);
}

#[test]
fn an_experiment_may_be_given_conditionally_on_its_treatment() {
    let trial = Dataset::source().randomized(["drug"]);
    let verdict = diagram("drug -> cure; drug <-> cure")
        .identify_from(query("P(cure | do(drug))"), std::slice::from_ref(&trial));
    let table = ProbabilityTable::new(&[DRUGS, CURES], [0.75, 0.25, 0.5, 0.5]).unwrap();
    let answer =
        verdict.unwrap().formula().unwrap().evaluate(&Tables::new().dataset(&trial, table.clone()));
    assert_eq!(answer.unwrap(), table);
}

#[test]
fn bad_tables_are_refused() {
    assert_fails(ProbabilityTable::new(&[AGES], [0.5]), "needs exactly 2 values");
    assert_fails(ProbabilityTable::new(&[AGES], [f64::NAN, 0.5]), "is not a probability");
    assert_fails(ProbabilityTable::new(&[AGES, AGES], [0.25; 4]), "twice");
    assert_fails(ProbabilityTable::numbered(&[("a", usize::MAX), ("b", 2)], [1.0]), "more than");
    assert_fails(source().get(&[("age", "old")]), "give one level for each");
    let with_target = |table| evaluate("P*(cure)", Tables::new().source(source()).target(table));
    assert_fails(with_target(ages(&["young", "old"], [0.5, 0.4])), "sum to 0.9, not 1");
    assert_fails(
        with_target(ProbabilityTable::numbered(&[("Age", 1)], [1.0]).unwrap()),
        "is in no table of the target's data",
    );
    assert_fails(
        evaluate("P*(cure)", Tables::new().source(source())),
        "needs the target's data, with age",
    );
}

#[test]
fn an_irrelevant_condition_keeps_its_levels_though_its_dataset_is_not_read() {
    let verdict = diagram("A; [S] -> Y").transport(query("P*(Y | A)"), ["Y"]).unwrap();
    let source = ProbabilityTable::numbered(&[("A", 3), ("Y", 2)], [1.0 / 6.0; 6]).unwrap();
    let target = ProbabilityTable::numbered(&[("Y", 2)], [0.25, 0.75]).unwrap();
    let tables = Tables::new().source(source).target(target);
    let answer = verdict.formula().unwrap().evaluate(&tables).unwrap();
    assert_eq!(answer.levels("A").unwrap(), ["0", "1", "2"]);
    assert_eq!(answer.get(&[("A", "2"), ("Y", "1")]).unwrap(), 0.75);
}
