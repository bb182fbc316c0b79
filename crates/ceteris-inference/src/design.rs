//! What a study's design implies for assigning and resampling.

use std::collections::BTreeMap;

use ceteris_core::{Groups, Study};

/// The arm that all these rows are in, if they agree.
fn common_arm(study: &Study, rows: &[u32]) -> Option<u8> {
    let arm = |&row: &u32| study.assignment()[row as usize];
    rows.iter().all(|row| arm(row) == arm(&rows[0])).then(|| arm(&rows[0]))
}

/// The rows that get an arm together: the clusters, unless some cluster mixes arms.
pub(crate) fn assigned_units(study: &Study) -> Groups {
    let whole = study.clusters().iter().all(|rows| common_arm(study, rows).is_some());
    if whole { study.clusters().clone() } else { Groups::singletons(study.rows()) }
}

/// The study's resampling units, in a stratum for each arm and one for those that mix arms.
pub(crate) fn strata(study: &Study) -> Vec<Vec<&[u32]>> {
    let mut strata = BTreeMap::<_, Vec<_>>::new();
    for rows in study.units().iter() {
        strata.entry(common_arm(study, rows)).or_default().push(rows);
    }
    // A stratum of one would be in every resample, and its noise in none.
    if strata.values().any(|stratum| stratum.len() < 2) {
        return vec![study.units().iter().collect()];
    }
    strata.into_values().collect()
}
