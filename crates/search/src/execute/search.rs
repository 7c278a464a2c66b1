//! One query over the indexes of one or many files.

use std::cmp::Ordering;

use fearless_simd::Level;
use serde::{Deserialize, Serialize};
use tatami_runtime::{Action, Error, Resources, Result, action, message};

use super::matcher::{MAX_BATCH_ROWS, MatchContext};
use super::plan::{PlanNode, QueryPlan, QueryTerm, query_terms};
use super::prefix_memory::PrefixMemory;
use super::prefix_words::PrefixWords;
use super::reader::{SegmentReader, fetch};
use super::scoring::Scoring;
use super::{Collector, MatchCount, Needs, Ranking, SegmentMatches, Statistics, StoredText, TopK};
use crate::query::Occur;
use crate::simd::CandidateBatch;
use crate::{Index, Query};

/// Every leaf is one more rounded addition to a score, and to the two sums of upper bounds that it is compared with.
const ROUNDINGS_PER_LEAF: f32 = 3.0;
/// A margin for the few operations that turn a `tf` into a score, and a score back into an impact.
const ROUNDINGS_PER_QUERY: f32 = 8.0;

/// One index of those that are searched together, which is usually one file's.
#[derive(Clone, Copy)]
pub struct Segment<'a> {
    /// Its index.
    pub index: &'a Index,
    /// The number of its first row in the source.
    pub first_row: u64,
    /// The rows that may match, as a bitmap: row `i` is bit `i % 64` of item `i / 64`, or clear past the end.
    /// `None` allows all.
    /// The other rows still count in the statistics.
    pub allowed: Option<&'a [u64]>,
    /// The text of its rows. Only phrases read it, and only if the index [needs it](Index::needs_text).
    pub text: Option<&'a dyn StoredText>,
}

/// A row that matches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ScoredRow {
    /// Its number in its segment, plus that segment's `first_row`. Rows that are not allowed count too.
    pub row: u64,
    /// Its BM25F score.
    pub score: f32,
}

impl ScoredRow {
    /// The order of a ranking: the higher score first, and on a tie the lower row.
    #[inline]
    pub fn best_first(&self, other: &Self) -> Ordering {
        other.score.total_cmp(&self.score).then(self.row.cmp(&other.row))
    }
}

/// What one word, phrase or prefix adds to a row's score.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WordScore {
    /// The word, as the query displays it.
    pub word: String,
    /// How often it was typed.
    pub times: u32,
    /// Its idf.
    pub idf: f32,
    /// Its share of the score, for all the times together.
    pub score: f32,
}

/// A query whose terms have been looked up in every segment.
pub struct Search<'a> {
    pub(super) query: &'a Query,
    pub(super) resources: &'a Resources,
    level: Level,
    /// How many threads to use, if that is not left to the query's length.
    pub(super) threads: Option<usize>,
    pub(super) plan: QueryPlan<'a>,
    pub(super) readers: Vec<SegmentReader<'a>>,
    pub(super) statistics: Statistics,
    /// How many rounding errors, at most, lie between a score and an upper bound on it.
    pub(super) roundings: f32,
}

