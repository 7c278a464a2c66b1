//! A splayed or partitioned table among the inputs.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use arrow::datatypes::SchemaRef;
use tatami_runtime::{Error, Resources, Result};
use tatami_storage::{Entry, Location, checksum};

use super::SplayedTable;
use crate::{ExternalTable, TableBatches};

struct SplayedInput {
    table: SplayedTable,
    location: Location,
}

impl SplayedTable {
    pub(crate) fn into_input(self, location: &Location) -> Arc<dyn ExternalTable> {
        Arc::new(SplayedInput { table: self, location: location.clone() })
    }
}

impl ExternalTable for SplayedInput {
    fn entry(&self) -> Result<Entry> {
        let mut size = 0;
        let mut modified = SystemTime::UNIX_EPOCH;
        let mut listing = Vec::new();
        for file in self.table.files() {
            let found = file.metadata().map_err(|error| Error::from(error).at(file.display()))?;
            size += found.len();
            modified = modified.max(found.modified()?);
            listing.extend(found.len().to_le_bytes());
            listing.extend(found.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos().to_le_bytes());
        }
        Ok(Entry {
            location: self.location.clone(),
            size,
            modified,
            etag: format!("{size:x}-{:x}", checksum(&listing)),
        })
    }

    fn schema(&self) -> SchemaRef {
        self.table.schema().clone()
    }

    fn read(&self, columns: &[usize], resources: &Resources) -> Result<TableBatches> {
        Ok(Box::new(self.table.read_within(columns.to_vec(), resources)))
    }
}
