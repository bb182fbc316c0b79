//! One tree of a sum, and the Gibbs step that regrows a twig of it.
//!
//! A step picks a *site*: a leaf, or a split with two leaves. A leaf also draws a lane from the
//! prior. One histogram then prices every way to finish the site, unsplit or at any cut of the
//! lane, and one of them is drawn. Growing, pruning and moving a cut are thus a single exact move,
//! which finds a sharp step at once where blind proposals would take hundreds of tries.

use ceteris_core::Generator;
use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::{Distribution, StandardNormal, weighted::WeightedIndex};

use crate::Binned;
use crate::engine::ensemble::Member;
use crate::engine::tree::{CodeSet, Split, Test, Tree};

/// The root is node 1 and the children of `n` are `2n` and `2n + 1`, so a byte holds this depth.
pub const MAX_DEPTH: usize = 7;

/// A weighted sum of residuals and its mass: for one row, `w b r` and `w b²`, where `w` is its
/// weight, `b` multiplies the trees' value, and `r` is its residual.
pub type Cell = [f32; 2];

/// One lane's codes side by side, since a step reads a single lane of every row.
pub struct Strip {
    codes: Vec<u8>,
    width: usize,
    is_set: bool,
}

impl Strip {
    pub fn all(binned: &Binned) -> Vec<Self> {
        let binning = binned.binning();
        let strip = |lane: usize| Self {
            codes: (0..binned.rows()).map(|row| binned.row(row)[lane]).collect(),
            width: binning.lanes()[lane].width,
            is_set: lane >= binning.ordered_lanes(),
        };
        (0..binned.stride()).map(strip).collect()
    }
}

/// What a step conditions on. Every cut of a lane is equally likely beforehand, and the levels of
/// a category are cut in a random order. A leaf may be empty, which keeps every update conjugate.
pub struct Given<'a> {
    pub strips: &'a [Strip],
    pub lanes: &'a WeightedIndex<f64>,
    /// The prior probability that a node at each depth is split; zero at the last.
    pub splitting: [f64; MAX_DEPTH + 1],
    pub leaf_variance: f64,
    pub noise: f64,
}

impl Given<'_> {
    /// The mass that the prior of a leaf is worth.
    fn prior_mass(&self) -> f64 {
        self.noise / self.leaf_variance
    }

    fn split_chance(&self, node: u8) -> f64 {
        self.splitting[node.ilog2() as usize]
    }
}

/// Buffers that the trees of a sum share.
pub struct Scratch {
    /// Indexed by node and code.
    histogram: Box<[[Cell; 256]; 256]>,
    gains: Vec<f64>,
    odds: Vec<f64>,
}

impl Default for Scratch {
    fn default() -> Self {
        let histogram = vec![[[0.0; 2]; 256]; 256].try_into().expect("there are 256 nodes");
        Self { histogram, gains: Vec::new(), odds: Vec::new() }
    }
}

/// A tree that is being sampled.
#[derive(Clone)]
pub struct LiveTree {
    splits: Vec<(u8, Split)>,
    leaves: Vec<u8>,
    /// The value of each node that is a leaf.
    values: [f32; 256],
    /// Each row's leaf.
    at: Vec<u8>,
}

impl LiveTree {
    /// A single leaf with the value zero.
    pub fn new(rows: usize) -> Self {
        Self { splits: Vec::new(), leaves: vec![1], values: [0.0; 256], at: vec![1; rows] }
    }

    pub fn lanes(&self) -> impl Iterator<Item = usize> {
        self.splits.iter().map(|(_, split)| usize::from(split.lane))
    }

    pub fn leaf_values(&self) -> impl Iterator<Item = f32> {
        self.leaves.iter().map(|&leaf| self.values[usize::from(leaf)])
    }

    pub fn scale(&mut self, factor: f32) {
        self.leaves.iter().for_each(|&leaf| self.values[usize::from(leaf)] *= factor);
    }

    /// The tree in the engine's layout.
    pub fn freeze(&self) -> Member<1> {
        let expand = |node| Some((self.split(node)?.clone(), children(node)));
        let (tree, leaves) = Tree::build(1, 2 * self.leaves.len() - 1, expand);
        Member::new(tree, leaves.into_iter().map(|leaf| [self.values[usize::from(leaf)]]).collect())
    }

    fn split(&self, node: u8) -> Option<&Split> {
        self.splits.iter().find(|(own, _)| *own == node).map(|(_, split)| split)
    }

    fn sites(&self, given: &Given<'_>) -> impl Iterator<Item = u8> {
        let growing = self.leaves.iter().copied().filter(|&leaf| given.split_chance(leaf) > 0.0);
        let is_twig = |node: &u8| children(*node).iter().all(|child| self.leaves.contains(child));
        growing.chain(self.splits.iter().map(|(node, _)| *node).filter(is_twig))
    }

