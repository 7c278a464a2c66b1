//! The name of a file or folder, and what can be done with it.

use std::cmp::Ordering;
use std::ffi::OsString;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use tatami_runtime::{Error, ErrorKind, Resources, Result};

use crate::local::{Disk, UNFINISHED_PREFIX, UNFINISHED_SUFFIX};
use crate::memory::Memory;
use crate::s3::{Bucket, Variables};
use crate::{Depth, Listing, Object, OpenFile, Output, Store};

/// Calls in flight to a remote store: they wait on the network, not on a core.
const REMOTE_CONCURRENCY: usize = 32;

/// A local path or an `s3://bucket/key`, with the store that holds it.
#[derive(Clone)]
pub struct Location {
    /// As the user typed it, less trailing slashes.
    text: Arc<str>,
    /// Absolute, so that a later change of the working folder does not move it.
    path: Option<Arc<Path>>,
    store: Arc<dyn Store>,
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
        Ok(Object::new(&self.location, self.location.open_file(Some(self))?, Some(self.size), Some(&self.etag)))
    }
}

impl Location {
    /// Reads a path, a `file://` URL or an `s3://` URL.
    pub fn parse(text: &str) -> Result<Self> {
        match text.split_once("://") {
            Some(("s3", _)) => {
                let text_only =
                    |(name, value): (OsString, OsString)| name.into_string().ok().zip(value.into_string().ok());
                Self::on_s3(text, std::env::vars_os().filter_map(text_only))
            }
            Some(("file", path)) => Ok(Path::new(path).into()),
            Some((scheme, _)) if scheme.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
                Err(Error::usage(format_args!("{text}: {scheme}:// is not supported"))
                    .with_hint("give a local path or an s3:// URL"))
            }
            _ if text.is_empty() => Err(Error::usage("the path is empty")),
            _ => Ok(Path::new(text).into()),
        }
    }

    /// Reads an `s3://` URL, taking its settings from `variables` in place of the environment.
    pub fn on_s3(url: &str, variables: impl IntoIterator<Item = (String, String)>) -> Result<Self> {
        let text = url.trim_end_matches('/');
        if text.split('/').nth(2).is_some_and(|bucket| bucket.contains([':', '@'])) {
            // The URL is not repeated, since it may hold a secret.
            return Err(Error::usage("an s3:// URL names a bucket, with no keys, host or port")
                .with_hint("set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL"));
        }
        let bucket = Bucket::new(text, &Variables::new(variables)).map_err(|error| error.at(url))?;
        Ok(Self { text: text.into(), path: None, store: Arc::new(bucket) })
    }

    /// A name in a new, empty store that lives in memory, for as long as anything derived from it does.
    pub fn in_memory(name: &str) -> Self {
        Self { text: name.into(), path: None, store: Arc::<Memory>::default() }
    }

    /// Whether a call takes a network round trip.
    pub fn is_remote(&self) -> bool {
        self.store.is_remote()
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
        let text = match &*self.text {
            "." => name.display().to_string(),
            "/" => format!("/{}", name.display()),
            folder => format!("{folder}/{}", name.display()),
        };
        Self {
            text: text.into(),
            path: self.path.as_ref().map(|path| path.join(name).into()),
            store: self.store.clone(),
        }
    }

    /// The folder that holds this; `.` for a bare name, and `None` for `.`, `/` or a bucket.
    pub fn parent(&self) -> Option<Self> {
        let text = match self.text.rsplit_once('/') {
            _ if matches!(self.name(), "" | "." | "..") => return None,
            Some((scheme, _)) if self.path.is_none() && scheme.ends_with(":/") => return None,
            Some(("", _)) => "/",
            Some((folder, _)) => folder,
            None => ".",
        };
        let path = self.as_path().and_then(Path::parent).map(Arc::from);
        Some(Self { text: text.into(), path, store: self.store.clone() })
    }

    /// The last part of the name.
    pub fn name(&self) -> &str {
        self.text.rsplit('/').next().unwrap_or_default()
    }

    /// The names from just beneath `folder` down to this one, which is last.
    pub fn names_beneath<'a>(&'a self, folder: &Self) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
        let path = if folder.as_str() == "." { None } else { self.text.strip_prefix(folder.as_str()) };
        path.unwrap_or(&self.text).split('/').filter(|name| !matches!(*name, "" | "."))
    }

    /// The whole name, as it is displayed.
    pub fn as_str(&self) -> &str {
        &self.text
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
        Self { text: other.text.clone(), ..self.clone() }
    }

    /// The same name in another store.
    #[must_use]
    pub fn with_store(&self, store: Arc<dyn Store>) -> Self {
        Self { store, ..self.clone() }
    }

    /// The store that holds it.
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.store
    }

    /// Describes the file; `None` if there is none, or a folder.
    pub fn stat(&self) -> Result<Option<Entry>> {
        self.store.stat(self).map_err(|error| error.at(self))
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

    /// Opens the file. On S3 this takes no round trip: the first read learns the version, and pins it.
    pub fn open(&self) -> Result<Object> {
        Ok(Object::new(self, self.open_file(None)?, None, None))
    }

    /// Opens a file that is known to hold `size` bytes or more, to read within those. On S3 it saves asking.
    pub fn open_with_size(&self, size: u64) -> Result<Object> {
        Ok(Object::new(self, self.open_file(None)?, Some(size), None))
    }

    /// Opens a file of `size` bytes whose name is never given to other content. On S3 a small one is fetched once.
    pub fn open_immutable(&self, size: u64) -> Result<Object> {
        Ok(Object::new(self, self.open_file(None)?, Some(size), Some("")))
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
        if !replace && self.stat()?.is_some() {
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

    /// Removes the file, if there is one.
    pub fn delete(&self) -> Result<()> {
        self.store.delete(std::slice::from_ref(self))
    }

    pub(crate) fn already_exists(&self) -> Error {
        Error::new(ErrorKind::AlreadyExists, "the file already exists").at(self).with_hint("--force replaces it")
    }
}

impl From<&Path> for Location {
    fn from(path: &Path) -> Self {
        let tidy: PathBuf = if path.as_os_str().is_empty() { ".".into() } else { path.components().collect() };
        let text = tidy.to_string_lossy().into();
        Self { text, path: Some(std::path::absolute(&tidy).unwrap_or(tidy).into()), store: Arc::new(Disk) }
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
