//! Which clusters choose a tree's splits, which fill its leaves, and which it never sees.

use ceteris_core::Generator;
use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};

/// Whether the outcomes that fill a tree's leaves also chose its splits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Honesty {
    /// They did: one bootstrap sample does both, as in Breiman's random forest.
    None,
    /// They did not: half of a subsample chooses the splits, and the other half fills the leaves.
    #[default]
    SplitSample,
    /// They did not: a bootstrap sample chooses the splits, and a bootstrap sample of the clusters
    /// that it left out fills the leaves. Trees are deeper, and about 14% of rows are out of bag.
    OutOfBag,
}

/// The clusters that a tree, or a little bag of trees, may have seen.
pub struct Bag(Vec<u64>);

impl Bag {
    fn of(clusters: usize, lists: &[&[u32]]) -> Self {
        let mut bits = vec![0; clusters.div_ceil(64)];
        for list in lists {
            list.iter().for_each(|&cluster| bits[cluster as usize / 64] |= 1 << (cluster % 64));
        }
        Self(bits)
    }

    #[inline]
    pub fn contains(&self, cluster: u32) -> bool {
        self.0[cluster as usize / 64] >> (cluster % 64) & 1 == 1
    }
}

/// One tree's clusters, in ascending order and perhaps repeated.
pub struct Draw {
    pub splitting: Vec<u32>,
    /// `None` if the splitting clusters also fill the leaves.
    pub filling: Option<Vec<u32>>,
}

/// Draws `trees` trees that share one sample of `fraction` of the clusters.
pub fn draw(
    clusters: usize,
    honesty: Honesty,
    fraction: f64,
    trees: usize,
    generator: &mut Generator,
) -> (Bag, Vec<Draw>) {
    let size = ((clusters as f64 * fraction) as usize).max(1);
    let all = 0..clusters as u32;
    if honesty == Honesty::SplitSample {
        let (sample, _) = divide(all, size, generator);
        let halves = |_| {
            let (splitting, filling) = divide(sample.iter().copied(), size / 2, generator);
            Draw { splitting, filling: Some(filling) }
        };
        return (Bag::of(clusters, &[&sample]), (0..trees).map(halves).collect());
    }
    debug_assert_eq!(trees, 1);
    let (splitting, left_out) = bootstrap(all, size, generator);
    let filling = (honesty == Honesty::OutOfBag)
        .then(|| bootstrap(left_out.iter().copied(), left_out.len(), generator).0);
    let bag = Bag::of(clusters, &[&splitting, filling.as_deref().unwrap_or_default()]);
    (bag, vec![Draw { splitting, filling }])
}

/// A uniformly drawn `size` of the items, and the rest, both in their order.
pub fn divide(
    items: impl ExactSizeIterator<Item = u32>,
    size: usize,
    generator: &mut Generator,
) -> (Vec<u32>, Vec<u32>) {
    let total = items.len();
    let (mut chosen, mut rest) = (vec![0; size + 1], vec![0; total - size + 1]);
    let mut taken = 0;
    for (position, item) in items.enumerate() {
        let lot = (u64::from(generator.next_u32()) * (total - position) as u64) >> 32;
        (chosen[taken], rest[position - taken]) = (item, item);
        taken += usize::from((lot as usize) < size - taken);
    }
    chosen.pop();
    rest.pop();
    (chosen, rest)
}

/// `size` draws from the items with replacement, and the items never drawn, both in their order.
fn bootstrap(
    items: impl ExactSizeIterator<Item = u32>,
    size: usize,
    generator: &mut Generator,
) -> (Vec<u32>, Vec<u32>) {
    const COMMON: usize = 4;
    let total = items.len();
    let mut counts = vec![0_u8; total];
    (0..size).for_each(|_| counts[generator.random_range(0..total as u32) as usize] += 1);
    let (mut drawn, mut left_out) = (vec![0; size + COMMON], vec![0; total + 1]);
    let (mut filled, mut missed) = (0, 0);
    for (item, count) in items.zip(counts.into_iter().map(usize::from)) {
        // Overwriting a fixed few copies avoids a branch on the count.
        drawn[filled..filled + COMMON].fill(item);
        if count > COMMON {
            drawn[filled..filled + count].fill(item);
        }
        left_out[missed] = item;
        filled += count;
        missed += usize::from(count == 0);
    }
    drawn.truncate(size);
    left_out.truncate(missed);
    (drawn, left_out)
}
