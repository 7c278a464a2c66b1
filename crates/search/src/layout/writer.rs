//! Writes an index from its terms in order. Ranges of terms are encoded on any thread, and appended in turn.
//!
//! The bytes depend on the postings and the rounded lengths alone: not on ranges, threads or memory.

use std::io::Write;

use tatami_runtime::{Error, Resources, Result};

use super::dictionary::DictionaryWriter;
use super::encoder::ListEncoder;
use super::head::{FieldHead, Totals, main_field};
use super::pairs::{CommonTerms, PairFinder};
use super::{BodyRegion, IndexHead, IndexShape, Norms, PADDING, Postings, TermInfo, WRITER_REVISION};
use crate::analyser::is_title_term;
use crate::tradeoff::fields_with_positions;
use crate::{IndexSpec, PositionChoice, Tradeoff};

/// The percentage of the writer's memory for the term dictionary, which is written last and so must wait.
const DICTIONARY_SHARE: usize = 15;
/// The same for the lists of common terms, which are kept until their pairs are found.
const COMMON_LISTS_SHARE: usize = 25;
/// The same for finding those pairs.
const PAIRS_SHARE: usize = 60;

/// A term in at least one row of this many is stored as a bitmap. A rule of thumb that buys speed with size: at this
/// density a bitmap with its ranks and impacts takes 24 bits a posting, several times what gaps take, but a row is
/// found in it without decoding.
const DENSE_ONE_IN: u32 = 16;
/// The same for an index that is to be small. Here a bitmap takes about twice what Rice codes would.
const SMALL_DENSE_ONE_IN: u32 = 3;
/// A field with at most one token in this many gets lists of its own. A rule of thumb: a larger field is searched in the
/// term's whole list at under five times the work.
const SHORT_ONE_IN: u64 = 5;
/// In an index that is to be small, those fields together have at most one token in this many.
const SMALL_SHORT_ONE_IN: u64 = 8;

/// Encodes a range of terms.
#[derive(Clone)]
pub(crate) struct TermEncoder {
    pub(super) list: ListEncoder,
    /// Those of the open term.
    tokens: u64,
    title_field: Option<usize>,
    encoded: EncodedTerms,
}

/// A range of terms, ready to be appended.
#[derive(Clone)]
pub(crate) struct EncodedTerms {
    lists: Vec<u8>,
    terms: Vec<u8>,
    /// Each term's end in `terms`, its number of tokens, and where its list is in `lists`.
    entries: Vec<(usize, u64, TermInfo)>,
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
        let encoded = &mut self.encoded;
        let tokens = std::mem::take(&mut self.tokens);
        // It is no word of its field, so it must not change the average length.
        if let Some(title) = self.title_field.filter(|_| is_title_term(term)) {
            encoded.field_tokens[title] = encoded.field_tokens[title].saturating_sub(tokens);
        }
        match self.list.finish(&mut encoded.lists) {
            Ok(Some(info)) => {
                encoded.terms.extend_from_slice(term);
                encoded.entries.push((encoded.terms.len(), tokens, info));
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
struct BodyWriter<'a> {
    out: &'a mut dyn Write,
    written: u64,
    dictionary: DictionaryWriter,
}

impl BodyWriter<'_> {
    /// Writes the lists, and shows each term, its number of tokens, its [`TermInfo`] and its list to `visit`.
    fn append(
        &mut self,
        encoded: EncodedTerms,
        mut visit: impl FnMut(&[u8], u64, TermInfo, &[u8]) -> Result<()>,
    ) -> Result<()> {
        if let Some(error) = encoded.failure {
            return Err(error);
        }
        let mut start = 0;
        let mut lists = encoded.lists.as_slice();
        for (end, tokens, info) in encoded.entries {
            let term = &encoded.terms[start..end];
            start = end;
            let list;
            (list, lists) = lists.split_at(info.postings_bytes as usize + info.positions_bytes as usize);
            self.dictionary.add(term, TermInfo { offset: self.written + info.offset, ..info })?;
            visit(term, tokens, info, list)?;
        }
        self.written += encoded.lists.len() as u64;
        Ok(self.out.write_all(&encoded.lists)?)
    }
}

pub(crate) struct IndexWriter<'a> {
    head: IndexHead,
    encoder: TermEncoder,
    body: BodyWriter<'a>,
    pairs: PairFinder,
    resources: Resources,
}

