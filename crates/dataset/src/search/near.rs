//! The rows whose vectors are nearest to a query's: from each file's index, or from its column where that is better.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::UInt64Type;
use tatami_runtime::{Error, Place, Result, message, option};
use tatami_search::ScoredRow;
use tatami_vector::{DEFAULT_RECALL, ExactSearch, Neighbour, Plan, Query, Search, Segment, VectorSpec};

use super::{Hit, Retrieval, SearchRequest, Searcher};
use crate::fragment::once;
use crate::live::RowSet;
use crate::vectors::{check_holds_vectors, for_each_vector, is_list_of_floats};
use crate::{Dataset, Fragment, ROW_COLUMN};

/// A shorter list of floats, such as a place or a box, is worth showing in a hit.
const MIN_EMBEDDING_DIMENSIONS: usize = 32;

impl Dataset {
    /// The vector indexes that its files have. A file that lacks one is searched by a scan of the column.
    pub fn vector_specs(&self) -> Result<&[VectorSpec]> {
        if let Some(catalog) = self.catalog() {
            return Ok(catalog.declared_vectors());
        }
        let specs = once(&self.shared.search.vector_specs, || {
            let mut specs = self.io_resources().map(self.searched_fragments(), Fragment::vector_specs)?.concat();
            specs.sort_by_key(|spec| (spec.column.clone(), spec.metric.name(), spec.model.clone()));
            specs.dedup();
            Ok(specs)
        });
        specs.map(Vec::as_slice)
    }

    /// The columns that hold too many floats for a person to read, whether or not they are indexed.
    pub(crate) fn embedding_columns(&self) -> Result<Vec<String>> {
        let mut names: Vec<String> = self.vector_specs()?.iter().map(|spec| spec.column.clone()).collect();
        for field in self.schema().fields().iter().filter(|field| is_list_of_floats(field.data_type())) {
            if !names.contains(field.name()) && self.dimensions_of(field.name())? >= Some(MIN_EMBEDDING_DIMENSIONS) {
                names.push(field.name().clone());
            }
        }
        Ok(names)
    }

    /// Whether a search that could go by vectors should: the request has an option for them, or some are indexed.
    pub(crate) fn has_use_for_vectors(&self, request: &SearchRequest) -> Result<bool> {
        Ok(request.vector.is_some() || request.retrieval.is_some() || !self.vector_specs()?.is_empty())
    }

    /// Opens the searched files side by side, so that remote ones do not wait for each other.
    fn open_for_vectors(&self) -> Result<()> {
        let open = |fragment: &Fragment| fragment.index_sections().and_then(|_| fragment.live()).map(drop);
        once(&self.shared.search.opened, || self.io_resources().map(self.searched_fragments(), open).map(drop)).copied()
    }

    /// The column and the metric of a search that names them as `COLUMN` or `COLUMN:METRIC`, or that does not.
    fn choose_vectors(&self, named: Option<&str>) -> Result<VectorSpec> {
        let specs = self.vector_specs()?;
        let (column, metric) = match named {
            Some(named) => VectorSpec::parse_parts(named)?,
            None => (self.only_vector_column(specs)?, None),
        };
        check_holds_vectors(&column, self.schema())?;
        let name = column.clone();
        let mut indexed = specs.iter().filter(|spec| spec.column == name);
        match (metric, indexed.next(), indexed.next()) {
            (_, Some(first), Some(other)) if first.model != other.model => {
                Err(Error::input(format_args!("its files have vectors of different models in {column:?}")))
            }
            (None, Some(first), Some(other)) => {
                let cause = format!("its files index {column:?} by both {} and {}", first.metric, other.metric);
                Err(Error::input(cause).with_hint(message![option("vector"), " names the metric after a colon"]))
            }
            (None, Some(only), None) => Ok(only.clone()),
            (metric, first, _) => {
                let model = first.and_then(|spec| spec.model.clone());
                Ok(VectorSpec { column, metric: metric.unwrap_or_default(), model })
            }
        }
    }

    /// The one column that has a vector index or, if none has, the one that holds lists of floats.
    fn only_vector_column(&self, specs: &[VectorSpec]) -> Result<String> {
        let mut columns: Vec<&str> = specs.iter().map(|spec| spec.column.as_str()).collect();
        columns.dedup();
        if columns.is_empty() {
            let fields = self.schema().fields().iter().filter(|field| is_list_of_floats(field.data_type()));
            columns.extend(fields.map(|field| field.name().as_str()));
        }
        match columns[..] {
            [only] => Ok(only.to_owned()),
            [] => Err(Error::input("it has no column of vectors")),
            _ => Err(Error::usage(format_args!("it has vectors in {}", columns.join(" and ")))
                .with_hint(message![option("vector"), " names the column to search"])),
        }
    }
}

