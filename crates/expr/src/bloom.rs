//! Split-block bloom filters: a value sets one bit in each of the eight words of one block.
//!
//! Equal values hash alike in every type that their column can be widened to.

use std::ops::Range;

use arrow::array::Array;
use arrow::datatypes::i256;
use tatami_runtime::Result;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::bounds::valid_runs;
use crate::value::{Domain, Native, Type, ValueSlots, each_native, float_of_ordinal, in_use};

/// A filter is a whole number of blocks of this size.
pub const BLOCK_BYTES: usize = 32;

/// The odd multipliers of Parquet's filter, one for each word.
const SALTS: [u32; 8] =
    [0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d, 0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31];

/// Sets the hash of a float that is no integer apart from those of decimals, whose seeds are their scales.
const FLOAT_SEED: u64 = 256;

/// The hashes of the non-null values, in row order; of a dictionary array, perhaps only once for each entry in use.
pub fn hashes(array: &dyn Array) -> Result<Vec<u64>> {
    let domain = Type::ordered(array.data_type())?.domain;
    let array = in_use(array)?;
    let nulls = array.logical_nulls();
    let rows = valid_runs(nulls.as_ref(), array.len()).flat_map(|(start, end)| start..end);
    let mut hashes = Vec::with_capacity(array.len());
    match ValueSlots::of(&array)? {
        ValueSlots::Bytes(values) => rows.for_each(|row| hashes.push(hash_bytes(values.get(row)))),
        ValueSlots::Numbers(numbers) => each_native!(numbers.data_type, T => {
            let values = numbers.buffer.typed_data::<T>();
            rows.for_each(|row| hashes.push(hash_ordinal(values[row].ordinal(), domain)));
        }),
    }
    Ok(hashes)
}

/// A filter of these hashes. With 10 bits for each distinct value, about 1% of absent values pass; with 16, 0.1%.
pub fn build(hashes: &[u64], bits_per_value: usize) -> Vec<u8> {
    let blocks = (hashes.len() * bits_per_value).div_ceil(8 * BLOCK_BYTES).max(1);
    let mut filter = vec![0; blocks * BLOCK_BYTES];
    for &hash in hashes {
        let block = block_range(filter.len(), hash);
        for (word, bit) in filter[block].as_chunks_mut().0.iter_mut().zip(bits(hash)) {
            *word = (u32::from_le_bytes(*word) | bit).to_le_bytes();
        }
    }
    filter
}

/// False only if no value with this hash went into `filter`, which is a whole filter or the hash's block of one.
pub fn may_contain(filter: &[u8], hash: u64) -> bool {
    filter.get(block_range(filter.len(), hash)).is_none_or(|block| {
        block.as_chunks().0.iter().zip(bits(hash)).all(|(&word, bit)| u32::from_le_bytes(word) & bit != 0)
    })
}

/// The only bytes of a filter that a test for `hash` reads.
pub fn block_range(filter_bytes: usize, hash: u64) -> Range<usize> {
    let block = ((u128::from(hash >> 32) * (filter_bytes / BLOCK_BYTES) as u128) >> 32) as usize;
    block * BLOCK_BYTES..(block + 1) * BLOCK_BYTES
}

#[expect(clippy::cast_possible_truncation, reason = "the high half chose the block")]
fn bits(hash: u64) -> [u32; 8] {
    SALTS.map(|salt| 1 << ((hash as u32).wrapping_mul(salt) >> 27))
}

pub(crate) fn hash_bytes(bytes: &[u8]) -> u64 {
    xxh3_64(bytes)
}

/// Hashes the value as an integer and the fewest decimal places that hold it.
#[inline]
#[expect(clippy::cast_possible_truncation, reason = "the cast is checked by casting back")]
pub(crate) fn hash_ordinal(mut ordinal: i256, domain: Domain) -> u64 {
    let ten = i256::from(10);
    let mut places = match domain {
        Domain::Scaled(scale) => scale,
        _ => {
            let value = float_of_ordinal(ordinal);
            if value as i64 as f64 != value {
                return xxh3_64_with_seed(&value.to_le_bytes(), FLOAT_SEED);
            }
            ordinal = (value as i64).into();
            0
        }
    };
    if places < 0 {
        ordinal = ordinal.wrapping_mul(ten.wrapping_pow(places.unsigned_abs().into()));
        places = 0;
    }
    while places > 0 && i64::narrow(ordinal).map_or_else(|| ordinal % ten == i256::ZERO, |small| small % 10 == 0) {
        ordinal = i64::narrow(ordinal).map_or_else(|| ordinal / ten, |small| (small / 10).into());
        places -= 1;
    }
    let seed = places.unsigned_abs().into();
    match i64::narrow(ordinal) {
        Some(small) => xxh3_64_with_seed(&small.to_le_bytes(), seed),
        None => xxh3_64_with_seed(&ordinal.to_le_bytes(), seed),
    }
}
