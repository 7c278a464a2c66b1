//! Finds and reads versions. Every number from 1 to the latest has a manifest.

use std::ops::Range;
use std::sync::Arc;

use tatami_runtime::{Action, Error, ErrorKind, Result, action, message};
use tatami_storage::{Depth, Location};

use crate::body::Checkpoint;
use crate::manifest::Manifest;
use crate::{Collection, Snapshot};

pub(crate) const FOLDER: &str = "versions";
/// Names start with this less the version, so that a bucket lists the latest first.
const LAST_VERSION: u64 = 999_999_999_999;

fn name_of(version: u64) -> String {
    format!("{:012}-{version}.manifest", LAST_VERSION.saturating_sub(version))
}

pub(crate) fn version_of(name: &str) -> Option<u64> {
    name.strip_suffix(".manifest")?
        .split_once('-')?
        .1
        .parse()
        .ok()
        .filter(|&version| version <= LAST_VERSION && name_of(version) == name)
}

/// The first number of `range` for which `holds` is false, given that it is false for all after it too.
pub(crate) fn partition_point(mut range: Range<u64>, holds: impl Fn(u64) -> Result<bool>) -> Result<u64> {
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        range = if holds(middle)? { middle + 1..range.end } else { range.start..middle };
    }
    Ok(range.start)
}

/// The first number from `start` on for which `holds` is false, in steps that grow with its distance.
pub(crate) fn gallop(start: u64, holds: impl Fn(u64) -> Result<bool>) -> Result<u64> {
    let mut unknown = start..start;
    while holds(unknown.end)? {
        unknown = unknown.end + 1..unknown.end + (unknown.end - start) + 1;
    }
    partition_point(unknown, holds)
}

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
        version.map_or_else(|| Ok(latest.clone()), |version| latest.at(version))
    }

    /// The latest version, which is an empty version 0 before the first commit.
    pub fn current(&self) -> Result<Snapshot> {
        let empty = Snapshot::empty(self);
        if !self.root.can_list() {
            return empty.current();
        }
        let listed = self.root.join(FOLDER).listing("", Depth::FirstFew)?.files;
        // Not every server lists in order, so this is only where the search starts.
        match listed.iter().filter_map(|entry| version_of(entry.location.name())).max() {
            Some(version) => self.load_from(version, &empty),
            None if listed.is_empty() => Ok(empty),
            None => empty.current(),
        }
    }

    /// Loads the latest version, given that version `known` exists.
    pub(crate) fn load_from(&self, known: u64, earlier: &Snapshot) -> Result<Snapshot> {
        // It is nearly always the latest, so there is no waiting to be sure.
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

    pub(crate) fn last_from(&self, known: u64) -> Result<u64> {
        Ok(gallop(known + 1, |version| self.exists(version))? - 1)
    }

    pub(crate) fn exists(&self, version: u64) -> Result<bool> {
        Ok(self.manifest_location(version).stat()?.is_some())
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

    pub(crate) fn expired(&self, version: u64) -> Error {
        Error::new(ErrorKind::NotFound, format_args!("version {version} was removed by a vacuum or a purge"))
            .at(&self.root)
    }

    pub(crate) fn gone(&self) -> Error {
        Error::new(ErrorKind::NotFound, "the collection that was opened has been removed").at(&self.root)
    }

    pub(crate) fn manifest_location(&self, version: u64) -> Location {
        self.root.join(FOLDER).join(&name_of(version))
    }

    pub(crate) fn manifest(&self, version: u64) -> Result<Manifest> {
        let object = self.manifest_location(version).open()?;
        let bytes = object.read_tail(u64::MAX)?;
        self.count_reads(&object);
        Manifest::from_bytes(&bytes, version, self).map_err(|error| error.at(object.location()))
    }

    /// Reads manifests in the order given, several at a time.
    pub(crate) fn manifests<I: Iterator<Item = u64>>(
        &self,
        versions: I,
    ) -> impl Iterator<Item = Result<Manifest>> + use<I> {
        let collection = self.clone();
        self.io_resources().stream(versions.map(Ok), move |version| collection.manifest(version))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn galloping_finds_the_first_failure() {
        for (start, end) in (0..20).flat_map(|start| (start..70).map(move |end| (start, end))) {
            assert_eq!(gallop(start, |number| Ok(number < end)).unwrap(), end);
        }
    }

    #[test]
    fn later_versions_are_listed_first() {
        assert!(name_of(10) < name_of(9));
        assert_eq!([name_of(10).as_str(), "0-10.manifest"].map(version_of), [Some(10), None]);
    }
}
