//! BM25F as the manual states it, in double precision, straight from the tokens of each row.

use std::collections::{BTreeMap, BTreeSet};

use crate::query::{Leaf, LeafPattern, Occur, QueryNode};
use crate::{IndexSpec, Ranking, ScoredRow, TextRows, analyser};

/// Stands between the elements of a list.
const GAP: u32 = u32::MAX;

pub struct Oracle {
    weights: Vec<f64>,
    ids: BTreeMap<String, u32>,
    /// By term, the rows that have it.
    having: Vec<Vec<usize>>,
    /// By row and field, the tokens and their rounded number.
    rows: Vec<Vec<(Vec<u32>, f64)>>,
    averages: Vec<f64>,
}

pub type Scores = BTreeMap<usize, f64>;

/// The nearest step of the scale that lengths are stored on, or the greater of two.
fn rounded(tokens: usize) -> f64 {
    let scale = std::iter::successors(Some(0), |step: &usize| Some(step + (step / 17).max(1)));
    let mut below = 0;
    for step in scale {
        if step >= tokens {
            return if tokens - below < step - tokens { below } else { step } as f64;
        }
        below = step;
    }
    unreachable!()
}

impl Oracle {
    pub fn new(spec: &IndexSpec, text: &dyn TextRows) -> Self {
        let mut ids = std::collections::HashMap::new();
        let mut having = Vec::<Vec<usize>>::new();
        let mut rows = Vec::new();
        let mut totals = vec![(0, 0); spec.fields.len()];
        for row in 0..text.rows() {
            let mut fields = Vec::new();
            for (field, totals) in totals.iter_mut().enumerate() {
                let mut tokens = Vec::new();
                let mut length = 0;
                text.visit(row, field, &mut |element| {
                    for term in analyser::terms(element, spec.stem) {
                        let id = *ids.entry(term).or_insert(having.len());
                        having.resize(ids.len(), Vec::new());
                        if having[id].last() != Some(&row) {
                            having[id].push(row);
                        }
                        tokens.push(id as u32);
                        length += 1;
                    }
                    tokens.push(GAP);
                });
                *totals = (totals.0 + length, totals.1 + usize::from(length > 0));
                fields.push((tokens, rounded(length)));
            }
            rows.push(fields);
        }
        Self {
            weights: spec.fields.iter().map(|field| field.weight.into()).collect(),
            ids: ids.into_iter().map(|(term, id)| (term, id as u32)).collect(),
            having,
            rows,
            averages: totals.into_iter().map(|(tokens, rows)| tokens as f64 / rows as f64).collect(),
        }
    }

    /// The score of every row that matches.
    pub fn scores(&self, node: &QueryNode, ranking: &Ranking) -> Scores {
        let clauses = match node {
            QueryNode::Leaf(leaf) => return self.leaf(leaf, ranking),
            QueryNode::Group(clauses) => clauses.iter().map(|(occur, node)| (*occur, self.scores(node, ranking))),
        };
        let (clauses, mut sums): (Vec<_>, _) = (clauses.collect(), Scores::new());
        for (_, scores) in clauses.iter().filter(|(occur, _)| *occur != Occur::Excluded) {
            scores.iter().for_each(|(&row, score)| *sums.entry(row).or_default() += score);
        }
        for (occur, scores) in clauses.iter().filter(|(occur, _)| *occur != Occur::Optional) {
            sums.retain(|row, _| scores.contains_key(row) == (*occur == Occur::Required));
        }
        sums
    }

    fn leaf(&self, leaf: &Leaf, ranking: &Ranking) -> Scores {
        let exactly = |term: &String| self.ids.get(term).copied().into_iter().collect();
        // For each position of the pattern, the terms that may stand there.
        let words: Vec<BTreeSet<u32>> = match &leaf.pattern {
            LeafPattern::Term(term) => vec![exactly(term)],
            LeafPattern::Phrase(terms) => terms.iter().map(exactly).collect(),
            LeafPattern::Prefix { prefix, stem } => {
                let terms = self.ids.range(prefix.clone()..).take_while(|(term, _)| term.starts_with(prefix));
                vec![terms.map(|(_, &id)| id).chain(stem.iter().flat_map(exactly)).collect()]
            }
        };
        let rows_of = |ids: &BTreeSet<u32>| ids.iter().flat_map(|&id| &self.having[id as usize]).copied().collect();
        let rows: Vec<BTreeSet<usize>> = words.iter().map(rows_of).collect();
        let all = self.rows.len() as f64;
        let k1 = f64::from(ranking.k1);
        let b = f64::from(ranking.b);
        let idf: f64 =
            rows.iter().map(|rows| rows.len() as f64).map(|df| (1.0 + (all - df + 0.5) / (df + 0.5)).ln()).sum();
        let mut scores = Scores::new();
        for &row in rows.iter().min_by_key(|rows| rows.len()).unwrap() {
            let mut tf = 0.0;
            for (field, (tokens, length)) in self.rows[row].iter().enumerate() {
                let is_match = |window: &&[u32]| window.iter().zip(&words).all(|(token, ids)| ids.contains(token));
                let count = tokens.windows(words.len()).filter(is_match).count() as f64;
                if count > 0.0 && leaf.field.is_none_or(|only| only == field) {
                    tf += self.weights[field] * count / (1.0 - b + b * length / self.averages[field]);
                }
            }
            if tf > 0.0 {
                scores.insert(row, idf * tf * (k1 + 1.0) / (tf + k1));
            }
        }
        scores
    }
}

/// Checks that `hits` are exactly the rows of `scores`, with their scores, best first and ties to the lower row.
pub fn assert_ranks_all(hits: &[ScoredRow], scores: &Scores, about: &str) {
    assert_eq!(hits.len(), scores.len(), "{about}");
    for hit in hits {
        let expected = scores.get(&(hit.row as usize)).unwrap_or_else(|| panic!("{about}: {hit:?} does not match"));
        assert!((f64::from(hit.score) / expected - 1.0).abs() < 1e-5, "{about}: {hit:?} should score {expected}");
    }
    assert!(hits.is_sorted_by(|a, b| a.score > b.score || a.score == b.score && a.row < b.row), "{about}");
}
