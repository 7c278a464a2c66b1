//! The immutable files that manifests point at: their names, and how they are read.

use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, Result};
use tatami_storage::Object;

use crate::store::record::unpack;

pub(crate) const DATA_FOLDER: &str = "data";
/// What the name of an object's [tags](super::tags) adds to its own.
pub(crate) const TAGS_SUFFIX: &str = ".tags";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum ObjectKind {
    Rows,
    Deleted,
    Origins,
    Keys,
    Ledger,
    Checkpoint,
}

/// No suffix is that of a format, so a glob for data passes over them all.
const SUFFIXES: [(ObjectKind, &str); 6] = [
    (ObjectKind::Rows, "rows"),
    (ObjectKind::Deleted, "deleted"),
    (ObjectKind::Origins, "origins"),
    (ObjectKind::Keys, "keys"),
    (ObjectKind::Ledger, "ledger"),
    (ObjectKind::Checkpoint, "checkpoint"),
];

/// An object's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct ObjectId {
    /// The version that its writer started from. Only a vacuum after that version can have removed the object.
    pub born: u64,
    pub random: u64,
    pub kind: ObjectKind,
}

impl ObjectId {
    pub fn parse(name: &str) -> Option<Self> {
        let (stem, suffix) = name.split_once('.')?;
        let (born, random) = stem.split_once('-')?;
        let kind = SUFFIXES.iter().find(|(_, known)| *known == suffix)?.0;
        let id = Self { born: born.parse().ok()?, random: u64::from_str_radix(random, 16).ok()?, kind };
        (id.to_string() == name).then_some(id)
    }

    /// The object of this name, or the one whose tags it holds.
    pub fn owning(name: &str) -> Option<Self> {
        Self::parse(name).or_else(|| Self::parse(name.strip_suffix(TAGS_SUFFIX)?))
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:016x}.{}", self.born, self.random, SUFFIXES[self.kind as usize].1)
    }
}

/// From the system, since forked workers would share the state of a generator.
pub(crate) fn random() -> Result<u64> {
    getrandom::u64().map_err(Error::internal)
}

/// Some bytes of an object, and their BLAKE3 hash. A signature on the manifest thereby covers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ObjectRef {
    pub id: ObjectId,
    pub offset: u64,
    pub length: u64,
    pub hash: [u8; 32],
}

impl ObjectRef {
    pub fn end(&self) -> u64 {
        self.offset.saturating_add(self.length)
    }
}

/// Reads records of one object, in one round trip.
pub(crate) fn read_records<T: DeserializeOwned>(object: &Object, records: &[ObjectRef]) -> Result<Vec<T>> {
    let replies = object.read_many(&records.iter().map(|stored| stored.offset..stored.end()).collect::<Vec<_>>())?;
    let open = |(stored, packed): (&ObjectRef, bytes::Bytes)| {
        if blake3::hash(&packed) == stored.hash { unpack(&packed) } else { Err(not_as_listed()) }
    };
    records.iter().zip(replies).map(open).collect::<Result<_>>().map_err(|error| error.at(object.location()))
}

pub(crate) fn not_as_listed() -> Error {
    Error::corrupt("it is not the file that the collection lists: it was damaged or replaced")
}
