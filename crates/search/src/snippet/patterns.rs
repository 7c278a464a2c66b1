//! Finds a query's terms, phrases, prefixes and fuzzy words in a text.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use crate::analyser::{ShortWord, Stemmer, TokenKind, Word};
use crate::query::{LeafPattern, TermPattern, TermRule};
use crate::{Analyser, IndexSpec, Query};

/// How many words' stems a scanner remembers, which bounds its memory.
const MAX_REMEMBERED: usize = 1 << 16;
/// A term's weight grows with its length up to this: longer words are rarer, so they say more. A rule of thumb, which
/// spares a snippet the index's statistics.
const TELLING_BYTES: usize = 8;
/// Words that say nothing about a passage. They are marked only within a phrase, or if the query has no others.
const STOP_WORDS: [&str; 32] = [
    "a", "an", "and", "are", "as", "at", "be", "by", "do", "does", "for", "from", "how", "in", "is", "it", "of", "on",
    "or", "that", "the", "this", "to", "was", "were", "what", "when", "where", "which", "who", "why", "with",
];

/// The leaves of a query that a row is found by, arranged by the word that completes them.
pub(super) struct QueryPatterns {
    analyser: Analyser,
    stemmer: Stemmer,
    targets: Vec<SoughtLeaf>,
    term_ids: HashMap<String, usize>,
    /// For each term, the targets that end with it.
    endings: Vec<Vec<usize>>,
    prefixes: HashMap<String, Vec<usize>>,
    prefix_lengths: Vec<usize>,
    fuzzy_words: Vec<(TermPattern, usize)>,
    /// A bit for each two bytes that a matching word can begin with.
    beginnings: Vec<u64>,
    longest_phrase: usize,
}

/// A *target*: one leaf of the query, which a passage has or lacks.
struct SoughtLeaf {
    field: Option<usize>,
    /// None for a prefix or a fuzzy word.
    terms: Vec<usize>,
    weight: usize,
}

/// What a word is to the query.
#[derive(Clone, Default)]
struct Meaning {
    term: Option<usize>,
    /// The prefixes and fuzzy words that stand for it.
    prefixed: Vec<usize>,
}

impl QueryPatterns {
    pub fn new(query: &Query, spec: &IndexSpec) -> Self {
        let stemmer = Stemmer::new(spec.stem);
        let anything = if stemmer.keeps_first_letter() { 0 } else { u64::MAX };
        let mut patterns = Self {
            analyser: spec.analyser,
            stemmer,
            targets: Vec::new(),
            term_ids: HashMap::default(),
            endings: Vec::new(),
            prefixes: HashMap::default(),
            prefix_lengths: Vec::new(),
            fuzzy_words: Vec::new(),
            beginnings: vec![anything; (1 << 16) / 64],
            longest_phrase: 0,
        };
        for (field, pattern) in sought_patterns(query, stemmer) {
            match pattern {
                SoughtPattern::Sequence(terms) => patterns.add_sequence(field, terms),
                SoughtPattern::AnyOf(pattern) => patterns.add_any_of(field, pattern),
            }
        }
        patterns.prefix_lengths.sort_unstable();
        patterns.prefix_lengths.dedup();
        patterns
    }

    pub fn targets(&self) -> usize {
        self.targets.len()
    }

    pub fn weight(&self, target: usize) -> usize {
        self.targets[target].weight
    }

    /// The weight of a passage that has every target.
    pub fn full_coverage(&self) -> usize {
        self.targets.iter().map(|target| target.weight).sum()
    }

    fn add_sequence(&mut self, field: Option<usize>, terms: &[String]) {
        let weight = terms.iter().map(|term| term.len().min(TELLING_BYTES)).sum();
        let terms: Vec<usize> = terms.iter().map(|term| self.add_term(term)).collect();
        if let Some(&last) = terms.last() {
            self.endings[last].push(self.targets.len());
        }
        self.longest_phrase = self.longest_phrase.max(terms.len());
        self.targets.push(SoughtLeaf { field, terms, weight });
    }

    fn add_any_of(&mut self, field: Option<usize>, pattern: &TermPattern) {
        let target = self.targets.len();
        let word = &pattern.word;
        if pattern.rule == TermRule::Prefix {
            self.allow_beginning(word, word.len() == 1 || self.stemmer.stems());
            self.prefixes.entry(word.clone()).or_default().push(target);
            self.prefix_lengths.push(word.len());
        } else {
            self.beginnings.fill(u64::MAX);
            self.fuzzy_words.push((pattern.clone(), target));
        }
        for stem in pattern.stems.iter().filter(|stem| !pattern.fits_rule(stem)) {
            let term = self.add_term(stem);
            self.endings[term].push(target);
        }
        self.longest_phrase = self.longest_phrase.max(1);
        self.targets.push(SoughtLeaf { field, terms: Vec::new(), weight: word.len().min(TELLING_BYTES) });
    }

    fn add_term(&mut self, term: &str) -> usize {
        self.allow_beginning(term, self.stemmer.stems());
        *self.term_ids.entry(term.to_owned()).or_insert_with(|| {
            self.endings.push(Vec::new());
            self.endings.len() - 1
        })
    }

    fn allow_beginning(&mut self, term: &str, any_second_byte: bool) {
        let bit = beginning(Word::new(term));
        if any_second_byte {
            self.beginnings[bit / 256 * 4..][..4].fill(u64::MAX);
        } else {
            self.beginnings[bit / 64] |= 1 << (bit % 64);
        }
    }

