//! A dataset as a table.

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, ScalarValue, Statistics};
use tatami_dataset::{Dataset, Scan};
use tatami_expr::Bounds;
use tatami_runtime::Result;
use tatami_storage::Location;

use super::{ReadRequest, ReadTask, TableRead, TableSource, WantedRows, position_columns};

/// A filter's share of the rows is estimated from this many stretches, of so many rows each. Both are rules of thumb.
const SAMPLES: u64 = 6;
const SAMPLE_ROWS: u64 = 512;

/// Under a filter, bounds are only estimates, and not worth opening more files than this for. A rule of thumb.
pub(super) const FILES_FOR_ESTIMATES: usize = 16;

impl TableSource for Dataset {
    fn schema(&self) -> SchemaRef {
        self.schema().clone()
    }

    fn hidden(&self) -> Vec<FieldRef> {
        position_columns(self.schema())
    }

    fn dataset(&self) -> Option<&Dataset> {
        Some(self)
    }

    fn locations(&self) -> Vec<Location> {
        self.fragments().iter().map(|fragment| fragment.location().clone()).collect()
    }

    fn statistics(&self, request: &ReadRequest, schema: &Schema) -> Result<Statistics> {
        let shape = request.settings.shape;
        let mut statistics = Statistics::new_unknown(schema);
        let is_whole = request.filter.is_none() && request.limit.is_none();
        let has_few_files = self.fragments().len() <= FILES_FOR_ESTIMATES;
        if (is_whole && shape.aggregates) || (has_few_files && (shape.aggregates || shape.joins)) {
            let describe = |field: &FieldRef| column_statistics(self, field);
            statistics.column_statistics = schema.fields().iter().map(describe).collect::<Result<_>>()?;
        }
        let rows = if request.filter.is_some() && shape.joins { estimate_rows(self, request)? } else { self.rows() };
        let rows = usize::try_from(rows).unwrap_or(usize::MAX).min(request.limit.unwrap_or(usize::MAX));
        statistics.num_rows = Precision::Exact(rows);
        Ok(if is_whole { statistics } else { statistics.to_inexact() })
    }

    fn read(&self, request: &ReadRequest) -> Result<TableRead> {
        let scan = filtered(self, request).columns(&request.columns).coded(&request.coded);
        let scan = match &request.rows {
            WantedRows::All => scan,
            WantedRows::Stretch(rows) => scan.rows(rows.clone()),
            WantedRows::Listed(rows) => {
                let dataset = self.with_resources(request.settings.resources.clone());
                let batches = dataset.take_batches(rows.clone(), self.projection(Some(&request.columns))?);
                return Ok(TableRead::of_batches(batches));
            }
        };
        let scan = match request.limit {
            Some(rows) => scan.limit(rows as u64),
            None => scan,
        };
        let (tasks, meter) = scan.tasks()?;
        let counters = move || {
            let stats = meter.stats();
            vec![
                ("files_scanned", stats.files_scanned),
                ("files_total", stats.files_total),
                ("groups_scanned", stats.groups_scanned),
                ("groups_total", stats.groups_total),
                ("pages_read", stats.pages_read),
                ("bytes_read", stats.bytes_read),
            ]
        };
        let tasks = tasks.map(|task| task.map(|task| Box::new(move || task.run()) as ReadTask));
        Ok(TableRead { tasks: Box::new(tasks), counters: Box::new(counters) })
    }
}

fn filtered(dataset: &Dataset, request: &ReadRequest) -> Scan {
    let scan = dataset.with_resources(request.settings.resources.clone()).scan();
    match &request.filter {
        Some(filter) => scan.filter(filter.clone()),
        None => scan,
    }
}

/// Which side of a join is held in memory depends on this, and a fixed guess would often choose the larger.
fn estimate_rows(dataset: &Dataset, request: &ReadRequest) -> Result<u64> {
    let scan = filtered(dataset, request);
    let rows = dataset.rows();
    if rows <= SAMPLES * SAMPLE_ROWS {
        return Ok(scan.count()?.max(1));
    }
    let starts = (0..SAMPLES).map(|sample| (rows - SAMPLE_ROWS) / (SAMPLES - 1) * sample);
    let passed: u64 = starts.map(|start| scan.clone().rows(start..start + SAMPLE_ROWS).count()).sum::<Result<_>>()?;
    Ok((rows * passed.max(1)).div_ceil(SAMPLES * SAMPLE_ROWS))
}

/// The bounds of a stored column over all files, deleted rows included.
pub(super) fn bounds(dataset: &Dataset, field: &Field) -> Result<Option<Bounds>> {
    let Ok(column) = dataset.schema().index_of(field.name()) else { return Ok(None) };
    let of_files = dataset.resources().map(dataset.fragments(), |fragment| fragment.bounds(column))?;
    let mut all = Bounds::default();
    of_files.iter().for_each(|bounds| all.merge(bounds));
    Ok(Some(all))
}

fn column_statistics(dataset: &Dataset, field: &Field) -> Result<ColumnStatistics> {
    let mut statistics = ColumnStatistics::new_unknown();
    let Some(bounds) = bounds(dataset, field)? else { return Ok(statistics) };
    let end = |array: ArrayRef| match ScalarValue::try_from_array(&array, 0) {
        Ok(value) if bounds.is_exact() && !value.is_null() && array.data_type() == field.data_type() => {
            // Bounds do not keep the sign of a zero.
            let is_float_zero = array.data_type().is_floating()
                && value.cast_to(&DataType::Float64).is_ok_and(|value| value == 0.0_f64.into());
            if is_float_zero { Precision::Inexact(value) } else { Precision::Exact(value) }
        }
        _ => Precision::Absent,
    };
    statistics.min_value = end(bounds.min_array(field.data_type())?);
    statistics.max_value = end(bounds.max_array(field.data_type())?);
    statistics.null_count = bounds.nulls().try_into().map_or(Precision::Absent, Precision::Exact);
    Ok(if bounds.rows() == dataset.rows() { statistics } else { statistics.to_inexact() })
}
