//! A chunk's bloom filters: one for each stretch of rows, interleaved so that one short read tests a value in them all.

use std::ops::Range;

use arrow::array::ArrayRef;
use serde::{Deserialize, Serialize};
use tatami_expr::bloom::{self, BLOCK_BYTES};
use tatami_runtime::{Error, Result};
use tatami_storage::checksum;

use crate::layout::index;
use crate::zones::slices;

/// How many rows one filter covers.
pub(crate) const FILTER_ROWS: usize = 16 << 10;
/// Lets one absent value in a thousand pass.
const BITS_PER_VALUE: usize = 16;
/// How much of each filter a stripe holds.
const SLICE_BYTES: usize = 8 * BLOCK_BYTES;
const SEAL_BYTES: usize = 4;

/// Where a chunk's filters are: stripes, each of a slice of every filter and then their checksum.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct BloomEntry {
    pub offset: u64,
    pub stripes: u16,
}

/// The stripes' bytes, and how many there are.
pub(crate) fn build(parts: &[ArrayRef], rows: usize) -> Result<(Vec<u8>, u16)> {
    let mut stretches = Vec::new();
    for start in (0..rows).step_by(FILTER_ROWS) {
        let mut hashes = Vec::new();
        for slice in slices(parts, start..start + FILTER_ROWS) {
            hashes.extend(bloom::hashes(&slice)?);
        }
        hashes.sort_unstable();
        hashes.dedup();
        stretches.push(hashes);
    }
    let values_per_slice = SLICE_BYTES * 8 / BITS_PER_VALUE;
    let stripes = stretches.iter().map(Vec::len).max().unwrap_or(0).div_ceil(values_per_slice).max(1);
    let filters = stretches.into_iter().map(|mut hashes| match hashes.first() {
        Some(&again) => {
            hashes.resize(stripes * values_per_slice, again);
            bloom::build(&hashes, BITS_PER_VALUE)
        }
        None => vec![0; stripes * SLICE_BYTES],
    });
    let filters: Vec<_> = filters.collect();
    let mut bytes = Vec::new();
    for stripe in 0..stripes {
        let start = bytes.len();
        filters.iter().for_each(|filter| bytes.extend_from_slice(&filter[stripe * SLICE_BYTES..][..SLICE_BYTES]));
        bytes.extend(checksum(&bytes[start..]).to_le_bytes());
    }
    Ok((bytes, u16::try_from(stripes).map_err(Error::internal)?))
}

impl BloomEntry {
    fn stripe_bytes(rows: usize) -> u64 {
        (rows.div_ceil(FILTER_ROWS) * SLICE_BYTES + SEAL_BYTES) as u64
    }

    pub fn bytes(self, rows: usize) -> u64 {
        u64::from(self.stripes) * Self::stripe_bytes(rows)
    }

    fn block_of(self, hash: u64) -> usize {
        bloom::block_range(usize::from(self.stripes) * SLICE_BYTES, hash).start
    }

    /// The bytes of the file that [`BloomEntry::probe`] needs.
    pub fn stripe_of(self, hash: u64, rows: usize) -> Range<u64> {
        let start = self.offset.saturating_add((self.block_of(hash) / SLICE_BYTES) as u64 * Self::stripe_bytes(rows));
        start..start.saturating_add(Self::stripe_bytes(rows))
    }

    /// For each filter, whether it may hold the hash.
    pub fn probe(self, stripe: &[u8], hash: u64) -> Result<Vec<bool>> {
        let block = self.block_of(hash) % SLICE_BYTES;
        let blocks = unsealed(stripe)?.chunks_exact(SLICE_BYTES).map(|slice| &slice[block..block + BLOCK_BYTES]);
        Ok(blocks.map(|block| bloom::may_contain(block, hash)).collect())
    }

    /// Whether the filters, which are all of `stored`, let every value of their chunk pass.
    pub fn holds_all(self, stored: &[u8], values: &ArrayRef) -> Result<bool> {
        let stripes =
            stored.chunks(index(Self::stripe_bytes(values.len()))).map(unsealed).collect::<Result<Vec<_>>>()?;
        for (filter, start) in (0..values.len()).step_by(FILTER_ROWS).enumerate() {
            let passes = |&hash: &u64| {
                let block = self.block_of(hash);
                let bytes = |stripe: &&[u8]| {
                    bloom::may_contain(&stripe[filter * SLICE_BYTES + block % SLICE_BYTES..][..BLOCK_BYTES], hash)
                };
                stripes.get(block / SLICE_BYTES).is_some_and(bytes)
            };
            if !bloom::hashes(&values.slice(start, FILTER_ROWS.min(values.len() - start)))?.iter().all(passes) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn unsealed(stripe: &[u8]) -> Result<&[u8]> {
    let sealed = stripe.split_last_chunk().filter(|(slices, seal)| checksum(slices).to_le_bytes() == **seal);
    sealed.map(|(slices, _)| slices).ok_or_else(|| Error::corrupt("a bloom filter is damaged: its checksum is wrong"))
}
