//! The codec through its public interface, with Arrow's own kernels as the oracle.
#![allow(clippy::unwrap_used, clippy::panic, clippy::cast_possible_truncation)]

mod damage;
mod dictionaries;
mod encodings;
mod generate;
mod types;

use std::ops::Range;

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::compute::take;
use fastrand::Rng;
use tatami_codec::{ChunkBytes, ChunkDecoder, EncodeOptions, StoredPage, encode_chunk};
use tatami_runtime::{Error, Result};

fn pages(chunk: &ChunkBytes) -> Vec<StoredPage<'_>> {
    chunk.pages.iter().map(|page| StoredPage { bytes: &page.bytes, rows: page.rows, selection: None }).collect()
}

fn annex(chunk: &ChunkBytes) -> impl Fn(Range<usize>) -> Result<Vec<u8>> {
    |bytes| chunk.annex.get(bytes).map(<[u8]>::to_vec).ok_or_else(|| Error::corrupt("past the annex"))
}

fn size(chunk: &ChunkBytes) -> usize {
    chunk.pages.iter().map(|page| page.raw_bytes).sum()
}

/// The arrays, encoded and decoded.
fn stored(arrays: &[ArrayRef]) -> ArrayRef {
    let chunk = encode_chunk(arrays, &EncodeOptions::default()).unwrap();
    ChunkDecoder::new(arrays[0].data_type(), &chunk.shared, size(&chunk))
        .unwrap()
        .decode(&pages(&chunk), &annex(&chunk))
        .unwrap()
}

#[track_caller]
fn assert_same(found: &ArrayRef, expected: &ArrayRef) {
    found.to_data().validate_full().unwrap();
    assert_eq!(found.data_type(), expected.data_type());
    assert_eq!(found.len(), expected.len());
    // Arrow's equality does not see through sliced runs or list views, but its comparator does.
    let compare = arrow::array::make_comparator(found, expected, Default::default()).unwrap();
    if let Some(row) = (0..found.len()).find(|&row| compare(row, row).is_ne()) {
        panic!("row {row} is {:?}, not {:?}", found.slice(row, 1), expected.slice(row, 1));
    }
}

/// Checks that the array comes back whole, and in selections from none of a page's rows to all.
#[track_caller]
fn round_trip(array: &ArrayRef, options: &EncodeOptions, random: &mut Rng) -> ChunkBytes {
    let chunk = encode_chunk(std::slice::from_ref(array), options).unwrap();
    let decoder = ChunkDecoder::new(array.data_type(), &chunk.shared, size(&chunk)).unwrap();
    let selections: Vec<Vec<u32>> = (chunk.pages.iter())
        .map(|page| {
            let share = [0.0, 0.01, 0.2, 0.6, 0.98, 1.0][random.usize(..6)];
            (0..page.rows as u32).filter(|_| random.f64() < share).collect()
        })
        .collect();
    let mut chosen = pages(&chunk);
    let mut rows = Vec::new();
    let mut first = 0;
    for (page, selection) in chosen.iter_mut().zip(&selections) {
        page.selection = Some(selection);
        rows.extend(selection.iter().map(|row| first + row));
        first += page.rows as u32;
    }
    assert_same(
        &decoder.decode(&chosen, &annex(&chunk)).unwrap(),
        &take(array, &UInt32Array::from(rows), None).unwrap(),
    );
    assert_same(&decoder.decode(&pages(&chunk), &annex(&chunk)).unwrap(), array);
    chunk
}

/// `TATAMI_FUZZ=100` runs a hundred times as long.
fn scale() -> usize {
    std::env::var("TATAMI_FUZZ").map_or(1, |scale| scale.parse().unwrap())
}
