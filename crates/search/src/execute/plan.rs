//! The query as it is run: repeats merged, needless groups opened, and clauses in the order of evaluation.
//!
//! Scores are added in that order too. It comes from the whole source's statistics, so that a row's score has the same
//! bits however the rows are split into files, and whichever way it was reached.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::Statistics;
use crate::query::{Leaf, Node, Occur, Pattern};

/// Something that has one document frequency.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key<'a> {
    Term(&'a str),
    /// The terms that start with a prefix, and perhaps one more.
    Prefix(&'a str, Option<&'a str>),
}

pub(super) type Keys<'a> = SmallVec<[Key<'a>; 4]>;

fn visit_keys<'a>(node: &'a Node, visit: &mut impl FnMut(Key<'a>)) {
    match node {
        Node::Group(clauses) => clauses.iter().for_each(|(_, node)| visit_keys(node, visit)),
        Node::Leaf(leaf) => match &leaf.pattern {
            Pattern::Term(term) => visit(Key::Term(term)),
            Pattern::Phrase(terms) => terms.iter().for_each(|term| visit(Key::Term(term))),
            Pattern::Prefix { prefix, stem } => visit(Key::Prefix(prefix, stem.as_deref())),
        },
    }
}

/// The distinct words of a query, ascending. Elsewhere a word is known by its place here.
pub(super) fn keys_of(root: &Node) -> Keys<'_> {
    let mut keys = Keys::new();
    visit_keys(root, &mut |key| keys.push(key));
    keys.sort_unstable();
    keys.dedup();
    keys
}

pub(super) struct Plan<'a> {
    pub step: Step<'a>,
    pub occur: Occur,
    /// Its place among its group's clauses, as typed.
    pub typed: usize,
    /// The sum of its words' idf, each as often as it counts.
    pub idf: f32,
    /// About how many rows match.
    rows: u64,
}

pub(super) enum Step<'a> {
    Leaf {
        leaf: &'a Leaf,
        words: SmallVec<[usize; 3]>,
        /// How often it was typed.
        times: u32,
    },
    /// The required clauses, then the optional ones, then the excluded ones.
    Group(Vec<Plan<'a>>),
}

impl<'a> Plan<'a> {
    /// A plan that has yet to be weighed.
    pub(super) fn new(node: &'a Node, keys: &[Key]) -> Self {
        let step = match node {
            Node::Leaf(leaf) => {
                let mut words = SmallVec::new();
                visit_keys(node, &mut |key| words.push(keys.partition_point(|&other| other < key)));
                Step::Leaf { leaf, words, times: 1 }
            }
            Node::Group(clauses) => {
                let mut plans = Vec::with_capacity(clauses.len());
                add_clauses(clauses, keys, &mut plans, &mut HashMap::default());
                Step::Group(plans)
            }
        };
        Self { step, occur: Occur::Required, typed: 0, idf: 0.0, rows: 0 }
    }

    /// Sets the weights, and puts first the clauses that bring the most score for the fewest rows.
    #[expect(clippy::cast_possible_truncation, reason = "scores are single precision")]
    pub(super) fn weigh(&mut self, statistics: &Statistics) {
        match &mut self.step {
            Step::Leaf { words, times, .. } => {
                self.idf = (words.iter().map(|&word| statistics.idf(word)).sum::<f64>() * f64::from(*times)) as f32;
                self.rows = words.iter().map(|&word| statistics.words[word]).min().unwrap_or(0);
            }
            Step::Group(clauses) => {
                clauses.iter_mut().for_each(|clause| clause.weigh(statistics));
                clauses.sort_unstable_by_key(Self::order);
                let scoring = clauses.iter().filter(|clause| clause.occur != Occur::Excluded);
                self.idf = scoring.clone().map(|clause| clause.idf).sum();
                self.rows = match clauses.first() {
                    Some(first) if first.occur == Occur::Required => first.rows,
                    _ => scoring.fold(0, |rows, clause| clause.rows.saturating_add(rows)),
                };
            }
        }
    }

    fn order(&self) -> (u8, u64, usize) {
        match self.occur {
            Occur::Required => (0, self.rows, self.typed),
            Occur::Optional => (1, (self.rows as f64 / f64::from(self.idf)).to_bits(), self.typed),
            Occur::Excluded => (2, !self.rows, self.typed),
        }
    }

    /// Shows each leaf and its words to `visit`.
    pub(super) fn visit_leaves(&self, visit: &mut impl FnMut(&'a Leaf, &[usize])) {
        match &self.step {
            Step::Leaf { leaf, words, .. } => visit(leaf, words),
            Step::Group(clauses) => clauses.iter().for_each(|clause| clause.visit_leaves(visit)),
        }
    }
}

/// Adds `clauses` to `plans`. `seen` has the place of each leaf that is there already.
fn add_clauses<'a>(
    clauses: &'a [(Occur, Node)],
    keys: &[Key],
    plans: &mut Vec<Plan<'a>>,
    seen: &mut HashMap<(Occur, &'a Leaf), usize>,
) {
    for &(occur, ref node) in clauses {
        match node {
            Node::Group(inner) if occur != Occur::Excluded && inner.iter().all(|clause| clause.0 == occur) => {
                add_clauses(inner, keys, plans, seen);
                continue;
            }
            Node::Leaf(leaf) => {
                let place = *seen.entry((occur, leaf)).or_insert(plans.len());
                if let Some(Plan { step: Step::Leaf { times, .. }, .. }) = plans.get_mut(place) {
                    *times += 1;
                    continue;
                }
            }
            Node::Group(_) => {}
        }
        plans.push(Plan { occur, typed: plans.len(), ..Plan::new(node, keys) });
    }
}
