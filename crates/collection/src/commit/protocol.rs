//! The commit protocol: write the next manifest only if its name is free, and otherwise redo the change on the winner's.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use tatami_dataset::column_of_field;
use tatami_runtime::{Action, Error, ErrorKind, Result, action, message};

use crate::commit::edit::Edit;
use crate::format::body::ManifestBody;
use crate::format::features::ManifestFeatures;
use crate::format::log::{Commit, LogEntry, Operation};
use crate::format::manifest::Manifest;
use crate::format::time::{now, time_of};
use crate::read::snapshot::Snapshot;
use crate::store::draft::Draft;
use crate::store::object::{DATA_FOLDER, ObjectId, random};

/// Every lost race is another writer's commit, so a writer that loses this many gives up. A rule of thumb.
const MAX_RACES: u32 = 1000;
/// After a lost race, a writer waits a random part of what its attempt took, doubled for each earlier loss. These
/// bounds on that are rules of thumb.
const MAX_DOUBLINGS: u32 = 4;
const MAX_BACKOFF: Duration = Duration::from_secs(2);
/// How often a manifest is sent while it is unclear what became of it. A rule of thumb.
const MAX_SENDS: u32 = 3;
/// After an attempt that took this long, one more round trip hardly counts. A rule of thumb.
const SLOW_ATTEMPT: Duration = Duration::from_secs(2);

/// A version whose objects are all written, so that only its manifest is left to publish.
struct PreparedCommit {
    manifest: Manifest,
    next: Snapshot,
    draft: Draft,
    tagged_objects: Vec<ObjectId>,
}

