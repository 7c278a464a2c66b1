//! Finds a query's terms, phrases and prefixes in a text.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use crate::analyser::{ShortWord, Stemmer, Word, split};
use crate::query::{Leaf, LeafPattern, Occur, QueryNode};
use crate::{IndexSpec, Query};

/// How many words' stems a scanner remembers, which bounds its memory.
const MAX_REMEMBERED: usize = 1 << 16;
/// A term's weight grows with its length up to this: longer words are rarer, so they say more. A rule of thumb, which
/// spares a snippet the index's statistics.
const TELLING_BYTES: usize = 8;

/// The leaves of a query that a row is found by, arranged by the word that completes them.
#[derive(Default)]
pub(super) struct QueryPatterns {
    stemmer: Stemmer,
    targets: Vec<SoughtLeaf>,
    term_ids: HashMap<String, usize>,
    /// For each term, the targets that end with it.
    endings: Vec<Vec<usize>>,
    prefixes: HashMap<String, Vec<usize>>,
    prefix_lengths: Vec<usize>,
    /// A bit for each two bytes that a matching word can begin with.
    beginnings: Vec<u64>,
    longest_phrase: usize,
}

/// A *target*: one leaf of the query, which a passage has or lacks.
struct SoughtLeaf {
    field: Option<usize>,
    terms: Vec<usize>,
    weight: usize,
}

/// What a word is to the query.
#[derive(Clone, Default)]
struct Meaning {
    term: Option<usize>,
    prefixed: Vec<usize>,
}

impl QueryPatterns {
    pub fn new(query: &Query, spec: &IndexSpec) -> Self {
        let stemmer = Stemmer::new(spec.stem);
        let anything = if stemmer.keeps_first_letter() { 0 } else { u64::MAX };
        let mut patterns = Self { stemmer, beginnings: vec![anything; (1 << 16) / 64], ..Self::default() };
        patterns.add_node(query.root(), &mut HashSet::default());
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

    fn add_node<'q>(&mut self, node: &'q QueryNode, seen: &mut HashSet<&'q Leaf>) {
        match node {
            QueryNode::Leaf(leaf) if seen.insert(leaf) => self.add_leaf(leaf),
            QueryNode::Leaf(_) => {}
            QueryNode::Group(clauses) => {
                let sought = clauses.iter().filter(|(occur, _)| *occur != Occur::Excluded);
                sought.for_each(|(_, node)| self.add_node(node, seen));
            }
        }
    }

    fn add_leaf(&mut self, leaf: &Leaf) {
        let target = self.targets.len();
        let weigh = |term: &String| term.len().min(TELLING_BYTES);
        let (terms, weight) = match &leaf.pattern {
            LeafPattern::Term(term) => (std::slice::from_ref(term), weigh(term)),
            LeafPattern::Phrase(terms) => (&terms[..], terms.iter().map(weigh).sum()),
            LeafPattern::Prefix { prefix, stem } => {
                self.allow_beginning(prefix, prefix.len() == 1 || self.stemmer.stems());
                self.prefixes.entry(prefix.clone()).or_default().push(target);
                self.prefix_lengths.push(prefix.len());
                (stem.as_slice(), weigh(prefix))
            }
        };
        let terms: Vec<usize> = terms.iter().map(|term| self.add_term(term)).collect();
        if let Some(&last) = terms.last() {
            self.endings[last].push(target);
        }
        self.longest_phrase = self.longest_phrase.max(terms.len());
        self.targets.push(SoughtLeaf { field: leaf.field, terms, weight });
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
        Meaning { term: self.term_ids.get(&*term).copied(), prefixed: prefixed.flatten().copied().collect() }
    }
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
        split(
            &text[range],
            #[inline(always)]
            |word, span| {
                self.words_read += 1;
                let bit = beginning(word);
                if beginnings[bit / 64] >> (bit % 64) & 1 != 0 {
                    self.examine(word, base + span.start..base + span.end, hit);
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
                hit(target, self.recent_starts[self.recent_starts.len() - terms.len()]..span.end);
            }
        }
    }

    fn remember(&mut self, term: usize, start: usize) {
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
