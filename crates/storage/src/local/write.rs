//! Local files written under a hidden name, synced, then renamed.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tatami_runtime::{Error, ErrorKind, Result};
use tempfile::NamedTempFile;

use super::{UNFINISHED_PREFIX, UNFINISHED_SUFFIX, describe, is_missing, path_of, sync_folder, system};
use crate::output::UploadCleanup;
use crate::{Entry, Location, Upload};

/// The disk is told to start writing after each so many bytes, so that the last sync has little left to wait for.
const WRITEBACK_BYTES: u64 = 4 << 20;

pub(super) struct DiskUpload {
    location: Location,
    target: PathBuf,
    replace: bool,
    file: NamedTempFile,
    unfinished: UploadCleanup,
    written: u64,
    written_back: u64,
}

impl DiskUpload {
    pub(super) fn new(location: &Location, replace: bool) -> Result<Self> {
        let path = path_of(location)?;
        let (target, permissions) = match path.metadata() {
            Ok(old) if old.is_dir() => return Err(Error::usage("this is a folder, not a file")),
            Ok(old) if !old.is_file() => {
                return Err(Error::usage("this is not a regular file, so it cannot be replaced"));
            }
            // A link keeps pointing at the file, and a private file stays private.
            Ok(old) if replace => (path.canonicalize()?, Some(old.permissions())),
            _ => (path.to_owned(), None),
        };
        let file = hidden_file()
            .permissions(permissions.clone().unwrap_or(Permissions::from_mode(0o666)))
            .disable_cleanup(true)
            .tempfile_in(target.parent().unwrap_or(&target))
            .map_err(|error| match is_missing(&error) {
                true => Error::new(ErrorKind::NotFound, "its folder does not exist"),
                false => Error::new(ErrorKind::Io, format_args!("cannot write in its folder: {}", error.kind())),
            })?;
        let hidden = file.path().to_owned();
        let unfinished = UploadCleanup::new(move || drop(fs::remove_file(hidden)));
        if let Some(permissions) = permissions {
            // The umask may have narrowed them, and some file systems have none to set.
            let _ = file.as_file().set_permissions(permissions);
        }
        Ok(Self { location: location.clone(), target, replace, file, unfinished, written: 0, written_back: 0 })
    }
}

impl Upload for DiskUpload {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.as_file().write_all(bytes)?;
        self.written += bytes.len() as u64;
        let whole_steps = self.written - self.written % WRITEBACK_BYTES;
        if whole_steps > self.written_back {
            system::start_writeback(self.file.as_file(), self.written_back..whole_steps);
            self.written_back = whole_steps;
        }
        Ok(())
    }

    fn commit(self: Box<Self>, syncs_folder: bool) -> Result<Entry> {
        let Self { location, target, replace, file, unfinished, .. } = *self;
        file.as_file().sync_all()?;
        let renamed = match if replace { file.persist(&target) } else { file.persist_noclobber(&target) } {
            // All that such a mount allows is to look first.
            Err(failure) if !replace && is_unsupported(&failure.error) => match target.symlink_metadata() {
                Ok(_) => return Err(location.already_exists()),
                Err(_) => failure.file.persist(&target),
            },
            renamed => renamed,
        };
        let file = renamed.map_err(|failure| failure.error)?;
        unfinished.finish();
        target.parent().filter(|_| syncs_folder).map_or(Ok(()), sync_folder)?;
        describe(location, &file.metadata()?)
    }
}

fn hidden_file() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(UNFINISHED_PREFIX).rand_bytes(12).suffix(UNFINISHED_SUFFIX);
    builder
}

/// Whether a rename that must not replace a file failed because the mount has neither that nor hard links.
fn is_unsupported(error: &io::Error) -> bool {
    error.raw_os_error().is_some_and(|code| [libc::EPERM, libc::ENOSYS, libc::EOPNOTSUPP, libc::EINVAL].contains(&code))
}

/// Tries such a rename in `folder`, or in the nearest folder above it that exists. Any other failure, such as a full
/// disk, is left for the real write to report.
pub(super) fn check_exclusive_rename(folder: &Path) -> Result<()> {
    let existing = folder.ancestors().find(|folder| folder.is_dir()).unwrap_or(folder);
    let Ok(file) = hidden_file().tempfile_in(existing) else { return Ok(()) };
    let other = file.path().with_extension(format!("2{UNFINISHED_SUFFIX}"));
    match file.persist_noclobber(&other) {
        Err(failure) if is_unsupported(&failure.error) => Err(Error::input(
            "this mount has neither RENAME_NOREPLACE nor hard links, so writers could overwrite each other's commits",
        )
        .with_hint("if it shows a bucket, give the s3://, gs:// or az:// URL instead")),
        _ => {
            let _ = fs::remove_file(other);
            Ok(())
        }
    }
}
