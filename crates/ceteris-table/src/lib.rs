//! Files and data frames in, named columns out.