impl Searcher<'_> {
    /// Whether vectors rank the hits, alone or beside the words of the query.
    pub fn is_by_vector(&self) -> Result<bool> {
        let request = &self.request;
        let may_be_like = request.is_like() && request.retrieval != Some(Retrieval::Text);
        Ok(request.near.is_some() || may_be_like && self.dataset.has_use_for_vectors(request)?)
    }

    /// The column of vectors that it searches, and their metric.
    pub(crate) fn vector_spec(&self) -> Result<VectorSpec> {
        let chosen = self.dataset.choose_vectors(self.request.vector.as_deref());
        chosen.map_err(|error| error.at(self.dataset.location()))
    }

    /// The nearest `k` live rows that pass the filter, best first: to `near`, or else to the `like_rows`.
    pub(super) fn nearest(&self, k: usize, like_rows: &[u64]) -> Result<Vec<Hit>> {
        let Self { dataset, request, .. } = self;
        let spec = self.vector_spec()?;
        let query = match &request.near {
            Some(vector) => Query::new(vector, spec.metric)?,
            None => Query::new(&self.mean_vector(&spec, like_rows)?, spec.metric)?,
        };
        let passing = request.filter.as_ref().map(|filter| dataset.passing(filter)).transpose()?;
        let allowed_in = |file: usize| match &passing {
            Some(passing) => Ok(Some(&passing.by_file[file])),
            None => dataset.fragments()[file].live().map(|live| live.map(|live| &live.set)),
        };

        dataset.open_for_vectors()?;
        let is_indexed = dataset.vector_specs()?.iter().any(|known| known.column == spec.column);
        let mut segments = Vec::new();
        let mut scanned_files = Vec::new();
        let files = &dataset.shared.search.files;
        for (&file, &first_row) in files.iter().zip(&dataset.shared.search.first_rows) {
            match dataset.fragments()[file].vector_index(&spec.column)? {
                Some(index) if is_indexed && index.spec().metric == spec.metric => {
                    segments.push(Segment { index, first_row, allowed: allowed_in(file)?.map(RowSet::words) });
                }
                _ => scanned_files.push(file),
            }
        }
        let search = Search::new(&query, &segments, k, &dataset.resources)?;
        let search = search.with_recall(request.recall.unwrap_or(DEFAULT_RECALL))?;
        let from_indexes = || -> Result<Vec<Hit>> {
            let found = search.run().map_err(|error| error.at(dataset.location()))?;
            dataset.hits_of(
                found.neighbours.into_iter().map(|Neighbour { row, score }| ScoredRow { row, score }).collect(),
            )
        };

        let mut hits = Vec::new();
        let mut exact = ExactSearch::new(&query, k);
        match if request.exact { Plan::Exact } else { search.plan() } {
            Plan::Codes => hits = from_indexes()?,
            Plan::Rescore => {
                let rows = from_indexes()?.into_iter().map(|hit| hit.row).collect();
                let projection = dataset.projection(Some(&[ROW_COLUMN, &spec.column]))?;
                self.score_exactly(dataset.take_batches(rows, projection), &spec, &mut exact)?;
            }
            Plan::Exact => scanned_files.clone_from(files),
        }
        if !scanned_files.is_empty() {
            let mut sets = dataset.sets_of(std::iter::empty())?;
            for file in scanned_files {
                sets[file] = allowed_in(file)?.cloned().map_or_else(|| dataset.live_rows_of(file), Ok)?;
            }
            self.score_exactly(
                dataset.scan().columns([ROW_COLUMN, &spec.column]).batches_in(sets)?,
                &spec,
                &mut exact,
            )?;
        }
        hits.extend(exact.finish().into_iter().map(|Neighbour { row, score }| Hit { row, score }));
        hits.sort_unstable_by(Hit::best_first);
        hits.truncate(k);
        Ok(hits)
    }

    /// Shows `search` batches of `_row` and the vectors.
    fn score_exactly(
        &self,
        batches: impl Iterator<Item = Result<RecordBatch>>,
        spec: &VectorSpec,
        search: &mut ExactSearch,
    ) -> Result<()> {
        for batch in batches {
            let batch = batch?;
            let rows = batch.column(0).as_primitive::<UInt64Type>();
            let score =
                |at, vector: Option<&[f32]>| vector.map_or(Ok(()), |vector| search.push(rows.value(at), vector));
            for_each_vector(batch.column(1), |at| vec![Place::Row(rows.value(at))], score)
                .map_err(|error| error.at(Place::column(&spec.column)).at(self.dataset.location()))?;
        }
        Ok(())
    }

    /// The mean of the vectors of some rows, such as the chunks of one text.
    fn mean_vector(&self, spec: &VectorSpec, rows: &[u64]) -> Result<Vec<f32>> {
        let batch = self.dataset.take_columns(rows, &self.dataset.projection(Some(&[&spec.column]))?)?;
        let mut sums: Vec<f32> = Vec::new();
        let mut count = 0.0;
        for_each_vector(
            batch.column(0),
            |at| vec![Place::Row(rows[at]), Place::column(&spec.column)],
            |_, vector| {
                if let Some(vector) = vector {
                    sums.resize(vector.len().max(sums.len()), 0.0);
                    sums.iter_mut().zip(vector).for_each(|(sum, value)| *sum += value);
                    count += 1.0;
                }
                Ok(())
            },
        )?;
        if sums.is_empty() {
            return Err(Error::usage(format_args!("the row has no vector in {:?}, so none is like it", spec.column)));
        }
        Ok(sums.into_iter().map(|sum| sum / count).collect())
    }
}
