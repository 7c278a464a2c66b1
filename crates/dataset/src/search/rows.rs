//! Hits as rows: their scores, snippets and columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float32Array, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use tatami_runtime::Result;
use tatami_search::{Highlighter, Hit, Snippet};

use super::Searcher;
use crate::fragment::once;
use crate::indexing::BatchText;
use crate::{Projection, ROW_COLUMN};

/// A hit's BM25F score.
pub const SCORE_COLUMN: &str = "_score";
/// A hit's best passage, as HTML: the text is escaped, and each match stands in `<mark>`.
pub const SNIPPET_COLUMN: &str = "_snippet";

const SNIPPET_CHARS: usize = 200;

impl Searcher<'_> {
    /// The rows of `hits`, as [`Searcher::top`] gives them.
    pub fn rows(&self, hits: &[Hit]) -> Result<RecordBatch> {
        let (dataset, table) = (self.dataset, self.dataset.schema());
        let is_computed =
            |name: &str| [SCORE_COLUMN, SNIPPET_COLUMN].contains(&name) && table.fields().find(name).is_none();
        let names = self.column_names()?;
        let mut fetched: Vec<&str> = names.iter().copied().filter(|name| !is_computed(name)).collect();
        if is_computed(SNIPPET_COLUMN) && names.contains(&SNIPPET_COLUMN) {
            let indexed = dataset.index_spec()?.fields.iter().map(|field| field.name.as_str());
            fetched.extend(indexed.filter(|name| table.fields().find(name).is_some()));
        }
        let projection: Projection = dataset.projection(Some(&fetched))?;
        let batch = dataset.take_columns(&hits.iter().map(|hit| hit.row).collect::<Vec<_>>(), &projection)?;

        let mut stored = batch.schema_ref().fields().iter().cloned().zip(batch.columns().iter().cloned());
        let mut columns: Vec<(FieldRef, ArrayRef)> = Vec::with_capacity(names.len());
        for name in names {
            if !is_computed(name) {
                columns.extend(stored.next());
            } else if name == SCORE_COLUMN {
                let scores = Float32Array::from_iter_values(hits.iter().map(|hit| hit.score));
                columns.push((Field::new(name, DataType::Float32, false).into(), Arc::new(scores)));
            } else {
                columns.push((Field::new(name, DataType::Utf8, false).into(), Arc::new(self.snippets(&batch)?)));
            }
        }
        let (fields, arrays): (Vec<_>, _) = columns.into_iter().unzip();
        Ok(RecordBatch::try_new(Schema::new(fields).into(), arrays)?)
    }

    fn column_names(&self) -> Result<Vec<&str>> {
        let mut names = vec![SCORE_COLUMN, ROW_COLUMN];
        let rest: Vec<&String> = match &self.columns {
            Some(columns) => columns.iter().collect(),
            None => {
                names.push(SNIPPET_COLUMN);
                let blobs = once(&self.dataset.shared.search.blobs, || self.dataset.blob_columns())?;
                let stored = self.dataset.schema().fields().iter().map(|field| field.name());
                stored.filter(|name| !blobs.contains(name)).collect()
            }
        };
        let leading = names.clone();
        names.extend(rest.into_iter().map(String::as_str).filter(|name| !leading.contains(name)));
        Ok(names)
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
