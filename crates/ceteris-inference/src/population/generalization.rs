//! The choice of estimator, and its settings.

use ceteris_core::{Context, Error, Folds, Learner, Result, Study, check, context_setters};
use ceteris_forest::Forest;

use super::effects::PopulationEffects;
use super::estimators::Problem;
use super::terms::{Terms, align};
use super::{Moments, Target, learned};
use crate::linear::require_room;

#[derive(Clone, Debug)]
enum Method<O, S> {
    Entropy,
    SelectionOdds,
    OutcomeModel,
    DoublyRobust { outcome: O, selection: S },
}

/// A way to carry a randomised study's effects to a [`Target`]. The default is
/// [doubly robust](Self::doubly_robust), over forests of 50 trees.
///
/// Every method assumes that each arm works alike inside and outside the trial, and that the
/// covariates hold every effect modifier in which the two differ. Standard errors count the
/// sampling of both.
#[derive(Clone, Debug)]
#[must_use]
pub struct Generalization<O = Forest, S = O> {
    method: Method<O, S>,
    covariates: Option<Vec<String>>,
    moments: Moments,
    folds: usize,
    context: Context,
}

impl Default for Generalization {
    fn default() -> Self {
        // Averaging over rows and folds smooths out the noise that more trees would.
        Self::doubly_robust(Forest::default().trees(50))
    }
}

impl Generalization {
    /// Weights each arm, as evenly as can be, to match the target's moments exactly.
    ///
    /// It is right if either the outcomes or the log odds of being in the target are linear in them.
    pub fn entropy() -> Self {
        Self::with(Method::Entropy)
    }

    /// Weights each row by its odds of being in the target, from a logistic regression, which must
    /// be right.
    pub fn selection_odds() -> Self {
        Self::with(Method::SelectionOdds)
    }

    /// Averages each arm's linear regression over the target. The regressions must be right.
    pub fn outcome_model() -> Self {
        Self::with(Method::OutcomeModel)
    }
}

impl<L: Learner + Clone> Generalization<L> {
    /// Cross-fits each arm's outcomes and the odds of being in the target with `learner`. The odds
    /// are then tilted to match the target's moments, and weight the outcomes' residuals.
    ///
    /// It is right if either the outcomes or the odds are learned well.
    pub fn doubly_robust(learner: L) -> Self {
        Self::doubly_robust_with(learner.clone(), learner)
    }
}

impl<O: Learner, S: Learner> Generalization<O, S> {
    context_setters!();

    /// [Doubly robust](Self::doubly_robust), with one learner for outcomes and one for selection.
    pub fn doubly_robust_with(outcome: O, selection: S) -> Self {
        Self::with(Method::DoublyRobust { outcome, selection })
    }

    fn with(method: Method<O, S>) -> Self {
        let (moments, context) = Default::default();
        Self { method, covariates: None, moments, folds: Folds::DEFAULT, context }
    }

    /// Uses only these covariates, such as those that a selection diagram licenses. With none, the
    /// trial's effects are taken to hold as they are.
    ///
    /// The default is all of the trial's, or those of which the target has published means.
    pub fn covariates(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { covariates: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Chooses the moments of the target's rows (default: the means).
    pub fn moments(self, moments: Moments) -> Self {
        Self { moments, ..self }
    }

    /// Sets the number of folds for the doubly robust outcome models (default 5).
    pub fn folds(self, folds: usize) -> Self {
        Self { folds, ..self }
    }

    /// Estimates each treatment's average effect on the target.
    ///
    /// # Errors
    /// If the trial is not randomised, or the method needs rows and the target has only means.
    /// [`Error::Overlap`] names the covariates where the target has a category that an arm lacks,
    /// or moments that no weights can match.
    pub fn fit(&self, trial: &Study, target: &Target) -> Result<PopulationEffects> {
        self.check(trial, target)?;
        let (trial, target) = align(trial, target, self.covariates.as_deref())?;
        let terms = Terms::new(&trial, &target, self.moments)?;
        let (trial, scale) = trial.standardized();
        let context = self.context.stage("population", 0);
        let problem = Problem::new(&trial, &target, &terms, &context)?;
        let arms = match &self.method {
            Method::SelectionOdds => problem.selection_odds()?,
            Method::OutcomeModel => problem.outcome_model()?,
            Method::DoublyRobust { outcome, selection } if trial.covariates().width() > 0 => {
                let rows = target.sample("the doubly robust estimate")?;
                let odds = learned::odds(selection, &trial, rows, &context)?;
                let outcomes = learned::outcomes(outcome, &trial, rows, self.folds, &context)?;
                problem.doubly_robust(&odds, &outcomes, self.moments != Moments::None)?
            }
            Method::Entropy | Method::DoublyRobust { .. } => problem.entropy()?,
        };
        let diagnostics = problem.diagnose(&arms);
        PopulationEffects::new(trial, target, scale, arms, diagnostics)
    }

    fn check(&self, trial: &Study, target: &Target) -> Result<()> {
        if trial.probabilities().is_none() {
            let problem = "only a randomised study's effects carry over; declare it `randomized`";
            return Err(Error::Design(problem.into()));
        }
        if self.moments == Moments::None && !matches!(self.method, Method::DoublyRobust { .. }) {
            let problem = "only the doubly robust estimate can do without any";
            return Err(Error::setting("moments", problem));
        }
        if self.moments == Moments::MeansAndVariances && target.clusters().is_none() {
            let problem = "published means have no variances; give them by `with_std_devs`";
            return Err(Error::setting("moments", problem));
        }
        check::within("folds", self.folds, 2..=1000)?;
        require_room(trial, trial.arms().count())
    }
}
