//! tantivy at its best: one merged segment with positions, and nothing stored.

use std::path::Path;

use tantivy::collector::{Count, TopDocs};
use tantivy::indexer::NoMergePolicy;
use tantivy::query::QueryParser;
use tantivy::schema::{Field, Schema, TEXT};
use tantivy::{Index, IndexWriter, Searcher, TantivyDocument};
use tatami::arrow::array::{ArrayRef, AsArray, RecordBatch};
use tatami::arrow::compute::cast;
use tatami::arrow::datatypes::DataType;
use tatami::{IndexSpec, Resources};

use crate::Result;

pub struct Tantivy {
    searcher: Searcher,
    parser: QueryParser,
}

impl Tantivy {
    /// Indexes the [`text_columns`] of each batch, in a new folder.
    pub fn build(text: &[Vec<ArrayRef>], spec: &IndexSpec, folder: &Path) -> Result<Self> {
        let (index, fields) = write_index(text, spec, folder)?;
        let mut parser = QueryParser::for_index(&index, fields.clone());
        for (&field, ours) in fields.iter().zip(&spec.fields).filter(|(_, ours)| ours.weight != 1.0) {
            parser.set_field_boost(field, ours.weight);
        }
        Ok(Self { searcher: index.reader()?.searcher(), parser })
    }

    /// The number of hits in the top `k`, or with no `k`, of matches.
    pub fn ask(&self, query: &str, k: Option<usize>) -> Result<usize> {
        let query = self.parser.parse_query(query)?;
        let Some(k) = k else { return Ok(self.searcher.search(&query, &Count)?) };
        Ok(self.searcher.search(&query, &TopDocs::with_limit(k).order_by_score())?.len())
    }
}

pub fn text_columns(batch: &RecordBatch, spec: &IndexSpec) -> Result<Vec<ArrayRef>> {
    let column =
        |name: &String| Ok(cast(batch.column_by_name(name).ok_or(format!("no column {name}"))?, &DataType::Utf8View)?);
    spec.fields.iter().map(|field| column(&field.name)).collect()
}

fn write_index(text: &[Vec<ArrayRef>], spec: &IndexSpec, folder: &Path) -> Result<(Index, Vec<Field>)> {
    let mut schema = Schema::builder();
    let fields: Vec<Field> =
        (0..spec.fields.len()).map(|place| schema.add_text_field(&format!("f{place}"), TEXT)).collect();
    std::fs::create_dir(folder)?;
    let index = Index::create_in_dir(folder, schema.build())?;
    let Resources { threads, memory, .. } = Resources::default();
    let mut writer: IndexWriter = index.writer_with_num_threads(threads.min(32), memory)?;
    writer.set_merge_policy(Box::new(NoMergePolicy));
    for columns in text {
        for row in 0..columns[0].len() {
            let mut document = TantivyDocument::new();
            for (&field, column) in fields.iter().zip(columns).filter(|(_, column)| column.is_valid(row)) {
                document.add_text(field, column.as_string_view().value(row));
            }
            writer.add_document(document)?;
        }
    }
    writer.commit()?;
    let segments = index.searchable_segment_ids()?;
    if segments.len() > 1 {
        writer.merge(&segments).wait()?;
    }
    writer.garbage_collect_files().wait()?;
    writer.wait_merging_threads()?;
    Ok((index, fields))
}
