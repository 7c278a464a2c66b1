//! Looks a query up in a dataset's indexes, with its filter and its deleted rows.

use tatami_runtime::{Result, fork};
use tatami_search::{Query, Search, Segment};

use super::Searcher;
use super::joined::JoinedFiles;
use super::matches::Matches;
use crate::RowNumber;
use crate::live::RowSet;

impl Searcher<'_> {
    /// Looks the request's query up in every searched file, and hands the result to `job`.
    pub(super) fn execute<T>(&self, job: impl FnOnce(&Search<'_>) -> Result<T>) -> Result<T> {
        self.execute_query(&self.query()?, job)
    }

    /// Hands `job` the rows that the request is about, and its query if it has one. That is [unscored](Query::unscored)
    /// unless scores are wanted. A search by vector has the more matches, the more hits (`k`) are wanted.
    pub(super) fn with_matches<T>(
        &self,
        k: usize,
        wants_scores: bool,
        job: impl FnOnce(&Matches, Option<&Query>) -> Result<T>,
    ) -> Result<T> {
        self.request.validate()?;
        self.check_columns()?;
        if self.is_by_vector()? {
            return job(&Matches::Candidates(self.candidates(k)?), None);
        }
        if !self.request.is_about_all_rows() {
            let query = if wants_scores { self.query()? } else { self.unscored_query()? };
            return self.execute_query(&query, |search| job(&Matches::Found(search), Some(&query)));
        }
        let dataset = self.dataset;
        dataset.check_not_removed()?;
        let passing = self.request.filter.as_ref().map(|filter| dataset.passing(filter)).transpose()?;
        let mut files = Vec::new();
        for (&file, &first_row) in dataset.shared.search.files.iter().zip(&dataset.shared.search.first_rows) {
            let rows = passing
                .as_ref()
                .map_or_else(|| dataset.live_rows_of(file), |passing| Ok(passing.by_file[file].clone()));
            files.push((first_row, rows?));
        }
        job(&Matches::All(files, &dataset.resources.cancel), None)
    }

    /// Like [`Searcher::execute`], for any query.
    pub(super) fn execute_query<T>(&self, query: &Query, job: impl FnOnce(&Search<'_>) -> Result<T>) -> Result<T> {
        let dataset = self.dataset;
        let resources = &dataset.resources;
        dataset.check_not_removed()?;
        self.request.validate()?;
        let passing = self.request.filter.as_ref().map(|filter| dataset.passing(filter)).transpose()?;
        let files = &dataset.shared.search.files;
        let placed = |error: tatami_runtime::Error| error.at(dataset.location());

        if let Some(JoinedFiles { index, live }) = dataset.joined().filter(|_| !self.request.is_like()) {
            let passing = passing.as_deref().map(|passing| {
                let _delay = fork::delay();
                passing
                    .joined
                    .get_or_init(|| dataset.joined_rows(files.iter().map(|&file| Some(&passing.by_file[file]))))
            });
            let segment = index.segment(passing.or(live.as_ref()).map(RowSet::words));
            if let Some(search) = index.search(query, &segment, resources) {
                return self.scored_as_the_whole(search).and_then(|search| job(&search)).map_err(placed);
            }
        }

        let by_file = passing.as_deref().map(|passing| &passing.by_file[..]);
        let narrowed = self.without_like_rows(by_file)?;
        let segment = |(&file, &first_row): (&usize, &u64)| {
            let allowed = match (narrowed.iter().find(|(own, _)| *own == file), by_file) {
                (Some((_, words)), _) => Some(&words[..]),
                (None, Some(by_file)) => Some(by_file[file].words()),
                (None, None) => dataset.fragments()[file].live()?.map(|live| live.set.words()),
            };
            Ok(Segment { index: dataset.index_of(file)?, first_row, allowed, text: Some(&dataset.fragments()[file]) })
        };
        let segments = files.iter().zip(&dataset.shared.search.first_rows).map(segment).collect::<Result<Vec<_>>>()?;
        let search = Search::new(query, &segments, resources).and_then(|search| self.scored_as_the_whole(search));
        let search = search.map_err(placed)?;
        let answer = job(&search).map_err(placed)?;
        // The answer stands even if the joining is cut short, or meets damage that this query had no need to read.
        let _ = dataset.learn_from(&search, &segments);
        Ok(answer)
    }

    /// Each file that has a row which the hits are to be like, and its allowed rows without those.
    fn without_like_rows(&self, passing: Option<&[RowSet]>) -> Result<Vec<(usize, Vec<u64>)>> {
        let mut narrowed = Vec::<(usize, Vec<u64>)>::new();
        if !self.request.is_like() {
            return Ok(narrowed);
        }
        for &row in &self.choices()?.like_rows {
            let (file, position) = self.dataset.locate(RowNumber(row))?;
            let index = narrowed.iter().position(|(own, _)| *own == file).unwrap_or(narrowed.len());
            if index == narrowed.len() {
                let allowed =
                    passing.map_or_else(|| self.dataset.live_rows_of(file), |passing| Ok(passing[file].clone()))?;
                narrowed.push((file, allowed.words().to_vec()));
            }
            if let Some(word) = narrowed[index].1.get_mut(position.bit() / 64) {
                *word &= !(1 << (position.bit() % 64));
            }
        }
        Ok(narrowed)
    }

    fn scored_as_the_whole<'s>(&self, search: Search<'s>) -> Result<Search<'s>> {
        match self.statistics {
            Some(statistics) => search.with_statistics(statistics),
            None => Ok(search),
        }
    }
}
