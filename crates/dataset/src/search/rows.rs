//! Hits as rows: their scores, snippets and columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float32Array, RecordBatch};
use arrow::datatypes::Schema;
use tatami_file::concat;
use tatami_runtime::Result;
use tatami_search::{Highlighter, Snippet};

use super::explain::field_for;
use super::markup::snippet_column;
use super::wide::widened;
use super::{EXPLAIN_COLUMN, Hit, SNIPPET_COLUMN, Searcher};
use crate::projection::ColumnRef;
use crate::take::combine;
use crate::text::{BatchText, indexed_columns};
use crate::{Dataset, Projection, ROW_COLUMN, RowNumber};

/// A hit's score: BM25F, a similarity, or the two fused.
pub const SCORE_COLUMN: &str = "_score";

/// The text of so many tokens, or of one row, is read at a time to make snippets of it: a few megabytes.
const TOKENS_AT_ONCE: u64 = 1 << 20;

/// A column of the hits. What a search works out takes the place of any stored column of the same name.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum HitColumn {
    Score,
    Snippet,
    Fetched(ColumnRef),
    Explain,
}

/// The rows of some hits, with their snippets as data.
pub struct HitRows {
    /// The columns that were asked for, but for `_snippet`.
    pub columns: RecordBatch,
    /// One for each hit, or none if `_snippet` was not asked for.
    pub snippets: Vec<Snippet>,
}

impl Dataset {
    /// The indexed fields of these rows.
    pub(super) fn indexed_text(&self, rows: &[u64]) -> Result<BatchText> {
        let spec = self.index_spec()?;
        let columns = indexed_columns(self.schema(), spec).into_iter().map(ColumnRef::Stored).collect();
        BatchText::new(&self.take_with_wide_keys(rows, Projection::of(self.schema(), columns))?, spec)
    }
}

