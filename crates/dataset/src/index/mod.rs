//! What every kind of index can do, and the one way in which indexes get into a file.
//!
//! To add a kind, implement [`IndexKind`] for its settings, give [`OpenIndex`] and [`IndexOverview`] a variant, list its
//! section in [`is_index`], and list its settings in [`Layout::indexes`](crate::Layout::indexes). Writing, merging,
//! reindexing and verifying then include it.

mod full_text;
mod rebuild;
mod vector;

use std::io::Write;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use tatami_file::{Closing, Compression, SectionId};
use tatami_runtime::{Error, Resources, Result};
use tatami_search::{Index, IndexDescription};
use tatami_storage::Paged;

pub use full_text::TEXT_SECTION;
pub use vector::vector_section;

use crate::{Fragment, IndexNames};

/// A merge has the memory that the columns had. A build in its place runs beside them, and so gets this percentage.
const REBUILD_SHARE: usize = 35;

/// A kind of index, with the settings of one index of that kind.
pub trait IndexKind: Send + Sync {
    /// The section that holds it. A fragment has at most one index for each.
    fn section(&self) -> SectionId;

    /// Fails unless rows of this schema can be indexed.
    fn check(&self, schema: &Schema) -> Result<()>;

    /// The columns of `schema` that it reads, each once.
    fn columns(&self, schema: &Schema) -> Vec<usize>;

    /// Starts an index of the rows that the writer will be given, for a file with this preset.
    fn build(&self, preset: Compression, resources: &Resources) -> Result<Box<dyn PendingIndex>>;

    /// Starts an index of the live rows of `fragments`, in order, out of the indexes that they have. The writer is given
    /// those rows too, for a kind that cannot merge without them.
    fn merge(
        &self,
        fragments: &[Fragment],
        preset: Compression,
        resources: &Resources,
    ) -> Result<Box<dyn PendingIndex>>;

    /// Checks `index` against all the rows that it was built from.
    fn verify(
        &self,
        index: &OpenIndex,
        rows: &mut dyn Iterator<Item = Result<RecordBatch>>,
        resources: &Resources,
    ) -> Result<()>;

    /// What `index` holds, and where its bytes go.
    fn describe(&self, index: &OpenIndex) -> Result<IndexOverview>;
}

/// An index that is being built or merged.
pub trait PendingIndex: Send + Sync {
    /// Refuses any row that [`PendingIndex::push`] would, and adds none. Its errors count rows from `first_row`.
    fn check(&mut self, _batch: &RecordBatch, _first_row: u64) -> Result<()> {
        Ok(())
    }

    /// Takes the next rows. A batch has at least those of the index's columns that are stored.
    fn push(&mut self, batch: &RecordBatch) -> Result<()>;

    /// Writes the body of the section, and returns its head.
    fn finish(self: Box<Self>, body: &mut dyn Write) -> Result<Vec<u8>>;
}

/// An index that is ready for queries.
pub enum OpenIndex {
    /// Postings for BM25F.
    Text(Index),
    /// Lists of codes for one column of vectors.
    Vector(tatami_vector::Index),
}

/// The result of [`IndexKind::describe`].
pub enum IndexOverview {
    /// Of a full-text index.
    Text(IndexDescription),
    /// Of a vector index.
    Vector(tatami_vector::IndexDescription),
}

/// Whether a section is an index of a kind that this version knows.
pub fn is_index(section: SectionId) -> bool {
    section == TEXT_SECTION || section.kind == vector::VECTOR_KIND
}

impl OpenIndex {
    pub(crate) fn open(section: SectionId, body: Paged, head: &[u8]) -> Result<Self> {
        match section {
            TEXT_SECTION => Index::open(body, head).map(Self::Text),
            SectionId { kind: vector::VECTOR_KIND, .. } => tatami_vector::Index::open(body, head).map(Self::Vector),
            _ => Err(Error::internal("a section is not an index")),
        }
    }

    /// Gives its columns the names that the table has for them.
    pub(crate) fn follow(&mut self, names: &IndexNames) {
        match self {
            Self::Text(index) => index.rename_fields(&names.text_fields),
            Self::Vector(index) => {
                let mut columns = names.vector_columns.iter().flatten();
                if let Some((_, name)) = columns.find(|(written, _)| *written == index.spec().column) {
                    index.rename_column(name);
                }
            }
        }
    }

    /// Its kind and settings.
    pub fn kind(&self) -> &dyn IndexKind {
        match self {
            Self::Text(index) => index.spec(),
            Self::Vector(index) => index.spec(),
        }
    }

    /// How many rows it covers.
    pub fn rows(&self) -> u64 {
        match self {
            Self::Text(index) => index.rows().into(),
            Self::Vector(index) => index.rows().into(),
        }
    }

    /// It, if it is a full-text index.
    pub fn as_text(&self) -> Option<&Index> {
        match self {
            Self::Text(index) => Some(index),
            Self::Vector(_) => None,
        }
    }

    /// It, if it is a vector index.
    pub fn as_vector(&self) -> Option<&tatami_vector::Index> {
        match self {
            Self::Vector(index) => Some(index),
            Self::Text(_) => None,
        }
    }
}

/// The indexes of one file that is being written.
pub(crate) struct PendingIndexes(Vec<(SectionId, Box<dyn PendingIndex>)>);

impl PendingIndexes {
    /// Starts each of `kinds`, with an equal part of the memory.
    pub fn start(
        kinds: &[&dyn IndexKind],
        resources: &Resources,
        start: impl Fn(&dyn IndexKind, &Resources) -> Result<Box<dyn PendingIndex>>,
    ) -> Result<Self> {
        let each = Resources { memory: resources.memory / kinds.len().max(1), ..resources.clone() };
        let writers = kinds.iter().map(|&kind| Ok((kind.section(), start(kind, &each)?)));
        writers.collect::<Result<_>>().map(Self)
    }

    pub fn sections(&self) -> Vec<SectionId> {
        self.0.iter().map(|(section, _)| *section).collect()
    }

    pub fn check(&mut self, batch: &RecordBatch, first_row: u64) -> Result<()> {
        self.0.iter_mut().try_for_each(|(_, writer)| writer.check(batch, first_row))
    }

    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        self.0.iter_mut().try_for_each(|(_, writer)| writer.push(batch))
    }

    /// Adds a section to `file` for each.
    pub fn finish(self, file: &mut Closing) -> Result<()> {
        self.0.into_iter().try_for_each(|(section, writer)| file.add_section(section, |body| writer.finish(body)))
    }

    /// Keeps each in memory instead.
    pub fn finish_in_memory(self) -> Result<Vec<OpenIndex>> {
        let mut indexes = Vec::new();
        for (section, writer) in self.0 {
            let mut body = Vec::new();
            let head = writer.finish(&mut body)?;
            indexes.push(OpenIndex::open(section, Paged::from_bytes(&body)?, &head)?);
        }
        Ok(indexes)
    }
}
