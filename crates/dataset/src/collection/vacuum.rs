//! Removes what no recent version needs.
//!
//! A vacuum first commits the list of what it will remove. A writer whose files are on the list sees that, since it must
//! build on this commit; one that commits first makes the vacuum think again. So no version ever lacks a file.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tatami_runtime::{Resources, Result};
use tatami_storage::Entry;

use super::data_file::DataFile;
use super::manifest::Manifest;
use super::objects::Id;
use super::versions::partition_point;
use super::{Collection, Operation, Snapshot, objects, versions};

/// Manifests expire in aligned batches of this many, each begun only when the one before is done.
const EXPIRY_BATCH: u64 = 32;

/// What a vacuum did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Vacuumed {
    /// How many files it removed.
    pub files: u64,
    /// Their size.
    pub bytes: u64,
    /// The first version that can still be read.
    pub oldest_version: u64,
}

impl Collection {
    /// Removes the versions that were superseded more than `older_than` ago, and the files of that age that no other
    /// version needs. It also finishes an interrupted purge.
    pub fn vacuum(&self, older_than: Duration) -> Result<Vacuumed> {
        let (snapshot, purged) = self.snapshot(None)?.finish_purge()?;
        let swept = snapshot.sweep(older_than)?;
        Ok(Vacuumed { files: purged.files + swept.files, bytes: purged.bytes + swept.bytes, ..swept })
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
    pub(super) fn sweep(&self, older_than: Duration) -> Result<Vacuumed> {
        let collection = self.collection();
        let cutoff = SystemTime::now().checked_sub(older_than);
        // With no age given, clocks that disagree must not save anything.
        let is_old = |time: SystemTime| older_than.is_zero() || cutoff.is_some_and(|cutoff| time <= cutoff);
        let mut listed = collection.root.join(objects::FOLDER).list()?;
        listed.extend(collection.root.join(versions::FOLDER).listing(".", tatami_storage::Depth::Children)?.files);
        listed.retain(|entry| is_old(entry.modified));
        let folder = Some(collection.root.join(objects::FOLDER));
        let id_of = |entry: &Entry| Id::owning(entry.location.name()).filter(|_| entry.location.parent() == folder);

        let mut history = History::default();
        let (latest, condemned) = self.transact(Operation::Vacuum, |edit| {
            let (oldest, needed) = history.retained(edit.base, &is_old)?;
            edit.condemned = listed.iter().filter_map(id_of).filter(|id| !needed.contains(id)).collect();
            edit.condemned.dedup();
            // A vacuum's own commit supersedes a version, which is no reason for the next one to commit.
            let has_expired = oldest > edit.base.oldest_version();
            let is_echo = edit.base.commit().operation == Operation::Vacuum && oldest == edit.base.oldest_version() + 1;
            edit.state.oldest = oldest;
            let is_worth_it = !edit.condemned.is_empty() || (has_expired && (!is_echo || edit.base.is_purging()));
            Ok(is_worth_it.then(|| edit.condemned.iter().copied().collect::<HashSet<Id>>()))
        })?;
        collection.expire(latest.oldest_version())?;

        let condemned = condemned.unwrap_or_default();
        listed.retain(|entry| entry.location.is_unfinished() || id_of(entry).is_some_and(|id| condemned.contains(&id)));
        collection.root.store().delete(&listed.iter().map(|entry| entry.location.clone()).collect::<Vec<_>>())?;
        let bytes = listed.iter().map(|entry| entry.size).sum();
        Ok(Vacuumed { files: listed.len() as u64, bytes, oldest_version: latest.oldest_version() })
    }
}

/// What has been read of the versions, which need not be read again after a lost race.
#[derive(Default)]
struct History {
    /// When each was committed, and its objects, those of its checkpoint apart.
    versions: BTreeMap<u64, (SystemTime, Vec<Id>)>,
    checkpoints: HashMap<Id, Vec<Id>>,
}

impl History {
    /// The first version to keep, and every object that it or a later one needs.
    fn retained(&mut self, latest: &Snapshot, is_old: &dyn Fn(SystemTime) -> bool) -> Result<(u64, HashSet<Id>)> {
        let collection = latest.collection();
        let kept = (latest.oldest_version()..=latest.version()).rev();
        let unread: Vec<u64> = kept.clone().filter(|version| !self.versions.contains_key(version)).collect();
        let mut unread = collection.manifests(unread.into_iter());
        let (mut oldest, mut needed) = (latest.version(), HashSet::new());
        for version in kept {
            if !self.versions.contains_key(&version)
                && let Some(manifest) = unread.next()
            {
                self.learn(collection, &manifest?)?;
            }
            let (time, objects) = &self.versions[&version];
            for id in objects {
                if needed.insert(*id) {
                    needed.extend(self.checkpoints.get(id).into_iter().flatten());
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
        if let Some(stored) = body.checkpoint.filter(|stored| !self.checkpoints.contains_key(&stored.id)) {
            let files: Vec<Arc<DataFile>> = collection.read_record(&stored)?;
            self.checkpoints.insert(stored.id, files.iter().flat_map(|file| file.objects()).collect());
        }
        let commit = &manifest.entry.commit;
        self.versions.insert(commit.version, (commit.time.into(), body.objects().collect()));
        Ok(())
    }
}
