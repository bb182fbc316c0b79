//! Growing one tree.

use std::marker::PhantomData;
use std::ops::Range;

use ceteris_core::Generator;
use fearless_simd::{Level, Simd, dispatch};
use rand::{Rng, RngExt};

use super::binning::Binned;
use super::histogram::{Histogram, LevelSearch};
use super::pivots::PivotSearch;
use super::random::random_split;
use super::rule::{Case, Rule, Stats};
use super::score::{Criterion, Threshold};
use super::tree::{Split, Test, Tree};

/// From this many rows up, a node tries every threshold.
const LARGE_NODE: usize = 768;

/// How a tree is grown.
#[derive(Clone, Debug)]
pub struct Growth {
    /// The fewest rows in a leaf; under a two-arm rule, of each arm.
    pub min_leaf: usize,
    /// The fewest rows in a node that is split.
    pub min_split: usize,
    /// The number of lanes that each node draws to choose from.
    pub candidates: usize,
    /// With a limit, the best split anywhere in the tree is always taken next.
    pub max_leaves: Option<usize>,
    /// What a lopsided split forfeits, in units of the gain that noise gives.
    pub lopsided_penalty: f32,
    /// For each lane, 1 if the target may only rise with it, -1 if it may only fall, or 0.
    pub directions: Vec<f32>,
    /// Whether the rows' weights differ.
    pub weighted: bool,
    /// Whether splits are drawn without looking at the outcomes.
    pub random: bool,
}

impl Growth {
    /// Unweighted growth without limits, from every lane.
    pub fn new(binned: &Binned, min_leaf: usize) -> Self {
        Self {
            min_leaf,
            min_split: 2,
            candidates: binned.stride(),
            max_leaves: None,
            lopsided_penalty: 0.0,
            directions: vec![0.0; binned.stride()],
            weighted: false,
            random: false,
        }
    }
}

/// A grown tree.
pub struct Grown {
    pub tree: Tree,
    /// Where each leaf's rows now lie among the cases.
    pub leaves: Vec<Range<usize>>,
    /// Each split's lane, and its gain times its node's share of the rows.
    pub gains: Vec<(u16, f32)>,
}

/// A leaf that could be split.
struct Bud {
    node: usize,
    gain: f32,
    split: Split,
    histogram: Option<Histogram>,
}

struct Draft {
    rows: Range<usize>,
    split: Option<(Split, [usize; 2])>,
}

/// Grows trees under one rule, reusing its buffers from tree to tree.
pub struct Grower<'a, R> {
    binned: &'a Binned,
    growth: &'a Growth,
    rule: PhantomData<R>,
    /// Every lane, in an order whose head is the current draw.
    deck: Vec<u16>,
    ordered: Vec<u16>,
    categorical: Vec<u16>,
    spare_histograms: Vec<Histogram>,
    /// What the last tree of limited size left: some nodes' rows, with their histograms.
    unsplit: Vec<(Range<usize>, Histogram)>,
    next_root: Option<Histogram>,
    pivots: PivotSearch,
    levels: LevelSearch,
    moved: Vec<Case>,
    codes: Vec<u8>,
}

impl<'a, R: Rule> Grower<'a, R> {
    pub fn new(binned: &'a Binned, growth: &'a Growth) -> Self {
        Self {
            binned,
            growth,
            rule: PhantomData,
            deck: Vec::new(),
            ordered: Vec::new(),
            categorical: Vec::new(),
            spare_histograms: Vec::new(),
            unsplit: Vec::new(),
            next_root: None,
            pivots: PivotSearch::default(),
            levels: LevelSearch::default(),
            moved: Vec::new(),
            codes: Vec::new(),
        }
    }

