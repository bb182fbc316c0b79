//! Blocks as rings of links between units, edited region by region in parallel.

use std::ops::Range;

/// The link of a unit that is in no block.
pub(crate) const FREE: u32 = u32::MAX;

/// The links of the units from position `start` on. Each unit links to the next in its block, and
/// the last to the first, so all state is per unit and a region's share is a plain subslice.
pub(super) struct Rings<'a> {
    start: u32,
    links: &'a mut [u32],
}

/// A step needed a unit outside its region, and has changed nothing.
#[derive(Debug)]
pub(super) struct Outside;

impl<'a> Rings<'a> {
    pub(super) fn new(links: &'a mut [u32]) -> Self {
        Self { start: 0, links }
    }

    #[inline]
    fn link(&self, unit: u32) -> Result<u32, Outside> {
        let at = unit.wrapping_sub(self.start) as usize;
        self.links.get(at).copied().ok_or(Outside)
    }

    #[inline]
    pub(super) fn is_free(&self, unit: u32) -> Result<bool, Outside> {
        Ok(self.link(unit)? == FREE)
    }

    /// Lists the block of a unit that is not free, starting with that unit.
    #[inline]
    pub(super) fn read(&self, unit: u32, members: &mut Vec<u32>) -> Result<(), Outside> {
        members.clear();
        let mut at = unit;
        loop {
            members.push(at);
            at = self.link(at)?;
            if at == unit {
                return Ok(());
            }
        }
    }

    /// For each unit, a number that only its block-mates share. If its block reaches outside the
    /// region, nobody does.
    pub(super) fn homes(&self) -> Vec<u32> {
        let mut homes: Vec<u32> = (0..self.links.len() as u32).collect();
        let link =
            |at: usize| self.links.get(at).map_or(FREE, |link| link.wrapping_sub(self.start));
        walk(link, 0..homes.len(), |members| {
            members.iter().for_each(|&member| homes[member as usize] = members[0]);
        });
        homes
    }

    /// Makes a block of `members`.
    #[inline]
    pub(super) fn write(&mut self, members: &[u32]) {
        let mut previous = members[members.len() - 1];
        for &member in members {
            self.links[(previous - self.start) as usize] = member;
            previous = member;
        }
    }

    /// Takes `members` out of whatever rings they were in; the caller mends those.
    pub(super) fn release(&mut self, members: &[u32]) {
        members.iter().for_each(|&member| self.links[(member - self.start) as usize] = FREE);
    }

    /// Takes `step` once for each unit that `units` lists for a region between `cuts`.
    ///
    /// A step that reaches outside its region is retaken once that region has been merged with
    /// its neighbour. The cuts do not depend on the number of threads, so neither does the result.
    pub(super) fn sweep<Scratch: Default>(
        &mut self,
        cuts: &[usize],
        units: &(impl Fn(&Rings, Range<u32>) -> Vec<u32> + Sync),
        step: &(impl Fn(&mut Rings, u32, &mut Scratch) -> Result<(), Outside> + Sync),
    ) -> Vec<u32> {
        let mut waiting = if let &[start, end] = cuts {
            units(self, start as u32..end as u32)
        } else {
            let middle = cuts.len() / 2;
            let (left, right) = self.links.split_at_mut(cuts[middle] - cuts[0]);
            let half = |links, cuts: &[usize]| {
                Rings { start: cuts[0] as u32, links }.sweep(cuts, units, step)
            };
            let (mut left, right) =
                rayon::join(|| half(left, &cuts[..=middle]), || half(right, &cuts[middle..]));
            left.extend(right);
            left
        };
        let mut scratch = Scratch::default();
        waiting.retain(|&unit| step(self, unit, &mut scratch).is_err());
        waiting
    }
}

/// Calls `visit` with each block whose lowest position is in `range`.
pub(super) fn for_each_block(links: &[u32], range: Range<usize>, visit: impl FnMut(&[u32])) {
    walk(|at| links[at], range, visit);
}

/// The same, where `link` may give [`FREE`] to abandon a block.
fn walk(link: impl Fn(usize) -> u32, range: Range<usize>, mut visit: impl FnMut(&[u32])) {
    let mut members = Vec::new();
    // A bit for each unit, since testing them one by one would be mispredicted for every block.
    let mut unseen = vec![u64::MAX; range.len().div_ceil(64)];
    for word in 0..unseen.len() {
        while unseen[word] != 0 {
            let first = range.start + 64 * word + unseen[word].trailing_zeros() as usize;
            if first >= range.end {
                return;
            }
            members.clear();
            let mut at = first;
            loop {
                members.push(at as u32);
                let offset = at - range.start;
                if let Some(unseen) = unseen.get_mut(offset / 64) {
                    *unseen &= !(1 << (offset % 64));
                }
                at = link(at) as usize;
                if at <= first || at == FREE as usize {
                    break;
                }
            }
            if at == first {
                visit(&members);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_blocks_wholly_inside_a_region_share_a_home() {
        let mut links = vec![FREE; 13];
        let mut rings = Rings::new(&mut links);
        for block in [&[2, 7, 4][..], &[3, 5, 1], &[6, 0], &[8, 12, 9]] {
            rings.write(block);
        }
        let region = Rings { start: 2, links: &mut links[2..12] };
        assert_eq!(region.homes(), [0, 1, 0, 3, 4, 0, 6, 7, 8, 9]);
    }
}
