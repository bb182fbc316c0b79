//! Selection diagrams: what carries over to a new population, and by which formula.