impl<'a> IndexWriter<'a> {
    pub(crate) fn new(
        spec: IndexSpec,
        norms: Norms,
        position_choices: Vec<PositionChoice>,
        out: &'a mut dyn Write,
        resources: &Resources,
    ) -> Result<Self> {
        let (head, tokens) = new_head(spec, &norms, position_choices)?;
        let shape = head.shape;
        let encoded = EncodedTerms {
            lists: Vec::new(),
            terms: Vec::new(),
            entries: Vec::new(),
            field_tokens: vec![0; shape.fields],
            failure: None,
        };
        let list = ListEncoder::new(shape, norms.into(), head.normalisers(), short_fields(&tokens, shape));
        Ok(Self {
            encoder: TermEncoder { list, tokens: 0, title_field: head.spec.title_field(), encoded },
            pairs: PairFinder::new(tokens.iter().sum(), resources.share(COMMON_LISTS_SHARE)),
            head,
            body: BodyWriter {
                out,
                written: 0,
                dictionary: DictionaryWriter::new(shape, &resources.share(DICTIONARY_SHARE)),
            },
            resources: resources.share(PAIRS_SHARE),
        })
    }

    /// An encoder with no terms yet.
    pub(crate) fn encoder(&self) -> TermEncoder {
        self.encoder.clone()
    }

    /// Appends the next range of terms.
    pub(crate) fn append(&mut self, encoded: EncodedTerms) -> Result<()> {
        self.head.fields.iter_mut().zip(&encoded.field_tokens).for_each(|(field, tokens)| field.tokens += tokens);
        // Pairs are found from positions.
        let has_pairs = !self.head.position_choices.contains(&PositionChoice::Dropped);
        let totals = &mut self.head.totals;
        self.body.append(encoded, |term, tokens, info, list| {
            totals.terms += 1;
            totals.postings += u64::from(info.doc_freq);
            totals.position_bytes += u64::from(info.positions_bytes);
            if has_pairs && !is_title_term(term) { self.pairs.offer(term, tokens, info, list) } else { Ok(()) }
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
        (0..head.shape.fields).try_for_each(|field| body.out.write_all(encoder.list.norms.field(field).codes))?;
        head.sizes[BodyRegion::Lists as usize] = lists;
        head.sizes[BodyRegion::Pairs as usize] = body.written - lists + PADDING as u64;
        head.sizes[BodyRegion::Norms as usize] = u64::from(head.shape.rows) * head.shape.fields as u64;
        body.dictionary.finish(&mut head, body.out)?;
        Ok(head.to_bytes())
    }
}

/// The head of an index with these norms and no terms yet, and about how many tokens each field has.
pub(super) fn new_head(
    spec: IndexSpec,
    norms: &Norms,
    position_choices: Vec<PositionChoice>,
) -> Result<(IndexHead, Vec<u64>)> {
    let rows = u32::try_from(norms.rows())
        .map_err(|_| Error::limit(format_args!("an index holds at most {} rows", u32::MAX)))?;
    let is_compact = Tradeoff::of(&position_choices) == Tradeoff::Size;
    let (fields, tokens): (Vec<FieldHead>, Vec<u64>) =
        (0..spec.fields.len()).map(|field| measure(norms, field)).unzip();
    let shape = IndexShape {
        rows,
        fields: spec.fields.len(),
        dense_from: rows.div_ceil(if is_compact { SMALL_DENSE_ONE_IN } else { DENSE_ONE_IN }),
        is_compact,
        positioned: fields_with_positions(&position_choices),
        main_field: main_field(&fields),
    };
    let totals = Totals::default();
    let common = CommonTerms::default();
    let samples = Vec::new();
    let head = IndexHead {
        spec,
        writer: WRITER_REVISION,
        shape,
        fields,
        position_choices,
        totals,
        sizes: [0; 5],
        common,
        samples,
        stride: 0,
    };
    Ok((head, tokens))
}

/// A bit for each field that is so short, like a title or one field of many, that a search within it would mostly pass
/// over other rows.
pub(super) fn short_fields(tokens: &[u64], shape: IndexShape) -> u64 {
    let total: u64 = tokens.iter().sum();
    let mut fields: Vec<usize> = (0..tokens.len()).filter(|&field| tokens[field] <= total / SHORT_ONE_IN).collect();
    fields.sort_by_key(|&field| tokens[field]);
    let mut room = if shape.is_compact { total / SMALL_SHORT_ONE_IN } else { total };
    let mut short = 0;
    for field in fields {
        let Some(left) = room.checked_sub(tokens[field]) else { break };
        room = left;
        short |= 1 << field;
    }
    short
}

/// What a field's rounded lengths say of it, and their sum.
#[expect(clippy::cast_possible_truncation, reason = "rows were checked to fit, and the average is only a reference")]
fn measure(norms: &Norms, field: usize) -> (FieldHead, u64) {
    let rows = norms.rows() as u32;
    let norms = norms.field(field);
    let mut head = FieldHead { overflows: norms.overflows.into(), ..FieldHead::default() };
    let mut tokens = 0;
    for length in (0..rows).map(|row| norms.get(row)) {
        tokens += u64::from(length);
        head.rows += u32::from(length > 0);
        head.longest = head.longest.max(length);
    }
    head.average = (tokens as f64 / f64::from(head.rows.max(1))) as f32;
    (head, tokens)
}
