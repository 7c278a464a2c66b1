//! A folder of files that appears whole or not at all, as far as its store allows.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tatami_expr::Partition;
use tatami_runtime::{Message, message, option};
use tatami_storage::{Output, UploadCleanup, sync_folder};

use crate::{Cancel, Error, ErrorKind, Location, Result};

/// What the name of every shard starts with.
pub(super) const PREFIX: &str = "part-";
/// How long a bucket gets to remove the files of a failed export.
const DISCARD_TIME: Duration = Duration::from_secs(60);

/// A folder that is being filled. Dropping it before [`NewFolder::commit`] leaves nothing.
pub(super) struct NewFolder {
    target: Location,
    replace: bool,
    /// Where the files are written.
    filling: Location,
    staging: Arc<Mutex<Staging>>,
    /// For a process that exits in the middle.
    _cleanup: UploadCleanup,
}

/// What there is to remove, if the folder is given up.
enum Staging {
    /// On disk, the folder is filled within this hidden one, and then renamed into place.
    Hidden(PathBuf),
    /// A bucket cannot rename a folder, so these files appear one by one.
    InPlace(Vec<Location>),
    Nothing,
}

impl NewFolder {
    pub fn start(target: &Location, replace: bool) -> Result<Self> {
        check_replaceable(target, replace)?;
        let Some(path) = target.as_path() else {
            return Ok(Self::new(target, replace, target.clone(), Staging::InPlace(Vec::new())));
        };
        let at_target = |error| Error::from(error).at(target);
        let parent = path.parent().unwrap_or(path);
        if !parent.is_dir() {
            return Err(Error::new(ErrorKind::NotFound, "its folder does not exist").at(target));
        }
        let hidden = tempfile::Builder::new().prefix(".tatami-").tempdir_in(parent).map_err(at_target)?;
        let staged = hidden.path().join("new");
        fs::create_dir(&staged).map_err(at_target)?;
        let filling = Location::from(staged.as_path()).with_store(target.store().clone()).shown_as(target);
        Ok(Self::new(target, replace, filling, Staging::Hidden(hidden.keep())))
    }

    fn new(target: &Location, replace: bool, filling: Location, staging: Staging) -> Self {
        let staging = Arc::new(Mutex::new(staging));
        let _cleanup = UploadCleanup::new({
            let staging = staging.clone();
            move || discard(&staging)
        });
        Self { target: target.clone(), replace, filling, staging, _cleanup }
    }

    /// Writes the file `name`, which may lie in folders, with `fill`. That commits it and returns its size.
    pub fn write(&self, name: &str, fill: impl FnOnce(Output) -> Result<u64>) -> Result<u64> {
        let location = self.filling.join(name);
        if let Some(folder) = location.as_path().and_then(Path::parent) {
            fs::create_dir_all(folder).map_err(|error| Error::from(error).at(&location))?;
        }
        let output = location.create(false)?.without_folder_sync();
        // It is listed first, since a commit that seems to fail may have been applied.
        if let Staging::InPlace(written) = &mut *lock(&self.staging) {
            written.push(location.clone());
        }
        fill(output).inspect_err(|error| {
            if error.kind() == ErrorKind::AlreadyExists
                && let Staging::InPlace(written) = &mut *lock(&self.staging)
            {
                // Another writer's file must stay.
                written.retain(|file| *file != location);
            }
        })
    }

    /// Makes the folder appear.
    pub fn commit(self) -> Result<()> {
        let mut staging = lock(&self.staging);
        match (&*staging, self.target.as_path()) {
            (Staging::Hidden(hidden), Some(path)) => self.rename_into_place(hidden, path),
            (Staging::InPlace(_), _) => {
                *staging = Staging::Nothing;
                Ok(())
            }
            _ => Err(Error::new(ErrorKind::Cancelled, "interrupted")),
        }
    }

    /// What was there goes into the `hidden` folder, to be removed with that.
    fn rename_into_place(&self, hidden: &Path, path: &Path) -> Result<()> {
        let at_target = |error| Error::from(error).at(&self.target);
        let staged = hidden.join("new");
        let old = hidden.join("old");
        sync_tree(&staged).map_err(|error| error.at(&self.target))?;
        if self.replace && path.exists() {
            check_replaceable(&self.target, self.replace)?;
            fs::rename(path, &old).map_err(at_target)?;
        }
        fs::rename(&staged, path).inspect_err(|_| drop(fs::rename(&old, path))).map_err(at_target)?;
        sync_folder(path.parent().unwrap_or(path)).map_err(|error| error.at(&self.target))
    }
}

impl Drop for NewFolder {
    /// Removing many files takes a while. The cleanup is still registered meanwhile, so an exit waits for it.
    fn drop(&mut self) {
        discard(&self.staging);
    }
}

fn lock(staging: &Mutex<Staging>) -> MutexGuard<'_, Staging> {
    staging.lock().unwrap_or_else(PoisonError::into_inner)
}

fn discard(staging: &Mutex<Staging>) {
    let mut staging = lock(staging);
    match std::mem::replace(&mut *staging, Staging::Nothing) {
        Staging::Hidden(hidden) => drop(fs::remove_dir_all(hidden)),
        Staging::InPlace(files) => {
            // The job may have been cancelled, which must not stop this too.
            let patience = Cancel::default().with_deadline(Instant::now() + DISCARD_TIME);
            let _ = patience.scope(|| files.first().map_or(Ok(()), |first| first.store().delete(&files)));
        }
        Staging::Nothing => {}
    }
}

/// An export may replace an earlier one, never a folder of other things.
fn check_replaceable(folder: &Location, replace: bool) -> Result<()> {
    let refusal =
        |hint: Message| Err(Error::new(ErrorKind::AlreadyExists, "it already exists").at(folder).with_hint(hint));
    let own_folder = || refusal("shards need a folder of their own".into());
    let Some(path) = folder.as_path() else {
        return if folder.list()?.is_empty() { Ok(()) } else { own_folder() };
    };
    if path.is_file() {
        return refusal(message!["for shards or partitions, ", option("output"), " names a folder"]);
    }
    if !fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some()) {
        return Ok(());
    }
    if !holds_only_shards(path).map_err(|error| Error::from(error).at(folder))? {
        return own_folder();
    }
    if replace { Ok(()) } else { refusal(message![option("force").on(), " replaces it"]) }
}

fn holds_only_shards(folder: &Path) -> io::Result<bool> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().display().to_string();
        let is_ours = match entry.file_type()?.is_dir() {
            true => Partition::is_folder_name(&name) && holds_only_shards(&entry.path())?,
            false => name.strip_prefix(PREFIX).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit())),
        };
        if !is_ours {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Makes the names in a folder durable, at every depth. Once for all of them is far quicker than once for each file.
fn sync_tree(folder: &Path) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            sync_tree(&entry.path())?;
        }
    }
    sync_folder(folder)
}
