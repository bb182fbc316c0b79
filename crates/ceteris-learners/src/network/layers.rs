//! A perceptron's arithmetic: the forward pass, back-propagation and Adam.

use ceteris_core::Generator;
use ndarray::{Array1, Array2, ArrayView2, Axis, Zip};
use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Layer {
    weights: Array2<f32>,
    biases: Array1<f32>,
}

impl Layer {
    fn zeros_like(&self) -> Self {
        Self {
            weights: Array2::zeros(self.weights.dim()),
            biases: Array1::zeros(self.biases.len()),
        }
    }
}

/// Dense layers with rectified units between them, and one output.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Perceptron(Vec<Layer>);

impl Perceptron {
    /// Starts as the constant `level`, which early stopping can therefore fall back on.
    pub fn new(inputs: usize, hidden: &[usize], level: f32, generator: &mut Generator) -> Self {
        let mut width = inputs;
        let mut layers = Vec::new();
        for &units in hidden {
            let spread = (width.max(1) as f32).sqrt().recip();
            let mut normal = || generator.sample::<f32, _>(StandardNormal);
            let weights = Array2::from_shape_simple_fn((width, units), || spread * normal());
            let biases = Array1::from_shape_simple_fn(units, || 0.3 * normal());
            layers.push(Layer { weights, biases });
            width = units;
        }
        layers.push(Layer { weights: Array2::zeros((width, 1)), biases: vec![level].into() });
        Self(layers)
    }

    /// Whether the layers lead from this many inputs to one output, as a loaded model's must.
    pub fn takes(&self, inputs: usize) -> bool {
        let outputs = self.0.iter().try_fold(inputs, |width, Layer { weights, biases }| {
            (weights.dim() == (width, biases.len())).then_some(biases.len())
        });
        outputs == Some(1) && !self.0.is_empty()
    }

    /// Each layer's output.
    fn forward(&self, x: ArrayView2<'_, f32>) -> Vec<Array2<f32>> {
        let mut outputs: Vec<Array2<f32>> = Vec::new();
        for (depth, layer) in self.0.iter().enumerate() {
            let mut output = outputs.last().map_or(x, |last| last.view()).dot(&layer.weights);
            output += &layer.biases;
            if depth + 1 < self.0.len() {
                output.mapv_inplace(|value| value.max(0.0));
            }
            outputs.push(output);
        }
        outputs
    }

    pub fn output(&self, x: ArrayView2<'_, f32>) -> Array1<f32> {
        self.forward(x).swap_remove(self.0.len() - 1).remove_axis(Axis(1))
    }

    /// The gradient of a loss whose derivative in each row's output is `slope(row, output)`.
    fn gradient(&self, x: ArrayView2<'_, f32>, slope: impl Fn(usize, f32) -> f32) -> Vec<Layer> {
        let mut outputs = self.forward(x);
        let mut error = outputs.swap_remove(self.0.len() - 1);
        error.iter_mut().enumerate().for_each(|(row, value)| *value = slope(row, *value));
        let mut gradient = Vec::new();
        for layer in self.0.iter().rev() {
            let below = outputs.pop();
            let weights = below.as_ref().map_or(x, |below| below.view()).t().dot(&error);
            gradient.insert(0, Layer { weights, biases: error.sum_axis(Axis(0)) });
            if let Some(below) = below {
                error = error.dot(&layer.weights.t());
                error.zip_mut_with(&below, |error, &active| *error *= f32::from(active > 0.0));
            }
        }
        gradient
    }

    /// Moves this share of the way to `other`.
    pub fn approach(&mut self, other: &Self, share: f32) {
        for (own, other) in self.0.iter_mut().zip(&other.0) {
            own.weights.zip_mut_with(&other.weights, |own, other| *own += share * (other - *own));
            own.biases.zip_mut_with(&other.biases, |own, other| *own += share * (other - *own));
        }
    }
}

/// Adam with decoupled weight decay (Loshchilov and Hutter 2019).
pub struct Adam {
    moments: Vec<[Layer; 2]>,
    steps: i32,
}

impl Adam {
    const RATE: f32 = 0.01;
    const DECAY: f32 = 0.1;
    const MEMORY: [f32; 2] = [0.9, 0.99];

    pub fn new(network: &Perceptron) -> Self {
        let moments = network.0.iter().map(|layer| [layer.zeros_like(), layer.zeros_like()]);
        Self { moments: moments.collect(), steps: 0 }
    }

    /// Takes one step down the gradient on a batch.
    pub fn step(
        &mut self,
        network: &mut Perceptron,
        x: ArrayView2<'_, f32>,
        slope: impl Fn(usize, f32) -> f32,
    ) {
        self.steps = self.steps.saturating_add(1);
        let [a, b] = Self::MEMORY;
        let rate = Self::RATE * (1.0 - b.powi(self.steps)).sqrt() / (1.0 - a.powi(self.steps));
        let update = |kept: f32| {
            move |value: &mut f32, first: &mut f32, second: &mut f32, &gradient: &f32| {
                // The tiny terms keep a dead unit's numbers from going subnormal, which is slow.
                *first = a * *first + (1.0 - a) * gradient + 1e-20;
                *second = b * *second + (1.0 - b) * gradient * gradient + 1e-16;
                *value = kept * *value - rate * *first / second.sqrt();
            }
        };
        let gradient = network.gradient(x, slope);
        for ((layer, [first, second]), gradient) in
            network.0.iter_mut().zip(&mut self.moments).zip(&gradient)
        {
            let weights = Zip::from(&mut layer.weights).and(&mut first.weights);
            let weights = weights.and(&mut second.weights).and(&gradient.weights);
            weights.for_each(update(1.0 - Self::RATE * Self::DECAY));
            let biases = Zip::from(&mut layer.biases).and(&mut first.biases);
            biases.and(&mut second.biases).and(&gradient.biases).for_each(update(1.0));
        }
    }
}

#[cfg(test)]
mod tests {
    use ceteris_core::Seed;

    use super::*;

    #[test]
    fn the_gradient_matches_finite_differences() {
        let mut generator = Seed::from(1).generator();
        let mut network = Perceptron::new(3, &[4, 3], 0.2, &mut generator);
        network.0[2].weights.fill(0.7);
        let x = Array2::from_shape_simple_fn((5, 3), || generator.sample(StandardNormal));
        let loss = |network: &Perceptron| network.output(x.view()).pow2().sum() / 2.0;
        for (depth, layer) in network.gradient(x.view(), |_, output| output).iter().enumerate() {
            for (cell, slope) in layer.weights.indexed_iter() {
                let [above, below] = [1e-3, -1e-3].map(|step| {
                    let mut moved = network.clone();
                    moved.0[depth].weights[cell] += step;
                    loss(&moved)
                });
                assert!(((above - below) / 2e-3 - slope).abs() < 1e-2, "{depth} {cell:?}");
            }
        }
    }
}
