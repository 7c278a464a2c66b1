//! What searches of one dataset share: its open indexes, and the rows that recent filters passed.

use std::sync::{Arc, OnceLock};

use arrow::buffer::BooleanBuffer;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use tatami_expr::{Filter, Stability};
use tatami_runtime::fork::PerProcess;
use tatami_runtime::{Action, Argument, Error, Message, OptionMention, Resources, Result, action, message, option};
use tatami_search::{Index, IndexSpec};
use tatami_vector::VectorSpec;

use super::by_value::CodeCache;
use super::joined::JoinState;
use crate::dataset::running_totals;
use crate::fragment::once;
use crate::live::RowSet;
use crate::{Dataset, Fragment};

/// The share of the memory budget for the rows of filters, in percent.
const FILTER_SHARE: usize = 10;
/// Sizes the cache's table at the start. It is no limit.
const EXPECTED_FILTERS: usize = 32;

/// The live rows that pass one filter.
pub(crate) struct FilterRows {
    pub by_file: Vec<RowSet>,
    /// The same as rows of the joined index, once a search has needed that.
    pub(super) joined: OnceLock<RowSet>,
}

pub(crate) struct SearchCache {
    /// The fragments that searches cover, ascending.
    pub files: Vec<usize>,
    /// A search numbers the rows of those files one after another, deleted ones too. This is where each file starts, and
    /// then the total.
    pub(super) first_rows: Vec<u64>,
    pub(super) codes: CodeCache,
    pub blobs: OnceLock<Vec<String>>,
    pub long_columns: OnceLock<Vec<String>>,
    pub(super) joining: JoinState,
    spec: OnceLock<IndexSpec>,
    pub(super) vector_specs: OnceLock<Vec<VectorSpec>>,
    /// Set once every file has been opened for a search by vector.
    pub(super) opened: OnceLock<()>,
    /// Searches wait for the one that scans for a filter, so a forked child needs a cache of its own.
    filters: PerProcess<Cache<Filter, Arc<FilterRows>, ByBytes>>,
    filter_bytes: u64,
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<Filter, Arc<FilterRows>> for ByBytes {
    fn weight(&self, filter: &Filter, rows: &Arc<FilterRows>) -> u64 {
        let sets: usize = rows.by_file.iter().map(|set| size_of_val(set.words()) + 128).sum();
        let copies = if rows.by_file.len() > 1 { 2 } else { 1 };
        // A parsed filter takes several times the room of its text.
        (16 * filter.to_string().len() + copies * sets) as u64
    }
}

impl SearchCache {
    pub fn new(files: Vec<usize>, fragments: &[Fragment], resources: &Resources) -> Self {
        Self {
            first_rows: running_totals(files.iter().map(|&file| fragments[file].stored_rows())).collect(),
            files,
            codes: CodeCache::default(),
            blobs: OnceLock::new(),
            long_columns: OnceLock::new(),
            joining: JoinState::default(),
            spec: OnceLock::new(),
            vector_specs: OnceLock::new(),
            opened: OnceLock::new(),
            filters: PerProcess::new(),
            filter_bytes: resources.share(FILTER_SHARE).memory as u64,
        }
    }
}

impl Dataset {
    /// Whether any file has a search index. The first file with one ends the look.
    pub fn has_index(&self) -> Result<bool> {
        for fragment in self.fragments() {
            if fragment.text_index()?.is_some() {
                return Ok(true);
            }
        }
        Ok(self.declared_index().is_some())
    }

    /// The index of one of its fragments, which must have one.
    pub(crate) fn index_of(&self, fragment: usize) -> Result<&Index> {
        let fragment = &self.fragments()[fragment];
        fragment.text_index()?.ok_or_else(|| self.unindexed().at(fragment.location()))
    }

    pub(super) fn searched_fragments(&self) -> impl Iterator<Item = &Fragment> {
        self.shared.search.files.iter().map(|&file| &self.fragments()[file])
    }

    /// How many rows the searched files hold, deleted ones too.
    pub(super) fn searched_rows(&self) -> u64 {
        self.shared.search.first_rows.last().copied().unwrap_or(0)
    }

    /// The rows of a file that are not deleted.
    pub(super) fn live_rows_of(&self, file: usize) -> Result<RowSet> {
        let fragment = &self.fragments()[file];
        let all = || RowSet::from_bits(&BooleanBuffer::new_set(fragment.stored_rows() as usize));
        Ok(fragment.live()?.map_or_else(all, |live| live.set.clone()))
    }

    /// The indexed fields, which every file must agree on. Its analyser is the oldest that a file has.
    pub fn index_spec(&self) -> Result<&IndexSpec> {
        once(&self.shared.search.spec, || {
            let indexes = self.io_resources().map(&self.shared.search.files, |&fragment| {
                self.fragments()[fragment].live()?;
                self.index_of(fragment)
            })?;
            let mut spec = indexes.first().map(|index| index.spec()).or(self.declared_index());
            // A machine's part of a search may have none of the files.
            if spec.is_none() && !self.fragments().is_empty() {
                spec = Some(self.index_of(0)?.spec());
            }
            let mut spec = spec.ok_or_else(|| self.unindexed().at(self.location()))?.clone();
            if let Some(other) = indexes.iter().position(|index| !index.spec().ranks_like(&spec)) {
                return Err(self.mixed_indexes(&spec, other, indexes[other].spec()));
            }
            spec.analyser = indexes.iter().map(|index| index.spec().analyser).fold(spec.analyser, Ord::min);
            Ok(spec)
        })
    }

    /// The live rows of the searched files that pass `filter`.
    pub(crate) fn passing(&self, filter: &Filter) -> Result<Arc<FilterRows>> {
        let SearchCache { files, filters, filter_bytes, .. } = &self.shared.search;
        let scan = || Ok(Arc::new(FilterRows { by_file: self.passing_in(files, filter)?, joined: OnceLock::new() }));
        if filter.stability() != Stability::Immutable {
            return scan();
        }
        filters.get(|| Cache::with_weighter(EXPECTED_FILTERS, *filter_bytes, ByBytes)).get_or_insert_with(filter, scan)
    }

    fn unindexed(&self) -> Error {
        let index = action(Action::Index).on_quoted(self.location()).with(option("index").choose("auto"));
        Error::input("it has no search index").with_hint(message![index, " adds one"])
    }

    fn mixed_indexes(&self, spec: &IndexSpec, other: usize, other_spec: &IndexSpec) -> Error {
        let searched: Vec<&Fragment> = self.searched_fragments().collect();
        let first = searched[0].location();
        let other = searched[other].location();
        let cause = message![
            Message::file(first),
            " is indexed with ",
            listed(spec),
            " but ",
            Message::file(other),
            " with ",
            listed(other_spec),
            ", so their scores do not compare"
        ];
        let mut index = action(Action::Index).on_quoted(self.location());
        index.options = options_for(spec);
        Error::input(cause).with_hint(message![index, " indexes them alike"])
    }
}

/// The options that build an index like `spec`.
fn options_for(spec: &IndexSpec) -> Vec<OptionMention> {
    let fields = IndexSpec { stem: None, ..spec.clone() };
    let mut options = vec![option("index").set(Argument::text(fields))];
    options.extend(spec.stem.map(|language| option("stem").choose(language)));
    options
}

fn listed(spec: &IndexSpec) -> Message {
    let options = options_for(spec).into_iter().map(Message::from);
    options.reduce(|earlier, next| message![earlier, " ", next]).unwrap_or_default()
}
