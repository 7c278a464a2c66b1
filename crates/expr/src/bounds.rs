//! The least and greatest value of some rows, and how many are null.

use arrow::array::{Array, ArrayRef, ByteView, GenericBinaryArray, OffsetSizeTrait};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, i256};
use serde::{Deserialize, Serialize};
use tatami_runtime::Result;

use crate::keys_to_array;
use crate::value::{
    ByteValues, Domain, Native, Type, TypeClass, ValueSlots, decode_ordinal, each_native, encode_ordinal, in_use,
};

/// Keys are cut to this length in [`Bounds::of`]. A bound this long or longer stands for every key that starts with it.
pub const BOUND_BYTES: usize = 64;

/// What is known of a column's values in some rows. It stays valid when the column is widened.
// Files and manifests store these fields, and those of `KeyRange`, in this order: see docs/format.md.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bounds {
    /// `None` if every row is null, or the type has no order.
    range: Option<KeyRange>,
    nulls: u64,
    rows: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct KeyRange {
    domain: Domain,
    min: Vec<u8>,
    max: Vec<u8>,
}

/// Cutting keeps order, though not strictly: a key within the true bounds is, once cut, within the cut ones.
fn cut(key: &[u8]) -> &[u8] {
    &key[..key.len().min(BOUND_BYTES)]
}

/// Whether `key` is above every key that the bound `max` stands for.
pub(crate) fn is_above(key: &[u8], max: &[u8]) -> bool {
    &key[..key.len().min(max.len().max(BOUND_BYTES))] > max
}

impl Bounds {
    /// The bounds of an array of any type. For one with no order they only count rows and nulls.
    pub fn of(array: &dyn Array) -> Self {
        Self { range: KeyRange::of(array), nulls: array.logical_null_count() as u64, rows: array.len() as u64 }
    }

    /// The bounds of a column that these rows lack.
    pub fn all_null(rows: u64) -> Self {
        Self { range: None, nulls: rows, rows }
    }

    /// Bounds from [`Keys`](crate::Keys) of `data_type`, each whole or cut to no less than [`BOUND_BYTES`].
    pub fn from_parts(data_type: &DataType, range: Option<(&[u8], &[u8])>, nulls: u64, rows: u64) -> Self {
        let range = Type::of(data_type).zip(range).map(|(of, (min, max))| KeyRange::new(of.domain, min, max));
        Self { range, nulls, rows }
    }

    /// The least and the greatest key, or [their starts](BOUND_BYTES).
    pub fn range(&self) -> Option<(&[u8], &[u8])> {
        self.range.as_ref().map(|range| (&*range.min, &*range.max))
    }

    /// How many rows are null.
    pub fn nulls(&self) -> u64 {
        self.nulls
    }

    /// How many rows there are, nulls included.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Whether the least and greatest value are known in full.
    pub fn is_exact(&self) -> bool {
        self.range().map_or(self.is_all_null(), |(min, max)| min.len().max(max.len()) < BOUND_BYTES)
    }

    /// Whether a row may have this key, which is of the type that the bounds were taken from.
    pub fn may_hold(&self, key: &[u8]) -> bool {
        self.range().map_or(!self.is_all_null(), |(min, max)| min <= key && !is_above(key, max))
    }

    /// Extends the bounds to cover the rows of `other` too.
    pub fn merge(&mut self, other: &Self) {
        if self.is_all_null() {
            self.range.clone_from(&other.range);
        } else if !other.is_all_null() {
            self.range = self.range.as_ref().zip(other.range.as_ref()).and_then(|(ours, theirs)| ours.union(theirs));
        }
        self.nulls = self.nulls.saturating_add(other.nulls);
        self.rows = self.rows.saturating_add(other.rows);
    }

    /// The least value as one row of `data_type` (of its values, for a dictionary); null if none is known.
    /// Unless [`Bounds::is_exact`], it may be only the start of the value.
    pub fn min_array(&self, data_type: &DataType) -> Result<ArrayRef> {
        self.end_as_array(data_type, |range| range.min)
    }

    /// The greatest value, as [`Bounds::min_array`] gives the least.
    pub fn max_array(&self, data_type: &DataType) -> Result<ArrayRef> {
        self.end_as_array(data_type, |range| range.max)
    }

    fn end_as_array(&self, data_type: &DataType, end: fn(KeyRange) -> Vec<u8>) -> Result<ArrayRef> {
        let Some(of) = Type::of(data_type) else { return Ok(arrow::array::new_null_array(data_type, 1)) };
        let mut key = self.range.as_ref().and_then(|range| range.widened(of.domain)).map(end);
        if let (Some(key), TypeClass::Text) = (&mut key, of.kind) {
            key.truncate(key.utf8_chunks().next().map_or(0, |chunk| chunk.valid().len()));
        }
        keys_to_array([key], data_type)
    }

    pub(crate) fn is_all_null(&self) -> bool {
        self.nulls >= self.rows
    }

    pub(crate) fn bytes(&self) -> Option<(&[u8], &[u8])> {
        self.range().filter(|_| self.range.as_ref().is_some_and(|range| range.domain == Domain::Bytes))
    }

    pub(crate) fn ordinals(&self, domain: Domain) -> Option<(i256, i256)> {
        self.range.as_ref()?.ordinals(domain)
    }
}

