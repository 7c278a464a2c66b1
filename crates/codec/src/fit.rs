//! Ending a row group before a column outgrows a narrow type.

use arrow::array::{Array, ArrayRef, AsArray, make_array};
use arrow::datatypes::DataType;
use tatami_runtime::Result;

use crate::chunk::combine::{MergedDictionaries, capacity, same};
use crate::types::holds;

/// Tells when a row group must end so that each of its columns still fits one array.
///
/// Only narrow types run out: dictionaries with 8-bit or 16-bit keys, and run-end arrays with 16-bit ends.
#[derive(Default)]
pub struct ChunkFit {
    /// One for each narrow type in the schema, in the order that they are met.
    taken: Option<Vec<NarrowUse>>,
}

/// How much of one narrow type has been used.
enum NarrowUse {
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
                (
                    NarrowUse::Values { merged: so_far, latest: last, .. },
                    NarrowUse::Values { merged, latest, room },
                ) => {
                    *merged = if same(last, latest) {
                        so_far.clone()
                    } else {
                        MergedDictionaries::new(&[so_far, latest])?.values
                    };
                    merged.len() <= *room || same(last, latest)
                }
                (NarrowUse::Rows(so_far), NarrowUse::Rows(rows)) => {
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

fn find_narrow(array: &ArrayRef, found: &mut Vec<NarrowUse>) {
    if !holds(array.data_type(), is_narrow) {
        return;
    }
    if is_narrow(array.data_type()) {
        found.push(match array.as_any_dictionary_opt() {
            Some(dictionary) => NarrowUse::Values {
                merged: dictionary.values().clone(),
                latest: dictionary.values().clone(),
                room: capacity(dictionary.keys().data_type()),
            },
            None => NarrowUse::Rows(array.len()),
        });
    }
    array.to_data().child_data().iter().for_each(|child| find_narrow(&make_array(child.clone()), found));
}
