//! Splits and folds any text, one character at a time. This is the definition that the ASCII scanner must match.

use std::borrow::Cow;
use std::ops::Range;

use icu_normalizer::ComposingNormalizer;

use super::characters::{CharRole, classify, expand};
use super::word::abbreviate;
use super::{MAX_TERM_BYTES, Word};

/// A word is abbreviated whenever it grows this long, so that a huge one takes no memory.
const MAX_HELD_BYTES: usize = 4096;

/// The word being gathered.
#[derive(Default)]
pub(super) struct CharSplitter {
    word: String,
    span: Range<usize>,
    /// The word is one character and its marks, and each of those will be a word of its own.
    unspaced: bool,
    drops_marks: bool,
    has_marks: bool,
    has_accents: bool,
    /// The latest character that folded to several. A text tends to have one, like `ß`, many times.
    expansion: Option<(char, Vec<(CharRole, char)>)>,
}

impl CharSplitter {
    /// Calls `found` with each word in this range of `text`.
    #[inline(never)]
    pub fn split(&mut self, text: &str, range: Range<usize>, found: &mut impl FnMut(Word<'_>, Range<usize>)) {
        let piece = &text[range.clone()];
        if piece.len() <= MAX_TERM_BYTES
            && piece.bytes().fold(!piece.is_empty(), |all, byte| all & byte.is_ascii_alphanumeric())
        {
            self.word.push_str(piece);
            self.word.make_ascii_lowercase();
            found(Word::new(&self.word), range);
            return self.word.clear();
        }
        for (offset, c) in piece.char_indices() {
            let start = range.start + offset;
            let span = start..start + c.len_utf8();
            match classify(c) {
                (role @ (CharRole::Ligature | CharRole::Abbreviation), _) => self.add_expansion(role, c, span, found),
                (role, folded) => self.add(role, folded, span, found),
            }
        }
        self.end_word(found);
    }

    #[cold]
    fn add_expansion(
        &mut self,
        role: CharRole,
        c: char,
        span: Range<usize>,
        found: &mut impl FnMut(Word<'_>, Range<usize>),
    ) {
        if role == CharRole::Abbreviation {
            self.end_word(found);
        }
        let expansion = self.expansion.take().filter(|(known, _)| *known == c).unwrap_or_else(|| (c, expand(c)));
        for &(role, folded) in &expansion.1 {
            self.add(role, folded, span.clone(), found);
        }
        self.expansion = Some(expansion);
        if role == CharRole::Abbreviation {
            self.end_word(found);
        }
    }

    #[inline(always)]
    fn add(&mut self, role: CharRole, c: char, span: Range<usize>, found: &mut impl FnMut(Word<'_>, Range<usize>)) {
        match role {
            CharRole::Plain | CharRole::Letter | CharRole::Unspaced => {
                if self.unspaced || role == CharRole::Unspaced {
                    self.end_word(found);
                }
                self.unspaced = role == CharRole::Unspaced;
                self.drops_marks = role == CharRole::Plain;
            }
            CharRole::Mark | CharRole::Accent if self.word.is_empty() => return,
            CharRole::Mark | CharRole::Accent if self.drops_marks => return self.span.end = span.end,
            CharRole::Mark => self.has_marks = true,
            CharRole::Accent => {
                self.has_marks = true;
                self.has_accents = true;
            }
            CharRole::UnspacedMark => {
                if !self.unspaced {
                    self.end_word(found);
                }
                self.unspaced = true;
                self.drops_marks = false;
                self.has_marks = true;
            }
            CharRole::Ignored => return,
            CharRole::Separator | CharRole::Ligature | CharRole::Abbreviation => return self.end_word(found),
        }
        if self.word.is_empty() {
            self.span.start = span.start;
        }
        self.span.end = span.end;
        self.word.push(c);
        if self.word.len() >= MAX_HELD_BYTES {
            if self.unspaced { self.end_word(found) } else { self.settle() }
        }
    }

    fn end_word(&mut self, found: &mut impl FnMut(Word<'_>, Range<usize>)) {
        if self.word.is_empty() {
            return;
        }
        let several = self.unspaced && self.has_marks;
        self.settle();
        if several {
            self.word.chars().for_each(|c| found(Word::new(c.encode_utf8(&mut [0; 4])), self.span.clone()));
        } else {
            found(Word::new(&self.word), self.span.clone());
        }
        self.word.clear();
    }

    /// Orders and composes the marks, drops the accents that are left, and abbreviates a long word.
    #[inline]
    fn settle(&mut self) {
        if std::mem::take(&mut self.has_marks)
            && let Cow::Owned(composed) = ComposingNormalizer::new_nfc().normalize(&self.word)
        {
            self.word = composed;
        }
        if std::mem::take(&mut self.has_accents) {
            let folded = self.word.chars().map(classify);
            self.word = folded.filter(|(role, _)| *role != CharRole::Accent).map(|(_, c)| c).collect();
        }
        if !self.unspaced {
            abbreviate(&mut self.word);
        }
    }
}
