//! The full-text index as a kind of index.

use std::io::Write;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use tatami_file::{Compression, SectionId};
use tatami_runtime::{Error, Resources, Result};
use tatami_search::{Index, IndexBuilder, IndexSpec, TextRows, Tradeoff, can_merge};

use super::{IndexKind, IndexOverview, OpenIndex, PendingIndex, REBUILD_SHARE};
use crate::Fragment;
use crate::text::{BatchText, check_indexable, indexed_columns};

/// The section that holds the full-text index.
pub const TEXT_SECTION: SectionId = SectionId { kind: 1, field: None };

impl IndexKind for IndexSpec {
    fn section(&self) -> SectionId {
        TEXT_SECTION
    }

    fn check(&self, schema: &Schema) -> Result<()> {
        check_indexable(self, schema)
    }

    fn columns(&self, schema: &Schema) -> Vec<usize> {
        indexed_columns(schema, self)
    }

    fn build(&self, preset: Compression, resources: &Resources) -> Result<Box<dyn PendingIndex>> {
        Ok(Box::new(TextBuild {
            spec: self.clone(),
            builder: IndexBuilder::new(self.clone(), tradeoff(preset), resources)?,
        }))
    }

    fn merge(
        &self,
        fragments: &[Fragment],
        preset: Compression,
        resources: &Resources,
    ) -> Result<Box<dyn PendingIndex>> {
        let indexes = fragments.iter().map(text_index_of).collect::<Result<Vec<_>>>()?;
        if !can_merge(&indexes, tradeoff(preset)) {
            return self.build(preset, &resources.share(REBUILD_SHARE));
        }
        Ok(Box::new(TextMerge { fragments: fragments.to_vec(), resources: resources.clone() }))
    }

    fn verify(
        &self,
        index: &OpenIndex,
        rows: &mut dyn Iterator<Item = Result<RecordBatch>>,
        resources: &Resources,
    ) -> Result<()> {
        let text = rows.map(|batch| Ok(Arc::new(BatchText::new(&batch?, self)?) as Arc<dyn TextRows>));
        tatami_search::verify(text_of(index)?, text, resources)
    }

    fn describe(&self, index: &OpenIndex) -> Result<IndexOverview> {
        Ok(IndexOverview::Text(text_of(index)?.describe()))
    }
}

fn tradeoff(preset: Compression) -> Tradeoff {
    match preset {
        Compression::Fast | Compression::Default => Tradeoff::Speed,
        Compression::Small => Tradeoff::Size,
    }
}

fn text_index_of(fragment: &Fragment) -> Result<&Index> {
    fragment.text_index()?.ok_or_else(|| Error::input("it has no search index").at(fragment.location()))
}

fn text_of(index: &OpenIndex) -> Result<&Index> {
    index.as_text().ok_or_else(|| Error::internal("an index is of another kind"))
}

struct TextBuild {
    spec: IndexSpec,
    builder: IndexBuilder,
}

impl PendingIndex for TextBuild {
    fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        self.builder.push(Arc::new(BatchText::new(batch, &self.spec)?))
    }

    fn finish(self: Box<Self>, body: &mut dyn Write) -> Result<Vec<u8>> {
        self.builder.finish(body)
    }
}

/// Joins postings, for which it needs no text.
struct TextMerge {
    fragments: Vec<Fragment>,
    resources: Resources,
}

impl PendingIndex for TextMerge {
    fn push(&mut self, _: &RecordBatch) -> Result<()> {
        Ok(())
    }

    fn finish(self: Box<Self>, body: &mut dyn Write) -> Result<Vec<u8>> {
        let mut sources = Vec::new();
        for fragment in &self.fragments {
            sources.push((text_index_of(fragment)?, fragment.live()?.map(|live| live.set.words())));
        }
        tatami_search::merge(&sources, body, &self.resources)
    }
}
