//! Writes new objects, and removes those that no commit takes.

use std::collections::HashSet;
use std::io::{self, Write};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use tatami_runtime::{ErrorKind, Result};
use tatami_storage::Output;

use crate::objects::{Id, Kind, Stored, random};
use crate::record::pack;
use crate::tags::Tagger;
use crate::{Collection, Snapshot};

/// Objects that no version points at yet. Dropping it removes them.
pub(crate) struct Draft {
    pub collection: Collection,
    born: u64,
    written: Mutex<HashSet<Id>>,
}

impl Draft {
    /// For a version after `base`.
    pub fn new(base: &Snapshot) -> Self {
        Self { collection: base.collection().clone(), born: base.version(), written: Mutex::default() }
    }

    fn start(&self, kind: Kind) -> Result<(Id, Output)> {
        let id = Id { born: self.born, random: random()?, kind };
        self.written.lock().insert(id);
        // The name is new, and a write that is sent twice must not fail on finding itself.
        Ok((id, self.collection.locate(id).create(true)?.without_folder_sync()))
    }

    /// Starts an object that is hashed as a whole. Once the output is committed, the receipt describes it.
    pub fn create(&self, kind: Kind) -> Result<(Output, Receipt)> {
        let (id, output) = self.start(kind)?;
        let digests = Digests(Arc::new(Mutex::new((blake3::Hasher::new(), self.collection.tagger(id)))));
        Ok((output.tee(digests.clone()), Receipt { id, collection: self.collection.clone(), digests }))
    }

    pub fn records(&self, kind: Kind) -> Result<Records> {
        self.start(kind).map(|(id, output)| Records { id, output })
    }

    /// Writes an object of one record.
    pub fn record(&self, kind: Kind, value: &impl Serialize) -> Result<Stored> {
        let mut records = self.records(kind)?;
        let stored = records.push(value)?;
        records.commit().map(|()| stored)
    }

    /// Ends the draft with the outcome of its commit. It keeps the objects that the resulting version needs, and all
    /// of them if that is unknown.
    pub fn settle<T>(self, outcome: Result<(Snapshot, T)>) -> Result<(Snapshot, T)> {
        match &outcome {
            Ok((latest, _)) => {
                let mut written = self.written.lock();
                for id in latest.objects().chain(latest.checkpoint().map(|checkpoint| checkpoint.stored.id)) {
                    written.remove(&id);
                }
            }
            Err(error) if error.kind() == ErrorKind::CommitUnknown => self.release(),
            Err(_) => {}
        }
        outcome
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

impl Collection {
    /// Removes objects that were never committed. What stays is found by a vacuum.
    pub(crate) fn remove(&self, ids: impl Iterator<Item = Id>) {
        let names = |id| [Some(self.locate(id)), self.signing_key.as_ref().map(|_| self.locate_tags(id))];
        let _ = self.root.store().delete(&ids.flat_map(names).flatten().collect::<Vec<_>>());
    }
}

/// What is learnt of an object as it is written.
pub(crate) struct Receipt {
    id: Id,
    collection: Collection,
    digests: Digests,
}

impl Receipt {
    /// Describes the object, which has been committed, and writes its tags if the table is signed.
    pub fn finish(self) -> Result<Stored> {
        let (hasher, tagger) = &mut *self.digests.0.lock();
        if let Some(tagger) = tagger.take() {
            tagger.write_to(&self.collection.locate_tags(self.id))?;
        }
        Ok(Stored { id: self.id, offset: 0, length: hasher.count(), hash: hasher.finalize().into() })
    }
}

#[derive(Clone)]
struct Digests(Arc<Mutex<(blake3::Hasher, Option<Tagger>)>>);

impl Write for Digests {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (hasher, tagger) = &mut *self.0.lock();
        tagger.iter_mut().for_each(|tagger| tagger.update(bytes));
        hasher.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Writes an object whose records can each be read alone.
pub(crate) struct Records {
    id: Id,
    output: Output,
}

impl Records {
    pub fn push(&mut self, value: &impl Serialize) -> Result<Stored> {
        let packed = pack(value)?;
        let (offset, length) = (self.output.position(), packed.len() as u64);
        self.output.append(&packed)?;
        Ok(Stored { id: self.id, offset, length, hash: blake3::hash(&packed).into() })
    }

    pub fn commit(self) -> Result<()> {
        self.output.commit().map(drop)
    }
}
