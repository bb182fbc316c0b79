//! `driver block`: threshold blocking of a file of points.

use std::error::Error;
use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::path::PathBuf;
use std::time::Instant;

use ceteris::blocking::ThresholdBlocking;
use ndarray::Array2;

/// Blocks points under Euclidean distance.
#[derive(clap::Args)]
pub struct Block {
    /// Rows of little-endian f64.
    points: PathBuf,
    /// The numbers in a row.
    dimension: std::num::NonZeroUsize,
    /// The least units in a block.
    size: usize,
    /// Where to write each row's block, as little-endian u32.
    labels: PathBuf,
    /// The threads to use.
    threads: usize,
}

impl Block {
    pub fn run(&self) -> Result<serde_json::Value, Box<dyn Error>> {
        let points = self.read()?;
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads).build()?;
        let start = Instant::now();
        let blocks = pool.install(|| ThresholdBlocking::new(self.size).fit(&points))?;
        let seconds = start.elapsed().as_secs_f64();
        let bytes: Vec<u8> = blocks.labels().iter().flat_map(|label| label.to_le_bytes()).collect();
        fs::write(&self.labels, bytes)?;
        Ok(serde_json::json!({ "seconds": seconds, "lower_bound": blocks.lower_bound() }))
    }

    /// Reads a number at a time, so that the file is never in memory twice.
    fn read(&self) -> Result<Array2<f64>, Box<dyn Error>> {
        let file =
            File::open(&self.points).map_err(|error| ceteris::Error::file(&self.points, error))?;
        let (bytes, dimension) = (usize::try_from(file.metadata()?.len())?, self.dimension.get());
        if bytes % 8 != 0 || bytes / 8 % dimension != 0 {
            return Err(ceteris::Error::file(&self.points, "does not hold whole rows").into());
        }
        let mut points = Array2::zeros((bytes / 8 / dimension, dimension));
        let (mut reader, mut number) = (BufReader::new(file), [0; 8]);
        for value in &mut points {
            reader.read_exact(&mut number)?;
            *value = f64::from_le_bytes(number);
        }
        Ok(points)
    }
}