    /// Grows a tree on `cases`, whose weights are positive, and sorts them by leaf.
    pub fn grow(&mut self, cases: &mut [Case], generator: &mut Generator) -> Grown {
        self.deck.clear();
        self.deck.extend(0..self.binned.stride() as u16);
        self.deal(self.deck.len());
        self.moved.resize(cases.len(), Case::default());
        let mut drafts = vec![Draft { rows: 0..cases.len(), split: None }];
        self.spare_histograms.extend(self.unsplit.drain(..).map(|(_, histogram)| histogram));
        let root = self.next_root.take();
        let mut buds = Vec::from_iter(self.bud(0, cases, root, generator));
        let mut gains = Vec::new();
        while let Some(Bud { node, gain, mut split, histogram }) = self.next_bud(&mut buds) {
            let rows = drafts[node].rows.clone();
            let middle = rows.start + self.partition(&mut cases[rows.clone()], &mut split);
            if middle == rows.start || middle == rows.end {
                continue;
            }
            gains.push((split.lane, gain * rows.len() as f32 / cases.len() as f32));
            let children = [drafts.len(), drafts.len() + 1];
            drafts[node].split = Some((split, children));
            let sides = [rows.start..middle, middle..rows.end];
            drafts.extend(sides.clone().map(|rows| Draft { rows, split: None }));
            if self.growth.max_leaves.is_some_and(|most| gains.len() + 1 >= most) {
                self.unsplit.extend(histogram.map(|histogram| (rows, histogram)));
                break;
            }
            let sides = sides.map(|rows| &cases[rows]);
            let histograms = self.share_out(histogram, sides);
            for ((child, cases), histogram) in children.into_iter().zip(sides).zip(histograms) {
                buds.extend(self.bud(child, cases, histogram, generator));
            }
        }
        let unsplit = |bud: Bud| Some((drafts[bud.node].rows.clone(), bud.histogram?));
        self.unsplit.extend(buds.into_iter().filter_map(unsplit));
        let (tree, leaves) = Tree::build(0, drafts.len(), |node| drafts[node].split.take());
        Grown { tree, leaves: leaves.into_iter().map(|n| drafts[n].rows.clone()).collect(), gains }
    }

    /// Promises that the next tree's cases are these, with each leaf's outcomes lowered by its step.
    /// Its root's histogram then comes from the leaves', and not from a pass over all the rows.
    pub fn carry_over(&mut self, cases: &[Case], leaves: &[Range<usize>], steps: &[[f32; 1]]) {
        if cases.len() < 4 * LARGE_NODE {
            return;
        }
        // Larger leaves come last, so that they can be found by subtraction.
        let mut leaves: Vec<_> = leaves.iter().zip(steps).collect();
        leaves.sort_by_key(|(rows, _)| rows.len());
        for (rows, &[step]) in leaves {
            let holds = |(node, _): &(Range<usize>, _)| node.contains(&rows.start);
            let mut own = match self.unsplit.iter().position(holds) {
                Some(at) if self.unsplit[at].0 == *rows => self.unsplit.swap_remove(at).1,
                parent => {
                    let own = self.histogram(R::default(), &cases[rows.clone()]);
                    if let Some((rest, histogram)) = parent.map(|at| &mut self.unsplit[at]) {
                        histogram.subtract(&own);
                        let is_first = rest.start == rows.start;
                        *rest = if is_first { rows.end..rest.end } else { rest.start..rows.start };
                    }
                    own
                }
            };
            own.lower(step);
            match &mut self.next_root {
                Some(root) => {
                    root.absorb(&own);
                    self.spare_histograms.push(own);
                }
                None => self.next_root = Some(own),
            }
        }
    }

    fn next_bud(&self, buds: &mut Vec<Bud>) -> Option<Bud> {
        if self.growth.max_leaves.is_none() {
            return buds.pop();
        }
        let best = (0..buds.len()).max_by(|&a, &b| buds[a].gain.total_cmp(&buds[b].gain))?;
        Some(buds.swap_remove(best))
    }

