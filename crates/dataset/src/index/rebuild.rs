//! Indexes rows that are stored already.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use tatami_file::{Compression, WriteOptions, Writer};
use tatami_runtime::{Result, Unit};
use tatami_search::IndexSpec;
use tatami_storage::{Entry, Output};
use tatami_vector::VectorSpec;

use super::{IndexKind, OpenIndex, PendingIndexes};
use crate::{Dataset, Fragment};

// Percentages of the memory budget. What is left is for the output, and the allocator's slack.
const INDEX_SHARE: usize = 55;
const SCAN_SHARE: usize = 30;

#[doc(hidden)]
impl Dataset {
    /// Replaces the index of each file, one whole file at a time, whose columns are copied and not encoded again.
    /// A collection gets its new indexes as files of their own, in one commit.
    pub fn reindex(&self, spec: &IndexSpec) -> Result<()> {
        spec.check(self.schema()).map_err(|error| error.at(self.location()))?;
        if let Some(catalog) = self.catalog() {
            return catalog.reindex(spec, &self.resources);
        }
        self.reindex_files(spec)
    }

    /// The same for the vector index of one column.
    pub fn index_vectors(&self, spec: &VectorSpec) -> Result<()> {
        spec.check(self.schema()).map_err(|error| error.at(self.location()))?;
        let spec = &spec.with_model_of(self.vector_specs()?).map_err(|error| error.at(self.location()))?;
        match self.catalog() {
            Some(catalog) => catalog.index_vectors(spec, &self.resources),
            None => self.reindex_files(spec),
        }
    }

    fn reindex_files(&self, kind: &dyn IndexKind) -> Result<()> {
        for fragment in self.fragments() {
            self.copy_with_index(fragment, kind, fragment.location().create(true)?)?;
        }
        Ok(())
    }

    /// Writes one of its fragments to `output`, with a new index in place of any of that kind.
    fn copy_with_index(&self, fragment: &Fragment, kind: &dyn IndexKind, output: Output) -> Result<Entry> {
        let index = self.build_index(fragment, kind, fragment.write_options()?.compression)?;
        let mut file = fragment.copy_without(&index.sections(), output, &self.resources)?;
        index.finish(&mut file)?;
        fragment.check_unchanged()?;
        file.commit()
    }

    /// Writes a file with no columns to `output`, which holds an index of one of its fragments.
    pub fn write_index(&self, fragment: &Fragment, kind: &dyn IndexKind, output: Output) -> Result<Entry> {
        let index = self.build_index(fragment, kind, fragment.write_options()?.compression)?;
        let writer = Writer::new(output, Schema::empty().into(), &WriteOptions::default(), &self.resources)?;
        let mut file = writer.with_sections(index.sections()).end_rows()?;
        index.finish(&mut file)?;
        file.commit()
    }

    /// The same dataset with an index that lives in memory, and changes no file.
    pub fn with_temporary_index(&self, kind: &dyn IndexKind) -> Result<Self> {
        kind.check(self.schema()).map_err(|error| error.at(self.location()))?;
        let mut fragments = Vec::new();
        for fragment in self.fragments() {
            let indexes = self.build_index(fragment, kind, Compression::Default)?.finish_in_memory()?;
            fragments.push(indexes.into_iter().fold(fragment.clone(), Fragment::with_index_in_memory));
        }
        Ok(self.with_fragments(fragments, &self.resources))
    }

    /// Checks one of a fragment's indexes against its rows.
    pub(crate) fn verify_index(&self, fragment: &Fragment, index: &OpenIndex) -> Result<()> {
        let stage = format!("checking the index of {}", fragment.location().name());
        self.resources.begin(&stage, Some(fragment.stored_rows()), Unit::Items);
        let mut rows = self.indexed_rows(fragment, index.kind())?;
        let verified = index.kind().verify(index, &mut rows, &self.resources.share(INDEX_SHARE));
        verified.map_err(|error| error.at(fragment.location()))
    }

    fn build_index(&self, fragment: &Fragment, kind: &dyn IndexKind, preset: Compression) -> Result<PendingIndexes> {
        let stage = format!("indexing {}", fragment.location().name());
        self.resources.begin(&stage, Some(fragment.stored_rows()), Unit::Items);
        let mut index = PendingIndexes::start(&[kind], &self.resources.share(INDEX_SHARE), |kind, share| {
            kind.build(preset, share)
        })?;
        for batch in self.indexed_rows(fragment, kind)? {
            index.push(&batch?)?;
        }
        Ok(index)
    }

    /// What an index reads of every row of a fragment, deleted or not. The columns keep their stored types, so that an
    /// index does not depend on the files that its own is opened with.
    fn indexed_rows(
        &self,
        fragment: &Fragment,
        kind: &dyn IndexKind,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        let table = fragment.stored_schema(&kind.columns(self.schema()))?;
        let resources = self.resources.share(SCAN_SHARE);
        let fragments = vec![fragment.with_deleted_rows()];
        let batches =
            Self::from_table(fragment.location().clone(), table, None, fragments, &resources).scan().batches()?;
        Ok(batches.map(move |batch| batch.inspect(|batch| resources.advance(batch.num_rows() as u64))))
    }
}
