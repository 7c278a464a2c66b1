//! Local files written under a hidden name, synced, then renamed.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use tatami_runtime::{Error, ErrorKind, Result};
use tempfile::NamedTempFile;

use super::{UNFINISHED_PREFIX, UNFINISHED_SUFFIX, describe, is_missing, path_of, sync_folder, system};
use crate::output::Unfinished;
use crate::{Entry, Location, Upload};

const WRITEBACK_BYTES: u64 = 4 << 20;

pub(super) struct DiskUpload {
    location: Location,
    target: PathBuf,
    replace: bool,
    file: NamedTempFile,
    unfinished: Unfinished,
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
        let file = tempfile::Builder::new()
            .prefix(UNFINISHED_PREFIX)
            .rand_bytes(12)
            .suffix(UNFINISHED_SUFFIX)
            .permissions(permissions.clone().unwrap_or(Permissions::from_mode(0o666)))
            .disable_cleanup(true)
            .tempfile_in(target.parent().unwrap_or(&target))
            .map_err(|error| match is_missing(&error) {
                true => Error::new(ErrorKind::NotFound, "its folder does not exist"),
                false => Error::new(ErrorKind::Io, format_args!("cannot write in its folder: {}", error.kind())),
            })?;
        let hidden = file.path().to_owned();
        let unfinished = Unfinished::new(move || drop(fs::remove_file(hidden)));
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
        let renamed = if replace { file.persist(&target) } else { file.persist_noclobber(&target) };
        let file = renamed.map_err(|failure| failure.error)?;
        unfinished.finish();
        target.parent().filter(|_| syncs_folder).map_or(Ok(()), sync_folder)?;
        describe(location, &file.metadata()?)
    }
}
