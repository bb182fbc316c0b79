use ceteris_core::{Column, Covariates};
use ceteris_forest::Binned;
use proptest::prelude::*;

use crate::{generator, normal};

/// Each value's code in the first lane.
fn codes(values: &[f64]) -> Vec<u8> {
    let x = Covariates::new([Column::numeric("x", values.to_vec())]).unwrap();
    let binned = Binned::of(&x).unwrap();
    (0..values.len()).map(|row| binned.row(row).first().copied().unwrap_or(0)).collect()
}

fn rows_sharing(codes: &[u8], row: usize) -> usize {
    codes.iter().filter(|&&code| code == codes[row]).count()
}

#[test]
fn one_rare_value_among_300_000_has_its_own_bin() {
    let mut values: Vec<_> = (0..300_000).map(|row| f64::from(row % 3)).collect();
    values[77_777] = 1.5;
    assert_eq!(rows_sharing(&codes(&values), 77_777), 1);
}

#[test]
fn thin_tails_and_sentinels_are_set_apart() {
    let generator = &mut generator(1);
    let mut values: Vec<_> = (0..100_000).map(|_| normal(generator)).collect();
    values.sort_by(f64::total_cmp);
    values[..3].fill(-999.0);
    let codes = codes(&values);
    assert_eq!(rows_sharing(&codes, 0), 3);
    // Equal counts would put 392 rows in every bin.
    assert!(rows_sharing(&codes, 99_990) < 15);
    assert!(rows_sharing(&codes, 50_000) < 500);
}

#[test]
fn a_frequent_value_leaves_the_other_bins_fine() {
    let values: Vec<_> = (0..50_000).map(|row| f64::from(row - 45_000).max(0.0)).collect();
    let codes = codes(&values);
    assert_eq!(rows_sharing(&codes, 0), 45_001);
    assert!(rows_sharing(&codes, 47_500) < 30);
}

proptest! {
    #![proptest_config(crate::degenerate::seeded(64))]

    #[test]
    fn codes_keep_the_order_of_values(
        mut values in prop::collection::vec(prop_oneof![-1e100..1e100, -1.0..1.0, Just(0.0)], 1..900),
    ) {
        values.sort_by(f64::total_cmp);
        let mut codes = codes(&values);
        prop_assert!(codes.is_sorted());
        values.dedup();
        codes.dedup();
        prop_assert!(values.len() > 255 || codes.len() == values.len());
    }
}
