//! One trial at a threshold R: mends the blocks wider than 2R, or proves that the optimum exceeds R.
//!
//! The units of the wide blocks are freed. A free unit farther than R from every anchor becomes an
//! anchor, and claims `size - 1` units of its own within R by bipartite matching. Claims may break
//! up further blocks, so the trial spreads only as far as it must.

use ceteris_neighbors::{Neighbor, Space};

use super::greedy::{Problem, Scratch};
use super::rings::Rings;

/// How many of its nearest unclaimed units an anchor weighs before breaking up a block.
const SHORTLIST: usize = 16;

struct Anchor {
    unit: u32,
    /// The units within R, nearest first.
    candidates: Vec<u32>,
    /// The candidates before this one are claimed, and a claimed unit stays so.
    cursor: usize,
    /// The last search for an augmenting path that reached this anchor.
    searched: usize,
}

struct Trial<'a, S> {
    problem: &'a Problem<'a, S>,
    rings: Rings<'a>,
    /// Every unit that has left its block.
    freed: Vec<u32>,
    anchors: Vec<Anchor>,
    /// By unit, one more than the number of the nearest anchor within R, or 0.
    nearest: Vec<u32>,
    /// By unit, one more than the number of the anchor that has claimed it, or 0.
    owner: Vec<u32>,
    searches: usize,
}

impl<S: Space> Problem<'_, S> {
    /// Rebuilds the blocks of the `wide` units so that none is wider than twice `threshold`.
    ///
    /// The error lists anchors more than `threshold` apart that have too few units within it.
    pub(super) fn repair(
        &self,
        links: &mut [u32],
        wide: impl Iterator<Item = u32>,
        threshold: f64,
    ) -> Result<(), Vec<u32>> {
        let mut trial = Trial {
            problem: self,
            freed: Vec::new(),
            anchors: Vec::new(),
            nearest: vec![0; links.len()],
            owner: vec![0; links.len()],
            rings: Rings::new(links),
            searches: 0,
        };
        for unit in wide {
            let members = trial.block_of(unit);
            trial.free(&members);
        }
        // The most isolated units have the fewest choices.
        trial.freed.sort_by(|&a, &b| self.radius(b).total_cmp(&self.radius(a)));
        let mut next = 0;
        while let Some(&unit) = trial.freed.get(next) {
            next += 1;
            if trial.nearest[unit as usize] == 0 {
                let anchor = trial.add_anchor(unit, threshold);
                (1..self.size).try_for_each(|_| trial.augment(anchor))?;
            }
        }
        trial.finish(2.0 * threshold);
        Ok(())
    }
}

impl<S: Space> Trial<'_, S> {
    /// Empty for a free unit.
    fn block_of(&self, unit: u32) -> Vec<u32> {
        let mut members = Vec::new();
        self.rings.read(unit, &mut members).map_or(Vec::new(), |()| members)
    }

    fn free(&mut self, units: &[u32]) {
        self.rings.release(units);
        self.freed.extend(units);
    }

    fn add_anchor(&mut self, unit: u32, threshold: f64) -> usize {
        let space = self.problem.space;
        let mut near = space.within(unit, threshold);
        near.sort_unstable_by(Neighbor::by_distance);
        let mark = self.anchors.len() as u32 + 1;
        for &Neighbor { index, distance } in &near {
            let rival = self.nearest[index].checked_sub(1).map(|at| self.anchors[at as usize].unit);
            if rival.is_none_or(|rival| distance < space.distance(rival, index as u32)) {
                self.nearest[index] = mark;
            }
        }
        (self.nearest[unit as usize], self.owner[unit as usize]) = (mark, mark);
        let candidates = near.iter().map(|near| near.index as u32).collect();
        self.anchors.push(Anchor { unit, candidates, cursor: 0, searched: 0 });
        self.anchors.len() - 1
    }

    /// Finds `anchor` one more unit, if need be by passing claims along a chain of anchors.
    fn augment(&mut self, anchor: usize) -> Result<(), Vec<u32>> {
        self.searches += 1;
        self.anchors[anchor].searched = self.searches;
        // Each anchor reached, with the unit it would give up and the step that wants that unit.
        let mut steps: Vec<(usize, Option<(u32, usize)>)> = vec![(anchor, None)];
        let mut at = 0;
        while let Some(&(current, _)) = steps.get(at) {
            if let Some(unit) = self.take_unclaimed(current) {
                let mut handover = Some((unit, at));
                while let Some((unit, step)) = handover {
                    self.owner[unit as usize] = steps[step].0 as u32 + 1;
                    handover = steps[step].1;
                }
                return Ok(());
            }
            for candidate in 0..self.anchors[current].candidates.len() {
                let unit = self.anchors[current].candidates[candidate];
                let owner = self.owner[unit as usize] as usize - 1;
                if std::mem::replace(&mut self.anchors[owner].searched, self.searches)
                    != self.searches
                {
                    steps.push((owner, Some((unit, at))));
                }
            }
            at += 1;
        }
        Err(steps.iter().map(|step| self.anchors[step.0].unit).collect())
    }

    /// Frees an unclaimed candidate: for choice one already free, or one that its block can spare.
    fn take_unclaimed(&mut self, anchor: usize) -> Option<u32> {
        let unclaimed = |unit: &&u32| self.owner[**unit as usize] == 0;
        let Anchor { candidates, cursor, .. } = &mut self.anchors[anchor];
        *cursor += candidates[*cursor..].iter().take_while(|unit| !unclaimed(unit)).count();
        let Anchor { candidates, cursor, .. } = &self.anchors[anchor];
        let size = self.problem.size;
        let shortlist = candidates[*cursor..].iter().filter(unclaimed).take(SHORTLIST);
        let (unit, members) = shortlist
            .map(|&unit| (unit, self.block_of(unit)))
            .min_by_key(|(_, members)| (!members.is_empty(), members.len() == size))?;
        if members.len() > size {
            self.rings.write(&members[1..]);
            self.free(&[unit]);
        } else {
            self.free(&members);
        }
        Some(unit)
    }

    /// Gathers the freed units round their anchors, then splits and improves the new blocks.
    fn finish(mut self, cap: f64) {
        let anchor = |unit: &u32| match self.owner[*unit as usize] {
            0 => self.nearest[*unit as usize],
            owner => owner,
        };
        self.freed.sort_by_key(anchor);
        let (mut keyed, mut scratch) = (Vec::new(), Scratch::default());
        for members in self.freed.chunk_by_mut(|a, b| anchor(a) == anchor(b)) {
            self.problem.write_split(&mut self.rings, members, &mut keyed);
        }
        for &unit in &self.freed {
            let step = self.problem.improve(&mut self.rings, unit, cap, &mut scratch);
            debug_assert!(step.is_ok(), "no unit is outside the whole space");
        }
    }
}
