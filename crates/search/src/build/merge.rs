//! Joins indexes into one without reading their text.

use std::io::Write;

use tatami_runtime::{Action, Cancel, Error, Resources, Result, action, message};

use super::budget::WRITER_SHARE;
use super::combine::TermRange;
use super::order::{TermSource, Tournament};
use super::too_many_rows;
use crate::layout::{EncodedTerms, IndexWriter, Norms, Postings, TermEncoder, TermStream};
use crate::{Index, Tradeoff};

/// The most bytes of lists that a thread merges as one task. This and the next two are rules of thumb, which trade
/// memory against the cost of starting a range.
const MAX_RANGE_BYTES: usize = 4 << 20;
/// The fewest, however little memory there is.
const MIN_RANGE_BYTES: usize = 64 << 10;
/// How many ranges for each thread are merged before any is written.
const RANGES_PER_THREAD: usize = 8;

/// Whether [`merge`] makes an index with this trade-off out of `indexes`. It cannot find terms or positions that one
/// lacks, nor choose anew which to keep.
pub fn can_merge(indexes: &[&Index], tradeoff: Tradeoff) -> bool {
    indexes.iter().all(|index| {
        let choices = &index.layout.position_choices;
        index.spec() == indexes[0].spec()
            && *choices == indexes[0].layout.position_choices
            && Tradeoff::of(choices) == tradeoff
    })
}

/// Writes the index of the inputs' rows, one input after another, and returns its head. An input with a bitmap gives
/// only the rows whose bits are set.
///
/// The bytes are those that [`IndexBuilder`](super::IndexBuilder) gives for the same rows, so the others leave no
/// trace.
pub fn merge(inputs: &[(&Index, Option<&[u64]>)], output: &mut dyn Write, resources: &Resources) -> Result<Vec<u8>> {
    let Some((first, _)) = inputs.first() else { return Err(Error::usage("there are no indexes to merge")) };
    let spec = first.spec();
    let position_choices = &first.layout.position_choices;
    let mut norms = Norms::new(spec.fields.len());
    let mut numbered = Vec::new();
    for &(index, keep) in inputs {
        index.spec().analyser.check()?;
        if index.spec() != spec {
            return Err(Error::input("indexes with different columns, weights or stemmers cannot be merged")
                .with_hint(message![action(Action::Index), " gives all files the same"]));
        }
        if index.layout.position_choices != *position_choices {
            return Err(Error::usage("indexes that have the positions of different fields cannot be merged"));
        }
        let input = MergeInput::new(index, keep, u32::try_from(norms.rows()).map_err(|_| too_many_rows())?);
        let own = index.norms()?;
        for row in (0..index.rows()).filter(|&row| input.keeps(row)) {
            (0..spec.fields.len()).for_each(|field| norms.push(field, own.get(row, field)));
        }
        u32::try_from(norms.rows()).map_err(|_| too_many_rows())?;
        numbered.push(input);
    }

    let mut writer =
        IndexWriter::new(spec.clone(), norms, position_choices.clone(), output, &resources.share(WRITER_SHARE))?;
    let at_once = resources.threads.max(1) * RANGES_PER_THREAD;
    // Encoded terms take more room than they do in a file.
    let range_bytes = (resources.memory / 8 / at_once).clamp(MIN_RANGE_BYTES, MAX_RANGE_BYTES);
    for ranges in ranges(&numbered, range_bytes)?.chunks(at_once) {
        let tasks = ranges.iter().map(|range| (range, writer.encoder()));
        for encoded in
            resources.map(tasks, |(range, encoder)| merge_range(&numbered, range, encoder, &resources.cancel))?
        {
            writer.append(encoded)?;
        }
    }
    writer.finish()
}

