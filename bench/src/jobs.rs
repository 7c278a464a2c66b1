//! The Rust side of `bench/matrix`, for tatami or for tantivy.
//!
//! It reads a case as one line of JSON and prints the names of its jobs. Then each line names a job to run, and is
//! answered by the job's result and its seconds.

use std::cell::LazyCell;
use std::fs::{self, File};
use std::io::{BufRead, stdin};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use serde::Deserialize;
use serde_json::json;
use tantivy::Order;
use tantivy::aggregation::AggregationCollector;
use tantivy::collector::TopDocs;
use tatami::arrow::array::{AsArray, RecordBatch, StringArray};
use tatami::arrow::compute::cast;
use tatami::arrow::compute::kernels::length::length;
use tatami::arrow::datatypes::{DataType, UInt64Type};
use tatami::collection::{self, AddOptions, Backfill, Collection, MergeOptions, Target};
use tatami::formats::ReadOptions;
use tatami::inspect::{InspectOptions, Report};
use tatami::{
    DedupeAction, DedupeOptions, Export, Filter, IndexSpec, Location, NamedOptions, OverlapOptions, ReadRequest,
    Resources, Searcher, ShuffleOptions, WriteRequest,
};
use tatami_bench::peer::{FastField, Tantivy, text_columns, write_index};
use tatami_bench::{Result, timed};

/// `bench/matrix/case.py` explains the fields.
#[derive(Deserialize)]
struct Case {
    folder: PathBuf,
    parquet: String,
    source: String,
    peer_source: String,
    out: String,
    keys: Vec<String>,
    rows: Vec<u64>,
    queries: Vec<String>,
    fuzzy_queries: Vec<String>,
    near_queries: Vec<String>,
    vectors: Vec<Vec<f32>>,
    index: String,
    filter: String,
    deleted: String,
    few: usize,
    near_duplicate: f64,
    chunk: String,
    loader_rows: u64,
    loader_batches: usize,
}

impl Case {
    fn input(&self, name: &str) -> String {
        self.folder.join(name).display().to_string()
    }
}

/// A number for the other interfaces to agree with, if the job has one.
type Answer = Result<Option<u64>>;
/// A feature's name, and its job.
type Job<'a> = (&'static str, &'a dyn Fn() -> Answer);

