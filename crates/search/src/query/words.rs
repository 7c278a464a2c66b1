//! Turns the text between a query's operators into leaves.

use std::ops::Range;

use smallvec::SmallVec;
use tatami_runtime::{Error, Result};

use super::clauses::GroupBuilder;
use super::suffix::{Suffix, Tilde};
use super::{
    LeafPattern, MAX_EDITS, MAX_FUZZY_CHARS, MAX_QUERY_TOKENS, Occur, Preference, QueryNode, TermPattern, TermRule,
};
use crate::analyser::{MAX_PREFIX_BYTES, Stemmer, TokenKind, is_southeast_asian, is_unspaced};
use crate::{Analyser, IndexSpec};

/// How many characters of an unspaced script are searched together. Most words of Chinese have two.
const IDEOGRAPHS_TOGETHER: usize = 2;
/// The same for an alphabet such as Thai, in which that is about a syllable.
const LETTERS_TOGETHER: usize = 4;

/// A word of the query.
struct TypedWord {
    text: String,
    span: Range<usize>,
}

/// The words of some text, and the other ways in which an index may hold it.
#[derive(Default)]
struct TypedText {
    words: SmallVec<[TypedWord; 2]>,
    /// All the words as one.
    joined: Option<String>,
    /// The first word with the dot before it.
    dotted: Option<String>,
}

pub(super) struct WordReader {
    analyser: Analyser,
    stemmer: Stemmer,
    tokens: usize,
}

impl WordReader {
    pub fn new(spec: &IndexSpec) -> Self {
        Self { analyser: spec.analyser, stemmer: Stemmer::new(spec.stem), tokens: 0 }
    }

    /// Text up to a space. `None` if it holds no word.
    pub fn bare(&mut self, text: &str, field: Option<usize>) -> Result<Option<QueryNode>> {
        let (before, suffix) =
            if text.contains(['*', '~', '^']) { Suffix::split(text) } else { (text, Suffix::default()) };
        let typed = self.read(before)?;
        let Some(last) = typed.words.last() else { return self.without_suffix(text, field) };
        let is_word = last.span.end == before.len() && !is_unspaced(&last.text);
        let is_power = field.is_none() && suffix.boost.is_some() && !suffix.star && suffix.tilde.is_none();
        // `10^6` is a number.
        if is_power && is_number(&last.text) {
            return self.without_suffix(text, field);
        }
        // `x^2` and `HEAD~2` may be pasted text.
        let may_be_text = is_power && (last.text.len() <= 2 || last.text.ends_with(|c: char| c.is_ascii_digit()))
            || field.is_none() && matches!(suffix.tilde, Some(Tilde::With(_)));
        let edits = match suffix.tilde {
            Some(Tilde::With(edits)) => edits as usize,
            _ => 1,
        };
        let node = match suffix.tilde {
            Some(_) if is_word && !suffix.star && typed.words.len() == 1 && edits <= MAX_EDITS => {
                Some(self.fuzzy(&last.text, edits, field))
            }
            Some(_) => return self.without_suffix(text, field),
            None if suffix.star && is_word => Some(self.prefixed(typed, field)?),
            None => self.text(typed, before, field),
        };
        let Some(node) = node.map(|node| node.boosted(suffix.boost)) else { return Ok(None) };
        let as_text = if may_be_text { self.quoted(text, Suffix::default(), field)? } else { None };
        Ok(Some(match as_text {
            Some(as_text) => QueryNode::preferring(as_text, node),
            None => node,
        }))
    }

    /// Text between quotes.
    pub fn quoted(&mut self, text: &str, suffix: Suffix, field: Option<usize>) -> Result<Option<QueryNode>> {
        let before_star = text.trim_end().trim_end_matches('*');
        let mut words = self.read(before_star)?.words;
        let has_inner_star = text[before_star.len()..].starts_with('*');
        let is_prefix = |last: &mut TypedWord| {
            !is_unspaced(&last.text) && (suffix.star || has_inner_star && last.span.end == before_star.len())
        };
        let slop = if let Some(Tilde::With(slop)) = suffix.tilde { slop } else { 0 };
        let last = if words.last_mut().is_some_and(is_prefix) { words.pop() } else { None };
        let mut terms = self.terms(words);
        let pattern = match last.map(|last| self.prefix(last.text)).transpose()? {
            Some(last) if terms.is_empty() => LeafPattern::Terms(last),
            Some(last) => LeafPattern::PhrasePrefix { terms, last, slop },
            None if terms.len() <= 1 => {
                return Ok(terms.pop().map(|term| QueryNode::term(term, field).boosted(suffix.boost)));
            }
            None if slop > 0 => LeafPattern::Near { terms, slop },
            None => LeafPattern::Phrase(terms),
        };
        Ok(Some(QueryNode::leaf(pattern, field).boosted(suffix.boost)))
    }

