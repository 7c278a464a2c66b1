//! What is worked out from each row's value alone, and so can be done on any thread or machine.

use arrow::array::{Array, ArrayRef};
use serde::{Deserialize, Serialize};
use tatami_dataset::Dataset;
use tatami_expr::Keys;
use tatami_runtime::{Cancel, Resources, Result};
use tatami_search::analyser::hash_words;
use xxhash_rust::xxh3::{xxh3_128, xxh3_128_with_seed};

use super::minhash::Bands;
use super::shingles::{self, SHINGLE_WORDS};
use crate::columns::texts;
use crate::scan::{RowChoice, map_column};

/// Keeps the fingerprints of texts with no words apart from those of words.
const WORDLESS_SEED: u64 = 1;
/// How many rows are worked on between two looks at the cancel switch.
const CHECK_ROWS: usize = 256;

/// What the payload of a row's record is. A null has no record.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum Step {
    /// Two words: a fingerprint of the value.
    Digest,
    /// A fingerprint of the words and then, if they make a whole shingle, the hash of each band.
    Sketch(Bands),
    /// The set of shingles, as [`shingles::write_set`] has it.
    Shingle,
}

pub(super) struct Record<'a> {
    pub row: u64,
    pub payload: &'a [u64],
    /// Where the payload starts among the words.
    pub position: usize,
}

/// Each record is a `_row`, the length of its payload, and the payload.
pub(super) fn records(words: &[u64]) -> impl Iterator<Item = Record<'_>> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (&[row, length], rest) = words[next..].split_first_chunk()?;
        let record = Record { row, payload: rest.get(..length as usize)?, position: next + 2 };
        next = record.position + record.payload.len();
        Some(record)
    })
}

/// Gives `visit` the records of `rows` in order, and reports the rows as progress.
pub(super) fn read_here(
    dataset: &Dataset,
    column: &str,
    step: Step,
    rows: &RowChoice,
    resources: &Resources,
    visit: &mut dyn FnMut(Vec<u64>) -> Result<()>,
) -> Result<()> {
    let work = move |values: &ArrayRef, rows: &[u64]| Ok((rows.len(), step.apply(values, rows)?));
    for pieces in map_column(dataset, column, rows, resources, work)? {
        for (rows, words) in pieces? {
            visit(words)?;
            resources.advance(rows as u64);
        }
    }
    Ok(())
}

impl Step {
    fn apply(self, values: &ArrayRef, rows: &[u64]) -> Result<Vec<u64>> {
        let mut out = Vec::new();
        if values.logical_null_count() == values.len() {
            return Ok(out);
        }
        if let Self::Digest = self {
            let keys = Keys::of(values)?;
            for (index, &row) in rows.iter().enumerate() {
                if let Some(value) = keys.get(index) {
                    write_record(row, &mut out, |out| out.extend(halves(xxh3_128(value))));
                }
            }
            return Ok(out);
        }
        let mut words = Vec::new();
        let mut shingles = Vec::new();
        for (index, (text, &row)) in texts(values)?.iter().zip(rows).enumerate() {
            if index % CHECK_ROWS == 0 {
                Cancel::check_current()?;
            }
            let Some(text) = text else { continue };
            hash_words(text, &mut words);
            write_record(row, &mut out, |out| match self {
                Self::Sketch(bands) => {
                    out.extend(halves(fingerprint(text, &words)));
                    if words.len() >= SHINGLE_WORDS {
                        bands.write_hashes(&words, out);
                    }
                }
                _ => shingles::write_set(&words, &mut shingles, out),
            });
        }
        Ok(out)
    }
}

fn write_record(row: u64, out: &mut Vec<u64>, write_payload: impl FnOnce(&mut Vec<u64>)) {
    out.extend([row, 0]);
    let start = out.len();
    write_payload(out);
    out[start - 1] = (out.len() - start) as u64;
}

/// Texts of nothing but symbols would all be alike by their words, so they go by their bytes.
fn fingerprint(text: &str, words: &[u64]) -> u128 {
    if words.is_empty() {
        return xxh3_128_with_seed(text.as_bytes(), WORDLESS_SEED);
    }
    xxh3_128(bytemuck::cast_slice(words))
}

fn halves(hash: u128) -> [u64; 2] {
    [(hash >> 64) as u64, hash as u64]
}
