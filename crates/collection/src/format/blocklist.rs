//! The rules and keys that a collection keeps out, as they are stored.
//!
//! Keys are kept as hashes, since a purged key must leave no copy. They are sorted and cut into blocks, so that an add
//! reads only the blocks that its own keys fall in.

use arrow::array::{Array, ArrayRef};
use serde::{Deserialize, Serialize};
use tatami_expr::{Filter, Keys, Stability, bloom};
use tatami_runtime::{Error, Result, message, option};
use tatami_storage::Object;

use crate::format::key_values::{digest_bytes, plain};
use crate::store::collection::Collection;
use crate::store::draft::Draft;
use crate::store::object::{ObjectId, ObjectKind, ObjectRef, read_records};

/// This makes a block 64 KiB, a rule of thumb for one small read.
const BLOCK_KEYS: usize = 4096;

/// What is stored in place of a blocked key.
pub(crate) type KeyHash = [u8; 16];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Blocklist {
    /// A record of the rules' texts.
    rules: Option<ObjectRef>,
    /// A record that lists each block with its first hash. The blocks lie before it.
    keys: Option<ObjectRef>,
}

impl Blocklist {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn objects(&self) -> impl Iterator<Item = ObjectId> + use<> {
        [self.rules, self.keys].into_iter().flatten().map(|stored| stored.id)
    }

    pub fn rule_texts(&self, collection: &Collection) -> Result<Vec<String>> {
        match &self.rules {
            Some(stored) => collection.read_record(stored),
            None => Ok(Vec::new()),
        }
    }

    pub fn rules(&self, collection: &Collection) -> Result<Vec<Filter>> {
        self.rule_texts(collection)?.iter().map(|text| Filter::parse(text).and_then(as_rule)).collect()
    }

    pub fn set_rules(&mut self, texts: &[String], draft: &Draft) -> Result<()> {
        self.rules = if texts.is_empty() { None } else { Some(draft.record(ObjectKind::Ledger, &texts)?) };
        Ok(())
    }

    /// `None` if no key is blocked.
    pub fn open_keys(&self, collection: &Collection) -> Result<Option<BlockedKeys>> {
        let Some(head) = self.keys else { return Ok(None) };
        let object = collection.open_whole(&head)?;
        let blocks: Vec<(KeyHash, ObjectRef)> = read_records(&object, &[head])?.swap_remove(0);
        Ok(Some(BlockedKeys { object, loaded: vec![None; blocks.len()], blocks }))
    }

    /// Every hash, in order.
    pub fn key_hashes(&self, collection: &Collection) -> Result<Vec<KeyHash>> {
        let Some(keys) = self.open_keys(collection)? else { return Ok(Vec::new()) };
        let blocks: Vec<ObjectRef> = keys.blocks.iter().map(|(_, block)| *block).collect();
        Ok(read_records::<Vec<KeyHash>>(&keys.object, &blocks)?.concat())
    }

    /// Blocks more keys, and counts those that were not blocked yet.
    pub fn add_keys(&mut self, more: &[KeyHash], draft: &Draft) -> Result<u64> {
        let mut hashes = self.key_hashes(&draft.collection)?;
        let before = hashes.len();
        hashes.extend_from_slice(more);
        hashes.sort_unstable();
        hashes.dedup();
        let added = hashes.len().saturating_sub(before);
        if added > 0 {
            self.set_keys(&hashes, draft)?;
        }
        Ok(added as u64)
    }

    /// Lets keys in again, and counts those that were blocked.
    pub fn remove_keys(&mut self, mut freed: Vec<KeyHash>, draft: &Draft) -> Result<u64> {
        freed.sort_unstable();
        let mut hashes = self.key_hashes(&draft.collection)?;
        let before = hashes.len();
        hashes.retain(|hash| freed.binary_search(hash).is_err());
        if hashes.len() < before {
            self.set_keys(&hashes, draft)?;
        }
        Ok((before - hashes.len()) as u64)
    }

    fn set_keys(&mut self, sorted: &[KeyHash], draft: &Draft) -> Result<()> {
        self.keys = None;
        if sorted.is_empty() {
            return Ok(());
        }
        let mut records = draft.records(ObjectKind::Ledger)?;
        let mut head = Vec::new();
        for block in sorted.chunks(BLOCK_KEYS) {
            head.push((block[0], records.push(&block)?));
        }
        self.keys = Some(records.push(&head)?);
        records.commit()
    }
}

/// The blocked keys, of which each block is read when it is first needed.
pub(crate) struct BlockedKeys {
    object: Object,
    blocks: Vec<(KeyHash, ObjectRef)>,
    loaded: Vec<Option<Vec<KeyHash>>>,
}

impl BlockedKeys {
    /// The indexes of those `keys` that are blocked.
    pub fn among(&mut self, keys: &ArrayRef) -> Result<Vec<usize>> {
        let hashes = hash_keys(keys)?;
        let block_of = |hash: &KeyHash| self.blocks.partition_point(|(first, _)| first <= hash).checked_sub(1);
        let mut unread: Vec<usize> =
            hashes.iter().flatten().filter_map(block_of).filter(|&block| self.loaded[block].is_none()).collect();
        unread.sort_unstable();
        unread.dedup();
        let stored: Vec<ObjectRef> = unread.iter().map(|&block| self.blocks[block].1).collect();
        for (&block, hashes) in unread.iter().zip(read_records(&self.object, &stored)?) {
            self.loaded[block] = Some(hashes);
        }
        let is_blocked = |hash: &KeyHash| {
            let block = block_of(hash).and_then(|block| self.loaded[block].as_ref());
            block.is_some_and(|block| block.binary_search(hash).is_ok())
        };
        Ok((0..hashes.len()).filter(|&row| hashes[row].as_ref().is_some_and(is_blocked)).collect())
    }
}

/// The hash of each key that is not null. It stays the same when the key's column widens.
pub(crate) fn hash_keys(keys: &ArrayRef) -> Result<Vec<Option<KeyHash>>> {
    let keys = plain(keys)?;
    let values = Keys::of(&keys)?;
    let rows = 0..keys.len();
    if keys.data_type().is_string() || keys.data_type().is_binary() {
        return Ok(rows.map(|row| values.get(row).map(digest_bytes)).collect());
    }
    // A number's bytes depend on its type, and its hash for bloom filters does not.
    let mut numbers = bloom::hashes(&keys)?.into_iter();
    let hash_number = |row| values.get(row).and_then(|_| numbers.next()).map(|hash| digest_bytes(&hash.to_le_bytes()));
    Ok(rows.map(hash_number).collect())
}

/// A rule is stored, and applied by whoever adds rows later. So it must keep its meaning, and must open no file.
pub(crate) fn as_rule(filter: Filter) -> Result<Filter> {
    if filter.stability() == Stability::Immutable {
        return Ok(filter);
    }
    Err(Error::usage("a rule cannot have a subquery, or use the clock or random numbers")
        .with_hint(message![option("keys"), " blocks a list of keys"]))
}
