//! Threshold blocking of 100,000 points, by dimension and block size.

use ceteris::Seed;
use ceteris::blocking::ThresholdBlocking;
use criterion::{Criterion, Throughput};
use ndarray::Array2;
use rand::RngExt;
use rand_distr::StandardNormal;

const ROWS: usize = 100_000;

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let mut group = criterion.benchmark_group("blocking");
    group.throughput(Throughput::Elements(ROWS as u64));
    let mut generator = Seed::from(1).generator();
    for dimension in [1, 2, 5, 10] {
        let points =
            Array2::from_shape_simple_fn((ROWS, dimension), || generator.sample(StandardNormal));
        for size in [2, 4] {
            group.bench_function(format!("dimension {dimension}, size {size}"), |bencher| {
                bencher.iter(|| {
                    ThresholdBlocking::new(size).fit(&points).expect("the points are valid")
                });
            });
        }
    }
    group.finish();
    criterion.final_summary();
}