impl Searcher<'_> {
    /// The rows of `hits`, as [`Searcher::top`] gives them.
    pub fn rows(&self, hits: &[Hit]) -> Result<RecordBatch> {
        let wanted = self.hit_columns()?;
        with_snippet_column(self.fetch_in_groups(hits, &wanted)?, &wanted, self.request.plain)
    }

    /// The same, given their [columns](Searcher::columns_to_read) in the table's types.
    pub(super) fn rows_from(&self, hits: &[Hit], read: &RecordBatch) -> Result<RecordBatch> {
        let wanted = self.hit_columns()?;
        with_snippet_column(self.assemble(hits, &wanted, &widened(read)?)?, &wanted, self.request.plain)
    }

    /// Like [`Searcher::rows`], but each snippet is its text and the ranges that match, with no markup.
    pub fn rows_and_snippets(&self, hits: &[Hit]) -> Result<HitRows> {
        self.fetch_in_groups(hits, &self.hit_columns()?)
    }

    fn fetch_in_groups(&self, hits: &[Hit], wanted: &[HitColumn]) -> Result<HitRows> {
        if !wanted.contains(&HitColumn::Snippet) || hits.len() <= 1 {
            return self.fetch(hits, wanted);
        }
        let mut groups = self.dataset.resources.map(self.groups(hits)?, |hits| self.fetch(hits, wanted))?;
        if groups.len() == 1 {
            return Ok(groups.swap_remove(0));
        }
        let batches: Vec<RecordBatch> = groups.iter().map(|group| group.columns.clone()).collect();
        let snippets = groups.into_iter().flat_map(|group| group.snippets).collect();
        Ok(HitRows { columns: combine(&batches, concat)?, snippets })
    }

    /// Cuts `hits` into groups whose text fits in memory together.
    fn groups<'h>(&self, hits: &'h [Hit]) -> Result<Vec<&'h [Hit]>> {
        let mut groups = Vec::new();
        let mut start = 0;
        let mut group_tokens = 0;
        for (index, hit) in hits.iter().enumerate() {
            let (fragment, position) = self.dataset.locate(RowNumber(hit.row))?;
            let tokens = self.dataset.index_of(fragment)?.tokens_in(position.0 as u32)?;
            if index > start && group_tokens + tokens > TOKENS_AT_ONCE {
                groups.push(&hits[start..index]);
                start = index;
                group_tokens = 0;
            }
            group_tokens += tokens;
        }
        groups.push(&hits[start..]);
        Ok(groups)
    }

    fn fetch(&self, hits: &[Hit], wanted: &[HitColumn]) -> Result<HitRows> {
        let rows: Vec<u64> = hits.iter().map(|hit| hit.row).collect();
        let projection = Projection::of(self.dataset.schema(), self.columns_to_read(wanted)?);
        self.assemble(hits, wanted, &self.dataset.take_with_wide_keys(&rows, projection)?)
    }

    /// The wanted columns that are fetched, and then the others that snippets are made of.
    pub(super) fn columns_to_read(&self, wanted: &[HitColumn]) -> Result<Vec<ColumnRef>> {
        let table = self.dataset.schema();
        let mut to_read = Vec::with_capacity(wanted.len());
        for column in wanted {
            if let HitColumn::Fetched(column) = column {
                to_read.push(*column);
            }
        }
        if wanted.contains(&HitColumn::Snippet) {
            let indexed = indexed_columns(table, self.dataset.index_spec()?).into_iter().map(ColumnRef::Stored);
            to_read.extend(indexed.filter(|&column| !wanted.contains(&HitColumn::Fetched(column))));
        }
        Ok(to_read)
    }

    fn assemble(&self, hits: &[Hit], wanted: &[HitColumn], batch: &RecordBatch) -> Result<HitRows> {
        let mut fetched = batch.schema_ref().fields().iter().cloned().zip(batch.columns().iter().cloned());
        let computed = |name, array: ArrayRef| (field_for(name, &array), array);
        let mut columns = Vec::with_capacity(wanted.len());
        for column in wanted {
            match column {
                HitColumn::Score => {
                    let scores = Float32Array::from_iter_values(hits.iter().map(|hit| hit.score));
                    columns.push(computed(SCORE_COLUMN, Arc::new(scores)));
                }
                HitColumn::Snippet => {}
                HitColumn::Fetched(_) => columns.extend(fetched.next()),
                HitColumn::Explain => columns.push(computed(EXPLAIN_COLUMN, self.explain_column(hits)?)),
            }
        }
        let (fields, arrays): (Vec<_>, _) = columns.into_iter().unzip();
        Ok(HitRows {
            columns: RecordBatch::try_new(Schema::new(fields).into(), arrays)?,
            snippets: if wanted.contains(&HitColumn::Snippet) { self.snippets(batch)? } else { Vec::new() },
        })
    }

    pub(super) fn hit_columns(&self) -> Result<Vec<HitColumn>> {
        let table = self.dataset.schema();
        let named = |name: &str| match name {
            SNIPPET_COLUMN => Ok(HitColumn::Snippet),
            _ => {
                ColumnRef::named(table, name).map(HitColumn::Fetched).map_err(|error| error.at(self.dataset.location()))
            }
        };
        // These come first or last, whether or not they are named.
        let is_fixed =
            |name: &str| name == SCORE_COLUMN || name == ROW_COLUMN || self.request.explain && name == EXPLAIN_COLUMN;
        let mut columns = vec![HitColumn::Score, named(ROW_COLUMN)?];
        if let Some(names) = &self.request.columns {
            for name in names.iter().filter(|name| !is_fixed(name)) {
                columns.push(named(name)?);
            }
        } else {
            let long = self.dataset.long_columns()?;
            let vectors = if self.is_by_vector()? { Some(self.vector_spec()?.column) } else { None };
            let is_long = |name: &String| long.contains(name) || vectors.as_ref() == Some(name);
            let is_short = |name: &String| !is_fixed(name) && name != SNIPPET_COLUMN && !is_long(name);
            let short = (0..table.fields().len()).filter(|&index| is_short(table.field(index).name()));
            if self.needs_text_index()? || self.dataset.has_index()? {
                columns.push(HitColumn::Snippet);
            }
            columns.extend(short.map(|index| HitColumn::Fetched(ColumnRef::Stored(index))));
        }
        if self.request.explain {
            columns.push(HitColumn::Explain);
        }
        Ok(columns)
    }

    fn snippets(&self, batch: &RecordBatch) -> Result<Vec<Snippet>> {
        let spec = self.dataset.index_spec()?;
        let highlighter = Highlighter::new(&self.query()?, spec);
        let text = BatchText::new(batch, spec)?;
        let snippet = |row| {
            self.dataset.resources.cancel.check()?;
            Ok(highlighter.snippet(&text.texts(row), self.request.snippet))
        };
        (0..batch.num_rows()).map(snippet).collect()
    }
}

fn with_snippet_column(
    HitRows { columns, snippets }: HitRows,
    wanted: &[HitColumn],
    is_plain: bool,
) -> Result<RecordBatch> {
    if !wanted.contains(&HitColumn::Snippet) {
        return Ok(columns);
    }
    let column = snippet_column(&snippets, is_plain);
    let (schema, mut arrays, _) = columns.into_parts();
    let mut fields = schema.fields().to_vec();
    for index in (0..wanted.len()).filter(|&index| wanted[index] == HitColumn::Snippet) {
        fields.insert(index, field_for(SNIPPET_COLUMN, &column));
        arrays.insert(index, column.clone());
    }
    Ok(RecordBatch::try_new(Schema::new(fields).into(), arrays)?)
}
