//! Finds and reads versions. Every number from 1 to the latest has a manifest.

use std::sync::Arc;

use tatami_runtime::{Action, Error, ErrorKind, Result, action, message};
use tatami_storage::Depth;

use crate::format::body::Checkpoint;
use crate::format::log::Commit;
use crate::read::snapshot::Snapshot;
use crate::store::collection::Collection;
use crate::store::manifest_name::{VERSIONS_FOLDER, version_of};

impl Collection {
    /// The latest version, or `None` if nothing has been committed here.
    pub fn latest(&self) -> Result<Option<Snapshot>> {
        self.current().map(|snapshot| (snapshot.version() > 0).then_some(snapshot))
    }

    /// The given version, or else the latest.
    pub fn snapshot(&self, version: Option<u64>) -> Result<Snapshot> {
        let latest = self.latest()?.ok_or_else(|| {
            Error::new(ErrorKind::NotFound, "no collection has been committed here")
                .at(&self.root)
                .with_hint(message![action(Action::CollectionAdd).on(&self.root).on("INPUT..."), " makes one"])
        })?;
        latest.at(version.unwrap_or(latest.version()))
    }

    /// The latest version, which is an empty version 0 before the first commit.
    pub fn current(&self) -> Result<Snapshot> {
        let empty = Snapshot::empty(self);
        if !self.root.can_list() {
            return empty.current();
        }
        let listed = self.root.join(VERSIONS_FOLDER).listing("", Depth::FirstFew)?.files;
        // Not every server lists in order, so this is only where the search starts.
        match listed.iter().filter_map(|entry| version_of(entry.location.name())).max() {
            Some(version) => self.load_from(version, &empty),
            None if listed.is_empty() => Ok(empty),
            None => empty.current(),
        }
    }

    /// Loads the latest version, given that version `known` exists.
    pub(crate) fn load_from(&self, known: u64, earlier: &Snapshot) -> Result<Snapshot> {
        // `known` is nearly always the latest, so it is loaded while we check for a later one.
        let (version, guessed) = self.root.side_by_side(|| self.last_from(known), || self.load(known, earlier));
        let mut version = version?;
        let mut loaded = if version == known { guessed } else { self.load(version, earlier) };
        // A vacuum may remove a version while we read it, but only after it has committed another.
        while loaded.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound) && self.exists(version + 1)? {
            version = self.last_from(version + 1)?;
            loaded = self.load(version, earlier);
        }
        loaded
    }

    /// Loads a version, sharing the checkpoint of `other` if it can.
    pub(crate) fn load(&self, version: u64, other: &Snapshot) -> Result<Snapshot> {
        let manifest = self.manifest(version)?;
        let body = manifest.body(self)?;
        let checkpoint = match (body.checkpoint, other.checkpoint()) {
            (Some(stored), Some(shared)) if shared.stored == stored => Some(shared.clone()),
            (Some(stored), _) => Some(Arc::new(Checkpoint { stored, files: self.read_record(&stored)? })),
            (None, _) => None,
        };
        let files = body.files(checkpoint.as_ref().map_or(&[], |checkpoint| &checkpoint.files));
        let files = files.map_err(|error| error.at(self.manifest_location(version)))?;
        Ok(Snapshot::new(self, &manifest, body.state, files, checkpoint))
    }

    /// The latest version, to write on. If there is none, it makes the folder ready for one, and gives an empty version 0.
    pub fn prepared(&self) -> Result<Snapshot> {
        let latest = self.current()?;
        latest.prepare_folder()?;
        Ok(latest)
    }
}

impl Snapshot {
    /// Makes the folder ready for new files.
    pub fn prepare_folder(&self) -> Result<()> {
        self.collection().make_ready(self.version() == 0)
    }

    /// The commits that led here, newest first. Only those that it [keeps](Snapshot::keeps) can be read.
    pub fn log(&self) -> impl Iterator<Item = Result<Commit>> + use<> {
        self.collection().manifests((1..=self.version()).rev()).map(|manifest| Ok(manifest?.entry.commit))
    }

    /// The latest version, if that is a later one. When it is not, this takes one request.
    pub fn newer(&self) -> Result<Option<Self>> {
        let collection = self.collection();
        let next = self.version() + 1;
        collection.exists(next)?.then(|| collection.load_from(next, self)).transpose()
    }

    /// Like [`Snapshot::newer`], but it also notices that the collection was removed, or made anew under its name.
    pub(crate) fn successor(&self) -> Result<Option<Self>> {
        let collection = self.collection();
        let (own, newer) = collection.root.side_by_side(|| collection.manifest(self.version()), || self.newer());
        match own {
            Ok(manifest) if Some(manifest.entry.nonce) == self.head().nonce => newer,
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => collection.latest()?.ok_or_else(|| collection.gone()).map(Some),
        }
    }

    /// Fails if the collection was removed, whether or not another has its name now. A manifest is never deleted, and
    /// keeps its nonce when it expires.
    pub(crate) fn check_not_removed(&self) -> Result<()> {
        let Some(nonce) = self.head().nonce else { return Ok(()) };
        let collection = self.collection();
        match collection.manifest(self.version()) {
            Ok(manifest) if manifest.entry.nonce == nonce => Ok(()),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Err(collection.gone()),
        }
    }

    pub(crate) fn current(&self) -> Result<Self> {
        Ok(self.newer()?.unwrap_or_else(|| self.clone()))
    }

    /// This version or an earlier one.
    pub fn at(&self, version: u64) -> Result<Self> {
        let collection = self.collection();
        let latest = self.version();
        let kept = format!("the versions kept are {} to {latest}", self.oldest_version());
        match version {
            _ if version == latest => Ok(self.clone()),
            _ if version == 0 || version > latest => {
                Err(Error::new(ErrorKind::NotFound, format_args!("there is no version {version}"))
                    .at(&collection.root)
                    .with_hint(kept))
            }
            _ if !self.keeps(version) => Err(collection.expired(version).with_hint(kept)),
            _ if version < self.oldest_version() => self.tagged(version),
            _ => collection.load(version, self),
        }
    }
}
