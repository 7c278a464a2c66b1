//! Many keys, looked for in one pass over their column.

use std::hash::BuildHasher;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::UInt64Type;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use tatami_expr::Keys;
use tatami_runtime::{Error, Result};

use crate::{KeyColumns, comparable_keys};

/// Keys that may repeat or be null. Each distinct one is known by the first index that it has among them.
pub(crate) struct KeySet {
    keys: Keys,
    hasher: RandomState,
    table: HashTable<u32>,
    /// For each key, the first index of its value.
    firsts: Vec<u32>,
}

/// A row that has one of the keys: that key's first index among them, and the row's `_row`.
pub(crate) type KeyMatch = (u32, u64);

impl KeySet {
    pub fn new(keys: &dyn Array) -> Result<Self> {
        let keys = Keys::of(keys)?;
        let count = u32::try_from(keys.len()).map_err(|_| Error::limit("there are too many keys for one lookup"))?;
        let hasher = RandomState::default();
        let mut table = HashTable::with_capacity(keys.len());
        let key_at = |&index: &u32| keys.get(index as usize);
        let hash_at = |index: &u32| hasher.hash_one(key_at(index));
        let first_of = |index: u32| {
            *table.entry(hash_at(&index), |other| key_at(other) == key_at(&index), hash_at).or_insert(index).get()
        };
        let firsts = (0..count).map(first_of).collect();
        Ok(Self { keys, hasher, table, firsts })
    }

    /// How many keys it was given.
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// The indices of the least key and of the greatest, unless all are null.
    pub fn extremes(&self) -> Option<[usize; 2]> {
        let present = || (0..self.keys.len()).filter_map(|index| Some((self.keys.get(index)?, index)));
        Some([present().min()?.1, present().max()?.1])
    }

    /// The rows that have one of the keys, of a batch of the key's columns and `_row`.
    pub fn matches(&self, batch: &RecordBatch) -> Result<Vec<KeyMatch>> {
        let (parts, numbers) = batch.columns().split_at(batch.num_columns() - 1);
        let stored = match parts {
            [only] => Keys::of(only)?,
            _ => Keys::of(&comparable_keys(&KeyColumns::join(parts)?)?)?,
        };
        let rows = numbers[0].as_primitive::<UInt64Type>().values();
        let matched = |(index, &row): (usize, &u64)| {
            let key = Some(stored.get(index)?);
            let first = self.table.find(self.hasher.hash_one(key), |&first| self.keys.get(first as usize) == key)?;
            Some((*first, row))
        };
        Ok(rows.iter().enumerate().filter_map(matched).collect())
    }

    /// Shows `visit` the index of each key in turn, with its rows. `matches` are in row order.
    pub fn for_each_key(
        &self,
        matches: Vec<KeyMatch>,
        mut visit: impl FnMut(usize, &[u64]) -> Result<()>,
    ) -> Result<()> {
        // A counting sort. The rows of a key end up from its own bound to the next.
        let mut bounds = vec![0; self.firsts.len() + 1];
        for &(first, _) in &matches {
            bounds[first as usize] += 1;
        }
        let mut total = 0;
        for bound in &mut bounds {
            total += *bound;
            *bound = total;
        }
        let mut rows = vec![0; matches.len()];
        for (first, row) in matches.into_iter().rev() {
            bounds[first as usize] -= 1;
            rows[bounds[first as usize]] = row;
        }
        for (index, &first) in self.firsts.iter().enumerate() {
            visit(index, &rows[bounds[first as usize]..bounds[first as usize + 1]])?;
        }
        Ok(())
    }
}