    fn meaning(&self, word: &str) -> Meaning {
        let term = self.stemmer.term(word);
        let prefixed = self.prefix_lengths.iter().filter_map(|&length| self.prefixes.get(term.get(..length)?));
        let near = self.fuzzy_words.iter().filter(|(pattern, _)| pattern.fits_rule(&term)).map(|(_, target)| target);
        Meaning {
            term: self.term_ids.get(&*term).copied(),
            prefixed: prefixed.flatten().chain(near).copied().collect(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum SoughtPattern<'q> {
    Sequence(&'q [String]),
    AnyOf(&'q TermPattern),
}

/// What to mark, each once, and in which field. The words of a near phrase are marked one by one.
fn sought_patterns(query: &Query, stemmer: Stemmer) -> Vec<(Option<usize>, SoughtPattern<'_>)> {
    use SoughtPattern::{AnyOf, Sequence};
    let mut sought = Vec::new();
    query.root().visit_sought(&mut |leaf| {
        let mut add = |pattern| sought.push((leaf.field, pattern));
        match &leaf.pattern {
            LeafPattern::Term(term) => add(Sequence(std::slice::from_ref(term))),
            LeafPattern::Phrase(terms) => add(Sequence(terms)),
            LeafPattern::Near { terms, .. } => terms.chunks(1).map(Sequence).for_each(add),
            LeafPattern::Terms(pattern) => add(AnyOf(pattern)),
            LeafPattern::PhrasePrefix { terms, last, slop } => {
                terms.chunks(if *slop == 0 { terms.len() } else { 1 }).map(Sequence).chain([AnyOf(last)]).for_each(add);
            }
        }
    });
    let mut seen = HashSet::default();
    sought.retain(|&pattern| seen.insert(pattern));
    let stop_words = STOP_WORDS.map(|word| stemmer.term(word));
    let is_telling = |(_, pattern): &(_, SoughtPattern)| !matches!(pattern, Sequence([term]) if stop_words.iter().any(|word| word == term));
    if sought.iter().any(is_telling) {
        sought.retain(is_telling);
    }
    sought
}

#[inline(always)]
fn beginning(word: Word<'_>) -> usize {
    let bytes = match word {
        Word::Short(ShortWord([first, second, ..])) => [first, second],
        Word::Long(word) => word.as_bytes().first_chunk().copied().unwrap_or_default(),
    };
    u16::from_be_bytes(bytes).into()
}

/// Reads texts for a [`QueryPatterns`], a piece at a time.
pub(super) struct TextScanner<'a> {
    pub patterns: &'a QueryPatterns,
    field: usize,
    /// Saves stemming a word twice.
    meanings: HashMap<ShortWord, Meaning>,
    words_read: usize,
    /// The latest unbroken row of the query's terms, where each starts, and the number of its last word.
    recent_terms: Vec<usize>,
    recent_starts: Vec<usize>,
    recent_end: usize,
}

impl<'a> TextScanner<'a> {
    pub fn new(patterns: &'a QueryPatterns) -> Self {
        Self {
            patterns,
            field: 0,
            meanings: HashMap::default(),
            words_read: 0,
            recent_terms: Vec::new(),
            recent_starts: Vec::new(),
            recent_end: 0,
        }
    }

    /// Begins another text.
    pub fn restart(&mut self, field: usize) {
        self.field = field;
        self.words_read += 1;
    }

    /// Calls `hit` with each target in this range of `text` and its bytes, in the order in which they end.
    pub fn scan(&mut self, text: &str, range: Range<usize>, hit: &mut dyn FnMut(usize, Range<usize>)) {
        let beginnings = &self.patterns.beginnings[..];
        let base = range.start;
        let mut end = 0;
        self.patterns.analyser.tokenize(
            &text[range],
            #[inline(always)]
            |word, span, kind| {
                self.words_read += usize::from(kind == TokenKind::Word);
                // A variant that is a part of its word is marked up to the word's end.
                end = span.end.max(end);
                let bit = beginning(word);
                if beginnings[bit / 64] >> (bit % 64) & 1 != 0 {
                    self.examine(word, base + span.start..base + end, hit);
                }
            },
        );
    }

    #[inline(never)]
    fn examine(&mut self, word: Word<'_>, span: Range<usize>, hit: &mut dyn FnMut(usize, Range<usize>)) {
        let patterns = self.patterns;
        let Meaning { term, prefixed } = match word {
            Word::Short(short) if patterns.stemmer.stems() => {
                if self.meanings.len() == MAX_REMEMBERED {
                    self.meanings.clear();
                }
                self.meanings.entry(short).or_insert_with(|| patterns.meaning(word.as_str())).clone()
            }
            _ => patterns.meaning(word.as_str()),
        };
        let field = self.field;
        let applies = |target: &usize| patterns.targets[*target].field.is_none_or(|only| only == field);
        prefixed.into_iter().filter(applies).for_each(|target| hit(target, span.clone()));

        let Some(term) = term else { return };
        self.remember(term, span.start);
        for target in patterns.endings[term].iter().copied().filter(applies) {
            let terms = &patterns.targets[target].terms;
            if self.recent_terms.ends_with(terms) {
                hit(target, self.recent_starts[self.recent_starts.len() - terms.len().max(1)]..span.end);
            }
        }
    }

    fn remember(&mut self, term: usize, start: usize) {
        // A variant takes the place of its word.
        if self.recent_end == self.words_read && self.recent_terms.pop().is_some() {
            self.recent_starts.pop();
            self.recent_end -= 1;
        }
        let held = self.recent_terms.len();
        let needed = self.patterns.longest_phrase;
        let stale = match self.recent_end + 1 == self.words_read {
            true if held < 2 * needed => 0,
            true => needed,
            false => held,
        };
        self.recent_terms.drain(..stale);
        self.recent_starts.drain(..stale);
        self.recent_terms.push(term);
        self.recent_starts.push(start);
        self.recent_end = self.words_read;
    }
}
