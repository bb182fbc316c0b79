//! Predicting a file of any size.

use std::path::Path;

use ceteris_core::{EffectModel, Result, check};

use crate::{Csv, Table};

/// A model, and the input's columns to copy beside its predictions.
pub(crate) struct Job<'a, M> {
    pub model: &'a M,
    pub keep: &'a [&'a str],
}

impl<M: EffectModel> Job<'_, M> {
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.model.schema().names().chain(self.keep.iter().copied())
    }

    /// About a million cells.
    pub fn chunk_rows(&self) -> usize {
        (1_usize << 20).div_ceil(1 + self.columns().count())
    }

    /// Predicts the `chunks` of the file `input`.
    pub fn run(
        &self,
        chunks: impl Iterator<Item = Result<Table>>,
        input: &Path,
        output: &Path,
    ) -> Result<usize> {
        check::spares_input(input, output)?;
        let predict =
            |chunk: Table| chunk.select(self.keep)?.with_columns(&self.model.predict(&chunk)?);
        Table::write_csv_chunks(output, chunks.map(|chunk| predict(chunk?)))
    }
}

impl Csv {
    /// Writes each row's predicted effects beside its columns in `keep`, such as an identifier,
    /// and returns the number of rows. Memory does not grow with the file.
    pub fn predict(
        &self,
        model: &impl EffectModel,
        input: impl AsRef<Path>,
        output: impl AsRef<Path>,
        keep: &[&str],
    ) -> Result<usize> {
        let (job, input) = (Job { model, keep }, input.as_ref());
        job.run(
            self.clone().columns(job.columns()).chunks(input, job.chunk_rows())?,
            input,
            output.as_ref(),
        )
    }
}
