//! Where to cut a numeric column into bins.

/// The most bins of observed values. One more code is left for missing ones.
pub const MAX_BINS: usize = 255;

/// Columns longer than this are cut from a sample.
const SAMPLE: usize = 1 << 17;

/// The widest gaps between neighbouring values are always cut, which sets sentinels apart.
const GAP_CUTS: usize = 8;

/// Ascending cut points, each halfway between two observed values, and the column's median.
///
/// With at most [`MAX_BINS`] distinct values, each gets a bin, however rare. Otherwise the bins
/// hold about equal counts, except that a frequent value has its own and the tails' bins halve in
/// size towards the ends.
pub fn cut_points(values: &[f64]) -> (Vec<f64>, f64) {
    let mut sorted = sorted_sample(values, SAMPLE);
    let mut runs = run_ends(&sorted);
    if runs.len() <= MAX_BINS && values.len() > SAMPLE {
        // The sample may have missed a rare value, and a column this tied is quick to sort.
        sorted = sorted_sample(values, values.len());
        runs = run_ends(&sorted);
    }
    let median = sorted.get(sorted.len() / 2).copied().unwrap_or(0.0);
    let mut ends = if runs.len() <= MAX_BINS { runs } else { chosen_ends(&sorted, &runs) };
    ends.retain(|&end| end < sorted.len());
    let between = |end: usize| {
        let (below, above) = (sorted[end - 1], sorted[end]);
        Some(below.midpoint(above)).filter(|&middle| middle < above).unwrap_or(below)
    };
    (ends.into_iter().map(between).collect(), median)
}

fn sorted_sample(values: &[f64], size: usize) -> Vec<f64> {
    // The golden-ratio sequence spreads evenly without falling into step with periodic data.
    let spread =
        |i: u64| (u128::from(i.wrapping_mul(0x9e37_79b9_7f4a_7c15)) * values.len() as u128) >> 64;
    let pick = |i: usize| values[if size < values.len() { spread(i as u64) as usize } else { i }];
    // Flipping a negative number's magnitude bits orders floats as integers, which sort faster.
    let flip = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
    let observed = (0..size.min(values.len())).map(pick).filter(|value| !value.is_nan());
    let mut keys: Vec<_> = observed.map(|value| flip(value.to_bits() as i64)).collect();
    keys.sort_unstable();
    keys.into_iter().map(|key| f64::from_bits(flip(key) as u64)).collect()
}

/// The position just past each run of equal values.
fn run_ends(sorted: &[f64]) -> Vec<usize> {
    (1..=sorted.len()).filter(|&end| sorted.get(end) != Some(&sorted[end - 1])).collect()
}

fn chosen_ends(sorted: &[f64], runs: &[usize]) -> Vec<usize> {
    let total = sorted.len();
    let mut gaps = runs[..runs.len() - 1].to_vec();
    let gap = |end: usize| sorted[end] - sorted[end - 1];
    gaps.select_nth_unstable_by(GAP_CUTS, |&a, &b| gap(b).total_cmp(&gap(a)).then(a.cmp(&b)));
    let mut fixed = gaps[..GAP_CUTS].to_vec();
    for tail in (1..).map(|halvings| (total / MAX_BINS) >> halvings).take_while(|&t| t >= 4).take(8)
    {
        fixed.push(runs[runs.partition_point(|&end| end < tail)]);
        fixed.push(runs[runs.partition_point(|&end| end <= total - tail).saturating_sub(1)]);
    }

    // A frequent value uses up one bin, not its share of them, so the rest can be finer.
    let budget = MAX_BINS - 1 - fixed.len();
    let counts = || runs.iter().scan(0, |start, &end| Some(end - std::mem::replace(start, end)));
    let mut size = total.div_ceil(budget);
    loop {
        let finer = counts().map(|count| count.min(size)).sum::<usize>().div_ceil(budget);
        if finer == size {
            break;
        }
        size = finer;
    }
    loop {
        let (mut ends, mut start) = (fixed.clone(), 0);
        for (&end, count) in runs.iter().zip(counts()) {
            if count >= size && end - count > start {
                ends.push(end - count);
            }
            if end - start >= size {
                ends.push(end);
                start = end;
            }
        }
        ends.sort_unstable();
        ends.dedup();
        if ends.len() < MAX_BINS {
            return ends;
        }
        size += size.div_ceil(16);
    }
}
