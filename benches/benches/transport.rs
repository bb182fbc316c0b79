//! Times identification and planning on random graphs with two parents a variable.

use std::hint::black_box;

use ceteris::Seed;
use ceteris::transport::{Query, SelectionDiagram};
use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use rand::RngExt;

/// A diagram with a confounder for every four variables, and a selection node for every twenty.
fn random_diagram(size: usize) -> SelectionDiagram {
    let mut rng = Seed::from(1).generator();
    let mut before = |v: usize| format!("V{}", rng.random_range(0..v));
    let mut builder = SelectionDiagram::builder();
    for v in 1..size {
        let name = format!("V{v}");
        builder = builder.edge(&before(v), &name).edge(&before(v), &name);
        if v % 4 == 0 {
            builder = builder.confounder(&before(v), &name);
        }
        if v % 20 == 1 {
            builder = builder.selection("S", &name);
        }
    }
    builder.build().expect("arrows that point forwards make no cycle")
}

fn transport(criterion: &mut Criterion) {
    for size in [200, 10_000] {
        let diagram = random_diagram(size);
        let outcome = format!("V{}", size - 1);
        let treatment = diagram.parents(&outcome).expect("the outcome exists")[0];
        let effect = Query::source([&outcome]).intervene([treatment]);
        criterion.bench_function(&format!("identify/{size}"), |bencher| {
            bencher.iter(|| black_box(diagram.identify(effect.clone())));
        });
        let planner =
            diagram.planner(Query::target([&outcome]).given([treatment])).unmeasurable([&outcome]);
        criterion.bench_with_input(BenchmarkId::new("plan", size), &planner, |bencher, planner| {
            bencher.iter(|| black_box(planner.cheapest(1)));
        });
    }
}

criterion_group!(benches, transport);
criterion_main!(benches);
