//! `search('SOURCE', 'query')`: every row that the query finds, best first.

use arrow::array::RecordBatch;
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use tatami_dataset::{Dataset, EXPLAIN_COLUMN, FILE_COLUMN, HitBatches, SCORE_COLUMN, SNIPPET_COLUMN, SearchRequest};
use tatami_expr::Filter;
use tatami_runtime::{Resources, Result};
use tatami_storage::Location;

use super::input::Filtered;
use super::{ReadRequest, TableRead, TableSource};

/// With no limit, ranking starts with this many hits, and goes this many times as deep whenever they run out. Both are
/// rules of thumb.
const FIRST_HITS: usize = 128;
const GROWTH: usize = 32;

pub(crate) struct Ranked {
    dataset: Dataset,
    /// The function's arguments. The filter, the columns and `k` come from the statement around it.
    search: SearchRequest,
    is_by_vector: bool,
    schema: SchemaRef,
    hidden: Vec<FieldRef>,
}

impl Ranked {
    pub fn new(dataset: Dataset, search: SearchRequest) -> Result<Self> {
        let searcher = dataset.searcher(search.clone());
        let is_by_vector = searcher.is_by_vector()?;
        let has_snippets = searcher.needs_text_index()? || dataset.has_index()?;
        let mut hidden_names = Vec::from_iter(has_snippets.then_some(SNIPPET_COLUMN));
        if dataset.schema().index_of(FILE_COLUMN).is_err() {
            hidden_names.push(FILE_COLUMN);
        }
        let stored = dataset.schema().fields().iter().map(|field| field.name().as_str());
        let names = stored.filter(|name| !is_computed(name, &search)).chain(hidden_names.iter().copied());
        searcher.check()?;
        let all = searcher.columns(names).rows(&[])?.schema();
        let (hidden, shown): (Vec<_>, Vec<_>) =
            all.fields().iter().cloned().partition(|field| hidden_names.contains(&field.name().as_str()));
        Ok(Self { dataset, search, is_by_vector, schema: Schema::new(shown).into(), hidden })
    }

    /// The part of a filter that applies before ranking, and the part that has to wait for it.
    fn divide(&self, request: &ReadRequest) -> [Option<Filter>; 2] {
        let conjuncts = request.filter.iter().flat_map(Filter::conjuncts);
        let (after, before): (Vec<_>, Vec<_>) =
            conjuncts.partition(|part| part.columns().iter().any(|name| is_computed(name, &self.search)));
        [before, after].map(|parts| parts.into_iter().reduce(Filter::and))
    }
}

/// Whether the name is that of something that ranking works out.
fn is_computed(name: &str, search: &SearchRequest) -> bool {
    name == SCORE_COLUMN || name == SNIPPET_COLUMN || search.explain && name == EXPLAIN_COLUMN
}

impl TableSource for Ranked {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn hidden(&self) -> Vec<FieldRef> {
        self.hidden.clone()
    }

    fn dataset(&self) -> Option<&Dataset> {
        Some(&self.dataset)
    }

    fn is_ranked(&self) -> bool {
        true
    }

    fn is_in_order_of_score(&self) -> bool {
        self.search.sort.is_none()
    }

    fn locations(&self) -> Vec<Location> {
        self.dataset.locations()
    }

    fn statistics(&self, request: &ReadRequest, schema: &Schema) -> Result<Statistics> {
        let [before, after] = self.divide(request);
        let shape = request.settings.shape;
        let mut statistics = Statistics::new_unknown(schema);
        // A search by vector finds every row that has one, which its count does not say.
        if (shape.aggregates || shape.joins) && !self.is_by_vector {
            let found = self.dataset.searcher(SearchRequest { filter: before, ..self.search.clone() }).count()?;
            statistics.num_rows = found.try_into().map_or(Precision::Absent, Precision::Exact);
        }
        let is_every_match = after.is_none() && request.limit.is_none() && self.search.distinct.is_none();
        Ok(if is_every_match { statistics } else { statistics.to_inexact() })
    }

    fn read(&self, request: &ReadRequest) -> Result<TableRead> {
        let [before, after] = self.divide(request);
        let all = Schema::new([self.schema.fields().to_vec(), self.hidden.clone()].concat());
        let filtered = Filtered::new(&request.columns, after.as_ref(), &all)?;
        let dataset = self.dataset.with_resources(request.settings.resources.clone());
        // The values that order the matches are freed before any hit flows, so they get as much memory as outside SQL.
        let ranker = (self.search.sort.is_some() || self.search.distinct.is_some()).then(|| {
            dataset.with_resources(Resources { memory: request.settings.total_memory, ..dataset.resources().clone() })
        });
        let names = filtered.columns.clone();
        let search = SearchRequest {
            filter: before,
            columns: Some(names.clone()),
            explain: self.search.explain && names.iter().any(|name| name == EXPLAIN_COLUMN),
            ..self.search.clone()
        };
        let all_rows = dataset.rows().try_into().unwrap_or(usize::MAX);
        // A deeper search by vector may order the same rows otherwise, so there is only one, as deep as could be needed.
        let is_one_round = self.is_by_vector;
        let first_hits = match request.limit {
            _ if is_one_round && after.is_some() => all_rows,
            None if is_one_round => all_rows,
            limit => limit.unwrap_or(FIRST_HITS),
        };
        let mut k = first_hits.min(all_rows).max(1);
        let mut batches: HitBatches = Box::new(std::iter::empty());
        let mut done = 0;
        let mut has_more = true;
        let mut next = move || -> Result<Option<RecordBatch>> {
            let batch = loop {
                match batches.next().transpose()? {
                    Some(batch) => break batch,
                    None if !has_more => return Ok(None),
                    None => {}
                }
                let searcher = dataset.searcher(search.clone());
                let hits = match &ranker {
                    Some(ranker) => ranker.searcher(search.clone()).hits(k)?,
                    None => searcher.hits(k)?,
                };
                batches = searcher.batches(&hits[done..])?;
                done = hits.len();
                has_more = hits.len() == k && !is_one_round;
                k = k.saturating_mul(GROWTH);
            };
            let places = names.iter().map(|name| batch.schema_ref().index_of(name)).collect::<Result<Vec<_>, _>>()?;
            Ok(Some(batch.project(&places)?))
        };
        Ok(filtered.apply(TableRead::of_batches(std::iter::from_fn(move || next().transpose()))))
    }
}
