//! Putting rows of several arrays into one, where Arrow's own kernels would overflow or reorder a dictionary.
//!
//! The values of Arrow's dictionaries are kept as they came, in order, since for a category they carry meaning.
#![expect(clippy::cast_possible_truncation, reason = "keys index a dictionary that is in memory")]

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, UInt64Array, make_array, new_empty_array};
use arrow::compute::{self, cast, take};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use hashbrown::HashMap;
use tatami_runtime::{Error, Result};

use super::recode;
use crate::size::raw_bytes;
use crate::types::holds;
use crate::wire::damaged;

/// The rows of one or more arrays of one type, end to end.
///
/// Dictionaries are merged, at any depth, keeping their order. It fails if the values in use outnumber the keys.
pub fn concat(arrays: &[ArrayRef]) -> Result<ArrayRef> {
    match arrays {
        [] => Err(Error::internal("there are no arrays to join")),
        [only] => Ok(only.clone()),
        [first, ..] => match first.data_type() {
            DataType::Dictionary(key_type, _) => {
                let rows =
                    arrays.iter().enumerate().flat_map(|(index, array)| (0..array.len()).map(move |row| (index, row)));
                combine_dictionaries(arrays, key_type, rows)
            }
            other if holds(other, is_indirect) => recode(arrays),
            _ => Ok(compute::concat(&borrowed(arrays))?),
        },
    }
}

/// For each pair in `rows`, that row of that array. Dictionaries are treated as in [`concat`].
pub fn interleave(arrays: &[ArrayRef], rows: &[(usize, usize)]) -> Result<ArrayRef> {
    match arrays.first().ok_or_else(|| Error::internal("there are no arrays to join"))?.data_type() {
        DataType::Dictionary(key_type, _) => combine_dictionaries(arrays, key_type, rows.iter().copied()),
        other if rows.is_empty() => Ok(new_empty_array(other)),
        other if holds(other, is_indirect) => {
            let consecutive = rows.chunk_by(|&(array, row), &next| next == (array, row + 1));
            let slices: Vec<_> = consecutive.map(|rows| arrays[rows[0].0].slice(rows[0].1, rows.len())).collect();
            recode(&slices)
        }
        _ => Ok(compute::interleave(&borrowed(arrays), rows)?),
    }
}

fn borrowed(arrays: &[ArrayRef]) -> Vec<&dyn Array> {
    arrays.iter().map(AsRef::as_ref).collect()
}

fn is_indirect(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Dictionary(..) | DataType::RunEndEncoded(..))
}

fn combine_dictionaries(
    arrays: &[ArrayRef],
    key_type: &DataType,
    rows: impl Iterator<Item = (usize, usize)>,
) -> Result<ArrayRef> {
    let dictionaries: Vec<_> = arrays.iter().map(|array| array.as_any_dictionary()).collect();
    let own_keys =
        dictionaries.iter().map(|array| cast(array.keys(), &DataType::Int64)).collect::<Result<Vec<_>, _>>()?;
    let own_keys: Vec<&Int64Array> = own_keys.iter().map(|keys| keys.as_primitive()).collect();
    let rows = rows.map(|(array, row)| own_keys[array].is_valid(row).then(|| (array, own_keys[array].value(row))));
    let first = dictionaries[0].values();
    if dictionaries.iter().all(|array| same(array.values(), first)) {
        return with_values(&cast(&rows.map(|row| Some(row?.1)).collect::<Int64Array>(), key_type)?, first);
    }
    let merged = MergedDictionaries::new(&dictionaries.iter().map(|array| array.values()).collect::<Vec<_>>())?;
    let keys: Int64Array = rows.map(|row| row.map(|(array, key)| merged.new_keys(array)[key as usize])).collect();
    let mut valid: Vec<i64> = keys.iter().flatten().collect();
    let values = merged.fit(&mut valid, key_type)?;
    let mut valid = valid.into_iter();
    with_values(
        &cast(&keys.iter().map(|key| key.and_then(|_| valid.next())).collect::<Int64Array>(), key_type)?,
        &values,
    )
}

/// A dictionary larger than this loses the values that a chunk does not use, or every chunk would repeat them.
pub const KEEP_UNUSED_BYTES: usize = 256 << 10;

/// How many values keys of this type can tell apart.
pub fn capacity(keys: &DataType) -> usize {
    let bits = 8 * keys.primitive_width().unwrap_or(8) - usize::from(keys.is_signed_integer());
    1 << bits.min(31)
}

/// Whether two arrays are the very same memory.
pub fn same(a: &ArrayRef, b: &ArrayRef) -> bool {
    std::sync::Arc::ptr_eq(a, b) || a.to_data().ptr_eq(&b.to_data())
}

/// Several dictionaries as one.
pub struct MergedDictionaries {
    /// Each distinct value once.
    pub values: ArrayRef,
    /// Where each value of each distinct dictionary went.
    new_keys: Vec<Vec<i64>>,
    /// Which of those each given dictionary is.
    which: Vec<usize>,
}

