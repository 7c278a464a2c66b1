//! Finds the blocked rows among those that an add brings.
//!
//! Most are caught as they stream by, so that their bytes are never stored. What cannot be judged then is judged at
//! the commit: copied files, rules that need the index or a column that the input lacks, and blocks that are newer
//! than the add.

use std::sync::Arc;

use arrow::array::{BooleanArray, BooleanBufferBuilder, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::Schema;
use roaring::{MultiOps, RoaringBitmap};
use tatami_dataset::KeyColumns;
use tatami_expr::Filter;
use tatami_runtime::{Error, Place, Result};

use crate::format::blocklist::BlockedKeys;
use crate::format::data_file::DataFile;
use crate::format::key_values::scan_keys;
use crate::read::snapshot::Snapshot;
use crate::store::collection::Collection;

/// A version's blocklist, ready to be applied to rows.
pub(crate) struct BlocklistFilter {
    rules: Vec<Filter>,
    /// The key, and the keys that are blocked.
    keys: Option<(String, BlockedKeys)>,
}

/// What is left of a batch.
pub(crate) struct AdmittedRows {
    pub rows: RecordBatch,
    /// Whether every rule could be applied.
    pub is_final: bool,
}

impl BlocklistFilter {
    pub fn of(snapshot: &Snapshot) -> Result<Self> {
        let collection: &Collection = snapshot.collection();
        let blocklist = &snapshot.state().extensions.blocklist;
        let keys = snapshot.key().map(str::to_owned).zip(blocklist.open_keys(collection)?);
        Ok(Self { rules: blocklist.rules(collection)?, keys })
    }

    /// `batch` has the table's columns, of which the input gave those in `given`.
    pub fn admit(&mut self, batch: RecordBatch, given: &Schema) -> Result<AdmittedRows> {
        let mut is_final = true;
        if self.rules.is_empty() && self.keys.is_none() {
            return Ok(AdmittedRows { rows: batch, is_final });
        }
        let mut is_admitted = BooleanBufferBuilder::new(batch.num_rows());
        is_admitted.append_n(batch.num_rows(), true);
        if let Some((key, blocked)) = &mut self.keys {
            for row in blocked.among(&KeyColumns::new(batch.schema_ref(), key)?.of_rows(&batch)?)? {
                is_admitted.set_bit(row, false);
            }
        }
        for rule in &self.rules {
            let predicate = rule.bind(batch.schema_ref()).map_err(|error| at_rule(error, rule))?;
            let is_given = |index: usize| given.index_of(batch.schema_ref().field(index).name()).is_ok();
            if rule.has_match() || !predicate.columns().into_iter().all(is_given) {
                is_final = false;
                continue;
            }
            for row in predicate.evaluate_batch(&batch)?.set_indices() {
                is_admitted.set_bit(row, false);
            }
        }
        let rows = filter_record_batch(&batch, &BooleanArray::new(is_admitted.finish(), None))?;
        Ok(AdmittedRows { rows, is_final })
    }

    /// The positions of the rows of one of `table`'s files, deleted or not, whose key is blocked.
    pub fn blocked_by_key(&mut self, table: &Snapshot, file: &Arc<DataFile>) -> Result<RoaringBitmap> {
        let mut found = RoaringBitmap::new();
        let Some((column, blocked)) = &mut self.keys else { return Ok(found) };
        let mut start = 0;
        for keys in scan_keys(&table.dataset_of(&[file.whole()], &table.collection().resources), column)? {
            let keys = keys?;
            found.extend(blocked.among(&keys)?.into_iter().map(|row| start + row as u32));
            start += keys.len() as u32;
        }
        Ok(found)
    }

    /// For each rule, the indexes of the columns that it may read, and the rows of `file` that pass it.
    pub fn blocked_by_rules(&self, table: &Snapshot, file: &Arc<DataFile>) -> Result<Vec<(Vec<usize>, RoaringBitmap)>> {
        let dataset = table.dataset_of(&[file.whole()], &table.collection().resources);
        let apply = |rule: &Filter| -> Result<_> {
            let mut columns = rule.bind(table.schema())?.columns();
            if rule.has_match() {
                columns = (0..table.schema().fields().len()).collect();
            }
            Ok((columns, dataset.scan().filter(rule.clone()).passing_positions()?.union()))
        };
        self.rules.iter().map(|rule| apply(rule).map_err(|error| at_rule(error, rule))).collect()
    }
}

fn at_rule(error: Error, rule: &Filter) -> Error {
    error.at(Place::other(format_args!("the blocked rule {:.80}", rule.to_string())))
}
