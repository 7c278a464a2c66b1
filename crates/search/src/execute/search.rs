//! One query over the indexes of one or many files.

use std::cmp::Ordering;

use fearless_simd::Level;
use serde::{Deserialize, Serialize};

use tatami_runtime::{Error, Resources, Result};

use super::collector::Collector;
use super::footprint::Footprint;
use super::matcher::Context;
use super::part::{Part, fetch};
use super::plan::{Key, Plan, Step, keys_of};
use super::scoring::Scoring;
use super::{Ranking, Statistics};
use crate::query::Occur;
use crate::vector::Batch;
use crate::{Index, Query, analyser};

/// One file of a source.
#[derive(Clone, Copy)]
pub struct Segment<'a> {
    /// Its index.
    pub index: &'a Index,
    /// The number of its first row in the source.
    pub first_row: u64,
    /// The rows that may match, as bit `i % 64` of word `i / 64`; missing words are zero. `None` allows all.
    /// The other rows still count in the statistics.
    pub allowed: Option<&'a [u64]>,
}

/// A row that matches.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    /// Its number in the source.
    pub row: u64,
    /// Its BM25F score.
    pub score: f32,
}

impl Hit {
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

/// A query whose words have been looked up in every segment.
pub struct Search<'a> {
    query: &'a Query,
    resources: &'a Resources,
    level: Level,
    plan: Plan<'a>,
    parts: Vec<Part<'a>>,
    statistics: Statistics,
}

