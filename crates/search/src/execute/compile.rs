//! Turns a plan into a matcher over one segment's posting lists, leaving out what the segment does not have.

use tatami_runtime::Result;

use super::boolean::BooleanMatcher;
use super::matcher::{MatchContext, Matcher};
use super::phrase::PhraseMatcher;
use super::plan::{PlanNode, QueryPlan};
use super::preference::PreferenceMatcher;
use super::prefix::PrefixMatcher;
use super::reader::{SegmentReader, TermLookup};
use super::stored_text::TextCheck;
use super::term::TermMatcher;
use crate::layout::TermInfo;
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
                    (LeafPattern::Near { terms, slop }, _) => {
                        let phrase = self.phrase_of_lists(terms, &self.infos(term_indexes), *slop, term_matcher)?;
                        Ok(phrase.map(Matcher::Phrase))
                    }
                    (LeafPattern::PhrasePrefix { terms, slop, .. }, _) => {
                        let TermLookup::Prefix(expansion) = &self.lookups[term_indexes[terms.len()]] else {
                            return Ok(None);
                        };
                        let first = self.infos(term_indexes);
                        let phrase_ending_in = |term: usize| {
                            let terms = [terms, &expansion.names[term..=term]].concat();
                            let infos = [&first, &expansion.terms[term..=term]].concat();
                            self.phrase_of_lists(&terms, &infos, *slop, term_matcher)
                        };
                        let prefix =
                            PrefixMatcher::ending_phrase(self, &first, expansion, plan.idf, context, phrase_ending_in)?;
                        Ok(Some(Matcher::Prefix(prefix)))
                    }
                    (_, TermLookup::Prefix(expansion)) => {
                        Ok(Some(Matcher::Prefix(PrefixMatcher::new(self, expansion, leaf.field, plan.idf, context)?)))
                    }
                    (_, lookup) => Ok(term_matcher(lookup)?.map(Matcher::Term)),
                }
            }
            PlanNode::Group(plans) => self.compile_group(plans, context),
            PlanNode::Preferring { first, rest, .. } => {
                let Some(matcher) = self.compile(rest, context)? else { return Ok(None) };
                let Some(scoring) = context.scoring else { return Ok(Some(matcher)) };
                let Some(first) = self.compile(first, &context.unscored())? else { return Ok(Some(matcher)) };
                PreferenceMatcher::of(&first, matcher, scoring.best_score(rest.idf), context).map(Some)
            }
        }
    }

    /// The lists of those of these terms of the query that have one.
    fn infos(&self, term_indexes: &[usize]) -> Vec<TermInfo> {
        let info = |&term: &usize| if let TermLookup::Term(info) = self.lookups[term] { Some(info) } else { None };
        term_indexes.iter().filter_map(info).collect()
    }

    /// A phrase that makes no use of pairs.
    fn phrase_of_lists<'p>(
        &'p self,
        terms: &[String],
        infos: &[TermInfo],
        slop: u32,
        term_matcher: impl Fn(&TermLookup) -> Result<Option<TermMatcher<'p>>>,
    ) -> Result<Option<PhraseMatcher<'p>>> {
        let mut filters = Vec::with_capacity(infos.len());
        for &info in infos {
            let Some(filter) = term_matcher(&TermLookup::Term(info))? else { return Ok(None) };
            filters.push(filter);
        }
        let lists = infos.iter().map(|&info| self.posting_list(info)).collect::<Result<_>>()?;
        Ok(PhraseMatcher::new(lists, filters, slop, self, TextCheck::if_needed(terms, slop, self)))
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
        Ok(PhraseMatcher::new(lists, filters, 0, self, TextCheck::if_needed(terms, 0, self)).map(Matcher::Phrase))
    }
}
