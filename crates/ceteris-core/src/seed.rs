//! Reproducible, independent random streams.

use rand::SeedableRng;
use serde::{Deserialize, Serialize};

/// The generator behind every random choice. Its output is the same on every platform.
pub type Generator = rand::rngs::Xoshiro256PlusPlus;

/// The root of a tree of random streams.
///
/// Work that runs in parallel takes its stream from what it is, a stage and an index, and never
/// from when it runs. Results therefore do not depend on the number of threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Seed(u64);

impl Seed {
    /// The seed of item `index` in `stage`. It is hashed, so neighbouring seeds share no streams.
    pub fn derive(self, stage: &str, index: usize) -> Self {
        let words = stage.bytes().map(u64::from).chain([u64::MAX, index as u64]);
        Self(words.fold(mix(self.0), |state, word| mix(state ^ word)))
    }

    /// The stream of this seed.
    pub fn generator(self) -> Generator {
        Generator::seed_from_u64(self.0)
    }
}

impl From<u64> for Seed {
    fn from(seed: u64) -> Self {
        Self(seed)
    }
}

/// One step of SplitMix64, a bijection in which every input bit reaches every output bit.
fn mix(state: u64) -> u64 {
    let z = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}
