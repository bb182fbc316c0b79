//! The labels of a study's arms.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, check};

/// The arms of a study. Arm 0 is the control, and the treatments follow in sorted order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Arms(Arc<[String]>);

impl Arms {
    /// The most arms that a study may have.
    pub const MAX: usize = 256;

    /// The number of arms, the control included.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Every arm's label, the control's first.
    pub fn labels(&self) -> &[String] {
        &self.0
    }

    /// The control's label.
    pub fn control(&self) -> &str {
        &self.0[0]
    }

    /// The labels of the other arms. Treatment `t` is arm `t + 1`.
    pub fn treatments(&self) -> &[String] {
        &self.0[1..]
    }

    /// The number of the arm with this label.
    pub fn position(&self, label: &str) -> Result<usize> {
        position(self.labels(), label, "arm")
    }

    /// The position of this label among the [`treatments`](Self::treatments).
    pub fn treatment(&self, label: &str) -> Result<usize> {
        position(self.treatments(), label, "treatment")
    }
}

pub(crate) fn position(labels: &[String], label: &str, what: &'static str) -> Result<usize> {
    labels.iter().position(|own| own == label).ok_or_else(|| {
        Error::setting(what, format!("there is no `{label}`; choose from {}", check::list(labels)))
    })
}

impl TryFrom<Vec<String>> for Arms {
    type Error = Error;

    /// Takes the labels in order, the control's first.
    fn try_from(labels: Vec<String>) -> Result<Self> {
        if labels.len() < 2 {
            let found = check::list(&labels);
            let problem = format!("a study needs two arms or more, and has only {found}");
            return Err(Error::column("treatment", problem));
        }
        Ok(Self(labels.into()))
    }
}

impl From<Arms> for Vec<String> {
    fn from(arms: Arms) -> Self {
        arms.0.to_vec()
    }
}
