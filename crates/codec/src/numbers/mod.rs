//! Streams of 64-bit numbers: integers, the bits of floats, lengths, codes and validity.

mod alp;
mod bitpack;
pub mod bits;
mod constant;
mod delta;
mod dictionary;
mod exceptions;
mod exponents;
mod frame;
mod patched;
mod pco;
mod plain;
mod radix;
mod runs;
mod zstd;

use arrow::buffer::{BooleanBuffer, Buffer};
use fearless_simd::{Level, dispatch};
use tatami_runtime::Result;

pub use plain::start_plain;

use crate::cascade::{Encoding, Pick, ReadCost, SharedPieceReader, StreamValue, TrialInput, consecutive_ranges};
use crate::wire::{PageInput, ensure};

/// In the order that they are tried. A [`ReadCost`] is bits for each value, and a share of the encoded size.
const ENCODINGS: &[Encoding<i64>] = &[
    Encoding::new(0, "constant", ReadCost::FREE, constant::offer, constant::open),
    Encoding::new(plain::ID, "plain", ReadCost::FREE, plain::offer, plain::open),
    Encoding::new(2, "bitpack", ReadCost::FREE, bitpack::offer, bitpack::open),
    Encoding::new(3, "radix", ReadCost::new(0.3, 0.01), radix::offer, radix::open),
    Encoding::new(4, "runs", ReadCost::new(0.02, 0.15), runs::offer, runs::open),
    Encoding::new(5, "delta", ReadCost::new(0.1, 0.05), delta::offer, delta::open),
    Encoding::new(6, "patched", ReadCost::new(0.02, 0.08), patched::offer, patched::open),
    Encoding::new(7, "alp", ReadCost::new(0.1, 0.02), alp::offer, alp::open),
    Encoding::new(8, "dictionary", ReadCost::new(0.1, 0.03), dictionary::offer, dictionary::open),
    Encoding::new(9, "zstd", ReadCost::new(0.0, 0.25), zstd::offer, zstd::open),
    Encoding::new(11, "exponents", ReadCost::new(0.1, 0.01), exponents::offer, exponents::open),
    Encoding::new(10, "pco", ReadCost::new(1.0, 0.2), pco::offer, pco::open),
];

impl StreamValue for i64 {
    type Decoder = NumberDecoder;

    fn encodings() -> impl Iterator<Item = Encoding<Self>> {
        ENCODINGS.iter().map(|encoding| Encoding { ..*encoding })
    }

    fn bytes(self) -> usize {
        size_of::<Self>()
    }

    fn short_bits(self) -> Option<[u64; 2]> {
        Some([self.cast_unsigned(), 0])
    }
}

impl TrialInput<'_, i64> {
    /// Whether an encoding that makes further streams may still be stacked here. The limits are rules of thumb: each
    /// level multiplies the trials, and a few values cannot pay for more streams.
    fn may_cascade(&self) -> bool {
        self.context.depth() <= 3 && self.stream.values.len() >= 16
    }
}

/// An encoding of numbers, opened. It is never asked for a page without values.
trait DecodeNumbers: Send + Sync {
    /// Reads a page's values, as many as `out` holds.
    fn decode(&self, input: &mut PageInput, out: &mut [i64]) -> Result<()>;

    /// Reads only `rows` of a page's `count` values, and steps over the rest.
    fn gather(&self, input: &mut PageInput, count: usize, rows: &[u32], out: &mut [i64]) -> Result<()> {
        self.decode_and_pick(input, count, rows, out)
    }

    /// Does what [`gather`](Self::gather) does by decoding every value, which is quicker if many are wanted.
    fn decode_and_pick(&self, input: &mut PageInput, count: usize, rows: &[u32], out: &mut [i64]) -> Result<()> {
        let mut all = vec![0; count];
        self.decode(input, &mut all)?;
        // With nearly every row wanted, whole ranges are copied in place of single values.
        if rows.len() < count - count / 16 {
            out.iter_mut().zip(rows).for_each(|(value, &row)| *value = all[row as usize]);
            return Ok(());
        }
        let mut filled = 0;
        for range in consecutive_ranges(rows) {
            out[filled..][..range.len()].copy_from_slice(&all[range.clone()]);
            filled += range.len();
        }
        Ok(())
    }

