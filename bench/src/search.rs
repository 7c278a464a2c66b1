//! Indexing and queries, beside tantivy at its best: one merged segment with positions, and nothing stored.

use std::path::Path;

use tantivy::collector::{Count, TopDocs};
use tantivy::indexer::NoMergePolicy;
use tantivy::query::QueryParser;
use tantivy::schema::{Field, Schema, TEXT};
use tantivy::{Index, IndexWriter, TantivyDocument};
use tatami::arrow::array::{ArrayRef, AsArray, RecordBatch};
use tatami::arrow::compute::cast;
use tatami::arrow::datatypes::DataType;
use tatami::{IndexSpec, Resources};

use crate::report::{heading, line, megabytes, timed};
use crate::{Result, queries};

const PASSES: usize = 3;

pub fn compare(
    batches: &[RecordBatch],
    spec: &IndexSpec,
    per_class: usize,
    folder: &Path,
    random: &mut fastrand::Rng,
) -> Result<()> {
    let text = batches.iter().map(|batch| text_columns(batch, spec)).collect::<Result<Vec<_>>>()?;
    let (theirs, ours) = (folder.join("tantivy"), folder.join("rows.tatami"));
    heading(&format!("Index of {spec}"), "tantivy");
    let columns_size = megabytes(&ours)?;
    let ((index, fields), their_seconds) = timed(|| build_tantivy(&text, spec, &theirs))?;
    let (_, our_seconds) = timed(|| Ok(tatami::index(&tatami::open(&ours)?, &spec.clone().into())?))?;
    line("build, s", their_seconds, our_seconds);
    line("size, MB", megabytes(&theirs)?, megabytes(&ours)? - columns_size);

    let searcher = index.reader()?.searcher();
    let mut parser = QueryParser::for_index(&index, fields.clone());
    for (&field, ours) in fields.iter().zip(&spec.fields).filter(|(_, ours)| ours.weight != 1.0) {
        parser.set_field_boost(field, ours.weight);
    }
    let dataset = tatami::open(&ours)?.with_resources(Resources { threads: 1, ..Resources::default() });
    let texts: Vec<&str> = text.iter().flatten().flat_map(|column| column.as_string_view().iter().flatten()).collect();
    let classes = queries::draw(&texts, per_class, random);

    for k in [Some(10), Some(1000), None] {
        heading(&format!("{}, mean µs on one core", k.map_or("Count".to_owned(), |k| format!("Top {k}"))), "tantivy");
        let ask_theirs = |query: &str| -> Result<usize> {
            let query = parser.parse_query(query)?;
            let Some(k) = k else { return Ok(searcher.search(&query, &Count)?) };
            Ok(searcher.search(&query, &TopDocs::with_limit(k).order_by_score())?.len())
        };
        let ask_ours = |query: &str| -> Result<usize> {
            let search = dataset.search(query);
            Ok(if let Some(k) = k { search.hits(k)?.len() } else { search.count()? as usize })
        };
        for (name, queries) in &classes {
            let mut best = [f64::INFINITY; 2];
            let mut found = [0; 2];
            for _ in 0..PASSES {
                for (engine, ask) in [&ask_theirs as &dyn Fn(&str) -> _, &ask_ours].into_iter().enumerate() {
                    let (rows, seconds) = timed(|| queries.iter().map(|query| ask(query)).sum::<Result<usize>>())?;
                    (found[engine], best[engine]) = (rows, best[engine].min(seconds * 1e6 / queries.len() as f64));
                }
            }
            // The analysers differ a little outside ASCII. A wide gap would make the times incomparable.
            let differs = found[0].abs_diff(found[1]) > found[0] / 20;
            line(&if differs { format!("{name} (other matches)") } else { name.to_string() }, best[0], best[1]);
        }
    }
    Ok(())
}

fn text_columns(batch: &RecordBatch, spec: &IndexSpec) -> Result<Vec<ArrayRef>> {
    let column =
        |name: &String| Ok(cast(batch.column_by_name(name).ok_or(format!("no column {name}"))?, &DataType::Utf8View)?);
    spec.fields.iter().map(|field| column(&field.name)).collect()
}

fn build_tantivy(text: &[Vec<ArrayRef>], spec: &IndexSpec, folder: &Path) -> Result<(Index, Vec<Field>)> {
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
