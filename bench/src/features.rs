//! tantivy's side of `bench/features.py`: facets, sorted hits, fuzzy words and near phrases.
//!
//! `features index ROWS.jsonl FOLDER` indexes `text` with positions, and keeps `few`, `many` and `number` as fast fields.
//! `features JOB QUERIES FOLDER` prints the µs that each query took.

use std::error::Error;
use std::fs::{self, File};
use std::hint::black_box;
use std::io::{BufRead, BufReader};
use std::time::Instant;

use serde_json::json;
use tantivy::aggregation::AggregationCollector;
use tantivy::collector::TopDocs;
use tantivy::indexer::NoMergePolicy;
use tantivy::query::{FuzzyTermQuery, QueryParser};
use tantivy::schema::{FAST, Schema, TEXT};
use tantivy::{Index, IndexWriter, Order, TantivyDocument, Term};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const HITS: usize = 10;

fn index(rows: &str, folder: &str) -> Result<()> {
    let mut schema = Schema::builder();
    schema.add_text_field("text", TEXT);
    schema.add_text_field("few", FAST);
    schema.add_text_field("many", FAST);
    schema.add_i64_field("number", FAST);
    let schema = schema.build();
    fs::create_dir(folder)?;
    let index = Index::create_in_dir(folder, schema.clone())?;
    let mut writer: IndexWriter = index.writer(1 << 30)?;
    writer.set_merge_policy(Box::new(NoMergePolicy));
    for line in BufReader::new(File::open(rows)?).lines() {
        writer.add_document(TantivyDocument::parse_json(&schema, &line?)?)?;
    }
    writer.commit()?;
    // With one segment, its counts are exact too.
    writer.merge(&index.searchable_segment_ids()?).wait()?;
    writer.garbage_collect_files().wait()?;
    Ok(writer.wait_merging_threads()?)
}

fn search(job: &str, queries: &str, folder: &str) -> Result<()> {
    let index = Index::open_in_dir(folder)?;
    let searcher = index.reader()?.searcher();
    let text = index.schema().get_field("text")?;
    let parser = QueryParser::for_index(&index, vec![text]);
    let best = TopDocs::with_limit(HITS).order_by_score();
    for query in fs::read_to_string(queries)?.lines() {
        let started = Instant::now();
        match (job, query.split_once('~')) {
            ("fuzzy", Some((word, edits))) => {
                let query = FuzzyTermQuery::new(Term::from_field_text(text, word), edits.parse()?, true);
                black_box(searcher.search(&query, &best)?);
            }
            ("top", _) => drop(black_box(searcher.search(&parser.parse_query(query)?, &best)?)),
            ("sort", _) => {
                let greatest = TopDocs::with_limit(HITS).order_by_fast_field::<i64>("number", Order::Desc);
                black_box(searcher.search(&parser.parse_query(query)?, &greatest)?);
            }
            (column, _) => {
                let terms = serde_json::from_value(json!({"facet": {"terms": {"field": column, "size": HITS}}}))?;
                let collector = AggregationCollector::from_aggs(terms, Default::default());
                black_box(searcher.search(&parser.parse_query(query)?, &collector)?);
            }
        }
        println!("{}", json!({"took_us": started.elapsed().as_secs_f64() * 1e6}));
    }
    Ok(())
}

fn main() -> Result<()> {
    match &std::env::args().collect::<Vec<_>>()[1..] {
        [job, rows, folder] if job == "index" => index(rows, folder),
        [job, queries, folder] => search(job, queries, folder),
        _ => Err("usage: features (index ROWS.jsonl | JOB QUERIES) FOLDER".into()),
    }
}
