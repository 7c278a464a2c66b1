//! Writes new objects, and removes those that no commit takes.

use std::collections::HashSet;
use std::io::{self, Write};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use tatami_runtime::Result;
use tatami_storage::Output;

use crate::store::collection::Collection;
use crate::store::object::{ObjectId, ObjectKind, ObjectRef, random};
use crate::store::record::pack;
use crate::store::tags::Tagger;

/// Objects that no version points at yet. Dropping it removes them.
pub(crate) struct Draft {
    pub collection: Collection,
    born: u64,
    written: Mutex<HashSet<ObjectId>>,
}

impl Draft {
    /// For a version after `born`.
    pub fn new(collection: &Collection, born: u64) -> Self {
        Self { collection: collection.clone(), born, written: Mutex::default() }
    }

    fn start(&self, kind: ObjectKind) -> Result<(ObjectId, Output)> {
        let id = ObjectId { born: self.born, random: random()?, kind };
        self.written.lock().insert(id);
        // Overwriting is allowed: the name is random, and a request that is retried may find its own first copy.
        Ok((id, self.collection.locate(id).create(true)?.without_folder_sync()))
    }

    /// Starts an object that is hashed as a whole. Once the output is committed, the receipt describes it.
    pub fn create(&self, kind: ObjectKind) -> Result<(Output, Receipt)> {
        let (id, output) = self.start(kind)?;
        let hashes = RunningHashes { whole: blake3::Hasher::new(), tagger: self.collection.tagger(id) };
        let hasher = ObjectHasher(Arc::new(Mutex::new(hashes)));
        Ok((output.tee(hasher.clone()), Receipt { id, collection: self.collection.clone(), hasher }))
    }

    pub fn records(&self, kind: ObjectKind) -> Result<RecordWriter> {
        self.start(kind).map(|(id, output)| RecordWriter { id, output })
    }

    /// Writes an object of one record.
    pub fn record(&self, kind: ObjectKind, value: &impl Serialize) -> Result<ObjectRef> {
        let mut records = self.records(kind)?;
        let stored = records.push(value)?;
        records.commit().map(|()| stored)
    }

    /// Leaves these objects in place, since a version points at them.
    pub fn keep(&self, ids: impl Iterator<Item = ObjectId>) {
        let mut written = self.written.lock();
        for id in ids {
            written.remove(&id);
        }
    }

    /// Takes over the objects of `other`.
    pub fn adopt(&self, other: Self) {
        self.claim(other.written.lock().drain());
    }

    /// Takes over objects that another process wrote.
    pub fn claim(&self, ids: impl Iterator<Item = ObjectId>) {
        self.written.lock().extend(ids);
    }

    /// Leaves the objects to the caller.
    pub fn release(&self) {
        self.written.lock().clear();
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        self.collection.remove(self.written.get_mut().drain());
    }
}

/// Gives the length and hash of an object once it is written.
pub(crate) struct Receipt {
    id: ObjectId,
    collection: Collection,
    hasher: ObjectHasher,
}

impl Receipt {
    /// Describes the object, which has been committed, and writes its tags if the table is signed.
    pub fn finish(self) -> Result<ObjectRef> {
        let RunningHashes { whole, tagger } = &mut *self.hasher.0.lock();
        if let Some(tagger) = tagger.take() {
            tagger.write_to(&self.collection.locate_tags(self.id))?;
        }
        Ok(ObjectRef { id: self.id, offset: 0, length: whole.count(), hash: whole.finalize().into() })
    }
}

/// Sees every byte that goes to an output, and shares its hashes with the receipt.
#[derive(Clone)]
struct ObjectHasher(Arc<Mutex<RunningHashes>>);

struct RunningHashes {
    whole: blake3::Hasher,
    tagger: Option<Tagger>,
}

impl Write for ObjectHasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let RunningHashes { whole, tagger } = &mut *self.0.lock();
        if let Some(tagger) = tagger {
            tagger.update(bytes);
        }
        whole.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Writes an object whose records can each be read alone.
pub(crate) struct RecordWriter {
    id: ObjectId,
    output: Output,
}

impl RecordWriter {
    pub fn push(&mut self, value: &impl Serialize) -> Result<ObjectRef> {
        let packed = pack(value)?;
        let offset = self.output.position();
        let length = packed.len() as u64;
        self.output.append(&packed)?;
        Ok(ObjectRef { id: self.id, offset, length, hash: blake3::hash(&packed).into() })
    }

    pub fn commit(self) -> Result<()> {
        self.output.commit().map(drop)
    }
}
