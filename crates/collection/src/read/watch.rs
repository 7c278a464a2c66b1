//! Ends the reads of a version that is gone.
//!
//! Open files and caches outlive the names that a purge removes, so a reader has to ask.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tatami_runtime::{ErrorKind, Result};

use crate::read::snapshot::Snapshot;
use crate::store::collection::Collection;
use crate::store::object::ObjectId;

/// How long a reader goes on before it checks again. Rules of thumb: a check is cheap on disk, and billed in a bucket.
const LOCAL_PAUSE: Duration = Duration::from_millis(20);
const REMOTE_PAUSE: Duration = Duration::from_secs(2);

/// The purges that this process has begun, which its own readers notice at once.
static PURGES: AtomicU64 = AtomicU64::new(0);

pub(crate) fn note_purge() {
    PURGES.fetch_add(1, Relaxed);
}

impl Snapshot {
    /// Takes out of the disk cache the files that a purge or a vacuum may have removed before this version.
    pub(crate) fn forget_expired(&self) -> Result<()> {
        let root = &self.collection().root;
        if !root.is_cached() {
            return Ok(());
        }
        let state = self.state();
        let live: HashSet<ObjectId> = self.objects().collect();
        // The tagged tables are read only if it matters. If they cannot be, their files are fetched again.
        let tagged = LazyCell::new(|| {
            let tables = self.all_tagged().unwrap_or_default();
            tables.iter().flat_map(Self::objects).collect::<HashSet<ObjectId>>()
        });
        let may_be_removed = |id: ObjectId| id.born < state.oldest && !live.contains(&id) && !tagged.contains(&id);
        root.forget_cached(|name| ObjectId::owning(name).is_some_and(may_be_removed))
    }
}

/// It takes no lock, so that it survives a fork.
pub(crate) struct Watch {
    version: u64,
    nonce: u64,
    /// The version at which a purge last changed it, if it is read through a tag.
    revised: u64,
    /// Its reads are not counted among the dataset's.
    collection: Collection,
    opened: Instant,
    pause: u64,
    /// When the last look that succeeded began, and the last one at all, in nanoseconds since `opened`.
    confirmed: AtomicU64,
    started: AtomicU64,
    /// The latest version that is known to keep this one.
    latest: AtomicU64,
    purges: AtomicU64,
    has_ended: AtomicBool,
}

impl Watch {
    /// `None` for a table that no version holds.
    pub fn of(snapshot: &Snapshot) -> Option<Self> {
        let collection = Collection { io: Default::default(), ..snapshot.collection().clone() };
        let pause = if collection.root.is_remote() { REMOTE_PAUSE } else { LOCAL_PAUSE };
        Some(Self {
            version: snapshot.version(),
            nonce: snapshot.head().nonce?,
            revised: snapshot.head().revised,
            collection,
            opened: snapshot.head().loaded?,
            pause: pause.as_nanos() as u64,
            confirmed: 0.into(),
            started: 0.into(),
            latest: snapshot.version().into(),
            purges: PURGES.load(Relaxed).into(),
            has_ended: false.into(),
        })
    }

    /// Fails once the version has been removed, or its collection has.
    #[inline]
    pub fn check(&self) -> Result<()> {
        let now = self.opened.elapsed().as_nanos() as u64;
        let age = now.saturating_sub(self.confirmed.load(Relaxed));
        if age < self.pause && self.purges.load(Relaxed) == PURGES.load(Relaxed) { Ok(()) } else { self.look(now, age) }
    }

    #[cold]
    fn look(&self, now: u64, age: u64) -> Result<()> {
        if self.has_ended.load(Relaxed) {
            return Err(self.collection.expired(self.version).with_hint("open the collection again"));
        }
        let purges = PURGES.load(Relaxed);
        // While one thread checks, the others may read on for one more pause instead of checking too.
        let is_being_asked = now.saturating_sub(self.started.load(Relaxed)) < self.pause;
        if is_being_asked && age < 2 * self.pause && purges == self.purges.load(Relaxed) {
            return Ok(());
        }
        self.started.store(now, Relaxed);
        match self.is_kept() {
            Ok(true) => {
                self.confirmed.fetch_max(now, Relaxed);
                self.purges.store(purges, Relaxed);
                Ok(())
            }
            Ok(false) => {
                self.has_ended.store(true, Relaxed);
                // This reader may have put purged rows back after the purge took them out.
                self.collection.root.forget_cached(|_| true)?;
                self.look(now, age)
            }
            Err(error) if error.kind() == ErrorKind::NotFound => Err(self.collection.gone()),
            Err(error) => Err(error),
        }
    }

    fn is_kept(&self) -> Result<bool> {
        let collection = &self.collection;
        let known = self.latest.load(Relaxed);
        let (own, latest) =
            collection.root.side_by_side(|| collection.manifest(self.version), || collection.last_from(known));
        let own = own?;
        let mut latest = latest?;
        if own.entry.nonce != self.nonce {
            return Err(collection.gone());
        }
        if latest == known && (known > self.version || !own.has_expired()) {
            return Ok(true);
        }
        // A purge ends earlier versions with its first commit, long before it gets to their manifests.
        let mut manifest = collection.manifest(latest)?;
        while manifest.has_expired() {
            let later = collection.last_from(latest)?;
            if later == latest {
                return Ok(false);
            }
            latest = later;
            manifest = collection.manifest(latest)?;
        }
        let state = manifest.body(collection)?.state;
        let tagged = state.extensions.tags.versions.get(&self.version);
        let is_kept = state.oldest <= self.version || tagged.is_some_and(|tagged| tagged.revised == self.revised);
        if is_kept {
            self.latest.fetch_max(latest, Relaxed);
        }
        Ok(is_kept)
    }
}
