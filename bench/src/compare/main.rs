//! Times tatami beside tantivy and Parquet, on any Parquet file.

mod queries;
mod report;
mod search;
mod storage;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use tatami::formats::ReadOptions;
use tatami::internal::Table;
use tatami::{Fields, IndexRequest, Resources, Rows, Selection};
use tatami_bench::Result;

/// Times tatami beside tantivy and Parquet. The rows are held in memory.
#[derive(Parser)]
#[command(name = "bench/run")]
struct Args {
    /// A Parquet file, or any other input of `tatami convert`
    input: String,
    /// The columns to search, such as title^3,body
    #[arg(long, default_value = "auto")]
    index: Fields,
    /// Use only the first rows
    #[arg(long)]
    limit: Option<u64>,
    /// Queries drawn from the text, for each class
    #[arg(long, default_value_t = 200)]
    queries: usize,
    /// Decides which queries and rows are drawn
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Where the files are written
    #[arg(long, default_value = ".")]
    temp_dir: PathBuf,
}

fn run(args: Args) -> Result<()> {
    let resources = Resources::default();
    let mut table = Table::open(std::slice::from_ref(&args.input), &ReadOptions::default(), None, &resources)?;
    let rows = table.rows(&Selection { limit: args.limit, ..Selection::default() })?;
    let schema = rows.schema().clone();
    let mut batches = rows.collect::<tatami::Result<Vec<_>>>()?;
    batches.retain(|batch| batch.num_rows() > 0);
    let count: usize = batches.iter().map(|batch| batch.num_rows()).sum();
    if count == 0 {
        return Err(format!("{} has no rows", args.input).into());
    }
    println!("{}: {count} rows, {} threads", args.input, resources.threads);

    let folder = tempfile::Builder::new().prefix("tatami-bench-").tempdir_in(&args.temp_dir)?;
    let mut random = fastrand::Rng::with_seed(args.seed);
    storage::compare(&batches, folder.path(), &mut random)?;

    let is_auto = matches!(args.index, Fields::Auto);
    let mut rows = Rows::new(schema, batches.clone().into_iter().map(Ok));
    match (IndexRequest { fields: args.index, stem: None }).resolve(&mut rows, &resources) {
        Ok(spec) => search::compare(&batches, &spec, args.queries, folder.path(), &mut random),
        Err(error) if is_auto => {
            println!("\nSearch is left out: {error}");
            Ok(())
        }
        Err(error) => Err(error.into()),
    }
}

fn main() -> ExitCode {
    run(Args::parse()).map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
