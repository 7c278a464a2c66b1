//! Indexing files that exist already.

use std::sync::Arc;

use tatami_file::SectionKind;
use tatami_runtime::{Result, Unit};
use tatami_search::{Index, IndexBuilder, IndexSpec, TextRows};
use tatami_storage::{Entry, Output, Paged};

use crate::text::{BatchText, check_indexable, indexed_columns};
use crate::{Dataset, Fragment};

impl Dataset {
    /// Replaces the index of each file, one whole file at a time, or a collection's in one commit.
    /// The columns are copied, not encoded again.
    pub fn reindex(&self, spec: &IndexSpec) -> Result<()> {
        check_indexable(spec, self.schema()).map_err(|error| error.at(self.location()))?;
        if let Some(catalog) = self.catalog() {
            return catalog.reindex(spec, &self.resources);
        }
        for fragment in self.fragments() {
            self.copy_with_index(fragment, spec, fragment.location().create(true)?)?;
        }
        Ok(())
    }

    /// Writes a fragment's file to `output`, with a new index.
    pub fn copy_with_index(&self, fragment: &Fragment, spec: &IndexSpec, output: Output) -> Result<Entry> {
        let reader = fragment.reader()?;
        let index = self.build_index(fragment, spec)?;
        let mut closing = reader.copy_columns(output, true, &self.resources)?;
        closing.add_section(SectionKind::Search, |out| index.finish(out))?;
        reader.object().check_unchanged()?;
        closing.commit()
    }

    /// The same dataset with an index that lives in memory, and changes no file.
    pub fn with_temporary_index(&self, spec: &IndexSpec) -> Result<Self> {
        check_indexable(spec, self.schema()).map_err(|error| error.at(self.location()))?;
        let indexed = |fragment: &Fragment| {
            let mut body = Vec::new();
            let head = self.build_index(fragment, spec)?.finish(&mut body)?;
            fragment.with_index(Index::open(Paged::from_bytes(&body)?, &head)?)
        };
        let fragments = self.fragments().iter().map(indexed).collect::<Result<_>>()?;
        let key = self.key().map(str::to_owned);
        Ok(Self::from_fragments(self.location().clone(), self.schema().clone(), key, fragments, &self.resources))
    }

    fn build_index(&self, fragment: &Fragment, spec: &IndexSpec) -> Result<IndexBuilder> {
        self.resources.begin(
            &format!("indexing {}", fragment.location().name()),
            Some(fragment.stored_rows()),
            Unit::Items,
        );
        let mut builder = IndexBuilder::new(spec.clone(), &self.resources.share(55))?;
        for text in self.stored_text(fragment, spec)? {
            builder.push(text?)?;
        }
        Ok(builder)
    }

    /// The text of every row of a fragment's file, deleted or not.
    pub(crate) fn stored_text(
        &self,
        fragment: &Fragment,
        spec: &IndexSpec,
    ) -> Result<impl Iterator<Item = Result<Arc<dyn TextRows>>> + use<>> {
        let reader = fragment.reader()?;
        let whole = vec![Fragment::from_reader(reader.clone())];
        let resources = self.resources.share(30);
        let file = Self::from_fragments(fragment.location().clone(), reader.schema().clone(), None, whole, &resources);
        let names = indexed_columns(file.schema(), spec).into_iter().map(|place| file.schema().field(place).name());
        let batches = file.scan().columns(names).batches()?;
        let spec = spec.clone();
        Ok(batches.map(move |batch| {
            let batch = batch?;
            resources.advance(batch.num_rows() as u64);
            Ok(Arc::new(BatchText::new(&batch, &spec)?) as _)
        }))
    }
}
