//! `search('SOURCE', 'query')`: every row that the query finds, best first.

use arrow::array::RecordBatch;
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use tatami_dataset::{Dataset, FILE_COLUMN, SCORE_COLUMN, SNIPPET_COLUMN, Searcher};
use tatami_expr::Filter;
use tatami_runtime::Result;
use tatami_storage::Location;

use super::input::Filtered;
use super::{Reading, Request, Source};

/// With no limit, ranking starts with this many hits, and goes this many times as deep whenever they run out.
const FIRST_HITS: usize = 128;
const GROWTH: usize = 32;

/// How many hits have their columns fetched at once.
const FETCHED_HITS: usize = 256;

pub(crate) struct Ranked {
    dataset: Dataset,
    query: String,
    schema: SchemaRef,
    hidden: Vec<FieldRef>,
}

impl Ranked {
    pub fn new(dataset: Dataset, query: &str) -> Result<Self> {
        let stored = dataset.schema().fields().iter().map(|field| field.name().as_str());
        let stored = stored.filter(|name| !is_computed(name));
        let mut extra = vec![SNIPPET_COLUMN];
        extra.extend(dataset.schema().index_of(FILE_COLUMN).is_err().then_some(FILE_COLUMN));
        let mut fields =
            dataset.search(query).columns(stored.chain(extra.clone())).rows(&[])?.schema().fields().to_vec();
        let hidden = fields.split_off(fields.len() - extra.len());
        Ok(Self { query: query.into(), schema: Schema::new(fields).into(), hidden, dataset })
    }

    /// The part of a filter that applies before ranking, and the part that has to wait for it.
    fn divide(&self, request: &Request) -> [Option<Filter>; 2] {
        let conjuncts = request.filter.iter().flat_map(Filter::conjuncts);
        let (after, before): (Vec<_>, Vec<_>) =
            conjuncts.partition(|part| part.columns().iter().any(|name| is_computed(name)));
        [before, after].map(|parts| parts.into_iter().reduce(Filter::and))
    }
}

/// Whether the name is that of something that ranking works out.
fn is_computed(name: &str) -> bool {
    [SCORE_COLUMN, SNIPPET_COLUMN].contains(&name)
}

fn searcher<'a>(dataset: &'a Dataset, query: &'a str, filter: &Option<Filter>) -> Searcher<'a> {
    filter.iter().cloned().fold(dataset.search(query), Searcher::filter)
}

impl Source for Ranked {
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

    fn locations(&self) -> Vec<Location> {
        self.dataset.locations()
    }

    fn statistics(&self, request: &Request, schema: &Schema) -> Result<Statistics> {
        let ([before, after], shape) = (self.divide(request), request.settings.shape);
        let mut statistics = Statistics::new_unknown(schema);
        if shape.aggregates || shape.joins {
            let found = searcher(&self.dataset, &self.query, &before).count()?;
            statistics.num_rows = found.try_into().map_or(Precision::Absent, Precision::Exact);
        }
        Ok(if after.is_none() && request.limit.is_none() { statistics } else { statistics.to_inexact() })
    }

    fn read(&self, request: &Request) -> Result<Reading> {
        let [before, after] = self.divide(request);
        let all = Schema::new([self.schema.fields().to_vec(), self.hidden.clone()].concat());
        let filtered = Filtered::new(&request.columns, after.as_ref(), &all)?;
        let (dataset, query) = (self.dataset.with_resources(request.settings.resources.clone()), self.query.clone());
        let names = filtered.columns.clone();
        let mut k = request.limit.unwrap_or(FIRST_HITS).min(dataset.rows().try_into().unwrap_or(usize::MAX)).max(1);
        let (mut hits, mut done, mut has_more) = (Vec::new(), 0, true);
        let mut next = move || -> Result<Option<RecordBatch>> {
            let searcher = searcher(&dataset, &query, &before).columns(&names);
            if done == hits.len() && has_more {
                hits = searcher.hits(k)?;
                (has_more, k) = (hits.len() == k, k.saturating_mul(GROWTH));
            }
            let fetched = &hits[done..hits.len().min(done + FETCHED_HITS)];
            done += fetched.len();
            if fetched.is_empty() {
                return Ok(None);
            }
            let batch = searcher.rows(fetched)?;
            let places = names.iter().map(|name| batch.schema_ref().index_of(name)).collect::<Result<Vec<_>, _>>()?;
            Ok(Some(batch.project(&places)?))
        };
        Ok(filtered.apply(Reading::of_batches(std::iter::from_fn(move || next().transpose()))))
    }
}
