//! The local file system as a [`Store`].

mod read;
mod system;
mod write;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use tatami_runtime::{Error, Result};
use walkdir::WalkDir;

use crate::{Depth, Entry, Listing, Location, OpenFile, Store, Upload};

pub(crate) const UNFINISHED_PREFIX: &str = ".tatami-";
pub(crate) const UNFINISHED_SUFFIX: &str = ".tmp";

pub(crate) struct Disk;

impl Store for Disk {
    fn is_remote(&self) -> bool {
        false
    }

    fn check_commits(&self, folder: &Location) -> Result<()> {
        write::check_exclusive_rename(path_of(folder)?)
    }

    fn stat(&self, file: &Location) -> Result<Option<Entry>> {
        match path_of(file)?.metadata() {
            Ok(metadata) if metadata.is_dir() => Ok(None),
            Ok(metadata) => describe(file.clone(), &metadata).map(Some),
            Err(error) if is_missing(&error) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    fn list(&self, folder: &Location, prefix: &str, depth: Depth) -> Result<Listing> {
        let root = path_of(folder)?;
        if depth == Depth::FirstFew {
            let first = first_name(root, prefix)?.map(|name| self.stat(&folder.join_path(name.as_ref())));
            return Ok(Listing { files: first.transpose()?.into_iter().flatten().collect(), folders: Vec::new() });
        }
        let levels = if depth == Depth::All { usize::MAX } else { 1 };
        let walk = WalkDir::new(root).follow_links(true).min_depth(1).max_depth(levels).into_iter();
        let mut listing = Listing::default();
        let is_wanted = |path: &Path, depth: usize| {
            depth > 1 || path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
        };
        let locate = |path: &Path| path.strip_prefix(root).map(|name| folder.join_path(name)).map_err(Error::internal);
        for found in walk.filter_entry(|found| is_wanted(found.path(), found.depth())) {
            let (metadata, location) = match found.and_then(|found| Ok((found.metadata()?, found))) {
                Ok((metadata, found)) => (metadata, locate(found.path())?),
                Err(error) if error.loop_ancestor().is_some() => continue,
                // Others may delete files while we list. But a broken link stands for data that is missing, so it is
                // listed, and fails whoever opens it.
                Err(error) if error.io_error().is_some_and(is_missing) => {
                    let path = error.path().filter(|path| error.depth() > 0 && is_wanted(path, error.depth()));
                    if let Some((path, link)) = path.and_then(|path| Some((path, path.symlink_metadata().ok()?))) {
                        listing.files.push(describe(locate(path)?, &link)?);
                    }
                    continue;
                }
                Err(error) => return Err(io::Error::from(error).into()),
            };
            if metadata.is_file() {
                listing.files.push(describe(location, &metadata)?);
            } else if metadata.is_dir() && depth == Depth::Children {
                listing.folders.push(location);
            }
        }
        Ok(listing)
    }

    fn open(&self, file: &Location, pin: Option<&Entry>) -> Result<Arc<dyn OpenFile>> {
        Ok(Arc::new(read::DiskFile::open(file, pin)?))
    }

    fn create(&self, file: &Location, replace: bool) -> Result<Box<dyn Upload>> {
        Ok(Box::new(write::DiskUpload::new(file, replace)?))
    }

    fn create_folder(&self, folder: &Location) -> Result<()> {
        let folder = path_of(folder)?;
        let missing: Vec<&Path> = folder.ancestors().take_while(|folder| !folder.exists()).collect();
        fs::create_dir_all(folder)?;
        missing.iter().filter_map(|folder| folder.parent()).chain([folder]).try_for_each(sync_folder)
    }

    fn delete(&self, files: &[Location]) -> Result<()> {
        let mut folders = BTreeSet::new();
        for file in files {
            let path = path_of(file)?;
            match fs::remove_file(path) {
                Ok(()) => folders.extend(path.parent()),
                Err(error) if is_missing(&error) => {}
                Err(error) => return Err(Error::from(error).at(file)),
            }
        }
        folders.into_iter().try_for_each(sync_folder)
    }
}

fn first_name(folder: &Path, prefix: &str) -> Result<Option<OsString>> {
    let names = match folder.read_dir() {
        Err(error) if is_missing(&error) => return Ok(None),
        entries => entries?.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>>>()?,
    };
    let is_wanted = |name: &[u8]| name.starts_with(prefix.as_bytes()) && !name.starts_with(b".");
    Ok(names.into_iter().filter(|name| is_wanted(name.as_encoded_bytes())).min())
}

fn path_of(location: &Location) -> Result<&Path> {
    location.as_path().ok_or_else(|| Error::internal("not a local path"))
}

fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

fn describe(location: Location, metadata: &Metadata) -> Result<Entry> {
    let etag = format!("{:x}-{:x}.{:x}", metadata.len(), metadata.mtime(), metadata.mtime_nsec());
    Ok(Entry { location, size: metadata.len(), modified: metadata.modified()?, etag })
}

/// A new or removed name survives a power cut only once its folder is synced.
pub fn sync_folder(folder: &Path) -> Result<()> {
    match File::open(folder)?.sync_all() {
        // Some network file systems have no such call: their server keeps a name before it answers.
        Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => Ok(()),
        synced => Ok(synced?),
    }
}
