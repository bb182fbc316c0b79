//! The base learners against closed forms, scikit-learn and known truths.

mod flexible;
mod reference;
mod selection;
mod support;