/// Ranges that each have about `bytes` of lists, in all the inputs together.
fn ranges(inputs: &[MergeInput<'_>], bytes: usize) -> Result<Vec<TermRange>> {
    let mut splits = Vec::new();
    for input in inputs {
        splits.extend(input.index.term_ranges(bytes.div_ceil(inputs.len()) as u64)?);
    }
    splits.sort_unstable();
    Ok(TermRange::between(splits.into_iter().skip(inputs.len() - 1).step_by(inputs.len()).collect()))
}

fn merge_range(
    inputs: &[MergeInput<'_>],
    range: &TermRange,
    mut encoder: TermEncoder,
    cancel: &Cancel,
) -> Result<EncodedTerms> {
    let readers = inputs.iter().map(|input| {
        let mut terms = input.index.terms(&range.from, &range.to)?;
        Ok(InputTerms { input, has_term: terms.advance()?, terms })
    });
    let mut tournament = Tournament::new(readers.collect::<Result<_>>()?, &range.to);
    let mut kept = KeptPostings::default();
    while let Some(term) = tournament.next(|_, reader| {
        cancel.check()?;
        let input = reader.input;
        reader.terms.read(&mut |postings| encoder.add(kept.select(input, postings)))?;
        reader.has_term = reader.terms.advance()?;
        Ok(())
    })? {
        encoder.end_term(term);
    }
    Ok(encoder.finish())
}

/// An index, and the new numbers of its rows.
struct MergeInput<'a> {
    index: &'a Index,
    first_row: u32,
    keep: Option<&'a [u64]>,
    /// For each limb of `keep`, how many bits are set before it.
    kept_before: Vec<u32>,
}

impl<'a> MergeInput<'a> {
    fn new(index: &'a Index, keep: Option<&'a [u64]>, first_row: u32) -> Self {
        let mut kept_before = Vec::new();
        let mut kept = 0_u32;
        for limb in keep.unwrap_or_default() {
            kept_before.push(kept);
            kept = kept.wrapping_add(limb.count_ones());
        }
        Self { index, first_row, keep, kept_before }
    }

    fn keeps(&self, row: u32) -> bool {
        self.keep.is_none_or(|keep| keep.get(row as usize / 64).is_some_and(|limb| limb >> (row % 64) & 1 != 0))
    }

    fn renumber(&self, row: u32) -> u32 {
        let Some(keep) = self.keep else { return self.first_row + row };
        let limb = row as usize / 64;
        self.first_row + self.kept_before[limb] + (keep[limb] & !(u64::MAX << (row % 64))).count_ones()
    }
}

struct InputTerms<'a> {
    input: &'a MergeInput<'a>,
    terms: TermStream<'a>,
    has_term: bool,
}

impl TermSource for InputTerms<'_> {
    fn term(&self) -> Option<&[u8]> {
        self.has_term.then(|| self.terms.term())
    }
}

/// Room for the postings that are kept.
#[derive(Default)]
struct KeptPostings {
    rows: Vec<u32>,
    fields: Vec<u8>,
    counts: Vec<u32>,
    positions: Vec<u32>,
}

impl KeptPostings {
    fn select<'a>(&'a mut self, input: &MergeInput<'_>, postings: Postings<'a>) -> Postings<'a> {
        self.rows.clear();
        self.rows.extend(postings.rows.iter().filter(|&&row| input.keeps(row)).map(|&row| input.renumber(row)));
        if self.rows.len() == postings.rows.len() {
            return Postings { rows: &self.rows, ..postings };
        }
        self.fields.clear();
        self.counts.clear();
        self.positions.clear();
        let mut rest = postings.positions;
        for ((&row, &field), &count) in postings.rows.iter().zip(postings.fields).zip(postings.counts) {
            let positions;
            (positions, rest) = rest.split_at(if postings.positioned >> field & 1 != 0 { count as usize } else { 0 });
            if input.keeps(row) {
                self.fields.push(field);
                self.counts.push(count);
                self.positions.extend_from_slice(positions);
            }
        }
        Postings {
            rows: &self.rows,
            fields: &self.fields,
            counts: &self.counts,
            positions: &self.positions,
            ..postings
        }
    }
}
