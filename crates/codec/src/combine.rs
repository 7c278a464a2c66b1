//! Putting rows of several arrays into one, where Arrow's own kernels would overflow or reorder a dictionary.
#![expect(clippy::cast_possible_truncation, reason = "keys index a dictionary that is in memory")]

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, make_array, new_empty_array};
use arrow::compute::{self, cast};
use arrow::datatypes::DataType;
use tatami_runtime::{Error, Result};

use crate::chunk::{ChunkDecoder, StoredPage, encode_chunk};
use crate::column::children;
use crate::column::dictionary::{MergedDictionaries, capacity, same, with_values};
use crate::options::{Compression, EncodeOptions};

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
            let runs = rows.chunk_by(|a, b| (a.0, a.1 + 1) == *b);
            recode(&runs.map(|run| arrays[run[0].0].slice(run[0].1, run.len())).collect::<Vec<_>>())
        }
        _ => Ok(compute::interleave(&borrowed(arrays), rows)?),
    }
}

fn borrowed(arrays: &[ArrayRef]) -> Vec<&dyn Array> {
    arrays.iter().map(AsRef::as_ref).collect()
}

fn holds(data_type: &DataType, test: fn(&DataType) -> bool) -> bool {
    test(data_type) || children(data_type).into_iter().any(|child| holds(child, test))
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

/// Encoding a chunk merges dictionaries wherever they are nested, so the rare types take that way round.
fn recode(parts: &[ArrayRef]) -> Result<ArrayRef> {
    let chunk = encode_chunk(parts, &EncodeOptions::new(Compression::Fast))?;
    let pages = chunk.pages.iter().map(|page| StoredPage { bytes: &page.bytes, rows: page.rows, selection: None });
    ChunkDecoder::new(parts[0].data_type(), &chunk.shared, usize::MAX)?
        .decode(&pages.collect::<Vec<_>>(), &|bytes| Ok(chunk.annex[bytes].to_vec()))
}

/// Tells when a row group must end so that each of its columns still fits one array.
///
/// Only narrow types run out: dictionaries with 8-bit or 16-bit keys, and run-end arrays with 16-bit ends.
#[derive(Default)]
pub struct ChunkFit {
    /// One for each narrow place in the schema, in the order that they are met.
    taken: Option<Vec<Taken>>,
}

enum Taken {
    Values { merged: ArrayRef, latest: ArrayRef, room: usize },
    Rows(usize),
}

impl ChunkFit {
    /// Whether a batch may join those admitted so far. The first always may.
    pub fn admit(&mut self, columns: &[ArrayRef]) -> Result<bool> {
        let mut wanted = Vec::new();
        columns.iter().for_each(|column| find_narrow(column, &mut wanted));
        for (before, now) in self.taken.iter().flatten().zip(&mut wanted) {
            let fits = match (before, now) {
                (Taken::Values { merged: so_far, latest: last, .. }, Taken::Values { merged, latest, room }) => {
                    *merged = if same(last, latest) {
                        so_far.clone()
                    } else {
                        MergedDictionaries::new(&[so_far, latest])?.values
                    };
                    merged.len() <= *room || same(last, latest)
                }
                (Taken::Rows(so_far), Taken::Rows(rows)) => {
                    *rows += so_far;
                    *rows <= i16::MAX as usize
                }
                _ => false,
            };
            if !fits {
                return Ok(false);
            }
        }
        self.taken = Some(wanted);
        Ok(true)
    }
}

fn is_narrow(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(keys, _) => capacity(keys) <= 1 << 16,
        DataType::RunEndEncoded(ends, _) => ends.data_type() == &DataType::Int16,
        _ => false,
    }
}

fn find_narrow(array: &ArrayRef, found: &mut Vec<Taken>) {
    if !holds(array.data_type(), is_narrow) {
        return;
    }
    if is_narrow(array.data_type()) {
        found.push(array.as_any_dictionary_opt().map_or(Taken::Rows(array.len()), |dictionary| Taken::Values {
            merged: dictionary.values().clone(),
            latest: dictionary.values().clone(),
            room: capacity(dictionary.keys().data_type()),
        }));
    }
    array.to_data().child_data().iter().for_each(|child| find_narrow(&make_array(child.clone()), found));
}
