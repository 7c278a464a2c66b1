//! How many matches have each value of a column.

use std::cmp::Reverse;
use std::io::Cursor;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, RecordBatch, StringArray, UInt32Array};
use arrow::compute::{cast, concat_batches, take};
use arrow::datatypes::{DataType, Field, Schema};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use tatami_runtime::Result;

use super::codes::CodeWriter;
use crate::Dataset;
use crate::search::matches::Matches;
use crate::wire::unreadable;

/// With fewer matches than one for so many values, sorting their codes is quicker than clearing and reading a counter for
/// each value. A rule of thumb.
const VALUES_PER_MATCH: usize = 32;

/// The most frequent values of a column among the matches, most frequent first, and on a tie the lesser value first.
#[derive(Clone, Debug)]
pub struct Facet {
    /// The column's name.
    pub column: String,
    /// The values. Null is one too. For a column of lists, they are its elements.
    pub values: ArrayRef,
    /// How many matches have each.
    pub counts: Vec<u64>,
}

impl PartialEq for Facet {
    fn eq(&self, other: &Self) -> bool {
        self.column == other.column && *self.values == *other.values && self.counts == other.counts
    }
}

impl Facet {
    /// A row for each value: `column`, `value` and `count`.
    pub fn to_batch(&self) -> Result<RecordBatch> {
        let fields =
            [("column", DataType::Utf8), ("value", self.values.data_type().clone()), ("count", DataType::Int64)];
        let fields = fields.map(|(name, data_type)| Field::new(name, data_type, name == "value"));
        let names = StringArray::new_repeated(&self.column, self.counts.len());
        let counts = Int64Array::from_iter_values(self.counts.iter().map(|count| count.cast_signed()));
        Ok(RecordBatch::try_new(
            Schema::new(fields.to_vec()).into(),
            vec![Arc::new(names), self.values.clone(), Arc::new(counts)],
        )?)
    }

    /// The rows of several facets as one table. If their values differ in type, all become text.
    pub fn to_table(facets: &[Self]) -> Result<RecordBatch> {
        let none = [Self { column: String::new(), values: Arc::new(StringArray::new_null(0)), counts: Vec::new() }];
        let facets = if facets.is_empty() { &none } else { facets };
        let first = facets[0].values.data_type();
        let data_type =
            if facets.iter().all(|facet| facet.values.data_type() == first) { first } else { &DataType::Utf8 };
        let as_batch = |facet: &Self| Self { values: cast(&facet.values, data_type)?, ..facet.clone() }.to_batch();
        let batches = facets.iter().map(as_batch).collect::<Result<Vec<_>>>()?;
        Ok(concat_batches(batches[0].schema_ref(), &batches)?)
    }
}

/// The count of every value that some match has.
pub(in crate::search) struct ValueCounts {
    /// Ascending, with null last. There may be more than are counted.
    values: ArrayRef,
    /// The ascending indexes of those that are, and their counts.
    counts: Vec<(u32, u64)>,
}

impl Dataset {
    pub(in crate::search) fn count_values(&self, column: &str, matches: &Matches) -> Result<ValueCounts> {
        let codes = self.codes(column, matches)?;
        let values = codes.values.len();
        let mut listed = Vec::new();
        let mut counters = Vec::<u64>::new();
        let mut batch = Vec::new();
        matches.for_each(&mut |first_row, rows| {
            codes.gather(first_row, rows, &mut batch);
            if counters.is_empty() {
                listed.append(&mut batch);
                if listed.len() * VALUES_PER_MATCH < values {
                    return Ok(());
                }
                counters = vec![0; values];
                batch = std::mem::take(&mut listed);
            }
            batch.iter().for_each(|&code| counters[code as usize] += 1);
            Ok(())
        })?;
        listed.sort_unstable();
        let of_listed = listed.chunk_by(|a, b| a == b).map(|same| (same[0], same.len() as u64));
        let counts = of_listed.chain((0..).zip(counters).filter(|&(_, count)| count > 0)).collect();
        Ok(ValueCounts { values: codes.values.clone(), counts })
    }
}

impl ValueCounts {
    /// The `k` most frequent.
    pub fn most_frequent(mut self, column: &str, k: usize) -> Result<Facet> {
        let order = |&(index, count): &(u32, u64)| (Reverse(count), index);
        if k < self.counts.len() {
            self.counts.select_nth_unstable_by_key(k, order);
            self.counts.truncate(k);
        }
        self.counts.sort_unstable_by_key(order);
        self.into_facet(column)
    }

    /// All, in the order of their values.
    pub fn into_facet(self, column: &str) -> Result<Facet> {
        let (indexes, counts): (Vec<u32>, Vec<u64>) = self.counts.into_iter().unzip();
        Ok(Facet { column: column.to_owned(), values: take(&self.values, &UInt32Array::from(indexes), None)?, counts })
    }

    /// For another machine: the values as an Arrow stream, and their counts.
    pub fn into_message(self) -> Result<(Vec<u8>, Vec<u64>)> {
        let Facet { values, counts, .. } = self.into_facet("")?;
        let batch = RecordBatch::try_from_iter_with_nullable([("value", values, true)])?;
        let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        writer.write(&batch)?;
        Ok((writer.into_inner()?, counts))
    }

    /// The sums of what several machines counted of a column of this type.
    pub fn sum<'a>(column: &DataType, messages: impl Iterator<Item = &'a (Vec<u8>, Vec<u64>)>) -> Result<Self> {
        let mut writer = CodeWriter::new(super::codes::coded_type(column))?;
        let mut all_counts = Vec::new();
        for (values, counts) in messages {
            match StreamReader::try_new(Cursor::new(values), None)?.next().transpose()? {
                Some(batch) if batch.num_columns() == 1 && batch.num_rows() == counts.len() => {
                    writer.push(batch.column(0))?
                }
                _ => return Err(unreadable("its values are not those that it counts")),
            }
            all_counts.extend(counts);
        }
        // Then no sum of some of them overflows either, here or in a histogram.
        if all_counts.iter().try_fold(0, |total: u64, &&count| total.checked_add(count)).is_none() {
            return Err(unreadable("it counts more rows than there can be"));
        }
        let codes = writer.finish_for_all(std::iter::empty(), all_counts.len())?;
        let mut of_each = Vec::new();
        codes.gather(0, &Vec::from_iter(0..all_counts.len() as u32), &mut of_each);
        let mut sums = vec![0_u64; codes.values.len()];
        for (code, &count) in of_each.into_iter().zip(all_counts) {
            sums[code as usize] += count;
        }
        Ok(Self { values: codes.values, counts: (0..).zip(sums).filter(|&(_, count)| count > 0).collect() })
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::Int64Array;

    use super::*;

    #[test]
    fn counts_from_other_machines_are_summed_unless_they_overflow() {
        let sum = |first: u64| {
            let values = std::sync::Arc::new(Int64Array::from(vec![1, 2]));
            let message = ValueCounts { values, counts: vec![(0, first), (1, 1)] }.into_message().unwrap();
            ValueCounts::sum(&DataType::Int64, [&message, &message].into_iter()).map(|sums| sums.counts)
        };
        assert_eq!(sum(3).unwrap(), [(0, 6), (1, 2)]);
        assert!(sum(u64::MAX / 2).unwrap_err().message().contains("more rows than there can be"));
    }
}
