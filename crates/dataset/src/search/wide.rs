//! Hits in one batch, even if they come from many dictionaries that narrow keys could not number together.

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, FieldRef, Schema};
use tatami_expr::schema::conform_array;
use tatami_file::concat;
use tatami_runtime::{ErrorKind, Result};

use crate::take::combine;
use crate::{Dataset, Projection};

impl Dataset {
    /// Like [`Dataset::take_columns`], but dictionaries have keys of 32 bits or more.
    pub(super) fn take_with_wide_keys(&self, rows: &[u64], mut projection: Projection) -> Result<RecordBatch> {
        if !projection.schema.flattened_fields().iter().any(|field| is_narrow(field.data_type())) {
            return self.take_columns(rows, &projection);
        }
        let fields: Vec<_> = projection.schema.fields().iter().map(with_wide_keys).collect();
        projection.schema = Schema::new(fields).into();
        self.take_in_parts(rows, &projection)
    }

    /// A file gives its rows in its own types, so it may only be able to give a few at a time.
    fn take_in_parts(&self, rows: &[u64], projection: &Projection) -> Result<RecordBatch> {
        match self.take_columns(rows, projection) {
            Err(error) if error.kind() == ErrorKind::Limit && rows.len() > 1 => {
                let (first, second) = rows.split_at(rows.len() / 2);
                combine(&[self.take_in_parts(first, projection)?, self.take_in_parts(second, projection)?], concat)
            }
            taken => taken,
        }
    }
}

/// The same rows, in which dictionaries have keys of 32 bits or more.
pub(super) fn widened(batch: &RecordBatch) -> Result<RecordBatch> {
    let fields: Vec<_> = batch.schema_ref().fields().iter().map(with_wide_keys).collect();
    let arrays = batch.columns().iter().zip(&fields).map(|(array, field)| conform_array(array, field.data_type()));
    let arrays = arrays.collect::<Result<_>>()?;
    Ok(RecordBatch::try_new(Schema::new(fields).into(), arrays)?)
}

fn is_narrow(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Dictionary(key, _) if key.primitive_width() < Some(size_of::<i32>()))
}

/// The same field, with keys of 32 bits or more in each dictionary that it holds.
pub fn with_wide_keys(field: &FieldRef) -> FieldRef {
    use DataType as D;
    let data_type = match field.data_type() {
        narrow @ D::Dictionary(_, values) if is_narrow(narrow) => D::Dictionary(D::Int32.into(), values.clone()),
        D::Struct(fields) => D::Struct(fields.iter().map(with_wide_keys).collect()),
        D::List(item) => D::List(with_wide_keys(item)),
        D::LargeList(item) => D::LargeList(with_wide_keys(item)),
        D::FixedSizeList(item, size) => D::FixedSizeList(with_wide_keys(item), *size),
        D::Map(entry, sorted) => D::Map(with_wide_keys(entry), *sorted),
        _ => return field.clone(),
    };
    field.as_ref().clone().with_data_type(data_type).into()
}
