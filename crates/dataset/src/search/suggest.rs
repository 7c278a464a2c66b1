//! "Did you mean": the query with its rare words replaced by common ones that are spelt almost alike.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tatami_runtime::Result;
use tatami_search::query::{MAX_FUZZY_WORDS, usual_edits};
use tatami_search::{Highlighter, MatchMode, Query, Ranking, Search, near_terms};

use super::Searcher;

// These are rules of thumb. A suggestion is advice, and changes no result.

/// A word finds little if at most one row in so many has it. A large corpus has every misspelling somewhere.
const RARE_ONE_IN: u64 = 20_000;
/// A suggestion is in this many times as many rows as the word.
const MIN_GAIN: u64 = 50;
/// One edit more must bring this many times the rows.
const GAIN_PER_EDIT: u64 = 100;
/// The vocabularies of the largest so many files are looked through. A word worth suggesting is common, and so is in them.
const MAX_FILES: usize = 8;
/// How many terms are tried for a word, until one is in a row that is live and passes the filter.
const MAX_TRIES: usize = 3;
/// Room for a word with its ellipses.
const WORD_CHARS: usize = 80;

impl Searcher<'_> {
    /// The query as it was probably meant, if some word of it finds little and a similar word finds much.
    pub fn suggestion(&self) -> Result<Option<String>> {
        if !self.request.ranks_by_words() {
            return Ok(None);
        }
        let query = self.query()?;
        self.suggestion_for(&self.execute_query(&query, |search| Ok(self.rare_terms(&query, search)))?)
    }

    /// The plain terms that find little, and how many rows have each.
    pub(super) fn rare_terms(&self, query: &Query, search: &Search) -> Vec<(String, u64)> {
        let most_rows = self.dataset.rows() / RARE_ONE_IN;
        let is_rare = |&(term, rows): &(&str, u64)| {
            rows <= most_rows && query.plain_terms().contains(&term) && usual_edits(term) > 0
        };
        search.doc_freqs().filter(is_rare).take(MAX_FUZZY_WORDS).map(|(term, rows)| (term.to_owned(), rows)).collect()
    }

    pub(super) fn suggestion_for(&self, rare_terms: &[(String, u64)]) -> Result<Option<String>> {
        let mut replacements = Vec::new();
        for (term, rows) in rare_terms {
            // A word that some row has may well be right, so only a very near one replaces it.
            for better in self.commoner_terms(term, if *rows > 0 { 1 } else { usual_edits(term) })? {
                if let Some(word) = self.word_in_some_row(better)? {
                    replacements.push((term.as_str(), word));
                    break;
                }
            }
        }
        if replacements.is_empty() {
            return Ok(None);
        }
        let text = &self.request.query;
        let spec = self.dataset.index_spec()?;
        Ok(Some(spec.analyser.replace_terms(text, spec.stem, &replacements)).filter(|suggestion| suggestion != text))
    }

    /// The best first.
    fn commoner_terms(&self, term: &str, edits: usize) -> Result<Vec<String>> {
        let dataset = self.dataset;
        let mut files = dataset.shared.search.files.clone();
        files.sort_by_key(|&file| Reverse(dataset.fragments()[file].stored_rows()));
        files.truncate(MAX_FILES);
        let near_in = |file| near_terms(dataset.index_of(file)?, term, edits);
        let resources = if dataset.location().is_remote() { dataset.io_resources() } else { dataset.resources.clone() };
        let mut found = BTreeMap::<String, (usize, u64)>::new();
        for near in resources.map(files, near_in)?.into_iter().flatten() {
            found.entry(near.term).or_insert((near.edits, 0)).1 += near.doc_freq;
        }
        let own_rows = found.remove(term).map_or(0, |(_, rows)| rows);
        let is_better = |(term, (_, rows)): &(String, (usize, u64))| {
            *rows > MIN_GAIN * own_rows && !term.contains(|c: char| c.is_ascii_punctuation())
        };
        let mut better: Vec<_> = found.into_iter().filter(is_better).collect();
        better.sort_by_key(|&(_, (edits, rows))| Reverse(if edits == 1 { rows * GAIN_PER_EDIT } else { rows }));
        Ok(better.into_iter().take(MAX_TRIES).map(|(term, _)| term).collect())
    }

    /// A word that has this term, from a row that the search could find. So no word of a deleted row is given away, and a
    /// stem is shown as a word.
    fn word_in_some_row(&self, term: String) -> Result<Option<String>> {
        let dataset = self.dataset;
        let spec = dataset.index_spec()?;
        let query = Query::parse("", spec, MatchMode::Any)?.with_terms(&[(term.clone(), 1.0)]);
        let best = self.execute_query(&query, |search| search.top(&Ranking { k: 1, ..Ranking::default() }))?;
        let Some(hit) = dataset.hits_of(best)?.pop() else { return Ok(None) };
        if spec.stem.is_none() {
            return Ok(Some(term));
        }
        let text = dataset.indexed_text(&[hit.row])?;
        let snippet = Highlighter::new(&query, spec).snippet(&text.texts(0), WORD_CHARS);
        Ok(snippet.marks.first().map(|mark| snippet.text[mark.clone()].to_lowercase()))
    }
}
