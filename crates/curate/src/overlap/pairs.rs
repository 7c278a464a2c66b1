//! From the n-grams that a row holds to the rows of the result.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Decimal128Array, Float64Array, RecordBatch, UInt64Array};
use arrow::datatypes::{DataType, Decimal128Type, Field, Schema, SchemaRef};
use parking_lot::Mutex;
use tatami_dataset::{Dataset, ROW_COLUMN, SNIPPET_COLUMN, snippet_column};
use tatami_file::Sorter;
use tatami_runtime::{Error, Resources, Result};
use tatami_search::Snippet;
use tatami_search::analyser::word_spans;

use super::finder::{Finder, Hit};
use crate::keys::{key_fields, take_fields};

const QUERY_COLUMN: &str = "_query";
const SHARE_COLUMN: &str = "share";
/// A snippet shows up to this many characters of the shared passage, and a few words on either side.
const PASSAGE_CHARS: usize = 300;
const CONTEXT_WORDS: usize = 5;
const CONTEXT_CHARS: usize = 60;
/// A thread hands its pairs on once it has this many.
const HELD_PAIRS: usize = 2048;

pub(super) struct Pair {
    query: u64,
    row: u64,
    share: f64,
    snippet: Snippet,
}

pub(super) struct PairMaker {
    finder: Arc<Finder>,
    is_ignored: Vec<bool>,
    /// For each query, its distinct n-grams that are not ignored.
    totals: Vec<u32>,
}

impl PairMaker {
    pub fn new(finder: Arc<Finder>, is_ignored: Vec<bool>) -> Self {
        let queries = &finder.queries;
        let mut totals = vec![0; queries.len()];
        for gram in (0..queries.gram_count()).filter(|&gram| !is_ignored[gram]) {
            queries.holders_of(gram as u32).for_each(|query| totals[query as usize] += 1);
        }
        Self { finder, is_ignored, totals }
    }

    /// Adds a pair for each query that holds one of the n-grams that the row does.
    pub fn add(&self, row: u64, text: &str, hits: &[Hit], pairs: &mut Vec<Pair>) {
        let queries = &self.finder.queries;
        let mut shared = Vec::new();
        for &hit in hits.iter().filter(|hit| !self.is_ignored[hit.gram as usize]) {
            shared.extend(queries.holders_of(hit.gram).map(|query| (query, hit)));
        }
        if shared.is_empty() {
            return;
        }
        shared.sort_unstable_by_key(|(query, hit)| (*query, hit.position));
        let spans = word_spans(text);
        for of_query in shared.chunk_by(|left, right| left.0 == right.0) {
            let runs = of_query.chunk_by(|left, right| left.1.position + 1 == right.1.position);
            let longest = runs.rev().max_by_key(|run| run.len()).unwrap_or(of_query);
            let (query, Hit { gram, position }) = longest[0];
            let words = position..position + longest.len() - 1 + queries.words_of(gram).len();
            let share = of_query.len() as f64 / f64::from(self.totals[query as usize]);
            pairs.push(Pair { query: queries.number(query), row, share, snippet: snippet(text, &spans, words) });
        }
    }
}

/// Marks the `words` of a text that has its words at `spans`.
fn snippet(text: &str, spans: &[Range<usize>], words: Range<usize>) -> Snippet {
    let first_chars = |text: &str, count| text.char_indices().nth(count).map_or(text.len(), |(end, _)| end);
    let passage = spans[words.start].start..spans[words.end - 1].end;
    let before = &text[spans[words.start.saturating_sub(CONTEXT_WORDS)].start..passage.start];
    let before = &before[before.char_indices().nth_back(CONTEXT_CHARS - 1).map_or(0, |(start, _)| start)..];
    let shown = first_chars(&text[passage.clone()], PASSAGE_CHARS);
    let mut end = passage.start + shown;
    if end == passage.end {
        let after = &text[end..spans.get(words.end + CONTEXT_WORDS - 1).map_or(text.len(), |span| span.end)];
        end += first_chars(after, CONTEXT_CHARS);
    }
    let mut line = String::from(if passage.start - before.len() > spans[0].start { "…" } else { "" });
    push_on_one_line(before, &mut line);
    let mark_start = line.len();
    push_on_one_line(&text[passage.start..][..shown], &mut line);
    let mark = mark_start..line.len();
    push_on_one_line(&text[passage.start + shown..end], &mut line);
    if end < text.len() {
        line.push('…');
    }
    Snippet { text: line, marks: vec![mark] }
}