    /// All the words of `text` as one phrase.
    pub fn phrase(&mut self, text: &str) -> Result<Option<QueryNode>> {
        let words = self.read(text)?.words;
        Ok(self.sequence(words, None))
    }

    /// Each word of `text` as a clause.
    pub fn each_word(&mut self, text: &str, occur: Occur) -> Result<QueryNode> {
        let words = self.read(text)?.words;
        if occur == Occur::Optional && self.analyser > Analyser::V1 {
            return Ok(self.pieces(&words, None));
        }
        let mut group = GroupBuilder::default();
        for term in self.terms(words) {
            group.push(occur, QueryNode::term(term, None));
        }
        Ok(group.into_node())
    }

    /// The words within `edits` of `word`, the nearer ones first.
    pub fn fuzzy(&self, word: &str, edits: usize, field: Option<usize>) -> QueryNode {
        let term = self.stemmer.term(word).into_owned();
        let length = term.chars().count();
        // With as many edits as it has letters, a word would stand for every short word.
        let edits = if length > MAX_FUZZY_CHARS { 0 } else { edits.min(length - 1) };
        if edits == 0 {
            return QueryNode::term(term, field);
        }
        let stems = self.stemmer.stems_of_near_words(word);
        let within = |edits| {
            let pattern = TermPattern { word: term.clone(), rule: TermRule::Edits(edits), stems: stems.clone() };
            QueryNode::leaf(LeafPattern::Terms(pattern), field)
        };
        let near = if edits == 1 { within(1) } else { QueryNode::preferring(within(1), within(edits)) };
        QueryNode::preferring(QueryNode::term(term, field), near)
    }

    fn without_suffix(&mut self, text: &str, field: Option<usize>) -> Result<Option<QueryNode>> {
        let typed = self.read(text)?;
        Ok(self.text(typed, text, field))
    }

    /// Words that were typed with no space between them, and any other spelling of them.
    fn text(&self, typed: TypedText, text: &str, field: Option<usize>) -> Option<QueryNode> {
        let TypedText { words, joined, dotted } = typed;
        if self.analyser == Analyser::V1 {
            return self.sequence(words, field);
        }
        let is_unspaced_text = words.len() > IDEOGRAPHS_TOGETHER && words.iter().any(|word| is_unspaced(&word.text));
        let pieces = is_unspaced_text.then(|| self.pieces(&words, field));
        let other = joined.map(|joined| QueryNode::term(self.term(joined), field));
        let other = other.or_else(|| Some(QueryNode::leaf(regrouped_number(&words, text)?, field)));
        let dotted = dotted.filter(|_| words.len() == 1).map(|dotted| QueryNode::term(dotted, field));
        let whole = self.sequence(words, field)?;
        let exact_or = |first, rest| QueryNode::Preferring(Box::new(Preference { first, rest, is_relaxed: true }));
        Some(match (pieces, dotted, other) {
            (Some(pieces), ..) if pieces != whole => exact_or(whole, pieces),
            (_, Some(dotted), _) => exact_or(dotted, whole),
            (.., Some(other)) => QueryNode::Group(vec![(Occur::Optional, whole), (Occur::Optional, other)]),
            _ => whole,
        })
    }

    /// Any of the words. In an unspaced script, that is any few characters in a row.
    fn pieces(&self, words: &[TypedWord], field: Option<usize>) -> QueryNode {
        let is_one_run =
            |a: &TypedWord, b: &TypedWord| is_unspaced(&a.text) && is_unspaced(&b.text) && b.span.start <= a.span.end;
        let mut group = GroupBuilder::default();
        for run in words.chunk_by(is_one_run) {
            let together = if is_southeast_asian(&run[0].text) { LETTERS_TOGETHER } else { IDEOGRAPHS_TOGETHER };
            for piece in run.windows(together.min(run.len())) {
                let terms = piece.iter().map(|word| self.term(word.text.clone())).collect();
                group.push(Occur::Optional, QueryNode::leaf(LeafPattern::of_terms(terms), field));
            }
        }
        group.into_node()
    }

