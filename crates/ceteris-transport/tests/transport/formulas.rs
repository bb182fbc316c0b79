//! Formulas and refusals read as a textbook's do.

use ceteris_transport::{Dataset, Obstacle, SelectionDiagram, Verdict};

use crate::{assert_fails, diagram, query};

fn identified(text: &str, asked: &str) -> String {
    diagram(text).identify(query(asked)).unwrap().to_string()
}

fn transported(text: &str, asked: &str, measured: &[&str]) -> String {
    diagram(text).transport(query(asked), measured).unwrap().to_string()
}

#[test]
fn the_advertising_formula_of_correa_and_bareinboim() {
    assert_eq!(
        transported("W -> X -> Y; W -> Y; [S] -> W", "P*(Y | X)", &["W"]),
        "P*(y | x) = [Σ_w P(y | x, w) P(x | w) P*(w)] / [Σ_w P(x | w) P*(w)]"
    );
}

#[test]
fn the_rewired_formula_of_correa_and_bareinboim() {
    let text = "X Y; B -> Z -> F -> D -> Y; X -> A -> Y; X -> Y; Z <-> Y; [S] -> {Z A}";
    assert_eq!(
        transported(&format!("{text}; Z* <- B"), "P*(Y | X, Z)", &["X", "A"]),
        "P*(y | x, z) = Σ_a P*(a | x) Σ_d P(d | z) Σ_z' P(y | x, z', d, a) P(z')"
    );
    assert!(transported(text, "P*(Y | X, Z)", &["X", "A"]).contains("is not identified"));
}

#[test]
fn back_door_front_door_and_napkin() {
    let effect = |text| identified(text, "P(Y | do(X))");
    assert_eq!(effect("Z -> X -> Y; Z -> Y"), "P(y | do(x)) = Σ_z P(y | x, z) P(z)");
    assert_eq!(
        effect("A -> B; {A B} -> {X -> Y}"),
        "P(y | do(x)) = Σ_{a, b} P(y | x, a, b) P(a, b)"
    );
    let front_door = "P(y | do(x)) = Σ_m P(m | x) Σ_x' P(y | x', m) P(x')";
    assert_eq!(effect("X -> M -> Y; X <-> Y"), front_door);
    assert_eq!(effect("{A B} -> X -> M -> Y; X <-> Y"), front_door);
    assert_eq!(
        effect("W -> Z -> X -> Y; X <-> W <-> Y"),
        "P(y | do(x)) = [Σ_w P(y | x, w, z) P(x | w, z) P(w)] / [Σ_w P(x | w, z) P(w)], for any z"
    );
    assert_eq!(effect("X -> A -> B -> Y"), "P(y | do(x)) = P(y | x)");
    assert_eq!(effect("Y -> X"), "P(y | do(x)) = P(y)");
}

#[test]
fn policies_and_experiments() {
    assert_eq!(
        identified("Z -> X -> Y; Z -> Y", "P(Y | policy(X | Z))"),
        "P(y; σ) = Σ_{z, x} P(y | z, x) σ(x | z) P(z)"
    );
    let datasets = [Dataset::source().randomized(["X"]), Dataset::target().measuring(["Z"])];
    let diagram = diagram("Z -> X -> Y; Z -> Y; Z <-> X <-> Y; [S] -> Z");
    let formula =
        diagram.identify_from(query("P*(Y | do(X))"), &datasets).unwrap().formula().unwrap();
    assert_eq!(formula.to_string(), "P*(y | do(x)) = Σ_z P(y | do(x), z) P*(z)");
    assert_eq!(
        formula.to_latex(),
        r"P^{*}(y \mid \mathrm{do}(x)) = \sum_{z} P(y \mid \mathrm{do}(x), z) P^{*}(z)"
    );
    assert_eq!(formula.inputs(), [(&datasets[0], vec!["Z", "X", "Y"]), (&datasets[1], vec!["Z"])]);
}

#[test]
fn names_that_differ_only_in_case_stay_apart() {
    assert_eq!(
        identified("x -> X -> Y; x -> Y", "P(Y | do(X))"),
        "P(y | do(X)) = Σ_x P(y | X, x) P(x)"
    );
}

#[test]
fn a_refusal_names_its_hedge() {
    let Verdict::NotIdentified(refusal) =
        diagram("Z -> X -> Y; X <-> Y").identify(query("P(Y | do(X))")).unwrap()
    else {
        panic!("an instrument alone identifies nothing");
    };
    assert_eq!(refusal.block, ["Y"]);
    let hedge = Obstacle::Hedge { inner: vec!["Y".into()], outer: vec!["X".into(), "Y".into()] };
    assert_eq!(refusal.obstacles, [(Dataset::source(), hedge)]);
}

#[test]
fn a_refusal_names_the_block_that_unmeasured_variables_tie_together() {
    assert_eq!(
        transported("W -> X -> Y; W -> Y; [S] -> W", "P*(Y | X)", &["X"]),
        "P*(Y | X) is not identified: it needs the mechanisms of {W, X, Y}.
  Not from the source's data: selection node S points at W.
  Not from the target's data: Y must be measured there too."
    );
}

#[test]
fn bad_queries_are_located() {
    let diagram = diagram("age -> X -> Y; U -> Y; U [latent]");
    let ask = |text: &str| diagram.identify(text.parse()?);
    assert_fails(
        ask("P(Y | Age)"),
        "line 1, column 7: the diagram has no variable Age; did you mean age?",
    );
    assert_fails(ask("P(Y | do(Y))"), "column 10: the query uses Y twice");
    assert_fails(ask("P(Y | U)"), "column 7: U is latent");
    assert_fails(ask("P(Y | policy(X | Y))"), "column 14: the policy makes the cycle X -> Y -> X");
    assert_fails(ask("P(Y | do(X = 1))"), "column 12: a query names variables only");
    assert_fails(ask("P(Y | X"), "column 8: expected `)`, found the end of the text");
    assert_fails(diagram.transport(query("P(Y | X)"), ["age"]), "write P*(Y | X) for the target");
    let unknown = [Dataset::named_source("Lyon", ["S9"])];
    assert_fails(diagram.identify_from(query("P*(Y)"), &unknown), "no selection node S9");
}

#[test]
fn latex_escapes_every_special_character() {
    let name = "a_b\\input{x} 50% $&#^~é\n";
    let diagram = SelectionDiagram::builder().variable(name).build().unwrap();
    let latex = diagram
        .identify(ceteris_transport::Query::source([name]))
        .unwrap()
        .formula()
        .unwrap()
        .to_latex();
    let escaped = r"\mathrm{a\_b\backslash{}input\{x\}\ 50\%\ \$\&\#\hat{\ }{\sim}\langle{}U{+}00E9\rangle{}\langle{}U{+}000A\rangle{}}";
    assert_eq!(latex, format!("P({escaped}) = P({escaped})"));
}