fn push_on_one_line(text: &str, line: &mut String) {
    for character in text.chars() {
        if !character.is_whitespace() {
            line.push(character);
        } else if !line.ends_with(' ') {
            line.push(' ');
        }
    }
}

/// The pairs of all threads, on their way to being sorted.
pub(super) struct Pairs {
    /// The query and the row as one number to sort by, the share, and the snippet.
    schema: SchemaRef,
    sorter: Mutex<Option<Sorter>>,
    is_plain: bool,
}

impl Pairs {
    pub fn new(is_plain: bool, resources: &Resources) -> Result<Self> {
        let schema = Arc::new(Schema::new(vec![
            Field::new("order", DataType::Decimal128(38, 0), false),
            Field::new(SHARE_COLUMN, DataType::Float64, false),
            Field::new(SNIPPET_COLUMN, DataType::Utf8, false),
        ]));
        Ok(Self { sorter: Mutex::new(Some(Sorter::new(schema.clone(), 0, resources)?)), schema, is_plain })
    }

    pub fn take_if_many(&self, pairs: &mut Vec<Pair>) -> Result<()> {
        if pairs.len() < HELD_PAIRS { Ok(()) } else { self.take(pairs) }
    }

    pub fn take(&self, pairs: &mut Vec<Pair>) -> Result<()> {
        if pairs.is_empty() {
            return Ok(());
        }
        let order = pairs.iter().map(|pair| i128::from(pair.query) << 64 | i128::from(pair.row));
        let order = Decimal128Array::from_iter_values(order).with_precision_and_scale(38, 0)?;
        let shares = Float64Array::from_iter_values(pairs.iter().map(|pair| pair.share));
        let snippets: Vec<Snippet> = pairs.drain(..).map(|pair| pair.snippet).collect();
        let columns: Vec<ArrayRef> = vec![Arc::new(order), Arc::new(shares), snippet_column(&snippets, self.is_plain)];
        let batch = RecordBatch::try_new(self.schema.clone(), columns)?;
        self.sorter.lock().as_mut().ok_or_else(finished)?.push(batch)
    }

    /// The result, with the keys of `source`.
    pub fn finish(
        &self,
        source: &Dataset,
    ) -> Result<(SchemaRef, impl Iterator<Item = Result<RecordBatch>> + Send + use<>)> {
        let key = key_fields(source)?;
        let mut fields = Vec::from([QUERY_COLUMN, ROW_COLUMN].map(|name| Field::new(name, DataType::UInt64, false)));
        for field in &key {
            let is_taken = [QUERY_COLUMN, ROW_COLUMN, SHARE_COLUMN, SNIPPET_COLUMN].contains(&field.name().as_str());
            let name = if is_taken { format!("{}_key", field.name()) } else { field.name().clone() };
            fields.push(field.as_ref().clone().with_name(name));
        }
        fields.extend([self.schema.field(1).clone(), self.schema.field(2).clone()]);
        let schema = Arc::new(Schema::new(fields));

        let sorted = self.sorter.lock().take().ok_or_else(finished)?.finish()?;
        let source = source.clone();
        let of_result = schema.clone();
        let complete = move |batch: Result<RecordBatch>| {
            let batch = batch?;
            let order = batch.column(0).as_primitive::<Decimal128Type>().values();
            let queries = UInt64Array::from_iter_values(order.iter().map(|order| (order >> 64) as u64));
            let rows = UInt64Array::from_iter_values(order.iter().map(|&order| order as u64));
            let keys = take_fields(&source, &key, rows.values())?;
            let mut columns: Vec<ArrayRef> = vec![Arc::new(queries), Arc::new(rows)];
            columns.extend(keys);
            columns.extend_from_slice(&batch.columns()[1..]);
            Ok(RecordBatch::try_new(of_result.clone(), columns)?)
        };
        Ok((schema, sorted.map(complete)))
    }
}

fn finished() -> Error {
    Error::internal("the pairs have been sorted already")
}
