//! Meta-learners for conditional treatment effects over any base learner.
