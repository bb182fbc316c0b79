//! Tight blocks from the neighbour graph, with no guarantee of their own: cores, leftovers, then
//! local improvement.

use std::ops::Range;

use ceteris_neighbors::{Graph, Space};

use super::rings::{FREE, Outside, Rings};

/// The most neighbours whose blocks a unit considers, and the most partners it tries in a swap.
/// It keeps the work per unit linear in the block size.
const CHOICES: usize = 8;

/// One blocking problem, in the positions of its space.
pub(super) struct Problem<'a, S> {
    pub(super) space: &'a S,
    /// The `size - 1` nearest neighbours of each unit.
    pub(super) graph: Graph,
    pub(super) size: usize,
    pub(super) cuts: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Scratch {
    own: Vec<u32>,
    other: Vec<u32>,
    best: Vec<u32>,
    seen: Vec<u32>,
    distances: Vec<f64>,
    keyed: Vec<(f64, u32)>,
}

impl<S: Space> Problem<'_, S> {
    /// The distance from `unit` to the farthest of the neighbours that would complete its block.
    pub(super) fn radius(&self, unit: u32) -> f64 {
        self.space.distance(unit, self.graph.neighbors(unit)[self.size - 2])
    }

    /// Links every unit into a block of fewer than twice the size, trying to stay within `cap`.
    pub(super) fn greedy(&self, cap: f64) -> Vec<u32> {
        let mut links = vec![FREE; self.space.rows().len()];
        let mut rings = Rings::new(&mut links);
        let all = |_: &Rings, range: Range<u32>| range.collect();
        let free = |rings: &Rings, range: Range<u32>| {
            range.filter(|&unit| matches!(rings.is_free(unit), Ok(true))).collect()
        };
        // Seeds taken in spatial order pack closely, which leaves few units over.
        rings.sweep(&self.cuts, &all, &|rings, unit, members| self.seed(rings, unit, members));
        rings.sweep(&self.cuts, &free, &|rings, unit, scratch| {
            self.join(rings, unit, cap, f64::INFINITY, scratch)
        });
        let restless = |rings: &Rings, range| self.restless(rings, range);
        rings.sweep(&self.cuts, &restless, &|rings, unit, scratch| {
            self.improve(rings, unit, cap, scratch)
        });
        links
    }

    /// Makes a block of a unit and its core, if all of them are free.
    fn seed(&self, rings: &mut Rings, unit: u32, members: &mut Vec<u32>) -> Result<(), Outside> {
        members.clear();
        for &member in [unit].iter().chain(self.graph.neighbors(unit)) {
            if !rings.is_free(member)? {
                return Ok(());
            }
            members.push(member);
        }
        rings.write(members);
        Ok(())
    }

    /// The total and the greatest distance from `unit` to `members`.
    #[inline]
    fn reach(&self, unit: u32, members: &[u32]) -> (f64, f64) {
        members.iter().fold((0.0, 0.0), |(total, greatest), &member| {
            let distance = self.space.distance(unit, member);
            (total + distance, if distance > greatest { distance } else { greatest })
        })
    }

    /// Adds a free unit to the neighbouring block where it costs least: within `cap` if it can, and
    /// within `caliper` or not at all. After seeding, every free unit has a neighbour in a block.
    pub(super) fn join(
        &self,
        rings: &mut Rings,
        unit: u32,
        cap: f64,
        caliper: f64,
        scratch: &mut Scratch,
    ) -> Result<(), Outside> {
        let Scratch { other, best, seen, keyed, .. } = scratch;
        let (mut least, mut choices) = (None, 0);
        seen.clear();
        for &neighbor in self.graph.neighbors(unit) {
            if choices == CHOICES {
                break;
            }
            if rings.is_free(neighbor)? {
                continue;
            }
            choices += 1;
            if seen.contains(&neighbor) {
                continue;
            }
            rings.read(neighbor, other)?;
            seen.extend_from_slice(other);
            let (total, greatest) = self.reach(unit, other);
            let cost = (greatest > cap, total / other.len() as f64);
            if greatest <= caliper && least.is_none_or(|least| cost < least) {
                least = Some(cost);
                std::mem::swap(best, other);
            }
        }
        if least.is_some() {
            best.push(unit);
            self.write_split(rings, best, keyed);
        }
        Ok(())
    }

    /// Makes blocks of fewer than twice the size out of `members`, halving between two distant ones.
    pub(super) fn write_split(
        &self,
        rings: &mut Rings,
        members: &mut [u32],
        keyed: &mut Vec<(f64, u32)>,
    ) {
        let blocks = members.len() / self.size;
        if blocks < 2 {
            return rings.write(members);
        }
        let farthest = |from: u32| {
            let distances = members.iter().map(|&to| (self.space.distance(from, to), to));
            distances.fold((0.0, from), |a, b| if b.0 > a.0 { b } else { a }).1
        };
        let a = farthest(members[members.len() - 1]);
        let b = farthest(a);
        let lean = |unit| self.space.distance(unit, a) - self.space.distance(unit, b);
        keyed.clear();
        keyed.extend(members.iter().map(|&unit| (lean(unit), unit)));
        keyed.sort_unstable_by(|x, y| x.0.total_cmp(&y.0).then(x.1.cmp(&y.1)));
        members.iter_mut().zip(&*keyed).for_each(|(member, key)| *member = key.1);
        let (left, right) =
            members.split_at_mut(blocks / 2 * self.size + members.len() % self.size / 2);
        self.write_split(rings, left, keyed);
        self.write_split(rings, right, keyed);
    }

    /// The units of a region that are parted from their nearest neighbour, or from two others. The
    /// rest seldom gain by a move or a swap.
    fn restless(&self, rings: &Rings, region: Range<u32>) -> Vec<u32> {
        let homes = rings.homes();
        let (mut units, mut count) = (vec![0; homes.len()], 0);
        for (unit, home) in region.clone().zip(&homes) {
            let parted = |neighbor: &u32| {
                usize::from(homes.get(neighbor.wrapping_sub(region.start) as usize) != Some(home))
            };
            let neighbors = self.graph.neighbors(unit);
            // The nearest votes twice.
            let votes =
                parted(&neighbors[0]) + neighbors.iter().take(CHOICES).map(parted).sum::<usize>();
            // Written in any case, since a branch here would often be mispredicted.
            units[count] = unit;
            count += usize::from(votes >= 2);
        }
        units.truncate(count);
        units
    }

    /// Moves `unit` to a neighbour's block, or swaps it with a member, if it is nearer to that block,
    /// units end nearer to their block-mates, and no new distance exceeds `cap`.
    pub(super) fn improve(
        &self,
        rings: &mut Rings,
        unit: u32,
        cap: f64,
        scratch: &mut Scratch,
    ) -> Result<(), Outside> {
        let Scratch { own, other, seen, distances, keyed, .. } = scratch;
        rings.read(unit, own)?;
        seen.clear();
        let mut staying = None;
        for &neighbor in self.graph.neighbors(unit).iter().take(CHOICES) {
            if own.contains(&neighbor) || seen.contains(&neighbor) {
                continue;
            }
            let mates = &own[1..];
            let stay = *staying.get_or_insert_with(|| self.reach(unit, mates).0);
            let usual = stay / mates.len() as f64;
            if self.space.distance(unit, neighbor) >= usual {
                break;
            }
            rings.read(neighbor, other)?;
            seen.extend_from_slice(other);
            distances.clear();
            distances.extend(other.iter().map(|&member| self.space.distance(unit, member)));
            let go: f64 = distances.iter().sum();
            if go >= usual * other.len() as f64 {
                continue;
            }
            let too_far = distances.iter().filter(|&&distance| distance > cap).count();
            if own.len() > self.size && too_far == 0 {
                rings.write(mates);
                other.push(unit);
                self.write_split(rings, other, keyed);
                return Ok(());
            }
            let (mut best, mut most) = (None, 0.0);
            for (at, &partner) in other.iter().enumerate().take(CHOICES) {
                let go = go - distances[at];
                let nearer = go < usual * (other.len() - 1) as f64;
                if !nearer || too_far > usize::from(distances[at] > cap) {
                    continue;
                }
                let (arrive, greatest) = self.reach(partner, mates);
                let gain = stay - go + self.reach(partner, other).0 - arrive;
                if gain > most && greatest <= cap {
                    (best, most) = (Some(at), gain);
                }
            }
            if let Some(at) = best {
                std::mem::swap(&mut own[0], &mut other[at]);
                rings.write(own);
                rings.write(other);
                return Ok(());
            }
        }
        Ok(())
    }
}