fn serve(jobs: &[Job<'_>]) -> Result<()> {
    println!("{}", json!(jobs.iter().map(|(name, _)| name).collect::<Vec<_>>()));
    for line in stdin().lock().lines() {
        let line = line?;
        let (_, job) = jobs.iter().find(|(name, _)| *name == line).ok_or("no such job")?;
        println!("{}", json!(timed(job)?));
    }
    Ok(())
}

fn sum<T>(items: impl IntoIterator<Item = T>, count: impl Fn(T) -> Result<u64>) -> Answer {
    items.into_iter().map(count).sum::<Result<u64>>().map(Some)
}

fn count_rows(batches: impl Iterator<Item = tatami::Result<RecordBatch>>) -> Answer {
    sum(batches, |batch| Ok(batch?.num_rows() as u64))
}

fn no_answer<T>(outcome: tatami::Result<T>) -> Answer {
    Ok(outcome.map(|_| None)?)
}

/// The same number as `checksum` in Python.
fn checksum(hits: &RecordBatch) -> Result<u64> {
    let rows = cast(&hits["_row"], &DataType::UInt64)?;
    Ok(rows.as_primitive::<UInt64Type>().values().iter().map(|row| row + 1).sum())
}

fn serve_tatami(case: &Case, spec: IndexSpec) -> Result<()> {
    // A file is there only if a job of this group needs it.
    let source = LazyCell::new(|| tatami::open(&case.source).expect("the source opens"));
    let part = LazyCell::new(|| tatami::open(case.input("part.tatami")).expect("the part opens"));
    let resources = Resources::default();
    let out = Location::parse(&case.out)?;
    let file = out.join("rows.tatami");
    let collection = Collection::at(&out.join("collection"), &resources)?;
    let k = case.few;

    let convert = |input: &str, options: &[(&str, &str)]| {
        let mut read = ReadRequest::default();
        let mut write = WriteRequest::default();
        for &(name, value) in options {
            if ReadRequest::takes(name) { read.set(name, value)? } else { write.set(name, value)? }
        }
        Ok(Some(tatami::convert(&[input.to_owned()], &file, &write.for_convert(read, true)?, &resources)?.rows))
    };
    let hits = |searcher: Searcher<'_>| Ok(searcher.hits(k)?.iter().map(|hit| hit.row + 1).sum());
    let search = |queries: &[String]| sum(queries, |query| hits(source.search(query)));
    let batch = || {
        let found = source.search("").columns(["_row"]).top_of_each(&case.queries, k)?;
        sum(&found, checksum)
    };
    let facets = |query: &String| Ok(source.search(query).facets(["label"], k)?[0].counts.iter().sum());
    let snippets = |query: &String| checksum(&source.search(query).columns(["url", "_snippet"]).top(k)?);
    let nearest = |query: &str, vector: &Vec<f32>| part.search(query).near(vector.clone());
    let loader = || {
        let scan = source.shuffled(None, ShuffleOptions::new(case.loader_rows))?;
        count_rows(scan.batches().take(case.loader_batches))
    };

    let to = |name: &str| Export { replace: true, ..Export::to(out.join(name)) };
    let export = |export: Export| no_answer(export.write(&mut source.scan().batches()?.into(), &resources));
    let partition =
        || export(Export { format: Some("parquet".parse()?), partition_by: vec!["tier".into()], ..to("tiers") });
    let dedupe = |near| {
        let options = DedupeOptions { near, ..DedupeOptions::new("body") };
        let found = tatami::dedupe(&source, &options, DedupeAction::Export(to("rows.parquet")))?;
        Ok(Some(found.rows - found.duplicates))
    };
    let overlap = || {
        let options = OverlapOptions { within: Some("body".into()), ..OverlapOptions::new("question") };
        count_rows(tatami::overlap(&source, &[case.input("questions.parquet")], &ReadOptions::default(), &options)?)
    };
    let chunked = [("columns", "url,body"), ("chunk", &case.chunk), ("chunk_column", "body")];

    let add = || {
        let options = AddOptions { key: Some("url".into()), index: Some(spec.clone().into()), ..AddOptions::default() };
        Ok(Some(collection::add(&collection, std::slice::from_ref(&case.parquet), &options)?.rows))
    };
    let merge =
        || Ok(Some(collection::merge(&collection, &[case.input("ranks.parquet")], &MergeOptions::default())?.rows));
    let backfill = || {
        let bytes = Backfill::new("bytes", &["body"], "length");
        Ok(Some(collection.backfill(&bytes, &mut |rows| Ok(length(rows.column(0))?))?.rows))
    };
    let keys = Arc::new(StringArray::from_iter_values(&case.keys));

    serve(&[
        ("convert", &|| convert(&case.parquet, &[])),
        ("index", &|| no_answer(tatami::index(&tatami::open(file.to_string())?, &spec.clone().into()))),
        ("search", &|| search(&case.queries)),
        ("count", &|| sum(&case.queries, |query| Ok(source.search(query).count()?))),
        ("batch", &batch),
        ("fuzzy", &|| search(&case.fuzzy_queries)),
        ("near", &|| search(&case.near_queries)),
        ("facets", &|| sum(&case.queries, facets)),
        ("sorted", &|| sum(&case.queries, |query| hits(source.search(query).sort("score:desc".parse()?)))),
        ("distinct", &|| sum(&case.queries, |query| hits(source.search(query).distinct("title")))),
        ("similar", &|| sum(&case.keys, |key| hits(source.search("").like(key)))),
        ("snippets", &|| sum(case.queries.iter().take(case.few), snippets)),
        ("scan", &|| count_rows(source.scan().batches()?)),
        ("filter", &|| {
            count_rows(source.scan().columns(["url", "title"]).filter(Filter::parse(&case.filter)?).batches()?)
        }),
        ("get", &|| Ok(Some(source.get(&*keys)?.num_rows() as u64))),
        ("take", &|| Ok(Some(source.take(&case.rows)?.num_rows() as u64))),
        ("loader", &loader),
        ("inspect", &|| no_answer(Report::new(&source, &InspectOptions::default()))),
        ("verify", &|| no_answer(source.verify())),
        ("write JSON", &|| export(to("rows.jsonl"))),
        ("partition", &partition),
        ("shuffle", &|| export(Export { shuffle: Some(1), ..to("rows.parquet") })),
        ("dedupe", &|| dedupe(None)),
        ("near dedupe", &|| dedupe(Some(case.near_duplicate))),
        ("overlap", &overlap),
        ("vector index", &|| convert(&case.input("part.parquet"), &[("columns", "v"), ("vector", "v")])),
        ("nearest", &|| sum(&case.vectors, |vector| hits(nearest("", vector)))),
        ("exact nearest", &|| sum(&case.vectors, |vector| hits(nearest("", vector).exact()))),
        ("hybrid", &|| sum(case.queries.iter().zip(&case.vectors), |(query, vector)| hits(nearest(query, vector)))),
        ("chunk", &|| convert(&case.input("part.parquet"), &chunked)),
        ("extract", &|| convert(&case.input("pages.warc"), &[("extract", "main")])),
        ("read JSON", &|| convert(&case.input("rows.jsonl"), &[("compression", "fast")])),
        ("sort", &|| convert(&case.parquet, &[("sort_key", "score")])),
        ("add", &add),
        ("merge", &merge),
        ("backfill", &backfill),
        ("rename", &|| no_answer(collection.rename("label", "initials"))),
        ("tag", &|| no_answer(collection.tag("before", None))),
        ("block", &|| Ok(Some(collection.block(Target::Keys(keys.clone()))?.rows))),
        ("delete", &|| Ok(Some(collection.delete(&Filter::parse(&case.deleted)?)?.rows))),
        ("diff", &|| count_rows(collection.diff(&"before".parse()?, None)?.batches)),
        ("compact", &|| no_answer(collection.compact())),
    ])
}

fn read_parquet(file: &Path, columns: &[&str]) -> Result<ParquetRecordBatchReader> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(File::open(file)?)?;
    let mask = ProjectionMask::columns(builder.parquet_schema(), columns.iter().copied());
    Ok(builder.with_projection(mask).build()?)
}

