//! Why a hit has its score.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float32Array, ListArray, StringArray, StructArray, UInt32Array, UInt64Array};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{Field, FieldRef};
use tatami_runtime::Result;
use tatami_search::{Search, WordScore};

use super::{Hit, Searcher};
use crate::RowNumber;

/// A hit's score explained: a struct of `query`, as it was understood, and `words`, a list of [`WordScore`]s.
/// A search by vector adds the fields of [`Ranks`](super::Ranks).
pub const EXPLAIN_COLUMN: &str = "_explain";

impl Searcher<'_> {
    /// What each word of the query adds to the score of `row`.
    pub fn explain(&self, row: u64) -> Result<Vec<WordScore>> {
        Ok(self.word_scores_of(&[row])?.concat())
    }

    fn word_scores_of(&self, rows: &[u64]) -> Result<Vec<Vec<WordScore>>> {
        if !self.is_by_vector()? {
            self.execute(|search| rows.iter().map(|&row| self.word_scores(search, row)).collect())
        } else if self.request.ranks_by_words() {
            self.text_half().word_scores_of(rows)
        } else {
            Ok(vec![Vec::new(); rows.len()])
        }
    }

    fn word_scores(&self, search: &Search<'_>, row: u64) -> Result<Vec<WordScore>> {
        self.dataset.resources.cancel.check()?;
        search.explain(self.dataset.searched_row(RowNumber(row))?, &self.request.ranking())
    }

    pub(super) fn explain_column(&self, hits: &[Hit]) -> Result<ArrayRef> {
        let by_hit = self.word_scores_of(&Vec::from_iter(hits.iter().map(|hit| hit.row)))?;
        let words: Vec<&WordScore> = by_hit.iter().flatten().collect();
        let words = struct_of([
            ("word", Arc::new(StringArray::from_iter_values(words.iter().map(|word| &word.word)))),
            ("times", Arc::new(UInt32Array::from_iter_values(words.iter().map(|word| word.times)))),
            ("idf", Arc::new(Float32Array::from_iter_values(words.iter().map(|word| word.idf)))),
            ("score", Arc::new(Float32Array::from_iter_values(words.iter().map(|word| word.score)))),
        ]);
        let offsets = OffsetBuffer::from_lengths(by_hit.iter().map(Vec::len));
        let lists = ListArray::try_new(field_for("item", &words), offsets, words, None)?;
        let queries: ArrayRef = Arc::new(StringArray::new_repeated(self.understood_query()?, hits.len()));
        let of_words = [("query", queries), ("words", Arc::new(lists))];
        if !self.is_by_vector()? {
            return Ok(struct_of(of_words));
        }
        let ranks = self.ranks(hits)?;
        let of_ranks: [(&str, ArrayRef); 3] = [
            ("text_rank", Arc::new(UInt64Array::from_iter(ranks.iter().map(|ranks| ranks.text_rank)))),
            ("vector_rank", Arc::new(UInt64Array::from_iter(ranks.iter().map(|ranks| ranks.vector_rank)))),
            ("similarity", Arc::new(Float32Array::from_iter(ranks.iter().map(|ranks| ranks.similarity)))),
        ];
        let mut columns = of_words.map(|(name, array)| (field_for(name, &array), array)).to_vec();
        columns.extend(of_ranks.map(|(name, array)| (Field::new(name, array.data_type().clone(), true).into(), array)));
        Ok(Arc::new(StructArray::from(columns)))
    }

    /// The query as it was understood, less what only vectors look for.
    fn understood_query(&self) -> Result<String> {
        Ok(match (self.is_by_vector()?, self.request.ranks_by_words()) {
            (false, _) => self.query()?.to_string(),
            (true, true) => self.text_half().query()?.to_string(),
            (true, false) => String::new(),
        })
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
