//! Turns a plan into a matcher over one file's lists, leaving out what the file does not have.

use tatami_runtime::Result;

use super::group::Group;
use super::matcher::{Context, Matcher};
use super::part::{Found, Part};
use super::phrase::Phrase;
use super::plan::{Plan, Step};
use super::prefix::Prefix;
use super::word::Word;
use crate::query::{Occur, Pattern};

impl Part<'_> {
    /// The plan's matcher, or `None` if no row can match.
    pub(super) fn compile(&self, plan: &Plan, context: &Context) -> Result<Option<Matcher<'_>>> {
        match &plan.step {
            Step::Leaf { words, .. } if words.iter().any(|&word| self.found[word].rows() == 0) => Ok(None),
            Step::Leaf { leaf, words, .. } => {
                let word = |found: &Found| match *found {
                    Found::Stored(entry) => Word::new(self.list(entry)?, leaf.field, plan.idf, context.scoring),
                    _ => Ok(None),
                };
                match (&leaf.pattern, &self.found[words[0]]) {
                    (Pattern::Phrase(terms), _) => self.compile_phrase(terms, words, word),
                    (_, Found::Expanded(expansion)) => {
                        Ok(Some(Matcher::Prefix(Prefix::new(self, expansion, leaf.field, plan.idf, context)?)))
                    }
                    (_, found) => Ok(word(found)?.map(Matcher::Word)),
                }
            }
            Step::Group(plans) => self.compile_group(plans, context),
        }
    }

    fn compile_group(&self, plans: &[Plan], context: &Context) -> Result<Option<Matcher<'_>>> {
        let (mut clauses, mut required, mut scored) = (Vec::with_capacity(plans.len()), 0, 0);
        for plan in plans {
            if plan.occur == Occur::Excluded && scored == 0 {
                break;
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
        Ok(Group::of(clauses, required, scored))
    }

    fn compile_phrase<'p>(
        &'p self,
        terms: &[String],
        words: &[usize],
        word: impl Fn(&Found) -> Result<Option<Word<'p>>>,
    ) -> Result<Option<Matcher<'p>>> {
        let (mut filters, mut is_paired) = (Vec::with_capacity(terms.len()), vec![false; terms.len()]);
        for (at, pair) in terms.windows(2).enumerate() {
            if let Some(found) = self.pair(&pair[0], &pair[1])? {
                let Some(filter) = word(&found)? else { return Ok(None) };
                if terms.len() == 2 {
                    return Ok(Some(Matcher::Word(filter)));
                }
                filters.push(filter);
                is_paired[at..at + 2].fill(true);
            }
        }
        let mut lists = Vec::with_capacity(terms.len());
        for (&number, is_paired) in words.iter().zip(is_paired) {
            let Found::Stored(entry) = self.found[number] else { return Ok(None) };
            if !is_paired {
                let Some(filter) = word(&self.found[number])? else { return Ok(None) };
                filters.push(filter);
            }
            lists.push(self.list(entry)?);
        }
        Ok(Phrase::new(lists, filters, &self.view).map(Matcher::Phrase))
    }
}
