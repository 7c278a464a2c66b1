//! Files that carry types of their own, and disagree on a column's in a way that only its values can resolve.
//!
//! pandas writes a column with no values as floats, and Spark as integers, whatever the other files hold. pandas writes
//! timestamps in nanoseconds, which end in 2262, before the 9999-12-31 that stands for "never" in many tables.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use foldhash::HashMap;
use tatami_expr::schema::{RowChange, common_type, conform_array, restate};
use tatami_runtime::{Resources, Result};

use super::schema::SurveyExtent;
use super::{InputFile, InputFormat, schedule};
use crate::read::{self, ReadContext};

/// Changes the types in the files' `schemas` to those that their values need. Returns `false` if the types stay a guess
/// until a survey of [`SurveyExtent::Whole`].
pub(super) fn reconcile(
    files: &[InputFile],
    schemas: &mut [SchemaRef],
    context: &ReadContext,
    extent: SurveyExtent,
) -> Result<bool> {
    let mut is_final = true;
    for (name, types) in disputed(schemas, context) {
        let common = types.iter().try_fold(DataType::Null, |common, next| common_type(&common, next));
        let has_floats_and_others = types.iter().any(DataType::is_floating) && !types.iter().all(DataType::is_floating);
        let mut column = DisputedColumn { name: &name, files, schemas, context };
        match common {
            Some(DataType::Timestamp(TimeUnit::Nanosecond, _)) if extent == SurveyExtent::Start => is_final = false,
            Some(nanoseconds @ DataType::Timestamp(TimeUnit::Nanosecond, _)) => column.keep_far_dates(&nanoseconds)?,
            Some(_) if !has_floats_and_others => {}
            _ => column.untype_where_empty()?,
        }
    }
    Ok(is_final)
}

/// The columns that have several types, among the files and the table that they will join.
fn disputed(schemas: &[SchemaRef], context: &ReadContext) -> Vec<(String, Vec<DataType>)> {
    let mut types: HashMap<&String, Vec<&DataType>> = HashMap::default();
    for same in schemas.chunk_by(|a, b| a.fields() == b.fields()) {
        for field in same[0].fields().iter().filter(|field| !field.data_type().is_null()) {
            let expected = || context.expected(field.name()).map(|expected| expected.data_type()).into_iter().collect();
            let known = types.entry(field.name()).or_insert_with(expected);
            if !known.contains(&field.data_type()) {
                known.push(field.data_type());
            }
        }
    }
    let disputed = types.into_iter().filter(|(name, types)| types.len() > 1 && context.declared(name).is_none());
    disputed.map(|(name, types)| (name.clone(), types.into_iter().cloned().collect())).collect()
}

/// A column whose type differs from file to file.
struct DisputedColumn<'a> {
    name: &'a str,
    files: &'a [InputFile],
    schemas: &'a mut [SchemaRef],
    context: &'a ReadContext,
}

impl DisputedColumn<'_> {
    fn untype_where_empty(&mut self) -> Result<()> {
        let has_values = self.test(|_| true, |array| array.logical_null_count() < array.len())?;
        for (place, _) in has_values.into_iter().filter(|(_, has_values)| !has_values) {
            self.retype(place, &DataType::Null);
        }
        Ok(())
    }

    /// If some value is out of reach of `nanoseconds`, all files are read in microseconds.
    fn keep_far_dates(&mut self, nanoseconds: &DataType) -> Result<()> {
        let is_nanoseconds = |data_type: &DataType| matches!(data_type, DataType::Timestamp(TimeUnit::Nanosecond, _));
        let is_far = self.test(|own| !is_nanoseconds(own), |array| conform_array(array, nanoseconds).is_err())?;
        if is_far.iter().any(|(_, is_far)| *is_far) {
            for place in 0..self.files.len() {
                if let Some(DataType::Timestamp(TimeUnit::Nanosecond, zone)) = self.type_in(place).cloned() {
                    self.retype(place, &DataType::Timestamp(TimeUnit::Microsecond, zone));
                }
            }
        }
        Ok(())
    }

    fn type_in(&self, place: usize) -> Option<&DataType> {
        self.schemas[place].column_with_name(self.name).map(|(_, field)| field.data_type())
    }

    fn retype(&mut self, place: usize, data_type: &DataType) {
        let schema = &self.schemas[place];
        let retype = |field: &Field| match field.name() == self.name {
            true => Field::new(self.name, data_type.clone(), field.is_nullable() || data_type.is_null()),
            false => field.clone(),
        };
        let fields: Vec<Field> = schema.fields().iter().map(|field| retype(field)).collect();
        self.schemas[place] = Arc::new(restate(schema, fields, RowChange::Same));
    }

    /// For each file with types of its own, where the column's `is_candidate`: its place, and whether any of the column's
    /// batches `passes`.
    fn test(
        &self,
        is_candidate: impl Fn(&DataType) -> bool,
        passes: impl Fn(&ArrayRef) -> bool + Sync,
    ) -> Result<Vec<(usize, bool)>> {
        let wanted = Schema::new(vec![Field::new(self.name, DataType::Null, true)]);
        let mut context = self.context.for_reading(&wanted, true);
        context.resources = Resources { progress: None, ..context.resources };
        let places: Vec<usize> =
            (0..self.files.len()).filter(|&place| self.type_in(place).is_some_and(&is_candidate)).collect();
        let test = |file: &InputFile| -> Result<Option<bool>> {
            let context = context.for_file(&file.entry.location);
            let units = match (&file.table, file.format) {
                (Some(table), _) => read::table::batches(table.as_ref(), file.entry.size, &context)?,
                (_, Some(InputFormat::Parquet)) => read::parquet::batches(file.source()?, &context)?,
                (_, Some(InputFormat::Arrow)) => read::ipc::batches(file.source()?, &context)?,
                _ => return Ok(None),
            };
            for unit in units {
                for piece in unit? {
                    context.resources.cancel.check()?;
                    if piece?.value.column_by_name(self.name).is_some_and(&passes) {
                        return Ok(Some(true));
                    }
                }
            }
            Ok(Some(false))
        };
        let results = schedule::for_opening(self.files, &context.resources).map(places, |place| {
            let file = &self.files[place];
            Ok(test(file).map_err(|error| error.at(&file.entry.location))?.map(|passed| (place, passed)))
        })?;
        Ok(results.into_iter().flatten().collect())
    }
}
