//! Times identification for `identification_beside_y0.py`.
//!
//! Each line of input is a query, a tab and a diagram. Each line of output is the verdict and the
//! mean time taken to reach it, with its simplified formula or its refusal.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use ceteris::transport::{Query, SelectionDiagram};
use serde_json::json;

const REPEATS: u32 = 20;

fn main() -> Result<(), Box<dyn Error>> {
    for line in std::io::stdin().lines() {
        let line = line?;
        let (query, diagram) = line.split_once('\t').ok_or("a line has no tab")?;
        let (query, diagram): (Query, SelectionDiagram) = (query.parse()?, diagram.parse()?);
        let (start, mut identified) = (Instant::now(), false);
        for _ in 0..REPEATS {
            identified = black_box(diagram.identify(query.clone())?).is_identified();
        }
        println!(
            "{}",
            json!({ "identified": identified, "seconds": (start.elapsed() / REPEATS).as_secs_f64() })
        );
    }
    Ok(())
}
