//! Distances between rows of covariates, against closed forms.

use ceteris_core::{Column, Covariates};
use ceteris_neighbors::{Distance, Embedding};

fn assert_distance(columns: &[Column], distance: &Distance, [a, b]: [usize; 2], expected: f64) {
    let x = Covariates::new(columns.to_vec()).unwrap();
    let saved = serde_json::to_string(&Embedding::fit(&x, distance).unwrap()).unwrap();
    let points = serde_json::from_str::<Embedding>(&saved).unwrap().points(&x).unwrap();
    let found = points.norm().distance(points.coordinates().row(a), points.coordinates().row(b));
    assert!((found - expected).abs() < 1e-9, "{distance:?}: {found}, not {expected}");
}

/// Their variances are 1 and 4, and their covariance is 1.
fn numbers(scale: f64) -> Vec<Column> {
    vec![
        Column::numeric("a", [0.0, 1.0, 2.0].map(|a| a * scale)),
        Column::numeric("b", [0.0, 4.0, 2.0]),
    ]
}

#[test]
fn numbers_follow_the_textbook() {
    assert_distance(&numbers(3.0), &Distance::EUCLIDEAN, [0, 1], 5.0);
    assert_distance(&numbers(3.0), &Distance::MANHATTAN, [0, 1], 7.0);
    assert_distance(&numbers(1.0), &Distance::EUCLIDEAN.weight("a", 3.0), [0, 1], 5.0);
    for scale in [1e-200, 1.0, 1e90] {
        assert_distance(&numbers(scale), &Distance::STANDARDIZED, [0, 1], 5_f64.sqrt());
        assert_distance(&numbers(scale), &Distance::STANDARDIZED_MANHATTAN, [0, 1], 3.0);
        assert_distance(&numbers(scale), &Distance::STANDARDIZED.weight("b", 0.0), [0, 1], 1.0);
        // (1, 4) [[4, -1], [-1, 1]] (1, 4) / 3 = 4
        assert_distance(&numbers(scale), &Distance::MAHALANOBIS, [0, 1], 2.0);
    }
}

#[test]
fn mahalanobis_ignores_constant_and_collinear_columns() {
    let mut columns = numbers(1.0);
    let useless = [Column::numeric("constant", [0.1; 3]), Column::numeric("absent", [f64::NAN; 3])];
    columns.extend(useless.clone());
    columns.push(Column::numeric("sum", [0.0, 5.0, 4.0]));
    assert_distance(&columns, &Distance::MAHALANOBIS, [0, 1], 2.0);
    assert_distance(&useless, &Distance::MAHALANOBIS, [0, 1], 0.0);
}

#[test]
fn categories_are_equally_far_apart() {
    let towns = [Column::categorical("town", [Some("a"), Some("b"), Some("c"), None, Some("a")])];
    for distance in [Distance::EUCLIDEAN, Distance::MANHATTAN] {
        for pair in [[0, 1], [1, 2], [2, 3]] {
            assert_distance(&towns, &distance, pair, 1.0);
        }
        assert_distance(&towns, &distance, [0, 4], 0.0);
    }
    // Two levels count as much as the same column coded 0 and 1, whose variance is 1/4.
    let sex = [Column::categorical("sex", ["f", "m", "m", "m"].map(Some))];
    assert_distance(&sex, &Distance::STANDARDIZED, [0, 1], 2.0);
}

#[test]
fn a_missing_number_is_one_deviation_off_the_mean() {
    let ages = [Column::numeric("age", [10.0, 20.0, 30.0, f64::NAN, f64::NAN])];
    assert_distance(&ages, &Distance::STANDARDIZED, [1, 3], 1.0);
    assert_distance(&ages, &Distance::EUCLIDEAN, [0, 3], 200_f64.sqrt());
    assert_distance(&ages, &Distance::STANDARDIZED, [3, 4], 0.0);
}

#[test]
fn bad_weights_and_identifiers_are_refused() {
    let refusal = |columns, distance| {
        Embedding::fit(&Covariates::new(columns).unwrap(), &distance).unwrap_err().to_string()
    };
    assert!(refusal(numbers(1.0), Distance::STANDARDIZED.weight("c", 1.0)).contains("`c`"));
    assert!(refusal(numbers(1.0), Distance::STANDARDIZED.weight("a", f64::NAN)).contains("NaN"));
    assert!(refusal(numbers(1.0), Distance::MAHALANOBIS.weight("a", 2.0)).contains("undoes"));
    let ids = Column::categorical("id", (0..2000).map(|id| Some(id.to_string())));
    assert!(refusal(vec![ids], Distance::STANDARDIZED).contains("`id`"));
}
