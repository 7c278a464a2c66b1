//! Keeps the sources that statements name open for later statements, of any session in the process.
//!
//! Each use first asks whether the source has changed, so a statement sees what it would if it opened the source itself.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use tatami_formats::ReadOptions;
use tatami_runtime::fork::{Mutex, PerProcess};

use crate::collection::{Collection, Version};
use crate::{Cancel, Dataset, ErrorKind, Location, Resources, Result, Table};

/// The most sources that are kept. A rule of thumb.
const MAX_SOURCES: usize = 32;
/// A source is closed when no statement has named it for this long, since an open file keeps its space after it is removed.
const MAX_IDLE: Duration = Duration::from_secs(30);

/// A forked child has no thread to close its parent's.
static OPEN: PerProcess<Mutex<OpenSources>> = PerProcess::new();

#[derive(Default)]
struct OpenSources {
    /// The one that was used longest ago is first.
    sources: Vec<OpenSource>,
    is_watched: bool,
}

#[derive(Clone)]
struct OpenSource {
    key: u64,
    dataset: Dataset,
    used: Instant,
    /// That of the statement that opened it, which a collection keeps. Once it trips, the collection is of no more use.
    cancel: Cancel,
}

impl OpenSource {
    /// The source as it is now. If that is `None`, opening it again gives the error, or finds what has taken its place.
    fn refreshed(self, resources: &Resources) -> Option<Self> {
        let newer = self.dataset.with_resources(resources.clone()).refresh().ok()?;
        Some(Self { dataset: newer.unwrap_or(self.dataset), ..self })
    }
}

/// Opens any table. `NAME@VERSION` is a version of a collection, unless something has that whole name.
pub(super) fn open(name: &str, resources: &Resources) -> Result<Table> {
    let error = match open_latest(name, resources) {
        Ok(table) => return Ok(table),
        Err(error) if error.kind() == ErrorKind::NotFound => error,
        Err(error) => return Err(error),
    };
    let Some((folder, version)) = name.rsplit_once('@') else { return Err(error) };
    let (Ok(folder), Ok(version)) = (Location::parse(folder), version.parse::<Version>()) else { return Err(error) };
    let Ok(Some(latest)) = Collection::at(&folder, resources).and_then(|collection| collection.latest()) else {
        return Err(error);
    };
    Dataset::open(&folder, Some(latest.number_of(&version)?), resources).map(Table::Stored)
}

/// Opens any table, unless it is a dataset that is still open.
fn open_latest(name: &str, resources: &Resources) -> Result<Table> {
    let open = |resources: &Resources| Table::open(&[name.to_owned()], &ReadOptions::default(), None, resources);
    let Ok(location) = Location::parse(name) else { return open(resources) };
    let key = key_of(name, &location, resources);
    let shared = OPEN.get(Mutex::default);
    let is_usable = |source: &&OpenSource| source.key == key && source.cancel.check().is_ok();
    let kept = shared.lock().sources.iter().find(is_usable).cloned();
    let mut source = match kept.and_then(|kept| kept.refreshed(resources)) {
        Some(source) => source,
        None => match open(resources)? {
            Table::Stored(dataset) => {
                OpenSource { key, dataset, used: Instant::now(), cancel: resources.cancel.clone() }
            }
            foreign => return Ok(foreign),
        },
    };
    let dataset = source.dataset.clone();
    source.used = Instant::now();
    keep(&shared, source);
    Ok(Table::Stored(dataset.with_resources(resources.clone())))
}

/// All that the opening of a name depends on. The environment holds endpoints, credentials and signing keys.
fn key_of(name: &str, location: &Location, resources: &Resources) -> u64 {
    let mut hasher = DefaultHasher::new();
    (name, location.as_path(), resources.memory, &resources.cache_dir, resources.cache_size).hash(&mut hasher);
    std::env::vars_os().for_each(|variable| variable.hash(&mut hasher));
    hasher.finish()
}

fn keep(shared: &Arc<Mutex<OpenSources>>, source: OpenSource) {
    let mut open = shared.lock();
    open.sources.retain(|other| other.key != source.key);
    if open.sources.len() == MAX_SOURCES {
        open.sources.remove(0);
    }
    if !open.is_watched {
        let shared = shared.clone();
        open.is_watched = thread::Builder::new().spawn(move || close_idle(&shared)).is_ok();
    }
    if open.is_watched {
        open.sources.push(source);
    }
}

/// Runs for as long as any source is open.
fn close_idle(shared: &Mutex<OpenSources>) {
    loop {
        let mut open = shared.lock();
        open.sources.retain(|source| source.used.elapsed() < MAX_IDLE);
        let Some(oldest) = open.sources.first().map(|source| source.used) else { return open.is_watched = false };
        drop(open);
        thread::sleep(MAX_IDLE.saturating_sub(oldest.elapsed()));
    }
}
