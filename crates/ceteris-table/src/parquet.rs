//! Reading and writing Parquet files.

use std::fs::File;
use std::path::Path;

use arrow_array::{RecordBatch, RecordBatchReader};
use ceteris_core::{Context, EffectModel, Error, Progress, Result, check, write_atomically};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use crate::Table;
use crate::origin::Origin;
use crate::predict::Job;

/// The most rows decoded at once.
const BATCH: usize = 1 << 16;

/// Options for reading Parquet. Needs the `parquet` feature.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Parquet {
    columns: Option<Vec<String>>,
    context: Context,
}

impl Parquet {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Decodes only these columns.
    pub fn columns(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { columns: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Reports the rows read, and lets the reading be cancelled.
    pub fn progress(self, progress: Progress) -> Self {
        Self { context: self.context.with_progress(progress), ..self }
    }

    /// Reads a whole file.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Table> {
        let path = path.as_ref();
        let batches: Result<Vec<_>> = self.batches(path, BATCH)?.collect();
        table(&batches?, path, 0)
    }

    /// Reads a file as tables of at most `rows` rows, holding only one at a time. A file without
    /// rows gives one empty table, and the first error is the last item.
    pub fn chunks(
        &self,
        path: impl AsRef<Path>,
        rows: usize,
    ) -> Result<impl Iterator<Item = Result<Table>>> {
        check::within("rows", rows, 1..=usize::MAX)?;
        let (path, mut before) = (path.as_ref().to_owned(), 0);
        Ok(self.batches(&path, rows)?.map(move |batch| {
            table(&[batch?], &path, before).inspect(|table| before += table.rows())
        }))
    }

    /// Like [`Csv::predict`](crate::Csv::predict), from a Parquet file to a CSV file.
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

    fn batches(
        &self,
        path: &Path,
        rows: usize,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<'_>> {
        let (mut reader, total) = self.open(path, rows)?;
        let (path, task) = (path.to_owned(), self.context.task("rows", total));
        let mut empty = Some(RecordBatch::new_empty(reader.schema()));
        let mut failed = false;
        Ok(std::iter::from_fn(move || {
            let empty = empty.take().map(Ok);
            let batch = if failed { None } else { reader.next().or(empty) }?;
            let batch = batch
                .map_err(|error| Error::file(&path, error))
                .and_then(|batch| task.advance(batch.num_rows()).map(|()| batch));
            failed = batch.is_err();
            Some(batch)
        }))
    }

    fn open(&self, path: &Path, rows: usize) -> Result<(ParquetRecordBatchReader, usize)> {
        let file = File::open(path).map_err(|error| Error::file(path, error))?;
        let mut builder = ParquetRecordBatchReaderBuilder::try_new(file)
            .map_err(|error| Error::file(path, error))?;
        if let Some(names) = &self.columns {
            let header = table(&[RecordBatch::new_empty(builder.schema().clone())], path, 0)?;
            let kept: Result<Vec<_>> = names.iter().map(|name| header.position(name)).collect();
            let mask = ProjectionMask::roots(builder.parquet_schema(), kept?);
            builder = builder.with_projection(mask);
        }
        let total = builder.metadata().file_metadata().num_rows().try_into().unwrap_or(0);
        let reader = builder.with_batch_size(rows).build();
        Ok((reader.map_err(|error| Error::file(path, error))?, total))
    }
}

/// The table of batches that follow `before` rows of the file.
fn table(batches: &[RecordBatch], path: &Path, before: usize) -> Result<Table> {
    let mut table = Table::from_arrow(batches)?;
    let lines = (1..=table.rows()).map(|row| (before + row) as u64).collect();
    table.origin = Some(Origin { path: path.into(), header_line: None, lines }.into());
    Ok(table)
}

impl Table {
    /// Reads a Parquet file. Needs the `parquet` feature; [`Parquet`] has options.
    pub fn read_parquet(path: impl AsRef<Path>) -> Result<Self> {
        Parquet::new().read(path)
    }

    /// Writes [`to_arrow`](Self::to_arrow)'s columns as Parquet, compressed with Snappy. An earlier
    /// file is replaced only once the new one is complete. Needs the `parquet` feature.
    pub fn write_parquet(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, batch) = (path.as_ref(), self.to_arrow()?);
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        write_atomically(path, |file| {
            ArrowWriter::try_new(file, batch.schema(), Some(properties))
                .and_then(|mut writer| writer.write(&batch).and_then(|()| writer.close()))
                .map_or_else(|error| Err(Error::file(path, error)), |_| Ok(()))
        })
    }
}
