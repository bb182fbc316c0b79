//! Making a tree's values monotone in some covariates.
//!
//! Raising a covariate moves a row to another leaf only across a split on that covariate, so a
//! tree is monotone exactly if the leaves that face each other across such splits are in order.
//! Only those pairs are constrained, which leaves the other covariates' effects whole.

use ceteris_core::{Error, Result};

use super::binning::Binning;
use super::tree::{CodeSet, Split, Test, Tree};

/// Named covariates, each with 1 if predictions may only rise with it, or -1 if only fall.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Monotone(Vec<(String, f32)>);

impl Monotone {
    pub fn with(mut self, covariate: impl Into<String>, direction: f32) -> Self {
        self.0.push((covariate.into(), direction));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The most leaves in a constrained tree, since the facing pairs can grow with their square.
    pub fn max_leaves(&self) -> Option<usize> {
        (!self.is_empty()).then_some(512)
    }

    /// Each lane's direction, or 0.
    pub fn directions(&self, binning: &Binning) -> Result<Vec<f32>> {
        let mut directions = vec![0.0; binning.lanes().len()];
        for (name, direction) in &self.0 {
            let column = binning.schema().position(name)?;
            if self.0.contains(&(name.clone(), -direction)) {
                return Err(Error::column(name, "is constrained both to increase and to decrease"));
            }
            for lane in (0..directions.len()).filter(|&lane| binning.lanes()[lane].column == column)
            {
                if lane >= binning.ordered_lanes() {
                    let problem = "holds unordered categories, so nothing can be monotone in it";
                    return Err(Error::column(name, problem));
                }
                directions[lane] = *direction;
            }
        }
        Ok(directions)
    }
}

/// Moves the leaves' `values` until the tree is monotone, the lighter leaves the most.
pub fn enforce(tree: &Tree, directions: &[f32], masses: &[f64], values: &mut [f64]) {
    const ROUNDS: usize = 12;
    let mut walk = Walk { tree, region: vec![CodeSet::default().complement(); directions.len()] };
    let mut pairs = Vec::new();
    walk.pairs(0, directions, &mut pairs);
    for _ in 0..ROUNDS {
        let mut is_ordered = true;
        for &(low, high) in &pairs {
            if values[low] > values[high] {
                let pooled = (masses[low] * values[low] + masses[high] * values[high])
                    / (masses[low] + masses[high]);
                (values[low], values[high], is_ordered) = (pooled, pooled, false);
            }
        }
        if is_ordered {
            return;
        }
    }
    // Pooling only converges. The envelopes from above and below are monotone exactly.
    let mut above = values.to_vec();
    pairs.iter().for_each(|&(low, high)| above[high] = above[high].max(above[low]));
    pairs.iter().rev().for_each(|&(low, high)| values[low] = values[low].min(values[high]));
    values.iter_mut().zip(above).for_each(|(below, above)| *below = below.midpoint(above));
}

struct Walk<'a> {
    tree: &'a Tree,
    /// The codes of each lane that the walk still allows.
    region: Vec<CodeSet>,
}

impl Walk<'_> {
    /// Lists the facing leaves under `node`, the one that must be lower first. Every pair that
    /// ends at a leaf comes before those that start from it.
    fn pairs(&mut self, node: usize, directions: &[f32], pairs: &mut Vec<(usize, usize)>) {
        let Some((Split { lane, test }, mut children)) = self.tree.split(node) else { return };
        let (lane, falls) = (usize::from(lane), directions[usize::from(lane)] < 0.0);
        children.rotate_left(usize::from(falls));
        self.pairs(children[0], directions, pairs);
        if let (Test::Above(cut), true) = (test, directions[lane] != 0.0) {
            let mut faces = [cut, cut.saturating_add(1)].map(|code| CodeSet::from_iter([code]));
            faces.rotate_left(usize::from(falls));
            self.within(lane, faces[0], |walk| {
                walk.leaves(children[0], &mut |walk, low| {
                    walk.within(lane, faces[1], |walk| {
                        walk.leaves(children[1], &mut |_, high| pairs.push((low, high)));
                    });
                });
            });
        }
        self.pairs(children[1], directions, pairs);
    }

    fn within(&mut self, lane: usize, codes: CodeSet, work: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.region[lane], codes);
        work(self);
        self.region[lane] = outer;
    }

    /// Visits each leaf under `node` that meets the region, with the region narrowed to it.
    fn leaves(&mut self, node: usize, visit: &mut dyn FnMut(&mut Self, usize)) {
        let Some((Split { lane, test }, children)) = self.tree.split(node) else {
            return visit(self, self.tree.leaf(node));
        };
        let right = test.codes();
        for (child, side) in children.into_iter().zip([right.complement(), right]) {
            let codes = self.region[usize::from(lane)].intersection(side);
            if codes != CodeSet::default() {
                self.within(lane.into(), codes, |walk| walk.leaves(child, visit));
            }
        }
    }
}
