//! BM25F as the manual states it, in double precision, straight from the tokens of each row.

use std::collections::{BTreeMap, BTreeSet};

use crate::analyser::title_term;
use crate::query::{Leaf, LeafPattern, Occur, QueryNode, TermPattern, TermRule};
use crate::{IndexSpec, Ranking, ScoredRow, TextRows};

/// The terms at each position of one element of a field.
type Element = Vec<Vec<u32>>;

pub struct Oracle {
    pub weights: Vec<f64>,
    ids: BTreeMap<String, u32>,
    /// By term, the rows that have it.
    having: Vec<Vec<usize>>,
    /// By row and field, the elements and their rounded number of tokens.
    rows: Vec<Vec<(Vec<Element>, f64)>>,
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
                let mut elements = Vec::new();
                let mut length = 0;
                text.visit(row, field, &mut |text| {
                    let mut terms = spec.analyser.terms(text, spec.stem);
                    length += terms.len();
                    if spec.title_field() == Some(field) {
                        terms.extend(title_term(text).zip(terms.last().map(|last| last.1)));
                    }
                    let mut element = Element::new();
                    for (term, position) in terms {
                        let id = *ids.entry(term).or_insert(having.len());
                        having.resize(ids.len(), Vec::new());
                        if having[id].last() != Some(&row) {
                            having[id].push(row);
                        }
                        element.resize(position as usize + 1, Vec::new());
                        element[position as usize].push(id as u32);
                    }
                    elements.push(element);
                });
                *totals = (totals.0 + length, totals.1 + usize::from(length > 0));
                fields.push((elements, rounded(length)));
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
            QueryNode::Preferring(preference) => {
                let first = self.scores(&preference.first, ranking);
                let bonus = self.idf(&preference.rest) * f64::from(ranking.k1 + 1.0);
                let mut scores = self.scores(&preference.rest, ranking);
                scores.iter_mut().filter(|(row, _)| first.contains_key(row)).for_each(|(_, score)| *score += bonus);
                return scores;
            }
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

    /// The most that a node can score, but for the factor `k1 + 1`.
    fn idf(&self, node: &QueryNode) -> f64 {
        match node {
            QueryNode::Leaf(leaf) => self.leaf_idf(leaf),
            QueryNode::Group(clauses) => {
                clauses.iter().filter(|(occur, _)| *occur != Occur::Excluded).map(|(_, node)| self.idf(node)).sum()
            }
            QueryNode::Preferring(preference) => 2.0 * self.idf(&preference.rest),
        }
    }

    fn leaf_idf(&self, leaf: &Leaf) -> f64 {
        let all = self.rows.len() as f64;
        let doc_freqs = self.words(leaf).0.into_iter().map(|ids| self.rows_of(&ids).len() as f64);
        doc_freqs.map(|df| (1.0 + (all - df + 0.5) / (df + 0.5)).ln()).sum::<f64>() * f64::from(leaf.boost.factor())
    }

    fn rows_of(&self, ids: &BTreeSet<u32>) -> BTreeSet<usize> {
        ids.iter().flat_map(|&id| &self.having[id as usize]).copied().collect()
    }

    /// For each word of a leaf, the terms that may stand there; and the slop.
    fn words(&self, leaf: &Leaf) -> (Vec<BTreeSet<u32>>, usize) {
        let exactly = |term: &String| self.ids.get(term).copied().into_iter().collect();
        let any_of = |pattern: &TermPattern| {
            let fits = |term: &String| match pattern.rule {
                TermRule::Prefix => term.starts_with(&pattern.word),
                TermRule::Edits(most) => {
                    !term.starts_with('\u{1}') && strsim::osa_distance(term, &pattern.word) <= most
                }
            };
            self.ids.iter().filter(|(term, _)| fits(term) || pattern.stems.contains(term)).map(|(_, &id)| id).collect()
        };
        match &leaf.pattern {
            LeafPattern::Term(term) => (vec![exactly(term)], 0),
            LeafPattern::Phrase(terms) => (terms.iter().map(exactly).collect(), 0),
            LeafPattern::Near { terms, slop } => (terms.iter().map(exactly).collect(), *slop as usize),
            LeafPattern::Terms(pattern) => (vec![any_of(pattern)], 0),
            LeafPattern::PhrasePrefix { terms, last, slop } => {
                (terms.iter().map(exactly).chain([any_of(last)]).collect(), *slop as usize)
            }
        }
    }

    fn leaf(&self, leaf: &Leaf, ranking: &Ranking) -> Scores {
        let (words, slop) = self.words(leaf);
        let (last, first) = words.split_last().unwrap();
        let first: Vec<u32> = first.iter().flatten().copied().collect();
        let k1 = f64::from(ranking.k1);
        let b = f64::from(ranking.b);
        let idf = self.leaf_idf(leaf);
        let in_element = |element: &Element| -> usize {
            let lasts: BTreeSet<u32> = element.iter().flatten().copied().filter(|id| last.contains(id)).collect();
            lasts.into_iter().map(|last| occurrences(element, &[&first[..], &[last]].concat(), slop)).sum()
        };
        let mut scores = Scores::new();
        for row in words.iter().map(|ids| self.rows_of(ids)).min_by_key(BTreeSet::len).unwrap() {
            let mut tf = 0.0;
            for (field, (elements, length)) in self.rows[row].iter().enumerate() {
                let count = elements.iter().map(in_element).sum::<usize>() as f64;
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

/// How often the terms stand in order with up to `slop` words between. With slop, occurrences do not overlap.
fn occurrences(element: &Element, terms: &[u32], slop: usize) -> usize {
    let mut count = 0;
    let mut start = 0;
    while start < element.len() {
        let mut window = (start..element.len()).take(terms.len() + slop);
        let mut end = start;
        let is_match = element[start].contains(&terms[0])
            && terms.iter().all(|term| window.find(|&at| element[at].contains(term)).inspect(|&at| end = at).is_some());
        count += usize::from(is_match);
        start = if is_match && slop > 0 { end + 1 } else { start + 1 };
    }
    count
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
