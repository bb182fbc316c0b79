//! Files and data frames in, named columns out.
//!
//! ```
//! use ceteris_table::{Csv, Table};
//!
//! let text = "age,mail,voted\n34,letter,Yes\n51,none,No\nNA,none,Yes\n27,letter,Yes\n";
//! let table = Csv::new().parse(text.as_bytes())?; // or Table::read_csv("voters.csv.gz")?
//! let study = table
//!     .study()
//!     .outcome("voted")
//!     .treatment("mail")
//!     .control("none")
//!     .covariates(["age"])
//!     .randomized()
//!     .build()?;
//! assert_eq!(study.outcome(), [1.0, 0.0, 1.0, 1.0]);
//! # Ok::<(), ceteris_core::Error>(())
//! ```

#[cfg(feature = "arrow")]
mod arrow;
mod cells;
mod layout;
mod notation;
mod origin;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(feature = "polars")]
mod polars;
mod predict;
mod read;
mod results;
mod study;
mod table;
mod typed;
mod values;
mod watched;
mod write;

pub use notation::Decimal;
#[cfg(feature = "parquet")]
pub use parquet::Parquet;
pub use read::{Chunks, Csv};
pub use study::TableStudy;
pub use table::Table;
