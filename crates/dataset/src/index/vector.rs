//! A vector index as a kind of index. A file may have one for each of its columns.

use std::io::Write;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use tatami_file::{Compression, SectionId};
use tatami_runtime::{Error, Place, Resources, Result};
use tatami_vector::{Index, IndexBuilder, VectorSpec, Verifier};

use super::{IndexKind, IndexOverview, OpenIndex, PendingIndex, REBUILD_SHARE};
use crate::Fragment;
use crate::vectors::{check_holds_vectors, for_each_vector};

/// The kind of the sections that hold vector indexes.
pub(super) const VECTOR_KIND: u32 = 2;

/// The section for the vector index of a column. Files store no ids of columns, so it goes by a hash of the name.
pub fn vector_section(column: &str) -> SectionId {
    SectionId { kind: VECTOR_KIND, field: Some(tatami_storage::checksum(column.as_bytes())) }
}

impl Fragment {
    /// Its vector index of one column, if it has one.
    pub fn vector_index(&self, column: &str) -> Result<Option<&Index>> {
        let index = self.index(vector_section(column))?.and_then(OpenIndex::as_vector);
        Ok(index.filter(|index| index.spec().column == column))
    }

    /// The settings of all its vector indexes.
    pub fn vector_specs(&self) -> Result<Vec<VectorSpec>> {
        let mut specs = Vec::new();
        for section in self.index_sections()?.into_iter().filter(|section| section.kind == VECTOR_KIND) {
            specs.extend(self.index(section)?.and_then(OpenIndex::as_vector).map(|index| index.spec().clone()));
        }
        Ok(specs)
    }
}

impl IndexKind for VectorSpec {
    fn section(&self) -> SectionId {
        vector_section(&self.column)
    }

    fn check(&self, schema: &Schema) -> Result<()> {
        check_holds_vectors(&self.column, schema)
    }

    fn columns(&self, schema: &Schema) -> Vec<usize> {
        Vec::from_iter(schema.index_of(&self.column).ok())
    }

    fn build(&self, _: Compression, resources: &Resources) -> Result<Box<dyn PendingIndex>> {
        let column = VectorColumn { name: self.column.clone(), rows: 0 };
        Ok(Box::new(VectorBuild { column, builder: IndexBuilder::new(self.clone(), resources) }))
    }

    /// Each file has centroids of its own, so the codes of two cannot be joined.
    fn merge(&self, _: &[Fragment], preset: Compression, resources: &Resources) -> Result<Box<dyn PendingIndex>> {
        self.build(preset, &resources.share(REBUILD_SHARE))
    }

    fn verify(
        &self,
        index: &OpenIndex,
        rows: &mut dyn Iterator<Item = Result<RecordBatch>>,
        resources: &Resources,
    ) -> Result<()> {
        let mut verifier = Verifier::new(vector_of(index)?, resources);
        let mut column = VectorColumn { name: self.column.clone(), rows: 0 };
        for batch in rows {
            column.for_each_row(&batch?, |_, vector| verifier.push(vector))?;
        }
        verifier.finish()
    }

    fn describe(&self, index: &OpenIndex) -> Result<IndexOverview> {
        Ok(IndexOverview::Vector(vector_of(index)?.describe()))
    }
}

fn vector_of(index: &OpenIndex) -> Result<&Index> {
    index.as_vector().ok_or_else(|| Error::internal("an index is of another kind"))
}

/// The indexed column of a file, as its batches go by.
struct VectorColumn {
    name: String,
    /// How many have gone by.
    rows: u64,
}

impl VectorColumn {
    /// A batch lacks a column that its file does not store, which is then null in every row.
    fn for_each_row(
        &mut self,
        batch: &RecordBatch,
        mut visit: impl FnMut(u64, Option<&[f32]>) -> Result<()>,
    ) -> Result<()> {
        let first_row = self.rows;
        self.rows += batch.num_rows() as u64;
        let Some(vectors) = batch.column_by_name(&self.name) else {
            return (first_row..self.rows).try_for_each(|row| visit(row, None));
        };
        let places_of = |at: usize| vec![Place::Row(first_row + at as u64), Place::column(&self.name)];
        for_each_vector(vectors, places_of, |at, vector| visit(first_row + at as u64, vector))
    }
}

struct VectorBuild {
    column: VectorColumn,
    builder: IndexBuilder,
}

impl PendingIndex for VectorBuild {
    fn check(&mut self, batch: &RecordBatch, first_row: u64) -> Result<()> {
        let mut column = VectorColumn { name: self.column.name.clone(), rows: first_row };
        column.for_each_row(batch, |row, vector| vector.map_or(Ok(()), |vector| self.builder.check(row, vector)))
    }

    fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        self.column.for_each_row(batch, |_, vector| self.builder.push(vector))
    }

    fn finish(self: Box<Self>, body: &mut dyn Write) -> Result<Vec<u8>> {
        self.builder.finish(body)
    }
}
