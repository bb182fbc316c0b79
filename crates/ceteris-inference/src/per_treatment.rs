//! One result for each treatment.

use std::fmt;

use ceteris_core::{Arms, Error, Result, check};
use rayon::prelude::*;

/// One result for each treatment against the control. Prints each in turn.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct PerTreatment<T> {
    arms: Arms,
    results: Vec<T>,
}

impl<T> PerTreatment<T> {
    /// Calls `result` with each treatment's arm, which counts from 1.
    pub(crate) fn new(arms: &Arms, result: impl Fn(usize) -> Result<T> + Sync) -> Result<Self>
    where
        T: Send,
    {
        let results: Vec<_> = (1..arms.count()).into_par_iter().map(&result).collect();
        Ok(Self { arms: arms.clone(), results: results.into_iter().collect::<Result<_>>()? })
    }

    /// The result for the treatment with this label.
    pub fn of(&self, treatment: &str) -> Result<&T> {
        Ok(&self.results[self.arms.treatment(treatment)?])
    }

    /// The result for the one treatment of a two-arm study. Fails if there are several.
    pub fn only(&self) -> Result<&T> {
        match &self.results[..] {
            [result] => Ok(result),
            _ => {
                let all = check::list(self.arms.treatments());
                Err(Error::setting("treatment", format!("name one of {all}")))
            }
        }
    }

    /// Each treatment's label with its result.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &T)> {
        self.arms.treatments().iter().map(String::as_str).zip(&self.results)
    }
}

impl<T: fmt::Display> fmt::Display for PerTreatment<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (label, result)) in self.iter().enumerate() {
            let heading = format!("{label} against {}", self.arms.control());
            let gap = if index == 0 { "" } else { "\n\n" };
            writeln!(f, "{gap}{}", heading.replace(char::is_control, " "))?;
            result.fmt(f)?;
        }
        Ok(())
    }
}
