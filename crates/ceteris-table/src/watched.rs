//! A file whose reading reports progress and can be cancelled.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use ceteris_core::{Context, Error};

pub(crate) struct Watched {
    file: File,
    context: Context,
    read: u64,
    length: u64,
}

impl Watched {
    pub fn new(file: File, context: Context) -> Self {
        let length = file.metadata().map_or(0, |metadata| metadata.len());
        Self { file, context, read: 0, length }
    }
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.read += count as u64;
        // A pipe has no length, so its total is what has come so far.
        let [done, total] =
            [self.read, self.length.max(self.read)].map(|bytes| bytes.div_ceil(1000) as usize);
        self.context.task("kilobytes", total).advance(done).map_err(io::Error::other)?;
        Ok(count)
    }
}

/// Tells a cancellation, which had to pass through the decoders as an I/O error, from a real one.
pub(crate) fn fault(path: &Path, error: &io::Error) -> Error {
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(Error::Cancelled) => Error::Cancelled,
        _ => Error::file(path, error),
    }
}
