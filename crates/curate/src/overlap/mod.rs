//! Finds the rows of a dataset that share an n-gram of words with some texts, the *queries*.
//!
//! The queries' n-grams are held in memory (`grams`), and the dataset is scanned once for them (`finder`). An index would
//! save little: a phrase search for each n-gram takes longer than the scan once there are a few thousand. Queries that
//! do not fit in memory together are taken in turns. The `pairs` of all turns are sorted as one.

mod finder;
mod grams;
mod pairs;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::datatypes::{Schema, SchemaRef};
use tatami_dataset::Dataset;
use tatami_expr::ColumnPath;
use tatami_runtime::{Error, Resources, Result, Unit, message, option};

use crate::columns::{check_is_text, is_text, texts, type_of};
use crate::scan::{RowChoice, map_column, unset_bits};
use finder::{Finder, Hit};
use grams::Queries;
use pairs::{PairMaker, Pairs};

/// Every n-gram that is found is compared word by word, so their length is limited.
const MAX_NGRAM: usize = 100;
/// How many rows are looked at to choose the dataset's column.
const SAMPLE_ROWS: u64 = 200;

// Percentages of the memory budget.
const QUERIES_SHARE: usize = 30;
const READER_SHARE: usize = 25;
const PAIRS_SHARE: usize = 25;

/// Which texts are compared, and how.
#[derive(Clone, Debug)]
pub struct OverlapOptions {
    /// The column, or a field such as `meta.question`, that holds the queries.
    pub column: String,
    /// The dataset's column. By default it is `text`, or else the one whose first rows hold the most text.
    pub within: Option<String>,
    /// How many words in a row must be shared. A query with fewer counts whole.
    pub ngram: usize,
    /// Ignores the n-grams that more than this many rows of the dataset hold.
    pub ignore_common: Option<u64>,
    /// Makes `_snippet` plain text, not HTML.
    pub plain: bool,
}

impl OverlapOptions {
    /// The usual length of an n-gram in checks for contamination.
    pub const DEFAULT_NGRAM: usize = 13;

    /// The defaults, for the queries in `column`.
    pub fn new(column: impl Into<String>) -> Self {
        Self { column: column.into(), within: None, ngram: Self::DEFAULT_NGRAM, ignore_common: None, plain: false }
    }
}

/// A row for each pair of a query and a row of `source` that share an n-gram, in the order of `_query` and `_row`.
pub fn overlap(
    source: &Dataset,
    schema: &Schema,
    batches: &mut dyn Iterator<Item = Result<RecordBatch>>,
    options: &OverlapOptions,
    resources: &Resources,
) -> Result<(SchemaRef, impl Iterator<Item = Result<RecordBatch>> + Send + use<>)> {
    if !(1..=MAX_NGRAM).contains(&options.ngram) {
        let range = format!(" is a number of words from 1 to {MAX_NGRAM}, not {}", options.ngram);
        return Err(Error::usage(message![option("ngram"), range]));
    }
    let Some((path, data_type)) = ColumnPath::named(schema.fields(), &options.column, |data_type| data_type) else {
        return Err(Error::unknown_column(&options.column, schema.fields().iter().map(|field| field.name().as_str())));
    };
    check_is_text(&options.column, data_type)?;
    let column = match &options.within {
        Some(column) => column.clone(),
        None => usual_column(source, resources)?,
    };
    check_is_text(&column, &type_of(source, &column)?).map_err(|error| error.at(source.location()))?;

    let pairs = Arc::new(Pairs::new(options.plain, &resources.share(PAIRS_SHARE))?);
    let search = Search { source, column: &column, options, pairs: &pairs, resources };
    let mut queries = Queries::new(options.ngram);
    let mut number = 0;
    for batch in batches {
        for text in &texts(&path.select(batch?.column(path.column))?)? {
            resources.cancel.check()?;
            queries.add(number, text.unwrap_or_default())?;
            number += 1;
            if queries.is_full(resources.share(QUERIES_SHARE).memory) {
                search.run(std::mem::replace(&mut queries, Queries::new(options.ngram)))?;
            }
        }
    }
    search.run(queries)?;
    pairs.finish(source)
}

