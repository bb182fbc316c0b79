//! The base learners against closed forms, scikit-learn and known truths.

mod selection;
mod support;
