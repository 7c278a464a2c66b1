//! The immutable files that manifests point at: their names, and how they are written and read back.

use std::fmt;
use std::io::{self, Read, Write};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, ErrorKind, Result};
use tatami_storage::{Location, Object, Output};

use super::Collection;

pub(super) const FOLDER: &str = "data";
/// The most that one record may unpack to: a checkpoint of about a million files.
const MAX_RECORD_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum Kind {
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

/// An object's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Id {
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
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:016x}.{}", self.born, self.random, SUFFIXES[self.kind as usize].1)
    }
}

/// From the system, since forked workers would share the state of a generator.
pub(super) fn random() -> Result<u64> {
    getrandom::u64().map_err(Error::internal)
}

/// Some bytes of an object, and their BLAKE3 hash. A signature on the manifest thereby covers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stored {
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
    pub(super) fn locate(&self, id: Id) -> Location {
        self.root.join(&format!("{FOLDER}/{id}"))
    }

    pub(super) fn open_through(&self, stored: &Stored) -> Result<Object> {
        self.locate(stored.id).open_with_size(stored.end())
    }

    pub(super) fn read_record<T: DeserializeOwned>(&self, stored: &Stored) -> Result<T> {
        Ok(self.read_records(&[*stored])?.swap_remove(0))
    }

    /// Reads records of one object, in one round trip.
    pub(super) fn read_records<T: DeserializeOwned>(&self, records: &[Stored]) -> Result<Vec<T>> {
        let Some(last) = records.iter().max_by_key(|stored| stored.end()) else { return Ok(Vec::new()) };
        let object = self.open_through(last)?;
        let replies =
            object.read_many(&records.iter().map(|stored| stored.offset..stored.end()).collect::<Vec<_>>())?;
        self.count_reads(&object);
        let unpack = |(stored, packed): (&Stored, bytes::Bytes)| {
            if blake3::hash(&packed) != stored.hash {
                return Err(not_as_listed());
            }
            let mut bytes = Vec::new();
            zstd::Decoder::with_buffer(&*packed)?
                .take(MAX_RECORD_BYTES)
                .read_to_end(&mut bytes)
                .map_err(Error::corrupt)?;
            decode(&bytes)
        };
        records.iter().zip(replies).map(unpack).collect::<Result<_>>().map_err(|error| error.at(object.location()))
    }

    /// Reads a whole object, and checks its hash.
    pub(super) fn check_hash(&self, stored: &Stored) -> Result<()> {
        let location = self.locate(stored.id);
        let hash = blake3::Hasher::new().update_reader(location.open()?.stream()?)?.finalize();
        if hash == stored.hash { Ok(()) } else { Err(not_as_listed().at(location)) }
    }
}

pub(super) fn not_as_listed() -> Error {
    Error::corrupt("it is not the file that the collection lists: it was damaged or replaced")
}

pub(super) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(Error::internal)
}

pub(super) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|error| Error::corrupt(format_args!("a record is damaged: {error}")))
}

/// Objects that no version points at yet. Dropping it removes them.
pub(super) struct Draft {
    pub collection: Collection,
    pub born: u64,
    written: Mutex<Vec<Id>>,
}

impl Draft {
    /// `born` is a version that exists already, or 0.
    pub fn new(collection: &Collection, born: u64) -> Self {
        Self { collection: collection.clone(), born, written: Mutex::default() }
    }

    /// Starts an object. Once the output is committed, the receipt describes it.
    pub fn create(&self, kind: Kind) -> Result<(Output, Receipt)> {
        let receipt = Receipt { id: Id { born: self.born, random: random()?, kind }, hasher: Arc::default() };
        self.written.lock().push(receipt.id);
        // The name is new, and a write that is sent twice must not fail on finding itself.
        Ok((self.collection.locate(receipt.id).create(true)?.tee(receipt.clone()), receipt))
    }

    pub fn records(&self, kind: Kind) -> Result<Records> {
        self.create(kind).map(|(output, receipt)| Records { id: receipt.id, output })
    }

    /// Writes an object of one record.
    pub fn record(&self, kind: Kind, value: &impl Serialize) -> Result<Stored> {
        let mut records = self.records(kind)?;
        let stored = records.push(value)?;
        records.commit().map(|()| stored)
    }

    /// Keeps the objects if `outcome`, that of a commit that points at them, is anything but a sure failure.
    pub fn settle<T>(&self, outcome: Result<T>) -> Result<T> {
        if outcome.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::CommitUnknown) {
            self.release();
        }
        outcome
    }

    /// Hands the objects over to the caller.
    pub fn release(&self) -> Vec<Id> {
        std::mem::take(&mut self.written.lock())
    }

    /// Takes charge of objects that another draft released.
    pub fn adopt(&self, ids: impl IntoIterator<Item = Id>) {
        self.written.lock().extend(ids);
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let files: Vec<_> = self.release().into_iter().map(|id| self.collection.locate(id)).collect();
        // What stays is found by a vacuum.
        let _ = self.collection.root.store().delete(&files);
    }
}

/// Hashes an object as it is written.
#[derive(Clone)]
pub(super) struct Receipt {
    id: Id,
    hasher: Arc<Mutex<blake3::Hasher>>,
}

impl Receipt {
    pub fn stored(&self) -> Stored {
        let hasher = self.hasher.lock();
        Stored { id: self.id, offset: 0, length: hasher.count(), hash: hasher.finalize().into() }
    }
}

impl Write for Receipt {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.hasher.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Writes an object whose records can each be read alone.
pub(super) struct Records {
    id: Id,
    output: Output,
}

impl Records {
    pub fn push(&mut self, value: &impl Serialize) -> Result<Stored> {
        let bytes = encode(value)?;
        if bytes.len() as u64 > MAX_RECORD_BYTES {
            return Err(Error::limit("the collection's list of files has passed 1 GiB").at(self.output.location()));
        }
        let packed = zstd::bulk::compress(&bytes, 1)?;
        let (offset, length) = (self.output.position(), packed.len() as u64);
        self.output.append(&packed)?;
        Ok(Stored { id: self.id, offset, length, hash: blake3::hash(&packed).into() })
    }

    pub fn commit(self) -> Result<()> {
        self.output.commit().map(drop)
    }
}
