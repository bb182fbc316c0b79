//! The published algorithm of Higgins, Sävje and Sekhon (2016), on any directed neighbour graph.

use super::rings::FREE;

/// The seed of each unit's block. Every unit is within two arcs of its seed.
pub(crate) fn assign_seeds<'a>(
    units: usize,
    neighbors: impl Fn(u32) -> &'a [u32],
    distance: impl Fn(u32, u32) -> f64,
) -> Vec<u32> {
    // Units with few incoming arcs go first: they rule out few other seeds.
    let mut incoming = vec![0_u32; units];
    let mut order: Vec<u32> = (0..units as u32).collect();
    order.iter().flat_map(|&unit| neighbors(unit)).for_each(|&to| incoming[to as usize] += 1);
    order.sort_by_key(|&unit| incoming[unit as usize]);

    let mut cores = vec![FREE; units];
    for unit in order {
        let core = || neighbors(unit).iter().copied().chain([unit]);
        if core().all(|member| cores[member as usize] == FREE) {
            core().for_each(|member| cores[member as usize] = unit);
        }
    }
    // Only cores are joined, since a chain of leftovers would break the bound.
    let nearest_seed = |unit: u32| {
        let seeds = neighbors(unit).iter().map(|&other| cores[other as usize]);
        let seeds = seeds.filter(|&seed| seed != FREE).map(|seed| (distance(unit, seed), seed));
        seeds.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(unit, |nearest| nearest.1)
    };
    let seed = |(unit, &core)| if core == FREE { nearest_seed(unit) } else { core };
    (0..).zip(&cores).map(seed).collect()
}
