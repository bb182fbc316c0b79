//! Replacing a file in one step.

use std::fs::{self, File};
use std::path::Path;

use crate::{Error, Result};

/// Creates or replaces the file at `path` with what `write` writes. If `write` fails or the
/// process dies, an earlier file stays as it was.
pub fn write_atomically<T>(path: &Path, write: impl FnOnce(&File) -> Result<T>) -> Result<T> {
    let failed = |error: std::io::Error| Error::file(path, error);
    let earlier = fs::metadata(path).ok();
    if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
        // A pipe or a device is written to, never replaced.
        return write(&File::create(path).map_err(failed)?);
    }
    // Resolving links replaces the file that a link names, and not the link.
    let target = path.canonicalize().or_else(|_| std::path::absolute(path)).map_err(failed)?;
    let folder = target.parent().unwrap_or(&target);
    let draft = tempfile::Builder::new().make_in(folder, |name| File::create_new(name));
    let draft = draft.map_err(failed)?;
    if let Some(earlier) = earlier {
        draft.as_file().set_permissions(earlier.permissions()).map_err(failed)?;
    }
    let value = write(draft.as_file())?;
    draft.as_file().sync_all().map_err(failed)?;
    draft.persist(target).map_err(|error| failed(error.error))?;
    Ok(value)
}
