//! The name of a file or folder, and what can be done with it.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use tatami_runtime::{Error, ErrorKind, Resources, Result, message, option};

use crate::disk_cache::{DEFAULT_DISK_CACHE_BYTES, SourceCache};
use crate::local::{Disk, UNFINISHED_PREFIX, UNFINISHED_SUFFIX};
use crate::memory::Memory;
use crate::object::Version;
use crate::{Depth, Listing, Object, OpenFile, Output, Store};

/// Calls in flight to a remote store: they wait on the network, not on a core.
const REMOTE_CONCURRENCY: usize = 32;

/// A local path or a URL, with the store that holds it.
#[derive(Clone)]
pub struct Location {
    /// As the user typed it, less trailing slashes and a URL's secrets.
    text: Arc<str>,
    /// How many bytes at the end of `text` are a URL's query, with its `?`.
    query_bytes: usize,
    /// Absolute, so that a later change of the working folder does not move it.
    path: Option<Arc<Path>>,
    store: Arc<dyn Store>,
    /// Where what is read of it, or beneath it, is kept.
    disk_cache: Option<Arc<SourceCache>>,
}

/// A file as it was at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Where it is.
    pub location: Location,
    /// Its length in bytes.
    pub size: u64,
    /// When it was last written, by its store's clock.
    pub modified: SystemTime,
    /// Changes whenever the file does.
    pub etag: String,
}

impl Entry {
    /// Opens exactly this version of the file.
    pub fn open(&self) -> Result<Object> {
        let file = self.location.open_file(Some(self))?;
        Ok(Object::new(&self.location, file, Some(self.size), Version::Known(self.etag.clone())))
    }
}

impl Location {
    /// A name in a remote store. Only one that cannot list takes a `?` to start a query, and not for a wildcard.
    pub(crate) fn remote(text: &str, store: Arc<dyn Store>) -> Self {
        let query_bytes = text.find('?').filter(|_| !store.can_list()).map_or(0, |start| text.len() - start);
        Self { text: text.into(), query_bytes, path: None, store, disk_cache: None }
    }

    /// A name in a new, empty store that lives in memory, for as long as anything derived from it does.
    pub fn in_memory(name: &str) -> Self {
        Self { text: name.into(), query_bytes: 0, path: None, store: Arc::<Memory>::default(), disk_cache: None }
    }

    /// Whether a call takes a network round trip.
    pub fn is_remote(&self) -> bool {
        self.store.is_remote()
    }

    /// Whether its store can say what a folder holds. Plain HTTP cannot.
    pub fn can_list(&self) -> bool {
        self.store.can_list()
    }

    /// Runs both, at the same time if they wait on a network to reach this place.
    pub fn side_by_side<A: Send, B>(&self, first: impl Fn() -> A + Sync, second: impl FnOnce() -> B) -> (A, B) {
        if self.is_remote() {
            return tatami_runtime::join(first, second);
        }
        let second = second();
        (first(), second)
    }

    /// `resources`, with the threads for work that mostly waits for this store.
    pub fn io_resources(&self, resources: &Resources) -> Resources {
        let threads = if self.is_remote() { resources.threads.max(REMOTE_CONCURRENCY) } else { resources.threads };
        Resources { threads, ..resources.clone() }
    }

    /// A file or folder beneath this folder.
    #[must_use]
    pub fn join(&self, name: &str) -> Self {
        self.join_path(Path::new(name))
    }

    pub(crate) fn join_path(&self, name: &Path) -> Self {
        let text = match self.address() {
            "." => name.display().to_string(),
            "/" => format!("/{}", name.display()),
            folder => format!("{folder}/{}{}", name.display(), self.query()),
        };
        Self {
            text: text.into(),
            query_bytes: self.query_bytes,
            path: self.path.as_ref().map(|path| path.join(name).into()),
            store: self.store.clone(),
            disk_cache: self.disk_cache.clone(),
        }
    }

    /// The folder that holds this; `.` for a bare name, and `None` for `.`, `/` or a bucket.
    pub fn parent(&self) -> Option<Self> {
        let text = match self.address().rsplit_once('/') {
            _ if matches!(self.name(), "" | "." | "..") => return None,
            Some((scheme, _)) if self.path.is_none() && scheme.ends_with(":/") => return None,
            Some(("", _)) => "/",
            Some((folder, _)) => folder,
            None => ".",
        };
        let path = self.as_path().and_then(Path::parent).map(Arc::from);
        Some(Self { text: format!("{text}{}", self.query()).into(), path, ..self.clone() })
    }