impl<'a> Search<'a> {
    /// Looks up the query's terms. The segments must have the same fields, weights and stemmer.
    ///
    /// The memory that the query's prefixes will take is [reserved](Resources::reserve) before it is used.
    pub fn new(query: &'a Query, segments: &'a [Segment<'a>], resources: &'a Resources) -> Result<Self> {
        check_compatible(segments)?;
        let cancel = &resources.cancel;
        let level = Level::new();
        let terms = query_terms(query.root());
        let plan = QueryPlan::new(query.root(), &terms);
        let mut readers: Vec<SegmentReader> =
            segments.iter().map(|segment| SegmentReader::new(segment, resources)).collect();

        fetch(&readers, resources, |reader| reader.dictionary_ranges(&terms, &plan))?;
        let mut prefix_memory = PrefixMemory::new(&plan, terms.len(), resources);
        let mut prefix_words = PrefixWords::default();
        for reader in &mut readers {
            cancel.check()?;
            reader.look_up(&terms, &mut prefix_memory, &mut prefix_words)?;
        }
        if terms.iter().any(|term| !matches!(term, QueryTerm::Exact(_))) {
            fetch(&readers, resources, |reader| reader.prefix_ranges())?;
            for reader in &mut readers {
                let rows = reader.segment.index.rows();
                reader.unite_prefixes(&MatchContext { level, cancel, rows, start: 0, end: rows, scoring: None })?;
            }
        }
        let mut search = Self::of_readers(query, plan, terms.len(), readers, resources);
        search.statistics.prefix_words = prefix_words;
        Ok(search)
    }

    /// The search of segments in which the plan's `terms` distinct terms have been looked up.
    #[inline]
    pub(super) fn of_readers(
        query: &'a Query,
        mut plan: QueryPlan<'a>,
        terms: usize,
        readers: Vec<SegmentReader<'a>>,
        resources: &'a Resources,
    ) -> Self {
        let statistics = statistics_of(&readers, terms);
        plan.weigh(&statistics);
        let mut roundings = ROUNDINGS_PER_QUERY;
        plan.visit_leaves(&mut |_, _| roundings += ROUNDINGS_PER_LEAF);
        Self { query, resources, level: Level::new(), threads: None, plan, readers, statistics, roundings }
    }

    /// The statistics that rows are scored with: those of the segments, unless others were given.
    pub fn statistics(&self) -> Statistics {
        self.statistics.clone()
    }

    /// Each single term of the query, and how many rows have it. Rows that are not allowed count too.
    pub fn doc_freqs(&self) -> impl Iterator<Item = (&'a str, u64)> {
        let terms = query_terms(self.query.root()).into_iter().zip(&self.statistics.doc_freqs);
        terms.filter_map(
            |(term, &doc_freq)| if let QueryTerm::Exact(term) = term { Some((term, doc_freq)) } else { None },
        )
    }

    /// Scores with the statistics of a larger source, which has these segments and others.
    pub fn with_statistics(mut self, statistics: &Statistics) -> Result<Self> {
        if self.statistics.rows > 0 {
            self.statistics.check_shape(statistics)?;
            statistics.clone_into(&mut self.statistics);
            self.plan.weigh(statistics);
        }
        Ok(self)
    }

    /// Uses this instruction set in place of the CPU's best. No result depends on it.
    #[must_use]
    pub fn with_simd(self, level: Level) -> Self {
        Self { level, ..self }
    }

    /// Ranks and counts on this many threads, however short the query is. No result depends on it.
    #[must_use]
    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Shows `collector` the matches of each segment in turn, on this thread, and returns its result.
    pub fn collect<C: Collector>(&self, mut collector: C) -> Result<C::Output> {
        let needs = collector.needs();
        fetch(&self.readers, self.resources, |reader| reader.matching_ranges(&self.plan, needs))?;
        for (segment_index, reader) in self.readers.iter().enumerate() {
            if reader.may_match() {
                collector.collect_segment(&SegmentMatches::new(self, segment_index))?;
            }
        }
        Ok(collector.finish())
    }

    /// The best rows, best first: the same as scoring every row, with ties to the lower row.
    pub fn top(&self, ranking: &Ranking) -> Result<Vec<ScoredRow>> {
        ranking.validate()?;
        if ranking.k == 0 {
            return Ok(Vec::new());
        }
        self.collect_in_parallel(TopK::new(ranking))
    }

    /// How many rows match.
    pub fn count(&self) -> Result<u64> {
        self.collect_in_parallel(MatchCount::default())
    }

    /// The rows of one segment that match, as a bitmap: row `i` is bit `i % 64` of item `i / 64`.
    pub fn matches(&self, segment_index: usize) -> Result<Vec<u64>> {
        let Some(reader) = self.readers.get(segment_index) else {
            return Err(Error::usage(format_args!("there is no segment {segment_index}")));
        };
        fetch(std::slice::from_ref(reader), self.resources, |reader| reader.matching_ranges(&self.plan, Needs::Rows))?;
        SegmentMatches::new(self, segment_index).bitmap()
    }

    /// Those of the ascending `rows` that match the query, with their scores. It does not ask whether they are allowed.
    pub fn score(&self, mut rows: &[u64], ranking: &Ranking) -> Result<Vec<ScoredRow>> {
        ranking.validate()?;
        let mut scored = Vec::with_capacity(rows.len());
        let mut found = CandidateBatch::new();
        while let Some((reader, _)) = rows.first().and_then(|&row| self.locate(row)) {
            let first_row = reader.segment.first_row;
            let end = first_row + u64::from(reader.segment.index.rows());
            let own;
            (own, rows) = rows.split_at(rows.partition_point(|&row| row < end));
            let own: Vec<u32> = own.iter().filter_map(|row| u32::try_from(row.checked_sub(first_row)?).ok()).collect();
            fetch(std::slice::from_ref(reader), self.resources, |reader| {
                reader.matching_ranges(&self.plan, Needs::Scores)
            })?;
            let scoring = self.scoring(reader, ranking)?;
            let context = self.context(reader, Some(&scoring));
            let Some(matcher) = reader.compile(&self.plan, &context)? else { continue };
            for batch in own.chunks(MAX_BATCH_ROWS) {
                matcher.probe(&context, batch, &mut found)?;
                let pairs = found.rows().iter().zip(&*found.scores);
                scored.extend(pairs.map(|(&row, &score)| ScoredRow { row: first_row + u64::from(row), score }));
            }
        }
        Ok(scored)
    }

    /// What each word adds to the score of `row`, in the order typed. Nothing, if the row does not match the query.
    pub fn explain(&self, row: u64, ranking: &Ranking) -> Result<Vec<WordScore>> {
        ranking.validate()?;
        let Some((reader, row)) = self.locate(row) else {
            return Err(Error::usage(format_args!("there is no row {row}")));
        };
        fetch(std::slice::from_ref(reader), self.resources, |reader| {
            reader.matching_ranges(&self.plan, Needs::Scores)
        })?;
        let scoring = self.scoring(reader, ranking)?;
        let context = self.context(reader, Some(&scoring));
        let mut found = CandidateBatch::new();
        let mut scores = Vec::new();
        // Goes down the plan, and enters only the clauses that the row matches.
        let mut stack = vec![&self.plan];
        while let Some(plan) = stack.pop() {
            let Some(matcher) = reader.compile(plan, &context)? else { continue };
            matcher.probe(&context, &[row], &mut found)?;
            if found.len == 0 {
                continue;
            }
            match &plan.node {
                &PlanNode::Leaf { leaf, times, .. } => {
                    let word = self.query.display_leaf(leaf);
                    let idf = plan.idf / times as f32 / leaf.boost.factor();
                    scores.push(WordScore { word, times, idf, score: found.scores[0] });
                }
                PlanNode::Preferring { preference, first, rest } => {
                    let first = reader.compile(first, &context.unscored())?;
                    found.len = 0;
                    first.map(|first| first.probe(&context.unscored(), &[row], &mut found)).transpose()?;
                    if found.len > 0 {
                        let word = self.query.display_preference(&preference.first);
                        scores.push(WordScore { word, times: 1, idf: 0.0, score: scoring.best_score(rest.idf) });
                    }
                    stack.push(rest);
                }
                PlanNode::Group(clauses) => {
                    let first = stack.len();
                    stack.extend(clauses.iter().filter(|clause| clause.occur != Occur::Excluded));
                    stack[first..].sort_by_key(|clause| std::cmp::Reverse(clause.typed_order));
                }
            }
        }
        Ok(scores)
    }

    /// The segment that has a row of the source, and the row's number there.
    fn locate(&self, row: u64) -> Option<(&SegmentReader<'a>, u32)> {
        self.readers.iter().find_map(|reader| {
            let within = u32::try_from(row.checked_sub(reader.segment.first_row)?).ok()?;
            (within < reader.segment.index.rows()).then_some((reader, within))
        })
    }

    pub(super) fn scoring<'r>(&self, reader: &'r SegmentReader, ranking: &Ranking) -> Result<Scoring<'r>> {
        Scoring::new(reader, &self.statistics, self.query, ranking)
    }

    pub(super) fn context<'c>(&'c self, reader: &SegmentReader, scoring: Option<&'c Scoring<'c>>) -> MatchContext<'c> {
        let rows = reader.segment.index.rows();
        MatchContext { level: self.level, cancel: &self.resources.cancel, rows, start: 0, end: rows, scoring }
    }
}