    /// Makes the first `count` lanes of the deck the candidates.
    fn deal(&mut self, count: usize) {
        let ordered = self.binned.binning().ordered_lanes() as u16;
        self.ordered.clear();
        self.categorical.clear();
        for &lane in &self.deck[..count] {
            if lane < ordered { &mut self.ordered } else { &mut self.categorical }.push(lane);
        }
        if self.ordered.len() == usize::from(ordered) {
            self.ordered.iter_mut().zip(0..).for_each(|(lane, in_order)| *lane = in_order);
        }
    }

    /// The children's histograms: the smaller's from its rows, the larger's by subtraction.
    fn share_out(
        &mut self,
        parent: Option<Histogram>,
        sides: [&[Case]; 2],
    ) -> [Option<Histogram>; 2] {
        let smaller = usize::from(sides[1].len() < sides[0].len());
        let mut histograms = [None, None];
        match parent {
            Some(mut parent) if sides[1 - smaller].len() >= LARGE_NODE => {
                let child = self.histogram(R::default(), sides[smaller]);
                dispatch!(Level::new(), _ => parent.subtract(&child));
                (histograms[smaller], histograms[1 - smaller]) = (Some(child), Some(parent));
            }
            parent => self.spare_histograms.extend(parent),
        }
        histograms
    }

    fn histogram(&mut self, rule: R, cases: &[Case]) -> Histogram {
        let mut histogram = self.spare_histograms.pop().unwrap_or_default();
        histogram.fill(self.binned, &self.ordered, rule, cases);
        histogram
    }

    fn bud(
        &mut self,
        node: usize,
        cases: &[Case],
        mut histogram: Option<Histogram>,
        generator: &mut Generator,
    ) -> Option<Bud> {
        let Growth { min_leaf, min_split, candidates, .. } = *self.growth;
        let smallest = min_split.max(min_leaf * if R::TWO_ARMS { 4 } else { 2 });
        if self.growth.random && cases.len() >= smallest {
            // Too small a gain to count towards importance, but it puts large nodes first.
            let gain = 1e-30 * cases.len() as f32;
            let split = random_split(self.binned, cases, min_leaf, generator)?;
            return Some(Bud { node, gain, split, histogram });
        }
        let (lanes, mut count) = (self.deck.len(), candidates);
        let mut found = None;
        while cases.len() >= smallest {
            if candidates < lanes {
                count = count.min(lanes);
                (0..count).for_each(|i| {
                    self.deck.swap(i, generator.random_range(i as u32..lanes as u32) as usize)
                });
                self.deal(count);
            }
            let draw = generator.next_u32();
            let Some(search) =
                dispatch!(Level::new(), simd => self.search(simd, cases, &mut histogram, draw))
            else {
                break;
            };
            // A draw of constant lanes must not end a node that has rows to spare.
            if search.0 > 0.0 || count >= lanes || cases.len() < 2 * smallest {
                found = Some(search).filter(|(gain, _)| *gain > 0.0);
                break;
            }
            self.spare_histograms.extend(histogram.take());
            count *= 4;
        }
        if found.is_none() || !R::FIXED || candidates < lanes {
            self.spare_histograms.extend(histogram.take());
        }
        found.map(|(gain, split)| Bud { node, gain, split, histogram })
    }

