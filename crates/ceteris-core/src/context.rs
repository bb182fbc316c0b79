//! What a long call carries besides its data: a seed, and a line back to the caller.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use crate::{Error, Generator, Result, Seed};

/// How far one stage of a long call has come. Stages nest, and may run side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// What is being counted, such as `"trees"` or `"folds"`.
    pub stage: &'static str,
    /// How many are finished.
    pub done: usize,
    /// How many there are.
    pub total: usize,
}

type Observer = dyn Fn(Step) + Send + Sync;

/// Watches long calls and can cancel them. Clones share one state.
///
/// ```
/// use std::assert_matches;
///
/// use ceteris_core::{Context, Error, Progress};
///
/// let progress = Progress::new(|step| eprintln!("{} {}/{}", step.stage, step.done, step.total));
/// let context = Context::new(7).with_progress(progress.clone());
/// progress.cancel();
/// assert_matches!(context.task("trees", 10).advance(1), Err(Error::Cancelled));
/// ```
#[derive(Clone, Default)]
pub struct Progress {
    observer: Option<Arc<Observer>>,
    cancelled: Arc<AtomicBool>,
}

impl Progress {
    /// Calls `observer`, from any worker thread, as work is finished.
    pub fn new(observer: impl Fn(Step) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Arc::new(observer)), cancelled: Arc::default() }
    }

    /// Makes every call that holds this handle return [`Error::Cancelled`] at its next step.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Starts counting `total` items of `stage`.
    pub fn task(&self, stage: &'static str, total: usize) -> Task<'_> {
        Task { progress: self, stage, total, done: AtomicUsize::new(0) }
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Progress").field("cancelled", &self.cancelled).finish_non_exhaustive()
    }
}

/// The counter of one stage, shared by the threads that work on it.
#[derive(Debug)]
pub struct Task<'a> {
    progress: &'a Progress,
    stage: &'static str,
    total: usize,
    done: AtomicUsize,
}

impl Task<'_> {
    /// Reports `count` more items finished, and fails if the work was cancelled.
    pub fn advance(&self, count: usize) -> Result<()> {
        if let Some(observer) = &self.progress.observer {
            let done = self.done.fetch_add(count, Relaxed) + count;
            observer(Step { stage: self.stage, done, total: self.total });
        }
        if self.progress.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }
}

/// The seed and the progress handle of one fit.
#[derive(Clone, Debug, Default)]
pub struct Context {
    seed: Seed,
    progress: Progress,
}

impl Context {
    /// A context with this seed, which nobody watches.
    pub fn new(seed: u64) -> Self {
        Self::default().with_seed(seed)
    }

    /// Replaces the seed.
    pub fn with_seed(self, seed: impl Into<Seed>) -> Self {
        Self { seed: seed.into(), ..self }
    }

    /// Replaces the progress handle.
    pub fn with_progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// The context of item `index` in `stage`: an independent seed and the same progress handle.
    pub fn stage(&self, stage: &str, index: usize) -> Self {
        self.clone().with_seed(self.seed.derive(stage, index))
    }

    /// The seed.
    pub fn seed(&self) -> Seed {
        self.seed
    }

    /// The random stream of item `index` in `stage`.
    pub fn generator(&self, stage: &str, index: usize) -> Generator {
        self.seed.derive(stage, index).generator()
    }

    /// Starts counting `total` items of `stage`.
    pub fn task(&self, stage: &'static str, total: usize) -> Task<'_> {
        self.progress.task(stage, total)
    }
}

/// Writes the `seed` and `progress` setters of a settings type with a field `context: Context`.
#[macro_export]
macro_rules! context_setters {
    () => {
        /// Sets the seed (default 0). One seed gives one answer, on any number of threads.
        pub fn seed(mut self, seed: u64) -> Self {
            self.context = self.context.with_seed(seed);
            self
        }

        /// Reports to `progress`, through which the work can also be cancelled.
        pub fn progress(mut self, progress: $crate::Progress) -> Self {
            self.context = self.context.with_progress(progress);
            self
        }
    };
}
