//! The query as it is run: repeats merged, needless groups opened, and clauses in the order of evaluation.
//!
//! Scores are added in that order too. It comes from the whole source's statistics, so that a row's score has the same
//! bits however the rows are split into files, and whichever way it was reached.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{Needs, Statistics};
use crate::query::{Leaf, LeafPattern, Occur, Preference, QueryNode, TermPattern};

/// Something in a query that has one document frequency.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum QueryTerm<'a> {
    Exact(&'a str),
    /// All the terms that a prefix or a fuzzy word stands for.
    Pattern(&'a TermPattern),
    /// The same, where each is needed by itself: at the end of a phrase.
    EachOf(&'a TermPattern),
}

pub(super) type QueryTerms<'a> = SmallVec<[QueryTerm<'a>; 4]>;

fn visit_terms<'a>(node: &'a QueryNode, visit: &mut impl FnMut(QueryTerm<'a>)) {
    node.visit_leaves(&mut |leaf| match &leaf.pattern {
        LeafPattern::Term(term) => visit(QueryTerm::Exact(term)),
        LeafPattern::Phrase(terms) | LeafPattern::Near { terms, .. } => {
            terms.iter().for_each(|term| visit(QueryTerm::Exact(term)));
        }
        LeafPattern::Terms(pattern) => visit(QueryTerm::Pattern(pattern)),
        LeafPattern::PhrasePrefix { terms, last, .. } => {
            terms.iter().for_each(|term| visit(QueryTerm::Exact(term)));
            visit(QueryTerm::EachOf(last));
        }
    });
}

/// The distinct terms of a query, ascending. Elsewhere a term is known by its index here.
pub(super) fn query_terms(root: &QueryNode) -> QueryTerms<'_> {
    let mut terms = QueryTerms::new();
    visit_terms(root, &mut |term| terms.push(term));
    terms.sort_unstable();
    terms.dedup();
    terms
}

pub(super) struct QueryPlan<'a> {
    pub node: PlanNode<'a>,
    pub occur: Occur,
    /// Its index among its group's clauses, as they were typed.
    pub typed_order: usize,
    /// The sum of its terms' idf, each as often as it was typed or boosted. No row scores more than `k1 + 1` times this.
    pub idf: f32,
    /// About how many rows match.
    rows: u64,
}

pub(super) enum PlanNode<'a> {
    Leaf {
        leaf: &'a Leaf,
        /// The index of each of its terms among the [`query_terms`].
        term_indexes: SmallVec<[usize; 3]>,
        /// How often it was typed.
        times: u32,
    },
    /// The required clauses, then the optional ones, then the excluded ones.
    Group(Vec<QueryPlan<'a>>),
    Preferring {
        preference: &'a Preference,
        first: Box<QueryPlan<'a>>,
        rest: Box<QueryPlan<'a>>,
    },
}

impl<'a> QueryPlan<'a> {
    /// A plan that has yet to be weighed.
    pub(super) fn new(node: &'a QueryNode, terms: &[QueryTerm]) -> Self {
        let plan_node = match node {
            QueryNode::Leaf(leaf) => {
                let mut term_indexes = SmallVec::new();
                visit_terms(node, &mut |term| term_indexes.push(terms.partition_point(|&other| other < term)));
                PlanNode::Leaf { leaf, term_indexes, times: 1 }
            }
            QueryNode::Group(clauses) => {
                let mut plans = Vec::with_capacity(clauses.len());
                add_clauses(clauses, terms, &mut plans, &mut HashMap::default());
                PlanNode::Group(plans)
            }
            QueryNode::Preferring(preference) => PlanNode::Preferring {
                preference,
                first: Self::new(&preference.first, terms).into(),
                rest: Self::new(&preference.rest, terms).into(),
            },
        };
        Self { node: plan_node, occur: Occur::Required, typed_order: 0, idf: 0.0, rows: 0 }
    }

