//! Hits as rows: their scores, snippets and columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float32Array, RecordBatch, StringArray};
use arrow::datatypes::{Field, FieldRef, Schema};
use tatami_file::concat;
use tatami_runtime::Result;
use tatami_search::{Highlighter, Hit, Snippet};

use super::Searcher;
use crate::fragment::once;
use crate::projection::Column;
use crate::take::combine;
use crate::text::{BatchText, indexed_columns};
use crate::{Projection, ROW_COLUMN};

/// A hit's BM25F score.
pub const SCORE_COLUMN: &str = "_score";
/// A hit's best passage, as HTML: the text is escaped, and each match stands in `<mark>`.
pub const SNIPPET_COLUMN: &str = "_snippet";

const SNIPPET_CHARS: usize = 200;
/// The text of so many tokens, or of one row, is read at a time to make snippets of it.
const TOKENS_AT_ONCE: u64 = 1 << 20;

/// A column of the hits. A score or snippet is always this search's, even if the table stores one of that name.
#[derive(Clone, Copy, PartialEq)]
enum Shown {
    Score,
    Snippet,
    Fetched(Column),
}

impl Searcher<'_> {
    /// The rows of `hits`, as [`Searcher::top`] gives them.
    pub fn rows(&self, hits: &[Hit]) -> Result<RecordBatch> {
        let shown = self.shown()?;
        if !shown.contains(&Shown::Snippet) || hits.len() <= 1 {
            return self.fetch(hits, &shown);
        }
        let mut batches = self.dataset.resources.map(self.groups(hits)?, |hits| self.fetch(hits, &shown))?;
        if batches.len() == 1 { Ok(batches.swap_remove(0)) } else { combine(&batches, concat) }
    }

    /// Cuts `hits` into groups whose text fits in memory together.
    fn groups<'h>(&self, hits: &'h [Hit]) -> Result<Vec<&'h [Hit]>> {
        let (mut groups, mut start, mut held) = (Vec::new(), 0, 0);
        for (place, hit) in hits.iter().enumerate() {
            let (fragment, position) = self.dataset.locate(hit.row)?;
            let tokens = self.dataset.index_of(fragment)?.tokens_in(position as u32)?;
            if place > start && held + tokens > TOKENS_AT_ONCE {
                groups.push(&hits[start..place]);
                (start, held) = (place, 0);
            }
            held += tokens;
        }
        groups.push(&hits[start..]);
        Ok(groups)
    }

    fn fetch(&self, hits: &[Hit], shown: &[Shown]) -> Result<RecordBatch> {
        let (dataset, table) = (self.dataset, self.dataset.schema());
        let fetched = |shown: &Shown| if let Shown::Fetched(column) = shown { Some(*column) } else { None };
        let mut fetched: Vec<Column> = shown.iter().filter_map(fetched).collect();
        if shown.contains(&Shown::Snippet) {
            let indexed = indexed_columns(table, dataset.index_spec()?).into_iter().map(Column::Stored);
            fetched.extend(indexed.filter(|&column| !shown.contains(&Shown::Fetched(column))));
        }
        let rows: Vec<u64> = hits.iter().map(|hit| hit.row).collect();
        let batch = dataset.take_with_wide_keys(&rows, Projection::of(table, fetched))?;

        let mut stored = batch.schema_ref().fields().iter().cloned().zip(batch.columns().iter().cloned());
        let computed = |name, array: ArrayRef| (Field::new(name, array.data_type().clone(), false).into(), array);
        let mut columns: Vec<(FieldRef, ArrayRef)> = Vec::with_capacity(shown.len());
        for column in shown {
            columns.extend(match column {
                Shown::Score => {
                    let scores = Float32Array::from_iter_values(hits.iter().map(|hit| hit.score));
                    Some(computed(SCORE_COLUMN, Arc::new(scores)))
                }
                Shown::Snippet => Some(computed(SNIPPET_COLUMN, Arc::new(self.snippets(&batch)?))),
                Shown::Fetched(_) => stored.next(),
            });
        }
        let (fields, arrays): (Vec<_>, _) = columns.into_iter().unzip();
        Ok(RecordBatch::try_new(Schema::new(fields).into(), arrays)?)
    }

    fn shown(&self) -> Result<Vec<Shown>> {
        let table = self.dataset.schema();
        let named = |name: &str| match name {
            SNIPPET_COLUMN => Ok(Shown::Snippet),
            _ => Column::named(table, name).map(Shown::Fetched).map_err(|error| error.at(self.dataset.location())),
        };
        let leads = |name: &str| [SCORE_COLUMN, ROW_COLUMN].contains(&name);
        let mut shown = vec![Shown::Score, named(ROW_COLUMN)?];
        if let Some(names) = &self.columns {
            for name in names.iter().filter(|name| !leads(name)) {
                shown.push(named(name)?);
            }
        } else {
            let blobs = once(&self.dataset.shared.search.blobs, || self.dataset.blob_columns())?;
            let is_short = |name: &String| !leads(name) && name != SNIPPET_COLUMN && !blobs.contains(name);
            let short = (0..table.fields().len()).filter(|&place| is_short(table.field(place).name()));
            shown.push(Shown::Snippet);
            shown.extend(short.map(|place| Shown::Fetched(Column::Stored(place))));
        }
        Ok(shown)
    }

    fn snippets(&self, batch: &RecordBatch) -> Result<StringArray> {
        let spec = self.dataset.index_spec()?;
        let (highlighter, text) = (Highlighter::new(&self.query()?, spec), BatchText::new(batch, spec)?);
        let snippet = |row| {
            self.dataset.resources.cancel.check()?;
            Ok(marked_up(&highlighter.snippet(&text.texts(row), SNIPPET_CHARS)))
        };
        Ok((0..batch.num_rows()).map(snippet).collect::<Result<Vec<_>>>()?.into())
    }
}

fn marked_up(snippet: &Snippet) -> String {
    let (mut html, mut done) = (String::with_capacity(snippet.text.len() + 64), 0);
    for mark in &snippet.marks {
        html_escape::encode_text_to_string(&snippet.text[done..mark.start], &mut html);
        html.push_str("<mark>");
        html_escape::encode_text_to_string(&snippet.text[mark.clone()], &mut html);
        html.push_str("</mark>");
        done = mark.end;
    }
    html_escape::encode_text_to_string(&snippet.text[done..], &mut html);
    html
}
