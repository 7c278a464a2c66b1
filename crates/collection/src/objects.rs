//! The immutable files that manifests point at: their names, and how they are read.

use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, Result};
use tatami_storage::{Location, Object};

use crate::Collection;
use crate::record::unpack;

pub(crate) const FOLDER: &str = "data";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Kind {
    Rows,
    Deleted,
    Origins,
    Keys,
    Ledger,
    Checkpoint,
}

/// No suffix is that of a format, so a glob for data passes over them all.
const SUFFIXES: [(Kind, &str); 6] = [
    (Kind::Rows, "rows"),
    (Kind::Deleted, "deleted"),
    (Kind::Origins, "origins"),
    (Kind::Keys, "keys"),
    (Kind::Ledger, "ledger"),
    (Kind::Checkpoint, "checkpoint"),
];

/// What the name of an object's [tags](crate::tags) adds to its own.
const TAGS_SUFFIX: &str = ".tags";

/// An object's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Id {
    /// A version that existed before the object did. Only a later vacuum can have removed it.
    pub born: u64,
    pub random: u64,
    pub kind: Kind,
}

impl Id {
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

impl fmt::Display for Id {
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
pub(crate) struct Stored {
    pub id: Id,
    pub offset: u64,
    pub length: u64,
    pub hash: [u8; 32],
}

impl Stored {
    fn end(&self) -> u64 {
        self.offset.saturating_add(self.length)
    }
}

impl Collection {
    pub(crate) fn locate(&self, id: Id) -> Location {
        self.root.join(&format!("{FOLDER}/{id}"))
    }

    pub(crate) fn locate_tags(&self, id: Id) -> Location {
        self.root.join(&format!("{FOLDER}/{id}{TAGS_SUFFIX}"))
    }

    /// Opens the object that ends with `last`.
    pub(crate) fn open_whole(&self, last: &Stored) -> Result<Object> {
        let object = self.locate(last.id).open_immutable(last.end())?;
        if object.size()? == last.end() { Ok(object) } else { Err(not_as_listed().at(object.location())) }
    }

    pub(crate) fn read_record<T: DeserializeOwned>(&self, stored: &Stored) -> Result<T> {
        let object = self.locate(stored.id).open_with_size(stored.end())?;
        let mut records = read_records(&object, &[*stored])?;
        self.count_reads(&object);
        Ok(records.swap_remove(0))
    }

    /// Reads a whole object, and checks its hash.
    pub(crate) fn check_hash(&self, stored: &Stored) -> Result<()> {
        let hash = blake3::Hasher::new().update_reader(self.open_listed(stored)?.stream()?)?.finalize();
        if hash == stored.hash { Ok(()) } else { Err(not_as_listed().at(self.locate(stored.id))) }
    }
}

/// Reads records of one object, in one round trip.
pub(crate) fn read_records<T: DeserializeOwned>(object: &Object, records: &[Stored]) -> Result<Vec<T>> {
    let replies = object.read_many(&records.iter().map(|stored| stored.offset..stored.end()).collect::<Vec<_>>())?;
    let open = |(stored, packed): (&Stored, bytes::Bytes)| {
        if blake3::hash(&packed) == stored.hash { unpack(&packed) } else { Err(not_as_listed()) }
    };
    records.iter().zip(replies).map(open).collect::<Result<_>>().map_err(|error| error.at(object.location()))
}

pub(crate) fn not_as_listed() -> Error {
    Error::corrupt("it is not the file that the collection lists: it was damaged or replaced")
}