    /// Sets the weights, and puts first the clauses that bring the most score for the fewest rows.
    #[expect(clippy::cast_possible_truncation, reason = "scores are single precision")]
    pub(super) fn weigh(&mut self, statistics: &Statistics) {
        match &mut self.node {
            PlanNode::Preferring { first, rest, .. } => {
                first.weigh(statistics);
                rest.weigh(statistics);
                self.idf = 2.0 * rest.idf;
                self.rows = rest.rows;
            }
            PlanNode::Leaf { leaf, term_indexes, times } => {
                let idf: f64 = term_indexes.iter().map(|&term| statistics.idf(term)).sum();
                self.idf = (idf * f64::from(*times) * f64::from(leaf.boost.factor())) as f32;
                self.rows = term_indexes.iter().map(|&term| statistics.doc_freqs[term]).min().unwrap_or(0);
            }
            PlanNode::Group(clauses) => {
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

    /// Required clauses go rarest first, so that the rarest leads. Optional ones go by rows for each unit of idf, as
    /// MaxScore wants. Excluded ones go commonest first, so that the first rules out the most.
    fn order(&self) -> (u8, u64, usize) {
        match self.occur {
            Occur::Required => (0, self.rows, self.typed_order),
            Occur::Optional => (1, (self.rows as f64 / f64::from(self.idf)).to_bits(), self.typed_order),
            Occur::Excluded => (2, !self.rows, self.typed_order),
        }
    }

    /// A rough measure of how long the query takes. On Wikipedia with real queries a unit is about a nanosecond, and four
    /// queries in five are within a factor of four of that.
    pub(super) fn work(&self, needs: Needs, statistics: &Statistics) -> u64 {
        if let PlanNode::Preferring { rest, .. } = &self.node {
            return rest.work(needs, statistics);
        }
        if needs == Needs::Count && matches!(&self.node, PlanNode::Leaf { term_indexes, .. } if term_indexes.len() == 1)
        {
            return 0;
        }
        // A list that is probed is read only near the candidates, and a very long one is a bitmap.
        let most = self.rows.saturating_mul(16).min(statistics.rows / 32);
        let mut work = 0;
        self.visit_leaves(&mut |leaf, term_indexes| {
            let doc_freqs = term_indexes.iter().map(|&term| statistics.doc_freqs[term]);
            work += match leaf.pattern {
                // All its rows are scored.
                LeafPattern::Terms(_) => 8 * doc_freqs.sum::<u64>(),
                _ => doc_freqs.map(|doc_freq| doc_freq.min(most)).sum(),
            };
        });
        work
    }

    /// Shows each leaf and the indexes of its terms to `visit`.
    pub(super) fn visit_leaves(&self, visit: &mut impl FnMut(&'a Leaf, &[usize])) {
        match &self.node {
            PlanNode::Leaf { leaf, term_indexes, .. } => visit(leaf, term_indexes),
            PlanNode::Group(clauses) => clauses.iter().for_each(|clause| clause.visit_leaves(visit)),
            PlanNode::Preferring { first, rest, .. } => {
                first.visit_leaves(visit);
                rest.visit_leaves(visit);
            }
        }
    }
}

/// Adds `clauses` to `plans`, and opens groups that mean the same without their brackets. `seen` has the index of each
/// leaf that is there already.
fn add_clauses<'a>(
    clauses: &'a [(Occur, QueryNode)],
    terms: &[QueryTerm],
    plans: &mut Vec<QueryPlan<'a>>,
    seen: &mut HashMap<(Occur, &'a Leaf), usize>,
) {
    for &(occur, ref node) in clauses {
        match node {
            QueryNode::Group(inner) if occur != Occur::Excluded && inner.iter().all(|clause| clause.0 == occur) => {
                add_clauses(inner, terms, plans, seen);
                continue;
            }
            QueryNode::Leaf(leaf) => {
                let index = *seen.entry((occur, leaf)).or_insert(plans.len());
                if let Some(QueryPlan { node: PlanNode::Leaf { times, .. }, .. }) = plans.get_mut(index) {
                    *times += 1;
                    continue;
                }
            }
            QueryNode::Group(_) | QueryNode::Preferring(_) => {}
        }
        plans.push(QueryPlan { occur, typed_order: plans.len(), ..QueryPlan::new(node, terms) });
    }
}
