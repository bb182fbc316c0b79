//! Showing progress on the terminal.

use std::time::{Duration, Instant};

use ceteris::{Progress, Result};
use indicatif::ProgressBar;

/// Names each stage of a run on standard error, with a live count of its steps on a terminal.
pub struct Stages(ProgressBar);

impl Default for Stages {
    fn default() -> Self {
        Self(ProgressBar::new_spinner())
    }
}

impl Stages {
    /// The handle to give to a learner.
    pub fn progress(&self) -> Progress {
        let bar = self.0.clone();
        Progress::new(move |step| {
            bar.set_message(format!("{} {}/{}", step.stage, step.done, step.total));
        })
    }

    /// Runs one stage, and says how long it took.
    pub fn run<T>(&self, name: &str, stage: impl FnOnce() -> Result<T>) -> Result<T> {
        eprintln!("{name}…");
        let start = Instant::now();
        self.0.reset();
        self.0.set_message("");
        self.0.enable_steady_tick(Duration::from_millis(100));
        let result = stage();
        self.0.finish_and_clear();
        result.inspect(|_| eprintln!("  done in {:.1} s\n", start.elapsed().as_secs_f64()))
    }
}