    /// The best split among the candidate lanes, unless there is nothing to separate.
    #[inline(always)]
    fn search<S: Simd>(
        &mut self,
        simd: S,
        cases: &[Case],
        histogram: &mut Option<Histogram>,
        draw: u32,
    ) -> Option<(f32, Split)> {
        let (binned, growth) = (self.binned, self.growth);
        let is_large = cases.len() >= LARGE_NODE;
        let (rule, noise) = if is_large {
            // A fixed rule needs only the noise, which a sample measures unless it looks pure.
            let step = if R::FIXED { cases.len() / 256 } else { 1 };
            describe::<R>(cases, step).or_else(|| describe(cases, 1))?
        } else {
            let rule = R::centered_on(cases.iter())?;
            let (total, squares) = self.pivots.load(simd, rule, cases, growth.weighted);
            let rarer = total.treated.min(total.rows - total.treated);
            let too_few = R::TWO_ARMS && rarer < 2.0 * growth.min_leaf as f32;
            (squares > 0.0 && !too_few).then_some((rule, squares / total.mass))?
        };
        let criterion = Criterion {
            min_treated: if R::TWO_ARMS { growth.min_leaf as f32 } else { 0.0 },
            min_others: growth.min_leaf as f32,
            noise,
            lopsided_penalty: growth.lopsided_penalty * noise,
        };
        if is_large && histogram.is_none() {
            *histogram = Some(self.histogram(if R::FIXED { R::default() } else { rule }, cases));
        }
        let directions = &growth.directions;
        let Threshold { gain, lane, cut } = match histogram {
            Some(histogram) => histogram.best_threshold(simd, binned, &criterion, directions),
            None => {
                let rounds = if cases.len() > 128 { 2 } else { 1 };
                let lanes = &self.ordered;
                self.pivots.best_threshold(
                    simd, binned, lanes, cases, &criterion, directions, rounds, draw,
                )
            }
        };
        let mut best = (gain, Split { lane, test: Test::Above(cut) });
        for &lane in &self.categorical {
            let (gain, set) = self.levels.best_set(simd, binned, lane, rule, cases, &criterion);
            if gain > best.0 {
                best = (gain, Split { lane, test: Test::In(Box::new(set)) });
            }
        }
        Some(best)
    }

    /// Moves the cases that go left to the front, in order, and counts them. A threshold moves to
    /// the middle of the gap between the two sides.
    fn partition(&mut self, cases: &mut [Case], split: &mut Split) -> usize {
        let (codes, stride) =
            (&self.binned.codes()[usize::from(split.lane)..], self.binned.stride());
        // Gathered first, so that these scattered loads never wait for the moves.
        self.codes.clear();
        self.codes.extend(cases.iter().map(|case| codes[case.row as usize * stride]));
        let (codes, moved) = (&self.codes, &mut self.moved);
        match &mut split.test {
            Test::In(set) => partition(cases, moved, codes.iter().map(|&code| set.contains(code))),
            Test::Above(cut) => {
                // Distances wrap around, so each side's minimum comes from that side.
                let at = *cut;
                let (below, above) =
                    codes.iter().fold((u8::MAX, u8::MAX), |(below, above), &code| {
                        let distance = at.wrapping_sub(code);
                        (below.min(distance), above.min(!distance))
                    });
                *cut = at.saturating_sub(below).midpoint(at.saturating_add(above));
                partition(cases, moved, codes.iter().map(|&code| code > at))
            }
        }
    }
}

/// The centred rule and the noise of every `step`th case, unless they are all alike.
#[inline(always)]
fn describe<R: Rule>(cases: &[Case], step: usize) -> Option<(R, f32)> {
    let rule = R::centered_on(cases.iter().step_by(step))?;
    let noise = |step| {
        let (squares, mass) =
            cases.iter().step_by(step).fold((0.0, 0.0), |(squares, mass), case| {
                let Stats { sum, mass: own, .. } = rule.stats(case);
                (squares + f64::from(sum * sum), mass + f64::from(own))
            });
        (squares > 0.0).then(|| (squares / mass) as f32)
    };
    Some((rule, noise(step.max(cases.len() / 1024)).or_else(|| noise(step))?))
}

#[inline(always)]
fn partition(
    cases: &mut [Case],
    moved: &mut [Case],
    goes_right: impl Iterator<Item = bool>,
) -> usize {
    let (moved, mut right) = (&mut moved[..cases.len()], 0);
    for (position, goes_right) in (0..cases.len()).zip(goes_right) {
        // Written to both sides, since a branch here would be mispredicted half of the time.
        let case = cases[position];
        (cases[position - right], moved[right]) = (case, case);
        right += usize::from(goes_right);
    }
    let left = cases.len() - right;
    cases[left..].copy_from_slice(&moved[..right]);
    left
}
