//! Tests of the public interface, against brute force, enumeration and closed forms.

mod analysis;
mod degenerate;
mod guarantees;