impl MergedDictionaries {
    /// Each distinct value once, in an order that agrees with every dictionary's own, if there is one.
    pub fn new(dictionaries: &[&ArrayRef]) -> Result<Self> {
        let mut distinct: Vec<ArrayRef> = Vec::new();
        let mut which = Vec::with_capacity(dictionaries.len());
        for &dictionary in dictionaries {
            if !distinct.last().is_some_and(|last| same(last, dictionary)) {
                distinct.push(dictionary.clone());
            }
            which.push(distinct.len() - 1);
        }
        let converter = RowConverter::new(vec![SortField::new(distinct[0].data_type().clone())])?;
        let rows = distinct.iter().map(|values| converter.convert_columns(std::slice::from_ref(values)));
        let rows = rows.collect::<Result<Vec<_>, _>>()?;

        let mut ids = HashMap::new();
        let mut sources = Vec::new();
        let mut sequences = Vec::new();
        for (dictionary, rows) in rows.iter().enumerate() {
            let sequence = rows.iter().enumerate().map(|(index, row)| {
                *ids.entry(row).or_insert_with(|| {
                    sources.push((dictionary, index));
                    sources.len() - 1
                })
            });
            sequences.push(sequence.collect::<Vec<usize>>());
        }
        let order = common_order(&sequences, sources.len());
        let mut ranks = vec![0; order.len()];
        order.iter().enumerate().for_each(|(rank, &id)| ranks[id] = rank as i64);
        let values = interleave(&distinct, &order.iter().map(|&id| sources[id]).collect::<Vec<_>>())?;
        let new_keys = sequences.iter().map(|sequence| sequence.iter().map(|&id| ranks[id]).collect()).collect();
        Ok(Self { values, new_keys, which })
    }

    /// The merged key for each key of the dictionary that was given at `index`.
    pub fn new_keys(&self, index: usize) -> &[i64] {
        &self.new_keys[self.which[index]]
    }

    /// The values, without those that `keys` do not use if they are too many, and `keys` changed to suit.
    pub fn fit(self, keys: &mut [i64], key_type: &DataType) -> Result<ArrayRef> {
        let count = self.values.len();
        if count <= capacity(key_type) && raw_bytes(&self.values, 0..count) <= KEEP_UNUSED_BYTES {
            return Ok(self.values);
        }
        let mut new_keys = vec![-1; count];
        keys.iter().for_each(|&key| new_keys[key as usize] = 0);
        let used: Vec<u64> = (0..count as u64).filter(|&key| new_keys[key as usize] == 0).collect();
        if used.len() > capacity(key_type) {
            let message = format!("{} distinct values are too many for a dictionary with {key_type} keys", used.len());
            return Err(Error::limit(message).with_hint("read fewer rows at a time, or give the column wider keys"));
        }
        used.iter().enumerate().for_each(|(new_key, &key)| new_keys[key as usize] = new_key as i64);
        keys.iter_mut().for_each(|key| *key = new_keys[*key as usize]);
        Ok(take(&self.values, &UInt64Array::from(used), None)?)
    }
}

/// A topological sort: the ids below `count`, each after all that come before it in any sequence. Ties and
/// contradictions go to the lower id.
fn common_order(sequences: &[Vec<usize>], count: usize) -> Vec<usize> {
    if sequences.iter().all(|sequence| sequence.is_sorted()) {
        return (0..count).collect();
    }
    let mut followers = vec![Vec::new(); count];
    let mut waiting = vec![0_usize; count];
    for pair in sequences.iter().flat_map(|sequence| sequence.windows(2)).filter(|pair| pair[0] != pair[1]) {
        followers[pair[0]].push(pair[1]);
        waiting[pair[1]] += 1;
    }
    let mut ready: BinaryHeap<_> = (0..count).filter(|&id| waiting[id] == 0).map(Reverse).collect();
    let mut placed = vec![false; count];
    let mut stuck = 0..count;
    let mut order = Vec::with_capacity(count);
    while let Some(id) = ready.pop().map(|Reverse(id)| id).or_else(|| stuck.next()) {
        if std::mem::replace(&mut placed[id], true) {
            continue;
        }
        order.push(id);
        for &follower in &followers[id] {
            waiting[follower] -= 1;
            if waiting[follower] == 0 {
                ready.push(Reverse(follower));
            }
        }
    }
    order
}

/// A dictionary array, once the keys are seen to be in range.
pub fn with_values(keys: &ArrayRef, values: &ArrayRef) -> Result<ArrayRef> {
    let data_type = DataType::Dictionary(Box::new(keys.data_type().clone()), Box::new(values.data_type().clone()));
    let builder = keys.to_data().into_builder().data_type(data_type).child_data(vec![values.to_data()]);
    builder.build().map(make_array).map_err(damaged)
}
