//! Removes what no recent version needs.
//!
//! A vacuum first commits the list of what it will remove. A writer whose files are on the list sees that, since it must
//! build on this commit; one that commits first makes the vacuum think again. So no version ever lacks a file.

use std::collections::hash_map::Entry::Vacant;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tatami_runtime::{ErrorKind, Resources, Result};
use tatami_storage::Entry;

use crate::format::data_file::DataFile;
use crate::format::log::Operation;
use crate::format::manifest::Manifest;
use crate::format::tagged::TaggedTable;
use crate::read::snapshot::Snapshot;
use crate::store::bisect::partition_point;
use crate::store::collection::Collection;
use crate::store::manifest_name::VERSIONS_FOLDER;
use crate::store::object::{DATA_FOLDER, ObjectId};

/// Manifests expire in aligned batches of this many, each begun only when the one before is done.
/// So a later vacuum can resume by bisection, as long as this number stays the same.
const EXPIRY_BATCH: u64 = 32;

/// What a vacuum did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Vacuumed {
    /// How many files it removed.
    pub files: u64,
    /// Their size.
    pub bytes: u64,
    /// The first version that can still be read, tagged ones aside.
    pub oldest_version: u64,
}

impl Vacuumed {
    pub(crate) fn and(self, later: Self) -> Self {
        Self { files: self.files + later.files, bytes: self.bytes + later.bytes, ..later }
    }
}

fn is_older_than(age: Duration) -> impl Fn(SystemTime) -> bool {
    let cutoff = SystemTime::now().checked_sub(age);
    // An age of zero covers everything, even a file whose time lies ahead of this machine's clock.
    move |time| age.is_zero() || cutoff.is_some_and(|cutoff| time <= cutoff)
}

impl Collection {
    /// The files that are `older_than` that, and that a vacuum may have to do with.
    fn list_old(&self, older_than: Duration) -> Result<Vec<Entry>> {
        let mut listed = self.root.join(DATA_FOLDER).list()?;
        listed.extend(self.root.join(VERSIONS_FOLDER).listing(".", tatami_storage::Depth::Children)?.files);
        let is_old = is_older_than(older_than);
        listed.retain(|entry| is_old(entry.modified));
        Ok(listed)
    }

    /// The object that a listed file belongs to, if tatami named it.
    fn id_of(&self, entry: &Entry) -> Option<ObjectId> {
        let is_in_folder = entry.location.parent() == Some(self.root.join(DATA_FOLDER));
        ObjectId::owning(entry.location.name()).filter(|_| is_in_folder)
    }

    fn is_removable(&self, entry: &Entry, is_condemned: &dyn Fn(ObjectId) -> bool) -> bool {
        entry.location.is_unfinished() || self.id_of(entry).is_some_and(is_condemned)
    }

    /// Removes those of `listed` that are condemned, or that a writer never finished.
    fn remove_listed(&self, mut listed: Vec<Entry>, condemned: &HashSet<ObjectId>) -> Result<Vacuumed> {
        listed.retain(|entry| self.is_removable(entry, &|id| condemned.contains(&id)));
        self.root.store().delete(&listed.iter().map(|entry| entry.location.clone()).collect::<Vec<_>>())?;
        let bytes = listed.iter().map(|entry| entry.size).sum();
        Ok(Vacuumed { files: listed.len() as u64, bytes, oldest_version: 0 })
    }

    /// Cuts the manifests before `oldest` down to their line in the log.
    fn expire(&self, oldest: u64) -> Result<()> {
        let resume = partition_point(1..oldest, |version| Ok(self.manifest(version)?.has_expired()))?;
        // Each mostly waits, for a sync or the network.
        let waiting = Resources { threads: EXPIRY_BATCH as usize, ..self.resources.clone() };
        for batch in (resume - 1) / EXPIRY_BATCH..oldest.div_ceil(EXPIRY_BATCH) {
            waiting.map((batch * EXPIRY_BATCH).max(1)..oldest.min((batch + 1) * EXPIRY_BATCH), |version| {
                let manifest = self.manifest(version)?;
                match manifest.has_expired() {
                    true => Ok(()),
                    false => self.manifest_location(version).write(&manifest.expired().to_bytes(self)?, true).map(drop),
                }
            })?;
        }
        Ok(())
    }
}