    /// The bytes of a value, if values are stored as they are, in whole bytes.
    fn plain_bytes(&self) -> Option<usize> {
        None
    }

    /// Reads the lowest bit of each of a page's `count` values, eight to a byte.
    fn bits(&self, input: &mut PageInput, count: usize) -> Result<Vec<u8>> {
        let mut all = vec![0; count];
        self.decode(input, &mut all)?;
        Ok(bits::lowest(&all))
    }
}

/// Reads a stream of numbers, page by page.
pub struct NumberDecoder(Box<dyn DecodeNumbers>);

impl NumberDecoder {
    fn new(decoder: impl DecodeNumbers + 'static) -> Result<Self> {
        Ok(Self(Box::new(decoder)))
    }

    pub fn open(piece: &mut SharedPieceReader) -> Result<Self> {
        piece.node::<i64>()
    }

    /// The bytes of a value, if values are stored as they are, in whole bytes.
    pub fn plain_bytes(&self) -> Option<usize> {
        self.0.plain_bytes()
    }

    /// Fills `out`, which has room for exactly the picked values.
    pub fn read(&self, input: &mut PageInput, pick: Pick, out: &mut [i64]) -> Result<()> {
        match pick.rows {
            _ if pick.count == 0 => Ok(()),
            None => self.0.decode(input, out),
            // A rule of thumb: a value read by itself costs about three that are read in bulk.
            Some(rows) if rows.len() > pick.count / 3 => self.0.decode_and_pick(input, pick.count, rows, out),
            Some(rows) => self.0.gather(input, pick.count, rows, out),
        }
    }

    pub fn to_vec(&self, input: &mut PageInput, pick: Pick) -> Result<Vec<i64>> {
        let mut values = vec![0; pick.len()];
        self.read(input, pick, &mut values)?;
        Ok(values)
    }

    /// Reads all of a page's values as booleans.
    pub fn booleans(&self, input: &mut PageInput, count: usize) -> Result<BooleanBuffer> {
        let bytes = if count == 0 { Vec::new() } else { self.0.bits(input, count)? };
        Ok(BooleanBuffer::new(Buffer::from_vec(bytes), 0, count))
    }

    /// Reads the lengths of the runs in a page of `count` values. They add up to `count`.
    pub fn run_lengths(&self, input: &mut PageInput, count: usize) -> Result<Vec<i64>> {
        let runs = input.size(count)?;
        let (lengths, total) = self.lengths(input, runs)?;
        ensure(total == count, "runs do not fill their page")?;
        Ok(lengths)
    }

    /// Reads all of a page's values as lengths, and gives their sum too. None is negative, and the sum is in the limit.
    pub fn lengths(&self, input: &mut PageInput, count: usize) -> Result<(Vec<i64>, usize)> {
        let lengths = self.to_vec(input, Pick::all(count))?;
        let (sum, any) = dispatch!(Level::new(), _simd => sum_and_union(&lengths));
        ensure(any >> 31 == 0, "a length is out of range")?;
        let total = usize::try_from(sum).unwrap_or(usize::MAX);
        input.allow(total)?;
        Ok((lengths, total))
    }
}

/// The sum of the values, and the OR of their bits.
#[inline(always)]
fn sum_and_union(values: &[i64]) -> (i64, i64) {
    let mut sum = 0_i64;
    let mut union = 0;
    for &value in values {
        sum = sum.wrapping_add(value);
        union |= value;
    }
    (sum, union)
}

/// Where the picked values start and end, if all lie end to end. The lengths are from [`NumberDecoder::lengths`].
#[expect(clippy::cast_possible_truncation, reason = "the lengths add up to under 2^31")]
pub fn spans(lengths: &[i64], rows: &[u32]) -> impl Iterator<Item = std::ops::Range<usize>> {
    let mut next = 0;
    let mut end = 0;
    rows.iter().map(move |&row| {
        let start = end + lengths[next..row as usize].iter().sum::<i64>() as usize;
        next = row as usize + 1;
        end = start + lengths[row as usize] as usize;
        start..end
    })
}
