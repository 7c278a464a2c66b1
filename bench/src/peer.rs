//! tantivy at its best: one merged segment with positions, and nothing stored.

use std::path::Path;

use tantivy::collector::{Count, TopDocs};
use tantivy::indexer::NoMergePolicy;
use tantivy::query::QueryParser;
use tantivy::schema::{FAST, Field, Schema, TEXT};
use tantivy::{Index, IndexWriter, Searcher, TantivyDocument};
use tatami::arrow::array::{ArrayRef, AsArray, RecordBatch};
use tatami::arrow::compute::cast;
use tatami::arrow::datatypes::{DataType, Int64Type};
use tatami::{IndexSpec, Resources};

use crate::Result;

pub struct Tantivy {
    pub searcher: Searcher,
    pub parser: QueryParser,
}

impl Tantivy {
    /// Indexes the [`text_columns`] of each batch, in a new folder.
    pub fn build(text: &[Vec<ArrayRef>], spec: &IndexSpec, folder: &Path) -> Result<Self> {
        write_index(text.iter().cloned().map(Ok), spec, &[], folder)?;
        Self::open(spec, folder)
    }

    pub fn open(spec: &IndexSpec, folder: &Path) -> Result<Self> {
        let index = Index::open_in_dir(folder)?;
        let fields: Vec<Field> = index.schema().fields().map(|(field, _)| field).take(spec.fields.len()).collect();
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

/// A column that tantivy keeps for facets or for sorting, as a fast field.
pub enum FastField {
    /// Of the type `Utf8View`.
    Text(&'static str),
    /// Of the type `Int64`.
    Number(&'static str),
}

/// Each of `batches` has the [`text_columns`], and then those of `fast`.
pub fn write_index(
    batches: impl Iterator<Item = Result<Vec<ArrayRef>>>,
    spec: &IndexSpec,
    fast: &[FastField],
    folder: &Path,
) -> Result<()> {
    let mut schema = Schema::builder();
    let mut fields: Vec<Field> = spec.fields.iter().map(|field| schema.add_text_field(&field.name, TEXT)).collect();
    fields.extend(fast.iter().map(|field| match field {
        FastField::Text(name) => schema.add_text_field(name, FAST),
        FastField::Number(name) => schema.add_i64_field(name, FAST),
    }));
    std::fs::create_dir(folder)?;
    let index = Index::create_in_dir(folder, schema.build())?;
    let Resources { threads, memory, .. } = Resources::default();
    let mut writer: IndexWriter = index.writer_with_num_threads(threads.min(32), memory)?;
    writer.set_merge_policy(Box::new(NoMergePolicy));
    for columns in batches {
        let columns = columns?;
        for row in 0..columns[0].len() {
            let mut document = TantivyDocument::new();
            for (&field, column) in fields.iter().zip(&columns).filter(|(_, column)| column.is_valid(row)) {
                match column.as_primitive_opt::<Int64Type>() {
                    Some(numbers) => document.add_i64(field, numbers.value(row)),
                    None => document.add_text(field, column.as_string_view().value(row)),
                }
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
    Ok(writer.wait_merging_threads()?)
}