impl Snapshot {
    /// Commits which versions expire and which objects are condemned, and then removes those.
    pub(crate) fn sweep(&self, older_than: Duration) -> Result<Vacuumed> {
        let collection = self.collection();
        let is_old = is_older_than(older_than);
        let listed = collection.list_old(older_than)?;
        let mut history = ObjectsByVersion::default();
        let (latest, condemned) = self.transact(Operation::Vacuum, |edit| {
            let (oldest, needed) = history.retained(edit.base, &is_old)?;
            edit.condemned =
                listed.iter().filter_map(|entry| collection.id_of(entry)).filter(|id| !needed.contains(id)).collect();
            edit.condemned.dedup();
            // A vacuum's own commit supersedes a version, which is no reason for the next one to commit.
            let has_expired = oldest > edit.base.oldest_version();
            let follows_own_commit =
                edit.base.commit().operation == Operation::Vacuum && oldest == edit.base.oldest_version() + 1;
            edit.state.oldest = oldest;
            let is_worth_it =
                !edit.condemned.is_empty() || (has_expired && (!follows_own_commit || edit.base.is_purging()));
            Ok(is_worth_it.then(|| edit.condemned.iter().copied().collect::<HashSet<ObjectId>>()))
        })?;
        // Cutting the manifests down writes them anew, so it comes after the room has been made.
        let removed = collection.remove_listed(listed, &condemned.unwrap_or_default())?;
        collection.expire(latest.oldest_version())?;
        Ok(Vacuumed { oldest_version: latest.oldest_version(), ..removed })
    }

    /// What a [sweep](Self::sweep) would remove now.
    pub(crate) fn count_sweep(&self, older_than: Duration) -> Result<Vacuumed> {
        let collection = self.collection();
        let mut listed = collection.list_old(older_than)?;
        let (oldest_version, needed) = ObjectsByVersion::default().retained(self, &is_older_than(older_than))?;
        listed.retain(|entry| collection.is_removable(entry, &|id| !needed.contains(&id)));
        Ok(Vacuumed { files: listed.len() as u64, bytes: listed.iter().map(|entry| entry.size).sum(), oldest_version })
    }

    /// Removes, with no commit, the files that only expiring versions hold. Files that no version ever held stay,
    /// since only a commit can warn their writer.
    pub(crate) fn make_room(&self, older_than: Duration) -> Result<Vacuumed> {
        self.check_writable()?;
        let collection = self.collection();
        let mut history = ObjectsByVersion::default();
        let (oldest, needed) = history.retained(self, &is_older_than(older_than))?;
        for manifest in collection.manifests(1..oldest) {
            let manifest = manifest?;
            if manifest.has_expired() {
                continue;
            }
            // An earlier attempt may have removed its checkpoint.
            match history.learn(collection, &manifest) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                learnt => learnt?,
            }
        }
        let direct = history.versions.values().flat_map(|(_, objects)| objects);
        let held = direct.chain(history.lists.values().flatten());
        let expiring = held.filter(|id| !needed.contains(id)).copied().collect();
        collection.remove_listed(collection.list_old(older_than)?, &expiring)
    }
}

/// What has been read of the versions, which need not be read again after a lost race.
#[derive(Default)]
struct ObjectsByVersion {
    /// When each was committed, and its objects, those of its checkpoint and its tagged tables apart.
    versions: BTreeMap<u64, (SystemTime, Vec<ObjectId>)>,
    /// The objects that each checkpoint or tagged table points at.
    lists: HashMap<ObjectId, Vec<ObjectId>>,
}

impl ObjectsByVersion {
    /// The first version to keep, and every object that it or a later one needs.
    fn retained(&mut self, latest: &Snapshot, is_old: &dyn Fn(SystemTime) -> bool) -> Result<(u64, HashSet<ObjectId>)> {
        let collection = latest.collection();
        let kept = (latest.oldest_version()..=latest.version()).rev();
        let unread: Vec<u64> = kept.clone().filter(|version| !self.versions.contains_key(version)).collect();
        let mut unread = collection.manifests(unread.into_iter());
        let mut oldest = latest.version();
        let mut needed = HashSet::new();
        for version in kept {
            if !self.versions.contains_key(&version)
                && let Some(manifest) = unread.next()
            {
                self.learn(collection, &manifest?)?;
            }
            let (time, objects) = &self.versions[&version];
            for id in objects {
                if needed.insert(*id) {
                    needed.extend(self.lists.get(id).into_iter().flatten());
                }
            }
            oldest = version;
            // This is when the one before it was superseded.
            if is_old(*time) {
                break;
            }
        }
        Ok((oldest, needed))
    }

    fn learn(&mut self, collection: &Collection, manifest: &Manifest) -> Result<()> {
        let body = manifest.body(collection)?;
        if let Some(stored) = body.checkpoint.filter(|stored| !self.lists.contains_key(&stored.id)) {
            let files: Vec<Arc<DataFile>> = collection.read_record(&stored)?;
            self.lists.insert(stored.id, files.iter().flat_map(|file| file.objects()).collect());
        }
        for stored in body.state.extensions.tags.records() {
            if let Vacant(list) = self.lists.entry(stored.id) {
                list.insert(collection.read_record::<TaggedTable>(&stored)?.objects().collect());
            }
        }
        let commit = &manifest.entry.commit;
        self.versions.insert(commit.version, (commit.time.into(), body.objects().collect()));
        Ok(())
    }
}
