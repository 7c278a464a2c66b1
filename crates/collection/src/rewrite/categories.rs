//! Drops the values of Arrow dictionaries that no row uses. A file normally keeps them, but a purge must erase them.

use std::collections::HashSet;

use arrow::array::{ArrayData, ArrayRef, AsArray, BooleanArray, RecordBatch, UInt64Array, make_array};
use arrow::compute::{cast, filter, take, take_record_batch};
use arrow::datatypes::{DataType, UInt64Type};
use arrow::row::{RowConverter, SortField};
use tatami_dataset::Dataset;
use tatami_runtime::Result;

/// The values in a dataset's dictionaries, at any depth, by their hashes.
#[derive(Default)]
pub(crate) struct Categories {
    used: HashSet<blake3::Hash>,
    listed: HashSet<blake3::Hash>,
}

impl Categories {
    /// Reads only the columns that have dictionaries.
    pub fn of(dataset: &Dataset) -> Result<Self> {
        let mut found = Self::default();
        let fields = dataset.schema().fields();
        let has_any = |&index: &usize| has_dictionary(&ArrayData::new_empty(fields[index].data_type()));
        let indexes: Vec<usize> = (0..fields.len()).filter(has_any).collect();
        if indexes.is_empty() {
            return Ok(found);
        }
        for batch in dataset.scan().columns_at(&indexes).batches()? {
            map_dictionaries(&batch?, &mut |array| {
                let dictionary = array.as_any_dictionary();
                let hashes = hashes(dictionary.values())?;
                let codes = cast(dictionary.keys(), &DataType::UInt64)?;
                let mut is_used = vec![false; hashes.len()];
                for code in codes.as_primitive::<UInt64Type>().iter().flatten() {
                    is_used[code as usize] = true;
                }
                found.used.extend(hashes.iter().zip(is_used).filter(|(_, is_used)| *is_used).map(|(hash, _)| *hash));
                found.listed.extend(hashes);
                Ok(array)
            })?;
        }
        Ok(found)
    }

    pub fn has_unused(&self) -> bool {
        self.listed.len() > self.used.len()
    }

    /// The same rows of the dataset, with only the values that some row of it has. These keep their order.
    pub fn prune(&self, batch: RecordBatch) -> Result<RecordBatch> {
        if !self.has_unused() {
            return Ok(batch);
        }
        map_dictionaries(&batch, &mut |array| {
            let dictionary = array.as_any_dictionary();
            let kept: BooleanArray = hashes(dictionary.values())?.iter().map(|hash| self.used.contains(hash)).collect();
            // A kept value's new code is the number of kept values before it.
            let mut new_codes = Vec::with_capacity(kept.len());
            let mut kept_before = 0;
            for is_kept in kept.values() {
                new_codes.push(kept_before);
                kept_before += u64::from(is_kept);
            }
            let codes = take(&UInt64Array::from(new_codes), dictionary.keys(), None)?;
            let codes = cast(&codes, dictionary.keys().data_type())?.to_data().into_builder();
            let values = vec![filter(dictionary.values(), &kept)?.to_data()];
            Ok(make_array(codes.data_type(array.data_type().clone()).child_data(values).build()?))
        })
    }
}

fn has_dictionary(data: &ArrayData) -> bool {
    matches!(data.data_type(), DataType::Dictionary(..)) || data.child_data().iter().any(has_dictionary)
}

fn hashes(values: &ArrayRef) -> Result<Vec<blake3::Hash>> {
    let converter = RowConverter::new(vec![SortField::new(values.data_type().clone())])?;
    Ok(converter.convert_columns(std::slice::from_ref(values))?.iter().map(|row| blake3::hash(row.data())).collect())
}

type DictionaryChange<'a> = dyn FnMut(ArrayRef) -> Result<ArrayRef> + 'a;

fn map_dictionaries(batch: &RecordBatch, change: &mut DictionaryChange<'_>) -> Result<RecordBatch> {
    fn map(data: ArrayData, change: &mut DictionaryChange<'_>) -> Result<ArrayData> {
        match data.data_type() {
            DataType::Dictionary(..) => Ok(change(make_array(data))?.to_data()),
            _ if has_dictionary(&data) => {
                let children =
                    data.child_data().iter().map(|child| map(child.clone(), change)).collect::<Result<_>>()?;
                Ok(data.into_builder().child_data(children).build()?)
            }
            _ => Ok(data),
        }
    }
    // A copy, so that lists hold no items of other rows.
    let tight = take_record_batch(batch, &UInt64Array::from_iter_values(0..batch.num_rows() as u64))?;
    let columns = tight.columns().iter().map(|column| map(column.to_data(), change).map(make_array));
    Ok(RecordBatch::try_new(batch.schema(), columns.collect::<Result<_>>()?)?)
}
