//! Splits that are drawn without looking at the outcomes.

use ceteris_core::Generator;
use rand::RngExt;

use super::binning::Binned;
use super::rule::Case;
use super::tree::{CodeSet, Split, Test};

/// A split of a random lane between two random cases, if a few tries find one that is allowed.
pub fn random_split(
    binned: &Binned,
    cases: &[Case],
    min_leaf: usize,
    generator: &mut Generator,
) -> Option<Split> {
    let attempt = |_| {
        let lane = generator.random_range(0..binned.stride() as u32) as usize;
        let code = |case: &Case| binned.row(case.row as usize)[lane];
        let [a, b] =
            [(); 2].map(|()| code(&cases[generator.random_range(0..cases.len() as u32) as usize]));
        if a == b {
            return None;
        }
        let test = if lane < binned.binning().ordered_lanes() {
            Test::Above(generator.random_range(a.min(b)..a.max(b)))
        } else {
            let goes_right = |&code: &u8| code == a || (code != b && generator.random());
            Test::In(Box::new((0..=u8::MAX).filter(goes_right).collect::<CodeSet>()))
        };
        let codes = test.codes();
        let right = cases.iter().filter(|case| codes.contains(code(case))).count();
        (right.min(cases.len() - right) >= min_leaf).then_some(Split { lane: lane as u16, test })
    };
    (0..(32 * binned.stride()).min(cases.len() + 16)).find_map(attempt)
}
