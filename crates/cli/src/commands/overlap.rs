//! `tatami overlap`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use clap::Args;
use tatami::arrow::array::{AsArray, RecordBatch};
use tatami::arrow::datatypes::UInt64Type;
use tatami::internal::figures::counted;
use tatami::internal::{check_output, open_queries, overlap_table, spilling_beside};
use tatami::{OverlapOptions, Resources, Result, Rows};

use crate::options::{InputArgs, OutputArgs, SelectionArgs, SourceArgs};
use crate::terminal;

/// The output's percentage of the memory budget. The sorted pairs are still held while it is written.
const WRITER_SHARE: usize = 60;

#[derive(Args)]
pub struct OverlapCommand {
    #[command(flatten)]
    source: SourceArgs,
    /// The texts to look for, such as a benchmark's questions, in any format; - is stdin
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<String>,
    /// The column of the inputs that holds those texts
    #[arg(long, value_name = "COL")]
    column: String,
    /// The column of the source to look in [default: text, or else the one with the most text]
    #[arg(long = "in", value_name = "COL")]
    within: Option<String>,
    /// How many words in a row must be shared; a text with fewer counts whole
    #[arg(long, value_name = "N", default_value_t = OverlapOptions::DEFAULT_NGRAM)]
    ngram: usize,
    /// Ignore the n-grams that more than this many rows of the source hold
    #[arg(long, value_name = "ROWS")]
    ignore_common: Option<u64>,
    /// Give snippets as plain text, with no marks
    #[arg(long)]
    plain: bool,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    input: InputArgs,
}

impl OverlapCommand {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        let export = self.output.export()?;
        let resources = &export.as_ref().map_or(resources.clone(), |export| spilling_beside(&export.output, resources));
        let source = self.source.open(resources)?;
        let (read, _) = self.input.request(&SelectionArgs::default())?.finish(self.output.replaces())?;
        let mut queries = open_queries(&self.inputs, &read, resources)?;
        if let Some(export) = &export {
            check_output(&queries, export, Some(&source))?;
        }
        let options = OverlapOptions {
            column: self.column.clone(),
            within: self.within.clone(),
            ngram: self.ngram,
            ignore_common: self.ignore_common,
            plain: self.plain,
        };
        let (mut pairs, matched) = counting_queries(overlap_table(&source, &mut queries, &options)?);
        terminal::end_bar(resources);
        match export {
            Some(export) => export.write(&mut pairs, &resources.share(WRITER_SHARE))?,
            None => self.output.print(&mut pairs, resources)?,
        }
        let matched = counted(matched.load(Ordering::Relaxed), "input row");
        resources.note(format_args!("found {}, for {matched}", counted(pairs.stats().rows, "pair")));
        Ok(())
    }
}

/// The same pairs, and how many different queries have gone by. They come in the order of their first column, `_query`.
fn counting_queries(pairs: Rows) -> (Rows, Arc<AtomicU64>) {
    let matched = Arc::new(AtomicU64::new(0));
    let counter = matched.clone();
    let mut latest = None;
    let count = move |batch: &Result<RecordBatch>| {
        for &query in batch.iter().flat_map(|batch| batch.column(0).as_primitive::<UInt64Type>().values()) {
            counter.fetch_add(u64::from(latest.replace(query) != Some(query)), Ordering::Relaxed);
        }
    };
    (Rows::new(pairs.schema().clone(), pairs.inspect(count)), matched)
}
