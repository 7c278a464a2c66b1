//! Writes an index from its terms in order. Ranges of terms are encoded on any thread, and appended in turn.
//!
//! The bytes depend on the postings and the rounded lengths alone: not on ranges, threads or memory.

use std::io::Write;

use tatami_runtime::{Error, Resources, Result};

use super::dictionary::DictionaryWriter;
use super::encoder::ListEncoder;
use super::head::{FieldHead, Totals};
use super::pairs::{CommonWords, PairFinder};
use super::{Entry, Head, Lengths, PADDING, Part, Postings, Shape, WRITER_REVISION};
use crate::{IndexSpec, analyser};

/// A term in at least one row of this many is stored as a bitmap.
const DENSE_SHARE: u32 = 16;
/// The shortest fields, up to one token in this many together, get lists of their own.
const SHORT_SHARE: u64 = 8;

/// Encodes a range of terms.
#[derive(Clone)]
pub(crate) struct TermEncoder {
    pub(super) list: ListEncoder,
    /// Those of the open term.
    tokens: u64,
    encoded: EncodedTerms,
}

/// A range of terms, ready to be appended.
#[derive(Clone)]
pub(crate) struct EncodedTerms {
    lists: Vec<u8>,
    terms: Vec<u8>,
    /// Each term's end in `terms`, its tokens, and its place in `lists`.
    entries: Vec<(usize, u64, Entry)>,
    field_tokens: Vec<u64>,
    failure: Option<Error>,
}

impl TermEncoder {
    /// Adds postings to the open term. They follow those added before.
    pub(crate) fn add(&mut self, postings: Postings) {
        let tokens: u64 = postings.counts.iter().map(|&count| u64::from(count)).sum();
        self.tokens += tokens;
        let field_tokens = &mut self.encoded.field_tokens;
        if field_tokens.len() == 1 {
            field_tokens[0] += tokens;
        } else {
            for (&field, &count) in postings.fields.iter().zip(postings.counts) {
                field_tokens[usize::from(field)] += u64::from(count);
            }
        }
        self.list.add(postings);
    }

    /// Names the open term, which follows the one before. A term with no postings is left out.
    pub(crate) fn end_term(&mut self, term: &[u8]) {
        let (encoded, tokens) = (&mut self.encoded, std::mem::take(&mut self.tokens));
        match self.list.finish(&mut encoded.lists) {
            Ok(Some(entry)) => {
                encoded.terms.extend_from_slice(term);
                encoded.entries.push((encoded.terms.len(), tokens, entry));
            }
            Ok(None) => {}
            Err(error) => encoded.failure = Some(error),
        }
    }

    pub(crate) fn finish(self) -> EncodedTerms {
        self.encoded
    }
}

/// The lists that have been written, and their dictionary.
struct Body<'a> {
    out: &'a mut dyn Write,
    written: u64,
    dictionary: DictionaryWriter,
}

impl Body<'_> {
    /// Writes the lists, and shows each term, its tokens, its entry and its bytes to `visit`.
    fn append(
        &mut self,
        encoded: EncodedTerms,
        mut visit: impl FnMut(&[u8], u64, Entry, &[u8]) -> Result<()>,
    ) -> Result<()> {
        encoded.failure.map_or(Ok(()), Err)?;
        let (mut start, mut lists) = (0, encoded.lists.as_slice());
        for (end, tokens, entry) in encoded.entries {
            let (term, list);
            (term, start) = (&encoded.terms[start..end], end);
            (list, lists) = lists.split_at(entry.postings as usize + entry.positions as usize);
            self.dictionary.add(term, Entry { offset: self.written + entry.offset, ..entry })?;
            visit(term, tokens, entry, list)?;
        }
        self.written += encoded.lists.len() as u64;
        Ok(self.out.write_all(&encoded.lists)?)
    }
}

pub(crate) struct IndexWriter<'a> {
    head: Head,
    encoder: TermEncoder,
    body: Body<'a>,
    pairs: PairFinder,
    resources: Resources,
}