impl<'a> Search<'a> {
    /// Looks up the query's words. The segments must have the same fields, weights and stemmer.
    ///
    /// The memory that the query's prefixes will take is [reserved](Resources::reserve) before it is used.
    pub fn new(query: &'a Query, segments: &'a [Segment<'a>], resources: &'a Resources) -> Result<Self> {
        let cancel = &resources.cancel;
        for segment in segments {
            analyser::check_version(segment.index.analyser_version())?;
        }
        if let Some(pair) = segments.windows(2).find(|pair| pair[0].index.spec() != pair[1].index.spec()) {
            let [a, b] = [0, 1].map(|at| pair[at].index.spec());
            return Err(Error::input(format_args!("the files' indexes differ in fields ({a} and {b}) or in stemming"))
                .with_hint("`tatami index` gives them all the same index"));
        }
        let (keys, level) = (keys_of(query.root()), Level::new());
        let mut plan = Plan::new(query.root(), &keys);
        let mut parts: Vec<Part> = segments.iter().map(Part::new).collect();
        fetch(&parts, resources, |part| part.dictionary_ranges(&keys, &plan))?;
        let mut footprint = Footprint::new(resources);
        parts.iter_mut().try_for_each(|part| cancel.check().and_then(|()| part.look_up(&keys, &mut footprint)))?;
        if keys.iter().any(|key| matches!(key, Key::Prefix(..))) {
            fetch(&parts, resources, |part| part.prefix_ranges())?;
            for part in &mut parts {
                part.unite_prefixes(&Context { level, cancel, rows: part.segment.index.rows(), scoring: None })?;
            }
        }
        let statistics = statistics_of(&parts, keys.len());
        plan.weigh(&statistics);
        Ok(Self { query, resources, level, plan, parts, statistics })
    }

    /// The statistics that rows are scored with: those of the segments, unless others were given.
    pub fn statistics(&self) -> Statistics {
        self.statistics.clone()
    }

    /// Scores with the statistics of a larger source, of which the segments are a part.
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

    /// The best rows, best first: the same as scoring every row, with ties to the lower row.
    pub fn top(&self, ranking: &Ranking) -> Result<Vec<Hit>> {
        ranking.validate()?;
        if ranking.k == 0 {
            return Ok(Vec::new());
        }
        fetch(&self.parts, self.resources, |part| part.list_ranges(&self.plan, true))?;
        let wanted = ranking.k.saturating_add(ranking.offset);
        let mut collector = Collector::new(wanted);
        // Every leaf is one more rounded addition to a score, and to the bounds that it is compared with.
        let mut roundings = 8.0;
        self.plan.visit_leaves(&mut |_, _| roundings += 3.0);
        for part in self.parts.iter().filter(|part| part.may_match()) {
            let scoring = Scoring::new(part.segment.index, &part.view, &self.statistics, ranking)?;
            let context = self.context(part, Some(&scoring));
            if let Some(matcher) = part.compile(&self.plan, &context)? {
                let allowed = part.allowed();
                let reached = if allowed.is_none() { matcher.reached_by(wanted) } else { 0.0 };
                collector.open(part.segment, reached, matcher.bound() * roundings * f32::EPSILON);
                matcher.collect(&context, allowed.as_slice(), &mut collector)?;
            }
        }
        let mut hits = collector.finish();
        hits.drain(..ranking.offset.min(hits.len()));
        Ok(hits)
    }

    /// How many rows match.
    pub fn count(&self) -> Result<u64> {
        // The dictionary has the count of one word in any field.
        let known = |part: &Part| match &self.plan.step {
            Step::Leaf { leaf, words, .. } if leaf.field.is_none() && words.len() == 1 && part.allowed().is_none() => {
                Some(u64::from(part.found[words[0]].rows()))
            }
            _ => None,
        };
        fetch(&self.parts, self.resources, |part| {
            known(part).map_or_else(|| part.list_ranges(&self.plan, false), |_| vec![])
        })?;
        let count = |part: &Part| match known(part) {
            Some(count) => Ok(count),
            None => {
                let context = self.context(part, None);
                part.compile(&self.plan, &context)?.map_or(Ok(0), |all| all.count(&context, part.allowed()))
            }
        };
        self.parts.iter().filter(|part| part.may_match()).map(count).sum()
    }

    /// The rows of one segment that match, as bit `i % 64` of word `i / 64`.
    pub fn matches(&self, segment: usize) -> Result<Vec<u64>> {
        let part =
            self.parts.get(segment).ok_or_else(|| Error::usage(format_args!("there is no segment {segment}")))?;
        fetch(std::slice::from_ref(part), self.resources, |part| part.list_ranges(&self.plan, false))?;
        let mut words = vec![0; part.segment.index.rows().div_ceil(64) as usize];
        let context = self.context(part, None);
        if part.may_match()
            && let Some(matcher) = part.compile(&self.plan, &context)?
        {
            matcher.matches(&context, part.allowed(), &mut words)?;
        }
        Ok(words)
    }

    /// What each word adds to the score of `row`, in the order typed. Nothing, if the row does not match the query.
    pub fn explain(&self, row: u64, ranking: &Ranking) -> Result<Vec<WordScore>> {
        ranking.validate()?;
        let within = |part: &Part| {
            let row = u32::try_from(row.checked_sub(part.segment.first_row)?).ok()?;
            (row < part.segment.index.rows()).then_some(row)
        };
        let Some((part, row)) = self.parts.iter().find_map(|part| Some((part, within(part)?))) else {
            return Err(Error::usage(format_args!("there is no row {row}")));
        };
        fetch(std::slice::from_ref(part), self.resources, |part| part.list_ranges(&self.plan, true))?;
        let scoring = Scoring::new(part.segment.index, &part.view, &self.statistics, ranking)?;
        let (context, mut found) = (self.context(part, Some(&scoring)), Batch::new());
        let (mut scores, mut waiting) = (Vec::new(), vec![&self.plan]);
        while let Some(plan) = waiting.pop() {
            let Some(matcher) = part.compile(plan, &context)? else { continue };
            matcher.probe(&context, &[row], &mut found)?;
            match &plan.step {
                _ if found.len == 0 => {}
                &Step::Leaf { leaf, times, .. } => {
                    let (word, idf) = (self.query.display_leaf(leaf), plan.idf / times as f32);
                    scores.push(WordScore { word, times, idf, score: found.scores[0] });
                }
                Step::Group(clauses) => {
                    let first = waiting.len();
                    waiting.extend(clauses.iter().filter(|clause| clause.occur != Occur::Excluded));
                    waiting[first..].sort_by_key(|clause| std::cmp::Reverse(clause.typed));
                }
            }
        }
        Ok(scores)
    }

    fn context<'c>(&'c self, part: &Part, scoring: Option<&'c Scoring<'c>>) -> Context<'c> {
        Context { level: self.level, cancel: &self.resources.cancel, rows: part.segment.index.rows(), scoring }
    }
}

fn statistics_of(parts: &[Part], words: usize) -> Statistics {
    let fields = parts.first().map_or(0, |part| part.segment.index.layout.shape.fields);
    let mut statistics = Statistics { rows: 0, fields: vec![[0; 2]; fields], words: vec![0; words] };
    for part in parts {
        statistics.rows += u64::from(part.segment.index.rows());
        for ([tokens, rows], field) in statistics.fields.iter_mut().zip(&part.segment.index.layout.fields) {
            (*tokens, *rows) = (tokens.saturating_add(field.tokens), *rows + u64::from(field.rows));
        }
        statistics.words.iter_mut().zip(&part.found).for_each(|(rows, found)| *rows += u64::from(found.rows()));
    }
    statistics
}
