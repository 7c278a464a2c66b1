//! `match('query')`, which is a boolean column of each indexed table.
//!
//! In a condition that is pushed down it becomes part of the filter, and is never read as a column.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::UInt64Type;
use tatami_dataset::{Dataset, ROW_COLUMN};
use tatami_runtime::{Error, Result};

use super::{ReadRequest, TableRead, TableSource};

pub(crate) fn column_of_query(query: &str) -> String {
    format!("match('{query}')")
}

pub(crate) fn query_of_column(name: &str) -> Option<&str> {
    name.strip_prefix("match('")?.strip_suffix("')")
}

/// Reads a request, some of whose columns may be `match()` calls.
pub(super) fn read(source: &dyn TableSource, request: &ReadRequest) -> Result<TableRead> {
    let query_of = |name| query_of_column(name).filter(|_| source.schema().index_of(name).is_err());
    let queries: Vec<Option<&str>> = request.columns.iter().map(|name| query_of(name)).collect();
    let Some(dataset) = source.dataset().filter(|_| queries.iter().any(Option::is_some)) else {
        return source.read(request);
    };
    let dataset = dataset.with_resources(request.settings.resources.clone());
    let sets = queries
        .iter()
        .map(|query| query.map(|query| rows_found(&dataset, query)).transpose())
        .collect::<Result<Vec<_>>>()?;
    let read_for = |(name, query): (&String, &Option<&str>)| query.map_or(name.as_str(), |_| ROW_COLUMN).to_owned();
    let columns = request.columns.iter().zip(&queries).map(read_for).collect();
    Ok(source.read(&ReadRequest { columns, ..request.clone() })?.then(move |batch| {
        let column = |(read, set): (&ArrayRef, &Option<BooleanBuffer>)| match set {
            Some(set) => Arc::new(BooleanArray::new(row_numbers(read).map(|row| set.value(row)).collect(), None)),
            None => read.clone(),
        };
        Ok(RecordBatch::try_from_iter(batch.columns().iter().zip(&sets).map(|pair| ("", column(pair))))?)
    }))
}

fn rows_found(dataset: &Dataset, query: &str) -> Result<BooleanBuffer> {
    if dataset.schema().index_of(ROW_COLUMN).is_ok() {
        return Err(Error::usage(
            "in a table with a _row column of its own, match() must be a plain condition of WHERE",
        ));
    }
    let mut found = BooleanBufferBuilder::new(0);
    found.resize(dataset.rows().try_into().map_err(Error::limit)?);
    for batch in dataset.scan().columns([ROW_COLUMN]).filter(tatami_expr::matches(query)).batches()? {
        row_numbers(batch?.column(0)).for_each(|row| found.set_bit(row, true));
    }
    Ok(found.finish())
}

#[expect(clippy::cast_possible_truncation, reason = "the number of rows was checked to fit")]
fn row_numbers(column: &ArrayRef) -> impl Iterator<Item = usize> {
    column.as_primitive::<UInt64Type>().values().iter().map(|&row| row as usize)
}
