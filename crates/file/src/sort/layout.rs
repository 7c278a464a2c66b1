//! The form in which rows are sorted: with no dictionaries, views or runs.
//!
//! Rows from many batches may hold more distinct values than a dictionary's keys can number, and a view would keep
//! the whole of its old batch alive.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, UInt64Array, make_array};
use arrow::compute::{CastOptions, cast_with_options, take, take_record_batch};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use arrow::row::{RowConverter, SortField};
use tatami_runtime::Result;

pub(super) struct WorkingTypes {
    given: SchemaRef,
    working: SchemaRef,
}

impl WorkingTypes {
    pub fn new(given: SchemaRef) -> Self {
        let working = Arc::new(Schema::new(given.fields().iter().map(working_field).collect::<Vec<_>>()));
        Self { given, working }
    }

    /// These rows, whose values take `bytes`. They are copied if they would keep much larger buffers alive.
    pub fn working(&self, batch: &RecordBatch, bytes: usize) -> Result<RecordBatch> {
        let mut columns = batch.columns().iter().zip(self.working.fields());
        if columns.all(|(column, field)| column.data_type() == field.data_type())
            && batch.get_array_memory_size() <= bytes + bytes / 4
        {
            return retype_batch(batch, &self.working);
        }
        let all_rows = UInt64Array::from_iter_values(0..batch.num_rows() as u64);
        retype_batch(&take_record_batch(batch, &all_rows)?, &self.working)
    }

    /// The rows in the given types: in several batches, if one dictionary cannot hold them.
    pub fn restore(&self, batch: &RecordBatch) -> Result<Vec<RecordBatch>> {
        retype_batch(batch, &self.given).map(|batch| vec![batch]).or_else(|error| {
            let half = batch.num_rows() as u64 / 2;
            let rows = batch.num_rows() as u64;
            if half == 0 {
                return Err(error);
            }
            let restore = |rows| self.restore(&take_record_batch(batch, &UInt64Array::from_iter_values(rows))?);
            Ok([restore(0..half)?, restore(half..rows)?].concat())
        })
    }
}

fn working_field(field: &FieldRef) -> FieldRef {
    Arc::new(Field::new(field.name(), working_type(field.data_type()), field.is_nullable()))
}

fn working_type(data_type: &DataType) -> DataType {
    use DataType as D;
    match data_type {
        D::Dictionary(_, values) => working_type(values),
        D::RunEndEncoded(_, values) => working_type(values.data_type()),
        D::Utf8View => D::LargeUtf8,
        D::BinaryView => D::LargeBinary,
        D::List(item) => D::List(working_field(item)),
        D::LargeList(item) => D::LargeList(working_field(item)),
        D::FixedSizeList(item, length) => D::FixedSizeList(working_field(item), *length),
        D::Map(entry, sorted) => D::Map(working_field(entry), *sorted),
        D::Struct(fields) => D::Struct(fields.iter().map(working_field).collect()),
        _ => data_type.clone(),
    }
}

fn retype_batch(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = batch.columns().iter().zip(schema.fields()).map(|(column, field)| retype(column, field.data_type()));
    Ok(RecordBatch::try_new(schema.clone(), columns.collect::<Result<_>>()?)?)
}

fn retype(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    use DataType as D;
    let children = match (array.data_type(), to) {
        (from, _) if from == to => return Ok(array.clone()),
        (D::Dictionary(_, values), _) => return retype(&cast(array, values)?, to),
        (D::RunEndEncoded(_, values), _) => return retype(&cast(array, values.data_type())?, to),
        (_, D::Dictionary(key, values)) => return dictionary(array, key, values),
        (_, D::List(child) | D::LargeList(child) | D::FixedSizeList(child, _) | D::Map(child, _)) => {
            std::slice::from_ref(child)
        }
        (_, D::Struct(fields)) => fields,
        _ => return cast(array, to),
    };
    let data = array.to_data();
    let retyped = data.child_data().iter().zip(children);
    let retyped = retyped.map(|(child, field)| Ok(retype(&make_array(child.clone()), field.data_type())?.to_data()));
    let retyped = retyped.collect::<Result<_>>()?;
    Ok(make_array(data.into_builder().data_type(to.clone()).child_data(retyped).build()?))
}

/// Arrow's cast to a dictionary does not take every type of value; its row format does, and keeps every bit.
fn dictionary(array: &ArrayRef, key: &DataType, values: &DataType) -> Result<ArrayRef> {
    let converter = RowConverter::new(vec![SortField::new(array.data_type().clone())])?;
    let rows = converter.convert_columns(std::slice::from_ref(array))?;
    let mut known = foldhash::HashMap::default();
    let mut firsts = Vec::new();
    let mut code_of = |row: usize| {
        *known.entry(rows.row(row)).or_insert_with(|| {
            firsts.push(row as u64);
            firsts.len() as u64 - 1
        })
    };
    let codes: UInt64Array = (0..array.len()).map(|row| array.is_valid(row).then(|| code_of(row))).collect();
    let keys = cast(&codes, key)?.to_data().into_builder();
    let entries = retype(&take(array, &UInt64Array::from(firsts), None)?, values)?.to_data();
    let data_type = DataType::Dictionary(key.clone().into(), values.clone().into());
    Ok(make_array(keys.data_type(data_type).child_data(vec![entries]).build()?))
}

fn cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}
