//! Turns rows into runs: text to a flat array of word ids, and that to occurrences by a counting sort.

#![expect(clippy::cast_possible_truncation, reason = "the budget keeps a run's tokens far below 2^32")]

use std::sync::Arc;

use tatami_runtime::{Cancel, Error, Result};

use super::InvertJob;
use super::budget::Budget;
use super::order::TermKey;
use super::page::{Occurrence, PositionPacking};
use super::run::{InvertedRun, RunChunkWriter, SMALL_PAGE};
use super::store::RunStore;
use super::vocabulary::{BATCH, VACANT, Vocabulary};
use crate::IndexSpec;
use crate::analyser::{ShortWord, Stemmer, TokenKind, Word, title_term};
use crate::layout::Norms;

/// What a job gives.
pub(super) struct Inverted {
    pub runs: Vec<InvertedRun>,
    pub norms: Norms,
}

/// Tokens at consecutive positions of one field. A variant starts a new span, since it repeats a position.
#[derive(Clone, Copy)]
struct TokenSpan {
    /// The number of its first token in the run.
    start: u32,
    first: Occurrence,
}

impl TokenSpan {
    /// Where the run's token of this number stands, if the span reaches it.
    fn occurrence(&self, token: u32, step: u32) -> Occurrence {
        let passed = token.wrapping_sub(self.start).wrapping_mul(step);
        Occurrence { field_position: self.first.field_position.wrapping_add(passed), ..self.first }
    }
}

/// One thread's buffers. A run may end anywhere, even within a value, so no value is too large.
pub(super) struct Inverter {
    spec: IndexSpec,
    packing: PositionPacking,
    budget: Budget,
    store: Arc<RunStore>,
    cancel: Cancel,
    vocabulary: Vocabulary,
    /// The run's last words, which have no ids yet.
    pending: Box<[ShortWord; BATCH]>,
    pending_words: usize,
    /// The id of each token's word.
    ids: Vec<u32>,
    spans: Vec<TokenSpan>,
    /// The number of each of the run's tokens that is a variant.
    variants: Vec<u32>,
    /// How many variants the current element has.
    element_variants: u64,
    tokens_in_ended_runs: u64,
    /// The ids in the order of their terms.
    keys: Vec<TermKey>,
    /// With a stemmer, for each id, that of the first word with the same stem.
    stem_ids: Vec<u32>,
    /// For each id, where its next occurrence goes.
    cursors: Vec<u32>,
    occurrences: Vec<Occurrence>,
    chunk: RunChunkWriter,
    /// The job's runs, or why it failed: [`TextRows::visit`](super::TextRows::visit) cannot be stopped by an error.
    runs: Result<Vec<InvertedRun>>,
}

impl Inverter {
    pub fn new(spec: IndexSpec, budget: Budget, store: Arc<RunStore>, cancel: Cancel) -> Self {
        Self {
            packing: PositionPacking::new(spec.fields.len()),
            vocabulary: Vocabulary::new(Stemmer::new(spec.stem)),
            spec,
            budget,
            store,
            cancel,
            pending: Box::new([ShortWord([0; 16]); BATCH]),
            pending_words: 0,
            ids: Vec::new(),
            spans: Vec::new(),
            variants: Vec::new(),
            element_variants: 0,
            tokens_in_ended_runs: 0,
            keys: Vec::new(),
            stem_ids: Vec::new(),
            cursors: Vec::new(),
            occurrences: Vec::new(),
            chunk: RunChunkWriter::default(),
            runs: Ok(Vec::new()),
        }
    }

    pub fn invert(&mut self, job: InvertJob) -> Result<Inverted> {
        let fields = self.spec.fields.len();
        let mut norms = Norms::new(fields);
        let title_field = self.spec.title_field();
        let mut row = job.first_row;
        for (text, text_rows) in job.texts {
            for text_row in text_rows {
                for field in 0..fields {
                    let mut position = 0;
                    let mut length = 0;
                    text.visit(text_row, field, &mut |element| {
                        let tokens = self.add_element(element, row, self.packing.join(field, position as u32));
                        length += tokens;
                        // An unused position keeps a phrase within its element.
                        position += tokens - self.element_variants + u64::from(tokens > 0);
                        if let Some(term) =
                            title_field.filter(|&title| title == field).and_then(|_| title_term(element))
                        {
                            self.add_variant(Word::new(&term));
                        }
                    });
                    if position > self.packing.positions() {
                        return Err(self.too_many_words(row, field));
                    }
                    norms.push(field, length as u32);
                }
                self.runs.as_ref().map_err(Error::clone)?;
                row += 1;
            }
        }
        self.identify_pending();
        self.end_run();
        self.spans.clear();
        Ok(Inverted { runs: std::mem::replace(&mut self.runs, Ok(Vec::new()))?, norms })
    }

    fn too_many_words(&self, row: u32, field: usize) -> Error {
        let name = &self.spec.fields[field].name;
        let limit = self.packing.positions() - 1;
        Error::limit(format_args!("row {row}, column {name:?}: more than {limit} words"))
    }

    fn tokens_in_run(&self) -> usize {
        self.ids.len() + self.pending_words
    }

