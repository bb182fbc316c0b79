//! Designs, assigns and analyses a blocked experiment, beside one that is completely randomised.

use ceteris::prelude::*;
use ceteris::{Result, Seed};
use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::StandardNormal;

const PUPILS: usize = 2_000;
const EFFECT: f64 = 2.0;

fn main() -> Result<()> {
    let mut generator = Seed::from(1).generator();
    let mut normal = |mean: f64, deviation: f64| -> Vec<f64> {
        let mut draw = || mean + deviation * generator.sample::<f64, _>(StandardNormal);
        (0..PUPILS).map(|_| draw()).collect()
    };
    let (last_score, absences, luck) = (normal(60.0, 12.0), normal(8.0, 2.0), normal(0.0, 4.0));
    let school = |pupil: usize| ["north", "south", "west"][pupil % 3];
    let score = |pupil: usize, tutored: bool| {
        let teaching = if school(pupil) == "west" { 5.0 } else { 0.0 };
        last_score[pupil] - absences[pupil] + teaching + luck[pupil] + EFFECT * f64::from(tutored)
    };
    let pupils = Covariates::new([
        Column::numeric("last_score", last_score.clone()),
        Column::numeric("absences", absences.clone()),
        Column::categorical("school", (0..PUPILS).map(|pupil| Some(school(pupil)))),
    ])?;

    // Before the experiment: block, assign, and look at the balance.
    let blocks = ThresholdBlocking::new(4).fit(&pupils)?;
    let assignment = blocks.assign_in_ratio([("usual", 1), ("tutored", 1)], 7)?;
    println!("{blocks}\n\n{}\n", assignment.balance(&pupils)?);

    // After it: the study remembers the design, and the analysis follows it.
    let scores = (0..PUPILS).map(|pupil| score(pupil, assignment.arm_of(pupil) == Some("tutored")));
    let study = assignment.study(&pupils, scores)?;
    let blocked = blocked_estimate(&study)?;
    println!("Blocked (the true effect is {EFFECT}):\n{blocked}\n");
    println!("{}\n", RandomizationTest::default().run(&study)?);

    // The same pupils, had half been drawn from one hat.
    let mut tutored = [false, true].repeat(PUPILS / 2);
    tutored.shuffle(&mut generator);
    let scores = (0..PUPILS).map(|pupil| score(pupil, tutored[pupil]));
    let study = Study::builder(&pupils, &tutored, scores).randomized().build()?;
    let complete = blocked_estimate(&study)?;
    println!("Completely randomised:\n{complete}\n");

    let gain = (complete.only()?.std_error / blocked.only()?.std_error).powi(2);
    println!("Without blocks, the same precision would take {gain:.1} times as many pupils.");
    Ok(())
}
