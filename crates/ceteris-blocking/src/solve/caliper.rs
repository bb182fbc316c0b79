//! Leaving units out until no block is wider than a caliper.

use ceteris_neighbors::Space;

use super::greedy::{Problem, Scratch};
use super::rings::{Rings, for_each_block};

impl<S: Space> Problem<'_, S> {
    /// Cuts wide blocks down to the caliper, and finds new blocks for those it can of the units cut.
    pub(super) fn trim(&self, links: &mut [u32], caliper: f64) {
        let mut changes = Vec::new();
        for_each_block(links, 0..links.len(), |members| {
            let kept = self.narrowed(members, caliper);
            if kept.len() < members.len() {
                changes.push((members.to_vec(), kept));
            }
        });
        let mut rings = Rings::new(links);
        for (members, kept) in &changes {
            rings.release(members);
            if !kept.is_empty() {
                rings.write(kept);
            }
        }
        let is_free = |rings: &Rings, unit| matches!(rings.is_free(unit), Ok(true));
        let mut freed: Vec<u32> = changes.into_iter().flat_map(|change| change.0).collect();
        freed.retain(|&unit| is_free(&rings, unit) && self.radius(unit) <= caliper);
        freed.sort_by(|&a, &b| self.radius(a).total_cmp(&self.radius(b)));
        for &unit in &freed {
            let core = [&[unit], self.graph.neighbors(unit)].concat();
            if core.iter().all(|&member| is_free(&rings, member))
                && self.narrowed(&core, caliper) == core
            {
                rings.write(&core);
            }
        }
        let mut scratch = Scratch::default();
        for unit in freed {
            if is_free(&rings, unit) {
                let step = self.join(&mut rings, unit, caliper, caliper, &mut scratch);
                debug_assert!(step.is_ok(), "no unit is outside the whole space");
            }
        }
    }

    /// Drops the member with the most distances above the caliper until there are none. Empty if
    /// too few members would remain.
    fn narrowed(&self, members: &[u32], caliper: f64) -> Vec<u32> {
        let clash = |a, b| usize::from(self.space.distance(a, b) > caliper);
        let clashes = |&unit: &u32| (members.iter().map(|&other| clash(unit, other)).sum(), unit);
        let mut kept: Vec<(usize, u32)> = members.iter().map(clashes).collect();
        while let Some(worst) =
            (0..kept.len()).filter(|&at| kept[at].0 > 0).max_by_key(|&at| kept[at].0)
        {
            let (_, gone) = kept.swap_remove(worst);
            kept.iter_mut().for_each(|(count, unit)| *count -= clash(*unit, gone));
        }
        if kept.len() < self.size { Vec::new() } else { kept.iter().map(|unit| unit.1).collect() }
    }
}
