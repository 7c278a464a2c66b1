//! A fragment's columns as the text that an index without positions checks phrases against.

use arrow::array::RecordBatch;
use tatami_runtime::{Error, Resources, Result};
use tatami_search::{IndexSpec, StoredText, TextRows};

use super::{Fragment, StoredColumn};
use crate::text::{BatchText, column_of_field, is_in_list};

impl Fragment {
    /// The column of a field in which the index has found words.
    fn indexed_column(&self, spec: &IndexSpec, field: usize) -> Result<StoredColumn<'_>> {
        let name = &spec.fields[field].name;
        let stored = column_of_field(self.table.arrow(), name).map(|column| self.stored(column)).transpose()?;
        let missing = || Error::corrupt(format_args!("its index has words in {name:?}, which it does not store"));
        stored.flatten().ok_or_else(|| missing().at(self.location()))
    }
}

impl StoredText for Fragment {
    fn read(&self, spec: &IndexSpec, field: usize, rows: &[u32], resources: &Resources) -> Result<Box<dyn TextRows>> {
        let column = self.indexed_column(spec, field)?;
        let rows: Vec<u64> = rows.iter().map(|&row| row.into()).collect();
        let values = column.reader.take(&rows, &[column.index], resources)?.column(0).clone();
        // The file may have the column under an earlier name.
        let batch = RecordBatch::try_from_iter([(self.table.arrow().field(column.in_table).name(), values)])?;
        Ok(Box::new(BatchText::new(&batch, spec)?))
    }

    fn neighbours(&self, spec: &IndexSpec, field: usize, rows: &[u32]) -> Result<Vec<u32>> {
        let column = self.indexed_column(spec, field)?;
        column.reader.rows_stored_with(rows, column.index)
    }

    fn has_elements(&self, spec: &IndexSpec, field: usize) -> bool {
        is_in_list(self.table.arrow(), &spec.fields[field].name)
    }
}
