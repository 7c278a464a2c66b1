//! Where `CREATE TABLE ... AS` keeps its rows: in memory, or past a share of it, in a scratch file.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{MemTable, TableProvider};
use datafusion::common::Statistics;
use tatami_dataset::{Dataset, FileWriter, Layout};
use tatami_file::Compression;
use tatami_runtime::{Error, Resources, Result};
use tatami_storage::Location;
use tempfile::TempDir;

use super::Answer;
use crate::Table;
use crate::error::FromEngine;
use crate::scan::{ReadRequest, TableRead, TableSource};

// Percentages of the memory budget, by rule of thumb.
const TABLE_SHARE: usize = 10;
const WRITER_SHARE: usize = 25;

pub(super) fn keep(mut rows: Answer, resources: &Resources) -> Result<Arc<dyn TableProvider>> {
    let schema = rows.schema().clone();
    let mut held = Vec::new();
    let mut bytes = 0;
    while bytes <= resources.share(TABLE_SHARE).memory {
        let Some(batch) = rows.next().transpose()? else {
            return Ok(Arc::new(MemTable::try_new(schema, vec![held]).ours()?));
        };
        bytes += batch.get_array_memory_size();
        held.push(batch);
    }
    let parent = resources.temp_dir.clone().unwrap_or_else(std::env::temp_dir);
    let folder =
        TempDir::with_prefix_in(".tatami-", &parent).map_err(|error| Error::from(error).at(parent.display()))?;
    let location = Location::from(&*folder.path().join("table.tatami"));
    let mut layout = Layout::default();
    layout.columns.compression = Compression::Fast;
    let mut writer = FileWriter::new(location.create(false)?, schema, &layout, &resources.share(WRITER_SHARE))?;
    for batch in held.into_iter().map(Ok).chain(rows) {
        writer.write(&batch?)?;
    }
    writer.commit()?;
    let scratch = Scratch { dataset: Dataset::of_file(&location, resources)?, _folder: folder };
    Ok(Arc::new(Table::new(Arc::new(scratch), location.to_string())))
}

/// A dataset that is deleted with its table.
struct Scratch {
    dataset: Dataset,
    _folder: TempDir,
}

impl TableSource for Scratch {
    fn schema(&self) -> SchemaRef {
        self.dataset.schema().clone()
    }

    fn locations(&self) -> Vec<Location> {
        self.dataset.locations()
    }

    fn statistics(&self, request: &ReadRequest, schema: &Schema) -> Result<Statistics> {
        self.dataset.statistics(request, schema)
    }

    fn read(&self, request: &ReadRequest) -> Result<TableRead> {
        self.dataset.read(request)
    }
}
