//! Turns a plan into a matcher over one file's lists, leaving out what the file does not have.

use tatami_runtime::Result;

use super::group::Group;
use super::matcher::Matcher;
use super::part::Part;
use super::phrase::Phrase;
use super::plan::{Plan, Step};
use super::scoring::Scoring;
use super::word::Word;
use crate::layout::List;
use crate::query::{Occur, Pattern};

impl Part<'_> {
    /// The plan's matcher, or `None` if no row can match.
    pub(super) fn compile(&self, plan: &Plan, scoring: Option<&Scoring>) -> Result<Option<Matcher<'_>>> {
        match &plan.step {
            Step::Leaf { words, .. } if words.iter().any(|&word| self.found[word].rows() == 0) => Ok(None),
            Step::Leaf { leaf, words, .. } => {
                let fields = leaf.field.map_or(!0, |field| 1 << field);
                let word = |list| Word::new(list, fields, plan.idf, scoring);
                match &leaf.pattern {
                    Pattern::Phrase(terms) => self.compile_phrase(terms, words, word),
                    _ => Ok(self.word_list(words[0])?.and_then(word).map(Matcher::Word)),
                }
            }
            Step::Group(plans) => self.compile_group(plans, scoring),
        }
    }

    fn compile_group(&self, plans: &[Plan], scoring: Option<&Scoring>) -> Result<Option<Matcher<'_>>> {
        let (mut clauses, mut required, mut scored) = (Vec::with_capacity(plans.len()), 0, 0);
        for plan in plans {
            if plan.occur == Occur::Excluded && scored == 0 {
                break;
            }
            match self.compile(plan, scoring)? {
                Some(matcher) => clauses.push(matcher),
                None if plan.occur == Occur::Required => return Ok(None),
                None => continue,
            }
            required += usize::from(plan.occur == Occur::Required);
            scored += usize::from(plan.occur != Occur::Excluded);
        }
        // One optional clause is as good as required, and leads faster.
        let required = if scored == 1 { 1 } else { required };
        Ok(if clauses.len() > 1 { Some(Matcher::Group(Group::new(clauses, required, scored))) } else { clauses.pop() })
    }

    fn compile_phrase<'p>(
        &'p self,
        terms: &[String],
        words: &[usize],
        word: impl Fn(List<'p>) -> Option<Word<'p>>,
    ) -> Result<Option<Matcher<'p>>> {
        let (mut filters, mut is_paired) = (Vec::with_capacity(terms.len()), vec![false; terms.len()]);
        for (at, pair) in terms.windows(2).enumerate() {
            if let Some(found) = self.pair(&pair[0], &pair[1])? {
                let Some(filter) = self.list(&found)?.and_then(&word) else { return Ok(None) };
                if terms.len() == 2 {
                    return Ok(Some(Matcher::Word(filter)));
                }
                filters.push(filter);
                is_paired[at..at + 2].fill(true);
            }
        }
        let mut lists = Vec::with_capacity(terms.len());
        for (&number, is_paired) in words.iter().zip(is_paired) {
            let Some(list) = self.word_list(number)? else { return Ok(None) };
            if !is_paired {
                let Some(filter) = word(list.clone()) else { return Ok(None) };
                filters.push(filter);
            }
            lists.push(list);
        }
        Ok(Phrase::new(lists, filters, &self.view).map(Matcher::Phrase))
    }
}