    /// The last part of the name.
    pub fn name(&self) -> &str {
        self.address().rsplit('/').next().unwrap_or_default()
    }

    /// The names from just beneath `folder` down to this one, which is last.
    pub fn names_beneath<'a>(&'a self, folder: &Self) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
        let path = if folder.as_str() == "." { None } else { self.address().strip_prefix(folder.address()) };
        path.unwrap_or(self.address()).split('/').filter(|name| !matches!(*name, "" | "."))
    }

    /// The whole name, as it is displayed.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The name by which another process can open this: [`Location::canonical`], but with a URL's password and
    /// signature. It must be neither shown nor stored.
    pub fn unredacted(&self) -> String {
        self.store.unredacted(self).unwrap_or_else(|| self.canonical())
    }

    /// The name without a URL's query.
    pub(crate) fn address(&self) -> &str {
        &self.text[..self.text.len() - self.query_bytes]
    }

    fn query(&self) -> &str {
        &self.text[self.address().len()..]
    }

    /// The absolute path, if this is local.
    pub fn as_path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// A name that is the same from every working folder, with links among the folders resolved.
    pub fn canonical(&self) -> String {
        let Some(path) = self.as_path() else { return self.text.to_string() };
        // The last link stays: download caches name files by links to content that changes its own name.
        let resolved =
            path.parent().zip(path.file_name()).and_then(|(folder, name)| Some(folder.canonicalize().ok()?.join(name)));
        // Names that are no UTF-8 must stay apart.
        let chunks = resolved.as_deref().unwrap_or(path).as_os_str().as_encoded_bytes().utf8_chunks();
        chunks.map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
    }

    /// The same local file, under the name of `other` in messages. It is for scratch files that stand in for a user's.
    #[must_use]
    pub fn shown_as(&self, other: &Self) -> Self {
        Self { text: other.text.clone(), query_bytes: other.query_bytes, ..self.clone() }
    }

    /// The same name in another store.
    #[must_use]
    pub fn with_store(&self, store: Arc<dyn Store>) -> Self {
        Self { store, ..self.clone() }
    }

    /// The same source, whose files are read through the [disk cache](Resources::cache_dir) of `resources` if it is remote.
    #[doc(hidden)]
    pub fn cached(&self, resources: &Resources) -> Result<Self> {
        let Some(directory) = resources.cache_dir.as_deref().filter(|_| self.is_remote()) else {
            return Ok(self.clone());
        };
        let cache = SourceCache::new(directory, resources.cache_size.unwrap_or(DEFAULT_DISK_CACHE_BYTES), self)?;
        Ok(Self { disk_cache: Some(cache.into()), ..self.clone() })
    }

    /// Whether it is read through a disk cache.
    #[doc(hidden)]
    pub fn is_cached(&self) -> bool {
        self.disk_cache.is_some()
    }

    /// Takes those files of the source out of its disk cache whose name `is_removed`.
    #[doc(hidden)]
    pub fn forget_cached(&self, is_removed: impl Fn(&str) -> bool) -> Result<()> {
        self.disk_cache().map_or(Ok(()), |cache| cache.forget(is_removed))
    }

    pub(crate) fn disk_cache(&self) -> Option<&SourceCache> {
        self.disk_cache.as_deref()
    }

    /// The store that holds it.
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.store
    }

    /// Describes the file; `None` if there is none, or a folder.
    pub fn stat(&self) -> Result<Option<Entry>> {
        let mut entry = self.store.stat(self).map_err(|error| error.at(self))?;
        entry.iter_mut().for_each(|entry| entry.location.disk_cache.clone_from(&self.disk_cache));
        Ok(entry)
    }

    /// Every file beneath this folder, hidden ones included, in name order.
    pub fn list(&self) -> Result<Vec<Entry>> {
        Ok(self.listing("", Depth::All)?.files)
    }

    /// What this folder holds under names that start with `prefix`, in name order.
    pub fn listing(&self, prefix: &str, depth: Depth) -> Result<Listing> {
        let mut listing = self.store.list(self, prefix, depth).map_err(|error| error.at(self))?;
        listing.files.sort_unstable_by(|a, b| a.location.cmp(&b.location));
        listing.folders.sort_unstable();
        for found in listing.files.iter_mut().map(|entry| &mut entry.location).chain(&mut listing.folders) {
            found.disk_cache.clone_from(&self.disk_cache);
        }
        Ok(listing)
    }

    /// Whether both name one file, perhaps through links.
    pub fn same_file(&self, other: &Self) -> bool {
        let identity = |location: &Self| location.as_path()?.metadata().ok().map(|file| (file.dev(), file.ino()));
        match (identity(self), identity(other)) {
            (None, None) => self.canonical() == other.canonical(),
            (ours, theirs) => ours == theirs,
        }
    }

    /// Opens the file. In a remote store this takes no round trip: the first read learns the version, and pins it.
    pub fn open(&self) -> Result<Object> {
        Ok(Object::new(self, self.open_file(None)?, None, Version::Learnt(Default::default())))
    }

    /// Opens a file that is known to hold `size` bytes or more, to read within those. In a remote store it saves asking.
    pub fn open_with_size(&self, size: u64) -> Result<Object> {
        Ok(Object::new(self, self.open_file(None)?, Some(size), Version::Unknown))
    }

    /// Opens a file of `size` bytes whose name is never given to other content. In a remote store a small one is fetched once.
    pub fn open_immutable(&self, size: u64) -> Result<Object> {
        Ok(Object::new(self, self.open_file(None)?, Some(size), Version::Known(String::new())))
    }

    fn open_file(&self, pin: Option<&Entry>) -> Result<Arc<dyn OpenFile>> {
        self.store.open(self, pin).map_err(|error| error.at(self))
    }

    /// Whether this is the hidden name of an [`Output`] that is being written, or whose writer was killed.
    pub fn is_unfinished(&self) -> bool {
        self.name().starts_with(UNFINISHED_PREFIX) && self.name().ends_with(UNFINISHED_SUFFIX)
    }

    /// Reads the whole file.
    pub fn read(&self) -> Result<Bytes> {
        self.open()?.read_tail(u64::MAX)
    }

    /// Starts writing the file. Unless told to `replace` one, it fails if one exists, now or at the commit.
    pub fn create(&self, replace: bool) -> Result<Output> {
        if !replace && self.store.is_taken(self).map_err(|error| error.at(self))? {
            return Err(self.already_exists());
        }
        Output::new(self, replace)
    }

    /// Writes a small file in one step.
    pub fn write(&self, bytes: &[u8], replace: bool) -> Result<Entry> {
        let mut output = Output::new(self, replace)?;
        output.append(bytes)?;
        output.commit()
    }

    /// Makes this folder and its parents.
    pub fn create_folder(&self) -> Result<()> {
        self.store.create_folder(self).map_err(|error| error.at(self))
    }

    /// Fails if this folder cannot be written, or if it could not keep racing commits to one name apart. A server has
    /// to be tried as well.
    pub fn check_commits(&self) -> Result<()> {
        self.store.check_commits(self).map_err(|error| error.at(self))
    }

    /// Removes the file, if there is one.
    pub fn delete(&self) -> Result<()> {
        self.store.delete(std::slice::from_ref(self))
    }

    pub(crate) fn already_exists(&self) -> Error {
        Error::new(ErrorKind::AlreadyExists, "the file already exists")
            .at(self)
            .with_hint(message![option("force").on(), " replaces it"])
    }
}

impl From<&Path> for Location {
    fn from(path: &Path) -> Self {
        let tidy: PathBuf = if path.as_os_str().is_empty() { ".".into() } else { path.components().collect() };
        let text = tidy.to_string_lossy().into();
        Self {
            text,
            query_bytes: 0,
            path: Some(std::path::absolute(&tidy).unwrap_or(tidy).into()),
            store: Arc::new(Disk),
            disk_cache: None,
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.text, f)
    }
}

impl Ord for Location {
    fn cmp(&self, other: &Self) -> Ordering {
        (&self.text, &self.path).cmp(&(&other.text, &other.path))
    }
}

impl PartialOrd for Location {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Location {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Location {}

impl Hash for Location {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}