    /// `std::ve*` needs `std` and `ve*`.
    fn prefixed(&self, typed: TypedText, field: Option<usize>) -> Result<QueryNode> {
        let mut words = typed.words;
        let prefix = words.pop().map(|last| last.text).unwrap_or_default();
        let last = QueryNode::leaf(LeafPattern::Terms(self.prefix(prefix)?), field);
        Ok(match self.sequence(words, field) {
            Some(first) => QueryNode::Group(vec![(Occur::Required, first), (Occur::Required, last)]),
            None => last,
        })
    }

    fn prefix(&self, word: String) -> Result<TermPattern> {
        if word.len() > MAX_PREFIX_BYTES {
            return Err(Error::limit(format_args!("a prefix is longer than {MAX_PREFIX_BYTES} bytes")));
        }
        let stems = if self.analyser == Analyser::V1 {
            Vec::from_iter(Some(self.term(word.clone())).filter(|stem| !stem.starts_with(&word)))
        } else {
            self.stemmer.stems_of_longer_words(&word)
        };
        Ok(TermPattern { word, rule: TermRule::Prefix, stems })
    }

    /// A word that has a symbol is read with it, and a version without its `v`.
    fn read(&mut self, text: &str) -> Result<TypedText> {
        let mut typed = TypedText::default();
        self.analyser.tokenize(text, |word, span, kind| {
            let text = word.as_str().to_owned();
            let first_start = typed.words.first().map(|first| first.span.start);
            match (kind, typed.words.last_mut()) {
                (TokenKind::Word, _) => {
                    typed.words.push(TypedWord { text, span });
                    typed.joined = None;
                }
                (TokenKind::Symbol, Some(last)) if span.end >= last.span.end => {
                    *last = TypedWord { text, span: last.span.start..span.end };
                }
                (TokenKind::Part, Some(last)) if last.text.strip_prefix('v') == Some(&text) => last.text = text,
                (TokenKind::Joined, _) if first_start == Some(span.start) => typed.joined = Some(text),
                (TokenKind::Dotted, _) => typed.dotted = Some(text),
                _ => {}
            }
        });
        self.tokens += typed.words.len();
        if self.tokens > MAX_QUERY_TOKENS {
            return Err(Error::limit(format_args!("the query has more than {MAX_QUERY_TOKENS} words")));
        }
        Ok(typed)
    }

    fn sequence(&self, mut words: SmallVec<[TypedWord; 2]>, field: Option<usize>) -> Option<QueryNode> {
        if words.len() <= 1 {
            return Some(QueryNode::term(self.term(words.pop()?.text), field));
        }
        Some(QueryNode::leaf(LeafPattern::Phrase(self.terms(words)), field))
    }

    fn terms(&self, words: SmallVec<[TypedWord; 2]>) -> Vec<String> {
        words.into_iter().map(|word| self.term(word.text)).collect()
    }

    fn term(&self, word: String) -> String {
        if self.stemmer.stems() { self.stemmer.term(&word).into_owned() } else { word }
    }
}

pub(super) fn is_number(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_digit())
}

/// `1000000` for `1,000,000`, and the reverse. A year is never written with a comma.
fn regrouped_number(words: &[TypedWord], text: &str) -> Option<LeafPattern> {
    let (first, rest) = words.split_first()?;
    if first.text.starts_with('0') || !words.iter().all(|word| is_number(&word.text)) {
        return None;
    }
    if rest.is_empty() {
        let number: u64 = first.text.parse().ok()?;
        let is_year = (1000..2100).contains(&number) && !number.is_multiple_of(500);
        let groups = first.text.as_bytes().rchunks(3).rev().map(|group| String::from_utf8_lossy(group).into_owned());
        return (number >= 1000 && !is_year).then(|| LeafPattern::Phrase(groups.collect()));
    }
    let is_group = |pair: &[TypedWord]| {
        pair[1].text.len() == 3 && matches!(text.get(pair[0].span.end..pair[1].span.start), Some("," | "'" | "’"))
    };
    let is_grouped = first.text.len() <= 3 && words.windows(2).all(is_group);
    is_grouped.then(|| LeafPattern::Term(words.iter().map(|word| &*word.text).collect()))
}
