//! Random discrete causal models, whose distributions come from enumerating every state.

use std::collections::BTreeMap;

use ceteris_core::Generator;
use ceteris_transport::{ProbabilityTable, SelectionDiagram};
use ndarray::{ArrayD, Axis, Dimension};
use rand::RngExt;
use rand::seq::SliceRandom;

#[derive(Clone)]
pub struct Model {
    /// Each variable's number of states. Latent confounders are variables too.
    states: BTreeMap<String, usize>,
    /// A table over each variable's parents and then itself.
    mechanisms: BTreeMap<String, ProbabilityTable>,
}

impl Model {
    pub fn random(diagram: &SelectionDiagram, rng: &mut Generator) -> Self {
        let latent = |(a, b): (&str, &str)| format!("U({a},{b})");
        let mut states: BTreeMap<_, _> =
            diagram.confounders().into_iter().map(|pair| (latent(pair), 2)).collect();
        let mut model = Self { states: BTreeMap::new(), mechanisms: BTreeMap::new() };
        let latents: Vec<String> = states.keys().cloned().collect();
        states.extend(
            diagram
                .variables()
                .into_iter()
                .map(|v| (v.to_owned(), 2 + usize::from(rng.random_bool(0.25)))),
        );
        model.states = states;
        latents.iter().for_each(|u| model.redraw(u, &[], rng));
        for v in diagram.variables() {
            let shared = diagram.confounders().into_iter().filter(|&(a, b)| a == v || b == v);
            let latents: Vec<String> = shared.map(latent).collect();
            let parents =
                diagram.parents(v).unwrap().into_iter().chain(latents.iter().map(String::as_str));
            model.redraw(v, &parents.collect::<Vec<_>>(), rng);
        }
        model
    }

    /// Gives `v` a new random mechanism with these parents.
    pub fn redraw(&mut self, v: &str, parents: &[&str], rng: &mut Generator) {
        let axes: Vec<_> =
            parents.iter().chain([&v]).map(|&name| (name, self.states[name])).collect();
        let shape: Vec<usize> = axes.iter().map(|axis| axis.1).collect();
        let mut values = ArrayD::from_shape_simple_fn(shape, || 0.05 + rng.random::<f64>().powi(2));
        values.rows_mut().into_iter().for_each(|mut row| row /= row.sum());
        self.mechanisms.insert(v.to_owned(), ProbabilityTable::numbered(&axes, values).unwrap());
    }

    /// The model with new mechanisms for `variables`, on the same parents.
    pub fn shifted(&self, variables: &[&str], rng: &mut Generator) -> Self {
        let mut model = self.clone();
        for v in variables {
            let mut parents = self.mechanisms[*v].variables();
            parents.pop();
            model.redraw(v, &parents, rng);
        }
        model
    }

    /// The model with `variables` assigned by lottery.
    pub fn randomized(&self, variables: &[&str], rng: &mut Generator) -> Self {
        let mut model = self.clone();
        // Each lottery depends on the earlier ones, as in a factorial design with unequal cells.
        variables.iter().enumerate().for_each(|(i, v)| model.redraw(v, &variables[..i], rng));
        model
    }

    pub fn mechanism(&self, v: &str) -> ProbabilityTable {
        self.mechanisms[v].clone()
    }

    pub fn factors(&self) -> Vec<ProbabilityTable> {
        self.mechanisms.values().cloned().collect()
    }

    pub fn margin(&self, kept: &[&str]) -> ProbabilityTable {
        let positions = |names: &[&str]| -> Vec<usize> {
            names
                .iter()
                .map(|name| self.states.keys().position(|own| own == name).unwrap())
                .collect()
        };
        let mechanisms: Vec<_> = self
            .mechanisms
            .values()
            .map(|table| (positions(&table.variables()), table.values()))
            .collect();
        let axes: Vec<_> = kept.iter().map(|&v| (v, self.states[v])).collect();
        let (shape, kept): (Vec<usize>, _) =
            (self.states.values().copied().collect(), positions(kept));
        let mut margin = vec![0.0; axes.iter().map(|axis| axis.1).product()];
        for state in ndarray::indices(shape.clone()) {
            let flat = |axes: &[usize]| {
                axes.iter().fold(0, |flat, &axis| flat * shape[axis] + state.slice()[axis])
            };
            margin[flat(&kept)] += mechanisms
                .iter()
                .map(|(axes, values)| values.as_slice().unwrap()[flat(axes)])
                .product::<f64>();
        }
        ProbabilityTable::numbered(&axes, margin).unwrap()
    }

    pub fn conditional(&self, outcome: &[&str], given: &[&str]) -> ArrayD<f64> {
        let joint = self.margin(&[given, outcome].concat()).values().to_owned();
        let total = (given.len()..joint.ndim())
            .fold(joint.clone(), |total, axis| total.sum_axis(Axis(axis)).insert_axis(Axis(axis)));
        joint / total
    }
}

pub fn largest_gap(a: &ProbabilityTable, b: &ArrayD<f64>) -> f64 {
    // An answer that no input ties to a variable has one level there, which broadcasts.
    (b - &a.values()).iter().map(|gap| gap.abs()).max_by(f64::total_cmp).unwrap()
}

pub const NAMES: [&str; 8] = ["A", "B", "C", "D", "E", "F", "G", "H"];

/// The text of a random graph on the first `size` names, and its topological order.
pub fn random_graph(
    size: usize,
    confounders: usize,
    rng: &mut Generator,
) -> (String, Vec<&'static str>) {
    let mut order = NAMES[..size].to_vec();
    order.shuffle(rng);
    let mut pairs: Vec<_> = (0..size).flat_map(|b| (0..b).map(move |a| (a, b))).collect();
    let mut text = NAMES[..size].join(" ");
    for &(a, b) in pairs.iter().filter(|(a, b)| rng.random_bool(if b - a == 1 { 0.7 } else { 0.3 }))
    {
        text += &format!("; {} -> {}", order[a], order[b]);
    }
    pairs.shuffle(rng);
    for &(a, b) in pairs.iter().take(confounders) {
        text += &format!("; {} <-> {}", order[a], order[b]);
    }
    (text, order)
}

pub fn some_of<'a>(names: &[&'a str], chance: f64, rng: &mut Generator) -> Vec<&'a str> {
    names.iter().copied().filter(|_| rng.random_bool(chance)).collect()
}

pub fn subsets<'a>(names: &[&'a str]) -> Vec<Vec<&'a str>> {
    let subset =
        |mask: usize| (0..names.len()).filter(|i| mask >> i & 1 == 1).map(|i| names[i]).collect();
    (0..1 << names.len()).map(subset).collect()
}
