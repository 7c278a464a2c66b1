//! Splayed and partitioned tables.

use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use tatami_expr::{Bounds, ColumnPath, Evidence, Verdict};
use tatami_formats::splayed::SplayedTable;
use tatami_runtime::Result;
use tatami_storage::Location;

use super::input::{Filtered, places};
use super::{ReadRequest, ReadTask, TableRead, TableSource};

/// All that is known of a partition before it is opened: its value in the first column.
struct PartitionKey(Bounds);

impl Evidence for PartitionKey {
    fn bounds(&self, path: &ColumnPath) -> Option<Bounds> {
        (path.column == 0).then(|| self.0.clone())
    }
}

/// The partitions that the filter does not rule out.
fn partitions(table: &SplayedTable, request: &ReadRequest) -> Result<Vec<usize>> {
    let all = 0..table.folders().len();
    let (Some(keys), Some(filter)) = (table.partition_keys(), &request.filter) else { return Ok(all.collect()) };
    let predicate = filter.bind(table.schema())?;
    Ok(all
        .filter(|&partition| predicate.test(&PartitionKey(Bounds::of(&keys.slice(partition, 1)))) != Verdict::Never)
        .collect())
}

impl TableSource for SplayedTable {
    fn schema(&self) -> SchemaRef {
        self.schema().clone()
    }

    fn locations(&self) -> Vec<Location> {
        self.files().iter().map(|path| path.as_path().into()).collect()
    }

    fn statistics(&self, request: &ReadRequest, schema: &Schema) -> Result<Statistics> {
        let shape = request.settings.shape;
        let statistics = Statistics::new_unknown(schema);
        let is_whole = request.filter.is_none() && request.limit.is_none();
        if !(shape.joins || (is_whole && request.columns.is_empty())) {
            return Ok(statistics);
        }
        let rows = partitions(self, request)?.into_iter().map(|partition| self.rows(partition)).sum::<Result<_>>()?;
        Ok(statistics.with_num_rows(if is_whole { Precision::Exact(rows) } else { Precision::Inexact(rows) }))
    }

    fn read(&self, request: &ReadRequest) -> Result<TableRead> {
        let filtered = Filtered::new(&request.columns, request.filter.as_ref(), self.schema())?;
        let partitions = partitions(self, request)?;
        let counters =
            vec![("partitions_scanned", partitions.len() as u64), ("partitions_total", self.folders().len() as u64)];
        let tasks = self.pieces(partitions, places(&filtered.columns, self.schema())?, &request.settings.resources);
        let tasks = tasks.map(|task| task.map(|task| Box::new(|| Ok(vec![task()?])) as ReadTask));
        Ok(filtered.apply(TableRead { tasks: Box::new(tasks), counters: Box::new(move || counters.clone()) }))
    }
}
