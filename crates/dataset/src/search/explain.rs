//! Why a hit has its score.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float32Array, ListArray, StringArray, StructArray, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{Field, FieldRef};
use tatami_runtime::Result;
use tatami_search::{Search, WordScore};

use super::{Hit, Searcher};
use crate::RowNumber;

/// A hit's score explained: a struct of `query`, as it was understood, and `words`, a list of [`WordScore`]s.
pub const EXPLAIN_COLUMN: &str = "_explain";

impl Searcher<'_> {
    /// What each word of the query adds to the score of `row`.
    pub fn explain(&self, row: u64) -> Result<Vec<WordScore>> {
        self.execute(|search| self.word_scores(search, row))
    }

    fn word_scores(&self, search: &Search<'_>, row: u64) -> Result<Vec<WordScore>> {
        self.dataset.resources.cancel.check()?;
        search.explain(self.dataset.searched_row(RowNumber(row))?, &self.request.ranking())
    }

    pub(super) fn explain_column(&self, hits: &[Hit]) -> Result<ArrayRef> {
        let by_hit: Vec<Vec<WordScore>> =
            self.execute(|search| hits.iter().map(|hit| self.word_scores(search, hit.row)).collect())?;
        let words: Vec<&WordScore> = by_hit.iter().flatten().collect();
        let words = struct_of([
            ("word", Arc::new(StringArray::from_iter_values(words.iter().map(|word| &word.word)))),
            ("times", Arc::new(UInt32Array::from_iter_values(words.iter().map(|word| word.times)))),
            ("idf", Arc::new(Float32Array::from_iter_values(words.iter().map(|word| word.idf)))),
            ("score", Arc::new(Float32Array::from_iter_values(words.iter().map(|word| word.score)))),
        ]);
        let offsets = OffsetBuffer::from_lengths(by_hit.iter().map(Vec::len));
        let lists = ListArray::try_new(field_for("item", &words), offsets, words, None)?;
        let queries = StringArray::new_repeated(self.query()?.to_string(), hits.len());
        Ok(struct_of([("query", Arc::new(queries)), ("words", Arc::new(lists))]))
    }
}

fn struct_of<const N: usize>(columns: [(&str, ArrayRef); N]) -> ArrayRef {
    let columns = columns.map(|(name, array)| (field_for(name, &array), array));
    Arc::new(StructArray::from(columns.to_vec()))
}

/// The field of a column that a search works out, which holds no nulls.
pub(super) fn field_for(name: &str, array: &ArrayRef) -> FieldRef {
    Field::new(name, array.data_type().clone(), false).into()
}
