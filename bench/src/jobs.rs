//! The Rust side of `bench/matrix`, for tatami or for tantivy.
//!
//! It reads a case as one line of JSON and prints the names of its jobs. Then each line names a job to run, and is
//! answered by the job's result and its seconds.

use std::cell::RefCell;
use std::io::{BufRead, stdin};
use std::slice;

use serde::Deserialize;
use serde_json::json;
use tatami::arrow::array::StringArray;
use tatami::collection::{self, AddOptions, Collection};
use tatami::inspect::{InspectOptions, Report};
use tatami::{Compression, ConvertOptions, Export, Filter, IndexSpec, Location, Resources, WriteOptions};
use tatami_bench::peer::{Tantivy, text_columns};
use tatami_bench::{Result, timed};

const K: usize = 10;

#[derive(Deserialize)]
struct Case {
    parquet: String,
    jsonl: String,
    source: String,
    out: String,
    keys: Vec<String>,
    rows: Vec<u64>,
    queries: Vec<String>,
    snippet_queries: usize,
    index: String,
    filter: String,
    deleted: String,
}

/// A feature's name, and a job that may give a number for the other interfaces to agree with.
type Job<'a> = (&'static str, &'a dyn Fn() -> Result<Option<u64>>);

fn serve(jobs: &[Job<'_>]) -> Result<()> {
    println!("{}", json!(jobs.iter().map(|(name, _)| name).collect::<Vec<_>>()));
    for line in stdin().lock().lines() {
        let line = line?;
        let (_, job) = jobs.iter().find(|(name, _)| *name == line).ok_or("no such job")?;
        println!("{}", json!(timed(job)?));
    }
    Ok(())
}

fn sum<T>(items: impl IntoIterator<Item = T>, count: impl Fn(T) -> Result<usize>) -> Result<Option<u64>> {
    Ok(Some(items.into_iter().map(count).sum::<Result<usize>>()? as u64))
}

fn serve_tatami(case: &Case, spec: IndexSpec) -> Result<()> {
    let (dataset, resources, out) = (tatami::open(&case.source)?, Resources::default(), Location::parse(&case.out)?);
    let (file, collection) = (out.join("rows.tatami"), Collection::at(&out.join("collection"), &resources)?);
    let convert = |input: &String, columns| {
        let options = ConvertOptions { columns, replace: true, ..ConvertOptions::default() };
        Ok(Some(tatami::convert(slice::from_ref(input), &file, &options, &resources)?.rows))
    };
    let scan = |scan: tatami::Scan| sum(scan.batches()?, |batch| Ok(batch?.num_rows()));
    let add = AddOptions { key: Some("url".into()), index: Some(spec.clone().into()), ..AddOptions::default() };
    let export = Export { replace: true, ..Export::to(out.join("rows.jsonl")) };
    let snippets = |query: &String| Ok(dataset.search(query).columns(["url", "_snippet"]).top(K)?.num_rows());
    serve(&[
        ("convert", &|| convert(&case.parquet, WriteOptions::default())),
        ("index", &|| Ok(tatami::index(&tatami::open(file.to_string())?, &spec.clone().into()).map(|_| None)?)),
        ("sort", &|| convert(&case.parquet, WriteOptions { sort_key: Some("score".into()), ..Default::default() })),
        ("read JSON", &|| convert(&case.jsonl, WriteOptions { compression: Compression::Fast, ..Default::default() })),
        ("write JSON", &|| Ok(export.write(&mut dataset.scan().batches()?.into(), &resources).map(|()| None)?)),
        ("scan", &|| scan(dataset.scan())),
        ("filter", &|| scan(dataset.scan().columns(["url", "title"]).filter(Filter::parse(&case.filter)?))),
        ("get", &|| Ok(Some(dataset.get(&StringArray::from_iter_values(&case.keys))?.num_rows() as u64))),
        ("take", &|| Ok(Some(dataset.take(&case.rows)?.num_rows() as u64))),
        ("search", &|| sum(&case.queries, |query| Ok(dataset.search(query).hits(K)?.len()))),
        ("count", &|| sum(&case.queries, |query| Ok(dataset.search(query).count()? as usize))),
        ("snippets", &|| sum(&case.queries[..case.snippet_queries], snippets)),
        ("inspect", &|| Ok(Report::new(&dataset, &InspectOptions::default()).map(|_| None)?)),
        ("verify", &|| Ok(dataset.verify().map(|()| None)?)),
        ("add", &|| Ok(Some(collection::add(&collection, slice::from_ref(&case.parquet), &add)?.rows))),
        ("delete", &|| Ok(Some(collection.delete(&Filter::parse(&case.deleted)?)?.rows))),
        ("compact", &|| Ok(collection.compact().map(|_| None)?)),
    ])
}

/// tantivy starts from text in memory. Its tokens differ a little from tatami's, so its answers are not compared.
fn serve_tantivy(case: &Case, spec: &IndexSpec) -> Result<()> {
    let scan = tatami::open(&case.source)?.scan().columns(spec.fields.iter().map(|field| &field.name));
    let text = scan.batches()?.map(|batch| text_columns(&batch?, spec)).collect::<Result<Vec<_>>>()?;
    let build = || Tantivy::build(&text, spec, &tempfile::tempdir_in(&case.out)?.keep().join("index"));
    let built = RefCell::new(None);
    let ask = |k| {
        let built = built.borrow();
        let tantivy: &Tantivy = built.as_ref().ok_or("there is no index yet")?;
        sum(&case.queries, |query| tantivy.ask(query, k)).map(|_| None)
    };
    serve(&[
        ("index", &|| build().map(|tantivy| *built.borrow_mut() = Some(tantivy)).map(|()| None)),
        ("search", &|| ask(Some(K))),
        ("count", &|| ask(None)),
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