    /// Returns how many tokens the element has.
    fn add_element(&mut self, text: &str, row: u32, field_position: u32) -> u64 {
        let start = self.tokens_in_run();
        let before = self.tokens_in_ended_runs + start as u64;
        self.spans.push(TokenSpan { start: start as u32, first: Occurrence { row, field_position } });
        self.element_variants = 0;
        self.spec.analyser.tokenize(
            text,
            #[inline(always)]
            |word, _, kind| {
                if kind != TokenKind::Word {
                    return self.add_variant(word);
                }
                // A run ends only before a word, so a word's variants are in the same run.
                if self.pending_words == BATCH {
                    self.end_batch();
                }
                self.add_token(word);
            },
        );
        let tokens = self.tokens_in_ended_runs + self.tokens_in_run() as u64 - before;
        if tokens == 0 {
            self.spans.pop();
        }
        tokens
    }

    #[inline(always)]
    fn add_token(&mut self, word: Word<'_>) {
        let word = match word {
            Word::Short(word) => word,
            Word::Long(word) => self.vocabulary.stand_in(word),
        };
        self.pending[self.pending_words % BATCH] = word;
        self.pending_words += 1;
    }

    /// Adds a token at the position of the last one.
    #[inline(never)]
    fn add_variant(&mut self, word: Word<'_>) {
        let start = self.tokens_in_run() as u32;
        let Some(span) = self.spans.last() else { return };
        let first = span.occurrence(start - 1, self.packing.step());
        self.spans.push(TokenSpan { start, first });
        self.variants.push(start);
        self.element_variants += 1;
        if self.pending_words == BATCH {
            self.identify_pending();
        }
        self.add_token(word);
    }

    #[cold]
    fn end_batch(&mut self) {
        self.identify_pending();
        if self.ids.len() + self.spans.len() >= self.budget.run_tokens
            || self.vocabulary.bytes() >= self.budget.vocabulary_bytes
        {
            self.end_run();
        }
    }

    fn identify_pending(&mut self) {
        self.vocabulary.identify(&self.pending[..std::mem::take(&mut self.pending_words)], &mut self.ids);
    }

    fn end_run(&mut self) {
        let (Some(&first), Some(&last)) = (self.spans.first(), self.spans.last()) else { return };
        if self.runs.is_ok() && !self.ids.is_empty() {
            match self.cancel.check().and_then(|()| self.write_run(first.first.row)) {
                Ok(run) => {
                    if let Ok(runs) = &mut self.runs {
                        runs.push(run);
                    }
                }
                Err(error) => self.runs = Err(error),
            }
        }
        // The last span may go on in the next run.
        let first = last.occurrence(self.ids.len() as u32, self.packing.step());
        self.variants.clear();
        self.spans.clear();
        self.spans.push(TokenSpan { start: 0, first });
        self.tokens_in_ended_runs += self.ids.len() as u64;
        self.ids.clear();
        self.vocabulary.clear(self.budget.vocabulary_bytes / 2);
    }

    fn write_run(&mut self, first_row: u32) -> Result<InvertedRun> {
        let Self { ids, keys, stem_ids, cursors, occurrences, chunk, .. } = self;
        cursors.clear();
        cursors.resize(self.vocabulary.ids(), 0);
        let terms = self.vocabulary.sort(keys);
        if self.spec.stem.is_some() {
            // Words with one stem all take the id of the first.
            stem_ids.resize(cursors.len(), 0);
            for same in keys.chunk_by(|a, b| terms.get(a.index()) == terms.get(b.index())) {
                same.iter().for_each(|key| stem_ids[key.index()] = same[0].index() as u32);
            }
            ids.iter_mut().for_each(|id| *id = stem_ids[*id as usize]);
        }

        drop_repeats(ids, &self.variants);

        // A counting sort: count each id, turn the counts into starts in the order of the terms, and scatter.
        ids.iter().for_each(|&id| cursors[id as usize] += 1);
        let mut total = 0;
        for key in &*keys {
            total += std::mem::replace(&mut cursors[key.index()], total);
        }
        cursors[VACANT as usize] = total;
        if occurrences.len() < ids.len() {
            occurrences.resize(ids.len(), Occurrence::default());
        }
        scatter(ids, &self.spans, self.packing.step(), cursors, occurrences);

        chunk.begin(first_row, SMALL_PAGE);
        let mut start = 0;
        for key in &*keys {
            let end = cursors[key.index()] as usize;
            chunk.add(terms.get(key.index()), &occurrences[start..end]);
            start = end;
        }
        Ok(InvertedRun { first_row, chunks: vec![chunk.finish(&self.store)?] })
    }
}

/// A term is at a position once, so a variant whose term is there already becomes no word.
fn drop_repeats(ids: &mut [u32], variants: &[u32]) {
    for of_one_word in variants.chunk_by(|a, b| a + 1 == *b) {
        let word = of_one_word[0] as usize - 1;
        for &variant in of_one_word {
            if ids[word..variant as usize].contains(&ids[variant as usize]) {
                ids[variant as usize] = VACANT;
            }
        }
    }
}

/// Writes each token's occurrence at its word's cursor, and moves that on.
fn scatter(ids: &[u32], spans: &[TokenSpan], step: u32, cursors: &mut [u32], occurrences: &mut [Occurrence]) {
    let ends = spans.iter().skip(1).map(|next| next.start as usize).chain([ids.len()]);
    for (span, end) in spans.iter().zip(ends) {
        let mut occurrence = span.first;
        for &id in &ids[span.start as usize..end] {
            let cursor = &mut cursors[id as usize];
            occurrences[*cursor as usize] = occurrence;
            *cursor += 1;
            occurrence.field_position = occurrence.field_position.wrapping_add(step);
        }
    }
}
