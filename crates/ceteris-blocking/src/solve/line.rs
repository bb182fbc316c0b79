//! The exact optimum for one covariate. Some optimum cuts the sorted values into runs.

use rayon::prelude::*;

use super::{Solution, Tally};
use crate::Witness;

pub(crate) fn solve(values: impl Iterator<Item = f64>, size: usize) -> Solution {
    let mut sorted: Vec<(f64, u32)> = values.zip(0..).collect();
    sorted.par_sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let n = sorted.len();
    let width = |start: usize, end: usize| sorted[end - 1].0 - sorted[start].0;
    let starts = |end: usize| end.saturating_sub(2 * size - 1)..=end - size;

    // The least largest width with which each prefix can be cut.
    let mut best = vec![f64::INFINITY; n + 1];
    best[0] = 0.0;
    for end in size..=n {
        let widths = starts(end).map(|start| best[start].max(width(start, end)));
        best[end] = widths.fold(f64::INFINITY, f64::min);
    }
    let optimum = best[n];

    // An outlier leaves most cuts arbitrary, so a second pass takes the optimum in which units are
    // nearest their block-mates. One pass cannot do both: a prefix's smaller maximum may be moot later.
    let mut cuts = vec![0_u32; n + 1];
    best[1..].fill(f64::INFINITY);
    for end in size..=n {
        for (start, total) in growing_runs(&sorted[..end]).take(2 * size - 1).skip(size - 1) {
            let cost = best[start] + total / (end - start - 1) as f64;
            if width(start, end) <= optimum && cost < best[end] {
                (best[end], cuts[end]) = (cost, start as u32);
            }
        }
    }

    let (mut labels, mut tally) = (vec![0; n], Tally::default());
    let mut end = n;
    while end > 0 {
        let run = &sorted[cuts[end] as usize..end];
        run.iter().for_each(|unit| labels[unit.1 as usize] = tally.blocks);
        let total = growing_runs(run).last().map_or(0.0, |run| run.1);
        tally.add(run.len(), total, width(end - run.len(), end));
        end -= run.len();
    }
    labels.iter_mut().for_each(|label| *label = tally.blocks - 1 - *label);
    Solution { labels, tally, lower_bound: optimum, witness: Witness::Line }
}

/// For ever longer runs at the end of `sorted`: the start, and the total distance over all pairs.
fn growing_runs(sorted: &[(f64, u32)]) -> impl Iterator<Item = (usize, f64)> {
    let (mut from_first, mut total) = (0.0, 0.0);
    (0..sorted.len()).rev().map(move |start| {
        if let Some(next) = sorted.get(start + 1) {
            from_first += (next.0 - sorted[start].0) * (sorted.len() - start - 1) as f64;
            total += from_first;
        }
        (start, total)
    })
}