    /// Takes this tree's values out of the residuals.
    pub fn subtract_from(&self, cells: &mut [Cell]) {
        for ([sum, mass], &leaf) in cells.iter_mut().zip(&self.at) {
            *sum -= *mass * self.values[usize::from(leaf)];
        }
    }

    /// Redraws one site and every leaf's value. The residuals still lack the `previous` tree on
    /// entry, and lack this one on return, which lets one pass over the rows serve both.
    pub fn step(
        &mut self,
        previous: &Self,
        cells: &mut [Cell],
        given: &Given<'_>,
        scratch: &mut Scratch,
        generator: &mut Generator,
    ) {
        let chosen = generator.random_range(0..self.sites(given).count() as u32);
        let site = self.sites(given).nth(chosen as usize).expect("the index is below the count");
        let old = self.split(site).cloned();
        let lane = old.as_ref().map_or_else(|| given.lanes.sample(generator), |s| s.lane.into());
        let strip = &given.strips[lane];
        self.tally(previous, cells, strip, &mut scratch.histogram);

        let bins_of = |node: u8| &scratch.histogram[usize::from(node)][..strip.width];
        let mut bins = [[0.0; 2]; 256];
        let bins = &mut bins[..strip.width];
        for &leaf in self.leaves.iter().filter(|&&leaf| leaf == site || leaf / 2 == site) {
            bins.iter_mut().zip(bins_of(leaf)).for_each(|(bin, &own)| *bin = add(*bin, own));
        }
        let order = strip.is_set.then(|| level_order(strip.width, old.as_ref(), generator));
        if let Some(order) = &order {
            let ordered: Vec<_> = order.iter().map(|&code| bins[usize::from(code)]).collect();
            bins.copy_from_slice(&ordered);
        }

        // The chance of picking the site depends on how it ends, and so enters the odds.
        let pending = Split { lane: lane as u16, test: Test::Above(0) };
        self.set(site, Some(pending));
        let sites_if_split = self.sites(given).count() as f64;
        self.set(site, None);
        let sites_if_leaf = self.sites(given).count() as f64;
        let (own, child) = (given.split_chance(site), given.split_chance(2 * site));
        let prior_odds = own * (1.0 - child).powi(2) / (1.0 - own) * sites_if_leaf
            / (sites_if_split * (strip.width - 1) as f64);
        let cut =
            draw_cut(bins, prior_odds, given, &mut scratch.gains, &mut scratch.odds, generator);

        let new = cut.map(|cut| {
            let test = match &order {
                Some(order) => Test::In(Box::new(order[cut + 1..].iter().copied().collect())),
                None => Test::Above(cut as u8),
            };
            Split { lane: lane as u16, test }
        });
        if new != old {
            self.relabel(site, new.as_ref(), strip);
        }
        self.set(site, new);
        for &leaf in &self.leaves {
            let [sum, mass] = total(match cut {
                Some(cut) if leaf == 2 * site => &bins[..=cut],
                Some(cut) if leaf == 2 * site + 1 => &bins[cut + 1..],
                None if leaf == site => bins,
                _ => &scratch.histogram[usize::from(leaf)][..strip.width],
            });
            let (mass, z) = (mass + given.prior_mass(), generator.sample::<f64, _>(StandardNormal));
            self.values[usize::from(leaf)] = (sum / mass + z * (given.noise / mass).sqrt()) as f32;
        }
    }

    /// Swaps this tree for `previous` in the residuals, and adds them up by leaf and code.
    #[inline(never)]
    fn tally(
        &self,
        previous: &Self,
        cells: &mut [Cell],
        strip: &Strip,
        histogram: &mut [[Cell; 256]; 256],
    ) {
        // Neighbouring rows of a narrow lane share bins, and would wait for each other's sums.
        let spread = if strip.width <= 64 { strip.width as u8 } else { 0 };
        let used = strip.width + 3 * usize::from(spread);
        self.leaves.iter().for_each(|&leaf| histogram[usize::from(leaf)][..used].fill([0.0; 2]));
        let mut visit = |cell: &mut Cell, leaf: u8, earlier: u8, code: u8| {
            let change = self.values[usize::from(leaf)] - previous.values[usize::from(earlier)];
            cell[0] += cell[1] * change;
            let bin = &mut histogram[usize::from(leaf)][usize::from(code)];
            *bin = add(*bin, *cell);
        };
        let whole = cells.len() / 4 * 4;
        let (fours, rest) = cells.as_chunks_mut::<4>();
        let labels = self.at.as_chunks::<4>().0.iter().zip(previous.at.as_chunks::<4>().0);
        let offsets = [0, spread, 2 * spread, 3 * spread];
        for ((cells, (at, earlier)), codes) in
            fours.iter_mut().zip(labels).zip(strip.codes.as_chunks::<4>().0)
        {
            (0..4).for_each(|i| visit(&mut cells[i], at[i], earlier[i], codes[i] + offsets[i]));
        }
        for (cell, row) in rest.iter_mut().zip(whole..) {
            visit(cell, self.at[row], previous.at[row], strip.codes[row]);
        }
        for &leaf in &self.leaves {
            let (bins, copies) = histogram[usize::from(leaf)][..used].split_at_mut(strip.width);
            for copy in copies.chunks(strip.width) {
                bins.iter_mut().zip(copy).for_each(|(bin, &own)| *bin = add(*bin, own));
            }
        }
    }

