//! Inputs in other formats, whose rows are filtered after they are read.

use arrow::array::BooleanArray;
use arrow::compute::filter_record_batch;
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use tatami_dataset::Projection;
use tatami_expr::{Filter, Predicate};
use tatami_runtime::Result;
use tatami_storage::Location;

use super::{ReadRequest, TableRead, TableSource, position_columns};
use crate::Input;

/// A guess that only has to tell the small side of a join from the large.
const BYTES_PER_ROW: u64 = 100;

/// The columns to read for a filter, and how to get from them to the columns that were asked for.
pub(super) struct Filtered {
    /// Those asked for, then those that only the filter needs.
    pub columns: Vec<String>,
    wanted: Vec<usize>,
    predicate: Option<Predicate>,
}

impl Filtered {
    pub fn new(wanted: &[String], filter: Option<&Filter>, schema: &Schema) -> Result<Self> {
        let needed = filter.iter().flat_map(|filter| filter.columns()).map(String::from);
        let columns: Vec<String> = wanted.iter().cloned().chain(needed.filter(|name| !wanted.contains(name))).collect();
        let read = schema.project(&places(&columns, schema)?)?;
        Ok(Self {
            predicate: filter.map(|filter| filter.bind(&read)).transpose()?,
            wanted: (0..wanted.len()).collect(),
            columns,
        })
    }

    pub fn apply(self, reading: TableRead) -> TableRead {
        let Some(predicate) = self.predicate else { return reading };
        reading.then(move |batch| {
            let passed = BooleanArray::new(predicate.evaluate_batch(&batch)?, None);
            Ok(filter_record_batch(&batch.project(&self.wanted)?, &passed)?)
        })
    }
}

pub(super) fn places(names: &[String], schema: &Schema) -> Result<Vec<usize>> {
    names.iter().map(|name| Ok(schema.index_of(name)?)).collect()
}

impl TableSource for Box<dyn Input> {
    fn schema(&self) -> SchemaRef {
        Input::schema(&**self)
    }

    fn hidden(&self) -> Vec<FieldRef> {
        position_columns(&TableSource::schema(self))
    }

    fn locations(&self) -> Vec<Location> {
        Input::locations(&**self)
    }

    fn statistics(&self, _: &ReadRequest, schema: &Schema) -> Result<Statistics> {
        let rows = (self.size() / BYTES_PER_ROW + 1).try_into().map_or(Precision::Absent, Precision::Inexact);
        Ok(Statistics::new_unknown(schema).with_num_rows(rows))
    }

    fn read(&self, request: &ReadRequest) -> Result<TableRead> {
        let filtered = Filtered::new(
            &request.columns,
            request.filter.as_ref(),
            Projection::everything(&TableSource::schema(self)).schema(),
        )?;
        let batches = Input::read(&**self, &filtered.columns)?;
        Ok(filtered.apply(TableRead::of_batches(batches)))
    }
}