impl Snapshot {
    /// Commits what `change` does to the latest version, calling it anew after each lost race. If it returns `None`,
    /// nothing is committed. Either way the result is the latest version that was seen.
    pub(crate) fn transact<T>(
        &self,
        operation: Operation,
        mut change: impl FnMut(&mut Edit<'_>) -> Result<Option<T>>,
    ) -> Result<(Self, Option<T>)> {
        let collection = self.collection();
        let mut base = self.clone();
        for races in 0..MAX_RACES {
            collection.resources.cancel.check()?;
            let started = Instant::now();
            let attempt = || -> Result<_> {
                base = base.current()?;
                base.check_writable()?;
                let mut edit = Edit::new(&base);
                let Some(result) = change(&mut edit)? else { return Ok(None) };
                if matches!(operation, Operation::Add | Operation::MergeColumns | Operation::Set | Operation::Index) {
                    edit.check_vector_dimensions()?;
                }
                Ok(Some((edit.prepare(operation)?, result)))
            };
            // In a bucket the checks run meanwhile, which saves a round trip. On a disk they follow the attempt.
            let checks = || collection.root.side_by_side(|| collection.probe(), || self.check_not_removed());
            let ((probed, still_there), attempted) = collection.root.side_by_side(checks, attempt);
            still_there?;
            match attempted {
                Ok(None) => return Ok((base, None)),
                Ok(Some((prepared, result))) => {
                    probed?;
                    // The collection may have been removed since that check.
                    if collection.root.is_remote() && started.elapsed() > SLOW_ATTEMPT {
                        self.check_not_removed()?;
                    }
                    if let Some(committed) = prepared.commit()? {
                        return Ok((committed, Some(result)));
                    }
                }
                // A vacuum may have removed what we were reading, but only after committing a later version.
                Err(error) if error.kind() == ErrorKind::NotFound && collection.exists(base.version() + 1)? => {}
                Err(error) => return Err(error),
            }
            let backoff = started.elapsed().saturating_mul(1 << races.min(MAX_DOUBLINGS)).min(MAX_BACKOFF);
            std::thread::sleep(backoff.mul_f64(fastrand::Rng::with_seed(random()?).f64()));
        }
        Err(Error::limit(format_args!("other writers committed first {MAX_RACES} times, and nothing was changed"))
            .at(&self.collection().root))
    }

    /// Fails, before any work is done, if the commit would be refused.
    pub(crate) fn check_writable(&self) -> Result<()> {
        self.head().features.check_writable().map_err(|error| error.at(&self.collection().root))?;
        self.collection().key_to_write(self.head().signed_as.is_some()).map(drop)
    }

    /// Whether a vacuum has removed objects since this version, which may be why one was not found.
    pub(crate) fn is_overtaken_by_vacuum(&self) -> Result<bool> {
        Ok(self
            .newer()?
            .is_some_and(|newer| newer.head().last_vacuum > self.version() || newer.oldest_version() > self.version()))
    }

    /// Fails if a vacuum has condemned any of `objects`.
    pub(crate) fn check_not_condemned(&self, objects: &HashSet<ObjectId>) -> Result<()> {
        let born = objects.iter().map(|id| id.born).min().unwrap_or(u64::MAX);
        let mut vacuum = self.head().last_vacuum;
        while vacuum > born {
            let entry = self.collection().manifest(vacuum)?.entry;
            if entry.condemned.iter().any(|id| objects.contains(id)) {
                return Err(Error::new(
                    ErrorKind::NotFound,
                    "a vacuum or a purge removed the new files before they were committed",
                )
                .at(&self.collection().root)
                .with_hint("nothing was changed: run the command again"));
            }
            vacuum = entry.previous_vacuum;
        }
        Ok(())
    }

    /// Writes this version's manifest, and says whether that won the race for its number. After an error the write may
    /// still have been applied, so the manifest is read back to find out.
    fn publish(&self, manifest: &Manifest) -> Result<bool> {
        let collection = self.collection();
        let version = self.version();
        let location = collection.manifest_location(version);
        let bytes = manifest.to_bytes(collection)?;
        let mut sends = 0;
        loop {
            let Err(error) = location.write(&bytes, false) else { return Ok(true) };
            sends += 1;
            match collection.manifest(version) {
                Ok(found) if found.entry.nonce != manifest.entry.nonce => return Ok(false),
                // The step that failed may be the one that made the name durable.
                Ok(_) if location.parent().is_some_and(|folder| folder.create_folder().is_ok()) => return Ok(true),
                _ if sends < MAX_SENDS => {}
                // On a disk, absent means not written. Over a network, the request may yet arrive.
                Err(absent) if absent.kind() == ErrorKind::NotFound && !location.is_remote() => return Err(error),
                _ => {
                    let cause =
                        message![format!("version {version} may or may not have been committed: "), error.summary()];
                    let hint = message![action(Action::CollectionLog).on(&collection.root), " shows whether it was"];
                    return Err(Error::new(ErrorKind::CommitUnknown, cause).with_hint(hint));
                }
            }
        }
    }
}

/// Ends `draft` with the outcome of its commit. The objects that the resulting version needs stay, and so do all of
/// them if the outcome is unknown.
pub(crate) fn settle<T>(draft: Draft, outcome: Result<(Snapshot, T)>) -> Result<(Snapshot, T)> {
    match &outcome {
        Ok((latest, _)) => {
            let checkpoint = latest.checkpoint().map(|checkpoint| checkpoint.stored.id);
            draft.keep(latest.objects().chain(checkpoint));
        }
        Err(error) if error.kind() == ErrorKind::CommitUnknown => draft.release(),
        Err(_) => {}
    }
    outcome
}

impl PreparedCommit {
    /// Gives the new version, or `None` if another writer took its number first.
    fn commit(self) -> Result<Option<Snapshot>> {
        let outcome = match self.next.publish(&self.manifest) {
            Ok(true) => Ok((self.next, ())),
            Ok(false) => return Ok(None),
            Err(error) => Err(error),
        };
        if outcome.is_ok() {
            self.draft.keep(self.tagged_objects.into_iter());
        }
        let (committed, ()) = settle(self.draft, outcome)?;
        Ok(Some(committed))
    }
}

impl Edit<'_> {
    /// Writes all that the manifest points at.
    fn prepare(mut self, operation: Operation) -> Result<PreparedCommit> {
        self.store_deletions()?;
        let base = self.base;
        let previous = self.base.commit();
        if operation != Operation::Restore {
            self.check_key_stays()?;
            self.check_text_fields_stay()?;
        }
        if base.head().last_vacuum > 0 {
            let old: HashSet<ObjectId> = base.objects().collect();
            let all = self.files.iter().flat_map(|file| file.objects()).chain(self.state.objects());
            let all = all.chain(self.tagged_objects.iter().copied());
            base.check_not_condemned(&all.filter(|id| !old.contains(id)).collect())?;
        }
        let rows = self.files.iter().map(|file| file.live_rows()).sum();
        let added_rows = self.added_rows.max(u64::saturating_sub(rows, previous.rows));
        let commit = Commit {
            version: self.version(),
            // Machines' clocks differ, and retention needs times in order.
            time: time_of(now()).max(previous.time),
            operation,
            rows,
            files: self.files.len() as u64,
            added_rows,
            removed_rows: previous.rows.saturating_add(added_rows) - rows,
        };
        if base.version() == 0 {
            self.state.created = commit.time.timestamp_millis();
        }
        let (body, checkpoint) = ManifestBody::new(self.state, &self.files, base.checkpoint().cloned(), &self.draft)?;
        // This makes the names of all new objects durable, whoever wrote them.
        base.collection().root.join(DATA_FOLDER).create_folder()?;
        let entry = LogEntry {
            commit,
            nonce: random()?,
            signed_as: base.head().signed_as.clone(),
            parts: self.parts,
            condemned: self.condemned,
            previous_vacuum: base.head().last_vacuum,
        };
        let mut features = base.head().features.with(body.state.features());
        if self.files.iter().any(|file| !file.parts().is_empty()) {
            features = features.with(ManifestFeatures::PARTS);
        }
        let manifest = Manifest::new(entry, &body, features)?;
        let next = Snapshot::new(base.collection(), &manifest, body.state, self.files, checkpoint);
        Ok(PreparedCommit { manifest, next, draft: self.draft, tagged_objects: self.tagged_objects })
    }

