//! Forests grown in parts, perhaps on several machines.

use std::ops::Range;

use ceteris_core::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::engine::ensemble::Nursery;

/// Some of a forest's trees, from [`Forest::fit_part`](crate::Forest::fit_part) or
/// [`CausalForest::fit_part`](crate::CausalForest::fit_part).
///
/// A part can be saved, but predicts nothing until it is merged with all the others.
///
/// ```
/// use ceteris_core::{Context, Learner, Sample};
/// use ceteris_forest::{Forest, ForestModel};
/// use ndarray::Array2;
///
/// let x = Array2::from_shape_fn((200, 1), |(row, _)| row as f64);
/// let sample = Sample::new(&x, x.column(0))?;
/// let (forest, context) = (Forest::default().trees(30), Context::new(7));
/// let first = forest.fit_part(&sample, &context, 0..10)?;
/// let second = forest.fit_part(&sample, &context, 10..30)?;
/// assert_eq!(ForestModel::merge([second, first])?, forest.fit(&sample, &context)?);
/// # Ok::<(), ceteris_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part<M> {
    pub(crate) place: Place,
    pub(crate) model: M,
}

impl<M> Part<M> {
    /// The numbers of the trees that it holds.
    pub fn trees(&self) -> Range<usize> {
        self.place.trees.clone()
    }
}

/// Where a part belongs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Place {
    trees: Range<usize>,
    total: usize,
    /// A checksum of the data, settings and seed behind each of the model's forests.
    origins: Vec<u32>,
}

impl Place {
    pub fn new(trees: Range<usize>, total: usize) -> Result<Self> {
        if trees.is_empty() || trees.end > total {
            let problem = format!("a part must be some of 0..{total}, not {trees:?}");
            return Err(Error::setting("trees", problem));
        }
        Ok(Self { trees, total, origins: Vec::new() })
    }

    pub fn record(&mut self, nursery: &Nursery<'_>) {
        let Nursery { binned, cases, clusters, growth, honesty, sample_fraction, context, .. } =
            nursery;
        let mut sum = crc32fast::Hasher::new();
        sum.update(format!("{:?}", (growth, honesty, sample_fraction, context.seed())).as_bytes());
        sum.update(binned.codes());
        for (case, &cluster) in cases.iter().zip(clusters.ids()) {
            let words =
                [case.outcome.to_bits(), case.treatment.to_bits(), case.weight.to_bits(), cluster];
            sum.update(words.map(u32::to_le_bytes).as_flattened());
        }
        self.origins.push(sum.finalize());
    }
}

/// Joins parts in order. `append` adds a model's trees to the first, unless the two differ.
pub(crate) fn merge<M>(
    parts: impl IntoIterator<Item = Part<M>>,
    append: impl Fn(&mut M, M) -> bool,
) -> Result<M> {
    let mut parts: Vec<_> = parts.into_iter().collect();
    parts.sort_by_key(|part| part.place.trees.start);
    let refuse = |problem: String| Err(Error::setting("parts", problem));
    let mut parts = parts.into_iter();
    let Some(Part { place, mut model }) = parts.next() else {
        return refuse("there are none".into());
    };
    let mut missing = (place.trees.start > 0).then_some(0..place.trees.start);
    let mut end = place.trees.end;
    for Part { place: Place { trees, total, origins }, model: other } in parts {
        if (total, &origins) != (place.total, &place.origins) || !append(&mut model, other) {
            return refuse(format!("trees {trees:?} were grown from other data, settings or seed"));
        }
        if trees.start < end {
            return refuse(format!("tree {} is in two parts", trees.start));
        }
        missing = missing.or((trees.start > end).then_some(end..trees.start));
        end = trees.end;
    }
    match missing.or((end < place.total).then_some(end..place.total)) {
        Some(trees) => refuse(format!("no part holds trees {trees:?}")),
        None => Ok(model),
    }
}