/// Refuses segments whose terms or scores would not compare.
fn check_compatible(segments: &[Segment]) -> Result<()> {
    for segment in segments {
        segment.index.spec().analyser.check()?;
    }
    if let Some(pair) = segments.windows(2).find(|pair| !pair[0].index.spec().ranks_like(pair[1].index.spec())) {
        let [a, b] = [0, 1].map(|at| pair[at].index.spec());
        return Err(Error::input(format_args!("the files' indexes differ in fields ({a} and {b}) or in stemming"))
            .with_hint(message![action(Action::Index), " gives them all the same index"]));
    }
    Ok(())
}

/// Sums the segments' statistics for a query of this many distinct terms.
fn statistics_of(readers: &[SegmentReader], terms: usize) -> Statistics {
    let fields = readers.first().map_or(0, |reader| reader.segment.index.layout.shape.fields);
    let mut statistics =
        Statistics { fields: vec![[0; 2]; fields], doc_freqs: vec![0; terms], ..Statistics::default() };
    for reader in readers {
        statistics.rows += u64::from(reader.segment.index.rows());
        for ([tokens, rows], field) in statistics.fields.iter_mut().zip(&reader.segment.index.layout.fields) {
            *tokens = tokens.saturating_add(field.tokens);
            *rows += u64::from(field.rows);
        }
        for (doc_freq, lookup) in statistics.doc_freqs.iter_mut().zip(&reader.lookups) {
            *doc_freq += u64::from(lookup.doc_freq());
        }
    }
    statistics
}