impl KeyRange {
    fn new(domain: Domain, min: &[u8], max: &[u8]) -> Self {
        Self { domain, min: min.to_vec(), max: max.to_vec() }
    }

    fn from_ordinals(domain: Domain, (min, max): (i256, i256)) -> Self {
        let mut range = Self { domain, min: Vec::new(), max: Vec::new() };
        encode_ordinal(min, &mut range.min);
        encode_ordinal(max, &mut range.max);
        range
    }

    fn of(array: &dyn Array) -> Option<Self> {
        let domain = Type::of(array.data_type())?.domain;
        let array = in_use(array).ok()?;
        let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        let valid = valid_runs(nulls.as_ref(), array.len());
        match ValueSlots::of(&array).ok()? {
            ValueSlots::Bytes(values) => byte_extremes(&values, valid).map(|(min, max)| Self::new(domain, min, max)),
            ValueSlots::Numbers(numbers) => {
                let ends = each_native!(numbers.data_type, T => extremes::<T>(numbers.buffer.typed_data(), valid));
                ends.map(|ends| Self::from_ordinals(domain, ends))
            }
        }
    }

    fn ordinals(&self, domain: Domain) -> Option<(i256, i256)> {
        let widen = |key| self.domain.widen(decode_ordinal(key)?, domain);
        widen(&self.min).zip(widen(&self.max))
    }

    fn widened(&self, domain: Domain) -> Option<Self> {
        if domain == self.domain {
            Some(self.clone())
        } else {
            Some(Self::from_ordinals(domain, self.ordinals(domain)?))
        }
    }

    fn union(&self, other: &Self) -> Option<Self> {
        let both_in = |domain| self.widened(domain).zip(other.widened(domain));
        let (ours, theirs) = both_in(self.domain).or_else(|| both_in(other.domain))?;
        let stands_for_ours = theirs.max.len() >= BOUND_BYTES && ours.max.starts_with(&theirs.max);
        let max = if stands_for_ours || is_above(&theirs.max, &ours.max) { theirs.max } else { ours.max };
        Some(Self { domain: ours.domain, min: ours.min.min(theirs.min), max })
    }
}

/// The start and end of each run of rows that are not null.
pub(crate) fn valid_runs(nulls: Option<&NullBuffer>, rows: usize) -> impl Iterator<Item = (usize, usize)> {
    nulls.into_iter().flat_map(NullBuffer::valid_slices).chain(nulls.is_none().then_some((0, rows)))
}

fn extremes<T: Native>(values: &[T], runs: impl Iterator<Item = (usize, usize)>) -> Option<(i256, i256)> {
    let (min, max) = runs.fold((T::GREATEST, T::LEAST), |ends, (start, end)| {
        values[start..end].iter().fold(ends, |(min, max), value| (min.min(value.rank()), max.max(value.rank())))
    });
    (min <= max).then(|| (T::ordinal_of_rank(min), T::ordinal_of_rank(max)))
}

fn byte_extremes(values: &ByteValues, runs: impl Iterator<Item = (usize, usize)>) -> Option<(&[u8], &[u8])> {
    fn head(word: u64, length: usize) -> (u64, usize) {
        (word & !u64::MAX.unbounded_shr(u32::try_from(8 * length).unwrap_or(u32::MAX)), length)
    }
    fn between_offsets<O: OffsetSizeTrait>(array: &GenericBinaryArray<O>, row: usize) -> Option<(u64, usize)> {
        let start = array.value_offsets()[row].as_usize();
        let end = array.value_offsets()[row + 1].as_usize();
        let word = u64::from_be_bytes(*array.value_data()[start..].first_chunk()?);
        Some(head(word, end - start))
    }
    match values {
        ByteValues::Short(array) => extremes_by_head(values, runs, 8, |row| between_offsets(array, row)),
        ByteValues::Long(array) => extremes_by_head(values, runs, 8, |row| between_offsets(array, row)),
        ByteValues::Views(array) => extremes_by_head(values, runs, 4, |row| {
            let view = ByteView::from(array.views()[row]);
            Some(head(u64::from(view.prefix.swap_bytes()) << 32, view.length as usize))
        }),
        ByteValues::Fixed(_) => extremes_by_head(values, runs, 0, |_| None),
    }
}

/// `head` gives a row's first `head_bytes` bytes, padded with zeros, and its length. They settle most comparisons.
#[inline]
fn extremes_by_head(
    values: &ByteValues,
    runs: impl Iterator<Item = (usize, usize)>,
    head_bytes: usize,
    head: impl Fn(usize) -> Option<(u64, usize)>,
) -> Option<(&[u8], &[u8])> {
    let mut runs = runs.filter(|(start, end)| start < end).peekable();
    let first = runs.peek()?.0;
    let [mut min, mut max] = [(cut(values.get(first)), head(first)); 2];
    for (start, end) in runs {
        for row in start..end {
            let ours = head(row);
            let is_within = ours.zip(min.1.zip(max.1)).is_some_and(|(ours, (min, max))| {
                let is_whole = ours.1 <= head_bytes;
                ((ours.0 > min.0) | (is_whole & (ours == min))) & ((ours.0 < max.0) | (is_whole & (ours == max)))
            });
            if !is_within {
                let key = cut(values.get(row));
                if key < min.0 {
                    min = (key, ours);
                } else if key > max.0 {
                    max = (key, ours);
                }
            }
        }
    }
    Some((min.0, max.0))
}
