//! Turns a plan into a matcher over one segment's posting lists, leaving out what the segment does not have.

use tatami_runtime::Result;

use super::boolean::BooleanMatcher;
use super::matcher::{MatchContext, Matcher};
use super::phrase::PhraseMatcher;
use super::plan::{PlanNode, QueryPlan};
use super::prefix::PrefixMatcher;
use super::reader::{SegmentReader, TermLookup};
use super::stored_text::TextCheck;
use super::term::TermMatcher;
use crate::query::{LeafPattern, Occur};

impl SegmentReader<'_> {
    /// The plan's matcher, or `None` if no row can match.
    pub(super) fn compile(&self, plan: &QueryPlan, context: &MatchContext) -> Result<Option<Matcher<'_>>> {
        match &plan.node {
            PlanNode::Leaf { term_indexes, .. } if self.lacks_any(term_indexes) => Ok(None),
            PlanNode::Leaf { leaf, term_indexes, .. } => {
                let term_matcher = |lookup: &TermLookup| match *lookup {
                    TermLookup::Term(info) => {
                        TermMatcher::new(self.posting_list(info)?, leaf.field, plan.idf, context.scoring)
                    }
                    _ => Ok(None),
                };
                match (&leaf.pattern, &self.lookups[term_indexes[0]]) {
                    (LeafPattern::Phrase(terms), _) => self.compile_phrase(terms, term_indexes, term_matcher),
                    (_, TermLookup::Prefix(expansion)) => {
                        Ok(Some(Matcher::Prefix(PrefixMatcher::new(self, expansion, leaf.field, plan.idf, context)?)))
                    }
                    (_, lookup) => Ok(term_matcher(lookup)?.map(Matcher::Term)),
                }
            }
            PlanNode::Group(plans) => self.compile_group(plans, context),
        }
    }

    fn compile_group(&self, plans: &[QueryPlan], context: &MatchContext) -> Result<Option<Matcher<'_>>> {
        let mut clauses = Vec::with_capacity(plans.len());
        let mut required = 0;
        let mut scored = 0;
        for plan in plans {
            // Excluded clauses come last. If no clause before them can match, there is nothing to exclude.
            if plan.occur == Occur::Excluded && scored == 0 {
                break;
            }
            // Beside a required clause, an optional one changes only scores.
            if plan.occur == Occur::Optional && required > 0 && context.scoring.is_none() {
                continue;
            }
            let context = if plan.occur == Occur::Excluded { &context.unscored() } else { context };
            match self.compile(plan, context)? {
                Some(matcher) => clauses.push(matcher),
                None if plan.occur == Occur::Required => return Ok(None),
                None => continue,
            }
            required += usize::from(plan.occur == Occur::Required);
            scored += usize::from(plan.occur != Occur::Excluded);
        }
        Ok(BooleanMatcher::of(clauses, required, scored))
    }

    /// A phrase is filtered by the list of each of its pairs that the index has, and by that of each term in no such
    /// pair. A phrase of just one such pair is that pair's list, and needs no positions.
    fn compile_phrase<'p>(
        &'p self,
        terms: &[String],
        term_indexes: &[usize],
        term_matcher: impl Fn(&TermLookup) -> Result<Option<TermMatcher<'p>>>,
    ) -> Result<Option<Matcher<'p>>> {
        let mut filters = Vec::with_capacity(terms.len());
        let mut is_paired = vec![false; terms.len()];
        for (at, pair) in terms.windows(2).enumerate() {
            if let Some(lookup) = self.look_up_pair(&pair[0], &pair[1])? {
                let Some(filter) = term_matcher(&lookup)? else { return Ok(None) };
                if terms.len() == 2 {
                    return Ok(Some(Matcher::Term(filter)));
                }
                filters.push(filter);
                is_paired[at..at + 2].fill(true);
            }
        }
        let mut lists = Vec::with_capacity(terms.len());
        for (&term, is_paired) in term_indexes.iter().zip(is_paired) {
            let TermLookup::Term(info) = self.lookups[term] else { return Ok(None) };
            if !is_paired {
                let Some(filter) = term_matcher(&self.lookups[term])? else { return Ok(None) };
                filters.push(filter);
            }
            lists.push(self.posting_list(info)?);
        }
        let text = self.segment.index.needs_text().then(|| Box::new(TextCheck { terms: terms.to_vec(), reader: self }));
        Ok(PhraseMatcher::new(lists, filters, self, text).map(Matcher::Phrase))
    }
}