fn build_tantivy(case: &Case, spec: &IndexSpec, folder: &Path) -> Result<()> {
    let mut files: Vec<PathBuf> =
        fs::read_dir(&case.peer_source)?.map(|file| Ok(file?.path())).collect::<Result<_>>()?;
    files.sort();
    let columns: Vec<&str> = spec.fields.iter().map(|field| field.name.as_str()).chain(["label", "score"]).collect();
    // One file at a time, since there may be thousands.
    let batches = files.iter().flat_map(|file| read_parquet(file, &columns).expect("the matrix wrote it"));
    let batches = batches.map(|batch| {
        let batch = batch?;
        let mut columns = text_columns(&batch, spec)?;
        columns.extend([cast(&batch["label"], &DataType::Utf8View)?, cast(&batch["score"], &DataType::Int64)?]);
        Ok(columns)
    });
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    write_index(batches, spec, &[FastField::Text("label"), FastField::Number("score")], folder)
}

/// tantivy's tokens differ a little from tatami's, so its answers are not compared.
fn serve_tantivy(case: &Case, spec: &IndexSpec) -> Result<()> {
    let folder = case.folder.join("tantivy");
    let tantivy = LazyCell::new(|| Tantivy::open(spec, &folder).expect("the job `index` has run"));
    let top = || TopDocs::with_limit(case.few);
    let each = |queries: &[String], job: &dyn Fn(&str) -> Result<()>| {
        queries.iter().try_for_each(|query| job(query)).map(|()| None)
    };
    let search = |query: &str| tantivy.ask(query, Some(case.few)).map(drop);
    let batch = || {
        let tantivy = &*tantivy;
        let ask =
            |queries: &[String]| queries.iter().try_for_each(|query| tantivy.ask(query, Some(case.few)).map(drop));
        let shares = case.queries.chunks(case.queries.len().div_ceil(Resources::default().threads));
        std::thread::scope(|scope| {
            let threads: Vec<_> = shares.map(|queries| scope.spawn(move || ask(queries))).collect();
            threads.into_iter().try_for_each(|thread| thread.join().expect("no search panics")).map(|()| None)
        })
    };
    // Its parser has no `~` after a word, but can take every word as fuzzy.
    let fuzzy = || {
        let mut parser = tantivy.parser.clone();
        for (field, _) in tantivy.searcher.schema().fields().take(spec.fields.len()) {
            parser.set_field_fuzzy(field, false, 1, true);
        }
        each(&case.fuzzy_queries, &|query| {
            let query = parser.parse_query(query.trim_end_matches("~1"))?;
            Ok(tantivy.searcher.search(&query, &top().order_by_score()).map(drop)?)
        })
    };
    let facets = |query: &str| {
        let terms = serde_json::from_value(json!({"facet": {"terms": {"field": "label", "size": case.few}}}))?;
        let counts = AggregationCollector::from_aggs(terms, Default::default());
        Ok(tantivy.searcher.search(&tantivy.parser.parse_query(query)?, &counts).map(drop)?)
    };
    let sorted = |query: &str| {
        let greatest = top().order_by_fast_field::<i64>("score", Order::Desc);
        Ok(tantivy.searcher.search(&tantivy.parser.parse_query(query)?, &greatest).map(drop)?)
    };
    serve(&[
        ("index", &|| build_tantivy(case, spec, &folder).map(|()| None)),
        ("search", &|| each(&case.queries, &search)),
        ("count", &|| each(&case.queries, &|query| tantivy.ask(query, None).map(drop))),
        ("batch", &batch),
        ("fuzzy", &fuzzy),
        ("near", &|| each(&case.near_queries, &search)),
        ("facets", &|| each(&case.queries, &facets)),
        ("sorted", &|| each(&case.queries, &sorted)),
    ])
}

fn main() -> Result<()> {
    let line = stdin().lock().lines().next().ok_or("give a case on stdin")??;
    let case: Case = serde_json::from_str(&line)?;
    let spec = IndexSpec::parse(&case.index)?;
    match std::env::args().nth(1).as_deref() {
        Some("tatami") => serve_tatami(&case, spec),
        Some("tantivy") => serve_tantivy(&case, &spec),
        _ => Err("name the engine: tatami or tantivy".into()),
    }
}
