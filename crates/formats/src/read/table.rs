//! Tables that read themselves.

use std::iter;

use arrow::array::RecordBatch;
use tatami_runtime::{Resources, Result};

use super::{ReadContext, WorkUnits, units_of_batches};
use crate::ExternalTable;

/// The percentage of an input's memory for another crate's reader. The batches that it has given wait in the rest.
const TABLE_READER_SHARE: usize = 50;

pub(crate) fn batches(table: &dyn ExternalTable, size: u64, context: &ReadContext) -> Result<WorkUnits<RecordBatch>> {
    let resources = context.resources.clone();
    let quiet = Resources { progress: None, ..resources.share(TABLE_READER_SHARE) };
    let batches = table.read(&context.wanted_in(&table.schema()), &quiet)?;
    let report = iter::once_with(move || resources.advance(size)).filter_map(|()| None);
    Ok(units_of_batches(batches.chain(report)))
}
