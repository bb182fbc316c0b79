//! Parsing, printing and reading diagrams.

use ceteris_core::Seed;
use ceteris_transport::{Query, SelectionDiagram};
use proptest::prelude::{any, proptest};

use crate::model::{Model, random_graph, some_of};
use crate::{assert_fails, cases, diagram};

#[test]
fn reads_what_dagitty_writes() {
    let saved = "\u{feff}dag {\r\nbb=\"0,0,1,1\"\r\n\"blood pressure\" [adjusted,pos=\"-0.4,0.2\"]\r\n\
        U [latent,pos=\"0.1,0.2\"]\r\nX [exposure]\r\nY [outcome]\r\n\"blood pressure\" -> X [beta=-.3]\r\n\
        U -> { X Y }\r\nY <- X [pos=\"1,2\"] // the effect\r\n[S] -> U\r\n}\r\n";
    let clean = r#""blood pressure" -> X -> Y; X <-> Y; [S] -> {X Y}"#;
    assert_eq!(diagram(saved).to_string(), diagram(clean).to_string());
    assert_eq!(diagram("A → {B → C}").edges(), [("A", "B"), ("A", "C"), ("B", "C")]);
}

#[test]
fn faults_are_located() {
    for (text, expected) in [
        (
            "A -> B\nB -> C\n  C -> A; C -> D",
            "line 3, column 5: the diagram has the cycle A -> B -> C -> A",
        ),
        ("A -> A", "line 1, column 3: the diagram has the cycle A -> A"),
        ("A -> B; A* <- B", "column 12: the target's graph has the cycle A -> B -> A"),
        ("A <-> A", "column 3: A cannot be confounded with itself"),
        ("A -- B", "column 3: an edge must be"),
        ("é -> ", "column 6: expected a name, found the end of the text"),
        ("dag { A -> B", "column 13: expected `}`"),
        ("A } B", "column 3: expected the end of the text"),
        ("A -> \"B", "column 6: this quotation mark is never closed"),
        ("A -> “B”", "column 6: unexpected '“'"),
        ("covid-19 -> B", "column 6"),
        ("A -> [S]", "column 3: a selection node can only point at variables"),
        ("U [latnet]", "column 4: unknown attribute `latnet`"),
        ("U [latent] -> X", "column 3: `[latent]` is ambiguous"),
        ("U -> X [latent]", "column 9: declare a latent variable on its own"),
        ("C [selected]", "not supported"),
        ("pag { A -> B }", "column 1: only a `dag` can be read"),
        ("Z* <- U; U [latent]", "U cannot be latent"),
    ] {
        assert_fails(text.parse::<SelectionDiagram>(), expected);
    }
}

#[test]
fn oversized_text_is_refused() {
    assert_fails("{".repeat(100_000).parse::<SelectionDiagram>(), "nested 64 deep at most");
    let group = |letter: char| (0..3000).map(|i| format!("{letter}{i} ")).collect::<String>();
    assert_fails(
        format!("{{{}}} -> {{{}}}", group('a'), group('b')).parse::<SelectionDiagram>(),
        "more than 2000000 edges",
    );
    assert_fails(
        format!("U [latent]; U -> {{{}}}", group('a')).parse::<SelectionDiagram>(),
        "more than 2000000 edges",
    );
}

#[test]
fn structure_is_public() {
    let diagram = diagram("A -> B -> C; A <-> C; D; [S] -> B; A* <- D");
    assert_eq!(diagram.variables(), ["A", "B", "C", "D"]);
    assert_eq!(diagram.confounders(), [("A", "C")]);
    assert_eq!(diagram.selection_nodes(), [("S", vec!["B"])]);
    assert_eq!(diagram.differing_variables(), ["A", "B"]);
    assert!(diagram.districts().contains(&vec!["A", "C"]) && diagram.districts().len() == 3);
    assert_eq!(diagram.target_diagram().topological_order(), ["D", "A", "B", "C"]);
    assert!(diagram.target_diagram().confounders().is_empty());
}

#[test]
fn dot_keeps_names_inside_their_labels() {
    let name = "a\"]; \\N &lt;\n";
    let diagram = SelectionDiagram::builder()
        .edge(name, "node")
        .confounder(name, "node")
        .selection("S", name)
        .build();
    let expected = r#"digraph {
  v0 [label="a\"]; \\N &amp;lt;\n"];
  v1 [label="node"];
  v0 -> v1;
  v0 -> v1 [dir=both, style=dashed, constraint=false];
  s0 [label="S", shape=square, style=filled];
  s0 -> v0;
}
"#;
    assert_eq!(diagram.unwrap().to_dot(), expected);
}

proptest! {
    #![proptest_config(cases(500))]

    #[test]
    fn no_text_makes_a_parser_panic(
        noise in "\\PC{0,40}",
        soup in r#"(A|B|U|dag|P|do|policy|latent|->|<-|<->|[{}\[\]();,|*= "\\\n#-]){0,25}"#,
    ) {
        for text in [noise, format!("P({soup})"), soup] {
            if let Ok(diagram) = text.parse::<SelectionDiagram>() {
                assert_eq!(crate::diagram(&diagram.to_string()).to_string(), diagram.to_string());
            }
            if let Ok(query) = text.parse::<Query>() {
                assert_eq!(crate::query(&query.to_string()), query);
            }
        }
    }

    #[test]
    fn any_name_survives_printing(name in any::<String>()) {
        let built = SelectionDiagram::builder().edge(&name, "the outcome").selection(&name, &name).build().unwrap();
        let read = diagram(&built.to_string());
        assert_eq!((read.edges(), read.selection_nodes()), (built.edges(), built.selection_nodes()));
    }

    #[test]
    fn separation_is_independence_and_survives_projection(seed in any::<u64>()) {
        let rng = &mut Seed::from(seed).generator();
        let (text, _) = random_graph(6, 2, rng);
        let (diagram, given) = (diagram(&text), some_of(&["C", "D", "E", "F"], 0.4, rng));
        let model = Model::random(&diagram, rng);
        let with_b = model.conditional(&["A"], &[&["B"], &given[..]].concat());
        let gap = (with_b - model.conditional(&["A"], &given)).fold(0.0, |gap: f64, cell| gap.max(cell.abs()));
        let separated = diagram.d_separated(["A"], ["B"], &given).unwrap();
        assert_eq!(separated, gap < 1e-13, "{text} given {given:?}: {gap}");
        let projection = diagram.latent_projection([&["A", "B"], &given[..]].concat()).unwrap();
        assert_eq!(projection.d_separated(["A"], ["B"], &given).unwrap(), separated);
    }
}
