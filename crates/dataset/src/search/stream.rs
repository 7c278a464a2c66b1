//! The rows of very many hits, within the memory budget.
//!
//! Fetched in the order of their rank, each page of a file would be decoded again for every few hits. So their rows are
//! scanned in file order, and then sorted by rank, through scratch files if need be.

use std::sync::Arc;

use arrow::array::{RecordBatch, UInt64Array};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use tatami_file::Sorter;
use tatami_runtime::Result;

use super::{Hit, Searcher};
use crate::RowNumber;

/// Up to this many hits are fetched in one step. They share too few pages for a scan and a sort to pay. A rule of thumb.
const FETCHED_AT_ONCE: usize = 1024;
/// The percentages of the memory budget for the scan, and for the sort.
const SCAN_SHARE: usize = 20;
const SORT_SHARE: usize = 75;

/// The rows of some hits, in the order of the hits and in batches of a bounded size. There is at least one batch.
pub type HitBatches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

impl Searcher<'_> {
    /// Like [`Searcher::rows`], for any number of distinct hits.
    pub fn batches(&self, hits: &[Hit]) -> Result<HitBatches> {
        if hits.len() <= FETCHED_AT_ONCE {
            return Ok(Box::new(std::iter::once(Ok(self.rows(hits)?))));
        }
        let (schema, columns) = {
            let empty = self.rows(&[])?;
            (with_rank(empty.schema_ref()), empty.num_columns())
        };
        let mut sorter = Sorter::new(schema.clone(), columns, &self.dataset.resources.share(SORT_SHARE))?;
        for batch in self.in_file_order(hits, schema)? {
            sorter.push(batch?)?;
        }
        let shown: Vec<usize> = (0..columns).collect();
        Ok(Box::new(sorter.finish()?.map(move |batch| Ok(batch?.project(&shown)?))))
    }

    /// The rows of `hits`, each followed by its rank.
    fn in_file_order(&self, hits: &[Hit], schema: SchemaRef) -> Result<impl Iterator<Item = Result<RecordBatch>>> {
        let mut ranked: Vec<(Hit, u64)> = hits.iter().copied().zip(0..).collect();
        ranked.sort_unstable_by_key(|(hit, _)| hit.row);
        let dataset = self.dataset.with_resources(self.dataset.resources.share(SCAN_SHARE));
        let scan = dataset.scan().project(self.columns_to_read(&self.hit_columns()?)?);
        let scanned = scan.batches_of(ranked.iter().map(|(hit, _)| RowNumber(hit.row)))?;

        let mut ranked = ranked.into_iter();
        let with_hits = scanned.map(move |batch| {
            let batch = batch?;
            let (hits, ranks): (Vec<Hit>, Vec<u64>) = ranked.by_ref().take(batch.num_rows()).unzip();
            Ok((batch, hits, ranks))
        });
        let (request, choices) = (self.request.clone(), self.choices.clone());
        Ok(self.dataset.resources.stream(with_hits, move |(batch, hits, ranks)| {
            let searcher = Searcher { choices: choices.clone(), ..dataset.searcher(request.clone()) };
            let (_, mut arrays, _) = searcher.rows_from(&hits, &batch)?.into_parts();
            arrays.push(Arc::new(UInt64Array::from(ranks)));
            Ok(RecordBatch::try_new(schema.clone(), arrays)?)
        }))
    }
}

fn with_rank(schema: &Schema) -> SchemaRef {
    let rank = Field::new("rank", DataType::UInt64, false).into();
    Schema::new(schema.fields().iter().cloned().chain([rank]).collect::<Vec<_>>()).into()
}
