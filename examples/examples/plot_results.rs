//! Draws every kind of picture, from simulated studies, into the folder given or a temporary one.

use std::path::PathBuf;

use ceteris::inference::balance;
use ceteris::prelude::*;
use ceteris::sim::{Design, MonteCarlo, NieWager, Report, Simulator};
use ceteris::{Error, Result};

fn main() -> Result<()> {
    let folder = std::env::args_os().nth(1).map(PathBuf::from);
    let folder = folder.unwrap_or_else(|| std::env::temp_dir().join("ceteris-plots"));
    std::fs::create_dir_all(&folder).map_err(|error| Error::file(&folder, error))?;
    let save = |name: &str, plot: Plot| plot.save(folder.join(format!("{name}.svg")));
    let forest = Forest::default().trees(100);

    // An experiment with three mailings.
    let study = Design::turnout().sample(100_000, 1)?.study;
    let effects = CausalForest::default().trees(100).min_leaf(100).cross_fit(&study)?;
    let scores = Scores::cross_fit(&study, &forest)?;
    save("effects", Plot::effects(&effects)?)?;
    save("along", Plot::effects_along(&effects, study.covariates(), "age")?)?;
    let subgroups =
        Plot::subgroups(&scores.subgroups("past_votes")?)?.y_label("past votes").size(640, 400);
    save("subgroups", subgroups.title("Who responds to which mailing (simulated voters)"))?;
    let qini = Plot::qini(&scores.validate_held_out(&effects)?.qini()?)?;
    save("qini", qini.title("What targeting adds to turnout (simulated voters)"))?;

    // An observational study.
    let design = Design::nie_wager(NieWager::C, 6).control("untreated").treatment("treated");
    let study = design.sample(5000, 1)?.study;
    let scores = Scores::cross_fit(&study, &forest)?;
    save("overlap", Plot::overlap(&scores, "treated")?)?;
    let (raw, weighted) = (balance(&study)?, scores.balance()?);
    save("balance", Plot::balance([("as observed", &raw), ("weighted", &weighted)])?)?;

    // A comparison of two learners.
    let runs = MonteCarlo::new(5).test_rows(1000);
    let compare = |rows| -> Result<(usize, Report<_>)> {
        let t = runs.conditional_effects(&design, rows, &TLearner::new(forest.clone()))?;
        let x = runs.conditional_effects(&design, rows, &XLearner::new(forest.clone()))?;
        Ok((rows, [t.named("T-learner"), x.named("X-learner")].into_iter().collect()))
    };
    let by_rows = [250, 1000, 4000].into_iter().map(compare).collect::<Result<Vec<_>>>()?;
    save("learning_curves", Plot::learning_curves(&by_rows, "rmse")?)?;
    save("simulation", Plot::simulation(&by_rows[2].1, "rmse")?)?;

    println!("The pictures are in {}", folder.display());
    Ok(())
}
