//! Hits in the order of a column, and the best hit for each value of a column.

use std::cmp::Ordering;
use std::sync::Arc;

use foldhash::HashMap;
use tatami_runtime::Result;
use tatami_search::{Ranking, ScoredRow};

use super::codes::ColumnCodes;
use crate::search::matches::{Matches, RowSink};
use crate::search::{Hit, Searcher};

/// Up to this many rows that tie for the last place are each scored. For more, a search that prunes is quicker. A rule of thumb.
const MAX_SCORED_TIES: usize = 2048;
/// Candidates are first cut back when there are this many, however few are wanted.
const FIRST_TRIM: usize = 64;

/// The order of a column. A row's *place* is the lesser the earlier its value comes, and null comes last either way.
#[derive(Clone)]
struct Places {
    codes: Arc<ColumnCodes>,
    descending: bool,
}

impl Places {
    fn gather(&self, first_row: u64, rows: &[u32], out: &mut Vec<u32>) {
        self.codes.gather(first_row, rows, out);
        if self.descending {
            let null = self.codes.null();
            out.iter_mut().for_each(|code| *code = if *code == null { null } else { null - 1 - *code });
        }
    }
}

impl Searcher<'_> {
    /// The hits that `ranking` asks for, by the request's `sort` and `distinct`.
    pub(in crate::search) fn top_by_value(&self, matches: &Matches, ranking: &Ranking) -> Result<Vec<ScoredRow>> {
        if ranking.k == 0 {
            return Ok(Vec::new());
        }
        let mut best = self.best_rows(ranking, |column| self.dataset.codes(column, matches))?;
        match best.sort.clone().filter(|_| best.groups.is_none()) {
            Some(sort) => {
                let (rows, crowded_place) = first_places(&sort, matches, best.wanted)?;
                matches.score(&rows, ranking)?.into_iter().for_each(|hit| best.add_one(hit));
                if crowded_place.is_some() {
                    best.only_place = crowded_place;
                    matches.for_each_competitive(ranking, &mut best)?;
                }
            }
            None => matches.for_each_competitive(ranking, &mut best)?,
        }
        Ok(best.finish(ranking.offset))
    }

    /// The same among some hits, such as the best of each part of the dataset.
    pub(in crate::search) fn best_by_value(&self, mut hits: Vec<Hit>) -> Result<Vec<Hit>> {
        let ranking = self.request.ranking();
        if ranking.k == 0 {
            return Ok(Vec::new());
        }
        hits.sort_unstable_by_key(|hit| hit.row);
        hits.dedup_by_key(|hit| hit.row);
        let rows = || hits.iter().map(|hit| hit.row).collect();
        let mut best = self.best_rows(&ranking, |column| self.dataset.codes_of_rows(column, rows()).map(Arc::new))?;
        hits.iter().for_each(|&Hit { row, score }| best.add_one(ScoredRow { row, score }));
        Ok(best.finish(ranking.offset).into_iter().map(|ScoredRow { row, score }| Hit { row, score }).collect())
    }

    fn best_rows(&self, ranking: &Ranking, codes: impl Fn(&str) -> Result<Arc<ColumnCodes>>) -> Result<BestRows> {
        let sort = match &self.request.sort {
            Some(by) => Some(Places { codes: codes(&by.column)?, descending: by.descending }),
            None => None,
        };
        let groups = self.request.distinct.as_deref().map(codes).transpose()?;
        Ok(BestRows { wanted: ranking.k.saturating_add(ranking.offset), sort, groups, ..BestRows::default() })
    }
}

/// The ascending rows in the first `wanted` places, and those that tie with the last of them. If there are too many of
/// those, their place is given instead. Nothing is scored.
fn first_places(sort: &Places, matches: &Matches, wanted: usize) -> Result<(Vec<u64>, Option<u32>)> {
    let mut found = FirstPlaces { wanted, rows: Vec::new(), last_place: u32::MAX, is_crowded: false };
    let mut trim_at = wanted.saturating_mul(2).max(FIRST_TRIM);
    let mut places = Vec::new();
    matches.for_each(&mut |first_row, rows| {
        sort.gather(first_row, rows, &mut places);
        // Most batches have no row that is good enough, and this loop has no branch.
        if places.iter().min().is_some_and(|&place| found.admits(place)) {
            for (&place, &row) in places.iter().zip(rows) {
                if found.admits(place) {
                    found.rows.push((place, first_row + u64::from(row)));
                    if found.rows.len() >= trim_at {
                        found.trim();
                        trim_at = trim_at.max(2 * found.rows.len());
                    }
                }
            }
        }
        Ok(())
    })?;
    found.trim();
    let crowded_place = found.is_crowded.then_some(found.last_place);
    let mut rows: Vec<u64> =
        found.rows.iter().filter(|(place, _)| Some(*place) != crowded_place).map(|&(_, row)| row).collect();
    rows.sort_unstable();
    Ok((rows, crowded_place))
}