    /// Makes a site a leaf, or a split with two leaves.
    fn set(&mut self, site: u8, split: Option<Split>) {
        self.splits.retain(|(node, _)| *node != site);
        self.leaves.retain(|&leaf| leaf != site && leaf / 2 != site);
        match split {
            Some(split) => {
                self.splits.push((site, split));
                self.leaves.extend(children(site));
            }
            None => self.leaves.push(site),
        }
    }

    fn relabel(&mut self, site: u8, split: Option<&Split>, strip: &Strip) {
        fn each(at: &mut [u8], codes: &[u8], site: u8, leaf: impl Fn(u8) -> u8) {
            for (at, &code) in at.iter_mut().zip(codes) {
                let is_inside = (*at == site) | (*at / 2 == site);
                *at = std::hint::select_unpredictable(is_inside, leaf(code), *at);
            }
        }
        let (at, codes, left) = (&mut self.at[..], &strip.codes[..], 2 * site);
        match split.map(|split| &split.test) {
            None => each(at, codes, site, |_| site),
            Some(&Test::Above(cut)) => each(at, codes, site, |code| left | u8::from(code > cut)),
            Some(Test::In(set)) => each(at, codes, site, |c| left | u8::from(set.contains(c))),
        }
    }
}

fn children(node: u8) -> [u8; 2] {
    [2 * node, 2 * node + 1]
}

#[inline(always)]
fn add(a: Cell, b: Cell) -> Cell {
    [a[0] + b[0], a[1] + b[1]]
}

fn total(bins: &[Cell]) -> [f64; 2] {
    let (fours, rest) = bins.as_chunks::<4>();
    let partial = fours
        .iter()
        .fold([[0.0; 2]; 4], |sums, four| std::array::from_fn(|i| add(sums[i], four[i])));
    partial.iter().chain(rest).fold([0.0; 2], |sum, &bin| add(sum, bin)).map(f64::from)
}

/// A uniformly drawn order of the levels, among those of which the `current` split is a cut.
fn level_order(width: usize, current: Option<&Split>, generator: &mut Generator) -> Vec<u8> {
    let mut order: Vec<_> = (0..width).map(|code| code as u8).collect();
    order.shuffle(generator);
    let right: CodeSet = match current {
        Some(Split { test: Test::In(set), .. }) => **set,
        _ => CodeSet::default(),
    };
    order.sort_by_key(|&code| right.contains(code));
    order
}

/// Draws the last bin on the left, or no split, with the leaves' values integrated out.
/// `prior_odds` are those of one cut against no split.
fn draw_cut(
    bins: &[Cell],
    prior_odds: f64,
    given: &Given<'_>,
    gains: &mut Vec<f64>,
    odds: &mut Vec<f64>,
    generator: &mut Generator,
) -> Option<usize> {
    let (prior, [sum, mass]) = (given.prior_mass(), total(bins));
    let (unsplit, precision) = (sum * sum / (mass + prior), 0.5 / given.noise);
    let cuts = bins.len() - 1;
    gains.resize(cuts, 0.0);
    odds.resize(cuts, 0.0);
    let mut head = [0.0; 2];
    for ((left_sum, left_mass), bin) in gains.iter_mut().zip(odds.iter_mut()).zip(bins) {
        head = [head[0] + f64::from(bin[0]), head[1] + f64::from(bin[1])];
        [*left_sum, *left_mass] = head;
    }
    for (gain, odds) in gains.iter_mut().zip(odds.iter_mut()) {
        let (left_sum, right_sum) = (*gain, sum - *gain);
        let (left, right) = (*odds + prior, (mass - *odds).max(0.0) + prior);
        let inverse = (left * right).recip();
        let split = (left_sum * left_sum * right + right_sum * right_sum * left) * inverse;
        (*gain, *odds) = ((split - unsplit) * precision, (prior * (mass + prior) * inverse).sqrt());
    }
    let highest = gains.iter().fold(0.0, |high, &gain| if gain > high { gain } else { high });
    let mut cumulative = 0.0;
    for (odds, gain) in odds.iter_mut().zip(gains.iter()) {
        cumulative += *odds * f64::from(((gain - highest).max(-80.0) as f32).exp());
        *odds = cumulative;
    }
    let lot = generator.random::<f64>() * (cumulative + (-highest).exp() / prior_odds);
    Some(odds.partition_point(|&odds| odds <= lot)).filter(|&cut| cut < cuts)
}
