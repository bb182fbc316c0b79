//! Puts a regression from another crate, smartcore's elastic net, under a meta-learner, and compares
//! it with two built-in learners on held-out loss.

use ceteris::prelude::*;
use ceteris::sim::{Design, NieWager, Simulator};
use ceteris::{Encoder, Error, Result};
use ndarray::Array1;
use smartcore::linalg::basic::matrix::DenseMatrix;
use smartcore::linear::elastic_net::{ElasticNet, ElasticNetParameters};

#[derive(Clone)]
struct PlugIn;
struct Fitted(Encoder, ElasticNet<f64, f64, DenseMatrix<f64>, Vec<f64>>);

/// The encoder turns categories and missing values into numbers.
fn matrix(encoder: &Encoder, x: &Covariates) -> Result<DenseMatrix<f64>> {
    let cells = encoder.encode(x)?.into_iter().collect();
    DenseMatrix::new(x.rows(), encoder.width(), cells, false).map_err(Error::other)
}

impl Learner for PlugIn {
    type Model = Fitted;

    fn fit(&self, sample: &Sample, _: &Context) -> Result<Fitted> {
        if sample.weights().is_some() {
            return Err(Error::setting("weights", "this learner cannot honour them"));
        }
        let encoder = Encoder::fit(sample.covariates())?;
        let (x, y) = (matrix(&encoder, sample.covariates())?, sample.target().to_vec());
        let model = ElasticNet::fit(&x, &y, ElasticNetParameters::default().with_alpha(0.01));
        Ok(Fitted(encoder, model.map_err(Error::other)?))
    }
}

impl Predictor for Fitted {
    fn predict(&self, x: &Covariates) -> Result<Array1<f64>> {
        Ok(self.1.predict(&matrix(&self.0, x)?).map_err(Error::other)?.into())
    }
}

fn main() -> Result<()> {
    let design = Design::nie_wager(NieWager::B, 6);
    let (training, testing) = (design.sample(3_000, 1)?.study, design.sample(3_000, 2)?.study);
    let nuisances = Nuisances::cross_fit(&testing, &Boosting::default())?;
    let comparison = Comparison::new(&nuisances)?
        .model("X over the plug-in", &XLearner::new(PlugIn).fit(&training)?)?
        .model("T over forests", &TLearner::new(Forest::default()).fit(&training)?)?
        .model("auto", &Auto::default().fit(&training)?)?;
    println!("{comparison}");
    Ok(())
}
