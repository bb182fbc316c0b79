use ceteris_core::*;
use ceteris_inference::*;
use ndarray::{Array2, array};
use proptest::prelude::*;
use rand::RngExt;

use crate::support::*;

fn effects(values: Array2<f64>) -> Effects {
    let labels: Vec<_> = (0..=values.ncols()).map(|arm| arm.to_string()).collect();
    Effects::new(labels.try_into().unwrap(), values).unwrap()
}

fn total(gains: &Array2<f64>, rows: impl IntoIterator<Item = (usize, u8)>) -> f64 {
    let treated = rows.into_iter().filter(|&(_, arm)| arm > 0);
    treated.map(|(row, arm)| gains[[row, usize::from(arm) - 1]]).sum()
}

/// Every split of two numbers and a category, as the side that each row takes.
fn splits(x: &Covariates) -> Vec<Vec<bool>> {
    let mut splits = Vec::new();
    for values in [x.values(0), x.values(1)] {
        for (cut, missing) in (0..5).flat_map(|cut| [(cut, false), (cut, true)]) {
            let side = |y: &f64| if y.is_nan() { missing } else { *y <= f64::from(cut) };
            splits.push(values.iter().map(side).collect());
        }
    }
    let level = |y: &f64| if y.is_nan() { 3 } else { *y as usize };
    splits.extend((1..8).map(|set| x.values(2).iter().map(|y| set >> level(y) & 1 == 1).collect()));
    splits
}

fn brute_force(
    splits: &[Vec<bool>],
    gains: &Array2<f64>,
    rows: &[usize],
    depth: usize,
    least: usize,
) -> f64 {
    let arms = 0..=gains.ncols() as u8;
    let leaves = arms.map(|arm| total(gains, rows.iter().map(|&row| (row, arm))));
    let trees = splits.iter().filter(|_| depth > 0).filter_map(|split| {
        let (yes, no): (Vec<_>, Vec<_>) = rows.iter().partition(|&&row| split[row]);
        let best = |rows: &[usize]| brute_force(splits, gains, rows, depth - 1, least);
        (yes.len().min(no.len()) >= least).then(|| best(&yes) + best(&no))
    });
    leaves.chain(trees).fold(0.0, f64::max)
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn policy_trees_equal_brute_force(
        seed: u64, rows in 1..40_usize, treatments in 1..4_usize, depth in 1..4_usize, least in 1..5_usize,
    ) {
        let rng = &mut Seed::from(seed).generator();
        let mut draw = |levels: u8, missing: f64| -> Vec<_> {
            (0..rows).map(|_| (!rng.random_bool(missing)).then(|| rng.random_range(0..levels))).collect()
        };
        let number = |value: Option<u8>| value.map_or(f64::NAN, f64::from);
        let x = Covariates::new([
            Column::numeric("a", draw(5, 0.0).into_iter().map(number)),
            Column::numeric("b", draw(5, 0.2).into_iter().map(number)),
            Column::categorical("c", draw(3, 0.1).into_iter().map(|c| c.map(|c| c.to_string()))),
        ]).unwrap();
        let gains = Array2::from_shape_simple_fn((rows, treatments), || normal(rng));
        let search = PolicySearch::new().depth(depth).min_leaf(least);
        let tree = search.fit_effects(&x, &effects(gains.clone())).unwrap();
        let best = brute_force(&splits(&x), &gains, &(0..rows).collect::<Vec<_>>(), depth, least);
        close(total(&gains, tree.assign(&x).unwrap().into_iter().enumerate()), best, 1e-8);
    }

    #[test]
    fn allocations_are_within_one_row_of_the_best(seed: u64, budget in 0.0..5.0) {
        let rng = &mut Seed::from(seed).generator();
        let gains = Array2::from_shape_simple_fn((6, 2), || normal(rng));
        let costs = Array2::from_shape_simple_fn((6, 2), || rng.random_range(0.0..2.0));
        let [first, second] = [0, 1].map(|treatment| costs.column(treatment).to_vec());
        let targeting = Targeting::new().row_costs(1, first).row_costs(2, second).budget(budget);
        let found = targeting.assign(&effects(gains.clone())).unwrap();
        let arms = |code: usize| (0..6).map(move |row| (row, (code / 3_usize.pow(row as u32) % 3) as u8));
        let affordable = (0..729).filter(|&code| total(&costs, arms(code)) <= budget);
        let best = affordable.map(|code| total(&gains, arms(code))).fold(0.0, f64::max);
        let chosen = || found.assignment().iter().copied().enumerate();
        prop_assert!(total(&costs, chosen()) <= budget + 1e-9);
        close(total(&gains, chosen()), found.predicted_gain(), 1e-9);
        prop_assert!(best <= found.best_possible() + 1e-9);
        prop_assert!(found.best_possible() <= found.predicted_gain() + gains.fold(0.0, |m: f64, &g| m.max(g)));
    }
}