fn usual_column(source: &Dataset, resources: &Resources) -> Result<String> {
    let fields = source.schema().fields().iter().filter(|field| is_text(field.data_type()));
    let mut names: Vec<&String> = fields.map(|field| field.name()).collect();
    if names.iter().any(|name| *name == "text") {
        return Ok("text".to_owned());
    }
    if names.len() > 1 {
        let mut bytes = vec![0; names.len()];
        for batch in source.scan().columns(&names).limit(SAMPLE_ROWS).batches()? {
            for (total, column) in bytes.iter_mut().zip(batch?.columns()) {
                *total += texts(column)?.iter().flatten().map(str::len).sum::<usize>();
            }
        }
        names.swap(0, (0..bytes.len()).rev().max_by_key(|&index| bytes[index]).unwrap_or(0));
        resources.note(message![format!("looking in column {:?}; ", names[0]), option("in"), " names another"]);
    }
    let missing = || {
        let hint = message![option("in"), " names a field within a column, such as meta.text"];
        Error::usage("it has no column of text").at(source.location()).with_hint(hint)
    };
    names.first().map(|name| (*name).clone()).ok_or_else(missing)
}

struct Search<'a> {
    source: &'a Dataset,
    column: &'a str,
    options: &'a OverlapOptions,
    pairs: &'a Arc<Pairs>,
    resources: &'a Resources,
}

impl Search<'_> {
    fn run(&self, queries: Queries) -> Result<()> {
        if queries.is_empty() {
            return Ok(());
        }
        let finder = Arc::new(Finder::new(queries));
        let (rows, is_ignored) = match self.options.ignore_common {
            Some(most) => self.find_common(&finder, most)?,
            None => (RowChoice::all(self.source), vec![false; finder.queries.gram_count()]),
        };
        let maker = PairMaker::new(finder.clone(), is_ignored);
        let pairs = self.pairs.clone();
        let work = move |values: &ArrayRef, rows: &[u64]| {
            let mut found = Vec::new();
            finder.find_in_each(&texts(values)?, |index, text, hits| {
                maker.add(rows[index], text, hits, &mut found);
                pairs.take_if_many(&mut found)
            })?;
            pairs.take(&mut found).map(|()| rows.len())
        };
        self.resources.begin("searching", Some(rows.len()), Unit::Items);
        for done in map_column(self.source, self.column, &rows, &self.resources.share(READER_SHARE), work)? {
            self.resources.advance(done?.iter().sum::<usize>() as u64);
        }
        Ok(())
    }

    /// Gives the rows that must be read again, and for each n-gram whether more than `most` rows hold it.
    fn find_common(&self, finder: &Arc<Finder>, most: u64) -> Result<(RowChoice, Vec<bool>)> {
        let counts: Arc<[AtomicU64]> = (0..finder.queries.gram_count()).map(|_| AtomicU64::new(0)).collect();
        let work = {
            let finder = finder.clone();
            let counts = counts.clone();
            move |values: &ArrayRef, rows: &[u64]| {
                // A row whose n-grams are all known to be common by now gives no pair.
                let mut may_pair = Vec::new();
                finder.find_in_each(&texts(values)?, |index, _, hits| {
                    let count = |hit: &Hit| counts[hit.gram as usize].fetch_add(1, Ordering::Relaxed);
                    if hits.iter().map(count).min().is_some_and(|before| before < most) {
                        may_pair.push(rows[index]);
                    }
                    Ok(())
                })?;
                Ok((values.len(), may_pair))
            }
        };
        let all = RowChoice::all(self.source);
        let mut chosen = unset_bits(all.count);
        self.resources.begin("counting n-grams", Some(all.count), Unit::Items);
        for pieces in map_column(self.source, self.column, &all, &self.resources.share(READER_SHARE), work)? {
            for (read, may_pair) in pieces? {
                may_pair.into_iter().for_each(|row| chosen.set_bit(row as usize, true));
                self.resources.advance(read as u64);
            }
        }
        let is_common: Vec<bool> = counts.iter().map(|count| count.load(Ordering::Relaxed) > most).collect();
        Ok((RowChoice::of(chosen.finish()), is_common))
    }
}