struct FirstPlaces {
    wanted: usize,
    rows: Vec<(u32, u64)>,
    /// At least `wanted` rows have this place or an earlier one.
    last_place: u32,
    /// Whether rows in that place have been left out.
    is_crowded: bool,
}

impl FirstPlaces {
    #[inline]
    fn admits(&self, place: u32) -> bool {
        u64::from(place) + u64::from(self.is_crowded) <= u64::from(self.last_place)
    }

    fn trim(&mut self) {
        if self.rows.len() <= self.wanted {
            return;
        }
        let (_, &mut (last_place, _), _) = self.rows.select_nth_unstable_by_key(self.wanted - 1, |&(place, _)| place);
        self.rows.retain(|&(place, _)| place <= last_place);
        self.is_crowded &= last_place == self.last_place;
        self.last_place = last_place;
        if self.rows.len() > self.wanted + MAX_SCORED_TIES {
            self.rows.truncate(self.wanted);
            self.is_crowded = true;
        }
    }
}

#[derive(Clone, Copy)]
struct Candidate {
    place: u32,
    hit: ScoredRow,
    group: u32,
}

impl Candidate {
    fn best_first(&self, other: &Self) -> Ordering {
        self.place.cmp(&other.place).then_with(|| self.hit.best_first(&other.hit))
    }
}

/// The best rows by place and then by score, and of each group only its best.
#[derive(Default)]
struct BestRows {
    wanted: usize,
    sort: Option<Places>,
    groups: Option<Arc<ColumnCodes>>,
    /// If it is set, rows in other places have been added already or are too late.
    only_place: Option<u32>,
    held: Vec<Candidate>,
    index_of_group: HashMap<u32, usize>,
    /// The last of `wanted` candidates. Any that is worse is of no use.
    worst: Option<Candidate>,
    changes_since_trim: usize,
    batch_places: Vec<u32>,
    batch_groups: Vec<u32>,
}

impl BestRows {
    fn add_one(&mut self, hit: ScoredRow) {
        self.accept(hit.row, &[0], &[hit.score]);
    }

    fn add(&mut self, candidate: Candidate) {
        let end = self.held.len();
        let index =
            if self.groups.is_some() { *self.index_of_group.entry(candidate.group).or_insert(end) } else { end };
        match self.held.get_mut(index) {
            Some(held) if held.best_first(&candidate).is_lt() => return,
            Some(held) => *held = candidate,
            None => self.held.push(candidate),
        }
        self.changes_since_trim += 1;
        if self.held.len() >= self.wanted && self.changes_since_trim >= self.wanted {
            self.trim();
        }
    }

    fn trim(&mut self) {
        self.worst = Some(*self.held.select_nth_unstable_by(self.wanted - 1, Candidate::best_first).1);
        self.held.truncate(self.wanted);
        self.changes_since_trim = 0;
        if self.groups.is_some() {
            self.index_of_group.clear();
            self.index_of_group.extend(self.held.iter().map(|held| held.group).zip(0..));
        }
    }

    fn finish(mut self, offset: usize) -> Vec<ScoredRow> {
        self.held.sort_unstable_by(Candidate::best_first);
        self.held.iter().take(self.wanted).skip(offset).map(|held| held.hit).collect()
    }
}

impl RowSink for BestRows {
    fn accept(&mut self, first_row: u64, rows: &[u32], scores: &[f32]) {
        if let Some(sort) = &self.sort {
            sort.gather(first_row, rows, &mut self.batch_places);
        }
        if let Some(groups) = &self.groups {
            groups.gather(first_row, rows, &mut self.batch_groups);
        }
        for (at, (&row, &score)) in rows.iter().zip(scores).enumerate() {
            let [place, group] =
                [&self.batch_places, &self.batch_groups].map(|codes| codes.get(at).copied().unwrap_or(0));
            let candidate = Candidate { place, group, hit: ScoredRow { row: first_row + u64::from(row), score } };
            if self.only_place.is_none_or(|only| only == place)
                && self.worst.is_none_or(|worst| candidate.best_first(&worst).is_lt())
            {
                self.add(candidate);
            }
        }
    }

    fn threshold(&self) -> f32 {
        // A row in an earlier place would win whatever its score.
        let goes_by_score = self.sort.is_none() || self.only_place.is_some();
        self.worst.filter(|_| goes_by_score).map_or(0.0, |worst| worst.hit.score)
    }
}
