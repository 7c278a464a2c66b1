//! Rows by number, and a chunk at a time.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, new_empty_array};
use arrow::datatypes::{Schema, SchemaRef};
use tatami_codec::{concat, interleave};
use tatami_runtime::{Error, ErrorKind, Resources, Result};

use super::{ChunkMap, ChunkRead, GroupRows, Reader};
use crate::blob::too_large_for_an_array;
use crate::layout::{index, narrow};

impl Reader {
    /// One column of one row group.
    pub fn read_column(&self, group: usize, column: usize) -> Result<ArrayRef> {
        self.check_columns(&[column])?;
        self.check_number("row group", std::iter::once(group as u64), self.groups() as u64)?;
        let read = ChunkRead { group, column, rows: &GroupRows::Range(0..self.rows_in(group)), coded: false };
        let resources = Resources { threads: 1, ..Resources::default() };
        Ok(self.placed(self.read_chunks(&[read], None, &resources))?.swap_remove(0))
    }

    /// These rows, in this order; one may come twice. The round trips do not grow with the rows or the columns.
    pub fn take(&self, rows: &[u64], columns: &[usize], resources: &Resources) -> Result<RecordBatch> {
        self.check_columns(columns)?;
        self.check_number("row", rows.iter().copied(), self.rows())?;
        self.placed(self.take_checked(rows, columns, resources))
    }

    fn take_checked(&self, rows: &[u64], columns: &[usize], resources: &Resources) -> Result<RecordBatch> {
        let mut distinct = rows.to_vec();
        distinct.sort_unstable();
        distinct.dedup();
        // Each group, its rows, and how many distinct rows come before them.
        let mut groups: Vec<(usize, GroupRows, usize)> = Vec::new();
        let mut done = 0;
        while let Some(&first) = distinct.get(done) {
            let group = self.group_of(first);
            let all = self.group_rows(group);
            let within = distinct[done..].iter().take_while(|&&row| row < all.end);
            let within = GroupRows::Listed(within.map(|row| narrow(index(row - all.start))).collect());
            let before = done;
            done += within.len();
            groups.push((group, within, before));
        }
        let read =
            |column| groups.iter().map(move |(group, rows, _)| ChunkRead { group: *group, column, rows, coded: false });
        let reads: Vec<_> = columns.iter().copied().flat_map(read).collect();
        let mut arrays = self.read_chunks(&reads, None, resources)?;
        if rows.is_empty() {
            arrays = columns.iter().map(|&column| new_empty_array(self.schema().field(column).data_type())).collect();
        } else if distinct != rows {
            let place = |row: &u64| {
                let rank = distinct.partition_point(|other| other < row);
                let part = groups.partition_point(|&(_, _, before)| before <= rank) - 1;
                (part, rank - groups[part].2)
            };
            let places: Vec<_> = rows.iter().map(place).collect();
            arrays =
                arrays.chunks(groups.len()).map(|parts| joined(interleave(parts, &places))).collect::<Result<_>>()?;
        } else if groups.len() > 1 {
            arrays = arrays.chunks(groups.len()).map(|parts| joined(concat(parts))).collect::<Result<_>>()?;
        }
        batch_of(self.projected(columns), arrays, rows.len())
    }

    /// These ascending rows, and all that share a page or a frame of `column` with one of them. Rows that are stored
    /// together come together.
    pub fn rows_stored_with(&self, rows: &[u32], column: usize) -> Result<Vec<u32>> {
        self.check_columns(&[column])?;
        self.check_number("row", rows.iter().map(|&row| row.into()), self.rows())?;
        let group_of = |row: u32| self.group_of(row.into());
        let by_group: Vec<&[u32]> = rows.chunk_by(|&a, &b| group_of(a) == group_of(b)).collect();
        let chunks: Vec<_> = by_group.iter().map(|rows| (group_of(rows[0]), column)).collect();
        let mut found = Vec::new();
        for (rows, chunk) in by_group.into_iter().zip(self.placed(self.chunks(&chunks))?) {
            let first = index(self.group_rows(group_of(rows[0])).start);
            let within = rows.iter().map(|&row| row as usize - first);
            let mut stretches = match &*chunk {
                ChunkMap::Blobs(map) => map.rows_stored_with(within),
                ChunkMap::Pages(pages) => within.map(|row| pages.rows(pages.of_row(row))).collect(),
            };
            stretches.dedup();
            found.extend(stretches.into_iter().flatten().map(|row| narrow(first + row)));
        }
        Ok(found)
    }

    /// The group that holds a row.
    pub fn group_of(&self, row: u64) -> usize {
        self.0.group_starts.partition_point(|&start| start <= row) - 1
    }

    pub(crate) fn projected(&self, columns: &[usize]) -> SchemaRef {
        let schema = self.schema();
        if columns.iter().copied().eq(0..schema.fields().len()) {
            return schema.clone();
        }
        let fields: Vec<_> = columns.iter().map(|&column| schema.fields()[column].clone()).collect();
        Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
    }
}

/// Arrow fails to join sound arrays only when their offsets overflow.
fn joined(result: Result<ArrayRef>) -> Result<ArrayRef> {
    result.map_err(|error| match error.kind() {
        ErrorKind::Input => too_large_for_an_array(),
        _ => error,
    })
}

pub(crate) fn batch_of(schema: SchemaRef, arrays: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    RecordBatch::try_new_with_options(schema, arrays, &RecordBatchOptions::new().with_row_count(Some(rows)))
        .map_err(|error| Error::corrupt(format_args!("its values do not fit its schema: {error}")))
}