#[test]
fn a_tree_prints_the_rules_that_it_applies() {
    let age = |row: usize| if row % 10 == 9 { f64::NAN } else { (20 + row % 10 * 5) as f64 };
    let region = |row: usize| ["east", "north", "south", "west"][row / 10 % 4];
    let x = Covariates::new([
        Column::numeric("age", (0..400).map(age)),
        Column::categorical("region", (0..400).map(|row| Some(region(row)))),
    ])
    .unwrap();
    let helps = |row: usize| row % 10 >= 5 && region(row) != "north";
    let gains = Array2::from_shape_fn((400, 1), |(row, _)| if helps(row) { 1.0 } else { -1.0 });
    let tree = PolicySearch::new().fit_effects(&x, &effects(gains)).unwrap();
    assert_eq!(
        tree.to_string(),
        "if age <= 42.5: 0 (50.0% of rows)\n\
         if (age > 42.5 or missing) and region is north: 0 (12.5% of rows)\n\
         if (age > 42.5 or missing) and region is not north: 1 (37.5% of rows)"
    );
    let reloaded = PolicyTree::from_bytes(&tree.to_bytes().unwrap()).unwrap();
    let reordered = x.select(["region", "age"]).unwrap();
    assert_eq!(
        reloaded.assign(reordered).unwrap(),
        (0..400).map(|r| helps(r).into()).collect::<Vec<u8>>()
    );

    let flat = PolicySearch::new().fit_effects(&x, &effects(Array2::from_elem((400, 1), 0.1)));
    assert_eq!(flat.unwrap().to_string(), "everyone: 1 (100.0% of rows)");
}

#[test]
fn a_tree_honours_weights() {
    let data = Data::new(4_000, 1, |_| 0.5, |x| if x < 0.3 { 2.0 } else { -2.0 });
    let weights = data.x.column(0).mapv(|x| if x < 0.3 { 10.0 } else { 1.0 });
    for (builder, share) in [(data.builder(), 0.0), (data.builder().weights(weights), 1.0)] {
        let scores = Scores::cross_fit(&builder.randomized().build().unwrap(), &Ols).unwrap();
        let tree =
            PolicySearch::new().depth(1).min_leaf(400).covariates(["x1"]).fit(&scores).unwrap();
        let arms = tree.assign(scores.study()).unwrap();
        assert!(arms.iter().all(|&arm| f64::from(arm) == share));
    }
}

#[test]
fn a_search_that_would_take_hours_is_refused() {
    let rng = &mut Seed::from(2).generator();
    let x =
        Covariates::from_array(Array2::from_shape_simple_fn((1_000, 40), || normal(rng)).view());
    let search = PolicySearch::new().depth(3);
    refused(search.fit_effects(&x.unwrap(), &effects(Array2::ones((1_000, 1)))), "too many splits");
}

#[test]
fn a_household_pays_postage_once() {
    let (gains, homes) = (effects(array![[0.4], [0.4], [0.4], [0.9]]), Groups::new([0, 0, 0, 1]));
    let postage = Targeting::new().worth(1.0).cost(1.0);
    assert_eq!(postage.assign(&gains).unwrap().assignment(), [0; 4]);
    let mailed = postage.assign_clusters(&gains, &homes).unwrap();
    assert_eq!(mailed.assignment(), [1, 1, 1, 0]);
    close(mailed.cost(), 1.0, 1e-12);
    refused(Targeting::new().cost(1.0).assign(&gains), "worth");
}
