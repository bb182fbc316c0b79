//! Adjusts an observational study, checks overlap and balance, and asks what could be hidden.
//!
//! Give it the path of the SUPPORT file on right heart catheters (Connors and others 1996, from
//! <http://hbiostat.org/data>, courtesy of the Vanderbilt University Department of Biostatistics).
//! Without one it analyses a simulated study whose true effect is 1.

use ceteris::Result;
use ceteris::inference::balance;
use ceteris::prelude::*;
use ceteris::sim::{Design, NieWager, Simulator};

/// What was known on the first day. The file's other columns are identifiers, later outcomes, or
/// measurements that most patients lack.
const BASELINE: &str = "age sex race edu income ninsclas cat1 cat2 ca dnr1 das2d3pc \
    surv2md1 aps1 scoma1 wtkilo1 temp1 meanbp1 resp1 hrt1 pafi1 paco21 ph1 wblc1 hema1 sod1 pot1 \
    crea1 bili1 alb1 resp card neuro gastr renal meta hema seps trauma ortho cardiohx chfhx \
    dementhx psychhx chrpulhx renalhx liverhx gibledhx malighx immunhx transhx amihx";

fn main() -> Result<()> {
    let study = match std::env::args_os().nth(1) {
        Some(path) => {
            let study = Table::read_csv(path)?.study().outcome("dth30").treatment("swang1");
            study.control("No RHC").covariates(BASELINE.split_whitespace()).build()?
        }
        None => Design::nie_wager(NieWager::C, 6).sample(5_000, 1)?.study,
    };
    println!("Unadjusted\n{}\n\n{}\n", difference_in_means(&study)?, balance(&study)?);

    let scores = Scores::cross_fit(&study, &Forest::default())?;
    println!("{}\n\nAfter weighting\n{}\n", scores.overlap(), scores.balance()?);
    for estimand in [Estimand::Everyone, Estimand::Treated, Estimand::Overlap] {
        match scores.average_effect_on(estimand) {
            Ok(effect) => println!("{estimand:?}\n{effect}\n"),
            Err(refusal) => println!("{estimand:?}: {refusal}\n"),
        }
    }
    println!("{}", scores.sensitivity(Estimand::Overlap)?);
    Ok(())
}
