//! Takes a batch apart into Parquet's columns, so that each can be encoded alone.
//!
//! A column is one leaf inside its lists and structs, with the other fields of those structs left out.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, FixedSizeListArray, GenericListArray, ListArray, MapArray, OffsetSizeTrait, RecordBatch,
    StructArray, make_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::take;
use arrow::datatypes::{ArrowNativeType, DataType, Field, FieldRef};
use arrow::row::{RowConverter, SortField};
use tatami_expr::{Keys, is_ordered};
use tatami_runtime::{Place, Result};

use super::schema::{MapIndexes, decoded_type, stored_type};
use crate::cell::cast_exactly;
use crate::logical::intervals_to_bytes;
use crate::nested::retyped;

/// A batch as Parquet's columns.
#[derive(Default)]
pub(super) struct LeafArrays {
    pub arrays: Vec<ArrayRef>,
    /// The maps in which a row has one key twice.
    pub repeating: MapIndexes,
    /// How many maps have been passed.
    maps: usize,
}

impl LeafArrays {
    pub fn of(batch: &RecordBatch) -> Result<Self> {
        let mut columns = Self::default();
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            let arrays = columns.split(array).map_err(|error| error.at(Place::column(field.name())))?;
            columns.arrays.extend(arrays);
        }
        Ok(columns)
    }

    fn split(&mut self, array: &ArrayRef) -> Result<Vec<ArrayRef>> {
        match array.data_type() {
            DataType::Dictionary(..) if decoded_type(array.data_type()).is_some() => {
                let dictionary = array.as_any_dictionary();
                self.split(&take(dictionary.values(), dictionary.keys(), None)?)
            }
            DataType::RunEndEncoded(_, values) => self.split(&cast_exactly(array, values.data_type())?),
            DataType::Struct(fields) => {
                let mut columns = Vec::new();
                for (field, child) in fields.iter().zip(array.as_struct().columns()) {
                    for column in self.split(child)? {
                        let fields = vec![field_of(field, &column)].into();
                        columns
                            .push(Arc::new(StructArray::try_new(fields, vec![column], array.nulls().cloned())?) as _);
                    }
                }
                Ok(columns)
            }
            DataType::List(item) => self.split_list(item, array.as_list::<i32>()),
            DataType::LargeList(item) => self.split_list(item, array.as_list::<i64>()),
            DataType::ListView(item) | DataType::LargeListView(item) => {
                self.split(&cast_exactly(array, &DataType::LargeList(item.clone()))?)
            }
            DataType::FixedSizeList(item, width) => {
                let wrap = |items: ArrayRef| {
                    let item = field_of(item, &items);
                    let nulls = array.nulls().cloned();
                    Ok(Arc::new(FixedSizeListArray::try_new_with_length(item, *width, items, nulls, array.len())?) as _)
                };
                self.split(array.as_fixed_size_list().values())?.into_iter().map(wrap).collect()
            }
            DataType::Map(entries, _) => {
                let map = array.as_map();
                if has_repeated_key(map)? {
                    self.repeating.insert(self.maps);
                }
                self.maps += 1;
                let items = Arc::new(map.entries().clone());
                let list = ListArray::try_new(entries.clone(), map.offsets().clone(), items, map.nulls().cloned())?;
                self.split_list(entries, &list)
            }
            DataType::Interval(_) => Ok(vec![Arc::new(intervals_to_bytes(array)?)]),
            leaf => match stored_type(leaf) {
                stored if stored == *leaf => Ok(vec![array.clone()]),
                stored => Ok(vec![cast_exactly(array, &stored)?]),
            },
        }
    }

    fn split_list<O: OffsetSizeTrait>(&mut self, item: &Field, list: &GenericListArray<O>) -> Result<Vec<ArrayRef>> {
        // A slice of a list still holds the items of all rows.
        let used = span(list.offsets());
        let offsets = match used.start {
            0 => list.offsets().clone(),
            _ => OffsetBuffer::from_lengths(list.offsets().lengths()),
        };
        let wrap = |items: ArrayRef| {
            let item = field_of(item, &items);
            Ok(Arc::new(GenericListArray::try_new(item, offsets.clone(), items, list.nulls().cloned())?) as _)
        };
        self.split(&list.values().slice(used.start, used.len()))?.into_iter().map(wrap).collect()
    }
}

fn field_of(field: &Field, array: &ArrayRef) -> FieldRef {
    retyped(field, array.data_type().clone())
}

fn span<O: ArrowNativeType>(offsets: &[O]) -> Range<usize> {
    offsets[0].as_usize()..offsets[offsets.len() - 1].as_usize()
}

fn has_repeated_key(map: &MapArray) -> Result<bool> {
    let used = span(map.offsets());
    let mut keys = map.keys().slice(used.start, used.len());
    if !is_ordered(keys.data_type()) {
        let converter = RowConverter::new(vec![SortField::new(keys.data_type().clone())])?;
        keys = make_array(converter.convert_columns(&[keys])?.try_into_binary()?.into_data());
    }
    let keys = Keys::of(&keys)?;
    let mut of_row = Vec::new();
    for row in (0..map.len()).filter(|&row| map.is_valid(row)) {
        let entries = span(&map.offsets()[row..row + 2]);
        of_row.clear();
        // With the length first, most comparisons end there.
        of_row.extend(entries.filter_map(|entry| keys.get(entry - used.start)).map(|key| (key.len(), key)));
        of_row.sort_unstable();
        if of_row.windows(2).any(|pair| pair[0] == pair[1]) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The leaf of a column.
pub(super) fn leaf_of(column: &ArrayRef) -> &ArrayRef {
    match column.data_type() {
        DataType::Struct(_) => leaf_of(column.as_struct().column(0)),
        DataType::List(_) => leaf_of(column.as_list::<i32>().values()),
        DataType::LargeList(_) => leaf_of(column.as_list::<i64>().values()),
        DataType::FixedSizeList(..) => leaf_of(column.as_fixed_size_list().values()),
        _ => column,
    }
}