impl<'a> IndexWriter<'a> {
    pub(crate) fn new(
        spec: IndexSpec,
        lengths: Lengths,
        out: &'a mut dyn Write,
        resources: &Resources,
    ) -> Result<Self> {
        let rows = u32::try_from(lengths.rows())
            .map_err(|_| Error::limit(format_args!("an index holds at most {} rows", u32::MAX)))?;
        let shape = Shape { rows, fields: spec.fields.len(), dense_from: rows.div_ceil(DENSE_SHARE) };
        let (fields, tokens): (Vec<FieldHead>, Vec<u64>) =
            (0..shape.fields).map(|field| measure(&lengths, field)).unzip();
        let (totals, common, samples) = (Totals::default(), CommonWords::default(), Vec::new());
        let head = Head {
            spec,
            analyser: analyser::VERSION,
            writer: WRITER_REVISION,
            shape,
            fields,
            totals,
            sizes: [0; 5],
            common,
            samples,
            stride: 0,
        };
        let (lists, terms, entries) = Default::default();
        let encoded = EncodedTerms { lists, terms, entries, field_tokens: vec![0; shape.fields], failure: None };
        let list = ListEncoder::new(shape, lengths.into(), head.norms(), short_fields(&tokens));
        Ok(Self {
            head,
            encoder: TermEncoder { list, tokens: 0, encoded },
            body: Body { out, written: 0, dictionary: DictionaryWriter::new(&resources.share(15)) },
            pairs: PairFinder::new(tokens.iter().sum(), resources.share(25)),
            resources: resources.share(60),
        })
    }

    /// An encoder with no terms yet.
    pub(crate) fn encoder(&self) -> TermEncoder {
        self.encoder.clone()
    }

    /// Appends the next range of terms.
    pub(crate) fn append(&mut self, encoded: EncodedTerms) -> Result<()> {
        self.head.fields.iter_mut().zip(&encoded.field_tokens).for_each(|(field, tokens)| field.tokens += tokens);
        let totals = &mut self.head.totals;
        self.body.append(encoded, |term, tokens, entry, list| {
            totals.terms += 1;
            totals.postings += u64::from(entry.rows);
            totals.position_bytes += u64::from(entry.positions);
            self.pairs.offer(term, tokens, entry, list)
        })
    }

    /// Writes the rest of the body, and returns the head.
    pub(crate) fn finish(self) -> Result<Vec<u8>> {
        let Self { mut head, encoder, mut body, pairs, resources } = self;
        let lists = body.written;
        head.common = pairs.finish(&encoder, &resources, |encoded| {
            head.totals.pairs += encoded.entries.len() as u64;
            body.append(encoded, |_, _, _, _| Ok(()))
        })?;
        body.out.write_all(&[0; PADDING])?;
        (0..head.shape.fields).try_for_each(|field| body.out.write_all(encoder.list.lengths.field(field).codes))?;
        head.sizes[Part::Lists as usize] = lists;
        head.sizes[Part::Pairs as usize] = body.written - lists + PADDING as u64;
        head.sizes[Part::Lengths as usize] = u64::from(head.shape.rows) * head.shape.fields as u64;
        body.dictionary.finish(&mut head, body.out)?;
        Ok(head.to_bytes())
    }
}

/// A bit for each field that is so short, like a title, that a search within it would mostly pass over other rows.
fn short_fields(tokens: &[u64]) -> u64 {
    let mut fields: Vec<usize> = (0..tokens.len()).collect();
    fields.sort_by_key(|&field| tokens[field]);
    let mut room = tokens.iter().sum::<u64>() / SHORT_SHARE;
    let fits = |field: &usize| room.checked_sub(tokens[*field]).map(|left| room = left).is_some();
    fields.into_iter().take_while(fits).map(|field| 1 << field).sum()
}

/// What a field's rounded lengths say of it, and their sum.
#[expect(clippy::cast_possible_truncation, reason = "rows were checked to fit, and the average is only a reference")]
fn measure(lengths: &Lengths, field: usize) -> (FieldHead, u64) {
    let (lengths, rows) = (lengths.field(field), lengths.rows() as u32);
    let (mut head, mut tokens) = (FieldHead { giants: lengths.giants.into(), ..FieldHead::default() }, 0);
    for length in (0..rows).map(|row| lengths.get(row)) {
        tokens += u64::from(length);
        head.rows += u32::from(length > 0);
        head.longest = head.longest.max(length);
    }
    head.average = (tokens as f64 / f64::from(head.rows.max(1))) as f32;
    (head, tokens)
}