    /// Fails if a new column has a name such as `meta.id` or `a,b`, and so would take the place of the key.
    fn check_key_stays(&self) -> Result<()> {
        let (Some(before), Some(after)) = (self.base.state().key_columns()?, self.state.key_columns()?) else {
            return Ok(());
        };
        if before.paths().map(|path| path.fields.len()).eq(after.paths().map(|path| path.fields.len())) {
            return Ok(());
        }
        let key = self.base.key().unwrap_or_default();
        Err(Error::input(format_args!("a new column would be taken for the key {key:?}"))
            .at(&self.base.collection().root)
            .with_hint("give the column another name"))
    }

    /// Fails if a column has a name such as `meta.title`, and so would take the place of a field that is indexed or
    /// embedded.
    fn check_text_fields_stay(&self) -> Result<()> {
        let Some(settings) = self.base.settings() else { return Ok(()) };
        let before = self.base.schema();
        let after = &self.state.columns.schema;
        // Only a drop moves columns, and it brings no new name.
        if after.fields().len() < before.fields().len() {
            return Ok(());
        }
        for field in settings.indexed_fields().chain(settings.embedded.values().map(String::as_str)) {
            let Some(column) = column_of_field(before, field) else { continue };
            // Its own column may be the one that is renamed.
            let within = field.strip_prefix(before.field(column).name().as_str()).unwrap_or_default();
            let name = format!("{}{within}", after.field(column).name());
            if let Some(other) = column_of_field(after, &name).filter(|&found| found != column) {
                let other = after.field(other).name();
                let cause = format!("column {other:?} would be taken for the indexed or embedded field {name:?}");
                return Err(Error::input(cause)
                    .at(&self.base.collection().root)
                    .with_hint("give one of the two columns another name"));
            }
        }
        Ok(())
    }
}
