//! Collectors other than the built-in ones, written against the public traits alone.

use std::collections::BTreeMap;

use fastrand::Rng;
use tatami_runtime::{Error, ErrorKind, Resources, Result};

use super::corpus::{Text, parse, query, segments};
use super::oracle::Oracle;
use crate::simd::levels;
use crate::{Collector, HitSink, IndexSpec, MatchCount, Needs, Ranking, ScoredRow, Search, SegmentMatches, TopK};

const ROWS: usize = 2000;

/// Every matching row, in the order that it came.
#[derive(Default)]
struct AllRows(Vec<u64>);

impl Collector for AllRows {
    type Output = Vec<u64>;

    fn needs(&self) -> Needs {
        Needs::Rows
    }

    fn collect_segment(&mut self, matches: &SegmentMatches) -> Result<()> {
        matches.for_each(|rows| {
            self.0.extend(rows.iter().map(|&row| matches.segment().first_row + u64::from(row)));
            Ok(())
        })
    }

    fn finish(self) -> Vec<u64> {
        self.0
    }
}

fn site_of(row: u64) -> u64 {
    row % 37
}

/// The best `k` rows, with at most one of each site.
#[derive(Default)]
struct OnePerSite {
    k: usize,
    first_row: u64,
    best: BTreeMap<u64, ScoredRow>,
    rows_seen: usize,
}

impl OnePerSite {
    fn ranked(&self) -> Vec<ScoredRow> {
        let mut hits: Vec<ScoredRow> = self.best.values().copied().collect();
        hits.sort_by(ScoredRow::best_first);
        hits.truncate(self.k);
        hits
    }
}

impl HitSink for OnePerSite {
    fn accept(&mut self, rows: &[u32], scores: &[f32]) -> Result<()> {
        for (&row, &score) in rows.iter().zip(scores) {
            let hit = ScoredRow { row: self.first_row + u64::from(row), score };
            let best = self.best.entry(site_of(hit.row)).or_insert(hit);
            *best = std::cmp::min_by(*best, hit, ScoredRow::best_first);
        }
        self.rows_seen += rows.len();
        Ok(())
    }

    fn threshold(&self) -> f32 {
        self.ranked().get(self.k - 1).map_or(0.0, |hit| hit.score)
    }

    fn batch_rows(&self) -> usize {
        64
    }
}

impl Collector for OnePerSite {
    /// The hits, and how many rows it was given.
    type Output = (Vec<ScoredRow>, usize);

    fn needs(&self) -> Needs {
        Needs::Scores
    }

    fn collect_segment(&mut self, matches: &SegmentMatches) -> Result<()> {
        self.first_row = matches.segment().first_row;
        matches.for_each_competitive(&Ranking::default(), self)
    }

    fn finish(self) -> Self::Output {
        (self.ranked(), self.rows_seen)
    }
}

#[test]
fn other_collectors_agree_with_the_whole_ranking() {
    let spec = IndexSpec::parse("body,title^3").unwrap();
    let text = Text::random(1, ROWS, 2);
    let oracle = Oracle::new(&spec, &text);
    let indexes = text.indexes(&spec, &[0, 640, ROWS]);
    let resources = Resources::default();
    let random = &mut Rng::with_seed(2);
    let filter: Vec<u64> = (0..ROWS.div_ceil(64)).map(|_| random.u64(..)).collect();
    let mut rows_matched = 0;
    let mut rows_seen = 0;
    for _ in 0..80 {
        let text = query(random, &spec, 2);
        let query = parse(&text, &spec);
        let mut expected: Vec<u64> =
            oracle.scores(query.root(), &Ranking::default()).into_keys().map(|row| row as u64).collect();
        let mut segments = segments(&indexes);
        if random.bool() {
            for segment in &mut segments {
                segment.allowed = Some(&filter[segment.first_row as usize / 64..]);
            }
            expected.retain(|&row| filter[row as usize / 64] >> (row % 64) & 1 != 0);
        }
        let search = Search::new(&query, &segments, &resources).unwrap().with_simd(random.choice(levels()).unwrap());

        let (rows, count) = search.collect((AllRows::default(), MatchCount::default())).unwrap();
        assert_eq!(rows, expected, "{text}");
        assert_eq!(count, expected.len() as u64, "{text}");

        let mut firsts = search.top(&Ranking { k: usize::MAX, ..Ranking::default() }).unwrap();
        let mut sites = std::collections::BTreeSet::new();
        firsts.retain(|hit| sites.insert(site_of(hit.row)));
        firsts.truncate(5);
        let (hits, seen) = search.collect(OnePerSite { k: 5, ..OnePerSite::default() }).unwrap();
        assert_eq!(hits, firsts, "{text}");
        rows_matched += expected.len();
        rows_seen += seen;
    }
    assert!(2 * rows_seen < rows_matched, "a threshold should prune, but {rows_seen} of {rows_matched} rows came");
}

#[test]
fn a_top_k_of_no_hits_or_of_wrong_parameters_behaves_as_top_does() {
    let spec = IndexSpec::parse("body").unwrap();
    let indexes = Text::of(["a", "a a"]).indexes(&spec, &[0, 2]);
    let query = parse("a", &spec);
    let segments = segments(&indexes);
    let resources = Resources::default();
    let search = Search::new(&query, &segments, &resources).unwrap();

    let none = TopK::new(&Ranking { k: 0, ..Ranking::default() });
    assert_eq!(search.collect((none, MatchCount::default())).unwrap(), (vec![], 2));
    let wrong = TopK::new(&Ranking { b: 2.0, ..Ranking::default() });
    assert_eq!(search.collect(wrong).err().as_ref().map(Error::kind), Some(ErrorKind::Usage));
}
